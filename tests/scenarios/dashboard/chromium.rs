//! Tests what people do with the dashboard, in real Chromium.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{Browser, TestCloud, path};

use super::MARKUP;

const TAB: char = '\u{e004}';
const ENTER: char = '\u{e007}';

#[tokio::test(flavor = "multi_thread")]
async fn a_tenant_signs_in_and_watches_an_operation_finish_without_a_reload() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let order = cloud.order_connection(&trunk, 100).await;

    let browser = Browser::start(&cloud.server.url).await;
    browser.open(&format!("/ui/operations/{}", order.id)).await;
    browser.fill("#token", "tl_wrong\n").await;
    browser.shows("[role=alert]", "This token is unknown").await;
    browser.errors().await;
    browser
        .fill("#token", &format!("{}\n", cloud.accounts.tenants[0].token))
        .await;
    browser
        .shows(
            "#why",
            "It waits for version 2 on ams-1-a: the cluster is paused.",
        )
        .await;
    browser.shows(".timeline .pending", "finish").await;
    browser.shows("#facts", "hand-off VLAN 1000").await;
    browser.shows("#liveness", "Live").await;
    browser.click("[data-key=allocate_vlan] summary").await;
    browser.script("window.loadedOnce = true").await;

    cloud.cluster_command("clusters/ams-1-a:resume").await;
    browser.shows("#state", "Succeeded").await;
    browser.shows(".timeline .done", "finish").await;
    let kept = "return [window.loadedOnce, document.querySelector('[data-key=allocate_vlan] details').open, document.cookie]";
    assert_eq!(browser.script(kept).await, json!([true, true, ""]));
    assert_eq!(browser.errors().await, [""; 0]);

    browser.press("Sign out").await;
    browser.shows("label", "API token").await;
    browser.open("/ui").await;
    browser.shows("label", "API token").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn support_finds_a_stuck_operation_from_the_home_page_reads_its_cause_and_cancels_it() {
    let cloud = TestCloud::builder()
        .cluster(|cluster| cluster["on_reject"] = "hold".into())
        .start()
        .await;
    let trunk = cloud.active_trunk("ams-1").await;
    let other = cloud.active_trunk("fra-1").await;
    let browser = Browser::signed_in(&cloud.server.url, &cloud.accounts.tokens.support).await;
    browser.shows("#attention", "All is well").await;

    cloud
        .set_faults("ams-edge-1", json!({"rejectContaining": "4200100100"}))
        .await;
    let order = cloud.order_connection(&trunk, 100).await;
    browser.shows("#attention .badge", "Held").await;
    browser.press("Create private connection").await;
    browser
        .shows(
            "#why",
            "ams-edge-1 refuses it, so it is held. The agent keeps trying",
        )
        .await;
    browser.shows("#why pre", "matches its fault").await;
    browser.shows("#config ins", "4200100100").await;
    browser.press("Cancel").await;
    browser.confirm().await;
    browser.shows("#state", "Cancelled").await;
    browser
        .shows("#why", "support cancelled this operation.")
        .await;
    order.fails_with(Reason::Cancelled).await;

    // Operations can also be cancelled in bulk. A tick stays with its operation while newer
    // operations push that one down the list.
    cloud.cluster_command("clusters/fra-1-a:pause").await;
    let ticked = cloud.order_connection(&other, 101).await;
    browser.open("/ui/operations?state=attention").await;
    browser.click(&format!("[value={}]", ticked.id)).await;
    let spared = cloud.order_connection(&other, 102).await;
    browser
        .shows(&format!("[data-key={}]", spared.id), "Blocked")
        .await;
    browser.press("Cancel ticked").await;
    browser.confirm().await;
    browser
        .shows("h1", "Began to cancel 1 of 1 operation")
        .await;
    cloud.cluster_command("clusters/fra-1-a:resume").await;
    ticked.fails_with(Reason::Cancelled).await;
    spared.succeeds().await;
    assert_eq!(browser.errors().await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn support_orders_a_trunk_by_form_and_markup_in_its_description_stays_text() {
    let cloud = TestCloud::start().await;
    let browser = Browser::signed_in(&cloud.server.url, &cloud.accounts.tokens.support).await;
    browser.press("Resources").await;
    browser.press("Order a trunk").await;
    browser
        .click(&format!("option[value={}]", cloud.folder))
        .await;
    browser.fill("[name=name]", "9 lives").await;
    browser.fill("[name=description]", MARKUP).await;
    browser.click("option[value=ams-1]").await;
    browser.click("option[value=CAPACITY_40_GBPS]").await;
    browser.press("LAG").await;
    browser
        .click("[name='lagDirectJoint.transceiverType'] [value=TRANSCEIVER_TYPE_10GBASE_LR]")
        .await;
    browser.fill("[name$=lagSize]", "2\n").await;

    browser
        .shows(".field:has([name=name]) .error", "is not a name")
        .await;
    browser
        .shows(
            ".field:has([name=capacity]) .error",
            "more than the joint's 20000 Mbit/s",
        )
        .await;
    browser.errors().await;
    browser.fill("[name=name]", "office").await;
    browser.click("option[value=CAPACITY_20_GBPS]").await;
    browser.press("Preview").await;
    browser.shows("#preview", "port2").await;
    assert_eq!(
        cloud.tenant.get::<Value>(path::TRUNKS).await.unwrap(),
        json!({})
    );
    browser.click("#send").await;
    browser.shows("#state", "Succeeded").await;
    browser.shows("#input", MARKUP).await;
    let trunks: Value = cloud.tenant.get(path::TRUNKS).await.unwrap();
    assert_eq!(trunks["trunkConnections"][0]["description"], MARKUP);

    let assert_inert = async || {
        // By the time that the page is live, the markup has been shown twice: in the page that the
        // server sent, and in a live update.
        browser.shows("#liveness", "Live").await;
        let script = "return [document.querySelectorAll('main img, main script').length, document.title.includes('owned')]";
        assert_eq!(browser.script(script).await, json!([0, false]));
    };
    assert_inert().await;
    browser.click("#facts a").await;
    assert_eq!(browser.shows("#description", "img").await, MARKUP);
    browser.shows(".path", "ams-access-1 port1, port2").await;
    assert_inert().await;
    browser.open("/ui/resources").await;
    browser.shows("#list", MARKUP).await;
    assert_inert().await;
    assert_eq!(browser.errors().await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_section_fits_a_laptop_and_works_by_keyboard() {
    let cloud = TestCloud::start().await;
    let _monapp = cloud.monapp("one").await;
    let connection = cloud.active_private_connection().await;
    let instance = cloud.active_instance(&[&connection]).await;
    cloud
        .health(&connection, |health| health.traffic.len() > 1)
        .await;
    let browser = Browser::signed_in(&cloud.server.url, &cloud.accounts.tokens.admin).await;
    let sections = [
        "",
        "/operations",
        "/resources",
        "/clusters",
        "/clusters/ams-1-a",
        "/workers",
        "/audit",
        "/billing",
    ];
    let details = [&connection, &instance].map(|resource| format!("/resources/{}", resource.id));
    for page in sections
        .into_iter()
        .chain(details.iter().map(String::as_str))
        .chain(["/forms/public-connection"])
    {
        browser.open(&format!("/ui{page}")).await;
        let script = "return [
            [document.documentElement, ...document.querySelectorAll('.card')].filter(it => it.scrollWidth > it.clientWidth),
            [...document.querySelectorAll('input:not([type=hidden]), select, textarea')].filter(it => !it.labels.length && !it.ariaLabel),
        ].flat().map(it => it.outerHTML.slice(0, 80))";
        assert_eq!(
            browser.script(script).await,
            json!([]),
            "too wide, or without a label, on {page}"
        );
    }

    browser.open("/ui/operations").await;
    browser.key(TAB).await;
    browser.shows(":focus", "Skip to the content").await;
    browser.key('/').await;
    // A live update may come at any moment, and must leave the focus where it is.
    let update = "const main = document.querySelector('main');
        for (const html of [main.innerHTML.trim(), ` ${main.innerHTML}`]) {
            morph(main, Object.assign(document.createElement('template'), {innerHTML: html}).content);
        }
        return document.activeElement.name";
    assert_eq!(browser.script(update).await, "q");
    for key in ['z', 'z', ENTER] {
        browser.key(key).await;
    }
    browser.shows("main", "No operation matches").await;

    let background = async || {
        browser
            .script("return getComputedStyle(document.body).backgroundColor")
            .await
    };
    let light = background().await;
    browser.press("Theme").await;
    browser.open("/ui").await;
    assert_ne!(background().await, light);
    assert_eq!(browser.errors().await, [""; 0]);
}
