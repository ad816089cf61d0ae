//! A partner's offer of a trunk, and a tenant's acceptance, which stands for the trunk it brings.

use async_trait::async_trait;
use serde_json::{Value as Json, json};
use trunkline_client::Method;
use trunkline_domain::{Reason, resource::Kind};
use trunkline_wire::offers::TrunkOffer;

use super::{
    Change, ResourceType,
    collection::{Collection, Rules},
    trunks,
};
use crate::{
    api::{Api, Order, path_segment},
    diagnostic::{Diagnostic, Result},
    ledger::Ledger,
    schema::{Attribute, Presence, Schema},
    spelling::Spelling,
    state,
    value::Value,
};

const OFFERS: &str = "/cic/v1/trunkOffers";
const OFFER_ID: &str = "trunk_offer_id";

pub struct Offers {
    schema: Schema,
}

pub struct Acceptances;

impl Offers {
    pub fn new() -> Self {
        let schema = Schema::of::<TrunkOffer>()
            .with(
                Presence::Required,
                &[
                    "partner_id",
                    "point_of_presence_id",
                    "capacity",
                    "organization_id",
                ],
            )
            .with(Presence::Kept, &["expires_at"])
            .spelled(&Spelling::Time, &["expires_at"]);
        Self { schema }
    }

    /// Finds a pending offer that says all that the configuration says.
    async fn find_pending(&self, api: &Api, config: &Value) -> Result<Option<Json>> {
        let query = [
            ("partnerId", config["partner_id"].text()),
            ("organizationId", config["organization_id"].text()),
        ];
        let is_match = |offer: &Json| {
            let existing = state::refresh(&self.schema, &Value::Null, offer);
            offer["status"] == "PENDING" && state::plan(&self.schema, &existing, config) == existing
        };
        Ok(api
            .list(OFFERS, &query, "trunkOffers")
            .await?
            .into_iter()
            .find(is_match))
    }
}

#[async_trait]
impl ResourceType for Offers {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn identity(&self, config: &Value) -> Option<String> {
        let description = &config["description"];
        let parts = ["partner_id", "organization_id", "point_of_presence_id"]
            .map(|name| config[name].as_text());
        let [Some(partner), Some(organization), Some(pop)] = parts else {
            return None;
        };
        description.is_known().then(|| {
            format!(
                "an offer from {partner} to {organization} in {pop} with the description {:?}",
                description.text()
            )
        })
    }

    fn replacing(&self, prior: &Value, planned: &Value) -> Vec<String> {
        state::changed_paths(&self.schema, prior, planned)
    }

    /// An offer is made at once, and its route has no `validateOnly`.
    fn orders(&self, _: Change) -> Result<Vec<Order>> {
        Ok(Vec::new())
    }

    /// The route takes no idempotency key. So a pending offer that says the same is taken over, and
    /// a request whose reply was lost is not sent again.
    async fn create(&self, api: &Api, ledger: &Ledger, change: Change<'_>) -> Result<Json> {
        if let Some(offer) = self.find_pending(api, change.config).await? {
            let id = offer["id"].as_str().unwrap_or_default();
            let mut entry = ledger.lock(id).await;
            // This run may have withdrawn it while the lock was awaited.
            if api.get(&offer_path(id, "id")?).await?["status"] == "PENDING" {
                entry.is_created = true;
                return Ok(offer);
            }
        }
        let client = api.client.without_repeats();
        let body = state::to_request(&self.schema, change.planned);
        client
            .post(OFFERS, &body)
            .await
            .map_err(Diagnostic::from_api)
    }

    /// An offer that the tenant has declined, or let expire, stays in the state. It would otherwise
    /// be made again with each apply.
    async fn read(&self, api: &Api, prior: &Value) -> Result<Value> {
        let offer = api.find(&offer_path(prior["id"].text(), "id")?).await?;
        let offer = offer.filter(|offer| offer["status"] != "WITHDRAWN");
        Ok(offer.map_or(Value::Null, |offer| {
            state::refresh(&self.schema, prior, &offer)
        }))
    }

    async fn delete(&self, api: &Api, prior: &Value) -> Result<()> {
        let path = format!("{}:withdraw", offer_path(prior["id"].text(), "id")?);
        match api.client.post::<Json>(&path, &json!({})).await {
            Err(error)
                if !matches!(error.reason(), Some(Reason::OfferClosed | Reason::NotFound)) =>
            {
                Err(Diagnostic::from_api(error))
            }
            _ => Ok(()),
        }
    }

    async fn identify(&self, _: &Api, import_id: &str) -> Result<Json> {
        Ok(json!({"id": import_id}))
    }
}

pub fn acceptances() -> Collection<Acceptances> {
    let schema = (trunks::schema().computed())
        .described("Accepts a partner's offer. It stands for the new trunk, and destroying it deletes that trunk.")
        .without("single_port_direct_joint")
        .without("lag_direct_joint")
        .with(Presence::Required, &["folder_id", "name"])
        .with(Presence::Kept, &["diversity_group"])
        .and(Attribute::text(OFFER_ID, Presence::Required, ""))
        .and(Attribute::text("trunk_connection_id", Presence::Computed, "The same as `id`."));
    Collection {
        kind: Kind::Trunk,
        schema,
        immutable: &[OFFER_ID],
        rules: Acceptances,
    }
}

#[async_trait]
impl Rules for Acceptances {
    fn creation(&self, mut usual: Order, planned: &Value) -> Result<Order> {
        let path = format!("{}:accept", offer_path(planned[OFFER_ID].text(), OFFER_ID)?);
        if let Some(body) = usual.body.as_object_mut() {
            body.remove("trunkOfferId");
        }
        Ok(Order::new(Method::POST, path, usual.body))
    }

    fn complete_message(&self, mut trunk: Json) -> Json {
        trunk["trunkConnectionId"] = trunk["id"].clone();
        trunk
    }

    /// A trunk's message does not name its offer.
    async fn finish_read(&self, _: &Api, _: &str, prior: &Value, state: &mut Value) {
        state.set(OFFER_ID, prior[OFFER_ID].clone());
    }

    async fn identify(&self, api: &Api, offer_id: &str) -> Result<Json> {
        let offer = api.get(&offer_path(offer_id, "")?).await?;
        let trunk = offer["trunkConnectionId"].as_str().ok_or_else(|| {
            Diagnostic::error(
                "The offer is not accepted",
                format!("{offer_id} has no trunk, so there is nothing to import."),
            )
        })?;
        Ok(json!({"id": trunk, "trunkOfferId": offer_id}))
    }
}

fn offer_path(id: &str, attribute: &str) -> Result<String> {
    Ok(format!("{OFFERS}/{}", path_segment(id, attribute)?))
}
