//! Gives a database a long history, by copying a real operation with its journal, its version and
//! its audit entry.

use crate::Database;

/// Adds finished operations until there are `total`, and makes every operation at least a day old.
/// The copies are spread over the last 80 days and over the clusters.
pub async fn grow_to(database: &Database, total: i64) {
    let missing = total - database.count("operations").await;
    let copy = format!(
        "BEGIN;
        -- The copies are sound by construction, and checking each reference would take most of the time.
        SET LOCAL session_replication_role = replica;
        SET LOCAL work_mem = '256MB';
        UPDATE operations SET created_at = created_at - interval '1 day', modified_at = modified_at - interval '1 day';
        CREATE TEMPORARY TABLE model ON COMMIT DROP AS
            SELECT * FROM operations WHERE workflow = 'connection.create' AND next_step IS NULL ORDER BY seq LIMIT 1;
        CREATE TEMPORARY TABLE heads ON COMMIT DROP AS SELECT id, last_new, row_number() OVER () - 1 AS number FROM clusters;
        CREATE TEMPORARY TABLE copies ON COMMIT DROP AS
            SELECT 'opr' || left(md5(random()::text), 17) AS id, 'prc' || left(md5(random()::text), 17) AS resource,
                   now() - interval '1 day' - interval '79 days' * (1 - n / {missing}.0) AS time,
                   heads.id AS cluster, last_new + 1 + n / count AS version
            FROM generate_series(0, {missing} - 1) n, (SELECT count(*) FROM heads) c, heads WHERE number = n % count ORDER BY n;
        INSERT INTO operations (id, workflow, workflow_version, verb, organization_id, folder_id, resource_id, created_by,
                                created_at, modified_at, state)
            SELECT c.id, workflow, workflow_version, verb, organization_id, folder_id, resource, created_by, time, time, state
            FROM copies c, model;
        INSERT INTO steps (operation_id, name, state, output, finished_at)
            SELECT c.id, name, state, output, time FROM (SELECT * FROM copies ORDER BY id) c,
                   LATERAL (SELECT * FROM steps WHERE operation_id = (SELECT id FROM model) ORDER BY seq) s;
        INSERT INTO versions (cluster_id, version, operation_id, created_at) SELECT cluster, version, id, time FROM copies;
        UPDATE clusters SET (last_new, dirty, deployed) =
            (SELECT max(version), max(version), max(version) FROM versions WHERE cluster_id = clusters.id);
        INSERT INTO audit_trail (time, subject, action, target, organization_id, folder_id, operation_id, after)
            SELECT c.time, subject, action, resource, organization_id, folder_id, c.id, after
            FROM copies c, (SELECT * FROM audit_trail WHERE operation_id = (SELECT id FROM model) LIMIT 1) a;
        COMMIT"
    );
    database.execute(&copy).await;
    // In a real installation, autovacuum and checkpoints would have processed these rows long ago.
    database.execute("VACUUM ANALYZE").await;
    database.execute("CHECKPOINT").await;
}
