//! Reads and changes an organization's quotas.

use trunkline_domain::{Reason, access::Permission, quota::Measure};
use trunkline_entities::{
    Db,
    accounts::{audit::Event, organizations},
    resources::quotas::{self, Limits},
};
use trunkline_wire::admin::*;

use super::administration::{commit_audited, lock_organization};
use crate::{
    Context, Result,
    etag::{self, Tagged},
    request::{Parsed, typed},
    visible,
};

/// Returns the quotas of an organization that the caller may see, and how much of each is in use.
/// The entity tag covers only the limits.
pub async fn get(context: &Context, id: &str) -> Result<Tagged<Quotas>> {
    let organization = visible::organization(context, id).await?;
    let message = Quotas {
        limits: show_limits(&organization.limits)?,
        usage: show_limits(&highest_usage(context.db(), &organization).await?)?,
    };
    let etag = etag::of(context, &organization.limits)?;
    Ok(Tagged { message, etag })
}

/// Changes an organization's quotas, which needs `Provision` on it. No limit may go below what is
/// in use.
pub async fn update(context: &Context, id: &str, body: &Parsed<QuotaLimits>) -> Result<Quotas> {
    let (tx, organization) = lock_organization(context, id, Permission::Provision).await?;
    etag::require_unchanged(context, "set of quotas", &organization.limits)?;
    let given: Limits = typed(&body.value)?;
    let usage = highest_usage(&tx, &organization).await?;
    let mut faults = body.faults.clone();
    for (measure, limit) in &given {
        if !(0..=1_000_000).contains(limit) {
            faults.add(
                measure.as_str(),
                Reason::OutOfRange,
                format!("{limit} is out of range. Use 0 to 1000000."),
            );
        } else if *limit < usage[measure] {
            faults.add(
                measure.as_str(),
                Reason::ResourceInUse,
                format!("{0} are in use. Use {0} or more.", usage[measure]),
            );
        }
    }
    faults.into_result()?;
    quotas::set_limits(&tx, &organization.id, &given).await?;
    let before = show_limits(&organization.limits)?;
    let after = show_limits(&organization.limits.into_iter().chain(given).collect())?;
    let usage = show_limits(&usage)?;
    let event = Event::on_organization("quotas.Update", &organization.id);
    commit_audited(context, tx, event, Some(&before), Some(&after)).await?;
    Ok(Quotas {
        limits: after,
        usage,
    })
}

/// Returns, for each quota, the highest of the organization's counters that it limits.
async fn highest_usage(db: &impl Db, organization: &organizations::Organization) -> Result<Limits> {
    let mut usage = quotas::of_organization(db, &organization.id).await?;
    usage.extend(quotas::usage_without_counters(db, &organization.id).await?);
    let highest = |measure| {
        usage
            .iter()
            .filter(|(meter, _)| meter.measure == measure)
            .map(|(_, used)| *used)
            .max()
            .unwrap_or(0)
    };
    Ok(Measure::quotas()
        .map(|(measure, _)| (measure, highest(measure)))
        .collect())
}

fn show_limits(limits: &Limits) -> Result<QuotaLimits> {
    Ok(serde_json::from_value(serde_json::to_value(limits)?)?)
}
