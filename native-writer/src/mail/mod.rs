//! Mail: one durable queue for each recipient, and the grants that let messages into it.

mod accept;
mod admission;
mod grants;
mod message;
mod reading;
mod retention;
mod send;

pub use admission::announce_queue;
pub use message::{command_line, newest_in_project, newest_to};
pub use retention::prune;

use crate::router::Router;

pub fn register(router: &mut Router) {
    admission::register(router);
    grants::register(router);
    reading::register(router);
    send::register(router);
}
