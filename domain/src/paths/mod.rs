//! Paths and shared fate. A path is a connection with everything that it depends on. Every feature
//! that speaks of "another path" uses this module, so that they all agree.

mod maintenance;
mod other_path;

use std::collections::BTreeSet;

pub use other_path::{Path, other_path};

use crate::{
    id::{DeviceName, PopId},
    inventory::Inventory,
    net::InterfaceName,
    resource::Placement,
};

/// Something whose failure cuts every path that has it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// A port, a partner's joint, or all the ports of a LAG. A LAG is one part because it is one
    /// cable run to one switch.
    Ports(DeviceName, Vec<InterfaceName>),
    /// An access switch or an edge.
    Device(DeviceName),
    Pop(PopId),
}

pub type Parts = BTreeSet<Part>;

/// Which failures a set of paths survives, from the weakest level to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resiliency {
    /// There is no path.
    None,
    /// One failure can cut all the paths.
    Single,
    /// The paths survive the loss of any one port, partner's joint or device.
    Device,
    /// The paths also survive the loss of any one PoP.
    Site,
    /// The paths also survive the loss of any one PoP together with any one device elsewhere.
    Maximum,
}

/// The parts that every connection on a trunk depends on.
pub fn parts(inventory: &Inventory, trunk: &Placement) -> Parts {
    let devices = inventory
        .cluster(&trunk.cluster)
        .into_iter()
        .flat_map(|cluster| cluster.path(&trunk.device));
    let mut parts: Parts = devices.cloned().map(Part::Device).collect();
    parts.insert(Part::Ports(trunk.device.clone(), trunk.ports.clone()));
    parts.extend(
        inventory
            .pop_of(&trunk.cluster)
            .map(|pop| Part::Pop(pop.id.clone())),
    );
    parts
}

/// How resilient the paths are once the `lost` parts are taken away.
pub fn resiliency(paths: &[&Parts], lost: &Parts) -> Resiliency {
    let paths: Vec<_> = paths
        .iter()
        .copied()
        .filter(|path| path.is_disjoint(lost))
        .collect();
    let survives = |failed: &[&Part]| {
        paths
            .iter()
            .any(|path| failed.iter().all(|part| !path.contains(part)))
    };
    let all_parts: BTreeSet<_> = paths.iter().copied().flatten().collect();
    let (pops, equipment): (Vec<_>, Vec<_>) = all_parts
        .into_iter()
        .partition(|part| matches!(part, Part::Pop(_)));
    if paths.is_empty() {
        Resiliency::None
    } else if !equipment.iter().all(|part| survives(&[part])) {
        Resiliency::Single
    } else if !pops.iter().all(|pop| survives(&[pop])) {
        Resiliency::Device
    } else if !pops
        .iter()
        .all(|pop| equipment.iter().all(|part| survives(&[pop, part])))
    {
        Resiliency::Site
    } else {
        Resiliency::Maximum
    }
}

/// The switch and the edge among a path's parts.
pub fn devices(parts: &Parts) -> impl Iterator<Item = &DeviceName> {
    parts.iter().filter_map(|part| {
        if let Part::Device(device) = part {
            Some(device)
        } else {
            None
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses a path that is written as `PoP edge switch port`.
    fn path(text: &str) -> Parts {
        let [pop, edge, switch, port] = text.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{text}")
        };
        let ports = Part::Ports(switch.parse().unwrap(), vec![port.parse().unwrap()]);
        let edge = Part::Device(edge.parse().unwrap());
        let switch = Part::Device(switch.parse().unwrap());
        [Part::Pop(pop.parse().unwrap()), edge, switch, ports].into()
    }

    #[test]
    fn a_level_is_what_the_paths_survive() {
        let four = [
            "ams e1 s1 p1",
            "ams e2 s2 p1",
            "fra e3 s3 p1",
            "fra e4 s4 p1",
        ];
        for (paths, lost, level) in [
            (&[][..], None, Resiliency::None),
            (&four[..1], None, Resiliency::Single),
            (&["ams e1 s1 p1", "ams e1 s1 p2"], None, Resiliency::Single),
            (&["ams e1 s1 p1", "ams e1 s2 p1"], None, Resiliency::Single),
            (&four[..2], None, Resiliency::Device),
            (&four[1..3], None, Resiliency::Site),
            (&four[..3], None, Resiliency::Site),
            (&four, None, Resiliency::Maximum),
            (
                &["ams e1 s1 p1", "fra e3 s3 p1", "lon e5 s5 p1"],
                None,
                Resiliency::Maximum,
            ),
            (&four, Some("e4"), Resiliency::Site),
            (&four[..3], Some("s3"), Resiliency::Device),
            (&four[..1], Some("e1"), Resiliency::None),
        ] {
            let parts: Vec<_> = paths.iter().copied().map(path).collect();
            let lost = lost
                .iter()
                .map(|name| Part::Device(name.parse().unwrap()))
                .collect();
            assert_eq!(
                resiliency(&Vec::from_iter(&parts), &lost),
                level,
                "{paths:?} without {lost:?}"
            );
        }
    }
}
