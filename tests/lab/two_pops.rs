//! Tests a tenant with a link to each of two PoPs, who uses nothing but the API and the generated
//! config.

use serde_json::{Value, json};
use trunkline_domain::diagnosis::Layer;
use trunkline_tests::{
    ResourceRef,
    lab::{BlankRouter, CloudHost, Lab, eventually},
    path,
};
use trunkline_wire::link::Routes;

use crate::site::Site;

pub const CLOUD_HOST: &str = "10.128.0.10";
pub const CLOUD_PREFIX: &str = "10.128.0.0/24";
const STATIC_ROUTE: &str = "172.16.0.0/16";

pub struct Link {
    pub port: &'static str,
    pub handoff_vlan: u16,
    pub cloud_ip: String,
    trunk: ResourceRef,
    pub connection: ResourceRef,
    maintenance: ResourceRef,
}

#[tokio::test(flavor = "multi_thread")]
async fn traffic_survives_a_drain_and_a_failover_test_and_faults_are_named() {
    let site = Site::on(Lab::with_two_pops().await, "600s").await;
    let cloud = &*site.cloud;
    let _monapp = site.monapp(8).await;
    let router = site.lab.blank_router(&["port1", "far1", "port2"]).await;
    let host = site.lab.cloud_host(1000, CLOUD_HOST).await;
    host.add_path(2000).await;
    // One link's maintenance is on its switch, and the other's is on its edge.
    let links = [
        order(&site, 0, "lab", "port1", "lab-access").await,
        order(&site, 1, "far", "far1", "far-edge").await,
    ];
    cloud
        .active_instance(&links.each_ref().map(|link| &link.connection))
        .await;
    for link in &links {
        paste(&site, &router, link, link.port).await;
    }
    cloud.diagnosis(&links[0].connection, "HEALTHY").await;
    let routes: Routes = cloud
        .tenant
        .get(&format!("{}/lookingGlass", links[0].connection))
        .await
        .unwrap();
    let prefixes = json!([routes.seen.received, routes.seen.advertised]);
    assert_eq!(
        [&prefixes[0][0]["prefix"], &prefixes[1][0]["prefix"]],
        [BlankRouter::LAN, CLOUD_PREFIX]
    );

    // Each link has a round, so one of the rounds takes away whichever path BGP prefers.
    for (link, other) in links.iter().zip(links.iter().rev()) {
        both_paths_are_open(&router).await;
        // In the second round, the other session is new.
        router.established(&other.cloud_ip).await;
        let session = router.established(&link.cloud_ip).await;
        let pinging = router.keep_pinging(CLOUD_HOST).await;
        cloud.diagnosis(&link.connection, "HEALTHY").await;
        cloud.diagnosis(&other.connection, "HEALTHY").await;
        cloud
            .post_staff_verb(&link.maintenance, "drain", json!({}))
            .await
            .succeeds()
            .await;
        all_traffic_takes(other, &router, &host).await;
        gateway_learns(&site, link, &[STATIC_ROUTE, BlankRouter::LAN]).await;
        // The counters tell the pings on one path from the BFD on the other.
        shows(&site, &link.maintenance, "readiness", "/ready", json!(true)).await;
        let state = "/connections/0/state";
        shows(
            &site,
            &other.maintenance,
            "readiness",
            state,
            json!("CARRYING"),
        )
        .await;
        cloud
            .post_staff_verb(&link.maintenance, "restore", json!({}))
            .await
            .succeeds()
            .await;
        both_paths_are_open(&router).await;
        router
            .session(&link.cloud_ip)
            .await
            .assert_continues(&session);
        assert_eq!(
            pinging.stop().await,
            0,
            "pings were lost to the drain of {}",
            link.port
        );

        shows(
            &site,
            &link.maintenance,
            "comparison",
            "/clean",
            json!(true),
        )
        .await;

        cloud.diagnosis(&other.connection, "HEALTHY").await;
        cloud
            .post_verb(
                &link.connection,
                "startFailoverTest",
                json!({"minutes": 60}),
            )
            .await
            .succeeds()
            .await;
        gateway_learns(&site, link, &[]).await;
        all_traffic_takes(other, &router, &host).await;
        assert!(router.pings(CLOUD_HOST).await);
        assert_ne!(
            router.session(&link.cloud_ip).await.bgp_state,
            "Established"
        );
        cloud
            .health(&link.connection, |health| {
                health.bgp_established_at.is_none()
            })
            .await;
        cloud
            .post_verb(&link.connection, "stopFailoverTest", json!({}))
            .await
            .succeeds()
            .await;
        gateway_learns(&site, link, &[STATIC_ROUTE, BlankRouter::LAN]).await;
    }

    let [near, far] = &links;
    cloud
        .update(
            &far.connection,
            json!({"ipv4Peering": {"peerBgpAsn": 65002}}),
        )
        .await
        .succeeds()
        .await;
    assert_eq!(
        cloud
            .diagnosis(&far.connection, "wrong ASN")
            .await
            .broken_layer,
        Some(Layer::Bgp)
    );
    router.set_cables(&["port1"], false).await;
    assert_eq!(
        cloud.diagnosis(&near.connection, "\"LINK\"").await.verdict,
        "BROKEN"
    );

    // The only link that is left moves off its dead port.
    cloud
        .post_staff_verb(&near.trunk, "relocate", json!({}))
        .await
        .succeeds()
        .await;
    // The manual gives this step. FRR 8.4 would keep its BFD session on the old interface.
    let forget_bfd = format!("router bgp 65001\nno neighbor {} bfd", near.cloud_ip);
    router.node.configure(&forget_bfd).await;
    paste(&site, &router, near, "port2").await;
    router.reaches(CLOUD_HOST).await;
    cloud.diagnosis(&near.connection, "HEALTHY").await;
}

pub async fn order(
    site: &Site,
    number: u16,
    pop: &str,
    port: &'static str,
    worked_on: &str,
) -> Link {
    let cloud = &site.cloud;
    let cloud_ip = format!("10.9.{number}.1");
    let trunk = cloud.active_trunk(pop).await;
    let body = json!({
        "trunkConnectionId": trunk.id, "vlanId": 42, "ipv4StaticRoutes": [{"prefix": STATIC_ROUTE}],
        "ipv4Peering": {"peeringSubnet": format!("10.9.{number}.0/30"), "cloudIp": cloud_ip,
                        "peerIp": format!("10.9.{number}.2"), "peerBgpAsn": 65001},
    });
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;
    let maintenance = cloud
        .planned_maintenance(&format!("{pop}-a"), &[worked_on])
        .await;
    Link {
        port,
        handoff_vlan: 1000 * (number + 1),
        cloud_ip,
        trunk,
        connection,
        maintenance,
    }
}

pub async fn paste(site: &Site, router: &BlankRouter, link: &Link, port: &str) {
    site.paste(router, &link.connection, port).await;
    router.established(&link.cloud_ip).await;
    gateway_learns(site, link, &[STATIC_ROUTE, BlankRouter::LAN]).await;
}

/// Waits until one of a resource's reports has this value at `pointer`.
pub async fn shows(site: &Site, resource: &ResourceRef, report: &str, pointer: &str, value: Value) {
    let address = format!("{resource}/{report}");
    eventually(&format!("{address} has {value} at {pointer}"), async || {
        let reply: Value = site.cloud.support.get(&address).await.unwrap();
        reply.pointer(pointer) == Some(&value)
    })
    .await;
}

async fn gateway_learns(site: &Site, link: &Link, prefixes: &[&str]) {
    let what = format!(
        "the gateway has exactly {prefixes:?} on VLAN {}",
        link.handoff_vlan
    );
    eventually(&what, async || {
        site.lab.gateway_learned(link.handoff_vlan).await == prefixes
    })
    .await;
}

async fn both_paths_are_open(router: &BlankRouter) {
    eventually("the tenant uses both links", async || {
        router.paths_to(CLOUD_PREFIX).await.len() == 2
    })
    .await;
}

pub async fn all_traffic_takes(link: &Link, router: &BlankRouter, host: &CloudHost) {
    let what = format!("the tenant uses only {}", link.port);
    eventually(&what, async || {
        router.paths_to(CLOUD_PREFIX).await == [link.port]
    })
    .await;
    for prefix in [BlankRouter::LAN, STATIC_ROUTE] {
        let what = format!(
            "the gateway reaches {prefix} only over {}",
            link.handoff_vlan
        );
        eventually(&what, async || {
            host.paths_to(prefix).await == [link.handoff_vlan]
        })
        .await;
    }
}
