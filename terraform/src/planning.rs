//! Plans the change of one resource, and asks the API whether it would be accepted.

use trunkline_domain::{Code, Reason};

use crate::{
    api::Api,
    diagnostic::Diagnostic,
    resources::{Change, ResourceType},
    state::{self, is_within},
    value::Value,
};

#[derive(Default)]
pub struct Plan {
    pub state: Value,
    /// The changed attributes for which the API has no change in place.
    pub replacing: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The resource that a replacement destroys.
#[derive(Clone, Copy, PartialEq)]
pub enum Predecessor {
    Protected,
    Unprotected,
}

impl Predecessor {
    pub fn of(prior: &Value) -> Self {
        if prior["deletion_protection"] == Value::Flag(true) {
            Self::Protected
        } else {
            Self::Unprotected
        }
    }
}

/// `prior` is null for a new resource, and `config` is null for one that is to be destroyed. There
/// is no API while the provider's own settings are unknown.
pub async fn plan(
    resource: &dyn ResourceType,
    api: Option<&Api>,
    prior: &Value,
    config: &Value,
    predecessor: Option<Predecessor>,
) -> Plan {
    let destroyed = predecessor.or(config.is_null().then(|| Predecessor::of(prior)));
    if destroyed == Some(Predecessor::Protected) {
        // The API would refuse too, but only after Terraform had destroyed all that depends on it.
        let detail = "This plan would delete it. Apply `deletion_protection = false` first.";
        let refusal = Diagnostic::error("The resource is protected", detail);
        return Plan {
            diagnostics: refusal.at("deletion_protection").into(),
            ..Plan::default()
        };
    }
    if config.is_null() {
        return Plan::default();
    }
    let mut plan = Plan {
        state: state::plan(resource.schema(), prior, config),
        ..Plan::default()
    };
    if !prior.is_null() {
        plan.replacing = resource.replacing(prior, &plan.state);
        if !plan.replacing.is_empty() {
            // Terraform plans the successor in a call of its own.
            return plan;
        }
        plan.diagnostics = resource.plan_update(prior, &mut plan.state);
    }
    if let Some(api) = api {
        let change = Change {
            prior,
            planned: &plan.state,
            config,
        };
        let refusals = try_orders(resource, api, change, predecessor.is_some()).await;
        plan.diagnostics.extend(as_configured(config, refusals));
    }
    plan
}

/// Points the diagnostics at an attribute's write-only form, where the configuration uses that.
pub fn as_configured(config: &Value, mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    for diagnostic in &mut diagnostics {
        let write_only = format!("{}_wo", diagnostic.attribute);
        if !config.at(&write_only).is_null() {
            diagnostic.attribute = write_only;
        }
    }
    diagnostics
}

/// Returns what `validateOnly` finds in the orders of a change.
async fn try_orders(
    resource: &dyn ResourceType,
    api: &Api,
    change: Change<'_>,
    is_successor: bool,
) -> Vec<Diagnostic> {
    // An order can be checked without the ids that it refers to. Any other unknown value could
    // decide whether its neighbours are right.
    let unknown = state::unknown_paths(change.config, "");
    if !unknown.iter().all(|path| path.ends_with("_id")) {
        return Vec::new();
    }
    let is_certain = |refusal: &Diagnostic| {
        let path = &refusal.attribute;
        unknown.is_empty() || !path.is_empty() && !unknown.iter().any(|it| is_within(it, path))
    };
    let orders = match resource.orders(change) {
        Ok(orders) => orders,
        Err(faults) => return faults.into_iter().filter(is_certain).collect(),
    };
    let mut diagnostics = Vec::new();
    for (position, order) in orders.iter().enumerate() {
        let refusals = api.dry_run(order).await.err().into_iter().flatten();
        for refusal in refusals.filter(is_certain) {
            match refusal.reason {
                // The apply waits for its turn, often behind its own orders.
                Some(Reason::ResourceBusy) => {}
                // A trunk's ports and its capacity change in two orders, and the first makes room
                // for the second.
                Some(Reason::CapacityExceedsPort) if position > 0 => {}
                // Only a create that resumes a killed one can get past an accepted offer. A
                // replacement would delete the trunk, and then fail.
                Some(Reason::OfferClosed) if is_successor => diagnostics.push(refusal),
                _ => diagnostics.push(for_plan(refusal)),
            }
        }
    }
    diagnostics
}

/// Makes a warning of a refusal that the plan's other changes, or another token, may still cure.
fn for_plan(refusal: Diagnostic) -> Diagnostic {
    let note = match refusal.reason {
        None => "The change could not be checked.",
        Some(Reason::NameTaken) => {
            "If an interrupted apply made it from this same configuration, the apply takes it over. \
             Otherwise the apply fails, unless it frees the name first."
        }
        Some(Reason::PermissionDenied) => "The apply fails if it uses the same token.",
        Some(Reason::PrefixConflict) => MAY_BE_CURED,
        // A connection's limit is held to its trunk's capacity, which the same plan may raise.
        Some(_) if refusal.attribute == "bandwidth_limit_mbps" => MAY_BE_CURED,
        Some(reason) if matches!(reason.code(), Code::InvalidArgument | Code::NotFound) => {
            return refusal;
        }
        Some(_) => MAY_BE_CURED,
    };
    Diagnostic {
        is_warning: true,
        detail: format!("{}\n\n{note}", refusal.detail),
        ..refusal
    }
}

const MAY_BE_CURED: &str =
    "The apply fails here, unless one of its earlier changes removes the cause.";
