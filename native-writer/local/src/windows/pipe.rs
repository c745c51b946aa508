//! The writer's named pipe.
//!
//! Pipes' names are common to all users, so each writer takes a random one, and leaves it in the state directory
//! in place of a socket. Once that writer is gone anyone could take the name. So the file also holds a password,
//! which the writer says first on each connection, and a client sends nothing until it has heard it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use shoal_wire::handshake::SOCKET_NAME;
use windows_sys::Win32::Foundation::ERROR_PIPE_BUSY;
use windows_sys::Win32::Security::OWNER_SECURITY_INFORMATION;
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_OVERLAPPED, SECURITY_IDENTIFICATION};
use windows_sys::Win32::System::Pipes::WaitNamedPipeW;

use super::security::{self, Descriptor};
use super::wide;

const PREFIX: &str = r"\\.\pipe\shoal-";

/// A pipe is busy until the writer makes room for one more client, which a stopping writer never does. A wait
/// does not end when the pipe goes away, so each is short.
const BUSY_WAIT_MS: u32 = 20;
const BUSY_MAX: Duration = Duration::from_secs(1);

/// A connection to the writer.
pub type Stream = File;

pub fn connect(state_dir: &Path) -> io::Result<Stream> {
    let pipe = Pipe::find(state_dir)?;
    let mut stream = pipe.open(0)?;
    let mut said = vec![0; pipe.password.len()];
    stream.read_exact(&mut said)?;
    pipe.check(&said).map(|()| stream)
}

pub struct Pipe {
    pub name: String,
    pub password: String,
}

impl Pipe {
    pub fn new(mut random: impl FnMut() -> u64) -> Self {
        let mut secret = || format!("{:016x}{:016x}", random(), random());
        Self { name: format!("{PREFIX}{}", secret()), password: secret() }
    }

    /// Call it once the pipe exists.
    pub fn announce(&self, state_dir: &Path) -> io::Result<()> {
        fs::write(state_dir.join(SOCKET_NAME), format!("{}\n{}\n", self.name, self.password))
    }

    pub fn find(state_dir: &Path) -> io::Result<Self> {
        let text = fs::read_to_string(state_dir.join(SOCKET_NAME))?;
        match text.split('\n').collect::<Vec<_>>()[..] {
            [name, password, ""] if name.starts_with(PREFIX) => {
                Ok(Self { name: name.into(), password: password.into() })
            }
            _ => Err(io::Error::new(ErrorKind::NotFound, format!("{SOCKET_NAME} names no pipe"))),
        }
    }

    /// For asynchronous use. The caller must read the password and [`check`](Self::check) it.
    pub fn open_overlapped(&self) -> io::Result<File> {
        self.open(FILE_FLAG_OVERLAPPED)
    }

    pub fn check(&self, said: &[u8]) -> io::Result<()> {
        if said == self.password.as_bytes() { Ok(()) } else { Err(self.impostor()) }
    }

    fn open(&self, flags: u32) -> io::Result<File> {
        let mut options = File::options();
        // Whoever listens may learn who the client is, but not act as it.
        options.read(true).write(true).custom_flags(flags).security_qos_flags(SECURITY_IDENTIFICATION);
        let began = Instant::now();
        let is_busy = |error: &io::Error| error.raw_os_error() == Some(ERROR_PIPE_BUSY as i32);
        let pipe = loop {
            match options.open(&self.name) {
                Err(error) if is_busy(&error) && began.elapsed() < BUSY_MAX => {
                    // SAFETY: the name ends in a zero.
                    unsafe { WaitNamedPipeW(wide(&self.name).as_ptr(), BUSY_WAIT_MS) };
                }
                opened => break opened?,
            }
        };
        // Another user's pipe might never say anything, and so keep a new writer from being started.
        let owner = Descriptor::of(&pipe, OWNER_SECURITY_INFORMATION)?.owner()?;
        if owner == Some(security::user()?) { Ok(pipe) } else { Err(self.impostor()) }
    }

    fn impostor(&self) -> io::Error {
        io::Error::new(ErrorKind::ConnectionRefused, format!("{} is not the writer's pipe", self.name))
    }
}
