//! The command line, as a real process.

use std::{collections::BTreeSet, process::Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use trunkline::local::Process;
use trunkline_client::Client;
use trunkline_tests::{Res, TestCloud, path, program, run_to_end};

const TRUNK: &str =
    "trunk create --folder tenant-a/default --pop ams-1 --capacity 1G --transceiver 10gbase-lr";
const PEERING: &str =
    "--subnet 10.9.0.0/30 --cloud-ip 10.9.0.1 --peer-ip 10.9.0.2 --peer-asn 65001";

/// Its lines are split at spaces, and `''` is the empty word.
struct User<'a> {
    cloud: &'a TestCloud,
    token: &'a str,
}

impl User<'_> {
    /// The exit code, standard output and standard error.
    async fn run(&self, line: &str, input: &str) -> (i32, String, String) {
        let mut command = tokio::process::Command::from(program("trunkline"));
        command.args(line.split_whitespace().map(|word| word.trim_matches('\'')));
        command
            .env("TRUNKLINE_API", &self.cloud.server.url)
            .env("TRUNKLINE_TOKEN", self.token);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _ = child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .await;
        let output = child.wait_with_output().await.unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), out, err)
    }

    async fn fed(&self, line: &str, input: &str) -> String {
        let (code, out, err) = self.run(line, input).await;
        assert_eq!(code, 0, "{line}\n{err}");
        out
    }

    async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.fed(&format!("{line} -o json"), "").await).unwrap()
    }

    async fn fails(&self, line: &str) -> String {
        let (code, out, err) = self.run(line, "").await;
        assert_eq!((code, &*out), (1, ""), "{line}\n{err}");
        err
    }

    /// Each line is a command, and after `=>` something that it prints.
    async fn script(&self, lines: &str) {
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let (command, expected) = line.split_once("=>").unwrap();
            let out = self.fed(command, "").await;
            let squeezed = out.split_whitespace().collect::<Vec<_>>().join(" ");
            assert!(
                squeezed.contains(expected.trim()) && out.is_empty() == expected.trim().is_empty(),
                "{line}\n{out}"
            );
        }
    }
}

fn users(cloud: &TestCloud) -> [User<'_>; 2] {
    [
        &cloud.accounts.tenants[0].token,
        &cloud.accounts.tokens.admin,
    ]
    .map(|token| User { cloud, token })
}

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
    // These say in another way what a command does.
    let twins = [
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
    let without_command = [&twins[..], &parts_of_apply, &always_empty].concat();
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
async fn every_command_of_the_tutorial_works() {
    let dir = tempfile::tempdir().unwrap();
    let mut dev = program("trunkline");
    std::fs::create_dir(dir.path().join("target")).unwrap();
    std::os::unix::fs::symlink(
        std::path::Path::new(dev.get_program()).parent().unwrap(),
        dir.path().join("target/debug"),
    )
    .unwrap();
    dev.args(["dev", "--demo", "--listen=127.0.0.1:0"])
        .current_dir(&dir);
    let mut dev = Process::spawn(dev, &dir.path().join("log"), Signal::TERM).unwrap();
    dev.says("Press Ctrl-C").await.unwrap();

    let (page, _) = include_str!("../../docs/tutorial.md")
        .split_once("## `trunkline dev`")
        .unwrap();
    let tutorial: String = page
        .split("```sh")
        .skip(1)
        .map(|block| block.split_once("```").unwrap().0)
        .collect();
    let more = "cd target
        id=$(trunkline demo unreachable | sed -n 's/.*ordered: operation //p')
        until trunkline operation steps $id | grep 'waitingFor: .* unreachable'; do :; done
        trunkline demo heal
        trunkline operation wait $id
        trunkline completions bash >completions && . ./completions && complete -p trunkline";
    let mut shell = std::process::Command::new("bash");
    shell
        .args([
            "-ec",
            &format!("export PATH=$PWD/target/debug:$PATH\n{tutorial}{more}"),
        ])
        .current_dir(&dir)
        .env_clear()
        .env("PATH", "/usr/bin:/bin");
    let (code, said) = run_to_end(shell).await;
    assert_eq!(code, 0, "{said}");
    for part in [
        "Amsterdam",
        "schedule_port      port1 on",
        "capacity: 1G",
        "prefixLimit: 500",
        "month: ",
        "refused this change",
        "peerBgpAsn: 4200000667",
    ] {
        assert!(said.contains(part), "{part} is not in:\n{said}");
    }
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
        let exported = admin.fed(&part.replace("{}", "export"), "").await;
        assert_eq!(
            admin
                .fed(&format!("{} -f -", part.replace("{}", "apply")), &exported)
                .await,
            ""
        );
    }
    admin
        .fed(
            "billing set-prices 2026-03 -f -",
            include_str!("../../docs/example-prices.yaml"),
        )
        .await;
    admin
        .script(
            "
        device add-ports fra-access-1 --name fast[1-2] --transceiver 100GBASE-LR4 => republishedClusters: fra-1-a
        device remove-ports fra-access-1 --name port[1-20] --dry-run => republishedClusters: fra-1-a
        cluster set-pools fra-1-a --service-vlans 100-109 => after: 100-109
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
        role list --organization fourth => ops viewer org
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
async fn errors_name_their_flags_and_a_dry_run_changes_nothing() {
    let cloud = TestCloud::start().await;
    let [tenant, admin] = users(&cloud);
    assert!(
        admin
            .fed(&format!("{TRUNK} --dry-run"), "")
            .await
            .contains("portName: port1")
    );
    assert_eq!(admin.json("trunk list").await, json!([]));
    admin.fed(&format!("{TRUNK} --name main"), "").await;

    let said = tenant
        .fails("private-connection create --trunk main --vlan 1 --subnet 10.9.0.0/30 --cloud-ip 10.9.0.9 --route x")
        .await;
    let flags: BTreeSet<_> = said
        .lines()
        .skip(1)
        .map(|line| line.trim().split(':').next().unwrap())
        .collect();
    assert_eq!(
        flags,
        ["--cloud-ip", "--peer-asn", "--peer-ip", "--route", "--vlan"].into(),
        "{said}"
    );
    for (user, line, advice) in [
        (
            &tenant,
            "trunk get mian",
            "there is no trunk named \"mian\"",
        ),
        (&tenant, "trunk update main", "give something to change"),
        (
            &tenant,
            "trunk update main --capacity 7G",
            "--capacity: \"7G\" is not a capacity. Use one of: 50M,",
        ),
        (
            &tenant,
            "trunk update main --capacity 2G",
            "It takes the support role. (PERMISSION_DENIED)",
        ),
        (&admin, "network create", "--folder: This field is required"),
        (
            &admin,
            "network create --folder default",
            "ORGANIZATION/default",
        ),
        (&admin, "cluster get ../document", "is not an id"),
        (
            &admin,
            &TRUNK.replace("10gbase-lr", "100GBASE-LR4"),
            "(NO_FREE_PORT)",
        ),
    ] {
        let said = user.fails(line).await;
        assert!(said.contains(advice), "{line}\n{said}");
    }
    assert_eq!(tenant.run("trunk frobnicate", "").await.0, 2);

    cloud.pause_agent().await;
    let waiting = tenant.json("trunk delete main --async").await;
    cloud.resume_agent().await;
    let id = waiting["id"].as_str().unwrap();
    assert_eq!(
        (
            waiting.get("done"),
            tenant.fed(&format!("operation wait {id}"), "").await
        ),
        (None, String::new())
    );
    assert!(
        tenant
            .fails(&format!("operation cancel {id}"))
            .await
            .contains("TOO_LATE")
    );
}

#[tokio::test]
async fn a_key_comes_from_a_file_and_goes_only_on_purpose() {
    let cloud = TestCloud::start().await;
    let [tenant, _] = users(&cloud);
    let trunk = cloud.active_trunk("ams-1").await;
    let create = format!(
        "private-connection create --name link --trunk {} {PEERING} --key-file -",
        trunk.id
    );
    let (code, out, err) = tenant.run(&create, "distinctive\r\n").await;
    assert!(code == 0 && !(out + &err).contains("distinctive"), "{err}");
    assert!(
        tenant
            .fails("private-connection update link --key-file -")
            .await
            .contains("--no-key")
    );
    tenant
        .fed("private-connection update link --peer-asn 65002", "")
        .await;
    assert!(
        cloud
            .device("ams-edge-1")
            .config
            .contains("password distinctive\n")
    );
    tenant
        .fed("private-connection update link --no-key", "")
        .await;
    assert!(!cloud.device("ams-edge-1").config.contains("password"));
}

#[tokio::test]
async fn a_tenants_text_neither_steers_a_terminal_nor_catches_anothers_command() {
    let cloud = TestCloud::start().await;
    let [_, admin] = users(&cloud);
    let stranger = cloud.as_stranger();
    let own = cloud
        .create(path::NETWORKS, json!({"name": "same"}))
        .await
        .succeeds()
        .await;
    let create = async |api: &Client, body| {
        api.finish(api.post(path::NETWORKS, &body).await.unwrap())
            .await
            .unwrap()
    };
    for name in [&*own.id, "same"] {
        create(
            &stranger.tenant,
            json!({"folderId": stranger.folder, "name": name, "description": "a\u{202e}b"}),
        )
        .await;
    }
    assert_eq!(
        admin.json(&format!("network get {}", own.id)).await["name"],
        "same"
    );
    assert!(admin.fails("network delete same").await.contains(&own.id));
    assert_eq!(
        admin
            .json("network get same --folder tenant-a/default")
            .await["id"],
        own.id
    );
    let (_, table, note) = admin.run("network list --limit 2", "").await;
    assert!(
        table.lines().count() == 3 && table.contains("a\\u{202e}b") && note.contains("--limit"),
        "{table}{note}"
    );
}

#[tokio::test]
async fn a_live_link_is_looked_at_tested_and_repaired() {
    let panel =
        json!([{"name": "PP-1", "rack": "R14", "device": "ams-access-1", "ports": "port[1-24]"}]);
    let cloud = TestCloud::builder()
        .with(|it| it.inventory["points_of_presence"][0]["patch_panels"] = panel)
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
    let link = Res {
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
        device mark-ports ams-access-1 --name port[4-5] --mark reserved --note spare => port5 10GBASE-LR FREE - RESERVED spare
        device unmark-ports ams-access-1 --name port5 --mark reserved => port4
        trunk relocate main --old-ports-work => portNames: port5,port6
        device ports ams-access-1 => port1 10GBASE-LR FREE - BROKEN
        trunk suspend main --reason unpaid => suspensionReason: unpaid
        trunk resume main => name: main
        cluster impact ams-1-a --device ams-edge-1 => link tenant-a/default NONE
        maintenance create --name swap --cluster ams-1-a --notice soon --starts 2099-01-01T01:00:00Z --ends 2099-01-01T02:00:00Z => name: swap
        maintenance impact swap => {}
        maintenance drain swap => drained: true
    ", trunk["id"].as_str().unwrap())).await;
    tenant.script("
        maintenance notices => soon
        trunk letter main => Panel PP-1 Position 5
        private-connection router-config link --platform ios-xe --prefix 192.168.0.0/24 => neighbor 2001:db8::1 remote-as 4200000000
        private-connection routes link => 10.128.0.0/24
        private-connection test-failover link --minutes 5 --accept-outage => failoverTestEndsAt
        private-connection diagnose link => failover test
        private-connection stop-test link => name: link
    ").await;
    let without = tenant
        .json(
            "private-connection update link --ipv6-subnet '' --ipv6-cloud-ip '' --ipv6-peer-ip ''",
        )
        .await;
    assert_eq!(without.get("ipv6Peering"), None);
}
