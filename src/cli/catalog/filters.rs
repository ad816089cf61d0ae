//! The flags that narrow a list of resources.

use crate::cli::verb::{Flag, Input, flag};

/// Returns the flags that every collection's list has.
pub fn shared() -> [Flag; 3] {
    [
        flag("name", "name", "Only the one with this name").read_as(Input::Filter),
        flag("status", "status", "Such as ACTIVE").read_as(Input::Filter),
        label(),
    ]
}

pub fn label() -> Flag {
    flag("label", "labels", "Only those that have all of these").read_as(Input::FilterLabels)
}

pub fn pop() -> Flag {
    flag("pop", "pointOfPresenceId", "Only those in this PoP").read_as(Input::Filter)
}

pub fn trunk() -> Flag {
    flag("trunk", "trunkConnectionId", "Only those on this trunk")
        .read_as(Input::FilterReference("trunk"))
}
