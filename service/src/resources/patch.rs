//! Merges an update request into a resource's current message.

use serde_json::Value;
use trunkline_domain::{Faults, Reason, shape::Shape};

use crate::Result;

/// A mask that names the whole peering leaves the key alone unless the request has one, because
/// clearing the key by accident takes a tenant offline.
const BGP_KEY_PATH: [&str; 2] = ["ipv4Peering", "peerBgpMd5Key"];

/// Returns the message with the fields in the request's `updateMask` changed. Without a mask, it
/// changes the fields that the request has. A change to an immutable field is noted as a fault.
pub fn apply(
    current: &Value,
    request: &Value,
    shape: &Shape,
    immutable: &[&str],
    faults: &mut Faults,
) -> Value {
    let mask = request["updateMask"].as_str().unwrap_or_default();
    let mut merged = current.clone();
    if mask.trim().is_empty() {
        overlay(&mut merged, request, shape);
    }
    for path in mask
        .split(',')
        .map(str::trim)
        .filter(|path| !path.is_empty())
    {
        match resolve(shape, path) {
            Err(description) => faults.add("updateMask", Reason::UnknownField, description),
            Ok(names) if immutable.contains(&names[0]) || names[0] == "folderId" => {
                // An immutable field is merged and not replaced, so that leaving out a part which a
                // read does not show counts as no change.
                if let Some((field, value)) = shape.field(names[0]).zip(request.get(names[0])) {
                    overlay(&mut merged[names[0]], value, &field.shape);
                }
            }
            Ok(names) => {
                *value_at_mut(&mut merged, &names) = value_at(request, &names).clone();
                if names == BGP_KEY_PATH[..1]
                    && value_at(request, &BGP_KEY_PATH).is_null()
                    && merged[BGP_KEY_PATH[0]].is_object()
                {
                    *value_at_mut(&mut merged, &BGP_KEY_PATH) =
                        value_at(current, &BGP_KEY_PATH).clone();
                }
            }
        }
    }
    for field in immutable
        .iter()
        .chain(&["folderId"])
        .filter(|field| merged[field] != current[field])
    {
        let advice = if *field == "folderId" {
            "Use :move."
        } else {
            "Leave it as it is, or create another resource."
        };
        faults.add(
            *field,
            Reason::FieldImmutable,
            format!("An update cannot change this. {advice}"),
        );
    }
    // A cleared field is null at this point, and conforming drops it.
    shape.conform(merged, "", faults).unwrap_or_default()
}

/// Merges `value` into `target`. Objects are merged field by field, and lists and labels are
/// replaced whole.
fn overlay(target: &mut Value, value: &Value, shape: &Shape) {
    let fields = match shape {
        Shape::Object(fields) if target.is_object() => fields,
        _ => {
            *target = value.clone();
            return;
        }
    };
    for field in fields {
        if let Some(value) = value.get(&field.name) {
            overlay(&mut target[&field.name], value, &field.shape);
        }
    }
}

/// Splits a mask's path into the fields' canonical names, or describes the name that is unknown.
fn resolve<'a>(mut shape: &'a Shape, path: &str) -> Result<Vec<&'a str>, String> {
    let mut names = Vec::new();
    for key in path.split('.') {
        let field = shape
            .field(key)
            .ok_or_else(|| shape.unknown_field_message(key))?;
        names.push(field.name.as_str());
        shape = &field.shape;
    }
    Ok(names)
}

fn value_at<'a>(value: &'a Value, names: &[&str]) -> &'a Value {
    names.iter().fold(value, |value, name| &value[name])
}

fn value_at_mut<'a>(value: &'a mut Value, names: &[&str]) -> &'a mut Value {
    names.iter().fold(value, |value, name| &mut value[name])
}
