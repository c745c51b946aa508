//! What Git's index says about a file. It is only read, so no lock is taken.

use std::path::Path;

use gix_index::extension::Tree;
use gix_index::hash::Kind;

use crate::identity::Checkout;

pub struct Index {
    file: gix_index::File,
    /// A soft reset moves HEAD and leaves the index, which then vouches for nothing until the next commit.
    after_reset: bool,
}

impl Index {
    /// `None`: there is none that can be read, so nothing is known to be committed.
    pub fn read(checkout: &Checkout) -> Option<Self> {
        let path = checkout.git_dir.join("index");
        path.is_file().then_some(())?;
        // The checksum matches under only one of them.
        let read = |kind| gix_index::File::at(&path, kind, false, Default::default()).ok();
        [Kind::Sha1, Kind::Sha256]
            .into_iter()
            .find_map(read)
            .map(|file| Self { file, after_reset: was_reset(checkout) })
    }

    pub fn tracks(&self, relative: &str) -> bool {
        self.file.entry_by_path(relative.into()).is_some()
    }

    /// Whether the index has these bytes, or no file, and nothing is staged in that directory. Git keeps a
    /// directory's cached tree from a commit or checkout until something there is staged.
    pub fn has_committed(&self, relative: &str, bytes: Option<&[u8]>) -> bool {
        let id =
            |bytes| gix_object::compute_hash(self.file.object_hash(), gix_object::Kind::Blob, bytes).ok();
        let indexed = self.file.entry_by_path(relative.into()).map(|entry| entry.id);
        let directories = Path::new(relative).parent().into_iter().flatten();
        indexed == bytes.and_then(id)
            && !self.after_reset
            && self.file.tree().is_some_and(|root| nearest(root, directories).num_entries.is_some())
    }
}

/// Whether a reset was the last thing to move HEAD. Git's log of it does not say which kind.
fn was_reset(checkout: &Checkout) -> bool {
    let log = std::fs::read(checkout.git_dir.join("logs/HEAD")).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let mut moves = log.lines().filter_map(|line| {
        let (entry, why) = line.split_once('\t')?;
        let mut commits = entry.split(' ');
        (commits.next() != commits.next()).then_some(why)
    });
    moves.next_back().is_some_and(|why| why.starts_with("reset:"))
}

fn nearest<'a, 'b>(tree: &'a Tree, mut names: impl Iterator<Item = &'b std::ffi::OsStr>) -> &'a Tree {
    let child =
        names.next().and_then(|name| tree.children.iter().find(|it| *it.name == *name.as_encoded_bytes()));
    child.map_or(tree, |child| nearest(child, names))
}
