//! Runs a real snmpd on a loopback port, which shows only the objects that it is given.

use std::{fs, process::Command};

use futures::future::join_all;
use rustix::process::Signal;
use tempfile::TempDir;
use trunkline::local::{Process, free_port};

pub const COMMUNITY: &str = "s3cret-community";
pub const USER: &str = "monapp";
pub const AUTH_PASSWORD: &str = "s3cret-auth";
pub const PRIVACY_PASSWORD: &str = "s3cret-privacy";

pub struct Snmpd {
    pub port: u16,
    pub process: Process,
    _contexts: Vec<Snmpd>,
    _dir: TempDir,
}

impl Snmpd {
    /// Each line of `objects` is an OID, a type and a value. Each context has a name and objects of
    /// its own.
    pub async fn start(objects: &str, contexts: &[(&str, &str)]) -> Self {
        // snmpd can fill a context only through `proxy`, so each context has another snmpd behind
        // it.
        let backends = join_all(
            contexts
                .iter()
                .map(|(_, objects)| Box::pin(Self::start(objects, &[]))),
        )
        .await;
        let dir = TempDir::new().unwrap();
        let port = free_port().unwrap();
        let file = dir.path().join("objects");
        let script = dir.path().join("snmpd.py");
        fs::write(&file, objects).unwrap();
        fs::write(&script, include_str!("snmpd.py")).unwrap();

        let mut config = format!(
            "agentaddress udp:127.0.0.1:{port}
             createUser {USER} SHA-256 {AUTH_PASSWORD} AES {PRIVACY_PASSWORD}
             com2sec reader 127.0.0.1 {COMMUNITY}
             group readers v2c reader
             group readers usm {USER}
             view all included .1
             access readers \"\" v2c noauth prefix all none none
             access readers \"\" usm priv prefix all none none\n"
        );
        for root in ["1.2.840", "1.3.6.1"]
            .into_iter()
            .filter(|root| objects.lines().any(|line| line.starts_with(root)))
        {
            config += &format!(
                "pass_persist .{root} /usr/bin/env python3 -IS {} {} {root}\n",
                script.display(),
                file.display()
            );
        }
        for ((name, _), backend) in contexts.iter().zip(&backends) {
            config += &format!(
                "proxy -Cn {name} -v 2c -c {COMMUNITY} -t 30 127.0.0.1:{} .1.3.6.1\n",
                backend.port
            );
            // The first form of community is Junos's own, and the second is the one that Trunkline
            // configures on IOS XR.
            for community in [format!("{name}@{COMMUNITY}"), format!("{COMMUNITY}-{name}")] {
                config += &format!("com2sec -Cn {name} reader 127.0.0.1 {community}\n");
            }
        }
        fs::write(dir.path().join("test.conf"), config).unwrap();

        let mut command = Command::new("snmpd");
        command
            .args([
                "-f",
                "-Lo",
                "-C",
                "-I",
                "pass_persist,proxy,vacm_conf,usmConf",
                "-c",
            ])
            .arg(dir.path().join("test.conf"));
        // snmpd is in /usr/sbin, which only root has on its path.
        command.env(
            "PATH",
            format!("{}:/usr/sbin", std::env::var("PATH").unwrap()),
        );
        command
            .env("MIBS", "")
            .env("SNMP_PERSISTENT_DIR", dir.path());
        let mut process = Process::spawn(command, &dir.path().join("log"), Signal::KILL).unwrap();
        process.wait_for_output("NET-SNMP version").await.unwrap();
        Self {
            port,
            process,
            _contexts: backends,
            _dir: dir,
        }
    }
}
