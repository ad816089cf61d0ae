//! Offers, shows and submits forms. Each form makes one call to the REST API, and one of the
//! `*_forms` modules describes it as data. Whatever goes wrong, the form comes back filled in.

mod bound;
mod direct_forms;
mod field;
mod field_groups;
mod form;
mod partner_forms;
mod price_forms;
mod resource_forms;
mod subscription_forms;
mod wording;

use serde_json::{Value, json};
use trunkline_domain::{
    Reason, Refusal,
    resource::{Kind, Resource, Status},
};
use trunkline_service::{Error, Result, overview::submitted_forms};
use trunkline_wire::diff;

use super::{
    page::{Answer, Page},
    params::{Params, query},
    visit::Visit,
};
use bound::BoundForm;
pub use direct_forms::QUOTAS;
use field::Input;
use form::{Action, DirectCall, Form};
use resource_forms::FORMS;

/// The parameter of a form's address that names the failed operation to take its fields from.
const AGAIN: &str = "again";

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

/// Returns the address that reopens the form behind the visitor's own failed operation.
pub async fn to_send_again(visit: &Visit, operation: &str) -> Result<Option<String>> {
    let form = submitted_forms::of_failed_operation(visit, operation).await?;
    Ok(form.map(|form| {
        let separator = if form.address.contains('?') { '&' } else { '?' };
        format!("{}{separator}{AGAIN}={operation}", form.address)
    }))
}

/// Shows a new form, or the one behind a failed operation.
pub async fn open(visit: &Visit, name: &str) -> Result<Page> {
    let bound = BoundForm::find(visit, name).await?;
    if let Some(operation) = visit.query.term(AGAIN)
        && let Some(failed) = submitted_forms::of_failed_operation(visit, operation).await?
    {
        let state = Params::parse(failed.fields.as_bytes());
        let refusal = Refusal::new(Reason::InvalidValue, failed.error);
        return bound.page(&state, Some(&refusal)).await;
    }
    bound.page(&bound.fresh_state().await?, None).await
}

/// Shows a form as it was posted after its session had ended.
pub async fn restore(visit: &Visit, name: &str, state: Params) -> Result<Page> {
    let mut page = BoundForm::find(visit, name)
        .await?
        .page(&state, None)
        .await?;
    page.context["restored"] = true.into();
    Ok(page)
}

/// Shows a posted form again, with the error that kept it from being sent.
pub async fn refuse(visit: &Visit, name: &str, posted: &Params, error: Error) -> Result<Page> {
    show_refusal(&BoundForm::find(visit, name).await?, posted, error).await
}

/// Sends a posted form to the API. An order leads to its operation's page, while a preview or a
/// refusal shows the form again.
pub async fn submit(visit: &Visit, name: &str, posted: &Params) -> Result<Answer> {
    let bound = BoundForm::find(visit, name).await?;
    let previewing = !posted.get("preview").is_empty();
    let reply = match bound.send(posted, previewing).await {
        Ok(reply) => reply,
        Err(error) => return show_refusal(&bound, posted, error).await.map(Answer::Page),
    };
    if let Action::Direct(call) = bound.form.action {
        return after_direct_call(&bound, call, &reply);
    }
    if previewing {
        let mut page = bound.page(posted, None).await?;
        let changes = reply["configChanges"].as_array().into_iter().flatten();
        page.context["preview"] = json!({"pieces": diff::pieces(changes), "cost": reply["cost"]});
        return Ok(page.into());
    }
    let operation = reply["id"].as_str().unwrap_or_default();
    // The order stands even if its form cannot be kept, and the visitor must learn that.
    if let Err(error) = keep(visit, bound.form, posted, operation).await {
        tracing::warn!(?error, operation, "cannot keep a submitted form");
    }
    Ok(Answer::Redirect(format!("/ui/operations/{operation}")))
}

fn all_forms() -> impl Iterator<Item = &'static Form> {
    [
        FORMS,
        direct_forms::FORMS,
        partner_forms::FORMS,
        price_forms::FORMS,
        subscription_forms::FORMS,
    ]
    .into_iter()
    .flatten()
}

async fn show_refusal(bound: &BoundForm<'_>, posted: &Params, error: Error) -> Result<Page> {
    let refusal = error.into_refusal();
    if refusal.reason == Reason::StaleWrite {
        let (state, refusal) = bound.rebase(posted).await?;
        return Ok(bound.page(&state, Some(&refusal)).await?.refused(&refusal));
    }
    let mut page = bound.page(posted, Some(&refusal)).await?.refused(&refusal);
    // The order may have been accepted although its reply was lost. Only the same idempotency key
    // keeps a second try from ordering twice.
    if refusal.reason == Reason::Unavailable {
        page.context["key"] = posted.get("key").into();
    }
    Ok(page)
}

fn after_direct_call(bound: &BoundForm, call: &DirectCall, reply: &Value) -> Result<Answer> {
    if reply.get("secret").is_some() {
        let context = json!({"token": reply, "back": bound.back()?, "step": bound.step()});
        return Ok(Page::new("token.html", context).into());
    }
    let next_step = call.next_step.filter(|_| bound.step().is_some());
    let next = next_step.or(call.next).unwrap_or(call.back);
    Ok(Answer::Redirect(bound.fill_in(next, reply)?))
}

/// Stores a form beside its operation. A BGP key is left out, and must be typed again.
async fn keep(visit: &Visit, form: &Form, posted: &Params, operation: &str) -> Result<()> {
    let mut state = posted.clone();
    state.remove("csrf");
    for field in form.fields().filter(|field| field.input == Input::Secret) {
        if field.is_edited(posted) && !field.text_posted(posted).is_empty() {
            state.remove(field.name);
            state.set("retype", field.name);
        }
    }
    let address = match visit.query.term("id") {
        Some(id) => format!("{}?{}", visit.path, query(&[("id", id)])),
        None => visit.path.clone(),
    };
    submitted_forms::store(visit, operation, address, state.encode()).await
}
