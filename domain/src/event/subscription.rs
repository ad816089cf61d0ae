//! Where events are sent, and how often that is tried.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::EventType;
use crate::{Invalid, Time, peering::Sealed};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Receiver {
    /// The URL is sealed too, because many receivers put a secret in theirs.
    Webhook {
        url: Sealed,
        secret: Sealed,
    },
    Mail(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DeliveryAttempt")]
pub struct Attempt {
    pub time: Time,
    /// Such as `HTTP 204`, or why it failed.
    pub result: String,
}

/// Parses a type of event, or a family of types such as `link.*`.
pub fn read_type_pattern(text: &str) -> Result<String, Invalid> {
    let is_family = text.strip_suffix('*').is_some_and(|start| {
        let mut types = EventType::ALL.iter();
        start.ends_with('.') && types.any(|known| known.as_str().starts_with(start))
    });
    if is_family {
        return Ok(text.to_owned());
    }
    Ok(text.parse::<EventType>()?.to_string())
}

/// The wait after so many failures in a row, or `None` once the delivery is given up. The waits add up
/// to about a day.
pub fn retry_delay(failures: usize) -> Option<Duration> {
    const SECONDS: [u64; 11] = [1, 5, 15, 60, 300, 900, 3600, 7200, 14_400, 28_800, 28_800];
    SECONDS
        .get(failures.saturating_sub(1))
        .copied()
        .map(Duration::from_secs)
}
