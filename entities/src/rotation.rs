//! Rotates the secret key: seals every stored secret with a new key, in one transaction.

use sea_orm::TransactionTrait;

use crate::{
    Db, Error, Result,
    db::{
        cipher::{Cipher, SEALED_PREFIX},
        maintenance, migration,
        pool::WRONG_KEY,
        sql::sql,
    },
    installation::{self, tables::installation::Column},
    operations::idempotency,
};

/// A JSON column that holds sealed values.
struct SealedColumn {
    table: &'static str,
    column: &'static str,
    sql_type: &'static str,
}

const SEALED_COLUMNS: [SealedColumn; 4] = [
    SealedColumn {
        table: "subscriptions",
        column: "receiver",
        sql_type: "jsonb",
    },
    SealedColumn {
        table: "resources",
        column: "spec",
        sql_type: "jsonb",
    },
    SealedColumn {
        table: "operations",
        column: "state",
        sql_type: "jsonb",
    },
    SealedColumn {
        table: "changes",
        column: "content",
        sql_type: "json",
    },
];

/// Returns how many rows were rewritten, or `None` if the database already uses the new key.
/// Fails while a server is connected, because that server would go on sealing with the old key.
pub async fn rotate(url: &str, old: &Cipher, new: &Cipher) -> Result<Option<u64>> {
    let db = maintenance::connect(url).await?;
    migration::require_current(&db).await?;
    let tx = db.begin().await?;
    sql!("SET LOCAL idle_in_transaction_session_timeout = '5min'")
        .run(&tx)
        .await?;
    // This first check keeps the lock below from holding up a running server.
    maintenance::require_no_server(&tx).await?;
    // Each new connection checks the key in this table. So a server that starts now is either seen
    // by the second check, or waits for the lock and then finds the new key.
    sql!("LOCK TABLE installation").run(&tx).await?;
    let stored_check: Option<String> = installation::get(&tx, Column::KeyCheck).await?;
    if stored_check == Some(new.key_check()) {
        return Ok(None);
    }
    if stored_check.is_some_and(|check| check != old.key_check()) {
        return Err(Error::internal(WRONG_KEY));
    }
    maintenance::require_no_server(&tx).await?;

    let mut rows = 0;
    for column in SEALED_COLUMNS {
        rows += reseal(&tx, column, old, new).await?;
    }
    idempotency::forget_requests(&tx).await?;
    installation::set(&tx, Column::KeyCheck, new.key_check()).await?;
    tx.commit().await?;
    db.close().await?;
    Ok(Some(rows))
}

/// Rewrites one column in batches, and returns how many rows that took.
async fn reseal(tx: &impl Db, sealed: SealedColumn, old: &Cipher, new: &Cipher) -> Result<u64> {
    let SealedColumn {
        table,
        column,
        sql_type,
    } = sealed;
    let select = format!(
        "SELECT ctid::text, {column}::text FROM {table}
         WHERE {column}::text LIKE '%\"{SEALED_PREFIX}%'"
    );
    let update = format!(
        "UPDATE {table} SET {column} = new.json::{sql_type}
         FROM unnest($1::text[]::tid[], $2::text[]) new(row_id, json)
         WHERE ctid = new.row_id AND ctid = ANY($1::text[]::tid[])"
    );
    sql!(format!("LOCK TABLE {table} IN EXCLUSIVE MODE"))
        .run(tx)
        .await?;
    sql!(format!("DECLARE sealed_{table} CURSOR FOR {select}"))
        .run(tx)
        .await?;
    let mut rows = 0;
    loop {
        let batch = sql!(format!("FETCH 1000 FROM sealed_{table}"))
            .all::<(String, String)>(tx)
            .await?;
        if batch.is_empty() {
            return Ok(rows);
        }
        // A sealed value is a whole JSON string with no escapes, so splitting at quotes finds it.
        // A user's text that only looks like a sealed value does not decrypt, and stays as it is.
        let rewrite = |json: &str| {
            let reseal_part = |part: &str| old.reseal(part, new).unwrap_or_else(|| part.to_owned());
            json.split('"')
                .map(reseal_part)
                .collect::<Vec<_>>()
                .join("\"")
        };
        let (row_ids, documents): (Vec<_>, Vec<_>) = batch
            .into_iter()
            .map(|(row_id, json)| (row_id, rewrite(&json)))
            .unzip();
        rows += sql!(&update, row_ids, documents).run(tx).await?;
    }
}
