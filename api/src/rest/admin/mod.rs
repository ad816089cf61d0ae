//! Accounts, quotas, the audit trail and the invariants. These changes take effect at once, without an operation.

mod access;
mod oversight;
mod search;
mod tenancy;

use serde::Serialize;
use trunkline_entities::{
    Tx,
    accounts::audit::{self, Event},
};

use crate::http::{Call, Json, Reply};

pub fn routes() -> impl poem_openapi::OpenApi {
    (
        tenancy::Tenancy,
        access::Access,
        oversight::Oversight,
        search::Search,
    )
}

impl Call {
    /// Commits a change together with its entry in the audit trail, and answers with `reply`.
    async fn commit<T: Serialize, R>(
        &self,
        tx: Tx,
        event: Event,
        [before, after]: [Option<&T>; 2],
        reply: R,
    ) -> Reply<R> {
        audit::record(&tx, &self.caller.subject, event.changing(before, after)?).await?;
        tx.commit().await?;
        Ok(Json(reply))
    }
}
