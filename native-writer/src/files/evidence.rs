//! What the files say about a mutation that was cut short. Looking changes nothing.

use std::io::{self, ErrorKind};

use shoal_wire::Hash;
use shoal_wire::limits::FILE_BYTES_MAX;

use super::journal::{Entry, Plan};
use super::target::split;
use super::{Content, exchange};
use crate::os::{Directory, FileId, Kind, Stat};

/// A regular file that history could keep. Anything else counts as no file.
pub struct Observed {
    pub stat: Stat,
    pub content: Content,
}

pub enum Verdict {
    Applied,
    NotApplied,
    Unknown(&'static str),
    /// It pushed aside this save of someone else's.
    Displaced(Observed),
}

pub fn observe(path: &str) -> io::Result<Option<Observed>> {
    let (parent, name) = split(path);
    let directory = match Directory::open(parent) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        opened => opened?,
    };
    let is_ordinary = |stat: &Stat| stat.kind == Kind::File && stat.size <= FILE_BYTES_MAX as u64;
    if directory.stat_entry(name)?.filter(is_ordinary).is_none() {
        return Ok(None);
    }
    let file = directory.open_file(name)?;
    let stat = Stat::of_file(&file)?;
    Ok(Some(Observed { content: Content::read(&file, &stat)?, stat }))
}

pub fn examine(entry: &Entry) -> io::Result<Verdict> {
    let change = entry.first();
    let target = observe(&change.path)?;
    let beside = |name: &str| observe(&[change.path.trim_end_matches(|it| it != '/'), name].concat());
    let is_unknown = |file: &Observed| ![change.before, change.after].contains(&Some(file.content.hash));
    let other = match entry.intent.plan.staging() {
        Some(name) => match beside(&exchange::aside(name))?.filter(is_unknown) {
            Some(save) => return Ok(Verdict::Displaced(save)),
            None => match beside(name)? {
                Some(save) if entry.intent.was_in_place && is_unknown(&save) => {
                    return Ok(Verdict::Displaced(save));
                }
                other => other,
            },
        },
        None => observe(change.renamed_to.as_deref().unwrap_or_default())?,
    };
    Ok(judge(&entry.intent.plan, change.before, change.after, target, other))
}

/// `other` is what lies under the staging name, or at a rename's target.
fn judge(
    plan: &Plan,
    before: Option<Hash>,
    after: Option<Hash>,
    target: Option<Observed>,
    other: Option<Observed>,
) -> Verdict {
    use Verdict::{Applied, Displaced, NotApplied, Unknown};
    let hash = |file: &Option<Observed>| file.as_ref().map(|file| file.content.hash);
    let has_id = |file: &Option<Observed>, id: FileId| file.as_ref().is_some_and(|file| file.stat.id == id);
    // An inode number with no time of birth may have been reused, so then the content must agree as well.
    let is = |file, id: FileId, content| has_id(file, id) && (id.born_ns.is_some() || hash(file) == content);
    let lookalike = Unknown("it holds the intended bytes, but in a file that Shoal did not write");

    match *plan {
        Plan::Create { staged, .. } if is(&target, staged, after) => Applied,
        Plan::Create { .. } if hash(&target) == after => lookalike,
        Plan::Create { staged, .. } if has_id(&other, staged) => NotApplied,
        Plan::Create { .. } => Unknown("the new file is neither staged nor in place"),

        Plan::Replace { staged, .. } if has_id(&other, staged) => match hash(&target) {
            None => Unknown("something else removed it while it was being replaced"),
            found if found == after => lookalike,
            Some(_) => NotApplied,
        },
        Plan::Replace { old, .. } | Plan::Remove { old, .. } if other.is_some() => match other {
            Some(save) if Some(save.content.hash) != before => Displaced(save),
            _ if is(&target, old, before) => NotApplied,
            _ => Applied,
        },
        Plan::Replace { staged, .. } if is(&target, staged, after) => Applied,
        Plan::Replace { .. } if hash(&target) == after => lookalike,
        Plan::Replace { old, .. } | Plan::Remove { old, .. } if is(&target, old, before) => NotApplied,
        Plan::Replace { .. } => {
            Unknown("it is neither the old file nor the new one, and the staging file is gone")
        }
        Plan::Remove { .. } => Unknown("the file is gone or replaced, and nothing shows who did it"),

        Plan::Rename { old } => {
            match (is(&target, old, before), has_id(&other, old) && hash(&other) == before) {
                (true, false) => NotApplied,
                (false, true) => Applied,
                (true, true) => Unknown("the file is under both names"),
                (false, false) => Unknown("neither name holds the very file that was being renamed"),
            }
        }
    }
}
