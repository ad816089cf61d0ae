//! The page that shows one resource: its path through the network, its health, its settings and its
//! history.

use serde_json::{Value, json};
use trunkline_domain::{
    access::Permission,
    resource::{Kind, Status},
};
use trunkline_service::{
    Result,
    billing::activations,
    monitoring::{diagnosis, health, maintenance, resiliency},
    overview::resources,
    resources::{failover_tests, maintenances},
};
use trunkline_wire::{health::TrafficPoint, maintenance::NoticeQuery};

use crate::dashboard::{
    chart::{Chart, Series},
    forms,
    page::Page,
    visit::Visit,
};

pub async fn show(visit: &Visit, id: &str) -> Result<Page> {
    if let Some(gone) = resources::gone(visit, id).await? {
        return Ok(Page::new("gone.html", json!(gone)));
    }
    let detail = resources::detail(visit, id).await?;
    let resource = &detail.resource;
    let kind = resource.kind();
    let mut context = json!({
        "resource": detail.row,
        "paths": detail.paths,
        "related": detail.related,
        "related_count": detail.related_count,
        "names": detail.names,
        "broken_ports": detail.broken_ports,
        "history": detail.history,
        "may_audit": visit.caller().may(Permission::Administer, resource.target()),
        "forms": forms::to_act_on(visit, resource, detail.status, detail.is_attached),
    });
    if let Some(trunk) = resource
        .spec
        .trunk()
        .filter(|_| visit.may(Permission::Repair))
    {
        context["staff_notes"] = json!(trunk.staff_notes);
    }
    if resource.spec.trunk().is_some() || resource.spec.connection().is_some() {
        let health = health::get(visit, kind, id).await?;
        context["traffic"] = traffic_chart(&health.traffic);
        context["health"] = json!(health);
        if detail.status != Status::Creating {
            let diagnosis = if kind == Kind::Trunk {
                diagnosis::of_trunk(visit, id).await?
            } else {
                diagnosis::of_connection(visit, kind, id).await?
            };
            context["diagnosis"] = json!(diagnosis);
        }
        let in_folder = NoticeQuery {
            folder_id: resource.folder_id.to_string(),
        };
        let mut notices = maintenances::list_notices(visit, &in_folder).await?.notices;
        notices.retain(|notice| notice.resources.iter().any(|affected| affected.id == id));
        context["maintenances"] = json!(notices);
    }
    if resource.spec.connection().is_some() {
        context["failover_report"] = json!(failover_tests::find_report(visit, kind, id).await?);
    }
    if kind == Kind::RoutingInstance {
        context["resiliency"] = json!(resiliency::get(visit, id).await?);
    }
    if kind == Kind::RoutingInstance || context.get("health").is_some() {
        context["timeline"] = super::timeline::of(visit, resource).await?;
    }
    if kind == Kind::Maintenance {
        context["impact"] = json!(maintenances::impact(visit, id).await?);
        context["overlaps"] = json!(maintenances::get(visit, id).await?.message.overlaps);
        context["comparison"] = json!(maintenance::find_comparison(visit, id).await?);
        if resource.spec.maintenance().is_some_and(|work| work.drained) {
            context["readiness"] = json!(maintenance::readiness(visit, id).await?);
        }
    }
    if kind == Kind::Trunk {
        context["activation"] = json!(activations::get(visit, id).await?);
    }
    Ok(Page::new("resource.html", context))
}

/// Returns the chart of a link's traffic and its last reading, or null if there are fewer than two
/// readings.
fn traffic_chart(points: &[TrafficPoint]) -> Value {
    let [first, .., last] = points else {
        return Value::Null;
    };
    let series = |rate: fn(&TrafficPoint) -> f64| {
        points
            .iter()
            .map(|point| (point.time, rate(point)))
            .collect::<Series>()
    };
    let rates = [
        series(|point| point.traffic.to_cloud_bits_per_second),
        series(|point| point.traffic.from_cloud_bits_per_second),
    ];
    let mut intervals: Vec<_> = points
        .windows(2)
        .map(|pair| (pair[1].time - pair[0].time).as_seconds_f64())
        .collect();
    intervals.sort_by(f64::total_cmp);
    let median_interval = intervals[intervals.len() / 2];
    let chart = Chart::lines(&rates, [first.time, last.time], 2.5 * median_interval);
    json!({"chart": chart, "last": last.traffic})
}
