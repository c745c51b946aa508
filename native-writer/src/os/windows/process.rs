//! The process itself: what it inherits, and how it ends.

use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use shoal_local::{succeeded, wide};
use tokio::signal::windows;
use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_UNICODE_ENVIRONMENT, CreateProcessW,
    DETACHED_PROCESS, DeleteProcThreadAttributeList, EXTENDED_STARTUPINFO_PRESENT,
    InitializeProcThreadAttributeList, LPPROC_THREAD_ATTRIBUTE_LIST, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
    PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOEXW, UpdateProcThreadAttribute,
};

/// [`spawn_detached`] passes none on.
pub fn close_inherited_descriptors() {}

/// There is none.
pub fn clear_umask() {}

/// There is none.
pub fn raise_descriptor_limit() {}

/// Runs this program again, with nothing of this process: no console, job, directory, handle, or variable but
/// the one that the system's own libraries need. Gives its standard output.
pub fn spawn_detached(arguments: &[&OsStr]) -> io::Result<PipeReader> {
    let program = std::env::current_exe()?;
    let mut line = OsString::new();
    // No path holds a quotation mark, and one in the wire's spelling ends in no backslash.
    for word in [program.as_os_str()].iter().chain(arguments) {
        line.extend([OsStr::new("\""), word, OsStr::new("\" ")]);
    }
    let system = std::env::var("SystemRoot").unwrap_or_else(|_| r"C:\Windows".into());
    let (program, directory, environment) =
        (wide(&program), wide(&system), wide(format!("SystemRoot={system}\0")));

    // `Command` would pass on every handle that can be inherited, and so keep the client's pipes open.
    let (output, input) = io::pipe()?;
    let inherited = [input.as_raw_handle()];
    let mut only = HandleList::new(&inherited)?;
    let mut startup = STARTUPINFOEXW { lpAttributeList: only.as_ptr(), ..STARTUPINFOEXW::default() };
    startup.StartupInfo.cb = size_of::<STARTUPINFOEXW>() as u32;
    (startup.StartupInfo.dwFlags, startup.StartupInfo.hStdOutput) = (STARTF_USESTDHANDLES, inherited[0]);
    let create = |job| {
        let flags = DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP | CREATE_UNICODE_ENVIRONMENT | job;
        let mut made = PROCESS_INFORMATION::default();
        // SAFETY: each text ends in a zero, the environment in two. On success both handles are new, and ours.
        unsafe {
            succeeded(CreateProcessW(
                program.as_ptr(),
                wide(&line).as_mut_ptr(),
                null(),
                null(),
                true.into(),
                flags | EXTENDED_STARTUPINFO_PRESENT,
                environment.as_ptr().cast(),
                directory.as_ptr(),
                (&raw const startup).cast(),
                &mut made,
            ))?;
            drop([made.hProcess, made.hThread].map(|handle| OwnedHandle::from_raw_handle(handle)));
        }
        io::Result::Ok(())
    };
    // A job may forbid leaving it. Then the writer ends with that job, and the next client starts another.
    create(CREATE_BREAKAWAY_FROM_JOB).or_else(|_| create(0)).map(|()| output)
}

/// The only handles that a new process is to inherit.
struct HandleList<'a>(Vec<u64>, std::marker::PhantomData<&'a [HANDLE]>);

impl<'a> HandleList<'a> {
    fn new(handles: &'a [HANDLE]) -> io::Result<Self> {
        let mut bytes = 0;
        // SAFETY: the first call only gives the list's size. The list points to `handles`, which outlive it.
        unsafe {
            InitializeProcThreadAttributeList(null_mut(), 1, 0, &mut bytes);
            let mut words = vec![0u64; bytes.div_ceil(8)];
            succeeded(InitializeProcThreadAttributeList(words.as_mut_ptr().cast(), 1, 0, &mut bytes))?;
            let mut list = Self(words, std::marker::PhantomData);
            for handle in handles {
                succeeded(SetHandleInformation(*handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))?;
            }
            let (attribute, value) = (PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize, handles.as_ptr().cast());
            let bytes = size_of_val(handles);
            succeeded(UpdateProcThreadAttribute(
                list.as_ptr(),
                0,
                attribute,
                value,
                bytes,
                null_mut(),
                null(),
            ))?;
            Ok(list)
        }
    }

    fn as_ptr(&mut self) -> LPPROC_THREAD_ATTRIBUTE_LIST {
        self.0.as_mut_ptr().cast()
    }
}

impl Drop for HandleList<'_> {
    fn drop(&mut self) {
        // SAFETY: the list was initialized.
        unsafe { DeleteProcThreadAttributeList(self.as_ptr()) };
    }
}

/// Resolves when the system or a person asks the process to end. One with no console is never asked.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut stop) = (windows::ctrl_c()?, windows::ctrl_break()?);
    let (mut close, mut shut_down) = (windows::ctrl_close()?, windows::ctrl_shutdown()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = stop.recv() => {}
            _ = close.recv() => {}
            _ = shut_down.recv() => {}
        }
    })
}

#[cfg(feature = "failpoints")]
pub fn kill_self() -> ! {
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};
    // SAFETY: no memory is passed.
    unsafe { TerminateProcess(GetCurrentProcess(), 9) };
    std::process::abort()
}
