//! Faults that seeds once found, each cut down to the few steps that bring it about.

use std::time::Duration;

use shoal_core::api::sessions::SessionEvent;
use shoal_core::api::steps::Admission;
use shoal_simulation_machine::calls::{self, Call, Errors};
use shoal_simulation_machine::random::among;
use shoal_simulation_machine::{self as machine, block_on, network, spend, within};

use crate::plan::Work;
use crate::session::Run;
use crate::world::World;
use crate::{faults, person};

/// The writer gets to a session's first request to attach only after the client has given up and asked again.
pub fn late_attachment(world: &'static World) {
    let host = world.add_host();
    spend(Duration::from_secs(1));
    calls::stall_next(Duration::from_secs(40));
    Run::start(world, 0, host, false);
    spend(Duration::from_secs(60));
    world.check_writable(0);
}

/// The flush of a message's commit fails, and the writer dies before it commits again.
pub fn failed_flush_then_crash(world: &'static World) {
    calls::set_errors(Some(Errors { calls: vec![Call::Flush], errno: libc::EIO, left: among(1..=3) }));
    world.within_run(0, Run::send);
    world.writers.kill();
}

/// The writer is suspended just as a session that it has woken asks for the mail.
pub fn suspension_after_a_wake(world: &'static World) {
    world.within_run(0, Run::send);
    let is_busy = |index| world.live_run(index).is_some_and(|run| !run.is_idle.get());
    for _ in 0..1_000 {
        if (0..world.plan.sessions).any(is_busy) {
            let outage = world.outage(Duration::from_secs(12));
            return world.writers.alive().into_iter().for_each(|writer| machine::pause(writer, outage));
        }
        spend(Duration::from_micros(10));
    }
}

/// The writer dies before each of the frames, in turn, that wake a session and offer it its mail.
pub fn crashes_after_a_wake(world: &'static World) {
    for frames in 1..=16 {
        world.within_run(0, Run::send);
        block_on(within(Duration::from_secs(1), calls::reached(&[Call::Send], frames)));
        world.writers.kill();
        spend(Duration::from_secs(1));
        world.check_woken();
    }
}

/// One of the first flushes of a new log fails. SQLite ignores that if it is the flush of the log's directory.
pub fn failed_flush_at_start(world: &'static World) {
    person::stop_writer(world);
    machine::spawn(|| {
        block_on(calls::reached(&[Call::Flush], among(1..=2)));
        calls::set_errors(Some(Errors { calls: vec![Call::Flush], errno: libc::EIO, left: 1 }));
    });
    (0..2).for_each(|_| world.within_run(0, |run| drop(run.insert(0, Work::Edit))));
    spend(Duration::from_secs(1));
    faults::cut_power(world);
    person::check_history(world);
    world.restart_hosts();
}

/// A running session has mail, cannot attach again after a lost connection, and takes its last step unattached.
pub fn step_while_unattached(world: &'static World) {
    world.within_run(0, |run| run.observe(SessionEvent::Woke));
    (0..8).for_each(|_| world.within_run(1, Run::send));
    spend(Duration::from_secs(1));
    calls::set_errors(Some(Errors { calls: vec![Call::Read], errno: libc::EIO, left: 1_000 }));
    world.within_run(0, |run| {
        network::open_connections().iter().for_each(|connection| connection.cut());
        spend(Duration::from_secs(1));
        run.step(false);
        run.observe(SessionEvent::Rested);
    });
}

/// A running session is offered its mail and turns it down, as after a cancelled step, while the disk fails.
pub fn declining_in_vain(world: &'static World) {
    world.within_run(0, |run| run.observe(SessionEvent::Woke));
    (0..8).for_each(|_| world.within_run(1, Run::send));
    spend(Duration::from_secs(1));
    world.within_run(0, |run| {
        let _ = run.host.run::<Admission>(|client| client.prepare(run.id.clone(), false));
        spend(Duration::from_secs(1));
        calls::set_errors(Some(Errors { calls: vec![Call::Write], errno: libc::EIO, left: 1_000 }));
        let _ = run.host.run::<()>(|client| client.confirm(run.id.clone(), Vec::new(), true));
        calls::set_errors(None);
        run.observe(SessionEvent::Rested);
    });
    spend(Duration::from_secs(1));
    world.check_woken();
}
