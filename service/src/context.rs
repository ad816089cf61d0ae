//! Says who is calling. Every use case takes a context, and only authentication can make one.

use std::{ops::Deref, sync::Arc, time::Duration};

use trunkline_domain::{
    Reason, Refusal,
    access::{Caller, Grant, Permission, Role, Scope, Target},
    id::{Group, Subject},
    inventory::Inventory,
    resource::Resource,
};
use trunkline_entities::{Db, Store, accounts::Bearer, operations::idempotency};
use trunkline_workflows::{Workflows, engine::Engine, rollout::Rollout};

use crate::{Result, Service, limiter::Admission, request::read_timeout};

/// An authenticated caller, whose request the limiter has admitted.
#[derive(Clone)]
pub struct Context {
    pub(crate) service: Arc<Service>,
    pub(crate) caller: Caller,
    /// The caller's groups at the identity provider.
    pub(crate) groups: Vec<Group>,
    admission: Arc<Admission>,
    /// The request's `If-Match` header.
    pub(crate) if_match: Option<String>,
}

/// The context of a request that orders a change, and so starts an operation.
#[derive(Clone)]
pub struct OrderContext {
    pub context: Context,
    /// True if the order is to be checked and previewed, and not stored.
    pub validate_only: bool,
    /// The parameters `whenBusy` and `timeout`, as they were sent.
    pub when_busy: String,
    pub timeout: String,
    /// The caller's idempotency key, as it was sent.
    pub idempotency_key: Option<Vec<u8>>,
    /// The method and the path. They are part of the request's digest, so that reusing an
    /// idempotency key for another route is noticed.
    pub route: String,
}

impl Context {
    /// Makes the context for a token's request, once the limiter has given that request its turn.
    pub(crate) async fn admit(service: &Arc<Service>, bearer: Bearer) -> Result<Self> {
        let admission = service
            .limiter
            .admit(&bearer.allowance, &bearer.caller)
            .await?;
        Ok(Self {
            service: service.clone(),
            caller: bearer.caller,
            groups: bearer.groups,
            admission: Arc::new(admission),
            if_match: None,
        })
    }

    /// Makes the context in which the server carries on what an admin of the installation has begun.
    pub(crate) fn on_behalf_of_admin(service: &Arc<Service>, subject: Subject) -> Self {
        let grants = vec![Grant {
            role: Role::Admin,
            scope: Scope::Installation,
        }];
        Self {
            service: service.clone(),
            caller: Caller { subject, grants },
            groups: Vec::new(),
            admission: Arc::default(),
            if_match: None,
        }
    }

    /// Makes a change depend on its target's having one of these entity tags.
    pub fn with_if_match(self, if_match: Option<String>) -> Self {
        Self { if_match, ..self }
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Requires a permission on the whole installation.
    pub fn require(&self, permission: Permission) -> Result<()> {
        Ok(self.caller.require(permission, Target::Installation)?)
    }

    /// Says whether the caller has a permission on the whole installation.
    pub fn may(&self, permission: Permission) -> bool {
        self.caller.may(permission, Target::Installation)
    }

    pub(crate) fn may_view(&self, resource: &Resource) -> bool {
        self.caller.may(Permission::View, resource.target())
    }

    /// Lets the token's next request begin. A request calls this before a long wait.
    pub(crate) fn release_turn(&self) {
        self.admission.release_turn();
    }

    pub(crate) fn workflows(&self) -> &Workflows {
        &self.service.workflows
    }

    pub(crate) fn rollout(&self) -> &Rollout {
        &self.workflows().rollout
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.workflows().engine
    }

    pub(crate) fn store(&self) -> &Store {
        self.service.store()
    }

    /// Returns the inventory, or `None` until one is stored.
    pub(crate) async fn inventory(&self) -> Result<Option<Arc<Inventory>>> {
        Ok(self.store().inventory(self.db()).await?)
    }

    /// Returns the inventory, and refuses the request if none is stored.
    pub(crate) async fn require_inventory(&self) -> Result<Arc<Inventory>> {
        Ok(self.store().require_inventory(self.db()).await?)
    }

    pub(crate) fn db(&self) -> &(impl Db + use<>) {
        self.store().db()
    }
}

impl OrderContext {
    /// How long the order may wait for a resource that an operation holds.
    pub(crate) fn patience(&self) -> Result<Duration> {
        let timeout = read_timeout(&self.timeout, Duration::from_secs(60))?;
        match self.when_busy.to_lowercase().as_str() {
            "wait" => Ok(timeout),
            "" | "refuse" => Ok(Duration::ZERO),
            _ => {
                Err(Refusal::field("whenBusy", Reason::InvalidValue, "Use wait or refuse.").into())
            }
        }
    }

    /// Checks the caller's idempotency key, if it sent one, and ties it to a digest of this
    /// request.
    pub(crate) fn idempotency_key(&self, body: &[u8]) -> Result<Option<idempotency::Key>> {
        let Some(key) = &self.idempotency_key else {
            return Ok(None);
        };
        if !(1..=255).contains(&key.len()) || !key.iter().all(|byte| (b' '..=b'~').contains(byte)) {
            let description = "Use 1 to 255 printable ASCII characters, such as a UUID.";
            return Err(
                Refusal::field("Idempotency-Key", Reason::InvalidValue, description).into(),
            );
        }
        let request = self
            .store()
            .cipher()
            .digest(&[self.route.as_bytes(), b"\n", body].concat());
        Ok(Some(idempotency::Key {
            subject: self.caller.subject.clone(),
            key: String::from_utf8_lossy(key).into_owned(),
            request,
        }))
    }
}

impl From<Context> for OrderContext {
    fn from(context: Context) -> Self {
        Self {
            context,
            validate_only: false,
            when_busy: String::new(),
            timeout: String::new(),
            idempotency_key: None,
            route: String::new(),
        }
    }
}

impl Deref for OrderContext {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
