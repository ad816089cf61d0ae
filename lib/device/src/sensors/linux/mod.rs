//! Reads a Linux router with one SSH command, which calls the functions of `show.sh` there.

mod light;
mod looking_glass;
mod neighbors;
mod received;
mod sessions;

use std::collections::HashMap;

use light::light;
pub(super) use looking_glass::looking_glass;
use neighbors::Neighbors;
use received::Received;
use serde::Deserialize;
use sessions::Peers;
use trunkline_domain::{
    config::Ports,
    inventory::{Device, DeviceRole},
    telemetry::{BgpState, Counters, LinkState, Place, Reading, Session, Watched, Watchlist},
};

use super::Readings;
use crate::{Failure, linux::handoff_link, ssh::Ssh};

const FUNCTIONS: &str = include_str!("show.sh");
/// LACP's flags for a member that collects and distributes.
const COLLECTING_AND_DISTRIBUTING: u8 = 0x30;

/// The parsed output of the script.
struct RouterOutput<'a> {
    sections: HashMap<&'a str, &'a str>,
    links: HashMap<String, Link>,
    /// The BGP peers, keyed by the name of their VRF.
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
    rx: DirectionStats,
    tx: DirectionStats,
}

#[derive(Clone, Copy, Deserialize)]
struct DirectionStats {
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
    let shown = RouterOutput::parse(&printed).map_err(|error| {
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
        .filter_map(|link| Some((link.id.clone(), shown.reading(device, link)?)))
        .collect())
}

/// Returns the script that shows all the watched links. Interface names are safe to include,
/// because they have no character that means anything to a shell.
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

impl<'a> RouterOutput<'a> {
    fn parse(printed: &'a str) -> serde_json::Result<Self> {
        let sections = sections(printed);
        let links: Vec<Link> = serde_json::from_str(sections.get("links").unwrap_or(&""))?;
        // If FRR does not answer, the sessions are unknown but the counters are still valid.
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

    fn reading(&self, device: &Device, watched: &Watched) -> Option<Reading> {
        match &watched.place {
            Place::Trunk(ports) => self.trunk(device.role, watched, ports),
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
                }
                for (index, (_, addresses)) in device.handoffs().enumerate() {
                    let gateway = state.gateway_mut(index);
                    let link = self.links.get(&handoff_link(index, *handoff_vlan));
                    gateway.link_up = Some(link.is_some_and(Link::is_up));
                    for peer in watched.place.peers() {
                        let session = peers.and_then(|it| it.session(addresses.gateway_for(peer)));
                        gateway.is_silent |= session.as_ref().is_some_and(lacks_beacon);
                        gateway.set_session(peer, session.map(|session| session.state));
                    }
                }
                self.received.add_to(&link.ifname, &mut state);
                let Stats { rx, tx } = link.stats64?;
                Some(Reading {
                    state,
                    to_cloud: rx.into(),
                    from_cloud: tx.into(),
                })
            }
        }
    }

    /// Reads a trunk. Traffic is counted on the service VLAN, which is created with the trunk. A
    /// port's counters would include the traffic of earlier tenants.
    fn trunk(&self, role: DeviceRole, watched: &Watched, ports: &Ports) -> Option<Reading> {
        let name = format!("tl-s{}", watched.service_vlan);
        let own = ports.own();
        let service = self.links.get(&name)?;
        let Stats { rx, tx } = service.stats64?;
        let tenant_link = match ports {
            _ if role == DeviceRole::Edge => name.clone(),
            Ports::Single(port) => port.to_string(),
            Ports::Lag(_) => format!("tl-l{}", watched.service_vlan),
            Ports::Partner(_) => format!("tl-p{}", watched.service_vlan),
        };
        let members: Vec<_> = own
            .iter()
            .filter_map(|port| self.links.get(port.as_str()))
            .collect();
        let active_members = members
            .iter()
            .filter(|member| member.is_active_member_of(&tenant_link))
            .count() as u32;
        let lag_members_up = matches!(ports, Ports::Lag(_)).then_some(active_members);
        let tenant_link = self.links.get(&tenant_link)?;
        let counters = |(service, direction): (DirectionStats, &str),
                        tenant_link: DirectionStats| Counters {
            drops: Some(service.dropped + self.policer_drops(direction, &name)),
            errors: Some(tenant_link.errors),
            ..service.into()
        };
        let light = own
            .iter()
            .filter_map(|port| light(port, self.sections.get(&*format!("light {port}"))?))
            .collect();
        let is_suspended = !service.flags.iter().any(|flag| flag == "UP");
        // On a switch the counted link faces the edge, and on an edge it faces the tenant.
        let mut directions = [(tx, "egress"), (rx, "ingress")];
        if role == DeviceRole::Edge {
            directions.reverse();
        }
        let [to_cloud, from_cloud] = directions;
        let link_up = Some(tenant_link.is_up() && lag_members_up != Some(0) && !is_suspended);
        Some(Reading {
            state: LinkState {
                link_up,
                lag_members_up,
                light,
                ..LinkState::default()
            },
            to_cloud: counters(to_cloud, tenant_link.stats64?.rx),
            from_cloud: counters(from_cloud, tenant_link.stats64?.tx),
        })
    }

    /// Returns the packets that a link's policers dropped in one direction. It adds up lines like
    /// `Sent 1 bytes 2 pkt (dropped 3, overlimits 3 requeues 0)`.
    fn policer_drops(&self, direction: &str, link: &str) -> u64 {
        let counts = self
            .sections
            .get(&*format!("{direction} {link}"))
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

    fn is_active_member_of(&self, bond: &str) -> bool {
        let lacp = self.linkinfo["info_slave_data"]["ad_actor_oper_port_state"]
            .as_u64()
            .unwrap_or_default() as u8;
        self.is_up()
            && self.master.as_deref() == Some(bond)
            && lacp & COLLECTING_AND_DISTRIBUTING == COLLECTING_AND_DISTRIBUTING
    }
}

impl From<DirectionStats> for Counters {
    fn from(stats: DirectionStats) -> Self {
        Self {
            bytes: Some(stats.bytes),
            packets: Some(stats.packets),
            drops: Some(stats.dropped),
            errors: Some(stats.errors),
        }
    }
}

/// Splits the script's output into sections, keyed by the name that follows each `@`.
fn sections(printed: &str) -> HashMap<&str, &str> {
    printed
        .split("\n@")
        .skip(1)
        .map(|section| section.split_once('\n').unwrap_or((section, "")))
        .collect()
}

/// Only a session with a tracked gateway has BFD, and the beacon is all that it accepts.
fn lacks_beacon(session: &Session) -> bool {
    let is_tracked = session.bfd_up.is_some();
    is_tracked && session.state == BgpState::Established && session.prefixes_received == Some(0)
}
