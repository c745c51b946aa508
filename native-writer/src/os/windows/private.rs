//! Directories, files and the pipe that only this user may use.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};

use interprocess::os::windows::named_pipe::tokio::{DuplexPipeStream, PipeListener};
use interprocess::os::windows::named_pipe::{PipeListenerOptions, pipe_mode::Bytes};
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use shoal_local::security::{self, Descriptor};
use shoal_local::{Pipe, succeeded};
use tokio::io::AsyncWriteExt;
use widestring::U16CString;
use windows_sys::Wdk::Storage::FileSystem::{FILE_CREATE, FILE_DIRECTORY_FILE};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, OWNER_SECURITY_INFORMATION};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_ATTRIBUTES, FILE_TRAVERSE,
    READ_CONTROL,
};
use windows_sys::Win32::UI::Shell::GetUserProfileDirectoryW;

use super::handle::Open;

/// The system and the administrators, who can take any right anyway, and two names for an object's owner.
const TRUSTED: [&str; 4] = ["S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"];

const PIPE_BUFFER_BYTES: u32 = 64 << 10;

pub type Stream = DuplexPipeStream<Bytes>;

/// It admits this user alone, and no process of low integrity even to read, which is how dsh's sandbox runs
/// commands. `inheritance` says what new children get.
fn only_user(inheritance: &str) -> io::Result<String> {
    let user = security::user()?;
    Ok(format!("O:{user}D:P(A;{inheritance};FA;;;{user})S:(ML;{inheritance};NWNRNX;;;ME)"))
}

/// With no label, so that the file gets the one that its directory gives.
pub fn for_file() -> io::Result<Descriptor> {
    Descriptor::parse(&format!("D:P(A;;FA;;;{})", security::user()?))
}

/// Creates the directory if it is missing. It repairs nothing: a refusal names the command that would.
pub fn ensure_private_directory(path: &Path) -> Result<(), String> {
    let shown = path.display().to_string().replace('/', "\\");
    let created = create_private_directory(path);
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    let opened =
        File::options().access_mode(READ_CONTROL | FILE_READ_ATTRIBUTES).custom_flags(flags).open(path);
    let found =
        opened.map_err(|error| format!("cannot create {shown}: {}", created.err().unwrap_or(error)))?;
    let inspect = || {
        let descriptor = Descriptor::of(&found, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION)?;
        let user = security::user()?;
        let is_stranger = |account: &String| *account != user && !TRUSTED.contains(&account.as_str());
        let metadata = found.metadata()?;
        io::Result::Ok(if metadata.is_symlink() {
            Err(format!("{shown} is a symbolic link or junction; set SHOAL_HOME to a real directory"))
        } else if !metadata.is_dir() {
            Err(format!("{shown} is not a directory; move it aside"))
        } else if let Some(owner) = descriptor.owner()?.filter(is_stranger) {
            Err(format!("{shown} belongs to {owner}, not {user}; run: takeown /r /f \"{shown}\""))
        } else if let Some(other) = descriptor.admitted()?.into_iter().find(is_stranger) {
            Err(format!(
                "{shown} is open to {other} but must be private; run: icacls \"{shown}\" /inheritance:r \
                 /remove \"*{other}\" /grant:r \"*{user}:(OI)(CI)F\""
            ))
        } else {
            Ok(())
        })
    };
    inspect().map_err(|error| format!("cannot use {shown}: {error}"))?
}

fn create_private_directory(path: &Path) -> io::Result<File> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(parent)?;
    let parent =
        File::options().access_mode(FILE_TRAVERSE).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(parent)?;
    let security = Descriptor::parse(&only_user("OICI")?)?;
    let create =
        Open { access: 0, disposition: FILE_CREATE, options: FILE_DIRECTORY_FILE, security: Some(&security) };
    create.at(&parent, &name.to_string_lossy())
}

/// A directory of this name that no environment variable moves: under the account's profile, or in the system's
/// temporary directory for an account that has none.
pub fn per_user_place(name: &str) -> PathBuf {
    let profile = || {
        let mut units = [0; 1024];
        let (token, mut length) = (security::token()?, units.len() as u32);
        // SAFETY: the buffer has the size given.
        succeeded(unsafe {
            GetUserProfileDirectoryW(token.as_raw_handle(), units.as_mut_ptr(), &mut length)
        })?;
        io::Result::Ok(PathBuf::from(U16CString::from_vec_truncate(units).to_os_string()))
    };
    match profile() {
        Ok(profile) => profile.join(r"AppData\Local").join(name),
        Err(_) => format!(r"C:\Windows\Temp\{name}-{}", security::user().unwrap_or_default()).into(),
    }
}

/// Options that create a missing file. In a private directory it inherits the ACL and the label.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true);
    options
}

pub fn open_lock_file(path: &Path) -> io::Result<File> {
    private_file().write(true).open(path)
}

pub struct Listener {
    instances: PipeListener<Bytes, Bytes>,
    password: String,
}

/// Makes a pipe that must be the first of its name, and names it in the state directory.
pub fn listen(state_dir: &Path) -> io::Result<Listener> {
    let pipe = Pipe::new(crate::os::random);
    let security = SecurityDescriptor::deserialize(&U16CString::from_str_truncate(only_user("")?))?;
    let instances = PipeListenerOptions::new()
        .path(pipe.name.as_str())
        .accept_remote(false)
        .security_descriptor(Some(security))
        .input_buffer_size_hint(PIPE_BUFFER_BYTES)
        .output_buffer_size_hint(PIPE_BUFFER_BYTES)
        .create_tokio_duplex()?;
    pipe.announce(state_dir)?;
    Ok(Listener { instances, password: pipe.password })
}

impl Listener {
    pub async fn accept(&self) -> io::Result<Stream> {
        loop {
            let mut stream = self.instances.accept().await?;
            // It fits the pipe's buffer, so no client can make this wait.
            if stream.write_all(self.password.as_bytes()).await.is_ok() {
                return Ok(stream);
            }
        }
    }
}
