//! Tests operations that outlive the release that started them.

use trunkline_domain::{Reason, Refusal, resource::Change};
use trunkline_entities::{Result, resources};
use trunkline_tests::TestCloud;
use trunkline_workflows::{
    catalog,
    engine::{Registry, Step, Version, Workflow},
};

use super::trap::{Trap, forward};

#[tokio::test]
async fn an_operation_finishes_under_the_workflow_version_that_it_started_with() {
    let (mut cloud, trap) = Trap::start(TestCloud::builder()).await;
    trap.block(forward("allocate_vlan"));
    let mut order = cloud.order_trunk("ams-1").await;
    order.reaches("allocate_vlan").await;

    cloud
        .restart(|builder| {
            builder.registry = next_release;
            builder.settings.engine.probe = None;
        })
        .await;
    order.api = cloud.tenant.clone();
    order.succeeds().await;
    assert_eq!(order.steps().await.steps.len(), 8);
    cloud
        .order_trunk("ams-1")
        .await
        .fails_with(Reason::PopClosed)
        .await;
}

#[tokio::test]
async fn an_older_release_leaves_an_unknown_workflow_version_to_a_newer_one() {
    let (mut cloud, trap) =
        Trap::start(TestCloud::builder().with(|builder| builder.registry = next_release)).await;
    trap.block(forward("refuse"));
    let mut order = cloud.order_trunk("ams-1").await;
    order.reaches("refuse").await;

    cloud
        .restart(|builder| {
            builder.registry = catalog::registry;
            builder.settings.engine.probe = None;
        })
        .await;
    cloud.tenant.retry(&order.id).await.unwrap();
    let error = cloud
        .engine()
        .run(&order.id.parse().unwrap())
        .await
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "this release does not know version 2 of workflow trunk.create"
    );

    cloud
        .restart(|builder| builder.registry = next_release)
        .await;
    order.api = cloud.tenant.clone();
    order.fails_with(Reason::PopClosed).await;
}

/// Returns a registry with a second version of `trunk.create`. That version shares no step with the
/// first, and always fails.
fn next_release() -> Registry {
    async fn refuse(_: &mut Step, _: &mut Change) -> Result<()> {
        Err(Refusal::new(Reason::PopClosed, "Version 2 ran.").into())
    }
    async fn remove(step: &mut Step, change: &mut Change) -> Result<()> {
        resources::delete(&change.resource().id).run(&step.tx).await
    }
    catalog::registry()
        .with(Workflow::new("trunk.create", Version(2), remove).step("refuse", refuse))
}
