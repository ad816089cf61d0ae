//! Tests the pages on which partners and tenants serve themselves.

use serde_json::json;
use trunkline_tests::{Browser, Receiver, TestCloud};

use super::{MARKUP, Visitor};

#[tokio::test(flavor = "multi_thread")]
async fn a_partner_makes_an_offer_and_the_tenant_accepts_it() {
    let cloud = TestCloud::start().await;
    let token = cloud
        .token_with("carrier-sales", "partner", json!({"partnerId": "carrier"}))
        .await;
    let partner = Browser::start(&cloud.server.url).await;
    partner.open("/ui").await;
    partner.fill("#token", &format!("{token}\n")).await;
    partner.shows("h3", "ams-1: joint1 of ams-access-1").await;
    partner.press("Make an offer").await;
    partner
        .fill("[name=organizationId]", &cloud.organization)
        .await;
    partner.click("option[value=ams-1]").await;
    partner.click("option[value=CAPACITY_2_GBPS]").await;
    partner.fill("[name=description]", MARKUP).await;
    partner.click("#send").await;
    partner.shows(".figures div", "8 Gbit/s").await;
    partner.shows("#offers", MARKUP).await;
    assert_eq!(partner.accessibility_violations().await, json!([]));

    let tenant = Browser::signed_in(&cloud.server.url, &cloud.accounts.tenants[0].token).await;
    tenant.press("Offers").await;
    assert!(
        !tenant
            .shows("main", "2 Gbit/s in ams-1 from carrier")
            .await
            .contains("joint1")
    );
    tenant.press("Accept").await;
    tenant.fill("[name=name]", "office\n").await;
    tenant.shows("#state", "Succeeded").await;
    partner.open("/ui").await;
    assert!(!partner.shows("main", "Accepted").await.contains("office"));
    assert_eq!(
        [partner.errors().await, tenant.errors().await].concat(),
        [""; 0]
    );
}

#[tokio::test]
async fn a_tenant_subscribes_tests_and_reads_the_deliveries() {
    let cloud = TestCloud::start().await;
    let receiver = Receiver::start(204).await;
    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let fields = [
        ("scope", "folder"),
        ("folderId", &cloud.folder),
        ("receiver", "webhook"),
        ("url", &receiver.url),
    ];
    tenant
        .post("/ui/forms/subscription", &fields)
        .await
        .says(&["Signing secret", "whsec_"]);
    let network = cloud.active_network().await;
    let list = tenant.once_it_says("/ui/events", &network.id).await;
    list.says(&["gets all events of tenant-a/default", "operation.succeeded"]);
    list.never_says(&["whsec_"]);

    let page = list
        .links()
        .find(|link| link.starts_with("/ui/events/"))
        .unwrap();
    let id = page.rsplit('/').next().unwrap();
    assert_eq!(
        tenant
            .post(&format!("/ui/forms/test-subscription?id={id}"), &[])
            .await
            .location,
        page
    );
    tenant
        .once_it_says(&page, "Delivered subscription.tested HTTP 204")
        .await;
    let stranger = Visitor::new(&cloud, &cloud.accounts.tenants[1].token).await;
    assert_eq!(stranger.get(&page).await.status, 404);
    stranger
        .get("/ui/events")
        .await
        .never_says(&[&network.id, &receiver.url]);
    tenant
        .post(&format!("/ui/forms/delete-subscription?id={id}"), &[])
        .await;
    tenant
        .get("/ui/events")
        .await
        .says(&["You manage no subscription yet"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_admin_makes_a_programs_token_and_the_operator_offboards_the_customer() {
    let cloud = TestCloud::start().await;
    let organization = &*cloud.organization;
    let account = format!("/ui/customers/{organization}");
    let token = cloud
        .token_with(
            "our-admin",
            "admin",
            json!({"organizationId": organization}),
        )
        .await;
    let admin = Visitor::new(&cloud, &token).await;
    let form = |name: &str| format!("/ui/forms/{name}?organizationId={organization}");
    admin
        .post(
            &form("service-account"),
            &[("organizationId", organization), ("name", "terraform")],
        )
        .await;
    let group = [
        ("group", "Network Team"),
        ("role", "viewer"),
        ("scope", "organization"),
        ("organizationId", organization),
    ];
    admin.post(&form("group-role"), &group).await;
    let token_form = admin
        .get(&account)
        .await
        .links()
        .find(|link| link.starts_with(&form("token")))
        .unwrap();
    let subject = admin.get(&token_form).await.input("subject");
    admin
        .post(&token_form, &[("subject", &subject)])
        .await
        .says(&["New token for"]);
    admin
        .get(&account)
        .await
        .says(&["the group Network Team is viewer", "no use on record"]);

    cloud.active_private_connection().await;
    let offboarding = format!("{account}/offboarding");
    assert_eq!(admin.get(&offboarding).await.status, 403);
    let operator = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    operator.get(&offboarding).await.says(&[
        "Private connection",
        "Trunk",
        "Organization tenant-a",
    ]);
    assert_eq!(operator.post(&offboarding, &[]).await.status, 200);
    operator
        .once_it_says(&offboarding, "The organization is gone")
        .await;
}
