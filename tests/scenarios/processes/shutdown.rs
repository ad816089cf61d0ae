//! Tests how the programs stop on SIGTERM.

use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use trunkline::local::Process;
use trunkline_device::SimFaults;
use trunkline_entities::db::cipher::Cipher;
use trunkline_tests::{Layout, eventually, program, until};

#[tokio::test]
async fn a_stopping_server_answers_its_long_polls_and_exits_with_0() {
    let mut zones = Layout::of(1).start().await;
    zones.cluster_command("clusters/ams-1-a:pause").await;
    let order = zones.order_trunk("ams-1").await;
    order.reaches("await_deploy").await;

    // Two requests are sent together. The answer to the first shows that the server has received
    // the second, which is the long poll.
    let mut socket = TcpStream::connect(zones.address(0).trim_start_matches("http://"))
        .await
        .unwrap();
    let headers = format!(
        "HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {}\r\n\r\n",
        zones.accounts.tokens.admin
    );
    let requests = format!(
        "GET /healthz {headers}GET /operations/{}:wait?timeout=60s {headers}",
        order.id
    );
    socket.write_all(requests.as_bytes()).await.unwrap();
    socket.read_u8().await.unwrap();
    order.steps().await;

    assert_eq!(zones.servers[0].stop(Signal::TERM).await.code(), Some(0));
    let mut replies = String::new();
    socket.read_to_string(&mut replies).await.unwrap();
    let (_, reply) = replies
        .split_once("HTTP/1.1 200 OK")
        .expect("the long poll was cut off");
    assert!(
        reply.contains(&order.id) && !reply.contains("\"done\""),
        "{reply}"
    );

    zones.restart_server(0).await;
    zones.cluster_command("clusters/ams-1-a:resume").await;
    order.succeeds().await;
    zones.assert_invariants().await;
}

#[tokio::test]
async fn a_stopping_agent_finishes_its_deploy_releases_its_leases_and_exits_with_0() {
    let mut zones = Layout::of(1).option("--lease=1h").start().await;
    zones.lease_holder("fra-1-a").await;
    let slow = SimFaults {
        apply_delay_ms: 1_000,
        ..SimFaults::default()
    };
    zones
        .simulator
        .set_faults(&"ams-access-1".parse().unwrap(), slow)
        .unwrap();
    let order = zones.order_trunk("ams-1").await;
    eventually("the agent has taken it", async || {
        zones.cluster("ams-1-a").await.dirty_version.0 == 1
    })
    .await;

    assert_eq!(zones.agents[0].stop(Signal::TERM).await.code(), Some(0));
    order.succeeds().await;
    for cluster in ["ams-1-a", "fra-1-a"] {
        assert_eq!(zones.cluster(cluster).await.details.agent_id, "");
    }
    zones.assert_invariants().await;
}

#[tokio::test]
async fn both_exit_with_0_when_everything_that_they_need_is_gone() {
    let mut zones = Layout::of(1).start().await;
    zones.active_trunk("ams-1").await;
    zones.redis.process.stop(Signal::KILL).await;
    zones.postgres.crash().await;
    assert_eq!(zones.servers[0].stop(Signal::TERM).await.code(), Some(0));
    assert_eq!(zones.agents[0].stop(Signal::TERM).await.code(), Some(0));
}

#[tokio::test]
async fn a_program_that_is_stuck_at_its_start_still_exits_with_0() {
    let dir = tempfile::tempdir().unwrap();
    // This listener accepts connections and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap();
    let mut serve = program("trunkline");
    let mut agent = program("trunkline-agent");
    serve.args([
        "serve",
        "--listen=127.0.0.1:0",
        "--secret-key",
        &Cipher::generate_key(),
    ]);
    serve.args([
        format!("--database-url=postgres://nobody@{address}/none"),
        format!("--redis-url=redis://{address}"),
    ]);
    agent.args([
        "run",
        "--listen=127.0.0.1:0",
        "--token=none",
        &format!("--api=http://{address}"),
    ]);

    for command in [serve, agent] {
        let mut process = Process::spawn(command, &dir.path().join("log"), Signal::KILL).unwrap();
        let _connection = silent.accept().await.unwrap();
        process.signal(Signal::TERM);
        assert_eq!(
            until("it has ended", async || process.exit_status())
                .await
                .code(),
            Some(0),
            "{}",
            process.output()
        );
    }
}
