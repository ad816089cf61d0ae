//! `trunkline dev`: a whole installation on one machine.

pub mod accounts;
mod demo;
pub mod sim;

use std::{
    fs::{self, DirBuilder, File},
    net::SocketAddr,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use trunkline_agent::Agent;
use trunkline_client::{Client, Error, Method};
use trunkline_device::{Access, Devices, Sensors, Simulator};
use trunkline_domain::cut_notice;
use trunkline_entities::{Store, db::cipher::Cipher, migrate};
use trunkline_monapp::Monapp;
use trunkline_runtime::Listener;
use trunkline_tls::Trust;
use trunkline_wire::inventory::InventoryEdit;
use trunkline_workflows::{Settings, Workflows, catalog, delivery::Reach, dispatch::RedisAddress};

use crate::{
    integrations::{DeliveryOptions, SignOnOptions},
    local::{Postgres, Redis, read_or_create_secret, write_private},
    server::Server,
};

pub const EXAMPLE_INVENTORY: &str = include_str!("../../docs/example-inventory.yaml");

/// Of monapp's polls and the agent's checks for drift.
const PACE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    /// Where everything is kept. Starting again on the same folder loses nothing
    #[arg(long, default_value = ".trunkline", value_name = "DIR")]
    data_dir: PathBuf,
    /// Port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// How long a device may fail to answer before deploys skip it
    #[arg(long, default_value = "60s", value_parser = trunkline_runtime::duration)]
    set_aside_after: Duration,
    /// An inventory to apply at the start
    #[arg(long, value_name = "FILE")]
    inventory: Option<PathBuf>,
    /// Orders a trunk, a connection, a network and a routing instance, on an example inventory if there is none
    #[arg(long)]
    demo: bool,
    #[command(flatten)]
    sign_on: SignOnOptions,
    #[command(flatten)]
    delivery: DeliveryOptions,
}

pub async fn run(options: Options, stop: CancellationToken) -> anyhow::Result<()> {
    let read = |file: &PathBuf| {
        fs::read(file).with_context(|| format!("--inventory: cannot read {}", file.display()))
    };
    let inventory = options.inventory.as_ref().map(read).transpose()?;
    let dir = &options.data_dir;
    let _lock = claim(dir)?;
    let mut postgres = Postgres::start(&dir.join("postgres"), &[]).await?;
    let redis = Redis::start(&dir.join("redis")).await?;
    let served = serve(
        &options,
        inventory,
        &postgres.url("postgres"),
        &redis.url,
        stop,
    )
    .await;
    postgres.stop().await;
    served
}

async fn serve(
    options: &Options,
    inventory: Option<Vec<u8>>,
    database_url: &str,
    redis_url: &str,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let dir = &options.data_dir;
    migrate(database_url).await?;
    let cipher = read_or_create_secret(&dir.join("secret-key"), Cipher::generate_key)?
        .parse()
        .map_err(|advice| anyhow!("{advice}"))?;
    let store = Store::open(database_url, 16, cipher).await?;
    let accounts = accounts::load_or_create(&store, &dir.join("accounts.json")).await?;
    let has_inventory = store.inventory(store.db()).await?.is_some();

    let mut settings = Settings::default();
    settings.engine.max_backoff = Duration::from_secs(2);
    settings.rollout.set_aside_after = options.set_aside_after;
    settings.jobs.watch_interval = PACE;
    settings.delivery = options.delivery.settings(&Trust::default())?;
    settings.delivery.reach.0.extend(Reach::loopback().0);
    let workflows = Workflows::new(store, catalog::registry(), settings).await?;
    let api = trunkline_service::Settings {
        rate_limit: None,
        requests_in_flight: None,
        public_metrics: true,
        identity_provider: options.sign_on.provider(&Trust::default())?,
    };
    let redis =
        RedisAddress::new(redis_url, &Trust::default()).map_err(|advice| anyhow!("{advice}"))?;
    let listener = Listener::bind(options.listen, None).await?;
    let server = Server::start(
        workflows,
        redis,
        listener,
        api,
        sim::Routes(Simulator::new(dir.join("sim"))),
    );
    let url = &server.url;
    // Whatever --listen says, the address is this machine's.
    let admin = Client::with_trust(
        &Trust::default().allowing_plain_http(true),
        [url],
        &accounts.tokens.admin,
    )?;
    if let Some(inventory) =
        inventory.or((options.demo && !has_inventory).then(|| EXAMPLE_INVENTORY.into()))
    {
        apply_inventory(&admin, inventory).await?;
    }

    let access = Access {
        sim_dir: Some(dir.join("sim")),
        ..Access::default()
    };
    let listener = Listener::bind(SocketAddr::new(options.listen.ip(), 0), None).await?;
    let monapp = Monapp {
        id: "dev".parse()?,
        api: admin.with_token(&accounts.tokens.monapp),
        sensors: Sensors::new(access.clone(), None)?,
        settings: trunkline_monapp::Settings {
            interval: PACE,
            public_metrics: true,
            ..Default::default()
        },
    };
    let monapp_url = listener.url.clone();
    let monapp = tokio::spawn(monapp.run(listener, stop.clone()));
    let agent = Agent {
        id: "dev".parse()?,
        api: admin.with_token(&accounts.tokens.agent),
        devices: Devices::new(access)?,
        drift_interval: PACE,
    };
    let agent = tokio::spawn(agent.run(stop.clone()));
    if options.demo
        && let Some(Err(error)) = stop.run_until_cancelled(demo::run(&admin, &accounts)).await
    {
        eprintln!("The demo stopped: {error:#}");
    }
    let tenant = &accounts.tenants[0];
    let file = dir.join("dev.json");
    let facts = json!({"url": url, "monappUrl": monapp_url, "databaseUrl": database_url, "redisUrl": redis_url, "tokens": accounts.tokens, "tenants": accounts.tenants});
    write_private(&file, &format!("{facts:#}\n"))?;
    println!(
        "Trunkline is running at {url}\n  Dashboard: {url}/ui\n  API reference: {url}/docs\n  Link metrics: {monapp_url}/metrics\n  Tokens: {}\n",
        file.display()
    );
    println!(
        "  curl -H 'Authorization: Bearer {}' '{url}/cic/v1/trunkConnections?folderId={}'\n",
        tenant.token, tenant.folder_id
    );
    println!("Press Ctrl-C to stop.");

    agent.await?;
    let _ = fs::remove_file(file);
    monapp.await?;
    server.stop().await;
    Ok(())
}

/// Makes the folder this process's own, for as long as the returned file is open.
fn claim(dir: &Path) -> anyhow::Result<File> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .with_context(|| format!("--data-dir: cannot create {}", dir.display()))?;
    let lock = File::create(dir.join("lock"))
        .with_context(|| format!("--data-dir: cannot write in {}", dir.display()))?;
    if lock.try_lock().is_err() {
        bail!(
            "another `trunkline dev` is running in {}; stop it, or choose another --data-dir",
            dir.display()
        );
    }
    // Its presence is what says "ready".
    let _ = fs::remove_file(dir.join("dev.json"));
    Ok(lock)
}

async fn apply_inventory(admin: &Client, inventory: Vec<u8>) -> anyhow::Result<()> {
    // Every device here is simulated, so no edit hurts anyone.
    match admin
        .request(Method::PUT, "/inventory/v1/document")
        .query("acceptOutage", true)
        .bytes(inventory)
        .send::<InventoryEdit>()
        .await
    {
        Err(Error::Refused(status)) if !status.faults().is_empty() => {
            let faults = status.faults();
            let lines: Vec<_> = faults
                .iter()
                .map(|fault| format!("  {}: {}", fault.field, fault.description))
                .chain(cut_notice(&faults))
                .collect();
            bail!("the inventory was refused:\n{}", lines.join("\n"))
        }
        other => Ok(other.map(drop)?),
    }
}
