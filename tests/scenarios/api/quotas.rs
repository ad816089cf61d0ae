//! Checks the limits on how much one tenant can order, store and keep waiting.

use std::collections::BTreeSet;

use sea_orm::ConnectionTrait;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{
    TestCloud, connection_body, eventually, http, migration::Checkout, path, refused,
    test_inventory,
};
use trunkline_wire::operation::OperationList;

#[tokio::test]
async fn networks_subnets_and_tickets_stop_at_their_quotas_even_when_ordered_at_once() {
    let cloud = TestCloud::start().await;
    let network = cloud.active_network().await;
    cloud
        .set_quotas(json!({"networks": 4, "subnetsPerNetwork": 3, "openTickets": 3}))
        .await;
    let subnet = |index| json!({"networkId": network.id, "zoneId": "zone-a", "v4CidrBlocks": [format!("10.{index}.0.0/24")]});
    let ticket = |_| json!({"spec": {"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS"}});
    let bodies: [(_, &dyn Fn(u8) -> Value); 3] = [
        (path::NETWORKS, &|_| json!({})),
        (path::SUBNETS, &subnet),
        (path::TICKETS, &ticket),
    ];
    for (collection, body) in bodies {
        let order = async |index| {
            let mut body = body(index);
            body["folderId"] = cloud.folder.clone().into();
            cloud.tenant.post::<Value>(collection, &body).await
        };
        let (accepted, refusals): (Vec<_>, Vec<_>) = futures::future::join_all((0..8).map(order))
            .await
            .into_iter()
            .partition(Result::is_ok);
        assert_eq!(accepted.len(), 3, "{collection}: {refusals:?}");
        refusals
            .into_iter()
            .for_each(|reply| drop(refused(reply, Reason::QuotaExceeded)));
    }
    let usage = cloud.quota_usage().await;
    assert_eq!(
        [
            &usage["networks"],
            &usage["subnetsPerNetwork"],
            &usage["openTickets"]
        ],
        ["4", "3", "3"]
    );
    cloud.as_stranger().active_network().await;
}

#[tokio::test]
async fn an_order_beyond_the_unfinished_ones_is_told_to_wait_and_our_client_does() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.set_quotas(json!({"unfinishedOperations": 1})).await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    cloud.order_connection(&trunk, 100).await;

    let request = http()
        .post(format!("{}{}", cloud.server.url, path::PRIVATE))
        .bearer_auth(&cloud.accounts.tokens.admin);
    let reply = request
        .body(connection_body(&trunk, 101).to_string())
        .send()
        .await
        .unwrap();
    assert_eq!(
        (
            reply.status().as_u16(),
            reply.headers()["Retry-After"].to_str().unwrap()
        ),
        (429, "1")
    );
    cloud.as_stranger().active_trunk("fra-1").await;
    cloud
        .post_staff_verb(&trunk, "suspend", json!({"reason": "Abuse."}))
        .await;

    let resume = async {
        eventually("both wait", async || {
            cloud
                .database
                .count("operations WHERE next_step = 'await_deploy'")
                .await
                == 2
        })
        .await;
        cloud.cluster_command("clusters/ams-1-a:resume").await;
    };
    tokio::join!(cloud.active_network(), resume);
}

#[tokio::test]
async fn two_orders_that_each_fit_a_quota_do_not_both_get_it() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 1}))
        .await;
    // This lock keeps every step from reserving quota until both orders have been accepted.
    let blocker = cloud.engine().store.snapshot().await.unwrap();
    blocker
        .execute_unprepared("LOCK TABLE usage IN SHARE MODE")
        .await
        .unwrap();
    let orders = [
        cloud.order_connection(&trunk, 100).await,
        cloud.order_connection(&trunk, 101).await,
    ];
    drop(blocker);
    let mut errors = Vec::new();
    for order in orders {
        errors.extend(order.ends().await.error.and_then(|status| status.reason()));
    }
    assert_eq!(errors, [Reason::QuotaExceeded]);
}

#[tokio::test]
async fn an_inventory_is_parsed_only_for_staff_and_has_a_limit_on_ports() {
    let cloud = TestCloud::start().await;
    let url = format!("{}/inventory/v1/document", cloud.server.url);
    let unparsable = http()
        .put(url)
        .bearer_auth(&cloud.accounts.tokens.monapp)
        .body("[unclosed");
    assert_eq!(unparsable.send().await.unwrap().status(), 403);

    let mut inventory = test_inventory();
    // The server counts the shorter list's ports after expanding the patterns, and refuses the
    // longer list without expanding them.
    for count in [30, 5_000] {
        let patterns = (0..count)
            .map(|slot| json!({"name": format!("p{slot}x[1-1024]"), "transceiver": "10GBASE-LR"}));
        inventory["points_of_presence"][1]["clusters"][0]["devices"][1]["ports"] =
            patterns.collect();
        assert!(
            refused(cloud.put_inventory(&inventory).await, Reason::TooLarge)
                .message
                .contains("the most is 30000")
        );
    }
}

#[tokio::test]
async fn a_page_of_large_operations_ends_early_and_the_next_goes_on_from_there() {
    let cloud = TestCloud::start().await;
    let connection = cloud
        .long_history(&cloud.active_trunk("ams-1").await, 60)
        .await;
    let history = format!("{connection}/operations");
    let first = cloud
        .tenant
        .request(Method::GET, &history)
        .query("pageSize", 1000)
        .send_for_bytes()
        .await
        .unwrap();
    assert!(
        first.len() < 1024 * 1024,
        "the page has {} bytes",
        first.len()
    );
    let first: OperationList = serde_json::from_slice(&first).unwrap();
    assert!(first.operations.len() < 60 && !first.next_page_token.is_empty());
    let all = cloud.tenant.list::<OperationList>(&history).await.unwrap();
    assert_eq!(
        (
            all.len(),
            all.iter()
                .map(|operation| &operation.id)
                .collect::<BTreeSet<_>>()
                .len()
        ),
        (60, 60)
    );
}

#[tokio::test]
async fn a_tokens_requests_wait_for_each_other_but_not_for_a_long_poll_or_another_token() {
    let cloud = TestCloud::builder()
        .with(|builder| builder.api.requests_in_flight = Some(1))
        .start()
        .await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let parked = cloud.order_connection(&trunk, 100).await;
    let meanwhile = async {
        // A request whose body has not arrived stays in flight for as long as its sender likes.
        let mut slow = TcpStream::connect(cloud.server.url.trim_start_matches("http://"))
            .await
            .unwrap();
        let token = &cloud.accounts.tenants[0].token;
        let request_head = format!(
            "POST {} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n",
            path::NETWORKS
        );
        slow.write_all(request_head.as_bytes()).await.unwrap();
        // The server answers "100 Continue" once it has begun to work on the request.
        slow.read_exact(&mut [0; 12]).await.unwrap();

        let mut second_request = Box::pin(cloud.get(&trunk));
        let stranger = cloud.as_stranger();
        tokio::select! {
            _ = &mut second_request => panic!("the token had two requests in flight"),
            _ = stranger.active_trunk("fra-1") => {}
        }
        drop(slow);
        second_request.await;
        cloud.cluster_command("clusters/ams-1-a:resume").await;
    };
    tokio::join!(parked.succeeds(), meanwhile);
}

#[tokio::test]
async fn a_folder_with_5001_networks_can_be_exported_and_applied() {
    let cloud = TestCloud::start().await;
    cloud.many_networks(&cloud.database, 5_001).await;
    let checkout = Checkout::new(&cloud, &test_inventory().to_string());
    checkout.succeeds("trunkline export -f exported.yaml").await;
    assert!(checkout.read("exported.yaml").lines().count() > 5_001);
    let output = checkout
        .succeeds("trunkline apply -f exported.yaml --prune")
        .await;
    assert!(output.starts_with("Nothing to change."), "{output:.1000}");
}
