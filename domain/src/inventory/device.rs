//! A device in the inventory: its role, how to reach it, and its ports.

use std::{fmt, net::Ipv6Addr, ops::RangeInclusive, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Model, check::MOST_PORTS};
use crate::{
    Invalid, Reason,
    id::{DeviceName, check_word},
    line::Transceiver,
    net::{Asn, InterfaceName, VlanRanges},
    quoted,
    text::{named_enum, travels_as_text},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub name: DeviceName,
    /// `access` or `edge`.
    pub role: DeviceRole,
    /// `linux`, or a vendor's model such as `Juniper MX204`.
    pub model: Model,
    /// `sim`, or `ssh://user@host:22`. Credentials are the agent's own settings.
    pub connect: Connect,
    /// Towards the edge on an access switch; towards the cloud's gateway on an edge.
    pub uplink: InterfaceName,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edge: Option<EdgeLink>,
    #[serde(
        default,
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "expand_ports"
    )]
    #[schemars(with = "Vec<PortGroup>")]
    pub ports: Vec<Port>,
    /// Not part of the inventory file. The API adds it to the vendor devices that it gives to agents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
}

/// With a device's own ports and uplink, all that decides which of its config Trunkline owns. A vendor's VLANs and
/// subinterfaces are known by number, so no name prefix can set them apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DeviceScope")]
pub struct Scope {
    pub asn: Asn,
    /// The service VLANs on an access switch, and the hand-off VLANs on an edge.
    pub vlans: VlanRanges,
    /// An edge's interfaces towards its switches.
    pub downlinks: Vec<InterfaceName>,
}

/// The far end of an access switch's uplink.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EdgeLink {
    pub device: DeviceName,
    pub interface: InterfaceName,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Port {
    pub name: InterfaceName,
    pub transceiver: Transceiver,
}

/// One port, or a numbered run of like ports.
#[derive(Deserialize, JsonSchema)]
pub struct PortGroup {
    /// A name, or a pattern such as `port[1-24]`.
    name: PortPattern,
    transceiver: Transceiver,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PortPattern {
    text: String,
    names: Vec<InterfaceName>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Connect {
    Sim,
    /// Neither part can be taken for an option or a shell word. An IPv6 host has no brackets here.
    Ssh {
        user: String,
        host: String,
        port: u16,
    },
}

named_enum!(DeviceRole, "a role" {
    Access = "access",
    Edge = "edge",
});
travels_as_text!(Connect);
travels_as_text!(PortPattern);

impl Device {
    pub fn port(&self, name: &InterfaceName) -> Option<&Port> {
        self.ports.iter().find(|port| port.name == *name)
    }
}

impl PortPattern {
    /// Counts the ports that all the patterns in a document name, and expands none. A few megabytes can name millions.
    pub fn require_few_in(document: &Value) -> Result<(), Invalid> {
        // A port may be named once on its switch and once on its patch panel.
        if named_in(document) <= 2 * MOST_PORTS {
            return Ok(());
        }
        let advice = format!(
            "The patterns name too many ports: the most is {MOST_PORTS}. List only those that are for trunks."
        );
        Err(Invalid::new(Reason::TooLarge, advice))
    }

    pub fn names(&self) -> &[InterfaceName] {
        &self.names
    }
}

impl PortGroup {
    pub fn into_ports(self) -> impl Iterator<Item = Port> {
        self.name.names.into_iter().map(move |name| Port {
            name,
            transceiver: self.transceiver,
        })
    }
}

fn named_in(document: &Value) -> usize {
    match document {
        Value::String(text) => Run::of(text).map_or(0, |run| {
            (run.numbers.end() - run.numbers.start()) as usize + 1
        }),
        Value::Array(items) => items.iter().map(named_in).sum(),
        Value::Object(entries) => entries.values().map(named_in).sum(),
        _ => 0,
    }
}

/// The parts of a pattern such as `port[01-24]x`.
struct Run<'a> {
    head: &'a str,
    numbers: RangeInclusive<u32>,
    /// How many digits a number has at least, so that `[01-24]` keeps its zeros.
    width: usize,
    tail: &'a str,
}

impl<'a> Run<'a> {
    const LONGEST: u32 = 1024;

    fn of(text: &'a str) -> Option<Self> {
        let (head, rest) = text.split_once('[')?;
        let (range, tail) = rest.split_once(']')?;
        let (first, last) = range
            .split_once(['-', '–', '—'])
            .map(|(first, last)| (first.trim(), last.trim()))?;
        let width = if first.starts_with('0') {
            first.len().min(9)
        } else {
            0
        };
        let numbers: RangeInclusive<u32> = first.parse().ok()?..=last.parse().ok()?;
        (numbers.end().checked_sub(*numbers.start())? < Self::LONGEST).then_some(Self {
            head,
            numbers,
            width,
            tail,
        })
    }
}

fn expand_ports<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Port>, D::Error> {
    Ok(Vec::<PortGroup>::deserialize(deserializer)?
        .into_iter()
        .flat_map(PortGroup::into_ports)
        .collect())
}

impl FromStr for PortPattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if !text.contains('[') {
            return Ok(Self {
                text: text.to_owned(),
                names: vec![text.parse()?],
            });
        }
        let Some(Run {
            head,
            numbers,
            width,
            tail,
        }) = Run::of(text)
        else {
            let advice = format!(
                "Write one like \"port[1-24]\", low to high, for at most {} ports.",
                Run::LONGEST
            );
            return Err(Invalid::new(
                Reason::InvalidValue,
                format!("{} is not a port pattern. {advice}", quoted(text)),
            ));
        };
        let names = numbers.map(|number| format!("{head}{number:0width$}{tail}").parse());
        Ok(Self {
            text: text.to_owned(),
            names: names.collect::<Result<_, _>>()?,
        })
    }
}

impl fmt::Display for PortPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Connect {
    type Err = Invalid;

    /// Its message does not quote the text, which may hold a password.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.eq_ignore_ascii_case("sim") {
            return Ok(Self::Sim);
        }
        let advice = "Use sim, or ssh://user@host:22 with no password: credentials are the agent's own settings.";
        ssh(text).ok_or_else(|| {
            Invalid::new(
                Reason::InvalidValue,
                format!("This is not a way to connect. {advice}"),
            )
        })
    }
}

fn ssh(text: &str) -> Option<Connect> {
    let (_, rest) = text
        .split_once("://")
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("ssh"))?;
    let (user, address) = rest.split_once('@')?;
    check_word(user, "a user", 32, "-_.").ok()?;
    let (host, port) = match address.strip_prefix('[') {
        Some(rest) => rest
            .split_once(']')
            .filter(|(host, _)| host.parse::<Ipv6Addr>().is_ok())?,
        None => Some(address.split_at(address.find(':').unwrap_or(address.len())))
            .filter(|(host, _)| check_word(host, "a host", 253, "-_.").is_ok())?,
    };
    let port = if port.is_empty() {
        22
    } else {
        port.strip_prefix(':')?
            .parse()
            .ok()
            .filter(|port| *port != 0)?
    };
    Some(Connect::Ssh {
        user: user.to_owned(),
        host: host.to_owned(),
        port,
    })
}

impl fmt::Display for Connect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sim => f.write_str("sim"),
            Self::Ssh { user, host, port } if host.contains(':') => {
                write!(f, "ssh://{user}@[{host}]:{port}")
            }
            Self::Ssh { user, host, port } => write!(f, "ssh://{user}@{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connect_string_cannot_smuggle_an_option_or_a_password() {
        for (text, normal) in [
            ("ssh://ops@edge.example", "ssh://ops@edge.example:22"),
            ("ssh://a@[::1]:2", "ssh://a@[::1]:2"),
        ] {
            assert_eq!(text.parse::<Connect>().unwrap().to_string(), normal);
        }
        for bad in [
            "ssh://-oProxyCommand=x@h",
            "ssh://u@-h",
            "ssh://u:secret@h",
            "ssh://h",
            "ssh://u@h:0",
            "ssh://u@h x",
        ] {
            assert!(
                !bad.parse::<Connect>()
                    .unwrap_err()
                    .description
                    .contains("secret"),
                "{bad}"
            );
        }
    }

    #[test]
    fn port_patterns_expand() {
        let names = |text: &str| {
            text.parse::<PortPattern>()
                .map(|pattern| crate::listed(pattern.names))
                .ok()
        };
        assert_eq!(names("xe-0/0/[9-10]:1").unwrap(), "xe-0/0/9:1, xe-0/0/10:1");
        assert_eq!(names("p[09-10]").unwrap(), "p09, p10");
        for bad in ["p[2-1]", "p[1-99999]", "p[1-2][1-2]", "p[1", "p 1"] {
            assert_eq!(names(bad), None, "{bad}");
        }
    }
}
