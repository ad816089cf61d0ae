//! Bringing a link up, testing it and repairing it.

use trunkline_domain::customer_config::Platform;

use crate::cli::{
    reports,
    verb::{Answer, Flag, Input, Verb, flag, verb},
};

/// `one` is the path of one trunk.
pub fn of_trunk(one: &str) -> Vec<Verb> {
    let order = |name, route, about| verb(name, format!("POST {one}:{route}"), about).orders();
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
    ];
    let mut verbs = checks(one, "Shows its link state, light levels and traffic");
    verbs.extend([
        verb(
            "letter",
            format!("GET {one}/letterOfAuthorization"),
            "Prints the letter of authorization for its cross-connect",
        )
        .answers(Answer::Told(reports::letter)),
        order(
            "relocate",
            "relocate",
            "Moves it to other ports, with its connections",
        )
        .with(relocation),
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
        .with([flag("reason", "reason", "For the tenant")]),
        order("resume", "resume", "Lets it carry traffic again"),
    ]);
    verbs
}

pub fn of_connection(one: &str) -> Vec<Verb> {
    let platform = |text: &str| {
        Ok(text
            .replace('-', "_")
            .to_uppercase()
            .parse::<Platform>()?
            .as_str()
            .into())
    };
    let router = [
        flag("platform", "?platform", "frr, junos, ios-xe or eos").read_as(Input::Parsed(platform)),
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
    let mut verbs = checks(one, "Shows its BGP state and traffic");
    verbs.extend([
        verb(
            "routes",
            format!("GET {one}/lookingGlass"),
            "Shows the routes and neighbours on the edge router",
        )
        .answers(Answer::Told(reports::routes)),
        verb(
            "router-config",
            format!("GET {one}/customerConfig"),
            "Prints the config for the tenant's own router",
        )
        .with(router)
        .answers(Answer::Told(reports::customer_config)),
        verb(
            "test-failover",
            format!("POST {one}:startFailoverTest"),
            "Shuts its BGP for a while",
        )
        .orders()
        .with(test),
        verb(
            "stop-test",
            format!("POST {one}:stopFailoverTest"),
            "Turns its BGP on again now",
        )
        .orders(),
    ]);
    verbs
}

fn checks(one: &str, health: &'static str) -> Vec<Verb> {
    vec![
        verb("health", format!("GET {one}/health"), health).answers(Answer::Told(reports::health)),
        verb(
            "diagnose",
            format!("POST {one}:diagnose"),
            "Names the first broken layer, and what to do",
        ),
    ]
}

fn switch(name: &'static str, target: &'static str, help: &'static str) -> Flag {
    flag(name, target, help).read_as(Input::Switch)
}
