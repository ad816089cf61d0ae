//! Checks that all use is billed exactly once, that nothing else is billed, and that past prices
//! stay as they were.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_tests::{TestCloud, connection_body, path, scrape};

use super::{audit_trail, create, refusal_message};
use crate::{
    api::with,
    billing::{activate, happened_at, manual_metering, meter_and_list},
};

const EUROS: &str = "{currency: EUR, per_hour: {port.10GBASE-LR: 2, capacity.1G: 1}}";

async fn put_prices(
    cloud: &TestCloud,
    target: &str,
    list: &str,
) -> trunkline_client::Result<Value> {
    cloud
        .admin
        .request(Method::PUT, format!("/billing/v1/prices/{target}"))
        .bytes(list)
        .send()
        .await
}

#[tokio::test]
async fn an_organizations_statement_has_the_folders_that_it_has_deleted() {
    let cloud = manual_metering().start().await;
    let owner = cloud
        .token_with(
            "owner",
            "admin",
            json!({"organizationId": cloud.organization}),
        )
        .await;
    let api = cloud.admin.with_token(&owner);
    let trunk = cloud.active_trunk("ams-1").await;
    activate(&cloud, &trunk).await;
    happened_at(&cloud, "03-01 00:00").await;
    let hidden = create(
        &api,
        "/admin/v1/folders",
        json!({"organizationId": cloud.organization, "name": "hidden"}),
    )
    .await;
    api.finish(
        api.post(
            &format!("{trunk}:move"),
            &json!({"destinationFolderId": hidden}),
        )
        .await
        .unwrap(),
    )
    .await
    .unwrap();
    happened_at(&cloud, "03-01 01:00").await;
    api.finish(api.delete(&trunk.to_string()).await.unwrap())
        .await
        .unwrap();
    happened_at(&cloud, "03-01 11:00").await;
    api.delete::<Value>(&format!("/admin/v1/folders/{hidden}"))
        .await
        .unwrap();
    meter_and_list(&cloud, &cloud.folder, "2020-03").await;
    put_prices(&cloud, "2020-01", EUROS).await.unwrap();

    let path = format!(
        "/billing/v1/organizations/{}/statements/2020-03",
        cloud.organization
    );
    let statement: Value = api.get(&path).await.unwrap();
    let lines = statement["lines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|line| json!([line["folderName"], line["amount"]]));
    let expected = json!([
        ["default", "1.00"],
        ["default", "2.00"],
        ["hidden", "10.00"],
        ["hidden", "20.00"]
    ]);
    assert_eq!(
        (lines.collect(), &statement["total"]),
        (expected, &json!("33.00"))
    );
    let (_, csv) = scrape(&format!("{}{path}/csv", cloud.server.url), &owner).await;
    assert!(
        csv.ends_with(&format!(
            "2020-03,{hidden},{},,,port.10GBASE-LR,10,2,20.00,EUR,hidden\r\n",
            trunk.id
        )),
        "{csv}"
    );
    let of_folder: Value = api
        .get(&format!("/billing/v1/folders/{hidden}/statements/2020-03"))
        .await
        .unwrap();
    assert_eq!(of_folder["total"], "30.00");

    // The tenant's token is for one folder only, so it may not read the whole organization's
    // statement.
    refusal_message(cloud.tenant.get(&path).await, "PERMISSION_DENIED");
    refusal_message(cloud.stranger.get(&path).await, "NOT_FOUND");
    refusal_message(
        cloud
            .stranger
            .get(&format!("/billing/v1/folders/{hidden}/usage/2020-03"))
            .await,
        "NOT_FOUND",
    );
    cloud
        .admin
        .delete::<Value>(&format!("/admin/v1/folders/{}", cloud.folder))
        .await
        .unwrap();
    cloud
        .admin
        .delete::<Value>(&format!("/admin/v1/organizations/{}", cloud.organization))
        .await
        .unwrap();
    assert_eq!(
        cloud.support.get::<Value>(&path).await.unwrap()["total"],
        "33.00"
    );
}

#[tokio::test]
async fn a_complete_month_keeps_its_amounts_and_has_a_total_only_when_all_is_priced() {
    let cloud = manual_metering().start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    activate(&cloud, &trunk).await;
    happened_at(&cloud, "03-01 00:00").await;
    cloud.delete(&trunk).await.succeeds().await;
    happened_at(&cloud, "03-01 10:00").await;
    meter_and_list(&cloud, &cloud.folder, "2020-03").await;
    let path = format!("/billing/v1/folders/{}/statements/2020-03", cloud.folder);
    let total = async || cloud.tenant.get::<Value>(&path).await.unwrap()["total"].take();

    put_prices(
        &cloud,
        "2020-01",
        "{currency: EUR, per_hour: {port.10GBASE-LR: 2.00}}",
    )
    .await
    .unwrap();
    assert_eq!(total().await, Value::Null);
    // A missing price may be added, since that changes no amount.
    put_prices(&cloud, "2020-01", EUROS).await.unwrap();
    assert_eq!(total().await, "30.00");

    let dollars = EUROS.replace("EUR", "USD");
    for (month, list) in [
        ("2020-01", &dollars),
        ("2020-03", &dollars),
        ("2020-02", &EUROS.replace('2', "3")),
    ] {
        assert!(
            refusal_message(put_prices(&cloud, month, list).await, "MONTH_CLOSED")
                .starts_with("reprice: ")
        );
    }
    refusal_message(
        cloud.admin.delete("/billing/v1/prices/2020-01").await,
        "MONTH_CLOSED",
    );
    put_prices(&cloud, "2019-01", &dollars).await.unwrap();
    put_prices(&cloud, "2099-01", &dollars).await.unwrap();
    cloud
        .admin
        .delete::<Value>("/billing/v1/prices/2099-01")
        .await
        .unwrap();
    assert_eq!(total().await, "30.00");

    put_prices(&cloud, "2020-03?reprice=true", &EUROS.replace('2', "3"))
        .await
        .unwrap();
    assert_eq!(total().await, "40.00");
    cloud
        .admin
        .delete::<Value>("/billing/v1/prices/2020-03?reprice=true")
        .await
        .unwrap();
    assert_eq!(total().await, "30.00");
    assert_eq!(
        audit_trail(&cloud.admin, "target=2020-03").await,
        ["admin prices.Reprice"; 2]
    );
}

#[tokio::test]
async fn traffic_without_bgp_starts_the_billing_and_a_suspension_holds_it_back() {
    let cloud = TestCloud::start().await;
    cloud
        .set_faults("ams-edge-1", json!({"bgpState": "Active"}))
        .await;
    let suspended = cloud.active_trunk("ams-1").await;
    cloud
        .post_staff_verb(&suspended, "suspend", json!({"reason": "Unpaid."}))
        .await
        .succeeds()
        .await;
    let age = format!(
        "UPDATE resources SET created_at = now() - interval '91 days' WHERE id = '{}'",
        suspended.id
    );
    cloud.database.execute(&age).await;
    let silent = cloud.active_trunk("ams-1").await;
    cloud.active_connection(&silent, 100).await;
    let used = cloud.active_trunk("ams-1").await;
    let routed = with(
        connection_body(&used, 100),
        json!({"ipv4StaticRoutes": [{"prefix": "192.168.0.0/24"}]}),
    );
    let connection = cloud.create(path::PRIVATE, routed).await.succeeds().await;

    let _monapp = cloud.monapp("a").await;
    let activation = cloud.activated(&used).await;
    assert_eq!(
        [activation.reason, activation.connection_id],
        ["TRAFFIC", &connection.id]
    );
    // By the time that monapp has activated the used trunk, it has looked at the other two as well.
    assert_eq!(
        [
            cloud.activation(&silent).await.reason,
            cloud.activation(&suspended).await.reason
        ],
        ["", ""]
    );
    let path = format!("/monapp/v1/trunkConnections/{}:activate", suspended.id);
    refusal_message(
        cloud.admin.post(&path, &json!({"reason": "AGE"})).await,
        "TRUNK_SUSPENDED",
    );

    cloud
        .post_staff_verb(&suspended, "resume", json!({}))
        .await
        .succeeds()
        .await;
    assert_eq!(cloud.activated(&suspended).await.reason, "AGE");
}
