//! Tests `ETag` and `If-Match`.

use serde_json::{Value, json};
use trunkline_client::{Method, Result};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, http, refused, test_inventory};

const INVENTORY: &str = "/inventory/v1/document";

/// Returns a read's body and its entity tag.
async fn read(cloud: &TestCloud, path: &str) -> (Value, String) {
    let request = http().get(format!("{}{path}", cloud.server.url));
    let reply = request
        .bearer_auth(&cloud.accounts.tokens.admin)
        .send()
        .await
        .unwrap();
    let etag = reply.headers()["ETag"].to_str().unwrap().to_owned();
    (reply.json().await.unwrap(), etag)
}

async fn write(
    cloud: &TestCloud,
    method: Method,
    path: &str,
    etag: &str,
    body: &Value,
) -> Result<Value> {
    let request = cloud.admin.request(method, path);
    request.header("If-Match", etag).json(body).send().await
}

#[tokio::test]
async fn accounts_quotas_prices_and_records_refuse_a_stale_write_too() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let organization = format!("/admin/v1/organizations/{}", cloud.organization);
    let prices = "/billing/v1/prices/2099-01";
    let price = |amount: u8| json!({"currency": "EUR", "per_hour": {"connection.private": amount}});
    let first_list = cloud.admin.request(Method::PUT, prices).json(&price(1));
    first_list.send::<Value>().await.unwrap();
    for (method, path, change) in [
        (
            Method::PATCH,
            organization.clone(),
            json!({"displayName": "Example B.V."}),
        ),
        (
            Method::PATCH,
            format!("{organization}/quotas"),
            json!({"trunks": 7}),
        ),
        (
            Method::PATCH,
            format!("/admin/v1/folders/{}", cloud.folder),
            json!({"name": "other"}),
        ),
        (Method::PUT, prices.to_owned(), price(2)),
        (
            Method::PATCH,
            format!("{trunk}/records"),
            json!({"staffNotes": "New"}),
        ),
    ] {
        let (_, etag) = read(&cloud, &path).await;
        let reply = write(&cloud, method.clone(), &path, &etag, &change)
            .await
            .unwrap();
        if reply["done"].is_boolean() || reply["metadata"].is_object() {
            cloud
                .admin
                .finish(serde_json::from_value(reply).unwrap())
                .await
                .unwrap();
        }
        refused(
            write(&cloud, method, &path, &etag, &change).await,
            Reason::StaleWrite,
        );
    }
}

#[tokio::test]
async fn a_write_from_a_stale_read_is_refused_and_undoes_nothing() {
    let cloud = TestCloud::start().await;
    let instance = cloud.active_instance(&[]).await;
    let path = instance.to_string();
    let (mut stale, stale_etag) = read(&cloud, &path).await;
    let prefixes = json!({
        "vpcNetworkId": stale["vpcInfo"][0]["vpcNetworkId"],
        "vpcAzInfoPrefixes": [{"azId": "zone-a", "prefixes": ["10.200.0.0/24"]}],
    });
    cloud
        .post_verb(&instance, "upsertPrefixes", prefixes.clone())
        .await
        .succeeds()
        .await;

    stale["description"] = "new".into();
    let request = http().patch(format!("{}{path}", cloud.server.url));
    let request = request
        .bearer_auth(&cloud.accounts.tokens.admin)
        .header("If-Match", &stale_etag);
    assert_eq!(request.json(&stale).send().await.unwrap().status(), 412);
    for (method, verb, body) in [
        (Method::DELETE, "", json!({})),
        (Method::POST, ":removePrefixes", prefixes),
        (
            Method::POST,
            ":move",
            json!({"destinationFolderId": cloud.folder}),
        ),
    ] {
        let reply = write(&cloud, method, &format!("{path}{verb}"), &stale_etag, &body).await;
        refused(reply, Reason::StaleWrite);
    }
    let (current, etag) = read(&cloud, &path).await;
    assert!(current.to_string().contains("10.200.0.0/24"));

    let edit = json!({"description": "new"});
    let accepted = write(&cloud, Method::PATCH, &path, &etag, &edit)
        .await
        .unwrap();
    cloud
        .admin
        .finish(serde_json::from_value(accepted).unwrap())
        .await
        .unwrap();
    assert_eq!(cloud.get(&instance).await["description"], "new");
}

#[tokio::test]
async fn of_many_writes_from_one_read_only_one_is_accepted() {
    let cloud = TestCloud::start().await;
    let network = cloud.active_network().await;
    let path = network.to_string();
    let (_, etag) = read(&cloud, &path).await;
    let rename = async |number| {
        let body = json!({"name": format!("name-{number}")});
        write(&cloud, Method::PATCH, &path, &etag, &body).await
    };
    let replies = futures::future::join_all((0..8).map(rename)).await;
    assert_eq!(replies.iter().filter(|reply| reply.is_ok()).count(), 1);
}

#[tokio::test]
async fn a_stale_inventory_undoes_no_edit() {
    let cloud = TestCloud::start().await;
    let (_, stale_etag) = read(&cloud, INVENTORY).await;
    let pop = "/inventory/v1/pointOfPresences/fra-1";
    let (_, etag_of_part) = read(&cloud, pop).await;
    let close = format!("{pop}:close");
    write(&cloud, Method::POST, &close, &etag_of_part, &json!({}))
        .await
        .unwrap();

    let reply = write(
        &cloud,
        Method::PUT,
        INVENTORY,
        &stale_etag,
        &test_inventory(),
    )
    .await;
    refused(reply, Reason::StaleWrite);
    let (current, etag) = read(&cloud, INVENTORY).await;
    assert_eq!(current["points_of_presence"][1]["closed"], true);
    write(&cloud, Method::PUT, INVENTORY, &etag, &test_inventory())
        .await
        .unwrap();
}
