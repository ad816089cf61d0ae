//! Keeps this server connected to Redis. Any error ends the whole session, and a new one starts from nothing.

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
    Dispatcher, MOST_WAITING, Queue, RedisAddress,
    address::connect,
    roster::Server,
    sweeper,
    worker::{self, WorkerWakeup},
};
use crate::engine::{outbox::Outgoing, signals::Topic};

/// The signal that there are new hints.
const WORK: &str = "work";
/// Begins the message in which a server tells of its workers.
const HERE: &str = "here ";
const TICK: Duration = Duration::from_secs(2);
/// After this long with hints in the queue and none delivered, the worker is replaced.
const STUCK_AFTER: Duration = Duration::from_secs(10);

/// Runs the workers and the sweeper until the engine stops, and then lets the steps in flight commit.
pub async fn serve(dispatcher: Arc<Dispatcher>, address: RedisAddress) {
    let running = TaskTracker::new();
    let supervise = async {
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let Err(error) = session(&dispatcher, &address, &running).await;
            metrics::gauge!("trunkline_redis_up").set(0);
            dispatcher.roster.clear();
            dispatcher.deliveries.expect_delivery();
            dispatcher.engine.is_idle.store(false, Ordering::Relaxed);
            failures = if started.elapsed() > Duration::from_secs(5) {
                0
            } else {
                failures + 1
            };
            if failures < 2 || failures % 60 == 0 {
                tracing::warn!(
                    "Redis failed, so this server runs operations more slowly without it: {error:#}"
                );
            }
            sleep(
                dispatcher
                    .engine
                    .settings
                    .backoff(failures)
                    .min(Duration::from_secs(1)),
            )
            .await;
        }
    };
    dispatcher
        .engine
        .stopping
        .run_until_cancelled(async {
            tokio::join!(supervise, sweeper::stand_in(&dispatcher, &running))
        })
        .await;
    running.close();
    let _ = timeout(Duration::from_secs(10), running.wait()).await;
}

struct Session<'a> {
    dispatcher: &'a Dispatcher,
    queue: Queue,
    name: String,
    bell: Arc<WorkerWakeup>,
}

async fn session(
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
    // Before the worker starts, in case an overfull queue is what ended the last one.
    queue.tidy().await?;
    let name = random_text(12);
    queue.let_worker_expire(&name).await?;

    let session = Session {
        dispatcher,
        queue,
        name,
        bell: Arc::default(),
    };
    tokio::select! {
        ended = worker::run(dispatcher, &session.queue, &session.name, session.bell.clone(), running) => {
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
    async fn send(&self) -> anyhow::Result<Infallible> {
        let mut queue = self.queue.clone();
        let mut outgoing = self.dispatcher.engine.outbox.receiver.lock().await;
        // How many more may be sent without asking how long the queue is.
        let mut credit = 0;
        loop {
            let mut batch = Vec::new();
            outgoing.recv_many(&mut batch, 250).await;
            let mut hints = Vec::new();
            let mut topics = Vec::new();
            for message in batch {
                match message {
                    Outgoing::Hint(hint) if hints.contains(&hint) => {}
                    Outgoing::Hint(hint) => hints.push(hint),
                    Outgoing::Signal(topic) => topics.push(topic.0),
                }
            }
            // Half of the room is the sweeper's, so that a flood of new work cannot starve older work.
            if !hints.is_empty() && credit == 0 {
                credit = (MOST_WAITING / 2)
                    .saturating_sub(queue.waiting().await?)
                    .min(50);
            }
            if !hints.is_empty() && credit > 0 {
                credit = credit.saturating_sub(hints.len());
                self.dispatcher.deliveries.expect_delivery();
                queue.push(&hints).await?;
                self.bell.ring();
                topics.push(WORK.to_owned());
            }
            if !topics.is_empty() {
                queue
                    .publish(format!("{} {}", self.name, topics.join(" ")))
                    .await?;
            }
        }
    }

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
                .strip_prefix(HERE)
                .and_then(|json| serde_json::from_str(json).ok())
            {
                self.dispatcher.roster.note(sender, server);
                continue;
            }
            for topic in topics.split(' ').filter(|_| sender != self.name) {
                if topic == WORK {
                    self.bell.ring()
                } else {
                    self.dispatcher
                        .engine
                        .signals
                        .wake(&Topic(topic.to_owned()))
                }
            }
        }
    }

    async fn sweep(&self) -> anyhow::Result<Infallible> {
        let mut queue = self.queue.clone();
        loop {
            let swept = sweeper::sweep(self.dispatcher, &mut queue).await?;
            if swept > 0 {
                self.bell.ring();
            }
            let pause = match swept {
                0 if self.dispatcher.engine.is_idle.load(Ordering::Relaxed) => TICK,
                0 => TICK / 4,
                _ => TICK / 40,
            };
            sleep(pause.min(self.dispatcher.settings.resend_hint_after)).await;
        }
    }

    async fn tick(&self, running: &TaskTracker) -> anyhow::Result<Infallible> {
        let started = Instant::now();
        let is_stuck = &self.dispatcher.deliveries.is_stuck;
        let mut queue = self.queue.clone();
        loop {
            // Another server's worker may have emptied the queue.
            if is_stuck.load(Ordering::Relaxed) && queue.waiting().await? == 0 {
                is_stuck.store(false, Ordering::Relaxed);
            }
            metrics::gauge!("trunkline_redis_up").set(u8::from(!is_stuck.load(Ordering::Relaxed)));
            let workers = self.dispatcher.settings.workers;
            let server = serde_json::to_string(&Server::this(
                workers,
                workers - self.dispatcher.shares.idle_workers(),
            ))?;
            queue
                .publish(format!("{} {HERE}{server}", self.name))
                .await?;
            sleep(TICK).await;
            let is_silent =
                self.dispatcher.deliveries.silence().min(started.elapsed()) > STUCK_AFTER;
            if is_silent && running.is_empty() && queue.waiting().await? > 0 {
                is_stuck.store(true, Ordering::Relaxed);
                bail!(
                    "hints wait in Redis and the worker gets none; it needs Redis 6.2 or later, which evicts no key"
                );
            }
            self.bell.ring();
            queue.let_worker_expire(&self.name).await?;
            queue.tidy().await?;
        }
    }
}
