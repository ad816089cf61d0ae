//! Tests moves to faster ports, moves that hold two sets of ports, and evacuations.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{ResourceRef, TestCloud, migration::Checkout, refused, wider_inventory};

use super::{EDGE, SWITCH, assert_has, mark_broken, read, start_with, with_fast_ports};
use crate::repairs::ports;

async fn order(cloud: &TestCloud, trunk: &ResourceRef, verb: &str, body: Value) {
    cloud
        .post_staff_verb(trunk, verb, body)
        .await
        .succeeds()
        .await;
}

#[tokio::test]
async fn a_trunk_moves_to_faster_ports_and_into_a_lag_with_all_that_it_has() {
    let cloud = start_with(with_fast_ports()).await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    crate::billing::activate(&cloud, &trunk).await;
    let kept = async || {
        let peering = cloud.get(&connection).await["ipv4Peering"].take();
        (
            cloud.activation(&trunk).await,
            peering,
            cloud.device(EDGE).config,
        )
    };
    let before = kept().await;

    order(
        &cloud,
        &trunk,
        "relocate",
        json!({"transceiverType": "100GBASE-LR4"}),
    )
    .await;
    assert_eq!(
        ports(&cloud, SWITCH).await,
        ["port1 FREE CABLED", "fast1 BUSY"]
    );
    order(
        &cloud,
        &trunk,
        "relocate",
        json!({"lagSize": 2, "portNames": ["fast1", "fast2"]}),
    )
    .await;
    cloud
        .update(&trunk, json!({"capacity": "CAPACITY_150_GBPS"}))
        .await
        .succeeds()
        .await;
    assert_has(
        &cloud.device(SWITCH).config,
        &["link fast2\n master tl-l100", "150000mbit"],
    );
    assert_eq!(kept().await, before);
    let billed = cloud
        .database
        .select("SELECT sku || ' x' || quantity FROM spans WHERE ended_at IS NULL ORDER BY 1");
    assert_eq!(
        billed.await,
        [
            "capacity.150G x1",
            "connection.private x1",
            "port.100GBASE-LR4 x2"
        ]
    );

    let back = json!({"transceiverType": "10GBASE-LR"});
    let reply = cloud
        .support
        .post(&format!("{trunk}:relocate"), &back)
        .await;
    refused(reply, Reason::CapacityExceedsPort);
}

#[tokio::test]
async fn the_old_ports_work_until_the_cut_over_and_held_ports_are_never_lost() {
    let cloud = start_with(with_fast_ports()).await;
    let trunk = cloud.active_trunk("ams-1").await;
    let verb = async |verb: &str| {
        cloud
            .support
            .post(&format!("{trunk}:{verb}"), &json!({}))
            .await
    };
    refused(verb("cutOver").await, Reason::NoRelocation);
    let wishes = json!({"transceiverType": "100GBASE-LR4", "makeBeforeBreak": true});

    order(&cloud, &trunk, "relocate", wishes.clone()).await;
    assert_eq!(ports(&cloud, SWITCH).await, ["port1 BUSY", "fast1 BUSY"]);
    let both = ["link port1\n master tl-b100", "link fast1\n master tl-n100"];
    assert_has(&cloud.device(SWITCH).config, &both);
    let letter = read(&cloud, &format!("{trunk}/letterOfAuthorization")).await;
    assert_has(&letter.to_string(), &["PP-2"]);
    refused(verb("relocate").await, Reason::ResourceInUse);
    cloud
        .update(&trunk, json!({"capacity": "CAPACITY_2_GBPS"}))
        .await
        .succeeds()
        .await;
    assert_eq!(
        cloud.get(&trunk).await["relocation"]["portNames"],
        json!(["fast1"])
    );

    order(&cloud, &trunk, "abandonRelocation", json!({})).await;
    assert_eq!(
        ports(&cloud, SWITCH).await,
        ["port1 BUSY", "fast1 FREE CABLED"]
    );
    order(&cloud, &trunk, "relocate", wishes.clone()).await;
    let held = cloud.get(&trunk).await["relocation"]["portNames"][0].take();

    // A cut-over that the switch refuses leaves both sets of ports as they were.
    cloud
        .set_faults(SWITCH, json!({"rejectContaining": "master tl-b100"}))
        .await;
    let cut_over = cloud.post_staff_verb(&trunk, "cutOver", json!({})).await;
    cut_over.fails_with(Reason::DeviceRejected).await;
    assert_eq!(cloud.get(&trunk).await["relocation"]["portNames"][0], held);
    cloud.set_faults(SWITCH, json!({})).await;
    order(&cloud, &trunk, "cutOver", json!({})).await;
    let moved = cloud.get(&trunk).await;
    assert_eq!(moved["singlePortDirectJoint"]["portName"], held);
    assert!(moved["relocation"].is_null() && !cloud.device(SWITCH).config.contains("tl-n"));

    order(&cloud, &trunk, "relocate", wishes).await;
    mark_broken(&cloud, "fast[1-4]").await;
    refused(verb("cutOver").await, Reason::PinTaken);
    cloud.delete(&trunk).await.succeeds().await;
    assert_eq!(cloud.pool("ams-1-a", "PORT").await[1..], [0, 0]);
}

#[tokio::test]
async fn a_cut_over_to_another_cluster_takes_the_connections_along() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.active_connection(&trunk, 100).await;
    cloud.put_inventory(&wider_inventory()).await.unwrap();
    let session_on =
        || [EDGE, "ams-edge-2"].map(|name| cloud.device(name).config.contains("4200100100"));
    let wishes = json!({"accessDeviceName": "ams-access-2", "makeBeforeBreak": true});
    order(&cloud, &trunk, "relocate", wishes).await;
    assert_eq!(session_on(), [true, false]);
    let evacuation = "/inventory/v1/devices/ams-access-2:evacuate";
    let reply: Value = cloud.support.post(evacuation, &json!({})).await.unwrap();
    assert_has(
        reply["moves"][0]["error"].as_str().unwrap(),
        &[":abandonRelocation"],
    );
    let without_the_port = trunkline_tests::test_inventory();
    refused(
        cloud.put_inventory(&without_the_port).await,
        Reason::ResourceInUse,
    );
    order(&cloud, &trunk, "cutOver", json!({})).await;
    assert_eq!(session_on(), [false, true]);
}

#[tokio::test]
async fn an_evacuation_shows_its_plan_and_then_orders_one_move_for_each_trunk() {
    let cloud = TestCloud::start().await;
    let single = cloud.active_trunk("ams-1").await;
    let lag = cloud.active_lag(2).await;
    let resold = json!({"pointOfPresenceId": "ams-1", "capacity": "1G", "partnerJointInfo": {"partnerId": "carrier"}});
    let resold = cloud
        .create(trunkline_tests::path::TRUNKS, resold)
        .await
        .succeeds()
        .await;
    cloud.put_inventory(&wider_inventory()).await.unwrap();
    let evacuate = async |query: &str| {
        let address = format!("/inventory/v1/devices/{SWITCH}:evacuate?{query}");
        let reply: Value = cloud.support.post(&address, &json!({})).await.unwrap();
        reply["moves"].as_array().unwrap().clone()
    };
    let places = |moves: &[Value]| -> Vec<Value> {
        let place = |it: &Value| {
            json!([
                it["trunkConnectionId"],
                it["toDeviceName"],
                it["toPortNames"]
            ])
        };
        moves.iter().map(place).collect()
    };

    let taken = ports(&cloud, SWITCH).await;
    let plan = evacuate("validateOnly=true").await;
    let checkout = Checkout::new(&cloud, "");
    let unconfirmed = checkout
        .fails(&format!("trunkline device evacuate {SWITCH}"))
        .await;
    assert_has(&unconfirmed, &["ams-access-3", "add --yes"]);
    assert_eq!(ports(&cloud, SWITCH).await, taken);
    for place in [
        json!([lag.id, "ams-access-3", ["port1", "port2"]]),
        json!([single.id, "ams-access-3", ["port3"]]),
        json!([resold.id, null, null]),
    ] {
        assert!(places(&plan).contains(&place), "{plan:#?}");
    }

    let moves = evacuate("").await;
    assert_eq!(places(&moves), places(&plan));
    for id in moves.iter().filter_map(|it| it["operationId"].as_str()) {
        let operation = cloud
            .support
            .get(&format!("/operations/{id}"))
            .await
            .unwrap();
        cloud.support.finish(operation).await.unwrap();
    }
    assert_eq!(
        ports(&cloud, "ams-access-3").await,
        ["port1 BUSY", "port2 BUSY", "port3 BUSY"]
    );
    let rest = evacuate("").await;
    assert_eq!(places(&rest), [json!([resold.id, null, null])]);
    assert!(rest[0]["error"].is_string());
}
