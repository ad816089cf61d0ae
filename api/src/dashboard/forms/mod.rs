//! Offers, shows and submits forms. Each form makes one call to the REST API, and `catalog`
//! describes it as data. The API's faults appear beside their fields.

mod bound;
mod catalog;
mod field;
mod field_groups;
mod form;

use serde_json::{Value, json};
use trunkline_domain::{
    Reason,
    resource::{Kind, Resource, Status},
};
use trunkline_service::{
    Result,
    messages::{any_kind::show_any, collection::View},
};
use trunkline_wire::diff;

use super::{
    page::{Answer, Page},
    params::{Params, query},
    visit::Visit,
};
use bound::{BoundForm, FieldTexts};
use catalog::FORMS;
use field::Field;
use form::{Action, Form};

/// Returns the buttons for the forms that create a resource of this kind.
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

/// Returns the buttons for the forms that change a resource or create something on it.
/// `is_attached` says whether the resource is in a routing instance already.
pub fn to_act_on(
    visit: &Visit,
    resource: &Resource,
    status: Status,
    is_attached: bool,
) -> Vec<Value> {
    let offer = |form: &Form| {
        let parameter = match form.action {
            Action::Create if is_attached && form.kinds == [Kind::RoutingInstance] => return None,
            Action::Create => {
                form.fields()
                    .find(|field| field.refers_to(resource.kind()))?
                    .name
            }
            _ => form
                .kinds
                .contains(&resource.kind())
                .then_some("id")
                .filter(|_| (form.applies_to)(resource))?,
        };
        let query = query(&[(parameter, resource.id.as_str())]);
        let link = format!("/ui/forms/{}?{query}", form.name);
        Some(json!({"title": form.title, "link": link, "danger": form.action == Action::Delete}))
    };
    let allowed = |form: &&Form| {
        status == Status::Active && visit.caller().may(form.needs, resource.target())
    };
    FORMS.iter().filter(allowed).filter_map(offer).collect()
}

/// Shows a form. Its fields start with the resource's values for an update, and otherwise with
/// those in the query.
pub async fn open(visit: &Visit, name: &str) -> Result<Page> {
    let bound = BoundForm::find(visit, name).await?;
    let current = match &bound.resource {
        Some(resource) if bound.form.action == Action::Update => {
            let view = View {
                as_request: true,
                ..View::default()
            };
            show_any(&view, resource)?
        }
        _ => Value::Null,
    };
    let texts = |field: &Field| {
        let text = field
            .text_in(&current)
            .unwrap_or_else(|| visit.query.get(field.name).to_owned());
        FieldTexts {
            original: text.clone(),
            text,
        }
    };
    bound.page(texts, None).await
}

/// Sends a posted form to the API. An order leads to its operation's page, while a preview or a
/// refusal shows the form again.
pub async fn submit(visit: &Visit, name: &str, posted: &Params) -> Result<Answer> {
    let bound = BoundForm::find(visit, name).await?;
    let texts = |field: &Field| FieldTexts {
        text: field.text_posted(posted),
        original: posted.get(&format!("was:{}", field.name)).to_owned(),
    };
    let previewing = !posted.get("preview").is_empty();
    let operation = match bound.send(posted, texts, previewing).await {
        Ok(operation) => operation,
        Err(error) => {
            let refusal = error.into_refusal();
            let mut page = bound.page(texts, Some(&refusal)).await?.refused(&refusal);
            // The order may have been accepted although its reply was lost. Only the same
            // idempotency key keeps a second try from ordering twice.
            if refusal.reason == Reason::Unavailable {
                page.context["key"] = posted.get("key").into();
            }
            return Ok(page.into());
        }
    };
    if !previewing {
        let id = operation["id"].as_str().unwrap_or_default();
        return Ok(Answer::Redirect(format!("/ui/operations/{id}")));
    }
    let mut page = bound.page(texts, None).await?;
    let changes = operation["configChanges"].as_array().into_iter().flatten();
    page.context["preview"] = json!({"pieces": diff::pieces(changes)});
    Ok(page.into())
}
