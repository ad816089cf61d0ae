//! Keeps what was typed into a form, so that it can come back if its order fails later.

use trunkline_domain::access::Permission;
use trunkline_entities::operations::submitted_forms;

use crate::{Context, Result, visible};

/// A form whose order has failed or was cancelled.
pub struct FailedForm {
    /// The form's path and query.
    pub address: String,
    /// The fields, URL-encoded.
    pub fields: String,
    /// Why the order did not take effect.
    pub error: String,
}

/// Stores the form with which the caller has just started an operation. `fields` must hold no
/// secret.
pub async fn store(context: &Context, id: &str, address: String, fields: String) -> Result<()> {
    let operation = visible::operation(context, id, Permission::View).await?;
    let form = submitted_forms::SubmittedForm { address, fields };
    Ok(submitted_forms::store(context.db(), &operation.id, form).await?)
}

/// Returns the form behind an operation that the caller started, once it has ended with an error.
pub async fn of_failed_operation(context: &Context, id: &str) -> Result<Option<FailedForm>> {
    let operation = visible::operation(context, id, Permission::View).await?;
    let is_own_and_done = operation.created_by == context.caller.subject && operation.is_done();
    let Some(error) = operation.error.filter(|_| is_own_and_done) else {
        return Ok(None);
    };
    let form = submitted_forms::get(context.db(), &operation.id).await?;
    Ok(form.map(|form| FailedForm {
        address: form.address,
        fields: form.fields,
        error: error.message,
    }))
}
