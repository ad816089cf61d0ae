//! The apalis queue of hints, with the workarounds that apalis-redis 1.0.0 needs on the sending
//! side.

use std::{sync::LazyLock, time::Duration};

use apalis::prelude::TaskSink;
use apalis_redis::{Config, RedisStorage};
use redis::{Script, aio::MultiplexedConnection};
use trunkline_domain::id::{InstallationId, SubscriptionId};
use trunkline_entities::operations::Hint;

/// The limit on hints in the queue. About 8,000 due tasks break apalis's fetch script for every
/// worker. Operations whose hints do not fit wait in Postgres for the sweeper.
pub const MAX_QUEUED_HINTS: usize = 2_000;

/// A task that starts with this names a subscription that has a delivery due.
const DELIVERY_PREFIX: &str = "deliver:";

/// With each heartbeat, apalis takes over the tasks of dead workers. No operation waits for that,
/// because the sweeper has sent new hints by then.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// A worker counts as dead when it has not renewed its metadata key for this long, by Redis's
/// clock.
const WORKER_TTL_SECONDS: i64 = 10;

/// Deletes finished tasks, and waiting tasks beyond a limit. apalis keeps finished tasks for ever,
/// and its own `vacuum` deletes live ones too.
///
/// apalis also compares times from different servers' clocks. So the script makes every task due by
/// any clock, and gives each dead worker a heartbeat time that is long ago by any clock.
static CLEANUP_SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"local done, dead, scheduled, data, meta, workers = unpack(KEYS)
        for _, worker in ipairs(redis.call('ZRANGE', workers, 0, -1)) do
            if redis.call('EXISTS', workers .. ':metadata:' .. worker) == 0 then redis.call('ZADD', workers, 1, worker) end
        end
        redis.call('ZUNIONSTORE', scheduled, 1, scheduled, 'WEIGHTS', 0)
        local forgotten = 0
        local function forget(id)
            redis.call('HDEL', data, id)
            redis.call('DEL', meta .. ':' .. id)
            forgotten = forgotten + 1
        end
        for _, set in ipairs({done, dead}) do
            for _, id in ipairs(redis.call('SPOP', set, 1000)) do forget(id) end
        end
        for _, id in ipairs(redis.call('ZRANGE', scheduled, ARGV[1], ARGV[1] + 999)) do
            redis.call('ZREM', scheduled, id)
            forget(id)
        end
        return forgotten",
    )
});

#[derive(Clone)]
pub struct Queue {
    config: Config,
    channel: String,
    connection: MultiplexedConnection,
}

impl Queue {
    pub fn new(connection: MultiplexedConnection, installation: &InstallationId) -> Self {
        // A worker drops a payload that it cannot decode, so the queue's name includes the version
        // of the payload's format.
        let config = Config::default()
            .queue(format!("trunkline:{installation}:v2"))
            .lock_tasks(false)
            .emit_events(false)
            .heartbeat_interval(HEARTBEAT)
            // This amounts to days, so that no difference between two clocks makes a live worker
            // look dead.
            .missed_heartbeats(100_000);
        // The signals have a version of their own, so that they reach every server during an upgrade.
        Self {
            config,
            channel: format!("trunkline:{installation}:v1:signals"),
            connection,
        }
    }

    /// Returns how many hints wait in Redis.
    pub async fn waiting(&mut self) -> anyhow::Result<usize> {
        let mut count = redis::pipe();
        count
            .llen(self.config.active_jobs_list())
            .zcard(self.config.scheduled_jobs_set());
        let (active, scheduled): (usize, usize) = count.query_async(&mut self.connection).await?;
        Ok(active + scheduled)
    }

    /// Adds hints to the queue. The caller is responsible for staying under `MAX_QUEUED_HINTS`.
    pub async fn push(&mut self, hints: &[Hint]) -> anyhow::Result<()> {
        if !hints.is_empty() {
            let payloads = hints
                .iter()
                .map(|hint| format!("{} {}", hint.operation, hint.organization));
            self.storage(1).push_bulk(payloads.collect()).await?;
        }
        Ok(())
    }

    /// Adds a task for each of these subscriptions, as far as half of the queue has room.
    pub(super) async fn push_deliveries(
        &mut self,
        subscriptions: &[SubscriptionId],
    ) -> anyhow::Result<()> {
        let room = (MAX_QUEUED_HINTS / 2).saturating_sub(self.waiting().await?);
        let payloads = subscriptions
            .iter()
            .take(room)
            .map(|id| format!("{DELIVERY_PREFIX}{id}"));
        let payloads: Vec<_> = payloads.collect();
        if !payloads.is_empty() {
            self.storage(1).push_bulk(payloads).await?;
        }
        Ok(())
    }

    /// Deletes finished tasks, and waiting tasks that are far beyond the limit.
    pub(super) async fn clean_up(&mut self) -> anyhow::Result<()> {
        let config = &self.config;
        let keys = [
            config.done_jobs_set(),
            config.dead_jobs_set(),
            config.scheduled_jobs_set(),
            config.job_data_hash(),
            config.job_meta_hash(),
            config.workers_set(),
        ];
        while CLEANUP_SCRIPT
            .key(&keys)
            .arg(2 * MAX_QUEUED_HINTS)
            .invoke_async::<usize>(&mut self.connection)
            .await?
            >= 1000
        {}
        Ok(())
    }

    /// Sets or renews the expiry of a worker's metadata key. apalis never deletes that key, and
    /// each session has a new worker. This creates a missing key, so it may be called before the
    /// worker registers.
    pub(super) async fn renew_worker_expiry(&mut self, worker: &str) -> anyhow::Result<()> {
        let key = format!("{}:workers:metadata:{worker}", self.config.queue.as_ref());
        Ok(redis::pipe()
            .atomic()
            .hset(&key, "name", worker)
            .expire(&key, WORKER_TTL_SECONDS)
            .exec_async(&mut self.connection)
            .await?)
    }

    pub(super) async fn publish(&mut self, message: String) -> anyhow::Result<()> {
        Ok(redis::cmd("PUBLISH")
            .arg(&self.channel)
            .arg(message)
            .exec_async(&mut self.connection)
            .await?)
    }

    pub(super) fn channel(&self) -> &str {
        &self.channel
    }

    pub(super) fn storage(&self, batch_size: usize) -> RedisStorage<String, MultiplexedConnection> {
        RedisStorage::new(self.connection.clone())
            .with_config(self.config.clone().batch_size(batch_size))
    }
}

/// Parses a payload that `Queue::push` wrote. Returns `None` for anything else.
pub(super) fn parse_hint(payload: &str) -> Option<Hint> {
    let (operation, organization) = payload.split_once(' ')?;
    Some(Hint {
        operation: operation.parse().ok()?,
        organization: organization.parse().ok()?,
    })
}

/// Parses a payload that `Queue::push_deliveries` wrote. Returns `None` for anything else.
pub(super) fn parse_delivery(payload: &str) -> Option<SubscriptionId> {
    payload.strip_prefix(DELIVERY_PREFIX)?.parse().ok()
}
