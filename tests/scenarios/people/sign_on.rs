//! Tests single sign-on against a real provider, in Chromium and with bearer tokens.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{Browser, TestCloud, http, path, refused};

use super::provider::Provider;

async fn grant(cloud: &TestCloud, holder: Value, role: &str) {
    let binding = crate::api::with(
        holder,
        json!({"role": role, "organizationId": cloud.organization}),
    );
    cloud
        .admin
        .post::<Value>("/admin/v1/roleBindings", &binding)
        .await
        .unwrap();
}

/// Signs in on the way to the list of networks, and returns the person's subject.
async fn sign_in(browser: &Browser, login: &str) -> String {
    browser.open("/ui/resources?kind=network").await;
    browser.click("#provider").await;
    browser.fill("[name=login]", login).await;
    browser.fill("[name=password]", "any\n").await;
    browser.press("Continue").await;
    browser.shows(".session strong", "@sso").await
}

#[tokio::test(flavor = "multi_thread")]
async fn people_sign_in_at_the_provider_and_get_the_roles_of_their_groups() {
    let (mut provider, cloud) = Provider::with_cloud().await;
    cloud
        .create(path::NETWORKS, json!({"name": "production"}))
        .await
        .succeeds()
        .await;
    grant(&cloud, json!({"group": "noc"}), "viewer").await;
    let browser = Browser::start(&cloud.server.url).await;
    let first = sign_in(&browser, "one+noc").await;
    browser.shows("#list", "production").await;
    grant(&cloud, json!({"subject": first}), "admin").await;
    refused(
        cloud
            .admin
            .post("/admin/v1/tokens", &json!({"subject": first}))
            .await,
        Reason::InvalidValue,
    );

    provider.stop().await;
    browser.open("/ui").await;
    browser.shows(".session", "admin, viewer").await;
    browser.press("Sign out").await;
    browser.shows("label", "API token").await;

    // The second person has the first one's name, and must get none of its roles.
    provider.start_with_new_key().await;
    assert_ne!(sign_in(&browser, "two").await, first);
    browser.shows(".session", "no role").await;
    browser.press("Sign out").await;
    browser.shows("label", "API token").await;
    provider.start_with_new_key().await;
    assert_eq!(sign_in(&browser, "one+noc").await, first);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_providers_tokens_work_through_its_outage_and_a_new_key() {
    let (mut provider, cloud) = Provider::with_cloud().await;
    grant(&cloud, json!({"group": "robots"}), "viewer").await;
    let folder = format!("/admin/v1/folders/{}", cloud.folder);
    let read = async |token: &str| cloud.admin.with_token(token).get::<Value>(&folder).await;
    let token = provider.token("trunkline").await;
    read(&token).await.unwrap();
    let for_another = provider.token("another-service").await;
    assert!(
        refused(read(&for_another).await, Reason::Unauthenticated)
            .message
            .contains("audience")
    );
    let (signed, _) = token.rsplit_once('.').unwrap();
    let (_, other_signature) = for_another.rsplit_once('.').unwrap();
    let (_, claims) = signed.split_once('.').unwrap();
    // This header is {"alg":"none"}.
    for forged in [
        format!("{signed}.{other_signature}"),
        format!("eyJhbGciOiJub25lIn0.{claims}."),
    ] {
        refused(read(&forged).await, Reason::Unauthenticated);
    }

    provider.stop().await;
    read(&token).await.unwrap();
    read(&cloud.accounts.tenants[0].token).await.unwrap();
    provider.start_with_new_key().await;
    read(&provider.token("trunkline").await).await.unwrap();
    refused(read(&token).await, Reason::Unauthenticated);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_callback_that_this_browser_did_not_ask_for_opens_no_session() {
    let (_provider, cloud) = Provider::with_cloud().await;
    let site = &cloud.server.url;
    let begun = http()
        .get(format!("{site}/ui/sign-in/provider"))
        .send()
        .await
        .unwrap();
    assert!(
        begun.headers()["Location"]
            .to_str()
            .unwrap()
            .contains("code_challenge_method=S256")
    );
    let cookie = begun.headers()["Set-Cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    for cookie in ["", "trunkline_sign_in=forged", cookie] {
        let callback = http().get(format!(
            "{site}/ui/sign-in/callback?code=theirs&state=theirs"
        ));
        let reply = callback.header("Cookie", cookie).send().await.unwrap();
        assert_eq!(
            (reply.status().as_u16(), reply.headers().get("Set-Cookie")),
            (401, None)
        );
    }
}
