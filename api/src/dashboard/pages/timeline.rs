//! Draws when a link or a routing instance was up, down or unknown.

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    billing::Month,
    billing::availability::Period,
    now,
    resource::{Kind, Resource},
};
use trunkline_service::{Result, billing::availability};

use crate::dashboard::visit::Visit;

const LONGEST: Duration = Duration::from_secs(31 * 24 * 60 * 60);
const LISTED_OUTAGES: usize = 10;

pub async fn of(visit: &Visit, resource: &Resource) -> Result<Value> {
    let id = resource.id.as_str();
    // The end moves only once a minute, so that a live page is not sent again each second.
    let end = Time::from_timestamp((now().timestamp() / 60 + 1) * 60, 0).unwrap_or_default();
    let start = resource.created_at.max(end - LONGEST);
    let periods = availability::timeline(visit, resource.kind(), id, start..end).await?;
    let position = |time: Time| {
        100.0 * (time.clamp(start, end) - start).as_seconds_f64() / (end - start).as_seconds_f64()
    };
    let draw = |period: &Period| {
        let ended = Some(period.time.end).filter(|_| !period.lasts);
        let left = position(period.time.start);
        json!({
            "left": left, "width": position(ended.unwrap_or(end)) - left,
            "start": period.time.start, "end": ended, "cause": period.condition.cause,
        })
    };
    let (outages, up): (Vec<_>, Vec<_>) =
        periods.iter().partition(|it| it.condition.cause.is_some());
    let mut context = json!({
        "start": start,
        "up": Value::from_iter(up.into_iter().map(draw)),
        "outages": Value::from_iter(outages.into_iter().rev().map(draw)),
        "listed": LISTED_OUTAGES,
    });
    if resource.kind() == Kind::RoutingInstance {
        context["month"] =
            json!(availability::of_month(visit, id, &Month::of(now()).to_string()).await?);
    }
    Ok(context)
}
