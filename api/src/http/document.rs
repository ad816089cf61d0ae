//! Builds the OpenAPI document from poem-openapi's routes and from schemars's schemas, which
//! describe what serde really does.

use std::{cell::RefCell, collections::BTreeMap, fmt};

use poem_openapi::{
    OpenApi, OpenApiService,
    registry::{MetaMediaType, MetaSchema, MetaSchemaRef},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value, json};

use super::named_forms::name_forms;

/// poem cannot route `/things/{id}:move`, so such a route is declared as `/things/:id/_verb/move`.
pub(super) const VERB_SEGMENT: &str = "/_verb/";

const SCHEMAS: &str = "#/components/schemas/";

thread_local! {
    /// Collects the schemas. It is thread-local because poem-openapi asks for them through
    /// functions that take no context.
    static GENERATOR: RefCell<SchemaGenerator> = RefCell::new(generator());
}

#[derive(Deserialize)]
struct Routes {
    paths: MergedPaths,
}

/// The methods of each path. poem-openapi repeats a path's key for each `impl` that serves it, and
/// a plain parse would keep only the last.
#[derive(Default)]
struct MergedPaths(BTreeMap<String, Map<String, Value>>);

pub fn document(service: &OpenApiService<impl OpenApi, ()>) -> Value {
    GENERATOR.set(generator());
    let text = service.spec().replace(
        &format!(r#""title": "{SCHEMAS}"#),
        &format!(r#""$ref": "{SCHEMAS}"#),
    );
    let mut document: Value = serde_json::from_str(&text).expect("poem-openapi writes JSON");
    let mut schemas = GENERATOR.with_borrow_mut(|generator| generator.take_definitions(true));
    name_forms(&mut schemas, SCHEMAS);
    let mut paths = Map::new();
    let routes: Routes = serde_json::from_str(&text).expect("the document has paths");
    for (path, mut methods) in routes.paths.0 {
        for (method, operation) in &mut methods {
            spread_parameters(operation, &schemas);
            if method != "get" && !path.starts_with("/operations") {
                add_headers_of_changes(operation);
            }
        }
        paths.insert(path.replace(VERB_SEGMENT, ":"), methods.into());
    }
    // Nothing refers to the schemas of the parameter structs once they are spread, so they are
    // dropped.
    let text = json!([paths, schemas]).to_string();
    schemas.retain(|name, _| text.contains(&format!("{SCHEMAS}{name}\"")));
    document["paths"] = paths.into();
    document["components"] = json!({"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}});
    document["security"] = json!([{"token": []}]);
    document
}

pub(super) fn json_media_type<T: JsonSchema>() -> MetaMediaType {
    MetaMediaType {
        content_type: "application/json",
        schema: schema_ref::<T>(),
    }
}

/// Returns a reference to a message's schema. poem-openapi refuses references to schemas that are
/// not its own, so the reference is stored as a title, and `document` turns it into a `$ref`.
pub(super) fn schema_ref<T: JsonSchema>() -> MetaSchemaRef {
    let schema = GENERATOR.with_borrow_mut(SchemaGenerator::subschema_for::<T>);
    let reference = schema.as_value()["$ref"]
        .as_str()
        .expect("every message is a named struct");
    MetaSchemaRef::Inline(Box::new(MetaSchema {
        title: Some(reference.to_owned()),
        ..MetaSchema::ANY
    }))
}

fn generator() -> SchemaGenerator {
    SchemaSettings::openapi3().into_generator()
}

/// Replaces a route's `Call` parameter with one query parameter for each of its fields.
fn spread_parameters(operation: &mut Value, schemas: &Map<String, Value>) {
    let mut parameters = Vec::new();
    for parameter in operation["parameters"].as_array().into_iter().flatten() {
        let Some(name) = parameter["schema"]["$ref"]
            .as_str()
            .and_then(|reference| reference.strip_prefix(SCHEMAS))
        else {
            parameters.push(
                json!({"name": parameter["name"], "in": "path", "required": true, "schema": parameter["schema"]}),
            );
            continue;
        };
        for (name, mut schema) in schemas[name]["properties"]
            .as_object()
            .cloned()
            .unwrap_or_default()
        {
            let description = schema.as_object_mut().and_then(|schema| {
                schema.remove("nullable");
                schema.remove("description")
            });
            parameters.push(
                json!({"name": name, "in": "query", "description": description, "schema": schema}),
            );
        }
    }
    operation["parameters"] = parameters.into();
}

/// Adds `Idempotency-Key` to a route that orders a change, and `If-Match` to one that changes a
/// resource or the inventory.
fn add_headers_of_changes(operation: &mut Value) {
    let reply = operation["responses"]["200"].to_string();
    let returns = |schema| reply.contains(&format!("{SCHEMAS}{schema}\""));
    let name = operation["operationId"].as_str().unwrap_or_default();
    let has_precondition = returns("Operation") && !name.starts_with("create")
        || returns("InventoryEdit") && name != "pushInventory";
    let Some(parameters) = operation["parameters"].as_array_mut() else {
        return;
    };
    let mut add = |name, description| {
        parameters.push(json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}}));
    };
    if returns("Operation") {
        add(
            "Idempotency-Key",
            "A repeat with the same key gets the first operation. Another request under the same key is refused.",
        );
    }
    if has_precondition {
        add(
            "If-Match",
            "The `ETag` of a read. If there has been a change since, the request gets HTTP 412.",
        );
    }
}

impl<'de> Deserialize<'de> for MergedPaths {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> de::Visitor<'de> for MergedPaths {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("paths")
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((path, methods)) = entries.next_entry::<String, Map<String, Value>>()? {
            self.0.entry(path).or_default().extend(methods);
        }
        Ok(self)
    }
}
