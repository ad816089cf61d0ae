//! Sends the provider's requests to the API, and waits for their operations.

use std::{env, time::Duration};

use serde_json::Value as Json;
use trunkline_client::{Client, Method, Request};
use trunkline_domain::Reason;
use trunkline_tls::Trust;
use trunkline_wire::operation::{Operation, OperationList};

use crate::{
    diagnostic::{Diagnostic, Result, has_reason},
    schema::{Attribute, Kind, Presence, Schema},
    value::Value,
};

const DEFAULT_TIMEOUT: &str = "30m";
/// How long the server holds one request while a resource is busy. The request is then sent again.
const BUSY_WAIT: Duration = Duration::from_secs(60);

pub struct Api {
    pub client: Client,
    /// How long the apply of one resource may take.
    pub timeout: Duration,
}

/// A request that changes something.
pub struct Order {
    pub method: Method,
    pub path: String,
    pub body: Json,
    /// The attribute to blame for any fault, if the request's fields are not the resource's own.
    pub attribute: Option<&'static str>,
}

impl Order {
    pub fn new(method: Method, path: impl Into<String>, body: Json) -> Self {
        Self {
            method,
            path: path.into(),
            body,
            attribute: None,
        }
    }

    pub fn blaming(self, attribute: &'static str) -> Self {
        Self {
            attribute: Some(attribute),
            ..self
        }
    }

    fn explain(&self, error: trunkline_client::Error) -> Vec<Diagnostic> {
        let mut diagnostics = Diagnostic::from_api(error);
        for diagnostic in &mut diagnostics {
            if let Some(attribute) = self.attribute {
                attribute.clone_into(&mut diagnostic.attribute);
            }
        }
        diagnostics
    }
}

impl Api {
    /// The attributes of the `provider` block.
    pub fn settings() -> Schema {
        let optional = |name, description| Attribute::text(name, Presence::Optional, description);
        Schema::default()
            .described("Orders dedicated cloud interconnects from Trunkline.")
            .and(optional("api", "The API's addresses, separated by commas. The default is `TRUNKLINE_API`."))
            .and(optional("token", "The default is `TRUNKLINE_TOKEN`.").sensitive())
            .and(optional("ca_file", "The authorities to trust. The default is `TRUNKLINE_CA_FILE`, or else the system's."))
            .and(optional("timeout", "How long the change of one resource may take. The default is `30m`."))
            .and(Attribute::new(
                "allow_plain_http",
                Kind::Flag,
                Presence::Optional,
                "Lets the token go unencrypted to another machine. The default is `TRUNKLINE_ALLOW_PLAIN_HTTP`.",
            ))
    }

    pub async fn connect(settings: &Value) -> Result<Self> {
        let invalid =
            |name: &str, detail: String| Diagnostic::error("Invalid setting", detail).at(name);
        let variable_of = |name: &str| format!("TRUNKLINE_{}", name.to_uppercase());
        let setting = |name: &str| {
            let given = settings[name].as_text().map(str::to_owned);
            given
                .or_else(|| env::var(variable_of(name)).ok())
                .filter(|text| !text.is_empty())
        };
        let required = |name: &str| {
            let advice = format!(
                "Set {}, or `{name}` in the provider block.",
                variable_of(name)
            );
            setting(name).ok_or_else(|| Diagnostic::error("Missing setting", advice).at(name))
        };
        let trust = match setting("ca_file") {
            Some(path) => Trust::read(&path).map_err(|error| invalid("ca_file", error))?,
            None => Trust::default(),
        };
        let allows_plain_http = match settings["allow_plain_http"] {
            Value::Flag(flag) => flag,
            _ => setting("allow_plain_http").is_some_and(|text| text == "true"),
        };
        let timeout = settings["timeout"].as_text().unwrap_or(DEFAULT_TIMEOUT);
        let timeout =
            trunkline_runtime::duration(timeout).map_err(|error| invalid("timeout", error))?;
        let trust = trust.allowing_plain_http(allows_plain_http);
        let client = Client::with_trust(&trust, required("api")?.split(','), &required("token")?)
            .map_err(|error| invalid("api", as_attributes(&error.to_string())))?;

        // An address with a wrong path would answer "not found" to every read, and Terraform would
        // then forget all its resources.
        let impatient = client.with_timeouts(Duration::from_secs(20), Duration::from_secs(5));
        if let Err(error) = impatient.get::<Json>("/admin/v1/me").await {
            let name = match error.reason() {
                Some(Reason::Unauthenticated) => "token",
                _ => "api",
            };
            let detail = as_attributes(&error.to_string());
            return Err(Diagnostic::error("Cannot use Trunkline's API", detail)
                .at(name)
                .into());
        }
        Ok(Self { client, timeout })
    }

    /// Reads a message. It returns `None` for something that does not exist.
    pub async fn find(&self, path: &str) -> Result<Option<Json>> {
        match self.client.get(path).await {
            Err(error) if error.reason() == Some(Reason::NotFound) => Ok(None),
            reply => reply.map(Some).map_err(Diagnostic::from_api),
        }
    }

    pub async fn get(&self, path: &str) -> Result<Json> {
        self.client.get(path).await.map_err(Diagnostic::from_api)
    }

    /// Returns the items in the field `field` of every page of a list.
    pub async fn list(
        &self,
        path: &str,
        query: &[(&'static str, &str)],
        field: &str,
    ) -> Result<Vec<Json>> {
        let mut items = Vec::new();
        let mut page_token = String::new();
        loop {
            let mut request = self
                .client
                .request(Method::GET, path)
                .query("pageToken", &page_token);
            for (name, value) in query {
                request = request.query(name, value);
            }
            let page: Json = request.send().await.map_err(Diagnostic::from_api)?;
            items.extend(page[field].as_array().into_iter().flatten().cloned());
            match page["nextPageToken"].as_str() {
                Some(next) => next.clone_into(&mut page_token),
                None => return Ok(items),
            }
        }
    }

    /// Runs an order's checks, and stores nothing.
    pub async fn dry_run(&self, order: &Order) -> Result<Operation> {
        let request = self.request(order).query("validateOnly", true);
        request.send().await.map_err(|error| order.explain(error))
    }

    /// Places an order, and returns when it has succeeded.
    pub async fn run(&self, order: &Order) -> Result<Operation> {
        let operation = self.place(order, None).await?;
        self.finish(order, operation).await
    }

    /// Places an order as soon as no other operation holds what it needs.
    pub async fn place(&self, order: &Order, idempotency_key: Option<&str>) -> Result<Operation> {
        loop {
            let mut request = self
                .request(order)
                .query("whenBusy", "wait")
                .long_poll(BUSY_WAIT);
            if let Some(key) = idempotency_key {
                request = request.idempotency_key(key);
            }
            match request.send().await.map_err(|error| order.explain(error)) {
                Err(refusal) if has_reason(&refusal, Reason::ResourceBusy) => {}
                answer => return answer,
            }
        }
    }

    pub async fn finish(&self, order: &Order, operation: Operation) -> Result<Operation> {
        self.client
            .finish(operation)
            .await
            .map_err(|error| order.explain(error))
    }

    /// Waits until a resource has no unfinished operation, such as one that a killed apply left.
    pub async fn settle(&self, id: &str) -> Result<()> {
        let request = self.client.request(Method::GET, "/operations");
        let request = request.query("resourceId", id).query("done", false);
        let unfinished: OperationList = request.send().await.map_err(Diagnostic::from_api)?;
        for mut operation in unfinished.operations {
            while !operation.done {
                let waited = self.client.wait(&operation.id, BUSY_WAIT).await;
                operation = waited.map_err(Diagnostic::from_api)?;
            }
        }
        Ok(())
    }

    fn request(&self, order: &Order) -> Request<'_> {
        let request = self.client.request(order.method.clone(), &order.path);
        if order.body.is_null() {
            request
        } else {
            request.json(&order.body)
        }
    }
}

/// Returns an id for use in a URL's path. Text that is no id could otherwise name another route.
pub fn path_segment<'a>(id: &'a str, attribute: &str) -> Result<&'a str> {
    if !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Ok(id);
    }
    let detail = format!("{id:?} is not an id. An id has only letters and digits.");
    Err(Diagnostic::error("Invalid id", detail).at(attribute).into())
}

/// The client's advice names the command line's flags, for which the provider has attributes.
fn as_attributes(message: &str) -> String {
    message
        .replace("--api: ", "")
        .replace("--ca-file", "ca_file")
        .replace("--allow-plain-http", "allow_plain_http")
}
