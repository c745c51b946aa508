//! The settings on the plugin's own row.

use serde::Deserialize;
use shoal_wire::{Code, Refusal};

use crate::Client;
use crate::api::runtime::{Failure, Settings};
use crate::failure::to_failure;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Row {
    strict: bool,
}

impl Client {
    pub fn read_settings(&self, json: &str) -> Result<Settings, Failure> {
        let row: Row = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| {
                to_failure(Refusal::new(Code::InvalidArgument, format!("Shoal's setting {error}")))
            })?;
        Ok(Settings { strict: row.strict })
    }
}
