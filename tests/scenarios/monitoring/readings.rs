//! Tests what monapp and the API show about simulated devices.

use futures::future::join_all;
use serde_json::json;
use trunkline_domain::telemetry::BgpState;
use trunkline_tests::{TestCloud, assert_metrics_documented, eventually, path, sample, scrape};

use crate::faults::EDGE;

#[tokio::test]
async fn a_link_has_health_and_series_until_it_is_deleted() {
    let cloud = TestCloud::start().await;
    let joint = json!({"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR", "lagAllocationSettings": {"lagSize": 2}});
    let lag = json!({"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS", "lagDirectJoint": joint});
    let trunk = cloud.create(path::TRUNKS, lag).await.succeeds().await;
    let connection = cloud.active_connection(&trunk, 100).await;
    let unread = cloud.health(&connection, |_| true).await;
    assert_eq!(
        json!(unread),
        json!({"linkState": "UNKNOWN", "prefixLimit": 500})
    );

    let monapp = cloud.monapp("a").await;
    let health = cloud
        .health(&connection, |health| {
            health.traffic.len() > 1 && health.link_state == "UP"
        })
        .await;
    assert_eq!(
        (health.bgp_state, health.bfd_up),
        (Some(BgpState::Established), Some(true))
    );
    assert!(
        health.prefixes_received > Some(0) && health.bgp_established_at <= health.read_at,
        "{health:#?}"
    );
    let rates = health
        .traffic
        .iter()
        .map(|point| point.traffic.to_cloud_bits_per_second);
    assert!(
        rates.clone().all(|rate| rate > 0.0 && rate < 1e9)
            && health.traffic.is_sorted_by_key(|point| point.time)
    );
    let health = cloud
        .health(&trunk, |health| health.link_state == "UP")
        .await;
    assert_eq!(
        (
            health.lag_members,
            health.lag_members_up,
            health.light.len()
        ),
        (Some(2), Some(2), 2)
    );

    let labels = format!(
        "folder_id=\"{}\",resource_id=\"{}\",trunk_id=\"{}\"",
        cloud.folder, connection.id, trunk.id
    );
    let families = [
        "trunk_light_dbm",
        "trunk_bytes_per_second",
        "connection_bytes_per_second",
        "connection_bfd_up",
    ];
    let text = monapp
        .shows(|text| families.iter().all(|family| text.contains(family)))
        .await;
    assert_eq!(
        sample(
            &text,
            &format!("trunkline_connection_bgp_state{{{labels}}}")
        ),
        Some(6.0)
    );
    assert_metrics_documented(&text);
    let bytes = sample(
        &text,
        &format!("trunkline_connection_bytes_total{{direction=\"to-cloud\",{labels}}}"),
    )
    .unwrap();
    let current_bytes = async || {
        monapp
            .value(
                &connection,
                "trunkline_connection_bytes_total{direction=\"to-cloud\"",
            )
            .await
    };
    eventually("the counter has risen", async || {
        current_bytes().await > bytes
    })
    .await;

    cloud.delete(&connection).await.succeeds().await;
    monapp
        .shows(|text| !text.contains(&connection.id) && text.contains(&trunk.id))
        .await;
}

#[tokio::test]
async fn a_session_that_is_down_says_so_and_passes_no_traffic() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let monapp = cloud.monapp("a").await;
    cloud.set_faults(EDGE, json!({"bgpState": "Active"})).await;
    let stopped = |health: &trunkline_wire::health::Health| {
        health.bgp_state.is_some()
            && health
                .traffic
                .last()
                .is_some_and(|point| point.traffic.to_cloud_bits_per_second == 0.0)
    };
    let health = cloud.health(&connection, stopped).await;
    assert_eq!(
        (
            health.bgp_state,
            health.prefixes_received,
            health.bgp_established_at
        ),
        (Some(BgpState::Active), Some(0), None)
    );
    assert!(health.bgp_last_reason.contains("bgpState"));
    assert_eq!(
        monapp
            .value(&connection, "trunkline_connection_bgp_up")
            .await,
        0.0
    );
}

#[tokio::test]
async fn a_dead_devices_data_is_unknown_and_the_others_go_on() {
    let cloud = TestCloud::start().await;
    let dead = cloud.active_private_connection().await;
    let alive = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 100)
        .await;
    let monapp = cloud.monapp("a").await;
    cloud
        .health(&dead, |health| !health.traffic.is_empty())
        .await;

    cloud.set_faults(EDGE, json!({"unreachable": true})).await;
    monapp
        .shows(|text| {
            text.contains("trunkline_monapp_device_up{device=\"ams-edge-1\"} 0")
                && !text.contains(&dead.id)
                && text.contains(&alive.id)
        })
        .await;
    let unknown = cloud
        .health(&dead, |health| health.link_state == "UNKNOWN")
        .await;
    assert!(
        unknown.bgp_state.is_none()
            && unknown.prefixes_received.is_none()
            && unknown.read_at.is_some()
    );
    let alive_health = cloud
        .health(&alive, |health| health.read_at > unknown.read_at)
        .await;
    assert_eq!(cloud.health(&dead, |_| true).await.traffic, unknown.traffic);

    // When the device is back, the traffic has no point for the time in which it could not be read.
    cloud.set_faults(EDGE, json!({})).await;
    let recovered = cloud
        .health(&dead, |health| health.traffic.len() > unknown.traffic.len())
        .await;
    let first = &recovered.traffic[unknown.traffic.len()];
    assert!(
        Some(first.time) > alive_health.read_at && first.traffic.to_cloud_bits_per_second > 0.0
    );
}

#[tokio::test]
async fn a_tenants_token_opens_its_own_folder_and_nothing_else() {
    let cloud = TestCloud::start().await;
    let stranger = cloud.as_stranger();
    let own = cloud.active_private_connection().await;
    let theirs = stranger.active_private_connection().await;
    let monapp = cloud.monapp("a").await;
    monapp
        .shows(|text| text.contains(&own.id) && text.contains(&theirs.id))
        .await;

    let token = &*cloud.accounts.tenants[0].token;
    let folder = |id: &str| format!("{}/metrics/folders/{id}", monapp.url);
    let mine = async || {
        Some(scrape(&folder(&cloud.folder), token).await.1).filter(|text| text.contains(&own.id))
    };
    let text = trunkline_tests::until("the tenant sees its connection", mine).await;
    assert!(
        text.lines()
            .all(|line| line.starts_with('#') || line.contains(&cloud.folder)),
        "{text}"
    );
    for (url, token, status) in [
        (folder(&stranger.folder), token, 404),
        (folder("..%2F..%2F..%2Fhealthz"), token, 404),
        (folder(&cloud.folder), "", 401),
        (folder(&cloud.folder), "tl_forged", 401),
        (format!("{}/metrics", monapp.url), token, 403),
        (format!("{}/metrics", monapp.url), "", 401),
    ] {
        assert_eq!(scrape(&url, token).await.0, status, "{url}");
    }
    let public = cloud
        .monapp_with("b", |monapp| monapp.settings.public_metrics = true)
        .await;
    assert_eq!(scrape(&format!("{}/metrics", public.url), "").await.0, 200);
    assert_eq!(
        scrape(
            &format!("{}/metrics/folders/{}", public.url, cloud.folder),
            ""
        )
        .await
        .0,
        401
    );
}

#[tokio::test]
async fn three_monapps_count_each_link_once_and_any_one_is_enough() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let mut monapps = join_all(["a", "b", "c"].map(|id| cloud.monapp(id))).await;
    while !monapps.is_empty() {
        let exporter = async || {
            let texts = join_all(monapps.iter().map(|monapp| monapp.metrics())).await;
            let all_read = texts
                .iter()
                .all(|text| text.contains("trunkline_monapp_device_up{device=\"ams-edge-1\"} 1"));
            let mut exporters =
                (0..texts.len()).filter(|index| texts[*index].contains(&connection.id));
            exporters
                .next()
                .filter(|_| all_read && exporters.next().is_none())
        };
        let exporter =
            trunkline_tests::until("all read the edge, and one speaks for it", exporter).await;
        for monapp in &monapps {
            let url = format!("{}/metrics/folders/{}", monapp.url, cloud.folder);
            let answers = async || {
                scrape(&url, &cloud.accounts.tenants[0].token)
                    .await
                    .1
                    .contains(&connection.id)
            };
            eventually("each answers the tenant", answers).await;
        }
        let now = trunkline_domain::now();
        cloud
            .health(&connection, |health| health.read_at > Some(now))
            .await;
        monapps.remove(exporter);
    }
}

#[tokio::test]
async fn only_the_lease_holders_report_counts_and_it_counts_once() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let post = async |verb: &str, body| {
        cloud
            .admin
            .post::<serde_json::Value>(&format!("/monapp/v1/devices/{EDGE}:{verb}"), &body)
            .await
            .unwrap()
    };
    assert_eq!(
        post("lease", json!({"monappId": "a", "durationMs": 600_000})).await,
        json!({"held": true})
    );
    assert_eq!(
        post("lease", json!({"monappId": "b", "durationMs": 600_000})).await,
        json!({})
    );
    let start = trunkline_domain::now();
    for (monapp, second) in
        (0..65).flat_map(|second| [("a", second), ("a", second), ("b", 100 + second)])
    {
        let traffic = json!({"toCloudBitsPerSecond": second, "fromCloudBitsPerSecond": 0});
        let link =
            json!({"id": connection.id, "state": {"linkUp": monapp == "a"}, "traffic": traffic});
        let read_at = start + std::time::Duration::from_secs(second);
        post(
            "report",
            json!({"monappId": monapp, "readAt": read_at, "links": [link]}),
        )
        .await;
    }
    let health = cloud.health(&connection, |_| true).await;
    let rates: Vec<_> = health
        .traffic
        .iter()
        .map(|point| point.traffic.to_cloud_bits_per_second as u64)
        .collect();
    assert_eq!((&*health.link_state, rates), ("UP", (5..65).collect()));
}
