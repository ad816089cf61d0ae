//! Binds a form to a visitor and a resource, and then fills it, renders it or sends it to the API.
//!
//! A form's whole state is the `Params` that a browser posts. Besides the fields, that has what each
//! field held at first, the resource's entity tag as `etag`, and an idempotency key as `key`.

use poem::http::Method;
use serde_json::{Value, json};
use trunkline_domain::{
    Fault, Reason, Refusal, access::Target, cut_notice, id::random_text, resource::Resource,
};
use trunkline_service::{
    Result,
    accounts::{folders, organizations},
    etag,
    messages::{any_kind::show_any, collection::View},
    overview::{
        customers,
        named::{NamedResource, Names},
        resources,
    },
    request::or_not_found,
};
use trunkline_wire::resource::collection;

use super::{
    all_forms,
    field::{Field, Input},
    form::{Action, DirectCall, Form},
    wording::in_form_words,
};
use crate::dashboard::{
    page::Page,
    params::{Params, query},
    visit::{Guards, Visit, route},
};

/// A form for one visitor, and for the resource that it changes, if it changes one.
pub struct BoundForm<'a> {
    pub form: &'static Form,
    visit: &'a Visit,
    resource: Option<Resource>,
}

impl<'a> BoundForm<'a> {
    /// Refuses a visitor whose order the API would refuse for want of a role.
    pub async fn find(visit: &'a Visit, name: &str) -> Result<Self> {
        let form = all_forms()
            .find(|form| form.name == name)
            .ok_or_else(|| visit.no_such_page())?;
        let caller = visit.caller();
        let resource = if matches!(form.action, Action::Create | Action::Direct(_)) {
            if !caller.may_somewhere(form.needs) {
                caller.require(form.needs, Target::Installation)?;
            }
            None
        } else {
            let id = visit.query.get("id");
            let resource = Some(resources::get(visit, id).await?)
                .filter(|resource| form.kinds.contains(&resource.kind()));
            let resource = or_not_found(&form.kinds[0].noun(), id, resource)?;
            caller.require(form.needs, resource.target())?;
            Some(resource)
        };
        Ok(Self {
            form,
            visit,
            resource,
        })
    }

    /// Returns the state of a form that is opened now. Its fields have the current values if it
    /// edits, and otherwise those in its address.
    pub async fn fresh_state(&self) -> Result<Params> {
        let current = self.current_message().await?;
        let mut state = Params::default();
        for field in self.form.fields() {
            let in_address = || self.visit.query.get(field.name).to_owned();
            let text = field.text_in(&current).unwrap_or_else(in_address);
            state.set(&field.original_name(), &text);
            state.set(field.name, text);
        }
        if let Some(resource) = &self.resource {
            state.set("etag", etag::of(self.visit, resource)?);
        }
        Ok(state)
    }

    /// Moves a stale form onto the resource as it is now, and keeps the visitor's edits. Returns
    /// the new state, and a refusal that says what someone else has changed.
    pub async fn rebase(&self, stale: &Params) -> Result<(Params, Refusal)> {
        let mut state = self.fresh_state().await?;
        let mut refusal = Refusal::new(
            Reason::StaleWrite,
            "Someone has changed this since you opened the form, so yours was not sent. Check the form, and send it again.",
        );
        for field in self.form.fields() {
            let current = field.text_posted(&state);
            let is_edited = !self.form.edits() || field.is_edited(stale);
            if is_edited {
                state.set(field.name, field.text_posted(stale));
            }
            if !self.form.edits() || current == stale.get(&field.original_name()) {
                continue;
            }
            let description = if is_edited {
                let theirs = match current.as_str() {
                    "" => "nothing".to_owned(),
                    text => text.replace('\n', ", "),
                };
                format!(
                    "Someone else has changed this to {theirs}. Sending the form replaces that."
                )
            } else {
                "Someone else has changed this. It now shows their value.".to_owned()
            };
            let faulted = Refusal::field(field.name, Reason::StaleWrite, description);
            refusal.faults.extend(faulted.faults);
        }
        Ok((state, refusal))
    }

    /// Calls the API with the form's fields, and returns its reply.
    pub async fn send(&self, state: &Params, previewing: bool) -> Result<Value> {
        let mut body = json!({});
        let mut sent = Vec::new();
        for field in self.form.fields().filter(|field| field.applies(state)) {
            if !self.form.edits() || field.is_edited(state) {
                field.write(&field.text_posted(state), &mut body);
                sent.push(field.name);
            }
        }
        if self.form.edits() && sent.is_empty() {
            // A step of adding a customer may be passed as it is.
            if self.step().is_some() && matches!(self.form.action, Action::Direct(_)) {
                return Ok(Value::Null);
            }
            let message = "Nothing is changed yet. Edit a field first.";
            return Err(Refusal::new(Reason::InvalidValue, message).into());
        }
        let order_address = |verb: &str| {
            let in_collection = || collection(self.form.kinds[0]).to_owned();
            let address = self.resource.as_ref().map_or_else(in_collection, route);
            format!("{address}{verb}?validateOnly={previewing}")
        };
        let (method, mut address) = match self.form.action {
            Action::Create => (Method::POST, order_address("")),
            Action::Delete => (Method::DELETE, order_address("")),
            Action::Verb(verb) => (Method::POST, order_address(&format!(":{verb}"))),
            Action::Update => {
                body["updateMask"] = sent.join(",").into();
                (Method::PATCH, order_address(""))
            }
            Action::Direct(_) if previewing => return Err(self.visit.no_such_page()),
            Action::Direct(call) => {
                self.check_direct_call(call, state).await?;
                (call.method.clone(), self.fill_in(call.route, &Value::Null)?)
            }
        };
        if let Some(document) = self.form.fields().find(|it| it.input == Input::Document) {
            body = document.text_posted(state).into();
            let flags = self.form.fields().filter(|it| it.input == Input::Flag);
            let flags = Vec::from_iter(flags.map(|it| (it.name, state.term(it.name).is_some())));
            address = format!("{address}?{}", query(&flags));
        }
        let guards = Guards {
            idempotency_key: state.get("key"),
            if_match: state.get("etag"),
        };
        self.visit.send(method, &address, &body, guards).await
    }

    /// Renders the form, with each of a refusal's faults beside its field.
    pub async fn page(&self, state: &Params, refusal: Option<&Refusal>) -> Result<Page> {
        let form = self.form;
        let faults = refusal.map_or(&[][..], |refusal| &refusal.faults);
        let messages = faults.iter().map(|fault| &fault.description);
        let messages: Vec<_> = messages.chain(refusal.map(|it| &it.message)).collect();
        let names = Names::in_messages(self.visit, messages).await?;
        let reword = |message: &str| names.insert_into(&in_form_words(message, form));

        let field_of = |fault: &Fault| {
            let mut shown = form.fields().filter(|field| field.input != Input::Hidden);
            shown.find(|field| field.shows_fault_of(&fault.field))
        };
        let errors_of = |field: Option<&Field>| -> Vec<_> {
            let is_its_own = |fault: &&Fault| {
                field_of(fault).map(|own| own.name) == field.map(|field| field.name)
            };
            let own = faults.iter().filter(is_its_own);
            let place = |fault: &Fault| {
                fault
                    .line
                    .map(|line| format!("Line {line}: "))
                    .unwrap_or_default()
            };
            own.map(|fault| place(fault) + &reword(&fault.description))
                .collect()
        };
        let mut form_errors = errors_of(None);
        form_errors.extend(cut_notice(faults));
        // Any other refusal's message only repeats its faults and that notice.
        let own_message = refusal.filter(|it| faults.is_empty() || it.reason == Reason::StaleWrite);
        form_errors.extend(own_message.map(|refusal| reword(&refusal.message)));

        let resource = self.resource.as_ref();
        let mut fields = Vec::new();
        for field in form.fields() {
            let text = field.text_posted(state);
            let choices = field.choices(self.visit, resource, &text).await?;
            fields.push(json!({
                "field": field,
                "text": text,
                "was": state.get(&field.original_name()),
                "is_cut": field.has_more_than(&choices),
                "choices": choices,
                "errors": errors_of(Some(field)),
                "retype": state.get("retype") == field.name,
            }));
        }
        let context = json!({
            "title": form.title,
            "about": form.description,
            "danger": form.deletes(),
            "updates": form.edits(),
            "kind": resource.map(Resource::kind).or(form.kinds.first().copied()),
            "resource": resource.map(NamedResource::from),
            "owner": self.owner().await?,
            "ticket": resource.and_then(|resource| resource.spec.ticket()),
            "suspension": resource.and_then(|resource| resource.spec.trunk()?.suspension.as_ref()),
            "address": self.visit.address(),
            "back": self.back()?,
            "step": self.step(),
            "fields": fields,
            "refused": refusal.is_some(),
            "errors": form_errors,
            "etag": state.get("etag"),
            // This idempotency key makes a form that is sent twice order only once.
            "key": random_text(26),
        });
        Ok(Page::new("form.html", context))
    }

    /// Returns the form's number among the steps of adding a customer, while it is one of them.
    pub fn step(&self) -> Option<u8> {
        self.visit.query.get("step").parse().ok()
    }

    /// Returns the address of the page from which the form is opened.
    pub fn back(&self) -> Result<String> {
        Ok(match (self.form.action, &self.resource) {
            (Action::Direct(call), _) => self.fill_in(call.back, &Value::Null)?,
            (_, Some(resource)) => format!("/ui/resources/{}", resource.id),
            (_, None) => format!("/ui/resources?kind={}", self.form.kinds[0]),
        })
    }

    /// Replaces the placeholders in one of a direct call's addresses.
    pub fn fill_in(&self, template: &str, reply: &Value) -> Result<String> {
        let mut address = String::new();
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('{') {
            let (name, after) = after.split_once('}').unwrap_or((after, ""));
            let value = match name.strip_prefix("reply.") {
                Some(field) => reply[field].as_str(),
                None => self.visit.query.term(name),
            };
            let value = value.ok_or_else(|| self.visit.no_such_page())?;
            address += before;
            address += query(&[("", value)]).trim_start_matches('=');
            rest = after;
        }
        Ok(address + rest)
    }

    /// Makes the checks that the API does not make for a direct call.
    async fn check_direct_call(&self, call: &DirectCall, state: &Params) -> Result<()> {
        if let Some(allowed) = call.subjects {
            let organization = self.visit.query.get("organizationId");
            let subject = state.get("subject").trim();
            customers::require_own_subject(self.visit, organization, subject, allowed).await?;
        }
        if !self.form.edits() {
            return Ok(());
        }
        // Accounts have no entity tags, so the edited fields are compared with what they held.
        let current = self.fresh_state().await?;
        let is_stale = self.form.fields().any(|field| {
            field.is_edited(state) && current.get(field.name) != state.get(&field.original_name())
        });
        if is_stale {
            return Err(Refusal::new(Reason::StaleWrite, "The form is out of date.").into());
        }
        Ok(())
    }

    /// Returns the API's message of what the form edits, or null if it edits nothing.
    async fn current_message(&self) -> Result<Value> {
        match (self.form.action, &self.resource) {
            (Action::Update, Some(resource)) => {
                let view = View {
                    as_request: true,
                    ..View::default()
                };
                show_any(&view, resource)
            }
            (Action::Direct(call), _) if self.form.edits() => {
                let address = self.fill_in(call.route, &Value::Null)?;
                let read = self
                    .visit
                    .send(Method::GET, &address, &Value::Null, Guards::default());
                read.await
            }
            _ => Ok(Value::Null),
        }
    }

    /// Returns the name of the customer, the folder or the device that a direct call is about.
    async fn owner(&self) -> Result<Option<String>> {
        let query = &self.visit.query;
        Ok(match (self.form.action, query.term("organizationId")) {
            (Action::Direct(call), Some(id)) => {
                let mut name = organizations::get(self.visit, id).await?.message.name;
                if call.route.ends_with("/folders/{id}") {
                    let folder = folders::get(self.visit, query.get("id")).await?;
                    name = format!("{name}/{}", folder.message.name);
                }
                Some(
                    query
                        .term("month")
                        .map_or(name.clone(), |month| format!("{name}, {month}")),
                )
            }
            (Action::Direct(_), None) => query
                .term("device")
                .or(query.term("month"))
                .map(str::to_owned),
            _ => None,
        })
    }
}
