//! Reads a Linux router with one SSH command. `show.sh` is the half that runs there.

mod glass;
mod neighbors;
mod received;
mod sessions;

use std::collections::HashMap;

pub(super) use glass::look;
use neighbors::Neighbors;
use received::Received;
use serde::Deserialize;
use sessions::Peers;
use trunkline_domain::{
    config::Ports,
    inventory::Device,
    net::InterfaceName,
    telemetry::{Counters, Light, LinkState, Place, Reading, Watched, Watchlist, gateway_beside},
};

use super::Readings;
use crate::{Failure, ssh::Ssh};

const FUNCTIONS: &str = include_str!("show.sh");
/// LACP's flags for a member that collects and distributes.
const CARRYING: u8 = 0x30;

/// What the script printed.
struct Shown<'a> {
    sections: HashMap<&'a str, &'a str>,
    links: HashMap<String, Link>,
    /// By VRF.
    sessions: HashMap<String, Peers>,
    neighbors: Option<Neighbors>,
    received: Received,
}

#[derive(Deserialize)]
struct Link {
    ifname: String,
    #[serde(default)]
    flags: Vec<String>,
    master: Option<String>,
    #[serde(default)]
    linkinfo: serde_json::Value,
    stats64: Option<Stats>,
}

#[derive(Clone, Copy, Deserialize)]
struct Stats {
    rx: Way,
    tx: Way,
}

#[derive(Clone, Copy, Deserialize)]
struct Way {
    bytes: u64,
    packets: u64,
    dropped: u64,
    errors: u64,
}

pub(super) async fn read(
    ssh: &Ssh,
    device: &Device,
    list: &Watchlist,
) -> Result<Readings, Failure> {
    let output = ssh.run(device, &script(list)).await?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let shown = Shown::parse(&printed).map_err(|error| {
        let advice = "Check that the device has iproute2 6.1 or later.";
        Failure::unreachable(
            device,
            format!("Cannot read what `ip -json` prints: {error}. {advice}"),
        )
    })?;
    if shown.sessions.is_empty() && shown.sections.contains_key("sessions") {
        tracing::warn!(device = %device.name, "FRR shows no session; check that bgpd runs and the user is in frrvty");
    }
    Ok(list
        .links
        .iter()
        .filter_map(|link| Some((link.id.clone(), shown.reading(link)?)))
        .collect())
}

/// Interface names have no character that means anything to a shell.
fn script(list: &Watchlist) -> String {
    let mut script = format!("{FUNCTIONS}show_links\n");
    for link in &list.links {
        if let Place::Trunk(ports) = &link.place {
            script += &format!("show_policers tl-s{}\n", link.service_vlan);
            script.extend(
                ports
                    .own()
                    .iter()
                    .map(|port| format!("show_light '{port}'\n")),
            );
        }
    }
    if list
        .links
        .iter()
        .any(|link| matches!(link.place, Place::Connection { .. }))
    {
        script += &received::commands(list);
        script += "show_neighbors\nshow_sessions";
    }
    script
}

impl<'a> Shown<'a> {
    fn parse(printed: &'a str) -> serde_json::Result<Self> {
        let sections = sections(printed);
        let links: Vec<Link> = serde_json::from_str(sections.get("links").unwrap_or(&""))?;
        // Without FRR the sessions are unknown, and the counters still count.
        let sessions = sections
            .get("sessions")
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default();
        let neighbors = sections
            .get("neighbors")
            .and_then(|shown| Neighbors::parse(shown));
        let links = links
            .into_iter()
            .map(|link| (link.ifname.clone(), link))
            .collect();
        let received = Received::parse(&sections);
        Ok(Self {
            links,
            sessions,
            neighbors,
            received,
            sections,
        })
    }

    fn reading(&self, watched: &Watched) -> Option<Reading> {
        match &watched.place {
            Place::Trunk(ports) => self.trunk(watched, ports),
            Place::Connection { handoff_vlan, .. } => {
                let link = self.links.get(&format!("tl-c{handoff_vlan}"))?;
                let peers = self.sessions.get(&format!("tl-v{handoff_vlan}"));
                let mut state = LinkState {
                    link_up: Some(link.is_up()),
                    ..LinkState::default()
                };
                for peer in watched.place.peers() {
                    let neighbor = self
                        .neighbors
                        .as_ref()
                        .map(|neighbors| neighbors.get(&link.ifname, peer));
                    state.set_peer(peer, peers.and_then(|peers| peers.session(peer)), neighbor);
                    state.set_gateway(
                        peer,
                        peers.and_then(|peers| Some(peers.session(gateway_beside(peer))?.state)),
                    );
                }
                state.handoff_link_up = Some(
                    self.links
                        .get(&format!("tl-h{handoff_vlan}"))
                        .is_some_and(Link::is_up),
                );
                self.received.note(&link.ifname, &mut state);
                let Stats { rx, tx } = link.stats64?;
                Some(Reading {
                    state,
                    to_cloud: rx.into(),
                    from_cloud: tx.into(),
                })
            }
        }
    }

    /// Traffic is counted on the service VLAN, which is made with the trunk. A port has counted for earlier tenants too.
    fn trunk(&self, watched: &Watched, ports: &Ports) -> Option<Reading> {
        let name = format!("tl-s{}", watched.service_vlan);
        let own = ports.own();
        let service = self.links.get(&name)?;
        let Stats { rx, tx } = service.stats64?;
        let (front, members): (_, Vec<_>) = (
            match ports {
                Ports::Single(port) => port.to_string(),
                Ports::Lag(_) => format!("tl-l{}", watched.service_vlan),
                Ports::Partner(_) => format!("tl-p{}", watched.service_vlan),
            },
            own.iter()
                .filter_map(|port| self.links.get(port.as_str()))
                .collect(),
        );
        let carrying = members
            .iter()
            .filter(|member| member.carries_for(&front))
            .count() as u32;
        let lag_members_up = matches!(ports, Ports::Lag(_)).then_some(carrying);
        let front = self.links.get(&front)?;
        let counters = |service: Way, way: &str, front: Way| Counters {
            drops: Some(service.dropped + self.policed(way, &name)),
            errors: Some(front.errors),
            ..service.into()
        };
        let light = own
            .iter()
            .filter_map(|port| light(port, self.sections.get(&*format!("light {port}"))?))
            .collect();
        let is_suspended = !service.flags.iter().any(|flag| flag == "UP");
        let link_up = Some(front.is_up() && lag_members_up != Some(0) && !is_suspended);
        Some(Reading {
            state: LinkState {
                link_up,
                lag_members_up,
                light,
                ..LinkState::default()
            },
            to_cloud: counters(tx, "egress", front.stats64?.rx),
            from_cloud: counters(rx, "ingress", front.stats64?.tx),
        })
    }

    /// Adds up the lines like `Sent 1 bytes 2 pkt (dropped 3, overlimits 3 requeues 0)`.
    fn policed(&self, way: &str, link: &str) -> u64 {
        let counts = self
            .sections
            .get(&*format!("{way} {link}"))
            .unwrap_or(&"")
            .split("(dropped ")
            .skip(1);
        counts
            .filter_map(|rest| rest.split(',').next()?.parse::<u64>().ok())
            .sum()
    }
}

impl Link {
    fn is_up(&self) -> bool {
        self.flags.iter().any(|flag| flag == "LOWER_UP")
    }

    fn carries_for(&self, bond: &str) -> bool {
        let lacp = self.linkinfo["info_slave_data"]["ad_actor_oper_port_state"]
            .as_u64()
            .unwrap_or_default() as u8;
        self.is_up() && self.master.as_deref() == Some(bond) && lacp & CARRYING == CARRYING
    }
}

impl From<Way> for Counters {
    fn from(
        Way {
            bytes,
            packets,
            dropped,
            errors,
        }: Way,
    ) -> Self {
        Self {
            bytes: Some(bytes),
            packets: Some(packets),
            drops: Some(dropped),
            errors: Some(errors),
        }
    }
}

/// By the name that follows each `@`.
fn sections(printed: &str) -> HashMap<&str, &str> {
    printed
        .split("\n@")
        .skip(1)
        .map(|section| section.split_once('\n').unwrap_or((section, "")))
        .collect()
}

/// Reads lines like `Laser output power : 0.5 mW / -3.01 dBm`. Thresholds have longer names.
fn light(port: &InterfaceName, shown: &str) -> Option<Light> {
    let weakest = |names: [&str; 2]| {
        let level = |line: &str| {
            let (name, value) = line.split_once(':')?;
            names
                .contains(&name.split('(').next()?.trim())
                .then_some(())?;
            // No light at all is minus infinity, and -40 dBm is the least that a module can report.
            Some(
                value
                    .split_once('/')?
                    .1
                    .trim()
                    .strip_suffix(" dBm")?
                    .parse::<f64>()
                    .ok()?
                    .max(-40.0),
            )
        };
        shown.lines().filter_map(level).min_by(f64::total_cmp)
    };
    let to_cloud_dbm = weakest([
        "Receiver signal average optical power",
        "Rcvr signal avg optical power",
    ]);
    let from_cloud_dbm = weakest(["Laser output power", "Transmit avg optical power"]);
    to_cloud_dbm.or(from_cloud_dbm).map(|_| Light {
        port: port.clone(),
        to_cloud_dbm,
        from_cloud_dbm,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_is_that_of_the_weakest_lane_and_never_a_threshold() {
        let levels = |shown: &str| {
            light(&"port1".parse().unwrap(), shown)
                .map(|light| (light.to_cloud_dbm, light.from_cloud_dbm))
        };
        let one_lane = "\tLaser output power      : 0.5012 mW / -3.00 dBm
            \tReceiver signal average optical power : 0.0000 mW / -inf dBm
            \tLaser output power low alarm threshold : 0.1000 mW / -10.00 dBm";
        let four_lanes = "\tTransmit avg optical power (Channel 1) : 1.0000 mW / 0.00 dBm
            \tRcvr signal avg optical power(Channel 1) : 0.7943 mW / -1.00 dBm
            \tRcvr signal avg optical power(Channel 2) : 0.1995 mW / -7.00 dBm";
        assert_eq!(levels(one_lane), Some((Some(-40.0), Some(-3.0))));
        assert_eq!(levels(four_lanes), Some((Some(-7.0), Some(0.0))));
        assert_eq!(levels("\tIdentifier : 0x03 (SFP)"), None);
    }
}
