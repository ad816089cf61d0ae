//! Converts a service function's result to an HTTP reply, and describes replies for the OpenAPI
//! document.

use poem::{IntoResponse, Response, http::StatusCode};
use poem_openapi::{
    ApiResponse,
    registry::{
        MetaHeader, MetaMediaType, MetaResponse, MetaResponses, MetaSchema, MetaSchemaRef, Registry,
    },
};
use schemars::JsonSchema;
use serde::Serialize;
use trunkline_domain::{Reason, Refusal};
use trunkline_service::{Error, billing::csv_export::CsvFile, etag::Tagged};
use trunkline_wire::operation::Status;

use super::document::json_media_type;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;
pub type Reply<T> = Result<Json<T>>;
pub type TaggedReply<T> = Result<TaggedJson<T>>;

pub struct Json<T>(pub T);

/// A message with an `ETag` header.
pub struct TaggedJson<T>(pub Tagged<T>);

/// A file to download.
pub struct Csv(pub CsvFile);

#[derive(Debug)]
pub struct ApiError(pub Error);

impl<T: Serialize + Send> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        match serde_json::to_vec(&self.0) {
            Ok(body) => Response::builder()
                .content_type("application/json")
                .body(body),
            Err(error) => ApiError(error.into()).into_response(),
        }
    }
}

impl<T: JsonSchema> ApiResponse for Json<T> {
    fn meta() -> MetaResponses {
        responses(json_media_type::<T>(), "Success.", Some(200))
    }

    fn register(_: &mut Registry) {}
}

impl<T: Serialize + Send> IntoResponse for TaggedJson<T> {
    fn into_response(self) -> Response {
        Json(self.0.message)
            .with_header("ETag", self.0.etag)
            .into_response()
    }
}

impl<T: JsonSchema> ApiResponse for TaggedJson<T> {
    fn meta() -> MetaResponses {
        let mut meta = Json::<T>::meta();
        meta.responses[0].headers.push(MetaHeader {
            name: "ETag".to_owned(),
            description: Some("Send it as `If-Match` with a change.".to_owned()),
            required: true,
            deprecated: false,
            schema: MetaSchemaRef::Inline(Box::new(MetaSchema::new("string"))),
        });
        meta
    }

    fn register(_: &mut Registry) {}
}

impl IntoResponse for Csv {
    fn into_response(self) -> Response {
        let disposition = format!("attachment; filename=\"{}\"", self.0.file_name);
        Response::builder()
            .content_type("text/csv; charset=utf-8")
            .header("Content-Disposition", disposition)
            .body(self.0.bytes)
    }
}

impl ApiResponse for Csv {
    fn meta() -> MetaResponses {
        let schema = MetaSchemaRef::Inline(Box::new(MetaSchema::new("string")));
        responses(
            MetaMediaType {
                content_type: "text/csv",
                schema,
            },
            "Success.",
            Some(200),
        )
    }

    fn register(_: &mut Registry) {}
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let refusal = self.0.into_refusal();
        let reply = Json(Status::from(&refusal)).with_status(status_of(&refusal));
        match refusal.reason {
            Reason::Unauthenticated => reply
                .with_header("WWW-Authenticate", "Bearer")
                .into_response(),
            Reason::RateLimited | Reason::Unavailable => {
                reply.with_header("Retry-After", "1").into_response()
            }
            _ => reply.into_response(),
        }
    }
}

impl ApiResponse for ApiError {
    fn meta() -> MetaResponses {
        responses(
            json_media_type::<Status>(),
            "An error. The HTTP status follows from its code.",
            None,
        )
    }

    fn register(_: &mut Registry) {}
}

impl From<ApiError> for poem::Error {
    fn from(error: ApiError) -> Self {
        Self::from_response(error.into_response())
    }
}

impl<E: Into<Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

pub(crate) fn status_of(refusal: &Refusal) -> StatusCode {
    StatusCode::from_u16(refusal.reason.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

fn responses(
    content: MetaMediaType,
    description: &'static str,
    status: Option<u16>,
) -> MetaResponses {
    let response = MetaResponse {
        description,
        status,
        status_range: None,
        content: vec![content],
        headers: Vec::new(),
    };
    MetaResponses {
        responses: vec![response],
    }
}
