//! Times the same requests on an installation and on one ten times as large, and measures monapp on
//! the larger.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sea_orm::{ConnectionTrait, DbBackend, Statement};
use serde_json::Value;

use super::{
    cost,
    dashboard::{read_page, sign_in},
    history,
    load::{median, milliseconds},
    site::Site,
};
use crate::{path, prebuilt_program, scrape};

const CLUSTERS: usize = 50;
/// The number of connections and the number of operations in each installation.
pub const SIZES: [(usize, i64); 2] = [(2_000, 100_000), (20_000, 1_000_000)];
const ROUNDS: usize = 200;
pub const STEPS: &str = "the workflow's steps";

pub struct Growth {
    /// The name of each request, and its median time in milliseconds at each size.
    pub timings: Vec<(String, [f64; 2])>,
    pub monapp: Monapp,
}

pub struct Monapp {
    pub poll: Duration,
    pub scrape: Duration,
    pub memory_mib: f64,
}

/// Both installations run at once and take turns, so that a slow spell of the machine affects them
/// equally.
pub async fn measure() -> Result<Growth> {
    let mut sites = Vec::new();
    for (connections, operations) in SIZES {
        let site = Site::start(CLUSTERS, prebuilt_program, &[]).await;
        site.fill(connections).await?;
        history::grow_to(&site.database, operations).await;
        let cookie = sign_in(&site, &site.accounts.tokens.admin).await?;
        sites.push((site, cookie));
    }
    let mut samples = [Vec::new(), Vec::new()];
    for number in 0..ROUNDS {
        for ((site, cookie), samples) in sites.iter().zip(&mut samples) {
            samples.push(round(site, cookie, number).await?);
        }
    }
    let medians = |index: usize| {
        samples
            .each_ref()
            .map(|rounds| median(rounds.iter().map(|round| round[index].1).collect()))
    };
    let timings = samples[0][0]
        .iter()
        .enumerate()
        .map(|(index, (name, _))| (name.clone(), medians(index)))
        .collect();

    sites.remove(0).0.check_invariants().await?;
    let (large, _) = sites.remove(0);
    let monapp = monapp(&large).await?;
    large.check_invariants().await?;
    Ok(Growth { timings, monapp })
}

/// Times one order and one of each read. Returns each one's name and its time in milliseconds.
async fn round(site: &Site, cookie: &str, number: usize) -> Result<Vec<(String, f64)>> {
    let tenant = site.trunk(number);
    let mut timings = Vec::new();
    let mut record = |name: &str, taken| timings.push((name.to_owned(), taken));
    let steps = step_seconds(site).await;
    let started = Instant::now();
    let order = tenant.order().await?;
    record("accept", milliseconds(started));
    let operation = order.id.clone();
    let connection = tenant.created(order).await?;
    record(STEPS, (step_seconds(site).await - steps) * 1000.0);

    let page = |collection| format!("{collection}?folderId={}&pageSize=100", tenant.folder);
    for (name, address) in [
        ("get", connection.to_string()),
        ("list connections", page(path::PRIVATE)),
        ("list operations", page("/operations")),
    ] {
        let started = Instant::now();
        tenant.api.get::<Value>(&address).await?;
        record(name, milliseconds(started));
    }
    for (name, address) in [
        ("home", String::new()),
        ("operations", "/operations".to_owned()),
        ("an operation", format!("/operations/{operation}")),
        ("resources", "/resources".to_owned()),
        ("a connection", format!("/resources/{}", connection.id)),
        ("a trunk", format!("/resources/{}", tenant.trunk.id)),
        ("clusters", "/clusters".to_owned()),
        (
            "a cluster",
            format!("/clusters/{}", site.network.cluster(number)),
        ),
        ("workers", "/workers".to_owned()),
        ("audit trail", "/audit".to_owned()),
    ] {
        let started = Instant::now();
        read_page(site, cookie, &address).await?;
        record(&format!("dashboard: {name}"), milliseconds(started));
    }
    tenant.delete(&connection).await?;
    Ok(timings)
}

/// Returns the total time that the server has spent inside steps, in seconds.
async fn step_seconds(site: &Site) -> f64 {
    let (_, text) = scrape(
        &format!("{}/metrics", site.address(0)),
        &site.accounts.tokens.admin,
    )
    .await;
    let sums = text
        .lines()
        .filter(|line| line.starts_with("trunkline_step_seconds_sum"));
    sums.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

/// Times monapp from its start until the API has every reading, and then times one scrape.
async fn monapp(site: &Site) -> Result<Monapp> {
    let connections = SIZES[1].0;
    let links = site.database.count("resources").await;
    let store = site.database.open(1).await;
    let mut monapp = site.monapp_with(0, &[]);
    let started = Instant::now();
    let count = Statement::from_string(DbBackend::Postgres, "SELECT count(*) FROM readings");
    let count_readings = async || {
        let row = store.db().query_one_raw(count.clone()).await?.unwrap();
        row.try_get_by_index::<i64>(0)
    };
    while count_readings().await? < links {
        ensure!(
            started.elapsed().as_secs() < 120 && monapp.exit_status().is_none(),
            "{}",
            monapp.output()
        );
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let poll = started.elapsed();
    let output = monapp.output();
    let address = output
        .split("http://")
        .nth(1)
        .and_then(|rest| rest.split(['"', ' ', '\n']).next())
        .context(output.clone())?;
    let (_, text) = scrape(
        &format!("http://{address}/metrics"),
        &site.accounts.tokens.monapp,
    )
    .await;
    let scrape = started.elapsed() - poll;
    let memory_mib = cost::peak_resident_mib(monapp.id());
    let sessions = text
        .lines()
        .filter(|line| line.starts_with("trunkline_connection_bgp_up{"))
        .count();
    ensure!(
        sessions == connections,
        "the scrape has {sessions} sessions"
    );
    Ok(Monapp {
        poll,
        scrape,
        memory_mib,
    })
}
