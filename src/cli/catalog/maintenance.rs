//! Planned work.

use crate::cli::verb::{Noun, flag, verb};

pub const IMPACT: &str = "ID=id KIND=kind NAME=name FOLDER=folderName OTHER-PATH=otherPath";
const ALL: &str = "/inventory/v1/maintenances";

pub fn noun() -> Noun {
    let one = format!("{ALL}/{{maintenance}}");
    let plan = || {
        [
            flag("name", "name", "For staff"),
            flag("notice", "description", "What the affected tenants read"),
            flag("device", "deviceNames[]", "Without any, the whole cluster"),
            flag("starts", "startsAt", "Such as 2099-01-01T01:00:00Z"),
            flag("ends", "endsAt", "Likewise"),
        ]
    };
    let verbs = vec![
        verb("notices", "GET /cic/v1/maintenanceNotices", "Lists those that hit your links")
            .may_name_folder("?folderId")
            .lists("POP=pointOfPresenceId STARTS=startsAt ENDS=endsAt DRAINED=drained HITS=resources.name|resources.id OTHER-PATH=resources.otherPath NOTICE=text"),
        verb("list", format!("GET {ALL}"), "Lists them all, oldest first")
            .lists("ID=id NAME=name CLUSTER=clusterId DEVICES=deviceNames STARTS=startsAt ENDS=endsAt DRAINED=drained"),
        verb("get", format!("GET {one}"), "Shows one"),
        verb("create", format!("POST {ALL}"), "Plans one, and gives notice")
            .orders()
            .with([flag("cluster", "clusterId", "Where the work is")])
            .with(plan()),
        verb("update", format!("PATCH {one}"), "Changes what is given, and keeps the rest").orders().with(plan()),
        verb("impact", format!("GET {one}/impact"), "Lists whom it hits, and who has no other path").lists(IMPACT),
        verb("drain", format!("POST {one}:drain"), "Moves traffic to other paths").orders(),
        verb("restore", format!("POST {one}:restore"), "Lets it come back").orders(),
        verb("delete", format!("DELETE {one}"), "Deletes one, and restores what it has drained").orders(),
    ];
    Noun {
        name: "maintenance",
        about: "Planned work on devices",
        verbs,
    }
}
