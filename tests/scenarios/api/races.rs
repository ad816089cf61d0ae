//! Tests requests that arrive twice, or at the same moment through two servers.

use std::collections::HashSet;

use futures::future::join_all;
use serde_json::{Value, json};
use trunkline_client::{Client, Method};
use trunkline_domain::Reason;
use trunkline_tests::{Order, TestCloud, connection_body, path, refused};
use trunkline_wire::operation::Operation;

use super::with;

async fn send_with_key(
    api: &Client,
    method: Method,
    target: &str,
    key: &str,
    body: &Value,
) -> trunkline_client::Result<Value> {
    api.request(method, target)
        .idempotency_key(key)
        .json(body)
        .send()
        .await
}

#[tokio::test]
async fn one_idempotency_key_gives_one_operation_even_across_a_restart() {
    let mut cloud = TestCloud::start().await;
    let body = cloud.trunk_body("ams-1");
    let at_once = join_all(
        (0..8).map(|_| send_with_key(&cloud.support, Method::POST, path::TRUNKS, "order-1", &body)),
    )
    .await;
    let ids: HashSet<_> = at_once
        .into_iter()
        .map(|reply| reply.unwrap()["id"].take())
        .collect();
    assert_eq!(ids.len(), 1);

    cloud.restart(|_| {}).await;
    let again = send_with_key(&cloud.support, Method::POST, path::TRUNKS, "order-1", &body)
        .await
        .unwrap();
    assert!(ids.contains(&again["id"]));
    let trunk = Order::new(
        &cloud.tenant,
        path::TRUNKS,
        &serde_json::from_value(again).unwrap(),
    )
    .succeeds()
    .await;
    assert_eq!(cloud.pool("ams-1-a", "PORT").await, [23, 1, 0]);
    refused(
        send_with_key(
            &cloud.support,
            Method::POST,
            path::TRUNKS,
            "order-1",
            &cloud.trunk_body("fra-1"),
        )
        .await,
        Reason::IdempotencyKeyReused,
    );

    // Each subject has its own idempotency keys, so the tenant may use the same one. A repeated
    // delete gets the first operation even though the trunk is gone.
    let delete = async || {
        send_with_key(
            &cloud.tenant,
            Method::DELETE,
            &trunk.to_string(),
            "order-1",
            &json!({}),
        )
        .await
        .unwrap()
    };
    let first = cloud
        .tenant
        .finish(serde_json::from_value(delete().await).unwrap())
        .await
        .unwrap();
    assert_eq!(delete().await["id"], first.id);
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_orders_for_five_ports_get_five_distinct_ones() {
    for steps_per_commit in [1, usize::MAX] {
        let cloud = TestCloud::builder()
            .ports(5)
            .with(|builder| builder.settings.engine.steps_per_commit = steps_per_commit)
            .start()
            .await;
        cloud.set_quotas(json!({"trunks": 20})).await;
        let (_server, second) = cloud.second_server().await;
        let orders =
            join_all((0..20).map(|i| [&*cloud, &second][i % 2].order_trunk("ams-1"))).await;
        let ended = join_all(orders.iter().map(Order::ends)).await;

        let ports: HashSet<_> = ended
            .iter()
            .filter_map(|operation| operation.response.get("singlePortDirectJoint"))
            .collect();
        let reasons: Vec<_> = ended
            .iter()
            .filter_map(|operation| operation.error.as_ref()?.reason())
            .collect();
        assert_eq!((ports.len(), reasons), (5, vec![Reason::NoFreePort; 15]));
        assert_eq!(cloud.quota_usage().await["trunks"], "5");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_simultaneous_claims_exactly_one_wins() {
    let cloud = TestCloud::start().await;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 50}))
        .await;
    let (_server, second) = cloud.second_server().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let apis = [&cloud.tenant, &second.tenant];
    let same_vlan: Vec<_> = (0..6).map(|_| connection_body(&trunk, 300)).collect();
    let same_name: Vec<_> = (0..6)
        .map(|i| with(connection_body(&trunk, 400 + i), json!({"name": "only"})))
        .collect();
    for (bodies, reason) in [
        (same_vlan, Reason::VlanTaken),
        (same_name, Reason::NameTaken),
    ] {
        let replies = join_all(
            bodies
                .iter()
                .enumerate()
                .map(|(i, body)| apis[i % 2].post::<Operation>(path::PRIVATE, body)),
        )
        .await;
        let losers: Vec<_> = replies
            .iter()
            .filter_map(|reply| reply.as_ref().err()?.reason())
            .collect();
        assert_eq!(losers, [reason; 5]);
        cloud
            .tenant
            .finish(replies.into_iter().flatten().next().unwrap())
            .await
            .unwrap();
    }

    let any_vlan = with(connection_body(&trunk, 2), json!({"vlanId": null}));
    let orders = join_all(
        (0..10).map(|i| [&*cloud, &second][i % 2].create(path::PRIVATE, any_vlan.clone())),
    )
    .await;
    let vlans: HashSet<_> = join_all(orders.iter().map(Order::ends))
        .await
        .into_iter()
        .map(|operation| operation.response["vlanId"].clone())
        .collect();
    assert_eq!(vlans.len(), 10);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_trunk_is_never_deleted_from_under_a_new_connection() {
    let cloud = TestCloud::start().await;
    for _ in 0..5 {
        let trunk = cloud.active_trunk("ams-1").await;
        let target = trunk.to_string();
        let body = connection_body(&trunk, 100);
        let (deleted, created) = tokio::join!(
            cloud.tenant.delete::<Operation>(&target),
            cloud.tenant.post::<Operation>(path::PRIVATE, &body)
        );
        assert_ne!(deleted.is_ok(), created.is_ok(), "{deleted:?} {created:?}");
        cloud
            .tenant
            .finish(deleted.or(created).unwrap())
            .await
            .unwrap();
    }
}
