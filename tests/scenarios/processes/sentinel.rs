//! Tests a failover among a real Redis master, its replica and three sentinels.

use rustix::process::Signal;
use trunkline_tests::{Layout, RedisNode, eventually};

const PASSWORD: &str = "open@sesame/";
const ENCODED_PASSWORD: &str = "open%40sesame%2F";

#[tokio::test]
async fn work_goes_on_after_the_sentinels_promote_the_replica() {
    let dir = tempfile::tempdir().unwrap();
    let node_config = format!(
        "requirepass {PASSWORD}\nmasterauth {PASSWORD}\nsave \"\"\nrepl-diskless-sync-delay 0\n"
    );
    let mut master = RedisNode::start(dir.path(), &node_config);
    master
        .process
        .wait_for_output("Ready to accept connections")
        .await
        .unwrap();
    let mut replica = RedisNode::start(
        dir.path(),
        &format!("{node_config}replicaof 127.0.0.1 {}\n", master.port),
    );
    replica
        .process
        .wait_for_output("Finished with success")
        .await
        .unwrap();
    let sentinel_config = format!(
        "requirepass watch&word\nsentinel monitor hints 127.0.0.1 {} 2\nsentinel auth-pass hints {PASSWORD}\n\
         sentinel down-after-milliseconds hints 2000\nsentinel failover-timeout hints 4000\n",
        master.port
    );
    let mut sentinels = [(); 3].map(|()| RedisNode::start(dir.path(), &sentinel_config));

    let addresses = sentinels
        .each_ref()
        .map(|sentinel| format!("127.0.0.1:{}", sentinel.port))
        .join(",");
    let redis_url = Some(format!(
        "redis+sentinel://:{ENCODED_PASSWORD}@{addresses}/hints?sentinel_password=watch%26word"
    ));
    let zones = Layout {
        redis_url,
        ..Layout::of(1)
    }
    .start()
    .await;
    let trunk = zones.active_trunk("ams-1").await;
    for sentinel in &sentinels {
        let knows_all =
            |log: String| log.contains("+slave") && log.matches("+sentinel sentinel").count() >= 2;
        eventually("the sentinel knows the others", async || {
            knows_all(sentinel.process.output())
        })
        .await;
    }

    // A whole zone is lost. The master dies, and the sentinel that is listed first falls silent.
    master.process.stop(Signal::KILL).await;
    sentinels[0].process.signal(Signal::STOP);
    zones.active_connection(&trunk, 100).await;
    replica
        .process
        .wait_for_output("MASTER MODE enabled")
        .await
        .unwrap();
    let promoted = redis::Client::open(format!(
        "redis://:{ENCODED_PASSWORD}@127.0.0.1:{}",
        replica.port
    ))
    .unwrap();
    let channels = || {
        redis::cmd("PUBSUB")
            .arg("CHANNELS")
            .arg("trunkline:*")
            .query::<Vec<String>>(&mut promoted.get_connection()?)
    };
    eventually("the server uses the new master", async || {
        channels().is_ok_and(|names| !names.is_empty())
    })
    .await;
    zones.active_connection(&trunk, 101).await;
    zones.assert_invariants().await;
}
