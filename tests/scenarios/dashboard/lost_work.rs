//! Tests, mostly in Chromium, that nothing typed or ticked is lost, and that a page knows when it is
//! not live.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{Browser, Relay, TestCloud};

use super::Visitor;

const ROUTES: &str = "[name=ipv4StaticRoutes]";

async fn value_of(browser: &Browser, selector: &str) -> Value {
    browser
        .script(&format!(
            "return document.querySelector({selector:?}).value"
        ))
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_form_comes_back_after_its_session_has_ended_and_after_its_order_has_failed() {
    const KEY: &str = "[name$=peerBgpMd5Key]";
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let token = &cloud.accounts.tenants[0].token;
    let browser = Browser::signed_in(&cloud.server.url, token).await;
    browser
        .open(&format!(
            "/ui/forms/private-connection?trunkConnectionId={}",
            trunk.id
        ))
        .await;
    let typed = [
        ("[name=name]", "office"),
        ("[name='ipv4Peering.peeringSubnet']", "10.9.0.0/30"),
        ("[name='ipv4Peering.cloudIp']", "10.9.0.1"),
        ("[name='ipv4Peering.peerIp']", "10.9.0.2"),
        ("[name$=peerBgpAsn]", "65001"),
        (ROUTES, "10.1.0.0/24\n10.2.0.0/24"),
    ];
    for (selector, text) in typed.into_iter().chain([(KEY, "typed-key")]) {
        browser.fill(selector, text).await;
    }
    let assert_filled_in = async || {
        for (selector, text) in typed {
            assert_eq!(value_of(&browser, selector).await, text);
        }
    };

    cloud
        .database
        .execute("UPDATE sessions SET expires_at = now()")
        .await;
    browser.click("#send").await;
    browser.shows("main", "Your session has ended").await;
    browser.fill("#token", "tl_wrong\n").await;
    browser.shows("[role=alert]", "This token is unknown").await;
    browser.fill("#token", &format!("{token}\n")).await;
    browser
        .shows("main", "This form has not been sent yet")
        .await;
    assert_filled_in().await;
    assert_eq!(value_of(&browser, KEY).await, "typed-key");

    cloud
        .set_faults("ams-edge-1", json!({"rejectContaining": "65001"}))
        .await;
    browser.click("#send").await;
    browser.press("Edit the order and send it again").await;
    browser.shows("[role=alert]", "refused this change").await;
    browser.shows("main", "A key is not kept with a form").await;
    assert_filled_in().await;
    assert!(!cloud.database.dump(&[]).await.contains("typed-key"));

    cloud.set_faults("ams-edge-1", json!({})).await;
    browser.fill(KEY, "typed-key").await;
    browser.click("#send").await;
    browser.shows("#state", "Succeeded").await;
    assert!(
        cloud
            .device("ams-edge-1")
            .config
            .contains("password typed-key")
    );
}

#[tokio::test]
async fn a_form_comes_back_when_no_port_is_free_and_after_a_sign_in_elsewhere() {
    let cloud = TestCloud::builder().ports(1).start().await;
    cloud.active_trunk("ams-1").await;
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    let fields = [
        ("folderId", &*cloud.folder),
        ("name", "office"),
        ("pointOfPresenceId", "ams-1"),
        ("capacity", "CAPACITY_1_GBPS"),
        ("joint", "single"),
        (
            "singlePortDirectJoint.transceiverType",
            "TRANSCEIVER_TYPE_10GBASE_LR",
        ),
    ];
    let without_token = support
        .posting("/ui/forms/trunk", &fields)
        .send()
        .await
        .unwrap();
    let page = super::Page::of(without_token).await;
    assert_eq!((page.status, &*page.input("name")), (403, "office"));

    let operation = support.post("/ui/forms/trunk", &fields).await.location;
    let page = support.once_it_says(&operation, "Edit the order").await;
    let again = page.links().find(|link| link.contains("again=")).unwrap();
    let form = support.get(&again).await;
    form.says(&["free"]);
    assert_eq!(form.input("name"), "office");
    let admin = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    assert_eq!(admin.get(&again).await.input("name"), "");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_tab_does_not_undo_the_first() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let browser = Browser::signed_in(&cloud.server.url, &cloud.accounts.tenants[0].token).await;
    browser
        .open(&format!("/ui/forms/edit-private?id={}", connection.id))
        .await;
    let first = json!({"name": "renamed", "ipv4StaticRoutes": [{"prefix": "10.1.0.0/24"}]});
    cloud
        .update(&connection, first.clone())
        .await
        .succeeds()
        .await;

    browser.fill(ROUTES, "10.2.0.0/24").await;
    browser.click("#send").await;
    browser
        .shows(
            "[role=alert]",
            "Someone has changed this since you opened the form",
        )
        .await;
    browser
        .shows(
            &format!(".field:has({ROUTES})"),
            "has changed this to 10.1.0.0/24",
        )
        .await;
    assert_eq!(
        cloud.get(&connection).await["ipv4StaticRoutes"],
        first["ipv4StaticRoutes"]
    );
    assert_eq!(value_of(&browser, ROUTES).await, "10.2.0.0/24");

    browser.fill(ROUTES, "10.1.0.0/24\n10.2.0.0/24").await;
    browser.click("#send").await;
    browser.shows("#state", "Succeeded").await;
    let stored = cloud.get(&connection).await;
    assert_eq!(stored["name"], "renamed");
    assert_eq!(stored["ipv4StaticRoutes"].as_array().unwrap().len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_live_update_never_drops_a_tick() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let order = cloud.order_connection(&trunk, 100).await;
    let browser = Browser::signed_in(&cloud.server.url, &cloud.accounts.tokens.support).await;
    browser.open("/ui/operations?state=unfinished").await;
    let tick = format!("[value={}]", order.id);
    browser.click(&tick).await;

    order.cancel().await;
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    order.fails_with(Reason::Cancelled).await;
    browser
        .shows("#liveness", "A ticked operation has ended")
        .await;
    assert_eq!(value_of(&browser, "[name=id]:checked").await, *order.id);
    browser.click(&tick).await;
    browser.shows("main", "None right now").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_stops_saying_live_when_the_server_goes_silent() {
    let cloud = TestCloud::start().await;
    let server = cloud.server.url.trim_start_matches("http://");
    let relay = Relay::start(server).await;
    let site = format!("http://{}", relay.address);
    let browser = Browser::signed_in(&site, &cloud.accounts.tokens.support).await;
    browser.shows("#liveness.live", "Live").await;

    let never_answers = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    relay.set_target(&never_answers.local_addr().unwrap().to_string());
    relay.silence_connections();
    browser
        .shows("#liveness", "Not live. The server does not answer.")
        .await;
    relay.set_target(server);
    relay.close_silenced();
    drop(never_answers);
    browser.shows("#liveness.live", "Live").await;
}

#[tokio::test]
async fn a_page_that_does_not_change_still_gets_events() {
    let cloud = TestCloud::start().await;
    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let request = tenant
        .request("GET", "/ui/resources")
        .header("Accept", "text/event-stream");
    let mut stream = request.send().await.unwrap();
    let mut received = String::new();
    while !received.contains("event: unchanged") {
        received += &String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap());
    }
    assert_eq!(received.matches("event: content").count(), 1);
}
