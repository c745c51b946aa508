//! Operations relative to an open directory, which no later rename or link above it can redirect.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Wdk::Storage::FileSystem::{
    FILE_CREATE, FILE_DIRECTORY_FILE, FILE_NON_DIRECTORY_FILE, FILE_OPEN_IF,
};
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_ADD_FILE, FILE_ADD_SUBDIRECTORY, FILE_DISPOSITION_FLAG_DELETE,
    FILE_DISPOSITION_FLAG_POSIX_SEMANTICS, FILE_DISPOSITION_INFO, FILE_DISPOSITION_INFO_EX,
    FILE_FLAG_BACKUP_SEMANTICS, FILE_GENERIC_READ, FILE_GENERIC_WRITE, FILE_READ_ATTRIBUTES, FILE_TRAVERSE,
    FILE_WRITE_DATA, FileDispositionInfo, FileDispositionInfoEx, GetFinalPathNameByHandleW, WRITE_DAC,
};

use super::handle::{self, Open};
use super::{Kind, Stat, private};
use crate::failpoints;
use crate::os::Access;

/// The longest path, in UTF-16.
const PATH_UNITS_MAX: usize = 1 << 15;

/// A directory's identity. No other can take it, and an open handle would keep people from moving the directory.
pub struct Pinned(Stat);

impl Pinned {
    pub fn open(path: &Path) -> io::Result<Self> {
        Stat::of_path(path)?.map(Self).ok_or(ErrorKind::NotFound.into())
    }

    pub fn stat(&self) -> io::Result<Stat> {
        Ok(self.0)
    }
}

pub struct Directory(File);

impl Directory {
    /// Opens a real path. It fails if any component has become a link.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.access_mode(FILE_TRAVERSE | FILE_READ_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
        let directory = Self::checked(options.open(path)?)?;
        let lower = |path: &Path| path.to_string_lossy().to_lowercase();
        if Path::new(&lower(&shoal_local::spelled(directory.final_path()?.into()))) != Path::new(&lower(path))
        {
            return Err(io::Error::new(ErrorKind::NotADirectory, "a link has taken a directory's place"));
        }
        Ok(directory)
    }

    fn checked(opened: File) -> io::Result<Self> {
        match Stat::of_file(&opened)?.kind {
            Kind::Directory => Ok(Self(opened)),
            _ => Err(ErrorKind::NotADirectory.into()),
        }
    }

    fn final_path(&self) -> io::Result<String> {
        let mut units = vec![0; PATH_UNITS_MAX];
        // SAFETY: the buffer has the size given.
        let length = unsafe {
            GetFinalPathNameByHandleW(self.0.as_raw_handle(), units.as_mut_ptr(), units.len() as u32, 0)
        };
        match units.get(..length as usize) {
            Some([]) | None => Err(io::Error::last_os_error()),
            Some(path) => Ok(String::from_utf16_lossy(path)),
        }
    }

    pub fn stat(&self) -> io::Result<Stat> {
        Stat::of_file(&self.0)
    }

    /// Does not follow a link.
    pub fn stat_entry(&self, name: &str) -> io::Result<Option<Stat>> {
        Stat::if_found(Open::existing(0).at(&self.0, name))
    }

    /// Opens for reading. It follows no link.
    pub fn open_file(&self, name: &str) -> io::Result<File> {
        Open { options: FILE_NON_DIRECTORY_FILE, ..Open::existing(FILE_GENERIC_READ) }.at(&self.0, name)
    }

    pub fn may_write(&self, name: &str) -> io::Result<bool> {
        match Open::existing(FILE_WRITE_DATA).try_at(&self.0, name) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(false),
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error),
            _ => Ok(true),
        }
    }

    /// Creates a file, open for reading and writing, under a name that must be free. Unless it is private, it
    /// inherits the directory's ACL.
    pub fn create_file(&self, name: &str, access: Access) -> io::Result<File> {
        let is_private = matches!(access, Access::Private);
        let security = is_private.then(private::for_file).transpose()?;
        let create = Open {
            access: FILE_GENERIC_READ | FILE_GENERIC_WRITE | if is_private { WRITE_DAC } else { 0 },
            disposition: FILE_CREATE,
            options: FILE_NON_DIRECTORY_FILE,
            security: security.as_ref(),
        };
        create.at(&self.0, name)
    }

    /// Opens a subdirectory, making it if need be. Syncing this directory is the caller's job.
    pub fn ensure_child(&self, name: &Path, _umask: u32) -> io::Result<Self> {
        let ensure =
            Open { disposition: FILE_OPEN_IF, options: FILE_DIRECTORY_FILE, ..Open::existing(FILE_TRAVERSE) };
        Self::checked(ensure.at(&self.0, &name.to_string_lossy())?)
    }

    /// No filesystem here can swap two entries.
    pub fn exchange(&self, _one: &str, _other: &str) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Moves an entry atomically to a name that must be free.
    pub fn move_to_free(&self, name: &str, to: &Self, new_name: &str) -> io::Result<()> {
        handle::rename(&Open::existing(DELETE).at(&self.0, name)?, &to.0, new_name, false)
    }

    /// Moves an entry atomically over whatever has the new name.
    pub fn move_over(&self, name: &str, new_name: &str) -> io::Result<()> {
        handle::rename(&Open::existing(DELETE).at(&self.0, name)?, &self.0, new_name, true)
    }

    /// It stands in for [`move_to_free`](Self::move_to_free), which every filesystem here has.
    pub fn link(&self, _name: &str, _new_name: &str) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn remove(&self, name: &str) -> io::Result<()> {
        let file = Open::existing(DELETE).at(&self.0, name)?;
        let flags = FILE_DISPOSITION_FLAG_DELETE | FILE_DISPOSITION_FLAG_POSIX_SEMANTICS;
        // Not every filesystem can drop a name at once. On the others it stays until the file's last handle closes.
        handle::set(&file, FileDispositionInfoEx, &FILE_DISPOSITION_INFO_EX { Flags: flags })
            .or_else(|_| handle::set(&file, FileDispositionInfo, &FILE_DISPOSITION_INFO { DeleteFile: true }))
    }

    /// Makes the directory's entries durable.
    pub fn sync(&self) -> io::Result<()> {
        failpoints::at("sync_directory")?;
        if failpoints::skips("sync_directory") {
            return Ok(());
        }
        // A flush needs either right, and a drive's root grants people only the second.
        let reopen = |access| Open::existing(access).at(&self.0, "");
        reopen(FILE_ADD_FILE).or_else(|_| reopen(FILE_ADD_SUBDIRECTORY))?.sync_all()
    }
}
