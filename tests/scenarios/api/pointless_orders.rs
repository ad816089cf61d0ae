//! Tests requests that must be refused because they would do nothing, or not what they say.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, refused};

use super::faults_of;

#[tokio::test]
async fn an_order_that_names_nothing_to_change_is_refused() {
    let cloud = TestCloud::start().await;
    let instance = cloud.active_instance(&[]).await;
    let network = &cloud.get(&instance).await["vpcInfo"][0]["vpcNetworkId"];
    for verb in ["upsertPrefixes", "removePrefixes"] {
        for zones in [json!([]), json!([{"azId": "zone-a"}])] {
            let body = json!({"vpcNetworkId": network, "vpcAzInfoPrefixes": zones});
            let reply = cloud
                .tenant
                .post(&format!("{instance}:{verb}"), &body)
                .await;
            assert_eq!(
                faults_of(reply),
                ["vpcAzInfoPrefixes[0].prefixes FIELD_REQUIRED"]
            );
        }
    }
    let reply = cloud
        .tenant
        .post(&format!("{instance}:updateNetworks"), &json!({}))
        .await;
    assert_eq!(faults_of(reply), ["deletedVpcNetworkIds FIELD_REQUIRED"]);
}

#[tokio::test]
async fn an_ipv6_prefix_for_a_connection_without_ipv6_is_refused() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let path = format!("{connection}/customerConfig?platform=FRR&prefixes=2001:db8:5::/48");
    assert_eq!(
        faults_of(cloud.tenant.get(&path).await),
        ["prefixes INVALID_PREFIX"]
    );
}

#[tokio::test]
async fn a_maintenance_cannot_be_planned_in_the_past() {
    let cloud = TestCloud::start().await;
    let past = json!({"clusterId": "ams-1-a", "startsAt": "2020-01-01T01:00:00Z", "endsAt": "2020-01-01T03:00:00Z"});
    let reply = cloud.support.post(path::MAINTENANCES, &past).await;
    assert_eq!(faults_of(reply), ["endsAt OUT_OF_RANGE"]);
}

#[tokio::test]
async fn only_a_new_connection_is_told_to_leave_its_vlan_out() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.active_connection(&trunk, 100).await;
    let second = cloud.active_connection(&trunk, 101).await;
    let new = trunkline_tests::connection_body(&trunk, 100);
    let reply = cloud.tenant.post::<Value>(path::PRIVATE, &new).await;
    assert!(
        refused(reply, Reason::VlanTaken)
            .message
            .contains("leave vlanId out")
    );
    let reply = cloud
        .tenant
        .patch::<Value>(&second.to_string(), &json!({"vlanId": 100}))
        .await;
    assert!(
        refused(reply, Reason::VlanTaken)
            .message
            .ends_with("Choose another.")
    );
}
