//! One request of someone who is signed in.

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
    api: Arc<Router>,
    pub secret: String,
    pub path: String,
    pub query: Params,
}

impl Visit {
    /// `None` once the session has ended, or its token is revoked.
    pub async fn resume(api: &Arc<Router>, secret: &str, uri: &Uri) -> Result<Option<Self>> {
        let Some(context) = sign_in::with_session(&api.service, secret).await? else {
            return Ok(None);
        };
        Ok(Some(Self {
            context,
            api: api.clone(),
            secret: secret.to_owned(),
            path: uri.path().to_owned(),
            query: Params::parse(uri.query().unwrap_or_default().as_bytes()),
        }))
    }

    /// Those after `/ui`.
    pub fn segments(&self) -> Vec<&str> {
        self.path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .skip(1)
            .collect()
    }

    pub fn no_such_page(&self) -> Error {
        Refusal::new(
            Reason::NotFound,
            format!("There is no page {}.", quoted(&self.path)),
        )
        .into()
    }

    pub fn require_own_form(&self, form: &Params) -> Result<()> {
        if !sign_in::is_csrf_token(self, &self.secret, form.get("csrf")) {
            let message = "This form is from an earlier sign-in or from another site. Go back, reload, and try again.";
            return Err(Refusal::new(Reason::PermissionDenied, message).into());
        }
        Ok(())
    }

    /// What every page knows of its visitor.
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
            "auditor": self.caller().may_somewhere(Permission::Administer),
            "steers": self.caller().may_somewhere(Permission::Steer),
            "csrf": sign_in::csrf_token(self, &self.secret),
            "section": self.segments().first(),
            "query": self.query.to_json(),
        })
    }

    pub async fn post(&self, target: &str) -> Result<Value> {
        self.send(Method::POST, target, &json!({}), "").await
    }

    pub async fn send(
        &self,
        method: Method,
        target: &str,
        body: &Value,
        idempotency_key: &str,
    ) -> Result<Value> {
        json_of(self.call_api(method, target, body, idempotency_key).await?).await
    }

    /// Calls the API inside this process, with the visitor's roles. A refusal is an error.
    async fn call_api(
        &self,
        method: Method,
        target: &str,
        body: &Value,
        idempotency_key: &str,
    ) -> Result<Response> {
        let uri = target.parse().map_err(|_| self.no_such_page())?;
        let mut request = Request::builder()
            .method(method)
            .uri(uri)
            .extension(self.context.clone());
        if !idempotency_key.is_empty() {
            request = request.header("Idempotency-Key", idempotency_key);
        }
        let response = self.api.answer(request.body(body.to_string())).await;
        if response.is_success() {
            return Ok(response);
        }
        let status: Status = serde_json::from_value(json_of(response).await?)?;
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

/// Where the API has a resource.
pub fn route(resource: &Resource) -> String {
    format!("{}/{}", collection(resource.kind()), resource.id)
}

async fn json_of(response: Response) -> Result<Value> {
    let bytes = response
        .into_body()
        .into_bytes()
        .await
        .map_err(|error| Error::internal(error.to_string()))?;
    parse_off_thread(bytes.len(), move || Ok(serde_json::from_slice(&bytes)?)).await
}
