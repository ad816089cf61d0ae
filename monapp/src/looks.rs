//! Reads a connection's routes when someone asks the looking glass.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::Mutex, task::JoinSet};
use trunkline_wire::monapp::{Look, LookAnswer, TakeLooksRequest};

use crate::Running;

const LONG_POLL: Duration = Duration::from_secs(10);

pub async fn run(running: &Arc<Running>) {
    let request = TakeLooksRequest {
        monapp_id: running.monapp.id.clone(),
    };
    // A router answers one at a time, and a slow one delays no other.
    let mut turns = HashMap::<_, Arc<Mutex<()>>>::new();
    let mut tasks = JoinSet::new();
    loop {
        while tasks.try_join_next().is_some() {}
        let looks = running
            .monapp
            .api
            .take_looks(&request, LONG_POLL)
            .await
            .unwrap_or_default();
        if looks.is_empty() {
            // The API may be down or stopping, which the list of devices reports.
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        for look in looks {
            tasks.spawn(answer(
                running.clone(),
                turns.entry(look.edge.name.clone()).or_default().clone(),
                look,
            ));
        }
    }
}

async fn answer(running: Arc<Running>, turn: Arc<Mutex<()>>, Look { edge, connection }: Look) {
    let _turn = turn.lock().await;
    let seen = running.monapp.sensors.look(&edge, &connection).await;
    let seen = seen
        .inspect_err(|failure| tracing::warn!(device = %edge.name, "{}", failure.message))
        .ok();
    if let Err(error) = running
        .monapp
        .api
        .answer_look(&LookAnswer { connection, seen })
        .await
    {
        tracing::warn!(device = %edge.name, "the API did not take a connection's routes: {error}");
    }
}
