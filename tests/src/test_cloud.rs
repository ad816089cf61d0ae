//! An installation inside the test's own process: a server, an agent and simulated devices, on real
//! Postgres and Redis.

use std::{
    ops::{Deref, RangeInclusive},
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;
use tokio::{sync::Mutex, task::JoinHandle};
use tokio_util::sync::CancellationToken;
use trunkline::{
    dev::{accounts, sim},
    local::Redis,
    server::Server,
};
use trunkline_agent::Agent;
use trunkline_client::Method;
use trunkline_device::{Access, Devices, SimState, Simulator};
use trunkline_domain::pool::{Pool, PoolKind, PoolState};
use trunkline_entities::resources::pools;
use trunkline_runtime::Listener;
use trunkline_tls::Trust;
use trunkline_workflows::{
    Settings, Workflows, catalog,
    delivery::Reach,
    dispatch::RedisAddress,
    engine::{Engine, Registry},
};

use crate::{Cloud, Database, test_inventory};

/// A running installation. Dropping it checks the invariants.
pub struct TestCloud {
    cloud: Cloud,
    pub server: Server,
    pub database: Database,
    pub simulator: Simulator,
    pub redis: Redis,
    /// A test that breaks an invariant on purpose sets this. The check on drop then requires a
    /// violation.
    pub expect_violations: bool,
    agent: Mutex<Option<(CancellationToken, JoinHandle<()>)>>,
    builder: CloudBuilder,
    dir: TempDir,
}

#[derive(Clone)]
pub struct CloudBuilder {
    /// The inventory to start with, or `null` for none.
    pub inventory: Value,
    pub settings: Settings,
    pub api: trunkline_service::Settings,
    pub registry: fn() -> Registry,
    pub drift_interval: Duration,
    /// How the agent reaches devices that are not simulated.
    pub access: Access,
}

impl CloudBuilder {
    /// Changes Amsterdam's cluster in the inventory.
    pub fn cluster(mut self, edit: impl FnOnce(&mut Value)) -> Self {
        edit(&mut self.inventory["points_of_presence"][0]["clusters"][0]);
        self
    }

    pub fn handoff_vlans(self, vlans: RangeInclusive<u16>) -> Self {
        self.cluster(|cluster| {
            cluster["handoff_vlans"] = format!("{}-{}", vlans.start(), vlans.end()).into()
        })
    }

    pub fn service_vlans(self, vlans: RangeInclusive<u16>) -> Self {
        self.cluster(|cluster| {
            cluster["service_vlans"] = format!("{}-{}", vlans.start(), vlans.end()).into()
        })
    }

    pub fn ports(self, count: u16) -> Self {
        self.cluster(|cluster| {
            cluster["devices"][1]["ports"][0]["name"] = format!("port[1-{count}]").into()
        })
    }

    /// Commits each step by itself, for a test that stops an operation between two steps and needs
    /// the earlier step's effect to be visible.
    pub fn one_step_per_commit(mut self) -> Self {
        self.settings.engine.steps_per_commit = 1;
        self
    }

    pub fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    /// Starts the installation, and returns once the agent is running. `TRUNKLINE_LOG=info` shows
    /// the logs.
    pub async fn start(self) -> TestCloud {
        self.start_on(Database::create().await, tempfile::tempdir().unwrap())
            .await
    }

    /// Starts the installation on an existing database. `dir` may hold the `accounts.json` and the
    /// simulated devices, in `sim`, that belong to that database.
    pub async fn start_on(self, database: Database, dir: TempDir) -> TestCloud {
        let filter = std::env::var("TRUNKLINE_LOG").unwrap_or_else(|_| "trunkline=warn".to_owned());
        let _ = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_test_writer()
            .try_init();
        let redis = Redis::start(&dir.path().join("redis")).await.unwrap();
        let simulator = Simulator::new(dir.path().join("sim"));
        let server = self.serve(&database, &redis, &simulator).await;
        let accounts =
            accounts::load_or_create(&server.engine.store, &dir.path().join("accounts.json"))
                .await
                .unwrap();
        let cloud = Cloud::new(std::slice::from_ref(&server.url), accounts);
        if !self.inventory.is_null() {
            cloud.put_inventory(&self.inventory).await.unwrap();
        }
        let cloud = TestCloud {
            cloud,
            server,
            database,
            simulator,
            redis,
            expect_violations: false,
            agent: Mutex::default(),
            builder: self,
            dir,
        };
        cloud.resume_agent().await;
        cloud
    }

    async fn serve(&self, database: &Database, redis: &Redis, simulator: &Simulator) -> Server {
        let workflows = Workflows::new(
            database.open(12).await,
            (self.registry)(),
            self.settings.clone(),
        )
        .await
        .unwrap();
        let redis = RedisAddress::new(&redis.url, &Trust::default()).unwrap();
        let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), None)
            .await
            .unwrap();
        Server::start(
            workflows,
            redis,
            listener,
            self.api.clone(),
            sim::Routes(simulator.clone()),
        )
    }
}

impl TestCloud {
    /// Steps share commits, as they do in production, but back-off is short. Operations run only
    /// through Redis, so that the guards on that path are tested too.
    pub fn builder() -> CloudBuilder {
        let mut settings = Settings::default();
        settings.engine.max_backoff = Duration::from_millis(200);
        settings.dispatch.workers = 4;
        settings.dispatch.bypass_redis_after = Duration::MAX;
        settings.delivery.reach = Reach::loopback();
        CloudBuilder {
            inventory: test_inventory(),
            settings,
            api: trunkline_service::Settings::default(),
            registry: catalog::registry,
            drift_interval: Duration::from_secs(1),
            access: Access::default(),
        }
    }

    pub async fn start() -> Self {
        Self::builder().start().await
    }

    pub fn engine(&self) -> &Engine {
        &self.server.engine
    }

    /// Starts another server on the same Postgres and Redis. Returns the server, and clients that
    /// call it.
    pub async fn second_server(&self) -> (Server, Cloud) {
        let server = self
            .builder
            .serve(&self.database, &self.redis, &self.simulator)
            .await;
        let cloud = Cloud::new(std::slice::from_ref(&server.url), self.accounts.clone());
        (server, cloud)
    }

    /// Replaces the server with one whose settings `edit` has changed.
    pub async fn restart(&mut self, edit: impl FnOnce(&mut CloudBuilder)) {
        self.pause_agent().await;
        edit(&mut self.builder);
        let (server, cloud) = self.second_server().await;
        std::mem::replace(&mut self.server, server).stop().await;
        self.cloud = cloud;
        self.resume_agent().await;
    }

    /// Stops the agent cleanly. It finishes what it is doing and gives up its leases.
    pub async fn pause_agent(&self) {
        if let Some((stop, task)) = self.agent.lock().await.take() {
            stop.cancel();
            task.await.unwrap();
        }
    }

    /// Aborts the agent wherever it is, even between two devices.
    pub async fn crash_agent(&self) {
        if let Some((_, task)) = self.agent.lock().await.take() {
            task.abort();
            let _ = task.await;
        }
    }

    pub async fn resume_agent(&self) {
        self.agent.lock().await.get_or_insert_with(|| {
            let id = "test".parse().unwrap();
            let api = self.cloud.agent.clone();
            let stop = CancellationToken::new();
            let agent = Agent {
                id,
                api,
                devices: self.devices(),
                drift_interval: self.builder.drift_interval,
            };
            (stop.clone(), tokio::spawn(agent.run(stop)))
        });
    }

    /// Returns device drivers for a test that plays the agent itself.
    pub fn devices(&self) -> Devices {
        Devices::new(Access {
            sim_dir: Some(self.sim_dir()),
            ..self.builder.access.clone()
        })
        .unwrap()
    }

    pub fn sim_dir(&self) -> std::path::PathBuf {
        self.dir.path().join("sim")
    }

    /// Returns a Linux device's config without what only isolates its unused ports.
    pub fn links_on(&self, name: &str) -> String {
        let config = self.device(name).config;
        let is_isolation = |stanza: &str| {
            stanza.starts_with("link tl-void\n")
                || stanza.lines().skip(1).eq([" master tl-void", "exit"])
        };
        config
            .split_inclusive("\nexit\n")
            .filter(|stanza| !is_isolation(stanza))
            .collect()
    }

    pub fn device(&self, name: &str) -> SimState {
        self.simulator.state(&name.parse().unwrap()).unwrap()
    }

    /// Replaces a device's faults, such as `{"unreachable": true}`.
    pub async fn set_faults(&self, device: &str, faults: Value) {
        self.admin
            .request(Method::PUT, format!("/sim/devices/{device}/faults"))
            .json(&faults)
            .send::<Value>()
            .await
            .unwrap();
    }

    /// Returns the state of a hand-off VLAN in Amsterdam's cluster.
    pub async fn handoff_vlan(&self, vlan: u16) -> PoolState {
        let value =
            Pool::of_cluster(PoolKind::HandoffVlan, &"ams-1-a".parse().unwrap()).value(vlan);
        pools::get(self.engine().store.db(), &value)
            .await
            .unwrap()
            .map_or(PoolState::Free, |taken| taken.state)
    }
}

impl Deref for TestCloud {
    type Target = Cloud;

    fn deref(&self) -> &Cloud {
        &self.cloud
    }
}

impl Drop for TestCloud {
    fn drop(&mut self) {
        self.server.engine.stopping.cancel();
        if let Some((_, task)) = self.agent.get_mut().take() {
            task.abort();
        }
        if std::thread::panicking() {
            return;
        }
        // `drop` blocks the test's own runtime, so the check needs a runtime of its own.
        let runtime = || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
        };
        let check = || runtime().block_on(self.database.violations(&self.simulator));
        let violations = std::thread::scope(|scope| scope.spawn(check).join().unwrap());
        // The thread is not joined. Dropping a database waits for every login, even one that the
        // blocked runtime began.
        let database = self.database.clone();
        std::thread::spawn(move || runtime().block_on(database.remove()));
        assert_eq!(
            !violations.is_empty(),
            self.expect_violations,
            "broken invariants: {violations:#?}"
        );
    }
}
