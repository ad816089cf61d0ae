//! One resource: its path through the network, its health, its settings and its history.

use serde_json::{Value, json};
use trunkline_domain::resource::{Kind, Status};
use trunkline_entities::{db::page::PageRequest, operations::Filter, resources};
use trunkline_wire::health::{Health, TrafficPoint};

use super::{operations, path, resources::rows};
use crate::{
    dashboard::{
        Page,
        chart::{Chart, Series},
        forms,
        visit::{Visit, route},
    },
    http::Result,
};

const MOST_RELATED: usize = 20;

pub async fn show(visit: &Visit, id: &str) -> Result<Page> {
    let stored = visit.resource(id).await?;
    let resource = &stored.resource;
    let address = route(&stored.resource);
    let (related, related_count) = resources::first_neighbours(
        visit.db(),
        &resource.id,
        visit.folders("").await?,
        MOST_RELATED,
    )
    .await?;
    let attached = resources::routing_instance_of(visit.db(), &resource.id)
        .await?
        .is_some();
    let history = Filter {
        resource: Some(id),
        ..Filter::default()
    };

    let mut context = json!({
        "resource": rows(visit, std::slice::from_ref(&stored)).await?.pop(),
        "paths": path::through(visit, resource, &related).await?,
        "related": rows(visit, &related).await?,
        "related_count": related_count,
        "history": operations::rows(visit, history, PageRequest { size: 10, after: None }).await?.0,
        "forms": forms::to_act_on(visit, &stored, attached),
    });
    if resource.spec.trunk().is_some() || resource.spec.connection().is_some() {
        let health: Health =
            serde_json::from_value(visit.read(&format!("{address}/health")).await?)?;
        context["traffic"] = traffic(&health.traffic);
        context["health"] = json!(health);
        if stored.status != Status::Creating {
            context["diagnosis"] = visit.post(&format!("{address}:diagnose")).await?;
        }
        let mut notices = visit
            .read(&format!(
                "/cic/v1/maintenanceNotices?folderId={}",
                resource.folder_id
            ))
            .await?;
        let hits_it = |notice: &&mut Value| {
            notice["resources"]
                .as_array()
                .is_some_and(|hit| hit.iter().any(|it| it["id"] == id))
        };
        context["maintenances"] = notices["notices"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter(hits_it)
            .map(Value::take)
            .collect();
    }
    if resource.kind() == Kind::Maintenance {
        context["impact"] = visit.read(&format!("{address}/impact")).await?;
    }
    if resource.kind() == Kind::Trunk {
        context["activation"] = visit.read(&format!("{address}/activation")).await?;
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
