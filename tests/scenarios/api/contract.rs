//! Checks the API against what others rely on: the committed OpenAPI document, the manual's list of
//! errors, and Yandex Cloud's message classes. A fuzzer looks for replies that break the first two.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::process::Command;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, in_repository, path};

use super::{public_body, raw, subnet_body};

/// What the manual promises for one error reason.
#[derive(Debug, PartialEq, Serialize)]
struct PromisedError {
    /// The gRPC code.
    code: i32,
    /// The HTTP status. It is `None` for a reason that appears only inside an operation.
    status: Option<u16>,
}

/// Reads the errors page, and returns its reasons in the order of its table.
fn promised_errors() -> Vec<(String, PromisedError)> {
    let page = std::fs::read_to_string(in_repository("docs/reference/errors.md")).unwrap();
    let statuses = statuses_by_code(&page);
    let read_row = |row: &str| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let reason = cells[1].trim_matches('`').to_owned();
        let code = cells[2].parse().unwrap();
        // A reason with a status of its own names it in its cause.
        let own_status = cells[3]
            .split_once("HTTP status ")
            .map(|(_, rest)| &rest[..3]);
        let status = own_status
            .map(|status| status.parse().unwrap())
            .or(statuses.get(&code).copied());
        (reason, PromisedError { code, status })
    };
    let rows = page.lines().filter(|line| line.starts_with("| `"));
    rows.map(read_row).collect()
}

/// Reads the table whose first row has codes, such as `3, 9`, and whose second has their statuses.
fn statuses_by_code(page: &str) -> BTreeMap<i32, u16> {
    let cells_of = |heading: &str| {
        let row = page.lines().find_map(|line| line.strip_prefix(heading));
        let row = row.unwrap_or_else(|| panic!("the errors page has no row {heading}"));
        row.split_terminator('|').map(str::trim)
    };
    let mut statuses = BTreeMap::new();
    for (codes, status) in cells_of("| Code |").zip(cells_of("| HTTP status |")) {
        for code in codes.split(", ") {
            statuses.insert(code.parse().unwrap(), status.parse().unwrap());
        }
    }
    statuses
}

async fn assert_succeeds(mut tool: Command) {
    let output = tool
        .env("NO_PROXY", "*")
        .output()
        .await
        .expect("the Python tools are missing; `make test` installs them");
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn the_committed_document_is_the_real_one() {
    let file = in_repository("docs/openapi.json");
    let document = trunkline_api::rest::document();
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(&file, format!("{document:#}\n")).unwrap();
    }
    assert!(
        std::fs::read_to_string(file).unwrap() == format!("{document:#}\n"),
        "docs/openapi.json has drifted. Run `make openapi`."
    );
    let routes = document["paths"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|methods| methods.as_object().unwrap().values());
    for route in routes {
        assert!(
            route["summary"].is_string(),
            "{} has no summary",
            route["operationId"]
        );
    }
}

#[test]
fn every_reason_is_documented_with_its_code_and_http_status() {
    let describe = |reason: &Reason| {
        let code = reason.code();
        // No request is refused as cancelled. Only an operation ends that way.
        let status = (*reason != Reason::Cancelled).then(|| reason.http_status());
        let error = PromisedError {
            code: code as i32,
            status,
        };
        (reason.to_string(), error)
    };
    let actual: Vec<_> = Reason::ALL.iter().map(describe).collect();
    assert_eq!(promised_errors(), actual);
}

#[tokio::test]
async fn the_reference_page_shows_the_real_routes() {
    let cloud = TestCloud::start().await;
    let (status, page) = raw(&cloud, "", "GET", "/docs", "").await;
    assert!(status == 200 && page.contains("/operations/{id}:wait") && !page.contains("/_verb/"));
    for probe in ["/healthz", "/readyz"] {
        assert_eq!(raw(&cloud, "", "GET", probe, "").await.0, 200);
    }
}

#[tokio::test]
async fn yandex_clouds_routes_are_served_and_its_classes_parse_the_replies() {
    for style in ["plain", "numbers"] {
        let cloud = TestCloud::start().await;
        let mut python = Command::new(in_repository(".venv/bin/python"));
        python
            .arg(in_repository("tests/compat/yandex_messages.py"))
            .args([&cloud.server.url, &cloud.folder, style])
            .env("TOKEN", &cloud.accounts.tokens.admin);
        assert_succeeds(python).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn schemathesis_finds_no_server_error_and_no_reply_that_breaks_the_schema() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    let network = cloud.active_network().await;
    let public = cloud
        .create(path::PUBLIC, public_body(&trunk, "192.0.2.0/24"))
        .await
        .succeeds()
        .await;
    let subnet = cloud
        .create(path::SUBNETS, subnet_body(&network, "10.0.0.0/24"))
        .await
        .succeeds()
        .await;
    let instance = cloud.active_instance(&[&connection]).await;
    let operation =
        cloud.admin.get::<Value>("/operations").await.unwrap()["operations"][0]["id"].take();
    // With made-up ids alone, nearly every request would end at a 404.
    let mut ids = json!({"/operations": operation, "/admin/v1/organizations": cloud.organization, "/admin/v1/folders": cloud.folder});
    for resource in [
        trunk,
        connection,
        public,
        network,
        subnet,
        instance,
        super::tickets::file_ticket(&cloud).await,
    ] {
        ids[resource.collection] = resource.id.into();
    }

    let promised_errors = BTreeMap::from_iter(promised_errors());
    let dir = tempfile::tempdir().unwrap();
    let mut fuzzer = Command::new(in_repository(".venv/bin/schemathesis"));
    fuzzer
        .current_dir(dir.path())
        .env(
            "SCHEMATHESIS_HOOKS",
            in_repository("tests/compat/fuzz_hooks.py"),
        )
        .env("REAL_IDS", ids.to_string())
        .env("PROMISED_ERRORS", json!(promised_errors).to_string());
    fuzzer.args([
        "run",
        &format!("{}/openapi.json", cloud.server.url),
        "--header",
        &format!("Authorization: Bearer {}", cloud.accounts.tokens.admin),
    ]);
    // `status_is_as_promised` is defined in the hooks file.
    fuzzer.args([
        "--checks",
        "not_a_server_error,status_is_as_promised,content_type_conformance,response_schema_conformance",
    ]);
    let examples = std::env::var("FUZZ_EXAMPLES").unwrap_or_else(|_| "10".to_owned());
    fuzzer.args([
        "--phases",
        "examples,fuzzing",
        "--seed",
        "1",
        "--max-examples",
        &examples,
        "--suppress-health-check",
        "all",
        "--generation-database",
        "none",
    ]);
    // The two long polls are meant to hang. The simulator's routes edit a device behind the agent's
    // back, which would leave the device unlike its config.
    fuzzer.args([
        "--exclude-operation-id-regex",
        "^(pollCluster|takeLooks|putSim.*)$",
        "--request-timeout",
        "60",
    ]);
    assert_succeeds(fuzzer).await;
}
