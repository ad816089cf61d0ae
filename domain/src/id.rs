//! Identifiers. Their alphabets are narrow, so any of them is safe in a path, a label or a device
//! config.

use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::{Invalid, Reason, quoted, text::checked_text};

/// Defines id types that Trunkline generates: a fixed prefix followed by random text.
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
    /// Identifies one database, so that its devices can be told from another installation's.
    InstallationId = "ins";
    OrganizationId = "org";
    FolderId = "fld";
    OperationId = "opr";
    TokenId = "tok";
    BindingId = "rol";
    PersonId = "per";
    ServiceAccountId = "sac";
    OfferId = "ofr";
    EventId = "evt";
    SubscriptionId = "sbs";
    /// Identifies one attempt to deploy one version to a cluster.
    AttemptId = "att";
}

checked_text!(
    /// Identifies a resource of any kind.
    ResourceId,
    check_id
);
checked_text!(PopId, check_id);
checked_text!(ClusterId, check_id);
checked_text!(ZoneId, check_id);
checked_text!(PartnerId, check_id);
checked_text!(DeviceName, check_id);
checked_text!(
    /// Identifies one run of one agent.
    AgentId,
    check_id
);
checked_text!(
    /// The person or program that a token stands for, and that roles are granted to.
    Subject,
    check_subject
);

checked_text!(
    /// A group of people, as the identity provider names it.
    Group,
    check_group
);

impl Subject {
    const PERSON: &str = "@sso";

    /// A new subject for someone from the identity provider. `name` only makes it readable.
    pub fn of_person(name: &str) -> Self {
        Self::unique(name, Self::PERSON)
    }

    pub fn of_service_account(name: &str) -> Self {
        Self::unique(name, "@service")
    }

    pub fn is_person(&self) -> bool {
        self.0.ends_with(Self::PERSON)
    }

    /// The random part keeps the next bearer of a name from getting the roles of the last.
    fn unique(name: &str, ending: &str) -> Self {
        let name = name.split('@').next().unwrap_or_default();
        let name = name.trim_start_matches(|c: char| !c.is_ascii_alphanumeric());
        let is_allowed = |c: &char| c.is_ascii_alphanumeric() || "-_.".contains(*c);
        let name: String = name.chars().filter(is_allowed).take(63).collect();
        let name = if name.is_empty() { "someone" } else { &name };
        Self(format!("{name}.{}{ending}", random_text(10)))
    }
}

/// Defines wrappers of `ResourceId` that say which kind of resource the id refers to.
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
    /// Identifies a private or a public connection.
    ConnectionId;
    NetworkId;
}

impl InstallationId {
    pub(crate) fn unknown() -> Self {
        Self("unknown".to_owned())
    }
}

/// The organization id and folder id of the operator's own resources. No real organization or
/// folder has this id, so only roles on the installation apply to them.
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

/// Returns text from a cryptographic generator, with five random bits in each character. The
/// alphabet has no look-alike letters.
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

fn check_group(text: &str) -> Result<(), Invalid> {
    let is_plain = text.trim() == text && !text.contains(char::is_control);
    if is_plain && (1..=256).contains(&text.chars().count()) {
        return Ok(());
    }
    let advice =
        "Write it as the provider does, in up to 256 characters and with no space at its ends.";
    Err(Invalid::new(
        Reason::InvalidValue,
        format!("{} is not a group. {advice}", quoted(text)),
    ))
}

/// Accepts ASCII letters, digits and `punctuation`, with a letter or digit first. `what` names the
/// value in the error, as in "an id".
pub(crate) fn check_word(
    text: &str,
    what: &str,
    max_length: usize,
    punctuation: &str,
) -> Result<(), Invalid> {
    let is_valid = text.len() <= max_length
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
    if is_valid {
        return Ok(());
    }
    let advice = format!(
        "Use 1 to {max_length} ASCII letters, digits and any of {punctuation:?}, with a letter or digit first."
    );
    Err(Invalid::new(
        Reason::InvalidValue,
        format!("{} is not {what}. {advice}", quoted(text)),
    ))
}

impl ResourceId {
    /// The start of the ids that stand in for a config file's entries, which have none of their
    /// own. Such an id changes whenever an entry is added above its own.
    pub const PLACEHOLDER_PREFIX: &str = "file-";

    pub fn is_placeholder(&self) -> bool {
        self.as_str().starts_with(Self::PLACEHOLDER_PREFIX)
    }
}
