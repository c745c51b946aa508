//! The settings that every host shares: `config.toml` in the state directory.

use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::path::Path;

use serde::Deserialize;
use shoal_wire::mail::TEXT_BYTES_MAX;

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub communication_policy: CommunicationPolicy,
    pub wake_budget: u64,
    pub lease_ttl_ms: u64,
    pub message_limit_bytes: u64,
    pub mailbox_limit_bytes: u64,
    pub history_days: u64,
    pub history_limit_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommunicationPolicy {
    SameProjectEnabled,
    ExplicitOnly,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            communication_policy: CommunicationPolicy::SameProjectEnabled,
            wake_budget: 12,
            lease_ttl_ms: 60_000,
            message_limit_bytes: 64 << 10,
            mailbox_limit_bytes: 10 << 20,
            history_days: 14,
            history_limit_bytes: 1 << 30,
        }
    }
}

impl Config {
    pub fn load(state_dir: &Path) -> Result<Self, String> {
        let path = state_dir.join("config.toml");
        let parsed = match std::fs::read_to_string(&path) {
            Ok(text) => Self::parse(&text),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                return Err(format!("{} is not UTF-8 text; save it as UTF-8", path.display()));
            }
            Err(error) => Err(error.to_string()),
        };
        parsed.map_err(|cause| format!("{}: {cause}; correct or remove that setting", path.display()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let config: Self = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            let index = before.matches('\n').count();
            // What is wrong may be a character that cannot be seen, such as a space that does not break.
            let visible =
                |c: char| if c.is_ascii_graphic() { c.into() } else { c.escape_debug().to_string() };
            let line = String::from_iter(text.lines().nth(index).unwrap_or_default().chars().map(visible));
            format!("line {}, `{:.200}`: {}", index + 1, line.trim(), error.message())
        })?;
        within("wake_budget", config.wake_budget, 0..=1_000_000)?;
        within("lease_ttl_ms", config.lease_ttl_ms, 100..=86_400_000)?;
        within("message_limit_bytes", config.message_limit_bytes, 1..=TEXT_BYTES_MAX as u64)?;
        within("mailbox_limit_bytes", config.mailbox_limit_bytes, 1..=1 << 40)?;
        within("history_days", config.history_days, 1..=36_500)?;
        within("history_limit_bytes", config.history_limit_bytes, 1 << 16..=1 << 50)?;
        Ok(config)
    }
}

fn within(key: &str, value: u64, range: RangeInclusive<u64>) -> Result<(), String> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(format!("`{key} = {value}`: it must be from {} to {}", range.start(), range.end()))
}
