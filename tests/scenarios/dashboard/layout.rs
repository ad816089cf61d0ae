//! Opens every kind of page in Chromium, and checks it with axe-core, by keyboard and on a phone.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_tests::{Browser, TestCloud, path};

use super::{Visitor, access::crawl};
use crate::{api::with, billing};

const TAB: char = '\u{e004}';
const PHONE_WIDTH: u32 = 390;

/// Lists what reaches past the window, and each box that scrolls sideways.
const TOO_WIDE: &str = "
    const root = document.documentElement;
    return [root, ...document.querySelectorAll('.card, .callout')]
        .filter(it => it.scrollWidth > it.clientWidth)
        .map(it => `too wide: ${it.outerHTML.slice(0, 80)}`)";

/// Notes every visible control, and crosses each off when it gets the focus. A group of radio
/// buttons is one stop for the Tab key.
const WATCH_FOCUS: &str = "
    const controls = document.querySelectorAll('a[href], button, input, select, textarea, summary');
    window.unreached = new Set([...controls].filter(it =>
        it.checkVisibility() && !it.disabled && (it.type !== 'radio' || it.checked)));
    unreached.delete(document.activeElement);
    addEventListener('focusin', ({target}) => unreached.delete(target));
    return unreached.size";

/// Fills an installation with long names, a bill, and one trouble of each kind.
async fn troubled_cloud() -> TestCloud {
    let panel =
        json!([{"name": "PP-1", "rack": "R14", "device": "ams-access-1", "ports": "port[1-24]"}]);
    let cloud = billing::manual_metering()
        .with(|builder| builder.inventory["points_of_presence"][0]["patch_panels"] = panel)
        .start()
        .await;
    let name = json!({"name": "a-name-that-is-as-long-as-any-that-a-tenant-would-care-to-type"});
    let trunk = cloud
        .create(path::TRUNKS, with(cloud.trunk_body("ams-1"), name))
        .await
        .succeeds()
        .await;
    billing::activate(&cloud, &trunk).await;
    billing::happened_at(&cloud, "12-31 20:00").await;
    let prices = cloud
        .admin
        .request(Method::PUT, "/billing/v1/prices/2020-01");
    let prices = prices.bytes("{currency: EUR, per_hour: {capacity.1G: 1, port.10GBASE-LR: 2}}");
    prices.send_for_bytes().await.unwrap();
    let connection = cloud.active_connection(&trunk, 42).await;
    cloud.active_instance(&[&connection]).await;
    let deleted = cloud.active_connection(&trunk, 43).await;
    cloud.delete(&deleted).await.succeeds().await;
    cloud.planned_maintenance("ams-1-a", &[]).await;
    cloud
        .set_faults("ams-edge-1", json!({"rejectContaining": "4200100044"}))
        .await;
    cloud.order_connection(&trunk, 44).await.ends().await;
    cloud
        .set_faults("fra-edge-1", json!({"unreachable": true}))
        .await;
    let mark = json!({"names": ["port1"], "mark": "BROKEN", "note": "CRC errors."});
    cloud
        .support
        .post::<Value>("/inventory/v1/devices/ams-access-1:markPorts", &mark)
        .await
        .unwrap();
    cloud
}

/// Returns one address for each kind of page that links lead to.
async fn kinds_of_page(visitor: &Visitor) -> Vec<String> {
    let mut by_kind = BTreeMap::new();
    for (address, page) in crawl(visitor).await {
        let path = address.split(['?', '#']).next().unwrap();
        // An id counts only by its first letters, which tell its kind.
        let segments = path
            .split('/')
            .map(|part| if part.len() == 20 { &part[..3] } else { part });
        let kind: String = segments.collect::<String>().replace(char::is_numeric, "");
        // The longest page of a kind has the most to go wrong.
        let longest = by_kind.entry(kind).or_insert((0, String::new()));
        if page.html.contains("<main") && page.html.len() > longest.0 {
            *longest = (page.html.len(), address);
        }
    }
    by_kind
        .into_values()
        .map(|(_, address)| address)
        .filter(|address| !address.is_empty())
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_page_passes_axe_works_by_keyboard_and_fits_a_phone() {
    let cloud = troubled_cloud().await;
    let token = &cloud.accounts.tokens.admin;
    let monapp = cloud.monapp("one").await;
    let admin = Visitor::new(&cloud, token).await;
    admin
        .once_it_says("/ui/resources?kind=private_connection", "Active Up")
        .await;
    let mut addresses = kinds_of_page(&admin).await;
    assert!(addresses.len() > 35, "{addresses:?}");
    trunkline_workflows::jobs::billing::meter(&cloud.engine().store)
        .await
        .unwrap();
    let statement = format!("/ui/billing?month=2020-12&folder={}", cloud.folder);
    admin.get(&statement).await.says(&["Total 12.00 EUR"]);
    addresses.extend(
        [
            &statement,
            "/ui/search?find=ams-1",
            "/ui/nowhere",
            "/ui/sign-in",
        ]
        .map(str::to_owned),
    );

    let browser = Browser::signed_in(&cloud.server.url, token).await;
    let mut findings = BTreeMap::new();
    for (index, address) in addresses.iter().enumerate() {
        browser.emulate(1280, "screen").await;
        browser.open(address).await;
        // The pages share their colours, so each is checked in only one of the two themes.
        let theme = ["light", "dark"][index % 2];
        browser
            .script(&format!(
                "document.documentElement.dataset.theme = '{theme}'"
            ))
            .await;
        let mut found = vec![
            browser.accessibility_violations().await,
            browser.script(TOO_WIDE).await,
        ];
        let controls = browser.script(WATCH_FOCUS).await.as_u64().unwrap() as usize;
        // A date and time takes several presses, and so does leaving the page at its end.
        browser.repeat_key(TAB, controls + 40).await;
        let unreached = "return [...unreached].filter(it => it.isConnected).map(it => `unreached: ${it.outerHTML}`)";
        found.push(browser.script(unreached).await);
        browser.emulate(PHONE_WIDTH, "screen").await;
        browser
            .script("document.querySelectorAll('details').forEach(it => it.open = true)")
            .await;
        found.push(browser.script(TOO_WIDE).await);
        found.retain(|list| *list != json!([]));
        findings.extend((!found.is_empty()).then_some((address, found)));
    }
    assert!(findings.is_empty(), "{:#}", json!(findings));
    drop(monapp);
    cloud.set_faults("fra-edge-1", json!({})).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_letter_is_printed_whole() {
    let panel =
        json!([{"name": "PP-1", "rack": "R14", "device": "ams-access-1", "ports": "port[1-24]"}]);
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory["points_of_presence"][0]["patch_panels"] = panel)
        .start()
        .await;
    let lag = cloud.active_lag(10).await;
    let browser = Browser::signed_in(&cloud.server.url, &cloud.accounts.tenants[0].token).await;
    browser
        .open(&format!("/ui/resources/{}/letter", lag.id))
        .await;
    // This is the width of an A4 sheet inside its margins.
    browser.emulate(680, "print").await;
    let clipped = "
        const letter = document.querySelector('.letter');
        const boxes = [letter, letter.parentElement];
        return [boxes.map(it => getComputedStyle(it).overflow), letter.scrollWidth > letter.clientWidth,
                document.body.innerText.trim() === letter.innerText.trim()]";
    assert_eq!(
        browser.script(clipped).await,
        json!([["visible", "visible"], false, true])
    );
}
