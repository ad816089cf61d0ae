//! A tenant's router that starts with only cables and a LAN. A test pastes the rest of its config,
//! so it may have any number of links.

use std::{collections::BTreeSet, time::Duration};

use super::{Node, Session, eventually};

pub struct BlankRouter {
    pub node: Node,
}

/// A running `ping`, which sends twenty packets a second from the LAN.
pub struct Pinging<'a>(&'a Node);

impl BlankRouter {
    /// The LAN's prefixes, which are in the routing table. The router pings from their first
    /// addresses.
    pub const LAN: &str = "192.168.1.0/24";
    pub const IPV6_LAN: &str = "2001:db8:1::/64";
    const HOSTS: [&str; 2] = ["192.168.1.1", "2001:db8:1::1"];

    pub(super) async fn start(node: Node, ports: &[&str]) -> Self {
        let name = &node.name;
        let ports = ports.join(" ");
        let [ipv4, ipv6] = Self::HOSTS;
        let script = format!(
            "add_node {name}
            for port in {ports}; do ip -n panel link set dev $port netns {name}; done
            printf 'address add %s dev lo\\n' {ipv4}/24 {ipv6}/64 | ip -n {name} -batch -
            start_frr {name} zebra bgpd bfdd staticd"
        );
        node.guest.expect(&script).await;
        Self { node }
    }

    /// Runs the text in a root shell. Fails the test if a command fails, or if FRR refuses a line.
    pub async fn paste(&self, text: &str) {
        let output = self.node.run(&format!("exec 2>&1\n{text}")).await;
        assert!(
            !output.lines().any(|line| line.starts_with('%')),
            "{output}"
        );
    }

    /// Connects or disconnects the cables on these ports.
    pub async fn set_cables(&self, ports: &[&str], connected: bool) {
        let state = if connected { "up" } else { "down" };
        self.node
            .run(
                &ports
                    .iter()
                    .map(|port| format!("ip link set dev {port} {state}\n"))
                    .collect::<String>(),
            )
            .await;
    }

    /// Whether one ping is answered within a second. Options may come before the address.
    pub async fn pings(&self, address: &str) -> bool {
        self.node.pings(&Self::from_lan(address)).await
    }

    pub async fn reaches(&self, address: &str) {
        self.node.reaches(&Self::from_lan(address)).await;
    }

    /// Starts pinging the address, and returns once the first ping is answered.
    pub async fn keep_pinging(&self, address: &str) -> Pinging<'_> {
        let target = Self::from_lan(address);
        self.node
            .run(&format!(
                "ping -n -D -i 0.05 {target} >/run/pings 2>&1 &\necho $! >/run/pings.pid"
            ))
            .await;
        let pinging = Pinging(&self.node);
        pinging.answered_after(0).await;
        pinging
    }

    pub async fn session(&self, cloud_ip: &str) -> Session {
        Session::read(&self.node, cloud_ip).await
    }

    /// Waits until BGP and BFD are up.
    pub async fn established(&self, cloud_ip: &str) -> Session {
        Session::established(&self.node, cloud_ip).await
    }

    /// Returns the ports or LAGs over which the router sends packets to exactly this IPv4 prefix,
    /// sorted by name.
    pub async fn paths_to(&self, prefix: &str) -> Vec<String> {
        let links = self.node.links_towards(prefix).await;
        links
            .iter()
            .filter_map(|link| link.split('.').next())
            .map(str::to_owned)
            .collect()
    }

    fn from_lan(address: &str) -> String {
        format!(
            "-I {} {address}",
            Self::HOSTS[usize::from(address.contains(':'))]
        )
    }
}

impl Pinging<'_> {
    /// Waits for one more answer.
    pub async fn resumes(&self) {
        let last = self.answered().await.last().copied();
        self.answered_after(last.unwrap_or_default()).await;
    }

    /// Returns the longest time between two answers so far.
    pub async fn longest_silence(&self) -> Duration {
        let printed = self.0.run("cat /run/pings").await;
        let answers = printed.lines().filter(|line| line.contains(" ttl="));
        let time = |line: &str| line.strip_prefix('[')?.split(']').next()?.parse().ok();
        let times: Vec<f64> = answers.filter_map(time).collect();
        let gaps = times.windows(2).map(|pair| pair[1] - pair[0]);
        Duration::from_secs_f64(gaps.reduce(f64::max).expect("two pings were answered"))
    }

    /// Waits for one more answer, and returns how many pings before it were lost.
    pub async fn stop(self) -> usize {
        self.resumes().await;
        self.0.run("kill $(cat /run/pings.pid)").await;
        let answered = self.answered().await;
        answered.last().unwrap() - answered.len()
    }

    async fn answered_after(&self, number: usize) {
        eventually("a further ping is answered", async || {
            self.answered().await.last() > Some(&number)
        })
        .await;
    }

    /// Returns the sequence numbers of the answered pings, which start at 1.
    async fn answered(&self) -> BTreeSet<usize> {
        let printed = self.0.run("cat /run/pings").await;
        let number = |line: &str| {
            line.split_once(": icmp_seq=")?
                .1
                .split_once(" ttl=")?
                .0
                .parse()
                .ok()
        };
        printed.lines().filter_map(number).collect()
    }
}
