//! The `quota` step, which reserves the usage that a change adds. The `finish` step gives back the
//! usage that a change drops.

use trunkline_domain::{
    Reason, Refusal,
    quota::{Measure, Meter, Usage},
    resource::{Change, Footprint, Kind},
};
use trunkline_entities::{Result, resources::quotas};

use crate::engine::Step;

pub async fn reserve(step: &mut Step, change: &mut Change) -> Result<()> {
    for (meter, amount) in wanted(&change.gained()) {
        let (used, limit) = quotas::reserve_and_get_limit(
            &step.tx,
            &change.resource().organization_id,
            &meter,
            amount,
        )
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
