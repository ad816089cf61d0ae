//! Finds what would break a program that was written against a released OpenAPI document.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use super::{json, releases};

/// The breaking changes that were made on purpose. Each comes with the words by which the changelog
/// gives its upgrade step.
const ANNOUNCED: &[(&str, &str)] = &[
    (
        "clusters[].confirm_unplug: its default was null and is true",
        "`confirm_unplug` is now `true`",
    ),
    (
        "ipv4Peering.peerBgpAsn: its pattern differs",
        "An ASN may be sent in asdot",
    ),
    (
        "devices[].uplink: it may now be absent",
        "has `uplinks` in place of `uplink`",
    ),
    (
        "priceList.per_hour: it may now be absent",
        "has no `per_hour`",
    ),
    (
        "joints[].port: it may now be absent",
        "`ports` in place of `port`",
    ),
    (
        ".vlan: its format was \"int64\" and is null",
        "`vlan` is the word `untagged`",
    ),
    (
        ".vlan: its type was \"integer\" and is null",
        "`vlan` is the word `untagged`",
    ),
];

#[test]
fn the_api_breaks_no_program_of_any_release_unannounced() {
    let current = trunkline_api::rest::document();
    let changelog = include_str!("../../../CHANGELOG.md");
    for release in releases() {
        let mut found = breaks(&json(&release, "openapi.json"), &current);
        found.retain(|finding| {
            !ANNOUNCED
                .iter()
                .any(|(change, step)| finding.ends_with(change) && changelog.contains(step))
        });
        assert_eq!(found, BTreeSet::new(), "{}", release.display());
    }
}

#[test]
fn each_kind_of_break_is_found_and_additions_are_not() {
    let old = trunkline_api::rest::document();
    let route = |rest: &str| format!("/paths/~1cic~1v1~1privateConnections{rest}");
    let schema = |rest: &str| format!("/components/schemas/{rest}");
    let parameter = |required| json!({"in": "query", "name": "new", "required": required, "schema": {"type": "string"}});
    let with = |pointer: &str, item: Value| {
        json!(
            [
                old.pointer(pointer).unwrap().as_array().unwrap(),
                &[item][..]
            ]
            .concat()
        )
    };
    let parameters = route("/get/parameters");
    let role = "RoleBinding/properties/role";
    // Each edit sets one key of the object at a pointer, or removes the key if the value is null.
    // Its last item is part of the expected finding.
    let edits = [
        (
            "/paths".to_owned(),
            "/cic/v1/privateConnections",
            Value::Null,
            Some("the route is gone"),
        ),
        (route(""), "post", Value::Null, Some("the route is gone")),
        (
            route("/get"),
            "operationId",
            json!("list"),
            Some("operationId"),
        ),
        (
            route("/get"),
            "parameters",
            json!([]),
            Some("query folderId: it is gone"),
        ),
        (
            route("/get"),
            "parameters",
            with(&parameters, parameter(true)),
            Some("query new: it is newly required"),
        ),
        (
            route("/get"),
            "parameters",
            with(&parameters, parameter(false)),
            None,
        ),
        (
            route("/get/parameters/2/schema"),
            "type",
            json!("string"),
            Some("pageSize: its type"),
        ),
        (
            route("/get/parameters/2/schema"),
            "maximum",
            json!(10),
            Some("pageSize: its maximum"),
        ),
        (
            route("/get/responses"),
            "200",
            Value::Null,
            Some("reply 200: it is gone"),
        ),
        (
            route("/post/requestBody/content"),
            "application/json",
            Value::Null,
            Some("application/json: it is gone"),
        ),
        (
            schema("Peering/properties"),
            "peerIp",
            Value::Null,
            Some("ipv4Peering.peerIp: it is gone"),
        ),
        (
            schema("Peering/properties"),
            "new",
            json!({"type": "string"}),
            None,
        ),
        (
            schema("Peering/properties/peerIp"),
            "type",
            json!("integer"),
            Some("peerIp: its type"),
        ),
        (
            schema("Peering/properties/peerIp"),
            "readOnly",
            json!(true),
            Some("peerIp: its readOnly"),
        ),
        (
            schema("Peering/properties/peerIp"),
            "pattern",
            json!("^1"),
            Some("peerIp: its pattern"),
        ),
        (
            schema("Peering/properties/peerIp"),
            "enum",
            json!(["one"]),
            Some("peerIp: it takes fewer values"),
        ),
        (
            schema("Peering/properties/peerIp"),
            "description",
            json!("Other words."),
            None,
        ),
        (
            schema("Peering"),
            "required",
            json!(["peerIp"]),
            Some("peerIp: it is newly required"),
        ),
        (
            schema("StaticRoute/properties"),
            "prefix",
            Value::Null,
            Some("ipv4StaticRoutes[].prefix: it is gone"),
        ),
        (schema("LookAnswer"), "required", json!([]), None),
        (
            schema("ConnectionConfig"),
            "required",
            json!([]),
            Some("handoffVlan: it may now be absent"),
        ),
        (
            schema(role),
            "enum",
            json!(["viewer"]),
            Some("the value \"editor\" is gone"),
        ),
        (
            schema(role),
            "enum",
            with(&(schema(role) + "/enum"), json!("newRole")),
            None,
        ),
        (
            schema("Place"),
            "oneOf",
            json!([]),
            Some("its form 1 is gone"),
        ),
        (String::new(), "security", json!([]), Some("security")),
    ];
    for (pointer, key, value, expected) in edits {
        let mut new = old.clone();
        let object = new
            .pointer_mut(&pointer)
            .and_then(Value::as_object_mut)
            .expect(&pointer);
        match value {
            Value::Null => drop(object.remove(key).expect(key)),
            value => drop(object.insert(key.to_owned(), value)),
        }
        let found = breaks(&old, &new);
        let is_right = expected.map_or(found.is_empty(), |text| {
            found.iter().any(|found| found.contains(text))
        });
        assert!(
            is_right,
            "{pointer} {key}: expected {expected:?}, and found {found:#?}"
        );
    }
}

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
fn breaks(old: &Value, new: &Value) -> BTreeSet<String> {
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
