//! A link's reading as Prometheus series, for a scrape and for remote write alike. What is unknown has no series.
//!
//! A scrape has hundreds of thousands of them, which is why they do not pass through the metrics recorder.

use std::{fmt::Write, sync::Arc};

use trunkline_domain::{
    config::{MAX_PREFIXES, Ports},
    telemetry::{BgpState, Counters, Place, Session},
};

use crate::board::Link;

/// In the order of their names. Every value is an id, an interface name or a constant, so none needs escaping.
pub type Labels<'a> = [(&'static str, &'a str)];

/// Takes a series' own labels and its value.
type Emit<'a> = &'a mut dyn FnMut(&Labels, Option<f64>);

struct Family {
    /// After `trunkline_trunk_` or `trunkline_connection_`. A counter's ends in `_total`.
    suffix: &'static str,
    help: &'static str,
    samples: fn(&Link, Emit),
}

const KINDS: [&str; 2] = ["trunk", "connection"];
const DIRECTIONS: [&str; 2] = ["to-cloud", "from-cloud"];

const fn family(suffix: &'static str, help: &'static str, samples: fn(&Link, Emit)) -> Family {
    Family {
        suffix,
        help,
        samples,
    }
}

const FAMILIES: [Family; 23] = [
    family(
        "bytes_total",
        "Bytes, as the device counts them.",
        |link, emit| counter(link, emit, |way| way.bytes),
    ),
    family(
        "packets_total",
        "Packets, as the device counts them.",
        |link, emit| counter(link, emit, |way| way.packets),
    ),
    family(
        "drops_total",
        "Packets that the device dropped.",
        |link, emit| counter(link, emit, |way| way.drops),
    ),
    family(
        "errors_total",
        "Packets that were damaged or could not be sent.",
        |link, emit| counter(link, emit, |way| way.errors),
    ),
    family(
        "bytes_per_second",
        "The mean rate between the last two readings.",
        |link, emit| {
            let rates = link.traffic.map(|traffic| {
                [
                    traffic.to_cloud_bits_per_second,
                    traffic.from_cloud_bits_per_second,
                ]
            });
            each_way(emit, [0, 1].map(|way| Some(rates?[way] / 8.0)));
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
                for (direction, level) in DIRECTIONS
                    .into_iter()
                    .zip([light.to_cloud_dbm, light.from_cloud_dbm])
                {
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
        |link, emit| session(link, emit, is_up),
    ),
    family(
        "bgp_state",
        "1 Idle, 2 Connect, 3 Active, 4 OpenSent, 5 OpenConfirm or 6 Established.",
        |link, emit| {
            session(link, emit, state_number);
        },
    ),
    family(
        "bgp_session_age_seconds",
        "How long the BGP session has been established.",
        |link, emit| {
            session(link, emit, |session| session.age_seconds);
        },
    ),
    family("bfd_up", "Whether the BFD session is up.", |link, emit| {
        session(link, emit, |session| session.bfd_up.map(u32::from))
    }),
    family(
        "prefixes_received",
        "The tenant's prefixes that were accepted.",
        |link, emit| {
            session(link, emit, |session| session.prefixes_received);
        },
    ),
    family(
        "prefixes_advertised",
        "The prefixes that are announced to the tenant.",
        |link, emit| {
            session(link, emit, |session| session.prefixes_advertised);
        },
    ),
    family(
        "prefix_limit",
        "The most prefixes that the tenant may announce.",
        |link, emit| {
            session(link, emit, |_| Some(MAX_PREFIXES));
        },
    ),
    family(
        "gateway_up",
        "Whether the hand-off link and the gateway's BGP sessions are up.",
        |link, emit| {
            if let Place::Connection { ipv6, .. } = &link.watched.place {
                emit(
                    &[],
                    link.reading
                        .state
                        .reaches_gateway(ipv6.is_some())
                        .map(f64::from),
                );
            }
        },
    ),
    family(
        "ipv6_bgp_up",
        "Whether the IPv6 BGP session is established.",
        |link, emit| ipv6_session(link, emit, is_up),
    ),
    family(
        "ipv6_bgp_state",
        "The IPv6 BGP session's state, from 1 Idle to 6 Established.",
        |link, emit| {
            ipv6_session(link, emit, state_number);
        },
    ),
    family(
        "ipv6_bgp_session_age_seconds",
        "How long the IPv6 BGP session has been established.",
        |link, emit| {
            ipv6_session(link, emit, |session| session.age_seconds);
        },
    ),
    family(
        "ipv6_bfd_up",
        "Whether the IPv6 BFD session is up.",
        |link, emit| ipv6_session(link, emit, |session| session.bfd_up.map(u32::from)),
    ),
    family(
        "ipv6_prefixes_received",
        "The tenant's IPv6 prefixes that were accepted.",
        |link, emit| {
            ipv6_session(link, emit, |session| session.prefixes_received);
        },
    ),
    family(
        "ipv6_prefixes_advertised",
        "The IPv6 prefixes that are announced to the tenant.",
        |link, emit| {
            ipv6_session(link, emit, |session| session.prefixes_advertised);
        },
    ),
];

/// In Prometheus's text format.
pub fn text(links: &[Arc<Link>]) -> String {
    let mut out = String::new();
    for (kind, family) in KINDS
        .into_iter()
        .flat_map(|kind| FAMILIES.iter().map(move |family| (kind, family)))
    {
        let name = family.name(kind);
        let mut described = false;
        for link in links.iter().filter(|link| kind_of(link) == kind) {
            family.each(link, &mut |labels, value| {
                if !std::mem::replace(&mut described, true) {
                    let sort = if name.ends_with("_total") {
                        "counter"
                    } else {
                        "gauge"
                    };
                    let _ = writeln!(out, "# HELP {name} {}\n# TYPE {name} {sort}", family.help);
                }
                out.push_str(&name);
                for (index, (label, value)) in labels.iter().enumerate() {
                    out.extend([
                        if index == 0 { "{" } else { "," },
                        label,
                        "=\"",
                        value,
                        "\"",
                    ]);
                }
                let _ = write!(out, "}} {value}");
                // A rate is right only by the time of the reading. A gauge goes without, since Prometheus ends a series at
                // once only if it has no times of its own.
                if name.ends_with("_total") {
                    let _ = write!(out, " {}", link.read_at.timestamp_millis());
                }
                out.push('\n');
            });
        }
    }
    out
}

/// Gives each series' name, labels and value.
pub fn each(link: &Link, mut take: impl FnMut(&str, &Labels, f64)) {
    for family in &FAMILIES {
        let name = family.name(kind_of(link));
        family.each(link, &mut |labels, value| take(&name, labels, value));
    }
}

impl Family {
    fn name(&self, kind: &str) -> String {
        format!("trunkline_{kind}_{}", self.suffix)
    }

    fn each(&self, link: &Link, take: &mut dyn FnMut(&Labels, f64)) {
        let watched = &link.watched;
        let ids = [
            ("folder_id", watched.folder_id.as_str()),
            ("resource_id", watched.id.as_str()),
            ("trunk_id", watched.trunk_id.as_str()),
        ];
        (self.samples)(link, &mut |own, value| {
            if let Some(value) = value {
                let mut labels = [own, &ids].concat();
                labels.sort_unstable();
                take(&labels, value);
            }
        });
    }
}

fn kind_of(link: &Link) -> &'static str {
    KINDS[usize::from(matches!(link.watched.place, Place::Connection { .. }))]
}

fn counter(link: &Link, emit: Emit, pick: fn(&Counters) -> Option<u64>) {
    each_way(
        emit,
        [&link.reading.to_cloud, &link.reading.from_cloud].map(|way| Some(pick(way)? as f64)),
    );
}

fn each_way(emit: Emit, values: [Option<f64>; 2]) {
    DIRECTIONS
        .into_iter()
        .zip(values)
        .for_each(|(direction, value)| emit(&[("direction", direction)], value));
}

fn session(link: &Link, emit: Emit, pick: fn(&Session) -> Option<u32>) {
    emit(
        &[],
        link.reading
            .state
            .session
            .as_ref()
            .and_then(pick)
            .map(f64::from),
    );
}

fn ipv6_session(link: &Link, emit: Emit, pick: fn(&Session) -> Option<u32>) {
    emit(
        &[],
        link.reading
            .state
            .ipv6_session
            .as_ref()
            .and_then(pick)
            .map(f64::from),
    );
}

fn is_up(session: &Session) -> Option<u32> {
    Some((session.state == BgpState::Established).into())
}

fn state_number(session: &Session) -> Option<u32> {
    Some(session.state as u32 + 1)
}
