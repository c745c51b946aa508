//! Whether the process that left a record of itself still runs.

#[cfg(unix)]
pub fn process_exists(id: u32) -> bool {
    use rustix::io::Errno;
    use rustix::process::{self, Pid};

    let id = i32::try_from(id).ok().and_then(Pid::from_raw);
    id.is_some_and(|id| process::test_kill_process(id) != Err(Errno::SRCH))
}

#[cfg(windows)]
pub fn process_exists(id: u32) -> bool {
    use std::io;
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};

    use windows_sys::Win32::Foundation::{ERROR_INVALID_PARAMETER, WAIT_OBJECT_0};
    use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject};

    // SAFETY: a handle that is not null is new, and ours.
    unsafe {
        let process = OpenProcess(PROCESS_SYNCHRONIZE, false.into(), id);
        if process.is_null() {
            return io::Error::last_os_error().raw_os_error() != Some(ERROR_INVALID_PARAMETER as i32);
        }
        WaitForSingleObject(OwnedHandle::from_raw_handle(process).as_raw_handle(), 0) != WAIT_OBJECT_0
    }
}
