//! Calls on handles. Those of the native API take a name relative to an open directory, which Win32's do not.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::mem::offset_of;
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::ptr::{null, null_mut};
use std::time::Duration;

use shoal_local::security::Descriptor;
use shoal_local::succeeded;
use windows_sys::Wdk::Foundation::OBJECT_ATTRIBUTES;
use windows_sys::Wdk::Storage::FileSystem::{
    FILE_OPEN, FILE_OPEN_REPARSE_POINT, FILE_RENAME_INFORMATION, FILE_SYNCHRONOUS_IO_NONALERT,
    FileRenameInformation, NtCreateFile, NtSetInformationFile,
};
use windows_sys::Win32::Foundation::{
    NTSTATUS, OBJ_CASE_INSENSITIVE, RtlNtStatusToDosError, STATUS_DELETE_PENDING, STATUS_SHARING_VIOLATION,
    UNICODE_STRING,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ATTRIBUTE_NORMAL, FILE_INFO_BY_HANDLE_CLASS, FILE_READ_ATTRIBUTES, FILE_SHARE_DELETE,
    FILE_SHARE_READ, FILE_SHARE_WRITE, GetFileInformationByHandleEx, SYNCHRONIZE, SetFileInformationByHandle,
};
use windows_sys::Win32::System::IO::IO_STATUS_BLOCK;

/// Virus scanners and indexers hold a file for a moment after each change. These add up to about a second.
const PAUSES_MS: [u64; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512];

/// How to open a name. It follows no link, and keeps nobody else from the file.
#[derive(Clone, Copy)]
pub struct Open<'a> {
    pub access: u32,
    pub disposition: u32,
    pub options: u32,
    pub security: Option<&'a Descriptor>,
}

impl Open<'_> {
    pub fn existing(access: u32) -> Self {
        Self { access, disposition: FILE_OPEN, options: 0, security: None }
    }

    /// Waits briefly for a program that has the file to itself, then fails with `WouldBlock`.
    pub fn at(self, parent: &File, name: &str) -> io::Result<File> {
        patiently(|| self.try_at(parent, name))
    }

    /// An empty name opens `parent` again, and one that begins with a colon opens a stream of it.
    pub fn try_at(self, parent: &File, name: &str) -> io::Result<File> {
        let mut name: Vec<u16> = name.encode_utf16().collect();
        let bytes = u16::try_from(size_of_val(&name[..])).map_err(|_| ErrorKind::InvalidFilename)?;
        let name = UNICODE_STRING { Length: bytes, MaximumLength: bytes, Buffer: name.as_mut_ptr() };
        let object = OBJECT_ATTRIBUTES {
            Length: size_of::<OBJECT_ATTRIBUTES>() as u32,
            RootDirectory: parent.as_raw_handle(),
            ObjectName: &name,
            Attributes: OBJ_CASE_INSENSITIVE,
            SecurityDescriptor: self.security.map_or(null_mut(), Descriptor::as_ptr).cast(),
            SecurityQualityOfService: null(),
        };
        let mut handle = null_mut();
        // SAFETY: all that `object` points to outlives the call. On success the handle is new, and ours.
        unsafe {
            check(NtCreateFile(
                &mut handle,
                self.access | FILE_READ_ATTRIBUTES | SYNCHRONIZE,
                &object,
                &mut IO_STATUS_BLOCK::default(),
                null(),
                FILE_ATTRIBUTE_NORMAL,
                FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                self.disposition,
                self.options | FILE_OPEN_REPARSE_POINT | FILE_SYNCHRONOUS_IO_NONALERT,
                null(),
                0,
            ))?;
            Ok(File::from_raw_handle(handle))
        }
    }
}

/// Moves a file that is open with `DELETE` access.
pub fn rename(file: &File, directory: &File, name: &str, may_replace: bool) -> io::Result<()> {
    let name: Vec<u16> = name.encode_utf16().collect();
    let bytes = size_of::<FILE_RENAME_INFORMATION>() + size_of_val(&name[..]);
    let mut words = vec![0u64; bytes.div_ceil(8)];
    let request = words.as_mut_ptr().cast::<FILE_RENAME_INFORMATION>();
    // SAFETY: the buffer is aligned, and holds the structure and the name that runs on past its end.
    unsafe {
        (*request).Anonymous.ReplaceIfExists = may_replace;
        (*request).RootDirectory = directory.as_raw_handle();
        (*request).FileNameLength = size_of_val(&name[..]) as u32;
        let tail = request.byte_add(offset_of!(FILE_RENAME_INFORMATION, FileName));
        tail.cast::<u16>().copy_from(name.as_ptr(), name.len());
        let (file, bytes) = (file.as_raw_handle(), bytes as u32);
        patiently(|| {
            let status = &mut IO_STATUS_BLOCK::default();
            check(NtSetInformationFile(file, status, request.cast(), bytes, FileRenameInformation))
        })
    }
}

/// # Safety
/// `T` must be the structure of that class, or plain words that have room for it.
pub unsafe fn query<T: ?Sized>(
    file: &File,
    class: FILE_INFO_BY_HANDLE_CLASS,
    into: &mut T,
) -> io::Result<()> {
    let bytes = size_of_val(into) as u32;
    // SAFETY: the buffer has the size given.
    succeeded(unsafe {
        GetFileInformationByHandleEx(file.as_raw_handle(), class, (&raw mut *into).cast(), bytes)
    })
}

pub fn set<T>(file: &File, class: FILE_INFO_BY_HANDLE_CLASS, value: &T) -> io::Result<()> {
    let (file, bytes) = (file.as_raw_handle(), size_of::<T>() as u32);
    // SAFETY: the buffer has the size given, and is only read.
    succeeded(unsafe { SetFileInformationByHandle(file, class, (&raw const *value).cast(), bytes) })
}

fn patiently<T>(attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for pause in PAUSES_MS {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                crate::failpoints::pass("wait_for_sharing");
                std::thread::sleep(Duration::from_millis(pause));
            }
            result => return result,
        }
    }
    attempt()
}

fn check(status: NTSTATUS) -> io::Result<()> {
    match status {
        0.. => Ok(()),
        STATUS_SHARING_VIOLATION | STATUS_DELETE_PENDING => {
            Err(io::Error::new(ErrorKind::WouldBlock, "another program has it open, and does not share it"))
        }
        // SAFETY: it only looks a number up.
        _ => Err(io::Error::from_raw_os_error(unsafe { RtlNtStatusToDosError(status) } as i32)),
    }
}
