//! One machine in the lab, and the commands that tests run on it.

use std::sync::Arc;

use serde_json::Value;

use super::guest::Guest;
use crate::wait::{WAIT_TIMEOUT, eventually, within};

#[derive(Clone)]
pub struct Node {
    pub(super) guest: Arc<Guest>,
    pub(super) name: String,
}

impl Node {
    /// Runs a shell script as root, and returns what it prints. Fails the test if any command in it
    /// fails.
    pub async fn run(&self, script: &str) -> String {
        self.guest.expect(&self.wrap(script)).await
    }

    pub async fn succeeds(&self, script: &str) -> bool {
        self.guest.run(&self.wrap(script)).await.status.success()
    }

    /// Runs the services that are enabled for the boot, and returns whether all succeeded. No
    /// systemd runs in the lab.
    pub async fn run_boot_services(&self) -> bool {
        let script = "commands=$(sed -n 's/^ExecStart=//p' /etc/systemd/system/multi-user.target.wants/*.service)
            sh -ec \"$commands\"";
        self.succeeds(script).await
    }

    /// Applies lines of config to FRR.
    pub async fn configure(&self, lines: &str) {
        self.run(&format!(
            "cat >/run/lines <<'LINES'\n{lines}\nLINES\nvtysh -f /run/lines"
        ))
        .await;
    }

    /// Runs an FRR `show` command and returns its JSON, as in `show("bgp vrf all summary")`.
    pub async fn show(&self, what: &str) -> Value {
        let printed = self.run(&format!("vtysh -c 'show {what} json'")).await;
        serde_json::from_str(&printed)
            .unwrap_or_else(|_| panic!("`show {what} json` printed:\n{printed}"))
    }

    /// Whether one ping is answered within a second.
    pub async fn pings(&self, address: &str) -> bool {
        self.succeeds(&format!("ping -n -c1 -W1 {address}")).await
    }

    /// Waits until a ping is answered. If none is, it panics with the state of the routers along
    /// the path.
    pub async fn reaches(&self, address: &str) {
        if within(WAIT_TIMEOUT, async || {
            self.pings(address).await.then_some(())
        })
        .await
        .is_none()
        {
            let name = &self.name;
            let script = format!(
                "for node in {name} access edge gateway; do
                    echo \"== $node\"
                    on $node sh -c 'ip -brief address; ip route show table all type unicast; ip neighbor
                        vtysh -c \"show bgp vrf all summary\" -c \"show bgp vrf all all\" -c \"show bfd peers brief\"' || :
                done"
            );
            panic!(
                "{name} does not reach {address}.\n{}",
                self.guest.expect(&script).await
            );
        }
    }

    /// Drops every frame on these links and leaves their light on, so that only BFD can tell.
    pub async fn drop_frames(&self, links: &str) {
        let cut = "tc qdisc add dev $link clsact
            for way in ingress egress; do tc filter add dev $link $way flower action drop; done";
        self.run(&format!("for link in {links}; do {cut}; done"))
            .await;
    }

    /// Undoes `drop_frames`.
    pub async fn pass_frames(&self, links: &str) {
        let mend = "tc qdisc del dev $link clsact";
        self.run(&format!("for link in {links}; do {mend}; done"))
            .await;
    }

    /// Waits until so many BFD sessions are up, and have left their slow starting timers.
    pub async fn has_fast_bfd(&self, count: usize) {
        eventually(
            &format!("{} has {count} BFD sessions", self.name),
            async || {
                let peers = self.show("bfd peers").await;
                let is_fast = |peer: &&Value| {
                    peer["status"] == "up" && peer["remote-transmit-interval"] == 300
                };
                peers.as_array().unwrap().iter().filter(is_fast).count() == count
            },
        )
        .await;
    }

    /// Returns the links of the routes that `ip route show` lists for these arguments, sorted by
    /// name.
    pub async fn links_towards(&self, arguments: &str) -> Vec<String> {
        let routes = self.run(&format!("ip route show {arguments}")).await;
        let mut links: Vec<_> = routes
            .split(" dev ")
            .skip(1)
            .filter_map(|rest| rest.split(' ').next())
            .map(str::to_owned)
            .collect();
        links.sort();
        links
    }

    /// Returns the links, addresses, routes, policers and FRR config, without carrier state,
    /// counters and timers. So the text is the same before a resource is created and after it is
    /// removed.
    pub async fn dump(&self) -> String {
        let script = "
            ip -details -oneline link show | sed -E 's/NO-CARRIER,|,LOWER_UP| state [A-Za-z]+|_timer +[0-9.]+|netnsid [0-9]+//g'
            ip -4 -oneline address show; ip -4 route show table all
            ip -6 route show table all | grep -v 'table local' | grep table || true
            tc qdisc show; tc actions list action police
            if [ -e /run/frr/zebra.vty ]; then vtysh -c 'show running-config' -c 'show vrf' -c 'show bfd peers brief'; fi";
        let printed = self.run(script).await;
        printed
            .lines()
            .map(|line| line.trim_end().to_owned() + "\n")
            .collect()
    }

    fn wrap(&self, script: &str) -> String {
        format!(
            "on {} sh -es <<'SCRIPT'\n{{\n{script}\n}} </dev/null\nSCRIPT",
            self.name
        )
    }
}

/// Returns the prefixes in FRR's answer to `show bgp … routes`, sorted as text.
pub(super) fn prefixes(answer: &Value) -> Vec<String> {
    let mut prefixes: Vec<_> = answer["routes"]
        .as_object()
        .into_iter()
        .flat_map(|routes| routes.keys())
        .cloned()
        .collect();
    prefixes.sort();
    prefixes
}
