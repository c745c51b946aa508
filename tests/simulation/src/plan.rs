//! What a seed chooses before its run begins. Each takes only some kinds of work and of fault, because a few
//! kinds used often reach states that an even mix of all hardly does.

use shoal_simulation_machine::disk::Traits;
use shoal_simulation_machine::random::{among, one_in, pick};

use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    KillWriter,
    StopWriter,
    PauseWriter,
    StallCall,
    IoErrors,
    PowerCut,
    CutConnection,
    StallConnection,
    KillHost,
    PauseHost,
    /// Resumes a session elsewhere while its host is paused.
    TakeOver,
    OutsideEdit,
    BreakClaims,
    MoveClock,
}

/// Those that reach the most code come more than once.
const FAULTS: [Fault; 20] = {
    use Fault::*;
    [
        KillWriter,
        KillWriter,
        KillWriter,
        StopWriter,
        PauseWriter,
        StallCall,
        IoErrors,
        IoErrors,
        IoErrors,
        PowerCut,
        CutConnection,
        StallConnection,
        KillHost,
        PauseHost,
        TakeOver,
        OutsideEdit,
        OutsideEdit,
        OutsideEdit,
        BreakClaims,
        MoveClock,
    ]
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Edit,
    Write,
    /// Creates, renames or deletes a file of the session's own.
    Arrange,
    /// Claims a file, and edits it in later steps.
    Claim,
    Send,
    Wait,
}

const WORKLOADS: [&[Work]; 7] = {
    use Work::*;
    [
        &[Edit],
        &[Edit, Write],
        &[Arrange],
        &[Claim, Edit],
        &[Send],
        &[Send, Send, Wait],
        &[Edit, Write, Arrange, Claim, Send, Send],
    ]
};

#[derive(Debug)]
pub struct Plan {
    pub hosts: usize,
    pub sessions: usize,
    pub files: usize,
    /// How many tool calls each session makes.
    pub calls: usize,
    pub work: Vec<Work>,
    pub faults: Vec<Fault>,
    pub fault_count: usize,
    pub disk: Traits,
    pub lease_ms: u64,
    /// Files are large enough for the writer to use a second thread on them.
    pub large_files: bool,
    /// Some messages take several steps to admit.
    pub long_mail: bool,
    /// The first writer makes the database.
    pub first_use: bool,
    /// At the end the power fails once more, and the next writer's history is compared with the model.
    pub audit: bool,
}

impl Fault {
    /// Whether it could make any difference to this work.
    fn bears_on(self, work: &[Work]) -> bool {
        match self {
            Self::BreakClaims => work.contains(&Work::Claim),
            Self::OutsideEdit => work.contains(&Work::Edit),
            _ => true,
        }
    }
}

/// Narrows what a seed may choose. An empty list leaves the choice free.
#[derive(Clone, Copy, Default)]
pub struct Focus {
    pub work: &'static [Work],
    pub faults: &'static [Fault],
    /// Takes the place of both, once every session is open and idle.
    pub script: Option<fn(&'static World)>,
}

impl Plan {
    pub fn draw(focus: Focus) -> Self {
        let work = if focus.work.is_empty() { pick(&WORKLOADS) } else { focus.work };
        let any = std::iter::repeat_with(|| pick(&FAULTS)).filter(|fault| fault.bears_on(work));
        let faults: Vec<_> =
            if focus.faults.is_empty() { any.take(among(1..=4)).collect() } else { focus.faults.into() };
        Self {
            hosts: among(2..=3),
            sessions: among(2..=3),
            files: among(1..=2),
            calls: among(2..=4),
            work: work.into(),
            fault_count: among(2..=6),
            disk: Traits {
                // There an outside save can be lost, as the manual says.
                lacks_exchange: one_in(10) && !faults.contains(&Fault::OutsideEdit),
                lacks_birth_times: one_in(4),
                reuses_inodes: one_in(2),
                coarse_clock: one_in(2),
            },
            faults,
            lease_ms: pick(&[1_000, 60_000]),
            large_files: one_in(200),
            long_mail: one_in(3),
            first_use: one_in(40),
            audit: one_in(6),
        }
    }
}
