//! An installation that has what the examples refer to, and at most one connection at a time.

use serde_json::{Value, json};
use trunkline_tests::{Order, ResourceRef, TestCloud, migration::Checkout, path};

use super::{
    examples::{self, EXAMPLE_FOLDER, EXAMPLE_TRUNK, Ids, PLAIN_TRUNK},
    field::{Field, Kind},
};
use crate::{api::new_folder, dashboard::Visitor};

/// A model of edge router, with interface names that it accepts.
#[derive(Clone, Copy)]
pub struct Edge {
    pub model: &'static str,
    uplink: &'static str,
    downlink: &'static str,
}

pub const LINUX: Edge = Edge {
    model: "linux",
    uplink: "up0",
    downlink: "down0",
};
pub const JUNIPER: Edge = Edge {
    model: "Juniper MX204",
    uplink: "ae1",
    downlink: "et-0/0/1",
};
pub const CISCO: Edge = Edge {
    model: "Cisco ASR 9001",
    uplink: "Bundle-Ether1",
    downlink: "TenGigE0/0/0/1",
};

/// Every request comes from the admin, who may pin values and read keys.
pub struct Installation {
    pub cloud: TestCloud,
    pub kind: Kind,
    /// The rows to try, with this installation's ids in their examples.
    pub fields: Vec<Field>,
    edge: Edge,
    ids: Ids,
}

impl Installation {
    pub async fn start(kind: Kind, edge: Edge) -> Self {
        let cloud = empty_cloud(edge).await;
        new_folder(&cloud, EXAMPLE_FOLDER).await;
        for name in [PLAIN_TRUNK, EXAMPLE_TRUNK] {
            let mut body = cloud.trunk_body("ams-1");
            body["name"] = name.into();
            cloud.create(path::TRUNKS, body).await.succeeds().await;
        }
        Self::on(cloud, kind, edge).await
    }

    /// Returns a new installation that has only what this one's exported file says.
    pub async fn export_and_apply(&self) -> Self {
        let mut checkout = self.checkout();
        let export = "trunkline export -f config.yaml --key-dir keys";
        checkout.succeeds(export).await;

        let cloud = empty_cloud(self.edge).await;
        checkout.api = cloud.server.url.clone();
        checkout.token = cloud.accounts.tokens.admin.clone();
        checkout.succeeds("trunkline apply -f config.yaml").await;
        Self::on(cloud, self.kind, self.edge).await
    }

    /// Returns every row, also those that are tried only on the other kind of connection.
    pub fn all_fields(&self) -> Vec<Field> {
        examples::fields(self.kind, &self.ids)
    }

    pub fn checkout(&self) -> Checkout {
        Checkout::new(&self.cloud, "")
    }

    pub async fn create(&self, body: &Value) -> ResourceRef {
        let admin = &self.cloud.admin;
        let collection = self.kind.collection();
        let reply = admin.post(collection, body).await;
        let operation = reply.unwrap_or_else(|error| panic!("{body} was refused: {error}"));
        Order::new(admin, collection, &operation).succeeds().await
    }

    pub async fn delete(&self, connection: &ResourceRef) {
        let admin = &self.cloud.admin;
        let operation = admin.delete(&connection.to_string()).await.unwrap();
        let order = Order::new(admin, connection.collection, &operation);
        order.succeeds().await;
    }

    pub async fn get(&self, connection: &ResourceRef) -> Value {
        self.cloud.admin.get(&connection.to_string()).await.unwrap()
    }

    pub async fn only_connection(&self) -> ResourceRef {
        let collection = self.kind.collection();
        let connections = list(&self.cloud, collection).await;
        assert_eq!(connections.len(), 1, "{connections:?}");
        let id = connections[0]["id"].as_str().unwrap().to_owned();
        ResourceRef { collection, id }
    }

    /// Returns the text of the connection's page in the dashboard.
    pub async fn page(&self, connection: &ResourceRef) -> String {
        let visitor = Visitor::new(&self.cloud, &self.cloud.accounts.tokens.admin).await;
        let page = visitor
            .get(&format!("/ui/resources/{}", connection.id))
            .await;
        page.text()
    }

    /// Returns the edge router's config, in a form that can be compared: the random ids are
    /// replaced, and the lines are sorted because their order follows those ids.
    pub fn edge_text(&self, connection: &ResourceRef) -> String {
        let config = self.cloud.device("ams-edge-1").config;
        let config = config
            .replace(&connection.id, "CONNECTION")
            .replace(&self.ids.plain_trunk, PLAIN_TRUNK)
            .replace(&self.ids.example_trunk, EXAMPLE_TRUNK);
        let mut lines: Vec<_> = config.lines().collect();
        lines.sort();
        lines.join("\n")
    }

    async fn on(cloud: TestCloud, kind: Kind, edge: Edge) -> Self {
        let id_of = async |collection: &str, name: &str| {
            let items = list(&cloud, collection).await;
            let item = items.iter().find(|item| item["name"] == name);
            let item = item.unwrap_or_else(|| panic!("{collection} has no {name}"));
            item["id"].as_str().unwrap().to_owned()
        };
        let ids = Ids {
            plain_trunk: id_of(path::TRUNKS, PLAIN_TRUNK).await,
            example_trunk: id_of(path::TRUNKS, EXAMPLE_TRUNK).await,
            example_folder: id_of("/admin/v1/folders", EXAMPLE_FOLDER).await,
        };
        let mut fields = examples::fields(kind, &ids);
        fields.retain(|field| field.tried_on.contains(&kind));
        Self {
            fields,
            cloud,
            kind,
            edge,
            ids,
        }
    }
}

/// Starts an installation that offers two public services, and has this edge router in Amsterdam.
async fn empty_cloud(edge: Edge) -> TestCloud {
    let builder = TestCloud::builder().cluster(|cluster| {
        cluster["devices"][0]["model"] = edge.model.into();
        cluster["devices"][0]["uplink"] = edge.uplink.into();
        cluster["devices"][1]["edge"]["interface"] = edge.downlink.into();
    });
    let builder = builder.with(|builder| {
        builder.inventory["services"] = json!([
            {"type": "CLOUD_SERVICE_S3", "prefixes": ["203.0.113.0/25"]},
            {"type": "CLOUD_SERVICE_APIGW", "prefixes": ["203.0.113.128/25"]},
        ]);
    });
    builder.start().await
}

async fn list(cloud: &TestCloud, collection: &str) -> Vec<Value> {
    let reply: Value = cloud.admin.get(collection).await.unwrap();
    let key = collection.rsplit('/').next().unwrap();
    reply[key].as_array().cloned().unwrap_or_default()
}
