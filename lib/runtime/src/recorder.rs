//! Records the process's metrics, and renders them for Prometheus. A process has one recorder,
//! however many servers and agents run in it.

use std::{sync::OnceLock, time::Duration};

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4";

/// Pairs each metric's name with its description.
pub type Help = [(&'static str, &'static str)];

/// Adds these descriptions, and starts recording if the process does not record yet.
pub fn install(help: &Help) {
    handle();
    describe(help);
}

/// Renders the recorded metrics in Prometheus's text format.
pub fn render() -> String {
    handle().render()
}

/// Renders the gauges that `fill` sets, and then forgets them. So when an object is removed, its
/// series disappear from the next scrape.
pub fn render_once(help: &Help, fill: impl FnOnce()) -> String {
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || {
        describe(help);
        fill();
    });
    recorder.handle().render()
}

fn handle() -> &'static PrometheusHandle {
    static HANDLE: OnceLock<PrometheusHandle> = OnceLock::new();
    HANDLE.get_or_init(|| {
        let bucket_seconds = [
            0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0,
        ];
        let recorder = PrometheusBuilder::new()
            .set_buckets(&bucket_seconds)
            .expect("there are buckets")
            .build_recorder();
        let handle = recorder.handle();
        let upkeep = recorder.handle();
        let _ = metrics::set_global_recorder(recorder);
        // Without upkeep, the samples of a process that nobody scrapes would pile up.
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(Duration::from_secs(5));
                upkeep.run_upkeep();
            }
        });
        handle
    })
}

/// Every metric is described as a gauge. That works because the exporter keeps one description for
/// each name, whatever the metric's type.
fn describe(help: &Help) {
    for (name, text) in help {
        metrics::describe_gauge!(*name, *text);
    }
}
