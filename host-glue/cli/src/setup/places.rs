//! Where dsh's profiles and Shoal's own files are, for this user.

use std::env;
use std::path::{Path, PathBuf, absolute};

use wasmtime::Result;
use wasmtime::error::Context;

use super::bundle::PACKAGE;

pub struct Places {
    pub home: PathBuf,
    pub dsh_home: PathBuf,
    /// Shoal's own directory of programs. The state directory is apart, since sandboxes hide that.
    pub data: PathBuf,
    pub state_dir: PathBuf,
}

impl Places {
    pub fn find() -> Result<Self> {
        let home = env::home_dir().filter(|home| home.is_absolute());
        let home = home.context("there is no home directory; set HOME")?;
        let data = if cfg!(windows) {
            directory_in("LOCALAPPDATA").context("LOCALAPPDATA is not set")?.join("Programs")
        } else {
            directory_in("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share"))
        };
        let state_dir = shoal_local::state_dir()?;
        Ok(Self { dsh_home: dsh_home(&home)?, data: data.join("shoal"), state_dir, home })
    }

    pub fn profiles(&self) -> PathBuf {
        self.dsh_home.join("profiles")
    }

    /// The copy of the bundle that the PATH and the service lead to.
    pub fn bundle(&self) -> PathBuf {
        self.data.join(PACKAGE)
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.bundle().join(super::bundle::program(name))
    }
}

/// The directory that a variable names. As with the XDG variables, a relative one counts as none.
pub fn directory_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// As dsh reads `DSH_HOME`: a blank one is unset, and `~` is the home directory.
fn dsh_home(home: &Path) -> Result<PathBuf> {
    let named = env::var_os("DSH_HOME").filter(|value| !value.to_string_lossy().trim().is_empty());
    let named = PathBuf::from(named.unwrap_or_else(|| "~/.dsh".into()));
    Ok(absolute(named.strip_prefix("~").map_or(named.clone(), |rest| home.join(rest)))?)
}
