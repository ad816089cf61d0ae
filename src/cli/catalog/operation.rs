//! The commands that list, follow, cancel and retry operations.

use crate::cli::{
    reports,
    verb::{Input, Noun, Reply, flag, verb},
};

pub fn noun() -> Noun {
    let filters = || {
        [
            flag(
                "done",
                "?done",
                "Only the finished, or with =false the unfinished",
            )
            .read_as(Input::Switch),
            flag("resource", "?resourceId", "Only those on this resource").refers_to("resource"),
            flag(
                "failed",
                "failed",
                "Only those with an error, or with =false those without",
            )
            .read_as(Input::FilterSwitch),
            flag("by", "createdBy", "Only this subject's").read_as(Input::Filter),
            flag("cluster", "?clusterId", "Only those on this cluster"),
            flag("device", "?deviceName", "Only those on this device"),
            flag(
                "id-prefix",
                "?idPrefix",
                "Only those whose id starts like this",
            ),
        ]
    };
    let verbs = vec![
        verb("list", "GET /operations", "Lists them, newest first")
            .accepts_folder("?folderId")
            .with(filters())
            .returns(Reply::OperationList),
        verb(
            "count",
            "GET /operations:count",
            "Counts those that `list` would show",
        )
        .accepts_folder("?folderId")
        .with(filters()),
        verb("get", "GET /operations/{operation}", "Shows one"),
        verb(
            "steps",
            "GET /operations/{operation}/steps",
            "Shows what it waits for, and its steps with their attempts",
        )
        .returns(Reply::Formatted(reports::steps)),
        verb(
            "wait",
            "GET /operations/{operation}",
            "Follows one to its end",
        )
        .returns(Reply::Operation),
        verb(
            "cancel",
            "POST /operations/{operation}:cancel",
            "Rolls one back",
        )
        .returns(Reply::Operation),
        verb(
            "retry",
            "POST /operations/{operation}:retry",
            "Tries one again now",
        )
        .returns(Reply::Operation),
    ];
    Noun {
        name: "operation",
        about: "Changes under way, and their records",
        verbs,
    }
}
