//! Checks that the current code opens the database, the devices and the files that users have from
//! each release.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc, time::Duration};

use serde_json::Value;
use trunkline_device::{Simulator, patch};
use trunkline_domain::{config::ClusterConfig, pool::PortMark};
use trunkline_entities::{
    accounts::tokens,
    clusters::{self, contents},
    resources::port_marks,
};
use trunkline_tests::{
    Database, TestCloud, copy_files, migration::Checkout, path, restore_release,
};
use trunkline_workflows::catalog;

use super::{json, releases};
use crate::faults::{
    example::public_body,
    trap::{Trap, backward, forward},
};

#[tokio::test]
async fn each_releases_database_opens_whole_and_its_operations_finish() {
    for release in releases() {
        let trap = Arc::new(Trap::default());
        for plan in catalog::registry().plans() {
            plan.forward
                .iter()
                .for_each(|step| trap.block(forward(&step.name)));
            plan.backward
                .iter()
                .for_each(|step| trap.block(backward(step)));
        }
        let cloud = open(&release, trap.clone()).await;
        let replies: BTreeMap<String, Value> = json(&release, "replies.json");
        for (path, released) in &replies {
            let current: Value = cloud.admin.get(path).await.unwrap();
            assert!(
                has_all_of(&current, released),
                "{path} was {released:#}, and is {current:#}"
            );
        }

        trap.clear();
        for (id, expected) in json::<BTreeMap<String, String>>(&release, "outcomes.json") {
            let operation = cloud
                .admin
                .wait(&id, Duration::from_secs(60))
                .await
                .unwrap();
            assert!(operation.done, "{:#?}", cloud.admin.steps(&id).await);
            let outcome = operation.error.map_or("SUCCEEDED".to_owned(), |error| {
                error.reason().unwrap().to_string()
            });
            assert_eq!(outcome, expected, "{}", operation.description);
        }
        assert_eq!(
            cloud
                .database
                .count("operations WHERE next_step IS NOT NULL")
                .await,
            0
        );
        assert!(
            cloud
                .device("ams-edge-1")
                .config
                .contains("password released-key")
        );
        cloud
            .active_instance(&[&cloud.active_private_connection().await])
            .await;
    }
}

/// An upgrade must reset no BGP session, so it may only add descriptions, filters and isolation.
const UPGRADE_COMMANDS: &str = r"(?x)^(\#\ \w+|exit|link\ set\ dev\ \S+\ (alias\ |master\ tl-void|up$|addrgenmode).*
    |(link\ add\ name\ tl-void|route\ replace\ unreachable\ .*\ table\ 10000|net/ipv6/conf/(port|joint|partner|fast|tl-void)).*
    |(qdisc|filter)\ replace\ dev\ tl-c.*|(no\ )?ip\ prefix-list\ tl-unroutable\ .*
    |route-map\ tl-to-gateway\ permit\ 20|\ set\ \S*community\ none|router\ bgp\ .*|\ neighbor\ \S+\ enforce-first-as)$";

#[tokio::test]
async fn each_releases_devices_keep_their_links_and_sessions() {
    let allowed = regex::Regex::new(UPGRADE_COMMANDS).unwrap();
    for release in releases() {
        let database = restored(&release).await;
        assert_eq!(database.run(&["migrate"]).await.0, 0);
        let store = database.open(1).await;
        let inventory = store.require_inventory(store.db()).await.unwrap();
        let devices = tempfile::tempdir().unwrap();
        copy_files(&release.join("devices"), devices.path());
        let mut sessions = 0;
        for cluster_state in clusters::all(store.db()).await.unwrap() {
            let pieces =
                contents::config(store.db(), &cluster_state.id, cluster_state.queue.deployed)
                    .await
                    .unwrap()
                    .into_iter();
            let pieces =
                pieces.map(|piece| piece.map_key(|key| store.cipher().open(&key)).unwrap());
            let config = ClusterConfig::new(
                inventory.topology(inventory.cluster(&cluster_state.id).unwrap()),
                pieces,
            );
            sessions += config.connections.len();
            for device in &config.topology.devices {
                let running = Simulator::new(devices.path())
                    .state(&device.name)
                    .unwrap()
                    .config;
                for command in patch(&config, device, &running).lines() {
                    assert!(allowed.is_match(command), "{}: {command}", device.name);
                }
            }
        }
        assert!(sessions > 0);
    }
}

#[tokio::test]
async fn what_the_first_release_let_through_is_closed_or_listed_for_review() {
    let release = trunkline_tests::in_repository("tests/releases/0.1.0");
    let database = restored(&release).await;
    // These rows are as 0.1.0 writes them. `left` and `reused` were subjects of an organization
    // that it has deleted.
    let history = "
        INSERT INTO tokens (id, hash, subject, description, created_at)
        SELECT 'tok' || name, sha256(('tl_' || name)::bytea), name, '', '2020-01-01' FROM unnest('{ops,left,reused}'::text[]) name;
        INSERT INTO role_bindings (id, subject, role, scope)
        SELECT 'rb' || subject || replace(name, '-', ''), subject, 'viewer', jsonb_build_object('type', 'organization', 'id', id)
        FROM organizations JOIN (VALUES ('ops', 'tenant-a'), ('ops', 'tenant-b'), ('reused', 'tenant-a')) wanted (subject, name) USING (name)
        ORDER BY name;
        INSERT INTO audit_trail (time, subject, action, target, organization_id, before) VALUES
            ('2020-01-01', 'admin', 'roleBinding.Create', 'ops', (SELECT id FROM organizations WHERE name = 'tenant-b'), NULL),
            ('2020-01-01', 'admin', 'roleBinding.Create', 'left', 'orggone', NULL),
            ('2020-01-01', 'admin', 'roleBinding.Create', 'reused', 'orggone', NULL),
            ('2021-01-01', 'admin', 'organization.Delete', 'orggone', 'orggone', '{\"name\": \"gone\"}');
        UPDATE resources SET spec = jsonb_set(spec, '{access,peer_prefixes}', spec #> '{access,peer_prefixes}' || '\"32.0.0.0/3\"')
        WHERE id = (SELECT min(id) FROM resources WHERE kind = 'public_connection')";
    database.execute(history).await;
    assert_eq!(database.run(&["migrate"]).await.0, 0);

    let (_, output) = database.run(&["check"]).await;
    let findings: Vec<_> = output
        .lines()
        .filter(|line| line.starts_with("to review: "))
        .collect();
    let expected = [
        "ops belongs to organization tenant-a, and has the role viewer in organization tenant-b",
        "reused once had a role in organization gone",
        "32.0.0.0/3 is larger than a /8",
    ];
    assert!(
        findings.len() == 3
            && findings
                .iter()
                .zip(expected)
                .all(|(line, text)| line.contains(text)),
        "{output}"
    );
    let store = database.open(1).await;
    for (secret, roles) in [
        ("tl_ops", Some(2)),
        ("tl_reused", Some(1)),
        ("tl_left", None),
    ] {
        let bearer = tokens::authenticate(store.db(), secret).await.unwrap();
        assert_eq!(bearer.map(|it| it.caller.grants.len()), roles, "{secret}");
    }
    assert!(
        store
            .require_inventory(store.db())
            .await
            .unwrap()
            .clusters()
            .all(|cluster| cluster.confirm_unplug && cluster.track_gateway == Some(false))
    );

    // Removing the role does not take the token from whoever holds it, so the finding stays.
    database
        .execute("DELETE FROM role_bindings WHERE id = 'rbopstenantb'")
        .await;
    let (_, output) = database.run(&["check"]).await;
    assert!(
        output.contains("ops once had a role in organization tenant-b"),
        "{output}"
    );
}

#[tokio::test]
async fn the_ports_that_the_first_release_freed_wait_until_they_are_unplugged() {
    let database = restored(&trunkline_tests::in_repository("tests/releases/0.1.0")).await;
    assert_eq!(database.run(&["migrate"]).await.0, 0);
    let store = database.open(1).await;
    let mut marks = port_marks::all(store.db()).await.unwrap();
    marks.retain(|marked| marked.mark == PortMark::Cabled && marked.organization.is_some());
    assert_eq!(
        marks.iter().map(|marked| &marked.port).collect::<Vec<_>>(),
        ["fra-access-1/port1"]
    );
}

#[tokio::test]
async fn a_file_of_the_first_release_undoes_nothing_that_was_done_since() {
    let (cloud, checkout) = crate::migration::applied_example().await;
    for description in ["Then.", ""] {
        checkout
            .succeeds(&format!(
                "trunkline trunk update frankfurt --description={description}"
            ))
            .await;
    }
    checkout
        .succeeds("trunkline public-connection delete storage")
        .await;
    // Release 0.1.0 kept no record of an apply, so the record is removed here.
    cloud
        .database
        .execute("TRUNCATE applied_entries, applied_folders; UPDATE installation SET safe_defaults_since = now()")
        .await;
    checkout
        .succeeds("trunkline routing-instance delete main")
        .await;

    // The trunk once had this description. So the file may be a stale export rather than an edit,
    // and the apply must not go ahead unasked.
    let unedited = checkout.read("config.yaml");
    checkout.edit(
        "      frankfurt:\n",
        "      frankfurt:\n        description: Then.\n",
    );
    let output = checkout.fails("trunkline apply -f config.yaml").await;
    assert!(
        output.contains("frankfurt: description is now") && output.contains("--overwrite"),
        "{output}"
    );
    checkout.write("config.yaml", unedited);

    let output = checkout.succeeds("trunkline apply -f config.yaml").await;
    let expected = [
        "default/storage: deleted",
        "production/main: deleted",
        "Nothing to change.",
    ];
    assert!(
        expected.iter().all(|text| output.contains(text)),
        "{output}"
    );
}

#[tokio::test]
async fn a_stored_prefix_that_no_tenant_can_own_blocks_no_apply() {
    let mut cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud
        .create(path::PUBLIC, public_body(&trunk))
        .await
        .succeeds()
        .await;
    // Only the resource's row is edited. The claims and the devices keep the prefix that was
    // ordered, which breaks an invariant.
    cloud.expect_violations = true;
    cloud
        .database
        .execute(
            "UPDATE resources SET spec = replace(spec::text, '192.0.2.0/24', '32.0.0.0/3')::jsonb",
        )
        .await;
    let checkout = Checkout::new(&cloud, "");
    checkout.succeeds("trunkline export -f config.yaml").await;
    assert!(
        checkout
            .succeeds("trunkline apply -f config.yaml")
            .await
            .contains("Nothing to change.")
    );
    checkout.edit("32.0.0.0/3", "64.0.0.0/3");
    assert!(
        checkout
            .fails("trunkline apply -f config.yaml")
            .await
            .contains("larger than a /8")
    );
}

#[tokio::test]
async fn a_device_that_the_first_release_had_out_of_service_keeps_its_values() {
    let database = restored(&trunkline_tests::in_repository("tests/releases/0.1.0")).await;
    database
        .execute(r#"UPDATE clusters SET notes = notes || '{"behind": {"ams-edge-1": null}}' WHERE id = 'ams-1-a'"#)
        .await;
    assert_eq!(database.run(&["migrate"]).await.0, 0);
    let store = database.open(1).await;
    let cluster_state = clusters::get(store.db(), &"ams-1-a".parse().unwrap())
        .await
        .unwrap()
        .unwrap();
    assert!(
        cluster_state
            .out_of_service()
            .iter()
            .map(|device| device.as_str())
            .eq(["ams-edge-1"])
    );
    let kinds = "SELECT DISTINCT kind FROM pool_values WHERE 'ams-edge-1' = ANY(devices) AND scope = 'ams-1-a' ORDER BY 1";
    assert_eq!(
        database.select(kinds).await,
        ["HANDOFF_VLAN", "SERVICE_VLAN"]
    );
}

#[tokio::test]
async fn each_releases_files_are_accepted() {
    for release in releases() {
        let cloud = TestCloud::start_empty().await;
        let checkout = Checkout::new(&cloud, "");
        copy_files(&release.join("files"), &checkout.path(""));
        checkout
            .succeeds("trunkline-agent render example-config.yaml")
            .await;
        checkout
            .succeeds("trunkline inventory apply -f example-inventory.yaml")
            .await;
        cloud.resume_agent().await;
        checkout
            .succeeds("trunkline apply -f example-config.yaml")
            .await;
        checkout
            .succeeds("trunkline billing set-prices 2026-03 -f example-prices.yaml")
            .await;
        assert!(
            cloud
                .device("ams-edge-1")
                .config
                .contains("password example-key")
        );
    }
}

async fn restored(release: &Path) -> Database {
    restore_release(release, Database::empty().await.url).await
}

async fn open(release: &Path, trap: Arc<Trap>) -> TestCloud {
    let database = restored(release).await;
    let (code, output) = database.run(&["migrate"]).await;
    assert_eq!(code, 0, "{output}");
    let (code, output) = database.run(&["finish-restore", "--keep-tokens"]).await;
    assert_eq!(code, 0, "{output}");
    let dir = tempfile::tempdir().unwrap();
    // Without this update, all the hours since the release would be metered.
    database
        .execute(
            "UPDATE spans SET metered_until = date_trunc('hour', now()) WHERE ended_at IS NULL",
        )
        .await;
    copy_files(&release.join("devices"), &dir.path().join("sim"));
    fs::copy(
        release.join("accounts.json"),
        dir.path().join("accounts.json"),
    )
    .unwrap();

    let mut builder = TestCloud::builder();
    // Time must not change the fixture, however old it gets.
    let century = Duration::from_secs(100 * 365 * 24 * 3600);
    builder.settings.jobs.keep_operations = century;
    builder.settings.jobs.keep_idempotency_keys = century;
    builder.inventory = Value::Null;
    builder.settings.engine.probe = Some(trap);
    builder.start_on(database, dir).await
}

const UNPARSABLE_TYPES: [&str; 3] = [
    "/trunkline.v1.CreateTrunkConnectionMetadata",
    "/trunkline.v1.CreatePublicConnectionMetadata",
    "/trunkline.v1.DeletePublicConnectionMetadata",
];

/// Returns whether a reply still has everything that it had in the release. It may have more
/// fields.
fn has_all_of(current: &Value, released: &Value) -> bool {
    match (current, released) {
        (Value::Object(_), Value::Object(released)) => released
            .iter()
            .all(|(key, released)| has_all_of(&current[key], released)),
        // Yandex Cloud's classes could not parse these types. CHANGELOG.md names the types that
        // replace them.
        (Value::String(current), Value::String(released))
            if UNPARSABLE_TYPES
                .iter()
                .any(|type_name| released.contains(type_name)) =>
        {
            current.contains("/yandex.cloud.cic.v1.")
        }
        (Value::Array(current), Value::Array(released)) => {
            current.len() == released.len()
                && current
                    .iter()
                    .zip(released)
                    .all(|(current, released)| has_all_of(current, released))
        }
        _ => current == released,
    }
}
