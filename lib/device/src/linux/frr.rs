//! The commands that turn one FRR config into another.

use std::collections::{BTreeSet, HashSet};

use super::{
    links,
    text::{Kind, Line, Text},
};

/// Removes what depends on links that may be about to go: whole BGP instances, and static routes.
pub fn withdraw(running: &Text, target: &Text) -> Vec<String> {
    let mut commands = remove_stanzas(Kind::Router, running, target);
    for kind in [Kind::Vrf, Kind::Interface] {
        for (header, old, new) in running
            .beside(target, kind)
            .filter(|(_, old, new)| Some(*old) != *new)
        {
            let stale = missing(&old.lines(), &new.unwrap_or_default().lines());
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

/// Everything else, with each filter in place before a neighbor uses it.
pub fn configure(running: &Text, target: &Text) -> Vec<String> {
    let mut commands = remove_stanzas(Kind::RouteMap, running, target);
    commands.extend(remove_stanzas(Kind::PrefixList, running, target));

    // A bgpd that has restarted has lost its filters too, though vtysh still shows zebra's copies of them.
    let bgpd_is_blank =
        running.all(Kind::Router).next().is_none() && target.all(Kind::Router).next().is_some();
    let changes = |kind| {
        let is_lost = bgpd_is_blank && matches!(kind, Kind::PrefixList | Kind::RouteMap);
        let stanzas = target
            .beside(running, kind)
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
            let edits = match (kind, old.unwrap_or_default().lines(), new.lines()) {
                (Kind::Vrf | Kind::Interface, old, new) => {
                    missing(&new, &old).into_iter().map(set).collect()
                }
                (_, old, new) => edits(&old, &new),
            };
            // An empty route map entry means something. FRR prints the other empty stanzas or not, as it likes.
            if !edits.is_empty() || (old.is_none() && matches!(kind, Kind::RouteMap | Kind::Router))
            {
                commands.extend(stanza(kind, header, edits));
            }
        }
    }
    commands
}

/// FRR remembers a VRF that it was ever configured for, even when it prints nothing of it.
pub fn forget_vrfs(running: &Text, target: &Text) -> Vec<String> {
    let name = |header| str::rsplit(header, ' ').next().unwrap_or_default();
    let kinds = [Kind::Vrf, Kind::Router];
    let removed = kinds
        .into_iter()
        .flat_map(|kind| running.beside(target, kind))
        .filter(|(_, _, new)| new.is_none());
    let mut gone: BTreeSet<_> = removed.map(|(header, ..)| name(header)).collect();
    if !gone.is_empty() {
        for (header, _) in kinds.into_iter().flat_map(|kind| target.all(kind)) {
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

fn remove_stanzas(kind: Kind, running: &Text, target: &Text) -> Vec<String> {
    running
        .beside(target, kind)
        .filter(|(_, _, new)| new.is_none())
        .map(|(header, ..)| negate(header))
        .collect()
}

fn edits<'a>(old: &[Line<'a>], new: &[Line<'a>]) -> Vec<Edit<'a>> {
    // A neighbor's `remote-as` cannot be removed without all its other settings, so it is made afresh.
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

    // Overwriting leaves no moment without a key or a filter.
    let overwritten =
        |old: &Line| slot(old).is_some() && added.iter().any(|new| slot(new) == slot(old));
    let stale = missing(&kept, new)
        .into_iter()
        .rev()
        .filter(|line| !overwritten(line));
    let mut edits: Vec<_> = dropped
        .iter()
        .map(|address| (None, format!("no neighbor {address}")))
        .collect();
    edits.extend(stale.map(|line| (line.family, negate(line.text))));
    edits.extend(added.into_iter().map(set));
    edits
}

/// Names a setting that has one value at a time.
fn slot<'a>(line: &Line<'a>) -> Option<(Option<&'a str>, &'a str, &'a str, &'a str)> {
    let (address, setting) = neighbor(line.text)?;
    match setting.split(' ').collect::<Vec<_>>()[..] {
        [name @ ("password" | "maximum-prefix"), ..] => Some((line.family, address, name, "")),
        [name @ ("route-map" | "prefix-list"), _, direction] => {
            Some((line.family, address, name, direction))
        }
        _ => None,
    }
}

/// Splits a `neighbor` line into the address and the setting.
fn neighbor(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix("neighbor ")?.split_once(' ')
}

fn set(line: Line<'_>) -> Edit<'_> {
    (line.family, line.text.to_owned())
}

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

/// The lines of `these` that `those` lacks, in order.
fn missing<'a>(these: &[Line<'a>], those: &[Line<'a>]) -> Vec<Line<'a>> {
    let those: HashSet<_> = those.iter().collect();
    these
        .iter()
        .filter(|line| !those.contains(line))
        .copied()
        .collect()
}

fn stanza<'a>(kind: Kind, header: &str, edits: impl IntoIterator<Item = Edit<'a>>) -> Vec<String> {
    let mut commands = vec![header.to_owned()];
    let mut open = None;
    for (family, command) in edits {
        if family != open {
            commands.extend(open.map(|_| " exit-address-family".to_owned()));
            commands.extend(family.map(|family| format!(" {family}")));
            open = family;
        }
        commands.push(format!(
            "{}{command}",
            if open.is_some() { "  " } else { " " }
        ));
    }
    commands.extend(open.map(|_| " exit-address-family".to_owned()));
    commands.push(
        if kind == Kind::Vrf {
            "exit-vrf"
        } else {
            "exit"
        }
        .to_owned(),
    );
    commands
}
