//! From a client's path to the one resource that it names, if Shoal may change that.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use shoal_wire::Code;

use crate::identity::{self, Checkout, is_within};
use crate::os::Directory;
use crate::ownership::Owned;
use crate::refusal::{Result, at_path, refuse};
use crate::sessions::Session;
use crate::writer::Writer;

/// A real path that this writer owns.
pub struct Target {
    pub path: String,
    pub checkout: Option<Checkout>,
    pub project: String,
    _owned: Arc<Owned>,
}

impl Target {
    pub fn locate(writer: &'static Writer, session: &Session, asked: &str) -> Result<Self> {
        let path = identity::resolve(asked)?;
        let real = Path::new(&path);
        if [writer.state.path(), writer.ownership.place()].iter().any(|reserved| real.starts_with(reserved)) {
            return refuse(Code::PathNotAllowed, format!("{path} is in one of Shoal's own directories"));
        }
        let checkout = Checkout::holding(real);
        if is_git_data(real) {
            let cause =
                format!("{path} is Git's own data; only config, hooks/ and info/ may be changed there");
            return refuse(Code::PathNotAllowed, cause);
        }

        let home = &session.workspace;
        let elsewhere =
            checkout.as_ref().filter(|it| it.root != Path::new(&home.root)).map(Checkout::workspace);
        let workspace = elsewhere.as_ref().unwrap_or(home);
        let owned = if is_within(&path, &workspace.root) {
            writer.ownership.own_root(&workspace.root)?
        } else {
            writer.ownership.own(&path, existing_directory(real))?
        };
        Ok(Self { project: workspace.project_id.clone(), path, checkout, _owned: owned })
    }

    pub fn parent(&self) -> &Path {
        split(&self.path).0
    }

    pub fn name(&self) -> &str {
        split(&self.path).1
    }

    /// `None`: it does not exist yet.
    pub fn open_parent(&self) -> Result<Option<Directory>> {
        match Directory::open(self.parent()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).map_err(at_path(&self.path)),
        }
    }

    /// Makes the missing directories above the file, durably.
    pub fn make_parent(&self, umask: u32) -> Result<Directory> {
        let make = || {
            let existing = existing_directory(self.parent());
            let mut directory = Directory::open(existing)?;
            for name in self.parent().strip_prefix(existing).expect("it is an ancestor") {
                let child = directory.ensure_child(Path::new(name), umask)?;
                directory.sync()?;
                directory = child;
            }
            io::Result::Ok(directory)
        };
        make().map_err(at_path(&self.path))
    }
}

/// A real path's directory and name.
pub fn split(path: &str) -> (&Path, &str) {
    let name = path.rsplit_once('/').unwrap_or_default().1;
    (Path::new(path).parent().unwrap_or(Path::new(path)), name)
}

fn existing_directory(path: &Path) -> &Path {
    path.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(path)
}

fn is_git_data(path: &Path) -> bool {
    let mut below = path.iter().skip_while(|name| !name.eq_ignore_ascii_case(".git"));
    if below.next().is_none() {
        return false;
    }
    !matches!(
        (below.next().and_then(|name| name.to_str()), below.next()),
        (Some("config"), None) | (Some("hooks" | "info"), Some(_))
    )
}
