//! The pages that show staff how full the network is, and that empty a device.

use poem::http::Method;
use serde_json::json;
use trunkline_domain::id::DeviceName;
use trunkline_service::{Result, clusters::capacity, request::parse_id};

use crate::dashboard::{
    page::Page,
    params::Params,
    visit::{Guards, Visit},
};

pub async fn show(visit: &Visit) -> Result<Page> {
    Ok(Page::new(
        "capacity.html",
        json!(capacity::get(visit).await?),
    ))
}

/// Shows what an evacuation would do.
pub async fn plan_evacuation(visit: &Visit, device: &str) -> Result<Page> {
    call_evacuate(visit, device, &visit.query, true).await
}

pub async fn evacuate(visit: &Visit, device: &str, form: &Params) -> Result<Page> {
    call_evacuate(visit, device, form, false).await
}

async fn call_evacuate(
    visit: &Visit,
    device: &str,
    params: &Params,
    is_plan: bool,
) -> Result<Page> {
    let device: DeviceName = parse_id("device", device)?;
    let holds_ports = !params.get("makeBeforeBreak").is_empty();
    let address = format!("/inventory/v1/devices/{device}:evacuate?validateOnly={is_plan}");
    let body = json!({"makeBeforeBreak": holds_ports});
    let reply = visit
        .send(Method::POST, &address, &body, Guards::default())
        .await?;
    let context = json!({"device": device, "is_plan": is_plan, "holds_ports": holds_ports, "moves": reply["moves"]});
    Ok(Page::new("evacuation.html", context))
}
