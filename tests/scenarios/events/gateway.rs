//! Tests the gateway's feed and its acknowledgements.

use serde_json::{Value, json};
use trunkline_client::Client;
use trunkline_domain::{Reason, pool::PoolState};
use trunkline_tests::{ResourceRef, TestCloud, instance_body, path, refused, test_inventory};
use trunkline_wire::router::{Handoff, HandoffList};

const HANDOFFS: &str = "/gateway/v1/handoffs";

struct Gateway {
    api: Client,
    cursor: String,
}

impl Gateway {
    async fn start(cloud: &TestCloud) -> Self {
        let api = cloud
            .client_with("overlay", "gateway", json!({"installation": true}))
            .await;
        let list: HandoffList = api.get(HANDOFFS).await.unwrap();
        Self {
            api,
            cursor: list.cursor,
        }
    }

    /// Waits for the next changes.
    async fn changes(&mut self) -> Vec<Handoff> {
        let address = format!("{HANDOFFS}?after={}&timeout=15s", self.cursor);
        let list: HandoffList = self.api.get(&address).await.unwrap();
        self.cursor = list.cursor;
        list.handoffs
    }

    async fn acknowledge(&self, handoff: &Handoff) {
        let address = format!("{HANDOFFS}/{}:acknowledge", handoff.connection_id);
        self.api
            .post::<Value>(&address, &json!({"revision": handoff.revision}))
            .await
            .unwrap();
    }
}

async fn is_built(cloud: &TestCloud, connection: &ResourceRef) -> Option<bool> {
    cloud.health(connection, |_| true).await.handoff_built
}

#[tokio::test]
async fn health_says_whether_the_gateway_has_built_the_present_revision() {
    let cloud = TestCloud::start().await;
    let mut gateway = Gateway::start(&cloud).await;
    let (changes, connection) = tokio::join!(gateway.changes(), cloud.active_private_connection());
    let first = &changes[0];
    assert_eq!(is_built(&cloud, &connection).await, None);
    gateway.acknowledge(first).await;
    assert_eq!(is_built(&cloud, &connection).await, Some(true));

    let body = json!({"externalId": "vpc-7"});
    let network = cloud
        .create(path::NETWORKS, body.clone())
        .await
        .succeeds()
        .await;
    cloud
        .create(path::INSTANCES, instance_body(&network, &[&connection]))
        .await
        .succeeds()
        .await;
    let attached = gateway.changes().await.remove(0);
    assert_eq!(attached.vpc_info[0].external_id, "vpc-7");
    gateway.acknowledge(first).await;
    assert_eq!(is_built(&cloud, &connection).await, Some(false));
    cloud
        .diagnosis(&connection, "gateway has not confirmed")
        .await;
    gateway.acknowledge(&attached).await;
    assert_eq!(is_built(&cloud, &connection).await, Some(true));

    let claim = json!({"folderId": cloud.as_stranger().folder, "externalId": "vpc-7"});
    let status = cloud
        .stranger
        .post::<Value>(path::NETWORKS, &claim)
        .await
        .unwrap_err()
        .to_string();
    assert!(
        status.contains("externalId") && !status.contains(&network.id),
        "{status}"
    );
    let address = format!("{HANDOFFS}/{}:acknowledge", connection.id);
    refused(
        gateway.api.post(&address, &json!({"revision": 99})).await,
        Reason::OutOfRange,
    );
}

#[tokio::test]
async fn a_vlan_stays_in_limbo_until_the_gateway_has_let_go_of_it() {
    let cloud = TestCloud::start().await;
    let mut gateway = Gateway::start(&cloud).await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    let built = gateway.changes().await.remove(0);
    gateway.acknowledge(&built).await;

    cloud.delete(&connection).await.succeeds().await;
    let next = cloud.active_connection(&trunk, 100).await;
    gateway.acknowledge(&built).await;
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Limbo);
    // A gateway that restarts from the whole list learns of the removal too.
    let changes = Gateway::start(&cloud).await.changes().await;
    let summary = changes
        .iter()
        .map(|it| (&it.connection_id, it.vlan_id.unwrap().0, it.removed));
    assert_eq!(
        Vec::from_iter(summary),
        [(&connection.id, 1000, true), (&next.id, 1001, false)]
    );
    gateway.acknowledge(&changes[0]).await;
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Free);

    // The gateway has seen the second one, and may have built it without saying so.
    cloud.delete(&next).await.succeeds().await;
    assert_eq!(cloud.handoff_vlan(1001).await, PoolState::Limbo);
    cloud
        .netinfra
        .delete::<Value>("/gateway/v1/acknowledgements")
        .await
        .unwrap();
    assert_eq!(cloud.handoff_vlan(1001).await, PoolState::Free);
}

#[tokio::test]
async fn without_acknowledgements_a_vlan_is_free_at_once_and_its_removal_comes_first() {
    let cloud = TestCloud::start().await;
    let mut gateway = Gateway::start(&cloud).await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    gateway.changes().await;
    cloud.delete(&connection).await.succeeds().await;
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Free);
    cloud.active_connection(&trunk, 100).await;
    let changes = gateway.changes().await;
    assert_eq!(
        Vec::from_iter(changes.iter().map(|it| it.removed)),
        [true, false]
    );
    // A follower skips an acknowledged removal.
    assert!(!changes[0].acknowledged);
}

#[tokio::test]
async fn no_vlan_waits_for_the_gateway_on_an_uplink_that_is_gone() {
    let mut inventory = test_inventory();
    let edge = &mut inventory["points_of_presence"][0]["clusters"][0]["devices"][0];
    edge.as_object_mut().unwrap().remove("uplink");
    edge["uplinks"] = json!(["up0", "up1"]);
    let cloud = TestCloud::builder()
        .with(|it| it.inventory = inventory)
        .start()
        .await;
    let mut gateway = Gateway::start(&cloud).await;
    let connection = cloud.active_private_connection().await;
    gateway
        .acknowledge(&gateway.api.list::<HandoffList>(HANDOFFS).await.unwrap()[0])
        .await;
    assert_eq!(is_built(&cloud, &connection).await, Some(false));
    cloud.delete(&connection).await.succeeds().await;
    let removals = gateway.changes().await;
    gateway
        .acknowledge(removals.iter().find(|it| it.uplink == "up0").unwrap())
        .await;
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Limbo);

    cloud.put_inventory(&test_inventory()).await.unwrap();
    gateway.api.get::<Value>(HANDOFFS).await.unwrap();
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Free);
}
