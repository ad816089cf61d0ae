//! Identifiers. Their alphabets are narrow, so any of them is safe in a path, a label or a device config.

use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::{Invalid, Reason, quoted, text::checked_text};

macro_rules! generated_id {
    ($($(#[$doc:meta])* $type:ident = $prefix:literal;)*) => {$(
        checked_text!($(#[$doc])* $type, check_id);

        impl $type {
            pub fn generate() -> Self {
                Self(format!("{}{}", $prefix, random_text(17)))
            }
        }
    )*};
}

generated_id! {
    /// Tells this database's devices from another's.
    InstallationId = "ins";
    OrganizationId = "org";
    FolderId = "fld";
    OperationId = "opr";
    TokenId = "tok";
    BindingId = "rol";
    /// One try at putting one version on a cluster.
    AttemptId = "att";
}

checked_text!(
    /// A resource of any kind.
    ResourceId,
    check_id
);
checked_text!(PopId, check_id);
checked_text!(ClusterId, check_id);
checked_text!(ZoneId, check_id);
checked_text!(PartnerId, check_id);
checked_text!(DeviceName, check_id);
checked_text!(
    /// One run of one agent.
    AgentId,
    check_id
);
checked_text!(
    /// The person or program that a token stands for, and that roles are granted to.
    Subject,
    check_subject
);

macro_rules! reference {
    ($($(#[$doc:meta])* $type:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(transparent)]
        pub struct $type(pub ResourceId);

        impl std::str::FromStr for $type {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                text.parse().map(Self)
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

reference! {
    TrunkId;
    /// A private or a public connection.
    ConnectionId;
    NetworkId;
}

impl InstallationId {
    pub(crate) fn unknown() -> Self {
        Self("unknown".to_owned())
    }
}

/// What the operator itself owns is in no organization or folder, so only roles on the installation reach it.
const OPERATOR: &str = "operator";

impl OrganizationId {
    pub fn operator() -> Self {
        Self(OPERATOR.to_owned())
    }
}

impl FolderId {
    pub fn operator() -> Self {
        Self(OPERATOR.to_owned())
    }
}

impl ResourceId {
    pub(crate) fn with_prefix(prefix: &str) -> Self {
        Self(format!("{prefix}{}", random_text(17)))
    }
}

/// Five random bits a character, from a cryptographic generator, without look-alike letters.
pub fn random_text(length: usize) -> String {
    let alphabet = b"0123456789abcdefghjkmnpqrstvwxyz";
    let mut rng = rand::rng();
    (0..length)
        .filter_map(|_| alphabet.choose(&mut rng))
        .map(|byte| char::from(*byte))
        .collect()
}

fn check_id(text: &str) -> Result<(), Invalid> {
    check_word(text, "an id", 50, "-_.")
}

fn check_subject(text: &str) -> Result<(), Invalid> {
    check_word(text, "a subject", 100, "-_.@")
}

pub(crate) fn check_word(
    text: &str,
    what: &str,
    longest: usize,
    marks: &str,
) -> Result<(), Invalid> {
    let fits = text.len() <= longest
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    if fits {
        return Ok(());
    }
    let advice = format!(
        "Use 1 to {longest} ASCII letters, digits and any of {marks:?}, with a letter or digit first."
    );
    Err(Invalid::new(
        Reason::InvalidValue,
        format!("{} is not {what}. {advice}", quoted(text)),
    ))
}
