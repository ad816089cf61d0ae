//! Checks that a pooled connection to Postgres carries nothing over from one user to the next. Each
//! store here has only one connection.

use sea_orm::{DbBackend, Statement};
use trunkline_entities::{Db, Store};
use trunkline_tests::{Database, eventually};

const INSERT: &str = "INSERT INTO port_marks VALUES ('a/1', 'BROKEN', '')";

#[tokio::test]
async fn only_a_committed_transaction_stays() {
    let (database, store) = open().await;
    let backend = select_number(store.db(), "pg_backend_pid()").await;
    store
        .begin()
        .await
        .unwrap()
        .execute_unprepared(INSERT)
        .await
        .unwrap();

    let failed = store.begin().await.unwrap();
    failed.execute_unprepared(INSERT).await.unwrap();
    failed.execute_unprepared(INSERT).await.unwrap_err();
    drop(failed);
    assert_eq!(
        select_number(store.db(), "count(*) FROM port_marks").await,
        0
    );

    let kept = store.begin().await.unwrap();
    kept.execute_unprepared(INSERT).await.unwrap();
    kept.commit().await.unwrap();
    assert_eq!(database.count("port_marks").await, 1);
    assert_eq!(select_number(store.db(), "pg_backend_pid()").await, backend);
}

#[tokio::test]
async fn a_dropped_transaction_frees_its_locks_before_the_connection_is_used_again() {
    let (database, store) = open().await;
    // A snapshot may stay idle for minutes, so only the rollback can free the lock during this
    // test.
    let tx = store.snapshot().await.unwrap();
    tx.execute_unprepared("SELECT pg_advisory_xact_lock(1)")
        .await
        .unwrap();
    assert_eq!(advisory_locks(&database, "granted").await, 1);
    drop(tx);
    eventually("the lock is free", async || {
        advisory_locks(&database, "granted").await == 0
    })
    .await;
}

#[tokio::test]
async fn an_abandoned_statement_gives_its_answer_to_nobody() {
    let (database, store) = open().await;
    let other = database.open(1).await;
    for in_transaction in [false, true] {
        let holder = other.snapshot().await.unwrap();
        holder
            .execute_unprepared("SELECT pg_advisory_xact_lock(1)")
            .await
            .unwrap();
        let abandoned = async {
            let blocked = "1 FROM pg_advisory_xact_lock(1)";
            if !in_transaction {
                return select_number(store.db(), blocked).await;
            }
            let tx = store.begin().await.unwrap();
            tx.execute_unprepared(INSERT).await.unwrap();
            select_number(&tx, blocked).await
        };
        tokio::select! {
            _ = abandoned => panic!("it did not wait for the lock"),
            () = eventually("it waits", async || advisory_locks(&database, "NOT granted").await == 1) => {}
        }
        holder.commit().await.unwrap();
        assert_eq!(
            select_number(store.db(), "count(*) + 7 FROM port_marks").await,
            7
        );
    }
}

#[tokio::test]
async fn a_connection_that_postgres_ends_fails_once_and_is_replaced() {
    let (_database, store) = open().await;
    let error = store
        .db()
        .execute_unprepared("SELECT pg_terminate_backend(pg_backend_pid())")
        .await
        .unwrap_err();
    assert!(trunkline_entities::Error::from(error).is_outage());
    assert_eq!(select_number(store.db(), "7").await, 7);
}

async fn open() -> (Database, Store) {
    let database = Database::create().await;
    let store = database.open(1).await;
    (database, store)
}

async fn select_number(db: &impl Db, select: &str) -> i64 {
    let statement = Statement::from_string(
        DbBackend::Postgres,
        format!("SELECT (SELECT {select})::bigint"),
    );
    db.query_one_raw(statement)
        .await
        .unwrap()
        .unwrap()
        .try_get_by_index(0)
        .unwrap()
}

async fn advisory_locks(database: &Database, condition: &str) -> i64 {
    let in_this_database =
        "database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    database
        .count(&format!(
            "pg_locks WHERE locktype = 'advisory' AND {in_this_database} AND {condition}"
        ))
        .await
}
