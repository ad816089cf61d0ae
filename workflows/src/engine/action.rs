//! Lets a workflow take plain `async fn`s as its steps.

use futures::future::BoxFuture;
use trunkline_entities::Result;

use super::{Batch, Step};

/// The code of a step: an `async fn(&mut Step, &mut S)` or an `async fn(Batch<S>)`. A refusal rolls
/// the operation back, and the engine retries any other error. `Kind` tells the two forms apart.
pub trait Action<S, Kind> {
    fn boxed(self) -> BoxedAction<S>;
}

pub type BoxedAction<S> =
    Box<dyn for<'a> Fn(Batch<'a, S>) -> BoxFuture<'a, Result<()>> + Send + Sync>;

pub struct ForOne;
pub struct ForBatch;

pub trait StepFn<'a, S: 'a>: Fn(&'a mut Step, &'a mut S) -> Self::Future {
    type Future: Future<Output = Result<()>> + Send + 'a;
}

pub trait BatchFn<'a, S: 'a>: Fn(Batch<'a, S>) -> Self::Future {
    type Future: Future<Output = Result<()>> + Send + 'a;
}

impl<'a, S: 'a, F, Fut> StepFn<'a, S> for F
where
    F: Fn(&'a mut Step, &'a mut S) -> Fut,
    Fut: Future<Output = Result<()>> + Send + 'a,
{
    type Future = Fut;
}

impl<'a, S: 'a, F, Fut> BatchFn<'a, S> for F
where
    F: Fn(Batch<'a, S>) -> Fut,
    Fut: Future<Output = Result<()>> + Send + 'a,
{
    type Future = Fut;
}

impl<S: Send + 'static, F> Action<S, ForOne> for F
where
    F: for<'a> StepFn<'a, S> + Copy + Send + Sync + 'static,
{
    fn boxed(self) -> BoxedAction<S> {
        Box::new(move |batch| {
            Box::pin(async move {
                for (step, state) in batch.members {
                    self(step, state).await?;
                }
                Ok(())
            })
        })
    }
}

impl<S: 'static, F> Action<S, ForBatch> for F
where
    F: for<'a> BatchFn<'a, S> + Send + Sync + 'static,
{
    fn boxed(self) -> BoxedAction<S> {
        Box::new(move |batch| Box::pin(self(batch)))
    }
}
