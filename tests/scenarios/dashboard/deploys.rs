//! Tests what the pages say about refused, cancelled and shared deploys, dead devices and hand edits.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{Order, TestCloud, eventually, wider_inventory};

use super::{Page, Visitor};

const CLUSTER: &str = "/ui/clusters/ams-1-a";

/// Each connection's ASN ends in its VLAN, and so tells whose commands a page shows.
const FIRST_ASN: &str = "remote-as 4200100100";
const SECOND_ASN: &str = "remote-as 4200100101";

/// Publishes two connections as versions 2 and 3 while the cluster is paused, and then resumes it.
async fn two_orders_at_once(cloud: &TestCloud) -> [Order; 2] {
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let first = cloud.order_connection(&trunk, 100).await;
    first.reaches("await_deploy").await;
    let second = cloud.order_connection(&trunk, 101).await;
    second.reaches("await_deploy").await;
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    [first, second]
}

async fn holding_cloud() -> TestCloud {
    let cloud = TestCloud::builder().cluster(|cluster| cluster["on_reject"] = "hold".into());
    let cloud = cloud.start().await;
    cloud
        .set_faults("ams-edge-1", json!({"rejectContaining": "4200100100"}))
        .await;
    cloud
}

fn address(order: &Order) -> String {
    format!("/ui/operations/{}", order.id)
}

/// Returns the class of a version's cell in the picture of the queue.
fn cell(page: &Page, version: u32) -> &str {
    let (before, _) = page
        .html
        .split_once(&format!("/versions/{version}\">"))
        .unwrap();
    let (_, tag) = before.rsplit_once("<a class=\"").unwrap();
    tag.split('"').next().unwrap()
}

#[tokio::test]
async fn a_refused_operation_shows_its_own_commands_and_the_refused_line() {
    for is_cancelled in [true, false] {
        let cloud = if is_cancelled {
            holding_cloud().await
        } else {
            TestCloud::start().await
        };
        cloud
            .set_faults("ams-edge-1", json!({"rejectContaining": "4200100100"}))
            .await;
        let [refused, other] = two_orders_at_once(&cloud).await;
        if is_cancelled {
            refused.waits_for("is held").await;
            refused.cancel().await;
        }
        refused.ends().await;
        other.succeeds().await;

        let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
        let page = support.get(&address(&refused)).await;
        page.says(&[
            "ams-edge-1: The simulated device refused this line",
            &format!("`rejectContaining`: neighbor 10.9.0.2 {FIRST_ASN}"),
            "The commands that it was sent",
            "link add name tl-v",
        ]);
        page.never_says(&[SECOND_ASN]);
        let resource = page
            .links()
            .find(|link| link.starts_with("/ui/resources/prc"))
            .unwrap();
        support.get(&resource).await.says(&["Never created"]);
        support
            .get(&address(&other))
            .await
            .never_says(&[FIRST_ASN, "refused"]);
        let page = support.get(CLUSTER).await;
        page.says(&["2 Refused Create private", "3 Deployed Create private"]);
        assert_eq!([cell(&page, 2), cell(&page, 3)], ["refused", "deployed"]);
    }
}

#[tokio::test]
async fn a_held_operation_says_that_it_goes_out_by_itself_and_is_then_not_refused() {
    let cloud = holding_cloud().await;
    let [held, _] = two_orders_at_once(&cloud).await;
    held.waits_for("deploys it as soon as the device accepts it")
        .await;
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    support.post(&address(&held), &[("verb", "retry")]).await;
    support
        .get(&address(&held))
        .await
        .says(&["support asked for another try"]);

    cloud.set_faults("ams-edge-1", json!({})).await;
    held.succeeds().await;
    let page = support.get(CLUSTER).await;
    page.says(&["2 Deployed Create private"]);
    assert_eq!(cell(&page, 2), "deployed");
    assert_eq!(
        cloud.support.steps(&held.id).await.unwrap().device_error,
        ""
    );
    let page = support.get(&address(&held)).await;
    page.says(&["refused this version at first, and has accepted it since"]);
    page.never_says(&["another try"]);
}

#[tokio::test]
async fn a_cancelled_version_is_withdrawn_and_a_shared_deploy_belongs_to_no_operation() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let netinfra = Visitor::new(&cloud, &cloud.accounts.tokens.netinfra).await;
    netinfra.post(CLUSTER, &[("verb", "pause")]).await;
    let cancelled = cloud.order_connection(&trunk, 100).await;
    cancelled.reaches("await_deploy").await;
    let other = cloud.order_connection(&trunk, 101).await;
    other.reaches("await_deploy").await;
    let page = netinfra
        .post(
            "/ui/operations",
            &[("verb", "cancel"), ("id", &cancelled.id)],
        )
        .await;
    page.says(&[
        "Began to cancel 1 of 1",
        "Rolling back Create private connection",
    ]);
    page.never_says(&["Cancelled"]);
    cancelled.reaches("await_rollback").await;
    netinfra.get(CLUSTER).await.says(&[
        "netinfra has paused ams-1-a",
        "It does not look while the cluster is paused",
    ]);
    assert_eq!(cloud.cluster("ams-1-a").await.details.paused_by, "netinfra");

    netinfra.post(CLUSTER, &[("verb", "resume")]).await;
    cancelled.fails_with(Reason::Cancelled).await;
    other.succeeds().await;
    assert_eq!(cloud.cluster("ams-1-a").await.details.paused_by, "");
    let page = netinfra.get(CLUSTER).await;
    page.says(&["2 Withdrawn Create private"]);
    assert_eq!(cell(&page, 2), "withdrawn");
    for order in [&cancelled, &other] {
        let page = netinfra.get(&address(order)).await;
        page.says(&["One deploy covered versions 2 to 4"]);
        page.never_says(&[SECOND_ASN]);
    }
    let last = netinfra.get(&format!("{CLUSTER}/versions/4")).await;
    last.says(&["These are the commands for all of them", SECOND_ASN]);
}

#[tokio::test]
async fn home_names_every_dead_device() {
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory = wider_inventory())
        .start()
        .await;
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    for device in ["ams-access-1", "ams-access-3"] {
        cloud.set_faults(device, json!({"unreachable": true})).await;
    }
    // An attempt that was under way may have found only one of them dead.
    eventually("Home names both", async || {
        let text = support.get("/ui").await.text();
        let is_named = |device| text.contains(&format!("{device} of ams-1-a cannot be reached"));
        is_named("ams-access-1") && is_named("ams-access-3")
    })
    .await;
}

#[tokio::test]
async fn a_repaired_hand_edit_shows_with_the_value_that_was_found() {
    let cloud = TestCloud::start().await;
    cloud.keyed_connection("distinctive-key").await;
    let config = cloud.device("ams-edge-1").config;
    let edited = config
        .replace(FIRST_ASN, "remote-as 64999")
        .replace("distinctive-key", "hand-key");
    assert!(edited.contains("remote-as 64999"));
    let edit = cloud
        .admin
        .request(Method::PUT, "/sim/devices/ams-edge-1/config");
    edit.json(&json!({"config": edited}))
        .send::<Value>()
        .await
        .unwrap();

    let admin = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    admin
        .once_it_says("/ui", "A hand edit on ams-edge-1 has been undone")
        .await;
    for (path, heading) in [
        (CLUSTER, "Undone"),
        ("/ui/audit?name=edge-1", "device.RepairHandEdit"),
    ] {
        let page = admin.get(path).await;
        page.says(&[heading, "remote-as 64999", FIRST_ASN]);
        page.never_says(&["distinctive-key", "hand-key"]);
    }
}
