//! Tests that staff's repairs go where they can work, and lose no note.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, eventually, refused, wider_inventory};

use super::Visitor;

const MARK_FORM: &str = "/ui/forms/mark-ports?cluster=ams-1-a&device=ams-access-1";

#[tokio::test]
async fn a_trunk_is_never_moved_to_a_switch_that_does_not_answer() {
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory = wider_inventory())
        .start()
        .await;
    let mut body = cloud.trunk_body("ams-1");
    body["pinned"] =
        json!({"clusterId": "ams-1-b", "accessDeviceName": "ams-access-2", "portNames": ["port1"]});
    let trunk = cloud
        .create(trunkline_tests::path::TRUNKS, body)
        .await
        .succeeds()
        .await;
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    let all_but_own = json!({"names": ["port[2-24]"], "mark": "RESERVED"});
    cloud
        .support
        .post::<Value>("/inventory/v1/devices/ams-access-2:markPorts", &all_but_own)
        .await
        .unwrap();
    cloud
        .set_faults("ams-access-1", json!({"unreachable": true}))
        .await;
    support
        .once_it_says("/ui", "ams-access-1 of ams-1-a cannot be reached")
        .await;

    let relocate = format!("{trunk}:relocate");
    let named = json!({"accessDeviceName": "ams-access-1"});
    let status = refused(
        cloud.support.post(&relocate, &named).await,
        Reason::DeviceOutOfService,
    );
    assert!(status.message.starts_with("ams-access-1 does not answer"));
    let preview = format!("{relocate}?validateOnly=true");
    let preview: Value = cloud.support.post(&preview, &json!({})).await.unwrap();
    assert_eq!(
        preview["response"]["singlePortDirectJoint"]["accessDeviceName"],
        "ams-access-3"
    );

    // A switch that dies after the order keeps the move from being reported as done.
    cloud.set_faults("ams-access-1", json!({})).await;
    eventually("the switch answers", async || {
        cloud.cluster("ams-1-a").await.details.last_error.is_none()
    })
    .await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let order = cloud.post_staff_verb(&trunk, "relocate", named).await;
    order.reaches("await_deploy").await;
    cloud
        .cluster_command("devices/ams-access-1:takeOutOfService")
        .await;
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    order.waits_for("ams-access-1 to get this change").await;
    cloud
        .cluster_command("devices/ams-access-1:returnToService")
        .await;
    order.succeeds().await;
}

#[tokio::test]
async fn a_broken_port_in_use_shows_with_every_note() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    let mark = async |ports, note| {
        support
            .post(
                MARK_FORM,
                &[("names", ports), ("mark", "BROKEN"), ("note", note)],
            )
            .await
    };
    let refusal = mark("port99", "CRC errors.").await;
    refusal.says(&["ams-access-1 has no port port99"]);
    assert_eq!(refusal.input("note"), "CRC errors.");
    for note in ["CRC errors.", "Optic swapped.", "", "Optic swapped."] {
        assert_eq!(
            mark("port1", note).await.location,
            "/ui/clusters/ams-1-a#devices"
        );
    }

    let cluster = support.get("/ui/clusters/ams-1-a").await;
    cluster.says(&["port1 Broken In use CRC errors. | Optic swapped. 2"]);
    assert!(cluster.html.contains("<a class=\"broken\""));
    support
        .get("/ui")
        .await
        .says(&["ams-access-1/port1 is marked broken, and a trunk uses it"]);
    let address = format!("/ui/resources/{}", trunk.id);
    support
        .get(&address)
        .await
        .says(&["which is marked broken. CRC errors."]);
    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    tenant.get(&address).await.never_says(&["CRC errors."]);
}

#[tokio::test]
async fn a_suspensions_reason_is_replaced_only_by_someone_who_has_seen_it() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let suspend = async |body| {
        cloud
            .post_staff_verb(&trunk, "suspend", body)
            .await
            .succeeds()
            .await
    };
    suspend(json!({"reason": "Abuse."})).await;
    suspend(json!({"reason": "Abuse."})).await;
    let reply = cloud
        .support
        .post(&format!("{trunk}:suspend"), &json!({"reason": "Unpaid."}))
        .await;
    assert!(
        refused(reply, Reason::TrunkSuspended)
            .message
            .contains("Abuse.")
    );
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    let form = support
        .get(&format!("/ui/forms/suspension-reason?id={}", trunk.id))
        .await;
    form.says(&["suspended for this reason: Abuse."]);

    suspend(json!({"reason": "Unpaid.", "replaceReason": true})).await;
    assert_eq!(cloud.get(&trunk).await["suspensionReason"], "Unpaid.");
}
