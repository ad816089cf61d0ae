//! Checks a JSON tree against a type's schema before serde sees it. Serde stops at the first fault,
//! while this check finds them all.

use std::str::FromStr;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value};

use crate::{
    Faults, Invalid, Reason, access, any_prefix, billing, customer_config, diagnosis, id,
    inventory, ipv6, label, line, listed, nearest, net, parse_time, quoted, telemetry,
};

/// The longest list, and the most fields in an object, that a request may hold.
pub const MAX_LIST_LENGTH: usize = 5_000;

/// The key in an enum's schema that lists its names by their numbers. Number 0 stands for no value.
pub const NAMES_BY_NUMBER: &str = "x-names-by-number";

/// The key in the schema of a whole number that a request may also give as an ASN in asdot.
pub const ACCEPTS_ASDOT: &str = "x-accepts-asdot";

type Parser = fn(&str) -> Result<(), Invalid>;

/// The form that a JSON value must have, as read from a type's schema.
#[derive(Debug)]
pub enum Shape {
    Object(Vec<Field>),
    Map(Box<Shape>),
    List(Box<Shape>),
    Text,
    /// One of these names, its short form, or its index in the list.
    Enum(Vec<String>),
    /// A scalar that one of the domain's types parses.
    Parsed(Parser),
    /// A point in time, whose seconds a request may leave out.
    Time,
    /// An integer, which a request may give as a number or as text.
    Integer,
    /// An integer, which a request may also give as text in asdot.
    Asn,
    /// Text such as `100-199, 300`, or a list of its parts.
    VlanRanges,
    Number,
    Flag,
    Any,
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub shape: Shape,
    pub required: bool,
    /// Whether the field appears only in replies. In a request it is ignored.
    pub output_only: bool,
}

impl Shape {
    pub fn of<T: JsonSchema>() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<T>();
        Self::from_schema(schema.as_value())
    }

    /// The field that a key names, in lowerCamelCase or snake_case.
    pub fn field(&self, key: &str) -> Option<&Field> {
        let Self::Object(fields) = self else {
            return None;
        };
        let exact = fields.iter().find(|field| field.name == key);
        exact.or_else(|| {
            fields
                .iter()
                .find(|field| camel_case(&field.name) == camel_case(key))
        })
    }

    /// The message for a key that names no field. It suggests a similar field, or else lists those
    /// that a request may set.
    pub fn unknown_field_message(&self, key: &str) -> String {
        let fields = if let Self::Object(fields) = self {
            &fields[..]
        } else {
            &[]
        };
        let names: Vec<_> = fields
            .iter()
            .filter(|field| !field.output_only)
            .map(|field| field.name.as_str())
            .collect();
        let advice = match nearest(key, names.iter().copied()) {
            Some(name) => format!("Did you mean {name}?"),
            None if names.is_empty() => "Leave it out.".to_owned(),
            None => format!("Leave it out, or use one of: {}.", listed(names)),
        };
        format!("There is no field {}. {advice}", quoted(key))
    }

    /// Returns the value with its keys in their proper spelling, and without its faulty parts,
    /// which are recorded in `faults`. `None` means that the whole value is faulty, or is an enum's
    /// "no value".
    pub fn conform(&self, value: Value, path: &str, faults: &mut Faults) -> Option<Value> {
        let field = if path.is_empty() { "body" } else { path };
        // Maps have no limit, because a config file lists everything in a folder as a map, however
        // much the folder holds.
        let max_length = if matches!(self, Self::Map(_)) {
            usize::MAX
        } else {
            MAX_LIST_LENGTH
        };
        if let Err(invalid) = require_storable(&value, max_length) {
            return faults.check(field, Err(invalid));
        }
        match (self, value) {
            (Self::Object(fields), Value::Object(entries)) => {
                Some(self.conform_object(fields, entries, path, faults))
            }
            (Self::Map(inner), Value::Object(entries)) => {
                let entry = |(key, value): (String, Value)| {
                    let path = format!("{path}[{}]", quoted(&key));
                    // Within braces, YAML ends a value at a comma, and takes the rest for the next key.
                    if value.is_null()
                        && key.parse::<f64>().is_ok()
                        && matches!(**inner, Self::Parsed(_))
                    {
                        let advice = format!(
                            "{key} stands after a comma, as a key without a value. Write numbers with a dot, and no comma."
                        );
                        faults.add(path, Reason::InvalidValue, advice);
                        return None;
                    }
                    inner
                        .conform(value, &path, faults)
                        .map(|value| (key, value))
                };
                Some(Value::Object(
                    entries.into_iter().filter_map(entry).collect(),
                ))
            }
            (Self::List(inner), Value::Array(items)) => {
                // A faulty item keeps its place, so that later faults name the right index.
                let item = |(i, item)| {
                    inner
                        .conform(item, &format!("{path}[{i}]"), faults)
                        .unwrap_or_else(|| inner.placeholder())
                };
                Some(items.into_iter().enumerate().map(item).collect())
            }
            (Self::VlanRanges, value) => {
                let text = |part: &Value| {
                    part.as_str()
                        .map_or_else(|| part.to_string(), str::to_owned)
                };
                let parts = value.as_array().map(|parts| parts.iter().map(text));
                let joined = parts.map(|parts| Vec::from_iter(parts).join(", ").into());
                Self::Parsed(parse::<net::VlanRanges>).conform(
                    joined.unwrap_or(value),
                    path,
                    faults,
                )
            }
            (Self::Asn, Value::String(text)) if text.contains('.') => {
                let asn: net::Asn = faults.parse(field, text.trim())?;
                Some(asn.get().into())
            }
            // As a JSON number, 65000.10 and 65000.1 are the same.
            (Self::Asn, Value::Number(number))
                if number.as_f64().is_some_and(|it| it.fract() != 0.0) =>
            {
                let advice = "Put an ASN in asdot in quotes, or give it as a whole number.";
                faults.check(field, Err(Invalid::new(Reason::WrongType, advice)))
            }
            (Self::Parsed(parse), value @ (Value::String(_) | Value::Number(_))) => {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), |text| text.trim().to_owned());
                faults.check(field, parse(&text)).map(|()| text.into())
            }
            (Self::Enum(names), value @ (Value::String(_) | Value::Number(_))) => {
                let name = faults.check(field, enum_name(names, &value))?;
                (name != names[0]).then(|| name.into())
            }
            (Self::Time, Value::String(text)) => {
                let time = faults.check(field, parse_time(&text))?;
                Some(serde_json::json!(time))
            }
            (Self::Integer | Self::Asn, value @ (Value::String(_) | Value::Number(_))) => {
                faults.check(field, integer(&value))
            }
            (Self::Text, value @ Value::String(_))
            | (Self::Number, value @ Value::Number(_))
            | (Self::Flag, value @ Value::Bool(_))
            | (Self::Any, value) => Some(value),
            (_, value) => {
                faults.add(
                    field,
                    Reason::WrongType,
                    format!("This is {}. Give {}.", describe(&value), self.describe()),
                );
                None
            }
        }
    }

    fn conform_object(
        &self,
        fields: &[Field],
        entries: Map<String, Value>,
        path: &str,
        faults: &mut Faults,
    ) -> Value {
        let path_of = |key: &str| {
            let key: String = key.escape_debug().take(100).collect();
            if path.is_empty() {
                key
            } else {
                format!("{path}.{key}")
            }
        };
        let mut conformed = Map::new();
        for (key, value) in entries {
            match self.field(&key) {
                None => faults.add(
                    path_of(&key),
                    Reason::UnknownField,
                    self.unknown_field_message(&key),
                ),
                Some(field) if field.output_only || value.is_null() => {}
                Some(field) if conformed.contains_key(&field.name) => {
                    faults.add(
                        path_of(&field.name),
                        Reason::Duplicate,
                        "This field is given in two spellings. Keep one.",
                    );
                }
                Some(field) => {
                    let value = field.shape.conform(value, &path_of(&field.name), faults);
                    conformed.extend(value.map(|value| (field.name.clone(), value)));
                }
            }
        }
        for field in fields
            .iter()
            .filter(|field| field.required && !conformed.contains_key(&field.name))
        {
            faults.missing(&path_of(&field.name), field.shape.describe());
        }
        conformed.into()
    }

    /// The value that takes the place of a faulty item in a list.
    fn placeholder(&self) -> Value {
        match self {
            Self::Object(_) | Self::Map(_) => Map::new().into(),
            Self::Text | Self::Enum(_) | Self::Parsed(_) => "".into(),
            _ => Value::Null,
        }
    }

    fn describe(&self) -> &'static str {
        match self {
            Self::Object(_) | Self::Map(_) => "an object of keys and values",
            Self::List(_) => "a list",
            Self::Text | Self::Enum(_) | Self::Time => "text, in quotes",
            Self::Parsed(_) | Self::VlanRanges | Self::Any => "a value",
            Self::Integer | Self::Asn => "a whole number",
            Self::Number => "a number",
            Self::Flag => "true or false",
        }
    }

    fn from_schema(schema: &Value) -> Self {
        let format = schema["format"].as_str().unwrap_or_default();
        let has_type = |name: &str| {
            schema["type"] == name
                || schema["type"]
                    .as_array()
                    .is_some_and(|all| all.contains(&name.into()))
        };
        // Without its parser, a fault in such a value would be reported without its field.
        debug_assert!(
            parser(format).is_some() || !format.starts_with(char::is_uppercase),
            "{format} has no parser"
        );
        if format == "VlanRanges" {
            Self::VlanRanges
        } else if schema[ACCEPTS_ASDOT] == true {
            Self::Asn
        } else if let Some(parse) = parser(format) {
            Self::Parsed(parse)
        } else if let Some(names) = schema[NAMES_BY_NUMBER].as_array() {
            Self::Enum(
                names
                    .iter()
                    .filter_map(Value::as_str)
                    .map(str::to_owned)
                    .collect(),
            )
        } else if format == "date-time" {
            Self::Time
        } else if format == "int64" || has_type("integer") {
            Self::Integer
        } else if let Some([value, null]) = schema["anyOf"].as_array().map(Vec::as_slice)
            && null["type"] == "null"
        {
            Self::from_schema(value)
        } else if has_type("object") && schema["additionalProperties"].is_object() {
            Self::Map(Box::new(Self::from_schema(&schema["additionalProperties"])))
        } else if has_type("object") {
            let field = |(name, property): (&String, &Value)| Field {
                name: name.clone(),
                shape: Self::from_schema(property),
                required: schema["required"]
                    .as_array()
                    .is_some_and(|names| names.contains(&name.as_str().into())),
                output_only: property["readOnly"] == true,
            };
            Self::Object(
                schema["properties"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(field)
                    .collect(),
            )
        } else if has_type("array") {
            Self::List(Box::new(Self::from_schema(&schema["items"])))
        } else {
            let scalars = [
                ("string", Self::Text),
                ("number", Self::Number),
                ("boolean", Self::Flag),
            ];
            scalars
                .into_iter()
                .find(|(name, _)| has_type(name))
                .map_or(Self::Any, |(_, shape)| shape)
        }
    }
}

pub fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.push(
            letters
                .next()
                .map_or('_', |first| first.to_ascii_uppercase()),
        );
        camel.extend(letters);
    }
    camel
}

fn parse<T: FromStr<Err = Invalid>>(text: &str) -> Result<(), Invalid> {
    text.parse::<T>().map(drop)
}

/// Finds a type's parser by the `format` in its schema.
fn parser(format: &str) -> Option<Parser> {
    macro_rules! by_name {
        ($($module:ident: $($type:ident),+;)*) => {
            match format {
                $($(stringify!($type) => Some(parse::<$module::$type>),)+)*
                _ => None,
            }
        };
    }
    by_name! {
        access: Role;
        any_prefix: AnyPrefix;
        billing: ActivationReason, Percent, Price;
        customer_config: Platform;
        diagnosis: Layer;
        id: AgentId, AttemptId, ClusterId, DeviceName, FolderId, InstallationId, OperationId, OrganizationId, PartnerId, PopId, ResourceId, Subject, ZoneId;
        inventory: Connect, DevicePlatform, DeviceRole, LegacySshAlgorithm, Model, OnDrift, OnReject, PortPattern;
        ipv6: Ipv6Prefix;
        label: Description, Name;
        line: ServiceType, Speed, Transceiver;
        net: Asn, InterfaceName, Prefix, VlanRanges;
        telemetry: BgpState, DownCause;
    }
}

/// Refuses a NUL character, which Postgres cannot store, and a list or object that is too long. It
/// does not look into nested values.
fn require_storable(value: &Value, max_length: usize) -> Result<(), Invalid> {
    let (length, has_nul) = match value {
        Value::String(text) => (0, text.contains('\0')),
        Value::Array(items) => (items.len(), false),
        Value::Object(entries) => (entries.len(), entries.keys().any(|key| key.contains('\0'))),
        _ => (0, false),
    };
    if has_nul {
        Err(Invalid::new(
            Reason::InvalidValue,
            "This contains a NUL character. Remove it.",
        ))
    } else if length > max_length {
        Err(Invalid::new(
            Reason::TooLarge,
            format!("This has {length} entries. Use at most {max_length}."),
        ))
    } else {
        Ok(())
    }
}

/// Turns an enum's number, or the short name that the command line takes, into the enum's name. Any
/// other value is passed on as text, for the field's own parser to check.
fn enum_name(names: &[String], value: &Value) -> Result<String, Invalid> {
    let Ok(number) = integer(value) else {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        if names.contains(&text) {
            return Ok(text);
        }
        return Ok(line::api_name_of(&text, &names[1]).unwrap_or(text));
    };
    let index = number
        .as_u64()
        .and_then(|number| usize::try_from(number).ok());
    let name = index.and_then(|index| names.get(index));
    name.cloned().ok_or_else(|| {
        let advice = format!(
            "Use a name such as {}, or its number, from 1 to {}.",
            names[1],
            names.len() - 1
        );
        Invalid::new(
            Reason::InvalidValue,
            format!("No value has the number {number}. {advice}"),
        )
    })
}

fn integer(value: &Value) -> Result<Value, Invalid> {
    let is_whole = |number: &f64| number.fract() == 0.0 && number.abs() < 2f64.powi(53);
    let number = value.as_i64().or_else(|| value.as_str()?.parse().ok());
    number
        .or_else(|| value.as_f64().filter(is_whole).map(|number| number as i64))
        .map(Value::from)
        .ok_or_else(|| {
            let text = value.as_str().map_or_else(|| value.to_string(), quoted);
            Invalid::new(
                Reason::WrongType,
                format!("{text} is not a whole number, or is too large. Write one like 100."),
            )
        })
}

fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
