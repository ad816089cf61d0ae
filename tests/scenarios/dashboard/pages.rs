//! Tests what the dashboard's pages say.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_tests::{TestCloud, eventually, path};

use super::Visitor;

#[tokio::test]
async fn a_failing_step_shows_as_retrying_with_its_attempts_folded() {
    let cloud = TestCloud::start().await;
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let succeeded = cloud.order_trunk("fra-1").await;
    succeeded.succeeds().await;
    cloud
        .database
        .execute("ALTER TABLE usage ADD CONSTRAINT broken CHECK (false) NOT VALID")
        .await;
    let order = cloud.order_trunk("ams-1").await;
    order.waits_for("tries failed").await;

    for (query, listed) in [
        ("state=retrying", [true, false]),
        ("state=attention", [true, false]),
        ("state=held", [false; 2]),
        ("state=succeeded", [false, true]),
        ("kind=connection", [false; 2]),
        ("kind=trunk&q=support", [true; 2]),
        ("q=%25%00'", [false; 2]),
    ] {
        let page = support.get(&format!("/ui/operations?{query}")).await;
        assert_eq!(
            (
                page.status,
                [&order.id, &succeeded.id].map(|id| page.html.contains(id))
            ),
            (200, listed),
            "{query}"
        );
    }
    let address = format!("/ui/operations/{}", order.id);
    support.get(&address).await.says(&[
        "It waits for another try of quota",
        "quota Retrying",
        "\"broken\"",
        " × ",
        "finish pending",
    ]);
    assert!(!tenant.get(&address).await.html.contains("broken"));
    cloud
        .database
        .execute("ALTER TABLE usage DROP CONSTRAINT broken")
        .await;
    order.succeeds().await;
    let pieces = [
        "Took port ams-access-1/port1 service VLAN 100",
        "+ serviceVlan 100",
        "link add",
        "Asked by support",
    ];
    support.get(&address).await.says(&pieces);
    support
        .get("/ui")
        .await
        .says(&["All is well", "2 ended in the last hour"]);
}

#[tokio::test]
async fn a_cluster_shows_its_queue_its_problems_and_what_limbo_waits_for() {
    let inventory = |cluster: &mut Value| cluster["on_drift"] = "report".into();
    let cloud = TestCloud::builder()
        .ports(1)
        .cluster(inventory)
        .start()
        .await;
    let netinfra = Visitor::new(&cloud, &cloud.accounts.tokens.netinfra).await;
    let connection = cloud.active_private_connection().await;
    let edited = cloud
        .device("ams-edge-1")
        .config
        .replace("remote-as 4200100100", "remote-as 1");
    let edit = cloud
        .admin
        .request(Method::PUT, "/sim/devices/ams-edge-1/config")
        .json(&json!({"config": edited}));
    edit.send::<Value>().await.unwrap();
    eventually("the edit is found", async || {
        !cloud
            .cluster("ams-1-a")
            .await
            .details
            .drifted_devices
            .is_empty()
    })
    .await;
    cloud
        .set_faults("ams-edge-1", json!({"unreachable": true}))
        .await;
    let deletion = cloud.delete(&connection).await;
    deletion.waits_for("unreachable").await;

    let home = [
        "ams-edge-1 of ams-1-a cannot be reached",
        "0 of 1 values in the port pool",
        "Hand edits",
        "Blocked Delete private",
    ];
    netinfra.get("/ui").await.says(&home);
    netinfra.get("/ui/clusters/ams-1-a").await.says(&[
        "2 deployed",
        "3 last_new",
        "0 Busy 1 Limbo 2999 Free",
        &format!(
            "Hand-off VLAN 1000 {} Delete private connection , which waits for version 3",
            connection.id
        ),
        &format!("VLAN 100 {}", connection.id),
        "port1 busy joint1 partner",
        "Still there",
        "remote-as 1",
    ]);
    netinfra
        .get("/ui/clusters/ams-1-a/versions/3")
        .await
        .says(&[
            "− handoffVlan 1000",
            "No deploy of version 3 has been confirmed",
        ]);
    netinfra
        .post(
            "/ui/clusters/ams-1-a",
            &[("verb", "takeOutOfService"), ("device", "ams-edge-1")],
        )
        .await;
    deletion.succeeds().await;
    netinfra
        .get("/ui/clusters/ams-1-a")
        .await
        .says(&["ams-edge-1, which may still carry it, to return to service"]);

    cloud.pause_agent().await;
    cloud
        .database
        .execute(
            "UPDATE clusters SET lease_holder = NULL, last_contact_at = now() - interval '1 hour'",
        )
        .await;
    netinfra
        .get("/ui")
        .await
        .says(&["Silent agent No agent works on fra-1-a"]);
}

#[tokio::test]
async fn a_tenant_sees_its_path_its_health_and_its_bill() {
    let cloud = TestCloud::start().await;
    let _monapp = cloud.monapp("one").await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 42).await;
    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let address = format!("/ui/resources/{}", connection.id);
    tenant
        .get(&address)
        .await
        .says(&["No network Attach the connection"]);
    cloud.active_instance(&[&connection]).await;
    // A reading from before the attachment says nothing of the gateway.
    cloud
        .health(&connection, |health| {
            health.traffic.len() > 1 && health.gateway_up.is_some()
        })
        .await;
    let hops = [
        "AS4200100042 10.9.0.2 VLAN 42",
        "ams-access-1 port1 S-VLAN 100",
        "hand-off 1000 (up) Networks",
        "10.128.0.0/24",
    ];
    let page = tenant.get(&address).await;
    page.says(&[&hops[..], &["BGP Established", "To cloud"]].concat());
    assert!(!page.html.contains("ams-edge-1"));

    cloud
        .set_faults("ams-edge-1", json!({"bgpState": "Active"}))
        .await;
    cloud
        .health(&connection, |health| health.bgp_established_at.is_none())
        .await;
    tenant
        .get("/ui")
        .await
        .says(&[&format!("Link down {} carries no traffic", connection.id)]);

    cloud.activated(&trunk).await;
    let prices = json!({"currency": "EUR", "per_hour": {"port.10GBASE-LR": "1.5"}});
    cloud
        .admin
        .request(Method::PUT, "/billing/v1/prices/2020-01")
        .json(&prices)
        .send::<Value>()
        .await
        .unwrap();
    let record = format!(
        "'r', 0, '{2}', '{}', '{1}', '{1}', 'port.10GBASE-LR', 1, '2020-03-01 10:00Z', '2020-03-01 11:00Z'",
        cloud.folder, trunk.id, cloud.organization
    );
    cloud
        .database
        .execute(&format!("INSERT INTO usage_records VALUES ({record})"))
        .await;
    let bill = tenant.get("/ui/billing?month=2020-03").await;
    bill.says(&["Total 1.50 EUR"]);
    assert!(
        tenant
            .get(&bill.links().find(|link| link.contains("/csv")).unwrap())
            .await
            .html
            .contains("1.50,EUR")
    );
    tenant
        .get("/ui/billing?month=March")
        .await
        .says(&["month:"]);
}

#[tokio::test]
async fn lists_page_and_the_workers_page_shows_every_server() {
    let cloud = TestCloud::start().await;
    let _second = cloud.second_server().await;
    let admin = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    cloud.set_quotas(json!({"networks": 51})).await;
    for number in 0..51 {
        cloud
            .create(path::NETWORKS, json!({"name": format!("net-{number}")}))
            .await
            .succeeds()
            .await;
    }
    for (list, last) in [
        ("/ui/resources?kind=network&q=NET", "net-50"),
        ("/ui/operations?q=net", "net-0"),
        ("/ui/audit?subject=tenant-a", "net-0"),
    ] {
        let first = admin.get(list).await;
        let next = first
            .links()
            .filter(|link| link.starts_with('?'))
            .last()
            .unwrap();
        let second = admin
            .get(&format!("{}{next}", list.split('?').next().unwrap()))
            .await
            .text();
        assert!(
            !first.text().contains(last) && second.contains(last) && !second.contains("net-1"),
            "{list}: {second}"
        );
    }
    eventually("both servers show", async || {
        admin
            .get("/ui/workers")
            .await
            .text()
            .matches("of 4 busy")
            .count()
            == 2
    })
    .await;
    admin
        .get("/ui/workers")
        .await
        .says(&["0 due for a worker", "ams-1-a test"]);
}

#[tokio::test]
async fn a_links_letter_config_routes_and_diagnosis_have_pages_and_staff_can_search_for_it() {
    let panel =
        json!([{"name": "PP-1", "rack": "R14", "device": "ams-access-1", "ports": "port[1-24]"}]);
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory["points_of_presence"][0]["patch_panels"] = panel)
        .start()
        .await;
    let _monapp = cloud.monapp("one").await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 42).await;
    cloud.active_instance(&[&connection]).await;
    cloud.diagnosis(&connection, "HEALTHY").await;
    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let page = async |id: &str, rest: &str| tenant.get(&format!("/ui/resources/{id}{rest}")).await;
    page(&trunk.id, "/letter").await.says(&["PP-1", "R14"]);
    page(&connection.id, "/routes")
        .await
        .says(&["10.128.0.0/24"]);
    page(&connection.id, "/config?platform=JUNOS")
        .await
        .says(&["peer-as 4200000000"]);
    cloud
        .set_faults("ams-edge-1", json!({"bgpState": "Active"}))
        .await;
    let diagnosis = cloud.diagnosis(&connection, "BROKEN").await;
    page(&connection.id, "").await.says(&[&diagnosis.advice]);

    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    support
        .get("/ui/search?find=vlan+42")
        .await
        .says(&[&connection.id, "tenant-a/default"]);
    assert_eq!(tenant.get("/ui/search?find=vlan+42").await.status, 403);
}

#[tokio::test]
async fn a_difference_from_the_config_file_shows_with_its_resource_and_field() {
    let cloud = TestCloud::start_empty().await;
    let checkout = crate::migration::example(Some(&cloud));
    let _agent = checkout.agent("reconcile");
    cloud.wait_until_file_matches("ams-1-a").await;
    let token = &cloud.accounts.tokens.support;
    checkout
        .succeeds(&format!(
            "trunkline private-connection update office --peer-asn 65099 --async --token {token}"
        ))
        .await;
    cloud
        .wait_for_comparison("ams-1-a", |comparison| !comparison.differences.is_empty())
        .await;
    let support = Visitor::new(&cloud, token).await;
    support
        .get("/ui")
        .await
        .says(&["File differs", "example-corp/production/office"]);
    support
        .get("/ui/clusters/ams-1-a")
        .await
        .says(&["example-corp/production/office peer_asn 65001 65099"]);
}

#[tokio::test]
async fn the_bill_of_a_whole_organization_and_the_roles_to_review_are_shown() {
    let cloud = crate::billing::manual_metering().start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    crate::billing::activate(&cloud, &trunk).await;
    crate::billing::happened_at(&cloud, "03-01 00:00").await;
    cloud.delete(&trunk).await.succeeds().await;
    crate::billing::happened_at(&cloud, "03-01 10:00").await;
    crate::billing::meter_and_list(&cloud, &cloud.folder, "2020-03").await;
    let prices = cloud
        .admin
        .request(trunkline_client::Method::PUT, "/billing/v1/prices/2020-01");
    prices
        .bytes("{currency: EUR, per_hour: {capacity.1G: 1}}")
        .send_for_bytes()
        .await
        .unwrap();
    let across = serde_json::json!({"subject": "tenant-b", "role": "viewer", "organizationId": cloud.organization});
    cloud
        .admin
        .post::<serde_json::Value>("/admin/v1/roleBindings", &across)
        .await
        .unwrap();

    let admin = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    let query = format!("folder={}&month=2020-03", cloud.organization);
    let bill = admin.get(&format!("/ui/billing?{query}")).await;
    bill.says(&[
        "tenant-a, all folders",
        "in default",
        "There is no total, because the price list lacks port.10GBASE-LR",
    ]);
    assert!(!bill.html.contains("<tfoot>"));
    assert!(
        admin
            .get(&format!("/ui/billing/csv?{query}"))
            .await
            .html
            .contains("10.00,EUR,default")
    );
    admin
        .get("/ui/audit")
        .await
        .says(&["The subject tenant-b belongs to organization tenant-b"]);
    admin
        .get("/ui")
        .await
        .says(&["No other organization gets ams-access-1/port1 until someone confirms"]);

    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    assert!(
        !tenant
            .get("/ui/billing")
            .await
            .text()
            .contains("all folders")
    );
    assert_eq!(
        tenant.get(&format!("/ui/billing?{query}")).await.status,
        403
    );
}

#[tokio::test]
async fn a_device_that_is_behind_shows_with_all_that_it_lacks() {
    let cloud = TestCloud::builder()
        .with(|builder| builder.settings.rollout.set_aside_after = std::time::Duration::ZERO)
        .start()
        .await;
    let connection = cloud.active_private_connection().await;
    cloud
        .set_faults("ams-edge-1", json!({"unreachable": true}))
        .await;
    let change = cloud.update(&connection, json!({"vlanId": 7})).await;
    change.waits_for("to get this change").await;

    let staff = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    staff
        .get("/ui")
        .await
        .says(&["ams-edge-1 of ams-1-a cannot be reached, so deploys skip it."]);
    staff.get("/ui/clusters/ams-1-a").await.says(&[
        "ams-edge-1 edge, linux Behind",
        "On every device that deploys reach",
        "its fault `unreachable` is set",
    ]);
    staff
        .get(&format!("/ui/operations/{}", change.id))
        .await
        .says(&["The change has yet to reach ams-edge-1."]);
    staff
        .get(&format!("/ui/resources/{}", connection.id))
        .await
        .says(&["A change has yet to reach"]);
}
