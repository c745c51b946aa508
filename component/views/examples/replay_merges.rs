//! Replays the file merges of real merge commits as stale writes, beside `git merge-file`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use clap::Parser;
use shoal_views::{Change, Context, Rejection, Text, Views};

/// Replays each text file that both parents of a merge commit changed, and counts the outcomes.
#[derive(Parser)]
struct Arguments {
    /// Git directories or checkouts. They are only read.
    #[arg(required = true)]
    repositories: Vec<PathBuf>,
    /// Saves each case in which Shoal and git differ under this directory.
    #[arg(long)]
    dump: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    SameResult,
    DifferentResult,
    OnlyGitMerges,
    OnlyShoalMergesAsCommitted,
    OnlyShoalMergesOtherwise,
    BothConflict,
}

/// The blobs of one file in a merge. The first parent's is on disk, and the second parent's is written.
struct Case {
    commit: String,
    path: String,
    base_theirs_mine: [String; 3],
}

fn main() -> Result<()> {
    let Arguments { repositories, dump } = Arguments::parse();
    for directory in repositories {
        let mut repository = Repository::open(&directory)?;
        let mut counts: BTreeMap<Outcome, usize> = BTreeMap::new();
        for case in repository.cases()? {
            if let Some(outcome) = replay(&mut repository, &case, dump.as_deref())? {
                *counts.entry(outcome).or_default() += 1;
            }
        }
        let head = repository.ask(&["rev-parse", "HEAD"], "")?;
        println!("{} at {head:.12}: {} merges", directory.display(), counts.values().sum::<usize>());
        counts.iter().for_each(|(outcome, count)| println!("{count:>8} {outcome:?}"));
    }
    Ok(())
}

/// `None` if a version is not text.
fn replay(repository: &mut Repository, case: &Case, dump: Option<&Path>) -> Result<Option<Outcome>> {
    let [base, theirs, mine] = case.base_theirs_mine.each_ref().map(|blob| repository.blob(blob));
    let [Ok(base), Ok(theirs), Ok(mine)] = [base?, theirs?, mine?].map(Text::new) else { return Ok(None) };
    let by_shoal = stale_write(&base, &theirs, str::from_utf8(mine.as_bytes())?);
    let (git_is_clean, by_git) = repository.merge_file(case)?;
    let committed = repository.blob(&format!("{}:{}", case.commit, case.path))?;
    let outcome = match (&by_shoal, git_is_clean) {
        (Ok(text), true) if text.as_bytes() == by_git => Outcome::SameResult,
        (Ok(_), true) => Outcome::DifferentResult,
        (Err(_), true) => Outcome::OnlyGitMerges,
        (Ok(text), false) if text.as_bytes() == committed => Outcome::OnlyShoalMergesAsCommitted,
        (Ok(_), false) => Outcome::OnlyShoalMergesOtherwise,
        (Err(_), false) => Outcome::BothConflict,
    };
    if let Some(dump) = dump.filter(|_| !matches!(outcome, Outcome::SameResult | Outcome::BothConflict)) {
        let name = format!("{outcome:?}/{:.12}-{}", case.commit, case.path.replace('/', "-"));
        fs::create_dir_all(dump.join(&name))?;
        let save = |file: &str, bytes: &[u8]| fs::write(dump.join(&name).join(file), bytes);
        save("base", base.as_bytes())?;
        save("theirs", theirs.as_bytes())?;
        save("mine", mine.as_bytes())?;
        save("git", &by_git)?;
        save("committed", &committed)?;
        save("shoal", by_shoal.as_ref().map_or_else(|rejection| rejection.text.as_bytes(), Text::as_bytes))?;
    }
    Ok(Some(outcome))
}

fn stale_write(base: &Text, current: &Text, content: &str) -> Result<Text, Rejection> {
    let cx = Context { display_path: "file", others: "the first parent", secret: false };
    let mut views = Views::new();
    views.saw_whole("writer", "file", base);
    let plan = views.plan(
        "writer",
        "file",
        Some(current),
        &Change::Write { content: &content.to_owned().into() },
        &cx,
    )?;
    Ok(plan.result.expect("a write leaves a file"))
}

/// Asks git in batches, since starting it takes longer than a merge does.
struct Repository<'a> {
    directory: &'a Path,
    names: ChildStdin,
    blobs: BufReader<ChildStdout>,
}

fn git(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(directory).args(arguments).stderr(Stdio::inherit());
    command
}

impl<'a> Repository<'a> {
    fn open(directory: &'a Path) -> Result<Self> {
        let mut command = git(directory, &["cat-file", "--batch=%(objectsize)"]);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot run git")?;
        let (names, blobs) = child.stdin.zip(child.stdout).context("git has no pipes")?;
        Ok(Self { directory, names, blobs: BufReader::new(blobs) })
    }

    /// Each distinct case of a regular file that two parents changed differently since their only merge base.
    fn cases(&self) -> Result<Vec<Case>> {
        let merges = self.ask(&["rev-list", "--merges", "--max-parents=2", "HEAD"], "")?;
        let merges: Vec<&str> = merges.lines().collect();
        let (mut cases, mut seen) = (Vec::new(), BTreeSet::new());
        for commits in merges.chunks(256) {
            let ranges: Vec<String> = commits.iter().map(|id| format!("{id}^1...{id}^2")).collect();
            let arguments: Vec<&str> =
                ["rev-parse"].into_iter().chain(ranges.iter().map(AsRef::as_ref)).collect();
            // Each range gives the second parent, the first, and then each base after a caret.
            let ends = self.ask(&arguments, "")?.replace("\n^", " ");
            let ends: Vec<&str> = ends.lines().collect();
            let mut input = String::new();
            for (commit, ends) in commits.iter().zip(ends.chunks(2)) {
                if let [first, base] = ends[1].split(' ').collect::<Vec<_>>()[..] {
                    // Git echoes a line that is no id, and lists what differs from both parents.
                    input += &format!("merge {commit}\n{base} {first} {}\n", ends[0]);
                }
            }
            let listing = self.ask(&["diff-tree", "--stdin", "-c", "--raw", "--no-commit-id"], &input)?;
            let mut commit = "";
            for line in listing.lines() {
                let (fields, path) = line.split_once('\t').unwrap_or((line, ""));
                match fields.split(' ').collect::<Vec<_>>()[..] {
                    ["merge", id] => commit = id,
                    [_, _, "100644" | "100755", theirs, mine, base, "MM"] if theirs != mine => {
                        let base_theirs_mine = [base, theirs, mine].map(String::from);
                        if base != theirs && base != mine && seen.insert(base_theirs_mine.clone()) {
                            cases.push(Case { commit: commit.into(), path: path.into(), base_theirs_mine });
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(cases)
    }

    /// Empty if there is none, as when a merge commit renamed the file.
    fn blob(&mut self, name: &str) -> Result<Vec<u8>> {
        self.names.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        self.blobs.read_line(&mut header)?;
        if header.ends_with(" missing\n") {
            return Ok(Vec::new());
        }
        let mut bytes = vec![0; header.trim().parse::<usize>()? + 1];
        self.blobs.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(bytes)
    }

    /// Whether the merge is clean, and its text.
    fn merge_file(&self, case: &Case) -> Result<(bool, Vec<u8>)> {
        let [base, theirs, mine] = &case.base_theirs_mine;
        let output =
            git(self.directory, &["merge-file", "--stdout", "--object-id", theirs, base, mine]).output()?;
        ensure!(matches!(output.status.code(), Some(0..128)), "git merge-file failed on {}", case.path);
        Ok((output.status.success(), output.stdout))
    }

    fn ask(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut file = tempfile::tempfile()?;
        file.write_all(input.as_bytes())?;
        file.rewind()?;
        let output = git(self.directory, arguments).stdin(file).output()?;
        ensure!(output.status.success(), "git {} failed", arguments[0]);
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
