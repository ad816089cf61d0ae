//! Tests how a live link is repaired after hand edits and reboots, and times an order on a full
//! edge.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use rustix::process::Signal;
use serde_json::json;
use trunkline_domain::diagnosis::Layer;
use trunkline_tests::{eventually, lab::Lab, release_program, until};
use trunkline_wire::inventory::Drift;

use crate::site::{Link, Site};

const HOST: &str = "10.128.0.10";

#[tokio::test(flavor = "multi_thread")]
async fn a_hand_deleted_neighbor_comes_back_and_so_does_a_router_that_has_lost_everything() {
    let site = Site::start("3s").await;
    let cloud = &site.cloud;
    let edge = &site.lab.edge;
    let Link { customer, .. } = site.single_port_link(cloud, "distinctive-key", HOST).await;
    customer.reaches(HOST).await;
    let version = cloud.cluster("lab-a").await.last_new_version;

    edge.configure("router bgp 4200000000 vrf tl-v1000\n no neighbor 10.9.0.2")
        .await;
    let drift = async || {
        cloud
            .netinfra
            .get::<Drift>("/inventory/v1/clusters/lab-a/drift")
            .await
            .unwrap()
            .devices
            .pop()
    };
    let finding = until("the edit is reported", drift).await;
    assert!(
        finding
            .commands
            .contains("neighbor 10.9.0.2 remote-as 65001")
            && !finding.commands.contains("distinctive")
    );
    customer.established().await;
    customer.reaches(HOST).await;

    cloud.cluster_command("clusters/lab-a:pause").await;
    site.lab.cut_power(edge).await;
    edge.run("rm /var/lib/trunkline/restore").await;
    eventually("the link is down", async || !customer.pings(HOST).await).await;
    cloud.cluster_command("clusters/lab-a:resume").await;
    customer.established().await;
    customer.reaches(HOST).await;
    assert_eq!(cloud.cluster("lab-a").await.last_new_version, version);
}

#[tokio::test(flavor = "multi_thread")]
async fn rebooted_routers_bring_their_customers_back_while_no_agent_runs() {
    let mut site = Site::start("1h").await;
    let Link {
        connection,
        trunk,
        customer,
        ..
    } = site
        .single_port_link(&site.cloud, "distinctive-key", HOST)
        .await;
    // The config file that FRR loads at its start has a former tenant of the edge in it.
    let former = site.cloud.active_connection(&trunk, 43).await;
    let saved_by_hand = site
        .lab
        .edge
        .run("vtysh -c 'show running-config' | sed 1,3d")
        .await;
    site.cloud.delete(&former).await.succeeds().await;
    site.cloud.active_trunk("lab").await;
    site.agent.stop(Signal::KILL).await;
    customer.reaches(HOST).await;
    let access = &site.lab.access;
    let edge = &site.lab.edge;
    let config = async || edge.run("vtysh -c 'show running-config'").await;
    let before = config().await;
    // systemd-analyze writes to /tmp, which is read-only in the guest.
    let verify =
        "mount -t tmpfs tmpfs /tmp && systemd-analyze verify --man=no trunkline-restore.service";
    assert_eq!(
        edge.run(&format!("unshare --mount sh -c '{verify}' 2>&1"))
            .await,
        ""
    );
    assert_eq!(
        edge.run("stat -c %a /var/lib/trunkline/restore")
            .await
            .trim(),
        "600"
    );

    site.lab.cut_power(access).await;
    site.lab.cut_power(edge).await;
    edge.configure(&saved_by_hand).await;
    eventually("the link is down", async || !customer.pings(HOST).await).await;

    // Another trunk's port is missing after the reboot.
    access.run("ip link del dev port2").await;
    // The edge's uplink appears late. A restore that fails for that reason must leave no link
    // behind.
    edge.run("ip link set dev up0 down; ip link set dev up0 name late")
        .await;
    assert!(!edge.run_boot_services().await);
    assert_eq!(edge.run("ls /sys/class/net | grep ^tl- || :").await, "");
    edge.run("ip link set dev late name up0; ip link set dev up0 up")
        .await;
    assert!(access.run_boot_services().await && edge.run_boot_services().await);
    let session = customer.established().await;
    customer.reaches(HOST).await;
    assert_eq!(config().await, before);

    // On a router that has its config, the restore script changes nothing.
    assert!(access.run_boot_services().await && edge.run_boot_services().await);
    assert_eq!(
        customer.established().await.times_established,
        session.times_established
    );

    // FRR alone restarts, and loads the old file again.
    site.lab.restart_frr().await;
    edge.configure(&saved_by_hand).await;
    assert!(edge.run_boot_services().await);
    assert_eq!(config().await, before);
    customer.established().await;
    customer.reaches(HOST).await;

    let _monapp = site.monapp(2).await;
    site.cloud.diagnosis(&connection, "HEALTHY").await;
    let received = site
        .cloud
        .database
        .select("SELECT state->>'received' FROM readings WHERE state ? 'received'")
        .await;
    assert_eq!(received, [r#"["192.168.1.0/24"]"#]);
    site.lab
        .gateway
        .configure("router bgp 4200000000 vrf vrf1000\n neighbor 169.254.255.1 shutdown")
        .await;
    site.cloud
        .diagnosis(&connection, "between the cloud's router and its gateway")
        .await;
    site.lab.gateway.run("ip link set dev eth0 down").await;
    let cut = site
        .cloud
        .diagnosis(&connection, "link from the cloud's router to its gateway")
        .await;
    assert_eq!(cut.broken_layer, Some(Layer::Gateway));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark, which `make lab-bench` runs"]
async fn one_more_connection_on_an_edge_with_200() {
    let agent = release_program("trunkline-agent");
    let site = Site::with_agent(Lab::start().await, agent, "1h").await;
    let cloud = &site.cloud;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 1000}))
        .await;
    let Link { customer, .. } = site.single_port_link(cloud, "key", HOST).await;
    let trunk = cloud.active_trunk("lab").await;
    // The orders go in batches of 20, so that each finishes well within the harness's timeout.
    let started = Instant::now();
    for first in (101..300).step_by(20) {
        let orders = stream::iter(first..300.min(first + 20));
        orders
            .for_each_concurrent(None, async |vlan| {
                drop(cloud.active_connection(&trunk, vlan).await)
            })
            .await;
        println!(
            "{} connections after {:.0?}",
            200.min(first - 80),
            started.elapsed()
        );
    }
    let session = customer.established().await;

    let mut times = Vec::new();
    for vlan in 300..305 {
        let started = Instant::now();
        cloud.active_connection(&trunk, vlan).await;
        times.push(started.elapsed());
    }
    println!("One more connection, from the order until it is done (target 2 s): {times:.1?}");
    assert_eq!(
        customer.established().await.times_established,
        session.times_established
    );
    assert!(
        times.iter().all(|time| *time < Duration::from_secs(2)),
        "the target was missed"
    );
}
