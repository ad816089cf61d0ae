//! The builder in which workflows are written, and the registry that holds them.
//!
//! Operations store their step names and their workflow's version. So never change a released
//! workflow: register a new version beside it.

use std::collections::{BTreeMap, HashMap};

use futures::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use trunkline_entities::{Error, Result, operations::Operation};

use super::{
    Batch, Direction, Step,
    action::{Action, BoxedAction},
};

/// The data that a workflow's steps share. The engine stores it with each commit.
pub trait State: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<S: Serialize + DeserializeOwned + Send + Sync + 'static> State for S {}

/// The version of a workflow's definition. It is unrelated to a cluster's config versions.
pub struct Version(pub i32);

/// A workflow's steps with their code. `S` is the state that the steps share.
pub struct Workflow<S> {
    plan: Plan,
    actions: HashMap<(Direction, String), BoxedAction<S>>,
    is_past_point_of_no_return: bool,
}

/// The names and the order of a workflow's steps, without their code.
#[derive(Clone, Debug)]
pub struct Plan {
    pub name: &'static str,
    pub version: i32,
    pub forward: Vec<ForwardStep>,
    /// The rollback steps, in the order in which they run. A rollback starts somewhere in this list
    /// and runs to its end.
    pub backward: Vec<String>,
    /// Whether several operations may go forward in one transaction.
    pub runs_in_batches: bool,
}

#[derive(Clone, Debug)]
pub struct ForwardStep {
    pub name: String,
    /// How many steps at the end of `Plan::backward` undo everything before this step. It is `None`
    /// after the point of no return.
    pub rollback: Option<usize>,
}

/// Every workflow that this release can run.
#[derive(Default)]
pub struct Registry(BTreeMap<(&'static str, i32), Box<dyn Definition>>);

/// A `Workflow` with its state's type erased, so that one registry can hold them all.
pub(super) trait Definition: Send + Sync {
    fn plan(&self) -> &Plan;
    fn resume(&self, operations: &[Operation]) -> Result<Box<dyn Run + '_>>;
}

/// A workflow together with the states of a batch's operations.
pub(super) trait Run: Send + Sync {
    /// Runs a step for those that are not parked. `steps` has an entry for each operation.
    fn step<'a>(
        &'a mut self,
        name: &str,
        steps: &'a mut [Step],
    ) -> Result<BoxFuture<'a, Result<()>>>;
    fn states(&self) -> Result<Vec<Value>>;
}

impl<S: State> Workflow<S> {
    /// Starts a workflow that has no steps yet. `restore` is the last step of every rollback, and
    /// undoes what was done when the operation was accepted.
    pub fn new<Kind>(
        name: &'static str,
        Version(version): Version,
        restore: impl Action<S, Kind>,
    ) -> Self {
        let plan = Plan {
            name,
            version,
            forward: Vec::new(),
            backward: Vec::new(),
            runs_in_batches: false,
        };
        Self {
            plan,
            actions: HashMap::new(),
            is_past_point_of_no_return: false,
        }
        .undone_by("restore", restore)
    }

    /// Adds a step that has nothing to undo.
    pub fn step<Kind>(mut self, name: &str, action: impl Action<S, Kind>) -> Self {
        let rollback = (!self.is_past_point_of_no_return).then_some(self.plan.backward.len());
        self.plan.forward.push(ForwardStep {
            name: name.to_owned(),
            rollback,
        });
        self.with_action(Direction::Forward, name, action)
    }

    /// Adds a step, and the `undo` that runs if the operation rolls back after that step.
    pub fn undoable<Kind, UndoKind>(
        self,
        name: &str,
        action: impl Action<S, Kind>,
        undo: impl Action<S, UndoKind>,
    ) -> Self {
        self.step(name, action)
            .undone_by(&format!("undo_{name}"), undo)
    }

    /// Adds a rollback step, which runs if any later step is refused or cancelled. Rollback steps
    /// run in the reverse of the order in which they were added.
    pub fn undone_by<Kind>(mut self, name: &str, action: impl Action<S, Kind>) -> Self {
        self.plan.backward.insert(0, name.to_owned());
        self.with_action(Direction::Backward, name, action)
    }

    /// Marks the end of what can be rolled back. Later steps cannot be cancelled, and the engine
    /// retries them whatever their error.
    pub fn point_of_no_return(mut self) -> Self {
        self.is_past_point_of_no_return = true;
        self
    }

    /// Lets operations that are due together share a transaction. Each forward step that locks
    /// rows which operations share, such as quotas and clusters, must then be written for a batch,
    /// so that it locks them in the order of their keys.
    pub fn in_batches(mut self) -> Self {
        self.plan.runs_in_batches = true;
        self
    }

    fn with_action<Kind>(
        mut self,
        direction: Direction,
        name: &str,
        action: impl Action<S, Kind>,
    ) -> Self {
        let earlier = self
            .actions
            .insert((direction, name.to_owned()), action.boxed());
        assert!(
            earlier.is_none(),
            "{} has two steps named {name}",
            self.plan.name
        );
        self
    }
}

impl Plan {
    /// Returns the steps from `name` to the end, or nothing if this workflow has no such step.
    pub fn steps_from(&self, direction: Direction, name: &str) -> Vec<&str> {
        let names: Vec<_> = match direction {
            Direction::Forward => self.forward.iter().map(|step| step.name.as_str()).collect(),
            Direction::Backward => self.backward.iter().map(String::as_str).collect(),
        };
        names.into_iter().skip_while(|step| *step != name).collect()
    }

    /// Returns the first rollback step for an operation that is refused or cancelled at the step
    /// `name`. Returns `None` if that step is unknown or past the point of no return.
    pub fn rollback_from(&self, name: &str) -> Option<&str> {
        let length = self
            .forward
            .iter()
            .find(|step| step.name == name)?
            .rollback?;
        Some(&self.backward[self.backward.len() - length])
    }
}

impl Registry {
    pub fn with<S: State>(mut self, workflow: Workflow<S>) -> Self {
        let key = (workflow.plan.name, workflow.plan.version);
        assert!(
            self.0.insert(key, Box::new(workflow)).is_none(),
            "{key:?} is registered twice"
        );
        self
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.0.values().map(|definition| definition.plan())
    }

    /// Returns the plan of the workflow's newest version, which new operations use.
    pub fn newest(&self, name: &str) -> Result<&Plan> {
        self.plans()
            .filter(|plan| plan.name == name)
            .last()
            .ok_or_else(|| Error::internal(format!("there is no workflow {name}")))
    }

    pub fn plan(&self, name: &str, version: i32) -> Result<&Plan> {
        Ok(self.get(name, version)?.plan())
    }

    pub(super) fn get(&self, name: &str, version: i32) -> Result<&dyn Definition> {
        let definition = self
            .0
            .iter()
            .find(|(key, _)| **key == (name, version))
            .map(|(_, definition)| definition.as_ref());
        definition.ok_or_else(|| {
            Error::internal(format!(
                "this release does not know version {version} of workflow {name}"
            ))
        })
    }
}

impl<S: State> Definition for Workflow<S> {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn resume(&self, operations: &[Operation]) -> Result<Box<dyn Run + '_>> {
        let states = operations.iter().map(|it| S::deserialize(&it.state));
        Ok(Box::new((self, states.collect::<Result<Vec<_>, _>>()?)))
    }
}

impl<S: State> Run for (&Workflow<S>, Vec<S>) {
    fn step<'a>(
        &'a mut self,
        name: &str,
        steps: &'a mut [Step],
    ) -> Result<BoxFuture<'a, Result<()>>> {
        let (workflow, states) = self;
        let action = workflow.actions.get(&(steps[0].direction, name.to_owned()));
        let action = action
            .ok_or_else(|| Error::internal(format!("{} has no step {name}", workflow.plan.name)))?;
        let tx = steps[0].tx.share();
        let store = steps[0].store.clone();
        let members = steps.iter_mut().zip(states);
        let members = members.filter(|(step, _)| !step.is_parked()).collect();
        Ok(action(Batch { tx, store, members }))
    }

    fn states(&self) -> Result<Vec<Value>> {
        let states = self.1.iter().map(serde_json::to_value);
        Ok(states.collect::<Result<_, _>>()?)
    }
}
