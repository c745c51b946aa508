//! Creating, editing and removing clients, and the files that hold their secrets.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rusqlite::params;
use serde::Serialize;
use shoal_wire::delegation::Policy;
use shoal_wire::delegation::client::{ConnectionFile, REMOTE_EXTENSION, RemoteFile};
use shoal_wire::delegation::host::Model;
use shoal_wire::delegation::person::{
    AllowRemote, ClientRecord, ListClients, RemoveClient, RotateClient, SaveClient,
};
use shoal_wire::{Code, Hash, Refusal};

use super::records::Client;
use super::{audit, change, hosts, read};
use crate::refusal::{Result, at_path, refuse};
use crate::router::{Request, Router};
use crate::store::{self, Db, Json};
use crate::writer::Writer;
use crate::{identity, os};

const ID_BYTES_MAX: usize = 48;
const LABEL_CHARS_MAX: usize = 80;
const GRANTS_MAX: usize = 200;

pub fn register(router: &mut Router) {
    router.on(save);
    router.on(list);
    router.on(rotate);
    router.on(remove);
    router.on(allow_remote);
}

fn connection_file(writer: &Writer, id: &str) -> PathBuf {
    shoal_local::spelled(writer.state.path().join("clients").join(format!("{id}.json")))
}

fn record(writer: &Writer, policy: Policy) -> ClientRecord {
    ClientRecord { connection_file: connection_file(writer, &policy.id).display().to_string(), policy }
}

async fn list(Request { writer, .. }: Request<ListClients>) -> Result<Vec<ClientRecord>> {
    let clients = read(writer, |db, _| Client::select(db, "token_hash IS NOT NULL ORDER BY id", [])).await?;
    Ok(clients.into_iter().map(|client| record(writer, client.policy)).collect())
}

async fn required(writer: &Writer, id: String) -> Result<Client> {
    read(writer, move |db, _| Client::required(db, &id)).await
}

async fn save(Request { writer, body, .. }: Request<SaveClient>) -> Result<ClientRecord> {
    let _turn = writer.delegation.settings.lock().await;
    let id = body.id.clone();
    if body.create {
        check_id(&id)?;
        let blank = Policy { id: id.clone(), label: id.clone(), ..Policy::default() };
        if read(writer, move |db, _| Client::named(db, &id)).await?.is_some() {
            return refuse(Code::ClientExists, format!("there is a client {} already", blank.id));
        }
        let policy = edited(writer, blank, body).await?;
        let (hash, stored) = (issue_token(writer, &policy.id).await?, policy.clone());
        change(writer, move |db, _| {
            let sql = "INSERT INTO clients (id, policy, token_hash) VALUES (?, ?, ?)";
            db.run(sql, params![stored.id, Json(&stored), hash.0])?;
            audit(db, &stored.id, "client-added", &to_json(&stored))
        })
        .await?;
        return Ok(record(writer, policy));
    }
    let mut client = required(writer, id).await?;
    client.policy = edited(writer, client.policy, body).await?;
    let policy = client.policy.clone();
    change(writer, move |db, _| store_policy(db, &client, "client-edited")).await?;
    Ok(record(writer, policy))
}

fn check_id(id: &str) -> Result<()> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-');
    if id.len() > ID_BYTES_MAX
        || !id.starts_with(|c: char| c.is_ascii_lowercase())
        || !id.bytes().all(allowed)
    {
        let cause =
            format!("a client's id is a lowercase letter, then a-z, 0-9, _ or -, {ID_BYTES_MAX} at most");
        return refuse(Code::InvalidArgument, cause);
    }
    Ok(())
}

/// Only new grants are checked, so one for something that has vanished blocks nothing.
async fn edited(writer: &Writer, old: Policy, edit: SaveClient) -> Result<Policy> {
    let (kept, named) = (old.workspaces.clone(), edit.workspaces.unwrap_or_else(|| old.workspaces.clone()));
    let resolve = move |path: String| if kept.contains(&path) { Ok(path) } else { real_directory(&path) };
    let new = Policy {
        id: edit.id,
        label: edit.label.unwrap_or(old.label),
        workspaces: writer.offload(move || named.into_iter().map(resolve).collect()).await?,
        presets: edit.presets.unwrap_or_else(|| old.presets.clone()),
        models: edit.models.unwrap_or_else(|| old.models.clone()),
        parent_interactions: edit.parent_interactions.unwrap_or(old.parent_interactions),
    };
    let label = &new.label;
    if label.trim().is_empty() || label.chars().count() > LABEL_CHARS_MAX || label.contains(char::is_control)
    {
        return refuse(
            Code::InvalidArgument,
            format!("a label is one line of 1 to {LABEL_CHARS_MAX} characters"),
        );
    }
    for (what, grants) in [("workspace", &new.workspaces), ("preset", &new.presets), ("model", &new.models)] {
        if grants.len() > GRANTS_MAX || BTreeSet::from_iter(grants).len() < grants.len() {
            return refuse(Code::InvalidArgument, format!("name each {what} once, and {GRANTS_MAX} at most"));
        }
    }
    if new.models.iter().any(|model| !model.contains('/')) {
        return refuse(Code::InvalidArgument, "a model is named as PROVIDER/MODEL");
    }
    let adds = |new: &[String], old: &[String]| new.iter().any(|grant| !old.contains(grant));
    let has_news = adds(&new.presets, &old.presets) || adds(&new.models, &old.models);
    if has_news && writer.delegation.hosts.roster().preferred().is_ok() {
        let catalog = hosts::preferred_catalog(writer).await?;
        let presets: Vec<_> = catalog.presets.into_iter().map(|preset| preset.id).collect();
        check_known("preset", &new.presets, &old.presets, &presets)?;
        check_known(
            "model",
            &new.models,
            &old.models,
            &Vec::from_iter(catalog.models.iter().map(Model::grant)),
        )?;
    }
    Ok(new)
}

fn check_known(what: &str, new: &[String], old: &[String], known: &[String]) -> Result<()> {
    match new.iter().find(|grant| !old.contains(grant) && !known.contains(grant)) {
        Some(grant) => {
            refuse(Code::UnknownResource, format!("dsh has no {what} {grant:?}; it has {}", known.join(", ")))
        }
        None => Ok(()),
    }
}

pub fn real_directory(path: &str) -> Result<String> {
    let real = identity::resolve(path).ok().filter(|real| Path::new(real).is_dir());
    real.ok_or_else(|| Refusal::new(Code::UnknownResource, format!("there is no directory {path:?}")))
}

fn store_policy(db: &Db, client: &Client, action: &str) -> store::Result<()> {
    let sql = "UPDATE clients SET policy = ?, generation = generation + 1 WHERE key = ?";
    db.run(sql, params![Json(&client.policy), client.key])?;
    for task in client.open_tasks(db)?.iter().filter(|task| task.from_seq.is_none()) {
        if let Err(refusal) = client.policy.check_existing(&task.resources) {
            task.stop(db, &refusal.to_string())?;
        }
    }
    audit(db, &client.policy.id, action, &to_json(&client.policy))
}

async fn rotate(Request { writer, body, .. }: Request<RotateClient>) -> Result<ClientRecord> {
    let _turn = writer.delegation.settings.lock().await;
    let Client { key, policy, .. } = required(writer, body.id.clone()).await?;
    let hash = issue_token(writer, &policy.id).await?;
    change(writer, move |db, _| {
        let sql = "UPDATE clients SET token_hash = ?, generation = generation + 1 WHERE key = ?";
        db.run(sql, params![hash.0, key])?;
        audit(db, &body.id, "token-rotated", "")
    })
    .await?;
    Ok(record(writer, policy))
}

async fn remove(Request { writer, body, .. }: Request<RemoveClient>) -> Result<()> {
    let _turn = writer.delegation.settings.lock().await;
    let mut client = required(writer, body.id).await?;
    let path = connection_file(writer, &client.policy.id);
    client.policy = Policy { id: client.policy.id, label: client.policy.label, ..Policy::default() };
    change(writer, move |db, _| {
        db.run("UPDATE clients SET token_hash = NULL WHERE key = ?", [client.key])?;
        store_policy(db, &client, "client-removed")
    })
    .await?;
    writer.offload(move || remove_secrets(&path).map_err(at_path(&path.to_string_lossy()))).await
}

async fn allow_remote(Request { writer, body, .. }: Request<AllowRemote>) -> Result<String> {
    let AllowRemote { id, host } = body;
    let is_label = |label: &str| {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        (1..=63).contains(&label.len()) && label.bytes().all(allowed) && label.trim_matches('-') == label
    };
    if host.len() > 253 || !host.split('.').all(is_label) {
        return refuse(
            Code::InvalidArgument,
            "give a bare host name in lowercase, with no scheme, port or path",
        );
    }
    let _turn = writer.delegation.settings.lock().await;
    let path = connection_file(writer, &required(writer, id.clone()).await?.policy.id);
    let path = path.with_extension(REMOTE_EXTENSION);
    let (shown, remote) = (path.display().to_string(), RemoteFile { host: host.clone(), bearer: secret() });
    match writer.offload(move || Ok(write_secret(&path, &remote))).await? {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let cause = format!("{shown} exists; `shoal client rotate {id}` ends that remote access");
            return refuse(Code::ClientExists, cause);
        }
        written => written.map_err(at_path(&shown))?,
    }
    change(writer, move |db, _| audit(db, &id, "remote-allowed", &host)).await?;
    Ok(shown)
}

/// Writes a new connection file. Its token counts once the hash is committed.
async fn issue_token(writer: &Writer, id: &str) -> Result<Hash> {
    let (path, state_dir) = (connection_file(writer, id), writer.state.path().display().to_string());
    let file = ConnectionFile { client: id.into(), token: secret(), state_dir };
    let issue = move || {
        let written = remove_secrets(&path).and_then(|()| write_secret(&path, &file));
        written.map(|()| Hash::of(file.token.as_bytes())).map_err(at_path(&path.to_string_lossy()))
    };
    writer.offload(issue).await
}

/// 32 random bytes, in hexadecimal.
fn secret() -> String {
    [(); 4].map(|()| format!("{:016x}", os::random())).concat()
}

fn write_secret(path: &Path, content: &impl Serialize) -> io::Result<()> {
    let directory = path.parent().expect("it is in the state directory");
    os::ensure_private_directory(directory).map_err(io::Error::other)?;
    let mut file = os::private_file().write(true).create_new(true).open(path)?;
    writeln!(file, "{}", to_json(content))?;
    file.sync_all()?;
    directory.ancestors().take(2).try_for_each(|directory| os::Directory::open(directory)?.sync())
}

fn remove_secrets(connection_file: &Path) -> io::Result<()> {
    [&connection_file.with_extension(REMOTE_EXTENSION), connection_file].into_iter().try_for_each(|path| {
        fs::remove_file(path)
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    })
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}
