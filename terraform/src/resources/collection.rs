//! Creates, reads, updates and deletes a resource of any of the API's collections. `Rules` holds
//! what is particular to one of them.

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use trunkline_client::Method;
use trunkline_domain::{Reason, resource::Kind, shape::camel_case};
use trunkline_wire::resource::collection;

use super::{Change, ResourceType};
use crate::{
    api::{Api, Order, path_segment},
    diagnostic::{Diagnostic, Result, has_reason},
    ledger::Ledger,
    schema::{Attribute, Presence, Schema},
    state::{self, is_within},
    value::Value,
};

pub struct Collection<R> {
    pub kind: Kind,
    pub schema: Schema,
    /// A change of one of these replaces the resource.
    pub immutable: &'static [&'static str],
    pub rules: R,
}

/// An update of one resource, which is being turned into orders.
pub struct Update<'a> {
    /// The resource's URL path.
    pub path: String,
    pub prior: &'a Value,
    pub planned: &'a Value,
    /// The paths of the changed attributes that no order covers yet.
    pub changed: Vec<String>,
    /// The orders that go before the `PATCH`, and those that go after it.
    pub first: Vec<Order>,
    pub last: Vec<Order>,
}

/// Most methods are those of `ResourceType`.
#[async_trait]
pub trait Rules: Send + Sync {
    fn validate(&self, _config: &Value) -> Vec<Diagnostic> {
        Vec::new()
    }

    fn plan_update(
        &self,
        _schema: &Schema,
        _prior: &Value,
        _planned: &mut Value,
    ) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Returns the prior and the planned state with the write-only values in their fields.
    fn with_secrets(&self, change: Change) -> (Value, Value) {
        (change.prior.clone(), change.planned.clone())
    }

    /// Returns the order that creates a resource, given the one that most collections take.
    fn creation(&self, usual: Order, _planned: &Value) -> Result<Order> {
        Ok(usual)
    }

    /// Takes the changes that `PATCH` cannot make out of the update, and adds orders for them.
    fn use_own_methods(&self, _update: &mut Update) {}

    /// Adds to a message the fields that the state has and a reply lacks.
    fn complete_message(&self, message: Json) -> Json {
        message
    }

    /// Corrects a refreshed state where the message alone does not tell the truth.
    async fn finish_read(&self, _api: &Api, _path: &str, _prior: &Value, _state: &mut Value) {}

    async fn identify(&self, _api: &Api, import_id: &str) -> Result<Json> {
        Ok(json!({"id": import_id}))
    }
}

impl Rules for () {}

/// Returns the schema of a collection's message, with the rules for the fields that all share.
pub fn schema_of<Message: schemars::JsonSchema>() -> Schema {
    let name = "A letter and then up to 62 letters, digits, `-` and `_`. It is unique in the folder, \
                and lets an apply find what an interrupted one has made.";
    Schema::of::<Message>()
        .without("pinned")
        .and(Attribute::text("name", Presence::Required, name))
        .and(Attribute::text(
            "folder_id",
            Presence::Required,
            "A change moves the resource.",
        ))
}

impl Update<'_> {
    /// Returns whether an attribute has changed, and leaves that change to the caller.
    pub fn take(&mut self, attribute: &str) -> bool {
        let count = self.changed.len();
        self.changed.retain(|path| !is_within(path, attribute));
        self.changed.len() < count
    }

    /// Returns an order for a method such as `:move`.
    pub fn method(&self, verb: &str, body: Json) -> Order {
        Order::new(Method::POST, format!("{}:{verb}", self.path), body)
    }
}

#[async_trait]
impl<R: Rules> ResourceType for Collection<R> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let mut faults = self.rules.validate(config);
        if config["name"].as_text() == Some("") {
            let detail = "Give a name. An apply finds by it what an interrupted one has made.";
            faults.push(Diagnostic::error("The name is empty", detail).at("name"));
        }
        faults
    }

    fn identity(&self, config: &Value) -> Option<String> {
        // A connection that names no folder is in its trunk's.
        let parent = match &config["folder_id"] {
            Value::Null => &config["trunk_connection_id"],
            folder => folder,
        };
        Some(format!(
            "named {} in {}",
            config["name"].as_text()?,
            parent.as_text()?
        ))
    }

    fn replacing(&self, prior: &Value, planned: &Value) -> Vec<String> {
        let changed = state::changed_paths(&self.schema, prior, planned);
        let is_changed = |name: &&&str| changed.iter().any(|path| is_within(path, name));
        self.immutable
            .iter()
            .filter(is_changed)
            .map(ToString::to_string)
            .collect()
    }

    fn plan_update(&self, prior: &Value, planned: &mut Value) -> Vec<Diagnostic> {
        self.rules.plan_update(&self.schema, prior, planned)
    }

    fn orders(&self, change: Change) -> Result<Vec<Order>> {
        if change.prior.is_null() {
            return Ok(vec![self.creation(change)?]);
        }
        let (prior, planned) = self.rules.with_secrets(change);
        let changed = state::changed_paths(&self.schema, &prior, &planned);
        self.update_orders(&prior, &planned, changed)
    }

    /// The idempotency key follows from the resource's identity, so the run after a killed one
    /// gets the first run's operation. A key that belongs to another request, to a failure or to a
    /// resource that is gone is passed over for the next in its series.
    async fn create(&self, api: &Api, ledger: &Ledger, change: Change<'_>) -> Result<Json> {
        let order = self.creation(change)?;
        let identity = format!(
            "{} {}",
            order.path,
            self.identity(change.config).unwrap_or_default()
        );
        let series = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(identity));
        let mut number = 0;
        loop {
            number += 1;
            let key = format!("terraform-{series}-{number}");
            let operation = match api.place(&order, Some(&key)).await {
                Err(refusal) if has_reason(&refusal, Reason::IdempotencyKeyReused) => continue,
                Ok(operation) if operation.error.is_some() => {
                    api.settle(operation.resource_id()).await?;
                    continue;
                }
                placed => api.finish(&order, placed?).await?,
            };
            let id = operation.resource_id();
            let mut entry = ledger.lock(id).await;
            api.settle(id).await?;
            let message = api.find(&self.path_of(id)?).await?;
            if let Some(message) =
                message.filter(|message| is_still_as_named(message, change.config))
            {
                entry.is_created = true;
                return Ok(self.rules.complete_message(message));
            }
        }
    }

    async fn read(&self, api: &Api, prior: &Value) -> Result<Value> {
        let path = self.path_of(prior["id"].text())?;
        let Some(message) = api.find(&path).await? else {
            return Ok(Value::Null);
        };
        let mut state = state::refresh(&self.schema, prior, &self.rules.complete_message(message));
        self.rules.finish_read(api, &path, prior, &mut state).await;
        Ok(state)
    }

    async fn update(&self, api: &Api, change: Change<'_>) -> Result<Json> {
        let id = change.prior["id"].text();
        let path = self.path_of(id)?;
        let (prior, planned) = self.rules.with_secrets(change);
        // The plan saw the old values if a killed apply had left an operation running. The orders
        // start from what is there once it has ended, or else a LAG would grow twice.
        api.settle(id).await?;
        let message = self.rules.complete_message(api.get(&path).await?);
        let present = state::refresh(&self.schema, &prior, &message);
        let left = state::changed_paths(&self.schema, &present, &planned);
        let mut changed = state::changed_paths(&self.schema, &prior, &planned);
        changed.retain(|path| {
            left.iter()
                .any(|it| is_within(it, path) || is_within(path, it))
        });
        for order in self.update_orders(&present, &planned, changed)? {
            api.run(&order).await?;
        }
        Ok(self.rules.complete_message(api.get(&path).await?))
    }

    async fn delete(&self, api: &Api, prior: &Value) -> Result<()> {
        let order = Order::new(
            Method::DELETE,
            self.path_of(prior["id"].text())?,
            Json::Null,
        );
        match api.run(&order).await {
            Err(refusal) if !has_reason(&refusal, Reason::NotFound) => Err(refusal),
            _ => Ok(()),
        }
    }

    async fn identify(&self, api: &Api, import_id: &str) -> Result<Json> {
        self.rules.identify(api, path_segment(import_id, "")?).await
    }
}

impl<R: Rules> Collection<R> {
    fn path_of(&self, id: &str) -> Result<String> {
        Ok(format!(
            "{}/{}",
            collection(self.kind),
            path_segment(id, "id")?
        ))
    }

    fn creation(&self, change: Change) -> Result<Order> {
        let (_, planned) = self.rules.with_secrets(change);
        let body = state::to_request(&self.schema, &planned);
        self.rules.creation(
            Order::new(Method::POST, collection(self.kind), body),
            &planned,
        )
    }

    fn update_orders(
        &self,
        prior: &Value,
        planned: &Value,
        changed: Vec<String>,
    ) -> Result<Vec<Order>> {
        let mut update = Update {
            path: self.path_of(prior["id"].text())?,
            prior,
            planned,
            changed,
            first: Vec::new(),
            last: Vec::new(),
        };
        self.rules.use_own_methods(&mut update);
        if update.take("folder_id") {
            let body = json!({"destinationFolderId": planned["folder_id"].text()});
            update
                .last
                .push(update.method("move", body).blaming("folder_id"));
        }
        let patch = (!update.changed.is_empty()).then(|| self.patch(&update));
        Ok(update
            .first
            .into_iter()
            .chain(patch)
            .chain(update.last)
            .collect())
    }

    /// The mask names only what has changed, so the order leaves everything else as it is: a key
    /// that Terraform does not know, or a connection that an attachment has added meanwhile.
    fn patch(&self, update: &Update) -> Order {
        let mask = Vec::from_iter(update.changed.iter().map(|path| camel_case(path)));
        let message = state::to_request(&self.schema, update.planned);
        let mut body = json!({"updateMask": mask.join(",")});
        for path in &mask {
            let value = path.split('.').fold(&message, |value, name| &value[name]);
            if !value.is_null() {
                *path
                    .split('.')
                    .fold(&mut body, |body, name| &mut body[name]) = value.clone();
            }
        }
        Order::new(Method::PATCH, &update.path, body)
    }
}

/// A resource that has been renamed or moved since its creation is now another block's.
fn is_still_as_named(message: &Json, config: &Value) -> bool {
    let agrees = |name| {
        config[name]
            .as_text()
            .is_none_or(|text| message[camel_case(name)] == text)
    };
    ["name", "folder_id", "trunk_connection_id"]
        .into_iter()
        .all(agrees)
}
