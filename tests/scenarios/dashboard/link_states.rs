//! Tests that the pages call a link up or down only when it is known to be.

use serde_json::{Value, json};
use trunkline_tests::{ResourceRef, TestCloud};

use super::Visitor;

const TRUNKS: &str = "/ui/resources";
const CONNECTIONS: &str = "/ui/resources?kind=private_connection";

/// Returns an attached connection with its trunk, and the tenant who owns them.
async fn link(cloud: &TestCloud) -> (ResourceRef, ResourceRef, Visitor) {
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 42).await;
    cloud.active_instance(&[&connection]).await;
    let tenant = Visitor::new(cloud, &cloud.accounts.tenants[0].token).await;
    (trunk, connection, tenant)
}

fn address(resource: &ResourceRef) -> String {
    format!("/ui/resources/{}", resource.id)
}

#[tokio::test]
async fn a_link_without_a_reading_or_on_a_device_out_of_service_is_not_up() {
    let cloud = TestCloud::start().await;
    let (trunk, _, tenant) = link(&cloud).await;
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    cloud
        .database
        .execute("UPDATE resources SET created_at = '2020-03-01' WHERE kind = 'trunk'")
        .await;
    tenant.get(TRUNKS).await.says(&["Active No reading"]);
    tenant
        .get("/ui")
        .await
        .says(&[&format!("There is no recent reading of {}", trunk.id)]);
    support
        .get("/ui")
        .await
        .says(&["Monapp has no recent reading of 1 trunk."]);
    tenant.get(&address(&trunk)).await.never_says(&["(up)"]);

    let _monapp = cloud.monapp("one").await;
    tenant.once_it_says("/ui", "All is well").await;
    support.get("/ui").await.says(&["All is well"]);
    tenant.get(TRUNKS).await.says(&["Active Up"]);

    cloud
        .cluster_command("devices/ams-access-1:takeOutOfService")
        .await;
    for list in [TRUNKS, CONNECTIONS] {
        tenant
            .get(list)
            .await
            .says(&["Active Device out of service"]);
    }
    let home = tenant.get("/ui").await;
    home.says(&[&format!(
        "A device that carries {} is out of service",
        trunk.id
    )]);
    home.never_says(&["ams-access-1"]);
}

#[tokio::test]
async fn a_reading_from_a_suspension_does_not_count_after_it() {
    let cloud = TestCloud::start().await;
    let (trunk, connection, tenant) = link(&cloud).await;
    cloud
        .post_staff_verb(&trunk, "suspend", json!({"reason": "Unpaid."}))
        .await
        .succeeds()
        .await;
    let readings_of_a_dark_link = r#"
        INSERT INTO readings SELECT id, now(), now() + interval '1 hour', '{"linkUp": false}', '{}'
        FROM resources WHERE kind IN ('trunk', 'private_connection')"#;
    cloud.database.execute(readings_of_a_dark_link).await;
    cloud
        .post_staff_verb(&trunk, "resume", json!({}))
        .await
        .succeeds()
        .await;
    for link in [&trunk, &connection] {
        let page = tenant.get(&address(link)).await;
        page.says(&["There is no recent reading"]);
        page.never_says(&["Down", "Check that your port"]);
    }
}

#[tokio::test]
async fn a_link_that_was_stopped_on_purpose_is_not_called_down() {
    let cloud = TestCloud::start().await;
    let _monapp = cloud.monapp("one").await;
    let (trunk, connection, tenant) = link(&cloud).await;
    cloud
        .health(&connection, |health| health.bgp_established_at.is_some())
        .await;

    let test = json!({"minutes": 5, "acceptOutage": true});
    cloud
        .post_verb(&connection, "startFailoverTest", test)
        .await
        .succeeds()
        .await;
    cloud
        .health(&connection, |health| health.bgp_established_at.is_none())
        .await;
    let home = tenant.get("/ui").await;
    home.says(&["A failover test has shut the BGP session"]);
    home.never_says(&["Link down"]);
    tenant.get(CONNECTIONS).await.never_says(&["Down"]);
    cloud
        .post_verb(&connection, "stopFailoverTest", json!({}))
        .await
        .succeeds()
        .await;

    cloud
        .post_staff_verb(&trunk, "suspend", json!({"reason": "Unpaid."}))
        .await
        .succeeds()
        .await;
    cloud
        .health(&trunk, |health| health.link_state == "DOWN")
        .await;
    for path in [
        "/ui",
        TRUNKS,
        CONNECTIONS,
        &address(&trunk),
        &address(&connection),
    ] {
        let page = tenant.get(path).await;
        page.says(&["Suspended"]);
        page.never_says(&[
            "Link down",
            "Link Down",
            "Active Down",
            "Suspended Down",
            "(down)",
        ]);
    }
}

#[tokio::test]
async fn the_path_blames_the_cloud_only_for_the_clouds_faults() {
    let cloud = TestCloud::start().await;
    let _monapp = cloud.monapp("one").await;
    let (_, connection, tenant) = link(&cloud).await;
    let page = tenant
        .once_it_says(&address(&connection), "VLAN 42 (up)")
        .await;
    page.never_says(&["(down)"]);

    cloud
        .set_faults("ams-edge-1", json!({"bgpState": "Active"}))
        .await;
    let page = tenant
        .once_it_says(&address(&connection), "Down BGP with the tenant")
        .await;
    page.never_says(&["(down)"]);
    cloud
        .set_faults("ams-edge-1", json!({"gatewayBgpState": "Active"}))
        .await;
    let page = tenant
        .once_it_says(&address(&connection), "hand-off 1000 (down)")
        .await;
    page.says(&["S-VLAN 100 (up)"]);
    let netinfra = Visitor::new(&cloud, &cloud.accounts.tokens.netinfra).await;
    netinfra
        .get("/ui")
        .await
        .says(&["The cloud's gateway does not answer for 1 connection on ams-1-a."]);
}

#[tokio::test]
async fn a_token_without_a_role_is_told_so() {
    let cloud = TestCloud::start().await;
    let token: Value = cloud
        .admin
        .post("/admin/v1/tokens", &json!({"subject": "nobody"}))
        .await
        .unwrap();
    let home = Visitor::new(&cloud, token["secret"].as_str().unwrap())
        .await
        .get("/ui")
        .await;
    home.says(&["Ask your admin for a role"]);
    home.never_says(&["All is well"]);
}

#[tokio::test]
async fn a_trunk_shows_its_light_in_round_figures_and_when_billing_starts() {
    let cloud = TestCloud::start().await;
    let lag = cloud.active_lag(8).await;
    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    tenant
        .get(&address(&lag))
        .await
        .says(&["at an age that support can tell you"]);

    let ten_days = std::time::Duration::from_secs(10 * 86_400);
    let _monapp = cloud
        .monapp_with("one", |monapp| monapp.settings.activate_after = ten_days)
        .await;
    let health = cloud.health(&lag, |health| !health.light.is_empty()).await;
    let created: trunkline_domain::Time =
        serde_json::from_value(cloud.get(&lag).await["createdAt"].take()).unwrap();
    assert_eq!(
        cloud.activation(&lag).await.due_at,
        Some(created + ten_days)
    );
    let page = tenant.get(&address(&lag)).await;
    page.says(&[&format!(
        "at the latest on {}",
        (created + ten_days).format("%F")
    )]);
    for level in health.light.iter().map(|light| light.to_cloud_dbm.unwrap()) {
        assert!(level.to_string().len() <= "-7.99".len(), "{level}");
        page.says(&[&format!("{level:?} dBm received")]);
    }
}
