//! Defines a row of `examples.rs`: one field, its example, and where that example must show up.

use serde_json::{Value, json};
use trunkline_tests::path;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Private,
    Public,
}

/// A place that must know every field, unless the field's row gives a reason why not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// The reply to a Get, after a Create.
    Reply,
    /// A new installation, after `trunkline export` and `trunkline apply`.
    Export,
    /// The config text of every model of edge router.
    Edge,
    /// The flags of the `create` command.
    Flag,
    /// The dashboard's form for a new connection.
    Form,
    /// The connection's page in the dashboard.
    Page,
}

pub struct Field {
    /// The field's place in the request, such as `ipv4Peering.peerIp` or `routes[0].prefix`.
    pub path: &'static str,
    /// A value other than the default, spelled as a reply spells it.
    example: Value,
    /// The value in a request that does not use the example. Only a required field has one.
    plain_value: Option<Value>,
    /// The fields whose examples must be sent together with this one.
    pub needs: &'static [&'static str],
    pub flag: Option<&'static str>,
    pub flag_value: String,
    pub form_field: &'static str,
    pub page_text: String,
    /// The ways in which edge routers spell the example. Only a row with `needs` uses them. With none,
    /// the example must change the text that its `needs` alone give.
    pub edge_texts: Vec<String>,
    /// The kinds of connection on which the example is tried. On the others, another row excludes it.
    pub tried_on: Vec<Kind>,
    /// The places that rightly lack the field, each with the reason.
    exemptions: Vec<(Place, &'static str)>,
}

/// Builds a create request from the examples of the chosen fields, and the plain values of the
/// other required fields.
pub fn request(fields: &[Field], is_chosen: impl Fn(&Field) -> bool) -> Value {
    let mut body = json!({});
    for field in fields {
        if is_chosen(field) {
            *field.slot_in(&mut body) = field.example.clone();
        } else if let Some(value) = &field.plain_value {
            *field.slot_in(&mut body) = value.clone();
        }
    }
    body
}

impl Kind {
    pub fn collection(self) -> &'static str {
        match self {
            Self::Private => path::PRIVATE,
            Self::Public => path::PUBLIC,
        }
    }

    /// The name of both the command and the dashboard's form.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Private => "private-connection",
            Self::Public => "public-connection",
        }
    }
}

impl Field {
    /// Expects the flag, the page and the edge routers to spell the example as the API does, and
    /// the form's input to be named after the path. The methods below change that.
    pub fn new(path: &'static str, example: impl Into<Value>) -> Self {
        let example = example.into();
        let text = as_text(&example);
        Self {
            path,
            example,
            plain_value: None,
            needs: &[],
            flag: None,
            flag_value: text.clone(),
            form_field: path,
            page_text: text.clone(),
            edge_texts: vec![text],
            tried_on: vec![Kind::Private, Kind::Public],
            exemptions: Vec::new(),
        }
    }

    pub fn required(mut self, plain_value: impl Into<Value>) -> Self {
        self.plain_value = Some(plain_value.into());
        self
    }

    pub fn needs(mut self, paths: &'static [&'static str]) -> Self {
        self.needs = paths;
        self
    }

    pub fn only_on(mut self, kind: Kind) -> Self {
        self.tried_on = vec![kind];
        self
    }

    pub fn not_tried(mut self) -> Self {
        self.tried_on.clear();
        self
    }

    pub fn flag(mut self, name: &'static str) -> Self {
        self.flag = Some(name);
        self
    }

    pub fn flag_with(mut self, name: &'static str, value: &str) -> Self {
        self.flag_value = value.to_owned();
        self.flag(name)
    }

    pub fn form_field(mut self, name: &'static str) -> Self {
        self.form_field = name;
        self
    }

    pub fn on_page(mut self, text: &str) -> Self {
        self.page_text = text.to_owned();
        self
    }

    pub fn on_edge(mut self, spellings: &[&str]) -> Self {
        self.edge_texts = spellings.iter().map(ToString::to_string).collect();
        self
    }

    /// Says that a place rightly lacks the field. The test then checks that it does.
    pub fn not_in(mut self, place: Place, reason: &'static str) -> Self {
        self.exemptions.push((place, reason));
        self
    }

    pub fn belongs_in(&self, place: Place) -> bool {
        self.exemption(place).is_none()
    }

    /// Returns whether a reply has the example as this field's value.
    pub fn is_in(&self, reply: &Value) -> bool {
        let pointer: String = self.steps().map(|step| format!("/{step}")).collect();
        reply.pointer(&pointer) == Some(&self.example)
    }

    /// Says what to mend if a place lacks the field although it should have it, or the reverse.
    pub fn gap(&self, place: Place, is_present: bool) -> Option<String> {
        let path = self.path;
        match self.exemption(place) {
            Some(reason) if is_present => Some(format!(
                "{path} is in Place::{place:?}, although its row says that {reason}."
            )),
            None if !is_present => Some(format!(
                "{path} {} If that is right, add `.not_in(Place::{place:?}, REASON)` to its row.",
                self.advice(place)
            )),
            _ => None,
        }
    }

    fn advice(&self, place: Place) -> String {
        match place {
            Place::Reply => "does not survive a Create and a Get. Store it and show it.".into(),
            Place::Export => {
                "does not survive an export and an apply. Add it to lib/config-file.".into()
            }
            Place::Edge => "does not change the text. Render it in lib/device.".into(),
            Place::Flag => {
                "is set by no flag. Add one in src/cli/catalog, and name it with `.flag`.".into()
            }
            Place::Form => format!(
                "has no input named {:?}. Add one to the dashboard's forms.",
                self.form_field
            ),
            Place::Page => format!(
                "is not on the page, which lacks {:?}. Show it in resource.html.",
                self.page_text
            ),
        }
    }

    fn exemption(&self, place: Place) -> Option<&'static str> {
        let mut exemptions = self.exemptions.iter();
        exemptions.find_map(|(exempt, reason)| (*exempt == place).then_some(*reason))
    }

    fn steps(&self) -> impl Iterator<Item = &'static str> {
        let steps = self.path.split(['.', '[', ']']);
        steps.filter(|step| !step.is_empty())
    }

    /// Returns the field's value in a request, after creating the objects and lists around it.
    fn slot_in<'a>(&self, body: &'a mut Value) -> &'a mut Value {
        self.steps().fold(body, |parent, step| {
            if step != "0" {
                return &mut parent[step];
            }
            if parent.is_null() {
                *parent = json!([null]);
            }
            &mut parent[0]
        })
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join(","),
        _ => value.to_string(),
    }
}
