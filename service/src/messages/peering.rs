//! Converts the part that private and public connections share: the trunk, the VLAN and the BGP
//! peering.
//!
//! `Connection` and its messages are taken apart and built without `..`, so that a new field does
//! not compile until it is handled.

use trunkline_domain::{
    Faults, Invalid, Reason,
    ipv6::Ipv6Addresses,
    net::{Asn, TenantTag, VlanId},
    peering::{Addresses, Bfd, BgpKey, BgpOptions, CHANGED, HIDDEN, Sealed},
    resource::{Access, Connection},
};
use trunkline_entities::db::cipher::Cipher;
use trunkline_wire::{
    Int64,
    cic::{self, Peering},
};

use crate::messages::collection::{View, read_id};

/// The fields that the messages of private and public connections have in common.
pub struct SharedFields<'a> {
    pub trunk: &'a str,
    pub vlan: Option<Int64>,
    pub untagged: bool,
    pub bandwidth_limit: Option<Int64>,
    pub peering: &'a Peering,
    pub mtu: Option<Int64>,
    pub bgp_options: Option<&'a cic::BgpOptions>,
}

/// The values that private and public connections each read in their own way.
pub struct KindSpecific {
    pub addresses: Option<Addresses>,
    pub access: Access,
    pub ipv6: Option<Ipv6Addresses>,
}

impl SharedFields<'_> {
    /// Builds the connection. What a request cannot set is kept from `before`.
    pub fn read(
        self,
        specific: KindSpecific,
        before: Option<&Connection>,
        cipher: &Cipher,
        faults: &mut Faults,
    ) -> Connection {
        const ASN: &str = "ipv4Peering.peerBgpAsn";
        let KindSpecific {
            addresses,
            access,
            ipv6,
        } = specific;
        let Peering {
            // The caller has read these three into `addresses`.
            peering_subnet: _,
            peer_ip: _,
            cloud_ip: _,
            peer_bgp_asn,
            // The cloud's ASN comes from the inventory, or from `bgpOptions.localAsn`.
            cloud_bgp_asn: _,
            peer_bgp_md5_key,
        } = self.peering;
        let bgp_options = read_options(self.bgp_options.cloned().unwrap_or_default(), faults);
        let peer_asn = match peer_bgp_asn {
            _ if bgp_options.disabled => None,
            Some(Int64(number)) => faults.check(ASN, (*number).try_into()),
            None => {
                faults.missing(ASN, "the ASN of your router");
                None
            }
        };
        let vlan = read_tag(
            self.vlan,
            self.untagged,
            before.and_then(|before| before.vlan),
            faults,
        );
        Connection {
            trunk: read_id("trunkConnectionId", self.trunk, "the id of a trunk", faults),
            vlan,
            handoff: before.and_then(|before| before.handoff.clone()),
            addresses,
            peer_asn: peer_asn.unwrap_or(Asn::PRIVATE),
            key: read_key(peer_bgp_md5_key, before, cipher, faults),
            access,
            ipv6,
            mtu: read_option("mtu", self.mtu, faults),
            bandwidth_limit: read_option("bandwidthLimitMbps", self.bandwidth_limit, faults),
            bgp_options,
            failover_until: before.and_then(|before| before.failover_until),
            failover_needs_other_path: before
                .is_some_and(|before| before.failover_needs_other_path),
        }
    }
}

/// Returns a connection's IPv4 peering. The key is masked unless the view carries it.
pub fn show(connection: &Connection, view: &View) -> Peering {
    let Connection {
        trunk: _,
        vlan: _,
        handoff: _,
        addresses,
        peer_asn: _,
        key,
        bandwidth_limit: _,
        access: _,
        ipv6: _,
        failover_until: _,
        mtu: _,
        bgp_options,
        failover_needs_other_path: _,
    } = connection;
    let show_asn = |asn: Asn| Int64(asn.get().into());
    let show_key = |sealed: &Sealed| match view.key {
        Some(key) => key.expose().to_owned(),
        None if sealed.0 == CHANGED => CHANGED.to_owned(),
        None => HIDDEN.to_owned(),
    };
    let cloud_asn = bgp_options.local_asn.or(view.cloud_asn);
    let show_address = |part: fn(Addresses) -> String| addresses.map(part).unwrap_or_default();
    Peering {
        peering_subnet: show_address(|addresses| addresses.subnet.to_string()),
        peer_ip: show_address(|addresses| addresses.peer_ip.to_string()),
        cloud_ip: show_address(|addresses| addresses.cloud_ip.to_string()),
        peer_bgp_asn: connection.bgp_peer_asn().map(show_asn),
        cloud_bgp_asn: cloud_asn.filter(|_| !bgp_options.disabled).map(show_asn),
        peer_bgp_md5_key: key.as_ref().map(show_key).unwrap_or_default(),
    }
}

pub fn show_options(options: &BgpOptions) -> Option<cic::BgpOptions> {
    let BgpOptions {
        disabled,
        standby,
        track_static_routes,
        prefix_limit,
        bfd,
        ttl_security,
        local_asn,
    } = *options;
    let number = |value: u32| Int64(value.into());
    let bfd = (!bfd.is_default()).then(|| cic::Bfd {
        disabled: bfd.disabled,
        interval_ms: bfd.interval_ms.map(|interval| number(interval.get())),
        multiplier: bfd.multiplier.map(|multiplier| number(multiplier.get())),
    });
    (!options.is_default()).then(|| cic::BgpOptions {
        disabled,
        standby,
        track_static_routes,
        prefix_limit: prefix_limit.map(|limit| number(limit.get())),
        bfd,
        ttl_security,
        local_asn: local_asn.map(|asn| number(asn.get())),
    })
}

fn read_options(options: cic::BgpOptions, faults: &mut Faults) -> BgpOptions {
    let cic::BgpOptions {
        disabled: is_bgp_disabled,
        standby,
        track_static_routes,
        prefix_limit,
        bfd,
        ttl_security,
        local_asn,
    } = options;
    let cic::Bfd {
        disabled,
        interval_ms,
        multiplier,
    } = bfd.unwrap_or_default();
    BgpOptions {
        disabled: is_bgp_disabled,
        standby,
        track_static_routes,
        prefix_limit: read_option("bgpOptions.prefixLimit", prefix_limit, faults),
        bfd: Bfd {
            disabled,
            interval_ms: read_option("bgpOptions.bfd.intervalMs", interval_ms, faults),
            multiplier: read_option("bgpOptions.bfd.multiplier", multiplier, faults),
        },
        ttl_security,
        local_asn: read_option("bgpOptions.localAsn", local_asn, faults),
    }
}

/// An update is merged into the present message, so it may have both fields. The one that is new wins.
fn read_tag(
    vlan: Option<Int64>,
    untagged: bool,
    before: Option<TenantTag>,
    faults: &mut Faults,
) -> Option<TenantTag> {
    let vlan = vlan.and_then(|Int64(number)| faults.check("vlanId", VlanId::try_from(number)));
    match vlan.map(TenantTag::Vlan) {
        None if untagged => Some(TenantTag::Untagged),
        None => before.filter(|before| *before != TenantTag::Untagged),
        vlan if !untagged || before == Some(TenantTag::Untagged) => vlan,
        vlan if vlan == before => Some(TenantTag::Untagged),
        vlan => {
            faults.add(
                "untagged",
                Reason::InvalidValue,
                "Give either this or vlanId.",
            );
            vlan
        }
    }
}

/// Reads a number that has a default. Zero stands for the default, so that an update can restore it.
fn read_option<T: TryFrom<i64, Error = Invalid>>(
    field: &str,
    number: Option<Int64>,
    faults: &mut Faults,
) -> Option<T> {
    let Int64(number) = number.filter(|number| number.0 != 0)?;
    faults.check(field, number.try_into())
}

/// Returns the sealed key. An update that sends back the mask keeps the stored key.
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
