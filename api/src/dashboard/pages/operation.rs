//! One operation: its steps, and what it did to the network.

use serde_json::{Value, json};
use trunkline_domain::{access::Permission, resource::Change};
use trunkline_entities::{clusters::versions, operations::Operation, resources};

use super::operations;
use crate::{
    dashboard::{Answer, Page, diff, params::Params, visit::Visit},
    http::Result,
    rest::tenant::View,
};

pub async fn show(visit: &Visit, id: &str) -> Result<Page> {
    let operation = visit.operation(id, Permission::View).await?;
    let progress = visit
        .read(&format!("/operations/{}/steps", operation.id))
        .await?;
    let steps = progress["steps"]
        .as_array()
        .map(Vec::as_slice)
        .unwrap_or_default();
    let outputs = |field: &'static str| {
        steps
            .iter()
            .filter_map(move |step| step["output"][field].as_array())
            .flatten()
    };

    let change: Change = serde::Deserialize::deserialize(&operation.state)?;
    let view = View::default();
    let [before, after] = change
        .without_keys()
        .map(|resource| resource.map_or(Ok(Value::Null), |resource| view.show_any(&resource)));
    let mut before = before?;
    let mut after = after?;
    // It is the same constant on both sides, and would be untrue of an unfinished change.
    for message in [&mut before, &mut after]
        .into_iter()
        .filter_map(Value::as_object_mut)
    {
        message.retain(|field, value| field != "status" || value != "ACTIVE");
    }
    let resource = resources::get(visit.db(), &operation.resource_id).await?;
    Ok(Page::new(
        "operation.html",
        json!({
            "operation": operations::summaries(visit, std::slice::from_ref(&operation)).await?.pop(),
            "workflow": format!("{} v{}", operation.workflow, operation.workflow_version),
            "resource_exists": resource.is_some_and(|stored| visit.caller.may(Permission::View, stored.resource.target())),
            "progress": progress,
            "input": diff::lines(&before, &after),
            "output": visit.read(&format!("/operations/{}", operation.id)).await?,
            "took": outputs("took").collect::<Vec<_>>(),
            "gave_up": outputs("gaveUp").collect::<Vec<_>>(),
            "pieces": diff::pieces(outputs("changes")),
            "versions": if visit.may(Permission::Inspect) { deploys(visit, &operation).await? } else { Vec::new() },
            "may_retry": !operation.is_done() && visit.caller.may(Permission::Steer, operation.target()),
            "may_cancel": visit.engine().can_turn_back(&operation) && visit.require_may_cancel(&operation).is_ok(),
        }),
    ))
}

pub async fn steer(visit: &Visit, id: &str, form: &Params) -> Result<Answer> {
    operations::steer(visit, id, operations::verb(form)?).await?;
    Ok(Answer::Redirect(visit.path.clone()))
}

/// Each of its versions, and the deploy that carried it.
async fn deploys(visit: &Visit, operation: &Operation) -> Result<Vec<Value>> {
    let mut deploys = Vec::new();
    for published in versions::of_operation(visit.db(), &operation.id).await? {
        let deploy = versions::deploy_of(visit.db(), &published.cluster, published.version).await?;
        deploys.push(json!({"cluster": published.cluster, "version": published.version, "refused": published.rejection.is_some(), "deploy": deploy}));
    }
    Ok(deploys)
}
