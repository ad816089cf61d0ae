//! Describes a form: its texts, its fields, and the API call that it makes.

use poem::http::Method;
use trunkline_domain::{
    access::Permission,
    resource::{Kind, Resource},
};

use trunkline_service::overview::customers::AllowedSubjects;

use super::field::Field;

pub struct Form {
    /// The last segment of the form's address.
    pub name: &'static str,
    /// The title of the page, and the label of its button.
    pub title: &'static str,
    pub description: &'static str,
    /// The kinds of resource that the form acts on. A form that creates one creates the first kind.
    /// A direct call has none.
    pub kinds: &'static [Kind],
    pub action: Action,
    /// This only decides who is shown the form. The API checks the permission itself.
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
    Direct(&'static DirectCall),
}

/// A call that takes effect at once, and starts no operation. In its addresses, `{name}` stands for
/// that parameter of the form's own address, and `{reply.name}` for that field of the API's reply.
#[derive(PartialEq)]
pub struct DirectCall {
    pub method: &'static Method,
    pub route: &'static str,
    /// The page from which the form is opened.
    pub back: &'static str,
    /// The page that follows a success, if it is not `back`.
    pub next: Option<&'static str>,
    /// The page that follows instead while the form is a step in adding a customer.
    pub next_step: Option<&'static str>,
    /// Whom the field `subject` may name, if the form has it.
    pub subjects: Option<AllowedSubjects>,
}

impl DirectCall {
    /// Returns a call that leads back to the page from which its form is opened.
    pub const fn new(method: &'static Method, route: &'static str, back: &'static str) -> Self {
        Self {
            method,
            route,
            back,
            next: None,
            next_step: None,
            subjects: None,
        }
    }
}

impl Form {
    /// Returns a form without fields, for a direct call.
    pub const fn direct(
        name: &'static str,
        title: &'static str,
        needs: Permission,
        call: &'static DirectCall,
    ) -> Self {
        Self {
            needs,
            ..Self::new(name, title, Action::Direct(call), &[])
        }
    }

    /// Returns a form without fields, which needs `Edit` and applies to any resource of its kinds.
    pub const fn new(
        name: &'static str,
        title: &'static str,
        action: Action,
        kinds: &'static [Kind],
    ) -> Self {
        Self {
            name,
            title,
            action,
            kinds,
            description: "",
            needs: Permission::Edit,
            applies_to: |_| true,
            fields: &[],
        }
    }

    /// Whether the form starts with the current values, and sends only those that were edited.
    pub fn edits(&self) -> bool {
        match self.action {
            Action::Direct(call) => [Method::PATCH, Method::PUT].contains(call.method),
            action => action == Action::Update,
        }
    }

    pub fn deletes(&self) -> bool {
        match self.action {
            Action::Direct(call) => call.method == Method::DELETE,
            action => action == Action::Delete,
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        self.fields.iter().copied().flatten()
    }
}
