//! Finds, replaces and removes the parts of an inventory by their ids.

use trunkline_domain::{
    Reason, Refusal,
    inventory::{Cluster, Device, Inventory, Partner, Pop},
};

use crate::{Result, request::or_not_found};

/// A part of the inventory that a request can name by its id.
pub trait Part {
    const NOUN: &str;
    /// Returns the name and the value of the field that identifies the part.
    fn key(&self) -> (&'static str, &str);
}

macro_rules! parts {
    ($($type:ty: $what:literal by $key:ident;)*) => {$(
        impl Part for $type {
            const NOUN: &str = $what;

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

pub fn find<'a, T: Part>(
    parts: impl IntoIterator<Item = &'a mut T>,
    id: &str,
) -> Result<&'a mut T> {
    let part = parts.into_iter().find(|part| part.key().1 == id);
    or_not_found(T::NOUN, id, part)
}

pub fn find_pop<'a>(inventory: &'a mut Inventory, id: &str) -> Result<&'a mut Pop> {
    find(&mut inventory.points_of_presence, id)
}

pub fn find_cluster<'a>(inventory: &'a mut Inventory, id: &str) -> Result<&'a mut Cluster> {
    find(clusters(inventory), id)
}

pub fn find_device<'a>(inventory: &'a mut Inventory, name: &str) -> Result<&'a mut Device> {
    let devices = clusters(inventory).flat_map(|cluster| &mut cluster.devices);
    find(devices, name)
}

/// The path that faults give to a PoP.
pub fn pop_path(inventory: &Inventory, id: &str) -> String {
    let mut pops = inventory.points_of_presence.iter();
    let index = pops.position(|pop| pop.id.as_str() == id);
    format!("points_of_presence[{}]", index.unwrap_or_default())
}

/// The path that faults give to a cluster.
pub fn cluster_path(inventory: &Inventory, id: &str) -> String {
    let within = |pop: &Pop| {
        let index = pop
            .clusters
            .iter()
            .position(|cluster| cluster.id.as_str() == id)?;
        Some(format!(
            "{}.clusters[{index}]",
            pop_path(inventory, pop.id.as_str())
        ))
    };
    let mut pops = inventory.points_of_presence.iter();
    pops.find_map(within).unwrap_or_default()
}

/// Replaces the part that has this id, or adds the part if there is none. Returns its index.
pub fn put<T: Part>(parts: &mut Vec<T>, id: &str, part: T) -> Result<usize> {
    let (field, key) = part.key();
    if key != id {
        let description = format!(
            "The body says {key} and the path says {}. Make them agree.",
            trunkline_domain::quoted(id)
        );
        return Err(Refusal::field(field, Reason::InvalidValue, description).into());
    }
    let index = parts.iter().position(|old| old.key().1 == id);
    match index {
        Some(index) => parts[index] = part,
        None => parts.push(part),
    }
    Ok(index.unwrap_or(parts.len() - 1))
}

pub fn remove<T: Part>(parts: &mut Vec<T>, id: &str) -> Result<()> {
    find(&mut *parts, id)?;
    parts.retain(|part| part.key().1 != id);
    Ok(())
}

fn clusters(inventory: &mut Inventory) -> impl Iterator<Item = &mut Cluster> {
    let pops = inventory.points_of_presence.iter_mut();
    pops.flat_map(|pop| &mut pop.clusters)
}
