//! The parts of Terraform's plugin protocol, version 6, that the provider uses. They are written
//! out so that a build needs no `protoc`. The protocol fixes each field's number.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct Empty {}

/// A value in one of two encodings.
#[derive(Clone, PartialEq, Message)]
pub struct DynamicValue {
    #[prost(bytes, tag = 1)]
    pub message_pack: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub json: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Diagnostic {
    /// It is 1 for an error, and 2 for a warning.
    #[prost(int32, tag = 1)]
    pub severity: i32,
    #[prost(string, tag = 2)]
    pub summary: String,
    #[prost(string, tag = 3)]
    pub detail: String,
    #[prost(message, tag = 4)]
    pub attribute: Option<AttributePath>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AttributePath {
    #[prost(message, repeated, tag = 1)]
    pub steps: Vec<Step>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Step {
    #[prost(string, tag = 1)]
    pub attribute_name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Schema {
    #[prost(message, required, tag = 2)]
    pub block: Block,
}

#[derive(Clone, PartialEq, Message)]
pub struct Block {
    #[prost(message, repeated, tag = 2)]
    pub attributes: Vec<Attribute>,
    #[prost(string, tag = 4)]
    pub description: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = 1)]
    pub name: String,
    /// The type as JSON. It is empty if there is a nested type.
    #[prost(bytes, tag = 2)]
    pub plain_type: Vec<u8>,
    #[prost(string, tag = 3)]
    pub description: String,
    #[prost(bool, tag = 4)]
    pub required: bool,
    #[prost(bool, tag = 5)]
    pub optional: bool,
    #[prost(bool, tag = 6)]
    pub computed: bool,
    #[prost(bool, tag = 7)]
    pub sensitive: bool,
    #[prost(message, tag = 10)]
    pub nested_type: Option<NestedType>,
    #[prost(bool, tag = 11)]
    pub write_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct NestedType {
    #[prost(message, repeated, tag = 1)]
    pub attributes: Vec<Attribute>,
    /// It is 1 for one object, and 2 for a list of them.
    #[prost(int32, tag = 3)]
    pub nesting: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct SchemaReply {
    #[prost(message, required, tag = 1)]
    pub provider: Schema,
    #[prost(btree_map = "string, message", tag = 2)]
    pub resources: BTreeMap<String, Schema>,
    #[prost(btree_map = "string, message", tag = 3)]
    pub data_sources: BTreeMap<String, Schema>,
    #[prost(message, required, tag = 6)]
    pub capabilities: ServerCapabilities,
}

#[derive(Clone, PartialEq, Message)]
pub struct ServerCapabilities {
    /// Terraform is to ask for a plan of each deletion too.
    #[prost(bool, tag = 1)]
    pub plan_destroy: bool,
}

/// The request of the calls that validate, configure or read.
#[derive(Clone, PartialEq, Message)]
pub struct ValueRequest {
    /// `ConfigureProvider` has Terraform's version here.
    #[prost(string, tag = 1)]
    pub type_name: String,
    /// It is the state for `ReadResource`, and otherwise the configuration.
    #[prost(message, required, tag = 2)]
    pub value: DynamicValue,
}

/// The reply of the calls that upgrade or read.
#[derive(Clone, PartialEq, Message)]
pub struct ValueReply {
    #[prost(message, tag = 1)]
    pub state: Option<DynamicValue>,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
}

/// The reply of `ValidateResourceConfig` and `ConfigureProvider`.
#[derive(Clone, PartialEq, Message)]
pub struct DiagnosticsReply {
    #[prost(message, repeated, tag = 1)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq, Message)]
pub struct UpgradeRequest {
    #[prost(message, required, tag = 3)]
    pub raw_state: RawState,
}

#[derive(Clone, PartialEq, Message)]
pub struct RawState {
    #[prost(bytes, tag = 1)]
    pub json: Vec<u8>,
}

/// The request of `PlanResourceChange` and `ApplyResourceChange`.
#[derive(Clone, PartialEq, Message)]
pub struct ChangeRequest {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(message, required, tag = 2)]
    pub prior_state: DynamicValue,
    /// In a plan this is Terraform's own guess.
    #[prost(message, required, tag = 3)]
    pub planned_state: DynamicValue,
    #[prost(message, required, tag = 4)]
    pub config: DynamicValue,
    /// What the provider's last reply about this resource had in its own `private`.
    #[prost(bytes, tag = 5)]
    pub private: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PlanReply {
    #[prost(message, required, tag = 1)]
    pub planned_state: DynamicValue,
    #[prost(message, repeated, tag = 2)]
    pub requires_replace: Vec<AttributePath>,
    #[prost(bytes, tag = 3)]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = 4)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ApplyReply {
    #[prost(message, required, tag = 1)]
    pub new_state: DynamicValue,
    #[prost(message, repeated, tag = 3)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ImportRequest {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(string, tag = 2)]
    pub id: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct ImportReply {
    #[prost(message, repeated, tag = 1)]
    pub resources: Vec<ImportedResource>,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ImportedResource {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(message, required, tag = 2)]
    pub state: DynamicValue,
}
