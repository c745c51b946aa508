//! Whether Git's ignore rules cover a file.

use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::identity::Checkout;

pub fn is_ignored(checkout: &Checkout, file: &Path) -> bool {
    let Ok(relative) = file.strip_prefix(&checkout.root) else { return false };
    let repository_wide =
        gitconfig_excludes_path().into_iter().chain([checkout.common_dir().join("info/exclude")]);
    // From the weakest to the strongest.
    let mut rules: Vec<_> = repository_wide.filter_map(|list| load(&checkout.root, &list)).collect();
    let mut path = checkout.root.clone();
    for name in relative {
        rules.extend(load(&path, &path.join(".gitignore")));
        path.push(name);
        let verdict =
            rules.iter().rev().map(|rules| rules.matched(&path, path != file)).find(|it| !it.is_none());
        // Git does not look inside an ignored directory, so no deeper rule can undo this.
        if matches!(verdict, Some(Match::Ignore(_))) {
            return true;
        }
    }
    false
}

fn load(root: &Path, list: &Path) -> Option<Gitignore> {
    list.is_file().then_some(())?;
    let mut builder = GitignoreBuilder::new(root);
    // As in Git, a bad line is skipped and the rest count.
    builder.add(list);
    builder.build().ok()
}
