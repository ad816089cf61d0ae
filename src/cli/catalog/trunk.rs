//! The commands for trunks, and for the tickets in which tenants ask support for one.

use serde_json::Value;
use trunkline_domain::line::{Capacity, Transceiver};

use super::{
    connection::CONNECTION_COLUMNS,
    filters, link, pinning,
    resource::{protection_flag, resource_noun},
};
use crate::cli::verb::{Flag, Input, Noun, Verb, flag, verb};

pub fn trunk() -> Noun {
    const PATH: &str = "/cic/v1/trunkConnections/{trunk}";
    let columns = "ID=id NAME=name STATUS=status POP=pointOfPresenceId CAPACITY=capacity
        JOINT=singlePortDirectJoint.portName|lagDirectJoint.lagAllocationSettings.lagInfo.portNames|partnerJointInfo.partnerId
        SUSPENDED=suspended FOLDER=folderId";
    let create = |create: Verb| {
        create
            .needs_folder()
            .with([flag(
                "pop",
                "pointOfPresenceId",
                "An id from `trunkline pop list`",
            )])
            .with(joint_flags())
            .adjusted_by(move_transceiver_to_lag)
    };
    let trunk = resource_noun(
        "trunk",
        "Physical links: a port, a LAG or a share of a partner's port",
        columns,
        || {
            let own = [
                capacity_flag("capacity"),
                diversity_flag("diversityGroup"),
                protection_flag("deletionProtection"),
            ];
            own.into_iter().chain(pinning::trunk()).collect()
        },
        create,
    )
    .with_flags_on("list", [filters::pop()])
    .with_flags_on("update", [pinning::lag()]);
    trunk.with_verbs(link::trunk_verbs(PATH)).with_verbs([
        verb(
            "private-connections",
            format!("GET {PATH}/privateConnections"),
            "Lists its private connections",
        )
        .with(filters::shared())
        .lists(CONNECTION_COLUMNS),
        verb(
            "public-connections",
            format!("GET {PATH}/publicConnections"),
            "Lists its public connections",
        )
        .with(filters::shared())
        .lists(CONNECTION_COLUMNS),
        verb(
            "partner-service",
            format!("GET {PATH}/partnerService"),
            "Shows what the partner must know to carry it",
        ),
        verb(
            "activation",
            format!("GET {PATH}/activation"),
            "Shows when and why its billing began",
        ),
    ])
}

fn diversity_flag(target: &'static str) -> Flag {
    flag(
        "diversity-group",
        target,
        "Trunks with the same one share no switch or edge; \"\" for none",
    )
}

pub fn ticket() -> Noun {
    const COLLECTION: &str = "/cic/v1/trunkConnectionTickets";
    let columns = "ID=id STATUS=status CREATED=createdAt BY=subjectId POP=spec.pointOfPresenceId CAPACITY=spec.capacity NAME=spec.name PAIR=spec.redundantPair";
    let create_flags = [
        flag(
            "pop",
            "spec.pointOfPresenceId",
            "An id from `trunkline pop list`",
        ),
        capacity_flag("spec.capacity"),
        diversity_flag("spec.diversityGroup"),
        flag(
            "pair",
            "spec.redundantPair",
            "Asks for two trunks that share no switch or edge",
        )
        .read_as(Input::Switch),
        flag("message", "spec.userMessage", "For support"),
        flag("name", "spec.name", "The trunk's"),
        flag("description", "spec.description", "The trunk's"),
        flag("label", "spec.labels", "The trunk's").read_as(Input::Labels),
        protection_flag("spec.deletionProtection"),
    ];
    let status = flag("status", "status", "Such as STATUS_PENDING_SUPPORT").read_as(Input::Filter);
    let action = |name, about| {
        verb(name, format!("POST {COLLECTION}/{{ticket}}:{name}"), about).starts_operation()
    };
    let verbs = vec![
        verb(
            "list",
            format!("GET {COLLECTION}"),
            "Lists them, oldest first",
        )
        .accepts_folder("?folderId")
        .with([status, filters::pop(), filters::label()])
        .lists(columns),
        verb("get", format!("GET {COLLECTION}/{{ticket}}"), "Shows one"),
        verb(
            "create",
            format!("POST {COLLECTION}"),
            "Asks support for a trunk",
        )
        .starts_operation()
        .needs_folder()
        .with(create_flags),
        action("revoke", "Takes one back"),
        action("approve", "Creates the trunk; a pair takes two approvals")
            .with(joint_flags())
            .with([flag("name", "name", "In place of the one asked for")])
            .adjusted_by(move_transceiver_to_lag),
        action("reject", "Turns one down").with([flag("reason", "reason", "For the tenant")]),
    ];
    Noun {
        name: "ticket",
        about: "Tenants' requests for trunks",
        verbs,
    }
}

fn capacity_flag(target: &'static str) -> Flag {
    flag("capacity", target, "Such as 500M or 10G").read_as(Input::Parsed(|text| {
        Ok(Capacity::from_short(text)?.to_string().into())
    }))
}

/// Returns the flags that choose how a trunk is attached: by one port, by a LAG or through a
/// partner.
fn joint_flags() -> [Flag; 3] {
    let transceiver = |text: &str| {
        Ok(Transceiver::from_api_name(text)
            .or_else(|_| text.parse())?
            .api_name()
            .into())
    };
    [
        flag(
            "transceiver",
            "singlePortDirectJoint.transceiverType",
            "Such as 10GBASE-LR",
        )
        .read_as(Input::Parsed(transceiver)),
        flag(
            "lag-size",
            "lagDirectJoint.lagAllocationSettings.lagSize",
            "Makes it a LAG of so many ports",
        ),
        flag(
            "partner",
            "partnerJointInfo.partnerId",
            "In place of a transceiver, an id from `trunkline partner list`",
        ),
    ]
}

/// `--transceiver` fills `singlePortDirectJoint`. If the user has asked for a LAG, the value
/// belongs in `lagDirectJoint` instead.
fn move_transceiver_to_lag(body: &mut Value) {
    if body.get("lagDirectJoint").is_some()
        && let Some(mut single) = body
            .as_object_mut()
            .and_then(|body| body.remove("singlePortDirectJoint"))
    {
        body["lagDirectJoint"]["transceiverType"] = single["transceiverType"].take();
    }
}
