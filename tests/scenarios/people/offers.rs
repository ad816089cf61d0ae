//! Tests that partners sell on their own joints, and see nothing else.

use futures::future::join_all;
use serde_json::{Value, json};
use trunkline_client::{Client, Method};
use trunkline_domain::Reason;
use trunkline_tests::{EventReader, Order, TestCloud, eventually, path, refused};

use crate::api::with;

const OFFERS: &str = "/cic/v1/trunkOffers";
const JOINTS: &str = "/cic/v1/partners/carrier/joints";

pub fn offer_body(cloud: &TestCloud, gbps: u8) -> Value {
    let capacity = format!("CAPACITY_{gbps}_GBPS");
    json!({"partnerId": "carrier", "pointOfPresenceId": "ams-1", "capacity": capacity, "organizationId": cloud.organization})
}

/// Returns the offer's path.
pub async fn offer(cloud: &TestCloud, partner: &Client, gbps: u8) -> String {
    let made: Value = partner
        .post(OFFERS, &offer_body(cloud, gbps))
        .await
        .unwrap();
    format!("{OFFERS}/{}", made["id"].as_str().unwrap())
}

async fn partner(cloud: &TestCloud) -> Client {
    cloud
        .client_with("carrier-sales", "partner", json!({"partnerId": "carrier"}))
        .await
}

async fn accept(cloud: &TestCloud, offer: &str) -> trunkline_client::Result<Value> {
    cloud
        .tenant
        .post(
            &format!("{offer}:accept"),
            &json!({"folderId": cloud.folder, "name": "secret-project"}),
        )
        .await
}

async fn accepted(cloud: &TestCloud, offer: &str) -> Order {
    let operation = serde_json::from_value(accept(cloud, offer).await.unwrap()).unwrap();
    Order::new(&cloud.tenant, path::TRUNKS, &operation)
}

/// Returns the Mbit/s that are sold, offered and free on the joint.
async fn use_of_joint(partner: &Client) -> [i64; 3] {
    let list: Value = partner.get(JOINTS).await.unwrap();
    ["soldMbps", "offeredMbps", "freeMbps"]
        .map(|field| list["joints"][0][field].as_str().unwrap().parse().unwrap())
}

#[tokio::test]
async fn an_accepted_offer_becomes_a_trunk_of_which_the_partner_sees_only_its_own_side() {
    let cloud = TestCloud::start().await;
    let partner = partner(&cloud).await;
    let offer = offer(&cloud, &partner, 5).await;
    assert_eq!(use_of_joint(&partner).await, [0, 5000, 5000]);
    EventReader::new(&cloud.tenant).wait_for("offer.made").await;
    let elsewhere = json!({"folderId": cloud.as_stranger().folder});
    refused(
        cloud
            .stranger
            .post(&format!("{offer}:accept"), &elsewhere)
            .await,
        Reason::NotFound,
    );
    refused(
        cloud
            .admin
            .post(&format!("{offer}:accept"), &elsewhere)
            .await,
        Reason::OtherOrganization,
    );

    let trunk = accepted(&cloud, &offer).await.succeeds().await;
    let connection = cloud.active_connection(&trunk, 3210).await;
    let read: Value = partner.get(&offer).await.unwrap();
    assert_eq!(
        [&read["status"], &read["trunkConnectionId"]],
        ["ACCEPTED", &trunk.id]
    );
    assert_eq!(use_of_joint(&partner).await, [5000, 0, 5000]);
    refused(accept(&cloud, &offer).await, Reason::OfferClosed);

    let mut events = EventReader::new(&partner);
    events.wait_for("offer.answered").await;
    let seen = json!([
        events.catch_up().await.unwrap(),
        partner.get::<Value>(JOINTS).await.unwrap(),
        read
    ])
    .to_string();
    for private in ["secret-project", &connection.id, &cloud.folder] {
        assert!(!seen.contains(private), "{private} is in {seen}");
    }
    refused(partner.get(&trunk.to_string()).await, Reason::NotFound);

    let put = cloud
        .admin
        .request(Method::PUT, "/inventory/v1/partners/rival");
    put.json(&json!({"id": "rival", "name": "Rival", "joints": []}))
        .send::<Value>()
        .await
        .unwrap();
    let rival = cloud
        .client_with("rival-sales", "partner", json!({"partnerId": "rival"}))
        .await;
    refused(rival.get(&offer).await, Reason::NotFound);
    refused(rival.get(JOINTS).await, Reason::PermissionDenied);
    refused(
        rival.post(OFFERS, &offer_body(&cloud, 1)).await,
        Reason::PermissionDenied,
    );
    assert_eq!(rival.get::<Value>(OFFERS).await.unwrap(), json!({}));
    assert_eq!(EventReader::new(&rival).catch_up().await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_offer_holds_its_capacity_until_it_is_closed_or_expires() {
    let cloud = TestCloud::start().await;
    let partner = partner(&cloud).await;
    let body = offer_body(&cloud, 3);
    let replies = join_all((0..6).map(|_| partner.post::<Value>(OFFERS, &body))).await;
    let (made, turned_down): (Vec<_>, Vec<_>) = replies.into_iter().partition(Result::is_ok);
    assert_eq!(made.len(), 3);
    turned_down
        .into_iter()
        .for_each(|reply| drop(refused(reply, Reason::PartnerCapacityExceeded)));
    let on_joint = json!({"singlePortDirectJoint": null, "partnerJointInfo": {"partnerId": "carrier"}, "capacity": "CAPACITY_2_GBPS"});
    let order = cloud
        .create(path::TRUNKS, with(cloud.trunk_body("ams-1"), on_joint))
        .await;
    order.fails_with(Reason::PartnerCapacityExceeded).await;

    let offers = Vec::from_iter(
        made.into_iter()
            .map(|it| format!("{OFFERS}/{}", it.unwrap()["id"].as_str().unwrap())),
    );
    cloud
        .tenant
        .post::<Value>(&format!("{}:decline", offers[0]), &json!({}))
        .await
        .unwrap();
    partner
        .post::<Value>(&format!("{}:withdraw", offers[1]), &json!({}))
        .await
        .unwrap();
    assert_eq!(use_of_joint(&partner).await, [0, 3000, 7000]);
    cloud
        .database
        .execute("UPDATE trunk_offers SET expires_at = now() - interval '1 second'")
        .await;
    assert_eq!(use_of_joint(&partner).await, [0, 0, 10_000]);
    for (offer, status) in offers.iter().zip(["DECLINED", "WITHDRAWN", "EXPIRED"]) {
        assert_eq!(
            cloud.tenant.get::<Value>(offer).await.unwrap()["status"],
            status
        );
        refused(accept(&cloud, offer).await, Reason::OfferClosed);
    }
}

#[tokio::test]
async fn an_offer_whose_trunk_fails_can_be_accepted_again() {
    let cloud = TestCloud::start().await;
    let partner = partner(&cloud).await;
    let offer = offer(&cloud, &partner, 10).await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let order = accepted(&cloud, &offer).await;
    order.waits_for("paused").await;
    assert_eq!(use_of_joint(&partner).await, [10_000, 0, 0]);
    refused(
        partner.post(&format!("{offer}:withdraw"), &json!({})).await,
        Reason::ResourceBusy,
    );
    order.cancel().await;
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    order.fails_with(Reason::Cancelled).await;

    eventually("the offer holds it again", async || {
        use_of_joint(&partner).await == [0, 10_000, 0]
    })
    .await;
    accepted(&cloud, &offer).await.succeeds().await;
}

#[tokio::test]
async fn no_inventory_edit_passes_a_partners_offer_or_access_to_another() {
    let cloud = TestCloud::start().await;
    let partner = partner(&cloud).await;
    offer(&cloud, &partner, 1).await;
    let mut inventory = trunkline_tests::test_inventory();
    inventory["partners"][0]["id"] = "rival".into();
    assert_eq!(
        crate::api::faults_of(cloud.put_inventory(&inventory).await),
        [
            "joints[ams-access-1/joint1] RESOURCE_IN_USE",
            "partners[carrier] RESOURCE_IN_USE"
        ]
    );
}
