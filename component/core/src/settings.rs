//! The settings on the plugin's own row.

use std::ops::RangeInclusive;

use serde::Deserialize;
use shoal_wire::{Code, Refusal};

use crate::Client;
use crate::api::runtime::{Failure, Settings};
use crate::failure::to_failure;

pub const INJECTION_BUDGET_DEFAULT: usize = 4_000;

/// Below it a message's heading could leave no room for its text.
const INJECTION_BUDGETS: RangeInclusive<usize> = 500..=100_000;

/// A cautious estimate: English has about four bytes to a token, and Chinese three.
const BYTES_PER_TOKEN: usize = 3;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Row {
    strict: bool,
    injection_budget: Option<usize>,
}

impl Client {
    pub fn read_settings(&self, json: &str) -> Result<Settings, Failure> {
        let refuse = |cause: String| {
            to_failure(Refusal::new(Code::InvalidArgument, format!("Shoal's setting {cause}")))
        };
        let row: Row = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
            .map_err(|error| refuse(error.to_string()))?;
        let budget = row.injection_budget.unwrap_or(INJECTION_BUDGET_DEFAULT);
        if !INJECTION_BUDGETS.contains(&budget) {
            let (least, most) = INJECTION_BUDGETS.into_inner();
            return Err(refuse(format!("injection_budget: it must be from {least} to {most}, not {budget}")));
        }
        self.injection_budget.set(budget);
        Ok(Settings { strict: row.strict })
    }

    /// How much text Shoal may add to one request.
    pub(crate) fn budget_bytes(&self) -> usize {
        self.injection_budget.get() * BYTES_PER_TOKEN
    }
}
