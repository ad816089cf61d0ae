//! Tests that `apply` finds what the API would refuse before it changes anything, and that its dry
//! run finds the same.

use serde_json::{Value, json};
use trunkline_tests::{TestCloud, migration::Checkout, run_to_end};

use super::applied_example;

const APPLY: &str = "trunkline apply -f config.yaml --prune";

/// Asserts that the dry run and the real run are both refused with every one of the texts, and that
/// the real run has changed nothing, not even by an edit that is sound.
async fn assert_refused_whole(
    cloud: &TestCloud,
    checkout: &Checkout,
    command: &str,
    texts: &[&str],
) {
    checkout.edit("Through Example Carrier", "Through a carrier");
    let entries = cloud.database.count("audit_trail").await;
    let dry_run = checkout.fails(&format!("{command} --dry-run")).await;
    for text in texts {
        assert!(dry_run.contains(text), "{text}\n{dry_run}");
    }
    assert_eq!(checkout.fails(command).await, dry_run);
    assert_eq!(cloud.database.count("audit_trail").await, entries);
    checkout.edit("Through a carrier", "Through Example Carrier");
}

/// Adds a folder with one trunk to the file.
fn add_customer(checkout: &Checkout, folder: &str, trunk: &str) {
    let entry = format!("  {folder}:\n    trunks:\n      new: {{capacity: 1G, {trunk}}}\n");
    checkout.edit(
        "  example-shop/default:",
        &format!("{entry}  example-shop/default:"),
    );
}

#[tokio::test]
async fn a_network_with_a_subnet_is_not_pruned() {
    let (cloud, checkout) = applied_example().await;
    let subnet =
        "--folder production --name web --network production --zone zone-a --block 10.128.0.0/24";
    checkout
        .succeeds(&format!("trunkline subnet create {subnet}"))
        .await;
    let whole = checkout.read("config.yaml");
    let (before, rest) = whole.split_once("        networks:").unwrap();
    let after = &rest[rest.find("  example-shop").unwrap()..];
    checkout.write("config.yaml", format!("{before}{after}"));
    let text =
        "network example-corp/production/production cannot be deleted, since it has subnets: web.";
    assert_refused_whole(&cloud, &checkout, APPLY, &[text]).await;

    checkout.succeeds("trunkline subnet delete web").await;
    let output = checkout.succeeds(APPLY).await;
    assert!(output.contains("delete network"), "{output}");
}

#[tokio::test]
async fn values_that_cannot_change_hands_in_one_edit_are_found_and_those_that_can_are_not() {
    let (cloud, checkout) = applied_example().await;
    let second = "      second: {<<: *office, vlan: 11, handoff_vlan: 1001}\n      office-backup:";
    checkout.edit("      office-backup:", second);
    checkout.succeeds(APPLY).await;
    let applied = checkout.read("config.yaml");

    checkout.edit("vlan: 11,", "vlan: 10,");
    checkout.edit("vlan: 10\n", "vlan: 11\n");
    let swap = "since connection example-corp/production/second cannot give it up first. Go through a free one";
    assert_refused_whole(&cloud, &checkout, APPLY, &[swap]).await;

    checkout.write("config.yaml", &applied);
    checkout.edit("ports: [port1]", "ports: [port2]");
    add_customer(
        &checkout,
        "newcomer/default",
        "device: ams-access-1, ports: [port1], service_vlan: 101",
    );
    let cabled =
        "since the fibre of trunk example-corp/production/amsterdam may still be plugged in";
    assert_refused_whole(&cloud, &checkout, APPLY, &[cabled]).await;

    // Here `second` takes the VLAN that `office` gives up, and the API would refuse it if it were
    // tried alone. The same goes for the port, which stays in its organization.
    checkout.write("config.yaml", &applied);
    checkout.edit("vlan: 11,", "vlan: 10,");
    checkout.edit("vlan: 10\n", "vlan: 12\n");
    checkout.edit("ports: [port1]", "ports: [port2]");
    add_customer(
        &checkout,
        "example-corp/staging",
        "device: ams-access-1, ports: [port1], service_vlan: 101",
    );
    checkout.succeeds(&format!("{APPLY} --dry-run")).await;
    let output = checkout.succeeds(APPLY).await;
    assert!(output.ends_with("The API has the file."), "{output}");
}

#[tokio::test]
async fn a_marked_port_and_a_dead_device_are_found_even_for_a_new_customer() {
    let (cloud, checkout) = applied_example().await;
    for line in [
        "device mark-ports ams-access-1 --name port5 --mark broken",
        "device mark-ports ams-access-1 --name port6 --mark reserved",
        "device take-out fra-edge-1",
    ] {
        checkout.succeeds(&format!("trunkline {line}")).await;
    }
    let applied = checkout.read("config.yaml");
    add_customer(
        &checkout,
        "first/default",
        "device: ams-access-1, ports: [port5], service_vlan: 101",
    );
    add_customer(
        &checkout,
        "second/default",
        "device: fra-access-1, ports: [port7], service_vlan: 101",
    );
    let texts = [
        "trunk first/default/new cannot have the port ams-access-1/port5 of ams-1-a, which is marked BROKEN.",
        "trunk second/default/new cannot be placed on fra-edge-1, which is out of service.",
    ];
    assert_refused_whole(&cloud, &checkout, APPLY, &texts).await;

    checkout.write("config.yaml", applied);
    add_customer(
        &checkout,
        "first/default",
        "device: ams-access-1, ports: [port6], service_vlan: 101",
    );
    checkout.succeeds(APPLY).await;
}

#[tokio::test]
async fn the_apis_own_trial_finds_a_vlan_that_a_dead_device_keeps_in_limbo() {
    let (cloud, checkout) = applied_example().await;
    let trunk = "trunk create --folder tenant-a/default --name theirs --pop ams-1 --capacity 1G --transceiver 10GBASE-LR";
    let pins =
        "--pin-cluster ams-1-a --pin-switch ams-access-1 --pin-port port9 --pin-service-vlan 150";
    for line in [
        &*format!("{trunk} {pins}"),
        "device take-out ams-edge-1",
        "trunk delete theirs",
        "cluster pause ams-1-a",
        "device put-back ams-edge-1",
    ] {
        checkout.succeeds(&format!("trunkline {line}")).await;
    }
    checkout.edit("service_vlan: 100", "service_vlan: 150");
    let text = "amsterdam: service_vlan: The service VLAN 150 of ams-1-a is still being removed";
    assert_refused_whole(&cloud, &checkout, APPLY, &[text]).await;
}

#[tokio::test]
async fn a_rule_that_only_the_merged_file_breaks_is_found() {
    let (cloud, checkout) = applied_example().await;
    let announce = "routing-instance add-prefixes main --network production --zone zone-a --prefix 192.168.7.0/24";
    checkout.succeeds(&format!("trunkline {announce}")).await;
    checkout.edit("[192.168.5.0/24]", "[192.168.7.0/24]");
    let text = "office: static_routes[0]: routing instance example-corp/production/main announces 192.168.7.0/24";
    assert_refused_whole(&cloud, &checkout, APPLY, &[text]).await;
}

#[tokio::test]
async fn a_name_that_someone_else_has_given_away_is_found() {
    let (cloud, checkout) = applied_example().await;
    checkout
        .succeeds("trunkline private-connection update office --name second")
        .await;
    let second = "      second: {<<: *office, vlan: 11, handoff_vlan: 1001}\n      office-backup:";
    checkout.edit("      office-backup:", second);
    let text = "connection example-corp/production/second cannot have its name";
    assert_refused_whole(&cloud, &checkout, APPLY, &[text]).await;
}

#[tokio::test]
async fn a_missing_role_and_a_cluster_that_cannot_be_mirrored_are_found() {
    let (cloud, mut checkout) = applied_example().await;
    let mirror = format!("{APPLY} --mirror");
    assert_refused_whole(
        &cloud,
        &checkout,
        &mirror,
        &["This server deploys ams-1-a."],
    )
    .await;

    checkout.token = cloud.accounts.tokens.support.clone();
    assert_refused_whole(&cloud, &checkout, &mirror, &["It takes the netinfra role"]).await;
    add_customer(
        &checkout,
        "example-corp/staging",
        "device: ams-access-1, ports: [port5], service_vlan: 101",
    );
    let texts = [
        "cannot create folder example-corp/staging",
        "It takes the admin role",
    ];
    assert_refused_whole(&cloud, &checkout, APPLY, &texts).await;

    checkout.token = cloud.accounts.tokens.netinfra.clone();
    assert_refused_whole(&cloud, &checkout, APPLY, &["It takes the support role"]).await;
}

#[tokio::test]
async fn a_script_gets_the_plan_and_the_outcome_as_json() {
    let (cloud, checkout) = applied_example().await;
    checkout.edit("peer_asn: 64086.59905", "peer_asn: 65077");
    cloud
        .set_faults("ams-edge-2", json!({"rejectContaining": "65077"}))
        .await;
    let (code, output) = run_to_end(checkout.command(&format!("{APPLY} --output json"))).await;
    let documents = serde_json::Deserializer::from_str(&output).into_iter();
    let documents: Vec<Value> = documents.collect::<Result<_, _>>().expect(&output);
    let [plan, error] = &documents[..] else {
        panic!("{output}");
    };
    assert_eq!(plan["steps"][0]["verb"], "update");
    assert_eq!(
        plan["steps"][0]["subject"],
        "public connection example-shop/default/storage"
    );
    assert_eq!((code, &error["outcome"]), (3, &json!("failed")));
}
