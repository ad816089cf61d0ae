//! Checks that `trunkline apply` changes only what has changed in its file.

use serde_json::{Value, json};
use trunkline_tests::{ResourceRef, TestCloud, migration::Checkout, path, wider_inventory};

use super::{create, port_of};

const APPLY: &str = "trunkline apply -f config.yaml";

async fn start() -> (TestCloud, Checkout) {
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory = wider_inventory())
        .start()
        .await;
    let checkout = Checkout::new(&cloud, "");
    (cloud, checkout)
}

/// Returns every resource with its ports, its VLANs and the digest of its key.
async fn all_resources(cloud: &TestCloud) -> Value {
    cloud
        .admin
        .get::<Value>("/inventory/v1/snapshot")
        .await
        .unwrap()["resources"]
        .take()
}

async fn set_key(cloud: &TestCloud, connection: &ResourceRef, key: &str) {
    cloud
        .update(connection, json!({"ipv4Peering": {"peerBgpMd5Key": key}}))
        .await
        .succeeds()
        .await;
}

async fn peering(cloud: &TestCloud, connection: &ResourceRef) -> Value {
    cloud
        .admin
        .get::<Value>(&connection.to_string())
        .await
        .unwrap()["ipv4Peering"]
        .take()
}

#[tokio::test]
async fn an_export_that_nobody_edited_undoes_nothing() {
    let (cloud, checkout) = start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    let doomed = cloud.active_connection(&trunk, 200).await;
    let keyed = cloud.keyed_connection("first-key").await;
    let lag = cloud.active_lag(1).await;
    let instance = cloud.active_instance(&[]).await;
    let folder = create(
        &cloud.admin,
        "/admin/v1/folders",
        json!({"organizationId": cloud.organization, "name": "old"}),
    )
    .await;
    let network = cloud
        .support
        .post(path::NETWORKS, &json!({"folderId": folder}))
        .await
        .unwrap();
    let network = cloud
        .support
        .finish(network)
        .await
        .unwrap()
        .resource_id()
        .to_owned();
    checkout.succeeds("trunkline export -f config.yaml").await;
    checkout
        .succeeds("trunkline export -f keyed.yaml --key-dir keys")
        .await;

    set_key(&cloud, &connection, "new-key").await;
    set_key(&cloud, &keyed, "second-key").await;
    cloud
        .update(
            &connection,
            json!({"name": "renamed", "vlanId": 101, "labels": {"team": "net"}}),
        )
        .await
        .succeeds()
        .await;
    cloud
        .update(&trunk, json!({"deletionProtection": true}))
        .await
        .succeeds()
        .await;
    cloud
        .post_verb(
            &instance,
            "addPrivateConnection",
            json!({"cicPrivateConnectionId": connection.id}),
        )
        .await
        .succeeds()
        .await;
    cloud
        .post_staff_verb(&lag, "addLagMembers", json!({"count": 1}))
        .await
        .succeeds()
        .await;
    cloud.delete(&doomed).await.succeeds().await;
    // The trunk moves to another cluster, so its connection gets a new hand-off VLAN too.
    cloud
        .post_staff_verb(
            &trunk,
            "relocate",
            json!({"accessDeviceName": "ams-access-2"}),
        )
        .await
        .succeeds()
        .await;
    assert!(port_of(&cloud, &trunk).await.starts_with("ams-access-2/"));
    cloud.active_connection(&lag, 300).await;
    checkout
        .succeeds(&format!("trunkline network delete {network}"))
        .await;
    checkout
        .succeeds("trunkline folder delete tenant-a/old")
        .await;

    let before = all_resources(&cloud).await;
    for flags in [
        "config.yaml",
        "keyed.yaml",
        "config.yaml --prune",
        "keyed.yaml --prune --overwrite",
    ] {
        let output = checkout
            .succeeds(&format!("trunkline apply -f {flags}"))
            .await;
        assert!(
            output.contains("Nothing to change.")
                && output.contains(&format!("{}: deleted", doomed.id)),
            "{output}"
        );
        assert!(!output.contains("-key"), "{output}");
        assert_eq!(all_resources(&cloud).await, before, "{output}");
    }
}

#[tokio::test]
async fn an_edit_of_an_export_changes_only_its_own_field_and_can_be_taken_back() {
    let (cloud, checkout) = start().await;
    let connection = cloud.active_private_connection().await;
    checkout.succeeds("trunkline export -f config.yaml").await;
    checkout.succeeds("trunkline export -f older.yaml").await;
    set_key(&cloud, &connection, "tenants-key").await;

    for (old, new) in [
        ("4200100100", "65002"),
        ("65002", "4200100100"),
        ("4200100100", "65003"),
    ] {
        checkout.edit(old, new);
        checkout.succeeds(APPLY).await;
        let peering = peering(&cloud, &connection).await;
        assert_eq!(
            [&peering["peerBgpAsn"], &peering["peerBgpMd5Key"]],
            [new, "tenants-key"]
        );
    }
    // The older export is compared with its own base, so it does not undo those edits.
    assert!(
        checkout
            .succeeds("trunkline apply -f older.yaml")
            .await
            .contains("Nothing to change.")
    );
}

#[tokio::test]
async fn a_field_that_both_changed_is_a_conflict_that_overwrite_settles() {
    let (cloud, checkout) = start().await;
    let connection = cloud.keyed_connection("first-key").await;
    checkout
        .succeeds("trunkline export -f config.yaml --key-dir keys")
        .await;
    let theirs = json!({"description": "Theirs.", "ipv4Peering": {"peerBgpAsn": 65002, "peerBgpMd5Key": "their-key"}});
    cloud.update(&connection, theirs).await.succeeds().await;
    checkout.edit("4200100100", "65003");
    checkout.edit("capacity: 1G", "capacity: 2G");
    checkout.write(&format!("keys/{}.key", connection.id), "our-key");

    let before = all_resources(&cloud).await;
    let output = checkout.fails(APPLY).await;
    assert!(
        output.contains("peer_asn is now 65003 in the file, and someone else has made it 65002"),
        "{output}"
    );
    assert!(
        output.contains(": key is now") && !output.contains("-key") && !output.contains("capacity"),
        "{output}"
    );
    assert_eq!(all_resources(&cloud).await, before);

    checkout.succeeds(&format!("{APPLY} --overwrite")).await;
    let peering = peering(&cloud, &connection).await;
    assert_eq!(
        [&peering["peerBgpAsn"], &peering["peerBgpMd5Key"]],
        ["65003", "our-key"]
    );
    assert_eq!(cloud.get(&connection).await["description"], "Theirs.");
}

#[tokio::test]
async fn a_file_written_by_hand_keeps_repairs_and_prunes_only_what_it_listed() {
    let (cloud, checkout) = crate::migration::applied_example().await;
    let run = async |line: &str| {
        checkout
            .succeeds(&format!(
                "trunkline {line} --folder example-corp/production"
            ))
            .await
    };
    run("trunk relocate amsterdam").await;
    run("network create --name theirs").await;
    checkout
        .succeeds("trunkline public-connection delete storage")
        .await;

    let before = all_resources(&cloud).await;
    let output = checkout.succeeds(&format!("{APPLY} --prune")).await;
    assert!(
        output.contains("trunk example-corp/production/amsterdam: ports\n"),
        "{output}"
    );
    assert!(
        output.contains(
            "Not from this file, and left as it is: network example-corp/production/theirs."
        ),
        "{output}"
    );
    assert_eq!(all_resources(&cloud).await, before);

    checkout.edit("vlan: 50", "vlan: 51");
    assert!(
        checkout
            .fails(APPLY)
            .await
            .contains("storage has changed in the file, and someone else has deleted it")
    );
    assert!(
        checkout
            .succeeds(&format!("{APPLY} --overwrite"))
            .await
            .contains("create public connection")
    );
    assert!(
        checkout
            .succeeds(APPLY)
            .await
            .contains("Nothing to change.")
    );

    // An entry that was pruned because it left the file is created again when it returns to the
    // file.
    let whole = checkout.read("config.yaml");
    checkout.write(
        "config.yaml",
        format!(
            "{}...\n",
            whole.split_once("    public_connections").unwrap().0
        ),
    );
    let output = checkout.succeeds(APPLY).await;
    assert!(
        output.contains("kept without --prune: public connection"),
        "{output}"
    );
    assert!(
        checkout
            .succeeds(&format!("{APPLY} --prune"))
            .await
            .contains("Plan: 1 to delete.")
    );
    checkout.write("config.yaml", whole);
    assert!(
        checkout
            .succeeds(APPLY)
            .await
            .contains("Plan: 1 to create.")
    );
}

#[tokio::test]
async fn an_export_with_no_time_in_it_is_compared_with_the_resources_as_they_were_created() {
    let (cloud, checkout) = start().await;
    let connection = cloud.active_private_connection().await;
    cloud
        .update(&connection, json!({"vlanId": 101}))
        .await
        .succeeds()
        .await;
    let export = checkout.succeeds("trunkline export").await;
    checkout.write(
        "config.yaml",
        export
            .lines()
            .filter(|line| !line.starts_with("exported_"))
            .collect::<Vec<_>>()
            .join("\n"),
    );
    set_key(&cloud, &connection, "tenants-key").await;
    cloud
        .update(&connection, json!({"vlanId": 102}))
        .await
        .succeeds()
        .await;

    let output = checkout.fails(APPLY).await;
    assert!(
        output.contains("vlan is now 101 in the file") && !output.contains("key"),
        "{output}"
    );
    checkout.edit("vlan: 101", "vlan: 102");
    assert!(
        checkout
            .succeeds(APPLY)
            .await
            .contains("Nothing to change.")
    );
    assert_eq!(
        peering(&cloud, &connection).await["peerBgpMd5Key"],
        "tenants-key"
    );
}

#[tokio::test]
async fn a_change_that_was_under_way_during_the_export_is_not_undone() {
    let (cloud, checkout) = start().await;
    let connection = cloud.active_private_connection().await;
    cloud.pause_agent().await;
    let order = cloud.update(&connection, json!({"vlanId": 101})).await;
    checkout.succeeds("trunkline export -f config.yaml").await;
    cloud.resume_agent().await;
    order.succeeds().await;
    // The operation's last transaction may have begun before the export, and its audit entry then
    // has an earlier time.
    let backdate = "ALTER TABLE audit_trail DISABLE TRIGGER append_only; UPDATE audit_trail SET time = '2020-01-01'";
    cloud.database.execute(backdate).await;
    assert!(
        checkout
            .succeeds(APPLY)
            .await
            .contains("Nothing to change.")
    );
}

/// Returns a config file as a person would write it, with these networks in one folder.
fn with_networks(folder: &str, networks: &str) -> String {
    format!("installation: example\nfolders:\n  {folder}:\n    networks: {{{networks}}}\n...\n")
}

#[tokio::test]
async fn one_file_neither_deletes_nor_revives_what_another_lists() {
    let (cloud, checkout) = start().await;
    std::fs::create_dir(checkout.path("elsewhere")).unwrap();
    checkout.write(
        "config.yaml",
        with_networks(
            "acme/prod",
            "first: {description: One.}, gone: {description: Two.}",
        ),
    );
    checkout.write(
        "extra.yaml",
        with_networks("acme/prod", "extra: {description: Three.}"),
    );
    checkout.write(
        "elsewhere/config.yaml",
        with_networks("other/prod", "theirs: {description: Four.}"),
    );
    checkout.succeeds(APPLY).await;
    checkout
        .succeeds("trunkline network delete gone --folder acme/prod")
        .await;
    for file in ["extra.yaml", "elsewhere/config.yaml"] {
        assert!(
            checkout
                .succeeds(&format!("trunkline apply -f {file} --prune"))
                .await
                .contains("create network")
        );
    }

    let before = all_resources(&cloud).await;
    let output = checkout.succeeds(&format!("{APPLY} --prune")).await;
    assert!(
        output.contains("network acme/prod/gone: deleted") && output.contains("Nothing to change."),
        "{output}"
    );
    assert_eq!(
        (
            before.as_array().unwrap().len(),
            all_resources(&cloud).await
        ),
        (3, before.clone())
    );

    // An entry that has moved to another file belongs to that file, so the first file does not
    // prune it.
    checkout.write(
        "extra.yaml",
        with_networks(
            "acme/prod",
            "extra: {description: Three.}, first: {description: One.}",
        ),
    );
    checkout.write("config.yaml", with_networks("acme/prod", ""));
    for file in ["extra.yaml", "config.yaml"] {
        checkout
            .succeeds(&format!("trunkline apply -f {file} --prune"))
            .await;
    }
    assert_eq!(all_resources(&cloud).await, before);
}

#[tokio::test]
async fn a_file_follows_a_folder_and_an_organization_that_have_new_names() {
    let (cloud, checkout) = crate::migration::applied_example().await;
    checkout.succeeds("trunkline export -f export.yaml").await;
    let snapshot: Value = cloud.admin.get("/inventory/v1/snapshot").await.unwrap();
    let organizations = snapshot["organizations"].as_array().unwrap();
    let named = |name: &str| {
        organizations
            .iter()
            .find(|organization| organization["name"] == name)
            .unwrap()
    };
    let folder = format!(
        "/admin/v1/folders/{}",
        named("example-corp")["folders"]["production"]
            .as_str()
            .unwrap()
    );
    let shop = format!(
        "/admin/v1/organizations/{}",
        named("example-shop")["id"].as_str().unwrap()
    );
    checkout
        .succeeds("trunkline public-connection delete storage")
        .await;

    for name in ["renamed", "renamed-again"] {
        for path in [&folder, &shop] {
            cloud
                .admin
                .patch::<Value>(path, &json!({"name": name}))
                .await
                .unwrap();
        }
        for file in ["config.yaml", "export.yaml"] {
            let output = checkout
                .succeeds(&format!("trunkline apply -f {file} --prune"))
                .await;
            let line = format!("folder example-shop/default: now {name}/default");
            assert!(
                output.contains(&line) && output.contains("Nothing to change."),
                "{output}"
            );
        }
    }
    checkout.edit("capacity: 500M", "capacity: 1G");
    assert!(
        checkout
            .succeeds(APPLY)
            .await
            .contains("update trunk renamed-again/default/resold")
    );
}
