//! Trunks. A trunk keeps its id when it gets other optics or more ports.

use serde_json::{Value as Json, json};
use trunkline_domain::{
    line::Capacity,
    resource::{Kind, MAX_LAG_PORTS},
};
use trunkline_wire::cic::TrunkConnection;

use super::collection::{Collection, Rules, Update, schema_of};
use crate::{
    api::Order,
    diagnostic::Diagnostic,
    schema::{self, Presence, Schema},
    spelling::Spelling,
    state,
    value::Value,
};

const SINGLE_PORT: &str = "single_port_direct_joint";
const LAG: &str = "lag_direct_joint";
const LAG_SIZE: &str = "lag_direct_joint.lag_allocation_settings.lag_size";
const LAG_INFO: &str = "lag_direct_joint.lag_allocation_settings.lag_info";

pub struct Trunks {
    capacity_spelling: Spelling,
}

pub fn trunks() -> Collection<Trunks> {
    let schema = schema();
    let Some(schema::Kind::Text(spelling)) = schema.attribute("capacity").map(|it| &it.kind) else {
        unreachable!("a trunk's capacity is a text")
    };
    Collection {
        kind: Kind::Trunk,
        immutable: &["point_of_presence_id", "partner_joint_info"],
        rules: Trunks {
            capacity_spelling: spelling.clone(),
        },
        schema,
    }
}

pub fn schema() -> Schema {
    schema_of::<TrunkConnection>()
        .with(
            Presence::Optional,
            &[SINGLE_PORT, LAG, "partner_joint_info"],
        )
        .with(
            Presence::Required,
            &[
                "point_of_presence_id",
                "capacity",
                "single_port_direct_joint.transceiver_type",
                "lag_direct_joint.transceiver_type",
                "lag_direct_joint.lag_allocation_settings",
                LAG_SIZE,
                "partner_joint_info.partner_id",
            ],
        )
        .edit(LAG_SIZE, |attribute| {
            "1 to 10.".clone_into(&mut attribute.description)
        })
        // Staff set these two, on a trunk that its tenant may have imported.
        .with(Presence::Kept, &["records.circuit_id", "diversity_group"])
        .spelled(
            &Spelling::Trimmed,
            &[
                "records.circuit_id",
                "records.cross_connect_id",
                "records.contacts",
            ],
        )
}

/// Adds a LAG's size, in place of which a reply has its ports.
pub fn with_lag_size(mut message: Json) -> Json {
    if let Some(settings) = message.pointer_mut("/lagDirectJoint/lagAllocationSettings") {
        settings["lagSize"] = settings["lagInfo"]["portNames"]
            .as_array()
            .map(Vec::len)
            .into();
    }
    message
}

impl Rules for Trunks {
    fn plan_update(&self, schema: &Schema, prior: &Value, planned: &mut Value) -> Vec<Diagnostic> {
        let mut changed = state::changed_paths(schema, prior, planned);
        changed.retain(|path| state::is_within(path, SINGLE_PORT) || state::is_within(path, LAG));
        if changed.is_empty() {
            return Vec::new();
        }
        planned.set(LAG_INFO, Value::Unknown);
        if changed == [LAG_SIZE] {
            return Vec::new();
        }
        planned.set("single_port_direct_joint.port_name", Value::Unknown);
        planned.set(
            "single_port_direct_joint.access_device_name",
            Value::Unknown,
        );
        planned.set("lag_direct_joint.access_device_name", Value::Unknown);
        let detail = "It keeps its id and its connections, but carries no traffic until the new ports are cabled. \
                      To avoid that, move it with `trunkline trunk relocate --make-before-break` first.";
        Diagnostic::warning("The trunk moves to other ports", detail)
            .at(joint_of(planned))
            .into()
    }

    fn validate(&self, config: &Value) -> Vec<Diagnostic> {
        let is_size_given = matches!(config.at(LAG_SIZE), Value::Number(_));
        if is_size_given && !(1..=MAX_LAG_PORTS.into()).contains(&lag_size(config)) {
            let detail = format!("A LAG has 1 to {MAX_LAG_PORTS} ports.");
            return Diagnostic::error("Invalid size", detail)
                .at(LAG_SIZE)
                .into();
        }
        let joints = [SINGLE_PORT, LAG, "partner_joint_info"].map(|name| &config[name]);
        let given = joints.iter().filter(|joint| !joint.is_null()).count();
        if given == 1 || joints.contains(&&Value::Unknown) {
            return Vec::new();
        }
        let detail = format!("Give exactly one of {SINGLE_PORT}, {LAG} and partner_joint_info.");
        Diagnostic::error("A trunk has one joint", detail).into()
    }

    fn use_own_methods(&self, update: &mut Update) {
        let is_resized = update.take(LAG_SIZE);
        let single_port_differs = update.take(SINGLE_PORT);
        let lag_differs = update.take(LAG);
        let order = if single_port_differs || lag_differs {
            relocation(update)
        } else if is_resized {
            resizing(update)
        } else {
            return;
        };
        let order = order.blaming(joint_of(update.planned));
        // The capacity must fit the ports at every moment.
        if self.capacity(update.planned) > self.capacity(update.prior) {
            update.first.push(order);
        } else {
            update.last.push(order);
        }
    }

    fn complete_message(&self, message: Json) -> Json {
        with_lag_size(message)
    }
}

impl Trunks {
    fn capacity(&self, trunk: &Value) -> Option<Capacity> {
        self.capacity_spelling
            .canonical(trunk["capacity"].text())
            .parse()
            .ok()
    }
}

fn joint_of(trunk: &Value) -> &'static str {
    if trunk[LAG].is_null() {
        SINGLE_PORT
    } else {
        LAG
    }
}

/// Returns the number of ports in a LAG, and 0 for a single port.
fn lag_size(trunk: &Value) -> i64 {
    match trunk.at(LAG_SIZE) {
        Value::Number(size) => size.as_i64().unwrap_or(-1),
        _ => 0,
    }
}

fn relocation(update: &Update) -> Order {
    let transceiver = update.planned[joint_of(update.planned)]["transceiver_type"].text();
    let body = json!({"transceiverType": transceiver, "lagSize": lag_size(update.planned), "oldPortsWork": true});
    update.method("relocate", body)
}

/// Adds free ports to a LAG, or removes its last ones. The other members go on working.
fn resizing(update: &Update) -> Order {
    let size = lag_size(update.planned);
    let added = size - lag_size(update.prior);
    if added > 0 {
        return update.method("addLagMembers", json!({"count": added}));
    }
    let ports = update.prior.at(LAG_INFO)["port_names"].items().iter();
    let removed = ports.skip(size.try_into().unwrap_or(0)).map(Value::text);
    update.method(
        "removeLagMembers",
        json!({"portNames": Vec::from_iter(removed)}),
    )
}
