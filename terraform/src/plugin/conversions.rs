//! Converts the provider's schemas, values and diagnostics to and from the protocol's messages.

use serde_json::{Value as Json, json};

use super::messages::{self, AttributePath, DynamicValue, NestedType, Step};
use crate::{
    diagnostic::{Diagnostic, Result},
    schema::{Attribute, Kind, Presence, Schema},
    value::Value,
};

const ERROR: i32 = 1;
const WARNING: i32 = 2;
const ONE_OBJECT: i32 = 1;
const LIST_OF_OBJECTS: i32 = 2;

pub fn decode(value: &DynamicValue) -> Result<Value> {
    Value::decode(&value.message_pack)
        .map_err(|error| Diagnostic::error("Cannot read a value", error.to_string()).into())
}

pub fn encode(value: &Value) -> DynamicValue {
    DynamicValue {
        message_pack: value.encode(),
        json: Vec::new(),
    }
}

pub fn schema(schema: &Schema) -> messages::Schema {
    let block = messages::Block {
        attributes: schema.attributes.iter().map(attribute).collect(),
        description: schema.description.clone(),
    };
    messages::Schema { block }
}

pub fn diagnostics(diagnostics: Vec<Diagnostic>) -> Vec<messages::Diagnostic> {
    let convert = |diagnostic: Diagnostic| {
        let name = Some(diagnostic.attribute).filter(|name| !name.is_empty());
        messages::Diagnostic {
            severity: if diagnostic.is_warning {
                WARNING
            } else {
                ERROR
            },
            summary: diagnostic.summary,
            // Terraform quotes the whole of a nested object, so the text must name the part.
            detail: match &name {
                Some(name) => format!("{name}: {}", diagnostic.detail),
                None => diagnostic.detail,
            },
            attribute: name.as_deref().map(path),
        }
    };
    diagnostics.into_iter().map(convert).collect()
}

/// Returns the first attribute of a path such as `ipv4_peering.peer_ip`. For anything deeper
/// OpenTofu finds no line, and would quote only the resource's first one.
pub fn path(text: &str) -> AttributePath {
    let name = text.split(['.', '[']).next().unwrap_or_default();
    let step = Step {
        attribute_name: name.to_owned(),
    };
    AttributePath { steps: vec![step] }
}

fn attribute(attribute: &Attribute) -> messages::Attribute {
    let nested = |schema: &Schema, nesting| NestedType {
        attributes: schema.attributes.iter().map(self::attribute).collect(),
        nesting,
    };
    let nested_type = match &attribute.kind {
        Kind::Object(schema) => Some(nested(schema, ONE_OBJECT)),
        Kind::List(item) if let Kind::Object(schema) = &**item => {
            Some(nested(schema, LIST_OF_OBJECTS))
        }
        _ => None,
    };
    let presence = attribute.presence;
    messages::Attribute {
        name: attribute.name.clone(),
        plain_type: match nested_type {
            Some(_) => Vec::new(),
            None => plain_type(&attribute.kind).to_string().into(),
        },
        description: attribute.description.clone(),
        required: presence == Presence::Required,
        optional: !matches!(presence, Presence::Required | Presence::Computed),
        computed: matches!(
            presence,
            Presence::Defaulted | Presence::Kept | Presence::Computed
        ),
        sensitive: attribute.is_sensitive,
        nested_type,
        write_only: presence == Presence::WriteOnly,
    }
}

fn plain_type(kind: &Kind) -> Json {
    match kind {
        Kind::Text(_) => json!("string"),
        Kind::Number => json!("number"),
        Kind::Flag => json!("bool"),
        Kind::Map => json!(["map", "string"]),
        Kind::List(item) => json!(["list", plain_type(item)]),
        Kind::Object(_) => unreachable!("an object is a nested type"),
    }
}
