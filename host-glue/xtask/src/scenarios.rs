//! Keeps the scenario table honest: each test that it names must exist.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::Shell;

const TABLE: &str = "tests/scenarios.md";
const SOURCE_DIRS: [&str; 4] = ["component", "host-glue", "native-writer", "tests"];

pub fn check(sh: &Shell) -> Result<()> {
    let mut tests = Vec::new();
    for dir in SOURCE_DIRS {
        collect_tests(sh, Path::new(dir), &mut tests)?;
    }
    let table = sh.read_file(TABLE)?;
    let missing: Vec<String> = table
        .lines()
        .filter_map(row)
        .flat_map(|(id, names)| names.map(move |name| (id, name)))
        .filter(|(_, name)| !tests.iter().any(|test| test == name))
        .map(|(id, name)| format!("  {id}: {name}"))
        .collect();
    ensure!(missing.is_empty(), "{TABLE} names tests that do not exist:\n{}", missing.join("\n"));
    Ok(())
}

/// The id and the test names of a line like ``| W02 | promise | `name`, `name` |``.
fn row(line: &str) -> Option<(&str, impl Iterator<Item = &str>)> {
    let cells = line.trim().strip_prefix('|')?.strip_suffix('|')?;
    let id = cells.split('|').next()?.trim();
    let (_, names) = cells.rsplit_once('|')?;
    id.ends_with(|last: char| last.is_ascii_digit()).then(|| (id, names.split('`').skip(1).step_by(2)))
}

fn collect_tests(sh: &Shell, dir: &Path, tests: &mut Vec<String>) -> Result<()> {
    for path in sh.read_dir(dir)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.is_dir() && name != "node_modules" {
            collect_tests(sh, &path, tests)?;
        } else if name.ends_with(".rs") {
            tests.extend(rust_tests(&sh.read_file(&path)?).map(String::from));
        } else if name.ends_with(".test.ts") {
            tests.extend(node_tests(&sh.read_file(&path)?).map(String::from));
        }
    }
    Ok(())
}

/// The name of the first function after each test attribute.
fn rust_tests(source: &str) -> impl Iterator<Item = &str> {
    ["#[test]", "#[tokio::test"]
        .into_iter()
        .flat_map(|attribute| source.split(attribute).skip(1))
        .filter_map(|rest| rest.split_once("fn ")?.1.split('(').next())
}

/// The string literal that opens each call of `test`, or of a wrapper such as `panelTest`.
fn node_tests(source: &str) -> impl Iterator<Item = &str> {
    ["test(", "Test("].into_iter().flat_map(|call| source.split(call).skip(1)).filter_map(|rest| {
        let rest = rest.trim_start();
        let quote = rest.chars().next().filter(|first| matches!(first, '\'' | '"'))?;
        rest[1..].split(quote).next()
    })
}
