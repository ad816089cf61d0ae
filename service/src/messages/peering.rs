//! The part that private and public connections share: the trunk, the VLAN and the BGP peering.

use trunkline_domain::{
    Faults,
    net::{Asn, VlanId},
    peering::{Addresses, BgpKey, CHANGED, HIDDEN, Sealed},
    resource::{Access, Connection},
};
use trunkline_entities::db::cipher::Cipher;
use trunkline_wire::{Int64, cic::Peering};

use crate::messages::collection::{View, read_id};

pub struct Link<'a> {
    pub trunk: &'a str,
    pub vlan: Option<Int64>,
    pub peering: &'a Peering,
}

impl Link<'_> {
    pub fn read(
        &self,
        addresses: Option<Addresses>,
        access: Access,
        before: Option<&Connection>,
        cipher: &Cipher,
        faults: &mut Faults,
    ) -> Connection {
        const ASN: &str = "ipv4Peering.peerBgpAsn";
        if self.peering.peer_bgp_asn.is_none() {
            faults.missing(ASN, "the ASN of your router");
        }
        let peer_asn = faults.check(
            ASN,
            self.peering.peer_bgp_asn.unwrap_or_default().0.try_into(),
        );
        let vlan = match self.vlan {
            Some(Int64(number)) => faults.check("vlanId", VlanId::tenant(number)),
            None => before.and_then(|before| before.vlan),
        };
        Connection {
            trunk: read_id("trunkConnectionId", self.trunk, "the id of a trunk", faults),
            vlan,
            handoff: before.and_then(|before| before.handoff.clone()),
            addresses,
            peer_asn: peer_asn.unwrap_or(Asn::PRIVATE),
            key: read_key(&self.peering.peer_bgp_md5_key, before, cipher, faults),
            access,
            ipv6: None,
            failover_until: before.and_then(|before| before.failover_until),
            failover_needs_other_path: before
                .is_some_and(|before| before.failover_needs_other_path),
        }
    }
}

pub fn show(connection: &Connection, view: &View) -> (Option<Int64>, Option<Peering>) {
    let number = |asn: Asn| Int64(asn.get().into());
    let key = |key: &Sealed| match view.key {
        Some(key) => key.expose().to_owned(),
        None => if key.0 == CHANGED { CHANGED } else { HIDDEN }.to_owned(),
    };
    let address =
        |part: fn(Addresses) -> String| connection.addresses.map(part).unwrap_or_default();
    let peering = Peering {
        peering_subnet: address(|addresses| addresses.subnet.to_string()),
        peer_ip: address(|addresses| addresses.peer_ip.to_string()),
        cloud_ip: address(|addresses| addresses.cloud_ip.to_string()),
        peer_bgp_asn: Some(number(connection.peer_asn)),
        cloud_bgp_asn: view.cloud_asn.map(number),
        peer_bgp_md5_key: connection.key.as_ref().map(key).unwrap_or_default(),
    };
    (
        connection.vlan.map(|vlan| Int64(vlan.get().into())),
        Some(peering),
    )
}

fn read_key(
    text: &str,
    before: Option<&Connection>,
    cipher: &Cipher,
    faults: &mut Faults,
) -> Option<Sealed> {
    let old = before.and_then(|before| before.key.clone());
    match text {
        "" => None,
        HIDDEN if before.is_some() => old,
        _ => {
            let key: BgpKey = faults.parse("ipv4Peering.peerBgpMd5Key", text)?;
            // Sealing the same key afresh would look like a change, and publish a version.
            old.filter(|old| cipher.open(old).is_ok_and(|old| old == key))
                .or_else(|| Some(cipher.seal(&key)))
        }
    }
}
