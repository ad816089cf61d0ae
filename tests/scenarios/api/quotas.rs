//! What one tenant can pile up is bounded.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, connection_body, eventually, http, path, refused, test_inventory};

#[tokio::test]
async fn networks_subnets_and_tickets_stop_at_their_quotas_even_when_ordered_at_once() {
    let cloud = TestCloud::start().await;
    let network = cloud.active_network().await;
    cloud.set_quotas(json!({"networks": 4, "subnetsPerNetwork": 3, "openTickets": 3})).await;
    let subnet =
        |index| json!({"networkId": network.id, "zoneId": "zone-a", "v4CidrBlocks": [format!("10.{index}.0.0/24")]});
    let ticket = |_| json!({"spec": {"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS"}});
    let bodies: [(_, &dyn Fn(u8) -> Value); 3] =
        [(path::NETWORKS, &|_| json!({})), (path::SUBNETS, &subnet), (path::TICKETS, &ticket)];
    for (collection, body) in bodies {
        let order = async |index| {
            let mut body = body(index);
            body["folderId"] = cloud.folder.clone().into();
            cloud.tenant.post::<Value>(collection, &body).await
        };
        let (accepted, others): (Vec<_>, Vec<_>) =
            futures::future::join_all((0..8).map(order)).await.into_iter().partition(Result::is_ok);
        assert_eq!(accepted.len(), 3, "{collection}: {others:?}");
        others.into_iter().for_each(|reply| drop(refused(reply, Reason::QuotaExceeded)));
    }
    let usage = cloud.quota_usage().await;
    assert_eq!([&usage["networks"], &usage["subnetsPerNetwork"], &usage["openTickets"]], ["4", "3", "3"]);
    cloud.as_stranger().active_network().await;
}

#[tokio::test]
async fn an_order_beyond_the_unfinished_ones_is_told_to_wait_and_our_client_does() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.set_quotas(json!({"unfinishedOperations": 1})).await;
    cloud.switch("clusters/ams-1-a:pause").await;
    cloud.order_connection(&trunk, 100).await;

    let request =
        http().post(format!("{}{}", cloud.server.url, path::PRIVATE)).bearer_auth(&cloud.accounts.tokens.admin);
    let reply = request.body(connection_body(&trunk, 101).to_string()).send().await.unwrap();
    assert_eq!((reply.status().as_u16(), reply.headers()["Retry-After"].to_str().unwrap()), (429, "1"));
    cloud.as_stranger().active_trunk("fra-1").await;
    cloud.repair(&trunk, "suspend", json!({"reason": "Abuse."})).await;

    let resume = async {
        eventually("both wait", async || {
            cloud.database.count("operations WHERE next_step = 'await_deploy'").await == 2
        })
        .await;
        cloud.switch("clusters/ams-1-a:resume").await;
    };
    tokio::join!(cloud.active_network(), resume);
}

#[tokio::test]
async fn two_orders_that_each_fit_a_quota_do_not_both_get_it() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.set_quotas(json!({"privateConnectionsPerTrunk": 1})).await;
    // No step can reserve anything until both orders are in.
    let blocker = cloud.engine().store.snapshot().await.unwrap();
    sea_orm::ConnectionTrait::execute_unprepared(&blocker, "LOCK TABLE usage IN SHARE MODE").await.unwrap();
    let orders = [cloud.order_connection(&trunk, 100).await, cloud.order_connection(&trunk, 101).await];
    drop(blocker);
    let mut errors = Vec::new();
    for order in orders {
        errors.extend(order.ends().await.error.and_then(|status| status.reason()));
    }
    assert_eq!(errors, [Reason::QuotaExceeded]);
}

#[tokio::test]
async fn an_inventory_is_parsed_only_for_staff_and_has_a_most_of_ports() {
    let cloud = TestCloud::start().await;
    let url = format!("{}/inventory/v1/document", cloud.server.url);
    let unparsable = http().put(url).bearer_auth(&cloud.accounts.tokens.monapp).body("[unclosed");
    assert_eq!(unparsable.send().await.unwrap().status(), 403);

    let mut inventory = test_inventory();
    let patterns = (0..60).map(|slot| json!({"name": format!("p{slot}x[1-1024]"), "transceiver": "10GBASE-LR"}));
    inventory["points_of_presence"][1]["clusters"][0]["devices"][1]["ports"] = patterns.collect();
    assert!(refused(cloud.put_inventory(&inventory).await, Reason::TooLarge).message.contains("the most is 30000"));
}
