//! Compares and merges a resource's configuration, its state and the API's message. None of these
//! functions does any I/O.

use serde_json::Value as Json;

use crate::{
    schema::{Attribute, Kind, Presence, Schema},
    value::Value,
};

/// Returns the message for a request. It leaves out what is unknown, and what is at its default.
pub fn to_request(schema: &Schema, value: &Value) -> Json {
    object_to_json(schema, value, Texts::AsWritten)
}

/// Returns the state that a message gives. Where `prior` says the same in another spelling or
/// order, it keeps `prior`'s.
pub fn refresh(schema: &Schema, prior: &Value, message: &Json) -> Value {
    build(schema, |attribute| {
        let prior = &prior[&attribute.name];
        let field = &message[attribute.field()];
        match &attribute.kind {
            _ if attribute.is_local => prior.clone(),
            Kind::Object(schema) if field.is_object() || has_default(attribute) => {
                refresh(schema, prior, field)
            }
            kind => {
                let fresh = from_field(attribute, field);
                let is_same = attribute.is_sent() && same(kind, prior, &fresh);
                let is_kept = is_same && (!prior.is_null() || !has_default(attribute));
                if is_kept { prior.clone() } else { fresh }
            }
        }
    })
}

/// Returns the state that a configuration asks for. `prior` is null for a new resource. What the
/// server sets stays as it is in `prior`, so that a change does not make it unknown to others.
pub fn plan(schema: &Schema, prior: &Value, config: &Value) -> Value {
    build(schema, |attribute| {
        let old = &prior[&attribute.name];
        let given = &config[&attribute.name];
        match (attribute.presence, &attribute.kind, given) {
            (Presence::WriteOnly, ..) => Value::Null,
            (Presence::Computed | Presence::Kept, _, Value::Null) if prior.is_null() => {
                Value::Unknown
            }
            (Presence::Computed | Presence::Kept, _, Value::Null) => old.clone(),
            (_, Kind::Object(schema), Value::Object(_))
            | (Presence::Defaulted, Kind::Object(schema), Value::Null) => plan(schema, old, given),
            (Presence::Defaulted, kind, Value::Null) => default_of(kind),
            (_, _, Value::Null) => Value::Null,
            (_, kind, _) if !old.is_null() && same(kind, old, given) => old.clone(),
            _ => given.clone(),
        }
    })
}

/// Returns a plan with its unknown values taken from the message. Terraform demands that every
/// other value stays as it was planned.
pub fn complete(schema: &Schema, planned: &Value, message: &Json) -> Value {
    build(schema, |attribute| {
        let field = &message[attribute.field()];
        match (&attribute.kind, &planned[&attribute.name]) {
            (_, Value::Unknown) => from_field(attribute, field),
            (Kind::Object(schema), planned @ Value::Object(_)) => complete(schema, planned, field),
            (_, known) => known.clone(),
        }
    })
}

/// Returns the paths of the attributes that a request must change, such as `ipv4_peering.peer_ip`.
pub fn changed_paths(schema: &Schema, before: &Value, after: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for attribute in schema.attributes.iter().filter(|it| it.is_sent()) {
        let name = &attribute.name;
        match (&attribute.kind, &before[name], &after[name]) {
            (Kind::Object(schema), before @ Value::Object(_), after @ Value::Object(_)) => {
                let inner = changed_paths(schema, before, after);
                paths.extend(inner.iter().map(|path| format!("{name}.{path}")));
            }
            (kind, before, after) if !same(kind, before, after) => paths.push(name.clone()),
            _ => {}
        }
    }
    paths
}

/// Returns the paths of all unknown parts, such as `vpc_info[0].vpc_network_id`.
pub fn unknown_paths(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Unknown => vec![path.trim_start_matches('.').to_owned()],
        Value::List(items) => (items.iter().enumerate())
            .flat_map(|(index, item)| unknown_paths(item, &format!("{path}[{index}]")))
            .collect(),
        Value::Object(entries) => (entries.iter())
            .flat_map(|(name, part)| unknown_paths(part, &format!("{path}.{name}")))
            .collect(),
        _ => Vec::new(),
    }
}

/// Whether a path is `ancestor` or lies below it.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[derive(Clone, Copy, PartialEq)]
enum Texts {
    AsWritten,
    /// Values that mean the same become equal.
    Canonical,
}

fn same(kind: &Kind, one: &Value, other: &Value) -> bool {
    one.is_known()
        && other.is_known()
        && to_json(kind, one, Texts::Canonical) == to_json(kind, other, Texts::Canonical)
}

fn build(schema: &Schema, value_of: impl Fn(&Attribute) -> Value) -> Value {
    let entry = |attribute: &Attribute| (attribute.name.clone(), value_of(attribute));
    Value::Object(schema.attributes.iter().map(entry).collect())
}

fn has_default(attribute: &Attribute) -> bool {
    attribute.presence == Presence::Defaulted
}

fn default_of(kind: &Kind) -> Value {
    match kind {
        Kind::Text(_) => "".into(),
        Kind::Flag => Value::Flag(false),
        Kind::Map => Value::Object(Default::default()),
        Kind::List(_) => Value::List(Vec::new()),
        Kind::Number | Kind::Object(_) => Value::Null,
    }
}

fn object_to_json(schema: &Schema, value: &Value, texts: Texts) -> Json {
    let field = |attribute: &Attribute| {
        let json = to_json(&attribute.kind, &value[&attribute.name], texts);
        let is_default = match &json {
            Json::Array(items) => items.is_empty(),
            Json::Object(entries) => entries.is_empty() && has_default(attribute),
            // Zero stands for the default only where there is one. A VLAN of 0 is a fault.
            Json::Number(_) => json == 0 && has_default(attribute),
            _ => json.is_null() || json == false || json == "",
        };
        (!is_default).then(|| (attribute.field(), json))
    };
    let sent = schema.attributes.iter().filter(|it| it.is_sent());
    Json::Object(sent.filter_map(field).collect())
}

/// Converts a value. Anything that is empty, apart from an object, becomes null.
fn to_json(kind: &Kind, value: &Value, texts: Texts) -> Json {
    let is_canonical = texts == Texts::Canonical;
    match (kind, value) {
        (_, Value::Null | Value::Unknown | Value::Flag(false)) => Json::Null,
        (_, Value::Flag(true)) => true.into(),
        (_, Value::Number(number)) if is_canonical && number.as_i64() == Some(0) => Json::Null,
        (_, Value::Number(number)) => number.clone().into(),
        (Kind::Text(spelling), Value::Text(text)) if is_canonical => Some(spelling.canonical(text))
            .filter(|text| !text.is_empty())
            .into(),
        (_, Value::Text(text)) => text.as_str().into(),
        (Kind::Object(schema), _) => object_to_json(schema, value, texts),
        (Kind::List(kind), Value::List(items)) if !items.is_empty() => {
            let mut items = Vec::from_iter(items.iter().map(|item| to_json(kind, item, texts)));
            if is_canonical {
                items.sort_by_cached_key(Json::to_string);
            }
            items.into()
        }
        (_, Value::Object(entries)) if !entries.is_empty() => (entries.iter())
            .filter_map(|(key, text)| Some((key.clone(), Json::from(text.as_text()?))))
            .collect(),
        (_, Value::List(_) | Value::Object(_)) => Json::Null,
    }
}

/// Converts a field, which the API leaves out when it is empty.
fn from_field(attribute: &Attribute, field: &Json) -> Value {
    match attribute.presence {
        Presence::Optional | Presence::WriteOnly if field.is_null() => Value::Null,
        _ => from_json(&attribute.kind, field),
    }
}

fn from_json(kind: &Kind, json: &Json) -> Value {
    match (kind, json) {
        (_, Json::Null) => default_of(kind),
        (Kind::Object(schema), _) => refresh(schema, &Value::Null, json),
        (Kind::List(kind), Json::Array(items)) => {
            Value::List(items.iter().map(|item| from_json(kind, item)).collect())
        }
        (Kind::Number, Json::String(digits)) => digits.parse().map_or(Value::Null, Value::Number),
        (_, Json::Number(number)) => Value::Number(number.clone()),
        (_, Json::String(text)) => Value::Text(text.clone()),
        (_, Json::Bool(flag)) => Value::Flag(*flag),
        (_, Json::Object(entries)) => {
            let entry = |(key, text): (&String, &Json)| (key.clone(), from_json(kind, text));
            Value::Object(entries.iter().map(entry).collect())
        }
        (_, Json::Array(_)) => Value::Null,
    }
}
