//! Binds a form to a visitor and a resource, and then renders it or sends it to the API.

use poem::http::Method;
use serde_json::{Value, json};
use trunkline_domain::{
    Reason, Refusal, id::random_text, line::shorten_api_names, resource::Resource,
};
use trunkline_service::{
    Result, messages::any_kind::display_name, overview::resources, request::or_not_found,
};
use trunkline_wire::resource::collection;

use super::{
    catalog::FORMS,
    field::Field,
    form::{Action, Form},
};
use crate::dashboard::{
    page::Page,
    params::Params,
    visit::{Visit, route},
};

/// A form for one visitor, and for the resource that it changes, if it changes one.
pub struct BoundForm<'a> {
    pub form: &'static Form,
    visit: &'a Visit,
    pub resource: Option<Resource>,
}

pub struct FieldTexts {
    /// What the field holds.
    pub text: String,
    /// What the field held when the form was opened.
    pub original: String,
}

impl<'a> BoundForm<'a> {
    pub async fn find(visit: &'a Visit, name: &str) -> Result<Self> {
        let form = FORMS
            .iter()
            .find(|form| form.name == name)
            .ok_or_else(|| visit.no_such_page())?;
        if form.action == Action::Create {
            return Ok(Self {
                form,
                visit,
                resource: None,
            });
        }
        let id = visit.query.get("id");
        let resource = Some(resources::get(visit, id).await?)
            .filter(|resource| form.kinds.contains(&resource.kind()));
        let resource = or_not_found(&form.kinds[0].noun(), id, resource)?;
        Ok(Self {
            form,
            visit,
            resource: Some(resource),
        })
    }

    /// Calls the API with the form's fields, and returns the operation.
    pub async fn send(
        &self,
        posted: &Params,
        texts: impl Fn(&Field) -> FieldTexts,
        previewing: bool,
    ) -> Result<Value> {
        let mut body = json!({});
        let mut changed = Vec::new();
        for field in self.form.fields().filter(|field| field.applies(posted)) {
            let FieldTexts { text, original } = texts(field);
            // An update sends only the edited fields, so that it keeps someone else's change to
            // another field.
            if self.form.action != Action::Update || text != original {
                field.write(&text, &mut body);
                changed.push(field.name);
            }
        }
        let address = self
            .resource
            .as_ref()
            .map_or(collection(self.form.kinds[0]).to_owned(), route);
        let (method, address) = match self.form.action {
            Action::Create => (Method::POST, address),
            Action::Delete => (Method::DELETE, address),
            Action::Verb(verb) => (Method::POST, format!("{address}:{verb}")),
            Action::Update if changed.is_empty() => {
                return Err(Refusal::new(
                    Reason::InvalidValue,
                    "Nothing is changed yet. Edit a field first.",
                )
                .into());
            }
            Action::Update => {
                body["updateMask"] = changed.join(",").into();
                (Method::PATCH, address)
            }
        };
        let target = format!("{address}?validateOnly={previewing}");
        self.visit
            .send(method, &target, &body, posted.get("key"))
            .await
    }

    /// Renders the form, with each of a refusal's faults beside its field.
    pub async fn page(
        &self,
        texts: impl Fn(&Field) -> FieldTexts,
        refusal: Option<&Refusal>,
    ) -> Result<Page> {
        let fields: Vec<_> = self.form.fields().collect();
        let mut field_errors = vec![Vec::new(); fields.len()];
        let mut form_errors = Vec::new();
        for fault in refusal.iter().flat_map(|refusal| &refusal.faults) {
            match fields
                .iter()
                .position(|field| field.shows_fault_of(&fault.field))
            {
                Some(index) => field_errors[index].push(shorten_api_names(&fault.description)),
                None => form_errors.push(format!("{}: {}", fault.field, fault.description)),
            }
        }
        form_errors.extend(
            refusal
                .filter(|refusal| refusal.faults.is_empty())
                .map(|refusal| refusal.message.clone()),
        );
        let mut shown = Vec::new();
        for (field, errors) in fields.iter().zip(field_errors) {
            let FieldTexts { text, original } = texts(field);
            let choices = field
                .choices(self.visit, self.resource.as_ref(), &text)
                .await?;
            shown.push(json!({
                "field": field,
                "text": text,
                "was": original,
                "choices": choices,
                "errors": errors,
            }));
        }
        let form = self.form;
        let resource = self.resource.as_ref();
        let named =
            |resource: &Resource| json!({"id": resource.id, "name": display_name(resource)});
        let context = json!({
            "title": form.title,
            "about": form.description,
            "danger": form.action == Action::Delete,
            "updates": form.action == Action::Update,
            "kind": resource.map_or(form.kinds[0], Resource::kind),
            "resource": resource.map(named),
            "ticket": resource.and_then(|resource| resource.spec.ticket()),
            "fields": shown,
            "refused": refusal.is_some(),
            "errors": form_errors,
            // This idempotency key makes a form that is sent twice order only once.
            "key": random_text(26),
        });
        Ok(Page::new("form.html", context))
    }
}
