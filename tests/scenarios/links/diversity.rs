//! Tests that the trunks of a diversity group never share a switch or an edge.

use futures::future::join_all;
use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{
    Order, ResourceRef, TestCloud, migration::Checkout, path, refused, wider_inventory,
};

/// Amsterdam has two edges. The switches `ams-access-1` and `ams-access-3` share the first.
pub async fn start() -> TestCloud {
    TestCloud::builder()
        .with(|builder| builder.inventory = wider_inventory())
        .start()
        .await
}

pub fn pinned(cloud: &TestCloud, switch: &str, port: u16) -> Value {
    let (cluster, first_vlan) = match switch {
        "ams-access-1" => ("ams-1-a", 100),
        "ams-access-3" => ("ams-1-a", 300),
        _ => ("ams-1-b", 500),
    };
    let mut body = cloud.trunk_body("ams-1");
    body["pinned"] = json!({"clusterId": cluster, "accessDeviceName": switch, "portNames": [format!("port{port}")], "serviceVlanId": first_vlan + port});
    body
}

async fn order(cloud: &TestCloud, mut body: Value, group: &str) -> Order {
    body["diversityGroup"] = group.into();
    cloud.create(path::TRUNKS, body).await
}

/// Starts with one trunk of the group `pair` behind each of Amsterdam's edges.
async fn start_with_pair() -> TestCloud {
    let cloud = start().await;
    for (switch, port) in [("ams-access-1", 1), ("ams-access-2", 1)] {
        order(&cloud, pinned(&cloud, switch, port), "pair")
            .await
            .succeeds()
            .await;
    }
    cloud
}

async fn switch_of(cloud: &TestCloud, trunk: &ResourceRef) -> Value {
    cloud.get(trunk).await["singlePortDirectJoint"]["accessDeviceName"].take()
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_orders_get_one_trunk_behind_each_edge() {
    let cloud = start().await;
    cloud.set_quotas(json!({"trunks": 30})).await;
    let partner = json!({"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS", "partnerJointInfo": {"partnerId": "carrier"}});
    // While the agent is away, no order finishes. So each must see the places of unfinished ones.
    cloud.pause_agent().await;
    let bodies = [
        partner,
        pinned(&cloud, "ams-access-1", 20),
        pinned(&cloud, "ams-access-3", 21),
        cloud.trunk_body("ams-1"),
        cloud.trunk_body("ams-1"),
        cloud.trunk_body("ams-1"),
    ];
    let orders = join_all(bodies.map(|body| order(&cloud, body, "pair"))).await;
    trunkline_tests::eventually("all but two have failed", async || {
        cloud
            .database
            .count("operations WHERE next_step IS NOT NULL")
            .await
            == 2
    })
    .await;
    cloud.resume_agent().await;
    let mut reasons = Vec::new();
    for order in &orders {
        reasons.extend(order.ends().await.error.and_then(|error| error.reason()));
    }
    assert_eq!(reasons, [Reason::NoDiversePath; 4]);
    assert!(
        cloud.links_on("ams-edge-1").contains("tl-s")
            && cloud.links_on("ams-edge-2").contains("tl-s")
    );

    // Neither another group nor another organization's group of that name is in the way.
    order(&cloud, cloud.trunk_body("ams-1"), "other")
        .await
        .succeeds()
        .await;
    let stranger = cloud.as_stranger();
    let mut body = stranger.trunk_body("ams-1");
    body["diversityGroup"] = "pair".into();
    stranger.create(path::TRUNKS, body).await.succeeds().await;
}

#[tokio::test]
async fn a_group_holds_through_tickets_updates_and_moves() {
    let cloud = start().await;
    let first = order(&cloud, pinned(&cloud, "ams-access-2", 1), "pair")
        .await
        .succeeds()
        .await;
    let spec = json!({"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS", "diversityGroup": "pair"});
    let ticket = cloud
        .create(path::TICKETS, json!({"spec": spec}))
        .await
        .succeeds()
        .await;
    let joint =
        json!({"singlePortDirectJoint": {"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR"}});
    cloud
        .post_staff_verb(&ticket, "approve", joint)
        .await
        .succeeds()
        .await;
    let id = cloud.get(&ticket).await["trunkConnectionId"]
        .as_str()
        .unwrap()
        .to_owned();
    let second = ResourceRef {
        collection: path::TRUNKS,
        id,
    };
    assert_eq!(cloud.get(&second).await["diversityGroup"], "pair");
    assert_ne!(switch_of(&cloud, &second).await, "ams-access-2");

    let to_first = json!({"accessDeviceName": "ams-access-2"});
    let reply = cloud
        .support
        .post(&format!("{second}:relocate"), &to_first)
        .await;
    refused(reply, Reason::NoDiversePath);
    let to_a_port = json!({"accessDeviceName": "ams-access-2", "portNames": ["port9"]});
    let moving = cloud.post_staff_verb(&second, "relocate", to_a_port).await;
    let refusal = moving.fails_with(Reason::NoDiversePath).await;
    assert!(refusal.message.contains(&first.id), "{refusal:?}");
    cloud
        .post_staff_verb(&second, "relocate", json!({}))
        .await
        .succeeds()
        .await;

    let third = order(&cloud, pinned(&cloud, "ams-access-2", 2), "")
        .await
        .succeeds()
        .await;
    let join = json!({"diversityGroup": "pair"});
    cloud
        .update(&third, join.clone())
        .await
        .fails_with(Reason::NoDiversePath)
        .await;
    cloud
        .update(&first, json!({"diversityGroup": ""}))
        .await
        .succeeds()
        .await;
    cloud.update(&third, join).await.succeeds().await;
    assert!(cloud.get(&first).await["diversityGroup"].is_null());
    let misspelt = json!({"diversityGroup": "Two Words"});
    refused(
        cloud.support.patch(&first.to_string(), &misspelt).await,
        Reason::InvalidValue,
    );
}

#[tokio::test]
async fn a_config_file_keeps_a_group_and_may_not_break_it() {
    let cloud = start_with_pair().await;
    order(&cloud, pinned(&cloud, "ams-access-3", 1), "alone")
        .await
        .succeeds()
        .await;
    let checkout = Checkout::new(&cloud, &wider_inventory().to_string());
    checkout.succeeds("trunkline export -f config.yaml").await;
    let exported = checkout.read("config.yaml");
    assert_eq!(
        exported.matches("diversity_group: pair").count(),
        2,
        "{exported}"
    );

    checkout.edit("diversity_group: alone", "diversity_group: pair");
    let refusal = checkout.fails("trunkline-agent render config.yaml").await;
    assert!(
        refusal.contains("diversity_group: The trunk would share"),
        "{refusal}"
    );
    checkout.write(
        "config.yaml",
        exported.replace("diversity_group: alone", ""),
    );
    checkout.succeeds("trunkline apply -f config.yaml").await;
    assert_eq!(
        cloud
            .database
            .count("resources WHERE spec ? 'diversity_group'")
            .await,
        2
    );
}

#[tokio::test]
async fn the_invariants_name_each_trunk_that_breaks_its_group_once() {
    let cloud = start_with_pair().await;
    let neighbour = order(&cloud, pinned(&cloud, "ams-access-1", 2), "alone").await;
    let neighbour = neighbour.succeeds().await.id;
    let regroup = async |group: &str| {
        let spec = format!(r#"spec || '{{"diversity_group": "{group}"}}'"#);
        let update = format!("UPDATE resources SET spec = {spec} WHERE id = '{neighbour}'");
        cloud.database.execute(&update).await;
        cloud.database.violations(&cloud.simulator).await
    };
    let violations = regroup("pair").await;
    let is_breach = |violation: &&String| violation.contains("of its diversity group");
    assert_eq!(
        violations.iter().filter(is_breach).count(),
        2,
        "{violations:?}"
    );
    assert_eq!(regroup("alone").await, [""; 0]);
}
