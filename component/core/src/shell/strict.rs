//! Which tools can write around the writer, and the closed composition that refuses them.

use shoal_wire::{Code, Refusal};

use crate::api::runtime::Failure;
use crate::failure::to_failure;
use crate::{Client, quote, tools};

/// dsh's tools that change a checkout only through its file service, or not at all. Any other might.
const MEDIATED_TOOLS: &str = "ask_user_question cordis_inspect_list cordis_inspect_query create_goal edit \
    exit_plan_mode get_goal glob grep interrupt_agent job_kill job_list job_output list_agents \
    list_subagent_models present read read_image schedule_create schedule_delete schedule_list schedule_update \
    send_message session_event_read session_event_search session_event_trace session_search session_trace skill \
    str_replace_editor subagent subagent_fork todo_write update_goal web_fetch web_search working_directory write";

fn denied(cause: String) -> Failure {
    to_failure(Refusal::new(Code::UnmediatedWriteDenied, cause))
}

impl Client {
    pub fn writes_around(&self, tool: &str) -> bool {
        !MEDIATED_TOOLS.split(' ').any(|mediated| mediated == tool) && !tools::is_ours(tool)
    }

    pub fn check_strict_tool(&self, tool: &str, shadowed: bool) -> Result<(), Failure> {
        let why = match (shadowed, self.writes_around(tool)) {
            (true, _) => "stands in for another tool of that name",
            (false, true) => "could change files around Shoal",
            (false, false) => return Ok(()),
        };
        let tool = quote::label(tool);
        Err(denied(format!(
            "Shoal is in strict mode, and {tool} {why}. Use read, edit, write and apply_file_change."
        )))
    }

    pub fn check_strict_plugins(&self, modules: &[String]) -> Result<(), Failure> {
        let known = |module: &str| {
            module == "dsh-shoal" || module.starts_with("@deepseek-ai/") || module.starts_with("cordis:")
        };
        let unknown = quote::list(
            modules.iter().filter(|module| !known(module)).map(|module| quote::label(module)),
            ", ",
        );
        if unknown.is_empty() {
            return Ok(());
        }
        Err(denied(format!(
            "Shoal's strict mode does not know the plugin {unknown}. Disable it, or set strict to false."
        )))
    }
}
