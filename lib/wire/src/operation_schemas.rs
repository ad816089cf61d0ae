//! Describes an operation's `metadata` and `response` for the OpenAPI document. The Rust message
//! holds both as plain maps, so that a client can also read the types of a newer server.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, json};
use trunkline_domain::resource::Kind;

use crate::{
    any::{self, EMPTY, Form, TYPE_KEY},
    cic::{PrivateConnection, PublicConnection, TrunkConnection},
    maintenance::Maintenance,
    resource::{id_field, protobuf_name},
    router::RoutingInstance,
    ticket::TrunkConnectionTicket,
    vpc::{Network, Subnet},
};

pub(crate) enum OperationMetadata {}

pub(crate) enum OperationResponse {}

impl JsonSchema for OperationMetadata {
    fn schema_name() -> Cow<'static, str> {
        "OperationMetadata".into()
    }

    /// This is one object, and not a form for each `@type`. Many orders borrow another order's
    /// type, so a caller could not tell which form to expect.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut properties = Map::new();
        properties.insert(TYPE_KEY.to_owned(), json!({"type": "string"}));
        for kind in Kind::ALL {
            properties.insert(id_field(*kind).to_owned(), json!({"type": "string"}));
        }
        json_schema!({
            "description": "Names the resource that an operation changes. Exactly one of the ids is present.",
            "type": "object",
            "properties": properties,
            "required": [TYPE_KEY],
        })
    }
}

impl JsonSchema for OperationResponse {
    fn schema_name() -> Cow<'static, str> {
        "OperationResponse".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let kinds = Kind::ALL.iter();
        let mut forms: Vec<_> = kinds.map(|kind| resource_form(generator, *kind)).collect();
        // This form does not build on `Empty`, whose TypeScript type forbids every key.
        forms.push(Form {
            schema_name: "EmptyResponse".to_owned(),
            type_name: EMPTY.to_owned(),
            base: None,
            fields: json_schema!({
                "description": "The response to a deletion, and to `:upsertStaticRoutes` and `:removeStaticRoutes`.",
                "type": "object",
            }),
        });
        let mut schema = any::one_of(generator, forms);
        schema.insert("type".to_owned(), "object".into());
        schema
    }
}

fn resource_form(generator: &mut SchemaGenerator, kind: Kind) -> Form {
    let resource = match kind {
        Kind::Trunk => generator.subschema_for::<TrunkConnection>(),
        Kind::PrivateConnection => generator.subschema_for::<PrivateConnection>(),
        Kind::PublicConnection => generator.subschema_for::<PublicConnection>(),
        Kind::RoutingInstance => generator.subschema_for::<RoutingInstance>(),
        Kind::Network => generator.subschema_for::<Network>(),
        Kind::Subnet => generator.subschema_for::<Subnet>(),
        Kind::Ticket => generator.subschema_for::<TrunkConnectionTicket>(),
        Kind::Maintenance => generator.subschema_for::<Maintenance>(),
    };
    let (package, message) = protobuf_name(kind);
    Form {
        schema_name: format!("{message}Response"),
        type_name: format!("{package}.{message}"),
        base: Some(resource),
        // The resource's own schema also serves for requests, so it cannot require the id.
        fields: json_schema!({
            "type": "object",
            "properties": {"id": {"type": "string"}},
            "required": ["id"],
        }),
    }
}
