//! The data sources, each of which reads one route of the API.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use trunkline_client::Method;
use trunkline_domain::resource::Kind as ResourceKind;
use trunkline_wire::{
    cic::{PartnerList, PointOfPresenceList},
    link::{CustomerConfig, CustomerConfigRequest},
    resource::collection,
    router::ResiliencyReport,
};

use crate::{
    api::{Api, path_segment},
    diagnostic::{Diagnostic, Result},
    resources::trunks,
    schema::{Attribute, Presence, Schema},
    state,
    value::Value,
};

pub struct DataSource {
    pub schema: Schema,
    subject: Subject,
}

enum Subject {
    /// A whole list, which stands in the reply under the last word of its path.
    List(&'static str),
    TrunkByName,
    CustomerConfig,
    Resiliency,
}

pub fn all() -> BTreeMap<&'static str, DataSource> {
    let points_of_presence = DataSource {
        schema: list_schema::<PointOfPresenceList>("The sites where a trunk can be ordered."),
        subject: Subject::List("pointOfPresences"),
    };
    let partners = DataSource {
        schema: list_schema::<PartnerList>("The carriers that sell trunks on their own ports."),
        subject: Subject::List("partners"),
    };
    let trunk = DataSource {
        schema: (trunks::schema().computed())
            .described("A trunk that exists, such as one that a ticket brought.")
            .with(Presence::Required, &["name"])
            .and(Attribute::text(
                "folder_id",
                Presence::Kept,
                "Needed if several folders have a trunk of this name.",
            )),
        subject: Subject::TrunkByName,
    };
    let customer_config = DataSource {
        schema: customer_config_schema(),
        subject: Subject::CustomerConfig,
    };
    let resiliency = DataSource {
        schema: (Schema::of::<ResiliencyReport>().computed()).and(Attribute::text(
            "routing_instance_id",
            Presence::Required,
            "",
        )),
        subject: Subject::Resiliency,
    };
    BTreeMap::from([
        ("trunkline_point_of_presences", points_of_presence),
        ("trunkline_partners", partners),
        ("trunkline_trunk_connection", trunk),
        ("trunkline_customer_config", customer_config),
        ("trunkline_resiliency", resiliency),
    ])
}

impl DataSource {
    pub async fn read(&self, api: &Api, config: &Value) -> Result<Value> {
        let message = match self.subject {
            Subject::List(name) => {
                json!({name: api.list(&format!("/cic/v1/{name}"), &[], name).await?})
            }
            Subject::TrunkByName => trunk_by_name(api, config).await?,
            Subject::CustomerConfig => customer_config(api, config).await?,
            Subject::Resiliency => {
                let id = path_segment(config["routing_instance_id"].text(), "routing_instance_id")?;
                let instances = collection(ResourceKind::RoutingInstance);
                api.get(&format!("{instances}/{id}/resiliency")).await?
            }
        };
        let planned = state::plan(&self.schema, &Value::Null, config);
        Ok(state::complete(&self.schema, &planned, &message))
    }
}

fn list_schema<List: schemars::JsonSchema>(description: &str) -> Schema {
    Schema::of::<List>()
        .without("next_page_token")
        .computed()
        .described(description)
}

fn customer_config_schema() -> Schema {
    let mut schema = Schema::of::<CustomerConfig>()
        .computed()
        .described("The config for the tenant's own router.")
        // It holds the BGP key if the token is a secretViewer's.
        .edit("config", |attribute| attribute.is_sensitive = true)
        .and(Attribute::text(
            "connection_id",
            Presence::Required,
            "A private or a public connection.",
        ));
    schema
        .attributes
        .extend(Schema::of::<CustomerConfigRequest>().attributes);
    schema.with(Presence::Required, &["platform"])
}

async fn trunk_by_name(api: &Api, config: &Value) -> Result<Json> {
    let name = config["name"].text();
    let refuse =
        |summary, detail: String| Err(Diagnostic::error(summary, detail).at("name").into());
    // A checked name cannot add a term to the filter.
    if name.is_empty() || name.parse::<trunkline_domain::label::Name>().is_err() {
        return refuse("Invalid name", format!("{name:?} is not a trunk's name."));
    }
    let filter = format!("name=\"{name}\"");
    let query = [
        ("filter", filter.as_str()),
        ("folderId", config["folder_id"].text()),
    ];
    let found = api
        .list(collection(ResourceKind::Trunk), &query, "trunkConnections")
        .await?;
    match <[Json; 1]>::try_from(found) {
        Ok([trunk]) => Ok(trunks::with_lag_size(trunk)),
        Err(found) if found.is_empty() => refuse(
            "No such trunk",
            format!("You may see no trunk named {name} there."),
        ),
        Err(found) => refuse(
            "Several such trunks",
            format!(
                "{} folders have a trunk named {name}. Give folder_id.",
                found.len()
            ),
        ),
    }
}

async fn customer_config(api: &Api, config: &Value) -> Result<Json> {
    let id = path_segment(config["connection_id"].text(), "connection_id")?;
    let Some(kind @ (ResourceKind::PrivateConnection | ResourceKind::PublicConnection)) =
        ResourceKind::of_id(id)
    else {
        let detail = format!("{id} is not the id of a private or a public connection.");
        return Err(Diagnostic::error("Invalid id", detail)
            .at("connection_id")
            .into());
    };
    let path = format!("{}/{id}/customerConfig", collection(kind));
    let mut request = api.client.request(Method::GET, path);
    for name in ["platform", "interface", "members", "prefixes"] {
        let values = config[name].items().iter().chain([&config[name]]);
        for text in values.filter_map(Value::as_text) {
            request = request.query(name, text);
        }
    }
    request.send().await.map_err(Diagnostic::from_api)
}
