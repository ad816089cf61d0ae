//! Turns a link's reading into Prometheus series, for both a scrape and remote write. A value that
//! is unknown gets no series.
//!
//! A scrape has hundreds of thousands of series, so they do not pass through the metrics recorder.

use std::{fmt::Write, sync::Arc};

use trunkline_domain::{
    config::Ports,
    telemetry::{BgpState, Counters, Place, Session},
};

use crate::cache::Link;

/// Pairs of a label's name and value. `Family::for_each` sorts them by name. Every value is an id,
/// an interface name or a constant, so none needs escaping.
pub type Labels<'a> = [(&'static str, &'a str)];

/// Receives one series: its labels apart from the link's ids, and its value if that is known.
type Emit<'a> = &'a mut dyn FnMut(&Labels, Option<f64>);

/// A metric family: all the series that share a name.
struct Family {
    /// The part of the name after `trunkline_trunk_` or `trunkline_connection_`. A counter's suffix
    /// ends in `_total`.
    suffix: &'static str,
    help: &'static str,
    /// Emits the family's series for one link.
    samples: fn(&Link, Emit),
}

const TRUNK: &str = "trunk";
const CONNECTION: &str = "connection";
const DIRECTIONS: [&str; 2] = ["to-cloud", "from-cloud"];

const fn family(suffix: &'static str, help: &'static str, samples: fn(&Link, Emit)) -> Family {
    Family {
        suffix,
        help,
        samples,
    }
}

const FAMILIES: [Family; 24] = [
    family(
        "bytes_total",
        "Bytes, as the device counts them.",
        |link, emit| emit_counter(link, emit, |counters| counters.bytes),
    ),
    family(
        "packets_total",
        "Packets, as the device counts them.",
        |link, emit| emit_counter(link, emit, |counters| counters.packets),
    ),
    family(
        "drops_total",
        "Packets that the device dropped.",
        |link, emit| emit_counter(link, emit, |counters| counters.drops),
    ),
    family(
        "errors_total",
        "Packets that were damaged or could not be sent.",
        |link, emit| emit_counter(link, emit, |counters| counters.errors),
    ),
    family(
        "bytes_per_second",
        "The mean rate between the last two readings.",
        |link, emit| {
            let rates = link.traffic.map(|traffic| {
                [
                    Some(traffic.to_cloud_bits_per_second / 8.0),
                    Some(traffic.from_cloud_bits_per_second / 8.0),
                ]
            });
            emit_directions(emit, rates.unwrap_or_default());
        },
    ),
    family("link_up", "Whether the link is up.", |link, emit| {
        emit(&[], link.reading.state.link_up.map(f64::from))
    }),
    family("lag_members", "The ports of the LAG.", |link, emit| {
        if let Place::Trunk(Ports::Lag(ports)) = &link.watched.place {
            emit(&[], Some(ports.len() as f64));
        }
    }),
    family(
        "lag_members_up",
        "The ports of the LAG that carry traffic.",
        |link, emit| {
            emit(&[], link.reading.state.lag_members_up.map(f64::from));
        },
    ),
    family(
        "light_dbm",
        "The optical power of a port's weakest lane.",
        |link, emit| {
            for light in &link.reading.state.light {
                let levels = [light.to_cloud_dbm, light.from_cloud_dbm];
                for (direction, level) in DIRECTIONS.into_iter().zip(levels) {
                    emit(
                        &[("direction", direction), ("port", light.port.as_str())],
                        level,
                    );
                }
            }
        },
    ),
    family(
        "bgp_up",
        "Whether the BGP session is established.",
        |link, emit| emit_session(link, emit, is_up),
    ),
    family(
        "bgp_state",
        "1 Idle, 2 Connect, 3 Active, 4 OpenSent, 5 OpenConfirm or 6 Established.",
        |link, emit| {
            emit_session(link, emit, state_number);
        },
    ),
    family(
        "bgp_session_age_seconds",
        "How long the BGP session has been established.",
        |link, emit| {
            emit_session(link, emit, |session| session.age_seconds);
        },
    ),
    family("bfd_up", "Whether the BFD session is up.", |link, emit| {
        emit_session(link, emit, |session| session.bfd_up.map(u32::from))
    }),
    family(
        "prefixes_received",
        "The tenant's prefixes that were accepted.",
        |link, emit| {
            emit_session(link, emit, |session| session.prefixes_received);
        },
    ),
    family(
        "prefixes_advertised",
        "The prefixes that are announced to the tenant.",
        |link, emit| {
            emit_session(link, emit, |session| session.prefixes_advertised);
        },
    ),
    family(
        "prefix_limit",
        "The most prefixes that the tenant may announce.",
        |link, emit| {
            emit_session(link, emit, |_| {
                Some(link.watched.bgp_options.max_prefixes())
            });
        },
    ),
    family(
        "gateway_up",
        "Whether a gateway is up, with its hand-off link and its BGP sessions.",
        |link, emit| {
            if let Place::Connection { ipv6, .. } = &link.watched.place {
                let is_up = link.reading.state.reaches_gateway(ipv6.is_some());
                emit(&[], is_up.map(f64::from));
            }
        },
    ),
    family(
        "gateways_up",
        "How many gateways are up, on an edge that has two.",
        |link, emit| {
            if let Place::Connection { ipv6, .. } = &link.watched.place {
                let count = link.reading.state.gateways_up(ipv6.is_some());
                emit(&[], count.map(f64::from));
            }
        },
    ),
    family(
        "ipv6_bgp_up",
        "Whether the IPv6 BGP session is established.",
        |link, emit| emit_ipv6_session(link, emit, is_up),
    ),
    family(
        "ipv6_bgp_state",
        "The IPv6 BGP session's state, from 1 Idle to 6 Established.",
        |link, emit| {
            emit_ipv6_session(link, emit, state_number);
        },
    ),
    family(
        "ipv6_bgp_session_age_seconds",
        "How long the IPv6 BGP session has been established.",
        |link, emit| {
            emit_ipv6_session(link, emit, |session| session.age_seconds);
        },
    ),
    family(
        "ipv6_bfd_up",
        "Whether the IPv6 BFD session is up.",
        |link, emit| emit_ipv6_session(link, emit, |session| session.bfd_up.map(u32::from)),
    ),
    family(
        "ipv6_prefixes_received",
        "The tenant's IPv6 prefixes that were accepted.",
        |link, emit| {
            emit_ipv6_session(link, emit, |session| session.prefixes_received);
        },
    ),
    family(
        "ipv6_prefixes_advertised",
        "The IPv6 prefixes that are announced to the tenant.",
        |link, emit| {
            emit_ipv6_session(link, emit, |session| session.prefixes_advertised);
        },
    ),
];

/// Returns the links' series in Prometheus's text format.
pub fn render(links: &[Arc<Link>]) -> String {
    let mut out = String::new();
    for kind in [TRUNK, CONNECTION] {
        for family in &FAMILIES {
            family.render(kind, links, &mut out);
        }
    }
    out
}

/// Calls `visit` with the name, labels and value of each of the link's series.
pub fn for_each(link: &Link, mut visit: impl FnMut(&str, &Labels, f64)) {
    for family in &FAMILIES {
        let name = family.name(kind_of(link));
        family.for_each(link, &mut |labels, value| visit(&name, labels, value));
    }
}

impl Family {
    fn name(&self, kind: &str) -> String {
        format!("trunkline_{kind}_{}", self.suffix)
    }

    /// Appends the family's series for the links of one kind. If there are none, it appends
    /// nothing.
    fn render(&self, kind: &str, links: &[Arc<Link>], out: &mut String) {
        let name = self.name(kind);
        let is_counter = name.ends_with("_total");
        let metric_type = if is_counter { "counter" } else { "gauge" };
        let mut has_header = false;
        for link in links.iter().filter(|link| kind_of(link) == kind) {
            self.for_each(link, &mut |labels, value| {
                if !has_header {
                    let _ = writeln!(out, "# HELP {name} {}", self.help);
                    let _ = writeln!(out, "# TYPE {name} {metric_type}");
                    has_header = true;
                }
                out.push_str(&name);
                for (index, (label, label_value)) in labels.iter().enumerate() {
                    let separator = if index == 0 { "{" } else { "," };
                    out.extend([separator, label, "=\"", label_value, "\""]);
                }
                let _ = write!(out, "}} {value}");
                // A counter carries the time of its reading, because a rate is right only by that
                // time. A gauge carries none, because Prometheus ends a series at once only if it
                // has no timestamps of its own.
                if is_counter {
                    let _ = write!(out, " {}", link.read_at.timestamp_millis());
                }
                out.push('\n');
            });
        }
    }

    fn for_each(&self, link: &Link, visit: &mut dyn FnMut(&Labels, f64)) {
        let watched = &link.watched;
        let ids = [
            ("folder_id", watched.folder_id.as_str()),
            ("resource_id", watched.id.as_str()),
            ("trunk_id", watched.trunk_id.as_str()),
        ];
        (self.samples)(link, &mut |own_labels, value| {
            if let Some(value) = value {
                let mut labels = [own_labels, &ids].concat();
                labels.sort_unstable();
                visit(&labels, value);
            }
        });
    }
}

fn kind_of(link: &Link) -> &'static str {
    match link.watched.place {
        Place::Trunk(_) => TRUNK,
        Place::Connection { .. } => CONNECTION,
    }
}

fn emit_counter(link: &Link, emit: Emit, pick: fn(&Counters) -> Option<u64>) {
    let counters = [&link.reading.to_cloud, &link.reading.from_cloud];
    emit_directions(emit, counters.map(|counters| Some(pick(counters)? as f64)));
}

/// `values` are in the order of `DIRECTIONS`.
fn emit_directions(emit: Emit, values: [Option<f64>; 2]) {
    for (direction, value) in DIRECTIONS.into_iter().zip(values) {
        emit(&[("direction", direction)], value);
    }
}

fn emit_session(link: &Link, emit: Emit, pick: impl Fn(&Session) -> Option<u32>) {
    let value = link.reading.state.session.as_ref().and_then(pick);
    emit(&[], value.map(f64::from));
}

fn emit_ipv6_session(link: &Link, emit: Emit, pick: impl Fn(&Session) -> Option<u32>) {
    let value = link.reading.state.ipv6_session.as_ref().and_then(pick);
    emit(&[], value.map(f64::from));
}

fn is_up(session: &Session) -> Option<u32> {
    Some((session.state == BgpState::Established).into())
}

fn state_number(session: &Session) -> Option<u32> {
    Some(session.state as u32 + 1)
}
