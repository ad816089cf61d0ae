//! Compares the rows of `examples.rs` with the create request's schema in the OpenAPI document.

use serde_json::Value;

use super::field::{Field, Kind};

pub fn assert_every_field_has_a_row(document: &Value, kind: Kind, fields: &[Field]) {
    let create = &document["paths"][kind.collection()]["post"];
    let schema = &create["requestBody"]["content"]["application/json"]["schema"];
    let rows: Vec<_> = fields.iter().map(|field| field.path).collect();
    let paths = writable_paths(document, schema, "", &rows);

    let noun = kind.noun();
    let mut problems = Vec::new();
    for path in paths.iter().filter(|path| !rows.contains(&path.as_str())) {
        problems.push(format!(
            "A {noun} has the field {path}, which has no example. Add a row to \
             tests/scenarios/connection_options/examples.rs, with a value that is not the default: \
             Field::new({path:?}, EXAMPLE).flag(NAME)"
        ));
    }
    for row in rows.iter().filter(|row| !paths.contains(&row.to_string())) {
        problems.push(format!("A {noun} has no field {row}. Remove its row."));
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

/// Lists the fields that a request may set in `schema`, which describes the value at `path`. An
/// object is split into its parts, unless one of the `rows` covers it whole.
fn writable_paths(document: &Value, schema: &Value, path: &str, rows: &[&str]) -> Vec<String> {
    if schema["readOnly"] == true {
        return Vec::new();
    }
    if rows.contains(&path) {
        return vec![path.to_owned()];
    }
    let schema = dereference(document, schema);
    if dereference(document, &schema["items"])["properties"].is_object() {
        return writable_paths(document, &schema["items"], &format!("{path}[0]"), rows);
    }
    let Some(properties) = schema["properties"].as_object() else {
        return vec![path.to_owned()];
    };
    let paths_of = |(name, property): (&String, &Value)| {
        let child = format!("{path}.{name}");
        writable_paths(document, property, child.trim_start_matches('.'), rows)
    };
    properties.iter().flat_map(paths_of).collect()
}

/// Follows a `$ref`, also one that is wrapped to make it nullable or to give it a description.
fn dereference<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    let candidates = [schema, &schema["anyOf"][0], &schema["allOf"][0]];
    match candidates.iter().find_map(|schema| schema["$ref"].as_str()) {
        Some(reference) => document.pointer(&reference[1..]).unwrap(),
        None => schema,
    }
}
