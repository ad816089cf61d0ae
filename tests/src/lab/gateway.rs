//! A gateway of the cloud, which builds its hand-offs with the manual's sample script.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use rustix::process::Signal;
use serde_json::json;
use trunkline::local::Process;
use trunkline_wire::router::Handoff;

use super::{CLOUD_ASN, FAR_HANDOFFS, Node};

impl Node {
    /// Builds this gateway's side of a hand-off. Its VRF and its link are named after the VLAN.
    pub async fn add_handoff(&self, handoff: &Handoff) {
        self.run_sample_gateway("add", handoff).await;
    }

    pub async fn remove_handoff(&self, handoff: &Handoff) {
        self.run_sample_gateway("remove", handoff).await;
    }

    /// Starts the manual's follower for the edge's first uplink. It runs beside the server, which the
    /// guest cannot reach, and builds each hand-off on this node.
    pub fn follow_handoffs(&self, api: &str, token: &str) -> Process {
        let build = self.guest.path("build.sh");
        let on_node = self
            .guest
            .command_on(&self.name, &self.guest.path("gateway.sh"));
        fs::write(&build, format!("#!/bin/sh\nexec {on_node}\n")).unwrap();
        fs::set_permissions(&build, fs::Permissions::from_mode(0o700)).unwrap();
        let mut command = Command::new("sh");
        command
            .arg(crate::in_repository("docs/example-follower.sh"))
            .args(["lab-edge", "up0", "eth0", "0"]);
        command
            .env("TRUNKLINE_API", api)
            .env("TRUNKLINE_TOKEN", token)
            .env("BUILD", build)
            .env("no_proxy", "*");
        Process::spawn(command, &self.guest.path("follower.log"), Signal::KILL).unwrap()
    }

    async fn run_sample_gateway(&self, action: &str, handoff: &Handoff) {
        let vlan = vlan_of(handoff);
        let is_far = FAR_HANDOFFS.contains(&vlan);
        let link = if is_far { "eth1" } else { "eth0" };
        let script = self.guest.path("gateway.sh");
        let command = format!("{} {action} {link} {vlan}", script.display());
        self.run(&format!("{command} <<'JSON'\n{}\nJSON", json!(handoff)))
            .await;
    }
}

/// Returns a hand-off on an edge's first uplink, for a test that has no API to ask.
pub(super) fn plain_handoff(vlan: u16, has_ipv6: bool) -> Handoff {
    let handoff = json!({
        "vlanId": vlan, "mtu": 8910, "asn": CLOUD_ASN, "ipv6": has_ipv6,
        "ipv4Link": {"subnet": "169.254.255.0/30", "edgeIp": "169.254.255.1",
                     "gatewayIp": "169.254.255.2", "beacon": "169.254.255.255/32"},
        "ipv6Link": {"subnet": "fd00:a9fe:ff00::/126", "edgeIp": "fd00:a9fe:ff00::1",
                     "gatewayIp": "fd00:a9fe:ff00::2", "beacon": "fd00:a9fe:ff00::ff/128"},
    });
    serde_json::from_value(handoff).unwrap()
}

pub(super) fn vlan_of(handoff: &Handoff) -> u16 {
    handoff.vlan_id.unwrap().0.try_into().unwrap()
}
