//! The commands for planned work on devices.

use crate::cli::{
    reports,
    verb::{Input, Noun, Reply, flag, verb},
};

pub const IMPACT_COLUMNS: &str = "ID=id KIND=kind NAME=name FOLDER=folderName OTHER-PATH=otherPath";
const COLLECTION: &str = "/inventory/v1/maintenances";

pub fn noun() -> Noun {
    let path = format!("{COLLECTION}/{{maintenance}}");
    let plan_flags = || {
        [
            flag("name", "name", "For staff"),
            flag("notice", "description", "What the affected tenants read"),
            flag("device", "deviceNames[]", "Without any, the whole cluster"),
            flag("starts", "startsAt", "Such as 2099-01-01T01:00Z"),
            flag("ends", "endsAt", "Likewise"),
        ]
    };
    let verbs = vec![
        verb("notices", "GET /cic/v1/maintenanceNotices", "Lists those that hit your links")
            .accepts_folder("?folderId")
            .lists("POP=pointOfPresenceId STARTS=startsAt ENDS=endsAt DRAINED=drained HITS=resources.id OTHER-PATH=resources.otherPath NOTICE=text"),
        verb("list", format!("GET {COLLECTION}"), "Lists them all, oldest first")
            .lists("ID=id NAME=name CLUSTER=clusterId DEVICES=deviceNames STARTS=startsAt ENDS=endsAt DRAINED=drained OVERLAPS=overlaps.maintenanceId"),
        verb("get", format!("GET {path}"), "Shows one"),
        verb("create", format!("POST {COLLECTION}"), "Plans one, and gives notice")
            .starts_operation()
            .with([flag("cluster", "clusterId", "Where the work is")])
            .with(plan_flags()),
        verb("update", format!("PATCH {path}"), "Changes what is given, and keeps the rest").starts_operation().with(plan_flags()),
        verb("impact", format!("GET {path}/impact"), "Lists whom it hits, and who has no other path").lists(IMPACT_COLUMNS),
        verb("drain", format!("POST {path}:drain"), "Moves traffic to other paths")
            .starts_operation()
            .with([flag("accept-outage", "acceptOutage", "Drains even if a tenant's second path is not up").read_as(Input::Switch)]),
        verb("readiness", format!("GET {path}/readiness"), "Shows whether the traffic has left")
            .returns(Reply::Formatted(reports::readiness)),
        verb("comparison", format!("GET {path}/comparison"), "Shows what is not as it was before the drain")
            .returns(Reply::Formatted(reports::comparison)),
        verb("restore", format!("POST {path}:restore"), "Lets it come back").starts_operation(),
        verb("delete", format!("DELETE {path}"), "Deletes one, and restores what it has drained").starts_operation(),
    ];
    Noun {
        name: "maintenance",
        about: "Planned work on devices",
        verbs,
    }
}
