//! Runs random orders, cancels, rejections and agent crashes, and compares a real installation with
//! a simple model.
//!
//! Orders pile up while the agent is stopped, so the model can predict every answer. Set
//! `PROPTEST_RNG_SEED` and `PROPTEST_CASES` to run other cases.

mod prediction;

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use prediction::{HANDOFF_VLANS, Model, PORTS, Prediction, Spec};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{Order, ResourceRef, TestCloud, eventually, path, peering};
use trunkline_wire::{inventory::PortList, operation::Operation};

use super::{ACCESS, AMS, EDGE, snapshot::assert_invariants};

/// The edge refuses every ASN from this one to 999 above it.
const REFUSED_ASNS: u32 = 4_200_200_000;

/// Each index is taken modulo the number of resources or orders that there are to choose from.
#[derive(Clone, Debug)]
enum Action {
    CreateTrunk,
    ResizeTrunk(usize),
    CreateConnection(Link),
    UpdateConnection(usize, Link),
    Delete(usize),
    Cancel(usize),
    /// Runs the agent until every order has ended. With a number, the agent first crashes after
    /// that many commits on the switch, and is started again.
    Settle(Option<u64>),
}

#[derive(Clone, Debug)]
struct Link {
    trunk: usize,
    vlan: u16,
    refused: bool,
}

struct Run<'a> {
    cloud: TestCloud,
    model: Model,
    /// The unfinished orders, in the same order as the model's pending changes.
    orders: Vec<Order>,
    serial: u32,
    outcomes: &'a RefCell<BTreeSet<String>>,
}

#[test]
fn an_installation_does_what_its_model_says() {
    let link = || (0..6usize, 100..103u16, prop::bool::weighted(0.25));
    let link = || {
        link().prop_map(|(trunk, vlan, refused)| Link {
            trunk,
            vlan,
            refused,
        })
    };
    let action = prop_oneof![
        2 => Just(Action::CreateTrunk),
        1 => (0..6usize).prop_map(Action::ResizeTrunk),
        7 => link().prop_map(Action::CreateConnection),
        4 => (0..12usize, link()).prop_map(|(index, link)| Action::UpdateConnection(index, link)),
        3 => (0..60usize).prop_map(Action::Delete),
        2 => (0..12usize).prop_map(Action::Cancel),
        3 => prop::option::of(0..2u64).prop_map(Action::Settle),
    ];
    let mut config = Config {
        failure_persistence: None,
        max_shrink_iters: 100,
        ..Config::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 10;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let outcomes = RefCell::default();
    let outcome = TestRunner::new(config).run(&prop::collection::vec(action, 30..70), |actions| {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(check(actions, &outcomes));
        Ok(())
    });
    outcome.unwrap();
    let ends = "CANCELLED DEVICE_REJECTED NO_FREE_PORT POOL_EXHAUSTED QUOTA_EXCEEDED RESOURCE_BUSY RESOURCE_IN_USE SUCCESS VLAN_TAKEN";
    assert_eq!(
        Vec::from_iter(outcomes.take()).join(" "),
        ends,
        "the cases must reach every kind of end"
    );
}

async fn check(actions: Vec<Action>, outcomes: &RefCell<BTreeSet<String>>) {
    let builder = TestCloud::builder()
        .ports(PORTS as u16)
        .handoff_vlans(1000..=999 + HANDOFF_VLANS as u16);
    let cloud = builder
        .with(|builder| builder.settings.engine.max_backoff = Duration::from_millis(10))
        .start()
        .await;
    cloud.pause_agent().await;
    let refusal = format!("remote-as {}", REFUSED_ASNS / 1000);
    cloud
        .set_faults(
            EDGE,
            json!({"rejectContaining": refusal, "applyDelayMs": 10}),
        )
        .await;
    let mut run = Run {
        cloud,
        model: Model::default(),
        orders: Vec::new(),
        serial: 0,
        outcomes,
    };
    let start = [
        Action::CreateTrunk,
        Action::CreateTrunk,
        Action::Settle(None),
    ];
    let end = [Action::Settle(None)];
    for action in start.into_iter().chain(actions).chain(end) {
        run.act(action).await;
        run.compare().await;
    }
}

impl Run<'_> {
    async fn act(&mut self, action: Action) {
        let pick = |collection: &str, index: usize| {
            let resources: Vec<_> = self
                .model
                .visible()
                .filter(|(resource, _)| resource.collection.contains(collection))
                .collect();
            resources
                .get(index % resources.len().max(1))
                .map(|(resource, spec)| ((*resource).clone(), (*spec).clone()))
        };
        self.serial += 1;
        let connection = |Link {
                              trunk,
                              vlan,
                              refused,
                          }| {
            let asn = self.serial + if refused { REFUSED_ASNS } else { 4_200_100_000 };
            Some(Spec::Connection {
                trunk: pick(path::TRUNKS, trunk)?.0.id,
                vlan,
                asn,
            })
        };
        let change = match action {
            Action::CreateTrunk => Some((None, Some(Spec::Trunk { gbps: 1 }))),
            Action::ResizeTrunk(index) => pick(path::TRUNKS, index).map(|(resource, spec)| {
                let is_small = spec == Spec::Trunk { gbps: 1 };
                let gbps = if is_small { 2 } else { 1 };
                (Some(resource), Some(Spec::Trunk { gbps }))
            }),
            Action::CreateConnection(link) => connection(link).map(|spec| (None, Some(spec))),
            Action::UpdateConnection(index, link) => {
                pick(path::PRIVATE, index).map(|(resource, _)| (Some(resource), connection(link)))
            }
            Action::Delete(index) => pick("", index).map(|(resource, _)| (Some(resource), None)),
            Action::Cancel(index) => return self.cancel(index).await,
            Action::Settle(crash) => return self.settle(crash).await,
        };
        if let Some((resource, after)) = change {
            self.order(resource, after).await;
        }
    }

    async fn order(&mut self, resource: Option<ResourceRef>, after: Option<Spec>) {
        let (collection, body) = after.as_ref().map_or(("", Value::Null), |spec| {
            self.request(spec, resource.is_none())
        });
        let collection = resource
            .as_ref()
            .map_or(collection, |resource| resource.collection);
        let request = match (&resource, &after) {
            (None, _) => self
                .cloud
                .support
                .request(Method::POST, collection)
                .json(&body),
            (Some(resource), Some(_)) => self
                .cloud
                .support
                .request(Method::PATCH, resource.to_string())
                .json(&body),
            (Some(resource), None) => self
                .cloud
                .support
                .request(Method::DELETE, resource.to_string()),
        };
        let order = request
            .send::<Operation>()
            .await
            .map(|operation| Order::new(&self.cloud.support, collection, &operation));
        match (self.model.predict(resource.as_ref(), after.as_ref()), order) {
            (Prediction::Refused(reason), Err(error)) if error.reason() == Some(reason) => {
                self.record_outcome(Some(reason))
            }
            (Prediction::Fails(reason), Ok(order)) => {
                self.record_outcome(order.fails_with(reason).await.reason())
            }
            (Prediction::Published, Ok(order)) => {
                order.reaches("await_deploy").await;
                let refused = matches!(
                    after,
                    Some(Spec::Connection {
                        asn: REFUSED_ASNS..,
                        ..
                    })
                );
                self.model.begin(
                    order.resource.clone(),
                    after,
                    refused.then_some(Reason::DeviceRejected),
                );
                self.orders.push(order);
            }
            (prediction, answer) => panic!(
                "expected {prediction:?}, but got {:?}",
                answer.map(|order| order.id)
            ),
        }
    }

    fn request(&self, spec: &Spec, new: bool) -> (&'static str, Value) {
        match spec {
            Spec::Trunk { .. } if new => (path::TRUNKS, self.cloud.trunk_body("ams-1")),
            Spec::Trunk { gbps } => (
                path::TRUNKS,
                json!({"capacity": format!("CAPACITY_{gbps}_GBPS")}),
            ),
            Spec::Connection { trunk, vlan, asn } => (
                path::PRIVATE,
                json!({"trunkConnectionId": trunk, "vlanId": vlan, "ipv4Peering": peering(*asn)}),
            ),
        }
    }

    async fn cancel(&mut self, index: usize) {
        let index = index % self.orders.len().max(1);
        if let Some(order) = self.orders.get(index) {
            order.cancel().await;
            order.reaches("await_rollback").await;
            self.model.pending[index].error = Some(Reason::Cancelled);
        }
    }

    async fn settle(&mut self, crash: Option<u64>) {
        let cloud = &self.cloud;
        if let Some(commits) = crash {
            let last = cloud.device(ACCESS).commits + commits;
            let newest = cloud.cluster(AMS).await.last_new_version.0;
            cloud.resume_agent().await;
            // Every attempt marks the switch before it changes the edge.
            let begun = || {
                cloud
                    .device(ACCESS)
                    .marker
                    .is_some_and(|marker| marker.version >= newest)
            };
            let done = async || cloud.cluster(AMS).await.deployed_version.0 >= newest;
            eventually("the agent is at work", async || {
                cloud.device(ACCESS).commits > last || begun() || done().await
            })
            .await;
            cloud.crash_agent().await;
            assert_invariants(cloud).await;
        }
        cloud.resume_agent().await;
        for (order, expected) in std::mem::take(&mut self.orders)
            .iter()
            .zip(self.model.settle())
        {
            let error = order
                .ends()
                .await
                .error
                .map(|status| status.reason().unwrap());
            assert_eq!(error, expected, "{}", order.resource);
            self.record_outcome(error);
        }
        self.cloud.pause_agent().await;
    }

    /// Asserts that the API, the pools and the edge match the model.
    async fn compare(&self) {
        let cloud = &self.cloud;
        let model = &self.model;
        let mut listed = BTreeSet::new();
        for (collection, plural) in [
            (path::TRUNKS, "trunkConnections"),
            (path::PRIVATE, "privateConnections"),
        ] {
            let page: Value = cloud.tenant.get(collection).await.unwrap();
            listed.extend(page[plural].as_array().into_iter().flatten().map(|item| {
                let fields = ["id", "status", "capacity", "trunkConnectionId", "vlanId"]
                    .map(|field| &item[field]);
                let fields = fields
                    .into_iter()
                    .chain([&item["ipv4Peering"]["peerBgpAsn"]]);
                fields
                    .filter_map(Value::as_str)
                    .collect::<Vec<_>>()
                    .join(" ")
            }));
        }
        let expected = model
            .visible()
            .map(|(resource, spec)| format!("{} {} {spec}", resource.id, model.status(resource)));
        assert_eq!(listed, expected.collect());
        // A port that the tenant has given up is free for that tenant alone, and the pool does not
        // count it.
        let PortList { ports } = cloud
            .support
            .get(&format!("/inventory/v1/devices/{ACCESS}/ports"))
            .await
            .unwrap();
        let cabled = ports
            .iter()
            .filter(|port| port.state == "FREE" && !port.marks.is_empty())
            .count() as u32;
        let [free, busy, limbo] = cloud.pool(AMS, "PORT").await;
        assert_eq!(
            [free + cabled, busy, limbo],
            model.pool(path::TRUNKS, PORTS)
        );
        assert_eq!(
            cloud.pool(AMS, "HANDOFF_VLAN").await,
            model.pool(path::PRIVATE, HANDOFF_VLANS)
        );

        let edge = cloud.device(EDGE).config;
        let peers = edge.lines().filter_map(|line| {
            line.strip_prefix(" neighbor 10.9.0.2 remote-as ")?
                .parse()
                .ok()
        });
        assert_eq!(peers.collect::<BTreeSet<u32>>(), model.deployed_asns());
        assert_invariants(cloud).await;
    }

    fn record_outcome(&self, end: Option<Reason>) {
        self.outcomes
            .borrow_mut()
            .insert(end.map_or("SUCCESS".to_owned(), |reason| reason.to_string()));
    }
}
