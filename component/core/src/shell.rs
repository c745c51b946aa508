//! What a sandboxed command may see.

use std::path::Path;

use crate::Client;
use crate::api::shell::Mount;

impl Client {
    pub fn mounts(&self, writable_root: Option<&str>) -> Vec<Mount> {
        let reserved = self.reserved.borrow();
        let movable = |directory: &&Path| writable_root.is_some_and(|root| is_below(directory, root));
        let mut pinned: Vec<&Path> =
            reserved.iter().flat_map(|hidden| Path::new(hidden).ancestors().skip(1).filter(movable)).collect();
        // Parents first: a later mount would cover what an earlier one put below it.
        pinned.sort();
        pinned.dedup();
        let pins = pinned.iter().map(|directory| Mount::Pin(directory.display().to_string()));
        pins.chain(reserved.iter().cloned().map(Mount::Hide)).collect()
    }
}

fn is_below(path: &Path, root: &str) -> bool {
    path.starts_with(root) && path != Path::new(root)
}
