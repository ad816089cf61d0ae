//! Lists the SQL statements that Postgres ran, from `pg_stat_statements`.

use std::process::Command;

use super::site::Site;
use crate::Database;

pub const SETTINGS: &[&str] = &[
    "shared_preload_libraries=pg_stat_statements",
    "pg_stat_statements.track_planning=on",
];

pub async fn reset(database: &Database) {
    database
        .execute(
            "CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()",
        )
        .await;
}

/// Prints each frequent statement's time and calls per workflow, the costliest first.
pub async fn print(database: &Database, workflows: u32) {
    let select = format!(
        "SELECT format('%s ms, %s planning, %s calls: %s', round(((total_exec_time + total_plan_time) / {workflows})::numeric, 3),
                       round((total_plan_time / {workflows})::numeric, 3), round(calls::numeric / {workflows}, 2),
                       left(regexp_replace(query, '\\s+', ' ', 'g'), 120))
         FROM pg_stat_statements WHERE calls * 50 > {workflows} ORDER BY total_exec_time + total_plan_time DESC"
    );
    database
        .select(&select)
        .await
        .iter()
        .for_each(|line| println!("   {line}"));
}

/// Returns the statements that an otherwise idle installation runs to create a connection and
/// delete it again. A statement is listed once for each time that it ran, and BEGIN and COMMIT are
/// included. The shortest list of several rounds is returned, which leaves out periodic work.
pub async fn of_one_connection(program: fn(&str) -> Command) -> anyhow::Result<Vec<String>> {
    let site = Site::start(1, program, SETTINGS).await;
    let mut rounds = Vec::new();
    for _ in 0..15 {
        reset(&site.database).await;
        site.trunk(0).delete(&site.trunk(0).create().await?).await?;
        let each = "SELECT query FROM pg_stat_statements, generate_series(1, calls) WHERE query NOT LIKE '%pg_stat_statements%'";
        rounds.push(site.database.select(each).await);
    }
    Ok(rounds.into_iter().min_by_key(Vec::len).unwrap())
}
