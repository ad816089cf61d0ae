//! Makes up plausible readings for a simulated device. Counters are computed from the clock, so
//! every reader sees the same values.

use std::{
    collections::BTreeMap,
    f64::consts::TAU,
    hash::{DefaultHasher, Hash, Hasher},
    net::IpAddr,
};

use trunkline_domain::{
    any_prefix::AnyPrefix,
    config::Ports,
    inventory::{Device, DeviceRole},
    looking_glass::{GRACEFUL_SHUTDOWN, LookingGlass, Route},
    net::InterfaceName,
    now,
    telemetry::{
        BgpState, Counters, DownCause, Light, LinkState, Neighbor, Place, Reading, Session,
        Watched, Watchlist,
    },
};

use super::Readings;
use crate::{
    Failure, SimFaults, Simulator,
    link_summary::{LinkSummary, summarize_links},
    sim::Outages,
};

/// The sine waves that vary a link's traffic. Each has a period in seconds, and an amplitude as a
/// share of the mean rate.
const WAVES: [(f64, f64); 3] = [(86_400.0, 0.35), (420.0, 0.2), (37.0, 0.1)];
const MEAN_PACKET_BYTES: u64 = 870;
const EXAMPLE_PREFIX_COUNT: u8 = 4;

/// Everything that the simulator stores about one device.
struct SimDevice {
    text: String,
    faults: SimFaults,
    outages: Outages,
    stops: BTreeMap<u16, Outages>,
    drains: BTreeMap<u16, Outages>,
    uplink_count: usize,
}

/// A watched link that is present in the device's config text.
struct Link<'a> {
    watched: &'a Watched,
    summary: &'a LinkSummary<'a>,
    device_state: &'a SimDevice,
}

pub(super) async fn read(simulator: &Simulator, list: &Watchlist) -> Result<Readings, Failure> {
    let device_state = SimDevice::load(simulator, &list.device).await?;
    let links = summarize_links(&device_state.text, list.device.role);
    let reading = |watched: &Watched| {
        // An edge's summaries are those of its connections.
        let on_edges_port = LinkSummary {
            stopped: watched.is_suspended,
            ..LinkSummary::default()
        };
        let summary = match (&watched.place, list.device.role) {
            (Place::Trunk(_), DeviceRole::Edge) => &on_edges_port,
            _ => links.get(&vlan(watched))?,
        };
        let link = Link {
            watched,
            summary,
            device_state: &device_state,
        };
        Some((watched.id.clone(), link.reading()))
    };
    Ok(list.links.iter().filter_map(reading).collect())
}

pub(super) async fn looking_glass(
    simulator: &Simulator,
    device: &Device,
    watched: &Watched,
) -> Result<LookingGlass, Failure> {
    let device_state = SimDevice::load(simulator, device).await?;
    let links = summarize_links(&device_state.text, DeviceRole::Edge);
    let Some(summary) = links.get(&vlan(watched)) else {
        return Ok(LookingGlass::without_routes(
            "The edge does not have this connection.",
            Vec::new(),
        ));
    };
    let link = Link {
        watched,
        summary,
        device_state: &device_state,
    };
    Ok(link.looking_glass())
}

impl SimDevice {
    async fn load(simulator: &Simulator, device: &Device) -> Result<Self, Failure> {
        let load = |simulator: &Simulator, device: &Device, faults: SimFaults| {
            let name = &device.name;
            let text = simulator.state(name)?.config;
            let outages = simulator.outages(name)?;
            let stops = simulator.stops(name)?;
            Ok(Self {
                text,
                faults,
                outages,
                stops,
                drains: simulator.drains(name)?,
                uplink_count: device.all_uplinks().len(),
            })
        };
        simulator.with_device(device, load).await
    }
}

impl Link<'_> {
    fn reading(&self) -> Reading {
        let stops = self.device_state.stops.get(&vlan(self.watched));
        let outages = self.device_state.outages.merged_with(stops);
        let mut state = LinkState {
            link_up: Some(true),
            ..LinkState::default()
        };
        // The rates of both trunks and connections stay below 50 Mbit/s.
        let mean_mbps = match &self.watched.place {
            Place::Trunk(ports) => {
                let dbm = |topic: &str, weakest: f64| {
                    let level = weakest * self.stable_random(topic) - 1.0;
                    Some((level * 100.0).round() / 100.0)
                };
                let light = |port: &InterfaceName| Light {
                    port: port.clone(),
                    to_cloud_dbm: dbm(port.as_str(), -7.0),
                    from_cloud_dbm: dbm("laser", -2.0),
                };
                state.link_up = Some(!self.summary.stopped);
                state.light = ports.own().iter().map(light).collect();
                state.lag_members_up =
                    matches!(ports, Ports::Lag(_)).then_some(ports.own().len() as u32);
                20.0 + 10.0 * self.stable_random("rate")
            }
            Place::Connection { .. } => {
                for peer in self.peers() {
                    let session = self.has_bgp().then(|| self.session(peer, &outages));
                    state.set_peer(peer, session, Some(self.neighbor(peer)));
                    for index in 0..self.device_state.uplink_count {
                        // The fault hits only the first gateway.
                        let fault = self
                            .device_state
                            .faults
                            .gateway_bgp_state
                            .filter(|_| index == 0);
                        let gateway = state.gateway_mut(index);
                        gateway.link_up = Some(true);
                        gateway.set_session(peer, fault.or(Some(BgpState::Established)));
                    }
                }
                if self.has_bgp() && self.bgp_state() == BgpState::Established {
                    let received: Vec<_> =
                        self.peers().flat_map(|peer| self.received(peer)).collect();
                    state.set_received(received.iter().map(String::as_str));
                }
                2.0 + 8.0 * self.stable_random("rate")
            }
        };
        // Static routes carry traffic without BGP, so only a shutdown stops them.
        let pauses = if self.watched.has_static_routes {
            Outages::default().merged_with(stops)
        } else {
            outages
        };
        let pauses = pauses.merged_with(self.device_state.drains.get(&vlan(self.watched)));
        let seconds = pauses.seconds_up_since(self.watched.created_at);
        Reading {
            state,
            to_cloud: counters(mean_mbps, seconds, self.stable_random("to")),
            from_cloud: counters(0.6 * mean_mbps, seconds, self.stable_random("from")),
        }
    }

    fn looking_glass(&self) -> LookingGlass {
        let LinkSummary {
            drained,
            cloud_ip,
            peer_asn,
            cloud_asn,
            ..
        } = *self.summary;
        let communities = Vec::from_iter(drained.then(|| GRACEFUL_SHUTDOWN.to_owned()));
        let mut received = Vec::new();
        let mut advertised = Vec::new();
        for peer in self
            .peers()
            .filter(|_| self.has_bgp() && self.bgp_state() == BgpState::Established)
        {
            let route = |prefix, next_hop, asn, communities| Route {
                prefix,
                next_hop,
                as_path: Vec::from_iter(asn),
                communities,
            };
            received.extend(
                self.received(peer)
                    .into_iter()
                    .map(|prefix| route(prefix, peer, peer_asn, Vec::new())),
            );
            let cloud_address = match &self.watched.place {
                Place::Connection {
                    ipv6: Some(ipv6), ..
                } if peer.is_ipv6() => Some(IpAddr::from(ipv6.cloud_ip)),
                _ => cloud_ip.map(IpAddr::from),
            };
            let sent = |prefix: &&str| {
                Some(route(
                    (*prefix).to_owned(),
                    cloud_address?,
                    cloud_asn,
                    communities.clone(),
                ))
            };
            advertised.extend(self.advertised(peer).filter_map(sent));
        }
        LookingGlass::new(
            received,
            advertised,
            self.peers().map(|peer| self.neighbor(peer)).collect(),
        )
    }

    fn session(&self, peer: IpAddr, outages: &Outages) -> Session {
        let state = self.bgp_state();
        let created_at = self.watched.created_at;
        let up = state == BgpState::Established;
        let since = outages
            .last_end()
            .map_or(created_at, |end| end.max(created_at));
        let last_reason = if self.summary.stopped {
            Some("Administrative shutdown")
        } else if self.device_state.outages.any() {
            Some("The simulator's fault bgpState was set")
        } else {
            None
        };
        Session {
            state,
            last_reason: last_reason.map(str::to_owned),
            down_cause: (!up).then_some(if self.summary.stopped {
                DownCause::Shutdown
            } else {
                DownCause::Other
            }),
            age_seconds: up.then(|| (now() - since).num_seconds().max(0) as u32),
            prefixes_received: Some(if up {
                self.received(peer).len() as u32
            } else {
                0
            }),
            prefixes_advertised: Some(if up {
                self.advertised(peer).count() as u32
            } else {
                0
            }),
            bfd_up: Some(up),
        }
    }

    fn has_bgp(&self) -> bool {
        !self.watched.bgp_options.disabled
    }

    fn bgp_state(&self) -> BgpState {
        if self.summary.stopped {
            BgpState::Idle
        } else {
            self.device_state
                .faults
                .bgp_state
                .unwrap_or(BgpState::Established)
        }
    }

    fn peers(&self) -> impl Iterator<Item = IpAddr> {
        self.watched
            .place
            .peers()
            .into_iter()
            .filter(|peer| peer.is_ipv4() || self.summary.has_ipv6)
    }

    fn neighbor(&self, address: IpAddr) -> Neighbor {
        let [a, b, c, d] = ((self.stable_random("mac") * f64::from(u32::MAX)) as u32).to_be_bytes();
        Neighbor {
            address,
            mac: Some(format!("02:00:{a:02x}:{b:02x}:{c:02x}:{d:02x}")),
        }
    }

    fn advertised(&self, peer: IpAddr) -> impl Iterator<Item = &&str> {
        self.summary
            .announced
            .iter()
            .filter(move |prefix| prefix.contains(':') == peer.is_ipv6())
    }

    /// Returns the prefixes that the tenant announces. The tenant of a public connection announces
    /// all that it may. Unless a fault overrides them, all private connections get the same example
    /// prefixes, as the two paths of one tenant would.
    fn received(&self, peer: IpAddr) -> Vec<String> {
        if let Some(accepted) = &self.summary.accepted {
            return accepted.iter().map(ToString::to_string).collect();
        }
        if let Some(prefixes) = &self.device_state.faults.received_prefixes {
            let is_in_family = |prefix: &&AnyPrefix| prefix.v4().is_some() == peer.is_ipv4();
            return prefixes
                .iter()
                .filter(is_in_family)
                .map(ToString::to_string)
                .collect();
        }
        let example_prefix = |n| {
            if peer.is_ipv4() {
                format!("192.168.{n}.0/24")
            } else {
                format!("2001:db8:{n}::/48")
            }
        };
        (1..=EXAMPLE_PREFIX_COUNT).map(example_prefix).collect()
    }

    /// Returns a pseudo-random number from 0 to 1, which is always the same for one link and topic.
    fn stable_random(&self, topic: &str) -> f64 {
        let mut hasher = DefaultHasher::new();
        (&self.watched.id, topic).hash(&mut hasher);
        hasher.finish() as f64 / u64::MAX as f64
    }
}

/// Returns the VLAN after which the device's text names the link.
fn vlan(watched: &Watched) -> u16 {
    match &watched.place {
        Place::Trunk(_) => watched.service_vlan.get(),
        Place::Connection { handoff_vlan, .. } => handoff_vlan.get(),
    }
}

/// Returns the counters after `seconds` of traffic, as the integral of a rate that swings around
/// its mean. The waves add up to less than the mean, so the counters never fall.
fn counters(mean_mbps: f64, seconds: f64, phase: f64) -> Counters {
    let swing = |(period, share): (f64, f64)| {
        share * period / TAU * ((TAU * phase).cos() - (TAU * (phase + seconds / period)).cos())
    };
    let bytes =
        (mean_mbps * 125_000.0 * (seconds + WAVES.into_iter().map(swing).sum::<f64>())) as u64;
    let packets = bytes / MEAN_PACKET_BYTES;
    Counters {
        bytes: Some(bytes),
        packets: Some(packets),
        drops: Some(packets / 500_000),
        errors: Some(0),
    }
}
