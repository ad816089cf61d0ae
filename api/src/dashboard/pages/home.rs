//! The home page: what needs attention, then how operations have fared in the last hour.

use std::time::Duration;

use serde_json::json;
use trunkline_domain::access::Permission;
use trunkline_entities::{
    db::page::PageRequest,
    operations::Filter,
    reports::overview::{self, Pace},
};

use super::{attention, operations};
use crate::{
    dashboard::{
        Page,
        chart::{Chart, Series},
        visit::Visit,
    },
    http::Result,
};

const MINUTE: Duration = Duration::from_secs(60);

pub async fn show(visit: &Visit) -> Result<Page> {
    let folders = visit.folders("").await?;
    let few = PageRequest {
        size: 8,
        after: None,
    };
    let own = || Filter {
        folders: folders.clone(),
        ..Filter::default()
    };
    let (stuck, more_stuck) = operations::rows(
        visit,
        operations::in_state(visit, own(), "attention").await?,
        few,
    )
    .await?;
    let (recent, _) = operations::rows(visit, own(), few).await?;
    let mut notices = attention::of_tenants(visit, folders.as_deref()).await?;
    if visit.may(Permission::Inspect) {
        notices.splice(..0, attention::of_network(visit).await?);
    }

    let (hour, minutes) = overview::last_hour(visit.db(), folders.as_deref()).await?;
    let span = [hour.start, hour.start + 60 * MINUTE];
    let series = |value: fn(&Pace) -> f64| {
        minutes
            .iter()
            .map(|minute| (minute.start, value(minute)))
            .collect::<Series>()
    };
    let counts = [
        series(|minute| minute.ended as f64),
        series(|minute| minute.failed as f64),
    ];
    let latencies = [series(|minute| minute.slow), series(|minute| minute.median)];
    Ok(Page::new(
        "home.html",
        json!({
            // Staff have the maintenances themselves among their notices.
            "maintenance": if folders.is_some() { visit.read("/cic/v1/maintenanceNotices").await? } else { json!({}) },
            "stuck": stuck, "more_stuck": more_stuck.is_some(), "notices": notices, "recent": recent, "hour": hour,
            "throughput": Chart::bars(&counts, span, MINUTE.as_secs_f64()),
            "latency": Chart::bars(&latencies, span, MINUTE.as_secs_f64()),
        }),
    ))
}
