//! Tests a server whose Postgres runs out of disk space. The test is in the lab because only root
//! can mount a small disk.

use std::{fs, io, path::PathBuf, process::Command, time::Duration};

use serde_json::{Value, json};
use trunkline::local::Postgres;
use trunkline_domain::Reason;
use trunkline_entities::migrate;
use trunkline_tests::{Database, TestCloud, eventually, path, scrape};

/// A small tmpfs, which is unmounted when this value is dropped.
struct SmallDisk(PathBuf);

#[tokio::test(flavor = "multi_thread")]
async fn a_server_is_not_ready_while_postgres_has_no_room_and_is_again_by_itself() {
    let dir = tempfile::tempdir().unwrap();
    let disk = SmallDisk::mount(dir.path().to_owned());
    // Postgres's log goes to another disk, which keeps its free space.
    let log = tempfile::NamedTempFile::new().unwrap();
    std::os::unix::fs::symlink(log.path(), disk.0.join("log")).unwrap();
    let postgres = Postgres::start(&disk.0, &["fsync=off"]).await.unwrap();
    migrate(&postgres.url("postgres")).await.unwrap();
    let cloud = TestCloud::builder()
        .start_on(
            Database::at(postgres.url("postgres")),
            tempfile::tempdir().unwrap(),
        )
        .await;
    let state = async || {
        let (readiness, _) = scrape(&format!("{}/readyz", cloud.server.url), "").await;
        let (_, metrics) = scrape(
            &format!("{}/metrics", cloud.server.url),
            &cloud.accounts.tokens.admin,
        )
        .await;
        (readiness, metrics.contains("\ntrunkline_postgres_full 1\n"))
    };
    assert_eq!(state().await, (200, false));

    let ballast = disk.0.join("ballast");
    let filled = io::copy(&mut io::repeat(0), &mut fs::File::create(&ballast).unwrap());
    assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
    let without_retries = cloud
        .tenant
        .with_timeouts(Duration::from_secs(20), Duration::ZERO);
    let order = without_retries
        .post::<Value>(path::NETWORKS, &json!({"folderId": cloud.folder}))
        .await;
    assert_eq!(order.unwrap_err().reason(), Some(Reason::Unavailable));
    assert_eq!(state().await, (503, true));
    eventually("the server has looked for room in vain", async || {
        fs::read_to_string(log.path())
            .unwrap()
            .contains("CREATE UNLOGGED TABLE room")
    })
    .await;
    assert_eq!(state().await, (503, true));

    fs::remove_file(ballast).unwrap();
    eventually("it is ready", async || state().await == (200, false)).await;
    cloud.active_private_connection().await;
}

impl SmallDisk {
    fn mount(dir: PathBuf) -> Self {
        assert!(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=100m", "tmpfs"])
                .arg(&dir)
                .status()
                .unwrap()
                .success()
        );
        Self(dir)
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
