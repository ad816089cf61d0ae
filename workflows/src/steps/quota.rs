//! `quota`: reserves what the change adds. What it drops is given back in `finish`.

use trunkline_domain::{
    Reason, Refusal,
    quota::{Measure, Meter, Usage},
    resource::{Change, Footprint},
};
use trunkline_entities::{Result, resources::quotas};

use crate::engine::Step;

pub async fn reserve(step: &mut Step, change: &mut Change) -> Result<()> {
    for (meter, amount) in wanted(&change.gained()) {
        let (used, limit) =
            quotas::reserve_of(&step.tx, &change.resource().organization_id, &meter, amount)
                .await?;
        if used > limit {
            return Err(exceeded(&meter, limit, used - amount, amount).into());
        }
    }
    Ok(())
}

pub async fn release(step: &mut Step, change: &mut Change) -> Result<()> {
    quotas::release(&step.tx, &wanted(&change.gained())).await
}

pub fn exceeded(meter: &Meter, limit: i64, used: i64, amount: i64) -> Refusal {
    let figures = format!("the limit is {limit}, {used} are in use, and this needs {amount} more");
    let message = format!(
        "Quota {} on {}: {figures}. Delete some, or ask support to raise it.",
        meter.measure, meter.scope
    );
    Refusal::new(Reason::QuotaExceeded, message)
}

/// A joint's capacity is `schedule_port`'s to reserve.
pub fn wanted(gained: &Footprint) -> Usage {
    let mut usage = gained.usage.clone();
    usage.retain(|meter, _| meter.measure != Measure::JointMbps);
    usage
}
