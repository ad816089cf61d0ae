//! The membership of one private connection in a routing instance.

use async_trait::async_trait;
use serde_json::{Value as Json, json};
use trunkline_client::Method;
use trunkline_domain::{Reason, resource::Kind};
use trunkline_wire::resource::collection;

use super::{Change, ResourceType};
use crate::{
    api::{Api, Order, path_segment},
    diagnostic::{Diagnostic, Result, has_reason},
    ledger::Ledger,
    schema::{Attribute, Presence, Schema},
    state,
    value::Value,
};

const INSTANCE: &str = "routing_instance_id";
const CONNECTION: &str = "cic_private_connection_id";

pub struct Attachments {
    schema: Schema,
}

impl Attachments {
    pub fn new() -> Self {
        let schema = Schema::default()
            .described("Attaches a private connection to a routing instance.")
            .and(Attribute::text(
                "id",
                Presence::Computed,
                "The two ids, joined by `/`.",
            ))
            .and(Attribute::text(INSTANCE, Presence::Required, ""))
            .and(Attribute::text(CONNECTION, Presence::Required, ""));
        Self { schema }
    }
}

#[async_trait]
impl ResourceType for Attachments {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn identity(&self, config: &Value) -> Option<String> {
        Some(format!(
            "an attachment of {}",
            config[CONNECTION].as_text()?
        ))
    }

    fn replacing(&self, prior: &Value, planned: &Value) -> Vec<String> {
        state::changed_paths(&self.schema, prior, planned)
    }

    fn orders(&self, change: Change) -> Result<Vec<Order>> {
        if !change.prior.is_null() || !change.config.is_known() {
            return Ok(Vec::new());
        }
        Ok(vec![order("addPrivateConnection", change.planned)?])
    }

    /// Attaching a connection that is attached changes nothing, so a killed apply needs no care.
    async fn create(&self, api: &Api, ledger: &Ledger, change: Change<'_>) -> Result<Json> {
        let id = format!(
            "{}/{}",
            change.planned[INSTANCE].text(),
            change.planned[CONNECTION].text()
        );
        let mut entry = ledger.lock(&id).await;
        api.run(&order("addPrivateConnection", change.planned)?)
            .await?;
        entry.is_created = true;
        Ok(json!({"id": id}))
    }

    async fn read(&self, api: &Api, prior: &Value) -> Result<Value> {
        let instance = api.find(&instance_path(prior)?).await?.unwrap_or_default();
        let mut members = instance["cicPrivateConnectionInfo"]
            .as_array()
            .into_iter()
            .flatten();
        let is_attached =
            members.any(|it| it["cicPrivateConnectionId"] == prior[CONNECTION].text());
        Ok(if is_attached {
            prior.clone()
        } else {
            Value::Null
        })
    }

    async fn delete(&self, api: &Api, prior: &Value) -> Result<()> {
        let is_gone = |refusal: &[Diagnostic]| {
            has_reason(refusal, Reason::NotFound) || has_reason(refusal, Reason::UnknownReference)
        };
        match api.run(&order("removePrivateConnection", prior)?).await {
            Err(refusal) if !is_gone(&refusal) => Err(refusal),
            _ => Ok(()),
        }
    }

    async fn identify(&self, _: &Api, import_id: &str) -> Result<Json> {
        let (instance, connection) = import_id.split_once('/').ok_or_else(|| {
            Diagnostic::error(
                "Invalid id",
                "Give the routing instance's id and the connection's, joined by `/`.",
            )
        })?;
        Ok(
            json!({"id": import_id, "routingInstanceId": instance, "cicPrivateConnectionId": connection}),
        )
    }
}

fn instance_path(attachment: &Value) -> Result<String> {
    let id = path_segment(attachment[INSTANCE].text(), INSTANCE)?;
    Ok(format!("{}/{id}", collection(Kind::RoutingInstance)))
}

fn order(verb: &str, attachment: &Value) -> Result<Order> {
    let path = format!("{}:{verb}", instance_path(attachment)?);
    let body = json!({"cicPrivateConnectionId": attachment[CONNECTION].text()});
    Ok(Order::new(Method::POST, path, body).blaming(CONNECTION))
}
