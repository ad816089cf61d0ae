//! Runs the peers' empty workflow on Trunkline's engine: five steps, a wait for a signal, and two
//! more steps.

use std::time::Duration;

use anyhow::{Result, ensure};
use sea_orm::{ConnectionTrait, DbBackend, Statement};
use serde::{Deserialize, Serialize};
use serde_json::json;
use trunkline::local::{Postgres, Redis};
use trunkline_domain::id::{FolderId, OperationId, OrganizationId};
use trunkline_entities::operations::{self, Operation};
use trunkline_workflows::{
    Settings, Workflows, dispatch,
    engine::{Engine, Registry, Step, Version, Workflow},
};

use super::load::{self, Figures};
use crate::Database;

const STEPS: [&str; 8] = [
    "validate",
    "quota",
    "schedule_port",
    "allocate_vlan",
    "compile_config",
    "await_deploy",
    "release_limbo",
    "finish",
];
const PAYLOAD: &str = "deployed";

#[derive(Serialize, Deserialize)]
struct State {
    signal: Option<String>,
    result: Option<String>,
}

/// The load generator runs in the engine's process, as it does in the DBOS benchmark.
pub async fn measure() -> Result<Figures> {
    let dir = tempfile::tempdir()?;
    let postgres = Postgres::start(&dir.path().join("postgres"), &[]).await?;
    let redis = Redis::start(&dir.path().join("redis")).await?;
    let database = Database::at(postgres.url("postgres"));
    let settings = Settings::default();
    trunkline_entities::migrate(&database.url).await?;
    let store = database.open(2 * settings.dispatch.workers as u32).await;
    let Workflows {
        engine, dispatcher, ..
    } = Workflows::new(store, Registry::default().with(workflow()), settings).await?;
    let workers = tokio::spawn(dispatch::serve(
        dispatcher,
        dispatch::RedisAddress::new(&redis.url, &Default::default()).map_err(anyhow::Error::msg)?,
    ));

    // Postgres and Redis are this process's children, so they are counted with it. Postgres is
    // listed too, so that its own children are counted.
    let processes = vec![std::process::id(), postgres.process.id()];
    let figures = load::measure(
        async |_| tokio::spawn(run(engine.clone())).await?,
        processes,
    )
    .await?;
    engine.stopping.cancel();
    workers.await?;
    let steps = database.count("steps").await;
    let operations = database.count("operations").await;
    ensure!(
        steps == operations * STEPS.len() as i64,
        "{operations} workflows have recorded {steps} steps"
    );
    Ok(figures)
}

fn workflow() -> Workflow<State> {
    STEPS.iter().fold(
        Workflow::new("empty", Version(1), nothing),
        |workflow, name| match *name {
            "await_deploy" => workflow.step(name, await_signal),
            _ => workflow.step(name, nothing),
        },
    )
}

async fn nothing(_: &mut Step, _: &mut State) -> trunkline_entities::Result<()> {
    Ok(())
}

async fn await_signal(step: &mut Step, state: &mut State) -> trunkline_entities::Result<()> {
    state.result = state.signal.clone();
    if state.result.is_none() {
        step.park();
    }
    Ok(())
}

/// Runs one workflow to its end. Starting it takes one commit, and signalling it takes another.
async fn run(engine: Engine) -> Result<()> {
    let id = OperationId::generate();
    let now = trunkline_domain::now();
    let db = engine.store.db();
    let operation = Operation {
        id: id.clone(),
        workflow: "empty".to_owned(),
        workflow_version: 1,
        verb: "Run".to_owned(),
        organization_id: OrganizationId::operator(),
        folder_id: FolderId::operator(),
        resource_id: id.as_str().parse()?,
        created_by: "bench".parse()?,
        created_at: now,
        modified_at: now,
        state: json!({}),
        next_step: Some(STEPS[0].to_owned()),
        error: None,
        failures: 0,
        due_at: Some(now),
    };
    operations::insert(db, &operation, Default::default()).await?;
    engine.hint(operation.hint());

    let signal = "UPDATE operations SET state = state || $2, due_at = now() WHERE id = $1";
    let values = [id.as_str().into(), json!({"signal": PAYLOAD}).into()];
    db.execute_raw(Statement::from_sql_and_values(
        DbBackend::Postgres,
        signal,
        values,
    ))
    .await?;
    engine.hint(operation.hint());

    let done = engine
        .wait(&id, Duration::from_secs(30), |_| Ok(()))
        .await?;
    ensure!(
        done.is_done() && done.state["result"] == PAYLOAD,
        "a workflow ended as {done:?}"
    );
    Ok(())
}
