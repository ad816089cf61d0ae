//! The flags with which support chooses the values that Trunkline would otherwise choose itself.

use crate::cli::verb::{Flag, Input, flag};

pub fn created_at() -> Flag {
    flag(
        "pin-created-at",
        "pinned.createdAt",
        "A date or a time in the past, such as 2021-03-31",
    )
}

pub fn trunk() -> [Flag; 5] {
    [
        flag(
            "pin-cluster",
            "pinned.clusterId",
            "Goes with --pin-switch and --pin-port",
        ),
        flag(
            "pin-switch",
            "pinned.accessDeviceName",
            "Which has the ports",
        ),
        flag(
            "pin-port",
            "pinned.portNames[]",
            "As many as the joint has; in an update they replace it",
        ),
        flag(
            "pin-service-vlan",
            "pinned.serviceVlanId",
            "Goes with the ports",
        ),
        flag(
            "pin-activated-at",
            "pinned.activatedAt",
            "Since when it is billed",
        ),
    ]
}

/// Only an update needs this flag, because a new trunk is ordered with its kind of joint.
pub fn lag() -> Flag {
    flag(
        "pin-lag",
        "pinned.lag",
        "Makes a LAG of a single --pin-port",
    )
    .read_as(Input::Switch)
}

pub fn connection() -> [Flag; 2] {
    [
        flag(
            "pin-cluster",
            "pinned.clusterId",
            "Its trunk's, which goes with --pin-handoff-vlan",
        ),
        flag(
            "pin-handoff-vlan",
            "pinned.handoffVlanId",
            "The VLAN towards the cloud's gateway",
        ),
    ]
}

pub fn nat_addresses() -> Flag {
    flag(
        "pin-nat-address",
        "pinned.natAddresses[]",
        "As many as --nat-addresses",
    )
}
