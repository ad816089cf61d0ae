//! A Linux router's config as text, and which of it Trunkline owns.
//!
//! FRR's part is what `show running-config` prints. The kernel has no such text, so each link gets a stanza in the
//! same style: a header, indented settings, and `exit`.

use std::ops::Range;

use trunkline_domain::inventory::Device;

use super::OWNED;

/// The owned stanzas of a text, by kind and header.
pub struct Text<'a> {
    /// Sorted. Each has a range of `lines`, because an edge has thousands and every deploy reads them twice.
    stanzas: Vec<((Kind, &'a str), Range<usize>)>,
    lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Link,
    /// One entry, with no lines under it.
    PrefixList,
    RouteMap,
    Vrf,
    /// Never rendered, but a hand edit may add one.
    Interface,
    Router,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Line<'a> {
    /// The `address-family` line that it stands under.
    pub family: Option<&'a str>,
    pub text: &'a str,
}

/// The part that a line plays in a text.
enum Role {
    Header(Kind),
    Setting,
    End,
    /// A setting or an end whose header is missing.
    Orphan,
    Foreign,
}

impl<'a> Text<'a> {
    pub fn parse(text: &'a str, device: &Device) -> Self {
        let (mut stanzas, mut lines, mut family) = (Vec::new(), Vec::with_capacity(text.len() / 24), None);
        for (role, line) in roles(text, device) {
            match (role, line.trim()) {
                (Role::Header(kind), header) => {
                    stanzas.push(((kind, header), lines.len()..lines.len()));
                    family = None;
                }
                (Role::Setting, "" | "!") => {}
                (Role::Setting, "exit-address-family") => family = None,
                (Role::Setting, text) if text.starts_with("address-family ") => family = Some(text),
                (Role::Setting, text) => {
                    lines.push(Line { family, text });
                    stanzas.last_mut().into_iter().for_each(|(_, range)| range.end = lines.len());
                }
                (Role::End | Role::Orphan | Role::Foreign, _) => {}
            }
        }
        stanzas.sort_by_key(|(key, _)| *key);
        // A header that comes again continues its stanza.
        stanzas.dedup_by(|(key, more), (earlier, range)| {
            if key == earlier {
                let start = lines.len();
                lines.extend_from_within(range.clone());
                lines.extend_from_within(more.clone());
                *range = start..lines.len();
            }
            key == earlier
        });
        Self { stanzas, lines }
    }

    /// The headers and lines of one kind of stanza.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = (&'a str, &[Line<'a>])> {
        let from = &self.stanzas[self.stanzas.partition_point(|((other, _), _)| *other < kind)..];
        let stanzas = from.iter().take_while(move |((other, _), _)| *other == kind);
        stanzas.map(|((_, header), range)| (*header, &self.lines[range.clone()]))
    }

    pub fn get(&self, kind: Kind, header: &'a str) -> Option<&[Line<'a>]> {
        let index = self.stanzas.binary_search_by_key(&(kind, header), |(key, _)| *key).ok()?;
        Some(&self.lines[self.stanzas[index].1.clone()])
    }
}

/// The owned lines of a text, and the foreign ones, each exactly as written.
pub fn split(text: &str, device: &Device) -> (String, String) {
    let (mut owned, mut foreign) = (String::with_capacity(text.len()), String::new());
    for (role, line) in roles(text, device) {
        match role {
            Role::Header(_) | Role::Setting | Role::End => owned.push_str(line),
            Role::Foreign => foreign.push_str(line),
            Role::Orphan => {}
        }
    }
    if !owned.is_empty() && !owned.ends_with('\n') {
        owned.push('\n');
    }
    (owned, foreign)
}

fn roles<'a>(text: &'a str, device: &Device) -> impl Iterator<Item = (Role, &'a str)> {
    let (mut in_owned, mut in_foreign) = (false, false);
    let (ends, mut start) = (memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1).chain([text.len()]), 0);
    let lines = ends.map(move |end| &text[std::mem::replace(&mut start, end)..end]);
    lines.filter(|line| !line.is_empty()).map(move |line| {
        let is_setting = line.starts_with(' ');
        let is_end = !is_setting && matches!(line.trim_end(), "exit" | "exit-vrf");
        let role = match (in_owned, in_foreign) {
            (true, _) if is_setting => Role::Setting,
            (true, _) if is_end => Role::End,
            (_, false) if is_setting || is_end => Role::Orphan,
            _ if is_setting || is_end => Role::Foreign,
            _ => kind(line, device).map_or(Role::Foreign, Role::Header),
        };
        match role {
            _ if is_end => (in_owned, in_foreign) = (false, false),
            Role::Header(kind) => (in_owned, in_foreign) = (kind != Kind::PrefixList, false),
            Role::Foreign => in_foreign = true,
            _ => {}
        }
        (role, line)
    })
}

/// The ownership boundary.
fn kind(header: &str, device: &Device) -> Option<Kind> {
    let mut words = header.split_ascii_whitespace();
    let words: [&str; 5] = std::array::from_fn(|_| words.next().unwrap_or_default());
    let (kind, name) = match words {
        ["link", name, "", ..] => (Kind::Link, name),
        ["ip" | "ipv6", "prefix-list", name, ..] => (Kind::PrefixList, name),
        ["route-map", name, ..] => (Kind::RouteMap, name),
        ["vrf", name, ..] => (Kind::Vrf, name),
        ["interface", name, ..] => (Kind::Interface, name),
        ["router", "bgp", _, "vrf", name] => (Kind::Router, name),
        _ => return None,
    };
    let is_port = || kind == Kind::Link && device.ports.iter().any(|port| port.name.as_str() == name);
    (name.starts_with(OWNED) || is_port()).then_some(kind)
}
