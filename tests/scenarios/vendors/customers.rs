//! Tests the configs that are generated for tenants' own routers. The lab pastes FRR's config into
//! a real router. The other platforms' configs have not been tried on one.

use serde_json::json;
use trunkline_domain::{
    config::TrunkKind,
    customer_config::{CustomerLink, KEY_PLACEHOLDER, KeyChoice, Platform, TenantSettings, render},
    peering::Mtu,
};

use super::*;

#[test]
fn each_platforms_text_is_the_reviewed_one() {
    let key = parse(KEY);
    for (platform, [port, lag, first, second]) in [
        (Platform::Frr, ["enp129s0f1np1", "bond7", "eth4", "eth5"]),
        (Platform::Junos, ["et-0/0/4", "ae7", "et-0/0/4", "et-0/0/5"]),
        (
            Platform::IosXe,
            [
                "HundredGigE0/1/0",
                "Port-channel7",
                "HundredGigE0/1/0",
                "HundredGigE0/2/0",
            ],
        ),
        (
            Platform::IosXr,
            [
                "HundredGigE0/0/0/4",
                "Bundle-Ether7",
                "HundredGigE0/0/0/4",
                "HundredGigE0/0/0/5",
            ],
        ),
        (
            Platform::Eos,
            ["Ethernet4/1", "Port-Channel7", "Ethernet4/1", "Ethernet5/1"],
        ),
    ] {
        let bare = CustomerLink {
            cloud_prefixes: Default::default(),
            trunk: TrunkKind::SinglePort,
            vlan: from_json(json!(42)),
            mtu: Mtu::JUMBO.get(),
            ipv4: from_json(
                json!({"subnet": "10.9.0.0/30", "cloudIp": "10.9.0.1", "peerIp": "10.9.0.2"}),
            ),
            ipv6: None,
            peer_asn: parse("4294967294"),
            cloud_asn: parse("4200000000"),
            options: Default::default(),
            key: KeyChoice::Placeholder,
            settings: TenantSettings::default(),
        };
        let dual = CustomerLink {
            trunk: TrunkKind::Lag { members: 2 },
            ipv6: from_json(
                json!({"subnet": "fd00:9::/127", "cloudIp": "fd00:9::", "peerIp": "fd00:9::1"}),
            ),
            key: KeyChoice::Real(&key),
            settings: TenantSettings {
                interface: Some(parse(lag)),
                members: vec![parse(first), parse(second)],
                prefixes: [parse("192.168.1.0/24"), parse("172.16.0.0/12")].into(),
                ipv6_prefixes: [parse("2001:db8:1::/48")].into(),
            },
            ..bare.clone()
        };
        let public = CustomerLink {
            trunk: TrunkKind::Partner,
            mtu: Mtu::ETHERNET.get(),
            ipv4: from_json(
                json!({"subnet": "198.51.100.0/31", "cloudIp": "198.51.100.0", "peerIp": "198.51.100.1"}),
            ),
            key: KeyChoice::None,
            settings: TenantSettings {
                interface: Some(parse(port)),
                prefixes: [parse("192.0.2.0/24")].into(),
                ..TenantSettings::default()
            },
            ..bare.clone()
        };
        let options = json!({
            "standby": true, "trackStaticRoutes": true, "prefixLimit": 20, "ttlSecurity": true,
            "bfd": {"intervalMs": 10_000, "multiplier": 2},
        });
        let [with_options, without_bfd] =
            [options, json!({"bfd": {"disabled": true}})].map(|options| {
                let options = from_json(options);
                render(
                    platform,
                    &CustomerLink {
                        options,
                        ..bare.clone()
                    },
                )
            });
        assert!(with_options.contains("ttl") && with_options.contains("takes 20 at most"));
        assert!(
            !without_bfd.contains("neighbor 10.9.0.1 bfd") && !without_bfd.contains("multiplier")
        );
        let [bare, dual, public] = [bare, dual, public].map(|link| render(platform, &link));
        let keys = [&bare, &dual, &public]
            .map(|text| (text.matches(KEY).count(), text.contains(KEY_PLACEHOLDER)));
        assert_eq!(keys, [(0, true), (2, false), (0, false)]);
        // Setting the router's own ASN would reset every session that it has.
        assert!(!dual.contains("autonomous-system"));
        let text = format!(
            "=== a port, with nothing given\n{bare}\n=== a LAG, with IPv6\n{dual}\n=== public, by a partner\n{public}\n=== with routing options\n{with_options}"
        );
        assert_snapshot(
            &format!(
                "customer-{}.config",
                platform.as_str().to_lowercase().replace('_', "-")
            ),
            &text,
        );
    }
}
