//! The user-mode Linux machine that the lab runs in. Its kernel has the VLANs, VRFs and bonds that
//! the host's kernel may lack.

use std::{
    fs,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            fs::PermissionsExt,
            net::{SocketAddr, UnixListener},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::Duration,
};

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use crate::wait::{eventually, within};

const HOW_TO_RUN: &str = "Run it with `make lab`.";
const PACKAGES: &str =
    "user-mode-linux kmod frr jq iproute2 iputils-ping openssh-server openssh-client procps";

/// A shell script that runs the guest until the script's standard input closes. The input also
/// closes if the test process dies.
const SUPERVISOR: &str = r#"
    export PATH=/usr/sbin:/usr/bin:/sbin:/bin
    ip tuntap add name lab0 mode tap && ip address add 192.0.2.1/24 dev lab0 && ip link set dev lab0 up || exit
    # Each system call in the guest is a round trip between two host processes, which is far quicker on one CPU.
    cpu=$(taskset -cp $$ | grep -o "[0-9]*$")
    TMPDIR=/dev/shm setsid taskset -c "$cpu" linux.uml mem=1536M quiet ro uml_dir="$1" \
        root=/dev/root rootfstype=hostfs rootflags=/ \
        con=null con0=null,fd:1 vec0:transport=tap,ifname=lab0 init="$1/init.sh" LAB="$1" </dev/null &
    read -r _
    kill -KILL -$!
    wait
    ip link del dev lab0
"#;

pub struct Guest {
    supervisor: Child,
    dir: TempDir,
    _lock: UnixListener,
}

impl Guest {
    pub async fn boot() -> Self {
        assert!(
            rustix::process::geteuid().is_root(),
            "The lab needs root. {HOW_TO_RUN}"
        );
        for program in ["/usr/bin/linux.uml", "/usr/lib/frr/bgpd", "/usr/sbin/sshd"] {
            assert!(
                Path::new(program).exists(),
                "The lab needs {program}. Run: apt-get install {PACKAGES}"
            );
        }
        let lock = lock_namespace().await;
        assert_fresh_namespace();

        // The folder must be in /tmp, because the guest mounts its own folders over some others,
        // such as /var/tmp.
        let dir = tempfile::Builder::new()
            .prefix("trunkline-lab-")
            .tempdir_in("/tmp")
            .unwrap();
        write_files(dir.path());
        let console = fs::File::create(dir.path().join("console")).unwrap();
        let mut command = Command::new("sh");
        command
            .args(["-c", SUPERVISOR, "lab"])
            .arg(dir.path())
            .process_group(0);
        command
            .stdin(Stdio::piped())
            .stderr(console.try_clone().unwrap())
            .stdout(console);
        let guest = Self {
            supervisor: command.spawn().unwrap(),
            dir,
            _lock: lock,
        };

        eventually("the guest has booted", async || {
            let console = fs::read_to_string(guest.path("console")).unwrap_or_default();
            assert!(
                !console.contains("Kernel panic"),
                "The guest did not boot:\n{console}"
            );
            guest.run("true").await.status.success()
        })
        .await;
        guest
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Runs a script outside all the nodes, with `functions.sh` loaded. The script stops at the
    /// first command that fails.
    pub async fn run(&self, script: &str) -> Output {
        let mut command = tokio::process::Command::from(self.ssh());
        command
            .args(["192.0.2.2", "sh -es"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let script = format!(
            "{{\nLAB={}\n. $LAB/functions.sh\n{script}\n}} </dev/null\n",
            self.dir.path().display()
        );
        // The write fails if ssh has already failed, and ssh's exit status then reports that.
        let _ = child
            .stdin
            .take()
            .unwrap()
            .write_all(script.as_bytes())
            .await;
        let output = tokio::time::timeout(Duration::from_secs(120), child.wait_with_output()).await;
        output
            .unwrap_or_else(|_| panic!("The guest did not finish:\n{script}"))
            .unwrap()
    }

    /// Returns a shell command for the host, which runs a program on a node with the caller's arguments
    /// and standard input.
    pub fn command_on(&self, node: &str, program: &Path) -> String {
        let ssh = self.ssh();
        let options: Vec<_> = ssh
            .get_args()
            .map(|it| format!("'{}'", it.display()))
            .collect();
        let lab = self.dir.path().display();
        let remote = format!(
            "LAB={lab}; . {lab}/functions.sh; on {node} {} $*",
            program.display()
        );
        format!("ssh {} 192.0.2.2 \"{remote}\"", options.join(" "))
    }

    /// Runs a script that must succeed, and returns what it prints.
    pub async fn expect(&self, script: &str) -> String {
        let output = self.run(script).await;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "This failed in the lab:\n{script}\n{stdout}{stderr}"
        );
        stdout.into_owned()
    }

    fn ssh(&self) -> Command {
        let mut command = Command::new("ssh");
        command
            .args(["-F", "/dev/null", "-l", "root", "-i"])
            .arg(self.path("id"))
            .arg("-S")
            .arg(self.path("control"));
        for option in [
            "BatchMode=yes",
            "ConnectTimeout=5",
            "ControlMaster=auto",
            "ControlPersist=60",
        ] {
            command.args(["-o", option]);
        }
        command.arg("-o").arg(format!(
            "UserKnownHostsFile={}",
            self.path("known_hosts").display()
        ));
        command
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let _ = self.ssh().args(["-O", "exit", "192.0.2.2"]).output();
        // `wait` first closes the supervisor's standard input, which ends the guest.
        let _ = self.supervisor.wait();
    }
}

/// Waits until no other lab runs, because all labs use the same addresses. The lock is an abstract
/// socket, whose name is visible in exactly one network namespace.
async fn lock_namespace() -> UnixListener {
    let name = SocketAddr::from_abstract_name("trunkline-lab").unwrap();
    let bind = async || UnixListener::bind_addr(&name).ok();
    within(Duration::from_secs(1800), bind)
        .await
        .expect("Another lab in this network namespace has not ended")
}

/// The lab adds a link and a route, which must not touch a real network. So it refuses to run where
/// any link but `lo` is up.
fn assert_fresh_namespace() {
    let mut ip = Command::new("ip");
    let links = ip
        .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
        .args(["-brief", "link", "show", "up"])
        .output();
    let links = String::from_utf8(links.expect("The lab needs iproute2").stdout).unwrap();
    let names: Vec<_> = links
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert!(
        names == ["lo"],
        "The lab needs a network namespace in which only lo is up, not {names:?}. {HOW_TO_RUN}"
    );
}

fn write_files(dir: &Path) {
    for (name, text) in [
        ("init.sh", include_str!("init.sh")),
        ("functions.sh", include_str!("functions.sh")),
        (
            "gateway.sh",
            include_str!("../../../docs/example-gateway.sh"),
        ),
    ] {
        fs::write(dir.join(name), text).unwrap();
        fs::set_permissions(dir.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    for name in ["id", "host"] {
        let status = Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(dir.join(name))
            .status();
        assert!(
            status.is_ok_and(|status| status.success()),
            "The lab needs ssh-keygen. Run: apt-get install {PACKAGES}"
        );
    }
    let host_key = fs::read_to_string(dir.join("host.pub")).unwrap();
    fs::write(dir.join("known_hosts"), format!("192.0.2.* {host_key}")).unwrap();
}
