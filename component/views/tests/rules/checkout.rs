//! One file, and a caller that drives the views as the component does.

use shoal_views::{Change, Context, Plan, Rejection, Text, Views};
use shoal_wire::{Code, Splice, limits::SPLICES_MAX};

pub const PATH: &str = "f.txt";

pub fn text(content: &str) -> Text {
    Text::new(content.into()).unwrap()
}

/// `line 1.` to `line N.`
pub fn numbered(count: usize) -> String {
    (1..=count).map(|line| format!("line {line}.\n")).collect()
}

#[track_caller]
pub fn refused(outcome: Result<Plan, Rejection>, code: Code) -> String {
    let rejection = outcome.expect_err("the change was accepted");
    assert_eq!(rejection.code, code, "{}", rejection.text);
    rejection.text
}

#[track_caller]
pub fn conflict(outcome: Result<Plan, Rejection>) -> String {
    refused(outcome, Code::VersionConflict)
}

/// Runs a property for a fixed set of seeds, for `SHOAL_SEEDS` of them, or for `SHOAL_SEED` alone.
pub fn for_seeds(count: u64, property: impl Fn(fastrand::Rng) + std::panic::RefUnwindSafe) {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let seeds =
        setting("SHOAL_SEED").map_or(0..setting("SHOAL_SEEDS").unwrap_or(count), |seed| seed..seed + 1);
    println!("seeds {seeds:?}");
    for seed in seeds {
        let outcome = std::panic::catch_unwind(|| property(fastrand::Rng::with_seed(seed)));
        assert!(outcome.is_ok(), "replay with SHOAL_SEED={seed}");
    }
}

pub struct Checkout {
    pub views: Views,
    pub file: Option<Text>,
    pub cx: Context<'static>,
    /// The receipt of the last read or change.
    pub receipt: u64,
}

impl Checkout {
    pub fn new(content: &str) -> Self {
        let cx = Context { display_path: PATH, others: "session B", secret: false };
        Self { views: Views::new(), file: Some(text(content)), cx, receipt: 0 }
    }

    /// A file that A has read in full.
    pub fn read_by_a(content: &str) -> Self {
        let mut checkout = Self::new(content);
        checkout.read("A");
        checkout
    }

    pub fn content(&self) -> String {
        String::from_utf8(self.file.as_ref().unwrap().as_bytes().into()).unwrap()
    }

    /// Someone else saves the file.
    pub fn save(&mut self, content: &str) {
        self.file = Some(text(content));
    }

    pub fn replace(&mut self, old: &str, new: &str) {
        assert!(self.content().contains(old));
        self.save(&self.content().replacen(old, new, 1));
    }

    /// Shows lines as the host does, without ending the step.
    pub fn read_in_step(&mut self, reader: &str, first: usize, count: usize) -> u64 {
        let content = self.content();
        let lines = content.strip_prefix('\u{feff}').unwrap_or(&content).split_terminator('\n');
        let lines = lines.skip(first - 1).take(count).map(|line| line.strip_suffix('\r').unwrap_or(line));
        let lines: Vec<String> = lines.map(|line| line.chars().take(2000).collect()).collect();
        let file = self.views.intern(PATH, self.file.clone().unwrap());
        self.receipt += 1;
        self.views.saw(reader, PATH, &file, first, &lines, self.receipt);
        self.receipt
    }

    pub fn window(&mut self, reader: &str, first: usize, count: usize) -> u64 {
        let receipt = self.read_in_step(reader, first, count);
        self.views.begin_request(reader);
        receipt
    }

    pub fn read(&mut self, reader: &str) -> u64 {
        self.window(reader, 1, usize::MAX)
    }

    pub fn prune(&mut self, reader: &str, receipt: u64) {
        self.views.retain_receipts(reader, &|other| other != receipt);
    }

    pub fn change_in_step(&mut self, reader: &str, change: Change) -> Result<Plan, Rejection> {
        let outcome = self.views.plan(reader, PATH, self.file.as_ref(), &change, &self.cx);
        match &outcome {
            Ok(plan) => {
                let old = self.file.as_ref().map_or(&[][..], Text::as_bytes);
                let published =
                    Splice::pieces(&plan.splices, old, plan.inserted.as_bytes()).unwrap().concat();
                assert!(published == plan.result.as_ref().map_or(&[][..], Text::as_bytes));
                assert!(plan.splices.len() <= SPLICES_MAX);
                assert!(plan.note(&self.cx).is_none_or(|note| plan.merged() && note.len() < 3500));
                plan.window();
                self.receipt += 1;
                self.views.commit(reader, PATH, plan, self.receipt);
                self.file = plan.result.clone();
            }
            Err(rejection) => {
                assert!(rejection.text.len() < 3500);
                self.views.reject(reader, PATH, rejection);
            }
        }
        outcome
    }

    pub fn change(&mut self, reader: &str, change: Change) -> Result<Plan, Rejection> {
        let outcome = self.change_in_step(reader, change);
        self.views.begin_request(reader);
        outcome
    }

    pub fn edit(&mut self, reader: &str, old: &str, new: &str) -> Result<Plan, Rejection> {
        self.change(reader, Change::Edit { old, new, replace_all: false })
    }

    pub fn edit_all(&mut self, reader: &str, old: &str, new: &str) -> Result<Plan, Rejection> {
        self.change(reader, Change::Edit { old, new, replace_all: true })
    }

    pub fn write(&mut self, reader: &str, content: &str) -> Result<Plan, Rejection> {
        self.change(reader, Change::Write { content: &content.to_owned().into() })
    }
}
