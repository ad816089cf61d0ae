//! Holds statements against a plain model, through random months. The model shares no code with billing:
//! it counts seconds, and prices them in whole cents.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;
use trunkline_tests::{ResourceRef, TestCloud, eventually};
use trunkline_workflows::jobs::billing;

use super::{
    activate, happened_at, manual_metering, organization_statement, put_contract, put_prices,
};
use crate::api::new_folder;

const DAY: i64 = 86_400;
/// The first months of 2020, in days.
const MONTHS: [i64; 3] = [31, 29, 31];
const POPS: [&str; 2] = ["ams-1", "fra-1"];
const SKUS: [&str; 4] = [
    "port.10GBASE-LR",
    "capacity.1G",
    "capacity.2G",
    "connection.private",
];

/// Where the price stands in the files, its cents, and whether it is by the hour.
type Price = (&'static str, i64, bool);

/// One month's prices, by SKU and PoP.
#[derive(Default)]
struct Prices {
    recurring: BTreeMap<(&'static str, usize), Price>,
    fees: BTreeMap<&'static str, i64>,
}

struct Link {
    resource: ResourceRef,
    folder: usize,
    pop: usize,
    skus: Vec<&'static str>,
    is_new: bool,
}

/// Seconds since the year began, as `happened_at` takes them.
fn date(second: i64) -> String {
    let mut day = second / DAY;
    let mut month = 0;
    while day >= MONTHS[month] {
        day -= MONTHS[month];
        month += 1;
    }
    format!(
        "{:02}-{:02} {:02}:{:02}:{:02}",
        month + 1,
        day + 1,
        second / 3600 % 24,
        second / 60 % 60,
        second % 60
    )
}

async fn store_random_prices(cloud: &TestCloud, month: usize, random: &mut StdRng) -> Prices {
    let mut prices = Prices::default();
    let mut list = json!({"currency": "EUR"});
    let mut contract = json!({});
    let text = |cents: i64| json!(format!("{}.{:02}", cents / 100, cents % 100));
    for sku in SKUS {
        // Each later place overrides the earlier ones.
        for (place, pops) in [
            ("list", 0..2),
            ("list in Frankfurt", 1..2),
            ("contract", 0..2),
        ] {
            if place != "list" && random.random_bool(0.6) {
                continue;
            }
            let is_hourly = random.random_bool(0.3);
            let cents = random.random_range(1..if is_hourly { 300 } else { 200_000 });
            let file = match place {
                "list" => &mut list,
                "contract" => &mut contract,
                _ => &mut list["points_of_presence"]["fra-1"],
            };
            file[if is_hourly { "per_hour" } else { "per_month" }][sku] = text(cents);
            prices
                .recurring
                .extend(pops.map(|pop| ((sku, pop), (place, cents, is_hourly))));
        }
        prices.fees.insert(sku, random.random_range(0..50_000));
        list["once"][sku] = text(prices.fees[sku]);
    }
    let month = format!("2020-{:02}?reprice=true", month + 1);
    put_prices(cloud, &month, &list.to_string()).await.unwrap();
    put_contract(cloud, &month, &contract.to_string())
        .await
        .unwrap();
    prices
}

async fn random_months(seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let mut cloud = manual_metering().start().await;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 30}))
        .await;
    let folders = [cloud.folder.clone(), new_folder(&cloud, "other").await];
    cloud
        .token_with("tenant-a", "editor", json!({"folderId": folders[1]}))
        .await;
    let mut prices = Vec::new();
    for month in 0..MONTHS.len() {
        prices.push(store_random_prices(&cloud, month, &mut random).await);
    }

    // The first two links are the trunks, one in each PoP.
    let mut links: Vec<Link> = Vec::new();
    let mut seconds = BTreeMap::<_, i64>::new();
    let mut cents = [0; MONTHS.len()];
    let mut now = random.random_range(0..DAY);
    for step in 0..22 {
        let index = random.random_range(0..links.len().max(1));
        let new_link = |resource, pop, skus: &[_]| Link {
            resource,
            folder: 0,
            pop,
            skus: skus.to_vec(),
            is_new: true,
        };
        match random.random_range(0..5) {
            _ if links.len() < POPS.len() => {
                let trunk = cloud.active_trunk(POPS[links.len()]).await;
                activate(&cloud, &trunk).await;
                links.push(new_link(trunk, step, &SKUS[..2]));
            }
            0 => {
                links[index].folder ^= 1;
                let destination = json!({"destinationFolderId": folders[links[index].folder]});
                cloud
                    .post_verb(&links[index].resource, "move", destination)
                    .await
                    .succeeds()
                    .await;
            }
            1 | 2 if index < 2 => {
                let gbps = if links[index].skus[1] == SKUS[1] {
                    2
                } else {
                    1
                };
                links[index].skus[1] = SKUS[gbps];
                let resize = json!({"capacity": format!("{gbps}G")});
                let order = cloud
                    .support
                    .patch(&links[index].resource.to_string(), &resize)
                    .await
                    .unwrap();
                cloud.support.finish(order).await.unwrap();
            }
            1 => {
                links[index].pop ^= 1;
                let trunk = json!({"trunkConnectionId": links[links[index].pop].resource.id});
                cloud
                    .update(&links[index].resource, trunk)
                    .await
                    .succeeds()
                    .await;
            }
            2 => drop(
                cloud
                    .delete(&links.remove(index).resource)
                    .await
                    .succeeds()
                    .await,
            ),
            _ => {
                let connection = cloud
                    .active_connection(&links[index % 2].resource, 100 + step as u16)
                    .await;
                links.push(new_link(connection, index % 2, &SKUS[3..]));
            }
        }
        happened_at(&cloud, &date(now)).await;

        let until = now + random.random_range(1..4 * DAY);
        let mut month_start = 0;
        for (month, days) in MONTHS.into_iter().enumerate() {
            let length = until.min(month_start + days * DAY) - now.max(month_start);
            month_start += days * DAY;
            for link in links.iter_mut().filter(|_| length > 0) {
                for sku in &link.skus {
                    let price = prices[month].recurring[&(*sku, link.pop)];
                    *seconds
                        .entry((month, link.resource.id.clone(), link.folder, *sku, price))
                        .or_default() += length;
                    cents[month] += if link.is_new {
                        prices[month].fees[sku]
                    } else {
                        0
                    };
                }
                link.is_new = false;
            }
        }
        now = until;
    }
    for link in links.iter().rev() {
        cloud.delete(&link.resource).await.succeeds().await;
    }
    happened_at(&cloud, &date(now)).await;
    // Each server starts to meter at once, and is stopped in the middle of that.
    for _ in 0..3 {
        cloud.restart(|_| {}).await;
    }
    eventually("all is metered", async || {
        billing::meter(&cloud.engine().store).await.unwrap();
        cloud.database.count("spans").await == 0
    })
    .await;

    for ((month, .., (_, price, is_hourly)), seconds) in seconds {
        let period = if is_hourly { 3600 } else { MONTHS[month] * DAY };
        cents[month] += (2 * price * seconds + period) / (2 * period);
    }
    assert!(
        cents[0] > 0 && cents[1] > 0,
        "seed {seed} covers too little"
    );
    for (month, cents) in cents.into_iter().enumerate() {
        let statement = organization_statement(&cloud, &format!("2020-{:02}", month + 1)).await;
        assert_eq!(
            statement.total,
            format!("{}.{:02}", cents / 100, cents % 100),
            "seed {seed}: {statement:#?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn statements_agree_to_the_cent_with_a_plain_model() {
    for seed in 0..3 {
        random_months(seed).await;
    }
}
