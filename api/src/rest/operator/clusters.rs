//! How clusters stand, and the switches on them.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    access::Permission,
    id::DeviceName,
    pool::{Pool, PoolKind},
};
use trunkline_entities::{
    clusters::{self, ClusterState, drift, versions},
    reports::totals,
};
use trunkline_wire::{Int64, inventory::*};
use trunkline_workflows::rollout::commands::ClusterCommand;

use crate::{
    Tag,
    http::{self, Call, Json, Reply, Result, found},
};

pub struct Clusters;

#[OpenApi(prefix_path = "/inventory/v1", tag = "Tag::Inventory")]
impl Clusters {
    /// List how all clusters stand
    #[oai(path = "/clusters", method = "get", operation_id = "listClusters")]
    async fn list(&self, call: Call) -> Reply<ClusterStatusList> {
        call.require(Permission::Inspect)?;
        Ok(Json(ClusterStatusList {
            clusters: clusters::all(call.db())
                .await?
                .into_iter()
                .map(show)
                .collect(),
        }))
    }

    /// Get a cluster's pointers, lease and last error
    #[oai(path = "/clusters/:id", method = "get", operation_id = "getCluster")]
    async fn get(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        Ok(Json(show(head(&call, &id).await?)))
    }

    /// Count a cluster's Free, Busy and Limbo values
    #[oai(
        path = "/clusters/:id/pools",
        method = "get",
        operation_id = "getClusterPools"
    )]
    async fn pools(&self, call: Call, id: Path<String>) -> Reply<Pools> {
        let cluster = head(&call, &id).await?.id;
        count(
            &call,
            &Pool::CLUSTER_KINDS.map(|kind| Pool::of_cluster(kind, &cluster)),
        )
        .await
    }

    /// Count the Free, Busy and Limbo public addresses
    #[oai(path = "/pools", method = "get", operation_id = "getPublicPoolUse")]
    async fn public_pools(&self, call: Call) -> Reply<Pools> {
        call.require(Permission::Inspect)?;
        count(
            &call,
            &[PoolKind::PublicSubnet, PoolKind::NatAddress].map(Pool::public),
        )
        .await
    }

    /// Get what is kept about a config version
    #[oai(
        path = "/clusters/:id/versions/:version",
        method = "get",
        operation_id = "getConfigVersion"
    )]
    async fn version(
        &self,
        call: Call,
        id: Path<String>,
        version: Path<String>,
    ) -> Reply<ConfigVersion> {
        let cluster = head(&call, &id).await?.id;
        let number = http::id("version", &version)?;
        let record = found(
            "version",
            &version,
            versions::get(call.db(), &cluster, number).await?,
        )?;
        Ok(Json(ConfigVersion {
            version: Int64(number),
            operation_id: record
                .operation
                .map(|id| id.to_string())
                .unwrap_or_default(),
            created_at: Some(record.created_at),
            rejection: record.rejection.unwrap_or_default(),
            commands: record
                .commands
                .into_iter()
                .map(|(device, text)| (device.to_string(), text))
                .collect(),
        }))
    }

    /// Get the hand edits that were last found on a cluster's devices
    #[oai(
        path = "/clusters/:id/drift",
        method = "get",
        operation_id = "getClusterDrift"
    )]
    async fn drift(&self, call: Call, id: Path<String>) -> Reply<Drift> {
        let findings = drift::of_cluster(call.db(), &head(&call, &id).await?.id).await?;
        let show = |drift::Finding {
                        device,
                        commands,
                        found_at,
                        ended_at,
                    }| DeviceDrift {
            device,
            commands,
            found_at: Some(found_at),
            ended_at,
        };
        Ok(Json(Drift {
            devices: findings.into_iter().map(show).collect(),
        }))
    }

    /// Stop deploys and drift repair
    ///
    /// Orders are still accepted, and wait. A deploy that has begun runs to its end.
    #[oai(
        path = "/clusters/:id/_verb/pause",
        method = "post",
        operation_id = "pauseCluster"
    )]
    async fn pause(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        switch(&call, &id, ClusterCommand::Pause).await
    }

    /// Start deploys and drift repair again
    #[oai(
        path = "/clusters/:id/_verb/resume",
        method = "post",
        operation_id = "resumeCluster"
    )]
    async fn resume(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        switch(&call, &id, ClusterCommand::Resume).await
    }

    /// Resume a cluster that strange markers paused
    ///
    /// Its devices are then overwritten with what this database has, which removes any tenant that it does not know.
    #[oai(
        path = "/clusters/:id/_verb/acceptMarkers",
        method = "post",
        operation_id = "acceptMarkers"
    )]
    async fn accept_markers(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        switch(&call, &id, ClusterCommand::AcceptMarkers).await
    }

    /// Take a dead device out of service
    ///
    /// Deploys skip it, nothing new is placed on it, and values that it may still carry stay in Limbo.
    #[oai(
        path = "/devices/:id/_verb/takeOutOfService",
        method = "post",
        operation_id = "takeDeviceOutOfService"
    )]
    async fn take_out(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        switch_device(&call, &id, ClusterCommand::TakeOutOfService).await
    }

    /// Return a device to service
    ///
    /// Once it has the newest config, the values that it kept in Limbo are Free.
    #[oai(
        path = "/devices/:id/_verb/returnToService",
        method = "post",
        operation_id = "returnDeviceToService"
    )]
    async fn put_back(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        switch_device(&call, &id, ClusterCommand::ReturnToService).await
    }
}

pub async fn head(call: &Call, id: &str) -> Result<ClusterState> {
    call.require(Permission::Inspect)?;
    found(
        "cluster",
        id,
        clusters::get(call.db(), &http::id("cluster", id)?).await?,
    )
}

async fn count(call: &Call, pools: &[Pool]) -> Reply<Pools> {
    let inventory = call.store().require_inventory(call.db()).await?;
    let taken = totals::taken_values(call.db(), None).await?;
    let usage = |pool: &Pool| {
        let [free, busy, limbo] = taken.of(pool, &inventory);
        PoolUse {
            kind: pool.kind.to_string(),
            free,
            busy,
            limbo,
            marked: taken.marked(pool, &inventory),
        }
    };
    Ok(Json(Pools {
        pools: pools.iter().map(usage).collect(),
    }))
}

async fn switch(call: &Call, id: &str, switch: ClusterCommand) -> Reply<ClusterStatus> {
    call.require(Permission::Operate)?;
    Ok(Json(show(
        call.workflows()
            .rollout
            .controls
            .run(&http::id("cluster", id)?, switch, &call.caller.subject)
            .await?,
    )))
}

async fn switch_device(
    call: &Call,
    name: &str,
    make: fn(DeviceName) -> ClusterCommand,
) -> Reply<ClusterStatus> {
    call.require(Permission::Operate)?;
    let inventory = call.store().require_inventory(call.db()).await?;
    let (cluster, device) = found("device", name, inventory.device(&http::id("device", name)?))?;
    switch(call, cluster.id.as_str(), make(device.name.clone())).await
}

fn show_trouble(trouble: trunkline_entities::clusters::Trouble) -> DeployError {
    DeployError {
        device: trouble.device.to_string(),
        outcome: if trouble.rejected {
            "REJECTED"
        } else {
            "UNREACHABLE"
        }
        .to_owned(),
        message: trouble.message,
        since: Some(trouble.since),
    }
}

pub fn show(head: ClusterState) -> ClusterStatus {
    let queue = &head.queue;
    let details = ClusterDetails {
        epoch: Int64(head.epoch),
        agent_id: head
            .lease_holder()
            .map(ToString::to_string)
            .unwrap_or_default(),
        last_contact_at: head.last_contact_at,
        rejected_version: Int64(queue.search.map_or(0, |search| search.rejected)),
        blamed_version: Int64(queue.blamed().unwrap_or(0)),
        out_of_service_devices: head
            .out_of_service()
            .iter()
            .map(ToString::to_string)
            .collect(),
        behind_devices: head.behind().iter().map(ToString::to_string).collect(),
        behind_errors: head
            .notes
            .absent
            .values()
            .filter_map(|absence| absence.behind.clone())
            .map(show_trouble)
            .collect(),
        drifted_devices: head.notes.drifted.iter().map(ToString::to_string).collect(),
        strange_markers: head
            .notes
            .strange_markers
            .into_iter()
            .map(|(device, marker)| (device.to_string(), marker))
            .collect(),
        last_error: head.notes.trouble.map(show_trouble),
    };
    ClusterStatus {
        id: head.id.to_string(),
        last_new_version: Int64(queue.last_new),
        dirty_version: Int64(queue.dirty),
        deployed_version: Int64(queue.deployed),
        paused: head.paused,
        details,
    }
}
