//! The network itself.

use trunkline_domain::line::Transceiver;

use crate::cli::verb::{Answer, Flag, Input, Noun, Verb, flag, verb};

const POOLS: &str = "KIND=kind FREE=free BUSY=busy LIMBO=limbo MARKED=marked";

const PORTS: &str = "NAME=name TRANSCEIVER=transceiver STATE=state TRUNK=trunkConnectionId MARKS=marks.mark NOTES=marks.note";

pub fn nouns() -> Vec<Noun> {
    let noun = |name, about, verbs: Vec<Vec<Verb>>| Noun {
        name,
        about,
        verbs: verbs.into_iter().flatten().collect(),
    };
    let post = |name, path: &str, about| verb(name, format!("POST /inventory/v1/{path}"), about);
    let get = |name, path: &str, about| verb(name, format!("GET /inventory/v1/{path}"), about);
    let clusters = "ID=id DEPLOYED=deployedVersion DIRTY=dirtyVersion NEWEST=lastNewVersion PAUSED=paused AGENT=agentId
                    BEHIND=behindDevices DRIFTED=driftedDevices FAILING=lastError.device";
    let vlans = [
        flag("service-vlans", "service_vlans", "Such as \"100-199, 300\""),
        flag("handoff-vlans", "handoff_vlans", "Likewise"),
    ];
    let transceiver = |text: &str| Ok(text.parse::<Transceiver>()?.as_str().into());
    let ports = [
        flag(
            "name",
            "ports[0].name",
            "A name, or a pattern such as \"port[1-24]\"",
        ),
        flag("transceiver", "ports[0].transceiver", "Such as 10GBASE-LR")
            .read_as(Input::Parsed(transceiver)),
    ];
    let public = [
        flag("peering", "peering[]", "Prefixes that are lent as /31s"),
        flag("nat", "nat[]", "Prefixes that are lent as /32s"),
    ];
    let handoffs = "CONNECTION=connectionId EDGE=edgeDeviceName UPLINK=uplink VLAN=vlanId PUBLIC=public NETWORKS=vpcInfo.vpcNetworkId";
    vec![
        noun(
            "pop",
            "Points of presence",
            vec![
                vec![
                    verb("list", "GET /cic/v1/pointOfPresences", "Lists them")
                        .lists("ID=id NAME=name ADDRESS=locationAddress CLOSED=closed"),
                    verb("get", "GET /cic/v1/pointOfPresences/{pop}", "Shows one"),
                    post(
                        "close",
                        "pointOfPresences/{pop}:close",
                        "Stops new trunks there",
                    )
                    .edits_inventory(),
                    post("open", "pointOfPresences/{pop}:open", "Allows them again")
                        .edits_inventory(),
                ],
                part("pointOfPresences/{pop}"),
            ],
        ),
        noun(
            "partner",
            "Carriers that resell capacity",
            vec![
                vec![
                    verb("list", "GET /cic/v1/partners", "Lists them")
                        .lists("ID=id NAME=name POPS=popIds URL=url"),
                    verb("get", "GET /cic/v1/partners/{partner}", "Shows one"),
                ],
                part("partners/{partner}"),
            ],
        ),
        noun(
            "inventory",
            "The whole network's description",
            vec![vec![
                get("export", "document", "Prints it as JSON").answers(Answer::Document),
                verb(
                    "apply",
                    "PUT /inventory/v1/document",
                    "Replaces it, and shows what changed",
                )
                .replaces_inventory()
                .with([file()]),
                get(
                    "snapshot",
                    "snapshot",
                    "Prints every resource with its ports and VLANs",
                )
                .answers(Answer::Document),
                get("public-pools", "pools", "Counts the public addresses").lists(POOLS),
                verb(
                    "set-public-pools",
                    "PUT /inventory/v1/pools",
                    "Replaces both pools of public addresses",
                )
                .replaces_inventory()
                .with(public),
                verb(
                    "handoffs",
                    "GET /gateway/v1/handoffs",
                    "Lists what the cloud's gateway must serve",
                )
                .lists(handoffs),
            ]],
        ),
        noun(
            "cluster",
            "Devices that are configured as one unit",
            vec![
                vec![
                    get("list", "clusters", "Lists how they stand").lists(clusters),
                    get(
                        "get",
                        "clusters/{cluster}",
                        "Shows one's pointers, lease and last error",
                    ),
                    get(
                        "pools",
                        "clusters/{cluster}/pools",
                        "Counts its ports and VLANs",
                    )
                    .lists(POOLS),
                    verb(
                        "set-pools",
                        "PATCH /inventory/v1/clusters/{cluster}/pools",
                        "Changes its VLAN ranges",
                    )
                    .edits_inventory()
                    .with(vlans),
                    get(
                        "version",
                        "clusters/{cluster}/versions/{version}",
                        "Shows a version's commands",
                    ),
                    get(
                        "drift",
                        "clusters/{cluster}/drift",
                        "Shows the hand edits that were last found",
                    ),
                    get(
                        "differences",
                        "differences",
                        "Shows where the API differs from the config file",
                    ),
                    post(
                        "mirror",
                        "clusters/{cluster}:mirror",
                        "Says that a config file feeds its devices",
                    )
                    .with([flag(
                        "installation",
                        "installationId",
                        "The file's `installation`",
                    )]),
                    get(
                        "impact",
                        "clusters/{cluster}/impact",
                        "Lists whom work on it would hit",
                    )
                    .with([flag("device", "?deviceNames[]", "Only work on these")])
                    .lists(super::maintenance::IMPACT),
                    post(
                        "pause",
                        "clusters/{cluster}:pause",
                        "Stops deploys and drift repair",
                    ),
                    post("resume", "clusters/{cluster}:resume", "Starts them again"),
                    post(
                        "accept-markers",
                        "clusters/{cluster}:acceptMarkers",
                        "Overwrites devices that know more than the database",
                    ),
                ],
                part("pointOfPresences/{pop}/clusters/{cluster}"),
            ],
        ),
        noun(
            "device",
            "Switches and routers",
            vec![
                vec![
                    post(
                        "add-ports",
                        "devices/{device}:upsertPorts",
                        "Adds or changes ports",
                    )
                    .edits_inventory()
                    .with(ports),
                    post(
                        "remove-ports",
                        "devices/{device}:removePorts",
                        "Removes ports",
                    )
                    .edits_inventory()
                    .with([flag("name", "names[]", "Names or patterns")]),
                    get("ports", "devices/{device}/ports", "Lists its ports").lists(PORTS),
                    post(
                        "mark-ports",
                        "devices/{device}:markPorts",
                        "Keeps ports from being handed out",
                    )
                    .with(marks())
                    .with([flag("note", "note", "Why")])
                    .answers(Answer::Told(marked_ports)),
                    post(
                        "unmark-ports",
                        "devices/{device}:unmarkPorts",
                        "Clears a mark; cabled confirms that the fibre is gone",
                    )
                    .with(marks())
                    .answers(Answer::Told(marked_ports)),
                    post(
                        "take-out",
                        "devices/{device}:takeOutOfService",
                        "Takes a dead one out of service",
                    ),
                    post(
                        "put-back",
                        "devices/{device}:returnToService",
                        "Returns it to service",
                    ),
                ],
                part("clusters/{cluster}/devices/{device}"),
            ],
        ),
    ]
}

fn marks() -> [Flag; 2] {
    let mark = |text: &str| Ok(text.to_uppercase().into());
    [
        flag("name", "names[]", "Names or patterns"),
        flag("mark", "mark", "reserved, broken or cabled").read_as(Input::Parsed(mark)),
    ]
}

fn marked_ports(list: &serde_json::Value) -> String {
    let marked = list["ports"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|port| port["marks"].is_array());
    crate::cli::output::tabled(&marked.cloned().collect::<Vec<_>>(), PORTS)
}

pub fn file() -> Flag {
    flag("file", "body", "YAML or JSON, or - for standard input").read_as(Input::Body)
}

/// A part of the inventory, in the file's format.
fn part(path: &str) -> Vec<Verb> {
    vec![
        verb(
            "export",
            format!("GET /inventory/v1/{path}"),
            "Prints its part of the inventory as JSON",
        )
        .answers(Answer::Document),
        verb(
            "apply",
            format!("PUT /inventory/v1/{path}"),
            "Adds or replaces that part",
        )
        .replaces_inventory()
        .with([file()]),
        verb(
            "delete",
            format!("DELETE /inventory/v1/{path}"),
            "Removes it from the inventory",
        )
        .edits_inventory(),
    ]
}
