//! Runs the benchmark on the workflow engines that Trunkline is compared with, through
//! `tests/peers/run`.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Figures;

/// Returns the versions of the peer's components, and its figures.
pub fn measure(peer: &str) -> Result<(String, Figures)> {
    let run = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/run");
    let output = Command::new(run)
        .arg(peer)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "{peer} did not run; tests/peers/README.md says what it needs"
    );
    let output: Value = serde_json::from_str(
        String::from_utf8(output.stdout)?
            .lines()
            .last()
            .unwrap_or_default(),
    )?;
    let figure = |name: &str| {
        output[name]
            .as_f64()
            .with_context(|| format!("{peer} gave no {name}"))
    };
    let figures = Figures {
        per_second: figure("workflows_per_s")?,
        median_ms: figure("p50_ms")?,
        p99_ms: figure("p99_ms")?,
        memory_mib: figure("pss_mb")?,
    };
    Ok((
        output["version"].as_str().unwrap_or_default().to_owned(),
        figures,
    ))
}
