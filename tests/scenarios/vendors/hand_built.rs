//! Tests that config which someone has built by hand on a vendor's device is found, left alone and
//! never built over.

use std::slice;

use tempfile::TempDir;
use trunkline_device::{Access, Devices, FailureKind::Rejected, Simulator};
use trunkline_tests::eventually;

use super::{
    over_ssh::{assert_fails, deploy, fenced, raise_epoch},
    scripted_device::ScriptedDevice,
    *,
};

for_each_vendor!(customers_are_moved_one_at_a_time);

/// Returns the commands that build a customer on the values of the public connection and its LAG,
/// and the commands that remove it.
fn customer(vendor: Vendor) -> [&'static str; 2] {
    match vendor.name {
        "arista" => [
            "vlan 101\nname acme\nexit\ninterface Ethernet2\nswitchport access vlan 101\nexit",
            "interface Ethernet2\nno switchport access vlan\nexit\nno vlan 101",
        ],
        "huawei" => [
            "vlan 101\nname acme\nquit\ninterface 10GE1/0/2\nport default vlan 101\nquit",
            "interface 10GE1/0/2\nundo port default vlan\nquit\nundo vlan 101",
        ],
        "cisco" => [
            "vrf acme\nexit\ninterface Bundle-Ether1.3999\nvrf acme\nencapsulation dot1q 3999\nexit",
            "no interface Bundle-Ether1.3999",
        ],
        "juniper" => [
            "set interfaces ae1 unit 3999 vlan-id 3999\nset routing-instances acme interface ae1.3999",
            "delete interfaces ae1 unit 3999\ndelete routing-instances acme",
        ],
        _ => [
            "set interfaces xe-0/0/2 unit 101 vlan-id 7\nset interfaces ae1 unit 101 vlan-id 101",
            "delete interfaces xe-0/0/2 unit 101\ndelete interfaces ae1 unit 101",
        ],
    }
}

async fn customers_are_moved_one_at_a_time(vendor: Vendor) {
    let scripted = ScriptedDevice::start(vendor).await;
    let [build, remove] = customer(vendor);
    let before = scripted.edit(build);
    assert_eq!(
        raise_epoch(&scripted, &fence(1)).await.unwrap(),
        fence(1).marker(0)
    );

    let mut others = vendor.full();
    others.trunks.remove(&parse("t101"));
    others.connections.remove(&parse("public"));
    let mut deployed = deploy(&scripted, &others, 1).await.unwrap();
    let survey = deployed.surveys.remove(&scripted.device.name).unwrap();
    let held = [&survey.service_vlans, &survey.handoff_vlans].map(|vlans| json!(vlans));
    if vendor.is_edge {
        assert_eq!(held, [Value::Null, json!("3999")]);
    } else {
        assert_eq!(held, [json!("101"), Value::Null]);
        assert_eq!(json!(survey.ports), json!([format!("{}2", vendor.port)]));
    }
    let commands = &deployed.commands[&scripted.device.name];
    assert!(
        !commands.contains("3999") && !commands.contains(&format!("{}2", vendor.port)),
        "{commands}"
    );
    let after = scripted.config();
    let mut lines = after.lines();
    for line in before
        .lines()
        .filter(|line| !line.starts_with("vlan batch"))
    {
        assert!(
            lines.any(|kept| kept == line),
            "{line} is gone from\n{after}"
        );
    }

    let refused = deploy(&scripted, &vendor.full(), 2).await;
    assert_fails(refused, Rejected, "which hand-built config uses");
    assert_eq!(scripted.config(), after);

    scripted.edit(remove);
    assert!(
        deploy(&scripted, &vendor.full(), 2)
            .await
            .unwrap()
            .surveys
            .is_empty()
    );
}

#[tokio::test]
async fn the_operators_filters_stay_on_a_tenants_interface() {
    for (vendor, edit, kept) in [
        (
            CISCO,
            "ipv4 access-list ops\n10 permit ipv4 any any\nexit\ninterface TenGigE0/0/0/1.1000\n\
             ipv4 access-group ops ingress\nipv4 verify unicast source reachable-via rx\nexit",
            ["ipv4 access-group ops ingress", "reachable-via rx"],
        ),
        (
            JUNIPER,
            "set firewall family inet filter ops term all then accept\n\
             set interfaces et-0/0/1 unit 1000 family inet filter input ops\n\
             set interfaces et-0/0/1 unit 1000 family inet rpf-check",
            ["input ops;", "rpf-check;"],
        ),
    ] {
        let scripted = fenced(vendor).await;
        let mut config = vendor.full();
        deploy(&scripted, &config, 1).await.unwrap();
        scripted.edit(edit);
        connection(&mut config, "private").vlan = from_json(json!(44));
        let deployed = deploy(&scripted, &config, 2).await.unwrap();
        let text = scripted.config();
        assert!(
            kept.iter().all(|line| text.contains(line)) && text.contains(" 44"),
            "{text}"
        );
        let found = deployed.surveys[&scripted.device.name].hand_built.concat();
        assert!(
            found.contains("has taken the place of Trunkline's"),
            "{found}"
        );

        deploy(&scripted, &vendor.empty(), 3).await.unwrap();
        assert!(!scripted.config().contains("tl-"));
    }
}

#[tokio::test]
async fn a_customer_who_is_built_during_a_deploy_is_not_run_over() {
    let scripted = fenced(CISCO).await;
    scripted.set_fault("wait", "configure exclusive");
    let build = async {
        let is_waiting = async || scripted.log().matches("configure exclusive").count() == 2;
        eventually("the lock is asked for", is_waiting).await;
        let built = scripted.edit(customer(CISCO)[0]);
        scripted.clear_fault("wait");
        built
    };
    let config = CISCO.full();
    let (outcome, built) = tokio::join!(deploy(&scripted, &config, 1), build);
    assert!(
        outcome
            .unwrap_err()
            .message
            .contains("has just built config by hand")
    );
    assert_eq!(scripted.config(), built);
}

#[tokio::test]
async fn a_connection_is_not_moved_onto_a_subinterface_of_the_operators() {
    for (vendor, edit) in [
        (
            CISCO,
            "interface TenGigE0/0/0/3.1000\nencapsulation dot1q 7\nexit",
        ),
        (JUNIPER, "set interfaces et-0/0/3 unit 1000 vlan-id 7"),
    ] {
        let mut scripted = fenced(vendor).await;
        let mut config = super::live::two_switches(vendor);
        scripted.device.scope = config.topology.devices[0].scope.clone();
        deploy(&scripted, &config, 1).await.unwrap();
        let before = scripted.edit(edit);
        config.trunks.get_mut(&parse("t100")).unwrap().access_device = parse("second");
        assert_fails(
            deploy(&scripted, &config, 2).await,
            Rejected,
            "hand-off VLAN 1000",
        );
        assert_eq!(scripted.config(), before);
    }
}

#[tokio::test]
async fn a_port_that_has_lost_its_marks_is_repaired() {
    let scripted = fenced(ARISTA).await;
    let config = ARISTA.full();
    deploy(&scripted, &config, 1).await.unwrap();
    scripted.edit(
        "interface Ethernet1\nno description\nno service-policy type qos input tl-Ethernet1\nexit",
    );
    let deployed = deploy(&scripted, &config, 2).await.unwrap();
    assert!(deployed.surveys.is_empty(), "{:?}", deployed.surveys);
    assert!(
        scripted
            .config()
            .contains("service-policy type qos input tl-Ethernet1")
    );
}

#[tokio::test]
async fn a_unit_of_the_operators_outlives_the_trunks_on_its_port() {
    let scripted = fenced(JUNIPER_SWITCH).await;
    deploy(&scripted, &JUNIPER_SWITCH.full(), 1).await.unwrap();
    scripted.edit("set interfaces xe-0/0/4 unit 7 vlan-id 7");
    deploy(&scripted, &JUNIPER_SWITCH.empty(), 2).await.unwrap();
    let text = scripted.config();
    let port = text.split("xe-0/0/4 {").nth(1).unwrap();
    let port = port.split("\n    }").next().unwrap();
    for line in ["unit 7", "flexible-vlan-tagging", "extended-vlan-bridge"] {
        assert!(port.contains(line), "{text}");
    }
}

#[tokio::test]
async fn a_switch_whose_lock_lapses_keeps_its_links_and_takes_no_new_one() {
    let scripted = fenced(HUAWEI).await;
    let mut config = HUAWEI.empty();
    HUAWEI.put_trunk(&mut config, 100, "single", &[1]);
    deploy(&scripted, &config, 1).await.unwrap();
    scripted.edit("undo configuration exclusive timeout");
    let fix = "Set `configuration exclusive timeout 600`";
    assert_fails(deploy(&scripted, &HUAWEI.full(), 2).await, Rejected, fix);
    config
        .trunks
        .values_mut()
        .for_each(|trunk| trunk.capacity_mbps = 100);
    let deployed = deploy(&scripted, &config, 2).await.unwrap();
    assert!(deployed.surveys[&scripted.device.name].unsafe_settings[0].contains(fix));
}

#[tokio::test]
async fn a_switch_that_would_starve_a_full_trunks_sessions_takes_no_customer() {
    let arista = fenced(ARISTA).await;
    arista.edit("interface Port-Channel1\nservice-policy type qos input ops\nexit");
    let fix = "Remove `service-policy type qos input ops` from Port-Channel1";
    assert_fails(deploy(&arista, &ARISTA.full(), 1).await, Rejected, fix);
    arista.edit("interface Port-Channel1\nno service-policy type qos input ops\nexit");
    deploy(&arista, &ARISTA.full(), 1).await.unwrap();

    let mut huawei = fenced(HUAWEI).await;
    huawei.device.model = "Huawei CE6885".parse().unwrap();
    let fix = "Set `qos traffic-policy only-one-effective`";
    assert_fails(deploy(&huawei, &HUAWEI.full(), 1).await, Rejected, fix);
    huawei.edit("qos traffic-policy only-one-effective");
    deploy(&huawei, &HUAWEI.full(), 1).await.unwrap();
}

/// Each case is a text in one of the forms that public configs show, and then the ports, the service
/// VLANs and the hand-off VLANs that it takes.
#[tokio::test]
async fn each_form_of_a_hand_built_customer_is_found() {
    let cases = [
        (ARISTA, "vlan 50,98-101\n", ["", "100-101", ""]),
        (
            ARISTA,
            "interface Vlan150\n   ip address 10.0.0.1/24\n",
            ["", "150", ""],
        ),
        (
            ARISTA,
            "interface Ethernet9\n   switchport mode trunk\n",
            ["", "100-999", ""],
        ),
        (
            ARISTA,
            "interface Ethernet9\n   switchport trunk allowed vlan 5,200\n   switchport trunk allowed vlan add 300-301\n   switchport mode trunk\n",
            ["", "200, 300-301", ""],
        ),
        (
            ARISTA,
            "interface Ethernet1\n   no switchport\n",
            ["Ethernet1", "", ""],
        ),
        (
            ARISTA,
            "interface Ethernet1.20\n   encapsulation dot1q vlan 400\n",
            ["Ethernet1", "400", ""],
        ),
        (
            ARISTA,
            "interface Ethernet3\n   channel-group 120 mode active\n!\ninterface Port-Channel120\n",
            ["Ethernet3", "120", ""],
        ),
        (
            ARISTA,
            "interface Ethernet1\n   description spare\n   speed 10g\n   spanning-tree portfast\n",
            ["", "", ""],
        ),
        (HUAWEI, "vlan batch 10 200 to 202\n", ["", "200-202", ""]),
        (
            HUAWEI,
            "interface 10GE1/0/1\n port link-type hybrid\n port hybrid tagged vlan 300\n",
            ["10GE1/0/1", "300", ""],
        ),
        (
            HUAWEI,
            "interface 10GE1/0/2.1 mode l2\n encapsulation dot1q vid 110\n",
            ["10GE1/0/2", "110", ""],
        ),
        (
            HUAWEI,
            "interface 10GE1/0/9\n port link-type trunk\n port trunk allow-pass vlan all\n",
            ["", "100-999", ""],
        ),
        (
            CISCO,
            "interface TenGigE0/0/0/1.7 l2transport\n encapsulation dot1q 100-101 , 300 second-dot1q 42\n",
            ["", "100-101, 300", ""],
        ),
        (
            CISCO,
            "interface TenGigE0/0/0/1.1200\n vrf acme\n encapsulation dot1ad 150 dot1q 200\n",
            ["", "150", "1200"],
        ),
        (
            CISCO,
            "interface preconfigure Bundle-Ether1.5\n encapsulation dot1q 1005\n",
            ["", "", "1005"],
        ),
        (
            CISCO,
            "interface TenGigE0/0/0/9.1000\n encapsulation dot1q 1000\n",
            ["", "", ""],
        ),
        (
            JUNIPER,
            "interfaces {\n  et-0/0/1 {\n    inactive: unit 7 {\n      vlan-tags outer 0x8100.223 inner 11;\n    }\n  }\n}\n",
            ["", "223", ""],
        ),
        (
            JUNIPER,
            "interfaces {\n  ae1 {\n    unit 7 {\n      vlan-id-list [ 1000 1005-1006 ];\n    }\n  }\n}\n",
            ["", "", "1000, 1005-1006"],
        ),
        (
            JUNIPER,
            "routing-instances {\n  acme {\n    interface ae1.1200;\n  }\n}\n",
            ["", "", "1200"],
        ),
        (
            JUNIPER_SWITCH,
            "vlans {\n  blue {\n    vlan-id 200;\n  }\n}\n",
            ["", "200", ""],
        ),
        (
            JUNIPER_SWITCH,
            "interfaces {\n  xe-0/0/1 {\n    unit 0 {\n      family ethernet-switching;\n    }\n  }\n}\n",
            ["xe-0/0/1", "", ""],
        ),
        (
            JUNIPER_SWITCH,
            "interfaces {\n  interface-range old {\n    member \"xe-0/0/[1-2]\";\n    member-range xe-0/0/4 to xe-0/0/12;\n    unit 0;\n  }\n}\n",
            ["xe-0/0/1 xe-0/0/2 xe-0/0/4", "", ""],
        ),
        (
            LINUX_SWITCH,
            "link port1\n master br0\nexit\nlink up0\n bridge-vlans 1,150-151\nexit\n",
            ["port1", "150-151", ""],
        ),
        (
            LINUX_SWITCH,
            "link port2\n address 10.0.0.1/30\nexit\nlink x\n type macvlan\n parent port3\nexit\n",
            ["port2 port3", "", ""],
        ),
        (
            LINUX_EDGE,
            "link a\n type vlan protocol 802.1Q id 150\n parent down1\nexit\nlink red\n type vrf table 11200\nexit\n",
            ["", "150", "1200"],
        ),
    ];
    let dir = TempDir::new().unwrap();
    let access = Access {
        sim_dir: Some(dir.path().into()),
        ..Access::default()
    };
    let devices = Devices::new(access).unwrap();
    let simulator = Simulator::new(dir.path());
    for (vendor, text, expected) in cases {
        let device = vendor.device();
        let config = vendor.empty();
        simulator.set_config(&device.name, text.to_owned()).unwrap();
        let (_, survey) = devices.survey(&device, &config).await.unwrap();
        let ports = Vec::from_iter(survey.ports.iter().map(|port| port.as_str())).join(" ");
        let [service, handoff] = [survey.service_vlans, survey.handoff_vlans]
            .map(|vlans| vlans.map(|vlans| vlans.to_string()).unwrap_or_default());
        assert_eq!([ports, service, handoff], expected, "{text}");
        assert_eq!(survey.hand_built.is_empty(), expected == [""; 3], "{text}");

        let device = slice::from_ref(&device);
        devices.fence(device, &fence(1)).await.unwrap();
        devices
            .deploy(device, &config, &fence(1), 0, false)
            .await
            .unwrap();
        let after = simulator.state(&device[0].name).unwrap().config;
        assert!(
            text.lines().all(|line| after.contains(line)),
            "{text}became\n{after}"
        );
    }
}
