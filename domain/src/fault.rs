//! What is wrong with a request. A refusal names every faulty field at once, and says for each what
//! would be right.

use std::{fmt::Display, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Code, Reason, listed, quoted};

/// Why one value is refused, before it is known which field held it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{description}")]
pub struct Invalid {
    pub reason: Reason,
    pub description: String,
}

/// What is wrong with one field of a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub field: String,
    pub reason: Reason,
    pub description: String,
    /// Where the field is in a file that was sent. Both count from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

/// Collects faults. A field keeps only its first fault, so later checks may safely run on a
/// placeholder for a value that was refused.
#[derive(Clone, Debug, Default)]
pub struct Faults(Vec<Fault>);

/// An error that is meant for the caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub reason: Reason,
    pub message: String,
    pub faults: Vec<Fault>,
}

impl Invalid {
    pub fn new(reason: Reason, description: impl Into<String>) -> Self {
        Self {
            reason,
            description: description.into(),
        }
    }

    pub fn not_one_of<T: Display>(
        text: &str,
        what: &str,
        known: impl IntoIterator<Item = T>,
    ) -> Self {
        Self::new(
            Reason::InvalidValue,
            format!(
                "{} is not {what}. Use one of: {}.",
                quoted(text),
                listed(known)
            ),
        )
    }
}

impl Faults {
    /// Limits the size of the reply to a huge body that is wrong throughout.
    const MAX_FAULTS: usize = 200;

    /// Records a fault, unless the field or one that contains it has a fault already.
    pub fn add(
        &mut self,
        field: impl Into<String>,
        reason: Reason,
        description: impl Into<String>,
    ) {
        self.add_with(field, reason, || description.into());
    }

    /// Like `add`, for a description that takes a search. It is written only if the fault is
    /// recorded.
    pub fn add_with(
        &mut self,
        field: impl Into<String>,
        reason: Reason,
        describe: impl FnOnce() -> String,
    ) {
        let field = field.into();
        if self.0.len() < Self::MAX_FAULTS && !self.covers(&field) {
            self.0.push(Fault {
                field,
                reason,
                description: describe(),
                line: None,
                column: None,
            });
        }
    }

    /// Returns the value, or records its fault and returns `None`.
    pub fn check<T>(&mut self, field: &str, value: Result<T, Invalid>) -> Option<T> {
        value
            .map_err(|invalid| self.add(field, invalid.reason, invalid.description))
            .ok()
    }

    pub fn parse<T: FromStr<Err = Invalid>>(&mut self, field: &str, text: &str) -> Option<T> {
        self.check(field, text.parse())
    }

    /// Like `parse`, for a field that may not be left out. `what` completes "Give …".
    pub fn require<T: FromStr<Err = Invalid>>(
        &mut self,
        field: &str,
        text: &str,
        what: &str,
    ) -> Option<T> {
        if text.is_empty() {
            self.missing(field, what);
            return None;
        }
        self.parse(field, text)
    }

    /// Records that a required field was left out. `what` completes "Give …".
    pub fn missing(&mut self, field: &str, what: &str) {
        self.add(
            field,
            Reason::FieldRequired,
            format!("This field is required. Give {what}."),
        );
    }

    /// Whether the field, or one that contains it, has a fault.
    pub fn covers(&self, field: &str) -> bool {
        self.0.iter().any(|fault| contains(&fault.field, field))
    }

    /// Whether the field, or any part of it, has a fault.
    pub fn within(&self, field: &str) -> bool {
        self.0.iter().any(|fault| contains(field, &fault.field))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a refusal if there is any fault. Faults of bad input come first, because the others
    /// may follow from them.
    pub fn into_result(mut self) -> Result<(), Refusal> {
        self.0
            .sort_by_key(|fault| fault.reason.code() != Code::InvalidArgument);
        let Some(first) = self.0.first() else {
            return Ok(());
        };
        let mut message = format!("{}: {}", first.field, first.description);
        if self.0.len() > 1 {
            message += &format!(
                " Also at fault: {}.",
                listed(self.0[1..].iter().map(|fault| &fault.field))
            );
        }
        if let Some(notice) = cut_notice(&self.0) {
            message += &format!(" {notice}");
        }
        Err(Refusal {
            reason: first.reason,
            message,
            faults: self.0,
        })
    }

    /// Ends the parsing of a request, and returns `value` if there is no fault. `value` may be
    /// `None` only if a fault was recorded.
    pub fn finish<T>(self, value: Option<T>) -> Result<T, Refusal> {
        self.into_result()?;
        value.ok_or_else(|| {
            Refusal::new(
                Reason::Internal,
                "A value was refused without a fault being noted.",
            )
        })
    }
}

impl IntoIterator for Faults {
    type Item = Fault;
    type IntoIter = std::vec::IntoIter<Fault>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Refusal {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            faults: Vec::new(),
        }
    }

    /// A refusal with a single faulty field.
    pub fn field(field: &str, reason: Reason, description: impl Into<String>) -> Self {
        let fault = Fault {
            field: field.to_owned(),
            reason,
            description: description.into(),
            line: None,
            column: None,
        };
        Self {
            reason,
            message: format!("{field}: {}", fault.description),
            faults: vec![fault],
        }
    }

    /// The message is the same whether the thing does not exist or the caller may not see it.
    pub fn not_found(what: &str, id: &str) -> Self {
        Self::new(
            Reason::NotFound,
            format!(
                "There is no {what} {}. Check the id and your access.",
                quoted(id)
            ),
        )
    }
}

/// Returns the sentence that must follow a list of faults, if the list may have been cut.
pub fn cut_notice(faults: &[Fault]) -> Option<String> {
    let limit = Faults::MAX_FAULTS;
    (faults.len() >= limit)
        .then(|| format!("The list stops at {limit} errors, so there may be more."))
}

/// Whether the field path `inner` is `outer` or lies inside it.
fn contains(outer: &str, inner: &str) -> bool {
    inner
        .strip_prefix(outer)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_keeps_its_first_fault_and_bad_input_leads() {
        let mut faults = Faults::default();
        faults.add("name", Reason::NameTaken, "Taken.");
        faults.add("peering", Reason::WrongType, "Give an object.");
        faults.add(
            "peering.peerIp",
            Reason::FieldRequired,
            "Follows from the above.",
        );
        faults.add("peeringKey", Reason::UnknownField, "Another field.");
        let refusal = faults.into_result().unwrap_err();
        assert_eq!(refusal.reason, Reason::WrongType);
        assert_eq!(
            refusal.message,
            "peering: Give an object. Also at fault: peeringKey, name."
        );
    }

    #[test]
    fn a_list_that_is_cut_says_so() {
        let refusal_with = |count: usize| {
            let mut faults = Faults::default();
            for index in 0..count {
                faults.missing(&format!("items[{index}]"), "an item");
            }
            faults.into_result().unwrap_err()
        };
        assert!(refusal_with(199).message.ends_with("and 178 more."));
        let cut = refusal_with(300);
        let notice = format!(
            "stops at {} errors, so there may be more.",
            cut.faults.len()
        );
        assert!(cut.message.ends_with(&notice), "{}", cut.message);
    }
}
