//! Tests Postgres as it is run in production: behind a network that drops connections, with a
//! standby, and behind PgBouncer.

use std::{fs, process::Command};

use rustix::process::Signal;
use sea_orm::ConnectionTrait;
use trunkline::local::{Postgres, Process, free_port};
use trunkline_entities::migrate;
use trunkline_tests::{Database, Relay, TestCloud, address_of, eventually, start_standby};

#[tokio::test(flavor = "multi_thread")]
async fn connections_that_go_silent_are_given_up_and_work_goes_on() {
    let direct = Database::create().await;
    let address = address_of(&direct.url).to_owned();
    let relay = Relay::start(&address).await;
    let database = Database {
        url: direct.url.replace(&address, &relay.address),
        ..direct
    };
    let cloud = TestCloud::builder()
        .start_on(database, tempfile::tempdir().unwrap())
        .await;
    let trunk = cloud.active_trunk("ams-1").await;

    let tx = cloud.engine().store.begin().await.unwrap();
    relay.silence_connections();
    let error = tx.execute_unprepared("SELECT 1").await.unwrap_err();
    assert!(trunkline_entities::Error::from(error).is_outage());
    tx.commit().await.unwrap_err();
    cloud.active_connection(&trunk, 100).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_url_with_two_hosts_follows_a_promotion_and_a_standby_alone_is_not_ready() {
    let primary_dir = tempfile::tempdir().unwrap();
    let standby_dir = tempfile::tempdir().unwrap();
    let mut primary = Postgres::start(primary_dir.path(), &["fsync=off"])
        .await
        .unwrap();
    migrate(&primary.url("postgres")).await.unwrap();
    let standby = start_standby(
        &primary,
        primary_dir.path(),
        standby_dir.path(),
        &["fsync=off"],
    )
    .await;
    let on_primary = Database::at(primary.url("postgres"));

    let on_standby = Database::at(standby.url("postgres"));
    let (code, output) = on_standby.run(&["migrate"]).await;
    assert!(code == 1 && output.contains("read-only"), "{output}");

    let both = format!(
        "{},{}",
        address_of(&on_standby.url),
        address_of(&on_primary.url)
    );
    let url = on_primary.url.replace(address_of(&on_primary.url), &both)
        + "?target_session_attrs=read-write";
    let cloud = TestCloud::builder()
        .start_on(Database::at(url), tempfile::tempdir().unwrap())
        .await;
    let trunk = cloud.active_trunk("ams-1").await;
    primary.crash().await;
    let readiness = async || {
        trunkline_tests::http()
            .get(format!("{}/readyz", cloud.server.url))
            .send()
            .await
            .unwrap()
            .status()
    };
    eventually("it is not ready", async || readiness().await == 503).await;

    on_standby.execute("SELECT pg_promote()").await;
    eventually("it is ready", async || readiness().await == 200).await;
    cloud.active_connection(&trunk, 100).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn pgbouncer_works_in_session_mode_and_any_other_mode_is_named_at_the_start() {
    let direct = Database::create().await;
    let (credentials, place) = direct
        .url
        .trim_start_matches("postgres://")
        .split_once('@')
        .unwrap();
    let (user, password) = credentials.split_once(':').unwrap();
    let (address, name) = place.split_once('/').unwrap();
    let (host, port) = address.split_once(':').unwrap();
    let dir = tempfile::tempdir().unwrap();
    let pooler_port = free_port().unwrap();
    let target = format!("host={host} port={port} dbname={name} user={user} password={password}");
    let config = format!(
        "[databases]\nwhole = {target} pool_mode=session\nshared = {target} pool_mode=transaction\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {pooler_port}\nunix_socket_dir =\nauth_type = any\n"
    );
    fs::write(dir.path().join("pgbouncer.ini"), config).unwrap();
    let mut command = Command::new("/usr/sbin/pgbouncer");
    // PgBouncer refuses to run as root.
    command
        .args(
            rustix::process::geteuid()
                .is_root()
                .then_some("--user=nobody"),
        )
        .arg(dir.path().join("pgbouncer.ini"));
    let mut pooler = Process::spawn(command, &dir.path().join("log"), Signal::KILL).unwrap();
    pooler.wait_for_output("process up").await.unwrap();
    let through = |name: &str| Database {
        url: format!("postgres://{user}@127.0.0.1:{pooler_port}/{name}"),
        ..direct.clone()
    };

    let (code, output) = through("shared").run(&["migrate"]).await;
    assert!(
        code == 1 && output.contains("pool_mode to session"),
        "{output}"
    );
    let cloud = TestCloud::builder()
        .start_on(through("whole"), tempfile::tempdir().unwrap())
        .await;
    cloud.active_private_connection().await;
    drop(cloud);
    pooler.stop(Signal::KILL).await;
}
