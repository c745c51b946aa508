//! The writer's processes, each of which runs the real `main`.

use std::cell::RefCell;
use std::time::Duration;

use shoal_simulation_machine::network::{self, Stream};
use shoal_simulation_machine::{self as machine, Pid, block_on, trace, within};

pub const STATE_DIR: &str = "/simulated/state";

const PATIENCE: Duration = Duration::from_secs(8);
const RETRY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Writers(RefCell<Vec<Pid>>);

impl Writers {
    pub fn alive(&self) -> Vec<Pid> {
        self.0.borrow().iter().copied().filter(|writer| machine::is_alive(*writer)).collect()
    }

    pub fn kill(&self) {
        self.alive().into_iter().for_each(machine::kill);
    }

    /// Does what `shoal-writer start` does, and connects.
    pub fn connect(&self) -> Result<Stream, String> {
        let give_up = machine::now() + PATIENCE;
        // Most losers of the election are spared: they cost time, and all do the same.
        let is_rash = machine::random::one_in(32);
        while machine::now() < give_up {
            if let Some(stream) = network::connect() {
                return Ok(stream);
            }
            if !self.alive().is_empty() && !is_rash {
                if let Some(stream) = block_on(within(RETRY, network::changed().until(network::connect))) {
                    return Ok(stream);
                }
                continue;
            }
            let writer = self.launch();
            let has_spoken =
                || (!machine::output(writer).is_empty() || !machine::is_alive(writer)).then_some(());
            block_on(within(PATIENCE, network::changed().until(has_spoken)));
            match machine::output(writer).trim() {
                r#""listening""# => {}
                r#""lost_election""# => machine::spend(RETRY),
                failure => return Err(format!("the writer did not start: {failure}")),
            }
        }
        Err("a writer holds the lock but does not answer".into())
    }

    fn launch(&self) -> Pid {
        trace::count("writer: launched");
        let writer = machine::new_process("writer".into());
        self.0.borrow_mut().push(writer);
        machine::spawn_in(writer, || {
            shoal_simulation_writer::main();
            machine::exit()
        });
        writer
    }
}
