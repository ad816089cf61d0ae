//! Tests webhooks against receivers on loopback.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{Receiver, TestCloud, eventually, refused};
use trunkline_workflows::delivery::{Allowed, Reach};

use super::{SUBSCRIPTIONS, delivery, judge, subscribe};
use crate::api::faults_of;

#[tokio::test]
async fn the_standard_library_verifies_a_webhook_and_only_chosen_events_are_sent() {
    let cloud = TestCloud::start().await;
    let receiver = Receiver::start(204).await;
    cloud.active_network().await;
    let url = format!("{}/hook?key=in-the-url", receiver.url);
    let (subscription, secret) =
        subscribe(&cloud, json!({"url": url, "types": ["operation.*"]})).await;
    cloud.as_stranger().active_network().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.planned_maintenance("ams-1-a", &[]).await;
    let network = cloud.active_network().await;
    delivery(&cloud, &subscription, |it| {
        it["status"] == "DELIVERED" && it["event"]["resourceId"] == *network.id
    })
    .await;

    let posts = receiver.posts();
    assert_eq!(posts.len(), 2);
    let headers = posts[0]
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
    let headers = Value::from_iter(headers).to_string();
    let body = String::from_utf8(posts[0].body.clone()).unwrap();
    let verified = judge(&["webhook", &secret, &headers, &body]).await.unwrap();
    assert_eq!(verified["resourceId"], *trunk.id);
    let complaint = judge(&[
        "webhook",
        &secret,
        &headers,
        &body.replace("succeeded", "failed"),
    ])
    .await;
    assert!(complaint.unwrap_err().contains("No matching signature"));

    let read: Value = cloud.tenant.get(&subscription).await.unwrap();
    assert_eq!((&read["url"], read.get("secret")), (&json!(url), None));
    for text in ["in-the-url", secret.trim_start_matches("whsec_")] {
        for table in ["subscriptions", "audit_trail"] {
            let rows = format!("{table} t WHERE strpos(t::text, '{text}') > 0");
            assert_eq!(cloud.database.count(&rows).await, 0, "{table} has {text}");
        }
    }
}

#[tokio::test]
async fn a_failed_delivery_is_logged_tried_again_and_can_be_replayed() {
    let cloud = TestCloud::start().await;
    let receiver = Receiver::start(503).await;
    let (subscription, _) = subscribe(&cloud, json!({"url": receiver.url})).await;
    cloud.active_network().await;
    let failing = delivery(&cloud, &subscription, |it| it["attempts"][1].is_object()).await;
    assert_eq!(failing["status"], "PENDING");
    assert_eq!(
        failing["attempts"][0]["result"],
        "HTTP 503 Service Unavailable"
    );

    receiver.answer_with(200);
    let replay = format!("{subscription}:replay");
    let reply: Value = cloud.tenant.post(&replay, &json!({})).await.unwrap();
    assert_eq!(reply["count"], "1");
    delivery(&cloud, &subscription, |it| it["status"] == "DELIVERED").await;
    let sent = receiver.posts().len();
    cloud
        .tenant
        .post::<Value>(&replay, &json!({"deliveryId": failing["id"]}))
        .await
        .unwrap();
    eventually("it is sent once more", async || {
        receiver.posts().len() > sent
    })
    .await;
    for post in receiver.posts() {
        assert_eq!(
            post.headers["webhook-id"],
            failing["event"]["id"].as_str().unwrap()
        );
    }
}

#[tokio::test]
async fn receivers_that_hang_delay_neither_another_receiver_nor_an_order() {
    let cloud = TestCloud::start().await;
    let hanging = Receiver::start(204).await;
    hanging.delay_by(600_000);
    let mut stuck = Vec::new();
    // These are more than the server has workers.
    for _ in 0..8 {
        stuck.push(subscribe(&cloud, json!({"url": hanging.url})).await.0);
    }
    cloud.active_network().await;
    eventually("all of them hang", async || {
        hanging.posts().len() >= stuck.len()
    })
    .await;

    let healthy = Receiver::start(204).await;
    subscribe(&cloud, json!({"url": healthy.url})).await;
    let network = cloud.active_network().await;
    assert_eq!(
        healthy.event("operation.succeeded").await["resourceId"],
        *network.id
    );
    let arrived = "deliveries WHERE is_delivered";
    eventually("only that one has arrived", async || {
        cloud.database.count(arrived).await == 1
    })
    .await;
}

#[tokio::test]
async fn a_webhook_reaches_only_allowed_addresses_and_follows_no_redirect() {
    let mut cloud = TestCloud::start().await;
    let receiver = Receiver::start(307).await;
    let by_name = receiver.url.replace("127.0.0.1", "localhost");
    let (subscription, _) = subscribe(&cloud, json!({"url": by_name})).await;
    let test = format!("{subscription}:test");
    cloud.tenant.post::<Value>(&test, &json!({})).await.unwrap();
    let redirected = delivery(&cloud, &subscription, |it| it["attempts"][0].is_object()).await;
    assert_eq!(
        redirected["attempts"][0]["result"],
        "HTTP 307 Temporary Redirect. No redirect is followed."
    );
    cloud.tenant.delete::<Value>(&subscription).await.unwrap();

    let other_range = Allowed::Range("127.9.9.0/24".parse().unwrap());
    cloud
        .restart(|it| it.settings.delivery.reach = Reach(vec![other_range]))
        .await;
    let unreachable = Receiver::start(204).await;
    let port = unreachable.url.rsplit(':').next().unwrap();
    for host in [
        "127.0.0.1",
        "2130706433",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
        "127.9.9.1@127.0.0.1",
    ] {
        let body = json!({"folderId": cloud.folder, "url": format!("http://{host}:{port}")});
        assert_eq!(
            faults_of(cloud.tenant.post(SUBSCRIPTIONS, &body).await),
            ["url INVALID_VALUE"],
            "{host}"
        );
    }
    let (subscription, _) =
        subscribe(&cloud, json!({"url": format!("http://localhost:{port}")})).await;
    cloud.active_network().await;
    let blocked = delivery(&cloud, &subscription, |it| it["attempts"][0].is_object()).await;
    assert_eq!(
        blocked["attempts"][0]["result"],
        "The name has no address that the operator lets webhooks reach."
    );
    assert!(unreachable.posts().is_empty());

    cloud
        .restart(|it| it.settings.delivery.reach = Reach::default())
        .await;
    let body = json!({"folderId": cloud.folder, "url": by_name});
    let status = refused(
        cloud.tenant.post(SUBSCRIPTIONS, &body).await,
        Reason::InvalidValue,
    );
    assert!(status.message.contains("--webhook-allow"), "{status:?}");
}

#[tokio::test]
async fn a_bad_subscription_names_every_fault() {
    let cloud = TestCloud::start().await;
    let body = json!({"types": ["link.dwon", "links.*"], "email": "noc@example.com"});
    assert_eq!(
        faults_of(cloud.tenant.post(SUBSCRIPTIONS, &body).await),
        [
            "email NOT_SUPPORTED",
            "folderId FIELD_REQUIRED",
            "types[0] INVALID_VALUE",
            "types[1] INVALID_VALUE"
        ]
    );
    for scope in [
        json!({"installation": true}),
        json!({"organizationId": cloud.organization}),
    ] {
        let body = crate::api::with(scope, json!({"url": "http://127.0.0.1:1"}));
        refused(
            cloud.tenant.post(SUBSCRIPTIONS, &body).await,
            Reason::PermissionDenied,
        );
    }
}
