//! Kills and revives a cluster's two edges at random among random orders, and compares a real
//! installation with a simple model.

use std::collections::BTreeSet;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::json;
use trunkline_domain::Reason;
use trunkline_tests::{Order, ResourceRef, TestCloud, path, peering, refused};

use super::{OTHER_ACCESS, OTHER_EDGE, kill, revive, start, trunk_on};
use crate::faults::{ACCESS, EDGE, snapshot::assert_invariants};

const EDGES: [&str; 2] = [EDGE, OTHER_EDGE];

/// A side is an edge with its switch and its trunk. A connection's index is taken modulo their
/// number.
#[derive(Clone, Debug)]
enum Action {
    /// Kills the side's edge, or revives it if it is dead.
    Toggle(usize),
    Create(usize),
    /// If the connection has an order that waits for its edge, `Change`, `Move` and `Delete` cancel
    /// that order instead.
    Change(usize),
    Move(usize),
    Delete(usize),
}

struct Link {
    resource: ResourceRef,
    side: usize,
    asn: u32,
    /// An order that waits for the edge, and the ASN that it sets.
    waiting: Option<(Order, u32)>,
}

struct Run {
    cloud: TestCloud,
    trunks: [ResourceRef; 2],
    links: Vec<Link>,
    /// For each edge that is dead, the peer ASNs that it had when it died.
    asns_at_death: [Option<BTreeSet<u32>>; 2],
    serial: u16,
}

#[test]
fn dead_edges_keep_their_values_and_get_what_they_missed() {
    let action = prop_oneof![
        2 => (0..2usize).prop_map(Action::Toggle),
        4 => (0..2usize).prop_map(Action::Create),
        3 => (0..60usize).prop_map(Action::Change),
        2 => (0..60usize).prop_map(Action::Move),
        2 => (0..60usize).prop_map(Action::Delete),
    ];
    let mut config = Config {
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 3;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let outcome = TestRunner::new(config).run(&prop::collection::vec(action, 40..50), |actions| {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(check(actions));
        Ok(())
    });
    outcome.unwrap();
}

async fn check(actions: Vec<Action>) {
    let cloud = start().await;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 50}))
        .await;
    let trunks = [
        trunk_on(&cloud, ACCESS).await,
        trunk_on(&cloud, OTHER_ACCESS).await,
    ];
    let mut run = Run {
        cloud,
        trunks,
        links: Vec::new(),
        asns_at_death: [None, None],
        serial: 100,
    };
    for action in actions {
        run.serial += 1;
        match action {
            Action::Toggle(side) => run.toggle(side).await,
            Action::Create(side) => run.create(side).await,
            Action::Change(index) | Action::Move(index) | Action::Delete(index)
                if !run.links.is_empty() =>
            {
                run.order(index % run.links.len(), action).await;
            }
            _ => {}
        }
        run.compare().await;
    }
}

impl Run {
    async fn toggle(&mut self, side: usize) {
        if self.asns_at_death[side].take().is_none() {
            self.asns_at_death[side] = Some(self.asns(side));
            return kill(&self.cloud, EDGES[side]).await;
        }
        revive(&self.cloud, EDGES[side]).await;
        for link in self.links.iter_mut().filter(|link| link.side == side) {
            if let Some((order, asn)) = link.waiting.take() {
                order.succeeds().await;
                link.asn = asn;
            }
        }
    }

    async fn create(&mut self, side: usize) {
        let asn = self.new_asn();
        let body = json!({"trunkConnectionId": self.trunks[side].id, "vlanId": self.serial, "ipv4Peering": peering(asn)});
        if self.asns_at_death[side].is_some() {
            refused(
                self.cloud.tenant.post(path::PRIVATE, &body).await,
                Reason::DeviceOutOfService,
            );
            return;
        }
        let resource = self
            .cloud
            .create(path::PRIVATE, body)
            .await
            .succeeds()
            .await;
        self.links.push(Link {
            resource,
            side,
            asn,
            waiting: None,
        });
    }

    async fn order(&mut self, index: usize, action: Action) {
        let asn = self.new_asn();
        let cloud = &self.cloud;
        let link = &mut self.links[index];
        if let Some((order, _)) = link.waiting.take() {
            order.cancel().await;
            order.fails_with(Reason::Cancelled).await;
            return;
        }
        let other_side = 1 - link.side;
        let moved = json!({"trunkConnectionId": self.trunks[other_side].id, "vlanId": self.serial});
        match action {
            Action::Change(_) => {
                let order = cloud
                    .update(&link.resource, json!({"ipv4Peering": {"peerBgpAsn": asn}}))
                    .await;
                if self.asns_at_death[link.side].is_some() {
                    order.waits_for("to get this change").await;
                    link.waiting = Some((order, asn));
                } else {
                    order.succeeds().await;
                    link.asn = asn;
                }
            }
            Action::Move(_) if self.asns_at_death[other_side].is_some() => {
                refused(
                    cloud.tenant.patch(&link.resource.to_string(), &moved).await,
                    Reason::DeviceOutOfService,
                );
            }
            Action::Move(_) => {
                cloud.update(&link.resource, moved).await.succeeds().await;
                link.side = other_side;
            }
            _ => {
                cloud.delete(&link.resource).await.succeeds().await;
                self.links.remove(index);
            }
        }
    }

    /// Asserts that each edge has what the model says, and that the hand-off VLANs that are not
    /// Free are exactly those on the edges.
    async fn compare(&self) {
        let mut carried = BTreeSet::new();
        for (side, edge) in EDGES.into_iter().enumerate() {
            let config = self.cloud.device(edge).config;
            let peers = config.lines().filter_map(|line| {
                line.strip_prefix(" neighbor 10.9.0.2 remote-as ")?
                    .parse()
                    .ok()
            });
            assert_eq!(
                peers.collect::<BTreeSet<u32>>(),
                self.asns_at_death[side]
                    .clone()
                    .unwrap_or_else(|| self.asns(side))
            );
            let vrfs = config
                .split_whitespace()
                .filter_map(|word| word.strip_prefix("tl-v")?.parse::<u16>().ok());
            carried.extend(vrfs.map(|vlan| vlan.to_string()));
        }
        let taken = self
            .cloud
            .database
            .select("SELECT value FROM pool_values WHERE kind = 'HANDOFF_VLAN'")
            .await;
        assert_eq!(BTreeSet::from_iter(taken), carried);
        assert_invariants(&self.cloud).await;
    }

    fn asns(&self, side: usize) -> BTreeSet<u32> {
        self.links
            .iter()
            .filter(|link| link.side == side)
            .map(|link| link.asn)
            .collect()
    }

    fn new_asn(&self) -> u32 {
        4_200_100_000 + u32::from(self.serial)
    }
}
