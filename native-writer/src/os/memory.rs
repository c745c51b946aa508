//! Giving freed memory back to the system. Only glibc's allocator needs to be told.

/// Call it before any thread starts. glibc never trims the end of a thread's own heap on request.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only sets a limit, and takes no pointer.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}

pub fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and may be called at any time.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
