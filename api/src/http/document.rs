//! The OpenAPI document: poem-openapi's routes, with the schemas that serde really follows.

use std::{cell::RefCell, collections::BTreeMap, fmt};

use poem_openapi::{
    OpenApi, OpenApiService,
    registry::{MetaMediaType, MetaSchema, MetaSchemaRef},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value, json};

/// poem cannot route `/things/{id}:move`, so such a route is declared as `/things/:id/_verb/move`.
pub(super) const VERB: &str = "/_verb/";

const SCHEMAS: &str = "#/components/schemas/";

thread_local! {
    /// poem-openapi asks for schemas through functions that take no context.
    static GENERATOR: RefCell<SchemaGenerator> = RefCell::new(generator());
}

#[derive(Deserialize)]
struct Routes {
    paths: Merged,
}

/// poem-openapi repeats a path's key for each `impl` that serves it, and a plain parse would keep only the last.
#[derive(Default)]
struct Merged(BTreeMap<String, Map<String, Value>>);

pub fn document(service: &OpenApiService<impl OpenApi, ()>) -> Value {
    GENERATOR.set(generator());
    let text = service.spec().replace(
        &format!(r#""title": "{SCHEMAS}"#),
        &format!(r#""$ref": "{SCHEMAS}"#),
    );
    let mut document: Value = serde_json::from_str(&text).expect("poem-openapi writes JSON");
    let mut schemas = GENERATOR.with_borrow_mut(|generator| generator.take_definitions(true));
    let mut paths = Map::new();
    for (path, mut methods) in serde_json::from_str::<Routes>(&text)
        .expect("it has paths")
        .paths
        .0
    {
        for (method, operation) in &mut methods {
            let orders = method != "get" && !path.starts_with("/operations");
            spread_parameters(operation, &schemas, orders);
        }
        paths.insert(path.replace(VERB, ":"), methods.into());
    }
    // The parameters' own schemas are no longer referred to.
    let text = json!([paths, schemas]).to_string();
    schemas.retain(|name, _| text.contains(&format!("{SCHEMAS}{name}\"")));
    document["paths"] = paths.into();
    document["components"] = json!({"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}});
    document["security"] = json!([{"token": []}]);
    document
}

pub(super) fn json_of<T: JsonSchema>() -> MetaMediaType {
    MetaMediaType {
        content_type: "application/json",
        schema: schema_ref::<T>(),
    }
}

/// poem-openapi refuses a reference to a schema that is not its own, so the reference travels as a title.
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

/// A `Call` stands for all of a route's query parameters, and for the header of a route that answers with an operation.
fn spread_parameters(operation: &mut Value, schemas: &Map<String, Value>, orders: bool) {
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
    if orders
        && operation["responses"]["200"]
            .to_string()
            .contains(&format!("{SCHEMAS}Operation\""))
    {
        let description = "A repeat with the same key gets the first operation. Another request under the same key is refused.";
        parameters.push(json!({"name": "Idempotency-Key", "in": "header", "description": description, "schema": {"type": "string"}}));
    }
    operation["parameters"] = parameters.into();
}

impl<'de> Deserialize<'de> for Merged {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> de::Visitor<'de> for Merged {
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
