//! `trunkline dev`, in a folder that only its owner may enter.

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
    dev.says(READY).await.unwrap();
    let output = dev.output();
    let facts = facts(home.path());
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
        (self::facts(home.path()), listening(&facts)),
        (facts.clone(), [true; 3])
    );

    assert_eq!(dev.stop(Signal::INT).await.code(), Some(0));
    assert_eq!(listening(&facts), [false; 3]);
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
    dev.says(READY).await.unwrap();
    let first = facts(home.path());
    let before = cloud(&first);
    let trunks = async |cloud: &Cloud| {
        let list = cloud
            .tenant
            .request(Method::GET, path::TRUNKS)
            .query("folderId", &cloud.folder);
        list.send::<Value>().await.unwrap()["trunkConnections"].take()
    };
    let demo = trunks(&before).await;
    let trunk = trunkline_tests::Res {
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
    // At once, while the last Postgres may still be going down.
    let mut dev = start(home.path(), "second");
    dev.says(READY).await.unwrap();
    let second = facts(home.path());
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
    // A port from the kernel could go to another test the moment that it is closed.
    let listen = format!("127.0.0.1:{}", trunkline::local::free_port().unwrap());
    command
        .args(["dev", "--demo", "--data-dir", "data", "--listen", &listen])
        .current_dir(home);
    Process::spawn(command, &home.join(log), Signal::KILL).unwrap()
}

fn facts(home: &Path) -> Value {
    serde_json::from_slice(&fs::read(home.join("data/dev.json")).unwrap()).unwrap()
}

fn cloud(facts: &Value) -> Cloud {
    Cloud::new(
        &[facts["url"].as_str().unwrap().to_owned()],
        serde_json::from_value(facts.clone()).unwrap(),
    )
}

/// Whether the API, Postgres and Redis take connections.
fn listening(facts: &Value) -> [bool; 3] {
    ["url", "databaseUrl", "redisUrl"].map(|name| {
        let url = reqwest::Url::parse(facts[name].as_str().unwrap()).unwrap();
        TcpStream::connect(("127.0.0.1", url.port().unwrap())).is_ok()
    })
}
