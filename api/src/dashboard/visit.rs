//! Holds one request of a signed-in visitor, and calls the REST routes in that visitor's name.

use std::{ops::Deref, sync::Arc};

use poem::{
    Request, Response,
    http::{Method, Uri},
};
use serde_json::{Value, json};
use trunkline_domain::{Reason, Refusal, access::Permission, quoted, resource::Resource};
use trunkline_service::{Context, Error, Result, accounts::sign_in, request::parse_off_thread};
use trunkline_wire::{operation::Status, resource::collection};

use super::params::Params;
use crate::http::Router;

pub struct Visit {
    context: Context,
    router: Arc<Router>,
    /// The secret in the session's cookie.
    pub secret: String,
    pub path: String,
    pub query: Params,
}

/// The headers that guard a change. An empty one is not sent.
#[derive(Clone, Copy, Default)]
pub struct Guards<'a> {
    pub idempotency_key: &'a str,
    pub if_match: &'a str,
}

impl Visit {
    /// Authenticates a session. Returns `None` once the session has ended or its token is revoked.
    pub async fn resume(router: &Arc<Router>, secret: &str, uri: &Uri) -> Result<Option<Self>> {
        let Some(context) = sign_in::with_session(&router.service, secret).await? else {
            return Ok(None);
        };
        Ok(Some(Self {
            context,
            router: router.clone(),
            secret: secret.to_owned(),
            path: uri.path().to_owned(),
            query: Params::of_query(uri),
        }))
    }

    /// Returns the path's segments after `/ui`.
    pub fn segments(&self) -> Vec<&str> {
        self.path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .skip(1)
            .collect()
    }

    /// Returns the path and the query.
    pub fn address(&self) -> String {
        match self.query.encode().as_str() {
            "" => self.path.clone(),
            query => format!("{}?{query}", self.path),
        }
    }

    pub fn no_such_page(&self) -> Error {
        Refusal::new(
            Reason::NotFound,
            format!("There is no page {}.", quoted(&self.path)),
        )
        .into()
    }

    /// Refuses a form that lacks this session's CSRF token.
    pub fn require_own_form(&self, form: &Params) -> Result<()> {
        if !sign_in::is_csrf_token(self, &self.secret, form.get("csrf")) {
            let message = "This form is from an earlier sign-in or from another site, so nothing was changed. Check it, and send it again.";
            return Err(Refusal::new(Reason::PermissionDenied, message).into());
        }
        Ok(())
    }

    /// Returns what every template knows about the visitor, under the name `me`.
    pub fn to_json(&self) -> Value {
        let mut roles: Vec<_> = self
            .caller()
            .grants
            .iter()
            .map(|grant| grant.role.as_str())
            .collect();
        roles.sort();
        roles.dedup();
        json!({
            "subject": self.caller().subject,
            "roles": roles,
            "staff": self.may(Permission::Inspect),
            "operator": self.may(Permission::Operate),
            "repairs": self.may(Permission::Repair),
            "admin": self.may(Permission::Administer),
            "accounts": self.may(Permission::Inspect) || self.caller().may_somewhere(Permission::Administer),
            "auditor": self.caller().may_somewhere(Permission::Administer),
            "steers": self.caller().may_somewhere(Permission::ControlOperations),
            "sells": self.caller().may_somewhere(Permission::Sell),
            "edits": self.caller().may_somewhere(Permission::Edit),
            "csrf": sign_in::csrf_token(self, &self.secret),
            "section": self.segments().first(),
            "query": self.query.to_json(),
        })
    }

    /// Posts an empty body to a REST route, and returns the reply.
    pub async fn post(&self, target: &str) -> Result<Value> {
        self.send(Method::POST, target, &json!({}), Guards::default())
            .await
    }

    /// Calls a REST route, and returns the reply.
    pub async fn send(
        &self,
        method: Method,
        target: &str,
        body: &Value,
        guards: Guards<'_>,
    ) -> Result<Value> {
        read_json(self.call_api(method, target, body, guards).await?).await
    }

    /// Calls a REST route inside this process, with the visitor's roles. A refusal becomes an
    /// error.
    async fn call_api(
        &self,
        method: Method,
        target: &str,
        body: &Value,
        guards: Guards<'_>,
    ) -> Result<Response> {
        let uri = target.parse().map_err(|_| self.no_such_page())?;
        let mut request = Request::builder()
            .method(method)
            .uri(uri)
            .extension(self.context.clone());
        let headers = [
            ("Idempotency-Key", guards.idempotency_key),
            ("If-Match", guards.if_match),
        ];
        for (name, value) in headers.into_iter().filter(|(_, value)| !value.is_empty()) {
            request = request.header(name, value);
        }
        // A text is a whole document.
        let body = body
            .as_str()
            .map_or_else(|| body.to_string(), str::to_owned);
        let response = self.router.answer(request.body(body)).await;
        if response.is_success() {
            return Ok(response);
        }
        let status: Status = serde_json::from_value(read_json(response).await?)?;
        let reason = status.reason().unwrap_or(Reason::Internal);
        let faults = status.faults();
        Err(Refusal {
            reason,
            faults,
            message: status.message,
        }
        .into())
    }
}

impl Deref for Visit {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

/// Returns a resource's path in the REST API.
pub fn route(resource: &Resource) -> String {
    format!("{}/{}", collection(resource.kind()), resource.id)
}

async fn read_json(response: Response) -> Result<Value> {
    let bytes = response
        .into_body()
        .into_bytes()
        .await
        .map_err(|error| Error::internal(error.to_string()))?;
    parse_off_thread(bytes.len(), move || Ok(serde_json::from_slice(&bytes)?)).await
}
