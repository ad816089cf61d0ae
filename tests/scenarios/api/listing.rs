//! Tests lists, their filters and pages, and moving a resource with its history to another folder.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, refused};
use trunkline_wire::{operation::OperationList, vpc::NetworkList};

use super::new_folder;

#[tokio::test]
async fn paging_neither_repeats_nor_hides_a_row_under_writes() {
    let cloud = TestCloud::start().await;
    let mut networks = Vec::new();
    for _ in 0..7 {
        networks.push(cloud.active_network().await);
    }
    cloud.as_stranger().active_network().await;
    let page = async |token: &str| {
        cloud
            .tenant
            .request(Method::GET, path::NETWORKS)
            .query("pageSize", 3)
            .query("pageToken", token)
            .send::<NetworkList>()
            .await
            .unwrap()
    };
    let first = page("").await;
    for gone in [&networks[0], &networks[2]] {
        cloud.delete(gone).await.succeeds().await;
    }
    cloud
        .update(&networks[1], json!({"name": "renamed"}))
        .await
        .succeeds()
        .await;
    networks.push(cloud.active_network().await);
    let second = page(&first.next_page_token).await;
    let third = page(&second.next_page_token).await;

    assert_eq!(third.next_page_token, "");
    let listed: Vec<_> = [first, second, third]
        .into_iter()
        .flat_map(|page| page.networks)
        .map(|network| network.header.id)
        .collect();
    assert_eq!(
        listed,
        networks
            .into_iter()
            .map(|network| network.id)
            .collect::<Vec<_>>()
    );
}

#[tokio::test]
async fn filters_narrow_a_list_and_their_text_stays_text() {
    let cloud = TestCloud::start().await;
    let named = cloud
        .create(path::NETWORKS, json!({"name": "wanted"}))
        .await
        .succeeds()
        .await;
    cloud.active_network().await;
    let filtered = async |target: &str, filter: &str| {
        cloud
            .tenant
            .request(Method::GET, target)
            .query("filter", filter)
            .send::<Value>()
            .await
    };
    let matches = filtered(path::NETWORKS, "name = \"wanted\" AND status=ACTIVE")
        .await
        .unwrap();
    assert_eq!(
        matches["networks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|network| &network["id"])
            .collect::<Vec<_>>(),
        [&named.id]
    );
    assert_eq!(
        filtered(path::NETWORKS, "name=\"' OR 1=1 --\"")
            .await
            .unwrap(),
        json!({})
    );
    for bad in [
        "colour=\"red\"",
        "name=\"x\" OR name=\"y\"",
        "name=\"x",
        "status=WELL",
    ] {
        refused(filtered(path::NETWORKS, bad).await, Reason::InvalidValue);
    }

    cloud.pause_agent().await;
    let waiting = cloud.order_trunk("ams-1").await;
    assert_eq!(
        filtered("/operations", "done=false").await.unwrap()["operations"][0]["id"],
        waiting.id
    );
    assert_eq!(
        filtered("/operations", "done=true AND createdBy=\"support\"")
            .await
            .unwrap(),
        json!({})
    );
    assert_eq!(
        cloud.stranger.get::<Value>("/operations").await.unwrap(),
        json!({})
    );
}

#[tokio::test]
async fn trunks_are_read_in_batches_and_list_their_connections() {
    let cloud = TestCloud::start().await;
    let first = cloud.active_trunk("ams-1").await;
    let second = cloud.active_trunk("fra-1").await;
    let theirs = cloud.as_stranger().active_trunk("ams-1").await;
    let batch = async |a: &str, b: &str| {
        cloud
            .tenant
            .get::<Value>(&format!(
                "{}:batchGet?trunkConnectionIds={a}&trunkConnectionIds={b}",
                path::TRUNKS
            ))
            .await
    };
    assert_eq!(
        batch(&second.id, &first.id).await.unwrap()["trunkConnections"],
        json!([cloud.get(&second).await, cloud.get(&first).await])
    );
    refused(batch(&first.id, &theirs.id).await, Reason::NotFound);

    let connection = cloud.active_connection(&first, 100).await;
    let children = async |trunk, kind| {
        cloud
            .tenant
            .get::<Value>(&format!("{trunk}/{kind}"))
            .await
            .unwrap()
    };
    assert_eq!(
        children(&first, "privateConnections").await,
        json!({"privateConnections": [cloud.get(&connection).await]})
    );
    assert_eq!(
        [
            children(&second, "privateConnections").await,
            children(&first, "publicConnections").await
        ],
        [json!({}), json!({})]
    );
}

#[tokio::test]
async fn a_resource_moves_with_its_history_within_its_organization() {
    let cloud = TestCloud::start().await;
    let network = cloud
        .create(path::NETWORKS, json!({"name": "main"}))
        .await
        .succeeds()
        .await;
    let destination = new_folder(&cloud, "other").await;
    let verb = format!("{network}:move");
    let to = |folder: &str| json!({"destinationFolderId": folder});
    refused(
        cloud.tenant.post(&verb, &to(&destination)).await,
        Reason::NotFound,
    );
    refused(
        cloud
            .admin
            .post(&verb, &to(&cloud.as_stranger().folder))
            .await,
        Reason::OtherOrganization,
    );
    let namesake = cloud
        .admin
        .post(
            path::NETWORKS,
            &json!({"folderId": destination, "name": "main"}),
        )
        .await
        .unwrap();
    refused(
        cloud.admin.post(&verb, &to(&destination)).await,
        Reason::NameTaken,
    );
    let namesake = cloud.admin.finish(namesake).await.unwrap();
    cloud
        .admin
        .finish(
            cloud
                .admin
                .delete(&format!("{}/{}", path::NETWORKS, namesake.resource_id()))
                .await
                .unwrap(),
        )
        .await
        .unwrap();

    cloud
        .admin
        .finish(cloud.admin.post(&verb, &to(&destination)).await.unwrap())
        .await
        .unwrap();
    assert!(!cloud.exists(&network).await);
    let owner = cloud.tenant.with_token(
        &cloud
            .token_with("owner", "viewer", json!({"folderId": destination}))
            .await,
    );
    let history = owner
        .list::<OperationList>(&format!("{network}/operations"))
        .await
        .unwrap();
    assert_eq!(
        history
            .iter()
            .map(|operation| &*operation.description)
            .collect::<Vec<_>>(),
        ["Move network", "Create network"]
    );
    cloud
        .create(path::NETWORKS, json!({"name": "main"}))
        .await
        .succeeds()
        .await;
}
