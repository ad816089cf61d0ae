//! Runs `trunkline dev`, in a folder that only its owner may enter.

use std::{fs, net::TcpStream, os::unix::fs::PermissionsExt, path::Path, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use trunkline::local::Process;
use trunkline_client::Method;
use trunkline_tests::{Cloud, Order, eventually, path, program};

const READY: &str = "Press Ctrl-C to stop.";

#[tokio::test]
async fn the_demo_ends_active_prints_a_working_curl_line_and_cleans_up_on_ctrl_c() {
    let home = private_folder();
    let mut dev = start(home.path(), "first");
    dev.wait_for_output(READY).await.unwrap();
    let output = dev.output();
    let dev_file = read_dev_file(home.path());
    assert_eq!(output.matches(") is ACTIVE").count(), 4, "{output}");
    assert!(!output.contains("ERROR"), "{output}");
    assert_eq!(
        fs::metadata(home.path().join("data/dev.json"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    let curl = output
        .lines()
        .find(|line| line.trim_start().starts_with("curl "))
        .unwrap();
    let reply = Command::new("sh")
        .args(["-c", curl])
        .env("no_proxy", "*")
        .output()
        .unwrap();
    let listed: Value = serde_json::from_slice(&reply.stdout).unwrap();
    let trunk = &listed["trunkConnections"][0];
    assert!(
        trunk["name"] == "demo-trunk" && trunk["status"] == "ACTIVE",
        "{listed}"
    );

    let mut second = start(home.path(), "second");
    assert_eq!(second.wait().await.code(), Some(1));
    assert!(
        second
            .output()
            .contains("another `trunkline dev` is running"),
        "{}",
        second.output()
    );
    assert_eq!(
        (read_dev_file(home.path()), listening(&dev_file)),
        (dev_file.clone(), [true; 3])
    );

    assert_eq!(dev.stop(Signal::INT).await.code(), Some(0));
    assert_eq!(listening(&dev_file), [false; 3]);
    assert!(
        !home
            .path()
            .join("data/postgres/data/postmaster.pid")
            .exists(),
        "Postgres did not stop cleanly"
    );
}

#[tokio::test]
async fn after_kill_9_it_starts_again_with_nothing_lost() {
    let home = private_folder();
    let mut dev = start(home.path(), "first");
    dev.wait_for_output(READY).await.unwrap();
    let first = read_dev_file(home.path());
    let before = cloud(&first);
    let trunks = async |cloud: &Cloud| {
        let list = cloud
            .tenant
            .request(Method::GET, path::TRUNKS)
            .query("folderId", &cloud.folder);
        list.send::<Value>().await.unwrap()["trunkConnections"].take()
    };
    let demo = trunks(&before).await;
    let trunk = trunkline_tests::ResourceRef {
        collection: path::TRUNKS,
        id: demo[0]["id"].as_str().unwrap().to_owned(),
    };
    let faults = format!(
        "/sim/devices/{}/faults",
        demo[0]["singlePortDirectJoint"]["accessDeviceName"]
            .as_str()
            .unwrap()
    );
    let set_faults = async |cloud: &Cloud, body: Value| {
        cloud
            .admin
            .request(Method::PUT, &faults)
            .json(&body)
            .send::<Value>()
            .await
            .unwrap();
    };
    set_faults(&before, json!({"unreachable": true})).await;
    let order = before.order_connection(&trunk, 200).await;

    dev.stop(Signal::KILL).await;
    // The second run starts at once, while the first run's Postgres may still be shutting down.
    let mut dev = start(home.path(), "second");
    dev.wait_for_output(READY).await.unwrap();
    let second = read_dev_file(home.path());
    assert_eq!(
        (&second["tokens"], &second["tenants"]),
        (&first["tokens"], &first["tenants"])
    );
    let after = cloud(&second);
    assert_eq!(trunks(&after).await, demo);
    set_faults(&after, json!({})).await;
    Order {
        api: after.tenant.clone(),
        ..order
    }
    .succeeds()
    .await;
    assert_eq!(
        after
            .admin
            .get::<Value>("/admin/v1/invariants")
            .await
            .unwrap(),
        json!({"violations": []})
    );

    dev.stop(Signal::KILL).await;
    eventually("Postgres and Redis have followed it", async || {
        listening(&second) == [false; 3]
    })
    .await;
}

fn private_folder() -> TempDir {
    tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir()
        .unwrap()
}

fn start(home: &Path, log: &str) -> Process {
    let mut command = program("trunkline");
    // A port that the kernel chose could go to another test as soon as it is closed, and would then
    // seem to be still open.
    let listen = format!("127.0.0.1:{}", trunkline::local::free_port().unwrap());
    command
        .args(["dev", "--demo", "--data-dir", "data", "--listen", &listen])
        .current_dir(home);
    Process::spawn(command, &home.join(log), Signal::KILL).unwrap()
}

/// Reads the addresses and the tokens that `trunkline dev` has written down.
fn read_dev_file(home: &Path) -> Value {
    serde_json::from_slice(&fs::read(home.join("data/dev.json")).unwrap()).unwrap()
}

fn cloud(dev_file: &Value) -> Cloud {
    Cloud::new(
        &[dev_file["url"].as_str().unwrap().to_owned()],
        serde_json::from_value(dev_file.clone()).unwrap(),
    )
}

/// Returns whether the API, Postgres and Redis each accept connections.
fn listening(dev_file: &Value) -> [bool; 3] {
    ["url", "databaseUrl", "redisUrl"].map(|name| {
        let url = reqwest::Url::parse(dev_file[name].as_str().unwrap()).unwrap();
        TcpStream::connect(("127.0.0.1", url.port().unwrap())).is_ok()
    })
}
