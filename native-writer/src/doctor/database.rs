//! Whether the database is whole: asked of the writer that holds it, or read directly when none does.

use shoal_wire::doctor::{CheckDatabase, Finding};

use super::failure;
use crate::incumbent::Incumbent;
use crate::router::{Request, Router};
use crate::state_dir::StateDir;
use crate::store::{self, Db};

const SUBJECT: &str = "database";
const START_AFRESH: &str = "run `shoal stop` and move the state directory aside; your files are not affected";

pub fn register(router: &mut Router) {
    router.on(|request: Request<CheckDatabase>| request.writer.store.read(|db| Ok(examine(db))));
}

pub fn ask(writer: &mut Incumbent) -> Finding {
    writer.call(CheckDatabase {}).unwrap_or_else(|_| {
        Finding::failure(SUBJECT, "the writer did not check it", "run `shoal stop`, and try again")
    })
}

pub fn open(state: &StateDir) -> Finding {
    let _election = match state.elect() {
        Ok(Some(election)) => election,
        Ok(None) | Err(_) => return Finding::warning(SUBJECT, "not checked", "put the writer right first"),
    };
    match store::open_untouched(state.path()) {
        Ok(Some(db)) => examine(&db),
        Ok(None) => Finding::ok(SUBJECT, "none yet"),
        Err(cause) => failure(SUBJECT, &cause, "check its permissions, and the disk's free space"),
    }
}

fn examine(db: &Db) -> Finding {
    let examine = || {
        // Pages in memory would hide damage to those on the disk.
        db.pragma("PRAGMA shrink_memory")?;
        let verdict: Option<String> = db.first("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if let Some(damage) = verdict.filter(|verdict| verdict != "ok") {
            return Ok(Finding::failure(SUBJECT, format!("it is damaged ({damage})"), START_AFRESH));
        }
        let facts = "SELECT user_version, page_count * page_size
                     FROM pragma_user_version, pragma_page_count, pragma_page_size";
        let (format, bytes): (u64, u64) = db.first(facts, [], |row| row.try_into())?.unwrap_or_default();
        store::Result::Ok(Finding::ok(
            SUBJECT,
            format!("intact; format {format}, {}", super::filesystem::size(bytes)),
        ))
    };
    examine().unwrap_or_else(|error| {
        Finding::failure(SUBJECT, shoal_wire::Refusal::from(error).cause, START_AFRESH)
    })
}
