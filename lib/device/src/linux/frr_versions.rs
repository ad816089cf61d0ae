//! Rewrites FRR's running config into the form that the renderer writes, whichever version of FRR
//! printed it.

use trunkline_domain::put;

/// A BGP instance prints these when `frr.conf` names a version in which their defaults differed.
/// They are nobody's edits.
const OLD_DEFAULTS: [&str; 6] = [
    NO_FIRST_AS_DEFAULT,
    "no bgp suppress-duplicates",
    "no bgp hard-administrative-reset",
    "no bgp graceful-restart notification",
    "no bgp ebgp-requires-policy",
    "no bgp network import-check",
];
const NO_FIRST_AS_DEFAULT: &str = "no bgp enforce-first-as";
/// From this version on, FRR checks each neighbor's first AS by default, and then does not print
/// the neighbor's line for it.
const CHECKS_FIRST_AS_SINCE: (u32, u32) = (10, 0);
/// FRR 8.5 and 9.0 accept BFD on a VRF's static route, but never install the route.
const TRACKS_ROUTES_SINCE: (u32, u32) = (9, 1);

/// `owned` is Trunkline's part of the whole running config `shown`.
pub fn as_rendered(shown: &str, owned: &str) -> String {
    let is_default = version(shown) >= Some(CHECKS_FIRST_AS_SINCE);
    let mut out = String::with_capacity(owned.len());
    let mut own_asn = "";
    let mut checks_first_as = is_default;
    let mut instance_start = 0;
    for line in owned.lines() {
        let row = line.trim_start();
        if OLD_DEFAULTS.contains(&row) {
            checks_first_as &= row != NO_FIRST_AS_DEFAULT;
            continue;
        }
        let mut words = row.splitn(6, ' ');
        match std::array::from_fn(|_| words.next().unwrap_or_default()) {
            // FRR assigns sequence numbers itself. Without them, a patch never renumbers an entry.
            [ip @ ("ip" | "ipv6"), "prefix-list", name, "seq", _, entry] => {
                put!(out, "{ip} prefix-list {name} {entry}");
            }
            ["router", "bgp", asn, ..] => {
                own_asn = asn;
                checks_first_as = is_default;
                instance_start = out.len();
                put!(out, "{line}");
            }
            ["bgp", "enforce-first-as", ..] => checks_first_as = true,
            ["neighbor", peer, "remote-as", asn, ..] if checks_first_as && asn != own_asn => {
                put!(out, "{line}\n neighbor {peer} enforce-first-as");
            }
            ["no", "neighbor", peer, "enforce-first-as", ..] => {
                let implied = format!(" neighbor {peer} enforce-first-as\n");
                let instance = out.split_off(instance_start);
                out += &instance.replace(&implied, "");
            }
            _ => put!(out, "{line}"),
        }
    }
    out
}

/// Whether the running config is from an FRR that cannot track static routes.
pub fn cannot_track_routes(shown: &str) -> bool {
    version(shown).is_some_and(|version| version < TRACKS_ROUTES_SINCE)
}

/// Returns the major and the minor version.
fn version(shown: &str) -> Option<(u32, u32)> {
    let mut lines = shown.lines();
    let version = lines.find_map(|line| line.strip_prefix("frr version "))?;
    let mut numbers = version.split(|c: char| !c.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_as_reads_the_same_in_every_version() {
        let checked = " neighbor 10.9.0.2 enforce-first-as\n";
        for (version, before, after, is_checked) in [
            ("8.4.4", "", checked, true),
            ("8.4.4", "", "", false),
            ("10.3", "", "", true),
            (
                "10.3",
                "",
                " no neighbor 10.9.0.2 enforce-first-as\n",
                false,
            ),
            ("10.3", " no bgp enforce-first-as\n", checked, true),
            ("10.3", " no bgp enforce-first-as\n", "", false),
        ] {
            let instance = |before, after| {
                format!(
                    "router bgp 1 vrf tl-v2\n{before} neighbor 10.9.0.2 remote-as 2\n{after} \
                     neighbor 169.254.255.2 remote-as 1\nexit\n"
                )
            };
            assert_eq!(
                as_rendered(&format!("frr version {version}"), &instance(before, after)),
                instance("", if is_checked { checked } else { "" }),
                "{version}: {before}{after}"
            );
        }
    }
}
