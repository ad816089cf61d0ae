//! Finds what would break a program that was written against a released OpenAPI document.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{json, releases};

/// The breaks that were made on purpose, each with the words of the changelog that give its upgrade step.
const ANNOUNCED: &[(&str, &str)] = &[(
    "clusters[].confirm_unplug: its default was null and is true",
    "`confirm_unplug` is now `true`",
)];

#[test]
fn the_api_breaks_no_program_of_any_release_unannounced() {
    let today = trunkline_api::rest::document();
    let changelog = include_str!("../../../CHANGELOG.md");
    for release in releases() {
        let mut found = breaks(&json(&release, "openapi.json"), &today);
        found.retain(|it| {
            !ANNOUNCED
                .iter()
                .any(|(change, step)| it.ends_with(change) && changelog.contains(step))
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
    let capacity = "TrunkConnection/properties/capacity";
    // `null` removes the key.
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
            schema(capacity),
            "enum",
            json!(["CAPACITY_1_GBPS"]),
            Some("the value \"CAPACITY_10_GBPS\" is gone"),
        ),
        (
            schema(capacity),
            "enum",
            with(&(schema(capacity) + "/enum"), json!("CAPACITY_NEW")),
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
enum Way {
    Request,
    Reply,
}

struct Comparison<'a> {
    documents: [&'a Value; 2],
    /// The pairs of named schemas that have been compared, which also ends a schema that contains itself.
    seen: BTreeSet<(Way, [&'a str; 2])>,
    found: BTreeSet<String>,
}

fn breaks(old: &Value, new: &Value) -> BTreeSet<String> {
    let mut comparison = Comparison {
        documents: [old, new],
        seen: BTreeSet::new(),
        found: BTreeSet::new(),
    };
    comparison.note(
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
    fn route(&mut self, at: &str, old: &'a Value, new: &'a Value) {
        if self.note(new.is_null(), at, "the route is gone") {
            return;
        }
        self.same(at, old, new, &["operationId", "security"]);
        let name = |parameter: &Value| {
            format!("{at} {} {}", parameter["in"], parameter["name"]).replace('"', "")
        };
        let find = |route: &'a Value, wanted: &Value| {
            items(&route["parameters"])
                .find(|parameter| name(parameter) == name(wanted))
                .unwrap_or(&Value::Null)
        };
        for parameter in items(&old["parameters"]) {
            self.schema(
                Way::Request,
                &name(parameter),
                &parameter["schema"],
                &find(new, parameter)["schema"],
            );
        }
        let parameters = items(&new["parameters"])
            .map(|parameter| (name(parameter), find(old, parameter), parameter));
        for (at, old, new) in parameters.chain([(
            format!("{at} body"),
            &old["requestBody"],
            &new["requestBody"],
        )]) {
            self.note(
                new["required"] == true && old["required"] != true,
                &at,
                "it is newly required",
            );
        }
        self.body(
            Way::Request,
            &format!("{at} body"),
            &old["requestBody"],
            &new["requestBody"],
        );
        for (status, reply) in entries(&old["responses"]) {
            let at = format!("{at} reply {status}");
            let new = &new["responses"][status];
            self.note(new.is_null(), &at, "it is gone");
            self.body(Way::Reply, &at, reply, new);
        }
    }

    fn body(&mut self, way: Way, at: &str, old: &'a Value, new: &'a Value) {
        for (kind, content) in entries(&old["content"]) {
            self.schema(
                way,
                &format!("{at} {kind}"),
                &content["schema"],
                &new["content"][kind]["schema"],
            );
        }
    }

    fn schema(&mut self, way: Way, at: &str, old: &'a Value, new: &'a Value) {
        if old.is_null() || self.note(new.is_null(), at, "it is gone") {
            return;
        }
        let [old, new] =
            [(0, old), (1, new)].map(|(side, schema)| Resolved::of(self.documents[side], schema));
        self.note(
            way == Way::Request && new.read_only && !old.read_only,
            at,
            "its readOnly is new",
        );
        self.note(
            way == Way::Request && old.nullable && !new.nullable,
            at,
            "it takes no null",
        );
        if old
            .name
            .zip(new.name)
            .is_some_and(|names| !self.seen.insert((way, names.into())))
        {
            return;
        }
        let old = old.schema;
        let new = new.schema;
        self.same(at, old, new, &["type", "format"]);
        for value in items(&old["enum"]).filter(|_| !new["enum"].is_null()) {
            self.note(
                !has(&new["enum"], value),
                at,
                &format!("the value {value} is gone"),
            );
        }
        match way {
            Way::Request => self.limits(at, old, new),
            Way::Reply => self.required(at, old, new, "it may now be absent"),
        }
        for (name, field) in entries(&old["properties"]) {
            if way == Way::Reply || field["readOnly"] != true {
                self.schema(
                    way,
                    &format!("{at}.{name}"),
                    field,
                    &new["properties"][name],
                );
            }
        }
        for inner in ["items", "additionalProperties"]
            .into_iter()
            .filter(|inner| old[inner].is_object())
        {
            self.schema(way, &format!("{at}[]"), &old[inner], &new[inner]);
        }
        for forms in ["oneOf", "anyOf", "allOf"] {
            for (index, form) in items(&old[forms]).enumerate() {
                self.note(
                    new[forms][index].is_null(),
                    at,
                    &format!("its form {} is gone", index + 1),
                );
                self.schema(way, at, form, &new[forms][index]);
            }
        }
    }

    /// A request may only get more room.
    fn limits(&mut self, at: &str, old: &Value, new: &Value) {
        self.same(at, old, new, &["default"]);
        self.required(at, new, old, "it is newly required");
        self.note(
            old["enum"].is_null() && !new["enum"].is_null(),
            at,
            "it takes fewer values",
        );
        for key in ["pattern", "uniqueItems"] {
            self.note(
                !new[key].is_null() && new[key] != old[key],
                at,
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
            self.note(new > old, at, &format!("its {key} is tighter"));
        }
    }

    /// Notes the fields that `one` requires and `other` does not.
    fn required(&mut self, at: &str, one: &Value, other: &Value, what: &str) {
        for name in items(&one["required"]) {
            self.note(
                !has(&other["required"], name),
                &format!("{at}.{}", name.as_str().unwrap()),
                what,
            );
        }
    }

    fn same(&mut self, at: &str, old: &Value, new: &Value, keys: &[&str]) {
        for key in keys {
            self.note(
                old[key] != new[key],
                at,
                &format!("its {key} was {} and is {}", old[key], new[key]),
            );
        }
    }

    fn note(&mut self, is_broken: bool, at: &str, what: &str) -> bool {
        self.found
            .extend(is_broken.then(|| format!("{at}: {what}")));
        is_broken
    }
}

/// A schema without its references, and the wrappers that give those a description or a null.
struct Resolved<'a> {
    schema: &'a Value,
    name: Option<&'a str>,
    read_only: bool,
    nullable: bool,
}

impl<'a> Resolved<'a> {
    fn of(document: &'a Value, schema: &'a Value) -> Self {
        let mut this = Self {
            schema,
            name: None,
            read_only: false,
            nullable: false,
        };
        loop {
            let schema = this.schema;
            let or_null = schema["anyOf"][1]["enum"] == json!([null]);
            this.read_only |= schema["readOnly"] == true;
            this.nullable |= or_null || schema["nullable"] == true;
            this.schema = match schema["$ref"].as_str() {
                Some(name) => document.pointer(&this.name.insert(name)[1..]).unwrap(),
                None if or_null => &schema["anyOf"][0],
                None if items(&schema["allOf"]).count() == 1 => &schema["allOf"][0],
                None => return this,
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

fn has(list: &Value, item: &Value) -> bool {
    items(list).any(|other| other == item)
}
