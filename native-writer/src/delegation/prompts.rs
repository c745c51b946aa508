//! The relay of approvals and questions. A request's id is bound to its task, to the session's control and
//! to the client's grants, so a change of any of them kills it.

use shoal_wire::delegation::Prompt;
use shoal_wire::delegation::client::{AnswerPrompt, ListPrompts};
use shoal_wire::delegation::host::Question;
use shoal_wire::{Code, Hash, Refusal};

use super::hosts::Roster;
use super::records::{Client, Run, Session};
use super::{audit, change, read};
use crate::refusal::Result;
use crate::router::{Request, Router};
use crate::store::{self, Db};

/// A task whose prompts its client may answer.
struct Relay {
    client: Client,
    session: Session,
    task: Run,
}

pub fn register(router: &mut Router) {
    router.on(list);
    router.on(answer);
}

fn deny<T>(code: Code, cause: &str) -> store::Result<T> {
    Err(Refusal::new(code, cause).into())
}

fn was_answered(db: &Db, task: &Run, request: &str) -> store::Result<bool> {
    let sql = "SELECT 1 FROM prompt_replies WHERE request = ? AND task = ?";
    Ok(db.first(sql, [request, &task.id], |_| Ok(()))?.is_some())
}

impl Relay {
    fn open(db: &Db, roster: &Roster, token: &str, run: &str, request: Option<&str>) -> store::Result<Self> {
        let client = Client::with_token(db, token)?;
        let task = client.task(db, run)?;
        if !client.policy.parent_interactions {
            let cause = "this client may not relay prompts; the person answers them in dsh";
            return deny(Code::ParentInteractionsDisabled, cause);
        }
        if let Some(request) = request
            && was_answered(db, &task, request)?
        {
            return deny(Code::InteractionAlreadySubmitted, "a reply to this request is already on record");
        }
        let session = task.session(db)?;
        session.check_control()?;
        if task.stopping || !task.shown_status(db, roster, &session)?.is_executing() {
            return deny(Code::InteractionRunInactive, "the task is not executing");
        }
        client.policy.check_existing(&task.resources)?;
        Ok(Self { client, session, task })
    }

    fn request_id(&self, prompt: &Prompt) -> String {
        let Self { client, session, task } = self;
        let binding = format!("{} {} {} {}", task.id, session.generation, client.generation, prompt.id);
        format!("request-{:.32}", Hash::of(binding.as_bytes()).to_string())
    }

    fn find(&self, db: &Db, request: &str) -> store::Result<Prompt> {
        match self.task.output(db)?.prompts.into_iter().find(|prompt| self.request_id(prompt) == request) {
            Some(prompt) => Ok(prompt),
            None => deny(Code::InteractionExpired, "that request was answered or withdrawn; list them again"),
        }
    }
}

async fn list(Request { writer, body, .. }: Request<ListPrompts>) -> Result<(String, Vec<Prompt>)> {
    read(writer, move |db, roster| {
        let relay = Relay::open(db, roster, &body.token, &body.run_id, body.request_id.as_deref())?;
        let prompts = match &body.request_id {
            Some(request) => vec![relay.find(db, request)?],
            None => relay.task.output(db)?.prompts,
        };
        let mut unanswered = Vec::new();
        for prompt in prompts {
            let id = relay.request_id(&prompt);
            if !was_answered(db, &relay.task, &id)? {
                unanswered.push(Prompt { id, ..prompt });
            }
        }
        Ok((relay.session.id, unanswered))
    })
    .await
}

async fn answer(Request { writer, body, .. }: Request<AnswerPrompt>) -> Result<()> {
    let (host, question) = change(writer, move |db, roster| {
        let AnswerPrompt { token, run_id, request_id, user_reply, answer } = body;
        let relay = Relay::open(db, roster, &token, &run_id, Some(&request_id))?;
        let prompt = relay.find(db, &request_id)?.id;
        db.run("INSERT INTO prompt_replies (request, task) VALUES (?, ?)", [&request_id, &run_id])?;
        let detail = format!("{run_id} {request_id} {answer}, on the words: {user_reply}");
        audit(db, &relay.client.policy.id, "prompt-answered", &detail)?;
        Ok((relay.session.host, Question::Answer { session: relay.session.id, prompt, answer }))
    })
    .await?;
    writer.delegation.hosts.ask(&host, question).await.map(drop).map_err(|refusal| match refusal.code {
        Code::InteractionExpired => refusal,
        _ => Refusal::new(
            Code::InteractionSubmissionFailed,
            format!("{}; it is not sent again", refusal.cause),
        ),
    })
}
