//! Keeps this server connected to Redis. A session runs the worker, sends and receives hints and
//! signals, and sweeps. Any error ends the whole session, and the next session connects afresh.

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, bail};
use futures::StreamExt;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;
use trunkline_domain::id::random_text;

use super::{
    Dispatcher, MAX_QUEUED_HINTS, Queue, RedisAddress,
    address::connect,
    notifier,
    roster::Server,
    sweeper,
    worker::{self, WorkerWakeup},
};
use crate::engine::{outbox::Outgoing, signals::Topic};

/// The signal that there are new hints.
const NEW_HINTS: &str = "work";
/// The prefix of the message in which a server announces its workers.
const ANNOUNCEMENT: &str = "here ";
const TICK: Duration = Duration::from_secs(2);
/// How often the queue is cleaned up while no hint waits in it.
const CLEAN_UP_INTERVAL: Duration = Duration::from_secs(10);
/// The worker is replaced when hints have waited in the queue this long and none was delivered.
const STUCK_AFTER: Duration = Duration::from_secs(10);

/// Runs the workers and the sweeper until the engine stops, and then lets the steps in flight
/// commit.
pub async fn serve(dispatcher: Arc<Dispatcher>, address: RedisAddress) {
    let running = TaskTracker::new();
    let work = async {
        tokio::join!(
            keep_connected(&dispatcher, &address, &running),
            sweeper::run_without_redis(&dispatcher, &running),
            notifier::run(&dispatcher)
        )
    };
    dispatcher.engine.stopping.run_until_cancelled(work).await;
    running.close();
    let _ = timeout(Duration::from_secs(10), running.wait()).await;
}

/// Starts a new session whenever the last one fails. It never returns.
async fn keep_connected(
    dispatcher: &Arc<Dispatcher>,
    address: &RedisAddress,
    running: &TaskTracker,
) {
    let mut failures = 0;
    let mut last_cause = String::new();
    loop {
        let started = Instant::now();
        let Err(error) = run_session(dispatcher, address, running).await;
        metrics::gauge!("trunkline_redis_up").set(0);
        dispatcher.roster.clear();
        dispatcher.deliveries.expect_delivery();
        dispatcher.engine.set_idle(false);
        failures = if started.elapsed() > Duration::from_secs(5) {
            0
        } else {
            failures + 1
        };
        // The error that ends a session often differs from the one that keeps the next from
        // starting, so a new cause is logged at once.
        let cause = format!("{error:#}");
        if cause != last_cause || failures % 60 == 0 {
            tracing::warn!(
                "Redis failed, so this server runs operations more slowly without it: {cause}"
            );
        }
        last_cause = cause;
        let backoff = dispatcher.engine.settings.backoff(failures);
        sleep(backoff.min(Duration::from_secs(1))).await;
    }
}

struct Session<'a> {
    dispatcher: &'a Dispatcher,
    queue: Queue,
    name: String,
    wakeup: Arc<WorkerWakeup>,
}

/// Connects to Redis and works until something fails.
async fn run_session(
    dispatcher: &Arc<Dispatcher>,
    address: &RedisAddress,
    running: &TaskTracker,
) -> anyhow::Result<Infallible> {
    let client = address.resolve().await?;
    let mut queue = Queue::new(connect(&client).await?, &dispatcher.engine.installation);

    let subscribe = async {
        let mut subscriber = client.get_async_pubsub().await?;
        subscriber
            .subscribe(queue.channel())
            .await
            .map(|()| subscriber.into_on_message())
    };
    let messages = timeout(Duration::from_secs(5), subscribe)
        .await
        .context("subscribing")??;
    // Clean up before the worker starts, in case an overfull queue ended the last session.
    queue.clean_up().await?;
    let name = random_text(12);
    queue.renew_worker_expiry(&name).await?;

    let session = Session {
        dispatcher,
        queue,
        name,
        wakeup: Arc::default(),
    };
    tokio::select! {
        ended = worker::run(dispatcher, &session.queue, &session.name, session.wakeup.clone(), running) => {
            ended.context("the worker needs Redis 6.2 or later, and the keys trunkline:* and core:apalis:queues:list")?;
            bail!("the worker stopped")
        }
        failed = session.send() => failed,
        failed = session.listen(messages) => failed,
        failed = session.sweep() => failed,
        failed = session.tick(running) => failed,
    }
}

impl Session<'_> {
    /// Forwards the engine's hints and signals to Redis. Hints that do not fit in the queue are
    /// dropped, and the sweeper replaces them.
    async fn send(&self) -> anyhow::Result<Infallible> {
        let mut queue = self.queue.clone();
        let mut outgoing = self.dispatcher.engine.outbox.receiver.lock().await;
        // How many more hints may be sent before the queue's length must be read again.
        let mut allowance = 0;
        loop {
            let mut batch = Vec::new();
            outgoing.recv_many(&mut batch, 250).await;
            let mut hints = Vec::new();
            let mut subscriptions = Vec::new();
            let mut topics = Vec::new();
            for message in batch {
                match message {
                    Outgoing::Hint(hint) if hints.contains(&hint) => {}
                    Outgoing::Hint(hint) => hints.push(hint),
                    Outgoing::Delivery(subscription) => subscriptions.push(subscription),
                    Outgoing::Signal(topic) => topics.push(topic.0),
                }
            }
            if !subscriptions.is_empty() {
                queue.push_deliveries(&subscriptions).await?;
                self.wakeup.wake();
            }
            // Half of the queue is reserved for the sweeper, so that a flood of new work cannot
            // starve older work.
            if !hints.is_empty() && allowance == 0 {
                allowance = (MAX_QUEUED_HINTS / 2)
                    .saturating_sub(queue.waiting().await?)
                    .min(50);
            }
            if !hints.is_empty() && allowance > 0 {
                allowance = allowance.saturating_sub(hints.len());
                self.dispatcher.deliveries.expect_delivery();
                queue.push(&hints).await?;
                self.wakeup.wake();
                topics.push(NEW_HINTS.to_owned());
            }
            if !topics.is_empty() {
                queue
                    .publish(format!("{} {}", self.name, topics.join(" ")))
                    .await?;
            }
        }
    }

    /// Handles the messages on the Redis channel. Each holds its sender's name, followed by an
    /// announcement or a list of topics.
    async fn listen(&self, mut messages: redis::aio::PubSubStream) -> anyhow::Result<Infallible> {
        loop {
            let message: String = messages
                .next()
                .await
                .context("the subscription ended")?
                .get_payload()?;
            let Some((sender, topics)) = message.split_once(' ') else {
                continue;
            };
            if let Some(server) = topics
                .strip_prefix(ANNOUNCEMENT)
                .and_then(|json| serde_json::from_str(json).ok())
            {
                self.dispatcher.roster.note(sender, server);
                continue;
            }
            for topic in topics.split(' ').filter(|_| sender != self.name) {
                if topic == NEW_HINTS {
                    self.wakeup.wake()
                } else {
                    self.dispatcher
                        .engine
                        .signals
                        .wake(&Topic(topic.to_owned()))
                }
            }
        }
    }

    /// Sweeps repeatedly: often while it finds overdue operations, and seldom while the engine is
    /// idle.
    async fn sweep(&self) -> anyhow::Result<Infallible> {
        let mut queue = self.queue.clone();
        loop {
            let swept = sweeper::sweep(self.dispatcher, &mut queue).await?;
            if swept > 0 {
                self.wakeup.wake();
            }
            let pause = match swept {
                0 if self.dispatcher.engine.is_idle() => TICK,
                0 => TICK / 4,
                _ => TICK / 40,
            };
            sleep(pause.min(self.dispatcher.settings.resend_hint_after)).await;
        }
    }

    /// Announces this server, keeps its worker registered and cleans up the queue. Fails if the
    /// worker is stuck.
    async fn tick(&self, running: &TaskTracker) -> anyhow::Result<Infallible> {
        let started = Instant::now();
        let mut cleaned_up = Instant::now();
        let is_stuck = &self.dispatcher.deliveries.is_stuck;
        let mut queue = self.queue.clone();
        loop {
            // Another server's worker may have emptied the queue.
            if is_stuck.load(Ordering::Relaxed) && queue.waiting().await? == 0 {
                is_stuck.store(false, Ordering::Relaxed);
            }
            metrics::gauge!("trunkline_redis_up").set(u8::from(!is_stuck.load(Ordering::Relaxed)));
            let workers = self.dispatcher.settings.workers;
            let busy = workers - self.dispatcher.shares.idle_workers();
            let server = serde_json::to_string(&Server::current(workers, busy))?;
            queue
                .publish(format!("{} {ANNOUNCEMENT}{server}", self.name))
                .await?;
            sleep(TICK).await;
            let is_silent =
                self.dispatcher.deliveries.silence().min(started.elapsed()) > STUCK_AFTER;
            let has_hints = queue.waiting().await? > 0;
            if is_silent && running.is_empty() && has_hints {
                is_stuck.store(true, Ordering::Relaxed);
                bail!(
                    "hints wait in Redis and the worker gets none; it needs Redis 6.2 or later, which evicts no key"
                );
            }
            if has_hints {
                self.wakeup.wake();
            }
            queue.renew_worker_expiry(&self.name).await?;
            if has_hints || cleaned_up.elapsed() >= CLEAN_UP_INTERVAL {
                queue.clean_up().await?;
                cleaned_up = Instant::now();
            }
        }
    }
}
