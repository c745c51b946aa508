//! A whole copy of the `dsh-shoal` package, held in memory.

use std::collections::BTreeMap;
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::disk;

pub const PACKAGE: &str = "dsh-shoal";
pub const MANIFEST: &str = "package.json";
pub const PROGRAMS: [&str; 2] = ["shoal", "shoal-writer"];

const PLUGIN: &str = "lib/index.js";
const OTHER_PARTS: [&str; 5] =
    ["LICENSE", "README.md", "bin/shoal.cwasm", "cordis.patch.yml", "lib/client.js"];

pub struct Bundle {
    pub version: String,
    /// Each file's content, by its path within the package.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
}

/// A program's path within the package.
pub fn program(name: &str) -> PathBuf {
    Path::new("bin").join(format!("{name}{EXE_SUFFIX}"))
}

pub fn is_program(file: &Path) -> bool {
    PROGRAMS.iter().any(|name| program(name) == file)
}

/// The version of the package in `root`, if that is Shoal's.
pub fn version_in(root: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Identity {
        name: String,
        version: String,
    }
    let Identity { name, version } = serde_json::from_slice(&fs::read(root.join(MANIFEST)).ok()?).ok()?;
    (name == PACKAGE).then_some(version)
}

impl Bundle {
    /// The one that this program is part of.
    pub fn own() -> Result<Self> {
        let program = crate::driver::program()?;
        Self::read(program.ancestors().nth(2).context("this program is in no package")?)
    }

    /// Fails unless every part is there.
    pub fn read(root: &Path) -> Result<Self> {
        let lacks = |part: &Path| format!("{} is missing, empty or not Shoal's", root.join(part).display());
        let version = version_in(root).with_context(|| lacks(MANIFEST.as_ref()))?;
        // Only by name, since the archive may have been unpacked among other files.
        let plugin = fs::read_to_string(root.join(PLUGIN)).unwrap_or_default();
        let named = OTHER_PARTS.into_iter().chain([MANIFEST, PLUGIN]).map(PathBuf::from);
        let mut files = BTreeMap::new();
        for part in named.chain(PROGRAMS.map(program)).chain(core_modules(&plugin)) {
            let path = root.join(&part);
            ensure!(path.metadata().is_ok_and(|found| found.len() > 0), "{}", lacks(&part));
            files.insert(part, disk::read(&path)?);
        }
        Ok(Self { version, files })
    }

    /// The first of this bundle's files that `other` does not have as it is.
    pub fn first_difference(&self, other: &Self) -> Option<&Path> {
        let differs = |(file, content): &(&PathBuf, &Vec<u8>)| other.files.get(*file) != Some(content);
        self.files.iter().find(differs).map(|(file, _)| file.as_path())
    }
}

/// The modules that the plugin loads. How many there are depends on the build.
fn core_modules(plugin: &str) -> impl Iterator<Item = PathBuf> {
    let numbers = plugin.split("shoal.core").skip(1).filter_map(|rest| Some(rest.split_once(".wasm")?.0));
    let numbers = numbers.filter(|number| number.bytes().all(|digit| digit.is_ascii_digit()));
    numbers.map(|number| Path::new("lib").join(format!("shoal.core{number}.wasm")))
}
