//! The names of the cloud's public services.

use std::{fmt, str::FromStr};

use arrayvec::ArrayString;

use crate::{Invalid, Reason, quoted, text::serde_as_text};

const PREFIX: &str = "CLOUD_SERVICE_";
/// The one name of Yandex Cloud's that has another prefix.
const ALL_API_ENDPOINTS: &str = "CLOUD_SERVICES_ALL_API_ENDPOINT";

/// A family of the cloud's public services, whose prefixes the inventory lists. The operator chooses
/// the name, which has the form `CLOUD_SERVICE_…`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServiceType(ArrayString<60>);

serde_as_text!(ServiceType);

impl ServiceType {
    /// Those that a request may also give by number, from 1.
    pub fn numbered() -> impl Iterator<Item = Self> {
        let short_names = "yandex all-public s3 ml apigw container-registry console monitoring \
                           yandex-gpt all-api-endpoint ymq speech-sense ai-assistant";
        short_names.split(' ').flat_map(Self::from_short)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The short name, such as `s3` for `CLOUD_SERVICE_S3`.
    pub fn short(self) -> String {
        let name = self.0.splitn(3, '_').last().unwrap_or_default();
        name.to_lowercase().replace('_', "-")
    }

    /// Parses a short name, or the API's own name.
    pub fn from_short(text: &str) -> Result<Self, Invalid> {
        let parsed = Self::parse(text).or_else(|| Self::parse(&format!("{PREFIX}{text}")));
        parsed.ok_or_else(|| not_a_service(text, "s3"))
    }

    fn parse(text: &str) -> Option<Self> {
        let name = text.to_ascii_uppercase().replace('-', "_");
        // Two services must not have one short name.
        if [ALL_API_ENDPOINTS, "CLOUD_SERVICE_ALL_API_ENDPOINT"].contains(&name.as_str()) {
            return ArrayString::from(ALL_API_ENDPOINTS).ok().map(Self);
        }
        let own_part = name.strip_prefix(PREFIX)?;
        let is_word = own_part.starts_with(|c: char| c.is_ascii_alphabetic())
            && own_part != "TYPE_UNSPECIFIED"
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ArrayString::from(&name).ok().filter(|_| is_word).map(Self)
    }
}

impl FromStr for ServiceType {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse(text).ok_or_else(|| not_a_service(text, "CLOUD_SERVICE_S3"))
    }
}

impl fmt::Display for ServiceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

fn not_a_service(text: &str, example: &str) -> Invalid {
    let description = format!(
        "{} is not a service type. Write one like {example}, in up to 60 letters, digits and _.",
        quoted(text)
    );
    Invalid::new(Reason::InvalidValue, description)
}
