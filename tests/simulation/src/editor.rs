//! A careful program outside Shoal. Each save is instant and flushed, so any loss of it is Shoal's doing.

use shoal_simulation_machine::disk::{Node, ROOT, Rename, disk};
use shoal_simulation_machine::random::{among, one_in};

use crate::model::{Effect, SECTIONS, anchor, shared_path};
use crate::world::World;

pub fn make_directory(path: &str, mode: u32) {
    let mut disk = disk();
    let entry = disk.entry(ROOT, path).expect("its parent exists");
    let directory = disk.create(entry, libc::S_IFDIR | mode).expect("it is new");
    disk.flush(directory);
}

/// Saves by renaming a new file into place.
pub fn replace(path: &str, text: &str) {
    let target = disk().entry(ROOT, path).expect("its directory exists");
    let temporary = (target.0, ".saving".to_owned());
    let file = disk().create(temporary.clone(), libc::S_IFREG | 0o644).expect("the name is free");
    disk().rename(temporary, target.clone(), Rename::Over).expect("it is there");
    fill(file, target.0, text);
}

fn overwrite(path: &str, text: &str) {
    let (directory, _) = disk().entry(ROOT, path).expect("its directory exists");
    let file = disk().find(ROOT, path).expect("it exists");
    fill(file, directory, text);
}

fn fill(file: Node, directory: Node, text: &str) {
    let mut disk = disk();
    disk.modify(file).write(0, text.as_bytes());
    disk.flush(file);
    disk.flush(directory);
}

pub fn read(path: &str) -> String {
    String::from_utf8_lossy(&disk().read(path).unwrap_or_default()).into_owned()
}

pub fn with_token(text: &str, section: usize, token: &str) -> String {
    text.replacen(&anchor(section), &format!("{token}\n{}", anchor(section)), 1)
}

pub fn edit(world: &World) {
    let (file, section) = (among(0..=world.plan.files - 1), among(0..=SECTIONS - 1));
    let (path, token) = (shared_path(file), world.model.borrow().next_token());
    world.model.borrow_mut().begin(None, Effect::Insert { file, section });
    let save = if one_in(2) { replace } else { overwrite };
    save(&path, &with_token(&read(&path), section, &token));
}
