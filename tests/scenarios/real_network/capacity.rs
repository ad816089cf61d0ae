//! Tests the capacity report, with its page and its metrics.

use serde_json::{Value, json};
use trunkline_domain::Time;
use trunkline_tests::{scrape, test_inventory};

use super::{SWITCH, assert_has, devices, mark_broken, start_with};
use crate::dashboard::Visitor;

#[tokio::test]
async fn the_report_says_when_ports_run_out_and_what_each_uplink_has_sold() {
    let mut inventory = test_inventory();
    devices(&mut inventory)[1]["uplink_speed"] = "1600M".into();
    let cloud = start_with(inventory).await;
    cloud.active_lag(3).await;
    let old = cloud.active_trunk("ams-1").await;
    let backdated = json!({"pinned": {"createdAt": "2020-01-01"}});
    cloud.update(&old, backdated).await.succeeds().await;
    mark_broken(&cloud, "port[23-24]").await;

    let report: Value = cloud.netinfra.get("/inventory/v1/capacity").await.unwrap();
    let [amsterdam, frankfurt] = [0, 1].map(|index| &report["ports"][index]);
    assert_eq!(
        ["total", "free", "takenRecently"].map(|key| &amsterdam[key]),
        [24, 18, 3]
    );
    // Three ports in 90 days make 18 ports last for 540.
    let end: Time = amsterdam["runsOutAt"].as_str().unwrap().parse().unwrap();
    assert_eq!((end - trunkline_domain::now()).num_days(), 539);
    assert!(frankfurt["runsOutAt"].is_null());
    let sold =
        |index: usize| ["soldMbps", "speedMbps"].map(|key| report["uplinks"][index][key].clone());
    assert_eq!(
        json!([sold(0), sold(1)]),
        json!([[2000, null], [2000, 1600]])
    );

    let staff = Visitor::new(&cloud, &cloud.accounts.tokens.netinfra).await;
    let page = staff.get("/ui/capacity").await.text();
    assert_has(
        &page,
        &[
            "18 of 24",
            "125%",
            "Oversold",
            "Unknown, since",
            "No recent order",
        ],
    );
    let plan = staff.get(&format!("/ui/devices/{SWITCH}/evacuation")).await;
    assert_has(&plan.text(), &["It stays."]);
    let address = format!("{}/metrics", cloud.server.url);
    let (_, metrics) = scrape(&address, &cloud.accounts.tokens.netinfra).await;
    assert_has(
        &metrics,
        &["trunkline_uplink_sold_ratio{device=\"ams-access-1\"} 1.25"],
    );
}
