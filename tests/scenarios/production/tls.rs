//! Runs the real programs on the settings files that the package installs, with TLS on every
//! connection.

use std::{
    fs,
    os::unix::fs::{MetadataExt, chown},
    path::PathBuf,
};

use rustix::process::Signal;

use tempfile::TempDir;
use trunkline::{
    dev::accounts,
    local::{Postgres, Process, free_port},
};
use trunkline_client::Method;
use trunkline_device::Simulator;
use trunkline_tests::{
    Authority, Cloud, Database, Receiver, RedisNode, eventually, in_repository, program,
    run_to_end, test_inventory, until,
};
use trunkline_tls::Trust;

/// Stands for a machine's `/etc/trunkline`, together with the Postgres and the Redis that its files
/// name.
struct Site {
    authority: Authority,
    database: Database,
    url: String,
    redis: RedisNode,
    _postgres: Postgres,
    dir: TempDir,
}

#[tokio::test]
async fn a_link_is_ordered_deployed_and_read_with_tls_on_every_connection() {
    let site = Site::prepare().await;
    let _server = site.serve().await;
    let cloud = site.cloud().await;
    let trust = site.authority.trust();
    let store =
        Receiver::start_with(204, Some(site.authority.issue(&site.path("store.pem")))).await;
    let client = format!(
        "api = {:?}\nca-file = '../ca.pem'\nsim-dir = '../sim'\n",
        [&site.url]
    );
    site.write("agent/token", &cloud.accounts.tokens.agent);
    site.settings("agent", &format!("{client}listen = '127.0.0.1:0'"));
    let port = free_port().unwrap();
    site.write("monapp/token", &cloud.accounts.tokens.monapp);
    site.authority.issue(&site.path("monapp/tls.pem"));
    let reading = format!(
        "poll-interval = '300ms'\nremote-write-url = {:?}\n",
        store.url
    );
    site.settings(
        "monapp",
        &format!("{client}{reading}{}", listener_settings(port)),
    );
    let _programs =
        ["agent", "monapp"].map(|name| site.spawn(&format!("trunkline-{name}"), "run", name));

    // A caller that never begins the TLS handshake must not hold up other callers.
    let _silent = std::net::TcpStream::connect(site.url.trim_start_matches("https://")).unwrap();
    cloud.put_inventory(&test_inventory()).await.unwrap();
    let connection = cloud.active_private_connection().await;
    eventually("the readings are pushed", async || {
        !store.posts().is_empty()
    })
    .await;
    let https = trust.http_client_builder([]).build().unwrap();
    let token = &cloud.accounts.tokens.monapp;
    eventually("monapp shows the link", async || {
        let reply = https
            .get(format!("https://127.0.0.1:{port}/metrics"))
            .bearer_auth(token)
            .send()
            .await;
        reply
            .unwrap()
            .text()
            .await
            .unwrap()
            .contains(&connection.id)
    })
    .await;
    let sessions = "SELECT DISTINCT ssl::text FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = 'trunkline'";
    assert_eq!(site.database.select(sessions).await, ["true"]);

    let list = |more: &[&str]| {
        let mut command = program("trunkline");
        command
            .args(["private-connection", "list"])
            .args(more)
            .current_dir(&site.dir);
        command
            .env("TRUNKLINE_API", &site.url)
            .env("TRUNKLINE_TOKEN", &cloud.accounts.tenants[0].token);
        run_to_end(command)
    };
    let (code, output) = list(&["--ca-file", "ca.pem"]).await;
    assert!(code == 0 && output.contains(&connection.id), "{output}");
    let (code, output) = list(&[]).await;
    assert!(code == 4 && output.contains("certificate"), "{output}");
    let (code, output) = list(&["--api", &site.url.replace("https", "http")]).await;
    assert!(code == 4 && output.contains("use https://"), "{output}");
    assert_eq!(
        site.database
            .violations(&Simulator::new(site.path("sim")))
            .await,
        [""; 0]
    );
}

#[tokio::test]
async fn a_renewed_certificate_is_shown_without_a_restart_and_half_a_renewal_does_no_harm() {
    let site = Site::prepare().await;
    let mut server = site.serve().await;
    let next = Authority::create(site.path("next-ca.pem"));
    let is_trusted = async |trust: Trust| {
        trust
            .http_client_builder([])
            .build()
            .unwrap()
            .get(format!("{}/healthz", site.url))
            .send()
            .await
            .is_ok()
    };
    let trusted = async || {
        [
            is_trusted(site.authority.trust()).await,
            is_trusted(next.trust()).await,
        ]
    };
    assert_eq!(trusted().await, [true, false]);

    next.issue(&site.path("renewed.pem"));
    fs::rename(site.path("renewed.pem"), site.path("server/tls.pem")).unwrap();
    assert_eq!(trusted().await, [true, false]);
    server
        .wait_for_output("--tls-key is not the key")
        .await
        .unwrap();
    fs::rename(site.path("renewed.key"), site.path("server/tls.key")).unwrap();
    assert_eq!(trusted().await, [false, true]);
}

#[tokio::test]
async fn a_certificate_from_another_authority_or_for_another_name_is_refused() {
    let site = Site::prepare().await;
    Authority::create(site.path("other.pem"));
    for url in [
        site.database.url.replace("ca.pem", "other.pem"),
        site.database.url.replace("127.0.0.1", "localhost"),
    ] {
        let (code, output) = Database::at(url).run(&["migrate"]).await;
        assert!(code == 1 && output.contains("certificate"), "{output}");
    }

    fs::copy(site.path("other.pem"), site.path("server/ca.pem")).unwrap();
    let mut server = site.serve().await;
    server
        .wait_for_output("invalid peer certificate")
        .await
        .unwrap();

    let elsewhere = site
        .authority
        .issue_for("DNS:elsewhere.example", &site.path("elsewhere.pem"));
    let elsewhere = Receiver::start_with(200, Some(elsewhere)).await;
    let mut check = program("trunkline-agent");
    check
        .args([
            "check",
            "--token=secret",
            "--api",
            &elsewhere.url,
            "--ca-file",
        ])
        .arg(&site.authority.file);
    let (code, output) = run_to_end(check).await;
    assert!(
        code == 1 && output.contains("not valid for name") && elsewhere.posts().is_empty(),
        "{output}"
    );
}

#[tokio::test]
async fn a_server_listens_by_the_time_that_it_tells_systemd_so() {
    let site = Site::prepare().await;
    let systemd = tokio::net::UnixDatagram::bind(site.path("notify")).unwrap();
    let _server = site.spawn("trunkline", "serve", "server");
    let mut message = [0; 64];
    let length = until("it reports", async || systemd.try_recv(&mut message).ok()).await;
    assert_eq!(&message[..length], b"READY=1\n");
    std::net::TcpStream::connect(site.url.trim_start_matches("https://")).unwrap();
}

#[tokio::test]
async fn sentinels_and_their_master_are_reached_over_tls() {
    let site = Site::prepare().await;
    let sentinel_config = format!(
        "sentinel monitor hints 127.0.0.1 {} 1\ntls-replication yes\n",
        site.redis.port
    );
    let sentinel = RedisNode::start(site.dir.path(), &(redis_tls(&site.dir) + &sentinel_config));
    site.write(
        "server/redis-url",
        &format!("rediss+sentinel://127.0.0.1:{}/hints", sentinel.port),
    );
    let _server = site.serve().await;
    let cloud = site.cloud().await;
    cloud.put_inventory(&test_inventory()).await.unwrap();

    cloud.active_network().await;
}

#[tokio::test]
async fn unusable_certificates_stop_a_server_at_its_start() {
    let site = Site::prepare().await;
    let key = fs::read_to_string(site.path("server/tls.key")).unwrap();
    let other_key = fs::read_to_string(site.path("redis.key")).unwrap();
    for (file, text, advice) in [
        (
            "tls.key",
            &*other_key,
            "--tls-key is not the key of the first certificate",
        ),
        (
            "tls.key",
            &key[..key.len() / 2],
            "must hold a key in PEM format",
        ),
        ("tls.pem", &key, "must hold certificates in PEM format"),
        ("ca.pem", "", "one or more certificates in PEM format"),
    ] {
        site.write(&format!("server/{file}"), text);
        let mut server = site.spawn("trunkline", "serve", "server");
        server.wait_for_output(advice).await.unwrap();
        assert!(
            !server.wait().await.success()
                && !server.output().contains(key.lines().nth(1).unwrap())
        );
    }
}

impl Site {
    async fn prepare() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| dir.path().join(name);
        let port = free_port().unwrap();
        let authority = Authority::create(path("ca.pem"));
        for name in ["server", "agent", "monapp", "postgres"] {
            fs::create_dir(path(name)).unwrap();
        }
        for name in ["server/tls.pem", "postgres/tls.pem", "redis.pem"] {
            authority.issue(&path(name));
        }
        // Postgres must own its key file, and runs as `nobody` when the tests run as root.
        if fs::metadata(&dir).unwrap().uid() == 0 {
            chown(path("postgres/tls.key"), Some(65534), None).unwrap();
        }
        let settings = [
            "fsync=off",
            "ssl=on",
            "ssl_cert_file=../tls.pem",
            "ssl_key_file=../tls.key",
        ];
        let postgres = Postgres::start(&path("postgres"), &settings).await.unwrap();
        let url = format!(
            "{}?sslmode=verify-full&sslrootcert={}",
            postgres.url("postgres"),
            authority.file.display()
        );
        let database = Database::at(url);
        let redis = RedisNode::start(dir.path(), &redis_tls(&dir));
        fs::copy(&authority.file, path("server/ca.pem")).unwrap();

        let site = Self {
            authority,
            database,
            url: format!("https://127.0.0.1:{port}"),
            redis,
            _postgres: postgres,
            dir,
        };
        site.write("server/database-url", &site.database.url);
        site.write("server/secret-key", &site.database.secret_key);
        site.write(
            "server/redis-url",
            &format!("rediss://127.0.0.1:{}", site.redis.port),
        );
        site.settings(
            "server",
            &format!("ca-file = 'ca.pem'\n{}", listener_settings(port)),
        );
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, line: &str) {
        fs::write(self.path(name), format!("{line}\n")).unwrap();
    }

    /// Writes the package's settings file for a program, with `lines` in place of the file's own
    /// lines for the same settings.
    fn settings(&self, name: &str, lines: &str) {
        let example =
            fs::read_to_string(in_repository(&format!("package/settings/{name}.toml"))).unwrap();
        let setting = |line: &str| line.split(' ').next().unwrap().to_owned();
        let kept = example.lines().filter(|line| {
            !lines
                .lines()
                .any(|new_line| setting(new_line) == setting(line))
        });
        self.write(
            &format!("{name}/settings.toml"),
            &kept.chain(lines.lines()).collect::<Vec<_>>().join("\n"),
        );
    }

    fn spawn(&self, name: &str, verb: &str, folder: &str) -> Process {
        let mut command = program(name);
        command
            .args([verb, "--settings"])
            .arg(self.path(folder).join("settings.toml"));
        command.envs(
            Some(("NOTIFY_SOCKET", self.path("notify"))).filter(|(_, socket)| socket.exists()),
        );
        Process::spawn(command, &self.path(&format!("{name}.log")), Signal::KILL).unwrap()
    }

    async fn serve(&self) -> Process {
        let mut server = self.spawn("trunkline", "serve", "server");
        server.wait_for_output("listening").await.unwrap();
        server
    }

    async fn cloud(&self) -> Cloud {
        let store = self.database.open(1).await;
        let accounts = accounts::load_or_create(&store, &self.path("accounts.json"))
            .await
            .unwrap();
        let cloud = Cloud::trusting(
            &self.authority.trust(),
            std::slice::from_ref(&self.url),
            accounts,
        );
        // Operations also run without Redis, so only this metric shows that it was reached.
        eventually("the server has reached Redis", async || {
            let request = cloud.admin.request(Method::GET, "/metrics");
            let metrics = String::from_utf8(request.send_for_bytes().await.unwrap()).unwrap();
            metrics.lines().any(|line| line == "trunkline_redis_up 1")
        })
        .await;
        cloud
    }
}

fn listener_settings(port: u16) -> String {
    format!("listen = '127.0.0.1:{port}'\ntls-cert = 'tls.pem'\ntls-key = 'tls.key'")
}

fn redis_tls(dir: &TempDir) -> String {
    let dir = dir.path().display();
    format!(
        "tls-cert-file {dir}/redis.pem\ntls-key-file {dir}/redis.key\ntls-ca-cert-file {dir}/ca.pem\ntls-auth-clients no\n"
    )
}
