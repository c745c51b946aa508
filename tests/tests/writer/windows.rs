//! What only Windows has: ACLs, attributes, streams, sharing, odd names, and the pipe.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use shoal_local::Pipe;
use shoal_local::security::{Descriptor, user};
use shoal_tests::system::set_acl;
use shoal_tests::{World, refused, text};
use shoal_wire::Code;
use shoal_wire::files::Publish;
use windows_sys::Win32::Security::DACL_SECURITY_INFORMATION;
use windows_sys::Win32::Storage::FileSystem::{FILE_ATTRIBUTE_HIDDEN, FILE_SHARE_READ};

use crate::committed;
use crate::lifecycle::{StopOnDrop, assert_start_fails, finish, spawn_start};
use crate::mutation::assert_no_litter;

const EVERYONE: &str = "S-1-1-0";

fn acl(file: &File) -> Descriptor {
    Descriptor::of(file, DACL_SECURITY_INFORMATION).unwrap()
}

fn acl_at(path: &Path) -> Descriptor {
    acl(&File::open(path).unwrap())
}

#[test]
fn a_new_version_keeps_the_acl_and_the_attributes() {
    let world = World::started();
    let mut a = world.agent("a");
    for (name, others) in [("shared", "(A;;FR;;;WD)"), ("private", "")] {
        let path = world.project.join(name);
        File::options().write(true).create_new(true).attributes(FILE_ATTRIBUTE_HIDDEN).open(&path).unwrap();
        set_acl(&path, &format!("D:P(A;;FA;;;{}){others}", user().unwrap()));
        let before = acl_at(&path);
        a.write(name, "new");
        assert!(acl_at(&path) == before, "{name}");
        assert_eq!(before.admitted().unwrap().contains(&EVERYONE.into()), name == "shared");
        assert_ne!(path.metadata().unwrap().file_attributes() & FILE_ATTRIBUTE_HIDDEN, 0);
    }
}

#[test]
#[cfg_attr(feature = "wine", ignore = "Wine has no streams, and cannot set a time of creation")]
fn a_new_version_keeps_the_streams_and_the_time_of_creation() {
    let world = World::started();
    world.put("x", "old");
    world.put("x:Zone.Identifier", "from the internet");
    let created = || world.project.join("x").metadata().unwrap().creation_time();
    let before = created();
    world.agent("a").write("x", "new");
    assert_eq!((world.read("x:Zone.Identifier").unwrap().as_str(), created()), ("from the internet", before));
}

#[test]
fn a_file_that_another_program_does_not_share_is_refused_untouched_until_it_does() {
    let world = World::started();
    let mut a = world.agent("a");
    world.put("x", "old");
    for shared in [0, FILE_SHARE_READ] {
        let held = File::options().read(true).share_mode(shared).open(world.project.join("x")).unwrap();
        let refusal = refused(a.try_write("x", Some("old"), "new"), Code::FileBusy);
        assert!(refusal.cause.contains("another program"), "{refusal}");
        drop(held);
        assert_eq!(world.read("x").unwrap(), "old");
        assert_no_litter(&world);
    }
    a.write("x", "new");
}

#[test]
fn a_write_outwaits_a_program_that_holds_the_file_briefly() {
    let world = World::started();
    let mut a = world.agent("a");
    world.put("x", "old");
    let held = File::options().read(true).share_mode(FILE_SHARE_READ).open(world.project.join("x")).unwrap();
    let sent = crate::races::write_until(&world, "wait_for_sharing", &mut a, "x", "new");
    drop(held);
    world.disarm("wait_for_sharing");
    committed(a.receive(sent).map(|(publication, _)| publication));
}

#[test]
fn devices_streams_trailing_dots_and_what_is_no_writable_file_are_refused_by_name() {
    let world = World::started();
    let mut a = world.agent("a");
    world.put("directory/x", "old");
    world.put("sealed", "old");
    let mut permissions = world.project.join("sealed").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(world.project.join("sealed"), permissions).unwrap();
    for (path, code, cause) in [
        ("nul", Code::InvalidArgument, "device"),
        ("aux.c/x", Code::InvalidArgument, "device"),
        ("sealed:stream", Code::InvalidArgument, "stream"),
        (".git./config", Code::InvalidArgument, "last dot"),
        (".GIT/HEAD", Code::PathNotAllowed, "Git's own data"),
        ("directory", Code::FsNotRegularFile, "a directory"),
        ("sealed", Code::PathNotAllowed, "read-only"),
    ] {
        let refusal = refused(a.try_write(path, None, "new"), code);
        assert!(refusal.cause.contains(cause), "{refusal}");
    }
    assert_eq!(world.names(), ["directory", "sealed"]);
}

#[test]
fn a_path_in_windows_own_spelling_is_the_same_file() {
    let world = World::started();
    let mut a = world.agent("a");
    let native = a.path("sub/x").replace('/', "\\");
    let mut old = None;
    for path in [&native, &format!(r"\\?\{native}"), &native.to_lowercase()] {
        committed(a.publish(Publish { path: path.clone(), ..a.replacement("", old, path) }, path));
        old = world.read("sub/x").map(|text| &*text.leak());
    }
    let paths: Vec<_> = a.changes("sub").into_iter().map(|(_, change)| change.path).collect();
    assert_eq!(paths, [(); 3].map(|()| format!("{}/sub/x", text(&world.project))));
}

#[test]
fn the_state_directory_and_the_pipe_admit_only_their_user() {
    let mut world = World::started();
    assert_eq!(acl(&world.client().stream).admitted().unwrap(), [user().unwrap()]);
    world.stop();
    set_acl(&world.state, &format!("D:P(A;OICI;FA;;;{})(A;OICI;FR;;;WD)", user().unwrap()));
    assert_start_fails(&world.state, &[EVERYONE, "icacls"]);
}

#[test]
fn a_pipe_that_does_not_know_the_password_is_not_taken_for_the_writer() {
    let (world, other) = (World::unstarted(), World::started());
    world.configure("");
    // As if the name that a dead writer left had been taken by some other program.
    let name = Pipe::find(&other.state).unwrap().name;
    Pipe { name, ..Pipe::new(|| 7) }.announce(&world.state).unwrap();
    assert_eq!(shoal_local::connect(&world.state).unwrap_err().kind(), ErrorKind::ConnectionRefused);

    let _stop = StopOnDrop(&world.state);
    assert_eq!(finish(spawn_start(&world.state)).failure, None);
    world.agent("a").write("x", "a writer of its own");
}
