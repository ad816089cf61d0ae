//! Tests the statements of all organizations, and has the public validator judge the FOCUS export.

use std::process::Command;

use serde_json::{Value, json};
use trunkline_tests::{in_repository, run_to_end, scrape};

use super::{availability::with_a_bad_march, manual_metering, put_contract, put_prices};

/// Returns what the validator prints.
async fn validate(csv: &str) -> String {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    std::fs::write(&file, csv).unwrap();
    // It opens its list of currencies by a path that is relative to its own package.
    let find_package =
        "import os, focus_validator as it; os.chdir(os.path.dirname(it.__path__[0]))";
    let mut command = Command::new(in_repository(".focus-validator/bin/python"));
    command.args([
        "-W",
        "ignore",
        "-c",
        &format!("{find_package}\nfrom focus_validator.main import main; main()"),
    ]);
    command
        .args(["--validate-version", "1.0", "--data-file"])
        .arg(file.path());
    run_to_end(command).await.1
}

#[tokio::test(flavor = "multi_thread")]
async fn finance_gets_every_statement_as_json_csv_and_focus() {
    let cloud = manual_metering().start().await;
    with_a_bad_march(&cloud).await;
    let rename = json!({"displayName": "=Example, Inc."});
    cloud
        .admin
        .patch::<Value>(
            &format!("/admin/v1/organizations/{}", cloud.organization),
            &rename,
        )
        .await
        .unwrap();
    let export = async |format: &str| {
        scrape(
            &format!(
                "{}/billing/v1/statements/2020-03/{format}",
                cloud.server.url
            ),
            &cloud.accounts.tokens.support,
        )
        .await
    };
    let (status, refusal) = export("focus").await;
    assert!(status == 400 && refusal.contains("UNPRICED"), "{refusal}");

    let list = "{currency: EUR, per_month: {port.10GBASE-LR: 250, capacity.1G: 50}, per_hour: {connection.private: 0.01},
                 once: {capacity.1G: 100}, service_levels: {SINGLE: {target: 99.9, credits: [{percent: 10}]}}}";
    put_prices(&cloud, "2020-01", list).await.unwrap();
    let contract =
        "{per_month: {port.10GBASE-LR: 200}, minimum_term_months: 2, billed_to: carrier}";
    put_contract(&cloud, "2020-01?reprice=true", contract)
        .await
        .unwrap();
    let all: Value = cloud
        .support
        .get("/billing/v1/statements/2020-03")
        .await
        .unwrap();
    let summary = all["statements"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| [&it["organizationName"], &it["total"]]);
    assert_eq!(Vec::from_iter(summary), [["tenant-a", "581.70"]]);
    let (_, csv) = export("csv").await;
    assert_eq!(
        csv.matches("\"'=Example, Inc.\",carrier").count(),
        7,
        "{csv}"
    );

    let (_, focus) = export("focus").await;
    assert!(
        focus.contains("200.00,200.00,200.00,250.00,EUR,carrier"),
        "{focus}"
    );
    let verdict = validate(&focus).await;
    assert!(verdict.ends_with("Validation succeeded."), "{verdict}");
    let verdict = validate(&focus.replace("Networking", "Cables")).await;
    assert!(verdict.contains("Validation failed"), "{verdict}");
}
