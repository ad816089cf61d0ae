//! An installation as production runs it. Each zone has a server and an agent, which are real
//! processes. The installation has its own Postgres and Redis, which a test may crash.

use std::{ops::Deref, path::PathBuf, process::Command, time::Duration};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;
use trunkline::{
    dev::accounts,
    local::{Postgres, Process, Redis, free_port},
};
use trunkline_device::{SimState, Simulator};

use crate::{Cloud, Database, Relay, address_of, program, start_standby, test_inventory, until};

pub struct Layout {
    pub zones: usize,
    pub inventory: Value,
    /// Extra options for `trunkline serve`.
    pub options: Vec<String>,
    /// Extra options for `trunkline-agent run`.
    pub agent_options: &'static [&'static str],
    /// Whether the servers get two addresses for Postgres, each of which is a relay.
    pub can_fail_over: bool,
    /// Extra settings for Postgres, such as `shared_preload_libraries=pg_stat_statements`.
    pub postgres_settings: &'static [&'static str],
    /// A Redis for the servers to use instead of the installation's own.
    pub redis_url: Option<String>,
    pub program: fn(&str) -> Command,
}

/// A running installation. Its clients and its agents know every server's address.
pub struct Zones {
    cloud: Cloud,
    pub agents: Vec<Process>,
    pub servers: Vec<Process>,
    pub postgres: Postgres,
    pub redis: Redis,
    pub database: Database,
    pub simulator: Simulator,
    /// How often a standby has taken over.
    promotions: usize,
    launcher: Launcher,
}

/// Starts and restarts the zones' programs.
struct Launcher {
    layout: Layout,
    addresses: Vec<String>,
    redis_url: String,
    /// The two relays to Postgres, if the layout can fail over. The primary is behind one and the
    /// standby behind the other, and each failover swaps their roles.
    relays: Vec<Relay>,
    dir: TempDir,
}

impl Layout {
    /// A lease that is short enough for a test to wait until it expires.
    pub const SHORT_LEASE: Duration = Duration::from_secs(2);

    /// Returns a layout with this many zones, and every setting at its default.
    pub fn of(zones: usize) -> Self {
        Self {
            zones,
            inventory: test_inventory(),
            options: Vec::new(),
            agent_options: &[],
            can_fail_over: false,
            postgres_settings: &[],
            redis_url: None,
            program,
        }
    }

    pub fn option(mut self, option: &str) -> Self {
        self.options.push(option.to_owned());
        self
    }

    /// Shortens the lease and the back-off.
    pub fn with_short_timeouts(self) -> Self {
        self.option(&format!("--lease={}s", Self::SHORT_LEASE.as_secs()))
            .option("--max-backoff=500ms")
    }

    /// Starts all the servers at once on an empty database, so that they race to migrate it.
    pub async fn start(self) -> Zones {
        let dir = tempfile::Builder::new()
            .prefix("trunkline-zones-")
            .tempdir()
            .unwrap();
        let postgres = Postgres::start(&dir.path().join("postgres-0"), self.postgres_settings)
            .await
            .unwrap();
        let redis = Redis::start(&dir.path().join("redis")).await.unwrap();
        let database = Database::at(postgres.url("postgres"));
        let simulator = Simulator::new(dir.path().join("sim"));
        let mut relays = Vec::new();
        if self.can_fail_over {
            relays = vec![
                Relay::start(address_of(&database.url)).await,
                Relay::start("").await,
            ];
        }
        let launcher = Launcher {
            relays,
            addresses: (0..self.zones)
                .map(|_| format!("http://127.0.0.1:{}", free_port().unwrap()))
                .collect(),
            redis_url: self.redis_url.clone().unwrap_or_else(|| redis.url.clone()),
            layout: self,
            dir,
        };
        let zones = 0..launcher.layout.zones;
        let mut servers: Vec<_> = zones
            .clone()
            .map(|zone| launcher.server(zone, &database))
            .collect();
        for server in &mut servers {
            server.wait_for_output("listening").await.unwrap();
        }
        let store = database.open(1).await;
        let accounts = accounts::load_or_create(&store, &launcher.dir.path().join("accounts.json"))
            .await
            .unwrap();
        store.close().await;
        let cloud = Cloud::new(&launcher.addresses, accounts);
        cloud
            .put_inventory(&launcher.layout.inventory)
            .await
            .unwrap();
        let agents = zones.map(|zone| launcher.agent(zone, &cloud)).collect();
        Zones {
            cloud,
            agents,
            servers,
            postgres,
            redis,
            database,
            simulator,
            promotions: 0,
            launcher,
        }
    }
}

impl Zones {
    pub fn address(&self, zone: usize) -> &str {
        &self.launcher.addresses[zone]
    }

    /// Returns clients that call only this zone's server.
    pub fn through_server(&self, zone: usize) -> Cloud {
        Cloud::new(&self.launcher.addresses[zone..=zone], self.accounts.clone())
    }

    /// Returns clients that try this zone's server first.
    pub fn preferring_server(&self, zone: usize) -> Cloud {
        Cloud::new(&self.launcher.addresses_from(zone), self.accounts.clone())
    }

    /// Restarts a zone's server, and kills it first if it is running. The new server uses the
    /// current value of `self.database`.
    pub async fn restart_server(&mut self, zone: usize) {
        self.servers[zone].stop(Signal::KILL).await;
        self.servers[zone] = self.launcher.server(zone, &self.database);
        self.servers[zone]
            .wait_for_output("listening")
            .await
            .unwrap();
    }

    /// Restarts a zone's agent under the same id, and kills it first if it is running.
    pub async fn restart_agent(&mut self, zone: usize) {
        self.agents[zone].stop(Signal::KILL).await;
        self.agents[zone] = self.launcher.agent(zone, &self.cloud);
    }

    /// Returns the relays between the servers and Postgres. There are none unless the layout can
    /// fail over.
    pub fn relays(&self) -> &[Relay] {
        &self.launcher.relays
    }

    /// Starts a standby at the servers' other address for Postgres.
    pub async fn add_standby(&self) -> Postgres {
        let [primary_dir, dir] = [0, 1].map(|later| self.postgres_dir(self.promotions + later));
        let standby = start_standby(
            &self.postgres,
            &primary_dir,
            &dir,
            self.launcher.layout.postgres_settings,
        )
        .await;
        self.relays()[(self.promotions + 1) % 2].set_target(address_of(&standby.url("postgres")));
        standby
    }

    /// Makes the primary vanish for good without closing a connection, as a lost machine would, and
    /// promotes the standby.
    pub async fn fail_over_to(&mut self, standby: Postgres) {
        let relay = &self.relays()[self.promotions % 2];
        relay.set_target("");
        relay.silence_connections();
        self.postgres.crash().await;
        self.postgres = standby;
        self.database.url = self.postgres.url("postgres");
        self.database.execute("SELECT pg_promote()").await;
        std::fs::remove_dir_all(self.postgres_dir(self.promotions).join("data")).unwrap();
        self.promotions += 1;
    }

    /// Switches the clients to these accounts at once. Each agent uses them from its next start.
    pub fn use_accounts(&mut self, accounts: accounts::Accounts) {
        self.cloud = Cloud::new(&self.launcher.addresses, accounts);
    }

    /// Starts a zone's monapp, which the test then owns.
    pub fn monapp(&self, zone: usize) -> Process {
        self.monapp_with(zone, &["--poll-interval=300ms"])
    }

    pub fn monapp_with(&self, zone: usize, options: &[&str]) -> Process {
        let launcher = &self.launcher;
        let id = format!("monapp-{zone}");
        let mut command = launcher.client("trunkline-monapp", &id, zone);
        command
            .args(options)
            .env("TRUNKLINE_TOKEN", &self.accounts.tokens.monapp);
        Process::spawn(command, &launcher.log(&id), Signal::KILL).unwrap()
    }

    /// Waits until an agent holds the cluster's lease, and returns that agent's zone.
    pub async fn lease_holder(&self, cluster: &str) -> usize {
        let holder = async || {
            self.cluster(cluster)
                .await
                .details
                .agent_id
                .strip_prefix("agent-")?
                .parse()
                .ok()
        };
        until("an agent holds the lease", holder).await
    }

    pub async fn ask_redis<T: redis::FromRedisValue>(&self, command: &str) -> T {
        let without_timeouts = redis::AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let client = redis::Client::open(self.redis.url.as_str()).unwrap();
        let mut connection = client
            .get_multiplexed_async_connection_with_config(&without_timeouts)
            .await
            .unwrap();
        redis::Cmd::new()
            .arg(command.split(' ').collect::<Vec<_>>())
            .query_async(&mut connection)
            .await
            .unwrap()
    }

    /// Returns all that the servers and agents have logged, across their restarts.
    pub fn logs(&self) -> String {
        let names = (0..self.servers.len())
            .flat_map(|zone| [format!("server-{zone}"), format!("agent-{zone}")]);
        names
            .map(|name| std::fs::read_to_string(self.launcher.log(&name)).unwrap())
            .collect()
    }

    pub fn device(&self, name: &str) -> SimState {
        self.simulator.state(&name.parse().unwrap()).unwrap()
    }

    pub fn sim_dir(&self) -> PathBuf {
        self.launcher.dir.path().join("sim")
    }

    pub fn postgres_log(&self) -> String {
        (0..=self.promotions)
            .map(|number| std::fs::read_to_string(self.postgres_dir(number).join("log")).unwrap())
            .collect()
    }

    fn postgres_dir(&self, number: usize) -> PathBuf {
        self.launcher.dir.path().join(format!("postgres-{number}"))
    }

    /// Keeps the logs, the database and the devices after the run, and returns their folder.
    pub fn keep_files(&mut self) -> PathBuf {
        self.launcher.dir.disable_cleanup(true);
        self.launcher.dir.path().to_owned()
    }

    /// Ends a scenario by asserting that every invariant holds.
    pub async fn assert_invariants(self) {
        assert_eq!(self.database.violations(&self.simulator).await, [""; 0]);
    }
}

impl Launcher {
    fn server(&self, zone: usize, database: &Database) -> Process {
        let mut command = (self.layout.program)("trunkline");
        command.args([
            "serve",
            "--listen",
            self.addresses[zone].trim_start_matches("http://"),
        ]);
        command
            .args(&self.layout.options)
            .env("TRUNKLINE_REDIS_URL", &self.redis_url);
        let url = match &self.relays[..] {
            [first, second] => database.url.replace(
                address_of(&database.url),
                &format!("{},{}", first.address, second.address),
            ),
            _ => database.url.clone(),
        };
        command
            .env("TRUNKLINE_DATABASE_URL", url)
            .env("TRUNKLINE_SECRET_KEY", &database.secret_key);
        Process::spawn(command, &self.log(&format!("server-{zone}")), Signal::KILL).unwrap()
    }

    fn agent(&self, zone: usize, cloud: &Cloud) -> Process {
        let id = format!("agent-{zone}");
        let mut command = self.client("trunkline-agent", &id, zone);
        command
            .args(self.layout.agent_options)
            .env("TRUNKLINE_TOKEN", &cloud.accounts.tokens.agent);
        Process::spawn(command, &self.log(&id), Signal::KILL).unwrap()
    }

    fn client(&self, program: &str, id: &str, zone: usize) -> Command {
        let mut command = (self.layout.program)(program);
        command.args([
            "run",
            "--listen",
            "127.0.0.1:0",
            "--id",
            id,
            "--api",
            &self.addresses_from(zone).join(","),
        ]);
        command.arg("--sim-dir").arg(self.dir.path().join("sim"));
        command
    }

    fn addresses_from(&self, zone: usize) -> Vec<String> {
        [&self.addresses[zone..], &self.addresses[..zone]].concat()
    }

    fn log(&self, name: &str) -> PathBuf {
        self.dir.path().join(format!("{name}.log"))
    }
}

impl Deref for Zones {
    type Target = Cloud;

    fn deref(&self) -> &Cloud {
        &self.cloud
    }
}

impl Drop for Zones {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The logs are kept in {}", self.keep_files().display());
        }
    }
}
