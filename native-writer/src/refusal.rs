//! Refusals that several subjects share.

use std::io::{self, ErrorKind};

use shoal_wire::files::OperationId;
use shoal_wire::limits::ID_BYTES_MAX;
use shoal_wire::{Code, Refusal};

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

pub fn refuse<T>(code: Code, cause: impl Into<String>) -> Result<T> {
    Err(Refusal::new(code, cause))
}

/// For `map_err`: an operating-system error met at `path`, before anything there was changed.
pub fn at_path(path: &str) -> impl Fn(io::Error) -> Refusal + Copy {
    move |error| {
        let code = match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::NotADirectory => Code::PathNotAllowed,
            ErrorKind::InvalidInput | ErrorKind::InvalidFilename => Code::InvalidArgument,
            ErrorKind::CrossesDevices | ErrorKind::Unsupported | ErrorKind::ResourceBusy => {
                Code::UnsupportedAtomicOperation
            }
            ErrorKind::WouldBlock => Code::FileBusy,
            ErrorKind::NotFound => Code::FsNotFound,
            _ => Code::StorageError,
        };
        Refusal::new(code, format!("{path}: {error}"))
    }
}

pub fn check_id(what: &str, id: &str) -> Result<()> {
    if id.is_empty() || id.len() > ID_BYTES_MAX {
        return refuse(Code::InvalidArgument, format!("{what} must have 1 to {ID_BYTES_MAX} bytes"));
    }
    Ok(())
}

pub fn check_operation(operation: &OperationId) -> Result<()> {
    if operation.call.len().max(operation.part.len()) > ID_BYTES_MAX {
        return refuse(Code::InvalidArgument, format!("an operation's id is over {ID_BYTES_MAX} bytes"));
    }
    Ok(())
}
