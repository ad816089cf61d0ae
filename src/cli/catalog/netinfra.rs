//! The commands for the physical network: PoPs, partners, the inventory, clusters and devices.

use serde_json::Value;
use trunkline_domain::line::Transceiver;

use crate::cli::verb::{Flag, Input, Noun, Reply, Verb, flag, verb};

const POOL_COLUMNS: &str = "KIND=kind FREE=free BUSY=busy LIMBO=limbo MARKED=marked";

const PORT_COLUMNS: &str = "NAME=name TRANSCEIVER=transceiver STATE=state TRUNK=trunkConnectionId HAND-BUILT=handBuilt MARKS=marks.mark NOTES=distinct:marks.note";

pub fn nouns() -> Vec<Noun> {
    let noun = |name, about, verbs: Vec<Vec<Verb>>| Noun {
        name,
        about,
        verbs: verbs.into_iter().flatten().collect(),
    };
    let post = |name, path: &str, about| verb(name, format!("POST /inventory/v1/{path}"), about);
    let get = |name, path: &str, about| verb(name, format!("GET /inventory/v1/{path}"), about);
    let cluster_columns = "ID=id DEPLOYED=deployedVersion DIRTY=dirtyVersion NEWEST=lastNewVersion PAUSED=paused AGENT=agentId
                    BEHIND=behindDevices DRIFTED=driftedDevices UNSAFE=unsafeDevices FAILING=lastError.device";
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
    let handoff_columns = "ID=connectionId CONNECTION=connectionId EDGE=edgeDeviceName UPLINK=uplink VLAN=vlanId PUBLIC=public NETWORKS=vpcInfo.vpcNetworkId REVISION=revision BUILT=acknowledged";
    vec![
        noun(
            "pop",
            "Points of presence",
            vec![
                vec![
                    verb("list", "GET /cic/v1/pointOfPresences", "Lists them")
                        .lists("ID=id NAME=name ADDRESS=locationAddress CLOSED=closed"),
                    verb("get", "GET /cic/v1/pointOfPresences/{pop}", "Shows one"),
                    verb("offerings", "GET /cic/v1/pointOfPresences/{pop}/offerings", "Shows what can be ordered there"),
                    post(
                        "close",
                        "pointOfPresences/{pop}:close",
                        "Stops new trunks there",
                    )
                    .edits_inventory(),
                    post("open", "pointOfPresences/{pop}:open", "Allows them again")
                        .edits_inventory(),
                ],
                part_verbs("pointOfPresences/{pop}"),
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
                    verb("joints", "GET /cic/v1/partners/{partner}/joints", "Lists its joints, with what is sold and free")
                        .lists("POP=pointOfPresenceId DEVICE=deviceName PORTS=portNames MBPS=speedMbps SOLD=soldMbps OFFERED=offeredMbps FREE=freeMbps"),
                ],
                part_verbs("partners/{partner}"),
            ],
        ),
        noun(
            "service",
            "The cloud's public services",
            vec![vec![verb("list", "GET /cic/v1/services", "Lists those on offer").lists("TYPE=type PREFIXES=prefixes")]],
        ),
        noun(
            "inventory",
            "The whole network's description",
            vec![vec![
                get("export", "document", "Prints it as JSON").returns(Reply::Document),
                verb(
                    "apply",
                    "PUT /inventory/v1/document",
                    "Replaces it, and shows what changed",
                )
                .replaces_inventory()
                .with([file_flag()]),
                get(
                    "snapshot",
                    "snapshot",
                    "Prints every resource with its ports and VLANs",
                )
                .returns(Reply::Document),
                get("free-ports", "capacity", "Lists the free ports, and when they run out").returns(Reply::Rows(
                    |report| rows(&report["ports"]),
                    "POP=pointOfPresenceId TRANSCEIVER=transceiver TOTAL=total FREE=free TAKEN-IN-90-DAYS=takenRecently RUNS-OUT=runsOutAt",
                )),
                get("uplinks", "capacity", "Lists what is sold against each uplink").returns(Reply::Rows(
                    |report| rows(&report["uplinks"]),
                    "DEVICE=deviceName UPLINKS=uplinks SOLD-MBPS=soldMbps SPEED-MBPS=speedMbps",
                )),
                get("public-pools", "pools", "Counts the public addresses").lists(POOL_COLUMNS),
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
                .lists(handoff_columns),
                verb("acknowledge-handoff", "POST /gateway/v1/handoffs/{connection-id}:acknowledge", "Says that the gateway has built or removed one")
                    .with([flag("revision", "revision", "The revision that the feed showed")]),
                verb("forget-gateway", "DELETE /gateway/v1/acknowledgements", "Frees the VLANs that wait for a gateway which is gone for good"),
            ]],
        ),
        noun(
            "cluster",
            "Devices that are configured as one unit",
            vec![
                vec![
                    get("list", "clusters", "Lists how they stand").lists(cluster_columns),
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
                    .lists(POOL_COLUMNS),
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
                    .lists(super::maintenance::IMPACT_COLUMNS),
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
                part_verbs("pointOfPresences/{pop}/clusters/{cluster}"),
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
                    get("ports", "devices/{device}/ports", "Lists its ports").lists(PORT_COLUMNS),
                    post(
                        "mark-ports",
                        "devices/{device}:markPorts",
                        "Keeps ports from being handed out",
                    )
                    .with(mark_flags())
                    .with([flag("note", "note", "Why")])
                    .returns(Reply::Rows(marked_ports, PORT_COLUMNS)),
                    post(
                        "unmark-ports",
                        "devices/{device}:unmarkPorts",
                        "Clears a mark; cabled confirms that the fibre is gone",
                    )
                    .with(mark_flags())
                    .returns(Reply::Rows(marked_ports, PORT_COLUMNS)),
                    post("evacuate", "devices/{device}:evacuate", "Moves all its trunks elsewhere, after showing the plan")
                        .with_dry_run()
                        .returns(Reply::Evacuation)
                        .with([flag("make-before-break", "makeBeforeBreak", "Each works on its old ports until its cut-over")
                            .read_as(Input::Switch)]),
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
                part_verbs("clusters/{cluster}/devices/{device}"),
            ],
        ),
    ]
}

fn mark_flags() -> [Flag; 2] {
    [
        flag("name", "names[]", "Names or patterns"),
        flag("mark", "mark", "reserved, broken or cabled"),
    ]
}

fn rows(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}

/// Returns only those ports in the reply that have a mark.
fn marked_ports(list: &Value) -> Vec<Value> {
    let marked = list["ports"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|port| port["marks"].is_array());
    marked.cloned().collect()
}

pub fn file_flag() -> Flag {
    flag("file", "body", "YAML or JSON, or - for standard input").read_as(Input::Body)
}

/// Returns the verbs that export, apply and delete one part of the inventory. The part has the same
/// format as in the inventory file.
fn part_verbs(path: &str) -> Vec<Verb> {
    vec![
        verb(
            "export",
            format!("GET /inventory/v1/{path}"),
            "Prints its part of the inventory as JSON",
        )
        .returns(Reply::Document),
        verb(
            "apply",
            format!("PUT /inventory/v1/{path}"),
            "Adds or replaces that part",
        )
        .replaces_inventory()
        .with([file_flag()]),
        verb(
            "delete",
            format!("DELETE /inventory/v1/{path}"),
            "Removes it from the inventory",
        )
        .edits_inventory(),
    ]
}
