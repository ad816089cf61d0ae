//! The kinds of device that Trunkline can configure, and what each calls its interfaces.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use crate::{
    Invalid, Reason, listed,
    net::InterfaceName,
    quoted,
    text::{named_enum, serde_as_text},
};

named_enum!(DeviceRole, "a role" {
    Access = "access",
    Edge = "edge",
});

#[derive(Clone, Debug, PartialEq)]
pub enum Model {
    Linux,
    /// A vendor's model: its series, and its full name, such as "Juniper MX204".
    Vendor(&'static Series, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Arista,
    Cisco,
    Huawei,
    Juniper,
}

/// A family of models that take the same config.
#[derive(Debug, PartialEq)]
pub struct Series {
    pub vendor: Vendor,
    pub role: DeviceRole,
    /// Each model's name starts with this prefix, followed by a digit.
    prefix: &'static str,
    example: &'static str,
    /// The prefixes that a port's name may start with, and how many numbers may follow.
    ports: (&'static [&'static str], RangeInclusive<usize>),
    example_port: &'static str,
    /// The prefix of a LAG's name.
    pub bundle: &'static str,
    /// The highest LAG number on a switch. It also limits the service VLANs, because a trunk's LAG
    /// takes the number of its service VLAN.
    pub last_bundle: Option<u16>,
}

const SERIES: &[Series] = &[
    Series {
        vendor: Vendor::Arista,
        role: DeviceRole::Access,
        prefix: "Arista DCS-",
        example: "Arista DCS-7280SR",
        ports: (&["Ethernet"], 1..=3),
        example_port: "Ethernet1",
        bundle: "Port-Channel",
        last_bundle: Some(2000),
    },
    Series {
        vendor: Vendor::Cisco,
        role: DeviceRole::Edge,
        prefix: "Cisco ASR 9",
        example: "Cisco ASR 9001",
        ports: (
            &[
                "GigabitEthernet",
                "TenGigE",
                "TwentyFiveGigE",
                "FortyGigE",
                "HundredGigE",
                "FourHundredGigE",
            ],
            4..=5,
        ),
        example_port: "TenGigE0/0/0/1",
        bundle: "Bundle-Ether",
        last_bundle: None,
    },
    Series {
        vendor: Vendor::Huawei,
        role: DeviceRole::Access,
        prefix: "Huawei CE",
        example: "Huawei CE6870",
        ports: (&["GE", "10GE", "25GE", "40GE", "100GE", "400GE"], 3..=4),
        example_port: "10GE1/0/1",
        bundle: "Eth-Trunk",
        last_bundle: Some(1023),
    },
    Series {
        vendor: Vendor::Juniper,
        role: DeviceRole::Edge,
        prefix: "Juniper MX",
        example: "Juniper MX204",
        ports: (&["ge-", "xe-", "et-"], 3..=4),
        example_port: "et-0/0/1",
        bundle: "ae",
        last_bundle: None,
    },
];

serde_as_text!(Model);

impl Model {
    /// Returns `None` for Linux.
    pub fn series(&self) -> Option<&'static Series> {
        match self {
            Self::Linux => None,
            Self::Vendor(series, _) => Some(series),
        }
    }

    pub(super) fn check_role(&self, role: DeviceRole) -> Result<(), Invalid> {
        if self.series().is_none_or(|series| series.role == role) {
            return Ok(());
        }
        let suitable = examples(SERIES.iter().filter(|series| series.role == role));
        let description = format!(
            "{self} cannot have the role {role}. Change the role, or use a model like: {suitable}."
        );
        Err(Invalid::new(Reason::InvalidValue, description))
    }

    /// Checks that the model could have an interface of this name. `is_link` marks a link between
    /// devices, which may be a LAG. A tenant's port may not.
    pub(super) fn check_interface(
        &self,
        name: &InterfaceName,
        is_link: bool,
    ) -> Result<(), Invalid> {
        let text = name.as_str();
        let advice = match self.series() {
            None if text.len() > 15 || text.contains(['/', ':']) || text.starts_with("tl-") => {
                "Use at most 15 characters, without / or :, and leave names that start with tl- to Trunkline."
                    .to_owned()
            }
            Some(series) if !(series.is_port(text) || is_link && series.bundle_number(name).is_some()) => {
                let or_bundle = if is_link { format!(" or {}1", series.bundle) } else { String::new() };
                format!("Write it in full, as the device's config does, such as {}{or_bundle}.", series.example_port)
            }
            _ => return Ok(()),
        };
        let model = if *self == Self::Linux {
            "Linux".to_owned()
        } else {
            self.to_string()
        };
        Err(Invalid::new(
            Reason::InvalidValue,
            format!("{name} cannot be used on {model}. {advice}"),
        ))
    }
}

impl Series {
    /// The number in a LAG's name, or `None` if the name is not a LAG's.
    pub(super) fn bundle_number(&self, name: &InterfaceName) -> Option<u32> {
        parse_number(name.as_str().strip_prefix(self.bundle)?)
    }

    fn is_port(&self, name: &str) -> bool {
        let (kinds, counts) = &self.ports;
        kinds
            .iter()
            .filter_map(|kind| name.strip_prefix(kind))
            .any(|position| {
                let numbers: Option<Vec<_>> =
                    position.split(['/', ':']).map(parse_number).collect();
                numbers.is_some_and(|numbers| counts.contains(&numbers.len()))
            })
    }
}

impl FromStr for Model {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.eq_ignore_ascii_case("linux") {
            return Ok(Self::Linux);
        }
        let is_model_number = |rest: &str| {
            rest.len() <= 30
                && rest.starts_with(|c: char| c.is_ascii_digit())
                && rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        };
        let normalized = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let parse_in_series = |series: &'static Series| {
            let (start, rest) = normalized.split_at_checked(series.prefix.len())?;
            let name = format!("{}{}", series.prefix, rest.to_uppercase());
            (start.eq_ignore_ascii_case(series.prefix) && is_model_number(rest))
                .then_some(Self::Vendor(series, name))
        };
        match SERIES.iter().find_map(parse_in_series) {
            Some(model) => Ok(model),
            None => Err(Invalid::new(
                Reason::InvalidValue,
                format!(
                    "{} is not a supported model. Use one like: {}.",
                    quoted(text),
                    examples(SERIES.iter())
                ),
            )),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Linux => f.pad("linux"),
            Self::Vendor(_, name) => f.pad(name),
        }
    }
}

fn examples(series: impl Iterator<Item = &'static Series>) -> String {
    listed(
        ["linux"]
            .into_iter()
            .chain(series.map(|series| series.example)),
    )
}

/// Parses a number without leading zeros. A device would accept `07`, but show it as `7`.
fn parse_number(text: &str) -> Option<u32> {
    text.parse()
        .ok()
        .filter(|number: &u32| number.to_string() == text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_series_accepts_its_own_examples_and_no_others() {
        for series in SERIES {
            let model: Model = series.example.parse().unwrap();
            assert_eq!(
                (model.series(), model.to_string().as_str()),
                (Some(series), series.example)
            );
            for other in SERIES {
                let checked = model.check_interface(&other.example_port.parse().unwrap(), false);
                assert_eq!(
                    checked.is_ok(),
                    other == series,
                    "{} on {model}",
                    other.example_port
                );
            }
        }
    }

    #[test]
    fn an_interface_is_written_as_the_device_shows_it() {
        let model: Model = "Juniper MX480".parse().unwrap();
        let fits = |name: &str, is_link| {
            model
                .check_interface(&name.parse().unwrap(), is_link)
                .is_ok()
        };
        assert!(fits("xe-0/0/1:3", false) && fits("ae0", true));
        assert!(!fits("ae0", false));
        for bad in [
            "xe-0/0/01",
            "xe-0/0/1.0",
            "XE-0/0/1",
            "xe-0/1",
            "fxp0",
            "ae",
        ] {
            assert!(!fits(bad, true), "{bad}");
        }
    }
}
