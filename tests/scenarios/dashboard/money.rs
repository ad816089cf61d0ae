//! Tests the editor for prices, an order's cost, the printed statement and the timeline of outages.

use serde_json::json;
use trunkline_tests::Browser;

use super::Visitor;
use crate::billing::{availability::watched_link, used_in_march};

#[tokio::test(flavor = "multi_thread")]
async fn an_admin_edits_prices_and_prints_the_statement() {
    let cloud = crate::billing::manual_metering().start().await;
    used_in_march(&cloud).await;
    let browser = Browser::signed_in(&cloud.server.url, &cloud.accounts.tokens.admin).await;
    browser
        .open(&format!(
            "/ui/billing?month=2020-03&folder={}",
            cloud.organization
        ))
        .await;
    browser.press("Edit the prices").await;
    let list = "currency: EUR\nper_month:\n  port.10GBASE-LR: 1.850,00\n  capacity.1G: 31\n  connection.private: 0\n";
    browser.fill("textarea", list).await;
    browser.click("#send").await;
    browser
        .shows("[role=alert]", "Line 3: \"1.850,00\" is not a price")
        .await;
    assert_eq!(
        browser
            .script("return document.querySelector('textarea').value")
            .await,
        list
    );
    let unknown_keys: String = (0..201).map(|number| format!("k{number}: 1\n")).collect();
    let paste = format!("document.querySelector('textarea').value = {unknown_keys:?}");
    browser.script(&paste).await;
    browser.click("#send").await;
    browser.shows("main", "The list stops at 200 errors").await;
    browser
        .fill("textarea", &list.replace("1.850,00", "1850.00"))
        .await;
    browser.click("#send").await;
    browser.shows("#prices", "1850.00 EUR a month").await;

    browser
        .open(&format!(
            "/ui/forms/contract?month=2020-03&organizationId={}",
            cloud.organization
        ))
        .await;
    browser
        .fill(
            "textarea",
            "per_month: {port.10GBASE-LR: 1000}\nbilled_to: carrier\n",
        )
        .await;
    browser.click("#send").await;
    browser.shows(".error", "2020-03 is complete").await;
    browser.press("Also change months that are complete").await;
    browser.click("#send").await;
    browser.shows("tfoot", "1031.00 EUR").await;
    browser.shows("#costs", "1031.00 EUR").await;
    assert_eq!(browser.accessibility_violations().await, json!([]));
    browser.emulate(800, "print").await;
    let printed = browser.shows("body", "The partner carrier is billed").await;
    assert!(
        !printed.contains("Price list") && !printed.contains("Sign out"),
        "{printed}"
    );

    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    support
        .get("/ui/billing/all?month=2020-03")
        .await
        .says(&["tenant-a carrier Complete 1031.00 EUR"]);
    let order = [
        ("folderId", &*cloud.folder),
        ("pointOfPresenceId", "ams-1"),
        ("capacity", "CAPACITY_1_GBPS"),
        ("joint", "single"),
        (
            "singlePortDirectJoint.transceiverType",
            "TRANSCEIVER_TYPE_10GBASE_LR",
        ),
        ("preview", "yes"),
    ];
    support
        .post("/ui/forms/trunk", &order)
        .await
        .says(&["It would cost 1031.00 EUR a month"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_timeline_shows_an_outage_with_its_cause() {
    let (cloud, _monapp, [_, _, instance]) = watched_link().await;
    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let page = format!("/ui/resources/{}", instance.id);
    tenant
        .get(&page)
        .await
        .says(&["100% this month", "No outage is on record"]);
    cloud
        .set_faults("ams-edge-1", json!({"gatewayBgpState": "Idle"}))
        .await;
    tenant
        .once_it_says(&page, "still lasts")
        .await
        .says(&["The operator's fault"]);
}
