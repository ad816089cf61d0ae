//! Tests a trunk's records, and that the staff's notes never reach its tenant.

use serde_json::{Value, json};
use trunkline_client::Client;
use trunkline_domain::Reason;
use trunkline_tests::{Order, ResourceRef, path, refused};

use super::{assert_has, read, start_with, with_fast_ports};
use crate::dashboard::Visitor;

const NOTES: &str = "Pays late, ask finance first";

async fn write(api: &Client, trunk: &ResourceRef, records: Value) -> Order {
    let operation = api
        .patch(&format!("{trunk}/records"), &records)
        .await
        .unwrap();
    let order = Order::new(api, path::TRUNKS, &operation);
    order.succeeds().await;
    order
}

#[tokio::test]
async fn each_side_changes_its_own_records_and_a_tenant_never_sees_the_notes() {
    let cloud = start_with(with_fast_ports()).await;
    let trunk = cloud.active_trunk("ams-1").await;
    let records = format!("{trunk}/records");
    let by_staff = json!({"circuitId": "EC-0042", "staffNotes": NOTES});
    let order = write(&cloud.support, &trunk, by_staff).await;
    let by_tenant = json!({"crossConnectId": "XC-7", "contacts": ["NOC, noc@example.com"]});
    write(&cloud.tenant, &trunk, by_tenant).await;
    // Even the right guess at the notes is refused.
    for body in [json!({"circuitId": "mine"}), json!({"staffNotes": NOTES})] {
        refused(
            cloud.tenant.patch(&records, &body).await,
            Reason::PermissionDenied,
        );
    }
    let two_lines = json!({"contacts": ["NOC\nSigned: anyone"]});
    refused(
        cloud.tenant.patch(&records, &two_lines).await,
        Reason::InvalidValue,
    );
    cloud
        .update(&trunk, json!({"description": "Other"}))
        .await
        .succeeds()
        .await;

    let mut expected = json!({"circuitId": "EC-0042", "crossConnectId": "XC-7", "contacts": ["NOC, noc@example.com"]});
    assert_eq!(read(&cloud, &records).await, expected);
    expected["staffNotes"] = NOTES.into();
    assert_eq!(
        cloud.support.get::<Value>(&records).await.unwrap(),
        expected
    );
    for text in ["ec-0042", "XC-7", "noc@example.com", "finance"] {
        let found: Value = cloud
            .support
            .get(&format!("/admin/v1/search?q={text}"))
            .await
            .unwrap();
        assert_has(&found.to_string(), &[&trunk.id]);
    }

    let scope = json!({"organizationId": cloud.organization});
    let token = cloud.token_with("their-admin", "admin", scope).await;
    let their_admin = cloud.admin.with_token(&token);
    for address in [
        trunk.to_string(),
        records,
        format!("{trunk}/letterOfAuthorization"),
        format!("{trunk}/operations"),
        format!("/operations/{}/steps", order.id),
        format!("/admin/v1/audit?organizationId={}", cloud.organization),
    ] {
        let reply: Value = their_admin.get(&address).await.unwrap();
        assert!(!reply.to_string().contains("finance"), "{address}: {reply}");
    }
    let visitor = Visitor::new(&cloud, &token).await;
    let page = format!("/ui/resources/{}", trunk.id);
    assert_has(&visitor.get(&page).await.text(), &["EC-0042", "XC-7"]);
    for address in [
        page.clone(),
        format!("/ui/operations/{}", order.id),
        format!("/ui/forms/staff-notes?id={}", trunk.id),
        "/ui/search?q=fin".to_owned(),
        "/ui/audit".to_owned(),
    ] {
        assert!(
            !visitor.get(&address).await.html.contains("finance"),
            "{address}"
        );
    }
    let staff = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    assert_has(&staff.get(&page).await.text(), &[NOTES]);
}
