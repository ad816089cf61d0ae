//! The command `trunkline demo`. It makes a simulated device of `trunkline dev --demo` fail, so
//! that the user can watch what Trunkline does about it.

use anyhow::Context;
use serde_json::{Value, json};
use trunkline_client::{Client, Method};
use trunkline_domain::{
    Reason,
    inventory::{Connect, Inventory},
};
use trunkline_wire::{cic::TrunkConnectionList, operation::Operation};

use super::{connect::ApiOptions, progress::follow};

/// In the scene `rejected`, the edge refuses any config that has this ASN.
const REJECTED_ASN: u32 = 4_200_000_666;

#[derive(clap::Args)]
pub struct Demo {
    scene: Scene,
    #[command(flatten)]
    api: ApiOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scene {
    /// An edge refuses a new connection, which is found and rolled back
    Rejected,
    /// An edge cannot be reached, and a new connection waits for it
    Unreachable,
    /// Clears every simulated device's faults
    Heal,
}

impl Demo {
    pub async fn run(self) -> anyhow::Result<()> {
        let api = self.api.client()?;
        let inventory: Inventory = api.get("/inventory/v1/document").await?;
        let faults = match self.scene {
            Scene::Rejected => json!({"rejectContaining": REJECTED_ASN.to_string()}),
            Scene::Unreachable => json!({"unreachable": true}),
            Scene::Heal => return heal(&api, &inventory).await,
        };
        let trunks = api
            .list::<TrunkConnectionList>("/cic/v1/trunkConnections?filter=name=demo-trunk")
            .await?;
        let trunk = trunks
            .first()
            .context("there is no demo-trunk; start `trunkline dev --demo` first")?;
        let switch = trunk
            .single_port_direct_joint
            .as_ref()
            .and_then(|joint| inventory.device(&joint.access_device_name.parse().ok()?));
        let edge = switch
            .map(|(_, switch)| switch.edge_name())
            .context("demo-trunk has no edge")?
            .as_str();
        raise_connection_quota(&api, &trunk.header.folder_id).await?;
        set_faults(&api, edge, &faults).await?;
        println!("{edge} now has the fault {faults}.");

        // A connection that another scene leaves behind must not be what the edge refuses later, so
        // it gets another ASN.
        let asn = if let Scene::Rejected = self.scene {
            REJECTED_ASN
        } else {
            REJECTED_ASN + 1
        };
        let peering = json!({
            "peeringSubnet": "10.9.6.0/30",
            "cloudIp": "10.9.6.1",
            "peerIp": "10.9.6.2",
            "peerBgpAsn": asn,
        });
        let order = json!({"trunkConnectionId": trunk.header.id, "ipv4Peering": peering});
        let operation: Operation = api.post("/cic/v1/privateConnections", &order).await?;
        let id = operation.id.clone();
        println!("A connection is ordered: operation {id}");
        if let Scene::Rejected = self.scene {
            let ended = follow(&api, operation, |line| println!("{line}")).await?;
            set_faults(&api, edge, &json!({})).await?;
            let status = ended
                .error
                .context("the edge did not refuse the connection")?;
            anyhow::ensure!(
                status.reason() == Some(Reason::DeviceRejected),
                "{}",
                status.message
            );
            println!("{}", status.message);
            return Ok(());
        }
        println!(
            "See why it waits:  trunkline operation steps {id}\nLet it finish:     trunkline demo heal"
        );
        Ok(())
    }
}

async fn heal(api: &Client, inventory: &Inventory) -> anyhow::Result<()> {
    let devices = inventory.clusters().flat_map(|cluster| &cluster.devices);
    for device in devices.filter(|device| device.connect == Connect::Sim) {
        set_faults(api, device.name.as_str(), &json!({})).await?;
    }
    println!("The simulated devices are well again.");
    Ok(())
}

/// Each scene may leave a connection behind, so repeated scenes would use up the default quota.
async fn raise_connection_quota(api: &Client, folder_id: &str) -> anyhow::Result<()> {
    let folder: Value = api.get(&format!("/admin/v1/folders/{folder_id}")).await?;
    let organization_id = folder["organizationId"].as_str().unwrap_or_default();
    let path = format!("/admin/v1/organizations/{organization_id}/quotas");
    api.patch::<Value>(&path, &json!({"privateConnectionsPerTrunk": 1000}))
        .await?;
    Ok(())
}

async fn set_faults(api: &Client, device: &str, faults: &Value) -> anyhow::Result<()> {
    let request = api
        .request(Method::PUT, format!("/sim/devices/{device}/faults"))
        .json(faults);
    request
        .send::<Value>()
        .await
        .map(drop)
        .context("only `trunkline dev` has simulated devices, and only for its admin")
}
