//! Tests that every platform's text has the defaults that keep tenants apart. The lab shows what
//! these lines do on Linux.

use serde_json::json;
use trunkline_device::render;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, connection_body, path, refused};

use super::{live::everything, *};

#[track_caller]
fn assert_has(vendor: Vendor, config: &ClusterConfig, parts: &[&str]) {
    let text = render(config, &vendor.device());
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(flat.contains(part), "{part}\nis not in\n{text}");
    }
}

#[test]
fn a_public_connection_passes_only_its_own_sources() {
    for (vendor, filter) in [
        (
            LINUX_EDGE,
            "source 198.18.0.0/24 source 198.18.1.0/24 source 198.51.100.1/32 \
             source 198.51.100.129/32 source arp-passed source others-dropped",
        ),
        (
            CISCO,
            "90 permit ipv4 198.18.0.0 0.0.0.255 any 100 permit ipv4 198.18.1.0 0.0.0.255 any \
             110 permit ipv4 host 198.51.100.1 any 120 permit ipv4 host 198.51.100.129 any !",
        ),
        (
            JUNIPER,
            "term rest { from { source-address { 198.18.0.0/24; 198.18.1.0/24; 198.51.100.1/32; \
             198.51.100.129/32; } } then accept; } }",
        ),
    ] {
        assert_has(vendor, &vendor.full(), &[filter]);
    }
}

#[test]
fn the_gateway_gets_no_community_and_no_link_local_route() {
    for (vendor, parts) in [
        (
            LINUX_EDGE,
            [
                "set community none set extcommunity none set large-community none",
                "tl-unroutable permit 169.254.0.0/16 le 32",
                "neighbor 10.9.0.2 enforce-first-as",
            ],
        ),
        (
            CISCO,
            [
                "delete community all",
                "delete extcommunity rt all delete large-community all pass end-policy",
                "169.254.0.0/16 le 32",
            ],
        ),
        (
            JUNIPER,
            [
                "from protocol bgp; then { community delete tl-large; community delete tl-origins; community delete tl-standard; community delete tl-targets;",
                "route-filter 169.254.0.0/16 orlonger",
                "enforce-first-as;",
            ],
        ),
    ] {
        let mut config = vendor.full();
        let stored = json!({"private": {"staticRoutes": ["169.254.169.254/32"]}});
        connection(&mut config, "private").reach = from_json(stored);
        assert_has(vendor, &config, &parts);
        assert!(!render(&config, &vendor.device()).contains("169.254.169.254"));
    }
}

#[tokio::test]
async fn a_static_route_into_link_local_space_is_refused() {
    let cloud = TestCloud::start().await;
    let mut body = connection_body(&cloud.active_trunk("ams-1").await, 42);
    body["ipv4StaticRoutes"] = json!([{"prefix": "169.254.169.254/32"}]);
    refused(
        cloud.tenant.post::<Value>(path::PRIVATE, &body).await,
        Reason::InvalidPrefix,
    );
}

#[test]
fn a_vendors_edge_answers_tenants_only_for_the_peering() {
    let cisco = [
        "permit tcp host 10.9.0.2 eq bgp host 10.9.0.1 established",
        "deny ipv4 any host 10.9.0.1 70 deny ipv4 any 169.254.255.0 0.0.0.3",
        "deny ipv6 any host fd00:9::1",
        "ipv4 access-group tl-in1000 ingress ipv6 access-group tl-in1000-6 ingress",
    ];
    assert_has(CISCO, &everything(CISCO), &cisco);
    let juniper = [
        "source-port 179; tcp-established;",
        "destination-address { 10.9.0.1/32; 169.254.255.0/30; 224.0.0.0/3; } } then discard;",
        "filter { input tl-in1000; }",
        "filter { input tl-in1000-6; }",
    ];
    assert_has(JUNIPER, &everything(JUNIPER), &juniper);
}

#[test]
fn an_unused_port_is_in_no_vlan() {
    for (vendor, part) in [
        (LINUX_SWITCH, "link port2 master tl-void"),
        (
            ARISTA,
            "interface Ethernet2 switchport mode trunk switchport trunk allowed vlan none",
        ),
        (
            HUAWEI,
            "interface 10GE1/0/2 port link-type trunk undo port trunk allow-pass vlan 1",
        ),
    ] {
        assert_has(vendor, &vendor.empty(), &[part]);
    }
}

#[test]
fn a_partners_trunk_has_an_allowance_of_its_own_before_its_policer() {
    for (vendor, part) in [
        (
            ARISTA,
            "class tl-s103-arp set traffic-class 6 police rate 2 mbps burst-size 64000 bytes \
             class tl-s103-control set traffic-class 6 police rate 2 mbps burst-size 64000 bytes \
             class tl-s103-rest set traffic-class 1 police rate 50",
        ),
        (
            HUAWEI,
            "tl-s103-arp behavior tl-control precedence 2151 classifier tl-s103 behavior tl-s103 precedence 4199",
        ),
        (
            JUNIPER_SWITCH,
            "policer tl-control; } } term rest { then { accept; policer tl-s103;",
        ),
    ] {
        assert_has(vendor, &everything(vendor), &[part]);
    }
    // A suspended trunk passes nothing at all.
    assert!(!render(&everything(HUAWEI), &HUAWEI.device()).contains("tl-s102-control"));
}

#[test]
fn the_allowance_covers_ipv6_and_the_way_to_the_tenant() {
    let arista = [
        "policy-map type quality-of-service tl-uplink class tl-s100-arp set traffic-class 6",
        "class tl-s100-control6 set traffic-class 6 police rate 2 mbps burst-size 64000 bytes \
         class tl-s100-rest6 set traffic-class 1",
        "interface Port-Channel1 service-policy type qos input tl-uplink",
    ];
    assert_has(ARISTA, &everything(ARISTA), &arista);
    let huawei = [
        "traffic policy tl-10GE1-0-1 classifier tl-s100-control6 behavior tl-control precedence 3172 #",
        "traffic-policy tl-10GE1-0-1 inbound traffic-policy tl-10GE1-0-1-rest inbound \
         traffic-policy tl-10GE1-0-1 outbound traffic-policy tl-10GE1-0-1-rest outbound",
    ];
    assert_has(HUAWEI, &everything(HUAWEI), &huawei);
    let juniper = [
        "ipv6 { next-header udp; destination-port 3784-3785; } } } then { accept; \
         policer tl-control; } } term rest6",
    ];
    assert_has(JUNIPER_SWITCH, &everything(JUNIPER_SWITCH), &juniper);
}

#[test]
fn each_interface_is_described_with_its_resources_id() {
    for vendor in [LINUX_SWITCH, ARISTA, HUAWEI, JUNIPER_SWITCH] {
        assert_has(
            vendor,
            &vendor.full(),
            &["description trunkline:t100", "description trunkline:t101"],
        );
    }
    for vendor in [LINUX_EDGE, CISCO, JUNIPER] {
        let text = render(&vendor.full(), &vendor.device());
        assert_eq!(
            text.matches("description trunkline:private").count(),
            2,
            "{text}"
        );
    }
}
