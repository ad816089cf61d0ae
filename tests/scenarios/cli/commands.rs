//! Checks that every route has a command, and that each role can do its work with the commands.

use std::collections::BTreeSet;

use serde_json::json;
use trunkline_tests::{ResourceRef, TestCloud, path};

use super::{PEERING, TRUNK, users};

#[test]
fn every_route_for_people_has_a_command() {
    let shape = |route: &str| {
        route
            .split(['{', '}'])
            .step_by(2)
            .collect::<Vec<_>>()
            .join("*")
    };
    let document = trunkline_api::rest::document();
    let routes = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, methods)| {
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(move |method| shape(&format!("{} {path}", method.to_uppercase())))
        });
    // These routes only offer another way to do what a command already does.
    let alternatives = [
        ":batchGet",
        ":wait",
        "GET /operations/*:cancel",
        "PATCH /cloudrouter/v1/routingInstances",
    ];
    let parts_of_apply = [
        ":compareKeys",
        ":baseline",
        ":recordBaseline",
        "document:push",
    ];
    let always_empty = ["/security_groups", "/route_tables", "/addresses"];
    let without_command = [&alternatives[..], &parts_of_apply, &always_empty].concat();
    let for_people = |route: &String| {
        !route.contains(" /agent/")
            && !route.contains(" /monapp/")
            && !without_command.iter().any(|end| route.ends_with(end))
    };
    let commands: BTreeSet<_> = trunkline::cli::routes()
        .iter()
        .map(|route| shape(route))
        .collect();
    assert_eq!(commands, routes.filter(for_people).collect());
    trunkline::cli::commands().for_each(|command| command.debug_assert());
}

#[tokio::test]
async fn tenants_and_support_can_do_all_their_work() {
    let cloud = TestCloud::start().await;
    let [tenant, admin] = users(&cloud);
    let ticket = async || {
        tenant
            .json("ticket create --pop ams-1 --capacity 500mbps --name asked --message please")
            .await["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let approved = ticket().await;
    let rejected = ticket().await;
    let revoked = ticket().await;
    admin.script(&format!("
        ticket approve {approved} --transceiver 10GBASE-LR --lag-size 2 => portNames: port1,port2
        ticket reject {rejected} --reason full => rejectionReason: full
        trunk create --folder tenant-a/default --name resold --pop ams-1 --capacity 1G --partner carrier --protect => deletionProtection: true
        trunk update asked --capacity 20G --label a=b,c=d => labels: a: b c: d
        trunk partner-service resold => portName: joint1
        public-connection create --name open --trunk resold --peer-asn 65001 --service s3 --prefix 192.0.2.0/24 --nat-addresses 1 => 198.51.100.128
        folder create --organization tenant-a --name spare => name: spare
        public-connection move open --to spare => name: open
        public-connection list --folder spare => open ACTIVE
        public-connection health open => linkState: UNKNOWN
    ")).await;
    tenant.script(&format!("
        ticket revoke {revoked} => STATUS_REVOKED
        ticket list --status STATUS_APPROVED => ams-1 500M asked
        trunk list --name asked => asked ACTIVE ams-1 20G port1,port2
        private-connection create --name link --trunk asked {PEERING} --route 10.1.0.0/16,10.2.0.0/16 => vlanId: 2
        private-connection add-routes link --route 10.3.0.0/16 => 10.2.0.0/16 - prefix: 10.3.0.0/16
        private-connection remove-routes link --route 10.1.0.0/16 => ipv4StaticRoutes: - prefix: 10.2.0.0/16
        private-connection update link --route '' --vlan 7 => peeringSubnet: 10.9.0.0/30 status: ACTIVE
        trunk private-connections asked => 7 10.9.0.2 65001
        network create --name prod => name: prod
        subnet create --name web --network prod --zone zone-a --block 10.128.0.0/24 => v4CidrBlocks: 10.128.0.0/24
        routing-instance create --name router => name: router
        routing-instance attach router --connection link => cicPrivateConnectionId: prc
        routing-instance add-prefixes router --network prod --zone zone-a --prefix 10.128.0.0/24,10.129.0.0/24 => 10.128.0.0/24,10.129.0.0/24
        routing-instance remove-prefixes router --network prod --zone zone-a --prefix 10.128.0.0/24 => prefixes: 10.129.0.0/24
        routing-instance of-network prod => name: router
        routing-instance remove-network router --network prod => name: router
        routing-instance detach router --connection link => name: router
        private-connection delete link =>
        trunk update resold --protect=false => name: resold
        trunk history resold => tenant-a
        operation list --failed =>
        quota get tenant-a => trunks: 10
        role mine => subject: tenant-a
        billing csv default 2026-03 => month,folder_id
    ")).await;
    assert_eq!(
        tenant
            .json("routing-instance get router")
            .await
            .get("vpcInfo"),
        None
    );
}

#[tokio::test]
async fn netinfra_and_admins_can_do_all_theirs() {
    let cloud = TestCloud::start().await;
    let [_, admin] = users(&cloud);
    for part in [
        "inventory {}",
        "pop {} ams-1",
        "cluster {} ams-1 ams-1-a",
        "device {} ams-1-a ams-access-1",
        "partner {} carrier",
    ] {
        let exported = admin.succeeds(&part.replace("{}", "export"), "").await;
        assert_eq!(
            admin
                .succeeds(&format!("{} -f -", part.replace("{}", "apply")), &exported)
                .await,
            ""
        );
    }
    admin
        .succeeds(
            "billing set-prices 2026-03 -f -",
            include_str!("../../../docs/example-prices.yaml"),
        )
        .await;
    admin
        .script(
            "
        device add-ports fra-access-1 --name fast[1-2] --transceiver 100GBASE-LR4 => New config goes to fra-1-a.
        device remove-ports fra-access-1 --name port[1-20] --dry-run => New config goes to fra-1-a.
        cluster set-pools fra-1-a --service-vlans 100-109 => service_vlans: 100-999 → 100-109
        cluster pools fra-1-a => PORT 26 0 0 0 SERVICE_VLAN 10 0 0
        inventory set-public-pools --peering 198.51.100.0/30 --nat 198.51.100.128/31 --yes => public_pools
        inventory public-pools => PUBLIC_SUBNET 2 0 0 0 NAT_ADDRESS 2 0 0
        cluster pause fra-1-a => paused: true
        device take-out fra-edge-1 => outOfServiceDevices: fra-edge-1
        cluster list => fra-1-a
        pop close fra-1 => closed
        pop list => fra-1 fra - true
        partner delete carrier => partners
        organization create --name third => name: third
        organization rename third --name fourth => name: fourth
        quota set fourth --trunks 3 --prefixes 7 => trunks: 3
        role grant --subject ops --role viewer --organization fourth => role: viewer
        role list --organization fourth => ops viewer fourth
        token create --subject ops --expires-in 30d => expiresAt: 2
        token list --subject ops => ops
        billing prices 2026-05 => since: 2026-03
        audit list --target fra-1-a => admin cluster.Pause fra-1-a
        audit violations =>
        audit findings =>
        billing organization-statement fourth 2026-03 => month: 2026-03
        billing organization-csv fourth 2026-03 => currency,folder_name
        billing delete-prices 2026-03 --reprice =>
    ",
        )
        .await;
}

#[tokio::test]
async fn a_live_link_is_looked_at_tested_and_repaired() {
    let panel =
        json!([{"name": "PP-1", "rack": "R14", "device": "ams-access-1", "ports": "port[1-24]"}]);
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory["points_of_presence"][0]["patch_panels"] = panel)
        .start()
        .await;
    let [tenant, admin] = users(&cloud);
    let _monapp = cloud.monapp("a").await;
    let trunk = admin
        .json(&format!("{TRUNK} --name main --lag-size 2"))
        .await;
    let ipv6 =
        "--ipv6-subnet 2001:db8::/126 --ipv6-cloud-ip 2001:db8::1 --ipv6-peer-ip 2001:db8::2";
    let link = tenant
        .json(&format!(
            "private-connection create --name link --trunk main {PEERING} {ipv6}"
        ))
        .await;
    let link = ResourceRef {
        collection: path::PRIVATE,
        id: link["id"].as_str().unwrap().to_owned(),
    };
    cloud.active_instance(&[&link]).await;
    cloud.diagnosis(&link, "HEALTHY").await;
    admin.script(&format!("
        search for 2001:db8::2 => link tenant-a/default peering subnet
        search for vlan 100 => main tenant-a/default service VLAN
        trunk add-members main --count 1 => portNames: port1,port2,port3
        trunk remove-members main --port port1 --broken => portNames: port2,port3
        device mark-ports ams-access-1 --name port[4-5] --mark reserved --note spare => port5 10GBASE-LR FREE - - RESERVED spare
        device unmark-ports ams-access-1 --name port5 --mark reserved => port4
        trunk relocate main --old-ports-work => portNames: port5,port6
        device ports ams-access-1 => port1 10GBASE-LR FREE - - BROKEN
        trunk suspend main --reason unpaid => suspensionReason: unpaid
        trunk suspend main --reason abuse --replace-reason => suspensionReason: abuse
        trunk resume main => name: main
        operation count --device ams-access-1 --resource main => count: 6
        operation list --cluster ams-1-a --id-prefix opr => Relocate trunk
        audit list --name mai --since 2020-01-01T00:00Z --until 2099-01-01T00:00Z => trunk.Suspend
        cluster impact ams-1-a --device ams-edge-1 => link tenant-a/default NONE
        maintenance create --name swap --cluster ams-1-a --notice soon --starts 2099-01-01T01:00:00Z --ends 2099-01-01T02:00:00Z => name: swap
        maintenance impact swap => {}
        maintenance drain swap --accept-outage => drained: true
        maintenance readiness swap => ready:
        maintenance comparison swap => clean:
    ", trunk["id"].as_str().unwrap())).await;
    tenant.script("
        maintenance notices => soon
        trunk letter main => Panel PP-1 Position 5
        private-connection router-config link --platform ios-xe --prefix 192.168.0.0/24 => neighbor 2001:db8::1 remote-as 4200000000
        private-connection routes link => 10.128.0.0/24
        private-connection test-failover link --minutes 5 --accept-outage => failoverTestEndsAt
        private-connection diagnose link => failover test
        private-connection test-report link => startedAt
        private-connection stop-test link => name: link
    ").await;
    let without = tenant
        .json(
            "private-connection update link --ipv6-subnet '' --ipv6-cloud-ip '' --ipv6-peer-ip ''",
        )
        .await;
    assert_eq!(without.get("ipv6Peering"), None);
}
