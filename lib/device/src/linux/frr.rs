//! Computes the `vtysh` commands that turn one FRR config into another.

use std::collections::{BTreeSet, HashSet};

use super::{
    bfd, links,
    text::{Kind, Line, Stanzas},
};

/// Returns the commands that must run before links are deleted. They remove whole BGP instances and
/// static routes, which depend on those links.
pub fn withdraw(running: &Stanzas, target: &Stanzas) -> Vec<String> {
    let mut commands = remove_stanzas(Kind::Router, running, target);
    for kind in [Kind::Vrf, Kind::Interface] {
        let changed = running
            .paired_with(target, kind)
            .filter(|(_, old, new)| Some(*old) != *new);
        for (header, old, new) in changed {
            let new_lines = new.unwrap_or_default().lines();
            let mut stale = missing(&old.lines(), &new_lines);
            // A route that only gets other BFD timers is overwritten, so that it is never withdrawn.
            let tracked = |line: &Line| Some(line.text.split_once(" bfd")?.0.to_owned());
            let kept: HashSet<_> = new_lines.iter().filter_map(tracked).collect();
            stale.retain(|line| tracked(line).is_none_or(|route| !kept.contains(&route)));
            if !stale.is_empty() {
                commands.extend(stanza(
                    kind,
                    header,
                    stale.iter().map(|line| (line.family, negate(line.text))),
                ));
            }
        }
    }
    commands
}

/// Returns the commands that run after the links have changed. Each filter is in place before a
/// neighbor uses it.
pub fn configure(running: &Stanzas, target: &Stanzas) -> Vec<String> {
    // FRR knows an entry only by its map and its number, so a stale entry goes before its successor
    // comes. A whole map goes last, because a neighbor whose map is missing gets no routes.
    let map_name = |header| str::split(header, "route-map ").nth(1)?.split(' ').next();
    let maps: HashSet<_> = target
        .of_kind(Kind::RouteMap)
        .map(|(header, _)| map_name(header))
        .collect();
    let stale_entries = remove_stanzas(Kind::RouteMap, running, target);
    let (of_kept_maps, of_removed_maps): (Vec<_>, Vec<_>) = stale_entries
        .iter()
        .partition(|command| maps.contains(&map_name(command)));
    let mut commands: Vec<_> = of_kept_maps.into_iter().cloned().collect();
    commands.extend(bfd::configure(running, target));

    // A restarted bgpd has lost its filters too, although vtysh still shows zebra's copies of them.
    // So all filters are sent again.
    let bgpd_is_blank = running.of_kind(Kind::Router).next().is_none()
        && target.of_kind(Kind::Router).next().is_some();
    let changes = |kind| {
        let is_lost = bgpd_is_blank && matches!(kind, Kind::PrefixList | Kind::RouteMap);
        let stanzas = target
            .paired_with(running, kind)
            .map(move |(header, new, old)| (header, new, old.filter(|_| !is_lost)));
        stanzas.filter(|(_, new, old)| Some(*new) != *old)
    };
    commands.extend(
        changes(Kind::PrefixList)
            .filter(|(_, _, old)| old.is_none())
            .map(|(entry, ..)| entry.to_owned()),
    );

    for kind in [Kind::RouteMap, Kind::Vrf, Kind::Interface, Kind::Router] {
        for (header, new, old) in changes(kind) {
            let old_lines = old.unwrap_or_default().lines();
            let new_lines = new.lines();
            let edits = match kind {
                // `withdraw` has already removed the stale lines of these stanzas.
                Kind::Vrf | Kind::Interface => missing(&new_lines, &old_lines)
                    .into_iter()
                    .map(add_line)
                    .collect(),
                _ => edits(&old_lines, &new_lines),
            };
            // A new route map entry or BGP instance is created even if it is empty, because an
            // empty entry has an effect. FRR may or may not print the other kinds of stanza when
            // they are empty.
            if !edits.is_empty() || (old.is_none() && matches!(kind, Kind::RouteMap | Kind::Router))
            {
                commands.extend(stanza(kind, header, edits));
            }
        }
    }
    commands.extend(of_removed_maps.into_iter().cloned());
    commands.extend(remove_stanzas(Kind::PrefixList, running, target));
    commands.extend(bfd::remove_unused(running, target));
    commands
}

/// Returns the commands that delete the removed VRFs from FRR. FRR remembers every VRF that it was
/// ever configured for, even when it prints nothing about it.
pub fn forget_vrfs(running: &Stanzas, target: &Stanzas) -> Vec<String> {
    let name = |header| str::rsplit(header, ' ').next().unwrap_or_default();
    let kinds = [Kind::Vrf, Kind::Router];
    let removed = kinds
        .into_iter()
        .flat_map(|kind| running.paired_with(target, kind))
        .filter(|(_, _, new)| new.is_none());
    let mut gone: BTreeSet<_> = removed.map(|(header, ..)| name(header)).collect();
    if !gone.is_empty() {
        for (header, _) in kinds.into_iter().flat_map(|kind| target.of_kind(kind)) {
            gone.remove(name(header));
        }
        gone.retain(|name| !links::is_vrf(target, name));
    }
    gone.into_iter()
        .map(|name| format!("no vrf {name}"))
        .collect()
}

/// A command, and the address family that it belongs in.
type Edit<'a> = (Option<&'a str>, String);

/// Identifies a neighbor's setting that has one value at a time, so a new value replaces the old.
#[derive(PartialEq)]
struct SettingKey<'a> {
    family: Option<&'a str>,
    neighbor: &'a str,
    name: &'a str,
    /// `in` or `out` for a filter, and empty for other settings.
    direction: &'a str,
}

fn remove_stanzas(kind: Kind, running: &Stanzas, target: &Stanzas) -> Vec<String> {
    running
        .paired_with(target, kind)
        .filter(|(_, _, new)| new.is_none())
        .map(|(header, ..)| negate(header))
        .collect()
}

/// Returns the commands that turn one stanza's lines from `old` into `new`.
fn edits<'a>(old: &[Line<'a>], new: &[Line<'a>]) -> Vec<Edit<'a>> {
    // Removing a neighbor's `remote-as` removes all its other settings too, so such a neighbor is
    // deleted and created again.
    let dropped: Vec<_> = missing(old, new)
        .into_iter()
        .filter_map(|line| {
            neighbor(line.text).filter(|(_, setting)| setting.starts_with("remote-as "))
        })
        .map(|(address, _)| address)
        .collect();
    let survives = |line: &Line| {
        neighbor(line.text.trim_start_matches("no "))
            .is_none_or(|(address, _)| !dropped.contains(&address))
    };
    let kept: Vec<_> = old.iter().copied().filter(survives).collect();
    let added = missing(new, &kept);

    // A setting that gets a new value is not removed first, so the session is never without its key
    // or filter.
    let overwritten = |old: &Line| {
        setting_key(old).is_some() && added.iter().any(|new| setting_key(new) == setting_key(old))
    };
    let stale = missing(&kept, new)
        .into_iter()
        .rev()
        .filter(|line| !overwritten(line));
    let mut edits: Vec<_> = dropped
        .iter()
        .map(|address| (None, format!("no neighbor {address}")))
        .collect();
    edits.extend(stale.map(|line| (line.family, negate(line.text))));
    edits.extend(added.into_iter().map(add_line));
    edits
}

/// Returns `None` unless the line is a setting that a new value overwrites.
fn setting_key<'a>(line: &Line<'a>) -> Option<SettingKey<'a>> {
    let (address, setting) = neighbor(line.text)?;
    let (name, direction) = match setting.split(' ').collect::<Vec<_>>()[..] {
        [name @ ("password" | "maximum-prefix" | "local-as"), ..] => (name, ""),
        ["bfd", name @ "profile", _] => (name, ""),
        [name @ ("route-map" | "prefix-list"), _, direction] => (name, direction),
        _ => return None,
    };
    Some(SettingKey {
        family: line.family,
        neighbor: address,
        name,
        direction,
    })
}

/// Splits a `neighbor` line into the address and the setting.
fn neighbor(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix("neighbor ")?.split_once(' ')
}

fn add_line(line: Line<'_>) -> Edit<'_> {
    (line.family, line.text.to_owned())
}

/// Returns the command that removes a line from the config.
fn negate(line: &str) -> String {
    match (line.strip_prefix("no "), neighbor(line)) {
        (Some(positive), _) => positive.to_owned(),
        (_, Some((address, setting))) if setting.starts_with("password ") => {
            format!("no neighbor {address} password")
        }
        (_, Some((address, setting))) if setting.starts_with("description ") => {
            format!("no neighbor {address} description")
        }
        _ => format!("no {line}"),
    }
}

/// Returns the `lines` that are not among `others`, in their original order.
fn missing<'a>(lines: &[Line<'a>], others: &[Line<'a>]) -> Vec<Line<'a>> {
    let others: HashSet<_> = others.iter().collect();
    lines
        .iter()
        .filter(|line| !others.contains(line))
        .copied()
        .collect()
}

/// Returns the commands that enter a stanza, make each edit in its address family, and leave again.
fn stanza<'a>(kind: Kind, header: &str, edits: impl IntoIterator<Item = Edit<'a>>) -> Vec<String> {
    let mut commands = vec![header.to_owned()];
    let mut open_family = None;
    for (family, command) in edits {
        if family != open_family {
            commands.extend(open_family.map(|_| " exit-address-family".to_owned()));
            commands.extend(family.map(|family| format!(" {family}")));
            open_family = family;
        }
        let indent = if open_family.is_some() { "  " } else { " " };
        commands.push(format!("{indent}{command}"));
    }
    commands.extend(open_family.map(|_| " exit-address-family".to_owned()));
    let exit = if kind == Kind::Vrf {
        "exit-vrf"
    } else {
        "exit"
    };
    commands.push(exit.to_owned());
    commands
}
