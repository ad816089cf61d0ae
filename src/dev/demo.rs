//! Orders a whole link through the API, as any client would, and shows each step as it ends.

use anyhow::Context;
use serde_json::{Value, json};
use trunkline_client::{Client, Method};
use trunkline_domain::inventory::Inventory;

use super::accounts::Accounts;
use crate::cli::progress::follow;

pub async fn run(admin: &Client, accounts: &Accounts) -> anyhow::Result<()> {
    let inventory: Inventory = admin.get("/inventory/v1/document").await?;
    let devices = inventory.clusters().flat_map(|cluster| &cluster.devices);
    let mut ports = devices.flat_map(|device| {
        inventory
            .pooled_ports(device)
            .map(move |port| (device, port))
    });
    let (device, port) = ports.next().context("the inventory has no port")?;
    let zone = inventory
        .zones
        .first()
        .context("the inventory has no zone")?;
    let folder = accounts.tenants[0].folder_id.as_str();
    let support = Orderer {
        api: admin.with_token(&accounts.tokens.support),
        who: "Support",
        folder,
    };
    let tenant = Orderer {
        api: admin.with_token(&accounts.tenants[0].token),
        who: "The tenant",
        folder,
    };

    let trunk = json!({
        "pointOfPresenceId": inventory.pop_of_device(&device.name),
        "capacity": "CAPACITY_1_GBPS",
        "singlePortDirectJoint": {"transceiverType": port.transceiver.api_name()},
    });
    let trunk = support
        .order("trunk", "/cic/v1/trunkConnections", trunk)
        .await?;
    let connection = json!({
        "trunkConnectionId": trunk,
        "vlanId": 100,
        "ipv4Peering": {"peeringSubnet": "10.9.0.0/30", "cloudIp": "10.9.0.1", "peerIp": "10.9.0.2", "peerBgpAsn": 65001},
    });
    let connection = tenant
        .order("connection", "/cic/v1/privateConnections", connection)
        .await?;
    let network = tenant
        .order("network", "/vpc/v1/networks", json!({}))
        .await?;
    let instance = json!({
        "vpcInfo": [{"vpcNetworkId": network, "azInfos": [{"manualInfo": {"azId": zone, "prefixes": ["10.128.0.0/24"]}}]}],
        "cicPrivateConnectionInfo": [{"cicPrivateConnectionId": connection}],
    });
    tenant
        .order(
            "routing-instance",
            "/cloudrouter/v1/routingInstances",
            instance,
        )
        .await
        .map(drop)
}

struct Orderer<'a> {
    api: Client,
    who: &'static str,
    folder: &'a str,
}

impl Orderer<'_> {
    /// Returns the resource's id. One that an earlier run ordered is kept.
    async fn order(&self, what: &str, path: &str, mut body: Value) -> anyhow::Result<String> {
        let api = &self.api;
        let name = format!("demo-{what}");
        let named = api
            .request(Method::GET, path)
            .query("folderId", self.folder)
            .query("filter", format!("name=\"{name}\""));
        let earlier: serde_json::Map<String, Value> = named.send().await?;
        let id = match earlier.values().find_map(|list| list[0]["id"].as_str()) {
            Some(id) => id.to_owned(),
            None => {
                println!(
                    "{} orders a {}: POST {path}",
                    self.who,
                    what.replace('-', " ")
                );
                body["folderId"] = self.folder.into();
                body["name"] = name.as_str().into();
                let ended =
                    follow(api, api.post(path, &body).await?, |line| println!("{line}")).await?;
                api.finish(ended).await?.resource_id().to_owned()
            }
        };
        let resource: Value = api.get(&format!("{path}/{id}")).await?;
        // A network shows a status only while it is not ACTIVE.
        println!(
            "{name} ({id}) is {}\n",
            resource["status"].as_str().unwrap_or("ACTIVE")
        );
        Ok(id)
    }
}
