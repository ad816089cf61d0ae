//! Tests failover tests, in which a tenant shuts one connection's BGP to prove that another path
//! takes over.

use serde_json::{Value, json};
use trunkline_domain::{Reason, Time, now};
use trunkline_tests::{Order, ResourceRef, TestCloud, eventually, path, refused};

use crate::{api::faults_of, faults::EDGE};

const SHUTDOWN_LINE: &str = "neighbor 10.9.0.2 shutdown";
/// Moves the end of every running failover test into the past.
const MAKE_DUE: &str =
    "UPDATE resources SET spec = jsonb_set(spec, '{failover_until}', '\"2020-01-01T00:00:00Z\"')
                        WHERE spec->>'failover_until' IS NOT NULL";

async fn start_test(
    cloud: &TestCloud,
    connection: &ResourceRef,
    body: Value,
) -> trunkline_client::Result<Value> {
    cloud
        .tenant
        .post(&format!("{connection}:startFailoverTest"), &body)
        .await
}

#[tokio::test]
async fn a_test_ends_by_itself_after_a_restart_and_keeps_what_was_changed_meanwhile() {
    let mut cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let before = cloud.device(EDGE).config;
    cloud
        .post_verb(
            &connection,
            "startFailoverTest",
            json!({"minutes": 10, "acceptOutage": true}),
        )
        .await
        .succeeds()
        .await;
    let ends: Time = cloud.get(&connection).await["failoverTestEndsAt"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!((8..=10).contains(&(ends - now()).num_minutes()), "{ends}");
    cloud
        .update(&connection, json!({"name": "renamed"}))
        .await
        .succeeds()
        .await;

    cloud.restart(|_| {}).await;
    assert!(cloud.device(EDGE).config.contains(SHUTDOWN_LINE));
    cloud.database.execute(MAKE_DUE).await;
    eventually("the test has ended", async || {
        let stored = cloud.get(&connection).await;
        json!([
            stored["failoverTestEndsAt"],
            stored["status"],
            stored["name"]
        ]) == json!([null, "ACTIVE", "renamed"])
    })
    .await;
    assert_eq!(cloud.device(EDGE).config, before);
    let history: Value = cloud
        .tenant
        .get(&format!("{connection}/operations"))
        .await
        .unwrap();
    let by_timer = history["operations"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|operation| operation["createdBy"] == "failover-timer");
    assert_eq!(by_timer.count(), 1);
}

#[tokio::test]
async fn a_test_is_refused_unless_another_path_is_up_and_can_be_stopped_early() {
    let cloud = TestCloud::start().await;
    let ams = cloud.active_private_connection().await;
    let fra = cloud.active_trunk("fra-1").await;
    let faulty = start_test(&cloud, &ams, json!({"minutes": 4321})).await;
    assert_eq!(
        faults_of(faulty),
        ["acceptOutage NO_OTHER_PATH", "minutes OUT_OF_RANGE"]
    );
    let refusal_message = async |connection| {
        refused(
            start_test(&cloud, connection, json!({"minutes": 5})).await,
            Reason::NoOtherPath,
        )
        .message
    };
    assert!(refusal_message(&ams).await.contains("no other path"));

    let fra = cloud.active_connection(&fra, 200).await;
    cloud.active_instance(&[&ams, &fra]).await;
    cloud
        .set_faults("fra-edge-1", json!({"bgpState": "Active"}))
        .await;
    let _monapp = cloud.monapp("a").await;
    cloud
        .health(&fra, |health| health.bgp_state.is_some())
        .await;
    assert!(refusal_message(&ams).await.contains("is down"));

    cloud.set_faults("fra-edge-1", json!({})).await;
    for connection in [&ams, &fra] {
        cloud
            .health(connection, |health| health.bgp_established_at.is_some())
            .await;
    }
    // Only one of the two paths may be tested at a time, even before the first test has reached its
    // router.
    cloud.pause_agent().await;
    for _ in 0..10 {
        let replies = futures::future::join_all(
            [&ams, &fra].map(|connection| start_test(&cloud, connection, json!({"minutes": 5}))),
        )
        .await;
        let [accepted] = &replies.into_iter().flatten().collect::<Vec<_>>()[..] else {
            panic!("not exactly one was accepted")
        };
        let order = Order::new(
            &cloud.tenant,
            path::PRIVATE,
            &serde_json::from_value(accepted.clone()).unwrap(),
        );
        order.reaches("await_deploy").await;
        order.cancel().await;
        order.reaches("await_rollback").await;
        cloud.resume_agent().await;
        order.fails_with(Reason::Cancelled).await;
        cloud.pause_agent().await;
    }
    let first = cloud
        .post_verb(&ams, "startFailoverTest", json!({"minutes": 5}))
        .await;
    refusal_message(&fra).await;
    cloud.resume_agent().await;
    first.succeeds().await;
    refusal_message(&fra).await;
    assert_eq!(
        [EDGE, "fra-edge-1"].map(|edge| cloud.device(edge).config.contains(SHUTDOWN_LINE)),
        [true, false]
    );
    cloud.diagnosis(&ams, "failover test").await;

    cloud
        .post_verb(&ams, "stopFailoverTest", json!({}))
        .await
        .succeeds()
        .await;
    assert!(!cloud.device(EDGE).config.contains(SHUTDOWN_LINE));
    refused(
        cloud
            .tenant
            .post(&format!("{ams}:stopFailoverTest"), &json!({}))
            .await,
        Reason::TooLate,
    );
}

#[tokio::test]
async fn a_test_ends_when_its_other_path_fails_unless_the_outage_was_accepted() {
    let cloud = TestCloud::start().await;
    let ams = cloud.active_private_connection().await;
    let fra = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 200)
        .await;
    cloud.active_instance(&[&ams, &fra]).await;
    let _monapp = cloud.monapp("a").await;
    cloud
        .health(&fra, |health| health.bgp_established_at.is_some())
        .await;
    let alone = cloud
        .active_connection(&cloud.active_trunk("ams-1").await, 300)
        .await;
    cloud
        .post_verb(
            &alone,
            "startFailoverTest",
            json!({"minutes": 600, "acceptOutage": true}),
        )
        .await
        .succeeds()
        .await;
    cloud
        .post_verb(&ams, "startFailoverTest", json!({"minutes": 600}))
        .await
        .succeeds()
        .await;

    cloud
        .set_faults("fra-edge-1", json!({"bgpState": "Active"}))
        .await;
    eventually("the test ends", async || {
        cloud.get(&ams).await["failoverTestEndsAt"].is_null()
    })
    .await;
    assert_eq!(cloud.device(EDGE).config.matches(SHUTDOWN_LINE).count(), 1);
    let still_tested = cloud.get(&alone).await;
    assert!(
        still_tested["failoverTestEndsAt"].is_string() && still_tested["status"] == "ACTIVE",
        "{still_tested}"
    );
}

#[tokio::test]
async fn a_path_that_lacks_a_family_a_route_a_prefix_or_a_service_is_no_other_path() {
    let mut inventory = trunkline_tests::test_inventory();
    inventory["services"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "CLOUD_SERVICE_ML", "prefixes": ["203.0.115.0/24"]}));
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory = inventory)
        .start()
        .await;
    let trunks = [
        cloud.active_trunk("ams-1").await,
        cloud.active_trunk("fra-1").await,
    ];
    let _monapp = cloud.monapp("a").await;
    let private = [
        cloud.active_connection(&trunks[0], 100).await,
        cloud.active_connection(&trunks[1], 200).await,
    ];
    cloud.active_instance(&[&private[0], &private[1]]).await;
    let mut public = Vec::new();
    for (index, trunk) in trunks.iter().enumerate() {
        let mut body = crate::faults::example::public_body(trunk);
        body["name"] = format!("public-{index}").into();
        public.push(cloud.create(path::PUBLIC, body).await.succeeds().await);
    }
    let dry_run = async |connection: &ResourceRef| {
        cloud
            .tenant
            .post::<Value>(
                &format!("{connection}:startFailoverTest?validateOnly=true"),
                &json!({"minutes": 5}),
            )
            .await
    };
    let ipv6 = json!({"peeringSubnet": "2001:db8:9::/126", "cloudIp": "2001:db8:9::1", "peerIp": "2001:db8:9::2"});
    for (pair, more) in [
        (
            &private[..],
            json!({"ipv4StaticRoutes": [{"prefix": "172.16.0.0/24"}]}),
        ),
        (&private, json!({"ipv6Peering": ipv6})),
        (
            &public,
            json!({"ipv4PeerAnnouncedPrefixes": ["192.0.2.0/24", "203.0.114.0/24"]}),
        ),
        (
            &public,
            json!({"ipv4AllowedServiceTypes": ["CLOUD_SERVICE_S3", "CLOUD_SERVICE_ML"]}),
        ),
    ] {
        eventually("the other path is up", async || {
            dry_run(&pair[0]).await.is_ok()
        })
        .await;
        cloud.update(&pair[0], more.clone()).await.succeeds().await;
        assert!(
            refused(dry_run(&pair[0]).await, Reason::NoOtherPath)
                .message
                .contains("no other path"),
            "{more}"
        );
        cloud.update(&pair[1], more).await.succeeds().await;
    }
}

#[tokio::test]
async fn a_path_whose_tenant_announces_less_or_whose_gateway_is_gone_is_down() {
    let cloud = TestCloud::start().await;
    let ams = cloud.active_private_connection().await;
    let fra = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 200)
        .await;
    cloud.active_instance(&[&ams, &fra]).await;
    cloud
        .set_faults(
            EDGE,
            json!({"receivedPrefixes": ["172.16.0.0/24", "172.16.1.0/24"]}),
        )
        .await;
    let _monapp = cloud.monapp("a").await;
    cloud
        .health(&ams, |health| health.prefixes_received == Some(2))
        .await;

    let has_other_path = async || {
        let impact: Value = cloud
            .support
            .get("/inventory/v1/clusters/ams-1-a/impact")
            .await
            .unwrap();
        let test = format!("{ams}:startFailoverTest?validateOnly=true");
        let may_test = cloud
            .tenant
            .post::<Value>(&test, &json!({"minutes": 5}))
            .await
            .is_ok();
        [impact["resources"][0]["otherPath"] == "UP", may_test]
    };
    let aggregate = json!({"receivedPrefixes": ["172.16.0.0/16"]});
    for lacking in [
        json!({"receivedPrefixes": ["172.16.0.0/24"]}),
        json!({"receivedPrefixes": ["172.16.0.0/24", "172.17.1.0/24"]}),
        json!({"receivedPrefixes": ["172.16.0.0/16"], "gatewayBgpState": "Idle"}),
    ] {
        cloud.set_faults("fra-edge-1", aggregate.clone()).await;
        eventually("one wider prefix is enough", async || {
            has_other_path().await == [true; 2]
        })
        .await;
        cloud.set_faults("fra-edge-1", lacking.clone()).await;
        eventually(&format!("{lacking} is not"), async || {
            has_other_path().await == [false; 2]
        })
        .await;
    }

    // A running test ends when the other path loses a prefix that the tested path had before the
    // test. The tested path itself receives nothing by then.
    cloud.set_faults("fra-edge-1", aggregate).await;
    eventually("the other path is up", async || {
        has_other_path().await == [true; 2]
    })
    .await;
    cloud
        .post_verb(&ams, "startFailoverTest", json!({"minutes": 600}))
        .await
        .succeeds()
        .await;
    cloud
        .health(&ams, |health| {
            health.prefixes_received == Some(0) && health.warning.is_empty()
        })
        .await;
    cloud
        .set_faults("fra-edge-1", json!({"receivedPrefixes": ["172.16.0.0/24"]}))
        .await;
    eventually("the test ends", async || {
        cloud.get(&ams).await["failoverTestEndsAt"].is_null()
    })
    .await;
}

#[tokio::test]
async fn a_test_reports_where_the_traffic_went_and_which_routes_were_missing() {
    let cloud = TestCloud::start().await;
    let ams = cloud.active_private_connection().await;
    let fra = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 200)
        .await;
    cloud.active_instance(&[&ams, &fra]).await;
    let address = format!("{ams}/failoverTestReport");
    refused(cloud.tenant.get(&address).await, Reason::NotFound);
    let report = async || cloud.tenant.get::<Value>(&address).await.unwrap();
    let run = async |body: Value| cloud.post_verb(&ams, "startFailoverTest", body).await;
    let stop = async || {
        cloud
            .post_verb(&ams, "stopFailoverTest", json!({}))
            .await
            .succeeds()
            .await
    };

    // Without monapp, a test shows nothing, and its report says so.
    run(json!({"minutes": 5, "acceptOutage": true}))
        .await
        .succeeds()
        .await;
    stop().await;
    let unread = report().await;
    assert_eq!(
        json!([unread["outcome"], unread["hadAllRoutes"]]),
        json!(["UNKNOWN", null])
    );

    let _monapp = cloud.monapp("a").await;
    let both_are_up = async || {
        for connection in [&ams, &fra] {
            cloud
                .health(connection, |health| health.bgp_established_at.is_some())
                .await;
        }
    };
    both_are_up().await;
    run(json!({"minutes": 5})).await.succeeds().await;
    eventually("the traffic has moved", async || {
        report().await["outcome"] == "MOVED"
    })
    .await;
    assert_eq!(report().await["endedAt"], Value::Null);
    stop().await;
    let passed = report().await;
    assert_eq!(
        json!([passed["movedToConnectionIds"], passed["hadAllRoutes"]]),
        json!([[fra.id], true])
    );
    let [started, moved, ended] = ["startedAt", "movedAt", "endedAt"]
        .map(|field| passed[field].as_str().unwrap().parse::<Time>().unwrap());
    assert!(started <= moved && moved <= ended, "{passed}");
    let visitor = crate::dashboard::Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let page = visitor.get(&format!("/ui/resources/{}", ams.id)).await;
    assert!(page.text().contains("Another path had all the routes."));

    // A test that never begins leaves the last report in place.
    both_are_up().await;
    cloud.pause_agent().await;
    let cancelled = run(json!({"minutes": 5})).await;
    cancelled.reaches("await_deploy").await;
    cancelled.cancel().await;
    cancelled.reaches("await_rollback").await;
    cloud.resume_agent().await;
    cancelled.fails_with(Reason::Cancelled).await;
    assert_eq!(report().await, passed);

    run(json!({"minutes": 5})).await.succeeds().await;
    cloud
        .set_faults("fra-edge-1", json!({"receivedPrefixes": ["172.16.0.0/24"]}))
        .await;
    eventually("the test ends by itself", async || {
        report().await["endedAt"].is_string()
    })
    .await;
    let failed = report().await;
    assert_eq!(failed["hadAllRoutes"], false);
    assert_eq!(failed["missingPrefixes"][0], "192.168.1.0/24");
}
