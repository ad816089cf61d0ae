//! Tests tickets that ask for a redundant pair of trunks.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{ResourceRef, TestCloud, path, refused};

use super::diversity::start;
use crate::api::faults_of;

fn ticket_body(cloud: &TestCloud, pop: &str, name: &str) -> Value {
    let spec = json!({"name": name, "pointOfPresenceId": pop, "capacity": "CAPACITY_1_GBPS", "redundantPair": true});
    json!({"folderId": cloud.trunk_body(pop)["folderId"], "spec": spec})
}

#[tokio::test]
async fn a_pair_takes_two_approvals_and_its_trunks_stay_apart() {
    let mut cloud = start().await;
    let body = ticket_body(&cloud, "ams-1", "office");
    let ticket = cloud.create(path::TICKETS, body).await.succeeds().await;
    let by_partner = json!({"partnerJointInfo": {"partnerId": "carrier"}});
    let direct =
        json!({"singlePortDirectJoint": {"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR"}});

    let first = cloud
        .post_staff_verb(&ticket, "approve", by_partner.clone())
        .await;
    first.succeeds().await;
    cloud.restart(|_| {}).await;
    // The partner has only one joint, so this approval fails and leaves the ticket open.
    let second = cloud.post_staff_verb(&ticket, "approve", by_partner).await;
    second.fails_with(Reason::NoDiversePath).await;
    let half = cloud.get(&ticket).await;
    assert_eq!(
        json!([
            half["status"],
            half["trunkConnectionId"],
            half["secondTrunkConnectionId"]
        ]),
        json!(["STATUS_PENDING_SUPPORT", first.resource.id, null])
    );

    let second = cloud
        .post_staff_verb(&ticket, "approve", direct.clone())
        .await;
    second.succeeds().await;
    let whole = cloud.get(&ticket).await;
    assert_eq!(whole["status"], "STATUS_APPROVED");
    for (field, name) in [
        ("trunkConnectionId", "office-1"),
        ("secondTrunkConnectionId", "office-2"),
    ] {
        let trunk = ResourceRef {
            collection: path::TRUNKS,
            id: whole[field].as_str().unwrap().to_owned(),
        };
        let trunk = cloud.get(&trunk).await;
        assert_eq!(
            json!([trunk["name"], trunk["diversityGroup"]]),
            json!([name, ticket.id])
        );
    }
    for edge in ["ams-edge-1", "ams-edge-2"] {
        assert!(cloud.links_on(edge).contains("tl-s"), "{edge}");
    }
    let third = cloud
        .support
        .post(&format!("{ticket}:approve"), &direct)
        .await;
    refused(third, Reason::TicketClosed);
}

#[tokio::test]
async fn a_pair_that_cannot_be_built_is_refused_at_once() {
    let cloud = start().await;
    let body = ticket_body(&cloud, "fra-1", &"n".repeat(62));
    assert_eq!(
        faults_of(cloud.tenant.post(path::TICKETS, &body).await),
        ["spec.name TOO_LARGE", "spec.redundantPair NO_DIVERSE_PATH"]
    );
}
