//! Finds what would break a program that was written against an older OpenAPI document.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Direction {
    Request,
    Reply,
}

struct Comparison<'a> {
    documents: [&'a Value; 2],
    /// The pairs of named schemas that have been compared. Skipping those also ends the walk
    /// through a schema that contains itself.
    seen: BTreeSet<(Direction, [&'a str; 2])>,
    found: BTreeSet<String>,
}

/// Describes each change from `old` to `new` that could break a program.
pub fn breaks(old: &Value, new: &Value) -> BTreeSet<String> {
    let mut comparison = Comparison {
        documents: [old, new],
        seen: BTreeSet::new(),
        found: BTreeSet::new(),
    };
    comparison.record_if(
        old["security"] != new["security"],
        "the API",
        "its security differs",
    );
    for (path, methods) in entries(&old["paths"]) {
        for (method, route) in entries(methods) {
            comparison.route(
                &format!("{method} {path}"),
                route,
                &new["paths"][path][method],
            );
        }
    }
    comparison.found
}

impl<'a> Comparison<'a> {
    fn route(&mut self, location: &str, old: &'a Value, new: &'a Value) {
        if self.record_if(new.is_null(), location, "the route is gone") {
            return;
        }
        self.compare_keys(location, old, new, &["operationId", "security"]);
        let name = |parameter: &Value| {
            format!("{location} {} {}", parameter["in"], parameter["name"]).replace('"', "")
        };
        let find = |route: &'a Value, wanted: &Value| {
            items(&route["parameters"])
                .find(|parameter| name(parameter) == name(wanted))
                .unwrap_or(&Value::Null)
        };
        for parameter in items(&old["parameters"]) {
            self.schema(
                Direction::Request,
                &name(parameter),
                &parameter["schema"],
                &find(new, parameter)["schema"],
            );
        }
        let parameters = items(&new["parameters"])
            .map(|parameter| (name(parameter), find(old, parameter), parameter));
        for (location, old, new) in parameters.chain([(
            format!("{location} body"),
            &old["requestBody"],
            &new["requestBody"],
        )]) {
            self.record_if(
                new["required"] == true && old["required"] != true,
                &location,
                "it is newly required",
            );
        }
        self.body(
            Direction::Request,
            &format!("{location} body"),
            &old["requestBody"],
            &new["requestBody"],
        );
        for (status, reply) in entries(&old["responses"]) {
            let location = format!("{location} reply {status}");
            let new = &new["responses"][status];
            self.record_if(new.is_null(), &location, "it is gone");
            self.body(Direction::Reply, &location, reply, new);
        }
    }

    fn body(&mut self, direction: Direction, location: &str, old: &'a Value, new: &'a Value) {
        for (kind, content) in entries(&old["content"]) {
            self.schema(
                direction,
                &format!("{location} {kind}"),
                &content["schema"],
                &new["content"][kind]["schema"],
            );
        }
    }

    fn schema(&mut self, direction: Direction, location: &str, old: &'a Value, new: &'a Value) {
        if old.is_null() || self.record_if(new.is_null(), location, "it is gone") {
            return;
        }
        let [old, new] =
            [(0, old), (1, new)].map(|(side, schema)| Resolved::of(self.documents[side], schema));
        self.record_if(
            direction == Direction::Request && new.read_only && !old.read_only,
            location,
            "its readOnly is new",
        );
        self.record_if(
            direction == Direction::Request && old.nullable && !new.nullable,
            location,
            "it takes no null",
        );
        if old
            .name
            .zip(new.name)
            .is_some_and(|names| !self.seen.insert((direction, names.into())))
        {
            return;
        }
        let old = old.schema;
        let new = new.schema;
        self.compare_keys(location, old, new, &["type", "format"]);
        for value in items(&old["enum"]).filter(|_| !new["enum"].is_null()) {
            self.record_if(
                !contains(&new["enum"], value),
                location,
                &format!("the value {value} is gone"),
            );
        }
        match direction {
            Direction::Request => self.limits(location, old, new),
            Direction::Reply => self.required(location, old, new, "it may now be absent"),
        }
        for (name, field) in entries(&old["properties"]) {
            if direction == Direction::Reply || field["readOnly"] != true {
                self.schema(
                    direction,
                    &format!("{location}.{name}"),
                    field,
                    &new["properties"][name],
                );
            }
        }
        for inner in ["items", "additionalProperties"]
            .into_iter()
            .filter(|inner| old[inner].is_object())
        {
            self.schema(
                direction,
                &format!("{location}[]"),
                &old[inner],
                &new[inner],
            );
        }
        for forms in ["oneOf", "anyOf", "allOf"] {
            for (index, form) in items(&old[forms]).enumerate() {
                self.record_if(
                    new[forms][index].is_null(),
                    location,
                    &format!("its form {} is gone", index + 1),
                );
                self.schema(direction, location, form, &new[forms][index]);
            }
        }
    }

    /// Checks that the limits on a request are no tighter than they were.
    fn limits(&mut self, location: &str, old: &Value, new: &Value) {
        self.compare_keys(location, old, new, &["default"]);
        self.required(location, new, old, "it is newly required");
        self.record_if(
            old["enum"].is_null() && !new["enum"].is_null(),
            location,
            "it takes fewer values",
        );
        // A list of values may give way to a pattern that takes them all.
        let pattern = Regex::new(new["pattern"].as_str().unwrap_or_default()).unwrap();
        let mut values = items(&old["enum"]).filter_map(Value::as_str);
        let is_widened = old["enum"].is_array() && values.all(|value| pattern.is_match(value));
        for key in ["pattern", "uniqueItems"] {
            self.record_if(
                !new[key].is_null() && new[key] != old[key] && !is_widened,
                location,
                &format!("its {key} differs"),
            );
        }
        for key in [
            "minimum",
            "minLength",
            "minItems",
            "maximum",
            "maxLength",
            "maxItems",
        ] {
            let sign = if key.starts_with("min") { 1.0 } else { -1.0 };
            let [old, new] = [old, new]
                .map(|schema| schema[key].as_f64().map_or(f64::MIN, |bound| sign * bound));
            self.record_if(new > old, location, &format!("its {key} is tighter"));
        }
    }

    /// Records each field that `stricter` requires and `looser` does not.
    fn required(&mut self, location: &str, stricter: &Value, looser: &Value, problem: &str) {
        for name in items(&stricter["required"]) {
            self.record_if(
                !contains(&looser["required"], name),
                &format!("{location}.{}", name.as_str().unwrap()),
                problem,
            );
        }
    }

    /// Records each of these keys whose value has changed.
    fn compare_keys(&mut self, location: &str, old: &Value, new: &Value, keys: &[&str]) {
        for key in keys {
            self.record_if(
                old[key] != new[key],
                location,
                &format!("its {key} was {} and is {}", old[key], new[key]),
            );
        }
    }

    /// Records a breaking change if `is_broken`, and returns `is_broken`.
    fn record_if(&mut self, is_broken: bool, location: &str, problem: &str) -> bool {
        self.found
            .extend(is_broken.then(|| format!("{location}: {problem}")));
        is_broken
    }
}

/// A schema after following its references, and after unwrapping whatever only gives a reference a
/// description or lets it be null.
struct Resolved<'a> {
    schema: &'a Value,
    name: Option<&'a str>,
    read_only: bool,
    nullable: bool,
}

impl<'a> Resolved<'a> {
    fn of(document: &'a Value, schema: &'a Value) -> Self {
        let mut resolved = Self {
            schema,
            name: None,
            read_only: false,
            nullable: false,
        };
        loop {
            let schema = resolved.schema;
            let or_null = schema["anyOf"][1]["enum"] == json!([null]);
            resolved.read_only |= schema["readOnly"] == true;
            resolved.nullable |= or_null || schema["nullable"] == true;
            resolved.schema = match schema["$ref"].as_str() {
                Some(name) => document.pointer(&resolved.name.insert(name)[1..]).unwrap(),
                None if or_null => &schema["anyOf"][0],
                None if items(&schema["allOf"]).count() == 1 => &schema["allOf"][0],
                None => return resolved,
            };
        }
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn contains(list: &Value, item: &Value) -> bool {
    items(list).any(|other| other == item)
}
