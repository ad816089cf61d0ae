//! Tests adding a customer in Chromium, and managing its account afterwards.

use serde_json::{Value, json};
use trunkline_tests::{Browser, TestCloud};

use super::Visitor;

#[tokio::test(flavor = "multi_thread")]
async fn an_admin_adds_a_customer_in_one_flow_and_takes_it_away_again() {
    let cloud = TestCloud::start().await;
    let browser = Browser::signed_in(&cloud.server.url, &cloud.accounts.tokens.admin).await;
    let step = async |title, field: &str, text: &str| {
        browser.shows("[aria-current=step]", title).await;
        browser.fill(&format!("[name={field}]"), text).await;
    };
    browser.press("Customers").await;
    browser.press("Add a customer").await;
    step("Organization", "name", "tenant-a\n").await;
    browser
        .shows(".error", "Another organization has this name")
        .await;
    step("Organization", "name", "example-co\n").await;
    step("Folder", "name", "production\n").await;
    step("Quotas", "trunks", "7\n").await;
    step("Role", "subject", "ops@example.org").await;
    browser.click("option[value=editor]").await;
    browser.press("In one folder").await;
    browser.click("#send").await;
    step("Token", "description", "For deploys.").await;
    browser.click("#send").await;
    let secret = browser.shows("#secret", "tl_").await;

    let customer = Visitor::new(&cloud, &secret).await;
    let form = customer.get("/ui/forms/ticket").await;
    form.says(&["example-co/production"]);
    browser.press("Done").await;
    browser.shows("#quotas", "0 of 7").await;
    browser
        .shows(
            "#roles",
            "ops@example.org is editor in the folder production",
        )
        .await;
    browser.shows("#tokens", "For deploys.").await;

    browser.click("#folders a.end").await;
    browser
        .shows("h1", "Rename the folder: example-co/production")
        .await;
    browser.fill("[name=name]", "prod\n").await;
    browser.shows("#roles", "in the folder prod\n").await;
    for (card, afterwards) in [
        ("#tokens", "Revoked"),
        ("#roles", "Nobody has a role"),
        ("#folders", "There is no folder"),
    ] {
        browser.click(&format!("{card} button")).await;
        browser.confirm().await;
        browser.shows(card, afterwards).await;
    }
    assert_eq!(customer.get("/ui").await.status, 303);
    browser.press("Delete").await;
    browser.confirm().await;
    browser.shows("h1", "Customers").await;
    assert!(
        !browser
            .shows("main", "tenant-a")
            .await
            .contains("example-co")
    );
}

#[tokio::test]
async fn each_role_manages_only_its_part_of_an_account() {
    let cloud = TestCloud::start().await;
    let address = format!("/ui/customers/{}", cloud.organization);
    let form = |name| format!("/ui/forms/{name}?organizationId={}", cloud.organization);
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    let page = support.get(&address).await;
    page.says(&["Set the quotas"]);
    page.never_says(&["Roles", "Tokens", "Add a folder"]);
    assert_eq!(support.get(&form("folder")).await.status, 403);

    let scope = json!({"organizationId": cloud.organization});
    let owner = Visitor::new(&cloud, &cloud.token_with("owner", "admin", scope).await).await;
    let page = owner.get(&address).await;
    page.says(&["owner is admin in the whole organization", "Add a folder"]);
    page.never_says(&["Set the quotas", "Create a token"]);
    owner.get("/ui/customers").await.never_says(&["tenant-b"]);
    assert_eq!(
        owner
            .post(&form("quotas"), &[("trunks", "99")])
            .await
            .status,
        403
    );
    assert_eq!(
        owner
            .post(&form("token"), &[("subject", "admin")])
            .await
            .status,
        403
    );
    let fields = [
        ("organizationId", &*cloud.organization),
        ("name", "staging"),
    ];
    assert_eq!(owner.post(&form("folder"), &fields).await.location, address);
    let audit: Value = cloud
        .admin
        .get("/admin/v1/audit?name=staging")
        .await
        .unwrap();
    assert_eq!(audit["entries"][0]["subject"], "owner");

    let stranger = Visitor::new(&cloud, &cloud.accounts.tenants[1].token).await;
    assert_eq!(stranger.get(&address).await.status, 404);
}

#[tokio::test]
async fn a_customer_never_gets_a_subject_or_a_token_of_staff_or_of_another_customer() {
    let cloud = TestCloud::start().await;
    let admin = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    let form = |name| format!("/ui/forms/{name}?organizationId={}", cloud.organization);
    let counts = async || {
        [
            cloud.database.count("tokens").await,
            cloud.database.count("role_bindings").await,
        ]
    };
    let before = counts().await;
    for subject in ["support", " tenant-b "] {
        let role = [
            ("subject", subject),
            ("role", "viewer"),
            ("scope", "organization"),
            ("organizationId", &cloud.organization),
        ];
        for name in ["role", "token"] {
            admin
                .post(&form(name), &role)
                .await
                .says(&["does not belong to this customer"]);
        }
    }
    let without_role = admin.post(&form("token"), &[("subject", "newcomer")]).await;
    without_role.says(&["Grant it a role first"]);
    assert_eq!(counts().await, before);
}

#[tokio::test]
async fn a_stale_quota_form_does_not_undo_a_newer_limit() {
    let cloud = TestCloud::start().await;
    let admin = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    let form = format!("/ui/forms/quotas?organizationId={}", cloud.organization);
    let opened = admin.get(&form).await.input("was:trunks");
    cloud.set_quotas(json!({"trunks": 77})).await;
    let stale = admin
        .post(&form, &[("trunks", "1"), ("was:trunks", &opened)])
        .await;
    stale.says(&["Someone else has changed this to 77"]);
    let address = format!("/ui/customers/{}", cloud.organization);
    admin.get(&address).await.says(&["Trunks 0 of 77"]);
    admin
        .post(
            &form,
            &[("trunks", "1"), ("was:trunks", &stale.input("was:trunks"))],
        )
        .await;
    admin.get(&address).await.says(&["Trunks 0 of 1 "]);
    admin
        .get("/ui/audit")
        .await
        .says(&["quotas.Update tenant-a"]);
}
