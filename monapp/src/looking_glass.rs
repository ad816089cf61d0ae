//! Reads a connection's routes when someone asks the looking glass.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::Mutex, task::JoinSet};
use trunkline_wire::monapp::{Look, LookAnswer, TakeLooksRequest};

use crate::Shared;

const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn run(shared: &Arc<Shared>) {
    let request = TakeLooksRequest {
        monapp_id: shared.monapp.id.clone(),
    };
    // Each router has a lock, so it gets one request at a time, and a slow router delays no other.
    let mut router_locks = HashMap::<_, Arc<Mutex<()>>>::new();
    let mut tasks = JoinSet::new();
    loop {
        while tasks.try_join_next().is_some() {}
        let looks = shared
            .monapp
            .api
            .take_looks(&request, LONG_POLL_TIMEOUT)
            .await
            .unwrap_or_default();
        if looks.is_empty() {
            // The API may be down or stopping, and then the call returns at once. The loop that
            // lists the devices logs that.
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        for look in looks {
            let router_lock = router_locks.entry(look.edge.name.clone()).or_default();
            tasks.spawn(answer(shared.clone(), router_lock.clone(), look));
        }
    }
}

async fn answer(shared: Arc<Shared>, router_lock: Arc<Mutex<()>>, look: Look) {
    let Look { edge, connection } = look;
    let _guard = router_lock.lock().await;
    let routes = shared
        .monapp
        .sensors
        .looking_glass(&edge, &connection)
        .await;
    let answer = LookAnswer {
        connection,
        seen: routes
            .inspect_err(|failure| tracing::warn!(device = %edge.name, "{}", failure.message))
            .ok(),
    };
    if let Err(error) = shared.monapp.api.answer_look(&answer).await {
        tracing::warn!(device = %edge.name, "the API did not take a connection's routes: {error}");
    }
}
