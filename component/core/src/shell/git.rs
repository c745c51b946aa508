//! What a git command would discard or commit.

use std::path::{Path, PathBuf};

use shoal_wire::play::InPlay;

use super::script::GitCommand;
use crate::paths::join;

/// The options, of git itself and of the commands below, whose value is the next word.
const VALUED_OPTIONS: [&str; 16] = [
    "-b",
    "-B",
    "-c",
    "-C",
    "-e",
    "-F",
    "-m",
    "--author",
    "--date",
    "--exclude",
    "--file",
    "--fixup",
    "--git-dir",
    "--message",
    "--source",
    "--work-tree",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Discard,
    Commit,
}

pub struct Sweep {
    pub effect: Effect,
    /// Such as `git reset`.
    pub name: String,
    directory: PathBuf,
    /// Empty for the whole checkout.
    pathspecs: Vec<String>,
    tracked: bool,
    untracked: bool,
    ignored: bool,
}

#[derive(Default)]
struct Arguments<'a> {
    /// A cluster such as `-am` is taken apart.
    options: Vec<String>,
    operands: Vec<&'a str>,
    /// Those after `--`.
    paths: Vec<&'a str>,
}

impl<'a> Arguments<'a> {
    fn parse(words: &'a [String]) -> Self {
        let mut parsed = Self::default();
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let takes_next = if word == "--" {
                parsed.paths.extend(&mut words);
                false
            } else if word.starts_with("--") {
                parsed.options.push(word.into());
                VALUED_OPTIONS.contains(&word)
            } else if let Some(letters) = word.strip_prefix('-') {
                parsed.add_cluster(letters)
            } else {
                parsed.operands.push(word);
                false
            };
            if takes_next {
                words.next();
            }
        }
        parsed
    }

    /// Tells whether the next word is the last option's value.
    fn add_cluster(&mut self, letters: &str) -> bool {
        for (at, letter) in letters.char_indices() {
            self.options.push(format!("-{letter}"));
            if VALUED_OPTIONS.contains(&format!("-{letter}").as_str()) {
                return at + 1 == letters.len();
            }
        }
        false
    }

    fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|option| names.contains(&option.as_str()))
    }
}

impl Sweep {
    pub fn of(command: &GitCommand) -> Option<Self> {
        let mut directory = command.directory.clone();
        let mut words = command.arguments.as_slice();
        while let Some(option) = words.first().map(String::as_str).filter(|word| word.starts_with('-')) {
            words = &words[1..];
            let value = VALUED_OPTIONS.contains(&option).then(|| words.split_off_first()).flatten();
            if let ("-C", Some(path)) = (option, value) {
                directory = join(&directory, path);
            }
        }
        let (name, words) = words.split_first()?;
        let arguments = Arguments::parse(words);
        let has = |names: &[&str]| arguments.has(names);
        if has(&["--dry-run", "--help", "-h"]) || (has(&["-n"]) && name != "commit") {
            return None;
        }
        let named = [arguments.operands.as_slice(), &arguments.paths].concat();
        let (everything, forced) = (Vec::new(), has(&["-f", "--force", "--discard-changes"]));
        let (mut tracked, mut untracked, mut ignored) = (true, false, false);
        let (effect, pathspecs) = match name.as_str() {
            "reset" if has(&["--hard"]) => (Effect::Discard, everything),
            "checkout" | "switch" if forced && arguments.paths.is_empty() => (Effect::Discard, everything),
            "checkout" if !arguments.paths.is_empty() => (Effect::Discard, arguments.paths.clone()),
            "checkout" if !named.is_empty() => (Effect::Discard, named),
            "restore" if !named.is_empty() && (!has(&["-S", "--staged"]) || has(&["-W", "--worktree"])) => {
                (Effect::Discard, named)
            }
            "stash" if !has(&["-S", "--staged"]) => {
                ignored = has(&["-a", "--all"]);
                untracked = ignored || has(&["-u", "--include-untracked"]);
                match arguments.operands.first().copied() {
                    None => (Effect::Discard, named),
                    Some("push") => (Effect::Discard, named[1..].to_vec()),
                    Some("save") => (Effect::Discard, everything),
                    Some(_) => return None,
                }
            }
            "clean" => {
                (tracked, untracked, ignored) = (false, !has(&["-X"]), has(&["-x", "-X"]));
                (Effect::Discard, if named.is_empty() { vec!["."] } else { named })
            }
            "commit" if has(&["-a", "--all"]) || !named.is_empty() => (Effect::Commit, named),
            "add" | "stage" if has(&["-A", "--all", "-u", "--update"]) || !named.is_empty() => {
                (untracked, ignored) = (!has(&["-u", "--update"]), forced);
                (Effect::Commit, named)
            }
            _ => return None,
        };
        let pathspecs = pathspecs.into_iter().map(String::from).collect();
        Some(Self { effect, name: format!("git {name}"), directory, pathspecs, tracked, untracked, ignored })
    }

    /// Whether it would take this work, in the checkout at `root`.
    pub fn takes(&self, file: &InPlay, root: &Path) -> bool {
        let of_its_kind = match (file.tracked, file.ignored) {
            (true, _) => self.tracked,
            (false, true) => self.ignored,
            (false, false) => self.untracked,
        };
        let at_stake = !file.committed && (self.effect == Effect::Discard || file.running);
        at_stake && of_its_kind && self.directory.starts_with(root) && self.names(&file.path, root)
    }

    fn names(&self, path: &str, root: &Path) -> bool {
        let (mut included, mut excluded) = (None, false);
        for pathspec in &self.pathspecs {
            match [":!", ":^", ":(exclude)"].iter().find_map(|magic| pathspec.strip_prefix(magic)) {
                Some(pattern) => excluded |= self.matches(pattern, path, root),
                None => *included.get_or_insert(false) |= self.matches(pathspec, path, root),
            }
        }
        included.unwrap_or(true) && !excluded
    }

    fn matches(&self, pathspec: &str, path: &str, root: &Path) -> bool {
        let pattern = match pathspec.strip_prefix(":/") {
            Some(from_root) => join(root, from_root),
            None => join(&self.directory, pathspec),
        };
        let wildcard = wildmatch::WildMatch::new(&pattern.to_string_lossy());
        Path::new(path).ancestors().any(|ancestor| wildcard.matches(&ancestor.to_string_lossy()))
    }
}

#[cfg(test)]
mod tests {
    use shoal_wire::history::Work;
    use shoal_wire::sessions::Author;

    use super::super::script::git_commands;
    use super::*;

    fn file(path: &str, tracked: bool, ignored: bool) -> InPlay {
        let work = Work { author: Author { session: "a".into(), title: None }, change: 1 };
        InPlay { path: format!("/repo/{path}"), work, running: true, committed: false, tracked, ignored }
    }

    fn takes(script: &str, file: &InPlay) -> bool {
        let root = Path::new("/repo");
        git_commands(script, root).iter().filter_map(Sweep::of).any(|sweep| sweep.takes(file, root))
    }

    /// Each script beside what it takes of a tracked (T), an untracked (U) and an ignored (I) file.
    const CASES: [(&str, &str); 44] = [
        ("git reset --hard HEAD~1", "T"),
        ("git reset HEAD~1; git reset --soft x", ""),
        ("git checkout .", "T"),
        ("git checkout HEAD -- src", "T"),
        ("git checkout -- mine.rs docs", ""),
        ("git checkout -b src", ""),
        ("git checkout -f main", "T"),
        ("git switch main", ""),
        ("git switch --discard-changes main", "T"),
        ("git restore .", "T"),
        ("git restore --staged .", ""),
        ("git restore -SW :/", "T"),
        ("git restore '*.md'", ""),
        ("git restore '*.rs'", "T"),
        ("git restore . ':!src'", ""),
        ("git stash", "T"),
        ("git stash -u -m src", "TU"),
        ("git stash push --all", "TUI"),
        ("git stash push -m wip mine.rs", ""),
        ("git stash list && git stash pop", ""),
        ("git clean -fd", "U"),
        ("git clean -fdx", "UI"),
        ("git clean -fX", "I"),
        ("git clean -nd", ""),
        ("git commit -am 'fix src'", "T"),
        ("git commit -m . --amend", ""),
        ("git commit -madd", ""),
        ("git add -A", "TU"),
        ("git add -u", "T"),
        ("git add -A mine.rs", ""),
        ("git add . && git commit -m x", "TU"),
        ("git -c a=b --no-pager reset --hard", "T"),
        ("git -C ../other reset --hard", ""),
        ("cd docs && git checkout .", ""),
        ("(cd docs); git checkout .", "T"),
        ("cd docs\ngit reset --hard", "T"),
        ("if true; then A=1 /usr/bin/git \"stash\"; fi", "T"),
        ("out=$(git stash)", "T"),
        ("timeout 5 env A=1 git stash | cat", "T"),
        ("bash -lc 'cd src && git clean -f'", "U"),
        ("echo git reset --hard # git stash", ""),
        ("grep 'git stash' README.md", ""),
        ("cat > notes <<END\ngit reset --hard\nEND", ""),
        ("git status 'unclosed", ""),
    ];

    #[test]
    fn git_commands_take_just_the_files_that_git_would() {
        let files = [
            ("T", file("src/a.rs", true, false)),
            ("U", file("src/new.rs", false, false)),
            ("I", file("src/.env", false, true)),
        ];
        for (script, expected) in CASES {
            let taken: String =
                files.iter().filter(|(_, file)| takes(script, file)).map(|(kind, _)| *kind).collect();
            assert_eq!(taken, expected, "{script}");
        }
    }

    #[test]
    fn committed_work_is_safe_and_finished_work_may_be_committed() {
        assert!(!takes("git reset --hard", &InPlay { committed: true, ..file("a", true, false) }));
        let finished = InPlay { running: false, ..file("a", true, false) };
        assert!(takes("git reset --hard", &finished));
        assert!(!takes("git commit -a", &finished));
    }
}
