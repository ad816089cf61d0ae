//! Parses a Linux router's config text, and decides which parts of it Trunkline owns.
//!
//! FRR's part is what `show running-config` prints. The kernel has no such text, so each link gets
//! a stanza in the same style: a header, indented settings, and `exit`.

use std::ops::Range;

use memchr::memmem::Finder;
use trunkline_domain::inventory::Device;

use super::OWNED_PREFIX;

const END_OF_FAMILY: &str = "exit-address-family";

/// The owned stanzas of a text, by kind and header.
pub struct Stanzas<'a> {
    /// Each stanza's kind and header, in sorted order, with the range of `runs` that holds its
    /// settings.
    stanzas: Vec<((Kind, &'a str), Range<usize>)>,
    /// Slices of the text. Each is a run of consecutive indented lines.
    runs: Vec<&'a str>,
}

/// A stanza's settings, still unparsed. An edge has thousands of stanzas and a deploy changes few,
/// so only the changed ones are parsed.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Body<'t, 'a>(&'t [&'a str]);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Link,
    /// One entry of a prefix list. It has no lines under it.
    PrefixList,
    RouteMap,
    BfdProfile,
    Vrf,
    /// Trunkline never renders this kind, but a hand edit may add one.
    Interface,
    Router,
}

/// One setting in a stanza.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Line<'a> {
    /// The `address-family` line that this setting is under.
    pub family: Option<&'a str>,
    pub text: &'a str,
}

/// The part that a line, or a run of indented lines, plays in a text.
enum Role {
    Header(Kind),
    Setting,
    End,
    /// A setting or an end whose header is missing.
    Orphan,
    /// Text that Trunkline does not own.
    Foreign,
}

impl<'a> Stanzas<'a> {
    pub fn parse(text: &'a str, device: &Device) -> Self {
        let mut stanzas = Vec::new();
        let mut runs = Vec::new();
        for (role, run) in roles(text, device) {
            match role {
                Role::Header(kind) => stanzas.push(((kind, run.trim()), runs.len()..runs.len())),
                Role::Setting => {
                    runs.push(run);
                    if let Some((_, range)) = stanzas.last_mut() {
                        range.end = runs.len();
                    }
                }
                Role::End | Role::Orphan | Role::Foreign => {}
            }
        }
        stanzas.sort_by_key(|(key, _)| *key);
        // A repeated header continues the earlier stanza, outside any address family.
        stanzas.dedup_by(|(key, more), (earlier, range)| {
            if key == earlier {
                let start = runs.len();
                runs.extend_from_within(range.clone());
                runs.push(END_OF_FAMILY);
                runs.extend_from_within(more.clone());
                *range = start..runs.len();
            }
            key == earlier
        });
        Self { stanzas, runs }
    }

    /// Returns the header and the body of each stanza of one kind, sorted by header.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&'a str, Body<'_, 'a>)> {
        let start = self
            .stanzas
            .partition_point(|((other, _), _)| *other < kind);
        let stanzas = self.stanzas[start..]
            .iter()
            .take_while(move |((other, _), _)| *other == kind);
        stanzas.map(|((_, header), range)| (*header, Body(&self.runs[range.clone()])))
    }

    /// Works like `of_kind`, and adds the body that `other` has under the same header, if any.
    pub fn paired_with<'t>(
        &'t self,
        other: &'t Self,
        kind: Kind,
    ) -> impl Iterator<Item = (&'a str, Body<'t, 'a>, Option<Body<'t, 'a>>)> {
        let mut others = other.of_kind(kind).peekable();
        self.of_kind(kind).map(move |(header, body)| {
            while others.next_if(|(other, _)| *other < header).is_some() {}
            let counterpart = others.next_if(|(other, _)| *other == header);
            (header, body, counterpart.map(|(_, body)| body))
        })
    }
}

impl<'a> Body<'_, 'a> {
    pub fn lines(self) -> Vec<Line<'a>> {
        let mut lines = Vec::new();
        let mut family = None;
        for text in self.0.iter().flat_map(|run| run.lines()).map(str::trim) {
            match text {
                "" | "!" => {}
                END_OF_FAMILY => family = None,
                _ if text.starts_with("address-family ") => family = Some(text),
                _ => lines.push(Line { family, text }),
            }
        }
        lines
    }

    /// Returns the rest of the line after each match of `finder`. This is faster than parsing, but
    /// may return too much, because a match need not be at the start of a setting.
    pub fn values(self, finder: &Finder) -> impl Iterator<Item = &'a str> {
        let value = |run: &'a str, at| {
            run[at + finder.needle().len()..]
                .lines()
                .next()
                .unwrap_or_default()
                .trim_end()
        };
        self.0.iter().flat_map(move |run| {
            finder
                .find_iter(run.as_bytes())
                .map(move |at| value(run, at))
        })
    }
}

/// The owned lines of a text, each exactly as written.
pub fn owned(text: &str, device: &Device) -> String {
    let mut owned = String::with_capacity(text.len());
    let is_owned = |role: &Role| matches!(role, Role::Header(_) | Role::Setting | Role::End);
    owned.extend(
        roles(text, device)
            .filter(|(role, _)| is_owned(role))
            .map(|(_, run)| run),
    );
    if !owned.is_empty() && !owned.ends_with('\n') {
        owned.push('\n');
    }
    owned
}

/// Returns the lines of a text that Trunkline does not own.
pub fn foreign(text: &str, device: &Device) -> String {
    roles(text, device)
        .filter(|(role, _)| matches!(role, Role::Foreign))
        .map(|(_, run)| run)
        .collect()
}

/// Splits a text into unindented lines and runs of indented lines, and gives each its role.
fn roles<'a>(text: &'a str, device: &Device) -> impl Iterator<Item = (Role, &'a str)> {
    let mut in_owned = false;
    let mut in_foreign = false;
    let bytes = text.as_bytes();
    let mut start = 0;
    let mut ends = memchr::memchr_iter(b'\n', bytes).map(|end| end + 1);
    let runs = std::iter::from_fn(move || {
        let indented = *bytes.get(start)? == b' ';
        let end = ends
            .find(|end| !indented || bytes.get(*end) != Some(&b' '))
            .unwrap_or(text.len());
        Some(&text[std::mem::replace(&mut start, end)..end])
    });
    runs.map(move |line| {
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
            _ if is_end => {
                in_owned = false;
                in_foreign = false;
            }
            Role::Header(kind) => {
                in_owned = kind != Kind::PrefixList;
                in_foreign = false;
            }
            Role::Foreign => in_foreign = true,
            _ => {}
        }
        (role, line)
    })
}

/// Returns the kind of stanza that `header` opens, or `None` if Trunkline does not own it. This
/// function alone decides ownership.
fn kind(header: &str, device: &Device) -> Option<Kind> {
    let mut words = header.split_ascii_whitespace();
    let words: [&str; 5] = std::array::from_fn(|_| words.next().unwrap_or_default());
    let (kind, name) = match words {
        ["link", name, "", ..] => (Kind::Link, name),
        ["ip" | "ipv6", "prefix-list", name, ..] => (Kind::PrefixList, name),
        ["route-map", name, ..] => (Kind::RouteMap, name),
        ["bfd", "profile", name, ..] => (Kind::BfdProfile, name),
        ["vrf", name, ..] => (Kind::Vrf, name),
        ["interface", name, ..] => (Kind::Interface, name),
        ["router", "bgp", _, "vrf", name] => (Kind::Router, name),
        _ => return None,
    };
    let is_port =
        || kind == Kind::Link && device.ports.iter().any(|port| port.name.as_str() == name);
    (name.starts_with(OWNED_PREFIX) || is_port()).then_some(kind)
}
