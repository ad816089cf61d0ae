//! Tests the agent when it takes its config from a file, and its changes between the file and the
//! API as the source.

use serde_json::json;
use trunkline_device::SimFaults;
use trunkline_tests::{TestCloud, eventually, migration::Checkout};

use super::{AMS, DEVICES, EDGE, commits, device, example};

const DEPLOY: &str = "trunkline-agent deploy config.yaml";

async fn wait_until_edge_has(checkout: &Checkout, text: &str) {
    eventually(&format!("the edge has {text:?}"), async || {
        device(checkout, EDGE).config.contains(text)
    })
    .await;
}

async fn wait_for_takeover(checkout: &Checkout) {
    let is_managed_by_api = |name: &&str| {
        device(checkout, name)
            .marker
            .is_some_and(|marker| !marker.is_from_file())
    };
    eventually("the API has taken over", async || {
        DEVICES.iter().all(is_managed_by_api)
    })
    .await;
}

fn set_faults(checkout: &Checkout, name: &str, faults: SimFaults) {
    checkout
        .simulator()
        .set_faults(&name.parse().unwrap(), faults)
        .unwrap();
}

#[tokio::test]
async fn deploy_runs_what_render_prints_and_then_nothing() {
    let mut checkout = example(None);
    checkout.edit("key: example-key", "key_env: OFFICE_KEY");
    assert!(
        checkout
            .fails(DEPLOY)
            .await
            .contains("config.yaml:28:9: key_env: There is no such environment variable")
    );
    checkout.env.push(("OFFICE_KEY", "distinctive"));
    let rendered = checkout
        .succeeds("trunkline-agent render config.yaml")
        .await;
    let planned = checkout.succeeds(&format!("{DEPLOY} --dry-run")).await;
    assert!(
        DEVICES
            .iter()
            .all(|name| device(&checkout, name) == Default::default())
    );

    let ran = checkout.succeeds(DEPLOY).await;
    let sections = |text: &str| {
        let mut sections: Vec<_> = text
            .split("== ")
            .map(|section| section.trim().replacen(": ran", "", 1))
            .collect();
        sections.sort();
        sections
    };
    assert_eq!(
        (sections(&rendered), planned.replace("would run", "ran")),
        (sections(&ran), ran.clone())
    );
    assert!(
        !ran.contains("distinctive")
            && device(&checkout, EDGE)
                .config
                .contains("password distinctive")
    );
    assert_eq!(
        checkout
            .succeeds(DEPLOY)
            .await
            .matches("nothing to change")
            .count(),
        3
    );
    assert_eq!(commits(&checkout), [1; 6]);
}

#[tokio::test]
async fn config_that_is_not_the_files_is_overwritten_only_on_request() {
    let checkout = example(None);
    checkout
        .simulator()
        .set_config(
            &EDGE.parse().unwrap(),
            "link tl-v77\n type vrf table 10077\nexit\n".to_owned(),
        )
        .unwrap();
    assert!(
        checkout
            .fails(DEPLOY)
            .await
            .contains("The config on ams-edge-1 is not from this installation's file")
    );
    assert_eq!(commits(&checkout), [0, 0, 1, 1, 1, 1]);
    checkout.succeeds(&format!("{DEPLOY} --overwrite")).await;
    assert!(!device(&checkout, EDGE).config.contains("tl-v77"));

    checkout.edit("example-net", "other-net");
    checkout.edit("65001", "65002");
    checkout.fails(DEPLOY).await;
    checkout.edit("65002", "65001");
    checkout.succeeds(DEPLOY).await;
    assert_eq!(
        (
            commits(&checkout),
            device(&checkout, EDGE)
                .marker
                .unwrap()
                .installation
                .as_str()
        ),
        ([1; 6], "other-net")
    );
}

#[tokio::test]
async fn the_watching_agent_keeps_the_last_good_file_through_every_kind_of_failure() {
    let checkout = example(None);
    checkout.write("office.key", "first-key");
    checkout.edit("key: example-key", "key_file: office.key");
    let agent = checkout.agent("file");
    let whole = checkout.read("config.yaml");
    eventually("every device has the file", async || {
        commits(&checkout) == [1; 6]
    })
    .await;

    for (text, cause) in [
        ("", "is empty"),
        (
            whole.split_once("    connections").unwrap().0,
            "may be cut off",
        ),
    ] {
        checkout.write("config.yaml", text);
        agent.wait_for_log(cause).await;
    }
    agent.wait_for_metric("trunkline_agent_file_valid 0").await;
    assert_eq!(commits(&checkout), [1; 6]);
    checkout
        .simulator()
        .set_config(&EDGE.parse().unwrap(), String::new())
        .unwrap();
    wait_until_edge_has(&checkout, "first-key").await;

    checkout.write("config.yaml", &whole);
    agent.wait_for_metric("trunkline_agent_file_valid 1").await;
    checkout.write("office.key", "second-key");
    wait_until_edge_has(&checkout, "second-key").await;

    // The edge router is written first, so its change has to be undone when the switch refuses.
    set_faults(
        &checkout,
        "ams-access-1",
        SimFaults {
            reject_containing: Some("tl-s177".to_owned()),
            ..SimFaults::default()
        },
    );
    checkout.write(
        "config.yaml",
        whole
            .replace("service_vlan: 100", "service_vlan: 177")
            .replace("500M", "400M"),
    );
    agent
        .wait_for_metric("trunkline_agent_file_deployed{cluster=\"ams-1-a\"} 0")
        .await;
    eventually("another cluster goes on", async || {
        device(&checkout, "ams-access-2").config.contains("400mbit")
    })
    .await;
    assert!(!agent.stop().await.contains("-key"));
    assert!(
        [EDGE, "ams-access-1"]
            .iter()
            .all(|name| device(&checkout, name).config.contains("tl-s100"))
    );
}

#[tokio::test]
async fn an_api_that_hangs_or_refuses_never_stops_the_file() {
    let cloud = TestCloud::start_empty().await;
    let silent_api = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut checkout = example(Some(&cloud));
    checkout.token = "tl_unknown".to_owned();
    for (api, asn) in [
        (
            format!("http://{}", silent_api.local_addr().unwrap()),
            65001,
        ),
        (cloud.server.url.clone(), 65002),
    ] {
        checkout.api = api;
        let agent = checkout.agent("reconcile");
        agent
            .wait_for_metric("trunkline_agent_file_deployed{cluster=\"ams-1-a\"} 1")
            .await;
        checkout.edit(&asn.to_string(), &(asn + 1).to_string());
        wait_until_edge_has(&checkout, &format!("remote-as {}", asn + 1)).await;
        agent.stop().await;
    }
    checkout.token = cloud.accounts.tokens.admin.clone();
    let _agent = checkout.agent("reconcile");
    cloud.wait_until_file_matches(AMS).await;
    assert_eq!(cloud.pool(AMS, "HANDOFF_VLAN").await[1], 1);
}

#[tokio::test]
async fn a_file_that_a_device_refuses_is_neither_pushed_nor_reported_deployed() {
    let cloud = TestCloud::start_empty().await;
    let checkout = example(Some(&cloud));
    let _agent = checkout.agent("reconcile");
    cloud.wait_until_file_matches(AMS).await;
    let before = cloud.cluster(AMS).await;

    cloud
        .set_faults(EDGE, json!({"rejectContaining": "65002"}))
        .await;
    checkout.edit("65001", "65002");
    let comparison = cloud
        .wait_for_comparison(AMS, |comparison| !comparison.differences.is_empty())
        .await;
    assert!(
        comparison.differences[0].field == "deployed"
            && comparison.push_error.contains("not on ams-1-a"),
        "{comparison:?}"
    );
    assert_eq!(
        cloud.cluster(AMS).await.last_new_version,
        before.last_new_version
    );

    cloud.set_faults(EDGE, json!({})).await;
    cloud.wait_until_file_matches(AMS).await;
    assert!(cloud.cluster(AMS).await.deployed_version > before.deployed_version);
}

#[tokio::test]
async fn the_mirror_follows_an_edit_of_any_shape_and_shows_no_key() {
    let cloud = TestCloud::start_empty().await;
    let checkout = example(Some(&cloud));
    let agent = checkout.agent("reconcile");
    cloud.wait_until_file_matches(AMS).await;

    let rotate =
        "trunkline private-connection update office --key-file other.key --async -o json --token";
    checkout.write("other.key", "other-secret");
    let order = checkout
        .succeeds(&format!("{rotate} {}", cloud.accounts.tokens.support))
        .await;
    let comparison = cloud
        .wait_for_comparison(AMS, |comparison| !comparison.differences.is_empty())
        .await;
    let hidden = "*** hidden ***";
    assert_eq!(
        json!(comparison.differences),
        json!([{"resource": "connection example-corp/production/office", "field": "key", "file": hidden, "api": hidden}])
    );
    // A waiting order finishes once the file has been edited to agree with it.
    checkout.edit("example-key", "other-secret");
    cloud
        .support
        .finish(serde_json::from_str(&order).unwrap())
        .await
        .unwrap();

    let text = checkout.read("config.yaml");
    let edited = text
        .split_once("  example-shop")
        .unwrap()
        .0
        .replace("[port1]", "[port7, port8]")
        .replace("service_vlan: 100", "service_vlan: 101");
    checkout.write(
        "config.yaml",
        edited.replace("handoff_vlan: 1000", "handoff_vlan: 1001") + "...\n",
    );
    eventually("the API has the new ports", async || {
        cloud.pool(AMS, "PORT").await[1..] == [2, 0]
    })
    .await;
    for cluster in [AMS, "ams-1-b", "fra-1-a"] {
        cloud.wait_until_file_matches(cluster).await;
    }
    assert_eq!(cloud.pool("ams-1-b", "SERVICE_VLAN").await[1..], [0, 0]);
    let log = agent.stop().await;
    assert!(
        !log.contains("other-secret") && !log.contains("example-key"),
        "{log}"
    );
}

#[tokio::test]
async fn an_import_that_is_half_done_never_reaches_the_devices() {
    let cloud = TestCloud::start_empty().await;
    let checkout = example(Some(&cloud));
    checkout.succeeds(DEPLOY).await;
    checkout
        .succeeds("trunkline inventory apply -f inventory.yaml")
        .await;
    let whole = checkout.read("config.yaml");
    checkout.write(
        "half.yaml",
        format!(
            "{}...\n",
            whole.split_once("    routing_instances").unwrap().0
        ),
    );
    checkout
        .succeeds("trunkline apply -f half.yaml --mirror")
        .await;

    let agent = checkout.agent("api");
    let comparison = cloud
        .wait_for_comparison(AMS, |comparison| !comparison.differences.is_empty())
        .await;
    assert!(
        comparison.differences[0].resource == "device ams-edge-1"
            && comparison.differences[0].api.contains("10.128.0.0/24"),
        "{comparison:?}"
    );
    assert_eq!(
        (cloud.cluster(AMS).await.dirty_version.0, commits(&checkout)),
        (0, [1; 6])
    );

    checkout.succeeds("trunkline apply -f config.yaml").await;
    wait_for_takeover(&checkout).await;
    assert_eq!(commits(&checkout), [1; 6]);
    assert!(
        checkout
            .fails("trunkline apply -f config.yaml --mirror")
            .await
            .contains("This server deploys ams-1-a")
    );
    agent.stop().await;
}

#[tokio::test]
async fn neither_a_stale_file_nor_a_stale_database_undoes_the_other() {
    let cloud = TestCloud::start_empty().await;
    let checkout = example(Some(&cloud));
    checkout.succeeds(DEPLOY).await;
    // The agent goes straight from the file to `import`, with an edit that no device has yet.
    checkout.edit("65001", "65002");
    let agent = checkout.agent("import");
    wait_for_takeover(&checkout).await;
    assert_eq!(commits(&checkout), [2, 1, 1, 1, 2, 1]);

    // A tenant's own order, in a folder that the file does not list, outlives the next push.
    let connection = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 77)
        .await;
    checkout.edit("65002", "65003");
    wait_until_edge_has(&checkout, "remote-as 65003").await;
    assert!(cloud.exists(&connection).await);
    agent.stop().await;

    let before = commits(&checkout);
    assert!(
        checkout
            .fails(&format!("{DEPLOY} --cluster fra-1-a"))
            .await
            .contains("the file would change it")
    );
    assert_eq!(commits(&checkout), before);

    checkout
        .succeeds(&format!("{DEPLOY} --cluster {AMS}"))
        .await;
    checkout.edit("65003", "65004");
    checkout
        .succeeds(&format!("{DEPLOY} --cluster {AMS}"))
        .await;
    let _agent = checkout.agent("api");
    eventually("the cluster is paused", async || {
        cloud.cluster(AMS).await.paused
    })
    .await;
    assert!(device(&checkout, EDGE).config.contains("remote-as 65004"));
}

#[tokio::test]
async fn a_dead_device_can_be_skipped_once_the_api_knows_it_too() {
    let cloud = TestCloud::start_empty().await;
    let mut checkout = example(Some(&cloud));
    set_faults(
        &checkout,
        "ams-access-1",
        SimFaults {
            unreachable: true,
            ..SimFaults::default()
        },
    );
    assert!(
        checkout
            .fails(DEPLOY)
            .await
            .contains("ams-1-a: FAILED: ams-access-1")
    );
    checkout.env.push(("TRUNKLINE_SKIP", "ams-access-1"));
    let _agent = checkout.agent("reconcile");
    let comparison = cloud
        .wait_for_comparison(AMS, |comparison| comparison.differences.len() == 1)
        .await;
    assert_eq!(
        (
            &*comparison.differences[0].resource,
            cloud.cluster(AMS).await.deployed_version.0
        ),
        ("device ams-access-1", 0)
    );
    cloud
        .cluster_command("devices/ams-access-1:takeOutOfService")
        .await;
    cloud.wait_until_file_matches(AMS).await;
    assert_eq!(commits(&checkout), [1, 0, 1, 1, 1, 1]);
    // The skipped switch may carry any earlier revision of the file, so its ports and VLANs are
    // given to nobody else.
    let kept =
        "SELECT DISTINCT kind FROM pool_values WHERE 'ams-access-1' = ANY(devices) ORDER BY 1";
    assert_eq!(cloud.database.select(kept).await, ["PORT", "SERVICE_VLAN"]);
}

#[tokio::test]
async fn a_vendors_edge_changes_hands_with_an_empty_patch_too() {
    let cloud = TestCloud::start_empty().await;
    let checkout = example(Some(&cloud));
    let linux = "model: linux, connect: sim, uplink: up0";
    let inventory = checkout.read("inventory.yaml").replacen(
        linux,
        "model: juniper  mx204, connect: sim, uplink: et-0/0/0",
        1,
    );
    checkout.write("inventory.yaml", inventory.replacen("down0", "et-0/0/1", 1));
    let rendered = checkout
        .succeeds("trunkline-agent render config.yaml --cluster ams-1-a")
        .await;
    assert!(
        rendered.contains("routing-instances")
            && rendered.contains("*** hidden ***")
            && !rendered.contains("$9$"),
        "{rendered}"
    );
    checkout.succeeds(DEPLOY).await;
    let _agent = checkout.agent("import");
    wait_for_takeover(&checkout).await;
    assert_eq!(commits(&checkout), [1; 6]);
}

#[tokio::test]
async fn a_file_for_one_cluster_does_not_empty_the_servers_others() {
    let cloud = TestCloud::start().await;
    let connection = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 100)
        .await;
    cloud.pause_agent().await;
    let mut inventory = trunkline_tests::test_inventory();
    inventory["points_of_presence"]
        .as_array_mut()
        .unwrap()
        .pop();
    let checkout = Checkout::new(&cloud, &inventory.to_string());
    for (installation, refusal) in [
        ("mine", "Write `installation: ins"),
        (
            cloud.engine().installation.as_str(),
            "which the inventory lacks",
        ),
    ] {
        checkout.write(
            "config.yaml",
            format!("installation: {installation}\nfolders: {{}}\n...\n"),
        );
        checkout.agent("reconcile").wait_for_log(refusal).await;
    }
    assert_eq!(cloud.get(&connection).await["status"], "ACTIVE");
}
