//! Puts every stored secret under a new key, in one transaction.

use sea_orm::TransactionTrait;

use crate::{
    Db, Error, Result,
    db::{
        cipher::{Cipher, FORMAT},
        migration,
        pool::WRONG_KEY,
        sql::sql,
        store,
    },
    operations::idempotency,
};

/// Each column that holds sealed values: its table, name and type.
const SEALED: [[&str; 3]; 3] = [
    ["resources", "spec", "jsonb"],
    ["operations", "state", "jsonb"],
    ["changes", "content", "json"],
];

/// Returns how many rows it rewrote, or `None` if the database was under `new` already.
pub async fn rotate(url: &str, old: &Cipher, new: &Cipher) -> Result<Option<u64>> {
    let db = store::connect(url).await?;
    migration::require_current(&db).await?;
    let tx = db.begin().await?;
    sql!("SET LOCAL idle_in_transaction_session_timeout = '5min'")
        .run(&tx)
        .await?;
    // Before the lock too, which would hold up a running server.
    require_no_server(&tx).await?;
    // Each new connection checks the key in this table. So a server is either seen below, or finds the new key.
    sql!("LOCK TABLE installation").run(&tx).await?;
    let check = sql!("SELECT key_check FROM installation")
        .one::<Option<String>>(&tx)
        .await?;
    if check == Some(new.check()) {
        return Ok(None);
    }
    if check.is_some_and(|check| check != old.check()) {
        return Err(Error::internal(WRONG_KEY));
    }
    require_no_server(&tx).await?;

    let mut rows = 0;
    for column in SEALED {
        rows += reseal(&tx, column, old, new).await?;
    }
    idempotency::forget_requests(&tx).await?;
    sql!("UPDATE installation SET key_check = $1", new.check())
        .run(&tx)
        .await?;
    tx.commit().await?;
    db.close().await?;
    Ok(Some(rows))
}

/// A running one would go on sealing with the old key.
pub(crate) async fn require_no_server(tx: &impl Db) -> Result<()> {
    let others = "SELECT DISTINCT coalesce(host(client_addr), 'a local socket') FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'trunkline' AND pid <> pg_backend_pid()";
    let mut addresses = Vec::new();
    // The backend of a connection that has just closed may linger for a moment.
    for _ in 0..20 {
        sql!("SELECT pg_stat_clear_snapshot()").run(tx).await?;
        addresses = sql!(others).all::<String>(tx).await?;
        if addresses.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    Err(Error::internal(format!(
        "a server is connected, from {}; stop them all first",
        addresses.join(", ")
    )))
}

async fn reseal(
    tx: &impl Db,
    [table, column, kind]: [&str; 3],
    old: &Cipher,
    new: &Cipher,
) -> Result<u64> {
    let select = format!(
        "SELECT ctid::text, {column}::text FROM {table} WHERE {column}::text LIKE '%\"{FORMAT}%'"
    );
    let update = format!(
        "UPDATE {table} SET {column} = new.json::{kind} FROM unnest($1::text[]::tid[], $2::text[]) new(place, json)
         WHERE ctid = new.place AND ctid = ANY($1::text[]::tid[])"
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
        // A sealed value is a whole string with no escapes. A user's text that only looks like one does not decrypt.
        let rewrite = |json: &str| {
            let part = |part: &str| old.reseal(part, new).unwrap_or_else(|| part.to_owned());
            json.split('"').map(part).collect::<Vec<_>>().join("\"")
        };
        let (places, texts): (Vec<_>, Vec<_>) = batch
            .into_iter()
            .map(|(place, json)| (place, rewrite(&json)))
            .unzip();
        rows += sql!(&update, places, texts).run(tx).await?;
    }
}
