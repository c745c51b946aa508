//! Bounds that both ends check.

/// The largest file that Shoal changes.
pub const FILE_BYTES_MAX: usize = 64 << 20;

/// The largest JSON header of a frame.
pub const HEADER_BYTES_MAX: usize = 4 << 20;

/// The largest frame: a header and one whole file.
pub const FRAME_BYTES_MAX: usize = HEADER_BYTES_MAX + FILE_BYTES_MAX;

/// The largest frame from a client that has not yet been admitted.
pub const HANDSHAKE_BYTES_MAX: usize = 4 << 10;

/// The most splices in one change, so that their list fits a header. A client with more joins them.
pub const SPLICES_MAX: usize = 10_000;

/// The most paths in one claim or release.
pub const CLAIM_PATHS_MAX: usize = 100;

/// The longest id of a session or part of an operation's id.
pub const ID_BYTES_MAX: usize = 512;

/// The longest purpose of a claim. A session's title is cut to this length.
pub const LABEL_BYTES_MAX: usize = 2_000;

/// The most events in one page of the log.
pub const EVENTS_PER_PAGE_MAX: usize = 200;

const _: () = assert!(SPLICES_MAX * 128 <= HEADER_BYTES_MAX);
const _: () = assert!(FRAME_BYTES_MAX <= u32::MAX as usize);
