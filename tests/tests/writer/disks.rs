//! Real filesystems that the tests make and mount in a namespace of their own: full, read-only, and cut off.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use shoal_tests::{Agent, World, refused, text};
use shoal_wire::Code;
use shoal_wire::failpoints::Action;
use shoal_wire::files::Outcome;
use shoal_wire::history::{ReadChange, Side};

use crate::mail::{Mailer, texts};
use crate::mutation::{KINDS, Kind, Mutation, assert_no_litter};
use crate::{committed, not_run};

const INSIDE: &str = "SHOAL_TEST_IN_NAMESPACE";

/// Runs the calling test again in a mount namespace, where this runs `body`. An error from that says why a
/// mount is not allowed.
fn with_mounts(body: fn() -> Result<(), String>) {
    if std::env::var_os(INSIDE).is_some() {
        return body().unwrap_or_else(|reason| not_run(&reason));
    }
    let flags = if rustix::process::geteuid().is_root() { "-m" } else { "-Urm" };
    if let Err(reason) = run("unshare", &[flags, "true"]) {
        return not_run(&reason);
    }
    let mut again = Command::new("unshare");
    again.arg(flags).arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    again.args(["--exact", std::thread::current().name().unwrap()]).stderr(std::process::Stdio::inherit());
    let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

fn run(program: &str, arguments: &[&str]) -> Result<(), String> {
    let output =
        Command::new(program).args(arguments).output().map_err(|error| format!("{program}: {error}"))?;
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).trim().into())
}

struct Mount(PathBuf);

impl Mount {
    fn new(at: &Path, arguments: &[&str]) -> Result<Self, String> {
        fs::create_dir_all(at).unwrap();
        run("mount", &[arguments, &[&text(at)]].concat()).map(|()| Self(at.into()))
    }

    fn tmpfs(at: &Path, size: &str) -> Result<Self, String> {
        Self::new(at, &["-t", "tmpfs", "-o", &format!("size={size}"), "tmpfs"])
    }

    /// The journal commits only when asked to, so that a missing flush shows.
    fn image(at: &Path, image: &Path) -> Result<Self, String> {
        Self::new(at, &["-o", "loop,commit=600", &text(image)])
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = run("umount", &["--lazy", &text(&self.0)]);
    }
}

fn fill(path: &Path) {
    let mut filler = File::create(path).unwrap();
    while filler.write_all(&[0; 4096]).is_ok() {}
}

#[test]
fn a_really_full_or_read_only_disk_refuses_cleanly_and_work_resumes() {
    with_mounts(|| {
        let mut world = World::unstarted();
        let _project = Mount::tmpfs(&world.project, "128k")?;
        let state_disk = Mount::tmpfs(&world.root.join("disk"), "12m")?;
        world.state = state_disk.0.join("state");
        world.start();
        let mut a = world.agent("a");
        a.write("x", "old");

        // There is room for a part of it, so the write is short before it fails.
        let refusal = refused(a.try_write("x", Some("old"), &"n".repeat(200_000)), Code::StorageError);
        assert!(refusal.cause.contains("No space left"), "{refusal}");
        assert_eq!((world.names(), world.read("x").unwrap()), (vec!["x".into()], "old".into()));

        run("mount", &["-o", "remount,ro", &text(&world.project)])?;
        refused(a.try_write("x", Some("old"), "new"), Code::StorageError);
        run("mount", &["-o", "remount,rw,size=8m", &text(&world.project)])?;

        let large = "n".repeat(3 << 20);
        fill(&state_disk.0.join("filler"));
        let refusal = refused(a.try_write("x", Some("old"), &large), Code::StorageError);
        assert!(refusal.cause.contains("No space left"), "{refusal}");
        assert_eq!((world.names(), world.read("x").unwrap()), (vec!["x".into()], "old".into()));
        fs::remove_file(state_disk.0.join("filler")).unwrap();
        let change = a.write("x", &large);
        assert!(a.version(change, Side::After) == large);
        Ok(())
    });
}

#[test]
fn a_write_that_fills_the_disk_with_its_second_copy_gives_back_the_first() {
    with_mounts(|| {
        let mut world = World::unstarted();
        let state_disk = Mount::tmpfs(&world.root.join("disk"), "6m")?;
        world.state = state_disk.0.join("state");
        world.start();
        let [old, new] = ["o", "n"].map(|letter| letter.repeat(2 << 20));
        world.put("x", &old);
        refused(world.agent("a").try_write("x", Some(&old), &format!("{new}{new}")), Code::StorageError);
        assert_eq!(fs::read_dir(world.state.join("versions")).unwrap().count(), 0);
        Ok(())
    });
}

#[test]
fn a_rename_across_filesystems_is_refused_and_copies_nothing() {
    with_mounts(|| {
        let world = World::started();
        let other = Mount::tmpfs(&world.project.join("other"), "64k")?;
        let mut a = world.agent("a");
        world.put("x", "text");
        let rename = a.renaming("x", "other/y", "text");
        refused(a.call(rename), Code::UnsupportedAtomicOperation);
        assert_eq!((world.read("x").unwrap().as_str(), fs::read_dir(&other.0).unwrap().count()), ("text", 0));
        Ok(())
    });
}

/// What a power cut just after an acknowledged mutation left.
#[derive(Debug, PartialEq)]
struct Survived {
    /// Before any writer has run.
    files: bool,
    /// The outcome, and both sides in history.
    records: bool,
}

/// Starts a writer, runs `prepare`, and cuts the power just after `act`. Gives the disks as they then are.
///
/// A copy of a mounted image holds only what was flushed to it. The project and the state directory have one
/// each, so that neither's flushes can stand in for the other's.
fn with_power_cut<Prepared, Done>(
    world: &mut World,
    left_out: Option<&str>,
    prepare: impl FnOnce(&World) -> Prepared,
    act: impl FnOnce(&mut Agent, Prepared) -> Done,
) -> Result<(Done, [Mount; 2]), String> {
    let disks = [world.project.clone(), world.root.join("disk")];
    world.state = disks[1].join("state");
    let mount = |disk: &PathBuf, image| Mount::image(disk, &disk.with_extension(image));
    for image in disks.iter().map(|disk| disk.with_extension("live")) {
        File::create(&image).unwrap().set_len(8 << 20).unwrap();
        run("mkfs.ext4", &["-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", &text(&image)])?;
    }
    let live = [mount(&disks[0], "live")?, mount(&disks[1], "live")?];
    world.start();
    let (mut a, prepared) = (world.agent("a"), prepare(world));
    disks.iter().for_each(|disk| rustix::fs::syncfs(File::open(disk).unwrap()).unwrap());
    left_out.into_iter().for_each(|flush| world.arm(flush, Action::Skip));
    let done = act(&mut a, prepared);
    world.kill();
    disks
        .iter()
        .for_each(|disk| _ = fs::copy(disk.with_extension("live"), disk.with_extension("cut")).unwrap());
    drop(live);
    Ok((done, [mount(&disks[0], "cut")?, mount(&disks[1], "cut")?]))
}

fn cut_power(kind: Kind, left_out: Option<&str>) -> Result<Survived, String> {
    let mut world = World::unstarted();
    let ((acknowledged, mutation), _cut) = with_power_cut(
        &mut world,
        left_out,
        |world| Mutation::new(world, kind),
        |a, mutation| (committed(mutation.run(a)), mutation),
    )?;
    let files = world.read("x").is_none_or(|x| x == "old" || x == "new") && mutation.has_landed(&world);
    world.start();
    let mut a = world.agent("a");
    let change = acknowledged.change.unwrap();
    let is_kept = |a: &mut Agent, side| a.call(ReadChange { change, side }).is_ok();
    let records = a.settle(&mutation.operation) == Outcome::Committed(acknowledged)
        && is_kept(&mut a, Side::Before)
        && is_kept(&mut a, Side::After);
    world.stop();
    if left_out.is_none() {
        assert_no_litter(&world);
    }
    Ok(Survived { files, records })
}

#[test]
fn an_acknowledged_mutation_survives_a_power_cut() {
    with_mounts(|| {
        for kind in KINDS {
            assert_eq!(cut_power(kind, None)?, Survived { files: true, records: true }, "{kind:?}");
        }
        Ok(())
    });
}

#[test]
fn without_any_one_flush_it_does_not_survive() {
    with_mounts(|| {
        assert!(!cut_power(Kind::Replace, Some("sync_file"))?.files);
        assert!(!cut_power(Kind::Replace, Some("sync_directory"))?.files);
        assert!(!cut_power(Kind::Replace, Some("store.flush"))?.records);
        Ok(())
    });
}

#[test]
fn a_large_version_survives_a_power_cut_but_not_without_its_flush() {
    with_mounts(|| {
        for left_out in [None, Some("sync_copy")] {
            let mut world = World::unstarted();
            let content = "x".repeat(600_000);
            let write = |a: &mut Agent, ()| {
                let publish = a.replacement("x", None, &content);
                (publish.operation.clone(), committed(a.publish(publish, &content)).change.unwrap())
            };
            let ((operation, change), _cut) = with_power_cut(&mut world, left_out, |_| (), write)?;
            world.start();
            let mut a = world.agent("a");
            assert!(matches!(a.settle(&operation), Outcome::Committed(_)));
            let read = a.call(ReadChange { change, side: Side::After });
            assert_eq!(read.err().map(|refusal| refusal.code), left_out.map(|_| Code::StorageError));
            world.stop();
        }
        Ok(())
    });
}

#[test]
fn an_acknowledged_send_survives_a_power_cut_but_not_without_its_flush() {
    with_mounts(|| {
        for (left_out, kept) in [(None, &["hello"][..]), (Some("store.flush"), &[])] {
            let mut world = World::unstarted();
            let (letter, _cut) = with_power_cut(
                &mut world,
                left_out,
                |world| world.agent("b"),
                |a, _b| {
                    let letter = a.letter("b", "hello");
                    a.call(letter.clone()).unwrap();
                    letter
                },
            )?;
            world.start();
            let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
            assert_eq!(texts(&b.admit()), kept);
            // Its key lasts exactly if it does.
            a.call(letter).unwrap();
            assert_eq!(b.admit().len(), 1 - kept.len());
            world.stop();
        }
        Ok(())
    });
}
