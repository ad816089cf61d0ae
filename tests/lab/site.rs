//! Runs the lab together with a server and the real agent.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use trunkline::local::Process;
use trunkline_device::{Access, Sensors};
use trunkline_tests::{
    Cloud, ResourceRef, TestCloud, TestMonapp, connection_body,
    lab::{BlankRouter, CloudHost, Customer, CustomerPlan, Joint, Lab},
    path, program,
};
use trunkline_wire::{
    link::CustomerConfig,
    router::{Handoff, HandoffList},
};

pub struct Site {
    pub agent: Process,
    pub cloud: TestCloud,
    pub lab: Lab,
    _logs: tempfile::TempDir,
}

/// The resources of one private link, and the router that is plugged into it.
pub struct Link {
    pub trunk: ResourceRef,
    pub connection: ResourceRef,
    pub instance: ResourceRef,
    pub customer: Customer,
}

impl Site {
    /// Starts a lab with one PoP. The agent checks for drift at this interval.
    pub async fn start(drift_interval: &str) -> Self {
        Self::on(Lab::start().await, drift_interval).await
    }

    pub async fn on(lab: Lab, drift_interval: &str) -> Self {
        Self::with_agent(lab, program("trunkline-agent"), drift_interval).await
    }

    pub async fn with_agent(lab: Lab, mut agent: Command, drift_interval: &str) -> Self {
        let cloud = TestCloud::builder()
            .with(|builder| {
                builder.inventory = Value::Null;
                builder.settings.jobs.watch_interval = std::time::Duration::from_secs(1);
            })
            .start()
            .await;
        cloud.pause_agent().await;
        cloud
            .put_inventory(&serde_json::from_str(&lab.inventory()).unwrap())
            .await
            .unwrap();
        let logs = tempfile::tempdir().unwrap();
        agent
            .args(["run", "--listen", "127.0.0.1:0", "--api", &cloud.server.url])
            .env("TRUNKLINE_TOKEN", &cloud.accounts.tokens.agent);
        agent.args(["--drift-interval", drift_interval]);
        agent
            .arg("--ssh-key")
            .arg(lab.ssh_key())
            .arg("--known-hosts")
            .arg(lab.known_hosts());
        Self {
            agent: Process::spawn(agent, &logs.path().join("agent"), Signal::KILL).unwrap(),
            cloud,
            lab,
            _logs: logs,
        }
    }

    /// Starts a monapp that polls every `seconds`. Each poll takes time from the one CPU that all
    /// the routers share.
    pub async fn monapp(&self, seconds: u64) -> TestMonapp {
        let ssh_key = Some(self.lab.ssh_key());
        let known_hosts = Some(self.lab.known_hosts());
        let sensors = Sensors::new(
            Access {
                ssh_key,
                known_hosts,
                ..Access::default()
            },
            None,
        )
        .unwrap();
        let interval = std::time::Duration::from_secs(seconds);
        self.cloud
            .monapp_with("lab", |monapp| {
                monapp.sensors = sensors;
                monapp.settings.interval = interval;
            })
            .await
    }

    /// Changes the edge's entry in the inventory.
    pub async fn change_edge(&self, edit: impl FnOnce(&mut Value)) {
        let mut inventory: Value = serde_json::from_str(&self.lab.inventory()).unwrap();
        edit(&mut inventory["points_of_presence"][0]["clusters"][0]["devices"][1]);
        self.cloud.put_inventory(&inventory).await.unwrap();
    }

    pub async fn handoffs(&self, connection: &ResourceRef) -> Vec<Handoff> {
        let api = &self.cloud.netinfra;
        let mut handoffs = api
            .list::<HandoffList>("/gateway/v1/handoffs")
            .await
            .unwrap();
        handoffs.retain(|handoff| handoff.connection_id == connection.id);
        handoffs
    }

    /// Does what the cloud's gateway would: reads the hand-off from the API, and puts a host behind
    /// it.
    pub async fn serve(&self, connection: &ResourceRef, host: &str) -> CloudHost {
        let handoff = &self.handoffs(connection).await[0];
        assert_eq!(
            (&*handoff.edge_device_name, &*handoff.uplink),
            ("lab-edge", "up0")
        );
        self.lab.host_behind(handoff, host).await
    }

    /// Gives a router the config that the API generates for a connection on this interface.
    pub async fn paste(&self, router: &BlankRouter, connection: &ResourceRef, interface: &str) {
        let wishes = format!(
            "platform=FRR&interface={interface}&prefixes={}",
            BlankRouter::LAN
        );
        let address = format!("{connection}/customerConfig?{wishes}");
        let sample: CustomerConfig = self.cloud.tenant.get(&address).await.unwrap();
        router.paste(&sample.config).await;
    }

    /// Orders a private link over a trunk, and plugs a customer's router into it.
    pub async fn link(
        &self,
        tenant: &Cloud,
        trunk: ResourceRef,
        joint: Joint,
        key: &str,
        host: &str,
    ) -> Link {
        let mut body = connection_body(&trunk, 42);
        body["ipv4Peering"]["peerBgpAsn"] = 65001.into();
        body["ipv4Peering"]["peerBgpMd5Key"] = key.into();
        let connection = tenant.create(path::PRIVATE, body).await.succeeds().await;
        let instance = tenant.active_instance(&[&connection]).await;
        self.serve(&connection, host).await;
        let customer = self
            .lab
            .customer(CustomerPlan {
                key: Some(key.to_owned()),
                ..CustomerPlan::new(joint, 42)
            })
            .await;
        Link {
            trunk,
            connection,
            instance,
            customer,
        }
    }

    pub async fn single_port_link(&self, tenant: &Cloud, key: &str, host: &str) -> Link {
        let trunk = tenant.active_trunk("lab").await;
        let port = tenant.get(&trunk).await["singlePortDirectJoint"]["portName"]
            .as_str()
            .unwrap()
            .to_owned();
        self.link(tenant, trunk, Joint::Port(port), key, host).await
    }

    /// Returns the state of the switch and of the edge, in that order.
    pub async fn routers(&self) -> [String; 2] {
        [self.lab.access.dump().await, self.lab.edge.dump().await]
    }
}
