//! What a physical line is made of and how fast it runs.

use std::{fmt, str::FromStr};

use crate::{
    Invalid,
    text::{named_enum, travels_as_text},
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

travels_as_text!(Capacity);

impl Transceiver {
    pub fn mbps(self) -> u32 {
        match self {
            Self::Lx1G => 1_000,
            Self::Lr10G | Self::Er10G => 10_000,
            Self::Lr100G | Self::Er100G => 100_000,
        }
    }

    pub fn api_name(self) -> String {
        format!("TRANSCEIVER_TYPE_{}", self.as_str().replace('-', "_"))
    }

    pub fn from_api_name(text: &str) -> Result<Self, Invalid> {
        let found = Self::ALL
            .iter()
            .find(|transceiver| transceiver.api_name() == text);
        found.copied().ok_or_else(|| {
            Invalid::not_one_of(
                text,
                "a transceiver",
                Self::ALL.iter().map(|t| t.api_name()),
            )
        })
    }
}

impl Capacity {
    pub const SMALLEST: Self = Self(50);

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

    /// Such as `500M` or `10G`.
    pub fn short(self) -> String {
        if self.0 < 1000 {
            format!("{}M", self.0)
        } else {
            format!("{}G", self.0 / 1000)
        }
    }

    /// Also takes `10Gbps`, `10 Gbit/s`, `10 Gb/s` and the API's own name.
    pub fn from_short(text: &str) -> Result<Self, Invalid> {
        let plain = text.to_uppercase().replace([' ', '_'], "");
        let plain = plain.trim_start_matches("CAPACITY");
        let plain = ["BPS", "BIT/S", "B/S", "BIT"]
            .iter()
            .find_map(|unit| plain.strip_suffix(unit))
            .unwrap_or(plain);
        let found = Self::all()
            .find(|capacity| capacity.short() == plain || format!("{}M", capacity.0) == plain);
        found.ok_or_else(|| Invalid::not_one_of(text, "a capacity", Self::all().map(Self::short)))
    }
}

/// A message with the API's names for capacities and transceivers shortened, as flags and menus have them.
pub fn in_short(message: &str) -> String {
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

impl FromStr for Capacity {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let found = Self::all().find(|capacity| capacity.to_string() == text);
        found.ok_or_else(|| Invalid::not_one_of(text, "a capacity", Self::all()))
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
    /// Such as `s3` for `CLOUD_SERVICE_S3`.
    pub fn short(self) -> String {
        self.as_str()
            .splitn(3, '_')
            .last()
            .unwrap_or_default()
            .to_lowercase()
            .replace('_', "-")
    }

    /// Also takes the API's own name.
    pub fn from_short(text: &str) -> Result<Self, Invalid> {
        let short = |service: &Self| service.short();
        let found = Self::ALL
            .iter()
            .find(|service| short(service).eq_ignore_ascii_case(text))
            .copied()
            .or(text.parse().ok());
        found.ok_or_else(|| Invalid::not_one_of(text, "a service", Self::ALL.iter().map(short)))
    }
}
