//! `apply_file_change`.

use serde::Deserialize;
use shoal_views::Change;
use shoal_wire::{Code, Refusal};

use super::{Invoked, Tool, invalid};
use crate::api::files::Basis;
use crate::failure::Result;
use crate::history::{Restore, Whose};
use crate::quote;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Operation {
    Delete,
    Rename,
    Restore,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApplyFileChange {
    operation: Operation,
    path: String,
    target_path: Option<String>,
    change: Option<u64>,
}

impl Tool for ApplyFileChange {
    const NAME: &str = "apply_file_change";
    const DESCRIPTION: &str = "Delete a file that you have read, rename one to a free target_path, or restore \
                               your overwritten work in it (or one change, by id). All can be undone.";
    const PARAMETERS: &str = r#"{"type":"object","properties":{"operation":{"type":"string","enum":["delete","rename","restore"]},"path":{"type":"string"},"target_path":{"type":"string"},"change":{"type":"integer"}},"required":["operation","path"]}"#;

    fn paths(&self) -> Result<Vec<String>> {
        if self.target_path.is_some() != (self.operation == Operation::Rename) {
            return Err(invalid("rename needs target_path, and no other operation takes it"));
        }
        if self.change.is_some() && self.operation != Operation::Restore {
            return Err(invalid("only restore takes change"));
        }
        Ok([&self.path].into_iter().chain(&self.target_path).cloned().collect())
    }

    async fn run(self, Invoked { client, call, places, cancel }: Invoked) -> Result<String> {
        if let Some(link) = places.iter().find(|place| place.is_link && self.operation != Operation::Restore)
        {
            let path = quote::inline(&link.target.display_path);
            return Err(Refusal::new(
                Code::PathNotAllowed,
                format!("\"{path}\" is a symbolic link; use the shell for it"),
            ));
        }
        let (place, others) = places.split_first().ok_or_else(|| invalid("path was not resolved"))?;
        let turn = client.file_turn(&call, &place.target, &cancel).await?;
        let path = quote::inline(&place.target.display_path);
        let mut remark = "";
        let (done, change) = match (self.operation, others.first()) {
            (Operation::Delete, _) => {
                (format!("Deleted {path}"), turn.apply(&Change::Delete, Basis::View).await?.change)
            }
            (Operation::Rename, None) => return Err(invalid("target_path was not resolved")),
            (Operation::Rename, Some(to)) => (
                format!("Renamed {path} to {}", quote::inline(&to.target.display_path)),
                turn.rename(&to.target).await?,
            ),
            (Operation::Restore, _) => {
                let whose = self.change.map_or(Whose::Session(&call.session), Whose::Change);
                let restored = turn.restore(Restore { whose, force: false, named: true }).await?;
                if restored.more {
                    remark = " Older work of yours there was lost too. If you want it back, restore again.";
                }
                (
                    format!("Restored the work of change {} in {path}", restored.source.change.id),
                    restored.change,
                )
            }
        };
        Ok(match change {
            Some(change) => format!("{done} (change {change}).{remark}"),
            None => format!("{path} already holds that work. Nothing was changed."),
        })
    }
}
