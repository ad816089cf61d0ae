//! A switch's ports, and the marks that keep them from being handed out.

use poem_openapi::{OpenApi, param::Path};
use serde_json::json;
use trunkline_domain::{
    Reason,
    access::Permission,
    inventory::{Port, PortPattern},
    label::Description,
    pool::{Pool, PoolKind, PoolState, PortMark, port_name},
};
use trunkline_entities::{
    accounts::audit::{self, Event},
    clusters,
    resources::{pools, port_marks},
};
use trunkline_wire::inventory::{MarkOnPort, MarkPortsRequest, PortList, PortStatus};

use crate::{
    Tag,
    http::{self, Body, Call, Json, Reply, found},
};

pub struct Ports;

#[OpenApi(prefix_path = "/inventory/v1", tag = "Tag::Inventory")]
impl Ports {
    /// List a switch's ports, with their holders and marks
    #[oai(
        path = "/devices/:id/ports",
        method = "get",
        operation_id = "listPorts"
    )]
    async fn list(&self, call: Call, id: Path<String>) -> Reply<PortList> {
        call.require(Permission::Inspect)?;
        list(&call, &id).await
    }

    /// Keep ports from being handed out
    ///
    /// A trunk that has one keeps it. Staff may still pin a RESERVED port.
    #[oai(
        path = "/devices/:id/_verb/markPorts",
        method = "post",
        operation_id = "markPorts"
    )]
    async fn mark(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<MarkPortsRequest>,
    ) -> Reply<PortList> {
        change(&call, &id, &body, true).await
    }

    /// Clear a mark
    ///
    /// Clearing CABLED confirms that the last tenant's fibre is gone.
    #[oai(
        path = "/devices/:id/_verb/unmarkPorts",
        method = "post",
        operation_id = "unmarkPorts"
    )]
    async fn unmark(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<MarkPortsRequest>,
    ) -> Reply<PortList> {
        change(&call, &id, &body, false).await
    }
}

async fn list(call: &Call, id: &str) -> Reply<PortList> {
    let inventory = call.store().require_inventory(call.db()).await?;
    let (cluster, switch) = found("device", id, inventory.device(&http::id("device", id)?))?;
    let taken = pools::in_pool(call.db(), &Pool::of_cluster(PoolKind::Port, &cluster.id)).await?;
    let marks = port_marks::all(call.db()).await?;
    let show = |port: &Port| {
        let name = port_name(&switch.name, &port.name);
        let taken = taken.iter().find(|taken| taken.value.value == name);
        let marks = marks.iter().filter(|it| it.port == name);
        let state = taken.map_or(PoolState::Free, |taken| taken.state).as_str();
        PortStatus {
            name: port.name.to_string(),
            transceiver: port.transceiver.to_string(),
            state: if inventory.joint(&switch.name, &port.name).is_some() {
                "PARTNER"
            } else {
                state
            }
            .to_owned(),
            trunk_connection_id: taken
                .map(|taken| taken.resource.to_string())
                .unwrap_or_default(),
            marks: marks
                .map(|it| MarkOnPort {
                    mark: it.mark.to_string(),
                    note: it.note.clone(),
                    since: Some(it.since),
                    organization_id: it
                        .organization
                        .as_ref()
                        .map(ToString::to_string)
                        .unwrap_or_default(),
                })
                .collect(),
        }
    };
    Ok(Json(PortList {
        ports: switch.ports.iter().map(show).collect(),
    }))
}

async fn change(
    call: &Call,
    id: &str,
    body: &Body<MarkPortsRequest>,
    set: bool,
) -> Reply<PortList> {
    call.require(Permission::Repair)?;
    let inventory = call.store().require_inventory(call.db()).await?;
    let (request, mut faults) = body.parts()?;
    let (cluster, switch) = found("device", id, inventory.device(&http::id("device", id)?))?;
    if request.names.is_empty() {
        faults.missing("names", "at least one port");
    }
    let patterns: Vec<PortPattern> = request
        .names
        .iter()
        .filter_map(|text| faults.parse("names", text))
        .collect();
    let ports = || patterns.iter().flat_map(PortPattern::names);
    if let Some(stranger) = ports().find(|port| switch.port(port).is_none()) {
        faults.add(
            "names",
            Reason::UnknownReference,
            format!(
                "{} has no port {stranger}. List its ports first.",
                switch.name
            ),
        );
    }
    let mark: Option<PortMark> =
        faults.require("mark", &request.mark, "RESERVED, BROKEN or CABLED");
    let note: Option<Description> = faults.parse("note", &request.note);
    let (mark, note) = faults.finish(mark.zip(note))?;
    let names: Vec<_> = ports().map(|port| port_name(&switch.name, port)).collect();

    // Under the lock that ports are handed out under.
    let tx = call.store().begin().await?;
    clusters::lock(&tx, &cluster.id).await?;
    let marked = json!({"ports": names, "mark": mark, "note": note});
    let event = if set {
        port_marks::set(&tx, &names, mark, note.as_str()).await?;
        Event::new("port.Mark", &switch.name).changing(None, Some(marked))
    } else {
        port_marks::clear(&tx, &names, mark).await?;
        Event::new("port.Unmark", &switch.name).changing(Some(marked), None)
    };
    audit::record(&tx, &call.caller.subject, event?).await?;
    tx.commit().await?;
    list(call, id).await
}
