//! Paths and shared fate. A path is a connection with everything that it depends on. Every feature
//! that speaks of "another path" uses this module, so that they all agree.

mod diversity;
mod maintenance;
mod other_path;
mod report;

use std::collections::BTreeSet;

pub use diversity::{devices_of_group, diversity_breaches, require_diverse};
pub use other_path::{Path, other_path};
pub use report::{FateKind, Report, SharedFate, report};

use crate::{
    id::{DeviceName, PopId},
    inventory::Inventory,
    net::InterfaceName,
    resource::Placement,
    text::named_enum,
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

named_enum!(
    /// Which failures a set of paths survives, from the weakest level to the strongest.
    Resiliency, "a level" {
    /// There is no path.
    None = "NONE",
    /// One failure can cut all the paths.
    Single = "SINGLE",
    /// The paths survive the loss of any one port, partner's joint or device.
    Device = "DEVICE",
    /// The paths also survive the loss of any one PoP.
    Site = "SITE",
    /// The paths also survive the loss of any one PoP together with any one device elsewhere.
    Maximum = "MAXIMUM",
});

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

    /// The model numbers the equipment of three PoPs, each with two edges, four switches and eight
    /// ports. A path is its port's number, and the parts that it needs follow by division.
    #[test]
    fn every_level_agrees_with_taking_parts_away_by_brute_force() {
        use rand::{RngExt, SeedableRng, rngs::StdRng};
        const PORTS_UNDER: [u32; 4] = [8, 4, 2, 1];
        let failures = |sizes: &[u32]| -> Vec<(u32, u32)> {
            let of_size = |size: &u32| Vec::from_iter((0..24 / size).map(|number| (*size, number)));
            sizes.iter().flat_map(of_size).collect()
        };
        let pops = failures(&PORTS_UNDER[..1]);
        let equipment = failures(&PORTS_UNDER[1..]);
        let mut random = StdRng::seed_from_u64(20);
        let mut seen = BTreeSet::new();
        for _ in 0..500 {
            let count = random.random_range(0..6);
            let ports: Vec<u32> = (0..count).map(|_| random.random_range(0..24)).collect();
            let survives = |failed: &[(u32, u32)]| {
                let is_whole =
                    |port: &u32| failed.iter().all(|(size, number)| port / size != *number);
                ports.iter().any(is_whole)
            };
            let conditions = [
                survives(&[]),
                equipment.iter().all(|part| survives(&[*part])),
                pops.iter().all(|pop| survives(&[*pop])),
                pops.iter()
                    .all(|pop| equipment.iter().all(|part| survives(&[*pop, *part]))),
            ];
            let expected = Resiliency::ALL[conditions.iter().take_while(|holds| **holds).count()];

            let text = |port: &u32| format!("pop{} e{} s{} p{port}", port / 8, port / 4, port / 2);
            let parts: Vec<_> = ports.iter().map(|port| path(&text(port))).collect();
            assert_eq!(
                resiliency(&Vec::from_iter(&parts), &Parts::new()),
                expected,
                "{ports:?}"
            );
            seen.insert(expected);
        }
        assert_eq!(seen.len(), Resiliency::ALL.len());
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
