//! Tests the agent's `check` and `plan` commands, and the metrics of a running agent.

use std::process::Command;

use rustix::process::Signal;
use serde_json::json;
use trunkline::local::{Process, free_port};
use trunkline_tests::{TestCloud, connection_body, path, program, run_to_end, until};

use super::{AMS, EDGE};

#[tokio::test]
async fn plan_prints_what_a_deploy_then_runs_and_touches_nothing() {
    let cloud = TestCloud::start().await;
    let mut body = connection_body(&cloud.active_trunk("ams-1").await, 100);
    body["ipv4Peering"]["peerBgpMd5Key"] = "distinctive-key".into();
    cloud.pause_agent().await;
    let order = cloud.create(path::PRIVATE, body).await;
    order.reaches("await_deploy").await;
    let before = (cloud.device(EDGE), cloud.cluster(AMS).await);

    let (code, plan) = run_to_end(agent_command(&cloud, &["plan", "--cluster", AMS])).await;
    assert_eq!(
        (code, (cloud.device(EDGE), cloud.cluster(AMS).await)),
        (0, before)
    );
    assert!(
        plan.ends_with("== ams-1-a version 2, ams-access-1: nothing to change"),
        "{plan}"
    );
    assert!(
        plan.contains("password *** hidden ***")
            && !plan.contains("distinctive")
            && !plan.contains("fra-"),
        "{plan}"
    );

    cloud.resume_agent().await;
    order.succeeds().await;
    let version: serde_json::Value = cloud
        .netinfra
        .get("/inventory/v1/clusters/ams-1-a/versions/2")
        .await
        .unwrap();
    assert!(
        plan.contains(&format!(
            "{EDGE}: would run\n{}",
            version["commands"][EDGE].as_str().unwrap()
        )),
        "{plan}"
    );

    let (code, output) = run_to_end(agent_command(&cloud, &["plan", "--cluster", "ams"])).await;
    assert!(
        code == 1 && output.contains("--cluster") && output.contains("ams-1-a, fra-1-a"),
        "{output}"
    );
}

#[tokio::test]
async fn check_says_for_each_device_whether_it_can_be_read() {
    let cloud = TestCloud::start().await;
    cloud.active_trunk("ams-1").await;
    let (code, output) = run_to_end(agent_command(&cloud, &["check"])).await;
    assert!(
        code == 0
            && output.matches(": ok").count() == 4
            && output.contains("ams-edge-1: ok, version 1"),
        "{output}"
    );

    cloud.set_faults(EDGE, json!({"unreachable": true})).await;
    let (code, output) = run_to_end(agent_command(&cloud, &["check"])).await;
    assert!(
        code == 1 && output.matches(": ok").count() == 3 && output.contains("ams-edge-1: FAILED"),
        "{output}"
    );

    cloud
        .cluster_command("devices/ams-edge-1:takeOutOfService")
        .await;
    let (code, output) = run_to_end(agent_command(&cloud, &["check"])).await;
    assert!(
        code == 0 && output.contains("ams-edge-1 (out of service): FAILED"),
        "{output}"
    );
}

#[tokio::test]
async fn the_agent_serves_its_metrics() {
    let cloud = TestCloud::start().await;
    cloud.pause_agent().await;
    let listen = format!("127.0.0.1:{}", free_port().unwrap());
    let log = tempfile::NamedTempFile::new().unwrap();
    let run = || {
        agent_command(
            &cloud,
            &["run", "--listen", &listen, "--drift-interval=100ms"],
        )
    };
    let _agent = Process::spawn(run(), log.path(), Signal::KILL).unwrap();
    cloud
        .set_faults("fra-edge-1", json!({"unreachable": true}))
        .await;
    cloud.active_private_connection().await;
    super::hand_edit(&cloud, EDGE, "").await;

    let series = [
        "trunkline_agent_api_up 1",
        "trunkline_agent_lease_held{cluster=\"ams-1-a\"} 1",
        "trunkline_agent_attempts_total{cluster=\"ams-1-a\",outcome=\"deployed\"}",
        "trunkline_agent_attempt_seconds_count{cluster=\"ams-1-a\"}",
        "trunkline_agent_device_failures_total{cluster=\"fra-1-a\",outcome=\"unreachable\",device=\"fra-edge-1\"}",
        "trunkline_agent_drift_total{cluster=\"ams-1-a\",device=\"ams-edge-1\"} 1",
    ];
    let scrape = async || {
        trunkline_tests::scrape(&format!("http://{listen}/metrics"), "")
            .await
            .1
    };
    let complete = |text: &String| series.iter().all(|series| text.contains(series));
    trunkline_tests::assert_metrics_documented(
        &until("every series is there", async || {
            Some(scrape().await).filter(complete)
        })
        .await,
    );

    let (code, output) = run_to_end(run()).await;
    assert!(
        code == 1 && output.contains("choose another address with --listen"),
        "{output}"
    );
}

fn agent_command(cloud: &TestCloud, arguments: &[&str]) -> Command {
    let mut command = program("trunkline-agent");
    command
        .args(arguments)
        .args(["--api", &cloud.server.url])
        .arg("--sim-dir")
        .arg(cloud.sim_dir());
    command.env("TRUNKLINE_TOKEN", &cloud.accounts.tokens.agent);
    command
}
