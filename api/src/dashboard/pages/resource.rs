//! One resource: its path through the network, its health, its settings and its history.

use serde_json::{Value, json};
use trunkline_domain::resource::{Kind, Status};
use trunkline_service::{
    Result, billing,
    monitoring::{diagnosis, health},
    overview::resources,
    resources::maintenances,
};
use trunkline_wire::{health::TrafficPoint, maintenance::NoticeQuery};

use crate::dashboard::{
    Page,
    chart::{Chart, Series},
    forms,
    visit::Visit,
};

pub async fn show(visit: &Visit, id: &str) -> Result<Page> {
    let detail = resources::detail(visit, id).await?;
    let resource = &detail.resource;
    let kind = resource.kind();
    let mut context = json!({
        "resource": detail.row,
        "paths": detail.paths,
        "related": detail.related,
        "related_count": detail.related_count,
        "history": detail.history,
        "forms": forms::to_act_on(visit, resource, detail.status, detail.is_attached),
    });
    if resource.spec.trunk().is_some() || resource.spec.connection().is_some() {
        let health = health::get(visit, kind, id).await?;
        context["traffic"] = traffic(&health.traffic);
        context["health"] = json!(health);
        if detail.status != Status::Creating {
            let diagnosis = if kind == Kind::Trunk {
                diagnosis::trunk(visit, id).await?
            } else {
                diagnosis::connection(visit, kind, id).await?
            };
            context["diagnosis"] = json!(diagnosis);
        }
        let in_folder = NoticeQuery {
            folder_id: resource.folder_id.to_string(),
        };
        let mut notices = maintenances::notices(visit, &in_folder).await?.notices;
        notices.retain(|notice| notice.resources.iter().any(|affected| affected.id == id));
        context["maintenances"] = json!(notices);
    }
    if kind == Kind::Maintenance {
        context["impact"] = json!(maintenances::impact(visit, id).await?);
    }
    if kind == Kind::Trunk {
        context["activation"] = json!(billing::activation(visit, id).await?);
    }
    Ok(Page::new("resource.html", context))
}

fn traffic(points: &[TrafficPoint]) -> Value {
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
    let mut steps: Vec<_> = points
        .windows(2)
        .map(|pair| (pair[1].time - pair[0].time).as_seconds_f64())
        .collect();
    steps.sort_by(f64::total_cmp);
    json!({"chart": Chart::lines(&rates, [first.time, last.time], 2.5 * steps[steps.len() / 2]), "last": last.traffic})
}
