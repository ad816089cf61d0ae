//! Locks that are on no row, for work that has no row to lock.

use super::{error::Result, pool::Tx, sql::sql};

/// Takes the lock with this name until the transaction ends.
pub(crate) async fn lock(tx: &Tx, name: &str) -> Result<()> {
    let lock = "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))";
    sql!(lock, name).run(tx).await?;
    Ok(())
}
