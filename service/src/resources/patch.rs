//! Lays an update over a resource's present message.

use serde_json::Value;
use trunkline_domain::{Faults, Reason, shape::Shape};

use crate::Result;

/// A mask that names the peering as a whole leaves the key alone: wiping it by accident takes a tenant offline.
const STICKY: [&str; 2] = ["ipv4Peering", "peerBgpMd5Key"];

/// Changes the fields in the request's `updateMask`, or without one the fields that are present.
pub fn apply(
    present: &Value,
    request: &Value,
    shape: &Shape,
    immutable: &[&str],
    faults: &mut Faults,
) -> Value {
    let mask = request["updateMask"].as_str().unwrap_or_default();
    let mut merged = present.clone();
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
                // What a read leaves out of such a field is no change to it.
                if let Some((field, value)) = shape.field(names[0]).zip(request.get(names[0])) {
                    overlay(&mut merged[names[0]], value, &field.shape);
                }
            }
            Ok(names) => {
                *slot(&mut merged, &names) = at(request, &names).clone();
                if names == STICKY[..1]
                    && at(request, &STICKY).is_null()
                    && merged[STICKY[0]].is_object()
                {
                    *slot(&mut merged, &STICKY) = at(present, &STICKY).clone();
                }
            }
        }
    }
    for field in immutable
        .iter()
        .chain(&["folderId"])
        .filter(|field| merged[field] != present[field])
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
    // Drops the nulls that cleared fields.
    shape.conform(merged, "", faults).unwrap_or_default()
}

/// Objects are merged field by field. Lists and labels are replaced whole.
fn overlay(target: &mut Value, value: &Value, shape: &Shape) {
    let (Shape::Object(fields), true) = (shape, target.is_object()) else {
        return *target = value.clone();
    };
    for field in fields {
        if let Some(value) = value.get(&field.name) {
            overlay(&mut target[&field.name], value, &field.shape);
        }
    }
}

fn resolve<'a>(mut shape: &'a Shape, path: &str) -> Result<Vec<&'a str>, String> {
    let mut names = Vec::new();
    for key in path.split('.') {
        let field = shape.field(key).ok_or_else(|| shape.unknown(key))?;
        names.push(field.name.as_str());
        shape = &field.shape;
    }
    Ok(names)
}

fn at<'a>(value: &'a Value, names: &[&str]) -> &'a Value {
    names.iter().fold(value, |value, name| &value[name])
}

fn slot<'a>(value: &'a mut Value, names: &[&str]) -> &'a mut Value {
    names.iter().fold(value, |value, name| &mut value[name])
}
