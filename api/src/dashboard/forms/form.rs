//! Describes a form: its texts, its fields, and the API call that it makes.

use trunkline_domain::{
    access::Permission,
    resource::{Kind, Resource},
};

use super::field::Field;

pub struct Form {
    /// The last segment of the form's address.
    pub name: &'static str,
    /// The title of the page, and the label of its button.
    pub title: &'static str,
    pub description: &'static str,
    /// The kinds of resource that the form acts on. A form that creates one creates the first kind.
    pub kinds: &'static [Kind],
    pub action: Action,
    /// This only decides who is offered the form. The API checks the permission itself.
    pub needs: Permission,
    /// Says whether the form makes sense for a resource in its current state.
    pub applies_to: fn(&Resource) -> bool,
    pub fields: &'static [&'static [Field]],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Create,
    Update,
    Delete,
    /// A custom verb, such as `approve`.
    Verb(&'static str),
}

impl Form {
    pub fn fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        self.fields.iter().copied().flatten()
    }
}
