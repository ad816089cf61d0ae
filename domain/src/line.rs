//! What a tenant can order: transceivers, capacities, and the types of public service.

use std::{fmt, str::FromStr};

use crate::{
    Invalid,
    text::{named_enum, serde_as_text},
};

named_enum!(Transceiver, "a transceiver" {
    Lx1G = "1000BASE-LX",
    Lr10G = "10GBASE-LR",
    Er10G = "10GBASE-ER",
    Lr100G = "100GBASE-LR4",
    Er100G = "100GBASE-ER4",
});

/// One of the rates that are on sale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Capacity(u32);

serde_as_text!(Capacity);

impl Transceiver {
    pub fn mbps(self) -> u32 {
        match self {
            Self::Lx1G => 1_000,
            Self::Lr10G | Self::Er10G => 10_000,
            Self::Lr100G | Self::Er100G => 100_000,
        }
    }

    /// The name in the API, such as `TRANSCEIVER_TYPE_10GBASE_LR`.
    pub fn api_name(self) -> String {
        format!("TRANSCEIVER_TYPE_{}", self.as_str().replace('-', "_"))
    }

    pub fn from_api_name(text: &str) -> Result<Self, Invalid> {
        let matching = Self::ALL
            .iter()
            .find(|transceiver| transceiver.api_name() == text);
        matching.copied().ok_or_else(|| {
            Invalid::not_one_of(
                text,
                "a transceiver",
                Self::ALL.iter().map(|transceiver| transceiver.api_name()),
            )
        })
    }
}

impl Capacity {
    pub const SMALLEST: Self = Self(50);

    /// Every capacity that is on sale, from the smallest to the largest.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        let gigabits = [1, 2, 3, 4, 5, 10, 20, 30, 40, 50, 100, 200].map(|gbps| gbps * 1_000);
        [50, 100, 200, 300, 400, 500]
            .into_iter()
            .chain(gigabits)
            .map(Self)
    }

    pub fn largest_within(mbps: u32) -> Option<Self> {
        Self::all().rfind(|capacity| capacity.0 <= mbps)
    }

    pub fn mbps(self) -> u32 {
        self.0
    }

    /// The short name, such as `500M` or `10G`.
    pub fn short(self) -> String {
        if self.0 < 1000 {
            format!("{}M", self.0)
        } else {
            format!("{}G", self.0 / 1000)
        }
    }

    /// Parses a short name. It also accepts `10Gbps`, `10 Gbit/s`, `10 Gb/s` and the API's own
    /// name.
    pub fn from_short(text: &str) -> Result<Self, Invalid> {
        let normalized = text.to_uppercase().replace([' ', '_'], "");
        let normalized = normalized.trim_start_matches("CAPACITY");
        let normalized = ["BPS", "BIT/S", "B/S", "BIT"]
            .iter()
            .find_map(|unit| normalized.strip_suffix(unit))
            .unwrap_or(normalized);
        let matching = Self::all().find(|capacity| {
            capacity.short() == normalized || format!("{}M", capacity.0) == normalized
        });
        matching
            .ok_or_else(|| Invalid::not_one_of(text, "a capacity", Self::all().map(Self::short)))
    }
}

/// Replaces the API's names for capacities and transceivers in a message with the short names that
/// flags and menus use.
pub fn shorten_api_names(message: &str) -> String {
    let capacities = Capacity::all().map(|capacity| (capacity.to_string(), capacity.short()));
    let transceivers = Transceiver::ALL
        .iter()
        .map(|transceiver| (transceiver.api_name(), transceiver.to_string()));
    capacities
        .chain(transceivers)
        .fold(message.to_owned(), |text, (long, short)| {
            text.replace(&long, &short)
        })
}

/// Returns the API's name for a capacity, a transceiver or a service that is given by its short
/// name, such as `10G`.
pub(crate) fn api_name_of(short_name: &str) -> Option<String> {
    let capacity = Capacity::from_short(short_name).map(|capacity| capacity.to_string());
    capacity
        .or_else(|_| short_name.parse().map(Transceiver::api_name))
        .or_else(|_| ServiceType::from_short(short_name).map(|service| service.to_string()))
        .ok()
}

impl FromStr for Capacity {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let matching = Self::all().find(|capacity| capacity.to_string() == text);
        matching.ok_or_else(|| Invalid::not_one_of(text, "a capacity", Self::all()))
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1_000 => write!(f, "CAPACITY_{}_MBPS", self.0),
            _ => write!(f, "CAPACITY_{}_GBPS", self.0 / 1_000),
        }
    }
}

named_enum!(
    /// A family of the cloud's public services, whose prefixes the inventory lists.
    ServiceType, "a service type" {
    Yandex = "CLOUD_SERVICE_YANDEX",
    AllPublic = "CLOUD_SERVICE_ALL_PUBLIC",
    S3 = "CLOUD_SERVICE_S3",
    Ml = "CLOUD_SERVICE_ML",
    ApiGateway = "CLOUD_SERVICE_APIGW",
    ContainerRegistry = "CLOUD_SERVICE_CONTAINER_REGISTRY",
    Console = "CLOUD_SERVICE_CONSOLE",
    Monitoring = "CLOUD_SERVICE_MONITORING",
    YandexGpt = "CLOUD_SERVICE_YANDEX_GPT",
    AllApiEndpoints = "CLOUD_SERVICES_ALL_API_ENDPOINT",
    MessageQueue = "CLOUD_SERVICE_YMQ",
    SpeechSense = "CLOUD_SERVICE_SPEECH_SENSE",
    AiAssistant = "CLOUD_SERVICE_AI_ASSISTANT",
});

impl ServiceType {
    /// The short name, such as `s3` for `CLOUD_SERVICE_S3`.
    pub fn short(self) -> String {
        self.as_str()
            .splitn(3, '_')
            .last()
            .unwrap_or_default()
            .to_lowercase()
            .replace('_', "-")
    }

    /// Parses a short name, or the API's own name.
    pub fn from_short(text: &str) -> Result<Self, Invalid> {
        let short = |service: &Self| service.short();
        let matching = Self::ALL
            .iter()
            .find(|service| short(service).eq_ignore_ascii_case(text))
            .copied()
            .or(text.parse().ok());
        matching.ok_or_else(|| Invalid::not_one_of(text, "a service", Self::ALL.iter().map(short)))
    }
}
