//! Tests what scripts rely on: exit codes, errors as JSON, and commands that are safe to repeat.

use serde_json::{Value, json};
use trunkline::local::free_port;
use trunkline_tests::TestCloud;

use super::{PEERING, TRUNK, User, users};

/// Runs a command that must fail with `--output json`. Returns its exit code and its error, which
/// must be all of its standard error.
async fn json_error(user: &User<'_>, line: &str) -> (i32, Value) {
    let (code, stdout, stderr) = user.run(&format!("{line} --output json"), "").await;
    assert_eq!(stdout, "", "{line}");
    let error = serde_json::from_str(&stderr).unwrap_or_else(|_| panic!("{line}\n{stderr}"));
    (code, error)
}

#[tokio::test]
async fn each_way_to_go_wrong_has_its_exit_code_and_its_json() {
    let cloud = TestCloud::start().await;
    let [tenant, admin] = users(&cloud);
    admin.succeeds(&format!("{TRUNK} --name main"), "").await;
    cloud
        .set_faults("ams-edge-1", json!({"rejectContaining": "65001"}))
        .await;
    let connection = format!("private-connection create --trunk main {PEERING}");
    let bad_vlan = format!("{connection} --vlan 1");
    let nobody_listens = format!("--api http://127.0.0.1:{}", free_port().unwrap());
    let list = format!("trunk list {nobody_listens}");
    let lookup = format!("operation list --resource main {nobody_listens}");
    let apply = format!("apply -f config.yaml {nobody_listens}");
    let cases = [
        (&*bad_vlan, 1, "refused", json!("OUT_OF_RANGE")),
        ("trunk get mian", 1, "refused", json!("NOT_FOUND")),
        ("trunk update main", 1, "refused", Value::Null),
        ("trunk list --colour red", 2, "usage", Value::Null),
        (&connection, 3, "failed", json!("DEVICE_REJECTED")),
        (&list, 4, "unreachable", Value::Null),
        (&lookup, 4, "unreachable", Value::Null),
        (&apply, 4, "unreachable", Value::Null),
    ];
    for (line, expected_code, outcome, reason) in cases {
        let (code, error) = json_error(&tenant, line).await;
        assert_eq!(code, expected_code, "{line}\n{error}");
        assert_eq!(error["outcome"], outcome, "{line}\n{error}");
        assert_eq!(error["reason"], reason, "{line}\n{error}");
        assert_ne!(error["message"].as_str().unwrap(), "", "{line}");

        let (code, _, stderr) = tenant.run(line, "").await;
        assert_eq!(code, expected_code, "{line}\n{stderr}");
        assert!(stderr.contains("error: "), "{line}\n{stderr}");
    }

    let (_, refusal) = json_error(&tenant, &bad_vlan).await;
    assert_eq!(
        refusal["details"][1]["fieldViolations"][0]["field"],
        "vlanId"
    );
    let (_, failure) = json_error(&tenant, &connection).await;
    let operation = failure["operationId"].as_str().unwrap();
    let waited = json_error(&tenant, &format!("operation wait {operation}")).await;
    assert_eq!(waited, (3, failure));
}

#[tokio::test]
async fn a_command_that_is_repeated_with_its_key_orders_once() {
    let cloud = TestCloud::start().await;
    let [_, admin] = users(&cloud);
    let create = format!("{TRUNK} --idempotency-key order-17");
    let first = admin.json(&create).await;
    assert_eq!(admin.json(&create).await["id"], first["id"]);
    assert_eq!(cloud.database.count("operations").await, 1);

    let output = admin.fails(&format!("{create} --name other")).await;
    assert!(
        output.contains("--idempotency-key: This key started operation"),
        "{output}"
    );
    // An empty key most likely comes from a variable that is not set, and protects nothing.
    for key in ["''", "größe"] {
        let line = format!("{TRUNK} --idempotency-key {key}");
        let (code, _, stderr) = admin.run(&line, "").await;
        assert!(code == 2 && stderr.contains("printable ASCII"), "{stderr}");
    }
    assert_ne!(admin.json(TRUNK).await["id"], first["id"]);
}

#[test]
fn a_verb_takes_a_key_exactly_if_its_route_does() {
    let document = trunkline_api::rest::document();
    let without_arguments = |route: &str| route.split(['{', '}']).step_by(2).collect::<String>();
    let mut keyed_routes = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, route) in methods.as_object().unwrap() {
            if route["parameters"].to_string().contains("Idempotency-Key") {
                let route = format!("{} {path}", method.to_uppercase());
                keyed_routes.push(without_arguments(&route));
            }
        }
    }
    let nouns: Vec<_> = trunkline::cli::commands().collect();
    let verbs = nouns.iter().flat_map(clap::Command::get_subcommands);
    for (verb, route) in verbs.zip(trunkline::cli::routes()) {
        let mut flags = verb.get_arguments().filter_map(clap::Arg::get_long);
        assert_eq!(
            flags.any(|flag| flag == "idempotency-key"),
            keyed_routes.contains(&without_arguments(&route)),
            "{route}"
        );
    }
}
