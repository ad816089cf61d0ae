//! Checks that Valkey can take Redis's place.

use std::process::Command;

use rustix::process::Signal;
use trunkline::local::{Process, free_port};
use trunkline_tests::{TestCloud, in_repository};

#[tokio::test]
async fn operations_run_through_valkey() {
    let dir = tempfile::tempdir().unwrap();
    let port = free_port().unwrap();
    // `scripts/setup` puts Valkey at this path, or a link to the system's Valkey.
    let mut command = Command::new(in_repository(".valkey/bin/valkey-server"));
    command
        .args([
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--port",
            &port.to_string(),
        ])
        .current_dir(&dir);
    let mut valkey = Process::spawn(command, &dir.path().join("log"), Signal::KILL).unwrap();
    valkey
        .wait_for_output("Ready to accept connections")
        .await
        .unwrap();

    // A test's server runs operations only through its queue, so they can finish only if Valkey
    // works.
    let mut cloud = TestCloud::start().await;
    cloud.redis.process.stop(Signal::KILL).await;
    cloud.redis.url = format!("redis://127.0.0.1:{port}");
    cloud.restart(|_| {}).await;
    let connection = cloud.active_private_connection().await;

    let mut client = redis::Client::open(cloud.redis.url.as_str())
        .unwrap()
        .get_connection()
        .unwrap();
    redis::cmd("FLUSHALL").exec(&mut client).unwrap();
    cloud.delete(&connection).await.succeeds().await;
}
