//! A connection's BGP key, which the API shows to few callers and which may be write-only.
//!
//! No key ever enters the state from a reply, so a key that the configuration does not name stays
//! out of the state, and no update clears it.

use serde_json::{Value as Json, json};
use trunkline_client::Method;
use trunkline_domain::peering::{CHANGED, HIDDEN};

use super::Change;
use crate::{
    api::{Api, Order},
    diagnostic::Diagnostic,
    schema::{Attribute, Kind, Presence, Schema},
    value::Value,
};

const KEY: &str = "ipv4_peering.peer_bgp_md5_key";
const WRITE_ONLY_KEY: &str = "ipv4_peering.peer_bgp_md5_key_wo";
const VERSION: &str = "ipv4_peering.peer_bgp_md5_key_wo_version";
const HAS_KEY: &str = "ipv4_peering.has_bgp_md5_key";

pub fn add_attributes(schema: Schema) -> Schema {
    let key = "Up to 80 printable ASCII characters, without space, `\"`, `?` or `\\`. The state holds it.";
    let write_only =
        "The key, kept out of the plan and the state. It is sent when its version changes.";
    let version = "Change this number to send `peer_bgp_md5_key_wo` again.";
    schema
        .and(Attribute::text(KEY, Presence::Optional, key).sensitive())
        .and(
            Attribute::text(WRITE_ONLY_KEY, Presence::WriteOnly, write_only)
                .sensitive()
                .local(),
        )
        .and(Attribute::new(VERSION, Kind::Number, Presence::Optional, version).local())
        .and(Attribute::new(
            HAS_KEY,
            Kind::Flag,
            Presence::Computed,
            "Whether the session has a key.",
        ))
}

pub fn validate(config: &Value) -> Vec<Diagnostic> {
    let is_given = |path| !matches!(config.at(path), Value::Null | Value::Unknown);
    let is_absent = |path| config.at(path).is_null();
    let (path, detail) = if is_given(KEY) && is_given(WRITE_ONLY_KEY) {
        (WRITE_ONLY_KEY, "Give either this or peer_bgp_md5_key.")
    } else if is_given(WRITE_ONLY_KEY) && is_absent(VERSION) {
        (
            WRITE_ONLY_KEY,
            "Also give peer_bgp_md5_key_wo_version, such as 1.",
        )
    } else if is_given(VERSION)
        && (is_absent(WRITE_ONLY_KEY) || *config.at(WRITE_ONLY_KEY) == "".into())
    {
        (VERSION, "Also give peer_bgp_md5_key_wo, or leave this out.")
    } else if [KEY, WRITE_ONLY_KEY]
        .iter()
        .any(|path| [HIDDEN, CHANGED].contains(&config.at(path).text()))
    {
        (
            KEY,
            "This is what the API shows in place of a key. Give the key itself.",
        )
    } else {
        return Vec::new();
    };
    Diagnostic::error("Invalid BGP key", detail).at(path).into()
}

pub fn plan_update(prior: &Value, planned: &mut Value) -> Vec<Diagnostic> {
    if [KEY, VERSION]
        .iter()
        .any(|path| prior.at(path) != planned.at(path))
    {
        planned.set(HAS_KEY, Value::Unknown);
    } else if *prior.at(HAS_KEY) == Value::Flag(true) && !is_managed(prior) {
        let detail = "The connection has a key, and this configuration names none. Terraform leaves the key as it is.";
        return Diagnostic::warning("The BGP key is not managed", detail)
            .at("ipv4_peering")
            .into();
    }
    Vec::new()
}

/// Returns the prior and the planned state as if the key were always an ordinary attribute. A
/// write-only key then differs between the two exactly when its version does.
pub fn in_one_field(change: Change) -> (Value, Value) {
    let mut prior = change.prior.clone();
    let mut planned = change.planned.clone();
    if !prior.at(VERSION).is_null() {
        prior.set(KEY, HIDDEN);
    }
    if !planned.at(VERSION).is_null() {
        let is_new = planned.at(VERSION) != prior.at(VERSION);
        planned.set(
            KEY,
            if is_new {
                change.config.at(WRITE_ONLY_KEY).clone()
            } else {
                HIDDEN.into()
            },
        );
    }
    (prior, planned)
}

/// Replaces the key in a message with the mask, and records whether there is one.
pub fn hide(mut message: Json) -> Json {
    if message["ipv4Peering"]["peerBgpMd5Key"].is_string() {
        message["ipv4Peering"]["peerBgpMd5Key"] = HIDDEN.into();
        message["ipv4Peering"]["hasBgpMd5Key"] = true.into();
    }
    message
}

/// Sets the key's attributes in a refreshed state, so that a change made outside shows in the plan.
pub async fn refresh(api: &Api, path: &str, prior: &Value, state: &mut Value) {
    if *state.at(HAS_KEY) != Value::Flag(true) {
        state.set(VERSION, Value::Null);
    } else if prior.at(KEY).is_null() {
        state.set(KEY, Value::Null);
    } else if differs(api, path, prior.at(KEY).text()).await {
        state.set(KEY, CHANGED);
    } else {
        state.set(KEY, prior.at(KEY).clone());
    }
}

fn is_managed(state: &Value) -> bool {
    !state.at(KEY).is_null() || !state.at(VERSION).is_null()
}

/// Whether setting this key would change the devices. That is how an editor, who may not read the
/// key, learns that it has changed. A token that may not even try the order learns nothing.
async fn differs(api: &Api, path: &str, key: &str) -> bool {
    let order = Order::new(
        Method::PATCH,
        path,
        json!({"ipv4Peering": {"peerBgpMd5Key": key}}),
    );
    let tried = api.dry_run(&order).await;
    tried.is_ok_and(|operation| !operation.config_changes.is_empty())
}
