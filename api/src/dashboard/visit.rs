//! One request of someone who is signed in.

use std::{ops::Deref, sync::Arc};

use poem::{
    Request, Response,
    http::{Method, Uri},
};
use serde_json::{Value, json};
use trunkline_domain::{Reason, Refusal, access::Permission, quoted, resource::Resource};
use trunkline_entities::{
    Error,
    accounts::sessions,
    db::heavy,
    reports::overview,
    resources::{self, Stored},
};
use trunkline_wire::{operation::Status, resource::collection};

use super::params::Params;
use crate::http::{self, Api, ApiError, Call, Result};

pub struct Visit {
    call: Call,
    api: Arc<Api>,
    pub secret: String,
    pub path: String,
    pub query: Params,
}

impl Visit {
    /// `None` once the session has ended, or its token is revoked.
    pub async fn resume(api: &Arc<Api>, secret: &str, uri: &Uri) -> Result<Option<Self>> {
        let Some((token, caller)) =
            sessions::authenticate(api.app.workflows.engine.store.db(), secret).await?
        else {
            return Ok(None);
        };
        let admission = api.app.limiter.admit(&token, &caller).await?;
        Ok(Some(Self {
            call: Call::of(api.app.clone(), caller, admission),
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

    pub fn no_such_page(&self) -> ApiError {
        Refusal::new(
            Reason::NotFound,
            format!("There is no page {}.", quoted(&self.path)),
        )
        .into()
    }

    /// On the whole installation.
    pub fn may(&self, permission: Permission) -> bool {
        self.require(permission).is_ok()
    }

    pub fn require_own_form(&self, form: &Params) -> Result<()> {
        // Hashed once more, so that the time that the comparison takes tells nothing.
        let digest = |text: &str| self.store().cipher().digest(text.as_bytes());
        if digest(form.get("csrf")) != digest(&self.csrf_token()) {
            let message = "This form is from an earlier sign-in or from another site. Go back, reload, and try again.";
            return Err(Refusal::new(Reason::PermissionDenied, message).into());
        }
        Ok(())
    }

    /// What every page knows of its visitor.
    pub fn to_json(&self) -> Value {
        let mut roles: Vec<_> = self
            .caller
            .grants
            .iter()
            .map(|grant| grant.role.as_str())
            .collect();
        roles.sort();
        roles.dedup();
        json!({
            "subject": self.caller.subject,
            "roles": roles,
            "staff": self.may(Permission::Inspect),
            "operator": self.may(Permission::Operate),
            "repairs": self.may(Permission::Repair),
            "auditor": self.caller.may_somewhere(Permission::Administer),
            "steers": self.caller.may_somewhere(Permission::Steer),
            "csrf": self.csrf_token(),
            "section": self.segments().first(),
            "query": self.query.to_json(),
        })
    }

    /// A resource of any kind that the visitor may see.
    pub async fn resource(&self, id: &str) -> Result<Stored> {
        let stored = resources::get(self.db(), &http::id("resource", id)?).await?;
        http::found(
            "resource",
            id,
            stored.filter(|stored| self.caller.may(Permission::View, stored.resource.target())),
        )
    }

    /// The ids and names of the folders that the visitor may see, by name.
    pub async fn folder_choices(&self) -> Result<Vec<(String, String)>> {
        let mut choices: Vec<_> = overview::folder_names(self.db(), self.folders("").await?)
            .await?
            .into_iter()
            .collect();
        choices.sort_by(|a, b| a.1.cmp(&b.1));
        Ok(choices)
    }

    pub async fn read(&self, target: &str) -> Result<Value> {
        self.send(Method::GET, target, &Value::Null, "").await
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
    pub async fn call_api(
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
            .extension(self.caller.clone());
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

    fn csrf_token(&self) -> String {
        self.store()
            .cipher()
            .digest(format!("csrf {}", self.secret).as_bytes())
    }
}

impl Deref for Visit {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.call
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
    heavy::run_if(bytes.len() > heavy::BYTES, async move {
        Ok(serde_json::from_slice(&bytes)?)
    })
    .await
}
