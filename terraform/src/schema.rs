//! Derives Terraform's attributes from the API's messages, so that a new field of a message is a
//! new attribute. Each type of resource then says what a message cannot, such as what is required.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value as Json;
use trunkline_domain::shape::{ACCEPTS_ASDOT, NAMES_BY_NUMBER, camel_case};

use crate::spelling::Spelling;

/// The attributes of an object.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub description: String,
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub description: String,
    pub kind: Kind,
    pub presence: Presence,
    pub is_sensitive: bool,
    /// True if only the provider knows the attribute, and the API has no such field.
    pub is_local: bool,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Text(Spelling),
    Number,
    Flag,
    /// A map of texts.
    Map,
    /// The API gives the order of a list no meaning.
    List(Box<Kind>),
    Object(Schema),
}

/// What it means when the configuration leaves an attribute out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Required,
    /// It is null.
    Optional,
    /// It is empty or false. The state holds that value, so writing it out changes nothing.
    Defaulted,
    /// The server chooses it for a new resource, and an existing one keeps what it has.
    Kept,
    /// Only the server sets it.
    Computed,
    /// It is null. A value that the configuration gives never enters the plan or the state.
    WriteOnly,
}

impl Schema {
    pub fn of<Message: JsonSchema>() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let schema = settings.into_generator().into_root_schema_for::<Message>();
        Self::from_json(schema.as_value(), Presence::Defaulted)
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|it| it.name == name)
    }

    pub fn described(self, description: &str) -> Self {
        Self {
            description: description.to_owned(),
            ..self
        }
    }

    /// Sets the presence of the attributes at these paths.
    pub fn with(self, presence: Presence, paths: &[&str]) -> Self {
        paths.iter().fold(self, |schema, path| {
            schema.edit(path, |attribute| attribute.presence = presence)
        })
    }

    /// Sets the spelling of the texts, or lists of texts, at these paths.
    pub fn spelled(self, spelling: &Spelling, paths: &[&str]) -> Self {
        paths.iter().fold(self, |schema, path| {
            schema.edit(path, |attribute| {
                *attribute.kind.item_mut() = Kind::Text(spelling.clone());
            })
        })
    }

    pub fn without(mut self, path: &str) -> Self {
        let (parent, name) = self.parent_of(path);
        parent.attributes.retain(|it| it.name != name);
        self
    }

    /// Adds an attribute. Its name is a path if it belongs in a nested object.
    pub fn and(mut self, attribute: Attribute) -> Self {
        let (parent, name) = self.parent_of(&attribute.name);
        let name = name.to_owned();
        parent.attributes.retain(|it| it.name != name);
        parent.attributes.push(Attribute { name, ..attribute });
        self
    }

    pub fn edit(mut self, path: &str, edit: impl FnOnce(&mut Attribute)) -> Self {
        let (parent, name) = self.parent_of(path);
        edit(parent.attribute_mut(name));
        self
    }

    /// Makes every attribute one that only the server sets, as the result of a data source is.
    pub fn computed(mut self) -> Self {
        for attribute in &mut self.attributes {
            attribute.presence = Presence::Computed;
            if let Kind::Object(schema) = attribute.kind.item_mut() {
                *schema = std::mem::take(schema).computed();
            }
        }
        self
    }

    fn parent_of<'a>(&mut self, path: &'a str) -> (&mut Self, &'a str) {
        let Some((name, rest)) = path.split_once('.') else {
            return (self, path);
        };
        match self.attribute_mut(name).kind.item_mut() {
            Kind::Object(schema) => schema.parent_of(rest),
            _ => panic!("{name} has no attributes"),
        }
    }

    fn attribute_mut(&mut self, name: &str) -> &mut Attribute {
        let found = self.attributes.iter_mut().find(|it| it.name == name);
        found.unwrap_or_else(|| panic!("there is no attribute {name}"))
    }

    fn from_json(schema: &Json, presence: Presence) -> Self {
        let attribute = |(name, property): (&String, &Json)| {
            let presence = if property["readOnly"] == true {
                Presence::Computed
            } else {
                presence
            };
            let kind = Kind::from_json(property, presence);
            Attribute::new(&snake_case(name), kind, presence, &description_of(property))
        };
        let properties = schema["properties"].as_object().into_iter().flatten();
        Self {
            description: description_of(schema),
            attributes: properties.map(attribute).collect(),
        }
    }
}

impl Attribute {
    pub fn new(name: &str, kind: Kind, presence: Presence, description: &str) -> Self {
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            kind,
            presence,
            is_sensitive: false,
            is_local: false,
        }
    }

    pub fn text(name: &str, presence: Presence, description: &str) -> Self {
        Self::new(name, Kind::Text(Spelling::Exact), presence, description)
    }

    pub fn sensitive(self) -> Self {
        Self {
            is_sensitive: true,
            ..self
        }
    }

    pub fn local(self) -> Self {
        Self {
            is_local: true,
            ..self
        }
    }

    /// The name of the API's field.
    pub fn field(&self) -> String {
        camel_case(&self.name)
    }

    /// Whether a request to the API may carry the attribute.
    pub fn is_sent(&self) -> bool {
        !self.is_local && self.presence != Presence::Computed
    }
}

impl Kind {
    /// Returns the kind of a list's items. Any other kind stands for itself.
    fn item_mut(&mut self) -> &mut Self {
        match self {
            Self::List(item) => item,
            other => other,
        }
    }

    fn from_json(schema: &Json, presence: Presence) -> Self {
        // An optional value has a list of two types, or of two schemas, of which null is the second.
        if let Some(value) = schema["anyOf"].get(0) {
            return Self::from_json(value, presence);
        }
        let type_name = schema["type"].get(0).unwrap_or(&schema["type"]);
        if let Some(names) = schema[NAMES_BY_NUMBER].as_array() {
            let names = names.iter().filter_map(Json::as_str).map(str::to_owned);
            return Self::Text(Spelling::Constant(names.collect()));
        }
        match type_name.as_str().unwrap_or_default() {
            _ if schema[ACCEPTS_ASDOT] == true => Self::Text(Spelling::Asn),
            _ if schema["format"] == "int64" => Self::Number,
            "boolean" => Self::Flag,
            "string" => Self::Text(Spelling::Exact),
            "object" if schema["additionalProperties"].is_object() => Self::Map,
            "object" => Self::Object(Schema::from_json(schema, presence)),
            "array" => {
                // A list is planned as a whole, so its items get no defaults.
                let presence = match presence {
                    Presence::Defaulted => Presence::Optional,
                    other => other,
                };
                Self::List(Box::new(Self::from_json(&schema["items"], presence)))
            }
            other => panic!("Terraform has no type for {other:?}"),
        }
    }
}

/// Converts a field's name, or a path of them, such as `ipv4Peering.peerIp`.
pub fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

fn description_of(schema: &Json) -> String {
    let description = schema["description"].as_str().unwrap_or_default();
    description.replace('\n', " ")
}
