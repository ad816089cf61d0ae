//! Tests what the routers keep from strangers and tenants, with nothing set by the operator.

use trunkline_tests::lab::Node;

use super::*;

/// A tenant on BIRD, which shares no code with FRR. As a route server's client it adds no ASN
/// itself, so each route can start with any.
const BIRD: &str = r#"
router id 192.168.1.1;
protocol device {}
protocol bfd { interface "wan" { interval 300 ms; multiplier 3; }; }
protocol kernel { ipv4 { export where source = RTS_BGP; }; }
protocol static {
  ipv4;
  route 192.168.1.0/24 blackhole;
  route 192.168.66.0/24 blackhole;
  route 169.254.169.254/32 blackhole;
}
protocol bgp cloud {
  local 10.9.0.2 as 65001;
  neighbor 10.9.0.1 as 4200000000;
  password "key";
  bfd on;
  rs client;
  connect delay time 1;
  connect retry time 1;
  # A new session may drop once, as docs/network/linux.md says. BIRD would then wait a minute.
  error wait time 1, 2;
  ipv4 {
    import all;
    export filter {
      if source != RTS_STATIC then reject;
      if net = 192.168.66.0/24 then bgp_path.prepend(64666); else bgp_path.prepend(65001);
      bgp_community.add((65001, 1));
      bgp_ext_community.add((rt, 65001, 2));
      bgp_large_community.add((65001, 3, 4));
      accept;
    };
  };
}"#;

#[tokio::test]
async fn strangers_and_tenants_reach_only_what_is_theirs() {
    let lab = Lab::start().await;
    let strangers = [lab.machine("port4").await, lab.machine("port5").await];
    for (stranger, number) in strangers.iter().zip(4..) {
        stranger
            .run(&format!(
                "ip address add 192.0.2.10{number}/24 dev port{number}"
            ))
            .await;
        assert!(
            finds(stranger, "192.0.2.11").await,
            "a bare switch answers on every port"
        );
    }
    let mut testbed = Testbed::on(lab).await;
    for (stranger, other) in strangers.iter().zip(["192.0.2.105", "192.0.2.104"]) {
        assert!(!finds(stranger, "192.0.2.11").await && !finds(stranger, other).await);
    }

    testbed.add_trunk(100, json!({"single": "port1"}));
    let mut plan = CustomerPlan::new(Joint::Port("port1".into()), 42);
    plan.key = Some("key".to_owned());
    testbed.add_connection(1000, 100, &plan);
    testbed.attach(1000, &[CLOUD_PREFIX]);
    testbed.deploy().await;
    testbed.lab.cloud_host(1000, CLOUD_HOST).await;
    let tenant = start_bird(&testbed.lab).await;
    a_tenants_attributes_stay_on_the_edge(&testbed, &tenant).await;
    the_filters_of_this_release_reset_no_session(&mut testbed).await;
    an_open_router_is_reported(&testbed).await;
}

/// Whether ARP finds the address.
async fn finds(machine: &Node, address: &str) -> bool {
    machine.run("ip neighbor flush all").await;
    machine.pings(address).await;
    let entry = machine.run(&format!("ip neighbor show {address}")).await;
    entry.contains("lladdr")
}

async fn start_bird(lab: &Lab) -> Node {
    let tenant = lab.machine("port1").await;
    let script = format!(
        "ip link add link port1 name wan up type vlan id 42
         ip address add 10.9.0.2/30 dev wan
         ip address add 192.168.1.1/32 dev lo
         cat >/run/bird.conf <<'END'{BIRD}\nEND
         bird -p -c /run/bird.conf
         bird -c /run/bird.conf -s /run/bird.ctl >/dev/null 2>&1"
    );
    tenant.run(&script).await;
    tenant
}

async fn a_tenants_attributes_stay_on_the_edge(testbed: &Testbed, tenant: &Node) {
    let Lab { edge, gateway, .. } = &testbed.lab;
    tenant
        .reaches(&format!("-I 192.168.1.1 {CLOUD_HOST}"))
        .await;
    let bird = async |command: &str| {
        tenant
            .run(&format!("birdc -s /run/bird.ctl {command}"))
            .await
    };
    eventually("BIRD has BFD", async || {
        bird("show bfd sessions").await.contains(" Up ")
    })
    .await;
    let sent = bird("show route export cloud").await;
    assert!(
        sent.contains("192.168.66.0/24") && sent.contains("169.254.169.254/32"),
        "{sent}"
    );
    testbed.gateway_learns(1000, &["192.168.1.0/24"]).await;

    let on_edge = edge
        .show("bgp vrf tl-v1000 ipv4 unicast 192.168.1.0/24")
        .await;
    let on_gateway = gateway
        .show("bgp vrf vrf1000 ipv4 unicast 192.168.1.0/24")
        .await;
    for attribute in ["community", "extendedCommunity", "largeCommunity"] {
        assert!(on_edge["paths"][0][attribute].is_object(), "{on_edge}");
        assert!(on_gateway["paths"][0][attribute].is_null(), "{on_gateway}");
    }
}

async fn the_filters_of_this_release_reset_no_session(testbed: &mut Testbed) {
    let as_in_first_release = format!(
        "route-map tl-to-gateway permit 20
          no set community
          no set extcommunity none
          no set large-community
         router bgp {CLOUD_ASN} vrf tl-v1000
          no neighbor 10.9.0.2 enforce-first-as"
    );
    let edge = testbed.lab.edge.clone();
    edge.configure(&as_in_first_release).await;
    let gateway = testbed.lab.gateway.clone();
    let has_community = async || {
        let route = gateway
            .show("bgp vrf vrf1000 ipv4 unicast 192.168.1.0/24")
            .await;
        route["paths"][0]["community"].is_object()
    };
    eventually("the gateway gets the community", has_community).await;
    let drops = async || {
        let neighbors = edge.show("bgp vrf tl-v1000 neighbors").await;
        ["10.9.0.2", "169.254.255.2"]
            .map(|peer| neighbors[peer]["connectionsDropped"].as_u64().unwrap())
    };
    let before = drops().await;
    assert!(testbed.deploy().await.contains("enforce-first-as"));
    eventually("it is stripped again", async || !has_community().await).await;
    assert_eq!(drops().await, before);
}

async fn an_open_router_is_reported(testbed: &Testbed) {
    let edge = &testbed.config.topology.devices[1];
    let report = async || {
        let surveyed = testbed.devices.survey(edge, &testbed.config).await;
        surveyed.unwrap().1
    };
    let clean = report().await;
    assert!(!clean.restricts_deploys(), "{clean:?}");
    testbed
        .lab
        .edge
        .run("sysctl -qw net.ipv4.tcp_l3mdev_accept=1")
        .await;
    assert!(report().await.unsafe_settings[0].contains("tcp_l3mdev_accept"));
}
