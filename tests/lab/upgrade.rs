//! Upgrades a running installation from the previous release's own programs, under a tenant's live
//! session. `make upgrade-test` builds those programs.

use std::{env, fs, path::Path, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use trunkline::local::{Postgres, Process, Redis, free_port};
use trunkline_domain::Reason;
use trunkline_tests::{
    Cloud, Database, connection_body, copy_files, eventually, in_repository,
    lab::{CustomerPlan, Joint, Lab},
    path, program, restore_release,
};

const FIXTURES: &str = "tests/releases/0.1.0";
const HOST: &str = "10.128.0.10";

/// All that outlives an upgrade.
struct Installation {
    lab: Lab,
    database: Database,
    redis: Redis,
    /// The addresses of the old server and of the new one.
    addresses: [String; 2],
    cloud: Cloud,
    _postgres: Postgres,
    dir: TempDir,
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it needs the previous release, which `make upgrade-test` builds"]
async fn an_upgrade_loses_no_order_and_resets_no_session() {
    let installation = Installation::restore().await;
    let Installation { lab, cloud, .. } = &installation;
    let mut old_server = installation.server(previous("trunkline"), 0).await;
    let mut old_agent = installation.agent(previous("trunkline-agent"));
    installation.add_lab_to_inventory().await;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 10, "trunks": 10}))
        .await;
    let trunk = cloud.active_trunk("lab").await;
    let mut body = connection_body(&trunk, 42);
    body["ipv4Peering"]["peerBgpAsn"] = 65001.into();
    body["ipv4Peering"]["peerBgpMd5Key"] = "key".into();
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;
    cloud.active_instance(&[&connection]).await;
    lab.cloud_host(1000, HOST).await;
    let plan = CustomerPlan {
        key: Some("key".to_owned()),
        ..CustomerPlan::new(Joint::Port("port1".to_owned()), 42)
    };
    let customer = lab.customer(plan).await;
    let session = customer.established().await;
    customer.reaches(HOST).await;
    let gateway_session = installation.times_gateway_established().await;

    // These three are in flight when the database is migrated.
    let to_delete = cloud.active_connection(&trunk, 100).await;
    cloud.cluster_command("clusters/lab-a:pause").await;
    let creation = cloud.order_connection(&trunk, 101).await;
    let deletion = cloud.delete(&to_delete).await;
    let cancelled = cloud.order_connection(&trunk, 102).await;
    for order in [&creation, &deletion, &cancelled] {
        order.reaches("await_deploy").await;
    }
    cancelled.cancel().await;

    // The old server goes on serving beside the new one, until it is stopped in its turn.
    let _new_server = installation.server(program("trunkline"), 1).await;
    let old_address = &installation.addresses[..1];
    let through_old_server = Cloud::new(old_address, cloud.accounts.clone());
    through_old_server.active_trunk("fra-1").await;
    let during = cloud.order_connection(&trunk, 103).await;
    old_server.stop(Signal::TERM).await;
    cloud.cluster_command("clusters/lab-a:resume").await;
    creation.succeeds().await;
    deletion.succeeds().await;
    cancelled.fails_with(Reason::Cancelled).await;
    during.succeeds().await;
    cloud.active_connection(&trunk, 104).await;

    let is_upgraded = async || lab.edge.dump().await.contains("trunkline:prc");
    assert!(!is_upgraded().await, "the old agent did not deploy these");
    old_agent.stop(Signal::TERM).await;
    let _new_agent = installation.agent(program("trunkline-agent"));
    eventually("the new agent has written the edge", is_upgraded).await;
    cloud.active_connection(&trunk, 105).await;

    let tags = "ip -json -details link show type vlan | jq -c '[.[] | select(.ifname | startswith(\"tl-c\")) | .linkinfo.info_data.id] | sort'";
    assert_eq!(lab.edge.run(tags).await.trim(), "[42,101,103,104,105]");
    customer.session().await.assert_continues(&session);
    assert_eq!(
        installation.times_gateway_established().await,
        gateway_session
    );
    assert!(customer.pings(HOST).await);
    let database = &installation.database;
    assert_eq!(
        database
            .count("operations WHERE next_step IS NOT NULL")
            .await,
        0
    );
    let (code, output) = database.run(&["check"]).await;
    assert_eq!(code, 0, "{output}");
}

fn previous(name: &str) -> Command {
    let folder = env::var("PREVIOUS_PROGRAMS").unwrap_or_default();
    assert!(!folder.is_empty(), "Run this with `make upgrade-test`.");
    Command::new(Path::new(&folder).join(name))
}

impl Installation {
    /// Starts from the release's fixtures, which have its accounts and data of every kind.
    async fn restore() -> Self {
        let release = in_repository(FIXTURES);
        let dir = tempfile::tempdir().unwrap();
        let postgres = Postgres::start(&dir.path().join("postgres"), &[])
            .await
            .unwrap();
        let database = restore_release(&release, postgres.url("postgres")).await;
        copy_files(&release.join("devices"), &dir.path().join("sim"));
        let accounts = fs::read_to_string(release.join("accounts.json")).unwrap();
        let addresses = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port().unwrap()));
        Self {
            lab: Lab::start().await,
            redis: Redis::start(&dir.path().join("redis")).await.unwrap(),
            cloud: Cloud::new(&addresses, serde_json::from_str(&accounts).unwrap()),
            addresses,
            database,
            _postgres: postgres,
            dir,
        }
    }

    async fn server(&self, mut command: Command, index: usize) -> Process {
        let address = self.addresses[index].trim_start_matches("http://");
        command
            .args(["serve", "--listen", address])
            .env("TRUNKLINE_DATABASE_URL", &self.database.url)
            .env("TRUNKLINE_SECRET_KEY", &self.database.secret_key)
            .env("TRUNKLINE_REDIS_URL", &self.redis.url);
        let log = self.dir.path().join(format!("server-{index}.log"));
        let mut server = Process::spawn(command, &log, Signal::KILL).unwrap();
        server.wait_for_output("listening").await.unwrap();
        server
    }

    fn agent(&self, mut command: Command) -> Process {
        command
            .args(["run", "--listen", "127.0.0.1:0"])
            .env("TRUNKLINE_API", self.addresses.join(","))
            .env("TRUNKLINE_TOKEN", &self.cloud.accounts.tokens.agent)
            .env("TRUNKLINE_SIM_DIR", self.dir.path().join("sim"))
            .env("TRUNKLINE_SSH_KEY", self.lab.ssh_key())
            .env("TRUNKLINE_KNOWN_HOSTS", self.lab.known_hosts());
        Process::spawn(command, &self.dir.path().join("agent.log"), Signal::KILL).unwrap()
    }

    async fn add_lab_to_inventory(&self) {
        let mut lab: Value = serde_json::from_str(&self.lab.inventory()).unwrap();
        let mut pop = lab["points_of_presence"][0].take();
        // The previous release does not know this setting.
        let cluster = pop["clusters"][0].as_object_mut().unwrap();
        cluster.remove("track_gateway");
        let api = &self.cloud.netinfra;
        let mut inventory: Value = api.get("/inventory/v1/document").await.unwrap();
        inventory["points_of_presence"]
            .as_array_mut()
            .unwrap()
            .push(pop);
        self.cloud.put_inventory(&inventory).await.unwrap();
    }

    async fn times_gateway_established(&self) -> u64 {
        let neighbors = self.lab.gateway.show("bgp vrf vrf1000 neighbors").await;
        let edge = &neighbors["169.254.255.1"];
        assert_eq!(edge["bgpState"], "Established");
        edge["connectionsEstablished"].as_u64().unwrap()
    }
}
