//! Tests each guard that Trunkline has around apalis-redis. Run these tests first when the version
//! of that crate changes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use redis::{AsyncConnectionConfig, FromRedisValue, aio::MultiplexedConnection};
use rustix::process::Signal;
use serde_json::json;
use trunkline_domain::id::{InstallationId, OperationId, OrganizationId};
use trunkline_entities::operations::Hint;
use trunkline_tests::{CloudBuilder, TestCloud, eventually, until};
use trunkline_workflows::{
    dispatch::Queue,
    engine::{Direction, Point, Probe},
};

#[tokio::test]
async fn an_idle_worker_hears_of_a_new_hint_without_the_sweeper() {
    let cloud = without_sweeper().start().await;
    cloud.active_private_connection().await;

    // The worker also finds a hint that was queued without a wake-up message.
    let mut queue = Queue::new(connect(&cloud).await, &cloud.engine().installation);
    queue.push(&[stray_hint()]).await.unwrap();
    eventually("the worker has taken it", async || {
        queue.waiting().await.unwrap() == 0
    })
    .await;
}

#[tokio::test]
async fn the_worker_comes_back_after_flushall_and_after_a_restart() {
    let mut cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    redis_command::<()>(&cloud, &["FLUSHALL"]).await;
    cloud.active_connection(&trunk, 100).await;
    cloud.redis.restart().await.unwrap();
    cloud.active_connection(&trunk, 101).await;
}

#[tokio::test]
async fn the_worker_comes_back_under_a_new_name_when_only_its_connection_broke() {
    let cloud = TestCloud::start().await;
    let first = worker_name(&cloud).await;
    redis_command::<()>(&cloud, &["CLIENT", "KILL", "TYPE", "normal"]).await;
    cloud.active_trunk("ams-1").await;
    eventually("only a new worker is registered", async || {
        worker_name(&cloud).await != first
    })
    .await;
    assert_eq!(
        redis_command::<usize>(
            &cloud,
            &["EXISTS", &key(&cloud, &format!("workers:metadata:{first}"))]
        )
        .await,
        0
    );
}

#[tokio::test]
async fn the_worker_comes_back_after_one_of_its_keys_is_evicted() {
    let cloud = TestCloud::start().await;
    cloud.active_network().await;
    let keys: Vec<String> = redis_command(&cloud, &["KEYS", "*workers*"]).await;
    assert!(!keys.is_empty());
    for key in keys {
        redis_command::<()>(&cloud, &["DEL", &key]).await;
        cloud.active_network().await;
    }
}

#[tokio::test]
async fn a_queue_overfilled_with_9000_tasks_recovers() {
    let mut cloud = TestCloud::start().await;
    cloud.pause_agent().await;
    cloud.engine().stopping.cancel();
    let mut queue = Queue::new(connect(&cloud).await, &cloud.engine().installation);
    for _ in 0..9 {
        queue
            .push(&(0..1_000).map(|_| stray_hint()).collect::<Vec<_>>())
            .await
            .unwrap();
    }
    assert_eq!(
        redis_command::<usize>(&cloud, &["ZCARD", &key(&cloud, "scheduled")]).await,
        9_000
    );

    cloud.restart(|_| {}).await;
    cloud.active_trunk("ams-1").await;
    no_task_is_left(&cloud).await;
}

#[tokio::test]
async fn junk_ids_are_harmless() {
    let cloud = without_sweeper().start().await;
    let finished = cloud.order_trunk("ams-1").await;
    let first = worker_name(&cloud).await;
    finished.succeeds().await;
    for id in [
        "",
        "no such id",
        "'; --\0",
        OperationId::generate().as_str(),
        &finished.id,
    ] {
        push_raw_task(&cloud, &json!(id).to_string()).await;
        push_raw_task(
            &cloud,
            &json!(format!("{id} {}", cloud.organization)).to_string(),
        )
        .await;
    }
    no_task_is_left(&cloud).await;
    cloud.active_trunk("ams-1").await;
    assert_eq!(worker_name(&cloud).await, first);
}

#[tokio::test]
async fn a_payload_that_is_not_even_json_is_harmless() {
    let cloud = without_sweeper().start().await;
    let first = worker_name(&cloud).await;
    push_raw_task(&cloud, "{not json").await;
    no_task_is_left(&cloud).await;
    cloud.active_trunk("ams-1").await;
    assert_eq!(worker_name(&cloud).await, first);
}

#[tokio::test]
async fn finished_tasks_leave_no_keys() {
    let cloud = TestCloud::start().await;
    for _ in 0..30 {
        cloud.active_network().await;
    }
    no_task_is_left(&cloud).await;
    let is_permanent = |key: &String| {
        key.contains(":workers") || key.ends_with(":signal") || key.ends_with(":queues:list")
    };
    let keys = async || redis_command::<Vec<String>>(&cloud, &["KEYS", "*"]).await;
    eventually("only the worker's own keys are left", async || {
        keys().await.iter().all(is_permanent)
    })
    .await;
}

#[tokio::test]
async fn a_panicking_step_does_not_end_the_worker() {
    /// Panics more often than there are workers, so that the test would hang if each panic cost a
    /// worker's slot.
    struct Panics(AtomicUsize);

    #[async_trait::async_trait]
    impl Probe for Panics {
        async fn at(
            &self,
            point: Point,
            _: &OperationId,
            _: Direction,
            step: &str,
        ) -> trunkline_entities::Result<()> {
            if (point, step) == (Point::AfterEffect, "quota")
                && self.0.fetch_add(1, Ordering::Relaxed) < 5
            {
                panic!("on purpose");
            }
            Ok(())
        }
    }

    let panics = Arc::new(Panics(AtomicUsize::new(0)));
    let builder = TestCloud::builder().with(|builder| {
        builder.settings.engine.probe = Some(panics.clone());
        builder.settings.dispatch.resend_hint_after = Duration::from_millis(100);
    });
    let cloud = builder.start().await;
    let first = worker_name(&cloud).await;
    cloud.active_trunk("ams-1").await;
    assert_eq!(
        (panics.0.load(Ordering::Relaxed), worker_name(&cloud).await),
        (6, first)
    );
}

#[tokio::test]
async fn a_stall_of_a_second_ends_no_worker_and_loses_no_hint() {
    let mut cloud = without_sweeper().start().await;
    let first = worker_name(&cloud).await;
    cloud.redis.process.signal(Signal::STOP);
    let order = cloud.order_trunk("ams-1").await;
    tokio::time::sleep(Duration::from_millis(1_200)).await;
    cloud.redis.process.signal(Signal::CONT);
    order.succeeds().await;
    assert_eq!(worker_name(&cloud).await, first);
}

/// Returns a hint for an operation that does not exist.
fn stray_hint() -> Hint {
    Hint {
        operation: OperationId::generate(),
        organization: OrganizationId::operator(),
    }
}

fn without_sweeper() -> CloudBuilder {
    TestCloud::builder()
        .with(|builder| builder.settings.dispatch.resend_hint_after = Duration::from_secs(3_600))
}

/// Waits until exactly one worker is registered, and returns its name.
async fn worker_name(cloud: &TestCloud) -> String {
    let workers = async || {
        redis_command::<Vec<String>>(cloud, &["ZRANGE", &key(cloud, "workers"), "0", "-1"]).await
    };
    until("there is one worker", async || {
        Some(workers().await)
            .filter(|names| names.len() == 1)?
            .pop()
    })
    .await
}

async fn no_task_is_left(cloud: &TestCloud) {
    let tasks = async || redis_command::<usize>(cloud, &["HLEN", &key(cloud, "data")]).await;
    eventually("every task is run and forgotten", async || {
        tasks().await == 0
    })
    .await;
}

/// Queues a task with any payload. apalis builds the task's other keys in a queue that nobody
/// reads, from where they are moved.
async fn push_raw_task(cloud: &TestCloud, payload: &str) {
    let elsewhere = InstallationId::generate();
    Queue::new(connect(cloud).await, &elsewhere)
        .push(&[stray_hint()])
        .await
        .unwrap();
    let [task]: [String; 1] =
        redis_command(cloud, &["HKEYS", &format!("trunkline:{elsewhere}:v2:data")]).await;
    let meta = format!("meta:{task}");
    redis_command::<()>(
        cloud,
        &[
            "RENAME",
            &format!("trunkline:{elsewhere}:v2:{meta}"),
            &key(cloud, &meta),
        ],
    )
    .await;
    redis_command::<()>(cloud, &["HSET", &key(cloud, "data"), &task, payload]).await;
    redis_command::<()>(cloud, &["RPUSH", &key(cloud, "active"), &task]).await;
}

fn key(cloud: &TestCloud, name: &str) -> String {
    format!("trunkline:{}:v2:{name}", cloud.engine().installation)
}

async fn redis_command<T: FromRedisValue>(cloud: &TestCloud, words: &[&str]) -> T {
    redis::cmd(words[0])
        .arg(&words[1..])
        .query_async(&mut connect(cloud).await)
        .await
        .unwrap()
}

async fn connect(cloud: &TestCloud) -> MultiplexedConnection {
    let without_timeouts = AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    let client = redis::Client::open(cloud.redis.url.as_str()).unwrap();
    client
        .get_multiplexed_async_connection_with_config(&without_timeouts)
        .await
        .unwrap()
}
