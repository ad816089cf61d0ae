//! Extracts the caller and the query parameters. Every service function takes a context, and a
//! handler gets one only from `Call`, so no route can do anything without a valid token.

use std::{ops::Deref, sync::Arc};

use poem::{Request, RequestBody, http::header};
use poem_openapi::{
    ApiExtractor, ApiExtractorType, ExtractParamOptions,
    registry::{MetaParamIn, MetaSchemaRef},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use trunkline_domain::{Reason, Refusal, shape::Shape};
use trunkline_service::{
    Context, OrderContext, Service,
    accounts::sign_in,
    request::{Parsed, shape_of},
};
use trunkline_wire::query::{MutationQuery, NoParams};

use super::{ApiError, Result, document::schema_ref};

/// The authenticated caller, and the request's query parameters.
pub struct Call<Params = NoParams> {
    context: Context,
    pub params: Params,
    idempotency_key: Option<Vec<u8>>,
    /// The method and the path.
    route: String,
}

impl<Params> Deref for Call<Params> {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Call<MutationQuery> {
    /// Returns the context for a service function that orders a change.
    pub fn into_order(self) -> OrderContext {
        OrderContext {
            context: self.context,
            validate_only: self.params.validate_only,
            when_busy: self.params.when_busy,
            timeout: self.params.timeout,
            idempotency_key: self.idempotency_key,
            route: self.route,
        }
    }
}

impl<'a, Params: DeserializeOwned + JsonSchema + Send + 'static> ApiExtractor<'a> for Call<Params> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::Parameter];
    type ParamType = ();
    type ParamRawType = ();

    fn param_in() -> Option<MetaParamIn> {
        Some(MetaParamIn::Query)
    }

    fn param_schema_ref() -> Option<MetaSchemaRef> {
        Some(schema_ref::<Params>())
    }

    async fn from_request(
        request: &'a Request,
        _: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        let service = request
            .data::<Arc<Service>>()
            .ok_or(poem::error::GetDataError("Service"))?;
        let if_match = request
            .headers()
            .get(header::IF_MATCH)
            .map(|tags| String::from_utf8_lossy(tags.as_bytes()).into_owned());
        let context = authenticate(service, request).await?;
        let params = Parsed::<Params>::new(query_as_json(request, shape_of::<Params>()))
            .strict()
            .map_err(ApiError)?;
        let idempotency_key = request
            .headers()
            .get("Idempotency-Key")
            .map(|key| key.as_bytes().to_vec());
        Ok(Self {
            context: context.with_if_match(if_match),
            params,
            idempotency_key,
            route: format!("{} {}", request.method(), request.uri().path()),
        })
    }
}

/// Returns the context of the request's bearer token, or of the dashboard's visitor.
pub async fn authenticate(service: &Arc<Service>, request: &Request) -> Result<Context> {
    // Only the dashboard, which calls from inside this process, can attach a context. The limiter
    // has already admitted the visitor's request.
    if let Some(signed_in) = request.extensions().get::<Context>() {
        return Ok(signed_in.clone());
    }
    let refuse = |message| Refusal::new(Reason::Unauthenticated, message);
    let header = request
        .header("Authorization")
        .and_then(|header| header.split_once(' '));
    let (_, secret) = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| refuse("Send a token in the header `Authorization: Bearer TOKEN`."))?;
    Ok(sign_in::with_token(service, secret).await?)
}

/// Converts the query to a JSON object, so that it is checked like a body. A mistyped
/// `validateOnly` must never pass unnoticed.
fn query_as_json(request: &Request, shape: &Shape) -> Value {
    let pairs: Vec<(String, String)> =
        serde_urlencoded::from_str(request.uri().query().unwrap_or_default()).unwrap_or_default();
    let mut entries = Map::new();
    for (name, text) in pairs {
        let shape = shape.field(&name).map(|field| &field.shape);
        let value = match shape {
            Some(Shape::Flag) => text
                .to_lowercase()
                .parse::<bool>()
                .map_or(text.into(), Value::from),
            _ => text.into(),
        };
        match entries.get_mut(&name) {
            Some(Value::Array(values)) => values.push(value),
            Some(first) => *first = vec![first.take(), value].into(),
            None => {
                let is_list = matches!(shape, Some(Shape::List(_)));
                let value = if is_list { vec![value].into() } else { value };
                entries.insert(name, value);
            }
        }
    }
    entries.into()
}
