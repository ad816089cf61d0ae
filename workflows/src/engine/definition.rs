//! How a workflow is written down. Step names and workflow versions are stored, so a released one never changes:
//! register a new version beside it.

use std::collections::{BTreeMap, HashMap};

use futures::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use trunkline_entities::{Error, Result};

use super::Step;

/// What a workflow's steps share. It is stored with each commit.
pub trait State: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<S: Serialize + DeserializeOwned + Send + Sync + 'static> State for S {}

/// An `async fn(&mut Step, &mut S) -> Result<()>`. A refusal is final; any other error is retried.
pub trait Action<'a, S: 'a>:
    Fn(&'a mut Step, &'a mut S) -> Self::Future + Send + Sync + 'static
{
    type Future: Future<Output = Result<()>> + Send + 'a;
}

impl<'a, S: 'a, F, Fut> Action<'a, S> for F
where
    F: Fn(&'a mut Step, &'a mut S) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<()>> + Send + 'a,
{
    type Future = Fut;
}

pub struct Version(pub i32);

pub struct Workflow<S> {
    plan: Plan,
    actions: HashMap<(Direction, String), Boxed<S>>,
    past_return: bool,
}

/// A workflow's shape, without its code.
#[derive(Clone, Debug)]
pub struct Plan {
    pub name: &'static str,
    pub version: i32,
    pub forward: Vec<ForwardStep>,
    /// Every rollback is a tail of this list.
    pub backward: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct ForwardStep {
    pub name: String,
    /// How many of the last `backward` steps undo all that came before this one. `None` when it is too late for that.
    pub rollback: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    Backward,
}

/// Every workflow that this release can run.
#[derive(Default)]
pub struct Registry(BTreeMap<(&'static str, i32), Box<dyn Definition>>);

type Boxed<S> =
    Box<dyn for<'a> Fn(&'a mut Step, &'a mut S) -> BoxFuture<'a, Result<()>> + Send + Sync>;

pub(super) trait Definition: Send + Sync {
    fn plan(&self) -> &Plan;
    fn resume(&self, state: &Value) -> Result<Box<dyn Run + '_>>;
}

/// A workflow and one operation's state.
pub(super) trait Run: Send + Sync {
    fn step<'a>(&'a mut self, name: &str, step: &'a mut Step) -> Result<BoxFuture<'a, Result<()>>>;
    fn state(&self) -> Result<Value>;
}

impl<S: State> Workflow<S> {
    /// `restore` ends every rollback: it undoes what was done when the operation was accepted.
    pub fn new(
        name: &'static str,
        Version(version): Version,
        restore: impl for<'a> Action<'a, S>,
    ) -> Self {
        let plan = Plan {
            name,
            version,
            forward: Vec::new(),
            backward: Vec::new(),
        };
        Self {
            plan,
            actions: HashMap::new(),
            past_return: false,
        }
        .undone_by("restore", restore)
    }

    pub fn step(mut self, name: &str, action: impl for<'a> Action<'a, S>) -> Self {
        let rollback = (!self.past_return).then_some(self.plan.backward.len());
        self.plan.forward.push(ForwardStep {
            name: name.to_owned(),
            rollback,
        });
        self.with_action(Direction::Forward, name, action)
    }

    pub fn undoable(
        self,
        name: &str,
        action: impl for<'a> Action<'a, S>,
        undo: impl for<'a> Action<'a, S>,
    ) -> Self {
        self.step(name, action)
            .undone_by(&format!("undo_{name}"), undo)
    }

    /// Adds a step to the rollback of all that follows. It runs before those that were added earlier.
    pub fn undone_by(mut self, name: &str, action: impl for<'a> Action<'a, S>) -> Self {
        self.plan.backward.insert(0, name.to_owned());
        self.with_action(Direction::Backward, name, action)
    }

    /// The steps that follow cannot be cancelled, and are retried whatever their error.
    pub fn point_of_no_return(mut self) -> Self {
        self.past_return = true;
        self
    }

    fn with_action(
        mut self,
        direction: Direction,
        name: &str,
        action: impl for<'a> Action<'a, S>,
    ) -> Self {
        let boxed: Boxed<S> = Box::new(move |step, state| Box::pin(action(step, state)));
        let earlier = self.actions.insert((direction, name.to_owned()), boxed);
        assert!(
            earlier.is_none(),
            "{} has two steps named {name}",
            self.plan.name
        );
        self
    }
}

impl Plan {
    /// The steps from `name` to the end, or none if this workflow has no such step.
    pub fn from(&self, direction: Direction, name: &str) -> Vec<&str> {
        let names: Vec<_> = match direction {
            Direction::Forward => self.forward.iter().map(|step| step.name.as_str()).collect(),
            Direction::Backward => self.backward.iter().map(String::as_str).collect(),
        };
        names.into_iter().skip_while(|step| *step != name).collect()
    }

    /// Where the rollback starts when the step `name` does not happen.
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

    /// The version that new operations use.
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
        let found = self
            .0
            .iter()
            .find(|(key, _)| **key == (name, version))
            .map(|(_, definition)| definition.as_ref());
        found.ok_or_else(|| {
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

    fn resume(&self, state: &Value) -> Result<Box<dyn Run + '_>> {
        Ok(Box::new((self, S::deserialize(state)?)))
    }
}

impl<S: State> Run for (&Workflow<S>, S) {
    fn step<'a>(&'a mut self, name: &str, step: &'a mut Step) -> Result<BoxFuture<'a, Result<()>>> {
        let (workflow, state) = self;
        let action = workflow.actions.get(&(step.direction, name.to_owned()));
        Ok(action.ok_or_else(|| {
            Error::internal(format!("{} has no step {name}", workflow.plan.name))
        })?(step, state))
    }

    fn state(&self) -> Result<Value> {
        Ok(serde_json::to_value(&self.1)?)
    }
}
