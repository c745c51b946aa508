//! The peer role's I/O: its seat, the paths and files of its calls, and the mail on its results.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rmcp::model::{CallToolResult, ContentBlock};
use shoal_local::real_path;
use tokio::sync::Mutex;
use wasmtime::{Result, format_err};

use super::shared::SharedDriver;
use crate::component::api::files::Target;
use crate::component::api::mcp::Loaded;
use crate::component::api::runtime::{Failure, Ticket};
use crate::component::api::sessions::SessionEvent;
use crate::component::api::tools::Place;
use crate::component::{Instance, Shoal};
use crate::driver::Driver;

pub struct Peer {
    session: String,
    directory: PathBuf,
    /// Held from the offer of mail until it is confirmed, so that two results never carry one message.
    admitting: Arc<Mutex<()>>,
    /// A kernel lock keeps two peers of one name apart, even while no writer runs.
    _seat: File,
}

fn to_error(failure: Failure) -> wasmtime::Error {
    format_err!("{}", failure.message)
}

impl Peer {
    /// Opens a session in the current directory.
    pub fn join(driver: &mut Driver, name: Option<&str>) -> Result<Self> {
        let directory = crate::invocation(Default::default())?.directory;
        driver.locate_reserved()?;
        let home = std::env::home_dir().and_then(|home| real_path(&home).ok());
        let home = home.as_deref().and_then(Path::to_str);
        let confined = driver.api.shoal_client_mcp().call_confine(&mut driver.store, &directory, home)?;
        driver.text(confined)?;
        let mut number = 0;
        let (info, seat) = loop {
            number += 1;
            let info =
                driver.api.shoal_client_mcp().call_seat(&mut driver.store, &directory, name, number)?;
            let info = info.map_err(to_error)?;
            if let Some(seat) = take_seat(&driver.state_dir.join("peers"), &info.id)? {
                break (info, seat);
            }
        };
        let opened = driver.api.shoal_client_sessions().call_open(&mut driver.store, &info)?;
        driver.api.shoal_client_sessions().call_observe(&mut driver.store, &info.id, &SessionEvent::Woke)?;
        driver.finish(opened)?;
        driver.api.shoal_client_runtime().call_take_done(&mut driver.store, opened)?.map_err(to_error)?;
        Ok(Self { session: info.id, directory: directory.into(), admitting: Arc::default(), _seat: seat })
    }

    pub async fn run(&self, driver: &SharedDriver, tool: String, arguments: String) -> CallToolResult {
        let (session, directory) = (self.session.clone(), self.directory.clone());
        match driver
            .text(move |api, store| start_call(api, store, &session, &directory, &tool, &arguments))
            .await
        {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(failure) => CallToolResult::error(vec![ContentBlock::text(failure.message)]),
        }
    }

    /// Adds waiting notices and mail to a result. The mail is confirmed if `written` then gives true.
    pub async fn admit(
        &self,
        driver: &SharedDriver,
        result: &mut CallToolResult,
        written: impl Future<Output = bool> + Send + 'static,
    ) {
        let (turn, session) = (self.admitting.clone().lock_owned().await, self.session.clone());
        let admission = driver.run(
            move |api, store| api.shoal_client_steps().call_prepare(store, &session, false),
            |api, store, ticket| api.shoal_client_steps().call_take_admission(store, ticket),
        );
        // What cannot be had now comes with a later result.
        let Ok(admission) = admission.await else { return };
        let texts = [admission.notices, admission.mail].into_iter().filter(|text| !text.is_empty());
        result.content.extend(texts.map(ContentBlock::text));
        if admission.letters.is_empty() {
            return;
        }
        let (driver, session) = (driver.clone(), self.session.clone());
        tokio::spawn(async move {
            let letters = if written.await { admission.letters } else { Vec::new() };
            let receipts = Vec::from_iter(letters.into_iter().map(|letter| letter.receipt));
            driver
                .done(move |api, store| {
                    api.shoal_client_steps().call_confirm(store, &session, &receipts, true)
                })
                .await;
            drop(turn);
        });
    }

    /// Lets changes and confirmations that are under way finish.
    pub async fn leave(&self, driver: &SharedDriver) {
        let _turn = self.admitting.lock().await;
        driver.done(|api, store| api.shoal_client_runtime().call_shut_down(store)).await;
    }
}

/// `None` if another process has it. The file is write-only, since a reader could lock it too.
fn take_seat(seats: &Path, id: &str) -> io::Result<Option<File>> {
    let (mut directory, mut file) = (fs::DirBuilder::new(), File::options());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        directory.mode(0o700);
        file.mode(0o200);
    }
    directory.recursive(true).create(seats)?;
    let seat = file.create(true).write(true).truncate(false).open(seats.join(id))?;
    match seat.try_lock() {
        Ok(()) => Ok(Some(seat)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn start_call(
    api: &Shoal,
    store: &mut Instance,
    session: &str,
    directory: &Path,
    tool: &str,
    arguments: &str,
) -> Result<Ticket> {
    let mcp = api.shoal_client_mcp();
    let paths = mcp.call_paths_in(&mut *store, tool, arguments)?;
    let places = Vec::from_iter(paths.into_iter().map(|path| place(directory, path)));
    let bytes_max = api.shoal_client_files().call_file_bytes_max(&mut *store)?;
    let file = mcp.call_file_to_load(&mut *store, tool, &places)?.map(|path| {
        load(Path::new(&path), bytes_max.into()).unwrap_or_else(|error| match error.kind() {
            ErrorKind::NotFound => Loaded::Absent,
            _ => Loaded::Unreadable(error.to_string()),
        })
    });
    mcp.call_run(store, session, tool, arguments, &places, file.as_ref())
}

/// A path that cannot be resolved becomes the empty one, which is in no checkout.
fn place(directory: &Path, display_path: String) -> Place {
    let named = directory.join(&display_path);
    let real = real_path(&named).or_else(|error| match named.parent().zip(named.file_name()) {
        // No file has such a name, and the writer says what is wrong with it.
        Some((parent, name)) if error.kind() == ErrorKind::InvalidFilename => {
            Ok(real_path(parent)?.join(name))
        }
        _ => Err(error),
    });
    // A link that is left in a real path leads nowhere yet, so nothing says where it will lead.
    let path = real.ok().filter(|real| !real.ancestors().any(Path::is_symlink));
    let path = path.and_then(|real| real.into_os_string().into_string().ok());
    Place { is_link: named.is_symlink(), target: Target { path: path.unwrap_or_default(), display_path } }
}

fn load(path: &Path, bytes_max: u64) -> io::Result<Loaded> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Ok(Loaded::NotAFile);
    }
    if metadata.len() > bytes_max {
        return Ok(Loaded::TooLarge);
    }
    fs::read(path).map(Loaded::Bytes)
}
