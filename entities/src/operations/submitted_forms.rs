//! Keeps the dashboard's form that placed an order, for as long as the order's operation is kept.

use trunkline_domain::id::OperationId;

use super::tables::submitted_form::{ActiveModel, Entity};
use crate::{Db, Result, db::prelude::*};

pub struct SubmittedForm {
    /// The form's path and query.
    pub address: String,
    /// The fields, URL-encoded.
    pub fields: String,
}

/// Stores the form. A form that is sent twice leads to the same operation, and is stored once.
pub async fn store(db: &impl Db, operation: &OperationId, form: SubmittedForm) -> Result<()> {
    let row = ActiveModel {
        operation_id: Set(operation.to_string()),
        address: Set(form.address),
        fields: Set(form.fields),
    };
    Entity::insert(row)
        .on_conflict(expr::skip_conflicts())
        .exec_without_returning(db)
        .await?;
    Ok(())
}

pub async fn get(db: &impl Db, operation: &OperationId) -> Result<Option<SubmittedForm>> {
    let row = Entity::find_by_id(operation.as_str()).one(db).await?;
    Ok(row.map(|row| SubmittedForm {
        address: row.address,
        fields: row.fields,
    }))
}
