//! Tests that a tenant with a standby path survives the death of each part of its other path, while
//! Trunkline is stopped.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use trunkline_tests::{
    lab::{BlankRouter, CloudHost, Lab, eventually},
    path,
};

use crate::{
    site::Site,
    two_pops::{CLOUD_HOST, CLOUD_PREFIX, Link, all_traffic_takes, order, paste, shows},
};

/// A tenant with a link to each PoP.
struct Tenant {
    router: BlankRouter,
    host: CloudHost,
    near: Link,
    far: Link,
    site: Site,
}

#[tokio::test(flavor = "multi_thread")]
async fn a_standby_path_waits_and_takes_over_from_each_dead_part_by_itself() {
    let mut tenant = Tenant::start().await;
    // Each link has a turn, so standby cannot merely agree with the path that BGP would choose.
    tenant.put_on_standby(&tenant.near, &tenant.far).await;
    tenant.put_on_standby(&tenant.far, &tenant.near).await;
    tenant.test_failover().await;
    tenant.stop_trunkline().await;
    tenant.lose_each_part().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark, which `make lab-bench` runs"]
async fn the_outage_after_the_death_of_each_part() {
    const TARGET: Duration = Duration::from_secs(3);
    let mut tenant = Tenant::start().await;
    tenant.put_on_standby(&tenant.far, &tenant.near).await;
    tenant.stop_trunkline().await;
    let mut longest = Duration::ZERO;
    for round in 1..=3 {
        for (part, outage) in tenant.lose_each_part().await {
            println!("Round {round}, a dead {part} (target {TARGET:?}): {outage:.2?}");
            longest = longest.max(outage);
        }
    }
    assert!(longest < TARGET, "the target was missed");
}

impl Tenant {
    async fn start() -> Self {
        let site = Site::on(Lab::with_two_pops().await, "600s").await;
        let router = site.lab.blank_router(&["port1", "far1"]).await;
        let host = site.lab.cloud_host(1000, CLOUD_HOST).await;
        host.add_path(2000).await;
        let near = order(&site, 0, "lab", "port1", "lab-access").await;
        let far = order(&site, 1, "far", "far1", "far-edge").await;
        let connections = [&near.connection, &far.connection];
        site.cloud.active_instance(&connections).await;
        for link in [&near, &far] {
            paste(&site, &router, link, link.port).await;
        }
        Self {
            router,
            host,
            near,
            far,
            site,
        }
    }

    async fn put_on_standby(&self, standby: &Link, primary: &Link) {
        let session = self.router.established(&standby.cloud_ip).await;
        for (link, is_standby) in [(standby, true), (primary, false)] {
            let options = json!({"bgpOptions": {"standby": is_standby}});
            let order = self.site.cloud.update(&link.connection, options).await;
            order.succeeds().await;
        }
        all_traffic_takes(primary, &self.router, &self.host).await;
        let session_now = self.router.session(&standby.cloud_ip).await;
        session_now.assert_continues(&session);
    }

    /// Tests the near path, whose report must show from the real counters that the pings moved.
    async fn test_failover(&self) {
        let cloud = &self.site.cloud;
        let tested = &self.near.connection;
        let _monapp = self.site.monapp(8).await;
        let pinging = self.router.keep_pinging(CLOUD_HOST).await;
        for link in [&self.near, &self.far] {
            cloud.diagnosis(&link.connection, "HEALTHY").await;
        }
        let start = cloud
            .post_verb(tested, "startFailoverTest", json!({"minutes": 60}))
            .await;
        start.succeeds().await;
        for (field, value) in [("/outcome", json!("MOVED")), ("/hadAllRoutes", json!(true))] {
            shows(&self.site, tested, "failoverTestReport", field, value).await;
        }
        pinging.stop().await;
        let stop = cloud.post_verb(tested, "stopFailoverTest", json!({})).await;
        stop.succeeds().await;
        self.both_directions_use(&self.near).await;
    }

    async fn stop_trunkline(&mut self) {
        self.site.agent.stop(Signal::KILL).await;
        let cloud = &self.site.cloud;
        cloud.engine().stopping.cancel();
        let api = cloud
            .admin
            .with_timeouts(Duration::from_secs(1), Duration::ZERO);
        eventually("the server has stopped", async || {
            api.get::<Value>(path::TRUNKS).await.is_err()
        })
        .await;
    }

    /// Kills and revives each part of the near path in turn. Returns the longest time without an
    /// answer to a ping, for each part.
    async fn lose_each_part(&self) -> Vec<(&'static str, Duration)> {
        let lab = &self.site.lab;
        let mut outages = Vec::new();
        for (name, part, links) in [
            ("switch", &lab.access, "up0"),
            ("edge", &lab.edge, "down0 up0"),
            ("uplink", &lab.edge, "up0"),
            ("gateway", &lab.gateway, "eth0"),
        ] {
            // Until BFD is up again after the last revival, nothing would notice a death.
            self.router.established(&self.near.cloud_ip).await;
            lab.edge.has_fast_bfd(2).await;
            let pinging = self.router.keep_pinging(CLOUD_HOST).await;
            part.drop_frames(links).await;
            pinging.resumes().await;
            self.both_directions_use(&self.far).await;
            outages.push((name, pinging.longest_silence().await));
            pinging.stop().await;
            part.pass_frames(links).await;
            self.both_directions_use(&self.near).await;
        }
        outages
    }

    /// The static route is not tracked, so only the routes from BGP move after a failure.
    async fn both_directions_use(&self, link: &Link) {
        eventually(&format!("both directions use {}", link.port), async || {
            self.host.paths_to(BlankRouter::LAN).await == [link.handoff_vlan]
                && self.router.paths_to(CLOUD_PREFIX).await == [link.port]
        })
        .await;
        self.router.reaches(CLOUD_HOST).await;
    }
}
