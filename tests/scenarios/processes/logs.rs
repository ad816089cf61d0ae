//! Tests what the programs write with `--log-format json`.

use serde_json::Value;
use trunkline_tests::{Layout, Order, path, until};

#[tokio::test]
async fn json_logs_lead_from_a_request_id_to_its_operations_end() {
    let zones = Layout::of(1).option("--log-format=json").start().await;
    let http = trunkline_tests::http();
    let request = http
        .post(format!("{}{}", zones.address(0), path::TRUNKS))
        .json(&zones.trunk_body("ams-1"));
    let reply = request
        .bearer_auth(&zones.accounts.tokens.support)
        .send()
        .await
        .unwrap();
    let request_id = reply.headers()["X-Request-Id"].to_str().unwrap().to_owned();
    let order = Order::new(&zones.tenant, path::TRUNKS, &reply.json().await.unwrap());
    order.succeeds().await;

    let logged = async |message: &str| {
        let output = zones.servers[0].output();
        let whole_lines = output
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        whole_lines
            .map(|line| serde_json::from_str::<Value>(line).expect(line))
            .find(|line| line["message"] == message)
    };
    let accepted = until("the acceptance is logged", async || {
        logged("operation accepted").await
    })
    .await;
    assert!(
        accepted["spans"][0]["request_id"] == request_id && accepted["operation_id"] == order.id,
        "{accepted}"
    );
    let done = until("the end is logged", async || logged("operation done").await).await;
    assert!(
        done["spans"][0]["operation_id"] == order.id && done["outcome"] == "succeeded",
        "{done}"
    );

    let logs = zones.logs();
    let tokens = &zones.accounts.tokens;
    for secret in [
        &tokens.support,
        &tokens.agent,
        &zones.database.secret_key,
        &zones.database.url,
        &zones.redis.url,
    ] {
        assert!(!logs.contains(secret));
    }
    zones.assert_invariants().await;
}
