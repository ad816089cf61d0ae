//! Tests that one action removes a customer, and keeps its records.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, eventually, refused};

use crate::{
    api::sample_resources::SampleResources,
    billing::{activate, happened_at, manual_metering, meter_and_list},
};

async fn offboard(cloud: &TestCloud, query: &str, body: Value) -> trunkline_client::Result<Value> {
    cloud
        .admin
        .post(
            &format!(
                "/admin/v1/organizations/{}:offboard?{query}",
                cloud.organization
            ),
            &body,
        )
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn an_offboarding_is_previewed_survives_a_restart_and_keeps_the_records() {
    let mut cloud = manual_metering().start().await;
    let samples = SampleResources::build(&cloud).await;
    cloud
        .update(&samples.instance, json!({"deletionProtection": true}))
        .await
        .succeeds()
        .await;
    activate(&cloud, &samples.trunk).await;
    happened_at(&cloud, "03-31 20:00").await;
    // Otherwise all the years since would be metered too.
    cloud
        .database
        .execute("UPDATE spans SET ended_at = '2020-03-31 23:00Z'")
        .await;
    meter_and_list(&cloud, &cloud.folder, "2020-03").await;
    let statement = format!(
        "/billing/v1/organizations/{}/statements/2020-03",
        cloud.organization
    );
    let billed: Value = cloud.admin.get(&statement).await.unwrap();
    assert!(billed.to_string().contains(&samples.trunk.id), "{billed}");
    let neighbour = cloud.as_stranger().active_private_connection().await;

    let plan = offboard(&cloud, "validateOnly=true", json!({}))
        .await
        .unwrap();
    let kinds = plan["remaining"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["kind"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(kinds).join(" "),
        "routing_instance private_connection public_connection subnet trunk network ticket folder organization"
    );
    refused(
        offboard(&cloud, "", json!({})).await,
        Reason::DeletionProtected,
    );
    assert!(cloud.exists(&samples.instance).await);

    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let begun = offboard(&cloud, "timeout=0s", json!({"includeProtected": true}))
        .await
        .unwrap();
    assert_eq!(begun.get("done"), None);
    refused(
        cloud.tenant.get("/admin/v1/me").await,
        Reason::Unauthenticated,
    );
    cloud.restart(|_| {}).await;
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    let organization = format!("/admin/v1/organizations/{}", cloud.organization);
    eventually("the organization is gone", async || {
        cloud.admin.get::<Value>(&organization).await.is_err()
    })
    .await;

    assert_eq!(cloud.admin.get::<Value>(&statement).await.unwrap(), billed);
    let trail: Value = cloud
        .admin
        .get(&format!(
            "/admin/v1/audit?organizationId={}",
            cloud.organization
        ))
        .await
        .unwrap();
    for action in [
        "trunk.Create",
        "organization.Offboard",
        "trunk.Delete",
        "organization.Delete",
    ] {
        assert!(
            trail.to_string().contains(action),
            "{action} is not in {trail}"
        );
    }
    assert!(cloud.as_stranger().exists(&neighbour).await);
    assert_eq!(
        cloud
            .database
            .count("trunk_offers WHERE answer IS NULL")
            .await,
        0
    );
    assert_eq!(cloud.database.count("subscriptions").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deletion_that_fails_is_shown_and_tried_again_on_request() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let begun = offboard(&cloud, "timeout=0s", json!({})).await.unwrap();
    cloud
        .admin
        .cancel(begun["remaining"][0]["operationId"].as_str().unwrap())
        .await
        .unwrap();
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    eventually("the failure is shown", async || {
        let plan = offboard(&cloud, "validateOnly=true", json!({}))
            .await
            .unwrap();
        plan["remaining"][0]["id"] == *connection.id && plan["remaining"][0]["error"].is_string()
    })
    .await;
    assert_eq!(
        offboard(&cloud, "timeout=15s", json!({})).await.unwrap(),
        json!({"done": true})
    );
}
