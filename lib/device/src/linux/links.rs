//! The commands that turn one set of kernel links into another.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem::Finder;

use super::{
    IP, OWNED, SYSCTL, TC, police,
    text::{Kind, Line, Text},
};
use crate::renderer::Patch;

/// FRR reads this as distance 255, so any route that it learns wins.
pub const UNREACHABLE_METRIC: u32 = 4_278_198_272;

/// Set before a link gets IPv6. A tenant must not steer the router, or take its address away by claiming it; and an
/// address must outlive the bounce that a new master brings.
const IPV6_SETTINGS: [&str; 4] = [
    "accept_ra = 0",
    "accept_redirects = 0",
    "accept_dad = 0",
    "keep_addr_on_down = 1",
];
/// Ends the line that gives a link IPv6.
pub const ENABLE_IPV6: &str = "disable_ipv6 = 0";

/// One of Trunkline's own links, or a port, which has only a master.
#[derive(Clone, Default, PartialEq)]
struct Link<'a> {
    /// What follows `type` in `ip link add`. Like the parent, it is fixed for the life of the link.
    kind: &'a str,
    parent: Option<&'a str>,
    mtu: Option<&'a str>,
    master: Option<&'a str>,
    addresses: BTreeSet<&'a str>,
    police: Option<&'a str>,
    unreachable_default: bool,
    unreachable_ipv6_default: bool,
    /// Routes in a VRF's table that are neither Trunkline's, FRR's nor the kernel's.
    stray_routes: BTreeSet<&'a str>,
    ipv6: bool,
    up: bool,
    /// Lines that mean nothing here. Only a hand edit of the simulator makes them.
    unknown: Vec<&'a str>,
}

type Links<'a> = BTreeMap<&'a str, Link<'a>>;

/// The commands by stage. A new link is policed, and deaf to IPv6, before it is up.
#[derive(Default)]
struct Stages {
    delete: Vec<String>,
    /// A port that leaves a VRF while a bridged VLAN is still on it stays promiscuous, so this follows the deletions.
    release: Vec<String>,
    replace: Vec<String>,
    sysctl: Vec<String>,
    police: Vec<String>,
    connect: Vec<String>,
}

pub fn diff(running: &Text, target: &Text, patch: &mut Patch) {
    let concerned = concerned(running, target);
    let (running, running_ports) = links(running, &concerned);
    let (target, target_ports) = links(target, &concerned);
    let doomed = doomed(&running, &target);
    let mut stages = Stages::default();

    // Ports come first: a bond takes its address from one, and a port is bounced as it enters a VRF.
    for port in running_ports
        .keys()
        .chain(target_ports.keys())
        .collect::<BTreeSet<_>>()
    {
        let master = |ports: &Links<'_>| {
            ports
                .get(port)
                .and_then(|port| port.master)
                .map(str::to_owned)
        };
        let old = master(&running_ports);
        let new = master(&target_ports);
        if old != new || old.as_deref().is_some_and(|master| doomed.contains(master)) {
            stages.move_port(port, old.is_some(), new.as_deref(), &target);
        }
    }
    for (name, _) in in_order(&running)
        .into_iter()
        .rev()
        .filter(|(name, _)| doomed.contains(name))
    {
        stages.delete(name, &running[name]);
    }
    for (name, new) in in_order(&target) {
        match running.get(name).filter(|_| !doomed.contains(name)) {
            Some(old) if old.master.is_some_and(|master| doomed.contains(master)) => {
                stages.adjust(
                    name,
                    &Link {
                        master: None,
                        ..old.clone()
                    },
                    new,
                );
            }
            Some(old) if old == new => {}
            Some(old) => stages.adjust(name, old, new),
            None => stages.create(name, new),
        }
    }

    patch.push(IP, stages.delete);
    patch.push(IP, stages.release);
    patch.push(IP, stages.replace);
    patch.push(SYSCTL, stages.sysctl);
    patch.push(TC, stages.police);
    patch.push(IP, stages.connect);
}

pub fn is_vrf(text: &Text, link: &str) -> bool {
    let mut named = text
        .all(Kind::Link)
        .filter(|(header, _)| name(header) == link);
    named.any(|(_, body)| {
        body.lines()
            .iter()
            .any(|line| line.text.starts_with("type vrf "))
    })
}

/// The links that differ, those that stand on them, and the bonds, which a port enters in its own way.
fn concerned<'a>(running: &Text<'a>, target: &Text<'a>) -> BTreeSet<&'a str> {
    let (same, changed): (Vec<_>, Vec<_>) = running
        .beside(target, Kind::Link)
        .partition(|(_, old, new)| Some(*old) == *new);
    let added = target
        .beside(running, Kind::Link)
        .filter(|(_, _, old)| old.is_none());
    let mut names: BTreeSet<_> = changed
        .into_iter()
        .chain(added)
        .map(|(header, ..)| name(header))
        .collect();
    let [parent, master, bond] = ["parent ", "master ", "type bond"].map(Finder::new);
    let mut under = Vec::new();
    for (header, body, _) in same {
        under.extend(
            body.values(&parent)
                .chain(body.values(&master))
                .map(|base| (name(header), base)),
        );
        names.extend(body.values(&bond).map(|_| name(header)));
    }
    loop {
        let known = names.len();
        for (link, base) in &under {
            if names.contains(base) {
                names.insert(link);
            }
        }
        if names.len() == known {
            return names;
        }
    }
}

impl Stages {
    fn move_port(&mut self, port: &str, has_master: bool, master: Option<&str>, target: &Links) {
        if has_master {
            // A bond leaves a port down when it lets go of it.
            self.release.extend([
                format!("link set dev {port} nomaster"),
                format!("link set dev {port} up"),
            ]);
        }
        if let Some(master) = master {
            if target
                .get(master)
                .is_some_and(|master| master.kind.starts_with("bond"))
            {
                self.connect.push(format!("link set dev {port} down"));
            }
            self.connect
                .push(format!("link set dev {port} master {master}"));
            self.connect.push(format!("link set dev {port} up"));
        }
    }

    fn delete(&mut self, name: &str, old: &Link) {
        // These routes name no link, and so would outlive the VRF.
        let bare = Link {
            kind: old.kind,
            ..Link::default()
        };
        self.delete.extend(
            route_changes(old, &bare)
                .into_iter()
                .chain(ipv6_default_change(old, &bare)),
        );
        self.delete.push(format!("link del dev {name}"));
    }

    fn create(&mut self, name: &str, new: &Link) {
        let parent = new
            .parent
            .map(|parent| format!(" link {parent}"))
            .unwrap_or_default();
        let mtu = new.mtu.map(|mtu| format!(" mtu {mtu}")).unwrap_or_default();
        self.replace.push(format!(
            "link add{parent} name {name}{mtu} type {}",
            new.kind
        ));
        // Whether it is born with IPv6 depends on the router, so that is always set.
        self.adjust(
            name,
            &Link {
                kind: new.kind,
                mtu: new.mtu,
                ipv6: !new.ipv6,
                ..Link::default()
            },
            new,
        );
    }

    fn adjust(&mut self, name: &str, old: &Link, new: &Link) {
        if let Some(mtu) = new.mtu.filter(|_| old.mtu != new.mtu) {
            self.replace.push(format!("link set dev {name} mtu {mtu}"));
        }
        if old.ipv6 != new.ipv6 {
            let settings = if new.ipv6 {
                [&IPV6_SETTINGS[..], &[ENABLE_IPV6]].concat()
            } else {
                vec!["disable_ipv6 = 1"]
            };
            self.sysctl.extend(
                settings
                    .iter()
                    .map(|setting| format!("net/ipv6/conf/{name}/{setting}")),
            );
        }
        self.police
            .extend(police::diff(name, old.police, new.police));
        self.replace.extend(route_changes(old, new));
        // The VRF is closed for as long as any of its links has IPv6.
        let stage = if new.unreachable_ipv6_default {
            &mut self.replace
        } else {
            &mut self.connect
        };
        stage.extend(ipv6_default_change(old, new));

        // Addresses come after the master, so that they never show in the main table.
        let connect = &mut self.connect;
        // A link that has lost IPv6 has lost those addresses with it.
        let stale = old
            .addresses
            .difference(&new.addresses)
            .filter(|address| new.ipv6 || !address.contains(':'));
        connect.extend(stale.map(|old| format!("address del {old} dev {name}")));
        if old.master != new.master {
            let master = new
                .master
                .map_or("nomaster".to_owned(), |master| format!("master {master}"));
            connect.push(format!("link set dev {name} {master}"));
        }
        connect.extend(
            new.addresses
                .difference(&old.addresses)
                .map(|new| format!("address add {new} dev {name}")),
        );
        if old.up != new.up {
            connect.push(format!(
                "link set dev {name} {}",
                if new.up { "up" } else { "down" }
            ));
        }
    }
}

fn route_changes(old: &Link, new: &Link) -> Vec<String> {
    let Some(table) = new.kind.strip_prefix("vrf ") else {
        return Vec::new();
    };
    let strays = old.stray_routes.difference(&new.stray_routes);
    let mut commands: Vec<_> = strays
        .map(|route| format!("route del {route} {table}"))
        .collect();
    commands.extend(default_change(
        "default",
        table,
        old.unreachable_default,
        new.unreachable_default,
    ));
    commands
}

fn ipv6_default_change(old: &Link, new: &Link) -> Option<String> {
    default_change(
        "::/0",
        new.kind.strip_prefix("vrf ")?,
        old.unreachable_ipv6_default,
        new.unreachable_ipv6_default,
    )
}

fn default_change(destination: &str, table: &str, old: bool, new: bool) -> Option<String> {
    // A VRF that was deleted by hand has left its route in the table.
    let verb = if new { "replace" } else { "del" };
    (old != new).then(|| {
        format!("route {verb} unreachable {destination} metric {UNREACHABLE_METRIC} {table}")
    })
}

/// The links that must be deleted: unwanted ones, ones that cannot be changed in place, and the VLANs on those.
fn doomed<'a>(running: &Links<'a>, target: &Links) -> BTreeSet<&'a str> {
    let mut doomed = BTreeSet::new();
    for (name, old) in in_order(running) {
        let same = |new: &Link| {
            (old.kind, old.parent, &old.unknown) == (new.kind, new.parent, &new.unknown)
        };
        if !target.get(name).is_some_and(same)
            || old.parent.is_some_and(|parent| doomed.contains(parent))
        {
            doomed.insert(name);
        }
    }
    doomed
}

/// Each link after its master and its parent.
fn in_order<'a, 'b>(links: &'b Links<'a>) -> Vec<(&'a str, &'b Link<'a>)> {
    let mut links: Vec<_> = links.iter().map(|(name, link)| (*name, link)).collect();
    links.sort_by_key(|(_, link)| match link.parent {
        None if link.kind.starts_with("vrf") => 0,
        None => 1,
        Some(parent) if !parent.starts_with(OWNED) => 2,
        Some(_) => 3,
    });
    links
}

/// Trunkline's own links, and the ports.
fn links<'a>(text: &Text<'a>, names: &BTreeSet<&str>) -> (Links<'a>, Links<'a>) {
    let stanzas = text
        .all(Kind::Link)
        .map(|(header, body)| (name(header), body));
    let links = stanzas
        .filter(|(name, _)| names.contains(name))
        .map(|(name, body)| (name, link(&body.lines())));
    links.partition(|(name, _)| name.starts_with(OWNED))
}

fn name(header: &str) -> &str {
    header.trim_start_matches("link").trim_start()
}

fn link<'a>(lines: &[Line<'a>]) -> Link<'a> {
    let mut link = Link::default();
    for line in lines {
        match line.text.split_once(' ').unwrap_or((line.text, "")) {
            ("type", kind) => link.kind = kind,
            ("parent", parent) => link.parent = Some(parent),
            ("mtu", mtu) => link.mtu = Some(mtu),
            ("master", master) => link.master = Some(master),
            ("address", address) => drop(link.addresses.insert(address)),
            ("police", rate) => link.police = Some(rate),
            ("unreachable", "default") => link.unreachable_default = true,
            ("unreachable", "::/0") => link.unreachable_ipv6_default = true,
            ("route", route) => drop(link.stray_routes.insert(route)),
            ("ipv6", "") => link.ipv6 = true,
            (state @ ("up" | "down"), "") => link.up = state == "up",
            _ => link.unknown.push(line.text),
        }
    }
    link
}
