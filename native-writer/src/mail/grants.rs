//! Grants, and the barrier at their end: mail that was offered under one holds it `revoking` until the
//! recipient says whether that mail got in.

use rusqlite::{Row, params};
use shoal_wire::grants::{CreateGrant, Grant, GrantState, ListGrants, Revoke, Scope};
use shoal_wire::mail::Delivery;
use shoal_wire::peers::{Mode, Target};
use shoal_wire::{Code, Refusal};

use super::message::Message;
use crate::refusal::{Result, refuse};
use crate::router::{Request, Router};
use crate::store::{self, Db, Json};
use crate::{clock, identity, peers};

const LISTED_MAX: usize = 200;
const LASTS_MS_MAX: u64 = 100 * 366 * 86_400_000;

const SPENT: &str = "ended IS NOT NULL OR used";

const SELECT: &str = "SELECT id, scope, expires_at, used, ended IS NOT NULL, EXISTS (
                          SELECT 1 FROM messages WHERE grant_id = grants.id AND open AND messages.ended IS NULL
                      ) FROM grants";

pub fn register(router: &mut Router) {
    router.on(create);
    router.on(revoke);
    router.on(list);
}

fn read(row: &Row) -> rusqlite::Result<Grant> {
    let state = match (row.get(4)?, row.get(5)?) {
        (false, _) => GrantState::Active,
        (true, true) => GrantState::Revoking,
        (true, false) => GrantState::Revoked,
    };
    Ok(Grant {
        id: row.get(0)?,
        scope: Json::at(row, 1)?,
        state,
        expires_unix_ms: row.get(2)?,
        used: row.get(3)?,
    })
}

fn load(db: &Db, id: u64) -> store::Result<Grant> {
    let unknown = || Refusal::new(Code::InvalidArgument, format!("there is no grant {id}")).into();
    db.first(&format!("{SELECT} WHERE id = ?"), [id.min(i64::MAX as u64)], read)?.ok_or_else(unknown)
}

/// Expiry is written down, so that a clock that goes back revives nothing.
fn expire(db: &Db) -> store::Result<()> {
    let sql =
        "UPDATE grants SET ended = ? WHERE ended IS NULL AND expires_at IS NOT NULL AND expires_at <= ?";
    db.run(sql, (Json(Delivery::Expired), clock::unix_ms())).map(drop)
}

/// Stops the mail that waits under ended grants, except that which is on offer.
pub fn enforce(db: &Db) -> store::Result<()> {
    expire(db)?;
    let next = "SELECT grant_id, (SELECT ended FROM grants WHERE id = grant_id) FROM messages
                WHERE grant_id > ? AND open AND ended IS NULL ORDER BY grant_id LIMIT 1";
    let mut last = 0u64;
    while let Some((grant, ended)) =
        db.first(next, [last], |row| Ok((row.get(0)?, Json::optional_at(row, 1)?)))?
    {
        last = grant;
        if ended.is_some() {
            let rest = "WHERE grant_id = ? AND open AND ended IS NULL AND NOT offered";
            for message in Message::select(db, rest, [grant])? {
                // One that is half delivered stays in the queue until its recipient has been told.
                Message { ended, open: message.admitted > 0, ..message }.save(db)?;
            }
        }
    }
    Ok(())
}

/// Finds a grant for a message between two `(session, project)` ends. One for a single message is used up.
pub fn spend(db: &Db, [from, to]: [(&str, &str); 2], key: &str) -> store::Result<Option<u64>> {
    expire(db)?;
    let sql = "SELECT id, single FROM grants WHERE ended IS NULL AND NOT used AND (
                   (one_project = ?2 AND other_project = ?4 AND coalesce(one = ?1 AND other = ?3, 1)
                       AND coalesce(key = ?5, 1))
                   OR (one_project = ?4 AND other_project = ?2 AND coalesce(one = ?3 AND other = ?1, 1) AND NOT single)
               ) ORDER BY single, key IS NULL, id";
    let found = db.first(sql, (from.0, from.1, to.0, to.1, key), |row| Ok((row.get(0)?, row.get(1)?)))?;
    if let Some((id, true)) = found {
        db.run("UPDATE grants SET used = 1 WHERE id = ?", [id])?;
    }
    Ok(found.map(|(id, _)| id))
}

async fn create(Request { writer, body, .. }: Request<CreateGrant>) -> Result<Grant> {
    if body.lasts_ms.is_some_and(|ms| !(1..=LASTS_MS_MAX).contains(&ms)) {
        return refuse(Code::InvalidArgument, "a grant lasts from a millisecond to a hundred years");
    }
    let expires_at = body.lasts_ms.map(|ms| clock::unix_ms() + ms);
    let (scope, projects) = match body.scope {
        Scope::Projects { one, other } => {
            let both = move || Ok((identity::workspace_of(&one)?, identity::workspace_of(&other)?));
            let (one, other) = writer.offload(both).await?;
            (
                Scope::Projects { one: one.root, other: other.root },
                [one.project_id, other.project_id].map(Some),
            )
        }
        scope => (scope, [None, None]),
    };
    let job = move |db: &Db| {
        let (one, other, key) = match &scope {
            Scope::Projects { .. } => (None, None, None),
            Scope::Pair { one, other } => (Some(one), Some(other), None),
            Scope::Message { from, to, key } => (Some(from), Some(to), key.as_ref()),
        };
        let project_of = |session: Option<&String>, given: Option<String>| {
            let Some(id) = session else { return Ok(given) };
            let found = peers::find(db, writer, None, &Target { reference: id.clone(), mode: Mode::Id });
            found.map(|info| Some(info.workspace.project_id))
        };
        let [one_project, other_project] = projects;
        let (one_project, other_project) = (project_of(one, one_project)?, project_of(other, other_project)?);
        let single = matches!(scope, Scope::Message { .. });
        let id = db.insert(
            "INSERT INTO grants (scope, one, other, one_project, other_project, single, key, expires_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![Json(&scope), one, other, one_project, other_project, single, key, expires_at],
        )?;
        load(db, id)
    };
    writer.store.transact(job).await
}

async fn revoke(Request { writer, body, .. }: Request<Revoke>) -> Result<Grant> {
    let job = move |db: &Db| {
        let id = load(db, body.grant)?.id;
        expire(db)?;
        db.run("UPDATE grants SET ended = ? WHERE id = ? AND ended IS NULL", (Json(Delivery::Rejected), id))?;
        enforce(db)?;
        load(db, id)
    };
    writer.store.transact(job).await
}

async fn list(Request { writer, body, .. }: Request<ListGrants>) -> Result<Vec<Grant>> {
    let project = writer.offload(move || identity::workspace_of(&body.directory)).await?.project_id;
    let spent = |end| {
        format!(
            "SELECT * FROM (SELECT id FROM grants WHERE {end} = ?1 AND ({SPENT}) ORDER BY id DESC LIMIT ?2)"
        )
    };
    let sql = format!(
        "{SELECT} WHERE id IN (
             SELECT id FROM grants INDEXED BY usable_grants
             WHERE ended IS NULL AND NOT used AND ?1 IN (one_project, other_project) UNION ALL {} UNION ALL {}
         ) ORDER BY {SPENT}, id DESC LIMIT ?2",
        spent("one_project"),
        spent("other_project")
    );
    writer.store.defer(move |db| enforce(db).and_then(|()| db.all(&sql, (project, LISTED_MAX), read))).await
}
