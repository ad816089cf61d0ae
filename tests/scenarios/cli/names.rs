//! Tests that tables and refusals speak of names and flags, and that deleted accounts keep theirs.

use trunkline_tests::{TestCloud, path};

use super::{PEERING, TRUNK, User, users};
use crate::billing::{activate, happened_at, manual_metering, meter_and_list};

#[tokio::test]
async fn tables_show_names_that_commands_take_back() {
    let cloud = TestCloud::start().await;
    let [tenant, admin] = users(&cloud);
    admin.succeeds(&format!("{TRUNK} --name main"), "").await;
    let elsewhere = TRUNK.replace("tenant-a", "tenant-b");
    admin
        .succeeds(&format!("{elsewhere} --name main"), "")
        .await;
    let nameless = cloud.active_trunk("fra-1").await;
    tenant
        .script(&format!(
            "
        private-connection create --name link --trunk main {PEERING} => link
        network create --name prod => prod
        subnet create --name web --network prod --zone zone-a --block 10.128.0.0/24 => web
        routing-instance create --name router --connection link => router
        private-connection list => link ACTIVE main 2 10.9.0.2 65001 tenant-a/default
        subnet list => web prod zone-a
        routing-instance list => router ACTIVE link
        operation list => Create network prod succeeded
    "
        ))
        .await;
    admin.script(&format!("
        private-connection list => link ACTIVE main 2
        device ports ams-access-1 => BUSY tenant-a/default/main - - - port2 10GBASE-LR BUSY tenant-b/default/main
        device ports fra-access-1 => BUSY {}
        trunk get tenant-b/default/main => portName: port2
        folder list => default tenant-a
        role list => tenant-a editor tenant-a/default
        audit list --target link => link tenant-a/default
    ", nameless.id)).await;

    let rows = tenant.json("private-connection list").await;
    assert_eq!(rows[0]["folderId"], cloud.folder);
}

#[tokio::test]
async fn showing_a_connections_name_does_not_read_its_key() {
    let cloud = TestCloud::start().await;
    let [_, admin] = users(&cloud);
    let connection = cloud.keyed_connection("secret").await;
    let rename = format!("private-connection update {} --name link", connection.id);
    admin.succeeds(&rename, "").await;
    let entries = cloud.database.count("audit_trail").await;
    admin
        .script("inventory handoffs => tenant-a/default/link")
        .await;
    assert_eq!(cloud.database.count("audit_trail").await, entries);
}

#[tokio::test]
async fn refusals_name_resources_flags_and_commands() {
    let cloud = TestCloud::start().await;
    let [tenant, admin] = users(&cloud);
    let connection = format!("private-connection create --trunk main --vlan 7 {PEERING}");
    admin
        .script(&format!(
            "
        {TRUNK} --name main => main
        {TRUNK} --name kept --protect => kept
        {connection} --name link => link
        network create --folder tenant-a/default --name prod => prod
        routing-instance create --folder tenant-a/default --name router => router
    "
        ))
        .await;
    let elsewhere = "--pin-cluster fra-1-a --pin-switch fra-access-1 --pin-port port1";
    let move_away = format!("trunk update main {elsewhere}");
    let cases = [
        (
            &tenant,
            "trunk delete main",
            "The trunk main is used by private connection link.",
        ),
        (
            &admin,
            "trunk delete main",
            "is used by private connection tenant-a/default/link.",
        ),
        (
            &tenant,
            &connection,
            "is used by link. Choose another, or leave --vlan out",
        ),
        (
            &tenant,
            "trunk delete kept",
            "Update it with --protect=false first.",
        ),
        (
            &tenant,
            "ticket create --capacity 1G",
            "--pop: This field is required. Give an id from `trunkline pop list`.",
        ),
        (
            &tenant,
            "private-connection create --trunk main",
            "Give at least --peer-asn.",
        ),
        (&admin, &move_away, "Use `trunkline trunk relocate`."),
        (
            &admin,
            "organization delete tenant-b",
            "has folder tenant-b/default.",
        ),
        (
            &admin,
            "role grant --subject ops --role viewer",
            "one of --folder, --organization, --partner, --cluster and --installation",
        ),
        (
            &tenant,
            "routing-instance add-prefixes router --network prod --zone moon --prefix 10.1.0.0/24",
            "--zone: \"moon\" is not a zone",
        ),
    ];
    for (user, line, advice) in cases {
        let output = user.fails(line).await;
        assert!(output.contains(advice), "{line}\n{output}");
    }
}

#[tokio::test]
async fn a_note_that_two_marks_share_is_shown_once() {
    let cloud = TestCloud::start().await;
    let [_, admin] = users(&cloud);
    admin.script(&format!("
        {TRUNK} --name main => port1
        trunk relocate main => port2
        device ports ams-access-1 => BROKEN,CABLED Given up by trunk tenant-a/default/main. port2
        device mark-ports ams-access-1 --name port1 --mark reserved --note spare => tenant-a/default/main.,spare
    ")).await;
}

#[tokio::test]
async fn the_statement_of_a_deleted_folder_or_organization_is_asked_for_by_name() {
    let cloud = manual_metering().start().await;
    let [_, admin] = users(&cloud);
    let organization = admin.json("organization create --name gone").await;
    let folder = admin
        .json("folder create --organization gone --name old")
        .await;
    let folder = folder["id"].as_str().unwrap();
    let order = TRUNK.replace("tenant-a/default", "gone/old");
    let trunk = admin.json(&format!("{order} --name billed")).await;
    let trunk = trunkline_tests::ResourceRef {
        collection: path::TRUNKS,
        id: trunk["id"].as_str().unwrap().to_owned(),
    };
    activate(&cloud, &trunk).await;
    happened_at(&cloud, "03-01 10:00").await;
    cloud.delete(&trunk).await.succeeds().await;
    happened_at(&cloud, "03-01 12:00").await;
    meter_and_list(&cloud, folder, "2020-03").await;
    admin.succeeds("folder delete gone/old", "").await;

    let scope = serde_json::json!({"organizationId": organization["id"]});
    let token = cloud.token_with("accountant", "viewer", scope).await;
    let accountant = User {
        cloud: &cloud,
        token: &token,
    };
    accountant
        .script(&format!(
            "
        billing statement old 2020-03 => name: billed
        billing csv gone/old 2020-03 => billed
        billing usage old 2020-03 => port.10GBASE-LR
        folder list --deleted => {folder} old gone
    "
        ))
        .await;
    assert!(
        accountant
            .fails("folder get old")
            .await
            .contains("no folder named")
    );
    let token = cloud
        .token_with(
            "stranger",
            "viewer",
            serde_json::json!({"organizationId": cloud.organization}),
        )
        .await;
    let stranger = User {
        cloud: &cloud,
        token: &token,
    };
    let by_id = format!(
        "folder list --deleted --organization {} =>",
        organization["id"].as_str().unwrap()
    );
    stranger
        .script(&format!("folder list --deleted =>\n{by_id}"))
        .await;

    // A new folder takes the name over, and the command says how to reach the old one.
    admin
        .succeeds("folder create --organization gone --name old", "")
        .await;
    let (code, statement, note) = accountant.run("billing statement old 2020-03", "").await;
    assert!(
        code == 0 && !statement.contains("billed") && note.contains(folder),
        "{statement}{note}"
    );

    admin
        .script(
            "
        folder delete gone/old =>
        organization delete gone =>
        billing organization-statement gone 2020-03 => name: billed
        audit list --organization gone => organization.Delete
    ",
        )
        .await;
    let ambiguous = admin.fails("billing statement gone/old 2020-03").await;
    assert!(
        ambiguous.contains("names several") && ambiguous.contains(folder),
        "{ambiguous}"
    );
    stranger.script("organization list --deleted =>").await;
}
