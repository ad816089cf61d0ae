//! Says which texts mean the same to the API, so that `1G` and `CAPACITY_1_GBPS` make no plan.

use std::net::IpAddr;

use ipnet::IpNet;
use trunkline_domain::{
    Faults,
    line::{Capacity, ServiceType, Transceiver},
    net::Asn,
    parse_time,
    shape::Shape,
    truncate_to_second,
};

#[derive(Clone, Debug)]
pub enum Spelling {
    Exact,
    /// The API drops the spaces around it.
    Trimmed,
    /// An IP address or a prefix.
    Address,
    Asn,
    Time,
    /// A capacity, a transceiver or a service, with the names that may be given by number.
    Constant(Vec<String>),
}

impl Spelling {
    /// Returns one spelling for all texts that mean the same. A faulty text stays as it is.
    pub fn canonical(&self, text: &str) -> String {
        let trimmed = text.trim();
        let canonical = match self {
            Self::Exact => None,
            Self::Trimmed => Some(trimmed.to_owned()),
            Self::Address => reprint::<IpAddr>(trimmed).or_else(|| reprint::<IpNet>(trimmed)),
            Self::Asn if trimmed == "0" => Some(String::new()),
            Self::Asn => trimmed.parse().ok().map(|asn: Asn| asn.get().to_string()),
            Self::Time => parse_time(text)
                .ok()
                .map(|time| truncate_to_second(time).to_string()),
            Self::Constant(names) => constant(names, text),
        };
        canonical.unwrap_or_else(|| text.to_owned())
    }
}

fn constant(names: &[String], text: &str) -> Option<String> {
    let name = Shape::Enum(names.to_vec()).conform(text.into(), "", &mut Faults::default())?;
    let name = name.as_str()?;
    reprint::<Capacity>(name)
        .or_else(|| {
            Transceiver::from_api_name(name)
                .ok()
                .map(Transceiver::api_name)
        })
        .or_else(|| reprint::<ServiceType>(name))
}

fn reprint<T: std::str::FromStr + ToString>(text: &str) -> Option<String> {
    text.parse().ok().map(|value: T| value.to_string())
}
