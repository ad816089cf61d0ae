//! Reads one connection's routes from FRR's BGP tables.

use std::{collections::HashMap, net::IpAddr};

use serde_json::Value;
use trunkline_domain::{
    inventory::Device,
    looking_glass::{LookingGlass, Route},
    net::VlanId,
};

use super::{FUNCTIONS, neighbors::Neighbors, sections, sessions::Peers};
use crate::{Failure, ssh::Ssh};

pub async fn looking_glass(
    ssh: &Ssh,
    device: &Device,
    handoff: VlanId,
    peers: &[IpAddr],
) -> Result<LookingGlass, Failure> {
    let mut script =
        format!("{FUNCTIONS}show_neighbors\nshow_bgp peers tl-v{handoff} neighbors json\n");
    for peer in peers {
        let table = format!(
            "tl-v{handoff} {} unicast",
            if peer.is_ipv4() { "ipv4" } else { "ipv6" }
        );
        script += &format!("show_bgp 'table {peer}' {table} json detail\n");
        script +=
            &format!("show_bgp 'sent {peer}' {table} neighbors {peer} advertised-routes json\n");
    }
    let output = ssh.run(device, &script).await?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let sections = sections(&printed);

    let known = sections
        .get("neighbors")
        .and_then(|shown| Neighbors::parse(shown));
    let link = &format!("tl-c{handoff}");
    let neighbors = known
        .iter()
        .flat_map(|known| peers.iter().map(|peer| known.get(link, *peer)))
        .collect();
    let tables: Option<(Vec<_>, Vec<_>)> =
        peers.iter().map(|peer| routes(&sections, *peer)).collect();
    Ok(match tables {
        Some((received, advertised)) => {
            LookingGlass::new(received.concat(), advertised.concat(), neighbors)
        }
        None => LookingGlass::without_routes(
            "The edge does not show this connection's BGP tables.",
            neighbors,
        ),
    })
}

/// Returns the routes received from a peer, then the routes advertised to it. Returns `None` if FRR
/// did not show the peer or its tables.
fn routes(sections: &HashMap<&str, &str>, address: IpAddr) -> Option<(Vec<Route>, Vec<Route>)> {
    let json = |name: &str| {
        serde_json::from_str::<Value>(sections.get(&*format!("{name} {address}"))?).ok()
    };
    let peers: Peers = serde_json::from_str(sections.get("peers")?).ok()?;
    let peer = peers.get(address)?;
    let table = json("table")?;
    let sent = json("sent")?;
    let table = table["routes"].as_object()?;

    let is_peers = |path: &&Value| {
        path["peer"]["peerId"]
            .as_str()
            .and_then(|id| id.parse().ok())
            == Some(address)
    };
    let received = table.iter().filter_map(|(prefix, entry)| {
        let path = paths(entry).find(is_peers)?;
        Some(route(
            prefix,
            path["nexthops"][0]["ip"].as_str()?.parse().ok()?,
            None,
            path,
        ))
    });
    // FRR lists advertised routes without their communities, and before it has put in its own ASN
    // and address. So the attributes come from the table's best path, and the ASN and address are
    // added here.
    let advertised = sent["advertisedRoutes"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(prefix, _)| {
            let path =
                paths(table.get(prefix)?).find(|path| path["bestpath"]["overall"] == true)?;
            Some(route(
                prefix,
                peer.host_local.as_ref()?.parse().ok()?,
                peer.local_as,
                path,
            ))
        });
    Some((received.collect(), advertised.collect()))
}

/// Returns a prefix's paths. FRR 8.4 prints a bare list, and later versions wrap the list in an
/// object.
fn paths(entry: &Value) -> impl Iterator<Item = &Value> {
    entry
        .as_array()
        .or(entry["paths"].as_array())
        .into_iter()
        .flatten()
}

fn route(prefix: &str, next_hop: IpAddr, first_asn: Option<u32>, path: &Value) -> Route {
    let text = |attribute: &str| path[attribute]["string"].as_str().unwrap_or_default();
    let asns = text("aspath")
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|asn| asn.parse().ok());
    let communities = ["community", "largeCommunity"]
        .into_iter()
        .flat_map(|kind| text(kind).split_whitespace());
    Route {
        prefix: prefix.to_owned(),
        next_hop,
        as_path: first_asn.into_iter().chain(asns).collect(),
        communities: communities.map(str::to_owned).collect(),
    }
}
