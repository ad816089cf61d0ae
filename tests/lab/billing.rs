//! Tests egress and outages on real routers.

use std::time::Duration;

use serde_json::Value;
use trunkline_client::Method;
use trunkline_domain::{Time, billing::Month, now};
use trunkline_tests::{lab::eventually, until};
use trunkline_wire::billing::{OutageList, Statement};

use crate::site::{Link, Site};

const PACKETS: u32 = 2000;
/// An IP packet with 8,000 bytes of ping.
const PACKET_BYTES: u32 = 8028;

#[tokio::test(flavor = "multi_thread")]
async fn a_known_volume_is_metered_within_a_percent_and_a_cut_is_one_outage() {
    let site = Site::start("600s").await;
    let cloud = &*site.cloud;
    let prices = cloud
        .admin
        .request(Method::PUT, "/billing/v1/prices/2020-01");
    prices
        .bytes("{currency: EUR, per_gib: {egress.private: 1}}")
        .send::<Value>()
        .await
        .unwrap();
    let Link {
        connection,
        instance,
        customer,
        ..
    } = site.single_port_link(cloud, "key", "10.128.0.10").await;
    // A new session may drop once, which monapp would rightly report as an outage.
    customer.established().await;
    customer.reaches("10.128.0.10").await;
    let _monapp = site.monapp(2).await;
    let statement = format!(
        "/billing/v1/folders/{}/statements/{}",
        cloud.folder,
        Month::of(now())
    );
    let metered = async || {
        let lines = cloud
            .tenant
            .get::<Statement>(&statement)
            .await
            .unwrap()
            .lines;
        let gib = lines
            .iter()
            .find(|line| line.kind == "EGRESS")?
            .quantity
            .parse::<f64>()
            .unwrap();
        Some(gib * f64::from(1 << 30))
    };
    let before = until("metering has begun", metered).await;

    // The answers are the egress, so only those that arrive are counted.
    let ping = format!("ping -q -c {PACKETS} -s 8000 -i 0.005 -I 192.168.1.1 10.128.0.10");
    let output = customer.node.run(&ping).await;
    let before_count = output.split(" received").next().unwrap();
    let answers: u32 = before_count.rsplit(' ').next().unwrap().parse().unwrap();
    assert!(answers > PACKETS / 2, "{output}");
    // A reading's bytes are booked before the next reading is taken.
    for _ in 0..3 {
        let sent_at = Some(now());
        cloud
            .health(&connection, |health| health.read_at > sent_at)
            .await;
    }
    let share = (metered().await.unwrap() - before) / f64::from(answers * PACKET_BYTES);
    println!("The metered bytes are {share:.4} times the bytes of the packets.");
    assert!((1.0..1.01).contains(&share), "{share}");

    let outages = async || {
        cloud
            .tenant
            .list::<OutageList>(&format!("{instance}/outages"))
            .await
            .unwrap()
    };
    let before_cut = outages().await;
    assert!(before_cut.is_empty(), "{before_cut:?}");
    let cut_at = now();
    site.lab.panel.run("ip link set dev port1 down").await;
    eventually("the outage is on record", async || {
        !outages().await.is_empty()
    })
    .await;
    let mended_at = now();
    site.lab.panel.run("ip link set dev port1 up").await;
    let ended = until("it has ended", async || outages().await.last()?.end_time).await;
    let [outage] = &outages().await[..] else {
        panic!("{:?}", outages().await)
    };
    let started: Time = outage.start_time.unwrap();
    // A sample bears the time at which it began.
    assert!(
        cut_at - Duration::from_secs(1) < started && started < mended_at && mended_at < ended,
        "{outage:?}"
    );
}
