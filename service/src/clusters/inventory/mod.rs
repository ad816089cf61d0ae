//! Reads and edits the inventory, whole or one part at a time. Requests and replies have the
//! inventory file's format. Reading needs `Inspect`, and editing needs `Operate`.

mod editing;
mod parts;

use std::collections::{HashMap, HashSet, hash_map::Entry};

use trunkline_domain::{
    access::Permission,
    id::DeviceName,
    inventory::{Cluster, Connect, Device, Inventory, Partner, Pop, PublicPools},
};
use trunkline_wire::inventory::{
    InventoryEdit, InventoryEditQuery, InventoryPushQuery, PortNames, Ports, VlanPools,
};

use crate::{
    Context, Result,
    document::Document,
    etag::{self, Tagged},
    request::{or_not_found, parse_id},
};
use editing::{apply, edit, replace, show_edit};
use parts::{cluster_path, find, find_cluster, find_device, find_pop, pop_path, put, remove};

/// Returns the whole inventory, normalized.
pub async fn get_inventory(context: &Context) -> Result<Tagged<Inventory>> {
    read(context, |inventory| Ok(inventory.clone())).await
}

/// Replaces the whole inventory. Removing or shrinking what is in use is refused, and the refusal
/// names the holder. An edit that interrupts connections takes `acceptOutage`.
pub async fn put_inventory(
    context: &Context,
    params: &InventoryEditQuery,
    file: Document<Inventory>,
) -> Result<InventoryEdit> {
    let Document { content, source } = file;
    match apply(context, params, source.is_whole(), |_| Ok(content)).await {
        Err(error) => Err(source.with_places(error, String::new()).await),
        edited => edited,
    }
}

/// Applies the changes that an agent's inventory file has had since its last push, and keeps the
/// changes that were made in other ways. A value that both sides have changed is refused, and so is
/// an edit that interrupts a connection.
pub async fn push(
    context: &Context,
    params: &InventoryPushQuery,
    file: Document<Inventory>,
) -> Result<InventoryEdit> {
    context.require(Permission::Operate)?;
    let by = &context.caller.subject;
    let editor = &context.rollout().inventory;
    let edited = editor.push(by, &file.content, params.mirror).await?;
    Ok(show_edit(edited))
}

/// Returns a point of presence with its clusters.
pub async fn get_pop(context: &Context, id: &str) -> Result<Tagged<Pop>> {
    read(context, |inventory| find_pop(inventory, id).cloned()).await
}

/// Adds or replaces a point of presence with its clusters.
pub async fn put_pop(
    context: &Context,
    params: &InventoryEditQuery,
    id: &str,
    file: Document<Pop>,
) -> Result<InventoryEdit> {
    replace(context, params, file, |inventory, pop| {
        put(&mut inventory.points_of_presence, id, pop)?;
        Ok(pop_path(inventory, id))
    })
    .await
}

pub async fn delete_pop(
    context: &Context,
    params: &InventoryEditQuery,
    id: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        remove(&mut inventory.points_of_presence, id)
    })
    .await
}

/// Closes a point of presence to new trunks.
pub async fn close_pop(
    context: &Context,
    params: &InventoryEditQuery,
    id: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        find_pop(inventory, id).map(|pop| pop.closed = true)
    })
    .await
}

/// Opens a point of presence to new trunks.
pub async fn open_pop(
    context: &Context,
    params: &InventoryEditQuery,
    id: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        find_pop(inventory, id).map(|pop| pop.closed = false)
    })
    .await
}

/// Returns a cluster with its devices.
pub async fn get_cluster(
    context: &Context,
    pop_id: &str,
    cluster_id: &str,
) -> Result<Tagged<Cluster>> {
    read(context, |inventory| {
        find(&mut find_pop(inventory, pop_id)?.clusters, cluster_id).cloned()
    })
    .await
}

/// Adds or replaces a cluster with its devices.
pub async fn put_cluster(
    context: &Context,
    params: &InventoryEditQuery,
    pop_id: &str,
    cluster_id: &str,
    file: Document<Cluster>,
) -> Result<InventoryEdit> {
    replace(context, params, file, |inventory, cluster| {
        let index = put(
            &mut find_pop(inventory, pop_id)?.clusters,
            cluster_id,
            cluster,
        )?;
        Ok(format!("{}.clusters[{index}]", pop_path(inventory, pop_id)))
    })
    .await
}

pub async fn delete_cluster(
    context: &Context,
    params: &InventoryEditQuery,
    pop_id: &str,
    cluster_id: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        remove(&mut find_pop(inventory, pop_id)?.clusters, cluster_id)
    })
    .await
}

/// Changes a cluster's VLAN pools. A pool that the request leaves out stays as it is.
pub async fn update_vlan_pools(
    context: &Context,
    params: &InventoryEditQuery,
    cluster_id: &str,
    file: Document<VlanPools>,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        let cluster = find_cluster(inventory, cluster_id)?;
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

pub async fn get_device(context: &Context, cluster_id: &str, name: &str) -> Result<Tagged<Device>> {
    read(context, |inventory| {
        find(&mut find_cluster(inventory, cluster_id)?.devices, name).cloned()
    })
    .await
}

/// Adds or replaces a device. A device with `renamed_from` replaces the one that has that name.
pub async fn put_device(
    context: &Context,
    params: &InventoryEditQuery,
    cluster_id: &str,
    name: &str,
    file: Document<Device>,
) -> Result<InventoryEdit> {
    replace(context, params, file, |inventory, device| {
        let old_name = device.renamed_from.clone();
        if let Some(old) = old_name.filter(|_| inventory.device(&device.name).is_none()) {
            *inventory = inventory
                .clone()
                .with_names(&[(old, device.name.clone())].into());
        }
        let index = put(
            &mut find_cluster(inventory, cluster_id)?.devices,
            name,
            device,
        )?;
        Ok(format!(
            "{}.devices[{index}]",
            cluster_path(inventory, cluster_id)
        ))
    })
    .await
}

pub async fn delete_device(
    context: &Context,
    params: &InventoryEditQuery,
    cluster_id: &str,
    name: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        remove(&mut find_cluster(inventory, cluster_id)?.devices, name)
    })
    .await
}

/// Adds ports to a switch, or changes the transceivers of ports that it has.
pub async fn upsert_ports(
    context: &Context,
    params: &InventoryEditQuery,
    switch: &str,
    file: Document<Ports>,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        let ports = &mut find_device(inventory, switch)?.ports;
        let mut indexes: HashMap<_, _> = ports
            .iter()
            .map(|port| port.name.clone())
            .zip(0..)
            .collect();
        let groups = file.content.ports.into_iter();
        for port in groups.flat_map(|group| group.into_ports()) {
            match indexes.entry(port.name.clone()) {
                Entry::Occupied(index) => ports[*index.get()] = port,
                Entry::Vacant(index) => {
                    index.insert(ports.len());
                    ports.push(port);
                }
            }
        }
        Ok(())
    })
    .await
}

/// Removes ports from a switch, and refuses a port that the switch does not have.
pub async fn remove_ports(
    context: &Context,
    params: &InventoryEditQuery,
    switch: &str,
    file: Document<PortNames>,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        let ports = &mut find_device(inventory, switch)?.ports;
        let mut kept: HashSet<_> = ports.iter().map(|port| port.name.clone()).collect();
        let patterns = &file.content.names;
        for name in patterns.iter().flat_map(|pattern| pattern.names()) {
            or_not_found("port", name.as_str(), kept.take(name))?;
        }
        ports.retain(|port| kept.contains(&port.name));
        Ok(())
    })
    .await
}

/// Returns a partner with its joints.
pub async fn get_partner(context: &Context, id: &str) -> Result<Tagged<Partner>> {
    read(context, |inventory| {
        find(&mut inventory.partners, id).cloned()
    })
    .await
}

/// Adds or replaces a partner with its joints.
pub async fn put_partner(
    context: &Context,
    params: &InventoryEditQuery,
    id: &str,
    file: Document<Partner>,
) -> Result<InventoryEdit> {
    replace(context, params, file, |inventory, partner| {
        let index = put(&mut inventory.partners, id, partner)?;
        Ok(format!("partners[{index}]"))
    })
    .await
}

pub async fn delete_partner(
    context: &Context,
    params: &InventoryEditQuery,
    id: &str,
) -> Result<InventoryEdit> {
    edit(context, params, |inventory| {
        remove(&mut inventory.partners, id)
    })
    .await
}

/// Replaces the pools of public addresses.
pub async fn put_public_pools(
    context: &Context,
    params: &InventoryEditQuery,
    file: Document<PublicPools>,
) -> Result<InventoryEdit> {
    replace(context, params, file, |inventory, pools| {
        inventory.public_pools = pools;
        Ok("public_pools".to_owned())
    })
    .await
}

/// Returns the name of a simulated device, which needs `Administer`.
pub async fn simulated_device(context: &Context, name: &str) -> Result<DeviceName> {
    context.require(Permission::Administer)?;
    let inventory = context.inventory().await?;
    let device_name = parse_id("simulated device", name)?;
    let device = inventory
        .as_ref()
        .and_then(|inventory| inventory.device(&device_name));
    let is_simulated = device.is_some_and(|(_, device)| device.connect == Connect::Sim);
    or_not_found(
        "simulated device",
        name,
        is_simulated.then_some(device_name),
    )
}

/// Requires `Inspect`, and returns what `part` picks from a copy of the inventory.
async fn read<T>(
    context: &Context,
    part: impl FnOnce(&mut Inventory) -> Result<T>,
) -> Result<Tagged<T>> {
    context.require(Permission::Inspect)?;
    let stored = context.require_inventory().await?;
    // Each part has the tag of the whole, since an edit is checked against the whole.
    Ok(Tagged {
        message: part(&mut Inventory::clone(&stored))?,
        etag: etag::of(context, &*stored)?,
    })
}
