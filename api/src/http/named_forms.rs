//! Gives each form of a Rust enum a schema of its own in the OpenAPI document.
//!
//! schemars writes the forms inline. If such a form holds another inline object,
//! openapi-python-client silently leaves out the form's class, and its client then fails on import.

use serde_json::{Map, Value, json};

/// Moves each inline form to a schema that is named after its enum and its only key, such as
/// `ReachPrivate`. `prefix` is what precedes a schema's name in a reference.
pub(super) fn name_forms(schemas: &mut Map<String, Value>, prefix: &str) {
    let mut named = Vec::new();
    for (enum_name, schema) in schemas.iter_mut() {
        let forms = schema.get_mut("oneOf").and_then(Value::as_array_mut);
        for form in forms.into_iter().flatten() {
            let Some(key) = only_key(form) else {
                continue;
            };
            let (initial, rest) = key.split_at(1);
            let name = format!("{enum_name}{}{rest}", initial.to_uppercase());
            let reference = json!({"$ref": format!("{prefix}{name}")});
            named.push((name, std::mem::replace(form, reference)));
        }
    }
    for (name, form) in named {
        assert!(!schemas.contains_key(&name), "two schemas are named {name}");
        schemas.insert(name, form);
    }
}

fn only_key(form: &Value) -> Option<&str> {
    match form["required"].as_array()?.as_slice() {
        [key] => key.as_str(),
        _ => None,
    }
}
