//! Tests servers whose clocks disagree.

use rustix::process::Signal;
use trunkline::local::{Process, free_port};
use trunkline_tests::{Cloud, TestCloud, eventually, until};

#[tokio::test]
async fn a_server_whose_clock_is_an_hour_ahead_ends_no_other_worker_and_its_orders_run() {
    let cloud = TestCloud::start().await;
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let mut command = cloud.database.command(&["serve", "--listen", &address]);
    // The dynamic linker itself expands `$LIB`.
    command
        .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("FAKETIME", "+1h");
    command
        .env("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .env("TRUNKLINE_REDIS_URL", &cloud.redis.url);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut ahead = Process::spawn(command, log.path(), Signal::KILL).unwrap();
    ahead.wait_for_output("listening").await.unwrap();

    let key = format!("trunkline:{}:v2:workers", cloud.engine().installation);
    let mut redis = redis::Client::open(cloud.redis.url.as_str())
        .unwrap()
        .get_connection()
        .unwrap();
    // Returns each worker's name and last heartbeat, with the earliest heartbeat first.
    let mut heartbeats = || -> Vec<(String, i64)> {
        redis::cmd("ZRANGE")
            .arg(&key)
            .arg(&["0", "-1", "WITHSCORES"])
            .query(&mut redis)
            .unwrap()
    };
    let first = until("both have a worker", async || {
        Some(heartbeats()).filter(|workers| workers.len() == 2)
    })
    .await;
    assert!(
        first[1].1 - first[0].1 > 3_000,
        "the clock is not ahead: {first:?}"
    );

    Cloud::new(&[format!("http://{address}")], cloud.accounts.clone())
        .active_private_connection()
        .await;
    eventually("the second has looked for dead workers twice", async || {
        heartbeats().last().unwrap().1 >= first[1].1 + 20
    })
    .await;
    assert_eq!(heartbeats()[0].0, first[0].0);
    cloud.active_trunk("fra-1").await;
}
