//! The page that shows one operation: its steps, and what it did to the network.

use serde_json::json;
use trunkline_service::{Result, overview::operations::detail};
use trunkline_wire::diff;

use super::operations;
use crate::dashboard::{
    forms,
    page::{Answer, Page},
    params::Params,
    visit::Visit,
};

pub async fn show(visit: &Visit, id: &str) -> Result<Page> {
    let detail = detail(visit, id).await?;
    let progress = json!(trunkline_service::operations::list_steps(visit, id).await?);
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

    Ok(Page::new(
        "operation.html",
        json!({
            "operation": detail.summary,
            "workflow": detail.workflow,
            "resource_moved_away": detail.resource_moved_away,
            "progress": progress,
            "input": diff::lines(&detail.before, &detail.after),
            "output": trunkline_service::operations::get(visit, id).await?,
            "took": outputs("took").collect::<Vec<_>>(),
            "gave_up": outputs("gaveUp").collect::<Vec<_>>(),
            "pieces": diff::pieces(outputs("changes")),
            "versions": detail.versions,
            "last_retry": detail.last_retry,
            "form_again": forms::to_send_again(visit, id).await?,
            "may_retry": detail.may_retry,
            "may_cancel": detail.may_cancel,
        }),
    ))
}

pub async fn retry_or_cancel(visit: &Visit, id: &str, form: &Params) -> Result<Answer> {
    operations::send_verb(visit, id, operations::read_verb(form)?).await?;
    Ok(Answer::Redirect(visit.path.clone()))
}
