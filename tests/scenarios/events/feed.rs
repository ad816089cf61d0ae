//! Tests the event cursor, and what gives an event.

use std::{cell::Cell, time::Duration};

use futures::future::join_all;
use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_entities::resources;
use trunkline_tests::{EventReader, ResourceRef, TestCloud, eventually, path, refused};
use trunkline_workflows::accept::redundancy;

const EVENTS: &str = "/events/v1/events";

#[tokio::test(flavor = "multi_thread")]
async fn the_cursor_gives_each_end_once_while_two_servers_write() {
    let cloud = TestCloud::start().await;
    let (_server, second) = cloud.second_server().await;
    let is_done = Cell::new(false);
    let write = async |api: &trunkline_tests::Cloud| {
        let mut ids = Vec::new();
        for _ in 0..8 {
            let created = api.create(path::NETWORKS, json!({})).await;
            let deleted = api.delete(&created.succeeds().await).await;
            deleted.succeeds().await;
            ids.extend([created.id, deleted.id]);
        }
        ids
    };
    let writing = async {
        let ids = join_all([&*cloud, &second].repeat(3).into_iter().map(write)).await;
        is_done.set(true);
        ids.concat()
    };
    let mut reader = EventReader::new(&cloud.tenant);
    let reading = async {
        while !is_done.get() {
            reader.read(Duration::from_millis(200)).await.unwrap();
        }
        reader.catch_up().await.unwrap();
    };
    let (mut ordered, ()) = tokio::join!(writing, reading);
    ordered.sort();
    assert_eq!(reader.ended_operations(), ordered);
    assert_eq!(
        EventReader::new(&cloud.stranger).catch_up().await.unwrap(),
        []
    );
}

#[tokio::test]
async fn an_event_whose_transaction_commits_late_is_not_passed_over() {
    use trunkline_domain::event::{Event, EventType};

    let cloud = TestCloud::start().await;
    let slow = cloud.engine().store.begin().await.unwrap();
    let event = Event::new(EventType::LinkDown, "slow", json!({}));
    trunkline_entities::events::record(&[event])
        .unwrap()
        .run(&slow)
        .await
        .unwrap();
    cloud.active_network().await;
    let mut reader = EventReader::new(&cloud.admin);
    assert_eq!(reader.catch_up().await.unwrap().len(), 1);
    slow.commit().await.unwrap();
    assert_eq!(reader.wait_for("link.down").await.resource_id, "slow");
}

#[tokio::test]
async fn of_the_changes_in_one_report_only_the_stale_and_the_locked_are_passed_over() {
    use trunkline_domain::event::{Aspect, Conditions, Event, EventType};
    use trunkline_entities::events::conditions::{self, Update};

    let cloud = TestCloud::start().await;
    let store = &cloud.engine().store;
    let tell = async |links: &[&ResourceRef]| {
        let goes_up = |link: &&ResourceRef| {
            let mut new = Conditions::default();
            assert!(new.observe(Aspect::Link, 1, trunkline_domain::now()));
            Update {
                id: link.id.parse().unwrap(),
                old: Conditions::default(),
                new,
                events: vec![Event::new(EventType::LinkUp, &link.id, json!({}))],
            }
        };
        let tx = store.begin().await.unwrap();
        let updates = links.iter().map(goes_up).collect();
        conditions::replace(&tx, updates).await.unwrap();
        tx.commit().await.unwrap();
    };
    let stale = cloud.active_trunk("ams-1").await;
    let locked = cloud.active_trunk("ams-1").await;
    let other = cloud.active_trunk("ams-1").await;
    tell(&[&stale]).await;
    let order = store.begin().await.unwrap();
    let locked_id = locked.id.parse().unwrap();
    resources::lock(&order, &locked_id).await.unwrap();
    tell(&[&stale, &locked, &other]).await;
    order.commit().await.unwrap();
    tell(&[&stale, &locked, &other]).await;

    let mut reader = EventReader::new(&cloud.admin);
    let events = reader.catch_up().await.unwrap().iter();
    let told = events.filter(|event| event.event_type == "link.up");
    assert_eq!(
        Vec::from_iter(told.map(|event| &event.resource_id)),
        [&stale.id, &other.id, &locked.id]
    );
}

#[tokio::test]
async fn a_tenant_is_told_of_failures_sessions_tickets_and_maintenance() {
    let cloud = TestCloud::start().await;
    let _monapp = cloud.monapp("one").await;
    let mut reader = EventReader::new(&cloud.tenant);
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    assert_eq!(reader.wait_for("link.up").await.resource_id, trunk.id);
    assert_eq!(reader.wait_for("bgp.up").await.resource_id, connection.id);

    let prefixes = Vec::from_iter((0..450).map(|i| format!("10.{}.{}.0/24", i / 250 + 1, i % 250)));
    cloud
        .set_faults("ams-edge-1", json!({"receivedPrefixes": prefixes}))
        .await;
    assert_eq!(
        reader.wait_for("prefixes.near_limit").await.data["prefixLimit"],
        500
    );
    cloud
        .set_faults(
            "ams-edge-1",
            json!({"bgpState": "Idle", "rejectContaining": "4200100101"}),
        )
        .await;
    assert_eq!(reader.wait_for("bgp.down").await.resource_id, connection.id);
    let failed = cloud.order_connection(&trunk, 101).await;
    assert_eq!(
        reader.wait_for("operation.failed").await.data["operationId"],
        *failed.id
    );

    let ticket = crate::api::tickets::file_ticket(&cloud).await;
    cloud
        .post_staff_verb(&ticket, "reject", json!({"reason": "No."}))
        .await
        .succeeds()
        .await;
    assert_eq!(
        reader.wait_for("ticket.answered").await.resource_id,
        ticket.id
    );

    cloud.planned_maintenance("fra-1-a", &[]).await;
    let maintenance = cloud.planned_maintenance("ams-1-a", &[]).await;
    assert_eq!(
        reader.wait_for("maintenance.planned").await.resource_id,
        maintenance.id
    );
    let events = reader.catch_up().await.unwrap().iter();
    let told = json!(Vec::from_iter(
        events.filter(|it| it.event_type.starts_with("maintenance."))
    ))
    .to_string();
    assert!(
        !told.contains("fra-1") && !told.contains("ams-1-a"),
        "{told}"
    );
    assert_eq!(
        EventReader::new(&cloud.stranger).catch_up().await.unwrap(),
        []
    );
}

#[tokio::test]
async fn resiliency_is_told_when_a_path_fails_and_not_while_one_is_being_changed() {
    let mut builder = TestCloud::builder();
    builder.settings.jobs.watch_interval = Duration::from_millis(100);
    for pop in builder.inventory["points_of_presence"]
        .as_array_mut()
        .unwrap()
    {
        pop["clusters"][0]["track_gateway"] = true.into();
    }
    let cloud = builder.start().await;
    let _monapp = cloud.monapp("one").await;
    let first = cloud.active_private_connection().await;
    let second = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 101)
        .await;
    cloud.active_instance(&[&first, &second]).await;
    let mut reader = EventReader::new(&cloud.tenant);
    let mut reaches = async |level: &str| {
        let is_told =
            async || reader.wait_for("resiliency.changed").await.data["currentLevel"] == level;
        eventually(level, is_told).await
    };
    reaches("SITE").await;

    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let change = cloud.update(&first, json!({"vlanId": 102})).await;
    change.waits_for("paused").await;
    let db = cloud.engine().store.db();
    let instances = resources::all(db)
        .await
        .unwrap()
        .into_iter()
        .map(|it| it.resource);
    let instances = Vec::from_iter(instances.filter(|it| it.spec.routing_instance().is_some()));
    let inventory = cloud.engine().store.require_inventory(db).await.unwrap();
    assert_eq!(
        redundancy::telling_reports(db, &inventory, &instances)
            .await
            .unwrap()
            .len(),
        0
    );
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    change.succeeds().await;
    cloud
        .set_faults("fra-edge-1", json!({"bgpState": "Idle"}))
        .await;
    reaches("SINGLE").await;
}

#[tokio::test]
async fn a_trunk_that_comes_later_is_told_of_a_maintenance_and_again_when_it_leaves() {
    let cloud = TestCloud::start().await;
    let maintenance = cloud.planned_maintenance("ams-1-a", &[]).await;
    cloud.active_trunk("fra-1").await;
    let trunks = [
        cloud.active_trunk("ams-1").await,
        cloud.active_trunk("ams-1").await,
    ];
    for trunk in &trunks {
        cloud.delete(trunk).await.succeeds().await;
    }
    let mut reader = EventReader::new(&cloud.tenant);
    let events = reader.catch_up().await.unwrap().iter();
    let told = events
        .filter(|it| it.resource_id == maintenance.id)
        .map(|it| json!([it.event_type, it.data["resourceIds"]]));
    let [first, second] = trunks.map(|trunk| trunk.id);
    let expected = json!([
        ["maintenance.planned", [first]],
        ["maintenance.changed", [first, second]],
        ["maintenance.changed", [second]],
        ["maintenance.cancelled", []],
    ]);
    assert_eq!(Value::from_iter(told), expected);
}

#[tokio::test]
async fn a_cursor_that_would_miss_events_is_refused() {
    let cloud = TestCloud::start().await;
    let start: Value = cloud
        .tenant
        .get(&format!("{EVENTS}?after=now"))
        .await
        .unwrap();
    let following = format!("{EVENTS}?after={}", start["cursor"].as_str().unwrap());
    cloud.active_network().await;
    let page: Value = cloud.tenant.get(&following).await.unwrap();
    assert_eq!(page["events"][0]["type"], "operation.succeeded");

    let db = cloud.engine().store.db();
    trunkline_entities::events::expire(db, Duration::ZERO)
        .await
        .unwrap();
    refused(cloud.tenant.get(&following).await, Reason::CursorExpired);
    refused(
        cloud.tenant.get(&format!("{EVENTS}?after=effff")).await,
        Reason::CursorExpired,
    );
    refused(
        cloud.tenant.get(&format!("{EVENTS}?after=yesterday")).await,
        Reason::InvalidValue,
    );
}
