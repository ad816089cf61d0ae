//! The apalis worker, behind the guards that apalis-redis 1.0.0 needs on the receiving side.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll},
};

use apalis::prelude::{
    BackendExt, BoxDynError, PollSnapshot, PollStrategy, WorkerBuilder, WorkerBuilderExt,
    WorkerError,
};
use apalis_core::backend::codec::Codec;
use futures::{future::BoxFuture, task::AtomicWaker};
use tokio_util::task::TaskTracker;

use super::{Dispatcher, Queue, queue::read_hint};

/// Makes the worker look for tasks. Left alone, an idle one would not look for half a minute.
#[derive(Default)]
pub struct WorkerWakeup {
    waker: AtomicWaker,
    rung: AtomicBool,
}

struct OnBell {
    bell: Arc<WorkerWakeup>,
    look_again: bool,
}

/// Reads junk as an empty payload. A decoding error would end the worker, and then each one that inherits the task.
#[derive(Clone)]
struct Forgiving;

/// Runs until Redis fails. A name is refused for a while after it was used, so each run needs a new one.
pub fn run(
    dispatcher: &Arc<Dispatcher>,
    queue: &Queue,
    name: &str,
    bell: Arc<WorkerWakeup>,
    running: &TaskTracker,
) -> BoxFuture<'static, Result<(), WorkerError>> {
    let workers = dispatcher.settings.workers;
    let dispatcher = dispatcher.clone();
    let running = running.clone();
    let handle = move |payload: String| {
        dispatcher.deliveries.note_delivery();
        let delivery =
            read_hint(&payload).and_then(|hint| dispatcher.shares.deliver(hint, &running));
        async move {
            // Waiting for one that is in line would keep the hints behind it in Redis, another organization's too.
            if let Some(delivery) = delivery.filter(|delivery| !delivery.is_in_line) {
                let _ = delivery.outcome.await;
            }
            // Retries live in Postgres. After an error apalis would add 25 of its own.
            Ok::<_, BoxDynError>(())
        }
    };
    let backend = queue
        .storage(workers)
        .with_codec(Forgiving)
        .poll_with_strategy(OnBell {
            bell,
            look_again: false,
        });
    Box::pin(
        WorkerBuilder::new(name)
            .backend(backend)
            .concurrency(workers)
            .build(handle)
            .run(),
    )
}

impl WorkerWakeup {
    pub fn ring(&self) {
        self.rung.store(true, Ordering::Release);
        self.waker.wake();
    }
}

impl Codec<String> for Forgiving {
    type Error = serde_json::Error;
    type Compact = Vec<u8>;

    fn encode(&self, id: &String) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(id)
    }

    fn decode(&self, payload: &Vec<u8>) -> serde_json::Result<String> {
        Ok(serde_json::from_slice(payload).unwrap_or_default())
    }
}

impl PollStrategy for OnBell {
    fn poll_drive(&mut self, context: &mut Context<'_>, _: &PollSnapshot) -> Poll<Option<()>> {
        self.bell.waker.register(context.waker());
        // The bell may have rung during a fetch that then came back empty, so each ring is worth a second look.
        if std::mem::replace(
            &mut self.look_again,
            self.bell.rung.swap(false, Ordering::Acquire),
        ) {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }
}
