//! The tool calls that a session's model makes, and what the simulation's model makes of their results.

use serde_json::{Value, json};
use shoal_core::api::files::{Basis, Change, Extent, Mutation, Replacement, Target};
use shoal_core::api::mail::News;
use shoal_core::api::runtime::Failure;
use shoal_core::api::sessions::Call;
use shoal_core::api::tools::Place;
use shoal_simulation_machine::random::{among, one_in, pick};
use shoal_simulation_machine::{fail, now, trace};

use crate::editor;
use crate::model::{CHECKOUT, Effect, Id, Model, SECTIONS, Verdict, anchor, shared_path};
use crate::plan::Work;
use crate::session::{OpenCall, Run, think};

const LONG_MAIL_BYTES: usize = 3_000;

fn target(path: &str) -> Target {
    Target { path: path.into(), display_path: path[CHECKOUT.len() + 1..].into() }
}

impl Run {
    pub fn act(&self) {
        let plan = &self.world.plan;
        let any_file = among(0..=plan.files - 1);
        match (pick(&plan.work), self.claim.get()) {
            (Work::Claim, Some(_)) if one_in(4) => self.release(),
            (Work::Claim | Work::Edit, Some((file, _))) => drop(self.insert(file, Work::Edit)),
            (Work::Claim, None) => self.claim(any_file),
            (work @ (Work::Edit | Work::Write), _) => drop(self.insert(any_file, work)),
            (Work::Arrange, _) => self.arrange(),
            (Work::Send, _) => {
                think();
                self.send();
            }
            (Work::Wait, _) => {
                drop(self.tool(self.next_call(), "session_wait", &json!({ "seconds": 2 }), &[]))
            }
        }
    }

    fn next_call(&self) -> Call {
        let position = self.world.next_position();
        Call { session: self.id.clone(), position, id: format!("c{position}"), by_program: false }
    }

    fn tool(&self, call: Call, tool: &str, arguments: &Value, paths: &[&String]) -> Result<String, Failure> {
        let places = paths.iter().map(|path| Place { target: target(path), is_link: false }).collect();
        let result =
            self.host.run(|client| client.run_tool(call, tool.into(), arguments.to_string(), places));
        trace!("RESULT of {tool}: {result:.300?}");
        result
    }

    fn mutate(&self, call: Call, path: &str, change: Change) -> Result<String, Failure> {
        let result: Result<Mutation, _> =
            self.host.run(|client| client.mutate(call, target(path), change, Basis::View, Extent::Window));
        trace!("RESULT of a change: {result:.300?}");
        result.map(|mutation| mutation.note.inspect(|_| trace::count("file: merged")).unwrap_or_default())
    }

    /// Reading needs no writer.
    fn read(&self, path: &str) -> String {
        let (call, text) = (self.next_call(), editor::read(path));
        self.host.tell(|client| {
            client.loaded(&call, path.into(), text.clone().into_bytes());
            client.shown(&call, path, 1, &text.lines().map(String::from).collect::<Vec<_>>());
            client.end_call(&call);
            client.model_answered(&self.id, None);
        });
        text
    }

    /// Makes one call that has an effect, and gives the model its verdict.
    fn attempt(
        &self,
        effect: Effect,
        (tool, arguments): (&'static str, &Value),
        carry_out: impl FnOnce(Call) -> Result<String, Failure>,
    ) -> (Id, Result<String, Failure>) {
        let (call, was_replaced) = (self.next_call(), self.is_replaced.get());
        let attempt = self.world.model.borrow_mut().begin(Some(self.index), effect);
        self.world.calls.borrow_mut().insert(call.position, attempt);
        if self.owns_log() {
            let open = OpenCall { attempt, call: call.clone(), tool, arguments: arguments.to_string() };
            self.session().open_calls.borrow_mut().push(open);
        }
        self.host.tell(|client| client.observe_mail(&self.id, News::Called(tool.into())));
        let result = carry_out(call.clone());
        self.host.tell(|client| client.end_call(&call));
        self.log_result(attempt);
        trace::count(&format!(
            "result: {tool}: {}",
            result.as_ref().map_or_else(|it| it.code.as_str(), |_| "done")
        ));
        let verdict = match &result {
            Ok(_) if was_replaced => fail(format!("stale owner: a replaced run of {} acted", self.id)),
            Ok(_) => Verdict::Applied,
            Err(Failure { code, message }) if code == "OUTCOME_UNKNOWN" => {
                self.promised.borrow_mut().extend(message.contains("you will be told").then_some(attempt));
                Verdict::Unknown
            }
            Err(Failure { code, message }) => {
                if code == "STALE_FENCING_TOKEN" {
                    self.claim.set(None);
                }
                self.hear(message);
                Verdict::NotApplied
            }
        };
        self.world.model.borrow_mut().conclude(attempt, verdict);
        (attempt, result)
    }

    pub fn insert(&self, file: usize, work: Work) -> Result<String, Failure> {
        let (path, section) = (shared_path(file), among(0..=SECTIONS - 1));
        let text = self.read(&path);
        think();
        let token = self.world.model.borrow().next_token();
        let (tool, change) = if work == Work::Write {
            ("write", Change::Write(editor::with_token(&text, section, &token).into_bytes()))
        } else {
            let (old_text, new_text) =
                (anchor(section), editor::with_token(&anchor(section), section, &token));
            ("edit", Change::Edit(Replacement { old_text, new_text, everywhere: false }))
        };
        let claim = self.claim.get().filter(|(claimed, _)| *claimed == file);
        let effect = Effect::Insert { file, section };
        let (attempt, result) =
            self.attempt(effect, (tool, &Value::Null), |call| self.mutate(call, &path, change));
        if let (Ok(_), Some((_, since))) = (&result, claim) {
            trace::count("file: edited under a claim");
            self.world.model.borrow().check_exclusive(attempt, since);
        }
        result
    }

    fn arrange(&self) {
        think();
        let own = self.world.model.borrow().arrangement().into_iter().find_map(|(path, (owner, content))| {
            content
                .filter(|_| owner == Some(self.index) && self.owns_log())
                .map(|it| (path.to_owned(), it.to_owned()))
        });
        let token = self.world.model.borrow().next_token();
        let fresh = format!(
            "{CHECKOUT}/{}{}.txt",
            pick(&["", "made/", "made/below/"]),
            token.trim_matches(['<', '>'])
        );
        let Some((path, content)) = own else {
            let effect = Effect::Arrange { from: None, to: Some(fresh.clone()), content: token.clone() };
            let create = |call| self.mutate(call, &fresh, Change::Write(token.into_bytes()));
            return drop(self.attempt(effect, ("write", &Value::Null), create));
        };
        self.read(&path);
        let to = one_in(2).then_some(fresh);
        let operation = if to.is_some() { "rename" } else { "delete" };
        let arguments = json!({ "operation": operation, "path": path, "target_path": to });
        let effect = Effect::Arrange { from: Some(path.clone()), to: to.clone(), content };
        let (tool, paths) = ("apply_file_change", [&path].into_iter().chain(&to).collect::<Vec<_>>());
        drop(self.attempt(effect, (tool, &arguments), |call| self.tool(call, tool, &arguments, &paths)));
    }

    fn claim(&self, file: usize) {
        let path = shared_path(file);
        let result = self.tool(self.next_call(), "claim_files", &json!({ "paths": [path] }), &[&path]);
        trace::count(&format!(
            "result: claim_files: {}",
            result.as_ref().map_or_else(|it| it.code.as_str(), |_| "done")
        ));
        self.claim.set(result.ok().map(|_| (file, now())));
    }

    fn release(&self) {
        self.claim.set(None);
        let _ = self.tool(self.next_call(), "release_files", &json!({}), &[]);
    }

    pub fn send(&self) {
        let plan = &self.world.plan;
        let to = (self.index + among(1..=plan.sessions - 1)) % plan.sessions;
        let bytes = if plan.long_mail && one_in(2) { LONG_MAIL_BYTES } else { 16 };
        let wake = !one_in(4);
        let text = Model::body(&self.world.model.borrow().next_token(), bytes);
        let (tool, arguments) =
            ("session_send", json!({ "to": format!("s{to}"), "text": text, "wake": wake }));
        let recipient = self.world.live_run(to).filter(|run| run.is_attached.get());
        let send = |call| self.tool(call, tool, &arguments, &[]);
        let (attempt, result) = self.attempt(Effect::Send { to, bytes }, (tool, &arguments), send);
        let said = |words| result.as_ref().is_ok_and(|text| text.contains(words));
        if said("was sent before") {
            trace::count("mail: a repeat was not sent again");
        }
        let will_hear = wake && (said("It was woken") || said("It is running"));
        let is_same_run = recipient.is_some_and(|run| run.owns_log());
        self.world.model.borrow_mut().attempts[attempt].wakes = will_hear && is_same_run;
    }
}
