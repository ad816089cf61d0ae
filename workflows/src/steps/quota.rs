//! The `quota` step, which reserves the usage that a change adds. The `finish` step gives back the
//! usage that a change drops.

use trunkline_domain::{
    Reason, Refusal,
    quota::{Measure, Meter, Usage},
    resource::{Change, Footprint, Kind},
};
use trunkline_entities::{Result, resources::quotas};

use crate::engine::{Batch, Step};

pub async fn reserve(batch: Batch<'_, Change>) -> Result<()> {
    let changes = batch.members.iter().map(|(_, change)| change);
    let wanted = sum(changes.map(|change| wanted(&change.gained())));
    if wanted.is_empty() {
        return Ok(());
    }
    let (_, first) = &batch.members[0];
    let organization = &first.resource().organization_id;
    let (usage, limits) = quotas::reserve_all(&batch.tx, organization, &wanted).await?;
    for (meter, amount) in wanted {
        let used = usage[&meter];
        let limit = limits[&meter.measure];
        if used > limit {
            return Err(exceeded(&meter, limit, used - amount, amount).into());
        }
    }
    Ok(())
}

pub fn sum(usages: impl Iterator<Item = Usage>) -> Usage {
    let mut sum = Usage::new();
    for (meter, amount) in usages.flatten() {
        *sum.entry(meter).or_default() += amount;
    }
    sum
}

pub async fn release(step: &mut Step, change: &mut Change) -> Result<()> {
    quotas::release(&step.tx, &wanted(&change.gained())).await
}

pub fn exceeded(meter: &Meter, limit: i64, used: i64, amount: i64) -> Refusal {
    let verb = if used == 1 { "is" } else { "are" };
    let counts =
        format!("the limit is {limit}, {used} {verb} in use, and this needs {amount} more");
    let scope = match Kind::of_id(&meter.scope) {
        Some(kind) => format!("{} {}", kind.noun(), meter.scope),
        None => "your organization".to_owned(),
    };
    let message = format!(
        "Quota {} on {scope}: {counts}. Delete some, or ask support to raise it.",
        meter.measure
    );
    Refusal::new(Reason::QuotaExceeded, message)
}

/// Returns the usage that this step reserves. It leaves out a joint's capacity, which
/// `schedule_port` reserves.
pub fn wanted(gained: &Footprint) -> Usage {
    let mut usage = gained.usage.clone();
    usage.retain(|meter, _| meter.measure != Measure::JointMbps);
    usage
}
