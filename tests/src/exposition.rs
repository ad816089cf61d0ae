//! Reads and checks metrics in Prometheus's text format.

use std::process::Command;

/// Asserts that every metric in the text is in the manual, and passes `promtool`, which requires a
/// help text.
#[track_caller]
pub fn assert_metrics_documented(text: &str) {
    let manual = include_str!("../../docs/reference/metrics.md");
    for name in text
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        let link_metric = ["trunkline_trunk_", "trunkline_connection_"]
            .iter()
            .find_map(|kind| name.strip_prefix(kind));
        assert!(
            manual.contains(&format!("`{}`", link_metric.unwrap_or(name))),
            "{name} is not in docs/reference/metrics.md"
        );
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let checked = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(file.reopen().unwrap())
        .output();
    let checked = checked.expect("promtool is missing; `make test` installs it");
    assert!(
        checked.status.success(),
        "{}",
        String::from_utf8_lossy(&checked.stderr)
    );
}

/// Returns the value of the series whose name and labels are written exactly as `series`.
pub fn sample(text: &str, series: &str) -> Option<f64> {
    text.lines().find_map(|line| {
        line.strip_prefix(series)?
            .strip_prefix(' ')?
            .split(' ')
            .next()?
            .parse()
            .ok()
    })
}
