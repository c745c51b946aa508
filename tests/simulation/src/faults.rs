//! Brings on the plan's faults, each as the writer is about to make some system call.

use std::time::Duration;

use shoal_simulation_machine::calls::{self, Call, Errors};
use shoal_simulation_machine::disk::disk;
use shoal_simulation_machine::random::{self, among, one_in, pick};
use shoal_simulation_machine::{self as machine, block_on, network, trace, within};

use crate::plan::Fault;
use crate::session::Run;
use crate::world::World;
use crate::{editor, person};

const ANY_CALL: [Call; 6] = [Call::Stat, Call::Read, Call::Write, Call::Flush, Call::Rename, Call::Send];

pub fn inflict(world: &'static World) {
    for _ in 0..world.plan.fault_count {
        await_moment(world);
        if world.is_calm.get() {
            return;
        }
        let fault = pick(&world.plan.faults);
        trace!("FAULT {fault:?}");
        trace::count(&format!("fault: {fault:?}"));
        bring_on(world, fault);
    }
}

fn await_moment(world: &World) {
    let share = world.plan.sessions * world.plan.calls * 2 / world.plan.fault_count + 1;
    // With about how many of each kind one tool call makes.
    let (kinds, rate): (&[Call], _) = pick(&[
        (&[Call::Flush][..], 2),
        (&[Call::Rename], 1),
        (&[Call::Rename], 1),
        (&[Call::Send], 6),
        (&ANY_CALL, 60),
    ]);
    // One fault often follows closely on another, so that it meets the recovery from the first.
    let count = if one_in(3) { among(1..=2) } else { among(1..=rate * share) };
    block_on(within(Duration::from_secs(2), async {
        calls::reached(kinds, count).await;
        calls::reached(&ANY_CALL, pick(&[0, 0, 1, among(0..=8)])).await;
    }));
}

/// Around each of the product's own timeouts.
fn outage() -> Duration {
    Duration::from_millis(pick(&[5, 100, 1_500, 6_000, 12_000, 35_000, 70_000]))
}

fn bring_on(world: &'static World, fault: Fault) {
    let host = pick(&world.hosts.borrow());
    let connections = network::open_connections();
    let connection = (!connections.is_empty()).then(|| pick(&connections));
    match fault {
        Fault::KillWriter => world.writers.kill(),
        Fault::StopWriter => machine::spawn(move || person::stop_writer(world)),
        Fault::PauseWriter => {
            let duration = world.outage(outage());
            world.writers.alive().into_iter().for_each(|writer| machine::pause(writer, duration));
        }
        Fault::StallCall => calls::stall_next(world.outage(outage())),
        Fault::IoErrors => {
            let (calls, errno) = pick(&[
                (&[Call::Flush][..], libc::EIO),
                (&[Call::Write], libc::ENOSPC),
                (&[Call::Rename], libc::EIO),
                (&[Call::Read], libc::EIO),
                (&[Call::Read, Call::Write, Call::Flush, Call::Rename], libc::EIO),
            ]);
            calls::set_errors(Some(Errors { calls: calls.into(), errno, left: pick(&[1, 1, 2, 3, 10]) }));
        }
        Fault::PowerCut => {
            cut_power(world);
            world.restart_hosts();
        }
        Fault::CutConnection => connection.iter().for_each(|connection| connection.cut()),
        Fault::StallConnection => connection.iter().for_each(|it| it.stall(world.outage(outage()))),
        Fault::KillHost => {
            machine::kill(host.process);
            world.restart_hosts();
        }
        Fault::PauseHost => machine::pause(host.process, world.outage(outage())),
        Fault::TakeOver => take_over(world),
        Fault::OutsideEdit => {
            editor::edit(world);
            // A second save may meet the writer as it puts the first one back.
            if one_in(2) {
                block_on(within(Duration::from_millis(10), calls::reached(&ANY_CALL, among(1..=10))));
                editor::edit(world);
            }
        }
        Fault::BreakClaims => machine::spawn(move || person::break_claims(world)),
        Fault::MoveClock => machine::move_wall_clock(pick(&[-3_600_000, -20, 3_600_000])),
    }
}

pub fn cut_power(world: &World) {
    world.writers.kill();
    world.hosts.borrow().iter().for_each(|host| machine::kill(host.process));
    if disk().lose_power(pick(&[0, 0, 50, 90])) {
        trace::count("fault: a power cut lost unflushed data");
    }
    world.model.borrow().check_files();
}

fn take_over(world: &'static World) {
    let index = among(0..=world.plan.sessions - 1);
    // One that was never attached would be the newer run when it is.
    let Some(old) = world.live_run(index).filter(|run| run.is_attached.get()) else { return };
    machine::pause(old.host.process, world.outage(random::duration(Duration::from_secs(2))));
    Run::start(world, index, world.add_host(), false);
}
