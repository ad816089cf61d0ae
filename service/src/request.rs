//! A request as a use case gets it: parsed, and with the faults that parsing found.
//!
//! A use case reports those faults only after it has checked the caller's permission, and together
//! with the faults that it finds itself.

use std::{
    any::TypeId,
    collections::HashMap,
    marker::PhantomData,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use trunkline_domain::{Faults, Reason, Refusal, shape::Shape};
use trunkline_entities::db::heavy;
use trunkline_wire::query::WaitQuery;

use crate::Result;

/// A request's message with its faulty parts left out, together with the faults that describe them.
pub struct Parsed<T> {
    /// The JSON as it was sent, with its keys sorted.
    pub(crate) sent: Vec<u8>,
    /// The JSON without its faulty parts.
    pub(crate) value: Value,
    pub faults: Faults,
    message: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + JsonSchema + 'static> Parsed<T> {
    /// Checks JSON against the message's schema, and notes every fault.
    pub fn new(sent: Value) -> Self {
        let mut faults = Faults::default();
        let bytes = sent.to_string().into_bytes();
        let value = shape_of::<T>()
            .conform(sent, "", &mut faults)
            .unwrap_or_else(|| Value::Object(Default::default()));
        Self {
            sent: bytes,
            value,
            faults,
            message: PhantomData,
        }
    }

    /// Returns the message and its faults so far, so that further checks can add theirs. Every
    /// field of the message must have a default, because the faulty ones are missing.
    pub(crate) fn parts(&self) -> Result<(T, Faults)> {
        Ok((typed(&self.value)?, self.faults.clone()))
    }

    /// Returns the message, and refuses the request if parsing found any fault.
    pub fn strict(&self) -> Result<T> {
        self.faults.clone().into_result()?;
        typed(&self.value)
    }
}

/// Runs `parse`, which handles `byte_count` bytes of JSON. A large input is parsed off the async
/// threads.
pub async fn parse_off_thread<T: Send + 'static>(
    byte_count: usize,
    parse: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    heavy::run_if(byte_count > heavy::BYTES_THRESHOLD, async move { parse() }).await
}

/// Deserializes a message, and reports a failure as a fault of the body.
pub(crate) fn typed<T: DeserializeOwned>(value: &Value) -> Result<T> {
    Ok(T::deserialize(value)
        .map_err(|error| Refusal::field("body", Reason::InvalidValue, format!("{error}.")))?)
}

/// Returns the shape that JSON is checked against for a message. Each shape is built once.
pub fn shape_of<T: JsonSchema + 'static>() -> &'static Shape {
    static SHAPES: LazyLock<Mutex<HashMap<TypeId, &'static Shape>>> = LazyLock::new(Mutex::default);
    let mut shapes = SHAPES.lock().unwrap_or_else(PoisonError::into_inner);
    shapes
        .entry(TypeId::of::<T>())
        .or_insert_with(|| Box::leak(Box::new(Shape::of::<T>())))
}

/// Parses an id from a path. A malformed id names nothing, so it is reported as not found.
pub fn parse_id<T: std::str::FromStr>(what: &str, text: &str) -> Result<T> {
    Ok(text.parse().map_err(|_| Refusal::not_found(what, text))?)
}

/// Returns the value, or refuses the request because there is no such `what`.
pub fn or_not_found<T>(what: &str, id: &str, value: Option<T>) -> Result<T> {
    Ok(value.ok_or_else(|| Refusal::not_found(what, id))?)
}

/// Returns how long a long poll may be held, which is 30 s by default and 5 minutes at most.
pub(crate) fn timeout(params: &WaitQuery) -> Result<Duration> {
    read_timeout(&params.timeout, Duration::from_secs(30))
}

/// Parses the parameter `timeout`. Anything over 5 minutes counts as 5 minutes.
pub(crate) fn read_timeout(text: &str, default: Duration) -> Result<Duration> {
    let timeout = match text {
        "" => Some(default),
        text => humantime::parse_duration(text)
            .ok()
            .or_else(|| Duration::try_from_secs_f64(text.parse().ok()?).ok()),
    };
    let refuse = || {
        Refusal::field(
            "timeout",
            Reason::InvalidValue,
            "This is not a length of time. Write one like 500ms or 30s.",
        )
    };
    Ok(timeout.ok_or_else(refuse)?.min(Duration::from_secs(300)))
}
