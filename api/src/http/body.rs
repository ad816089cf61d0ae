//! Request bodies.

use std::{
    any::TypeId,
    collections::HashMap,
    marker::PhantomData,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use poem::{Request, RequestBody};
use poem_openapi::{
    ApiExtractor, ApiExtractorType, ExtractParamOptions,
    registry::{MetaMediaType, MetaRequest},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use trunkline_domain::{Faults, Reason, Refusal, shape::Shape};

use super::{ApiError, Result, document::json_of};

pub(crate) const MIB: usize = 1024 * 1024;

/// A JSON body without its faulty parts, and the faults.
pub struct Body<T> {
    /// As it was sent, with its keys sorted.
    pub(crate) sent: Vec<u8>,
    pub(crate) value: Value,
    pub(crate) faults: Faults,
    message: PhantomData<fn() -> T>,
}

/// A body in the inventory file's format: YAML or JSON.
pub struct Document<T>(pub Body<T>);

impl<T: DeserializeOwned + JsonSchema + 'static> Body<T> {
    pub(crate) fn new(sent: Value) -> Self {
        let mut faults = Faults::default();
        let bytes = sent.to_string().into_bytes();
        let value = shape_of::<T>().conform(sent, "", &mut faults).unwrap_or_else(|| Value::Object(Default::default()));
        Self { sent: bytes, value, faults, message: PhantomData }
    }

    /// For a message whose fields all have defaults: it goes on to further checks with its faults.
    pub fn parts(&self) -> Result<(T, Faults)> {
        Ok((typed(&self.value)?, self.faults.clone()))
    }

    /// The message, if it has no fault.
    pub fn strict(&self) -> Result<T> {
        self.faults.clone().into_result()?;
        typed(&self.value)
    }
}

pub(crate) fn typed<T: DeserializeOwned>(value: &Value) -> Result<T> {
    Ok(T::deserialize(value).map_err(|error| Refusal::field("body", Reason::InvalidValue, format!("{error}.")))?)
}

pub fn shape_of<T: JsonSchema + 'static>() -> &'static Shape {
    static SHAPES: LazyLock<Mutex<HashMap<TypeId, &'static Shape>>> = LazyLock::new(Mutex::default);
    let mut shapes = SHAPES.lock().unwrap_or_else(PoisonError::into_inner);
    shapes.entry(TypeId::of::<T>()).or_insert_with(|| Box::leak(Box::new(Shape::of::<T>())))
}

impl<'a, T: DeserializeOwned + JsonSchema + 'static> ApiExtractor<'a> for Body<T> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn request_meta() -> Option<MetaRequest> {
        Some(MetaRequest { description: None, content: vec![json_of::<T>()], required: true })
    }

    async fn from_request(_: &'a Request, body: &mut RequestBody, _: ExtractParamOptions<()>) -> poem::Result<Self> {
        let bytes = read_body(body.take().unwrap_or_default(), MIB).await?;
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        // serde_json refuses nesting beyond 128 levels, and its syntax errors quote nothing.
        let sent = serde_json::from_slice(if text.is_empty() { b"{}" } else { text }).map_err(|error| {
            ApiError::from(Refusal::field(
                "body",
                Reason::MalformedBody,
                format!("This is not JSON: {error}. Send one JSON object."),
            ))
        })?;
        Ok(Self::new(sent))
    }
}

impl<'a, T: DeserializeOwned + JsonSchema + 'static> ApiExtractor<'a> for Document<T> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn request_meta() -> Option<MetaRequest> {
        let yaml = MetaMediaType { content_type: "application/yaml", ..json_of::<T>() };
        Some(MetaRequest { description: None, content: vec![json_of::<T>(), yaml], required: true })
    }

    async fn from_request(_: &'a Request, body: &mut RequestBody, _: ExtractParamOptions<()>) -> poem::Result<Self> {
        let bytes = read_body(body.take().unwrap_or_default(), 8 * MIB).await?;
        let sent = trunkline_wire::yaml::parse(&bytes, shape_of::<T>()).map_err(ApiError::from)?;
        Ok(Self(Body::new(sent)))
    }
}

pub(crate) async fn read_body(body: poem::Body, limit: usize) -> Result<Vec<u8>> {
    let refuse = |reason, description: String| ApiError::from(Refusal::field("body", reason, description));
    let mut bytes = Vec::new();
    let mut reader = body.into_async_read().take(limit as u64 + 1);
    match tokio::time::timeout(Duration::from_secs(30), reader.read_to_end(&mut bytes)).await {
        Ok(Ok(length)) if length <= limit => Ok(bytes),
        Ok(Ok(_)) => {
            Err(refuse(Reason::TooLarge, format!("The body is over {} MiB. Send less at a time.", limit / MIB)))
        }
        _ => Err(refuse(Reason::MalformedBody, "The body did not arrive whole within 30 s. Send it again.".to_owned())),
    }
}
