//! Says how resilient a routing instance's paths are, what they share, and what to do about it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Part, Parts, Path, Resiliency, resiliency};
use crate::{
    id::ResourceId,
    inventory::{DeviceRole, Inventory},
    listed,
    text::named_enum,
};

named_enum!(
    /// What several paths have in common, or what keeps them from standing in for each other.
    FateKind, "a kind of shared fate" {
    Port = "PORT",
    Switch = "SWITCH",
    Edge = "EDGE",
    /// An edge that does not track its gateway keeps attracting traffic after the gateway has died.
    Gateway = "GATEWAY",
    /// A static route that is not tracked keeps attracting traffic after its peer has died.
    StaticRoute = "STATIC_ROUTE",
    Pop = "POP",
    Metro = "METRO",
});

#[derive(Clone, Debug, PartialEq)]
pub struct SharedFate {
    pub kind: FateKind,
    pub name: String,
    pub connections: Vec<ResourceId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    /// The level with every path up.
    pub level: Resiliency,
    /// The level of only the paths that are known to be up.
    pub current_level: Resiliency,
    pub shared_fate: Vec<SharedFate>,
    /// What would raise the level, in words for the tenant.
    pub advice: String,
}

type Paths<'a> = BTreeMap<ResourceId, Path<'a>>;

pub fn report(inventory: &Inventory, paths: &Paths) -> Report {
    let blind_spots = blind_spots(inventory, paths);
    // A failure that no router notices moves no traffic, however many other paths there are.
    let ceiling = if blind_spots.is_empty() {
        Resiliency::Maximum
    } else {
        Resiliency::Single
    };
    let level = weakest(paths, |_, _| true).min(ceiling);
    let working = weakest(paths, |path, other| {
        path.can_carry(other.connection, other.reading)
    });
    // A path that is drained or being changed stands in for no other, but still carries traffic.
    let floor = if paths.values().any(|path| path.is_up(false)) {
        Resiliency::Single
    } else {
        Resiliency::None
    };
    let current_level = working.min(ceiling).max(floor);
    let mut shared_fate = [shared_parts(inventory, paths), blind_spots].concat();
    shared_fate.sort_by_key(|fate| fate.kind);

    let mut advice = Vec::new();
    let down = paths
        .iter()
        .filter(|(_, path)| !path.can_carry(path.connection, None));
    let down: Vec<_> = down.map(|(id, _)| id).collect();
    if !down.is_empty() {
        advice.push(format!(
            "Down, unread, drained or being changed: {}.",
            listed(down)
        ));
    } else if current_level < level {
        advice.push(
            "Some paths lack prefixes that others have. Announce the same ones on each.".to_owned(),
        );
    }
    advice.extend(
        next_steps(level, paths, &shared_fate)
            .into_iter()
            .map(str::to_owned),
    );
    Report {
        level,
        current_level,
        shared_fate,
        advice: advice.join(" "),
    }
}

/// Returns the level of the connection that is worst off. Each is protected only by the paths that
/// were ordered like it, and for which `counts` holds.
fn weakest(paths: &Paths, counts: impl Fn(&Path, &Path) -> bool) -> Resiliency {
    let level_of = |other: &Path| {
        let stand_ins = paths
            .values()
            .filter(|path| path.is_ordered_like(other.connection) && counts(path, other));
        let parts: Vec<_> = stand_ins.map(|path| &path.parts).collect();
        resiliency(&parts, &Parts::new())
    };
    paths
        .values()
        .map(level_of)
        .min()
        .unwrap_or(Resiliency::None)
}

fn shared_parts(inventory: &Inventory, paths: &Paths) -> Vec<SharedFate> {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    let mut pops_by_metro = BTreeMap::<_, BTreeSet<_>>::new();
    for (id, path) in paths {
        for part in &path.parts {
            users
                .entry(describe(inventory, part))
                .or_default()
                .push(id.clone());
            if let Part::Pop(pop) = part
                && let Some(metro) = inventory.pop(pop).and_then(|pop| pop.metro.as_ref())
            {
                pops_by_metro
                    .entry(metro.to_string())
                    .or_default()
                    .insert(pop);
                users
                    .entry((FateKind::Metro, metro.to_string()))
                    .or_default()
                    .push(id.clone());
            }
        }
    }
    // A metro with only one of the PoPs says nothing that the PoP does not.
    users.retain(|(kind, name), connections| {
        connections.len() > 1 && (*kind != FateKind::Metro || pops_by_metro[name].len() > 1)
    });
    let fates = users.into_iter();
    fates
        .map(|((kind, name), connections)| SharedFate {
            kind,
            name,
            connections,
        })
        .collect()
}

fn describe(inventory: &Inventory, part: &Part) -> (FateKind, String) {
    match part {
        Part::Ports(switch, ports) => (FateKind::Port, format!("{switch} {}", listed(ports))),
        Part::Pop(pop) => (FateKind::Pop, pop.to_string()),
        Part::Device(name) => match inventory.device(name).map(|(_, device)| device.role) {
            Some(DeviceRole::Edge) => (FateKind::Edge, name.to_string()),
            _ => (FateKind::Switch, name.to_string()),
        },
    }
}

/// Returns the failures that would cut all the paths off, because nothing withdraws the dead one.
fn blind_spots(inventory: &Inventory, paths: &Paths) -> Vec<SharedFate> {
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for (id, path) in paths {
        let connection = path.connection;
        let cluster = connection
            .handoff
            .as_ref()
            .and_then(|handoff| inventory.cluster(&handoff.cluster));
        if let Some(cluster) = cluster.filter(|cluster| !cluster.tracks_gateway()) {
            causes
                .entry((FateKind::Gateway, cluster.id.to_string()))
                .or_default()
                .push(id.clone());
        }
        let routes = connection.static_routes();
        if !routes.is_empty() && !connection.bgp_options.track_static_routes {
            causes
                .entry((FateKind::StaticRoute, listed(routes)))
                .or_default()
                .push(id.clone());
        }
    }
    let fates = causes.into_iter();
    fates
        .map(|((kind, name), connections)| SharedFate {
            kind,
            name,
            connections,
        })
        .collect()
}

fn next_steps(level: Resiliency, paths: &Paths, shared_fate: &[SharedFate]) -> Vec<&'static str> {
    let has = |kind| shared_fate.iter().any(|fate| fate.kind == kind);
    let all_parts: Vec<_> = paths.values().map(|path| &path.parts).collect();
    let by_parts_alone = resiliency(&all_parts, &Parts::new());
    let mut steps = Vec::new();
    if has(FateKind::Gateway) {
        steps.push(
            "A dead gateway of the cloud would go unnoticed. Ask support to have it tracked.",
        );
    }
    if has(FateKind::StaticRoute) {
        steps.push("A static route stays while its peer is dead. Set bgpOptions.trackStaticRoutes, or announce it over BGP.");
    }
    let lacks_bfd = |path: &Path| path.connection.bgp_options.bfd.disabled;
    if paths.len() > 1 && paths.values().any(lacks_bfd) {
        steps.push("A path without BFD may take minutes to fail over. Turn its BFD on.");
    }
    if weakest(paths, |_, _| true) < by_parts_alone {
        steps.push(
            "The connections differ in address families, MTU or static routes. Give each the same ones.",
        );
    }
    steps.extend(match by_parts_alone {
        Resiliency::None => Some("Attach a private connection."),
        Resiliency::Single => Some("Add a connection on a trunk in another PoP, or in the same PoP and the same diversity group."),
        Resiliency::Device => Some("Add a connection on a trunk in another PoP."),
        Resiliency::Site => Some("Add connections until two PoPs each have two that share no device, or three PoPs have one."),
        Resiliency::Maximum => None,
    });
    if level >= Resiliency::Site && has(FateKind::Metro) {
        steps.push("Some of the PoPs are in one metro, where a single event may hit them all.");
    }
    steps
}
