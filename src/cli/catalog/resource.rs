//! What all kinds of resources share: a collection in the API, and verbs such as `list` and
//! `create`.

use super::{filters, pinning};
use crate::cli::verb::{Flag, Input, Noun, Reply, Verb, flag, verb};

/// A kind of resource that users may refer to by name.
pub struct Collection {
    pub noun: &'static str,
    pub path: &'static str,
    pub id_prefix: &'static str,
}

pub const COLLECTIONS: [Collection; 8] = [
    Collection {
        noun: "trunk",
        path: "/cic/v1/trunkConnections",
        id_prefix: "trk",
    },
    Collection {
        noun: "private-connection",
        path: "/cic/v1/privateConnections",
        id_prefix: "prc",
    },
    Collection {
        noun: "public-connection",
        path: "/cic/v1/publicConnections",
        id_prefix: "pbc",
    },
    Collection {
        noun: "routing-instance",
        path: "/cloudrouter/v1/routingInstances",
        id_prefix: "rti",
    },
    Collection {
        noun: "network",
        path: "/vpc/v1/networks",
        id_prefix: "net",
    },
    Collection {
        noun: "subnet",
        path: "/vpc/v1/subnets",
        id_prefix: "sub",
    },
    Collection {
        noun: "ticket",
        path: "/cic/v1/trunkConnectionTickets",
        id_prefix: "tkt",
    },
    Collection {
        noun: "maintenance",
        path: "/inventory/v1/maintenances",
        id_prefix: "mnt",
    },
];

impl Collection {
    pub fn of(noun: &str) -> Option<&'static Self> {
        COLLECTIONS
            .iter()
            .find(|collection| collection.noun == noun)
    }
}

/// Builds a noun with the verbs that all resources share. Both `update` and `create` get
/// `update_flags`, and `adjust_create` adds what only `create` needs.
pub fn resource_noun(
    name: &'static str,
    about: &'static str,
    columns: &'static str,
    update_flags: fn() -> Vec<Flag>,
    adjust_create: impl FnOnce(Verb) -> Verb,
) -> Noun {
    let collection = Collection::of(name).expect("it is a collection").path;
    let path = format!("{collection}/{{{name}}}");
    let common_flags = || {
        [
            flag("name", "name", "Unique in its folder"),
            flag("description", "description", "Up to 256 characters"),
            flag(
                "label",
                "labels",
                "Replaces all the labels; \"\" removes them",
            )
            .read_as(Input::Labels),
            pinning::created_at(),
        ]
    };
    let verbs = vec![
        verb(
            "list",
            format!("GET {collection}"),
            "Lists them, oldest first",
        )
        .accepts_folder("?folderId")
        .with(filters::shared())
        .lists(columns),
        verb("get", format!("GET {path}"), "Shows one"),
        adjust_create(
            verb("create", format!("POST {collection}"), "Orders one")
                .starts_operation()
                .with(common_flags())
                .with(update_flags()),
        ),
        verb(
            "update",
            format!("PATCH {path}"),
            "Changes what is given, and keeps the rest",
        )
        .starts_operation()
        .with(common_flags())
        .with(update_flags()),
        verb("delete", format!("DELETE {path}"), "Deletes one").starts_operation(),
        verb(
            "move",
            format!("POST {path}:move"),
            "Moves one to another folder",
        )
        .starts_operation()
        .with([flag("to", "destinationFolderId", "The folder").refers_to("folder")]),
        verb(
            "history",
            format!("GET {path}/operations"),
            "Lists its operations, newest first",
        )
        .returns(Reply::OperationList),
    ];
    Noun { name, about, verbs }
}

pub fn protection_flag(target: &'static str) -> Flag {
    flag(
        "protect",
        target,
        "Refuses deletion; =false allows it again",
    )
    .read_as(Input::Switch)
}
