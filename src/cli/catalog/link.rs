//! The verbs that bring a trunk or a connection up, test it and repair it.

use crate::cli::{
    reports,
    verb::{Flag, Input, Reply, Verb, flag, verb},
};

/// `path` is the path of one trunk.
pub fn trunk_verbs(path: &str) -> Vec<Verb> {
    let order =
        |name, route, about| verb(name, format!("POST {path}:{route}"), about).starts_operation();
    let ports = |help| flag("port", "portNames[]", help);
    let relocation = [
        flag(
            "switch",
            "accessDeviceName",
            "In its PoP; without it, the nearest with room",
        ),
        ports("Without them, free ones"),
        switch(
            "old-ports-work",
            "oldPortsWork",
            "Does not mark the ports that it leaves as broken",
        ),
        flag(
            "transceiver",
            "transceiverType",
            "Other optics, such as 100GBASE-LR4",
        ),
        flag(
            "lag-size",
            "lagSize",
            "Makes it a LAG of so many ports; 0 for a single port",
        ),
        switch(
            "make-before-break",
            "makeBeforeBreak",
            "Only takes the new ports, and works on the old ones until cut-over",
        ),
    ];
    let mut verbs = diagnostic_verbs(path, "Shows its link state, light levels and traffic");
    verbs.extend([
        verb(
            "letter",
            format!("GET {path}/letterOfAuthorization"),
            "Prints the letter of authorization for its cross-connect",
        )
        .returns(Reply::Formatted(reports::letter)),
        order(
            "relocate",
            "relocate",
            "Moves it to other ports, with its connections",
        )
        .with(relocation),
        order(
            "cut-over",
            "cutOver",
            "Puts it on the ports that it holds for a move",
        ),
        order(
            "abandon-move",
            "abandonRelocation",
            "Gives those ports back",
        ),
        verb(
            "records",
            format!("GET {path}/records"),
            "Shows its circuit id, cross-connect id and contacts",
        ),
        verb(
            "set-records",
            format!("PATCH {path}/records"),
            "Changes those; \"\" clears one",
        )
        .starts_operation()
        .with([
            flag("circuit-id", "circuitId", "The operator's reference"),
            flag("cross-connect-id", "crossConnectId", "The site's reference"),
            flag("contact", "contacts[]", "Repeat it for each").read_as(Input::Sentences),
            flag("staff-notes", "staffNotes", "No tenant sees them"),
        ]),
        order("add-members", "addLagMembers", "Adds ports to its LAG").with([
            flag("count", "count", "So many free ones"),
            ports("Or these"),
        ]),
        order(
            "remove-members",
            "removeLagMembers",
            "Removes ports from its LAG",
        )
        .with([
            ports("Those to remove"),
            switch("broken", "markBroken", "Marks them as broken"),
        ]),
        order(
            "suspend",
            "suspend",
            "Stops its traffic, and deletes nothing",
        )
        .with([
            flag("reason", "reason", "For the tenant"),
            switch(
                "replace-reason",
                "replaceReason",
                "Replaces the reason of a trunk that is suspended already",
            ),
        ]),
        order("resume", "resume", "Lets it carry traffic again"),
    ]);
    verbs
}

/// `path` is the path of one private or public connection.
pub fn connection_verbs(path: &str) -> Vec<Verb> {
    let router = [
        flag("platform", "?platform", "frr, junos, ios-xe, ios-xr or eos"),
        flag("interface", "?interface", "The router's port, or its LAG"),
        flag("member", "?members[]", "A LAG's ports"),
        flag("prefix", "?prefixes[]", "What the router is to announce"),
    ];
    let test = [
        flag("minutes", "minutes", "Until it comes back by itself"),
        switch(
            "accept-outage",
            "acceptOutage",
            "Tests even if no other path is up",
        ),
    ];
    let mut verbs = diagnostic_verbs(path, "Shows its BGP state and traffic");
    verbs.extend([
        verb(
            "routes",
            format!("GET {path}/lookingGlass"),
            "Shows the routes and neighbours on the edge router",
        )
        .returns(Reply::Formatted(reports::routes)),
        verb(
            "router-config",
            format!("GET {path}/customerConfig"),
            "Prints the config for the tenant's own router",
        )
        .with(router)
        .returns(Reply::Formatted(reports::customer_config)),
        verb(
            "test-failover",
            format!("POST {path}:startFailoverTest"),
            "Shuts its BGP for a while",
        )
        .starts_operation()
        .with(test),
        verb(
            "test-report",
            format!("GET {path}/failoverTestReport"),
            "Shows what its latest failover test has shown",
        ),
        verb(
            "stop-test",
            format!("POST {path}:stopFailoverTest"),
            "Turns its BGP on again now",
        )
        .starts_operation(),
    ]);
    verbs
}

fn diagnostic_verbs(path: &str, health_about: &'static str) -> Vec<Verb> {
    vec![
        verb("health", format!("GET {path}/health"), health_about)
            .returns(Reply::Formatted(reports::health)),
        verb(
            "diagnose",
            format!("POST {path}:diagnose"),
            "Names the first broken layer, and what to do",
        ),
        outages(path),
    ]
}

pub fn outages(path: &str) -> Verb {
    verb(
        "outages",
        format!("GET {path}/outages"),
        "Lists when it was down, and why",
    )
    .with([
        flag(
            "from",
            "?from",
            "Such as 2026-03-01T00:00Z. The default is 31 days before --to",
        ),
        flag("to", "?to", "The default is now"),
    ])
    .lists("START=startTime END=endTime CAUSE=cause")
}

fn switch(name: &'static str, target: &'static str, help: &'static str) -> Flag {
    flag(name, target, help).read_as(Input::Switch)
}
