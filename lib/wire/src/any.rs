//! Builds and describes the JSON form of a `google.protobuf.Any`, which is a message with its type
//! in the key `@type`.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

/// The type of a message that has no fields.
pub const EMPTY: &str = "google.protobuf.Empty";

pub(crate) const TYPE_KEY: &str = "@type";

/// One of the messages that an `Any` may hold.
pub(crate) struct Form {
    /// The form's name in the OpenAPI document, and so in generated clients.
    pub schema_name: String,
    /// The message's full name in Protocol Buffers.
    pub type_name: String,
    /// A reference to a message whose fields the form has too.
    pub base: Option<Schema>,
    /// The object schema of the form's own fields, without `@type`.
    pub fields: Schema,
}

/// Adds the type to a message's fields. Anything but an object counts as having no fields.
pub fn pack(type_name: &str, fields: Value) -> Map<String, Value> {
    let mut any = match fields {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    any.insert(TYPE_KEY.to_owned(), type_url(type_name).into());
    any
}

/// Defines a named schema for each form, and returns the schema of an `Any` that holds one of them.
///
/// The schema has no `discriminator`. openapi-python-client ignores one, and openapi-typescript
/// answers it with `Omit<…, "@type">`, which erases the fields of every form.
pub(crate) fn one_of(generator: &mut SchemaGenerator, forms: Vec<Form>) -> Schema {
    let definitions_path = generator.settings().definitions_path.clone();
    let mut references = Vec::new();
    for form in forms {
        let name = form.schema_name.clone();
        references.push(json!({"$ref": format!("#{definitions_path}/{name}")}));
        generator.definitions_mut().insert(name, form.into_schema());
    }
    json_schema!({"oneOf": references})
}

impl Form {
    /// Each form requires its own `@type`. TypeScript narrows by that value, and the Python client
    /// takes the first form that parses.
    fn into_schema(self) -> Value {
        let mut fields = self.fields.to_value();
        let mut required = fields["required"].as_array().cloned().unwrap_or_default();
        required.insert(0, TYPE_KEY.into());
        fields["required"] = required.into();
        fields["properties"][TYPE_KEY] =
            json!({"type": "string", "enum": [type_url(&self.type_name)]});
        match self.base {
            Some(base) => json!({"allOf": [base, fields]}),
            None => fields,
        }
    }
}

fn type_url(type_name: &str) -> String {
    format!("type.googleapis.com/{type_name}")
}
