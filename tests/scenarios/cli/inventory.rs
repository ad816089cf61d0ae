//! Tests how the command line shows an edit of the inventory.

use trunkline::dev::EXAMPLE_INVENTORY;
use trunkline_tests::{TestCloud, program, run_to_end};

use super::users;

const APPLY: &str = "inventory apply -f -";

#[tokio::test]
async fn an_edit_takes_one_line_for_each_part_however_large_the_part_is() {
    let cloud = TestCloud::start_empty().await;
    let [_, admin] = users(&cloud);
    let preview = admin
        .succeeds(&format!("{APPLY} --dry-run"), EXAMPLE_INVENTORY)
        .await;
    assert_eq!(admin.names("pop list").await, [""; 0]);
    let first = admin.succeeds(APPLY, EXAMPLE_INVENTORY).await;
    assert_eq!(preview, first);
    assert!(first.lines().count() <= 15, "{first}");
    for line in [
        "+ asn: 4200000000",
        "+ points_of_presence[ams-1]: 2 clusters, 4 devices, 53 ports, 3 patch panels",
        "+ zones[zone-b]",
    ] {
        assert!(first.lines().any(|shown| shown == line), "{line}\n{first}");
    }

    let edited = EXAMPLE_INVENTORY
        .replace("100-199, 300", "100-300")
        .replace(
            "{name: \"fast[1-4]\", transceiver: 100GBASE-LR4}",
            "{name: \"fast[1-8]\", transceiver: 100GBASE-LR4}",
        )
        .replace("zone-a, zone-b", "zone-a, zone-c");
    let second = admin.succeeds(&format!("{APPLY} --yes"), &edited).await;
    let changes: Vec<_> = second
        .lines()
        .filter(|line| !line.starts_with("New config"))
        .collect();
    assert_eq!(
        changes,
        [
            "+ points_of_presence[ams-1].clusters[ams-1-a].devices[ams-access-1].ports[fast5, fast6, fast7, fast8]: transceiver 100GBASE-LR4",
            "~ points_of_presence[fra-1].clusters[fra-1-a].service_vlans: 100-199, 300 → 100-300",
            "- zones[zone-b]",
            "+ zones[zone-c]",
        ]
    );
}

#[tokio::test]
async fn a_dry_run_names_the_connections_that_an_edit_cuts_off() {
    let cloud = TestCloud::start().await;
    let [_, admin] = users(&cloud);
    let connection = cloud.active_private_connection().await;
    let rename = format!("private-connection update {} --name link", connection.id);
    admin.succeeds(&rename, "").await;
    let rewired = trunkline_tests::test_inventory()
        .to_string()
        .replace("down0", "down1");
    let output = admin
        .succeeds(&format!("{APPLY} --dry-run --accept-outage"), &rewired)
        .await;
    assert!(
        output.contains("This cuts off tenant-a/default/link, since "),
        "{output}"
    );
}

#[tokio::test]
async fn a_list_of_errors_that_is_cut_says_so() {
    const NOTICE: &str = "\nThe list stops at 200 errors, so there may be more.";
    let unknown_keys: String = (0..201).map(|number| format!("k{number}: 1\n")).collect();
    let inventory = unknown_keys + EXAMPLE_INVENTORY;

    let cloud = TestCloud::start_empty().await;
    let [_, admin] = users(&cloud);
    let (code, _, errors) = admin.run(APPLY, &inventory).await;
    assert!(code == 1 && errors.contains(NOTICE), "{errors}");

    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("inventory.yaml"), inventory).unwrap();
    let mut dev = program("trunkline");
    dev.args(["dev", "--listen=127.0.0.1:0", "--inventory=inventory.yaml"])
        .current_dir(&home);
    let (code, output) = run_to_end(dev).await;
    assert!(code == 1 && output.contains(NOTICE), "{output}");
}
