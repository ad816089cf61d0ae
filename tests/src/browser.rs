//! Drives a real Chromium through ChromeDriver, for the dashboard's tests.

use std::process::Command;

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use trunkline::local::Process;

use crate::wait::{WAIT_TIMEOUT, until, within};

/// WebDriver's name for the field that holds an element's reference.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// A headless Chromium that can reach nothing but loopback.
pub struct Browser {
    http: reqwest::Client,
    session: String,
    site: String,
    _driver: Process,
    _dir: TempDir,
}

impl Browser {
    pub async fn start(site: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", dir.path());
        let driver = Process::spawn(command, &dir.path().join("log"), Signal::KILL);
        let driver = driver.expect(
            "The dashboard's tests need Chromium and ChromeDriver. Run: scripts/setup test",
        );
        let port = async || {
            Some(
                driver
                    .output()
                    .split_once("successfully on port ")?
                    .1
                    .split_once('.')?
                    .0
                    .to_owned(),
            )
        };
        let session = format!(
            "http://127.0.0.1:{}/session",
            until("ChromeDriver listens", port).await
        );

        let mut flags = vec![
            "headless",
            "disable-gpu",
            "window-size=1280,800",
            "no-first-run",
            "disable-background-networking",
            "disable-component-update",
            "disable-sync",
            "no-proxy-server",
            "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            // Chromium ends when this pipe closes, so it cannot outlive the driver.
            "remote-debugging-pipe",
        ];
        flags.extend(rustix::process::geteuid().is_root().then_some("no-sandbox"));
        let options = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let http = crate::http();
        let browser = Self {
            http,
            session,
            site: site.to_owned(),
            _driver: driver,
            _dir: dir,
        };
        let started = browser
            .post("", json!({"capabilities": {"alwaysMatch": options}}))
            .await;
        Self {
            session: format!(
                "{}/{}",
                browser.session,
                started["sessionId"].as_str().unwrap()
            ),
            ..browser
        }
    }

    pub async fn signed_in(site: &str, token: &str) -> Self {
        let browser = Self::start(site).await;
        browser.open("/ui/sign-in").await;
        browser.fill("#token", &format!("{token}\n")).await;
        browser.shows("h1", "Home").await;
        browser
    }

    pub async fn open(&self, path: &str) {
        self.post("/url", json!({"url": format!("{}{path}", self.site)}))
            .await;
    }

    /// Waits until an element that matches the selector contains `text`, and returns that element's
    /// whole text.
    pub async fn shows(&self, selector: &str, text: &str) -> String {
        let script = "return [...document.querySelectorAll(arguments[0])].map(it => it.innerText)";
        let texts = async || {
            self.run(script, json!([selector]))
                .await
                .as_array()
                .cloned()
                .unwrap_or_default()
        };
        let matching = async || {
            texts()
                .await
                .iter()
                .filter_map(Value::as_str)
                .find(|shown| shown.contains(text))
                .map(str::to_owned)
        };
        match within(WAIT_TIMEOUT, matching).await {
            Some(whole) => whole,
            None => {
                panic!(
                    "{selector} never showed {text:?}:\n{}",
                    self.script("return document.body.innerText").await
                )
            }
        }
    }

    pub async fn click(&self, selector: &str) {
        self.on("css selector", selector, "click", json!({})).await;
    }

    /// Clicks the link, button or label with this text.
    pub async fn press(&self, text: &str) {
        let path = format!(
            "//*[self::a or self::button or self::label][contains(normalize-space(), {text:?})]"
        );
        self.on("xpath", &path, "click", json!({})).await;
    }

    /// Replaces a field's text. A line break in `text` presses Enter.
    pub async fn fill(&self, selector: &str, text: &str) {
        self.on("css selector", selector, "clear", json!({})).await;
        self.on("css selector", selector, "value", json!({"text": text}))
            .await;
    }

    /// Sends a key to whatever has the focus.
    pub async fn key(&self, key: char) {
        self.repeat_key(key, 1).await;
    }

    pub async fn repeat_key(&self, key: char, times: usize) {
        let press = ["keyDown", "keyUp"].map(|action| json!({"type": action, "value": key}));
        let actions: Vec<_> = press.iter().cycle().take(2 * times).collect();
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": actions}]}),
        )
        .await;
    }

    /// Makes pages this many pixels wide, and lays them out for `media`: `screen` or `print`.
    pub async fn emulate(&self, width: u32, media: &str) {
        let metrics =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        for (command, params) in [
            ("Emulation.setDeviceMetricsOverride", metrics),
            ("Emulation.setEmulatedMedia", json!({"media": media})),
        ] {
            self.post(
                "/goog/cdp/execute",
                json!({"cmd": command, "params": params}),
            )
            .await;
        }
    }

    /// Runs axe-core on the page, and returns each violation's rule and element.
    pub async fn accessibility_violations(&self) -> Value {
        let axe = std::fs::read_to_string(crate::in_repository(
            ".npm-tools/axe-core/node_modules/axe-core/axe.min.js",
        ))
        .expect("The dashboard's tests need axe-core. Run: scripts/setup test");
        let check = "return axe.run({resultTypes: ['violations']}).then(({violations}) =>
            violations.map(({id, nodes}) => `${id}: ${nodes[0].html.slice(0, 160)}`))";
        let script = format!("{axe};\n{check}");
        self.post("/execute/sync", json!({"script": script, "args": []}))
            .await
    }

    /// Accepts the confirmation dialog that is open.
    pub async fn confirm(&self) {
        self.post("/alert/accept", json!({})).await;
    }

    pub async fn script(&self, script: &str) -> Value {
        self.run(script, json!([])).await
    }

    /// Returns the console's errors since the last call. They include violations of the content
    /// security policy.
    pub async fn errors(&self) -> Vec<String> {
        let entries = self.post("/se/log", json!({"type": "browser"})).await;
        entries
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["message"].to_string())
            .collect()
    }

    /// Runs a script and returns its result, or null if the script fails, as it does while a page
    /// is being replaced.
    async fn run(&self, script: &str, arguments: Value) -> Value {
        self.send(
            "/execute/sync",
            json!({"script": script, "args": arguments}),
        )
        .await
        .unwrap_or_default()
    }

    /// Performs an action on an element, and retries until the element exists and can be used.
    async fn on(&self, using: &str, selector: &str, action: &str, body: Value) {
        let mut last_error = Value::Null;
        let attempt = async || {
            let outcome = async {
                let element = self
                    .send("/element", json!({"using": using, "value": selector}))
                    .await?;
                self.send(
                    &format!("/element/{}/{action}", element[ELEMENT].as_str().unwrap()),
                    body.clone(),
                )
                .await
            };
            outcome.await.map_err(|error| last_error = error).ok()
        };
        assert!(
            within(WAIT_TIMEOUT, attempt).await.is_some(),
            "cannot {action} {selector}: {}",
            last_error["message"]
        );
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        self.send(path, body)
            .await
            .unwrap_or_else(|error| panic!("{path}: {}", error["message"]))
    }

    async fn send(&self, path: &str, body: Value) -> Result<Value, Value> {
        let reply = self
            .http
            .request(Method::POST, format!("{}{path}", self.session))
            .json(&body)
            .send()
            .await
            .unwrap();
        let succeeded = reply.status().is_success();
        let value = reply.json::<Value>().await.unwrap()["value"].take();
        if succeeded { Ok(value) } else { Err(value) }
    }
}
