//! The first argument of every handler. No route can be reached without a valid token, because none can be written
//! without this.

use std::sync::Arc;

use poem::{Request, RequestBody};
use poem_openapi::{
    ApiExtractor, ApiExtractorType, ExtractParamOptions,
    registry::{MetaParamIn, MetaSchemaRef},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use trunkline_domain::{
    Reason, Refusal,
    access::{Caller, Permission, Target},
    shape::Shape,
};
use trunkline_entities::{Db, Store, accounts::tokens, operations::idempotency};
use trunkline_wire::query::NoParams;
use trunkline_workflows::{Workflows, engine::Engine};

use super::{Admission, Body, Result, document::schema_ref, shape_of};
use crate::App;

pub(crate) const UNKNOWN_TOKEN: &str =
    "This token is unknown, expired or revoked. Ask an admin for a new one.";

/// Who calls, and the query parameters.
pub struct Call<Params = NoParams> {
    pub app: Arc<App>,
    pub caller: Caller,
    pub params: Params,
    idempotency_key: Option<Vec<u8>>,
    /// The method and the path.
    target: String,
    admission: Admission,
}

impl Call {
    pub(crate) fn of(app: Arc<App>, caller: Caller, admission: Admission) -> Self {
        Self {
            app,
            caller,
            params: NoParams {},
            idempotency_key: None,
            target: String::new(),
            admission,
        }
    }
}

impl<Params> Call<Params> {
    pub fn workflows(&self) -> &Workflows {
        &self.app.workflows
    }

    pub fn engine(&self) -> &Engine {
        &self.app.workflows.engine
    }

    pub fn store(&self) -> &Store {
        &self.app.workflows.engine.store
    }

    pub fn db(&self) -> &(impl Db + use<Params>) {
        self.store().db()
    }

    /// Lets the token's next request begin, since this one will only wait from here on.
    pub(crate) fn step_aside(&self) {
        self.admission.step_aside();
    }

    /// Requires a permission on the whole installation.
    pub fn require(&self, permission: Permission) -> Result<()> {
        Ok(self.caller.require(permission, Target::Installation)?)
    }

    pub(crate) fn idempotency_key(&self, body: &[u8]) -> Result<Option<idempotency::Key>> {
        let Some(key) = &self.idempotency_key else {
            return Ok(None);
        };
        if !(1..=255).contains(&key.len()) || !key.iter().all(|byte| (b' '..=b'~').contains(byte)) {
            let description = "Use 1 to 255 printable ASCII characters, such as a UUID.";
            return Err(
                Refusal::field("Idempotency-Key", Reason::InvalidValue, description).into(),
            );
        }
        let request = self
            .store()
            .cipher()
            .digest(&[self.target.as_bytes(), b"\n", body].concat());
        Ok(Some(idempotency::Key {
            subject: self.caller.subject.clone(),
            key: String::from_utf8_lossy(key).into_owned(),
            request,
        }))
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
        let app = request
            .data::<Arc<App>>()
            .ok_or(poem::error::GetDataError("App"))?
            .clone();
        let (caller, admission) = authenticate(&app, request).await?;
        let params = Body::<Params>::new(query(request, shape_of::<Params>())).strict()?;
        let idempotency_key = request
            .headers()
            .get("Idempotency-Key")
            .map(|key| key.as_bytes().to_vec());
        Ok(Self {
            app,
            caller,
            params,
            idempotency_key,
            target: format!("{} {}", request.method(), request.uri().path()),
            admission,
        })
    }
}

pub async fn authenticate(app: &App, request: &Request) -> Result<(Caller, Admission)> {
    // Only the dashboard, calling from inside this process, can attach one. Its page has been admitted already.
    if let Some(signed_in) = request.extensions().get::<Caller>() {
        return Ok((signed_in.clone(), Admission::default()));
    }
    let refuse = |message| Refusal::new(Reason::Unauthenticated, message);
    let header = request
        .header("Authorization")
        .and_then(|header| header.split_once(' '));
    let (_, secret) = header
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| refuse("Send a token in the header `Authorization: Bearer TOKEN`."))?;
    let known = tokens::authenticate(app.workflows.engine.store.db(), secret.trim()).await?;
    let (token, caller) = known.ok_or_else(|| refuse(UNKNOWN_TOKEN))?;
    let admission = app.limiter.admit(&token, &caller).await?;
    Ok((caller, admission))
}

/// The query as an object, to be checked like a body. A mistyped `validateOnly` must never pass unnoticed.
fn query(request: &Request, shape: &Shape) -> Value {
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
            None => drop(entries.insert(
                name,
                if let Some(Shape::List(_)) = shape {
                    vec![value].into()
                } else {
                    value
                },
            )),
        }
    }
    entries.into()
}
