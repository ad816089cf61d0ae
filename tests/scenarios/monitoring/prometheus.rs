//! Runs a real Prometheus, with the config and the rules that ship in `docker/`.

use std::{
    collections::BTreeSet,
    fs,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;
use trunkline::local::{Process, free_port};
use trunkline_monapp::RemoteWrite;
use trunkline_tests::{
    Layout, Receiver, TestCloud, eventually, in_repository, run_to_end, scrape, until,
};
use trunkline_tls::Trust;

struct Prometheus {
    url: String,
    _process: Process,
    _dir: TempDir,
}

#[tokio::test]
async fn the_rules_pass_their_unit_tests_and_each_has_a_runbook_entry() {
    let mut promtool = Command::new("promtool");
    promtool
        .args(["test", "rules", "alerts.test.yml"])
        .current_dir(in_repository("docker"));
    let (code, output) = run_to_end(promtool).await;
    assert_eq!(code, 0, "{output}");

    let read = |name| fs::read_to_string(in_repository("docker").join(name)).unwrap();
    let rules = read("alerts.yml");
    let tests = read("alerts.test.yml");
    let runbooks = read("../docs/repair/alerts.md");
    let alerts: Vec<_> = rules
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- alert: "))
        .collect();
    assert_eq!(
        alerts,
        runbooks
            .lines()
            .filter_map(|line| line.strip_prefix("## "))
            .collect::<Vec<_>>()
    );
    assert!(
        alerts
            .iter()
            .all(|alert| tests.contains(&format!("alertname: {alert}\n")))
    );
    // A rule on a metric that does not exist would never fire.
    let words = rules.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    for name in words.filter(|word| word.starts_with("trunkline_")) {
        let name = name.trim_start_matches("trunkline_connection_");
        assert!(
            read("../docs/reference/metrics.md").contains(&format!("`{name}`")),
            "there is no metric {name}"
        );
    }
}

#[tokio::test]
async fn prometheus_scrapes_the_server_and_monapp() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let monapp = cloud.monapp("a").await;
    // An agent inside the test's process has no listener, so its job is left without a target.
    let config = fs::read_to_string(in_repository("docker").join("prometheus.yml"))
        .unwrap()
        .replace("15s", "1s");
    let config = config
        .replace("\"127.0.0.1:8081\"", "")
        .replace("127.0.0.1:8080", &cloud.server.url[7..]);
    let prometheus = Prometheus::start(
        &config.replace("127.0.0.1:8082", &monapp.url[7..]),
        &cloud.accounts.tokens.monapp,
    )
    .await;

    prometheus
        .wait_for(&format!(
            "trunkline_connection_bgp_up{{resource_id='{}'}} == 1",
            connection.id
        ))
        .await;
    prometheus
        .wait_for("rate(trunkline_trunk_bytes_total{direction='from-cloud'}[10s]) > 0")
        .await;
    prometheus
        .wait_for("trunkline_pool_values{kind='PORT',state='BUSY'} == 1")
        .await;
}

#[tokio::test]
async fn a_rate_is_steady_when_scrapes_outpace_polls_and_three_monapps_share_one_address() {
    let cloud = TestCloud::start().await;
    cloud.active_trunk("ams-1").await;
    let mut monapps = Vec::new();
    for (id, milliseconds) in [("a", 1_500), ("b", 2_300), ("c", 3_100)] {
        let interval = std::time::Duration::from_millis(milliseconds);
        monapps.push(
            cloud
                .monapp_with(id, |monapp| monapp.settings.interval = interval)
                .await,
        );
    }
    // The balancer sends each scrape to the next monapp, whose reading may be older than the
    // previous monapp's.
    let token = cloud.accounts.tenants[0].token.clone();
    let urls: Vec<_> = monapps
        .iter()
        .map(|monapp| format!("{}/metrics/folders/{}", monapp.url, cloud.folder))
        .collect();
    let turn = AtomicUsize::new(0);
    let balancer = poem::endpoint::make(move |_| {
        let url = urls[turn.fetch_add(1, Ordering::Relaxed) % urls.len()].clone();
        let token = token.clone();
        async move { scrape(&url, &token).await.1 }
    });
    let address = format!("127.0.0.1:{}", free_port().unwrap());
    let server =
        poem::Server::new(poem::listener::TcpListener::bind(address.clone())).run(balancer);
    let _balancer = AbortOnDropHandle::new(tokio::spawn(server));
    let job = format!("{{job_name: tenant, static_configs: [{{targets: ['{address}']}}]}}");
    let prometheus = Prometheus::start(
        &format!("global: {{scrape_interval: 1s}}\nscrape_configs: [{job}]"),
        "",
    )
    .await;

    let bytes = "trunkline_trunk_bytes_total{direction='to-cloud'}";
    prometheus
        .wait_for(&format!("changes({bytes}[2m]) >= 8"))
        .await;
    assert_eq!(
        prometheus.query(&format!("resets({bytes}[2m]) > 0")).await,
        json!([])
    );
    assert_eq!(
        prometheus
            .query(&format!(
                "count_over_time({bytes}[2m]) > changes({bytes}[2m]) + 1"
            ))
            .await,
        json!([])
    );
    // The simulated trunk carries 20 to 30 Mbit/s on average, and its rate swings by less than two
    // thirds of that.
    prometheus
        .wait_for(&format!("7e6 < 8 * rate({bytes}[10s]) < 50e6"))
        .await;
    let rates = format!("rate({bytes}[8s])[2m:1s]");
    assert_eq!(
        prometheus
            .query(&format!("8 * max_over_time({rates}) > 50e6"))
            .await,
        json!([])
    );
}

#[tokio::test]
async fn every_panel_of_the_grafana_dashboards_gets_data_from_prometheus() {
    let mut zones = Layout::of(1).start().await;
    zones.active_lag(2).await;
    zones
        .active_instance(&[&zones.active_private_connection().await])
        .await;
    let mut monapp = zones.monapp(0);
    let mut targets = vec![zones.address(0)["http://".len()..].to_owned()];
    for process in [&mut zones.agents[0], &mut monapp] {
        process.wait_for_output("started").await.unwrap();
        let output = process.output();
        let address = output
            .split_once("url=\"http://")
            .unwrap()
            .1
            .split('"')
            .next()
            .unwrap();
        targets.push(address.to_owned());
    }
    let mut config = fs::read_to_string(in_repository("docker").join("prometheus.yml"))
        .unwrap()
        .replace("15s", "1s");
    for (port, target) in (8080..).zip(targets) {
        config = config.replace(&format!("127.0.0.1:{port}"), &target);
    }
    let prometheus = Prometheus::start(&config, &zones.accounts.tokens.monapp).await;

    let mut panels = 0;
    for name in ["tenant", "operator"] {
        let text = fs::read_to_string(
            in_repository("docker").join(format!("grafana/dashboards/{name}.json")),
        )
        .unwrap();
        let text = text
            .replace("$__rate_interval", "1m")
            .replace("$folder", &zones.folder)
            .replace("$trunk", ".*");
        for panel in serde_json::from_str::<Value>(&text).unwrap()["panels"]
            .as_array()
            .unwrap()
        {
            for target in panel["targets"].as_array().unwrap() {
                let query = target["expr"].as_str().unwrap();
                assert!(
                    name == "operator" || query.contains(&zones.folder),
                    "{query} shows other folders"
                );
                prometheus.wait_for(query).await;
            }
            panels += 1;
        }
    }
    assert!(panels > 20);
    zones.assert_invariants().await;
}

#[tokio::test]
async fn prometheus_receives_remote_write_and_a_deleted_resources_series_end() {
    let cloud = TestCloud::start().await;
    let prometheus = Prometheus::start("{}", "").await;
    let connection = cloud.active_private_connection().await;
    let receiver = RemoteWrite::new(
        &format!("{}/api/v1/write", prometheus.url),
        "X-Scope-OrgID",
        None,
        &Trust::default(),
    )
    .unwrap();
    let _monapp = cloud
        .monapp_with("a", |monapp| monapp.settings.remote_write = Some(receiver))
        .await;

    let selector = format!(
        "{{resource_id='{}',folder_id='{}'}}",
        connection.id, cloud.folder
    );
    prometheus
        .wait_for(&format!(
            "rate(trunkline_connection_bytes_total{selector}[1m]) > 0"
        ))
        .await;
    prometheus
        .wait_for(&format!("trunkline_connection_bgp_state{selector} == 6"))
        .await;
    prometheus
        .wait_for("trunkline_trunk_light_dbm{port='port1',direction='to-cloud'} < 0")
        .await;
    cloud.delete(&connection).await.succeeds().await;
    // If monapp did not mark the series as ended, Prometheus would show them for five more minutes.
    eventually("its series have ended", async || {
        prometheus.query(&selector).await == json!([])
    })
    .await;
    prometheus.wait_for("trunkline_trunk_link_up == 1").await;
}

#[tokio::test]
async fn each_remote_write_holds_one_folder_and_names_it() {
    let cloud = TestCloud::start().await;
    let receiver = Receiver::start(503).await;
    let stranger = cloud.as_stranger();
    tokio::join!(
        cloud.active_private_connection(),
        stranger.active_private_connection()
    );
    let target = RemoteWrite::new(
        &receiver.url,
        "X-Tenant",
        Some("secret".to_owned()),
        &Trust::default(),
    )
    .unwrap();
    let _monapp = cloud
        .monapp_with("a", |monapp| monapp.settings.remote_write = Some(target))
        .await;
    eventually("a write has failed", async || !receiver.posts().is_empty()).await;
    receiver.answer_with(204);

    let accepted = || {
        receiver
            .posts()
            .into_iter()
            .filter(|post| post.status == 204)
    };
    let tenants = || {
        accepted()
            .map(|post| post.headers["X-Tenant"].to_str().unwrap().to_owned())
            .collect::<BTreeSet<_>>()
    };
    eventually("both folders are written", async || tenants().len() == 2).await;
    for post in accepted() {
        let body = snap::raw::Decoder::new()
            .decompress_vec(&post.body)
            .unwrap();
        let folders_in_body = [&cloud.folder, &stranger.folder]
            .into_iter()
            .filter(|id| String::from_utf8_lossy(&body).contains(*id));
        assert_eq!(
            folders_in_body.collect::<Vec<_>>(),
            [post.headers["X-Tenant"].to_str().unwrap()]
        );
        assert_eq!(post.headers["Authorization"], "Bearer secret");
    }
}

impl Prometheus {
    async fn start(config: &str, token: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let listen = format!("127.0.0.1:{}", free_port().unwrap());
        fs::write(dir.path().join("prometheus.yml"), config).unwrap();
        fs::write(dir.path().join("trunkline-token"), token).unwrap();
        fs::copy(
            in_repository("docker").join("alerts.yml"),
            dir.path().join("alerts.yml"),
        )
        .unwrap();
        let mut command = Command::new("prometheus");
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.enable-remote-write-receiver",
        ]);
        command
            .args(["--web.listen-address", &listen])
            .current_dir(&dir);
        let mut process = Process::spawn(command, &dir.path().join("log"), Signal::KILL).unwrap();
        process.wait_for_output("Server is ready").await.unwrap();
        Self {
            url: format!("http://{listen}"),
            _process: process,
            _dir: dir,
        }
    }

    async fn query(&self, query: &str) -> Value {
        let request = trunkline_tests::http().get(format!("{}/api/v1/query", self.url));
        let mut reply: Value = request
            .query(&[("query", query)])
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        assert_eq!(reply["status"], "success", "{reply}");
        reply["data"]["result"].take()
    }

    /// Waits until the query returns at least one series.
    async fn wait_for(&self, query: &str) {
        until(query, async || self.query(query).await.get(0).map(drop)).await;
    }
}
