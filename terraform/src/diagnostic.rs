//! The errors and warnings that Terraform shows, each beside the attribute that it concerns.

use trunkline_client::Error;
use trunkline_domain::{Reason, cut_notice};

use crate::schema::snake_case;

pub type Result<T> = std::result::Result<T, Vec<Diagnostic>>;

#[derive(Clone, Debug, Default)]
pub struct Diagnostic {
    pub is_warning: bool,
    pub summary: String,
    pub detail: String,
    /// A path such as `ipv4_static_routes[0].prefix`. It is empty for the resource as a whole.
    pub attribute: String,
    /// Why the API refused, if it did.
    pub reason: Option<Reason>,
}

impl Diagnostic {
    pub fn error(summary: &str, detail: impl Into<String>) -> Self {
        Self {
            summary: summary.to_owned(),
            detail: detail.into(),
            ..Self::default()
        }
    }

    pub fn warning(summary: &str, detail: impl Into<String>) -> Self {
        Self {
            is_warning: true,
            ..Self::error(summary, detail)
        }
    }

    pub fn at(self, attribute: &str) -> Self {
        Self {
            attribute: attribute.to_owned(),
            ..self
        }
    }

    /// Converts the API's error, with one diagnostic for each faulty field.
    pub fn from_api(error: Error) -> Vec<Self> {
        let Error::Refused(status) = &error else {
            return Self::error("Cannot call Trunkline", error.to_string()).into();
        };
        let refusal = |reason: Option<Reason>, detail: String| {
            let summary = match reason {
                Some(reason) => format!("Trunkline refuses this ({reason})"),
                None => "Trunkline refuses this".to_owned(),
            };
            Self {
                reason,
                ..Self::error(&summary, detail)
            }
        };
        let mut faults = status.faults();
        if faults.is_empty() {
            return refusal(status.reason(), status.message.clone()).into();
        }
        // As a diagnostic of its own, the notice would stop a plan that lets all these faults pass.
        if let Some((notice, last)) = cut_notice(&faults).zip(faults.last_mut()) {
            last.description += &format!(" {notice}");
        }
        let of_fault = |fault: trunkline_domain::Fault| {
            // A label's key follows in quotes, and must keep its letters.
            let (field, key) = match fault.field.find("[\"") {
                Some(position) => fault.field.split_at(position),
                None => (fault.field.as_str(), ""),
            };
            refusal(Some(fault.reason), fault.description).at(&(snake_case(field) + key))
        };
        faults.into_iter().map(of_fault).collect()
    }
}

impl From<Diagnostic> for Vec<Diagnostic> {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic]
    }
}

/// Whether the API refused for this reason.
pub fn has_reason(diagnostics: &[Diagnostic], reason: Reason) -> bool {
    diagnostics.iter().any(|it| it.reason == Some(reason))
}

#[cfg(test)]
mod tests {
    use trunkline_domain::Faults;

    use super::*;

    #[test]
    fn the_last_diagnostic_of_a_cut_list_says_so() {
        let mut faults = Faults::default();
        for index in 0..300 {
            faults.missing(&format!("ipv4StaticRoutes[{index}].prefix"), "a prefix");
        }
        let refusal = faults.into_result().unwrap_err();
        let diagnostics = Diagnostic::from_api(Error::Refused((&refusal).into()));
        assert_eq!(diagnostics.len(), 200);
        assert!(diagnostics[199].detail.ends_with("so there may be more."));
    }
}
