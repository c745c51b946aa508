//! Answers the writer's questions, which it asks for a client or for the person.

use shoal_wire::delegation::Selection;
use shoal_wire::delegation::host::{
    Ask, Catalog, KnownWorkspace, Model, Preset, Question, Respond, Response, SessionFacts,
};

use super::directives::{closing, unexpected};
use super::run::no_active_task;
use super::verdict::is_busy;
use crate::Client;
use crate::api::hosting::{self as api, Action, Opened, Opening, Outcome};
use crate::failure::Result;

impl Client {
    pub(super) async fn respond(&self, Ask { id, question }: Ask) {
        let asked_on = self.link.connection();
        let respond = Respond { id, response: self.response_to(question).await };
        // If this is lost, the writer tells the asker that the outcome is unknown.
        if self.shutting_down.get() && asked_on.is_some() && self.link.connection() == asked_on {
            let _ = self.link.exchange(&respond, &[]).await;
        } else {
            let _ = self.call_as_host(&respond).await;
        }
    }

    async fn response_to(&self, question: Question) -> Result<Response> {
        if self.hosting.closing.get() {
            return Err(closing());
        }
        match question {
            Question::Catalog => match self.direct(Action::ListCatalog).await? {
                Outcome::Catalog(offered) => Ok(Response::Catalog(catalog(offered))),
                _ => Err(unexpected()),
            },
            Question::Inspect(session) => self.inspect(session).await.map(Response::Session),
            Question::Halt(session) => self.direct(Action::Halt(session)).await.map(|_| Response::Done),
            Question::Answer { session, prompt, answer } => {
                self.direct(Action::Answer((session, prompt, answer))).await.map(|_| Response::Done)
            }
            Question::Deliver(input) => {
                let run = self.hosting.runs.borrow().get(&input.run_id).cloned();
                run.ok_or_else(no_active_task)?.add_input(input).await.map(|()| Response::Done)
            }
        }
    }

    async fn inspect(&self, session: String) -> Result<SessionFacts> {
        let _turn = self.hosting.opening.lock().await;
        let opening = Opening { session: session.clone(), create: None, selection: None };
        let Opened { title, directory, preset, selection } = self.open_in_host(opening).await?;
        let sight = self.look(&session, None).await;
        self.let_go_in_host(&session).await;
        let api::Selection { provider, model, reasoning_effort } = selection;
        let selection = Selection { provider, model, reasoning_effort };
        Ok(SessionFacts { title, directory, preset, selection, busy: is_busy(&sight?) })
    }
}

fn catalog(api::Catalog { workspaces, presets, models }: api::Catalog) -> Catalog {
    let workspace = |api::Workspace { path, title }| KnownWorkspace { path, title };
    let preset =
        |preset: api::Preset| Preset { id: preset.id, label: preset.label, default: preset.is_default };
    let model = |model: api::Model| Model {
        provider: model.provider,
        model: model.model,
        label: model.label,
        reasoning_efforts: model.efforts,
        default: model.is_default,
        default_reasoning_effort: model.default_effort,
    };
    Catalog {
        workspaces: workspaces.into_iter().map(workspace).collect(),
        presets: presets.into_iter().filter(|preset| !preset.broken).map(preset).collect(),
        models: models.into_iter().map(model).collect(),
    }
}
