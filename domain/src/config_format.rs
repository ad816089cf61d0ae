//! Which agents can read a cluster's config.
//!
//! An agent ignores a field that it does not know, and servers are upgraded before agents. An old
//! agent would therefore deploy a config without a new option, and report success. To prevent that,
//! an agent states the newest format that it reads, and the server gives it no config that needs a
//! newer one.

use std::{fmt, str::FromStr};

use crate::{
    Invalid, Reason,
    config::{
        AttachmentConfig, ClusterConfig, ConnectionConfig, DrainConfig, Reach, Topology,
        TrunkConfig,
    },
    inventory::{Device, DeviceRole},
    line::{ServiceType, Transceiver},
    net::TenantTag,
    peering::{BgpKey, BgpOptions, Peering},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConfigFormat(u32);

impl ConfigFormat {
    /// The format of release 0.1.0, whose agents state none.
    pub const FIRST: Self = Self(1);
    /// The format of release 0.2.0. Its agents also leave hand-built config alone.
    pub const SECOND: Self = Self(2);
    /// The newest format that this release writes and reads.
    pub const CURRENT: Self = Self::SECOND;

    /// Returns the oldest format that holds all that this config uses.
    ///
    /// The patterns below have no `..`, so a new field fails to compile until it is listed. Add a
    /// format for it, make that `CURRENT`, and return it only when the field differs from its
    /// default. Old agents then keep working on the clusters where nobody uses the field.
    pub fn needed_for(config: &ClusterConfig) -> Self {
        let ClusterConfig {
            topology:
                Topology {
                    asn: _,
                    devices,
                    service_prefixes,
                    track_gateway,
                    service_vlans: _,
                    handoff_vlans: _,
                },
            trunks,
            connections,
            attachments,
            drains,
        } = config;
        let is_new = |service| ServiceType::numbered().all(|old| old != service);
        let has_new_services = service_prefixes.keys().copied().any(is_new);
        trunks
            .values()
            .map(of_trunk)
            .chain((*track_gateway || has_new_services).then_some(Self::SECOND))
            .chain(devices.iter().map(of_device))
            .chain(connections.values().map(of_connection))
            .chain(attachments.values().map(of_attachment))
            .chain(drains.values().map(of_drain))
            .fold(Self::FIRST, Ord::max)
    }
}

impl fmt::Display for ConfigFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for ConfigFormat {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let advice = "This is not a config format. Give a whole number, such as 1.";
        text.parse()
            .map(Self)
            .map_err(|_| Invalid::new(Reason::InvalidValue, advice))
    }
}

fn of_device(device: &Device) -> ConfigFormat {
    let Device {
        name: _,
        // These two change no device's text.
        renamed_from: _,
        uplink_speed: _,
        role,
        model,
        platform,
        connect: _,
        jump_host,
        legacy_ssh_algorithms,
        uplink: _,
        uplinks,
        edge: _,
        ports,
        scope: _,
        joint_lags,
    } = device;
    let old_transceivers: Vec<_> = Transceiver::numbered().collect();
    let has_old_optics = ports
        .iter()
        .all(|port| old_transceivers.contains(&port.transceiver));
    let is_as_in_first = model.is_in_first_release()
        && has_old_optics
        && (*role == DeviceRole::Access || ports.is_empty())
        && uplinks.is_empty()
        && joint_lags.is_empty()
        && platform.is_none()
        && jump_host.is_none()
        && legacy_ssh_algorithms.is_empty();
    if is_as_in_first {
        ConfigFormat::FIRST
    } else {
        ConfigFormat::SECOND
    }
}

fn of_trunk(trunk: &TrunkConfig) -> ConfigFormat {
    let TrunkConfig {
        access_device: _,
        ports: _,
        next_ports,
        service_vlan: _,
        capacity_mbps: _,
        suspended: _,
    } = trunk;
    match next_ports {
        Some(_) => ConfigFormat::SECOND,
        None => ConfigFormat::FIRST,
    }
}

fn of_connection(connection: &ConnectionConfig<BgpKey>) -> ConfigFormat {
    let ConnectionConfig {
        trunk: _,
        vlan,
        handoff_vlan: _,
        peering:
            Peering {
                addresses: _,
                peer_asn: _,
                key: _,
            },
        reach:
            Reach::Private { static_routes: _ }
            | Reach::Public {
                services: _,
                accepted: _,
                static_routes: _,
                nat_addresses: _,
                subnet_allotted: _,
            },
        ipv6: _,
        mtu,
        bandwidth_limit_mbps,
        bgp_options:
            options @ BgpOptions {
                disabled: _,
                standby: _,
                track_static_routes: _,
                prefix_limit: _,
                bfd: _,
                ttl_security: _,
                local_asn: _,
            },
        shutdown: _,
    } = connection;
    let has_options = mtu.is_some() || bandwidth_limit_mbps.is_some() || !options.is_default();
    if has_options || *vlan == TenantTag::Untagged {
        ConfigFormat::SECOND
    } else {
        ConfigFormat::FIRST
    }
}

fn of_attachment(attachment: &AttachmentConfig) -> ConfigFormat {
    let AttachmentConfig {
        prefixes: _,
        ipv6_prefixes: _,
    } = attachment;
    ConfigFormat::FIRST
}

fn of_drain(drain: &DrainConfig) -> ConfigFormat {
    let DrainConfig { devices: _ } = drain;
    ConfigFormat::FIRST
}
