//! What tests do differently on each operating system.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// The system's numbers for errors that tests inject.
pub const NO_SPACE: i32 = if cfg!(windows) { 112 } else { 28 };
pub const IO_ERROR: i32 = if cfg!(windows) { 1117 } else { 5 };
pub const READ_ONLY: i32 = if cfg!(windows) { 19 } else { 30 };

/// A file that `cargo xtask build` left beside this test.
pub fn built(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let file = test.ancestors().nth(2).expect("tests run from target/<profile>/deps").join(name);
    assert!(file.exists(), "there is no {name}; first run: cargo xtask build");
    file
}

pub fn writer_binary() -> PathBuf {
    built(&format!("shoal-writer{}", std::env::consts::EXE_SUFFIX))
}

/// The path as the wire spells it.
pub fn text(path: &Path) -> String {
    shoal_local::spelled(path.into()).into_os_string().into_string().expect("test paths are UTF-8")
}

/// Whether a writer ended at a failpoint that kills it.
pub fn was_killed(status: ExitStatus) -> bool {
    #[cfg(unix)]
    return std::os::unix::process::ExitStatusExt::signal(&status) == Some(9);
    #[cfg(windows)]
    return status.code() == Some(9);
}

/// A symbolic link, or on Windows a junction, which takes no privilege.
pub fn link_directory(target: &Path, link: &Path) {
    #[cfg(unix)]
    std::os::unix::fs::symlink(target, link).unwrap();
    #[cfg(windows)]
    {
        let paths = [link, target].map(|path| text(path).replace('/', "\\"));
        assert!(
            std::process::Command::new("cmd")
                .args(["/c", "mklink", "/J"])
                .args(paths)
                .output()
                .unwrap()
                .status
                .success()
        );
    }
}

pub fn create_private_directory(path: &Path) {
    std::fs::create_dir_all(path).unwrap();
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    #[cfg(windows)]
    set_acl(path, &format!("D:P(A;OICI;FA;;;{})", shoal_local::security::user().unwrap()));
}

/// `acl` is in the Security Descriptor Definition Language.
#[cfg(windows)]
pub fn set_acl(path: &Path, acl: &str) {
    use std::os::windows::fs::OpenOptionsExt;
    use windows_sys::Win32::Security::DACL_SECURITY_INFORMATION;
    use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_BACKUP_SEMANTICS, READ_CONTROL, WRITE_DAC};

    let mut options = std::fs::File::options();
    let file =
        options.access_mode(READ_CONTROL | WRITE_DAC).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    shoal_local::security::Descriptor::parse(acl)
        .unwrap()
        .apply(file.unwrap(), DACL_SECURITY_INFORMATION)
        .unwrap();
}
