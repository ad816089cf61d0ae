//! The inventory document, whole or a part at a time. Bodies and replies have the file's format.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Reason, Refusal,
    access::Permission,
    inventory::{Cluster, Device, Difference, Inventory, Partner, Pop, PublicPools},
};
use trunkline_entities::clusters::inventory::required;
use trunkline_wire::inventory::{
    InventoryChange, InventoryEdit, InventoryEditing, InventoryOutage, InventoryPushing, PortNames,
    Ports,
};
use trunkline_workflows::rollout::inventory_edit::{EditOptions, Edited, Outage};

use crate::{
    Tag,
    http::{Call, Json, Reply, Result, Upload, found},
};

pub struct InventoryRoutes;

#[OpenApi(prefix_path = "/inventory/v1", tag = "Tag::Inventory")]
impl InventoryRoutes {
    /// Get the inventory, normalized
    #[oai(path = "/document", method = "get", operation_id = "getInventory")]
    async fn get(&self, call: Call) -> Reply<Inventory> {
        read(&call, |inventory| Ok(inventory.clone())).await
    }

    /// Replace the inventory
    ///
    /// With `validateOnly` it previews the changes. Removing or shrinking what is in use is refused, naming the holder.
    /// An edit that interrupts connections takes `acceptOutage`.
    #[oai(path = "/document", method = "put", operation_id = "putInventory")]
    async fn put(
        &self,
        call: Call<InventoryEditing>,
        file: Upload<Inventory>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        apply(&call, file.is_whole, |_| Ok(file.content)).await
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
        call: Call<InventoryPushing>,
        file: Upload<Inventory>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        Ok(Json(show(
            call.workflows()
                .rollout
                .inventory
                .push(&call.caller.subject, &file.content, call.params.mirror)
                .await?,
        )))
    }

    /// Get a point of presence with its clusters
    #[oai(
        path = "/pointOfPresences/:id",
        method = "get",
        operation_id = "getInventoryPop"
    )]
    async fn get_pop(&self, call: Call, id: Path<String>) -> Reply<Pop> {
        read(&call, |inventory| pop(inventory, &id).cloned()).await
    }

    /// Add or replace a point of presence with its clusters
    #[oai(
        path = "/pointOfPresences/:id",
        method = "put",
        operation_id = "putInventoryPop"
    )]
    async fn put_pop(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
        file: Upload<Pop>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        replace(&call, file.is_whole, |inventory| {
            put(&mut inventory.points_of_presence, &id, file.content)
        })
        .await
    }

    /// Remove a point of presence
    #[oai(
        path = "/pointOfPresences/:id",
        method = "delete",
        operation_id = "deleteInventoryPop"
    )]
    async fn delete_pop(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
    ) -> Reply<InventoryEdit> {
        edit(&call, |inventory| {
            remove(&mut inventory.points_of_presence, &id)
        })
        .await
    }

    /// Close a point of presence to new trunks
    #[oai(
        path = "/pointOfPresences/:id/_verb/close",
        method = "post",
        operation_id = "closePop"
    )]
    async fn close_pop(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
    ) -> Reply<InventoryEdit> {
        edit(&call, |inventory| {
            pop(inventory, &id).map(|pop| pop.closed = true)
        })
        .await
    }

    /// Open a point of presence to new trunks
    #[oai(
        path = "/pointOfPresences/:id/_verb/open",
        method = "post",
        operation_id = "openPop"
    )]
    async fn open_pop(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
    ) -> Reply<InventoryEdit> {
        edit(&call, |inventory| {
            pop(inventory, &id).map(|pop| pop.closed = false)
        })
        .await
    }

    /// Add or replace a cluster with its devices
    #[oai(
        path = "/pointOfPresences/:id/clusters/:cluster",
        method = "put",
        operation_id = "putCluster"
    )]
    async fn put_cluster(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
        cluster: Path<String>,
        file: Upload<Cluster>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        replace(&call, file.is_whole, |inventory| {
            put(&mut pop(inventory, &id)?.clusters, &cluster, file.content)
        })
        .await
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
    ) -> Reply<Cluster> {
        read(&call, |inventory| {
            find(&mut pop(inventory, &id)?.clusters, &cluster).cloned()
        })
        .await
    }

    /// Remove a cluster
    #[oai(
        path = "/pointOfPresences/:id/clusters/:cluster",
        method = "delete",
        operation_id = "deleteCluster"
    )]
    async fn delete_cluster(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
        cluster: Path<String>,
    ) -> Reply<InventoryEdit> {
        edit(&call, |inventory| {
            remove(&mut pop(inventory, &id)?.clusters, &cluster)
        })
        .await
    }

    /// Change a cluster's VLAN pools
    #[oai(
        path = "/clusters/:id/pools",
        method = "patch",
        operation_id = "updateClusterPools"
    )]
    async fn update_pools(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
        file: Upload<trunkline_wire::inventory::VlanPools>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        edit(&call, |inventory| {
            let cluster = cluster(inventory, &id)?;
            let pools = file.content;
            cluster.service_vlans = pools
                .service_vlans
                .unwrap_or_else(|| cluster.service_vlans.clone());
            cluster.handoff_vlans = pools
                .handoff_vlans
                .unwrap_or_else(|| cluster.handoff_vlans.clone());
            Ok(())
        })
        .await
    }

    /// Get a device
    #[oai(
        path = "/clusters/:id/devices/:name",
        method = "get",
        operation_id = "getDevice"
    )]
    async fn get_device(&self, call: Call, id: Path<String>, name: Path<String>) -> Reply<Device> {
        read(&call, |inventory| {
            find(&mut cluster(inventory, &id)?.devices, &name).cloned()
        })
        .await
    }

    /// Add or replace a device
    #[oai(
        path = "/clusters/:id/devices/:name",
        method = "put",
        operation_id = "putDevice"
    )]
    async fn put_device(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
        name: Path<String>,
        file: Upload<Device>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        replace(&call, file.is_whole, |inventory| {
            put(&mut cluster(inventory, &id)?.devices, &name, file.content)
        })
        .await
    }

    /// Remove a device
    #[oai(
        path = "/clusters/:id/devices/:name",
        method = "delete",
        operation_id = "deleteDevice"
    )]
    async fn delete_device(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
        name: Path<String>,
    ) -> Reply<InventoryEdit> {
        edit(&call, |inventory| {
            remove(&mut cluster(inventory, &id)?.devices, &name)
        })
        .await
    }

    /// Add ports to a switch, or change their transceivers
    #[oai(
        path = "/devices/:id/_verb/upsertPorts",
        method = "post",
        operation_id = "upsertPorts"
    )]
    async fn upsert_ports(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
        file: Upload<Ports>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        edit(&call, |inventory| {
            let ports = &mut device(inventory, &id)?.ports;
            let mut places: HashMap<_, _> = ports
                .iter()
                .map(|port| port.name.clone())
                .zip(0..)
                .collect();
            for port in file
                .content
                .ports
                .into_iter()
                .flat_map(|group| group.into_ports())
            {
                match places.entry(port.name.clone()) {
                    Entry::Occupied(place) => ports[*place.get()] = port,
                    Entry::Vacant(place) => {
                        place.insert(ports.len());
                        ports.push(port);
                    }
                }
            }
            Ok(())
        })
        .await
    }

    /// Remove ports from a switch
    #[oai(
        path = "/devices/:id/_verb/removePorts",
        method = "post",
        operation_id = "removePorts"
    )]
    async fn remove_ports(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
        file: Upload<PortNames>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        edit(&call, |inventory| {
            let ports = &mut device(inventory, &id)?.ports;
            let mut kept: HashSet<_> = ports.iter().map(|port| port.name.clone()).collect();
            for name in file
                .content
                .names
                .iter()
                .flat_map(|pattern| pattern.names())
            {
                found("port", name.as_str(), kept.take(name))?;
            }
            ports.retain(|port| kept.contains(&port.name));
            Ok(())
        })
        .await
    }

    /// Get a partner with its joints
    #[oai(
        path = "/partners/:id",
        method = "get",
        operation_id = "getInventoryPartner"
    )]
    async fn get_partner(&self, call: Call, id: Path<String>) -> Reply<Partner> {
        read(&call, |inventory| {
            find(&mut inventory.partners, &id).cloned()
        })
        .await
    }

    /// Add or replace a partner with its joints
    #[oai(path = "/partners/:id", method = "put", operation_id = "putPartner")]
    async fn put_partner(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
        file: Upload<Partner>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        replace(&call, file.is_whole, |inventory| {
            put(&mut inventory.partners, &id, file.content)
        })
        .await
    }

    /// Remove a partner
    #[oai(
        path = "/partners/:id",
        method = "delete",
        operation_id = "deletePartner"
    )]
    async fn delete_partner(
        &self,
        call: Call<InventoryEditing>,
        id: Path<String>,
    ) -> Reply<InventoryEdit> {
        edit(&call, |inventory| remove(&mut inventory.partners, &id)).await
    }

    /// Replace the pools of public addresses
    #[oai(path = "/pools", method = "put", operation_id = "putPublicPools")]
    async fn put_public_pools(
        &self,
        call: Call<InventoryEditing>,
        file: Upload<PublicPools>,
    ) -> Reply<InventoryEdit> {
        let file = file.read(&call, Permission::Operate).await?;
        replace(&call, file.is_whole, |inventory| {
            inventory.public_pools = file.content;
            Ok(())
        })
        .await
    }
}

/// A part of the inventory that a path can name.
trait Part {
    const WHAT: &str;
    /// The field that names it, and its value.
    fn key(&self) -> (&'static str, &str);
}

macro_rules! parts {
    ($($type:ty: $what:literal by $key:ident;)*) => {$(
        impl Part for $type {
            const WHAT: &str = $what;

            fn key(&self) -> (&'static str, &str) {
                (stringify!($key), self.$key.as_str())
            }
        }
    )*};
}

parts! {
    Pop: "point of presence" by id;
    Cluster: "cluster" by id;
    Device: "device" by name;
    Partner: "partner" by id;

}

fn find<'a, T: Part>(parts: impl IntoIterator<Item = &'a mut T>, id: &str) -> Result<&'a mut T> {
    found(
        T::WHAT,
        id,
        parts.into_iter().find(|part| part.key().1 == id),
    )
}

fn pop<'a>(inventory: &'a mut Inventory, id: &str) -> Result<&'a mut Pop> {
    find(&mut inventory.points_of_presence, id)
}

fn cluster<'a>(inventory: &'a mut Inventory, id: &str) -> Result<&'a mut Cluster> {
    find(
        inventory
            .points_of_presence
            .iter_mut()
            .flat_map(|pop| &mut pop.clusters),
        id,
    )
}

fn device<'a>(inventory: &'a mut Inventory, name: &str) -> Result<&'a mut Device> {
    find(
        inventory
            .points_of_presence
            .iter_mut()
            .flat_map(|pop| &mut pop.clusters)
            .flat_map(|cluster| &mut cluster.devices),
        name,
    )
}

fn put<T: Part>(parts: &mut Vec<T>, id: &str, part: T) -> Result<()> {
    let (field, key) = part.key();
    if key != id {
        let description = format!(
            "The body says {key} and the path says {}. Make them agree.",
            trunkline_domain::quoted(id)
        );
        return Err(Refusal::field(field, Reason::InvalidValue, description).into());
    }
    match find(&mut *parts, id) {
        Ok(old) => *old = part,
        Err(_) => parts.push(part),
    }
    Ok(())
}

fn remove<T: Part>(parts: &mut Vec<T>, id: &str) -> Result<()> {
    find(&mut *parts, id)?;
    parts.retain(|part| part.key().1 != id);
    Ok(())
}

async fn read<T>(call: &Call, part: impl FnOnce(&mut Inventory) -> Result<T>) -> Reply<T> {
    call.require(Permission::Inspect)?;
    part(&mut Inventory::clone(
        &*call.store().require_inventory(call.db()).await?,
    ))
    .map(Json)
}

/// For a request that names what it changes.
async fn edit(
    call: &Call<InventoryEditing>,
    edit: impl FnOnce(&mut Inventory) -> Result<()> + Send,
) -> Reply<InventoryEdit> {
    replace(call, true, edit).await
}

/// For a request whose body replaces a part, and so removes whatever it leaves out.
async fn replace(
    call: &Call<InventoryEditing>,
    body_is_whole: bool,
    edit: impl FnOnce(&mut Inventory) -> Result<()> + Send,
) -> Reply<InventoryEdit> {
    call.require(Permission::Operate)?;
    apply(call, body_is_whole, |current| {
        let mut inventory = required(current)?.clone();
        edit(&mut inventory)
            .map(|()| inventory)
            .map_err(|error| error.0)
    })
    .await
}

async fn apply(
    call: &Call<InventoryEditing>,
    body_is_whole: bool,
    edit: impl FnOnce(Option<&Inventory>) -> trunkline_entities::Result<Inventory> + Send,
) -> Reply<InventoryEdit> {
    let InventoryEditing {
        validate_only,
        accept_outage,
        accept_removal,
    } = call.params;
    let refuse_removal = !(body_is_whole || accept_removal || accept_outage);
    let options = EditOptions {
        by: &call.caller.subject,
        validate_only,
        accept_outage,
        refuse_removal,
    };
    Ok(Json(show(
        call.workflows()
            .rollout
            .inventory
            .edit(options, edit)
            .await?,
    )))
}

fn show(
    Edited {
        differences,
        removed,
        outages,
        republished,
    }: Edited,
) -> InventoryEdit {
    let change = |Difference {
                      path,
                      before,
                      after,
                  }| InventoryChange {
        path,
        before,
        after,
    };
    let outage = |Outage {
                      connection,
                      folder_name,
                      cause,
                  }| InventoryOutage {
        connection_id: connection.id.to_string(),
        name: connection.name.to_string(),
        folder_name,
        cause,
    };
    InventoryEdit {
        changes: differences.into_iter().map(change).collect(),
        republished_clusters: republished.iter().map(ToString::to_string).collect(),
        removed,
        outages: outages.into_iter().map(outage).collect(),
    }
}
