//! An example order for each workflow, chosen so that every step has work to do, and the order that
//! reverses it.

use serde_json::{Value, json};
use trunkline_tests::{
    Cloud, Order, ResourceRef, connection_body, instance_body, path, wider_inventory,
};

pub struct Example {
    change: Change,
    /// The resource that an update or a deletion applies to.
    pub subject: Option<ResourceRef>,
    /// Text that the database or a device has only after the change. For a deletion, they have it
    /// only before the change.
    pub distinctive_text: &'static str,
}

enum Change {
    Create(&'static str, Value),
    Update { to: Value, back: Value },
    Relocate { to: Value, back: Value },
    Delete(&'static str, Value),
}

impl Example {
    /// Creates the resources that the workflow's example order needs.
    pub async fn prepare(cloud: &Cloud, workflow: &str) -> Self {
        match workflow {
            "trunk.create" => Self::create(path::TRUNKS, lag(), "type bond"),
            "trunk.delete" => Self::delete(cloud, path::TRUNKS, lag(), "type bond").await,
            "trunk.update" => {
                // A new capacity reserves something only on a partner's joint, so the trunk is a
                // partner's.
                let capacity = |gbps: u8| json!({"capacity": format!("CAPACITY_{gbps}_GBPS")});
                let mut body = capacity(1);
                body["pointOfPresenceId"] = "ams-1".into();
                body["partnerJointInfo"] = json!({"partnerId": "carrier"});
                let trunk = cloud.create(path::TRUNKS, body).await.succeeds().await;
                Self::update(trunk, capacity(5), capacity(1), "police 5000mbit")
            }
            "trunk.rewire" => {
                let trunk = cloud.active_trunk("ams-1").await;
                cloud
                    .active_instance(&[&cloud.active_connection(&trunk, 100).await])
                    .await;
                cloud.put_inventory(&wider_inventory()).await.unwrap();
                let [to, back] = ["ams-access-2", "ams-access-1"]
                    .map(|name| json!({"accessDeviceName": name, "oldPortsWork": true}));
                Self {
                    change: Change::Relocate { to, back },
                    subject: Some(trunk),
                    distinctive_text: "802.1Q id 3000",
                }
            }
            "maintenance.change" => {
                cloud
                    .active_instance(&[&cloud.active_private_connection().await])
                    .await;
                let work = cloud.planned_maintenance("ams-1-a", &[]).await;
                Self::update(
                    work,
                    json!({"drained": true}),
                    json!({"drained": false}),
                    "graceful-shutdown",
                )
            }
            "connection.create" => Self::create(
                path::PUBLIC,
                public_body(&cloud.active_trunk("ams-1").await),
                "remote-as 4200100007",
            ),
            "connection.delete" => {
                let body = connection_body(&cloud.active_trunk("ams-1").await, 100);
                Self::delete(cloud, path::PRIVATE, body, "remote-as 4200100100").await
            }
            "connection.update" => {
                let ams = cloud.active_trunk("ams-1").await;
                let fra = cloud.active_trunk("fra-1").await;
                let connection = cloud.active_connection(&ams, 100).await;
                cloud.active_instance(&[&connection]).await;
                let on = |trunk: &ResourceRef, vlan: u16| json!({"trunkConnectionId": trunk.id, "vlanId": vlan});
                Self::update(connection, on(&fra, 200), on(&ams, 100), "802.1Q id 200")
            }
            "routing_instance.create" => Self::create(
                path::INSTANCES,
                instance(cloud).await,
                "ip route 10.128.0.0/24",
            ),
            "routing_instance.delete" => {
                Self::delete(
                    cloud,
                    path::INSTANCES,
                    instance(cloud).await,
                    "ip route 10.128.0.0/24",
                )
                .await
            }
            "routing_instance.update" => {
                let back = instance(cloud).await;
                let mut to = back.clone();
                to["vpcInfo"][0]["azInfos"][0]["manualInfo"]["prefixes"] =
                    json!(["10.129.0.0/24", "10.130.0.0/24"]);
                let instance = cloud
                    .create(path::INSTANCES, back.clone())
                    .await
                    .succeeds()
                    .await;
                Self::update(instance, to, back, "ip route 10.130.0.0/24")
            }
            "record.create" => Self::create(path::SUBNETS, subnet(cloud).await, "10.1.0.0/24"),
            "record.delete" => {
                Self::delete(cloud, path::SUBNETS, subnet(cloud).await, "10.1.0.0/24").await
            }
            "record.update" => {
                let subnet = cloud
                    .create(path::SUBNETS, subnet(cloud).await)
                    .await
                    .succeeds()
                    .await;
                Self::update(
                    subnet,
                    json!({"name": "renamed"}),
                    json!({"name": "subnet"}),
                    "renamed",
                )
            }
            _ => panic!(
                "The workflow {workflow} has no example order, so its faults are untested. Add one here."
            ),
        }
    }

    pub async fn order(&self, cloud: &Cloud) -> Order {
        match &self.change {
            Change::Create(collection, body) => cloud.create(collection, body.clone()).await,
            Change::Update { to, .. } => {
                cloud
                    .update(self.subject.as_ref().unwrap(), to.clone())
                    .await
            }
            Change::Relocate { to, .. } => {
                cloud
                    .post_staff_verb(self.subject.as_ref().unwrap(), "relocate", to.clone())
                    .await
            }
            Change::Delete(..) => cloud.delete(self.subject.as_ref().unwrap()).await,
        }
    }

    /// Undoes an order that succeeded, so that it can be placed again.
    pub async fn reverse(&mut self, cloud: &Cloud, done: &Order) {
        let opposite = match &self.change {
            Change::Create(..) => cloud.delete(&done.resource).await,
            Change::Update { back, .. } => cloud.update(&done.resource, back.clone()).await,
            Change::Relocate { back, .. } => {
                cloud
                    .post_staff_verb(&done.resource, "relocate", back.clone())
                    .await
            }
            Change::Delete(collection, body) => cloud.create(collection, body.clone()).await,
        };
        self.subject = Some(opposite.succeeds().await);
    }

    pub fn deletes(&self) -> bool {
        matches!(self.change, Change::Delete(..))
    }

    fn create(collection: &'static str, body: Value, distinctive_text: &'static str) -> Self {
        Self {
            change: Change::Create(collection, body),
            subject: None,
            distinctive_text,
        }
    }

    fn update(
        subject: ResourceRef,
        to: Value,
        back: Value,
        distinctive_text: &'static str,
    ) -> Self {
        Self {
            change: Change::Update { to, back },
            subject: Some(subject),
            distinctive_text,
        }
    }

    async fn delete(
        cloud: &Cloud,
        collection: &'static str,
        body: Value,
        distinctive_text: &'static str,
    ) -> Self {
        let subject = Some(
            cloud
                .create(collection, body.clone())
                .await
                .succeeds()
                .await,
        );
        Self {
            change: Change::Delete(collection, body),
            subject,
            distinctive_text,
        }
    }
}

/// Returns the request for a public connection whose /31 the cloud allots.
pub fn public_body(trunk: &ResourceRef) -> Value {
    json!({
        "name": "public", "trunkConnectionId": trunk.id, "vlanId": 7, "ipv4Peering": {"peerBgpAsn": 4_200_100_007u32},
        "ipv4AllowedServiceTypes": ["CLOUD_SERVICE_S3"], "ipv4PeerAnnouncedPrefixes": ["192.0.2.0/24"],
    })
}

fn lag() -> Value {
    let joint = json!({"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR", "lagAllocationSettings": {"lagSize": 2}});
    json!({"name": "lag", "pointOfPresenceId": "ams-1", "capacity": "CAPACITY_20_GBPS", "lagDirectJoint": joint})
}

/// Creates a connection in each PoP, and returns the request for a routing instance that has both.
async fn instance(cloud: &Cloud) -> Value {
    let ams = cloud.active_private_connection().await;
    let fra = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 200)
        .await;
    instance_body(&cloud.active_network().await, &[&ams, &fra])
}

async fn subnet(cloud: &Cloud) -> Value {
    let network = cloud.active_network().await;
    json!({"name": "subnet", "networkId": network.id, "zoneId": "zone-a", "v4CidrBlocks": ["10.1.0.0/24"]})
}
