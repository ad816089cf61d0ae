//! Forms. Each is one call of the API, written down as data in `catalog`, and the API's faults appear beside their fields.

mod catalog;
mod field;

use poem::http::Method;
use serde_json::{Value, json};
use trunkline_domain::{
    Reason, Refusal,
    access::Permission,
    id::random_text,
    line::in_short,
    resource::{Kind, Resource, Status},
};
use trunkline_service::{
    Result,
    messages::{
        any_kind::{display_name, show_any},
        collection::View,
    },
    overview::resources,
    request::found,
};
use trunkline_wire::{diff, resource::collection};

use super::{
    Answer, Page,
    params::Params,
    visit::{Visit, route},
};
use catalog::FORMS;
use field::Field;

struct Form {
    name: &'static str,
    /// Of the page, and of its button.
    title: &'static str,
    about: &'static str,
    kinds: &'static [Kind],
    action: Action,
    /// Only decides who is offered the form. The API has the last word.
    needs: Permission,
    /// Whether it makes sense for a resource as it is now.
    fits: fn(&Resource) -> bool,
    fields: &'static [&'static [Field]],
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Create,
    Update,
    Delete,
    Verb(&'static str),
}

/// A form as one visitor has it.
struct BoundForm<'a> {
    form: &'static Form,
    visit: &'a Visit,
    resource: Option<Resource>,
}

pub fn to_create(visit: &Visit, kind: Kind) -> Vec<Value> {
    let offered = |form: &&Form| {
        form.action == Action::Create
            && form.kinds.contains(&kind)
            && visit.caller().may_somewhere(form.needs)
    };
    FORMS
        .iter()
        .filter(offered)
        .map(|form| json!({"title": form.title, "link": format!("/ui/forms/{}", form.name)}))
        .collect()
}

/// Those that change the resource, and those that create something on it.
pub fn to_act_on(visit: &Visit, resource: &Resource, status: Status, attached: bool) -> Vec<Value> {
    let offer = |form: &Form| {
        let parameter = match form.action {
            Action::Create if attached && form.kinds == [Kind::RoutingInstance] => return None,
            Action::Create => {
                form.fields()
                    .find(|field| field.refers_to(resource.kind()))?
                    .name
            }
            _ => form
                .kinds
                .contains(&resource.kind())
                .then_some("id")
                .filter(|_| (form.fits)(resource))?,
        };
        let link = format!(
            "/ui/forms/{}?{}",
            form.name,
            super::params::query(&[(parameter, resource.id.as_str())])
        );
        Some(json!({"title": form.title, "link": link, "danger": form.action == Action::Delete}))
    };
    let allowed = |form: &&Form| {
        status == Status::Active && visit.caller().may(form.needs, resource.target())
    };
    FORMS.iter().filter(allowed).filter_map(offer).collect()
}

pub async fn open(visit: &Visit, name: &str) -> Result<Page> {
    let sheet = BoundForm::find(visit, name).await?;
    let present = match &sheet.resource {
        Some(resource) if sheet.form.action == Action::Update => show_any(
            &View {
                as_request: true,
                ..View::default()
            },
            resource,
        )?,
        _ => Value::Null,
    };
    let start = |field: &Field| {
        field
            .text_in(&present)
            .unwrap_or_else(|| visit.query.get(field.name).to_owned())
    };
    sheet.page(|field| [start(field), start(field)], None).await
}

pub async fn submit(visit: &Visit, name: &str, posted: &Params) -> Result<Answer> {
    let sheet = BoundForm::find(visit, name).await?;
    let texts = |field: &Field| {
        [
            field.text_posted(posted),
            posted.get(&format!("was:{}", field.name)).to_owned(),
        ]
    };
    let previewing = !posted.get("preview").is_empty();
    let operation = match sheet.send(posted, texts, previewing).await {
        Ok(operation) => operation,
        Err(error) => {
            let refusal = error.into_refusal();
            let mut page = sheet.page(texts, Some(&refusal)).await?.refused(&refusal);
            // The order may have been accepted unseen, and only the same key keeps a second try from doubling it.
            if refusal.reason == Reason::Unavailable {
                page.context["key"] = posted.get("key").into();
            }
            return Ok(page.into());
        }
    };
    if !previewing {
        return Ok(Answer::Redirect(format!(
            "/ui/operations/{}",
            operation["id"].as_str().unwrap_or_default()
        )));
    }
    let mut page = sheet.page(texts, None).await?;
    page.context["preview"] = json!({"pieces": diff::pieces(operation["configChanges"].as_array().into_iter().flatten())});
    Ok(page.into())
}

impl Form {
    fn fields(&self) -> impl Iterator<Item = &'static Field> + use<> {
        self.fields.iter().copied().flatten()
    }
}

impl<'a> BoundForm<'a> {
    async fn find(visit: &'a Visit, name: &str) -> Result<Self> {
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
        let resource = Some(resources::get(visit, visit.query.get("id")).await?);
        let resource = resource.filter(|resource| form.kinds.contains(&resource.kind()));
        Ok(Self {
            form,
            visit,
            resource: Some(found(
                &form.kinds[0].noun(),
                visit.query.get("id"),
                resource,
            )?),
        })
    }

    /// `texts` gives what a field holds, and what it held when the form was opened.
    async fn send(
        &self,
        posted: &Params,
        texts: impl Fn(&Field) -> [String; 2],
        previewing: bool,
    ) -> Result<Value> {
        let mut body = json!({});
        let mut changed = Vec::new();
        for field in self.form.fields().filter(|field| field.applies(posted)) {
            let [text, was] = texts(field);
            // Sending only what was edited keeps someone else's change to another field.
            if self.form.action != Action::Update || text != was {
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
        self.visit
            .send(
                method,
                &format!("{address}?validateOnly={previewing}"),
                &body,
                posted.get("key"),
            )
            .await
    }

    async fn page(
        &self,
        texts: impl Fn(&Field) -> [String; 2],
        refusal: Option<&Refusal>,
    ) -> Result<Page> {
        let fields: Vec<_> = self.form.fields().collect();
        let mut beside = vec![Vec::new(); fields.len()];
        let mut apart = Vec::new();
        for fault in refusal.iter().flat_map(|refusal| &refusal.faults) {
            match fields
                .iter()
                .position(|field| field.answers_for(&fault.field))
            {
                Some(index) => beside[index].push(in_short(&fault.description)),
                None => apart.push(format!("{}: {}", fault.field, fault.description)),
            }
        }
        apart.extend(
            refusal
                .filter(|refusal| refusal.faults.is_empty())
                .map(|refusal| refusal.message.clone()),
        );
        let mut shown = Vec::new();
        for (field, errors) in fields.iter().zip(beside) {
            let [text, was] = texts(field);
            let choices = field
                .choices(self.visit, self.resource.as_ref(), &text)
                .await?;
            shown.push(json!({"field": field, "text": text, "was": was, "choices": choices, "errors": errors}));
        }
        let Form {
            title,
            about,
            action,
            ..
        } = self.form;
        Ok(Page::new(
            "form.html",
            json!({
                "title": title, "about": about, "danger": *action == Action::Delete, "updates": *action == Action::Update,
                "kind": self.resource.as_ref().map_or(self.form.kinds[0], Resource::kind),
                "resource": self.resource.as_ref().map(|resource| json!({"id": resource.id, "name": display_name(resource)})),
                "ticket": self.resource.as_ref().and_then(|resource| resource.spec.ticket()),
                "fields": shown, "refused": refusal.is_some(), "errors": apart,
                // A form that is sent twice orders once.
                "key": random_text(26),
            }),
        ))
    }
}
