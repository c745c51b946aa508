//! `claim_files` and `release_files`.

use serde::Deserialize;
use shoal_wire::limits::CLAIM_PATHS_MAX;

use super::{Invoked, Tool, invalid};
use crate::api::tools::Place;
use crate::failure::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClaimFiles {
    paths: Vec<String>,
    purpose: Option<String>,
}

impl Tool for ClaimFiles {
    const NAME: &str = "claim_files";
    const DESCRIPTION: &str = "Keep other sessions from changing these files or directories until you release \
                               them or your turn ends. All or none. Ordinary edits need no claim.";
    const PARAMETERS: &str = r#"{"type":"object","properties":{"paths":{"type":"array","items":{"type":"string"}},"purpose":{"type":"string"}},"required":["paths"]}"#;

    fn paths(&self) -> Result<Vec<String>> {
        bounded(&self.paths)
    }

    async fn run(self, Invoked { client, call, places, .. }: Invoked) -> Result<String> {
        client.claim(&call, real_paths(places), self.purpose).await
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReleaseFiles {
    paths: Option<Vec<String>>,
}

impl Tool for ReleaseFiles {
    const NAME: &str = "release_files";
    const DESCRIPTION: &str = "Release your claims on these paths, or all of them.";
    const PARAMETERS: &str =
        r#"{"type":"object","properties":{"paths":{"type":"array","items":{"type":"string"}}}}"#;

    fn paths(&self) -> Result<Vec<String>> {
        self.paths.as_deref().map_or(Ok(Vec::new()), bounded)
    }

    async fn run(self, Invoked { client, call, places, .. }: Invoked) -> Result<String> {
        client.release_own(&call, self.paths.map(|_| real_paths(places))).await
    }
}

fn bounded(paths: &[String]) -> Result<Vec<String>> {
    match paths.len() {
        1..=CLAIM_PATHS_MAX => Ok(paths.to_vec()),
        count => Err(invalid(format!("paths has {count} entries; it takes 1 to {CLAIM_PATHS_MAX}"))),
    }
}

fn real_paths(places: Vec<Place>) -> Vec<String> {
    places.into_iter().map(|place| place.target.path).collect()
}
