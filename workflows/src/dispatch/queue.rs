//! The apalis queue, behind the guards that apalis-redis 1.0.0 needs on the sending side.

use std::{sync::LazyLock, time::Duration};

use apalis::prelude::TaskSink;
use apalis_redis::{Config, RedisStorage};
use redis::{Script, aio::MultiplexedConnection};
use trunkline_domain::id::InstallationId;
use trunkline_entities::operations::Hint;

/// About 8,000 due tasks break apalis's fetch script for every worker. What does not fit here waits in Postgres.
pub const MOST_WAITING: usize = 2_000;

const HEARTBEAT: Duration = Duration::from_secs(3);
/// By Redis's own clock. A worker that has not renewed its description for so long is dead.
const WORKER_SECONDS: i64 = 10;

/// apalis keeps finished tasks for ever, and its own `vacuum` deletes live ones too.
///
/// apalis also compares times from different servers' clocks. So this makes every task due by any clock, and gives a dead
/// worker a time that any clock takes for long ago.
static TIDY: LazyLock<Script> = LazyLock::new(|| {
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
        // A worker drops a payload that it cannot decode, so the payload's version is in the name.
        let config = Config::default()
            .queue(format!("trunkline:{installation}:v2"))
            .lock_tasks(false)
            .emit_events(false)
            .heartbeat_interval(HEARTBEAT)
            // Days, so that no difference between two clocks makes a live worker look dead.
            .missed_heartbeats(100_000);
        // The signals have a version of their own, so that they reach every server during an upgrade.
        Self {
            config,
            channel: format!("trunkline:{installation}:v1:signals"),
            connection,
        }
    }

    pub async fn waiting(&mut self) -> anyhow::Result<usize> {
        let mut count = redis::pipe();
        count
            .llen(self.config.active_jobs_list())
            .zcard(self.config.scheduled_jobs_set());
        let (active, scheduled): (usize, usize) = count.query_async(&mut self.connection).await?;
        Ok(active + scheduled)
    }

    /// Sends without regard to the limit.
    pub async fn push(&mut self, hints: &[Hint]) -> anyhow::Result<()> {
        if !hints.is_empty() {
            let payloads = hints
                .iter()
                .map(|hint| format!("{} {}", hint.operation, hint.organization));
            self.storage(1).push_bulk(payloads.collect()).await?;
        }
        Ok(())
    }

    /// Forgets finished tasks, and waiting ones that are far beyond the limit.
    pub(super) async fn tidy(&mut self) -> anyhow::Result<()> {
        let config = &self.config;
        let keys = [
            config.done_jobs_set(),
            config.dead_jobs_set(),
            config.scheduled_jobs_set(),
            config.job_data_hash(),
            config.job_meta_hash(),
            config.workers_set(),
        ];
        while TIDY
            .key(&keys)
            .arg(2 * MOST_WAITING)
            .invoke_async::<usize>(&mut self.connection)
            .await?
            >= 1000
        {}
        Ok(())
    }

    /// apalis never deletes a worker's description, and each session has a new worker. This makes the key if it is not
    /// there, so that it can be called before the worker registers.
    pub(super) async fn let_worker_expire(&mut self, worker: &str) -> anyhow::Result<()> {
        let key = format!("{}:workers:metadata:{worker}", self.config.queue.as_ref());
        Ok(redis::pipe()
            .atomic()
            .hset(&key, "name", worker)
            .expire(&key, WORKER_SECONDS)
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

/// The opposite of what `push` writes.
pub(super) fn read_hint(payload: &str) -> Option<Hint> {
    let (operation, organization) = payload.split_once(' ')?;
    Some(Hint {
        operation: operation.parse().ok()?,
        organization: organization.parse().ok()?,
    })
}
