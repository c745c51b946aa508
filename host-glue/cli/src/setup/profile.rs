//! One of dsh's profiles: a directory whose `package.json` lists the bundles that dsh loads.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use wasmtime::error::Context;
use wasmtime::{Result, ensure};

use super::bundle::{MANIFEST, PACKAGE};
use super::disk;
use super::manifest::Manifest;

pub const BASE: &str = "@deepseek-ai/dsh-base";
pub const PATCH: &str = "cordis.patch.yml";

/// The desktop application makes this profile, and the `dsh` command refuses to touch it.
pub const DESKTOP: &str = "desktop";

/// Those that get Shoal even before dsh has made them.
pub const USUAL: [&str; 3] = ["headless", "sdk", "web"];

const HEADLESS_APP: &str = "@deepseek-ai/dsh-headless";
const WEB_APP: &str = "@deepseek-ai/dsh-web-app";

/// dsh writes these only along with a manifest of its own making, and `dsh plugin` needs the second.
const COMPANIONS: [(&str, &str); 2] = [
    (PATCH, "# Patches of your own for this profile. They apply after those of its bundles.\n[]\n"),
    ("pnpm-workspace.yaml", "packages:\n  - .\n\nnodeLinker: hoisted\nautoInstallPeers: false\n"),
];

pub struct Profile {
    pub name: String,
    pub directory: PathBuf,
    pub manifest: Manifest,
    /// The manifest's text on disk, unless the profile is yet to be made.
    saved: Option<String>,
}

/// A plugin that Shoal replaces.
pub struct Predecessor {
    pub stops_dsh: bool,
    pub problem: &'static str,
    pub fix: String,
}

pub fn parse_name(name: &str) -> Result<String, &'static str> {
    let is_odd = |c: char| matches!(c, '/' | '\\' | ':') || c.is_control();
    if name.is_empty() || name.starts_with('.') || name == "node_modules" || name.contains(is_odd) {
        return Err("give a profile's name, such as web, and not a path");
    }
    Ok(if name.eq_ignore_ascii_case(DESKTOP) { DESKTOP } else { name }.to_owned())
}

/// The names of the directories that are, or were being made into, profiles.
pub fn names_in(profiles: &Path) -> Result<Vec<String>> {
    let names = disk::names_in(profiles)?.into_iter().filter(|name| {
        let directory = profiles.join(name);
        // A directory that cannot be entered counts, so that it is reported.
        let has = |entry: &str| !matches!(directory.join(entry).try_exists(), Ok(false));
        directory.is_dir() && (has(MANIFEST) || has("node_modules"))
    });
    Ok(names.filter_map(|name| parse_name(name.to_str()?).ok()).collect())
}

/// The bundles that dsh gives a new profile of this name.
fn template(name: &str) -> Vec<&'static str> {
    match name {
        "acp" => vec![BASE, "@deepseek-ai/dsh-acp-app"],
        "headless" => vec![BASE, HEADLESS_APP],
        "sdk" => vec![BASE, "@deepseek-ai/dsh-sdk-app"],
        "sdk-minimal" => vec!["@deepseek-ai/dsh-sdk-minimal"],
        "web" => vec![BASE, WEB_APP],
        _ => vec![BASE],
    }
}

impl Profile {
    /// Reads the profile, or imagines it as dsh would make it.
    pub fn open(profiles: &Path, name: &str) -> Result<Self> {
        let directory = profiles.join(name);
        let path = directory.join(MANIFEST);
        let saved = disk::if_found(fs::read_to_string(&path)).with_context(|| disk::cannot("read", &path))?;
        ensure!(saved.is_some() || !path.is_symlink(), "{} is a link to nothing", path.display());
        let fresh = format!(
            "{:#}\n",
            json!({
                "name": format!("dsh-profile-{name}"),
                "private": true,
                "dependencies": {},
                "dsh": { "profile": { "bundles": template(name) } },
            })
        );
        let manifest = Manifest::parse(saved.as_ref().unwrap_or(&fresh));
        let manifest = manifest.with_context(|| disk::cannot("read", &path))?;
        Ok(Self { name: name.to_owned(), directory, manifest, saved })
    }

    pub fn exists(&self) -> bool {
        self.saved.is_some()
    }

    /// Shoal takes the place of a row of dsh's base bundle.
    pub fn can_load_shoal(&self) -> bool {
        self.manifest.lists(BASE) || self.manifest.lists(PACKAGE)
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.directory.join(MANIFEST)
    }

    pub fn modules(&self) -> PathBuf {
        self.directory.join("node_modules")
    }

    /// Where dsh looks for Shoal.
    pub fn package(&self) -> PathBuf {
        self.modules().join(PACKAGE)
    }

    pub fn list_shoal(&mut self) {
        // dsh drops the web app from this list of an earlier release, but only while nothing is added to it.
        if self.name == "headless" && self.manifest.bundles() == [BASE, WEB_APP, HEADLESS_APP] {
            self.manifest.remove_bundle(WEB_APP);
        }
        self.manifest.add_bundle(PACKAGE);
    }

    pub fn is_edited(&self) -> bool {
        self.saved != Some(self.manifest.text())
    }

    pub fn save(&self) -> Result<()> {
        for (name, content) in COMPANIONS {
            if !self.exists() && !self.directory.join(name).exists() {
                disk::save(&self.directory.join(name), content.as_bytes())?;
            }
        }
        if self.is_edited() {
            disk::save(&self.manifest_path(), self.manifest.text().as_bytes())?;
        }
        Ok(())
    }

    pub fn predecessors(&self) -> Vec<Predecessor> {
        // The package name of dsh-desktop-agent-bridge, whose own installer adds a row to the patch.
        const DESKTOP_BRIDGE: &str = "dsh-agent-collaboration";
        let remove = |package| match self.name.as_str() {
            DESKTOP => format!("remove {package} in the desktop application's list of plugins"),
            name => format!("run: dsh plugin --profile {name} remove {package}"),
        };
        let desktop_bridge = |fix| Predecessor {
            stops_dsh: false,
            problem: "dsh-desktop-agent-bridge is installed; Shoal replaces it, and neither sees the other's tasks",
            fix: format!("let its tasks finish, make its clients again with `shoal client add`, then {fix}"),
        };
        let patch = fs::read_to_string(self.directory.join(PATCH)).unwrap_or_default();
        let mut found = Vec::new();
        if self.manifest.lists("dsh-bridge") {
            let problem = "dsh-bridge is installed; Shoal replaces it, and the two cannot load together";
            found.push(Predecessor { stops_dsh: true, problem, fix: remove("dsh-bridge") });
        }
        if self.manifest.lists(DESKTOP_BRIDGE) {
            found.push(desktop_bridge(remove(DESKTOP_BRIDGE)));
        } else if patch
            .lines()
            .any(|line| line.contains(DESKTOP_BRIDGE) && !line.trim_start().starts_with('#'))
        {
            found.push(desktop_bridge(
                "quit dsh and run that plugin's scripts/uninstall-local.mjs".to_owned(),
            ));
        }
        found
    }
}
