//! Checks a relayed answer against its prompt. The host would take labels that it never offered.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shoal_wire::delegation::{Prompt, PromptKind};
use shoal_wire::{Code, Refusal};

use super::arguments::REPLY_CHARS_MAX;
use super::results::detail;
use crate::failure::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Response {
    kind: PromptKind,
    decision: Option<String>,
    answers: Option<Vec<Answer>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    id: String,
    selected: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    custom: Option<String>,
}

fn invalid<T>(cause: &str) -> Result<T> {
    Err(Refusal::new(Code::InteractionInvalidResponse, format!("{cause}; the request is still open")))
}

/// The answer in JSON, as the host takes it.
pub fn for_host(prompt: &Prompt, response: &Value) -> Result<String> {
    let Ok(response) = serde_json::from_str::<Response>(&response.to_string()) else {
        return invalid("response has a missing, unknown or mistyped field");
    };
    if response.kind != prompt.kind {
        return Err(Refusal::new(Code::InteractionKindMismatch, "the response is not of the request's kind"));
    }
    let asked = detail(prompt)?;
    match (prompt.kind, response.decision.as_deref(), response.answers) {
        (PromptKind::Approval, Some(decision @ ("allowed-once" | "rejected")), None) => {
            Ok(json!(decision).to_string())
        }
        (PromptKind::Approval, ..) => invalid("an approval takes only a decision, allowed-once or rejected"),
        (PromptKind::Question, None, Some(answers)) => {
            check_answers(list(&asked["questions"]), &answers)?;
            Ok(json!({ "answers": answers }).to_string())
        }
        (PromptKind::Question, ..) => invalid("a question takes only answers"),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn check_answers(questions: &[Value], answers: &[Answer]) -> Result<()> {
    if answers.len() != questions.len() {
        return invalid("answer each question once");
    }
    for question in questions {
        let Some(Answer { selected, custom, .. }) = answers.iter().find(|answer| question["id"] == answer.id)
        else {
            return invalid("answer each question once");
        };
        let is_offered =
            |label: &String| list(&question["options"]).iter().any(|option| option["label"] == *label);
        if !selected.iter().all(is_offered) || BTreeSet::from_iter(selected).len() < selected.len() {
            return invalid("select only options that were offered, each once");
        }
        if custom.as_ref().is_some_and(|text| text.chars().count() > REPLY_CHARS_MAX) {
            return invalid("custom is too long");
        }
        match selected.len() + usize::from(custom.as_ref().is_some_and(|text| !text.trim().is_empty())) {
            0 => return invalid("each answer needs an option or custom text"),
            2.. if question["multiSelect"] != true => {
                return invalid("that question takes one option, or text");
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respond(kind: PromptKind, response: Value) -> Result<String, Code> {
        let options = json!([{ "label": "a" }, { "label": "b" }]);
        let questions = json!({ "questions": [
            { "id": "one", "options": options },
            { "id": "many", "options": options, "multiSelect": true },
        ] });
        let prompt = Prompt { id: String::new(), kind, created_at: 0, detail: Some(questions.to_string()) };
        for_host(&prompt, &response).map_err(|refusal| refusal.code)
    }

    fn answer(answers: Value) -> Result<String, Code> {
        respond(PromptKind::Question, json!({ "kind": "question", "answers": answers }))
    }

    #[test]
    fn an_answer_that_does_not_fit_its_request_is_refused() {
        let many = json!({ "id": "many", "selected": ["a"] });
        for answers in [
            json!([many]),
            json!([many, many]),
            json!([many, { "id": "other", "selected": ["a"] }]),
            json!([many, { "id": "one", "selected": ["c"] }]),
            json!([many, { "id": "one", "selected": ["a", "b"] }]),
            json!([many, { "id": "one", "selected": ["a"], "custom": "b" }]),
            json!([many, { "id": "one", "selected": [], "custom": " " }]),
            json!([many, { "id": "one", "selected": ["a"], "always": true }]),
            json!([{ "id": "many", "selected": ["a", "a"] }, { "id": "one", "selected": ["a"] }]),
        ] {
            assert_eq!(answer(answers.clone()), Err(Code::InteractionInvalidResponse), "{answers}");
        }
        let approval = |decision| json!({ "kind": "approval", "decision": decision });
        assert_eq!(respond(PromptKind::Question, approval("rejected")), Err(Code::InteractionKindMismatch));
        assert_eq!(respond(PromptKind::Approval, approval("allowed")), Err(Code::InteractionInvalidResponse));
        assert_eq!(respond(PromptKind::Approval, approval("rejected")).unwrap(), r#""rejected""#);
    }

    #[test]
    fn text_alone_or_several_options_with_text_are_accepted() {
        let answers = json!([
            { "id": "one", "selected": [], "custom": "neither" },
            { "id": "many", "selected": ["a", "b"], "custom": "and more" },
        ]);
        assert_eq!(answer(answers.clone()).unwrap(), json!({ "answers": answers }).to_string());
    }
}
