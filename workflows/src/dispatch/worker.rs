//! The apalis worker, with the workarounds that apalis-redis 1.0.0 needs on the receiving side.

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

use super::{
    Dispatcher, Queue,
    queue::{parse_delivery, parse_hint},
};

/// Makes the worker fetch tasks. Without a wake-up, an idle worker would wait half a minute.
#[derive(Default)]
pub struct WorkerWakeup {
    waker: AtomicWaker,
    is_woken: AtomicBool,
}

/// The apalis poll strategy that fetches tasks after each `WorkerWakeup::wake`.
struct PollOnWakeup {
    wakeup: Arc<WorkerWakeup>,
    fetch_again: bool,
}

/// A JSON codec that decodes an invalid payload as an empty one. A decoding error would end the
/// worker, and then every worker that inherits the task.
#[derive(Clone)]
struct LenientCodec;

/// Runs the worker until Redis fails. apalis refuses a `name` for a while after its last use, so
/// each run needs a new one.
pub fn run(
    dispatcher: &Arc<Dispatcher>,
    queue: &Queue,
    name: &str,
    wakeup: Arc<WorkerWakeup>,
    running: &TaskTracker,
) -> BoxFuture<'static, Result<(), WorkerError>> {
    let workers = dispatcher.settings.workers;
    let dispatcher = dispatcher.clone();
    let running = running.clone();
    let handle = move |payload: String| {
        dispatcher.deliveries.note_delivery();
        // The worker does not wait for a receiver, which may hang.
        if let Some(subscription) = parse_delivery(&payload) {
            dispatcher.courier.start(subscription);
        }
        let delivery =
            parse_hint(&payload).and_then(|hint| dispatcher.shares.deliver(hint, &running));
        async move {
            // Do not wait for a throttled delivery. That would leave the hints behind it in Redis,
            // including those of other organizations.
            if let Some(delivery) = delivery.filter(|delivery| !delivery.is_throttled) {
                let _ = delivery.task.await;
            }
            // Always report success. The engine schedules retries in Postgres, and after an error
            // apalis would add 25 of its own.
            Ok::<_, BoxDynError>(())
        }
    };
    let backend = queue
        .storage(workers)
        .with_codec(LenientCodec)
        .poll_with_strategy(PollOnWakeup {
            wakeup,
            fetch_again: false,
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
    pub fn wake(&self) {
        self.is_woken.store(true, Ordering::Release);
        self.waker.wake();
    }
}

impl Codec<String> for LenientCodec {
    type Error = serde_json::Error;
    type Compact = Vec<u8>;

    fn encode(&self, payload: &String) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(payload)
    }

    fn decode(&self, payload: &Vec<u8>) -> serde_json::Result<String> {
        Ok(serde_json::from_slice(payload).unwrap_or_default())
    }
}

impl PollStrategy for PollOnWakeup {
    fn poll_drive(&mut self, context: &mut Context<'_>, _: &PollSnapshot) -> Poll<Option<()>> {
        self.wakeup.waker.register(context.waker());
        // A wake-up may have arrived during a fetch that then came back empty, so each wake-up
        // causes a second fetch.
        let was_woken = self.wakeup.is_woken.swap(false, Ordering::Acquire);
        if std::mem::replace(&mut self.fetch_again, was_woken) {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }
}
