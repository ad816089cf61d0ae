//! A port's optics, which decide its speed.

use std::{fmt, str::FromStr};

use arrayvec::ArrayString;

use super::to_mbps;
use crate::{Invalid, Reason, quoted, text::serde_as_text};

const API_PREFIX: &str = "TRANSCEIVER_TYPE_";
const MAX_MBPS: u32 = 1_600_000;

/// Any name that begins with its speed, such as `25GBASE-SR`. Transceivers sort by speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Transceiver {
    mbps: u32,
    name: ArrayString<28>,
}

serde_as_text!(Transceiver);

impl Transceiver {
    /// Those that a request may also give by number, from 1.
    pub fn numbered() -> impl Iterator<Item = Self> {
        let names = "1000BASE-LX 10GBASE-LR 10GBASE-ER 100GBASE-LR4 100GBASE-ER4";
        names.split(' ').flat_map(str::parse)
    }

    /// Stands in for a faulty one while the rest of a request is checked.
    pub fn placeholder() -> Self {
        Self {
            mbps: MAX_MBPS,
            name: ArrayString::new(),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.name
    }

    pub fn mbps(self) -> u32 {
        self.mbps
    }

    /// The name in the API, such as `TRANSCEIVER_TYPE_10GBASE_LR`.
    pub fn api_name(self) -> String {
        format!("{API_PREFIX}{}", self.name.replace('-', "_"))
    }

    pub fn from_api_name(text: &str) -> Result<Self, Invalid> {
        let parsed = text.strip_prefix(API_PREFIX).and_then(Self::parse);
        parsed.ok_or_else(|| not_a_transceiver(text, "TRANSCEIVER_TYPE_10GBASE_LR"))
    }

    /// The cable that a cross-connect to this port needs, or `None` if the name does not tell.
    pub fn cable(self) -> Option<&'static str> {
        let (_, reach) = self.name.split_once('-')?;
        let is = |starts: &[&str]| starts.iter().any(|start| reach.starts_with(start));
        Some(match () {
            () if is(&["SR4", "SR8", "SR10", "VR4", "VR8"]) => "multimode, parallel fibres",
            () if is(&["SR", "SX", "SWDM", "VR", "LRM"]) => "multimode, one pair",
            () if is(&["DR4", "DR8", "PSM4"]) => "single-mode, parallel fibres",
            () if is(&["BX", "BR"]) => "single-mode, one fibre",
            () if is(&["LX", "LR", "EX", "ER", "ZX", "ZR", "FR", "DR", "CWDM"]) => {
                "single-mode, one pair"
            }
            () if is(&["T"]) => "twisted-pair copper",
            () => return None,
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let name = text.to_ascii_uppercase().replace('_', "-");
        let unit_start = name.find(|c: char| c.is_ascii_alphabetic())?;
        let unit_mbps = match name.as_bytes()[unit_start..] {
            [b'B', b'A', b'S', b'E', ..] => 1,
            [b'G', ..] => 1000,
            [b'T', b'B' | b'-', ..] => 1_000_000,
            _ => return None,
        };
        let mbps = to_mbps(&name[..unit_start], unit_mbps)?;
        let is_word = name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
        let name = ArrayString::from(&name).ok()?;
        (is_word && (10..=MAX_MBPS).contains(&mbps)).then_some(Self { mbps, name })
    }
}

impl FromStr for Transceiver {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse(text).ok_or_else(|| not_a_transceiver(text, "10GBASE-LR or 400GBASE-LR4"))
    }
}

impl fmt::Display for Transceiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

fn not_a_transceiver(text: &str, example: &str) -> Invalid {
    let description = format!(
        "{} is not a transceiver. Give a short name that begins with the speed and has no spaces, such as {example}.",
        quoted(text)
    );
    Invalid::new(Reason::InvalidValue, description)
}
