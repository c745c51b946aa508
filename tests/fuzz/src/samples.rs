//! A well-formed reply to each call, and one of each push. Noise starts from these, since bytes changed at
//! random would seldom get past the parser.

use serde_json::{Value, json};
use shoal_wire::Hash;
use shoal_wire::delegation::workspace_id;

pub const ROOT: &str = "/project";
pub const FILE: &str = "/project/a.txt";
pub const SESSION: &str = "me";

/// The file as its history has it: before a change, after it, and now.
pub const VERSIONS: [&str; 3] = ["one\ntwo\nthree\n", "one\n2\nthree\n", "one\n2\nthree\nfour é\n"];

fn hash(version: usize) -> Hash {
    Hash::of(VERSIONS[version].as_bytes())
}

fn author() -> Value {
    json!({"session": "other", "title": "Another"})
}

fn workspace() -> Value {
    json!({"project_id": "p", "workspace_id": workspace_id(ROOT), "root": ROOT})
}

fn peer() -> Value {
    json!({"id": "other", "kind": "dsh", "title": "Another", "parent": "me", "state": "running",
        "last_turn": "failed", "workspace": workspace(), "summary": "Tidying", "claims": [FILE],
        "changed": [FILE], "cut_off": true, "waiting_mail": 1, "wake_budget_spent": true})
}

fn claim() -> Value {
    json!({"path": FILE, "holder": author(), "purpose": "Tidying"})
}

fn held() -> Value {
    json!({"author": author(), "operation": {"call": "c", "part": "0"}, "at_unix_ms": 1, "reason": "why",
        "files": [{"path": FILE, "before": hash(0), "intended": hash(1), "now": hash(2)}], "displaced": 1})
}

fn change(id: usize) -> Value {
    json!({"id": id, "path": FILE, "before": hash(id - 1), "after": hash(id), "mode": 420, "renamed_to": null,
        "renamed_from": null, "cause": "ordinary", "affected": [{"author": author(), "change": 1}]})
}

fn event(id: usize, kind: Value) -> Value {
    json!({"id": id, "at_unix_ms": 1, "author": author(), "kind": kind})
}

fn sender() -> Value {
    json!({"origin": "session", "name": "other", "title": "Another", "transport": "local"})
}

fn events(changes_only: bool) -> Vec<Value> {
    let changes = [2, 1].map(|id| event(id, json!({"changed": change(id)})));
    let others = [
        json!({"claimed": {"path": FILE, "purpose": "Tidying"}}),
        json!({"released": {"path": FILE, "how": "broken"}}),
        json!({"held": {"path": FILE, "reason": "why"}}),
        json!({"conflict": {"path": FILE, "with": author()}}),
        json!({"mailed": {"message": "m1-0001", "from": sender(), "to": "me", "bytes": 9, "preview": "Hi"}}),
        json!({"session": {"state": "idle", "last_turn": "failed"}}),
    ];
    changes.into_iter().chain(others.into_iter().filter(|_| !changes_only).map(|it| event(3, it))).collect()
}

fn record() -> Value {
    json!({"id": "m1-0001", "at_unix_ms": 1, "from": sender(), "to": "me", "external_id": "x",
        "in_reply_to": "m0-0000", "related": {"root": ROOT, "paths": ["a.txt"]}, "delivery": "queued",
        "reason": "why", "handling": "acknowledged", "resolution": "done", "bytes": 9, "admitted": 0,
        "start": 0, "text": "Hé\nthere"})
}

fn resources() -> Value {
    json!({"workspace": ROOT, "preset": "standard", "selection": {"provider": "p", "model": "m"}})
}

fn prompts() -> Value {
    let asked = json!({"questions": [{"id": "q", "question": "Which?", "options": [{"label": "This"}]}]});
    json!([{"id": "question", "kind": "question", "created_at": 1, "detail": asked.to_string()},
        {"id": "approval", "kind": "approval", "created_at": 1, "detail": r#"{"toolName":"bash"}"#}])
}

fn delegated() -> Value {
    json!({"session_id": "other", "client": "c", "title": "A task", "resources": resources(),
        "control": "agent", "last_run": ["run", "unknown"]})
}

fn policy() -> Value {
    json!({"id": "c", "label": "C", "workspaces": [ROOT], "presets": ["standard"], "models": ["p/m"],
        "parentInteractions": true, "connectionFile": "/state/c.json"})
}

fn catalog() -> Value {
    json!({"workspaces": [{"path": ROOT, "title": "P"}],
        "presets": [{"id": "standard", "label": "S", "default": true}],
        "models": [{"provider": "p", "model": "m", "label": "M", "reasoningEfforts": ["low"], "default": true}]})
}

fn file_state() -> Value {
    let recent =
        json!({"id": 2, "author": author(), "before": hash(1), "after": hash(2), "renamed_to": null});
    json!({"hash": hash(2), "ignored": false, "recent": [recent]})
}

/// The body and tail that answer `call`. A call that is not named here gets `null`, as those with no reply do.
pub fn reply(method: &str, call: &Value) -> (Value, &'static str) {
    let (queue, host) = (
        json!({"waiting": false, "wakes": true}),
        json!({"id": "h", "home": "/home", "profile": "web", "pid": 1}),
    );
    let committed = json!({"committed": {"change": 3, "hash": hash(0)}});
    let grant = json!({"id": 1, "scope": {"pair": {"one": "me", "other": "other"}}, "state": "active",
        "expires_unix_ms": 9, "used": false});
    let body = match method {
        "file.inspect" => return (file_state(), VERSIONS[2]),
        "file.publish" if call["expected"] != json!(hash(2)) => {
            return (json!({"stale": file_state()}), VERSIONS[2]);
        }
        "history.read" => {
            let id = if call["change"] == 1 { 1 } else { 2 };
            let version = id - usize::from(call["side"] == "before");
            return (event(id, json!({"changed": change(id)})), VERSIONS[version]);
        }
        "recovery.read" => return (json!(true), VERSIONS[0]),
        "hello" => json!({"proof_name": "proof"}),
        "prove" => json!({"version": env!("CARGO_PKG_VERSION"), "epoch": 1, "pid": 1}),
        "session.attach" => json!({"incarnation": 1, "workspace": workspace()}),
        "project.describe" => {
            json!({"workspace": workspace(), "sessions": [peer()], "claims": [claim()], "held": [held()]})
        }
        "file.publish" | "file.remove" | "file.rename" | "operation.settle" => committed,
        "operation.list" | "feed.mutations" => {
            json!([{"id": {"call": "c", "part": "0"}, "path": FILE, "outcome": committed}])
        }
        "history.log" => json!({"events": events(call["changes_only"] == true), "next": null}),
        "history.forget" => json!(2),
        "recovery.list" => json!([held()]),
        "recovery.decide" => json!([3]),
        "claim.take" => {
            json!({"granted": {"paths": call["paths"], "fence": {"epoch": 1, "counter": 1}, "ttl_ms": 60_000}})
        }
        "claim.renew" | "claim.release" => json!([FILE]),
        "claim.break" | "claim.list" => json!([claim()]),
        "play.survey" => json!({"outside": [change(2)], "newest_event": 3, "branch": "main"}),
        "play.list" => json!([{"path": FILE, "work": {"author": author(), "change": 1}, "left": hash(1),
            "running": true, "committed": false, "tracked": true, "ignored": false}]),
        "mail.send" | "mail.find_send" => {
            json!([{"message": "m2-0002", "to": "other", "at_unix_ms": 1, "fate": {"asleep": "unasked"}}])
        }
        "mail.fetch" => json!({"records": [record()], "queue": queue}),
        "mail.confirm" => queue,
        "mail.reconcile" => json!({"queue": {"waiting": true, "wakes": true}, "lost": 1}),
        "mail.list" => json!([record()]),
        "mail.read" | "mail.handle" => record(),
        "peers.list" => json!({"peers": [peer()], "next": null}),
        "peers.lookup" => peer(),
        "peers.rouse" => json!("yes"),
        "grant.create" | "grant.revoke" => grant,
        "grant.list" => json!([grant]),
        "feed.snapshot" => {
            json!({"workspace": workspace(), "watermark": 3, "cursor": "c", "sessions": [peer()],
            "claims": [claim()], "held": [held()], "mail": [record()], "conflicts": events(false),
            "events": events(false), "inbox": 1, "next": null})
        }
        "feed.follow" => json!({"events": events(false), "watermark": 3, "cursor": "c", "more": false}),
        "client.identify" => json!([policy(), host]),
        "client.survey" => {
            json!({"policy": policy(), "workspaces": [ROOT], "host": host, "catalog": catalog(), "session": null})
        }
        "client.list" => json!([policy()]),
        "client.sessions" | "delegation.open" => json!([delegated()]),
        "host.catalog" => catalog(),
        "delegation.sessions" => {
            json!([{"id": "c", "label": "C", "former": false, "sessions": [delegated()]}])
        }
        "delegation.audit" => json!([{"at": 1, "client": "c", "action": "start", "detail": "{}"}]),
        "delegation.watch" => json!("version"),
        "task.start" | "task.find" | "task.get" => json!({"run_id": "run", "session_id": "other",
            "status": "waiting_input", "control": "agent", "title": "A task", "resources": resources(),
            "output": {"text": "So far", "truncated": false, "last_seq": 1, "prompts": prompts(), "subagents": false},
            "error": "why", "parent_interactions": true}),
        "task.input" => json!({"message_id": "m", "accepted": true}),
        "task.prompts" if call["request_id"] == "approval" => json!(["other", [prompts()[1]]]),
        "task.prompts" => json!(["other", prompts()]),
        _ => Value::Null,
    };
    (body, "")
}

pub fn pushes() -> [(&'static str, Value); 8] {
    [
        ("mail.waiting", json!({"session": SESSION, "wakes": true, "record": record()})),
        ("claim.blocked", json!({"session": SESSION, "path": FILE, "peer": author()})),
        ("peers.touched", json!({"session": SESSION, "path": FILE, "change": 2, "author": author()})),
        ("peers.resume", json!({"session": "other"})),
        ("host.ask", json!({"id": 1, "question": "catalog"})),
        ("feed.stirred", json!({})),
        ("delegation.changed", json!({})),
        ("stopping", json!({})),
    ]
}

pub fn refusal(code: &str) -> Value {
    json!({"code": code, "cause": format!("{FILE}: why"), "claim": claim()})
}
