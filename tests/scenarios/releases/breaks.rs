//! Checks that the API breaks no program that was written against a released OpenAPI document.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{comparison::breaks, json, releases};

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
