//! Tests how an operation parks and wakes, and what it reports while it waits.

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_domain::pool::PoolState;
use trunkline_tests::{CloudBuilder, TestCloud, eventually, test_inventory};
use trunkline_workflows::engine::Point;

use super::{
    AMS, EDGE,
    manual_agent::{ManualAgent, pointers},
    snapshot::{Snapshot, a_lock_is_awaited},
    trap::{INJECTED, Trap, forward},
};

#[tokio::test]
async fn waiting_for_follows_a_version_to_the_devices() {
    let builder = TestCloud::builder().with(|builder| {
        builder.inventory = Value::Null;
        builder.settings.rollout.lease = Duration::from_secs(3600);
    });
    let cloud = builder.start().await;
    cloud.pause_agent().await;
    cloud.put_inventory(&test_inventory()).await.unwrap();
    let order = cloud.order_trunk("ams-1").await;
    order.reaches("await_deploy").await;
    let says = async |why: &str| {
        assert_eq!(
            order.steps().await.waiting_for,
            format!("version 1 on ams-1-a: {why}")
        )
    };
    says("no agent has called yet").await;

    ManualAgent::lease(&cloud, "hand").await.release().await;
    cloud
        .database
        .execute("UPDATE clusters SET last_contact_at = now() - interval '5 h'")
        .await;
    says("no agent has called for 5 h").await;

    let agent = ManualAgent::lease(&cloud, "hand").await;
    says("it goes out with the agent's next commit").await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    says("the cluster is paused").await;
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    let job = agent.take().await.unwrap();
    says("the agent is applying it").await;

    cloud.set_faults(EDGE, json!({"unreachable": true})).await;
    agent.report(&job, agent.apply(&job).await).await.unwrap();
    let age = "UPDATE clusters SET notes = jsonb_set(notes, '{trouble,since}', to_jsonb(now() - interval '3 min'))
               WHERE id = 'ams-1-a'";
    cloud.database.execute(age).await;
    order
        .waits_for("version 1 on ams-1-a: ams-edge-1 unreachable for 3 min")
        .await;

    cloud.set_faults(EDGE, json!({})).await;
    agent.attempt().await;
    order.succeeds().await;
    assert_eq!(order.steps().await.waiting_for, "");
}

#[tokio::test]
async fn only_staff_see_why_a_step_failed_inside() {
    let (cloud, trap) = Trap::start(TestCloud::builder()).await;
    trap.block(forward("quota"));
    let order = trunkline_tests::Order {
        api: cloud.tenant.clone(),
        ..cloud.order_trunk("ams-1").await
    };
    let seen = order.waits_for("another try of quota").await;
    assert_eq!(
        seen.steps[1].errors[0].message,
        "An internal error. Support can see it."
    );
    assert_eq!(
        cloud.support.steps(&order.id).await.unwrap().steps[1].errors[0].message,
        INJECTED
    );
}

#[tokio::test]
async fn an_acknowledgement_before_the_step_runs_is_not_missed() {
    // The agent must see the version while the operation is paused before `await_deploy`.
    let (cloud, trap) = Trap::start(without_sweeper().one_step_per_commit()).await;
    let agent = ManualAgent::lease(&cloud, "hand").await;
    let mut pause = trap.pause(Point::BeforeEffect, forward("await_deploy"));
    let order = cloud.order_trunk("ams-1").await;
    pause.reached().await;

    agent.attempt().await;
    assert_eq!(pointers(&cloud, AMS).await, [1, 1, 1]);
    drop(pause);
    order.succeeds().await;
}

#[tokio::test]
async fn an_acknowledgement_between_the_look_and_the_parking_is_not_missed() {
    // The agent must see the version while the commit that parks the operation is stalled.
    let cloud = without_sweeper().one_step_per_commit().start().await;
    let agent = ManualAgent::lease(&cloud, "hand").await;
    // The trigger stalls the update that parks the operation, after the step has seen that its
    // version is not deployed.
    let stall = "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                     WHILE NOT EXISTS (SELECT FROM go_on) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW;
                 END $$;
                 CREATE TABLE go_on ();
                 CREATE TRIGGER stall BEFORE UPDATE ON operations FOR EACH ROW
                     WHEN (NEW.due_at IS NULL) EXECUTE FUNCTION stall()";
    cloud.database.execute(stall).await;
    let order = cloud.order_trunk("ams-1").await;
    let stalled = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    eventually("it is about to park", async || {
        cloud.database.count(stalled).await > 0
    })
    .await;

    agent.attempt().await;
    let woken = async || a_lock_is_awaited(&cloud).await;
    eventually("the report's hint has been delivered", woken).await;
    cloud
        .database
        .execute("INSERT INTO go_on DEFAULT VALUES")
        .await;
    order.succeeds().await;
}

#[tokio::test]
async fn a_report_sent_twice_finishes_once_and_frees_limbo_once() {
    let cloud = TestCloud::builder().handoff_vlans(100..=100).start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    let agent = ManualAgent::lease(&cloud, "hand").await;
    let deletion = cloud.delete(&connection).await;
    deletion.reaches("await_deploy").await;
    let (job, _) = agent.attempt().await;
    let finished = deletion.ends().await;

    // When the report is repeated, the VLAN has a new owner, whose version is being applied.
    let next = cloud.order_connection(&trunk, 200).await;
    next.reaches("await_deploy").await;
    let next_job = agent.take().await.unwrap();
    let before = Snapshot::of(&cloud).await;
    agent.report(&job, None).await.unwrap();
    cloud
        .engine()
        .run(&deletion.id.parse().unwrap())
        .await
        .unwrap();
    assert_eq!(pointers(&cloud, AMS).await, [3, 4, 4]);
    assert_eq!(
        (deletion.ends().await, cloud.handoff_vlan(100).await),
        (finished, PoolState::Busy)
    );
    Snapshot::of(&cloud).await.assert_is(&before);

    agent
        .report(&next_job, agent.apply(&next_job).await)
        .await
        .unwrap();
    next.succeeds().await;
}

/// Keeps the sweeper from sending hints, because they would hide a missed wake-up.
fn without_sweeper() -> CloudBuilder {
    TestCloud::builder()
        .with(|builder| builder.settings.dispatch.resend_hint_after = Duration::from_secs(3600))
}
