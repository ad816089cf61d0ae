//! Tests the server's metrics, and the removal of old operations and idempotency keys.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, assert_metrics_documented, path, refused, sample};
use trunkline_workflows::jobs::retention;

use super::raw;

#[tokio::test]
async fn the_metrics_show_a_stuck_cluster() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    cloud.delete(&trunk).await.reaches("await_deploy").await;
    let age = "UPDATE operations SET created_at = now() - interval '1 hour'; UPDATE pool_values SET changed_at = now() - interval '2 hours';
               UPDATE clusters SET last_contact_at = now() - interval '3 hours'";
    cloud.pause_agent().await;
    cloud.database.execute(age).await;

    assert_eq!(
        [
            raw(&cloud, "", "GET", "/metrics", "").await.0,
            raw(
                &cloud,
                &cloud.accounts.tenants[0].token,
                "GET",
                "/metrics",
                ""
            )
            .await
            .0
        ],
        [401, 403]
    );
    let (_, text) = raw(
        &cloud,
        &cloud.accounts.tokens.netinfra,
        "GET",
        "/metrics",
        "",
    )
    .await;
    let value =
        |series: &str| sample(&text, series).unwrap_or_else(|| panic!("no {series} in {text}"));
    for (series, expected) in [
        ("trunkline_operations_unfinished", 1.0),
        (
            "trunkline_pointer_lag{cluster=\"ams-1-a\",pointer=\"deployed\"}",
            1.0,
        ),
        (
            "trunkline_pointer_lag{cluster=\"fra-1-a\",pointer=\"deployed\"}",
            0.0,
        ),
        ("trunkline_cluster_paused{cluster=\"ams-1-a\"}", 1.0),
        (
            "trunkline_pool_values{kind=\"PORT\",scope=\"ams-1-a\",state=\"LIMBO\"}",
            1.0,
        ),
        (
            "trunkline_pool_values{kind=\"PORT\",scope=\"ams-1-a\",state=\"FREE\"}",
            23.0,
        ),
    ] {
        assert_eq!(value(series), expected, "{series}");
    }
    let ages = [
        "trunkline_oldest_unfinished_operation_seconds",
        "trunkline_oldest_limbo_seconds",
        "trunkline_agent_silence_seconds{cluster=\"ams-1-a\"}",
    ];
    assert_eq!(
        ages.map(|series| (value(series) / 3600.0).round()),
        [1.0, 2.0, 3.0]
    );
    // These two metrics count for the whole process, which other tests share, so their values are
    // not exact.
    assert!(
        value("trunkline_operations_total{kind=\"trunk.create\",outcome=\"succeeded\"}") >= 1.0
    );
    assert!(value("trunkline_step_seconds_count{step=\"schedule_port\"}") >= 1.0);
    assert_metrics_documented(&text);
}

#[tokio::test]
async fn old_operations_and_keys_go_and_unfinished_ones_stay() {
    let cloud = TestCloud::start().await;
    let old = cloud.order_trunk("ams-1").await;
    let trunk = old.succeeds().await;
    cloud.pause_agent().await;
    let unfinished = cloud.order_trunk("ams-1").await;
    unfinished.reaches("await_deploy").await;
    cloud
        .database
        .execute(
            "UPDATE operations SET created_at = now() - interval '91 days', modified_at = now() - interval '91 days'",
        )
        .await;
    let create_with_key = async || {
        cloud
            .tenant
            .request(Method::POST, path::NETWORKS)
            .idempotency_key("k")
            .json(&json!({"folderId": cloud.folder}))
            .send()
            .await
            .unwrap()
    };
    let recent = cloud.tenant.finish(create_with_key().await).await.unwrap();

    retention::run(&cloud.engine().store, &Default::default())
        .await
        .unwrap();
    refused(
        cloud.tenant.get(&format!("/operations/{}", old.id)).await,
        Reason::NotFound,
    );
    assert_eq!(create_with_key().await.id, recent.id);

    cloud
        .database
        .execute("UPDATE idempotency_keys SET created_at = now() - interval '8 days'")
        .await;
    retention::run(&cloud.engine().store, &Default::default())
        .await
        .unwrap();
    assert_eq!(cloud.database.count("idempotency_keys").await, 1);
    cloud
        .tenant
        .get::<Value>(&format!("/operations/{}", recent.id))
        .await
        .unwrap();
    assert_ne!(create_with_key().await.id, recent.id);

    // A config outlives the operation that published it.
    cloud.resume_agent().await;
    unfinished.succeeds().await;
    cloud.active_connection(&trunk, 100).await;
}
