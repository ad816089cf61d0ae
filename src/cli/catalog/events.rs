//! The commands for events and subscriptions.

use serde_json::Value;

use crate::cli::{
    output,
    verb::{Input, Noun, Reply, flag, verb},
};

const SUBSCRIPTIONS: &str = "/events/v1/subscriptions";

pub fn nouns() -> [Noun; 2] {
    let scope = |organization, partner| {
        [
            flag(
                "organization",
                organization,
                "In place of --folder: a whole organization",
            )
            .refers_to("organization"),
            flag(
                "partner",
                partner,
                "In place of --folder: a partner, for its offers",
            ),
        ]
    };
    let reading = [
        flag(
            "after",
            "?after",
            "The cursor that the last list gave, or `now`",
        ),
        flag(
            "wait",
            "?timeout",
            "How long to wait for an event if there is none, such as 15s",
        ),
        flag("page-size", "?pageSize", "100 by default, and 1000 at most"),
    ];
    let receiver = [
        flag("installation", "installation", "For staff: every event").read_as(Input::Switch),
        flag(
            "type",
            "types[]",
            "Such as link.down or link.*. Without it, all types",
        ),
        flag("webhook", "url", "The URL to post each event to"),
        flag(
            "email",
            "email",
            "In place of --webhook: the address to mail each event to",
        ),
        flag("description", "description", "What it is for"),
    ];
    let list_events = verb(
        "list",
        "GET /events/v1/events",
        "Lists them, oldest first, and gives a cursor to go on from",
    );
    let subscription_verbs = vec![
        verb("list", format!("GET {SUBSCRIPTIONS}"), "Lists them")
            .accepts_folder("?folderId")
            .with(scope("?organizationId", "?partnerId"))
            .lists("ID=id ON=folderId|organizationId|partnerId TO=url|email TYPES=types DESCRIPTION=description"),
        verb("get", format!("GET {SUBSCRIPTIONS}/{{id}}"), "Shows one"),
        verb("create", format!("POST {SUBSCRIPTIONS}"), "Makes one, and shows a webhook's signing secret this once")
            .accepts_folder("folderId")
            .with(scope("organizationId", "partnerId"))
            .with(receiver),
        verb("delete", format!("DELETE {SUBSCRIPTIONS}/{{id}}"), "Deletes one"),
        verb("test", format!("POST {SUBSCRIPTIONS}/{{id}}:test"), "Sends it a test event"),
        verb("deliveries", format!("GET {SUBSCRIPTIONS}/{{id}}/deliveries"), "Lists what was sent, newest first")
            .lists("ID=id TIME=event.time TYPE=event.type STATUS=status NEXT=nextAttemptAt ATTEMPTS=attempts.result"),
        verb("replay", format!("POST {SUBSCRIPTIONS}/{{id}}:replay"), "Sends again all that has not arrived")
            .with([flag("delivery", "deliveryId", "Only this one, even a webhook that has arrived")]),
    ];
    [
        Noun {
            name: "event",
            about: "What has happened",
            verbs: vec![
                list_events
                    .accepts_folder("?folderId")
                    .with(scope("?organizationId", "?partnerId"))
                    .with(reading)
                    .returns(Reply::Formatted(describe)),
            ],
        },
        Noun {
            name: "subscription",
            about: "Who is told of events, by webhook or by mail",
            verbs: subscription_verbs,
        },
    ]
}

fn describe(reply: &Value) -> String {
    let cursor = reply["cursor"].as_str().unwrap_or_default();
    let table = match reply["events"].as_array() {
        Some(events) => output::table(
            events,
            "TIME=time TYPE=type RESOURCE=resourceId NAME=data.name",
        ),
        None => "There are none.".to_owned(),
    };
    format!(
        "{}\nFor what follows, add --after {cursor}\n",
        table.trim_end()
    )
}
