//! Tests that the API takes times and constants as people write them elsewhere.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, migration::Checkout, path, refused};

use super::{public_body, with};

#[tokio::test]
async fn a_time_needs_no_seconds_anywhere() {
    let cloud = TestCloud::start().await;
    let window = |start: &str| json!({"clusterId": "ams-1-a", "startsAt": start, "endsAt": "2099-01-01T05:30+02:00"});
    let order = cloud
        .create(path::MAINTENANCES, window("2099-01-01T01:00Z"))
        .await;
    let maintenance = order.succeeds().await.to_string();
    let maintenance: Value = cloud.support.get(&maintenance).await.unwrap();
    assert_eq!(maintenance["startsAt"], "2099-01-01T01:00:00Z");
    assert_eq!(maintenance["endsAt"], "2099-01-01T03:30:00Z");
    for start in [
        "2099-01-01T01:00",
        "2099-01-01T01Z",
        "2099-01-01T01:60Z",
        "2099-01-01T01:é",
    ] {
        let reply = cloud.support.post(path::MAINTENANCES, &window(start)).await;
        let message = refused(reply, Reason::InvalidValue).message;
        assert!(message.starts_with("startsAt: Give a time"), "{message}");
    }

    let token = json!({"subject": "ops", "expiresAt": "2099-01-01T01:00Z"});
    let token: Value = cloud.admin.post("/admin/v1/tokens", &token).await.unwrap();
    assert_eq!(token["expiresAt"], "2099-01-01T01:00:00Z");

    let pinned =
        json!({"pinned": {"createdAt": "2021-03-01T09:30Z", "activatedAt": "2021-04-01 09:30"}});
    let order = cloud
        .create(path::TRUNKS, with(cloud.trunk_body("ams-1"), pinned))
        .await;
    let trunk = order.succeeds().await;
    assert_eq!(cloud.get(&trunk).await["createdAt"], "2021-03-01T09:30:00Z");
    assert_eq!(
        json!(cloud.activation(&trunk).await.activated_at),
        "2021-04-01T09:30:00Z"
    );

    // This field is typed as a time, whereas those above are text that the service parses.
    let baseline = async |time: &str| {
        let origin = json!({"exportedAt": time});
        cloud
            .admin
            .post::<Value>("/inventory/v1/snapshot:baseline", &origin)
            .await
    };
    baseline("2021-03-01T09:30Z").await.unwrap();
    let message = refused(baseline("yesterday").await, Reason::InvalidValue).message;
    assert!(message.starts_with("exportedAt: Give a time"), "{message}");

    let checkout = Checkout::new(&cloud, "");
    let entry = "device: fra-access-1, ports: [port1], service_vlan: 100, capacity: 1G, created_at: 2021-03-01T09:30Z";
    checkout.write(
        "config.yaml",
        format!("installation: x\nexported_at: 2021-03-01T09:30Z\nfolders: {{new/default: {{trunks: {{main: {{{entry}}}}}}}}}\n...\n"),
    );
    checkout.succeeds("trunkline apply -f config.yaml").await;
    let shown = checkout
        .succeeds("trunkline trunk get new/default/main")
        .await;
    assert!(shown.contains("createdAt: 2021-03-01 09:30:00Z"), "{shown}");
}

#[tokio::test]
async fn the_api_takes_every_short_form_that_the_command_line_takes() {
    let cloud = TestCloud::start().await;
    let short =
        json!({"capacity": "10 Gbps", "singlePortDirectJoint": {"transceiverType": "10gbase-lr"}});
    let order = cloud
        .create(path::TRUNKS, with(cloud.trunk_body("ams-1"), short.clone()))
        .await;
    let trunk = order.succeeds().await;
    let stored = cloud.get(&trunk).await;
    assert_eq!(stored["capacity"], "CAPACITY_10_GBPS");
    assert_eq!(
        stored["singlePortDirectJoint"]["transceiverType"],
        "TRANSCEIVER_TYPE_10GBASE_LR"
    );
    // The joint cannot change, so an update must see that this spelling is the same joint.
    cloud.update(&trunk, short).await.succeeds().await;
    // A short form counts only in a field of its own kind.
    let mixed_up = with(cloud.trunk_body("ams-1"), json!({"capacity": "s3"}));
    let message = refused(
        cloud.support.post(path::TRUNKS, &mixed_up).await,
        Reason::InvalidValue,
    )
    .message;
    assert!(message.contains("\"s3\" is not a capacity"), "{message}");

    let body = with(
        public_body(&trunk, "192.0.2.0/24"),
        json!({"ipv4AllowedServiceTypes": ["s3"]}),
    );
    let public = cloud.create(path::PUBLIC, body).await.succeeds().await;
    assert_eq!(
        cloud.get(&public).await["ipv4AllowedServiceTypes"],
        json!(["CLOUD_SERVICE_S3"])
    );

    let config_for = async |platform: &str| {
        let target = format!("{public}/customerConfig?platform={platform}");
        cloud.tenant.get::<Value>(&target).await
    };
    assert_eq!(
        config_for("ios-xe").await.unwrap(),
        config_for("IOS_XE").await.unwrap()
    );
    refused(config_for("ios").await, Reason::InvalidValue);
}
