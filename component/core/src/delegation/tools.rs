//! What the ten tools do.

use std::pin::pin;

use futures::future::select;
use serde_json::{Value, json};
use shoal_wire::delegation::client::{
    AnswerPrompt, CancelTask, FindTask, GetTask, Identify, ListOwnSessions, ListPrompts, Offer, SendInput,
    StartTask, Survey,
};
use shoal_wire::delegation::{Control, Resources, Status, Task, Watch, workspace_id};
use shoal_wire::{Call, Code, Refusal};

use super::arguments::{Arguments, Nothing, Respond, Run, Send, Start, Wait};
use super::{answers, results};
use crate::Client;
use crate::api::runtime::Ticket;
use crate::failure::Result;
use crate::runtime::CallError;

/// How long a start or a cancel waits for the host, so that its result is seldom out of date at once.
const CONFIRM_MS: u64 = 5_000;

struct Caller {
    client: Client,
    token: String,
}

impl Client {
    pub fn delegate(&self, token: String, tool: String, arguments: String) -> Ticket {
        self.start(async move |client, cancel| {
            // Each change is one call, which the writer finishes whether or not anyone waits.
            let caller = Caller { client, token };
            Ok(cancel.guard(caller.run(&tool, &arguments)).await??.to_string())
        })
    }
}

fn needs_attention(task: &Task) -> bool {
    task.control == Control::User
        || !matches!(task.status, Status::Preparing | Status::Queued | Status::Running)
}

impl Caller {
    async fn run(&self, tool: &str, arguments: &str) -> Result<Value> {
        let token = self.token.clone();
        match tool {
            "dsh_health" => {
                Nothing::parse(arguments)?;
                let (policy, host) = self.ask(&Identify { token }).await?;
                Ok(results::health(&policy, host.as_ref()))
            }
            "dsh_catalog" => {
                Nothing::parse(arguments)?;
                self.ask(&Survey { token, session: None }).await.map(results::catalog)
            }
            "dsh_start_task" => self.start(Start::parse(arguments)?).await.map(results::task),
            "dsh_get_task" => self.get(&Run::parse(arguments)?.run_id).await.map(results::task),
            "dsh_wait_task" => {
                let wait = Wait::parse(arguments)?;
                self.wait(&wait.run_id, wait.ms(), needs_attention).await.map(results::task)
            }
            "dsh_list_sessions" => {
                Nothing::parse(arguments)?;
                let sessions = self.ask(&ListOwnSessions { token }).await?;
                Ok(json!({ "sessions": Vec::from_iter(sessions.iter().map(results::describe_session)) }))
            }
            "dsh_send_message" => self.send(Send::parse(arguments)?).await,
            "dsh_cancel_task" => {
                let Run { run_id } = Run::parse(arguments)?;
                self.ask(&CancelTask { token, run_id: run_id.clone() }).await?;
                self.wait(&run_id, CONFIRM_MS, |task| task.status.is_final()).await.map(results::task)
            }
            "dsh_list_interactions" => {
                let list = ListPrompts { token, run_id: Run::parse(arguments)?.run_id, request_id: None };
                let (session, prompts) = self.ask(&list).await?;
                results::interactions(&list.run_id, &session, &prompts)
            }
            "dsh_respond_interaction" => self.respond(Respond::parse(arguments)?).await,
            _ => Err(Refusal::new(Code::InvalidArgument, "there is no such tool")),
        }
    }

    /// Every call of a client is safe to repeat, so it survives one lost connection.
    async fn ask<C: Call>(&self, call: &C) -> Result<C::Reply> {
        match self.client.call(call).await {
            Err(CallError::Lost(_)) => {}
            Err(CallError::Refused(refusal)) if refusal.code == Code::CoordinatorUnavailable => {
                self.client.link.closed().await;
            }
            answer => return Ok(answer?.reply),
        }
        Ok(self.client.call(call).await?.reply)
    }

    async fn get(&self, run: &str) -> Result<Task> {
        self.ask(&GetTask { token: self.token.clone(), run_id: run.into() }).await
    }

    async fn wait(&self, run: &str, ms: u64, is_due: fn(&Task) -> bool) -> Result<Task> {
        let watching = async {
            loop {
                let changed = self.client.hosting.changed.next();
                let (_, task) = futures::future::try_join(self.ask(&Watch {}), self.get(run)).await?;
                if is_due(&task) {
                    return Ok(task);
                }
                select(changed, pin!(self.client.link.closed())).await;
            }
        };
        // A deadline must not cut a handshake short.
        self.ask(&Watch {}).await?;
        match self.client.clock.within(ms, watching).await {
            Some(result) => result,
            None => self.get(run).await,
        }
    }

    async fn start(&self, start: Start) -> Result<Task> {
        let task = match self.propose(&start).await {
            Ok(task) => task,
            // What refuses a new task does not refuse the repeat of an old one.
            Err(refusal) => self
                .ask(&FindTask { token: self.token.clone(), request: start.key() })
                .await?
                .ok_or(refusal)?,
        };
        self.wait(&task.run_id, CONFIRM_MS, |task| task.status != Status::Preparing).await
    }

    async fn propose(&self, start: &Start) -> Result<Task> {
        let (token, session) = (self.token.clone(), start.session_id.clone());
        let offer = self.ask(&Survey { token: token.clone(), session: session.clone() }).await?;
        let resources = choose(start, &offer)?;
        let (request, text, title) = (start.key(), start.task.clone(), start.title());
        self.ask(&StartTask { token, request, text, title, resources, session, host: offer.host }).await
    }

    async fn send(&self, send: Send) -> Result<Value> {
        let (token, request, steer) = (self.token.clone(), send.key(), send.steers());
        let receipt =
            self.ask(&SendInput { token, request, session: send.session_id, text: send.text, steer }).await?;
        let status = if receipt.accepted { "accepted" } else { "unknown" };
        Ok(json!({ "messageId": receipt.message_id, "status": status }))
    }

    async fn respond(&self, Respond { run_id, request_id, user_reply, response }: Respond) -> Result<Value> {
        let token = self.token.clone();
        let one = ListPrompts {
            token: token.clone(),
            run_id: run_id.clone(),
            request_id: Some(request_id.clone()),
        };
        let (_, prompts) = self.ask(&one).await?;
        let prompt =
            prompts.first().ok_or_else(|| Refusal::new(Code::InteractionExpired, "it is not pending"))?;
        let answer = answers::for_host(prompt, &response)?;
        let call = AnswerPrompt { token, run_id, request_id, user_reply: user_reply.trim().into(), answer };
        self.ask(&call).await?;
        Ok(json!({
            "runId": call.run_id,
            "requestId": call.request_id,
            "status": "submitted",
            "message": "dsh has the answer. Wait for the task to see what follows.",
        }))
    }
}

/// Grants come first, so that a client learns nothing of what it may not use.
fn choose(start: &Start, Offer { policy, workspaces, catalog, session, .. }: &Offer) -> Result<Resources> {
    let granted = policy.workspaces.iter().find(|path| workspace_id(path) == start.workspace_id);
    let (preset, selection) = (start.preset.clone(), start.selection.clone());
    let resources = Resources { workspace: granted.cloned().unwrap_or_default(), preset, selection };
    policy.check(&resources)?;
    let Resources { workspace, preset, selection } = &resources;
    let refuse = |code, cause: &str| Err(Refusal::new(code, cause));
    if !workspaces.contains(workspace) {
        return refuse(Code::InvalidWorkspace, "that workspace's directory is gone");
    }
    if !catalog.presets.iter().any(|offered| offered.id == *preset) {
        return refuse(Code::InvalidPreset, "dsh has no such preset in working order");
    }
    let is_named = |provider, model| (provider, model) == (&selection.provider, &selection.model);
    let Some(model) = catalog.models.iter().find(|offered| is_named(&offered.provider, &offered.model))
    else {
        return refuse(Code::InvalidModel, "dsh has no such model");
    };
    if selection.reasoning_effort.as_ref().is_some_and(|effort| !model.reasoning_efforts.contains(effort)) {
        return refuse(Code::ReasoningInvalid, "the model has no such effort level; see dsh_catalog");
    }
    if session.as_ref().is_some_and(|session| session.busy) {
        return refuse(Code::SessionBusy, "the session has a running turn or pending input");
    }
    Ok(resources)
}
