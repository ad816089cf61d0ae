//! The types of resource that the provider manages.

mod attachments;
mod bgp_key;
mod collection;
mod connections;
mod offers;
mod routing;
pub mod trunks;

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use serde_json::Value as Json;

use crate::{
    api::{Api, Order},
    diagnostic::{Diagnostic, Result},
    ledger::Ledger,
    schema::Schema,
    value::Value,
};

/// One resource in a plan or an apply.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// It is null for a new resource.
    pub prior: &'a Value,
    /// It is null for a deletion.
    pub planned: &'a Value,
    /// Only this has the write-only values.
    pub config: &'a Value,
}

#[async_trait]
pub trait ResourceType: Send + Sync {
    fn schema(&self) -> &Schema;

    /// Finds the faults that the API would pass over in silence.
    fn validate(&self, _config: &Value) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Says in words what tells this resource from all others of its type, once that is known.
    fn identity(&self, config: &Value) -> Option<String>;

    /// Returns each identity by which a configuration could name the resource in this state.
    fn identities(&self, state: &Value) -> BTreeSet<String> {
        let mut without_folder = state.clone();
        without_folder.set("folder_id", Value::Null);
        let identities = [state, &without_folder].map(|it| self.identity(it));
        identities.into_iter().flatten().collect()
    }

    /// Returns the changed attributes for which the API has no change in place.
    fn replacing(&self, prior: &Value, planned: &Value) -> Vec<String>;

    /// Marks what the server will set anew as unknown, and returns any warnings about the update.
    fn plan_update(&self, _prior: &Value, _planned: &mut Value) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// Returns the orders of a create or an update that `validateOnly` can check, in their order.
    fn orders(&self, change: Change) -> Result<Vec<Order>>;

    /// Returns the new resource's message. If a killed apply has made it already, it returns that.
    async fn create(&self, api: &Api, ledger: &Ledger, change: Change<'_>) -> Result<Json>;

    /// Returns the resource's present state, which is null if it is gone.
    async fn read(&self, api: &Api, prior: &Value) -> Result<Value>;

    /// Returns the changed resource's message. By default only a spelling can have changed.
    async fn update(&self, _api: &Api, _change: Change<'_>) -> Result<Json> {
        Ok(Json::Null)
    }

    /// Succeeds if the resource is gone already.
    async fn delete(&self, api: &Api, prior: &Value) -> Result<()>;

    /// Returns enough of a message for `read` to find the resource that an import names.
    async fn identify(&self, api: &Api, import_id: &str) -> Result<Json>;
}

pub fn all() -> BTreeMap<&'static str, Box<dyn ResourceType>> {
    fn boxed(resource: impl ResourceType + 'static) -> Box<dyn ResourceType> {
        Box::new(resource)
    }
    BTreeMap::from([
        ("trunkline_trunk_connection", boxed(trunks::trunks())),
        (
            "trunkline_private_connection",
            boxed(connections::private()),
        ),
        ("trunkline_public_connection", boxed(connections::public())),
        ("trunkline_routing_instance", boxed(routing::instances())),
        (
            "trunkline_routing_instance_attachment",
            boxed(attachments::Attachments::new()),
        ),
        ("trunkline_network", boxed(routing::networks())),
        ("trunkline_subnet", boxed(routing::subnets())),
        ("trunkline_trunk_offer", boxed(offers::Offers::new())),
        (
            "trunkline_trunk_offer_acceptance",
            boxed(offers::acceptances()),
        ),
    ])
}
