//! A device's model, and the families of models whose platform Trunkline knows by name.

use std::{fmt, str::FromStr};

use super::{DevicePlatform, DeviceRole};
use crate::{Invalid, Reason, listed, quoted, text::serde_as_text};

/// The name of a device's model. It may be any short text. A name from a known family is stored in
/// that family's spelling.
#[derive(Clone, Debug, PartialEq)]
pub struct Model(String);

/// A family of models that have one platform, and that suit one role.
struct Family {
    /// Each model's name starts with this prefix, followed by a digit.
    prefix: &'static str,
    example: &'static str,
    platform: DevicePlatform,
    role: DeviceRole,
    /// Whether agents of release 0.1.0 know the family.
    is_in_first_release: bool,
}

const LINUX: &str = "linux";
const MAX_CHARS: usize = 80;

const FAMILIES: &[Family] = &[
    Family {
        prefix: "Arista DCS-",
        example: "Arista DCS-7280SR",
        platform: DevicePlatform::Eos,
        role: DeviceRole::Access,
        is_in_first_release: true,
    },
    Family {
        prefix: "Cisco ASR 9",
        example: "Cisco ASR 9001",
        platform: DevicePlatform::IosXr,
        role: DeviceRole::Edge,
        is_in_first_release: true,
    },
    Family {
        prefix: "Huawei CE",
        example: "Huawei CE6870",
        platform: DevicePlatform::HuaweiVrp,
        role: DeviceRole::Access,
        is_in_first_release: true,
    },
    Family {
        prefix: "Juniper MX",
        example: "Juniper MX204",
        platform: DevicePlatform::Junos,
        role: DeviceRole::Edge,
        is_in_first_release: true,
    },
    Family {
        prefix: "Cisco NCS ",
        example: "Cisco NCS 540",
        platform: DevicePlatform::IosXr,
        role: DeviceRole::Edge,
        is_in_first_release: false,
    },
    Family {
        prefix: "Juniper EX",
        example: "Juniper EX4650",
        platform: DevicePlatform::Junos,
        role: DeviceRole::Access,
        is_in_first_release: false,
    },
    Family {
        prefix: "Juniper QFX",
        example: "Juniper QFX5120",
        platform: DevicePlatform::Junos,
        role: DeviceRole::Access,
        is_in_first_release: false,
    },
];

serde_as_text!(Model);

impl Model {
    /// The platform that the name implies, if it is `linux` or is from a known family.
    pub fn platform(&self) -> Option<DevicePlatform> {
        if self.0 == LINUX {
            return Some(DevicePlatform::Linux);
        }
        Some(family_of(&self.0)?.platform)
    }

    /// Whether agents of release 0.1.0 can read this name.
    pub fn is_in_first_release(&self) -> bool {
        self.0 == LINUX || family_of(&self.0).is_some_and(|family| family.is_in_first_release)
    }

    /// Checks a device that names no platform, so that its model must decide.
    pub(super) fn check_implies_platform(&self, role: DeviceRole) -> Result<(), Invalid> {
        let suitable = FAMILIES.iter().filter(|family| family.role == role);
        let examples = suitable.map(|family| family.example);
        let examples = listed([LINUX].into_iter().chain(examples));
        let description = match family_of(&self.0) {
            _ if self.0 == LINUX => return Ok(()),
            Some(family) if family.role == role => return Ok(()),
            Some(_) => format!(
                "{self} cannot have the role {role}. Change the role, or use a model like: {examples}."
            ),
            None => format!(
                "{} is not a model that Trunkline knows by name. Use one like: {examples}. \
                 Or set the device's platform to one of: {}.",
                quoted(&self.0),
                listed(DevicePlatform::ALL)
            ),
        };
        Err(Invalid::new(Reason::InvalidValue, description))
    }
}

impl FromStr for Model {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let name = text.split_whitespace().collect::<Vec<_>>().join(" ");
        if name.chars().count() > MAX_CHARS || name.contains(char::is_control) {
            let description = format!(
                "{} is not a model's name. Use at most {MAX_CHARS} printable characters.",
                quoted(text)
            );
            return Err(Invalid::new(Reason::InvalidValue, description));
        }
        let respelled = FAMILIES.iter().find_map(|family| family.respell(&name));
        Ok(Self(match respelled {
            Some(name) => name,
            None if name.eq_ignore_ascii_case(LINUX) => LINUX.to_owned(),
            None => name,
        }))
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Family {
    /// Returns the family's own spelling of a name, or `None` if the name is not of this family. Other
    /// tools differ in letter case, and in where they put spaces and hyphens.
    fn respell(&self, name: &str) -> Option<String> {
        const SEPARATORS: [char; 3] = [' ', '-', '_'];
        let mut rest = name;
        for letter in self.prefix.chars().filter(|c| !SEPARATORS.contains(c)) {
            let is_letter = |c: char| c.eq_ignore_ascii_case(&letter);
            rest = rest
                .trim_start_matches(SEPARATORS)
                .strip_prefix(is_letter)?;
        }
        let number = rest.trim_start_matches(SEPARATORS);
        let is_model_number = number.len() <= 30
            && number.starts_with(|c: char| c.is_ascii_digit())
            && number
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_model_number.then(|| format!("{}{}", self.prefix, number.to_uppercase()))
    }
}

fn family_of(name: &str) -> Option<&'static Family> {
    FAMILIES
        .iter()
        .find(|family| family.respell(name).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_name_is_respelled_and_implies_its_platform() {
        for family in FAMILIES {
            let typed = family.example.to_lowercase().replace(' ', "  ");
            let model: Model = typed.parse().unwrap();
            assert_eq!(model.to_string(), family.example);
            assert_eq!(model.platform(), Some(family.platform));
        }
        for (typed, name) in [
            ("Cisco ASR-9901", "Cisco ASR 9901"),
            ("cisco ASR9006", "Cisco ASR 9006"),
            ("Cisco NCS-55A1-24H", "Cisco NCS 55A1-24H"),
            ("Juniper MX-204", "Juniper MX204"),
            ("huawei_ce6870", "Huawei CE6870"),
        ] {
            assert_eq!(typed.parse::<Model>().unwrap().to_string(), name);
        }
        let other: Model = "Edgecore AS7726 (rev. b)".parse().unwrap();
        assert_eq!(other.to_string(), "Edgecore AS7726 (rev. b)");
        assert_eq!(other.platform(), None);
    }
}
