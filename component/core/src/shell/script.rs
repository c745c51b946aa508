//! Finds the git commands in a shell script, as far as its text shows them.

use std::path::{Path, PathBuf};

use rable::{Node, NodeKind};

use crate::paths::join;

/// A longer script is not read: the parser recurses, and blocks the host while it runs.
const SCRIPT_BYTES_MAX: usize = 64 << 10;
/// Each bracket, keyword or operator may take the parser a level deeper, and the component's stack is small.
const OPENERS_MAX: usize = 400;
const KEYWORDS_MAX: usize = 200;
const SUBSTITUTIONS_MAX: usize = 100;
const OPERATORS_MAX: usize = 1000;
/// The parser backtracks at each of these, in time that can double with each.
const BACKTICKS_MAX: usize = 8;
/// How far `sh -c` and `eval` are followed.
const SCRIPT_DEPTH_MAX: usize = 4;

/// Programs that run the rest of their arguments as a command.
const WRAPPERS: [&str; 9] = ["command", "env", "exec", "nice", "nohup", "sudo", "time", "timeout", "xargs"];
const SHELLS: [&str; 4] = ["bash", "dash", "sh", "zsh"];

pub struct GitCommand {
    pub directory: PathBuf,
    /// Without `git` itself, and unquoted.
    pub arguments: Vec<String>,
}

pub fn mentions_git(script: &str) -> bool {
    script.contains("git")
}

pub fn git_commands(script: &str, directory: &Path) -> Vec<GitCommand> {
    let mut walk = Walk { directory: directory.into(), depth: 0, found: Vec::new() };
    walk.script(script);
    walk.found
}

struct Walk {
    directory: PathBuf,
    depth: usize,
    found: Vec<GitCommand>,
}

impl Walk {
    fn script(&mut self, script: &str) {
        if mentions_git(script) && is_readable(script) && self.depth < SCRIPT_DEPTH_MAX {
            // So many are most often Markdown in a message, and the commands around them still count.
            let has_many = script.matches('`').count() > BACKTICKS_MAX;
            let script = if has_many { &script.replace('`', "_") } else { script };
            self.depth += 1;
            rable::parse(script, false).iter().flatten().for_each(|node| self.node(node));
            self.depth -= 1;
        }
    }

    fn node(&mut self, node: &Node) {
        match &node.kind {
            NodeKind::Command { assignments, words, .. } => {
                assignments.iter().chain(words).for_each(|word| self.node(word));
                self.command(&words.iter().map(unquoted).collect::<Vec<_>>());
            }
            NodeKind::Word { parts: nodes, .. } | NodeKind::Pipeline { commands: nodes, .. } => {
                nodes.iter().for_each(|node| self.node(node));
            }
            NodeKind::List { items } => items.iter().for_each(|item| self.node(&item.command)),
            NodeKind::Case { patterns, .. } => {
                patterns.iter().flat_map(|case| &case.body).for_each(|body| self.node(body))
            }
            NodeKind::If { condition, then_body, else_body, .. } => {
                [condition, then_body].into_iter().chain(else_body).for_each(|node| self.node(node));
            }
            NodeKind::While { condition, body, .. } | NodeKind::Until { condition, body, .. } => {
                self.node(condition);
                self.node(body);
            }
            NodeKind::For { body, .. }
            | NodeKind::ForArith { body, .. }
            | NodeKind::Function { body, .. }
            | NodeKind::BraceGroup { body, .. }
            | NodeKind::Negation { pipeline: body }
            | NodeKind::Time { pipeline: body, .. } => self.node(body),
            NodeKind::Subshell { body, .. } | NodeKind::CommandSubstitution { command: body, .. } => {
                self.in_subshell(|walk| walk.node(body));
            }
            _ => {}
        }
    }

    fn in_subshell(&mut self, run: impl FnOnce(&mut Self)) {
        let directory = self.directory.clone();
        run(self);
        self.directory = directory;
    }

    fn command(&mut self, words: &[String]) {
        let Some((first, arguments)) = words.split_first() else { return };
        match program(first) {
            "git" => self
                .found
                .push(GitCommand { directory: self.directory.clone(), arguments: arguments.to_vec() }),
            // A directory that only the shell can work out is most often the checkout itself.
            "cd" | "pushd" => {
                if let Some(path) = arguments.last().filter(|path| !path.contains(['$', '`'])) {
                    self.directory = join(&self.directory, path);
                }
            }
            "eval" => self.script(&arguments.join(" ")),
            name if SHELLS.contains(&name) => {
                let is_command_flag = |word: &String| word.starts_with('-') && word.ends_with('c');
                if let Some(script) = arguments.iter().skip_while(|word| !is_command_flag(word)).nth(1) {
                    self.in_subshell(|walk| walk.script(script));
                }
            }
            name if WRAPPERS.contains(&name) => {
                let matters = |word: &String| program(word) == "git" || SHELLS.contains(&program(word));
                self.command(&arguments[arguments.iter().position(matters).unwrap_or(arguments.len())..]);
            }
            _ => {}
        }
    }
}

fn is_readable(script: &str) -> bool {
    let count = |patterns: &[&str]| patterns.iter().map(|it| script.matches(it).count()).sum::<usize>();
    let keywords = || {
        let words = script.split(|c: char| !c.is_ascii_alphabetic());
        words.filter(|word| ["case", "for", "if", "select", "until", "while"].contains(word)).count()
    };
    let operators = || match count(&["((", "[[", "$["]) {
        0 => count(&["\n", "&", "|", ";"]),
        _ => script.matches(|c| "\n&|;!~+-*/%^<>=?,".contains(c)).count(),
    };
    script.len() <= SCRIPT_BYTES_MAX
        && count(&["(", "{"]) <= OPENERS_MAX
        && count(&["$(", "<(", ">("]) <= SUBSTITUTIONS_MAX
        && keywords() <= KEYWORDS_MAX
        && operators() <= OPERATORS_MAX
}

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

fn unquoted(word: &Node) -> String {
    let NodeKind::Word { value, .. } = &word.kind else { return String::new() };
    shlex::split(value).map_or_else(|| value.clone(), |parts| parts.join(" "))
}
