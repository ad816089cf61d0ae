//! Tests monthly prices, fees, contracts and an order's cost.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, connection_body, path, refused};

use super::{
    activate, happened_at, manual_metering, meter_and_list, organization_statement, put_contract,
    put_prices, used_in_march,
};
use crate::api::{faults_of, with};

const EXAMPLE: &str = include_str!("../../../docs/example-prices.yaml");

/// Returns each line as its SKU, kind and amount, and then the total.
async fn amounts(cloud: &TestCloud, month: &str) -> Vec<String> {
    let statement = organization_statement(cloud, month).await;
    let lines = statement
        .lines
        .iter()
        .map(|line| format!("{} {} {}", line.sku, line.kind, line.amount));
    lines
        .chain([format!("{} {}", statement.total, statement.currency)])
        .collect()
}

#[tokio::test]
async fn a_whole_month_costs_its_price_and_the_fee_comes_once() {
    let cloud = manual_metering().start().await;
    let list = "{currency: EUR, per_month: {port.10GBASE-LR: 250, capacity.1G: 0}, once: {port.10GBASE-LR: 99}}";
    put_prices(&cloud, "2020-01", list).await.unwrap();
    let trunk = cloud.active_trunk("ams-1").await;
    activate(&cloud, &trunk).await;
    happened_at(&cloud, "02-01 00:00").await;
    cloud.delete(&trunk).await.succeeds().await;
    happened_at(&cloud, "04-01 00:00").await;
    meter_and_list(&cloud, &cloud.folder, "2020-02").await;
    let [capacity, port] = ["capacity.1G MONTHLY 0.00", "port.10GBASE-LR MONTHLY 250.00"];
    assert_eq!(
        amounts(&cloud, "2020-02").await,
        [capacity, port, "port.10GBASE-LR ONCE 99.00", "349.00 EUR"]
    );
    assert_eq!(
        amounts(&cloud, "2020-03").await,
        [capacity, port, "250.00 EUR"]
    );
    // A fee that is added later would change February.
    let more = list.replace("once: {", "once: {capacity.1G: 1, ");
    refused(
        put_prices(&cloud, "2020-01", &more).await,
        Reason::MonthClosed,
    );
}

#[tokio::test]
async fn an_imported_trunk_pays_no_set_up_fee() {
    let cloud = manual_metering().start().await;
    used_in_march(&cloud).await;
    cloud
        .database
        .execute("UPDATE activations SET reason = 'IMPORTED'")
        .await;
    put_prices(
        &cloud,
        "2020-01",
        "{currency: EUR, once: {port.10GBASE-LR: 99, connection.private: 9}}",
    )
    .await
    .unwrap();
    assert!(!amounts(&cloud, "2020-03").await.concat().contains("ONCE"));
}

#[tokio::test]
async fn a_contract_comes_before_the_list_and_only_its_parties_read_it() {
    let cloud = manual_metering().start().await;
    used_in_march(&cloud).await;
    let list = "{currency: EUR, per_month: {port.10GBASE-LR: 250, capacity.1G: 50, connection.private: 5},
                 points_of_presence: {ams-1: {per_month: {port.10GBASE-LR: 300, capacity.1G: 60}}}}";
    put_prices(&cloud, "2020-01", list).await.unwrap();
    let contract =
        "{per_month: {port.10GBASE-LR: 200}, minimum_term_months: 12, billed_to: carrier}";
    refused(
        put_contract(&cloud, "2020-02", contract).await,
        Reason::MonthClosed,
    );
    refused(
        put_contract(&cloud, "2019-06", contract).await,
        Reason::MonthClosed,
    );
    put_contract(&cloud, "2020-02?reprice=true", contract)
        .await
        .unwrap();
    let expected = [
        "capacity.1G MONTHLY 60.00",
        "capacity.1G REST_OF_TERM 660.00",
        "port.10GBASE-LR MONTHLY 200.00",
        "port.10GBASE-LR REST_OF_TERM 2200.00",
        "connection.private MONTHLY 5.00",
        "3125.00 EUR",
    ];
    assert_eq!(amounts(&cloud, "2020-03").await, expected);
    assert_eq!(
        organization_statement(&cloud, "2020-03").await.billed_to,
        "carrier"
    );

    let path = format!(
        "/billing/v1/organizations/{}/prices/2020-03",
        cloud.organization
    );
    let viewer = cloud
        .client_with(
            "finance",
            "viewer",
            json!({"organizationId": cloud.organization}),
        )
        .await;
    assert_eq!(
        viewer.get::<Value>(&path).await.unwrap()["since"],
        "2020-02"
    );
    refused(cloud.stranger.get(&path).await, Reason::NotFound);

    assert_eq!(
        viewer.get::<Value>(&path).await.unwrap()["contract"]["currency"],
        "EUR"
    );

    // No amount in euros may pass for one in dollars.
    put_contract(
        &cloud,
        "2020-03?reprice=true",
        "{currency: USD, per_month: {port.10GBASE-LR: 220}}",
    )
    .await
    .unwrap();
    let statement = organization_statement(&cloud, "2020-03").await;
    assert_eq!((&*statement.total, statement.unpriced_skus.len()), ("", 2));
}

#[tokio::test]
async fn a_preview_shows_what_the_order_will_cost() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let preview = async |collection: &str, body: Value| {
        let body = with(body, json!({"folderId": cloud.folder}));
        cloud
            .support
            .post::<Value>(&format!("{collection}?validateOnly=true"), &body)
            .await
            .unwrap()["cost"]
            .take()
    };
    assert_eq!(
        preview(path::TRUNKS, cloud.trunk_body("ams-1")).await,
        Value::Null
    );
    put_prices(&cloud, "2020-01", EXAMPLE).await.unwrap();
    let [amsterdam, frankfurt] = [
        preview(path::TRUNKS, cloud.trunk_body("ams-1")).await,
        preview(path::TRUNKS, cloud.trunk_body("fra-1")).await,
    ];
    assert_eq!(
        [
            &amsterdam["perMonth"],
            &frankfurt["perMonth"],
            &frankfurt["once"]
        ],
        ["1530.00", "1680.00", "500.00"]
    );
    let connection = preview(path::PRIVATE, connection_body(&trunk, 100)).await;
    assert_eq!(
        connection["prices"][1],
        json!({"sku": "egress.private", "quantity": "1", "price": "0.02", "per": "GIB"})
    );
    let unpriced = preview(
        path::TRUNKS,
        with(cloud.trunk_body("ams-1"), json!({"capacity": "3G"})),
    )
    .await;
    assert_eq!(
        (unpriced.get("perMonth"), &unpriced["unpricedSkus"]),
        (None, &json!(["capacity.3G"]))
    );
}

#[tokio::test]
async fn a_price_as_people_type_it_is_read_rightly_or_refused_with_its_cause() {
    let cloud = TestCloud::start().await;
    for (prices, cause) in [
        (
            "per_month:\n  capacity.1G: 1,85",
            "no sign, comma or exponent",
        ),
        (
            "per_month:\n  capacity.1G: 1.850,00",
            "no sign, comma or exponent",
        ),
        ("per_month:\n  capacity.1G: 1 850", "is not a price"),
        ("per_month:\n  capacity.1G: 1.850", "may separate thousands"),
        ("per_month: {capacity.1G: 1,85}", "no comma"),
        (
            "per_month: {capacity.1G: 1}\nper_hour: {capacity.1G: 1}",
            "Keep one",
        ),
        ("per_month: {egress.private: 1}", "under per_gib"),
        (
            "points_of_presence: {ams1: {once: {capacity.1G: 1}}}",
            "is not a PoP",
        ),
        (
            "service_levels: {SITE: {target: '99,9'}}",
            "is not a percentage",
        ),
        (
            "service_levels: {site: {target: 99.9}}",
            "Use one of: SINGLE",
        ),
    ] {
        let error = put_prices(&cloud, "2099-01", &format!("currency: EUR\n{prices}\n"))
            .await
            .unwrap_err();
        assert!(format!("{error:?}").contains(cause), "{prices}: {error:?}");
    }
    assert_eq!(
        faults_of(put_contract(&cloud, "2099-01", "billed_to: nobody").await),
        ["billed_to UNKNOWN_REFERENCE"]
    );
}
