//! Tests what keeps a maintenance from cutting off a tenant with two paths, and what shows that its
//! work may begin and has ended well.

use futures::future::join_all;
use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{ResourceRef, TestCloud, eventually, path, refused};

use crate::{
    api::faults_of,
    dashboard::Visitor,
    faults::{AMS, EDGE, FRA},
    links::diversity,
};

/// Returns a connection in Amsterdam and one in Frankfurt, which are in one routing instance.
async fn two_paths(cloud: &TestCloud) -> [ResourceRef; 2] {
    let ams = cloud.active_private_connection().await;
    let fra = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 200)
        .await;
    cloud.active_instance(&[&ams, &fra]).await;
    [ams, fra]
}

async fn are_up(cloud: &TestCloud, connections: &[ResourceRef]) {
    for connection in connections {
        cloud
            .health(connection, |health| health.bgp_established_at.is_some())
            .await;
    }
}

fn plan(cluster: &str, [start, end]: [u8; 2]) -> Value {
    let at = |hour| format!("2099-01-01T0{hour}:00:00Z");
    json!({"clusterId": cluster, "startsAt": at(start), "endsAt": at(end)})
}

async fn page(cloud: &TestCloud, address: &str) -> String {
    let visitor = Visitor::new(cloud, &cloud.accounts.tokens.admin).await;
    visitor.get(address).await.text()
}

#[tokio::test]
async fn work_on_both_paths_at_one_time_is_flagged_in_the_reply_and_on_both_plans() {
    let cloud = TestCloud::start().await;
    let [ams, fra] = two_paths(&cloud).await;
    cloud.as_stranger().active_private_connection().await;
    let create = async |body| cloud.create(path::MAINTENANCES, body).await;
    let first = create(plan(AMS, [1, 3])).await.succeeds().await;
    for harmless in [plan(AMS, [2, 3]), plan(FRA, [3, 5])] {
        let order = create(harmless).await;
        assert!(!order.ends().await.response.contains_key("overlaps"));
    }

    let order = create(plan(FRA, [0, 2])).await;
    assert_eq!(
        order.ends().await.response["overlaps"],
        json!([{"maintenanceId": first.id, "connectionIds": [fra.id]}])
    );
    let overlaps = async || {
        cloud
            .support
            .get::<Value>(&first.to_string())
            .await
            .unwrap()["overlaps"]
            .take()
    };
    assert_eq!(
        overlaps().await,
        json!([{"maintenanceId": order.resource.id, "connectionIds": [ams.id]}])
    );
    let list: Value = cloud.support.get(path::MAINTENANCES).await.unwrap();
    assert_eq!(list["maintenances"][0]["overlaps"], overlaps().await);
    assert!(page(&cloud, "/ui").await.contains("overlaps another"));
    let address = format!("/ui/resources/{}", first.id);
    assert!(
        page(&cloud, &address)
            .await
            .contains("takes the second path away")
    );

    let earlier = json!({"endsAt": "2099-01-01T01:00:00Z"});
    cloud
        .update(&order.resource, earlier)
        .await
        .succeeds()
        .await;
    assert_eq!(overlaps().await, Value::Null);
}

#[tokio::test]
async fn with_three_paths_only_work_on_all_at_one_time_is_flagged() {
    let cloud = diversity::start().await;
    let mut connections = Vec::new();
    for body in [
        diversity::pinned(&cloud, "ams-access-1", 1),
        diversity::pinned(&cloud, "ams-access-2", 1),
        cloud.trunk_body("fra-1"),
    ] {
        let trunk = cloud.create(path::TRUNKS, body).await.succeeds().await;
        connections.push(cloud.active_connection(&trunk, 100).await);
    }
    cloud.active_instance(&Vec::from_iter(&connections)).await;
    let overlap_count = async |body| {
        let reply = cloud.create(path::MAINTENANCES, body).await.ends().await;
        reply
            .response
            .get("overlaps")
            .map_or(0, |list| list.as_array().unwrap().len())
    };
    assert_eq!(overlap_count(plan(AMS, [1, 3])).await, 0);
    assert_eq!(overlap_count(plan("ams-1-b", [3, 5])).await, 0);
    assert_eq!(overlap_count(plan(FRA, [1, 5])).await, 0);
    assert_eq!(overlap_count(plan("ams-1-b", [2, 3])).await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_drain_is_refused_while_a_second_path_is_unread_down_or_being_drained() {
    let cloud = TestCloud::start().await;
    let paths = two_paths(&cloud).await;
    let in_ams = cloud.planned_maintenance(AMS, &[]).await;
    let in_fra = cloud.planned_maintenance(FRA, &[]).await;
    let drain = async |maintenance: &ResourceRef| {
        cloud
            .support
            .post::<Value>(&format!("{maintenance}:drain"), &json!({}))
            .await
    };
    let unread = refused(drain(&in_ams).await, Reason::OutageNotAccepted);
    assert!(unread.message.contains(&paths[0].id), "{}", unread.message);
    let by_update = cloud
        .support
        .patch(&in_ams.to_string(), &json!({"drained": true}))
        .await;
    assert_eq!(faults_of(by_update), ["drained OUTAGE_NOT_ACCEPTED"]);

    cloud
        .set_faults("fra-edge-1", json!({"bgpState": "Active"}))
        .await;
    let _monapp = cloud.monapp("a").await;
    cloud
        .health(&paths[1], |health| health.bgp_state.is_some())
        .await;
    refused(drain(&in_ams).await, Reason::OutageNotAccepted);

    cloud.set_faults("fra-edge-1", json!({})).await;
    are_up(&cloud, &paths).await;
    cloud.pause_agent().await;
    let replies = join_all([&in_ams, &in_fra].map(drain)).await;
    let refused_one = match [replies[0].is_ok(), replies[1].is_ok()] {
        [true, false] => &in_fra,
        [false, true] => &in_ams,
        _ => panic!("not exactly one was accepted: {replies:?}"),
    };
    cloud.resume_agent().await;
    let anyway = json!({"acceptOutage": true});
    cloud
        .post_staff_verb(refused_one, "drain", anyway)
        .await
        .succeeds()
        .await;
}

#[tokio::test]
async fn one_drain_of_two_diverse_paths_is_refused_but_not_of_two_that_share_an_edge() {
    let mut inventory = trunkline_tests::wider_inventory();
    let clusters = inventory["points_of_presence"][0]["clusters"]
        .as_array_mut()
        .unwrap();
    let second = clusters.pop().unwrap()["devices"]
        .as_array()
        .unwrap()
        .clone();
    clusters[0]["devices"]
        .as_array_mut()
        .unwrap()
        .extend(second);
    let builder = TestCloud::builder().with(|builder| builder.inventory = inventory);
    let cloud = builder.start().await;
    let connection_on = async |switch| {
        let mut body = diversity::pinned(&cloud, switch, 1);
        body["pinned"]["clusterId"] = AMS.into();
        let trunk = cloud.create(path::TRUNKS, body).await.succeeds().await;
        cloud.active_connection(&trunk, 100).await
    };
    let behind_one_edge = [
        connection_on("ams-access-1").await,
        connection_on("ams-access-3").await,
    ];
    let instance = cloud.active_instance(&behind_one_edge.each_ref()).await;
    let whole_cluster = cloud.planned_maintenance(AMS, &[]).await;
    let address = format!("{whole_cluster}:drain?validateOnly=true");
    let drain = async || cloud.support.post::<Value>(&address, &json!({})).await;
    drain().await.unwrap();

    let diverse = json!({"cicPrivateConnectionId": connection_on("ams-access-2").await.id});
    cloud
        .post_verb(&instance, "addPrivateConnection", diverse)
        .await
        .succeeds()
        .await;
    refused(drain().await, Reason::OutageNotAccepted);
}

#[tokio::test]
async fn readiness_follows_the_counters_and_the_comparison_finds_what_is_not_back() {
    let cloud = TestCloud::start().await;
    let paths = two_paths(&cloud).await;
    let work = cloud.planned_maintenance(AMS, &[EDGE]).await;
    let get = async |report: &str| {
        cloud
            .support
            .get::<Value>(&format!("{work}/{report}"))
            .await
    };
    let readiness_is = async |expected: Value| {
        eventually(&format!("the readiness is {expected}"), async || {
            let reply = get("readiness").await.unwrap();
            json!([reply["ready"], reply["connections"][0]["state"]]) == expected
        })
        .await
    };
    let differences_are = async |expected: &[&str]| {
        eventually(&format!("the differences are {expected:?}"), async || {
            let reply = get("comparison").await.unwrap();
            let found = reply["differences"].as_array().into_iter().flatten();
            found.map(|it| &it["what"]).eq(expected) && reply["clean"] == expected.is_empty()
        })
        .await
    };
    let order = async |verb| {
        cloud
            .post_staff_verb(&work, verb, json!({}))
            .await
            .succeeds()
            .await
    };
    // A drain that fails leaves no readings to compare with.
    cloud
        .set_faults(EDGE, json!({"rejectContaining": "graceful-shutdown"}))
        .await;
    let failing = cloud
        .post_staff_verb(&work, "drain", json!({"acceptOutage": true}))
        .await;
    failing.fails_with(Reason::DeviceRejected).await;
    cloud.set_faults(EDGE, json!({})).await;
    refused(get("comparison").await, Reason::NeverDrained);
    readiness_is(json!([false, "UNKNOWN"])).await;
    let monapp = cloud.monapp("a").await;
    are_up(&cloud, &paths).await;
    readiness_is(json!([false, "CARRYING"])).await;
    order("drain").await;
    readiness_is(json!([true, "QUIET"])).await;

    cloud.set_faults(EDGE, json!({"bgpState": "Active"})).await;
    differences_are(&["IPv4 BGP"]).await;
    cloud
        .set_faults(EDGE, json!({"receivedPrefixes": ["192.168.1.0/24"]}))
        .await;
    order("restore").await;
    // A second drain keeps the readings from before the first.
    order("drain").await;
    differences_are(&["IPv4 prefixes received"]).await;
    let text = page(&cloud, &format!("/ui/resources/{}", work.id)).await;
    assert!(
        text.contains("Has the traffic left?") && text.contains("IPv4 prefixes received"),
        "{text}"
    );
    cloud.set_faults(EDGE, json!({})).await;
    differences_are(&[]).await;

    drop(monapp);
    readiness_is(json!([false, "UNKNOWN"])).await;
    differences_are(&["reading", "reading"]).await;
    cloud.delete(&work).await.succeeds().await;
}
