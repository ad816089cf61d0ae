//! The routes for the inventory, whole or one part at a time. Bodies and replies have the inventory
//! file's format.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    access::Permission,
    inventory::{Cluster, Device, Inventory, Partner, Pop, PublicPools},
};
use trunkline_service::clusters::inventory;
use trunkline_wire::inventory::{
    InventoryEdit, InventoryEditQuery, InventoryPushQuery, PortNames, Ports, VlanPools,
};

use crate::{
    http::{Call, Json, Reply, TaggedJson, TaggedReply, Upload},
    rest::Tag,
};

pub struct InventoryRoutes;

#[OpenApi(prefix_path = "/inventory/v1", tag = "Tag::Inventory")]
impl InventoryRoutes {
    /// Get the inventory, normalized
    #[oai(path = "/document", method = "get", operation_id = "getInventory")]
    async fn get_inventory(&self, call: Call) -> TaggedReply<Inventory> {
        Ok(TaggedJson(inventory::get_inventory(&call).await?))
    }

    /// Replace the inventory
    ///
    /// With `validateOnly` it previews the changes. Removing or shrinking what is in use is refused, naming the holder.
    /// An edit that interrupts connections takes `acceptOutage`.
    #[oai(path = "/document", method = "put", operation_id = "putInventory")]
    async fn put_inventory(
        &self,
        call: Call<InventoryEditQuery>,
        file: Upload<Inventory>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(
            inventory::put_inventory(&call, &call.params, file).await?,
        ))
    }

    /// Push an agent's inventory file
    ///
    /// It makes the changes that the file has had since the last push, and keeps those made through the other routes.
    /// A value that both have changed is refused, and so is an edit that interrupts a connection.
    #[oai(
        path = "/document/_verb/push",
        method = "post",
        operation_id = "pushInventory"
    )]
    async fn push(
        &self,
        call: Call<InventoryPushQuery>,
        file: Upload<Inventory>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(inventory::push(&call, &call.params, file).await?))
    }

    /// Get a point of presence with its clusters
    #[oai(
        path = "/pointOfPresences/:id",
        method = "get",
        operation_id = "getInventoryPop"
    )]
    async fn get_pop(&self, call: Call, id: Path<String>) -> TaggedReply<Pop> {
        Ok(TaggedJson(inventory::get_pop(&call, &id).await?))
    }

    /// Add or replace a point of presence with its clusters
    #[oai(
        path = "/pointOfPresences/:id",
        method = "put",
        operation_id = "putInventoryPop"
    )]
    async fn put_pop(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
        file: Upload<Pop>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(
            inventory::put_pop(&call, &call.params, &id, file).await?,
        ))
    }

    /// Remove a point of presence
    #[oai(
        path = "/pointOfPresences/:id",
        method = "delete",
        operation_id = "deleteInventoryPop"
    )]
    async fn delete_pop(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
    ) -> Reply<InventoryEdit> {
        Ok(Json(inventory::delete_pop(&call, &call.params, &id).await?))
    }

    /// Close a point of presence to new trunks
    #[oai(
        path = "/pointOfPresences/:id/_verb/close",
        method = "post",
        operation_id = "closePop"
    )]
    async fn close_pop(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
    ) -> Reply<InventoryEdit> {
        Ok(Json(inventory::close_pop(&call, &call.params, &id).await?))
    }

    /// Open a point of presence to new trunks
    #[oai(
        path = "/pointOfPresences/:id/_verb/open",
        method = "post",
        operation_id = "openPop"
    )]
    async fn open_pop(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
    ) -> Reply<InventoryEdit> {
        Ok(Json(inventory::open_pop(&call, &call.params, &id).await?))
    }

    /// Add or replace a cluster with its devices
    #[oai(
        path = "/pointOfPresences/:id/clusters/:cluster",
        method = "put",
        operation_id = "putCluster"
    )]
    async fn put_cluster(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
        cluster: Path<String>,
        file: Upload<Cluster>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(
            inventory::put_cluster(&call, &call.params, &id, &cluster, file).await?,
        ))
    }

    /// Get a cluster's part of the inventory
    #[oai(
        path = "/pointOfPresences/:id/clusters/:cluster",
        method = "get",
        operation_id = "getInventoryCluster"
    )]
    async fn get_cluster(
        &self,
        call: Call,
        id: Path<String>,
        cluster: Path<String>,
    ) -> TaggedReply<Cluster> {
        Ok(TaggedJson(
            inventory::get_cluster(&call, &id, &cluster).await?,
        ))
    }

    /// Remove a cluster
    #[oai(
        path = "/pointOfPresences/:id/clusters/:cluster",
        method = "delete",
        operation_id = "deleteCluster"
    )]
    async fn delete_cluster(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
        cluster: Path<String>,
    ) -> Reply<InventoryEdit> {
        Ok(Json(
            inventory::delete_cluster(&call, &call.params, &id, &cluster).await?,
        ))
    }

    /// Change a cluster's VLAN pools
    #[oai(
        path = "/clusters/:id/pools",
        method = "patch",
        operation_id = "updateClusterPools"
    )]
    async fn update_vlan_pools(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
        file: Upload<VlanPools>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(
            inventory::update_vlan_pools(&call, &call.params, &id, file).await?,
        ))
    }

    /// Get a device
    #[oai(
        path = "/clusters/:id/devices/:name",
        method = "get",
        operation_id = "getDevice"
    )]
    async fn get_device(
        &self,
        call: Call,
        id: Path<String>,
        name: Path<String>,
    ) -> TaggedReply<Device> {
        Ok(TaggedJson(inventory::get_device(&call, &id, &name).await?))
    }

    /// Add or replace a device
    #[oai(
        path = "/clusters/:id/devices/:name",
        method = "put",
        operation_id = "putDevice"
    )]
    async fn put_device(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
        name: Path<String>,
        file: Upload<Device>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(
            inventory::put_device(&call, &call.params, &id, &name, file).await?,
        ))
    }

    /// Remove a device
    #[oai(
        path = "/clusters/:id/devices/:name",
        method = "delete",
        operation_id = "deleteDevice"
    )]
    async fn delete_device(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
        name: Path<String>,
    ) -> Reply<InventoryEdit> {
        Ok(Json(
            inventory::delete_device(&call, &call.params, &id, &name).await?,
        ))
    }

    /// Add ports to a switch, or change their transceivers
    #[oai(
        path = "/devices/:id/_verb/upsertPorts",
        method = "post",
        operation_id = "upsertPorts"
    )]
    async fn upsert_ports(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
        file: Upload<Ports>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(
            inventory::upsert_ports(&call, &call.params, &id, file).await?,
        ))
    }

    /// Remove ports from a switch
    #[oai(
        path = "/devices/:id/_verb/removePorts",
        method = "post",
        operation_id = "removePorts"
    )]
    async fn remove_ports(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
        file: Upload<PortNames>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(
            inventory::remove_ports(&call, &call.params, &id, file).await?,
        ))
    }

    /// Get a partner with its joints
    #[oai(
        path = "/partners/:id",
        method = "get",
        operation_id = "getInventoryPartner"
    )]
    async fn get_partner(&self, call: Call, id: Path<String>) -> TaggedReply<Partner> {
        Ok(TaggedJson(inventory::get_partner(&call, &id).await?))
    }

    /// Add or replace a partner with its joints
    #[oai(path = "/partners/:id", method = "put", operation_id = "putPartner")]
    async fn put_partner(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
        file: Upload<Partner>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(
            inventory::put_partner(&call, &call.params, &id, file).await?,
        ))
    }

    /// Remove a partner
    #[oai(
        path = "/partners/:id",
        method = "delete",
        operation_id = "deletePartner"
    )]
    async fn delete_partner(
        &self,
        call: Call<InventoryEditQuery>,
        id: Path<String>,
    ) -> Reply<InventoryEdit> {
        Ok(Json(
            inventory::delete_partner(&call, &call.params, &id).await?,
        ))
    }

    /// Replace the pools of public addresses
    #[oai(path = "/pools", method = "put", operation_id = "putPublicPools")]
    async fn put_public_pools(
        &self,
        call: Call<InventoryEditQuery>,
        file: Upload<PublicPools>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(
            inventory::put_public_pools(&call, &call.params, file).await?,
        ))
    }
}
