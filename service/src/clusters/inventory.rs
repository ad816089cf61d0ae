//! The inventory document, whole or a part at a time. Bodies and replies have the file's format.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use trunkline_domain::{
    Reason, Refusal,
    access::Permission,
    id::DeviceName,
    inventory::{Cluster, Connect, Device, Difference, Inventory, Partner, Pop, PublicPools},
};
use trunkline_entities::clusters::inventory::required;
use trunkline_wire::inventory::{
    InventoryChange, InventoryEdit, InventoryEditing, InventoryOutage, InventoryPushing, PortNames,
    Ports,
};
use trunkline_workflows::rollout::inventory_edit::{EditOptions, Edited, Outage};

use crate::{
    Context, Result,
    request::{Document, found, parse_id},
};

/// Get the inventory, normalized.
pub async fn get(context: &Context) -> Result<Inventory> {
    read(context, |inventory| Ok(inventory.clone())).await
}

/// Replace the inventory.
///
/// With `validateOnly` it previews the changes. Removing or shrinking what is in use is refused, naming the holder.
/// An edit that interrupts connections takes `acceptOutage`.
pub async fn put_whole(
    context: &Context,
    params: &InventoryEditing,
    file: Document<Inventory>,
) -> Result<InventoryEdit> {
    context.require(Permission::Operate)?;
    apply(context, params, file.is_whole, |_| Ok(file.content)).await
}

/// Push an agent's inventory file.
///
/// It makes the changes that the file has had since the last push, and keeps those made through the other routes.
/// A value that both have changed is refused, and so is an edit that interrupts a connection.
pub async fn push(
    context: &Context,
    params: &InventoryPushing,
    file: Document<Inventory>,
) -> Result<InventoryEdit> {
    context.require(Permission::Operate)?;
    Ok(show(
        context
            .workflows()
            .rollout
            .inventory
            .push(&context.caller.subject, &file.content, params.mirror)
            .await?,
    ))
}

/// Get a point of presence with its clusters.
pub async fn get_pop(context: &Context, id: &str) -> Result<Pop> {
    read(context, |inventory| pop(inventory, id).cloned()).await
}

/// Add or replace a point of presence with its clusters.
pub async fn put_pop(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
    file: Document<Pop>,
) -> Result<InventoryEdit> {
    replace(context, params, file.is_whole, |inventory| {
        put(&mut inventory.points_of_presence, id, file.content)
    })
    .await
}

/// Remove a point of presence.
pub async fn delete_pop(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        remove(&mut inventory.points_of_presence, id)
    })
    .await
}

/// Close a point of presence to new trunks.
pub async fn close_pop(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        pop(inventory, id).map(|pop| pop.closed = true)
    })
    .await
}

/// Open a point of presence to new trunks.
pub async fn open_pop(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        pop(inventory, id).map(|pop| pop.closed = false)
    })
    .await
}

/// Add or replace a cluster with its devices.
pub async fn put_cluster(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
    cluster: &str,
    file: Document<Cluster>,
) -> Result<InventoryEdit> {
    replace(context, params, file.is_whole, |inventory| {
        put(&mut pop(inventory, id)?.clusters, cluster, file.content)
    })
    .await
}

/// Get a cluster's part of the inventory.
pub async fn get_cluster(context: &Context, id: &str, cluster: &str) -> Result<Cluster> {
    read(context, |inventory| {
        find(&mut pop(inventory, id)?.clusters, cluster).cloned()
    })
    .await
}

/// Remove a cluster.
pub async fn delete_cluster(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
    cluster: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        remove(&mut pop(inventory, id)?.clusters, cluster)
    })
    .await
}

/// Change a cluster's VLAN pools.
pub async fn update_pools(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
    file: Document<trunkline_wire::inventory::VlanPools>,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        let cluster = cluster(inventory, id)?;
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

/// Get a device.
pub async fn get_device(context: &Context, id: &str, name: &str) -> Result<Device> {
    read(context, |inventory| {
        find(&mut cluster(inventory, id)?.devices, name).cloned()
    })
    .await
}

/// Add or replace a device.
pub async fn put_device(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
    name: &str,
    file: Document<Device>,
) -> Result<InventoryEdit> {
    replace(context, params, file.is_whole, |inventory| {
        put(&mut cluster(inventory, id)?.devices, name, file.content)
    })
    .await
}

/// Remove a device.
pub async fn delete_device(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
    name: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        remove(&mut cluster(inventory, id)?.devices, name)
    })
    .await
}

/// Add ports to a switch, or change their transceivers.
pub async fn upsert_ports(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
    file: Document<Ports>,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        let ports = &mut device(inventory, id)?.ports;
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

/// Remove ports from a switch.
pub async fn remove_ports(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
    file: Document<PortNames>,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        let ports = &mut device(inventory, id)?.ports;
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

/// Get a partner with its joints.
pub async fn get_partner(context: &Context, id: &str) -> Result<Partner> {
    read(context, |inventory| {
        find(&mut inventory.partners, id).cloned()
    })
    .await
}

/// Add or replace a partner with its joints.
pub async fn put_partner(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
    file: Document<Partner>,
) -> Result<InventoryEdit> {
    replace(context, params, file.is_whole, |inventory| {
        put(&mut inventory.partners, id, file.content)
    })
    .await
}

/// Remove a partner.
pub async fn delete_partner(
    context: &Context,
    params: &InventoryEditing,
    id: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        remove(&mut inventory.partners, id)
    })
    .await
}

/// Replace the pools of public addresses.
pub async fn put_public_pools(
    context: &Context,
    params: &InventoryEditing,
    file: Document<PublicPools>,
) -> Result<InventoryEdit> {
    replace(context, params, file.is_whole, |inventory| {
        inventory.public_pools = file.content;
        Ok(())
    })
    .await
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

async fn read<T>(context: &Context, part: impl FnOnce(&mut Inventory) -> Result<T>) -> Result<T> {
    context.require(Permission::Inspect)?;
    part(&mut Inventory::clone(
        &*context.store().require_inventory(context.db()).await?,
    ))
}

/// For a request that names what it changes.
async fn edit(
    context: &Context,
    params: &InventoryEditing,
    edit: impl FnOnce(&mut Inventory) -> Result<()> + Send,
) -> Result<InventoryEdit> {
    replace(context, params, true, edit).await
}

/// For a request whose body replaces a part, and so removes whatever it leaves out.
async fn replace(
    context: &Context,
    params: &InventoryEditing,
    body_is_whole: bool,
    edit: impl FnOnce(&mut Inventory) -> Result<()> + Send,
) -> Result<InventoryEdit> {
    context.require(Permission::Operate)?;
    apply(context, params, body_is_whole, |current| {
        let mut inventory = required(current)?.clone();
        edit(&mut inventory)
            .map(|()| inventory)
            .map_err(|error| error.0)
    })
    .await
}

async fn apply(
    context: &Context,
    params: &InventoryEditing,
    body_is_whole: bool,
    edit: impl FnOnce(Option<&Inventory>) -> trunkline_entities::Result<Inventory> + Send,
) -> Result<InventoryEdit> {
    let InventoryEditing {
        validate_only,
        accept_outage,
        accept_removal,
    } = *params;
    let refuse_removal = !(body_is_whole || accept_removal || accept_outage);
    let options = EditOptions {
        by: &context.caller.subject,
        validate_only,
        accept_outage,
        refuse_removal,
    };
    Ok(show(
        context
            .workflows()
            .rollout
            .inventory
            .edit(options, edit)
            .await?,
    ))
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

/// Finds a simulated device, for an admin of the installation.
pub async fn simulated_device(context: &Context, name: &str) -> Result<DeviceName> {
    context.require(Permission::Administer)?;
    let inventory = context.store().inventory(context.db()).await?;
    let name_asked = parse_id("simulated device", name)?;
    let device = inventory
        .as_ref()
        .and_then(|inventory| inventory.device(&name_asked));
    let is_simulated = device.is_some_and(|(_, device)| device.connect == Connect::Sim);
    found("simulated device", name, is_simulated.then_some(name_asked))
}
