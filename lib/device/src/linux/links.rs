//! Computes the `ip`, `sysctl` and `tc` commands that turn one set of kernel links into another.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem::Finder;

use super::{
    IP, OWNED_PREFIX, SYSCTL, TC, limit, police, sources,
    text::{Kind, Line, Stanzas},
};
use crate::{layout::is_own_description, patch::Patch};

/// The metric of a VRF's unreachable default route. FRR reads it as distance 255, so any route that
/// FRR learns wins.
pub const UNREACHABLE_METRIC: u32 = 4_278_198_272;

/// The settings that a link gets before IPv6 is enabled on it. A tenant must not be able to steer
/// the router with advertisements or redirects, or disable the router's address by claiming it. The
/// address must also survive when a new master takes the link down and up again.
const IPV6_SETTINGS: [&str; 4] = [
    "accept_ra = 0",
    "accept_redirects = 0",
    "accept_dad = 0",
    "keep_addr_on_down = 1",
];
/// The end of the `sysctl` line that enables IPv6 on a link.
pub const ENABLE_IPV6: &str = "disable_ipv6 = 0";

/// One of Trunkline's own links, or a customer port. For a port, only `master`, `description` and
/// `ipv6` are used.
#[derive(Clone, Default, PartialEq)]
struct Link<'a> {
    /// The words after `type` in `ip link add`. Like the parent, they cannot change while the link
    /// exists.
    kind: &'a str,
    parent: Option<&'a str>,
    mtu: Option<&'a str>,
    master: Option<&'a str>,
    addresses: BTreeSet<&'a str>,
    description: Option<&'a str>,
    police: Option<&'a str>,
    /// The settings of a connection's bandwidth limit.
    limit: BTreeSet<&'a str>,
    /// The settings of the filter on source addresses.
    sources: BTreeSet<&'a str>,
    unreachable_default: bool,
    unreachable_ipv6_default: bool,
    /// The routes in a VRF's table that Trunkline, FRR and the kernel did not add.
    stray_routes: BTreeSet<&'a str>,
    ipv6: bool,
    up: bool,
    /// Lines that the parser does not recognize. Only a hand edit of a simulated device produces
    /// them.
    unknown: Vec<&'a str>,
}

type Links<'a> = BTreeMap<&'a str, Link<'a>>;

/// The commands, grouped into stages that run in the order of these fields. A new link gets its
/// filters and its IPv6 settings before it comes up.
#[derive(Default)]
struct Stages {
    delete: Vec<String>,
    /// Takes ports out of their masters. This follows the deletions, because a port stays
    /// promiscuous if it leaves a VRF while a bridged VLAN is still on it.
    release: Vec<String>,
    /// Creates links, and sets MTUs and routes.
    replace: Vec<String>,
    sysctl: Vec<String>,
    police: Vec<String>,
    /// Sets masters and addresses, and brings links up or down.
    connect: Vec<String>,
}

/// Appends the commands that change the links to `patch`.
pub fn diff(running: &Stanzas, target: &Stanzas, patch: &mut Patch) {
    let affected_links = affected_links(running, target);
    let (running, running_ports) = links(running, &affected_links);
    let (target, target_ports) = links(target, &affected_links);
    let to_delete = to_delete(&running, &target);
    let mut stages = Stages::default();

    // Ports come first, because a bond takes its MAC address from a port, and because a port goes
    // down and up again as it enters a VRF.
    let ports: BTreeSet<_> = running_ports.keys().chain(target_ports.keys()).collect();
    for port in ports {
        let bare = Link::default();
        let old = running_ports.get(port).unwrap_or(&bare);
        let new = target_ports.get(port).unwrap_or(&bare);
        if old.master != new.master || old.master.is_some_and(|master| to_delete.contains(master)) {
            stages.move_port(port, old.master.is_some(), new.master, &target);
        }
        stages.adjust_port(port, old, new);
    }
    for (name, old) in in_dependency_order(&running).into_iter().rev() {
        if to_delete.contains(name) {
            stages.delete(name, old);
        }
    }
    for (name, new) in in_dependency_order(&target) {
        match running.get(name).filter(|_| !to_delete.contains(name)) {
            Some(old) if old.master.is_some_and(|master| to_delete.contains(master)) => {
                // Deleting the master also detaches this link.
                let detached = Link {
                    master: None,
                    ..old.clone()
                };
                stages.adjust(name, &detached, new);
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

pub fn is_vrf(text: &Stanzas, link: &str) -> bool {
    let mut named = text
        .of_kind(Kind::Link)
        .filter(|(header, _)| name(header) == link);
    named.any(|(_, body)| {
        body.lines()
            .iter()
            .any(|line| line.text.starts_with("type vrf "))
    })
}

/// Returns the names of the links that the diff must parse: those that differ, those whose parent
/// or master is affected, and all bonds. Bonds are included because a port needs different commands
/// to join one.
fn affected_links<'a>(running: &Stanzas<'a>, target: &Stanzas<'a>) -> BTreeSet<&'a str> {
    let (same, changed): (Vec<_>, Vec<_>) = running
        .paired_with(target, Kind::Link)
        .partition(|(_, old, new)| Some(*old) == *new);
    let added = target
        .paired_with(running, Kind::Link)
        .filter(|(_, _, old)| old.is_none());
    let mut names: BTreeSet<_> = changed
        .into_iter()
        .chain(added)
        .map(|(header, ..)| name(header))
        .collect();
    let parent = Finder::new("parent ");
    let master = Finder::new("master ");
    let bond = Finder::new("type bond");
    let mut dependencies = Vec::new();
    for (header, body, _) in same {
        dependencies.extend(
            body.values(&parent)
                .chain(body.values(&master))
                .map(|base| (name(header), base)),
        );
        names.extend(body.values(&bond).map(|_| name(header)));
    }
    loop {
        let known = names.len();
        for (link, base) in &dependencies {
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
            // The port is brought up again, because a bond leaves a released port down.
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

    fn adjust_port(&mut self, port: &str, old: &Link, new: &Link) {
        let is_claimed = |port: &Link| {
            port.master
                .is_some_and(|master| master.starts_with(OWNED_PREFIX))
        };
        // With IPv6, a port would answer at its link-local address, even in a VRF. A text that was
        // not read from a router does not say whether a port has it.
        if is_claimed(new) && !new.ipv6 && (old.ipv6 || !is_claimed(old)) {
            self.sysctl
                .push(format!("net/ipv6/conf/{port}/disable_ipv6 = 1"));
        } else if new.ipv6 && !old.ipv6 {
            // This gives a port back. It is spelled unlike `ENABLE_IPV6`, which asks for forwarding.
            self.sysctl
                .push(format!("net/ipv6/conf/{port}/disable_ipv6=0"));
        }
        let descriptions = [old.description, new.description];
        if descriptions.into_iter().flatten().all(is_own_description) {
            self.describe(port, old, new);
        }
    }

    fn describe(&mut self, name: &str, old: &Link, new: &Link) {
        if old.description != new.description {
            let alias = new.description.unwrap_or("\"\"");
            self.connect
                .push(format!("link set dev {name} alias {alias}"));
        }
    }

    fn delete(&mut self, name: &str, old: &Link) {
        // A VRF's routes are deleted explicitly, because they name no link and would outlive the
        // VRF.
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
        // The router's settings decide whether a new link starts with IPv6. Assuming the opposite
        // of what is wanted makes `adjust` always set it.
        let created = Link {
            kind: new.kind,
            mtu: new.mtu,
            ipv6: !new.ipv6,
            ..Link::default()
        };
        self.adjust(name, &created, new);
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
        self.police
            .extend(sources::diff(name, &old.sources, &new.sources));
        self.police
            .extend(limit::diff(name, &old.limit, &new.limit));
        self.describe(name, old, new);
        self.replace.extend(route_changes(old, new));
        // The unreachable IPv6 default is added early and removed late, so that the VRF has it for
        // as long as any of its links has IPv6.
        let stage = if new.unreachable_ipv6_default {
            &mut self.replace
        } else {
            &mut self.connect
        };
        stage.extend(ipv6_default_change(old, new));

        // Addresses are added after the master is set, so that they never appear in the main table.
        let connect = &mut self.connect;
        // Disabling IPv6 has already removed the link's IPv6 addresses.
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
    // This uses `replace` and not `add`, because a VRF that was deleted by hand leaves its route in
    // the table.
    let verb = if new { "replace" } else { "del" };
    (old != new).then(|| {
        format!("route {verb} unreachable {destination} metric {UNREACHABLE_METRIC} {table}")
    })
}

/// Returns the links that must be deleted: those that are unwanted, those that cannot be changed in
/// place, and the VLANs on top of either.
fn to_delete<'a>(running: &Links<'a>, target: &Links) -> BTreeSet<&'a str> {
    let mut to_delete = BTreeSet::new();
    for (name, old) in in_dependency_order(running) {
        let same = |new: &Link| {
            (old.kind, old.parent, &old.unknown) == (new.kind, new.parent, &new.unknown)
        };
        if !target.get(name).is_some_and(same)
            || old.parent.is_some_and(|parent| to_delete.contains(parent))
        {
            to_delete.insert(name);
        }
    }
    to_delete
}

/// Sorts the links so that each comes after its master and its parent.
fn in_dependency_order<'a, 'b>(links: &'b Links<'a>) -> Vec<(&'a str, &'b Link<'a>)> {
    let mut links: Vec<_> = links.iter().map(|(name, link)| (*name, link)).collect();
    links.sort_by_key(|(_, link)| match link.parent {
        None if link.kind.starts_with("vrf") => 0,
        None => 1,
        Some(parent) if !parent.starts_with(OWNED_PREFIX) => 2,
        Some(parent) if !parent.starts_with("tl-s") => 3,
        Some(_) => 4,
    });
    links
}

/// Parses the links in `names`. Returns Trunkline's own links first, and the customer ports second.
fn links<'a>(text: &Stanzas<'a>, names: &BTreeSet<&str>) -> (Links<'a>, Links<'a>) {
    let stanzas = text
        .of_kind(Kind::Link)
        .map(|(header, body)| (name(header), body));
    let links = stanzas
        .filter(|(name, _)| names.contains(name))
        .map(|(name, body)| (name, link(&body.lines())));
    links.partition(|(name, _)| name.starts_with(OWNED_PREFIX))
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
            ("description", text) => link.description = Some(text),
            ("police", rate) => link.police = Some(rate),
            ("limit", setting) => drop(link.limit.insert(setting)),
            ("source", source) => drop(link.sources.insert(source)),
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
