//! Deleting and renaming. Each is one atomic move, checked afterwards and taken back if it moved the wrong bytes.

use std::io;

use shoal_wire::files::{Committed, Publication};
use shoal_wire::history::Change;
use shoal_wire::{Code, Hash};

use super::Answer;
use super::journal::{self, Order, Plan, Step};
use super::locked::{Locked, Present};
use super::publish::open_if_intact;
use super::staging::Staging;
use crate::failpoints;
use crate::os::Directory;
use crate::refusal::{Result, at_path, refuse};
use crate::writer::Writer;

pub fn remove(file: &mut Locked, order: &Order, expected: Hash) -> Result<Answer> {
    let Some((directory, old)) = read_expected(file, expected)? else { return file.stale() };
    let staging = Staging::reserve(file.writer, &directory, &file.target)?;
    let (name, aside) = (file.target.name(), staging.name.as_str());
    let plan = Plan::Remove { staging: aside.into(), old: old.stat.id };
    let step =
        Step::new(file, Some(&old), order.change(&file.target.path, Some(expected), None, old.stat.mode));

    let carry_out = || {
        let prepared = journal::prepare(file.writer, order, plan, vec![step], |_| Ok(())).wait()?;
        let as_read = || file.is_still(&directory, Some(&old.stat));
        let Some(switched) = prepared.switch(as_read, || directory.move_over(name, aside))? else {
            return Ok(None);
        };
        let check =
            |_: &mut _| check_moved(&old, (&directory, aside), (&directory, name), || directory.sync());
        Ok(recorded(file.writer, switched.confirm(check)?))
    };
    let removed = carry_out();
    let Some(committed) = staging.finish(removed)? else { return file.stale() };
    file.removed();
    file.spent.push(old.file);
    Ok((Publication::Committed(committed), None))
}

pub fn rename(from: &mut Locked, to: &Locked, order: &Order, expected: Hash, umask: u32) -> Result<Answer> {
    let Some((source, old)) = read_expected(from, expected)? else { return from.stale() };
    let (path, new_path) = (&from.target.path, &to.target.path);
    let (name, new_name) = (from.target.name(), to.target.name());
    let destination = to.target.open_parent()?.map_or_else(|| to.target.make_parent(umask), Ok)?;
    let check_free = || match destination.stat_entry(new_name).map_err(at_path(new_path))? {
        Some(_) => refuse(Code::VersionConflict, format!("{new_path} already exists")),
        None => Ok(()),
    };
    check_free()?;

    let gone = order.change(path, Some(expected), None, old.stat.mode);
    let arrived = order.change(new_path, None, Some(expected), old.stat.mode);
    let steps = vec![
        Step::new(from, Some(&old), Change { renamed_to: Some(new_path.clone()), ..gone }),
        Step::new(to, None, Change { renamed_from: Some(path.clone()), ..arrived }),
    ];
    let (writer, kept_path, content) = (from.writer, new_path.clone(), old.content.clone());
    let keep_new = move |db: &_| writer.history.keep_whole(db, &kept_path, content.hash, &[&content.bytes]);
    let prepared =
        journal::prepare(writer, order, Plan::Rename { old: old.stat.id }, steps, keep_new).wait()?;

    let as_read = || Ok(from.is_still(&source, Some(&old.stat))? && to.is_still(&destination, None)?);
    let switched = prepared.switch(as_read, || source.move_to_free(name, &destination, new_name))?;
    let is_one_directory = from.target.parent() == to.target.parent();
    // The new name first, so that no crash can leave the file with none.
    let sync = || destination.sync().and_then(|()| if is_one_directory { Ok(()) } else { source.sync() });
    let check = |_: &mut _| check_moved(&old, (&destination, new_name), (&source, name), sync);
    let renamed = switched.map(|switched| switched.confirm(check)).transpose()?;
    let Some(committed) = recorded(writer, renamed.flatten()) else {
        check_free()?;
        return from.stale();
    };
    from.removed();
    Ok((Publication::Committed(committed), None))
}

fn read_expected(file: &mut Locked, expected: Hash) -> Result<Option<(Directory, Present)>> {
    let Some(directory) = file.target.open_parent()? else { return Ok(None) };
    let old = file.read(&directory, None)?.filter(|old| old.content.hash == expected);
    Ok(old.map(|old| (directory, old)))
}

fn check_moved(
    old: &Present,
    now: (&Directory, &str),
    was: (&Directory, &str),
    sync: impl FnOnce() -> io::Result<()>,
) -> io::Result<bool> {
    let stands = open_if_intact(now.0, now.1, old)?.is_some();
    if !stands {
        failpoints::at("take_back")?;
        now.0.move_to_free(now.1, was.0, was.1)?;
    }
    sync().map(|()| stands)
}

/// A missing file proves nothing to recovery, so the outcome is recorded before the evidence goes. If storage fails
/// now, the record lands when it recovers.
fn recorded(writer: &Writer, confirmed: Option<Committed>) -> Option<Committed> {
    confirmed.inspect(|_| writer.store.catch_up())
}
