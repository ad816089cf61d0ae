//! Answers Terraform's calls, by passing each to the type of resource or data source that it names.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::OnceLock,
};

use tokio_util::sync::CancellationToken;

use crate::{
    api::Api,
    data_sources::{self, DataSource},
    diagnostic::{Diagnostic, Result},
    ledger::{Claim, Ledger},
    planning::{self, Plan, Predecessor},
    resources::{self, Change, ResourceType},
    state,
    value::Value,
};

pub struct Provider {
    pub resources: BTreeMap<&'static str, Box<dyn ResourceType>>,
    pub data_sources: BTreeMap<&'static str, DataSource>,
    /// It is cancelled when the user interrupts Terraform.
    pub interrupted: CancellationToken,
    api: OnceLock<Api>,
    ledger: Ledger,
}

impl Provider {
    pub fn new() -> Self {
        Self {
            resources: resources::all(),
            data_sources: data_sources::all(),
            interrupted: CancellationToken::new(),
            api: OnceLock::new(),
            ledger: Ledger::default(),
        }
    }

    /// Settings may depend on other resources. Terraform then plans without the API, and calls
    /// again during the apply.
    pub async fn configure(&self, settings: &Value) -> Result<()> {
        if settings.is_known() {
            let api = Api::connect(settings).await?;
            self.api.get_or_init(|| api);
        }
        Ok(())
    }

    pub fn validate(&self, type_name: &str, config: &Value) -> Result<Vec<Diagnostic>> {
        Ok(self.resource(type_name)?.validate(config))
    }

    /// Returns the resource's present state, which is null if it is gone.
    pub async fn read(&self, type_name: &str, prior: &Value) -> Result<Value> {
        let state = self.resource(type_name)?.read(self.api()?, prior).await?;
        // An apply that fails after a takeover leaves the old object in the state too. Destroying
        // that one would delete the resource that the new one stands for.
        if let Some(id) = state["id"].as_text()
            && !self.ledger.claim(type_name, Claim::Id(id.to_owned()))
        {
            let detail = format!(
                "Destroying either would delete {id}. Remove each address that has this id with \
                 `terraform state rm`, which deletes nothing, and then import it once."
            );
            return Err(Diagnostic::error("The state has one resource twice", detail).into());
        }
        Ok(state)
    }

    pub async fn import(&self, type_name: &str, id: &str) -> Result<Value> {
        let resource = self.resource(type_name)?;
        let api = self.api()?;
        let message = resource.identify(api, id.trim()).await?;
        Ok(state::refresh(resource.schema(), &Value::Null, &message))
    }

    /// There is a `predecessor` if this call plans the new half of a replacement.
    pub async fn plan(
        &self,
        type_name: &str,
        prior: &Value,
        config: &Value,
        predecessor: Option<Predecessor>,
    ) -> Result<Plan> {
        let resource = self.resource(type_name)?;
        let mut plan = planning::plan(resource, self.api.get(), prior, config, predecessor).await;
        let claim = |claim| self.ledger.claim(type_name, claim);
        let identity = resource.identity(config);
        if let Some(identity) = identity.as_ref().filter(|_| predecessor.is_none())
            && !claim(Claim::Identity(identity.clone()))
        {
            let detail = format!(
                "Another {type_name} in this configuration is also {identity}. Make them differ, or remove one."
            );
            plan.diagnostics
                .push(Diagnostic::error("Two resources are the same", detail));
            return Ok(plan);
        }
        let handovers = if prior.is_null() {
            BTreeSet::from_iter(identity)
        } else if config.is_null() || !plan.replacing.is_empty() {
            BTreeSet::new()
        } else {
            &resource.identities(prior) - &resource.identities(&plan.state)
        };
        for identity in handovers {
            if !claim(Claim::Handover(identity.clone())) {
                let detail = format!(
                    "One {type_name} stops being {identity}, and a new one takes its place. \
                     Apply the first change alone, and then add the new resource."
                );
                plan.diagnostics
                    .push(Diagnostic::error("The name is not free yet", detail));
            }
        }
        Ok(plan)
    }

    /// Returns the new state, with any warnings.
    pub async fn apply(
        &self,
        type_name: &str,
        change: Change<'_>,
    ) -> Result<(Value, Vec<Diagnostic>)> {
        let resource = self.resource(type_name)?;
        let api = self.api()?;
        let work = async {
            if change.planned.is_null() {
                let warnings = self.delete(resource, api, change.prior).await?;
                return Ok((Value::Null, warnings));
            }
            let message = if change.prior.is_null() {
                resource.create(api, &self.ledger, change).await?
            } else {
                resource.update(api, change).await?
            };
            Result::Ok((
                state::complete(resource.schema(), change.planned, &message),
                Vec::new(),
            ))
        };
        let summary = tokio::select! {
            result = work => {
                return result.map_err(|errors| planning::as_configured(change.config, errors));
            }
            () = self.interrupted.cancelled() => "Interrupted".to_owned(),
            () = tokio::time::sleep(api.timeout) => {
                format!("Not done after {}", humantime::format_duration(api.timeout))
            }
        };
        let detail = "An order that Trunkline has accepted goes on. `trunkline operation list` shows it, \
                      and `trunkline operation steps` says what it waits for. Apply again to resume.";
        Err(Diagnostic::error(&summary, detail).into())
    }

    pub async fn read_data(&self, type_name: &str, config: &Value) -> Result<Value> {
        let source = self
            .data_sources
            .get(type_name)
            .ok_or_else(|| unknown_type(type_name))?;
        source.read(self.api()?, config).await
    }

    async fn delete(
        &self,
        resource: &dyn ResourceType,
        api: &Api,
        prior: &Value,
    ) -> Result<Vec<Diagnostic>> {
        let id = prior["id"].text();
        let entry = self.ledger.lock(id).await;
        if entry.is_created {
            let detail = format!(
                "An identical resource of this apply has taken {id} over, so it stays as it is."
            );
            return Ok(Diagnostic::warning("Not deleted", detail).into());
        }
        resource.delete(api, prior).await?;
        Ok(Vec::new())
    }

    fn resource(&self, type_name: &str) -> Result<&dyn ResourceType> {
        let resource = self
            .resources
            .get(type_name)
            .ok_or_else(|| unknown_type(type_name))?;
        Ok(resource.as_ref())
    }

    fn api(&self) -> Result<&Api> {
        let detail = "They depend on a resource that does not exist yet. Apply that one first, with -target.";
        let unknown = || Diagnostic::error("The provider's settings are unknown", detail).into();
        self.api.get().ok_or_else(unknown)
    }
}

fn unknown_type(type_name: &str) -> Diagnostic {
    Diagnostic::error("Unknown type", format!("This provider has no {type_name}."))
}
