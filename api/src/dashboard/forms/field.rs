//! Converts a form's field between the text that a browser holds and the JSON that the API takes.

use serde::Serialize;
use serde_json::{Value, json};
use trunkline_domain::{
    access::{Permission, Role},
    line::Capacity,
    pool::PortMark,
    resource::{Kind, Resource},
};
use trunkline_service::{
    Result,
    overview::choices::{self, Choice, InventoryPart},
};

use crate::dashboard::{params::Params, templates::words, visit::Visit};

#[derive(Clone, Copy, Serialize)]
pub struct Field {
    /// The field's path in the request, which is also how the API names it in a fault.
    pub name: &'static str,
    pub label: &'static str,
    pub input: Input,
    hint: &'static str,
    /// Whether a list to choose from offers "None". Otherwise a lone choice is made for the visitor.
    optional: bool,
    /// Whether the text is the visitor's own words. Its items then end only with their lines, and an
    /// empty text is sent as it is, so that it clears the field.
    is_free_text: bool,
    /// The name and the value of a switch. The field is sent only while that switch has that value.
    when: Option<(&'static str, &'static str)>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(tag = "type", content = "of", rename_all = "snake_case")]
pub enum Input {
    Text,
    Prose,
    /// YAML that is the request's whole body. The form's flags then go into the query.
    Document,
    Secret,
    Flag,
    /// A value from the form's address, which the visitor does not see.
    Hidden,
    /// A time in UTC, to the minute.
    Time,
    /// One item on each line.
    Lines,
    /// One prefix on each line, each sent as `{prefix}`.
    Routes,
    One(Source),
    Several(Source),
    /// A choice that decides which other fields are sent, and is not sent itself.
    Switch(&'static [(&'static str, &'static str)]),
}

/// Where a field's choices come from.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Source {
    Folders,
    Organizations,
    /// The folders of the organization that the form's address names.
    CustomerFolders,
    TenantRoles,
    PortMarks,
    Pops,
    Partners,
    Zones,
    Clusters,
    /// The switches in the PoP of the trunk that the form changes.
    Switches,
    /// The ports of the trunk that the form changes.
    Ports,
    Capacities,
    Transceivers,
    Services,
    Resources(Kind),
    /// The connections of the routing instance that the form changes.
    MemberConnections,
    /// That routing instance's networks.
    MemberNetworks,
}

const TENANT_ROLES: [(Role, &str); 4] = [
    (Role::Viewer, "sees links and bills"),
    (Role::Editor, "also orders and changes links"),
    (Role::Admin, "also manages folders and roles"),
    (Role::SecretViewer, "sees BGP keys, with another role"),
];

/// One step of a field's path.
enum Step {
    Name(&'static str),
    Index(usize),
}

impl Field {
    pub const fn new(name: &'static str, label: &'static str, input: Input) -> Self {
        Self {
            name,
            label,
            input,
            hint: "",
            optional: false,
            is_free_text: false,
            when: None,
        }
    }

    pub const fn hint(self, hint: &'static str) -> Self {
        Self { hint, ..self }
    }

    pub const fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }

    pub const fn free_text(self) -> Self {
        Self {
            is_free_text: true,
            ..self
        }
    }

    pub const fn when(self, switch: &'static str, value: &'static str) -> Self {
        Self {
            when: Some((switch, value)),
            ..self
        }
    }

    /// Says whether this field chooses a resource of the given kind.
    pub fn refers_to(&self, kind: Kind) -> bool {
        self.input == Input::One(Source::Resources(kind))
    }

    /// Says whether the posted switches select this field.
    pub fn applies(&self, posted: &Params) -> bool {
        self.when
            .is_none_or(|(switch, value)| posted.get(switch) == value)
    }

    /// Says whether a fault is about this field, one of its items, or a group that it is part of.
    pub fn shows_fault_of(&self, faulty: &str) -> bool {
        let within = |inner: &str, outer| {
            inner
                .strip_prefix(outer)
                .is_some_and(|rest: &str| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        within(faulty, self.name) || within(self.name, faulty)
    }

    /// Returns the field's text for its value in a message, or `None` if the message lacks the
    /// value.
    pub fn text_in(&self, message: &Value) -> Option<String> {
        let text = |value: &Value| {
            value
                .get("prefix")
                .unwrap_or(value)
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let value = self.steps().try_fold(message, |value, step| match step {
            Step::Name(name) => value.get(name),
            Step::Index(index) => value.get(index),
        })?;
        Some(match value {
            _ if self.input == Input::Document => trunkline_wire::yaml::to_text(value),
            Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join("\n"),
            _ if self.input == Input::Time => {
                text(value).chars().take("2026-01-01T00:00".len()).collect()
            }
            _ => text(value).replace("\r\n", "\n"),
        })
    }

    pub fn text_posted(&self, posted: &Params) -> String {
        posted.all(self.name).join("\n")
    }

    /// Returns the name under which a form carries what this field held when it was opened.
    pub fn original_name(&self) -> String {
        format!("was:{}", self.name)
    }

    pub fn is_edited(&self, posted: &Params) -> bool {
        self.text_posted(posted) != posted.get(&self.original_name())
    }

    /// Says whether there may be more to choose from than these choices.
    pub fn has_more_than(&self, choices: &[Choice]) -> bool {
        matches!(self.input, Input::One(Source::Resources(_)))
            && choices.len() >= choices::MAX_RESOURCES
    }

    /// Writes the field's text into a request's body. An empty field gets no value, and the API
    /// then says whether it needs one.
    pub fn write(&self, text: &str, body: &mut Value) {
        let items = || {
            text.split(|c| c == '\n' || !self.is_free_text && [',', ' '].contains(&c))
                .map(str::trim)
                .filter(|item| !item.is_empty())
        };
        let value = match self.input {
            Input::Switch(_) => return,
            _ if text.trim().is_empty() && self.name.contains('[') => return,
            // The field's group is still sent, so that a fault names the field and not the group.
            _ if text.trim().is_empty() && !self.is_free_text => Value::Null,
            Input::Time => format!("{text}:00Z").into(),
            Input::Prose | Input::Document | Input::Secret => text.into(),
            Input::Text | Input::Hidden | Input::One(_) => text.trim().into(),
            Input::Flag => true.into(),
            Input::Lines | Input::Several(_) => items().collect(),
            Input::Routes => items().map(|prefix| json!({"prefix": prefix})).collect(),
        };
        let slot = self.steps().fold(body, |value, step| match step {
            Step::Name(name) => &mut value[name],
            Step::Index(index) => {
                if value.is_null() {
                    *value = vec![Value::Null; index + 1].into();
                }
                &mut value[index]
            }
        });
        *slot = value;
    }

    /// Returns the values to choose from, with their labels. What the field already holds is always
    /// among them.
    pub async fn choices(
        &self,
        visit: &Visit,
        target: Option<&Resource>,
        text: &str,
    ) -> Result<Vec<Choice>> {
        let (Input::One(source) | Input::Several(source)) = self.input else {
            return Ok(Vec::new());
        };
        let mut choices = source.choices(visit, target).await?;
        for held in text.lines() {
            if !choices.iter().any(|(value, _)| value == held) {
                choices.push((held.to_owned(), held.to_owned()));
            }
        }
        Ok(choices)
    }

    /// Splits the field's path, such as `vpcInfo[0].vpcNetworkId`.
    fn steps(&self) -> impl Iterator<Item = Step> {
        self.name
            .split(['.', '[', ']'])
            .filter(|step| !step.is_empty())
            .map(|step| step.parse().map_or(Step::Name(step), Step::Index))
    }
}

impl Source {
    /// `target` is the resource that the form changes, if it changes one.
    async fn choices(self, visit: &Visit, target: Option<&Resource>) -> Result<Vec<Choice>> {
        let constant = |name: String| (name.clone(), words(&name));
        let trunk = target.and_then(|resource| resource.spec.trunk());
        let instance = target.and_then(|resource| resource.spec.routing_instance());
        Ok(match self {
            Self::CustomerFolders => {
                choices::folders_of(visit, visit.query.get("organizationId")).await?
            }
            Self::TenantRoles => TENANT_ROLES
                .map(|(role, label)| (role.to_string(), format!("{role}: {label}")))
                .into(),
            Self::PortMarks => PortMark::ALL
                .iter()
                .map(|mark| constant(mark.to_string()))
                .collect(),
            Self::Folders => choices::folders(visit).await?,
            Self::Organizations => choices::organizations(visit).await?,
            Self::Pops => choices::from_inventory(visit, InventoryPart::OpenPops).await?,
            Self::Partners => choices::from_inventory(visit, InventoryPart::Partners).await?,
            Self::Zones => choices::from_inventory(visit, InventoryPart::Zones).await?,
            Self::Clusters => choices::from_inventory(visit, InventoryPart::Clusters).await?,
            Self::Switches => match trunk.filter(|_| visit.may(Permission::Inspect)) {
                Some(trunk) => {
                    let any_switch = (String::new(), "The nearest with room".to_owned());
                    let switches =
                        choices::from_inventory(visit, InventoryPart::SwitchesOf(&trunk.pop))
                            .await?;
                    [vec![any_switch], switches].concat()
                }
                None => Vec::new(),
            },
            Self::Ports => {
                let placement = trunk.and_then(|trunk| trunk.placement.as_ref());
                let ports = placement.into_iter().flat_map(|placement| &placement.ports);
                ports
                    .map(|port| (port.to_string(), port.to_string()))
                    .collect()
            }
            Self::Capacities => Capacity::usual()
                .into_iter()
                .map(|capacity| constant(capacity.to_string()))
                .collect(),
            Self::Transceivers => {
                choices::from_inventory(visit, InventoryPart::Transceivers).await?
            }
            Self::Services => {
                let offered = choices::from_inventory(visit, InventoryPart::Services).await?;
                offered
                    .into_iter()
                    .map(|(service, _)| constant(service))
                    .collect()
            }
            Self::MemberConnections => {
                let connections = instance
                    .into_iter()
                    .flat_map(|instance| &instance.connections);
                choices::members(visit, connections.map(|id| &id.0).collect()).await?
            }
            Self::MemberNetworks => {
                let networks = instance.into_iter().flat_map(|instance| &instance.networks);
                choices::members(visit, networks.map(|member| &member.network.0).collect()).await?
            }
            Self::Resources(kind) => {
                let organization = target.map(|resource| &resource.organization_id);
                choices::resources(visit, kind, organization).await?
            }
        })
    }
}
