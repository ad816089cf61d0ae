//! The messages in an error's `details`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};
use trunkline_domain::{Fault, Reason, Refusal};

use crate::any::{self, Form};

const ERROR_INFO: &str = "google.rpc.ErrorInfo";
const BAD_REQUEST: &str = "google.rpc.BadRequest";

/// Stands for one item of `details` in the OpenAPI document.
pub(crate) enum ErrorDetail {}

/// Why a request or an operation failed.
#[derive(Serialize, JsonSchema)]
struct ErrorInfo {
    /// A stable name such as `NOT_FOUND`. Later releases add more.
    // A client that was generated with a list of reasons would fail to parse a newer one.
    #[schemars(with = "String")]
    reason: Reason,
    /// Always `trunkline`.
    domain: &'static str,
}

/// Every faulty field of a request.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct BadRequest<'a> {
    field_violations: Vec<FieldViolation<'a>>,
}

/// What is wrong with one field of a request.
#[derive(Serialize, JsonSchema)]
struct FieldViolation<'a> {
    /// Its path, such as `ipv4Peering.peerIp`.
    field: &'a str,
    /// A stable name such as `ADDRESS_OUTSIDE_SUBNET`. Later releases add more.
    #[schemars(with = "String")]
    reason: Reason,
    description: &'a str,
    /// The field's line in a file that was sent, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    /// The field's column in that line, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<usize>,
}

/// Returns the refusal's reason, and then its faults if it has any.
pub(crate) fn details_of(refusal: &Refusal) -> Vec<Value> {
    let info = ErrorInfo {
        reason: refusal.reason,
        domain: "trunkline",
    };
    let mut details = vec![any::pack(ERROR_INFO, json!(info)).into()];
    if !refusal.faults.is_empty() {
        let field_violations = refusal.faults.iter().map(Into::into).collect();
        let faults = BadRequest { field_violations };
        details.push(any::pack(BAD_REQUEST, json!(faults)).into());
    }
    details
}

impl JsonSchema for ErrorDetail {
    fn schema_name() -> Cow<'static, str> {
        "ErrorDetail".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let forms = vec![
            form::<ErrorInfo>(generator, ERROR_INFO),
            form::<BadRequest>(generator, BAD_REQUEST),
        ];
        any::one_of(generator, forms)
    }
}

impl<'a> From<&'a Fault> for FieldViolation<'a> {
    fn from(fault: &'a Fault) -> Self {
        let Fault {
            field,
            reason,
            description,
            line,
            column,
        } = fault;
        Self {
            field,
            reason: *reason,
            description,
            line: *line,
            column: *column,
        }
    }
}

fn form<Detail: JsonSchema>(generator: &mut SchemaGenerator, type_name: &str) -> Form {
    Form {
        schema_name: Detail::schema_name().into_owned(),
        type_name: type_name.to_owned(),
        base: None,
        fields: Detail::json_schema(generator),
    }
}
