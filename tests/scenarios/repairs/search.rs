//! Tests the search with which staff find a resource.

use serde_json::json;
use trunkline_client::Method;
use trunkline_tests::{TestCloud, connection_body, path};
use trunkline_wire::admin::SearchResults;

use crate::api::with;

#[tokio::test]
async fn whatever_a_caller_reads_out_finds_the_resource_and_its_tenant() {
    let cloud = TestCloud::start().await;
    let order = cloud.order_trunk("ams-1").await;
    let trunk = order.succeeds().await;
    let resold = json!({"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS", "partnerJointInfo": {"partnerId": "carrier"}});
    let resold = cloud.create(path::TRUNKS, resold).await.succeeds().await;
    let key = cloud.get(&resold).await["partnerJointInfo"]["serviceKey"]
        .as_str()
        .unwrap()
        .to_owned();
    let ipv6 = json!({"peeringSubnet": "2001:db8:9::/126", "cloudIp": "2001:db8:9::1", "peerIp": "2001:db8:9::2"});
    let body = with(
        connection_body(&trunk, 42),
        json!({"name": "head-office", "ipv6Peering": ipv6}),
    );
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;
    let instance = cloud.active_instance(&[&connection]).await;

    let one_result = |id: &str, what: &str| vec![format!("{id} tenant-a/default {what}")];
    for (text, expected) in [
        (
            "ams-access-1/port1",
            one_result(&trunk.id, "port ams-access-1/port1"),
        ),
        (
            " AMS-ACCESS-1  Port1",
            one_result(&trunk.id, "port ams-access-1/port1"),
        ),
        (
            "vlan 100",
            one_result(&trunk.id, "service VLAN 100 on ams-1-a"),
        ),
        ("VLAN42", one_result(&connection.id, "VLAN 42")),
        (
            "1000",
            one_result(&connection.id, "hand-off VLAN 1000 on ams-1-a"),
        ),
        (
            "10.9.0.2",
            one_result(&connection.id, "peering subnet 10.9.0.0/30"),
        ),
        (
            "2001:DB8:9:0::2",
            one_result(&connection.id, "peering subnet 2001:db8:9::/126"),
        ),
        (
            "10.128.0.77",
            one_result(&instance.id, "announced prefix 10.128.0.0/24"),
        ),
        (
            "AS4200100042",
            one_result(&connection.id, "peer ASN 4200100042"),
        ),
        (&key, one_result(&resold.id, "service key")),
        ("Office", one_result(&connection.id, "name")),
        (&instance.id, one_result(&instance.id, "id")),
        (&order.id, one_result(&order.id, "id")),
        ("tenant-a", one_result(&cloud.folder, "tenant")),
        ("port2", vec![]),
        ("%", vec![]),
        ("'\\", vec![]),
    ] {
        let request = cloud
            .support
            .request(Method::GET, "/admin/v1/search")
            .query("q", text);
        let SearchResults { results, .. } = request.send().await.unwrap();
        let results: Vec<_> = results
            .iter()
            .map(|result| format!("{} {} {}", result.id, result.folder_name, result.matched))
            .collect();
        assert_eq!(results, expected, "{text}");
    }
}
