//! Reads and parses request bodies, within limits of size and time.

use std::{marker::PhantomData, ops::Deref, time::Duration};

use poem::{Request, RequestBody};
use poem_openapi::{
    ApiExtractor, ApiExtractorType, ExtractParamOptions,
    registry::{MetaMediaType, MetaRequest},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    io::AsyncReadExt,
    time::{sleep, timeout},
};
use trunkline_domain::{
    Faults, Reason, Refusal, access::Permission, quoted, resource::Kind, shape::camel_case,
};
use trunkline_service::{
    Context,
    document::Document,
    request::{Parsed, parse_off_thread},
};
use trunkline_wire::resource::{collection, id_field};

use super::{ApiError, Result, document::json_media_type};

const MIB: usize = 1024 * 1024;
pub(crate) const MAX_BODY_BYTES: usize = MIB;
const MAX_UPLOAD_BYTES: usize = 8 * MIB;
/// How long a body may take to arrive.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// A JSON body. Its faults travel with it, and the service function reports them.
pub struct Body<T, const IS_REQUIRED: bool = true>(Parsed<T>);

/// A JSON body that the OpenAPI document lets a client leave out.
pub type OptionalBody<T> = Body<T, false>;

impl<T, const IS_REQUIRED: bool> Deref for Body<T, IS_REQUIRED> {
    type Target = Parsed<T>;

    fn deref(&self) -> &Parsed<T> {
        &self.0
    }
}

/// A large YAML or JSON body that has not been read yet. Parsing one is costly, so reading it
/// requires a permission first.
pub struct Upload<T>(poem::Body, PhantomData<fn() -> T>);

impl<T: DeserializeOwned + JsonSchema + 'static, const IS_REQUIRED: bool> Body<T, IS_REQUIRED> {
    fn parse(bytes: &[u8], path: &str) -> trunkline_service::Result<Self> {
        let text = bytes
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(bytes)
            .trim_ascii();
        // serde_json refuses nesting beyond 128 levels. Its syntax errors quote nothing from the
        // body, so they are safe to show.
        let mut sent = serde_json::from_slice(if text.is_empty() { b"{}" } else { text }).map_err(
            |error| {
                Refusal::field(
                    "body",
                    Reason::MalformedBody,
                    format!("This is not JSON: {error}. Send one JSON object."),
                )
            },
        )?;
        let repeated = take_repeated_id(path, &mut sent);
        let mut body = Parsed::new(sent);
        if let Err((field, description)) = repeated {
            body.faults.add(field, Reason::InvalidValue, description);
        }
        Ok(Self(body))
    }
}

impl<'a, T, const IS_REQUIRED: bool> ApiExtractor<'a> for Body<T, IS_REQUIRED>
where
    T: DeserializeOwned + JsonSchema + 'static,
{
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn request_meta() -> Option<MetaRequest> {
        Some(MetaRequest {
            description: None,
            content: vec![json_media_type::<T>()],
            required: IS_REQUIRED,
        })
    }

    async fn from_request(
        request: &'a Request,
        body: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        let bytes = read_body(body.take().unwrap_or_default(), MAX_BODY_BYTES).await?;
        let path = request.uri().path().to_owned();
        let parsed = parse_off_thread(bytes.len(), move || Self::parse(&bytes, &path)).await;
        Ok(parsed.map_err(ApiError)?)
    }
}

/// Removes the resource's id from a body. Yandex Cloud's request messages also hold the id that
/// goes into the path, so their clients may send it twice. If the two differ, this returns the
/// field and a description of the fault.
fn take_repeated_id(path: &str, sent: &mut Value) -> Result<(), (&'static str, String)> {
    let in_path = |kind: &Kind| {
        let rest = path.strip_prefix(collection(*kind))?.strip_prefix('/')?;
        Some((id_field(*kind), rest.split('/').next()?))
    };
    let Some((field, id)) = Kind::ALL.iter().find_map(in_path) else {
        return Ok(());
    };
    let Value::Object(entries) = sent else {
        return Ok(());
    };
    let mut agrees = true;
    entries.retain(|key, value| {
        let is_the_id = camel_case(key) == field;
        agrees &= !is_the_id || value == id || value == "" || value.is_null();
        !is_the_id
    });
    let description = || {
        format!(
            "This differs from the id in the path, {}. Leave it out.",
            quoted(id)
        )
    };
    if agrees {
        Ok(())
    } else {
        Err((field, description()))
    }
}

impl<'a, T: DeserializeOwned + JsonSchema + 'static> ApiExtractor<'a> for Upload<T> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn request_meta() -> Option<MetaRequest> {
        let yaml = MetaMediaType {
            content_type: "application/yaml",
            ..json_media_type::<T>()
        };
        Some(MetaRequest {
            description: None,
            content: vec![json_media_type::<T>(), yaml],
            required: true,
        })
    }

    async fn from_request(
        _: &'a Request,
        body: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        Ok(Self(body.take().unwrap_or_default(), PhantomData))
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Upload<T> {
    /// Reads and parses the body, if the caller has `permission` on the installation. This check
    /// only spares the work. The service function checks the caller again.
    pub async fn read(self, context: &Context, permission: Permission) -> Result<Document<T>> {
        self.read_checking(context, permission, |_, _| {}).await
    }

    /// Does what `read` does, and also applies the document's own rules, so that one reply has all
    /// its faults.
    pub async fn read_checking(
        self,
        context: &Context,
        permission: Permission,
        check: fn(&T, &mut Faults),
    ) -> Result<Document<T>> {
        if let Err(refusal) = context.require(permission) {
            // The body is read to its end first. Otherwise a client that is still sending would see
            // a broken connection, and not the refusal.
            let _ = timeout(BODY_TIMEOUT, discard(self.0)).await;
            return Err(refusal.into());
        }
        let bytes = read_body(self.0, MAX_UPLOAD_BYTES).await?;

        Ok(Document::parse(bytes, check).await?)
    }
}

/// Reads a body and throws it away. It reads slowly, so that a sender on a fast network cannot keep
/// a core busy.
async fn discard(body: poem::Body) -> std::io::Result<()> {
    let mut reader = body.into_async_read().take(MAX_UPLOAD_BYTES as u64);
    while tokio::io::copy(&mut (&mut reader).take(128 * 1024), &mut tokio::io::sink()).await? > 0 {
        sleep(Duration::from_millis(5)).await;
    }
    Ok(())
}

/// Reads a whole body, and refuses one that is over `limit` bytes or arrives too slowly.
pub(crate) async fn read_body(body: poem::Body, limit: usize) -> Result<Vec<u8>> {
    let refuse =
        |reason, description: String| ApiError::from(Refusal::field("body", reason, description));
    let mut bytes = Vec::new();
    let mut reader = body.into_async_read().take(limit as u64 + 1);
    match timeout(BODY_TIMEOUT, reader.read_to_end(&mut bytes)).await {
        Ok(Ok(length)) if length <= limit => Ok(bytes),
        Ok(Ok(_)) => Err(refuse(
            Reason::TooLarge,
            format!("The body is over {} MiB. Send less at a time.", limit / MIB),
        )),
        _ => Err(refuse(
            Reason::MalformedBody,
            "The body did not arrive whole within 30 s. Send it again.".to_owned(),
        )),
    }
}
