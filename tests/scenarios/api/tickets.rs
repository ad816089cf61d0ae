//! Tests tickets, with which a tenant asks for a trunk and support answers.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{Order, ResourceRef, TestCloud, path, refused};
use trunkline_wire::admin::AuditEntryList;

use super::faults;

pub async fn file_ticket(cloud: &TestCloud) -> ResourceRef {
    let spec = json!({"name": "asked", "pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS", "labels": {"team": "net"}});
    cloud
        .create(path::TICKETS, json!({"spec": spec}))
        .await
        .succeeds()
        .await
}

async fn answer(cloud: &TestCloud, ticket: &ResourceRef, verb: &str, body: Value) -> Order {
    Order::new(
        &cloud.tenant,
        path::TICKETS,
        &cloud
            .support
            .post(&format!("{ticket}:{verb}"), &body)
            .await
            .unwrap(),
    )
}

fn joint(transceiver: &str) -> Value {
    json!({"singlePortDirectJoint": {"transceiverType": format!("TRANSCEIVER_TYPE_{transceiver}")}})
}

#[tokio::test]
async fn a_ticket_is_approved_only_once_its_trunk_exists() {
    let cloud = TestCloud::start().await;
    let ticket = file_ticket(&cloud).await;
    answer(&cloud, &ticket, "approve", joint("100GBASE_LR4"))
        .await
        .fails_with(Reason::NoFreePort)
        .await;
    assert_eq!(cloud.get(&ticket).await["status"], "STATUS_PENDING_SUPPORT");

    cloud.pause_agent().await;
    let approval = answer(&cloud, &ticket, "approve", joint("10GBASE_LR")).await;
    for verb in ["approve", "revoke"] {
        refused(
            cloud
                .support
                .post(&format!("{ticket}:{verb}"), &joint("10GBASE_LR"))
                .await,
            Reason::ResourceBusy,
        );
    }
    cloud.resume_agent().await;
    approval.succeeds().await;

    let reply = cloud.get(&ticket).await;
    let trunk = cloud
        .get(&ResourceRef {
            collection: path::TRUNKS,
            id: reply["trunkConnectionId"].as_str().unwrap().to_owned(),
        })
        .await;
    assert_eq!(
        json!([
            reply["status"],
            trunk["status"],
            trunk["name"],
            trunk["labels"]
        ]),
        json!(["STATUS_APPROVED", "ACTIVE", "asked", {"team": "net"}])
    );
    refused(
        cloud
            .support
            .post(&format!("{ticket}:approve"), &joint("10GBASE_LR"))
            .await,
        Reason::TicketClosed,
    );
    let trail = cloud
        .admin
        .list::<AuditEntryList>(&format!("/admin/v1/audit?target={}", ticket.id))
        .await
        .unwrap();
    assert_eq!(
        trail
            .iter()
            .map(|entry| [&*entry.action, &*entry.subject])
            .collect::<Vec<_>>(),
        [["ticket.Approve", "support"], ["ticket.Create", "tenant-a"]]
    );
}

#[tokio::test]
async fn a_ticket_is_rejected_revoked_or_left_to_expire() {
    let cloud = TestCloud::start().await;
    let rejected = file_ticket(&cloud).await;
    let revoked = file_ticket(&cloud).await;
    let ignored = file_ticket(&cloud).await;
    let pending = file_ticket(&cloud).await;
    answer(
        &cloud,
        &rejected,
        "reject",
        json!({"reason": "No rack space."}),
    )
    .await
    .succeeds()
    .await;
    cloud
        .post_verb(&revoked, "revoke", json!({}))
        .await
        .succeeds()
        .await;
    let age = format!(
        "UPDATE resources SET spec = jsonb_set(spec, '{{expires_at}}', '\"2020-01-01T00:00:00Z\"') WHERE id = '{}'",
        ignored.id
    );
    cloud.database.execute(&age).await;

    assert_eq!(
        cloud.get(&rejected).await["rejectionReason"],
        "No rack space."
    );
    for (ticket, status) in [
        (&rejected, "STATUS_REJECTED"),
        (&revoked, "STATUS_REVOKED"),
        (&ignored, "STATUS_EXPIRED"),
    ] {
        assert_eq!(cloud.get(ticket).await["status"], status);
        refused(
            cloud
                .support
                .post(&format!("{ticket}:approve"), &joint("10GBASE_LR"))
                .await,
            Reason::TicketClosed,
        );
    }
    let queue: Value = cloud
        .support
        .get(&format!(
            "{}?filter=status=STATUS_PENDING_SUPPORT",
            path::TICKETS
        ))
        .await
        .unwrap();
    assert_eq!(
        queue,
        json!({"trunkConnectionTickets": [cloud.get(&pending).await]})
    );

    let bad =
        json!({"folderId": cloud.folder, "spec": {"name": "7", "pointOfPresenceId": "lon-1"}});
    let status = refused(
        cloud.tenant.post(path::TICKETS, &bad).await,
        Reason::InvalidValue,
    );
    assert_eq!(
        faults(&status),
        [
            "spec.capacity FIELD_REQUIRED",
            "spec.name INVALID_VALUE",
            "spec.pointOfPresenceId UNKNOWN_REFERENCE"
        ]
    );
    // A folder that holds only tickets can be deleted.
    cloud
        .admin
        .delete::<Value>(&format!("/admin/v1/folders/{}", cloud.folder))
        .await
        .unwrap();
}
