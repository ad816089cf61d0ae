//! Tests a folder's monthly statement, and the price lists.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, refused, scrape};
use trunkline_wire::billing::Statement;

use super::{activate, happened_at, manual_metering, meter_and_list, put_prices};

/// A list in the form of release 0.1.0 must give the statements that it gave then.
const PRICES: &str = "{currency: EUR, per_hour: {port.10GBASE-LR: 1.85, capacity.1G: 0.25, connection.private: 0.05}}";

#[tokio::test]
async fn a_statement_is_priced_exactly_and_is_safe_in_a_spreadsheet() {
    let cloud = manual_metering().start().await;
    let joint = json!({"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR", "lagAllocationSettings": {"lagSize": 2}});
    let lag = json!({"name": "main", "description": "=HYPERLINK(\"x\"), é", "pointOfPresenceId": "ams-1", "capacity": "CAPACITY_3_GBPS", "lagDirectJoint": joint});
    let trunk = cloud.create(path::TRUNKS, lag).await.succeeds().await;
    let connection = cloud.active_connection(&trunk, 100).await;
    activate(&cloud, &trunk).await;
    happened_at(&cloud, "02-29 22:40").await;
    for resource in [&connection, &trunk] {
        cloud.delete(resource).await.succeeds().await;
    }
    happened_at(&cloud, "03-01 03:00").await;
    assert!(!statement(&cloud, "2020-02").await.complete);
    meter_and_list(&cloud, &cloud.folder, "2020-02").await;

    let unpriced = statement(&cloud, "2020-02").await;
    let hours: Vec<_> = unpriced
        .lines
        .iter()
        .map(|line| [&*line.sku, &*line.unit_hours, &*line.amount])
        .collect();
    assert_eq!(
        hours,
        [
            ["capacity.3G", "1.333333", ""],
            ["port.10GBASE-LR", "2.666667", ""],
            ["connection.private", "1.333333", ""]
        ]
    );
    assert!(unpriced.complete && unpriced.total.is_empty());

    put_prices(
        &cloud,
        "2020-03",
        "{currency: JPY, decimals: 0, per_hour: {port.10GBASE-LR: 100.25, capacity.3G: 0.1}}",
    )
    .await
    .unwrap();
    put_prices(&cloud, "2020-01", PRICES).await.unwrap();
    let totals = |statement: Statement| {
        (
            statement.currency,
            statement.total,
            statement.unpriced_skus.join(" "),
        )
    };
    assert_eq!(
        totals(statement(&cloud, "2020-02").await),
        ("EUR".into(), "".into(), "capacity.3G".into())
    );
    assert_eq!(
        totals(statement(&cloud, "2020-03").await),
        ("JPY".into(), "".into(), "connection.private".into())
    );
    assert_eq!(
        totals(statement(&cloud, "2020-04").await),
        ("JPY".into(), "0".into(), "".into())
    );
    let yen = "{currency: JPY, decimals: 0, per_hour: {port.10GBASE-LR: 100.25, capacity.3G: 0.1, connection.private: 0}}";
    put_prices(&cloud, "2020-03", yen).await.unwrap();
    // Yen have no decimals, so 6 hours at 100.25 round to 602, and 3 hours at 0.1 round to 0.
    assert_eq!(
        totals(statement(&cloud, "2020-03").await),
        ("JPY".into(), "602".into(), "".into())
    );

    let url = format!(
        "{}/billing/v1/folders/{}/statements/2020-02/csv",
        cloud.server.url, cloud.folder
    );
    let start = format!("2020-02,{}", cloud.folder);
    let text = "main,\"'=HYPERLINK(\"\"x\"\"), é\"";
    let rows = [
        "\u{feff}month,folder_id,resource_id,name,description,sku,unit_hours,price_per_hour,amount,currency".to_owned(),
        format!("{start},{},{text},capacity.3G,1.333333,,,EUR", trunk.id),
        format!("{start},{},{text},port.10GBASE-LR,2.666667,1.85,4.93,EUR", trunk.id),
        format!("{start},{},,,connection.private,1.333333,0.05,0.07,EUR\r\n", connection.id),
    ];
    assert_eq!(
        scrape(&url, &cloud.accounts.tenants[0].token).await,
        (200, rows.join("\r\n"))
    );

    cloud
        .admin
        .delete::<Value>(&format!("/admin/v1/folders/{}", cloud.folder))
        .await
        .unwrap();
    assert_eq!(
        scrape(&url, &cloud.accounts.tokens.support).await,
        (200, rows.join("\r\n"))
    );
}

#[tokio::test]
async fn a_bad_price_list_names_every_fault_and_replaces_nothing() {
    let cloud = manual_metering().start().await;
    let stored = put_prices(&cloud, "2020-01", PRICES).await.unwrap();
    let bad = "{currency: euro, decimals: 9, per_hour: {port.10gbase_lr: 1, capacity.1G: '0,5', connection.public: -1}}";
    let status = refused(
        put_prices(&cloud, "2020-01", bad).await,
        Reason::InvalidValue,
    );
    let fields: Vec<_> = status
        .faults()
        .iter()
        .map(|fault| fault.field.replace('"', ""))
        .collect();
    assert_eq!(
        fields,
        [
            "per_hour[capacity.1G]",
            "per_hour[connection.public]",
            "currency",
            "decimals",
            "per_hour[port.10gbase_lr]"
        ]
    );
    assert!(
        status.faults()[4]
            .description
            .ends_with("Did you mean port.10GBASE-LR?")
    );
    refused(
        put_prices(&cloud, "2020-1", PRICES).await,
        Reason::InvalidValue,
    );
    assert_eq!(
        cloud
            .tenant
            .get::<Value>("/billing/v1/prices/2020-06")
            .await
            .unwrap(),
        stored
    );

    cloud
        .admin
        .delete::<Value>("/billing/v1/prices/2020-01?reprice=true")
        .await
        .unwrap();
    assert_eq!(
        cloud
            .tenant
            .get::<Value>("/billing/v1/prices/2020-06")
            .await
            .unwrap(),
        json!({})
    );
}

async fn statement(cloud: &TestCloud, month: &str) -> Statement {
    cloud
        .tenant
        .get(&format!(
            "/billing/v1/folders/{}/statements/{month}",
            cloud.folder
        ))
        .await
        .unwrap()
}
