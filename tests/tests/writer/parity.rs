//! Every kind of file: what is kept, and what is refused.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{XattrFlags, getxattr, setxattr};
use shoal_tests::{World, git, refused, writer_binary};
use shoal_wire::files::Publish;
use shoal_wire::history::{Cause, Side};
use shoal_wire::limits::FILE_BYTES_MAX;
use shoal_wire::{Code, Splice};

use crate::{committed, not_run};

const NOBODY: u32 = 65534;

pub fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
    let mut buffer = [0; 256];
    getxattr(path, name, &mut buffer[..]).ok().map(|length| buffer[..length].to_vec())
}

/// The kernel's form of `user::rw-, user:4242:rw-, group::r--, mask::rw-, other::---`.
#[cfg(target_os = "linux")]
fn acl() -> Vec<u8> {
    let entries =
        [(1u16, 6u16, u32::MAX), (2, 6, 4242), (4, 4, u32::MAX), (16, 6, u32::MAX), (32, 0, u32::MAX)];
    let encode = |(tag, rights, id): (u16, u16, u32)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    };
    [2u32.to_le_bytes().to_vec(), entries.map(encode).concat()].concat()
}

#[test]
fn bytes_outside_the_splices_and_the_mode_are_kept() {
    let world = World::started();
    let mut a = world.agent("a");
    let old = "\u{feff}one\r\ntwo\rthree\nfour";
    for kept in [0o644, 0o755, 0o600, 0o2755, 0o4750] {
        world.put("x", old);
        chmod(&world.project.join("x"), kept);
        let splices =
            vec![Splice { at: 3, removed: 3, inserted: 1 }, Splice { at: 12, removed: 0, inserted: 2 }];
        let publish = Publish { splices, umask: 0o777, ..a.replacement("x", Some(old), "") };
        committed(a.publish(publish, "1é"));
        assert_eq!(world.read("x").unwrap(), "\u{feff}1\r\ntwo\réthree\nfour");
        assert_eq!(mode(&world.project.join("x")), kept);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn attributes_and_acls_are_kept_and_none_is_gained() {
    let world = World::started();
    let mut a = world.agent("a");
    let [rich, plain, new] = ["rich", "plain", "new"].map(|name| world.project.join(name));
    world.put("rich", "old");
    world.put("plain", "old");
    let set = |path: &Path, name: &str, value: &[u8]| setxattr(path, name, value, XattrFlags::empty());
    if let Err(error) =
        set(&rich, "user.note", b"kept").and_then(|()| set(&rich, "system.posix_acl_access", &acl()))
    {
        return not_run(&format!("the temporary directory takes no attributes: {error}"));
    }
    set(&world.project, "system.posix_acl_default", &acl()).unwrap();
    ["rich", "plain", "new"].into_iter().for_each(|name| _ = a.write(name, "new"));
    assert_eq!(attribute(&rich, "user.note").unwrap(), b"kept");
    assert_eq!((attribute(&rich, "system.posix_acl_access"), mode(&rich)), (Some(acl()), 0o660));
    assert_eq!(attribute(&plain, "system.posix_acl_access"), None);
    assert_eq!(attribute(&new, "system.posix_acl_access"), Some(acl()));
}

#[cfg(target_os = "macos")]
#[test]
fn attributes_flags_and_acls_of_macos_are_kept_and_none_is_gained() {
    let world = World::started();
    let mut a = world.agent("a");
    let run = |script: &str| {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&world.project).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run("echo old >rich; echo old >plain; chmod +a 'daemon allow read' rich; chflags hidden rich");
    run("chmod +a 'nobody allow read,file_inherit' .");
    setxattr(world.project.join("rich"), "user.note", b"kept", XattrFlags::empty()).unwrap();
    ["rich", "plain", "new"].into_iter().for_each(|name| _ = a.write(name, "new"));
    let [rich, plain, new] = ["rich", "plain", "new"].map(|name| run(&format!("ls -leO {name}")));
    assert!(rich.contains("hidden") && rich.contains("daemon allow") && !rich.contains("nobody"), "{rich}");
    assert!(!plain.contains("allow") && new.contains("nobody inherited allow"), "{plain}{new}");
    assert_eq!(attribute(&world.project.join("rich"), "user.note").unwrap(), b"kept");
}

#[test]
fn owner_and_group_are_kept_or_the_write_is_refused() {
    let mut world = World::started();
    world.put("theirs", "old");
    let theirs = world.project.join("theirs");
    if chown(&theirs, Some(1234), Some(4321)).is_err() {
        return not_run("giving a file to another user needs root");
    }
    chmod(&theirs, 0o2777);
    world.agent("a").write("theirs", "by root");
    let found = theirs.metadata().unwrap();
    assert_eq!((found.uid(), found.gid(), mode(&theirs)), (1234, 4321, 0o2777));
    world.stop();

    world.put("closed", "old");
    world.put("sealed/mine", "old");
    for path in [world.root.clone(), world.project.clone(), world.project.join("sealed/mine")] {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    world.state = world.root.join("nobody's state");
    // By another process, so that no test's child can inherit the copy while it is open for writing.
    assert!(Command::new("cp").arg(writer_binary()).arg(&world.root).status().unwrap().success());
    let mut serve = Command::new(world.root.join("shoal-writer"));
    serve.arg("serve").env("SHOAL_HOME", &world.state).uid(NOBODY).gid(NOBODY);
    world.launch(serve);
    let mut a = world.agent("a");
    for (path, old, cause) in [
        ("theirs", "by root", "owner"),
        ("closed", "old", "read-only"),
        ("sealed/mine", "old", "its directory"),
    ] {
        let refusal = refused(a.try_write(path, Some(old), "new"), Code::PathNotAllowed);
        assert!(refusal.cause.contains(cause), "{refusal}");
        assert_eq!(world.read(path).unwrap(), old);
    }
    assert_eq!(world.names(), ["closed", "sealed", "theirs"]);
}

#[test]
fn new_files_and_parents_follow_the_clients_umask() {
    let world = World::started();
    let mut a = world.agent("a");
    for (top, umask, modes) in
        [("open", 0o002, [0o775, 0o775, 0o664]), ("shut", 0o077, [0o700, 0o700, 0o600])]
    {
        let publish = Publish { umask, ..a.replacement(&format!("{top}/in/x"), None, "new") };
        committed(a.publish(publish, "new"));
        assert_eq!(["", "in", "in/x"].map(|below| mode(&world.project.join(top).join(below))), modes);
    }
}

#[test]
fn any_name_that_the_filesystem_takes_works() {
    let world = World::started();
    let mut a = world.agent("a");
    for name in [&"n".repeat(255), " leading", "文件", "e\u{301}", "line\nbreak"] {
        a.write(name, "one");
        a.write(name, "two");
        assert_eq!(world.read(name).unwrap(), "two");
    }
}

#[test]
fn a_symlink_is_kept_and_shares_its_targets_claim_and_a_hard_link_is_split() {
    let world = World::started();
    let (mut a, mut b) = (world.agent("a"), world.agent("b"));
    world.put("../outside/target", "old");
    symlink("../outside/target", world.project.join("link")).unwrap();
    fs::hard_link(world.root.join("outside/target"), world.project.join("twin")).unwrap();
    a.write("link", "new");
    assert!(world.project.join("link").is_symlink());
    assert_eq!(["../outside/target", "twin"].map(|path| world.read(path).unwrap()), ["new", "old"]);

    let removal = a.removal("link", "new");
    refused(a.call(removal), Code::UnsupportedAtomicOperation);
    a.claim(&["../outside/target"]);
    refused(b.try_write("link", Some("new"), "no"), Code::FileBusy);
}

#[test]
fn what_must_not_be_changed_is_refused_by_name() {
    let world = World::started();
    git(&world.project, &["init", "-q"]);
    let mut a = world.agent("a");
    world.put("directory/x", "old");
    world.put("sealed", "old");
    chmod(&world.project.join("sealed"), 0o444);
    assert!(Command::new("mkfifo").arg(world.project.join("pipe")).status().unwrap().success());
    symlink("nowhere", world.project.join("dangling")).unwrap();
    File::create(world.project.join("huge")).unwrap().set_len(FILE_BYTES_MAX as u64 + 1).unwrap();
    let names = world.names();

    let cases = [
        ("directory", Code::FsNotRegularFile, "a directory"),
        ("pipe", Code::FsNotRegularFile, "pipe"),
        ("dangling", Code::FsNotRegularFile, "leads nowhere"),
        ("sealed", Code::PathNotAllowed, "read-only"),
        ("sealed/below", Code::PathNotAllowed, "Not a directory"),
        ("huge", Code::PayloadTooLarge, "64 MiB"),
        (".git/HEAD", Code::PathNotAllowed, "Git's own data"),
        (".git/objects/new", Code::PathNotAllowed, "Git's own data"),
        ("directory/.git", Code::PathNotAllowed, "Git's own data"),
    ];
    for (path, code, cause) in cases {
        let refusal = refused(a.try_write(path, Some("old"), "new"), code);
        assert!(refusal.cause.contains(cause), "{refusal}");
    }
    assert_eq!((world.names(), world.read("sealed").unwrap()), (names, "old".into()));
    for path in [".git/config", ".git/hooks/pre-commit", ".git/info/exclude"] {
        a.write(path, "# allowed\n");
    }
}

#[test]
fn a_deleted_file_comes_back_with_its_mode() {
    let world = World::started();
    let mut a = world.agent("a");
    world.put("run.sh", "script");
    chmod(&world.project.join("run.sh"), 0o750);
    let removal = a.removal("run.sh", "script");
    let deletion = committed(a.call(removal)).change.unwrap();
    let content = a.version(deletion, Side::Before);
    let publish = Publish { cause: Cause::Undo(deletion), ..a.replacement("run.sh", None, &content) };
    committed(a.publish(publish, &content));
    assert_eq!(
        (world.read("run.sh").unwrap(), mode(&world.project.join("run.sh"))),
        ("script".into(), 0o750)
    );
    assert_eq!(a.changes("run.sh")[1].1.cause, Cause::Undo(deletion));
}
