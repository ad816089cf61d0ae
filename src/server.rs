//! One server: the API, the workers and the periodic jobs.

use std::time::Duration;

use poem_openapi::OpenApi;
use tokio::task::JoinSet;
use trunkline_runtime::Listener;
use trunkline_service::{Service, offboarding};
use trunkline_workflows::{
    Workflows,
    dispatch::{self, RedisAddress},
    engine::Engine,
};

pub struct Server {
    pub url: String,
    pub engine: Engine,
    tasks: JoinSet<()>,
}

impl Server {
    /// Redis need not be up yet.
    pub fn start(
        workflows: Workflows,
        redis: RedisAddress,
        listener: Listener,
        settings: trunkline_service::Settings,
        extra_routes: impl OpenApi + 'static,
    ) -> Self {
        let url = listener.url.clone();
        let service = Service::new(workflows.clone(), settings);
        let routes = trunkline_api::endpoint(service.clone(), extra_routes);
        let engine = workflows.engine;
        let mut tasks = JoinSet::new();
        tasks.spawn(dispatch::serve(workflows.dispatcher, redis));
        tasks.spawn(workflows.jobs.serve());
        tasks.spawn(offboarding::carry_on(service));
        tasks.spawn(listener.serve(routes, engine.stopping.clone()));
        Self { url, engine, tasks }
    }

    /// Answers the requests and commits the steps that are in flight. Long polls return early.
    pub async fn stop(self) {
        self.engine.stopping.cancel();
        self.tasks.join_all().await;
        let _ = tokio::time::timeout(Duration::from_secs(2), self.engine.store.close()).await;
    }
}
