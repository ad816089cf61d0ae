//! The whole driver, through real Annet and real SSH.

use std::{fs, slice};

use trunkline_device::{
    Deployed, Devices, Failure,
    FailureKind::{self, Fenced, Rejected, Unreachable},
};
use trunkline_domain::{
    config::Reach,
    marker::{Marker, Version},
};
use trunkline_tests::eventually;

use super::{gear::Gear, *};

for_each_vendor!(
    a_deploy_is_planned_tried_confirmed_and_kept,
    a_change_and_a_removal_go_through_the_shell,
    a_failed_commit_leaves_the_device_as_it_was,
    only_the_lease_holder_writes,
);

async fn a_deploy_is_planned_tried_confirmed_and_kept(vendor: Vendor) {
    let gear = fenced(vendor).await;
    let config = vendor.full();
    let planned = gear
        .devices()
        .plan(&gear.device, &config)
        .await
        .unwrap()
        .commands;
    let reported = deploy(&gear, &config, 1)
        .await
        .unwrap()
        .commands
        .remove(&gear.device.name)
        .unwrap();
    assert_eq!(reported, planned);
    let sent: Vec<_> = reported.lines().skip(1).map(str::trim).collect();
    for run in sent.join("\n").split("*** hidden ***") {
        assert!(
            gear.log().contains(run),
            "{run}\nwas not sent, but\n{}",
            gear.log()
        );
    }
    assert_eq!(
        reported.matches("*** hidden ***").count(),
        usize::from(vendor.is_edge)
    );
    assert_eq!(marker(&gear).await, Some(fence(1).marker(1)));
    assert!(!gear.path("trial").exists(), "the commit was not confirmed");
    if vendor.is_edge {
        assert_eq!(gear.keys(), KEY);
    } else {
        assert_eq!(
            fs::read(gear.path("saved")).unwrap(),
            fs::read(gear.path("running")).unwrap()
        );
    }

    // With nothing to do, it does not even ask for the lock.
    let _lock = lock(&gear);
    assert!(deploy(&gear, &config, 1).await.unwrap().commands.is_empty());
}

/// Replacing something brings warnings and questions that making it does not.
async fn a_change_and_a_removal_go_through_the_shell(vendor: Vendor) {
    let gear = fenced(vendor).await;
    let mut config = vendor.full();
    deploy(&gear, &config, 1).await.unwrap();
    config
        .trunks
        .values_mut()
        .for_each(|trunk| trunk.capacity_mbps = 10_000);
    if let Reach::Public { accepted, .. } = &mut connection(&mut config, "public").reach {
        accepted.insert(parse("198.18.2.0/24"));
    }
    let sign = if vendor.is_edge {
        "198.18.2.0/24"
    } else {
        " 10000000 kbps"
    };
    deploy(&gear, &config, 2).await.unwrap();
    assert!(gear.config().contains(sign), "{}", gear.config());
    deploy(&gear, &vendor.empty(), 3).await.unwrap();
    assert!(!gear.config().contains("tl-"), "{}", gear.config());
}

async fn a_failed_commit_leaves_the_device_as_it_was(vendor: Vendor) {
    let gear = fenced(vendor).await;
    let config = vendor.full();
    let before = gear.config();
    let a_line = if vendor.is_edge {
        "multiplier 3"
    } else {
        "name tl-s101"
    };
    for (fault, at, kind, says) in [
        ("refuse", "commit", Rejected, "failed at"),
        ("ignore", a_line, Rejected, "still needs"),
        ("drop", a_line, Unreachable, "connection was lost"),
    ] {
        gear.set_fault(fault, at);
        let message = assert_fails(deploy(&gear, &config, 1).await, kind, says);
        assert!(!message.contains("undo on"), "{message}");
        assert_eq!(gear.config(), before, "{fault}");
        assert!(!gear.path("trial").exists(), "{fault}");
        gear.clear_fault(fault);
    }
}

async fn only_the_lease_holder_writes(vendor: Vendor) {
    let gear = fenced(vendor).await;
    let config = vendor.empty();
    let held = lock(&gear);
    assert_fails(
        deploy(&gear, &config, 1).await,
        Unreachable,
        "locked by another user",
    );
    drop(held);

    // The successor comes after the stale agent has last looked at the marker, just before it asks for the lock.
    let asks = if vendor.name == "arista" {
        "configure lock"
    } else {
        " exclusive"
    };
    let asked = gear.log().matches(asks).count();
    gear.set_fault("wait", asks);
    let successor = async {
        eventually("the lock is asked for", async || {
            gear.log().matches(asks).count() > asked
        })
        .await;
        let running = fs::read_to_string(gear.path("running")).unwrap();
        fs::write(
            gear.path("running"),
            running.replace("marker:ours:1:", "marker:ours:2:"),
        )
        .unwrap();
        gear.clear_fault("wait");
    };
    let full = vendor.full();
    assert_fails(
        tokio::join!(deploy(&gear, &full, 1), successor).0,
        Fenced,
        "epoch 2",
    );
    assert!(!gear.config().contains("tl-"));
    assert_eq!(raise(&gear, &fence(1)).await.unwrap(), fence(2).marker(0));
    assert_eq!(raise(&gear, &fence(3)).await.unwrap(), fence(3).marker(0));
    assert_eq!(marker(&gear).await, Some(fence(3).marker(0)));
}

#[tokio::test]
async fn a_hand_edit_is_reported_and_overwritten() {
    let gear = fenced(CISCO).await;
    let config = CISCO.full();
    let devices = gear.devices();
    let device = slice::from_ref(&gear.device);
    devices
        .deploy(device, &config, &fence(1), 1, false)
        .await
        .unwrap();
    gear.edit(
        "interface Bundle-Ether1.1000\nshutdown\nexit\ninterface Bundle-Ether1.999\nshutdown\nexit",
    );
    let deployed = devices
        .deploy(device, &config, &fence(1), 2, false)
        .await
        .unwrap();
    assert_eq!(
        deployed.drift[&gear.device.name],
        "# annet\ninterface Bundle-Ether1.1000\n  no shutdown\n  exit\n"
    );
    assert_eq!(gear.config().matches("shutdown").count(), 1);
}

#[tokio::test]
async fn a_refused_key_is_in_no_message() {
    for (vendor, word) in [(JUNIPER, "authentication-key"), (CISCO, "password")] {
        let gear = fenced(vendor).await;
        gear.set_fault("refuse", word);
        let message = assert_fails(deploy(&gear, &vendor.full(), 1).await, Rejected, word);
        assert!(
            message.ends_with(&format!("{word} *** hidden ***`.")),
            "{message}"
        );
    }
}

#[tokio::test]
async fn a_device_that_refuses_everything_fails_only_a_real_commit() {
    let gear = fenced(CISCO).await;
    let config = CISCO.empty();
    gear.set_fault("refuse", "commit");
    let probe = gear
        .devices()
        .deploy(slice::from_ref(&gear.device), &config, &fence(1), 0, true)
        .await;
    assert_fails(probe, Rejected, "refused `commit");
    assert_fails(
        raise(&gear, &fence(2)).await,
        Unreachable,
        "refused `commit",
    );
}

#[tokio::test]
async fn a_commit_stays_on_trial_when_the_connection_is_lost() {
    let gear = fenced(JUNIPER).await;
    gear.set_fault("wait", "commit confirmed");
    let trials = || gear.log().matches("commit confirmed").count();
    let cut = async {
        eventually("the trial is asked for", async || trials() == 2).await;
        gear.set_fault("drop", "run show");
        gear.clear_fault("wait");
    };
    let config = JUNIPER.full();
    assert_fails(
        tokio::join!(deploy(&gear, &config, 1), cut).0,
        Unreachable,
        "connection was lost",
    );
    // The undo was cut too, so it falls to the device's own timer.
    let returns_to = fs::read_to_string(gear.path("trial")).unwrap();
    assert!(
        returns_to.contains("marker:ours:1:0:") && !returns_to.contains("tl-v"),
        "{returns_to}"
    );
}

#[tokio::test]
async fn a_commit_that_did_not_happen_is_not_reverted() {
    let gear = fenced(JUNIPER).await;
    gear.set_fault("ignore", "commit confirmed");
    assert_fails(
        deploy(&gear, &JUNIPER.full(), 1).await,
        Unreachable,
        "does not show it",
    );
    assert!(
        !gear.log().contains("rollback 1"),
        "that would take back the commit before"
    );
}

#[tokio::test]
async fn a_trial_that_runs_out_is_no_success() {
    let gear = fenced(JUNIPER).await;
    let before = fs::read(gear.path("running")).unwrap();
    gear.set_fault("wait", "exit configuration-mode");
    let run_out = async {
        eventually("it has confirmed", async || {
            gear.log().matches("exit configuration-mode").count() == 2
        })
        .await;
        fs::write(gear.path("running"), before).unwrap();
        gear.clear_fault("wait");
    };
    let config = JUNIPER.empty();
    assert_fails(
        tokio::join!(deploy(&gear, &config, 1), run_out).0,
        Unreachable,
        "took its commit back",
    );
}

#[tokio::test]
async fn the_switch_is_put_back_when_the_edge_refuses() {
    let (switch, edge) = tokio::join!(Gear::start(HUAWEI), Gear::start(JUNIPER));
    let devices = Devices::new(switch.access_with(&edge)).unwrap();
    let both = [switch.device.clone(), edge.device.clone()];
    devices.fence(&both, &fence(1)).await.unwrap();
    let before = switch.config();
    edge.set_fault("refuse", "peer-as");
    assert_fails(
        devices
            .deploy(&both, &HUAWEI.full(), &fence(1), 1, false)
            .await,
        Rejected,
        "peer-as",
    );
    assert!(switch.log().contains("port default vlan 100"));
    assert_eq!(
        switch.config(),
        before.replace("marker:ours:1:0:1", "marker:ours:1:0:3")
    );
}

#[tokio::test]
async fn unknown_config_in_scope_stops_the_first_contact() {
    let gear = Gear::start(ARISTA).await;
    let before = gear.edit("vlan 500\nname a-customer\nexit");
    assert_eq!(
        raise(&gear, &fence(1)).await.unwrap(),
        Marker::of_unknown_config()
    );
    assert_eq!(gear.config(), before);
}

async fn fenced(vendor: Vendor) -> Gear {
    let gear = Gear::start(vendor).await;
    assert_eq!(raise(&gear, &fence(1)).await.unwrap(), fence(1).marker(0));
    gear
}

pub async fn raise(gear: &Gear, fence: &Fence) -> Result<Marker, Failure> {
    Ok(gear
        .devices()
        .fence(slice::from_ref(&gear.device), fence)
        .await?
        .remove(&gear.device.name)
        .unwrap())
}

async fn marker(gear: &Gear) -> Option<Marker> {
    gear.devices().check(&gear.device).await.unwrap()
}

async fn deploy(
    gear: &Gear,
    config: &ClusterConfig,
    version: Version,
) -> Result<Deployed, Failure> {
    gear.devices()
        .deploy(
            slice::from_ref(&gear.device),
            config,
            &fence(1),
            version,
            false,
        )
        .await
}

/// As a person in exclusive mode holds it.
fn lock(gear: &Gear) -> fs::File {
    let file = fs::File::create(gear.path("lock")).unwrap();
    file.lock().unwrap();
    file
}

#[track_caller]
pub fn assert_fails<T: Debug>(
    outcome: Result<T, Failure>,
    kind: FailureKind,
    says: &str,
) -> String {
    let failure = outcome.unwrap_err();
    assert!(
        failure.kind == kind && failure.message.contains(says),
        "expected {kind:?} and {says:?}: {failure:?}"
    );
    failure.message
}
