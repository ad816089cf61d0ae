//! Tests what keeps the driver from reaching a device, and what the driver leaves on the agent's
//! machine.

use std::{fs, time::Duration};

use trunkline_device::{Access, Devices, FailureKind::Unreachable};
use trunkline_tests::eventually;

use super::{
    over_ssh::{assert_fails, raise_epoch},
    scripted_device::ScriptedDevice,
    *,
};

#[tokio::test]
async fn a_device_with_another_host_key_is_sent_nothing() {
    let scripted = ScriptedDevice::start(JUNIPER).await;
    let known = fs::read_to_string(scripted.path("known_hosts")).unwrap();
    let other = format!(
        "{} {}",
        known.split(' ').next().unwrap(),
        scripted_device::make_key(&scripted.path("other"))
    );
    for known_hosts in [other.as_str(), ""] {
        fs::write(scripted.path("known_hosts"), known_hosts).unwrap();
        assert_fails(
            raise_epoch(&scripted, &fence(1)).await,
            Unreachable,
            "host key",
        );
    }
    assert!(
        !fs::read_to_string(scripted.path("sshd.log"))
            .unwrap()
            .contains("Accepted")
    );
}

#[tokio::test]
async fn a_config_that_is_not_shown_is_not_taken_for_an_empty_one() {
    let scripted = ScriptedDevice::start(HUAWEI).await;
    scripted.set_fault("refuse", "display");
    assert_fails(
        raise_epoch(&scripted, &fence(1)).await,
        Unreachable,
        "whole config",
    );
}

#[tokio::test]
async fn a_missing_environment_names_the_command() {
    let scripted = ScriptedDevice::start(JUNIPER).await;
    let devices = Devices::new(Access {
        annet_dir: Some(scripted.path("nothing")),
        ..scripted.access.clone()
    })
    .unwrap();
    assert_fails(
        devices.check(&scripted.device).await,
        Unreachable,
        "Run `trunkline-agent setup",
    );
}

#[tokio::test]
async fn nothing_listens_and_a_time_out_leaves_no_process() {
    let scripted = ScriptedDevice::start(JUNIPER).await;
    scripted.set_fault("hang", "show configuration");
    let devices = Devices::new(Access {
        timeout: Duration::from_secs(5),
        ..scripted.access.clone()
    })
    .unwrap();
    let watch = async {
        eventually("the device hangs", async || {
            scripted.log().contains("show configuration")
        })
        .await;
        let known_hosts = scripted.path("known_hosts").display().to_string();
        let is_ssh = |id: &&u32| read(**id, "cmdline").contains(&known_hosts);
        let group = group_of(*processes().iter().find(is_ssh).unwrap()).unwrap();
        let members = members(group);
        assert_eq!(members.len(), 2, "Python and ssh");
        for id in members {
            assert_eq!(listening_sockets(id), 0);
            assert!(
                !read(id, "environ").contains("CARGO"),
                "the agent's variables were passed on"
            );
        }
        // Once Python is stopped, it can end neither itself nor its ssh, so the driver must end
        // both.
        let python = rustix::process::Pid::from_raw(group as i32).unwrap();
        rustix::process::kill_process(python, rustix::process::Signal::STOP).unwrap();
        group
    };
    let (outcome, group) = tokio::join!(devices.check(&scripted.device), watch);
    assert_fails(outcome, Unreachable, "in time");
    eventually("the whole group has ended", async || {
        members(group).is_empty()
    })
    .await;
}

fn processes() -> Vec<u32> {
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

fn read(id: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{id}/{file}")).unwrap_or_default())
        .into_owned()
}

/// Returns a process's group, or `None` if the process has ended, even if it is not yet reaped.
fn group_of(id: u32) -> Option<u32> {
    let stat = read(id, "stat");
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    fields[2].parse().ok().filter(|_| fields[0] != "Z")
}

fn members(group: u32) -> Vec<u32> {
    processes()
        .into_iter()
        .filter(|id| group_of(*id) == Some(group))
        .collect()
}

fn listening_sockets(id: u32) -> usize {
    let open = fs::read_dir(format!("/proc/{id}/fd")).unwrap().flatten();
    let open: Vec<_> = open
        .filter_map(|entry| fs::read_link(entry.path()).ok())
        .collect();
    let table = read(id, "net/tcp") + &read(id, "net/tcp6");
    let rows = table
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>());
    rows.filter(|row| row[3] == "0A" && open.contains(&format!("socket:[{}]", row[9]).into()))
        .count()
}
