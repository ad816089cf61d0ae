//! The home page: what needs attention, then how operations have fared in the last hour.

use std::time::Duration;

use serde_json::json;
use trunkline_service::{
    Result,
    overview::home::{self, Home},
};

use super::notices::with_links;
use crate::dashboard::{
    chart::{Chart, Series},
    page::Page,
    visit::Visit,
};

const MINUTE: Duration = Duration::from_secs(60);

pub async fn show(visit: &Visit) -> Result<Page> {
    let Home {
        notices,
        maintenances,
        stuck,
        recent,
        hour,
        minutes,
    } = home::get(visit).await?;
    let span = [hour.start, hour.start + 60 * MINUTE];
    let mut counts = [Series::new(), Series::new()];
    let mut latencies = [Series::new(), Series::new()];
    for minute in &minutes {
        counts[0].push((minute.start, minute.ended as f64));
        counts[1].push((minute.start, minute.failed as f64));
        latencies[0].push((minute.start, minute.p95));
        latencies[1].push((minute.start, minute.median));
    }
    Ok(Page::new(
        "home.html",
        json!({
            "maintenance": maintenances,
            "stuck": stuck.rows,
            "more_stuck": stuck.next.is_some(),
            "notices": with_links(&notices), "recent": recent, "hour": hour,
            "throughput": Chart::bars(&counts, span, MINUTE.as_secs_f64()),
            "latency": Chart::bars(&latencies, span, MINUTE.as_secs_f64()),
        }),
    ))
}
