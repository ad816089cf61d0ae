//! Monapp's routes.

use std::time::Duration;

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Reason, Refusal,
    access::Permission,
    billing::ActivationReason,
    id::{DeviceName, ResourceId},
    inventory::DeviceRole,
    resource::{Kind, Status},
    telemetry::Watchlist,
};
use trunkline_entities::{
    accounts::audit::{self, Event},
    billing::activations,
    monitoring::readings,
    resources,
};
use trunkline_wire::{billing::Activation, monapp::*, query::Waiting, resource::Empty};

use crate::{
    Tag,
    http::{self, Body, Call, Json, Reply, Result, found},
    rest::{billing::activation_of, looks},
};

pub struct Monapps;

#[OpenApi(prefix_path = "/monapp/v1", tag = "Tag::Monapp")]
impl Monapps {
    /// List the devices to read
    #[oai(
        path = "/devices",
        method = "get",
        operation_id = "listMonitoredDevices"
    )]
    async fn devices(&self, call: Call) -> Reply<MonitoredDevices> {
        call.require(Permission::Inspect)?;
        let inventory = call.store().inventory(call.db()).await?;
        let devices = inventory
            .iter()
            .flat_map(|inventory| inventory.clusters())
            .flat_map(|cluster| &cluster.devices);
        Ok(Json(MonitoredDevices {
            device_names: devices.map(|device| device.name.clone()).collect(),
        }))
    }

    /// Get the links to read on a device
    #[oai(path = "/devices/:id", method = "get", operation_id = "getWatchlist")]
    async fn watchlist(&self, call: Call, id: Path<String>) -> Reply<Watchlist> {
        call.require(Permission::Monitor)?;
        let inventory = call.store().require_inventory(call.db()).await?;
        let (cluster, device) = found("device", &id, inventory.device(&http::id("device", &id)?))?;
        let carried = resources::on_cluster(
            call.db(),
            &cluster.id,
            device.role == DeviceRole::Edge,
            None,
        )
        .await?;
        let carried = resources::by_id(carried);
        let mut list = Watchlist::new(cluster, device, &carried);
        let is_private = |id: &ResourceId| carried[id].kind() == Kind::PrivateConnection;
        let private: Vec<_> = list
            .links
            .iter()
            .map(|link| &link.id)
            .filter(|id| is_private(id))
            .collect();
        let attached = resources::attached(call.db(), private).await?;
        for link in &mut list.links {
            link.is_detached = is_private(&link.id) && !attached.contains(&link.id);
        }
        Ok(Json(list))
    }

    /// Take or renew the right to speak for a device
    #[oai(
        path = "/devices/:id/_verb/lease",
        method = "post",
        operation_id = "leaseDevice"
    )]
    async fn lease(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ReaderLeaseRequest>,
    ) -> Reply<ReaderLease> {
        let device = monitored(&call, &id).await?;
        let request = body.strict()?;
        if !(1..=86_400_000).contains(&request.duration_ms) {
            return Err(
                Refusal::field("durationMs", Reason::OutOfRange, "Use 1 to 86400000.").into(),
            );
        }
        let duration = Duration::from_millis(request.duration_ms.unsigned_abs());
        Ok(Json(ReaderLease {
            held: readings::lease(call.db(), &device, &request.monapp_id, duration).await?,
        }))
    }

    /// Report a device's readings
    ///
    /// Without the lease, or sent again, it changes nothing.
    #[oai(
        path = "/devices/:id/_verb/report",
        method = "post",
        operation_id = "reportReadings"
    )]
    async fn report(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ReadingsReport>,
    ) -> Reply<Empty> {
        let device = monitored(&call, &id).await?;
        let report = body.strict()?;
        if (trunkline_domain::now() - report.read_at).num_hours().abs() >= 24 {
            return Err(Refusal::field(
                "readAt",
                Reason::OutOfRange,
                "This is over a day off. Set monapp's clock.",
            )
            .into());
        }
        let links = report
            .links
            .into_iter()
            .map(|link| (link.id, link.state, link.traffic));
        readings::store(call.db(), &device, &report.monapp_id, report.read_at, links).await?;
        Ok(Json(Empty {}))
    }

    /// Take the looking glass's requests for the devices that a monapp speaks for
    ///
    /// Returns as soon as there are any, or else at the time-out.
    #[oai(
        path = "/looks/_verb/take",
        method = "post",
        operation_id = "takeLooks"
    )]
    async fn take_looks(&self, call: Call<Waiting>, body: Body<TakeLooksRequest>) -> Reply<Looks> {
        call.require(Permission::Monitor)?;
        let taken = looks::take_looks(
            call.engine(),
            &body.strict()?.monapp_id,
            http::timeout(&call.params)?,
        )
        .await?;
        let inventory = call.store().inventory(call.db()).await?;
        let look = |(device, connection)| {
            Some(Look {
                edge: inventory.as_ref()?.device(&device)?.1.clone(),
                connection,
            })
        };
        Ok(Json(Looks {
            looks: taken.into_iter().filter_map(look).collect(),
        }))
    }

    /// Answer one of those requests
    #[oai(
        path = "/looks/_verb/answer",
        method = "post",
        operation_id = "answerLook"
    )]
    async fn answer_look(&self, call: Call, body: Body<LookAnswer>) -> Reply<Empty> {
        call.require(Permission::Monitor)?;
        let LookAnswer { connection, seen } = body.strict()?;
        looks::answer_look(call.engine(), &connection, seen.as_ref()).await?;
        Ok(Json(Empty {}))
    }

    /// List the trunks that are not activated yet
    #[oai(
        path = "/inactiveTrunks",
        method = "get",
        operation_id = "listInactiveTrunks"
    )]
    async fn inactive(&self, call: Call<TrunkAge>) -> Reply<InactiveTrunks> {
        call.require(Permission::Monitor)?;
        let age = Duration::from_secs(call.params.min_age_seconds.max(0).unsigned_abs());
        Ok(Json(InactiveTrunks {
            trunk_ids: activations::awaited(call.db(), age).await?,
        }))
    }

    /// Start billing a trunk
    ///
    /// Only the first call counts. A later one gets the first one's time and reason. A suspended trunk is not activated.
    #[oai(
        path = "/trunkConnections/:id/_verb/activate",
        method = "post",
        operation_id = "activateTrunk"
    )]
    async fn activate(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ActivateRequest>,
    ) -> Reply<Activation> {
        call.require(Permission::Monitor)?;
        let stored = call.load(Kind::Trunk, &id).await?;
        let ActivateRequest {
            reason,
            connection_id,
        } = body.strict()?;
        let tx = call.store().begin().await?;
        // The lock keeps a suspension from finishing between the look at it and the activation.
        let stored = found(
            "trunk",
            &id,
            resources::lock_shared(&tx, [&stored.resource.id])
                .await?
                .pop(),
        )?;
        if stored.status == Status::Creating {
            trunkline_workflows::accept::require_active(&stored)?;
        }
        let trunk = stored.resource;
        let witness = resources::get_many(&tx, &connection_id).await?.pop();
        let on_trunk = witness.is_some_and(|stored| {
            stored
                .resource
                .spec
                .connection()
                .is_some_and(|c| c.trunk.0 == trunk.id)
        });
        if reason == ActivationReason::Imported {
            return Err(Refusal::field(
                "reason",
                Reason::InvalidValue,
                "Use BGP_ESTABLISHED, TRAFFIC or AGE.",
            )
            .into());
        }
        if !(if reason == ActivationReason::Age {
            connection_id.is_none()
        } else {
            on_trunk
        }) {
            let advice = "Name one of this trunk's connections with BGP_ESTABLISHED or TRAFFIC, and none with AGE.";
            return Err(Refusal::field("connectionId", Reason::InvalidValue, advice).into());
        }
        let first = activations::insert(&tx, &trunk.id, reason, connection_id.as_ref()).await?;
        let activation = activation_of(&tx, &trunk.id).await?;
        if first
            && trunk
                .spec
                .trunk()
                .is_some_and(|trunk| trunk.suspension.is_some())
        {
            let message = format!(
                "The {trunk} is suspended, so its billing does not start. Try again once it is resumed."
            );
            return Err(Refusal::new(Reason::TrunkSuspended, message).into());
        }
        if first {
            let event =
                Event::on_resource("trunk.Activate", &trunk).changing(None, Some(&activation))?;
            audit::record(&tx, &call.caller.subject, event).await?;
        }
        tx.commit().await?;
        Ok(Json(activation))
    }
}

async fn monitored(call: &Call, id: &str) -> Result<DeviceName> {
    call.require(Permission::Monitor)?;
    let inventory = call.store().require_inventory(call.db()).await?;
    let device = http::id("device", id)?;
    found(
        "device",
        id,
        inventory
            .device(&device)
            .map(|(_, device)| device.name.clone()),
    )
}
