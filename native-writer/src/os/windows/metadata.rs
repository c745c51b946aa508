//! What a file is, besides its bytes.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::offset_of;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use shoal_local::security::Descriptor;
use shoal_local::succeeded;
use windows_sys::Wdk::Storage::FileSystem::FILE_OVERWRITE_IF;
use windows_sys::Win32::Foundation::{ERROR_HANDLE_EOF, ERROR_INVALID_FUNCTION, ERROR_INVALID_PARAMETER};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GROUP_SECURITY_INFORMATION, LABEL_SECURITY_INFORMATION,
    OWNER_SECURITY_INFORMATION,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ATTRIBUTE_ARCHIVE, FILE_ATTRIBUTE_ENCRYPTED, FILE_ATTRIBUTE_HIDDEN,
    FILE_ATTRIBUTE_NOT_CONTENT_INDEXED, FILE_ATTRIBUTE_READONLY, FILE_ATTRIBUTE_SYSTEM,
    FILE_ATTRIBUTE_TEMPORARY, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_GENERIC_READ, FILE_GENERIC_WRITE, FILE_ID_INFO, FILE_READ_ATTRIBUTES, FILE_STREAM_INFO,
    FileBasicInfo, FileIdInfo, FileStreamInfo, GetFileInformationByHandle, WRITE_OWNER,
};

use super::handle::{self, Open};
use crate::os::{FileId, Kind};

/// The attributes that a person or a program chooses, and that a new version keeps.
const CHOSEN: u32 = FILE_ATTRIBUTE_HIDDEN
    | FILE_ATTRIBUTE_SYSTEM
    | FILE_ATTRIBUTE_NOT_CONTENT_INDEXED
    | FILE_ATTRIBUTE_TEMPORARY;

/// Windows counts time in ticks of 100 ns from 1601.
const UNIX_EPOCH_TICKS: i64 = 116_444_736_000_000_000;

/// A file with more streams than this lists is refused.
const STREAM_LIST_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    pub device: u64,
    pub id: FileId,
    pub kind: Kind,
    pub size: u64,
    /// It says only whether the file is read-only.
    pub mode: u32,
    pub modified_ns: i64,
    pub changed_ns: i64,
    attributes: u32,
}

impl Stat {
    /// Does not follow a link in the last component.
    pub fn of_path(path: &Path) -> io::Result<Option<Self>> {
        let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
        Self::if_found(File::options().access_mode(FILE_READ_ATTRIBUTES).custom_flags(flags).open(path))
    }

    pub fn of_file(file: &File) -> io::Result<Self> {
        let (metadata, basic, (device, inode)) = (file.metadata()?, basic_info(file)?, identity(file)?);
        let ns = |ticks: i64| ticks.saturating_sub(UNIX_EPOCH_TICKS).saturating_mul(100);
        Ok(Self {
            device,
            // The time of creation proves nothing: a file inherits it from the last one to have had its name.
            id: FileId { inode, born_ns: None },
            kind: match metadata.file_type() {
                kind if kind.is_symlink() => Kind::Link,
                kind if kind.is_dir() => Kind::Directory,
                kind if kind.is_file() => Kind::File,
                _ => Kind::Special,
            },
            size: metadata.len(),
            mode: if basic.FileAttributes & FILE_ATTRIBUTE_READONLY == 0 { 0o644 } else { 0o444 },
            modified_ns: ns(basic.LastWriteTime),
            // FAT keeps no time of change.
            changed_ns: ns(if basic.ChangeTime == 0 { basic.LastWriteTime } else { basic.ChangeTime }),
            attributes: basic.FileAttributes & (CHOSEN | FILE_ATTRIBUTE_ENCRYPTED),
        })
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        (self.device, self.id) == (other.device, other.id)
    }

    pub fn has_same_access(&self, other: &Self) -> bool {
        (self.mode, self.attributes) == (other.mode, other.attributes)
    }

    pub fn is_read_only(&self) -> bool {
        self.mode & 0o222 == 0
    }

    pub(super) fn if_found(opened: io::Result<File>) -> io::Result<Option<Self>> {
        match opened {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            opened => Self::of_file(&opened?).map(Some),
        }
    }
}

fn basic_info(file: &File) -> io::Result<FILE_BASIC_INFO> {
    let mut basic = FILE_BASIC_INFO::default();
    // SAFETY: it is that class's structure.
    unsafe { handle::query(file, FileBasicInfo, &mut basic) }.map(|()| basic)
}

/// The volume's number and the file's. ReFS needs 128 bits for that, and FAT cannot be asked for as many.
fn identity(file: &File) -> io::Result<(u64, u64)> {
    let mut long = FILE_ID_INFO::default();
    // SAFETY: it is that class's structure.
    if unsafe { handle::query(file, FileIdInfo, &mut long) }.is_ok() {
        let id = u128::from_le_bytes(long.FileId.Identifier);
        return Ok((long.VolumeSerialNumber, id as u64 ^ ((id >> 64) as u64).rotate_left(32)));
    }
    let mut short = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the structure is ours to fill.
    succeeded(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut short) })?;
    Ok((
        short.dwVolumeSerialNumber.into(),
        u64::from(short.nFileIndexHigh) << 32 | u64::from(short.nFileIndexLow),
    ))
}

/// Gives `to` the streams, attributes, time of creation and ACL of `from`, or fails naming what it could not.
pub fn copy_metadata(from: &File, wanted: &Stat, to: &File) -> io::Result<()> {
    let cannot_keep = |what: &'static str| {
        move |error: io::Error| {
            io::Error::new(error.kind(), format!("a new version could not keep its {what}: {error}"))
        }
    };
    if wanted.attributes & !Stat::of_file(to)?.attributes & FILE_ATTRIBUTE_ENCRYPTED != 0 {
        let cause = io::Error::new(ErrorKind::PermissionDenied, "its directory is not encrypted");
        return Err(cannot_keep("encryption")(cause));
    }
    copy_streams(from, to).map_err(cannot_keep("named streams"))?;
    // A time of zero is left as it is.
    let basic = FILE_BASIC_INFO {
        CreationTime: basic_info(from)?.CreationTime,
        FileAttributes: wanted.attributes & CHOSEN | FILE_ATTRIBUTE_ARCHIVE,
        ..FILE_BASIC_INFO::default()
    };
    handle::set(to, FileBasicInfo, &basic).map_err(cannot_keep("attributes"))?;

    let copy = |parts, to: &File| {
        let wanted = Descriptor::of(from, parts)?;
        if wanted == Descriptor::of(to, parts)? { Ok(()) } else { wanted.apply(to, parts) }
    };
    // Until its ACL is replaced, the new file grants this user every right.
    let owning = Open::existing(FILE_GENERIC_READ | WRITE_OWNER).at(to, "")?;
    copy(LABEL_SECURITY_INFORMATION, &owning).map_err(cannot_keep("integrity label"))?;
    // Giving a file away takes a privilege, and whatever an elevated program made belongs to the administrators.
    let _ = copy(OWNER_SECURITY_INFORMATION | GROUP_SECURITY_INFORMATION, &owning);
    copy(DACL_SECURITY_INFORMATION, to).map_err(cannot_keep("ACL"))
}

fn copy_streams(from: &File, to: &File) -> io::Result<()> {
    for name in stream_names(from)?.iter().filter(|name| *name != "::$DATA") {
        let mut stream = Open::existing(FILE_GENERIC_READ).at(from, name)?;
        let mut copy =
            Open { disposition: FILE_OVERWRITE_IF, ..Open::existing(FILE_GENERIC_WRITE) }.at(to, name)?;
        io::copy(&mut stream, &mut copy)?;
        copy.sync_all()?;
    }
    Ok(())
}

fn stream_names(file: &File) -> io::Result<Vec<String>> {
    let mut words = vec![0u64; STREAM_LIST_BYTES / 8];
    // SAFETY: they are plain words.
    if let Err(error) = unsafe { handle::query(file, FileStreamInfo, &mut words[..]) } {
        // The file has none, or its filesystem does not know of them.
        let none = [ERROR_HANDLE_EOF, ERROR_INVALID_PARAMETER, ERROR_INVALID_FUNCTION];
        return if none.iter().any(|code| error.raw_os_error() == Some(*code as i32)) {
            Ok(vec![])
        } else {
            Err(error)
        };
    }
    let (mut names, mut entry) = (Vec::new(), words.as_ptr().cast::<FILE_STREAM_INFO>());
    // SAFETY: the system wrote a chain of aligned entries within the buffer, each followed by its name.
    unsafe {
        loop {
            let name = entry.byte_add(offset_of!(FILE_STREAM_INFO, StreamName)).cast::<u16>();
            let units = (*entry).StreamNameLength as usize / 2;
            names.push(String::from_utf16_lossy(std::slice::from_raw_parts(name, units)));
            match (*entry).NextEntryOffset {
                0 => return Ok(names),
                next => entry = entry.byte_add(next as usize),
            }
        }
    }
}
