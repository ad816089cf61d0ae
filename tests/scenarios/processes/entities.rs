//! The sea-orm entities describe exactly the schema that the migrations create.

use std::collections::BTreeSet;

use sea_orm::{ColumnType, Identity, RelationDef};
use trunkline_entities::{Db, schema};
use trunkline_tests::Database;

const COLUMNS: &str = "
    SELECT concat(relname, '.', attname, ' ', format_type(atttypid, NULL),
                  CASE WHEN NOT attnotnull THEN ' null' END,
                  CASE WHEN attnum = ANY(conkey) THEN ' key' END)
    FROM pg_class t JOIN pg_attribute ON attrelid = t.oid
    LEFT JOIN pg_constraint ON conrelid = t.oid AND contype = 'p'
    WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'
      AND relname <> 'seaql_migrations' AND attnum > 0 AND NOT attisdropped";

/// Lists each foreign key twice, once as each of its two tables sees it.
const RELATIONS: &str = "
    WITH foreign_keys AS (
        SELECT conrelid::regclass || '.' || (
                   SELECT string_agg(attname, ',' ORDER BY array_position(conkey, attnum))
                   FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY(conkey)) AS child,
               confrelid::regclass || '.' || (
                   SELECT string_agg(attname, ',' ORDER BY array_position(confkey, attnum))
                   FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY(confkey)) AS parent
        FROM pg_constraint WHERE contype = 'f')
    SELECT child || ' belongs to ' || parent FROM foreign_keys
    UNION ALL SELECT parent || ' has ' || child FROM foreign_keys";

#[tokio::test]
async fn every_table_has_an_entity_and_every_foreign_key_a_relation() {
    let database = Database::create().await;
    let store = database.open(1).await;
    let mut columns = BTreeSet::new();
    let mut relations = BTreeSet::new();
    for table in schema::tables() {
        if let Err(error) = store.db().query_all_raw(table.select_all).await {
            panic!("the entity of {} cannot select: {error}", table.name);
        }
        for (name, definition) in table.columns {
            let sql_type = postgres_type(definition.get_column_type());
            let null = if definition.is_null() { " null" } else { "" };
            let key = if table.primary_key.contains(&name) {
                " key"
            } else {
                ""
            };
            columns.insert(format!("{}.{name} {sql_type}{null}{key}", table.name));
        }
        let foreign_keys = table.relations.iter().filter(|relation| !relation.skip_fk);
        relations.extend(foreign_keys.map(describe));
    }
    store.close().await;

    assert_same(&columns, database.select(COLUMNS).await);
    assert_same(&relations, database.select(RELATIONS).await);
}

#[track_caller]
fn assert_same(in_entities: &BTreeSet<String>, in_database: Vec<String>) {
    let in_database = BTreeSet::from_iter(in_database);
    let missing: Vec<_> = in_database.difference(in_entities).collect();
    let extra: Vec<_> = in_entities.difference(&in_database).collect();
    assert!(
        missing.is_empty() && extra.is_empty(),
        "only in the database: {missing:?}\nonly in the entities: {extra:?}"
    );
}

fn describe(relation: &RelationDef) -> String {
    let names = |columns: &Identity| {
        let names: Vec<_> = columns.iter().map(ToString::to_string).collect();
        names.join(",")
    };
    format!(
        "{}.{} {} {}.{}",
        relation.from_tbl.sea_orm_table(),
        names(&relation.from_col),
        if relation.is_owner {
            "has"
        } else {
            "belongs to"
        },
        relation.to_tbl.sea_orm_table(),
        names(&relation.to_col),
    )
}

fn postgres_type(column_type: &ColumnType) -> String {
    match column_type {
        ColumnType::String(_) => "text".to_owned(),
        ColumnType::Integer => "integer".to_owned(),
        ColumnType::BigInteger => "bigint".to_owned(),
        ColumnType::Double => "double precision".to_owned(),
        ColumnType::Boolean => "boolean".to_owned(),
        ColumnType::TimestampWithTimeZone => "timestamp with time zone".to_owned(),
        ColumnType::Json => "json".to_owned(),
        ColumnType::JsonBinary => "jsonb".to_owned(),
        ColumnType::VarBinary(_) => "bytea".to_owned(),
        ColumnType::Array(item) => format!("{}[]", postgres_type(item)),
        ColumnType::Custom(name) => name.to_string(),
        unknown => panic!("add the Postgres name of {unknown:?} to this test"),
    }
}
