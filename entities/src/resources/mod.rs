//! Tenants' resources, all kinds in one table.

pub mod baselines;
pub mod claims;
pub mod drains;
pub mod pools;
pub mod port_marks;
pub mod quotas;

use std::collections::{BTreeMap, BTreeSet};

use sea_orm::{
    ColumnTrait, EntityTrait, FromQueryResult, Order, QueryFilter, QueryOrder, QueryTrait,
    sea_query::Expr,
};
use trunkline_domain::{
    id::{ClusterId, FolderId, OperationId, OrganizationId, ResourceId, ZoneId},
    pool::PoolKind,
    resource::{Kind, Resource, Resources, Status},
};

use crate::{
    Db, Error, Result, Tx, Writes,
    db::{
        page::{Page, PageRequest},
        sql::{Sql, parsed, sql, texts},
    },
    tables::resource::{Column, Entity, Model},
};

#[derive(Clone, Debug)]
pub struct Stored {
    pub resource: Resource,
    pub status: Status,
    pub held_by: Option<OperationId>,
}

#[derive(Default)]
pub struct Filter<'a> {
    pub organization: Option<&'a OrganizationId>,
    pub parent: Option<&'a ResourceId>,
    pub name: Option<&'a str>,
    pub status: Option<Status>,
    /// An id, or part of a name or a description.
    pub text: Option<&'a str>,
    /// Only the tickets that wait for an answer.
    pub pending: bool,
    /// Lower-case text that its id, its name or its stored spec contains.
    pub trace: Option<&'a str>,
    /// Only those in these folders.
    pub folders: Option<Vec<FolderId>>,
}

pub(crate) const PENDING_TICKET: &str =
    "kind = 'ticket' AND spec->>'answer' IS NULL AND (spec->>'expires_at')::timestamptz > now()";

pub async fn get(db: &impl Db, id: &ResourceId) -> Result<Option<Stored>> {
    Ok(get_many(db, [id]).await?.pop())
}

pub async fn get_many(
    db: &impl Db,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<Vec<Stored>> {
    by_ids(db, texts(ids), "SELECT * FROM resources WHERE id = ANY($1)").await
}

/// Keeps them from being changed or deleted until the transaction ends.
pub async fn lock_shared(
    tx: &Tx,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<Vec<Stored>> {
    by_ids(
        tx,
        texts(ids),
        "SELECT * FROM resources WHERE id = ANY($1) ORDER BY id FOR SHARE",
    )
    .await
}

pub async fn lock(tx: &Tx, id: &ResourceId) -> Result<Option<Stored>> {
    Ok(by_ids(
        tx,
        texts([id]),
        "SELECT * FROM resources WHERE id = ANY($1) FOR UPDATE",
    )
    .await?
    .pop())
}

/// Oldest first.
pub async fn list(
    db: &impl Db,
    kinds: &[Kind],
    filter: Filter<'_>,
    page: PageRequest,
) -> Result<Page<Stored>> {
    let child_of = |parent: &ResourceId| {
        Expr::cust_with_values(
            "id IN (SELECT resource_id FROM parents WHERE parent_id = $1)",
            [parent.as_str()],
        )
    };
    let matches = "(id = $1 OR strpos(lower(concat_ws(' ', name, spec->>'trunk_name', description)), lower($1)) > 0)";
    let query = Entity::find()
        .apply_if(filter.trace, |query, text| {
            query.filter(Expr::cust_with_values(
                "strpos(lower(concat(id, name, spec)), $1) > 0",
                [text],
            ))
        })
        .apply_if(filter.text, |query, text| {
            query.filter(Expr::cust_with_values(matches, [text]))
        })
        .apply_if(
            filter.pending.then_some(PENDING_TICKET),
            |query, pending| query.filter(Expr::cust(pending)),
        )
        .filter(Column::Kind.is_in(texts(kinds)))
        .apply_if(filter.folders, |query, folders| {
            query.filter(Column::FolderId.is_in(texts(folders)))
        })
        .apply_if(filter.organization, |query, id| {
            query.filter(Column::OrganizationId.eq(id.as_str()))
        })
        .apply_if(filter.parent, |query, parent| {
            query.filter(child_of(parent))
        })
        .apply_if(filter.name, |query, name| {
            query.filter(Column::Name.eq(name))
        })
        .apply_if(filter.status, |query, status| {
            query.filter(Column::Status.eq(status.as_str()))
        });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

pub async fn all(db: &impl Db) -> Result<Vec<Stored>> {
    Entity::find()
        .order_by_asc(Column::Seq)
        .all(db)
        .await?
        .into_iter()
        .map(Stored::try_from)
        .collect()
}

/// The resources that rely on something in the inventory. Of the subnets, which are many and rely only on their zone, it
/// gives the first few in these zones.
pub async fn relying_on_inventory(db: &impl Db, subnets_in: Vec<&ZoneId>) -> Result<Vec<Stored>> {
    let kinds = [
        Kind::Trunk,
        Kind::PrivateConnection,
        Kind::PublicConnection,
        Kind::RoutingInstance,
        Kind::Maintenance,
    ];
    let mut relying = read(
        db,
        sql!(
            "SELECT * FROM resources WHERE kind = ANY($1) ORDER BY seq",
            texts(kinds)
        ),
    )
    .await?;
    let select = "SELECT * FROM resources WHERE kind = 'subnet' AND spec->>'zone' = $1 ORDER BY seq LIMIT 100";
    for zone in subnets_in {
        relying.extend(read(db, sql!(select, zone.as_str())).await?);
    }
    Ok(relying)
}

/// The trunks that have a VLAN on a cluster, and its connections too if asked. One whose VLAN is Free again is left
/// out although its row still names it, since the VLAN may be another's by now.
pub async fn on_cluster(
    db: &impl Db,
    cluster: &ClusterId,
    connections: bool,
    in_folders: Option<&[FolderId]>,
) -> Result<Vec<Stored>> {
    let select = "SELECT r.* FROM pool_values v JOIN resources r ON r.id = v.resource_id
                  WHERE v.scope = $1 AND v.kind = ANY($2) AND (v.state = 'BUSY' OR v.operation_id IS NOT NULL)
                    AND v.value = coalesce(r.spec->>'service_vlan', r.spec #>> '{handoff,vlan}')
                    AND v.scope = coalesce(r.spec #>> '{placement,cluster}', r.spec #>> '{handoff,cluster}')";
    let kinds = texts(
        [PoolKind::ServiceVlan]
            .into_iter()
            .chain(connections.then_some(PoolKind::HandoffVlan)),
    );
    let select = match in_folders {
        None => sql!(select, cluster.as_str(), kinds),
        Some(folders) => sql!(
            format!("{select} AND r.folder_id = ANY($3)"),
            cluster.as_str(),
            kinds,
            texts(folders)
        ),
    };
    read(db, select).await
}

/// How many trunks and connections these folders have on each cluster.
pub async fn links_by_cluster(
    db: &impl Db,
    folders: &[FolderId],
) -> Result<BTreeMap<ClusterId, usize>> {
    let select = "SELECT cluster, count(*) FROM resources,
                      coalesce(spec #>> '{placement,cluster}', spec #>> '{handoff,cluster}') AS cluster
                  WHERE folder_id = ANY($1) AND kind IN ('trunk', 'private_connection', 'public_connection') AND cluster IS NOT NULL
                  GROUP BY cluster";
    let counts = sql!(select, texts(folders))
        .all::<(String, i64)>(db)
        .await?;
    counts
        .into_iter()
        .map(|(cluster, count)| Ok((cluster.parse()?, count as usize)))
        .collect()
}

/// Those of these connections that are in a routing instance, or are joining or leaving one.
pub async fn attached(
    db: &impl Db,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<BTreeSet<ResourceId>> {
    let select = "SELECT DISTINCT parent_id FROM parents WHERE parent_id = ANY($1)";
    Ok(parsed(sql!(select, texts(ids)).all(db).await?)?
        .into_iter()
        .collect())
}

pub async fn of_organizations(
    db: &impl Db,
    kind: Kind,
    ids: impl IntoIterator<Item = &OrganizationId>,
) -> Result<Vec<Stored>> {
    read(
        db,
        sql!(
            "SELECT * FROM resources WHERE organization_id = ANY($1) AND kind = $2",
            texts(ids),
            kind.as_str()
        ),
    )
    .await
}

/// Oldest first.
pub async fn maintenances(db: &impl Db) -> Result<Vec<Stored>> {
    read(
        db,
        sql!("SELECT * FROM resources WHERE kind = 'maintenance' ORDER BY seq"),
    )
    .await
}

/// The ACTIVE connections that are under a failover test. One whose ending has just failed gets a minute's rest.
pub async fn failover_tests(db: &impl Db, ending_verb: &str) -> Result<Vec<Stored>> {
    let select = "SELECT * FROM resources r
        WHERE spec->>'failover_until' IS NOT NULL AND status = 'ACTIVE'
          AND NOT EXISTS (SELECT FROM operations o WHERE o.resource_id = r.id AND verb = $1 AND error->>'reason' <> 'CANCELLED'
                                                     AND modified_at > now() - interval '1 minute')";
    read(db, sql!(select, ending_verb)).await
}

/// The first few resources that refer to this one, now or after their operations. `busy` leaves out the ACTIVE.
pub async fn dependants(db: &impl Db, id: &ResourceId, busy: bool) -> Result<Vec<Stored>> {
    let select = "SELECT r.* FROM parents p JOIN resources r ON r.id = p.resource_id
                  WHERE p.parent_id = $1 AND (NOT $2 OR r.operation_id IS NOT NULL) ORDER BY r.seq LIMIT 100";
    // Most have none, and Postgres plans the join afresh each time.
    if sql!(
        "SELECT FROM parents WHERE parent_id = $1 LIMIT 1",
        id.as_str()
    )
    .run(db)
    .await?
        == 0
    {
        return Ok(Vec::new());
    }
    read(db, sql!(select, id.as_str(), busy)).await
}

/// The resources that these refer to, and those that refer to them.
pub async fn neighbours(db: &impl Db, ids: &[ResourceId]) -> Result<Vec<Stored>> {
    let text = "SELECT * FROM resources WHERE id IN (SELECT parent_id FROM parents WHERE resource_id = ANY($1)
                                                     UNION SELECT resource_id FROM parents WHERE parent_id = ANY($1))";
    by_ids(db, texts(ids), text).await
}

/// The first few of one resource's neighbours, by kind and then by age, and how many there are.
pub async fn first_neighbours(
    db: &impl Db,
    id: &ResourceId,
    in_folders: Option<Vec<FolderId>>,
    most: usize,
) -> Result<(Vec<Stored>, usize)> {
    let select = "SELECT r.*, total FROM (
        SELECT id, count(*) OVER () AS total FROM resources
        WHERE id IN (SELECT parent_id FROM parents WHERE resource_id = $1 UNION SELECT resource_id FROM parents WHERE parent_id = $1)
          AND ($2::text[] IS NULL OR folder_id = ANY($2))
        ORDER BY array_position($3, kind), created_at LIMIT $4) few JOIN resources r USING (id)
        ORDER BY array_position($3, kind), created_at";
    let rows = db
        .query_all_raw(
            sql!(
                select,
                id.as_str(),
                in_folders.map(texts),
                texts(Kind::ALL),
                most as i64
            )
            .0,
        )
        .await?;
    let total = rows
        .first()
        .map_or(Ok(0), |row| row.try_get::<i64>("", "total"))?;
    let stored = rows
        .iter()
        .map(|row| Model::from_query_result(row, "")?.try_into());
    Ok((stored.collect::<Result<_>>()?, total as usize))
}

/// The routing instance that a network or a connection is in, or is joining or leaving.
pub async fn routing_instance_of(db: &impl Db, member: &ResourceId) -> Result<Option<Stored>> {
    let key = trunkline_domain::resource::Claim::Membership(member.clone()).key();
    let text =
        "SELECT r.* FROM claims c JOIN resources r ON r.id = c.resource_id WHERE c.key = ANY($1)";
    Ok(by_ids(db, vec![key], text).await?.pop())
}

/// False if its folder is gone.
pub async fn insert(tx: &Tx, resource: &Resource, operation: &OperationId) -> Result<bool> {
    let insert =
        "INSERT INTO resources (id, organization_id, folder_id, name, description, labels, deletion_protection,
                                         created_at, spec, kind, operation_id, status)
                  SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, 'CREATING'
                  WHERE $3::text IS NULL OR EXISTS (SELECT FROM folders WHERE id = $3 FOR KEY SHARE)";
    Ok(with_columns(
        insert,
        resource,
        &[resource.kind().as_str(), operation.as_str()],
    )?
    .run(tx)
    .await?
        == 1)
}

pub async fn hold(tx: &Tx, id: &ResourceId, status: Status, operation: &OperationId) -> Result<()> {
    let hold = "UPDATE resources SET status = $2, operation_id = $3 WHERE id = $1";
    sql!(hold, id.as_str(), status.as_str(), operation.as_str())
        .run(tx)
        .await
        .map(drop)
}

/// Stores the resource as ACTIVE.
pub fn activate(resource: &Resource) -> Result<Writes> {
    let update = "UPDATE resources SET organization_id = $2, folder_id = $3, name = $4, description = $5, labels = $6,
                         deletion_protection = $7, created_at = $8, spec = $9, status = 'ACTIVE', operation_id = NULL
                  WHERE id = $1";
    Ok(with_columns(update, resource, &[])?.into_writes())
}

/// Makes what an operation holds besides its own resource ACTIVE again, unchanged.
pub async fn release_others(tx: &Tx, operation: &OperationId, own: &ResourceId) -> Result<()> {
    let release = "UPDATE resources SET status = 'ACTIVE', operation_id = NULL WHERE operation_id = $1 AND id <> $2";
    sql!(release, operation.as_str(), own.as_str())
        .run(tx)
        .await
        .map(drop)
}

/// Its claims, references and counters go with it.
pub fn delete(id: &ResourceId) -> Writes {
    let delete = "WITH counters AS (DELETE FROM usage WHERE scope = $1 AND used = 0),
                       deleted AS (DELETE FROM resources WHERE id = $1)";
    sql!(delete, id.as_str()).into_writes()
}

pub fn by_id(stored: impl IntoIterator<Item = Stored>) -> Resources {
    stored
        .into_iter()
        .map(|stored| (stored.resource.id.clone(), stored.resource))
        .collect()
}

async fn by_ids(db: &impl Db, ids: Vec<String>, text: &'static str) -> Result<Vec<Stored>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    read(db, Sql::among(text, ids)).await
}

async fn read(db: &impl Db, select: Sql) -> Result<Vec<Stored>> {
    Entity::find()
        .from_raw_sql(select.0)
        .all(db)
        .await?
        .into_iter()
        .map(Stored::try_from)
        .collect()
}

/// Binds the resource's own values to the first nine parameters.
fn with_columns(text: &str, resource: &Resource, more: &[&str]) -> Result<Sql> {
    let of_tenant = resource.folder_id != FolderId::operator();
    let mut statement = sql!(
        text,
        resource.id.as_str(),
        of_tenant.then(|| resource.organization_id.to_string()),
        of_tenant.then(|| resource.folder_id.to_string()),
        resource.name.as_str(),
        resource.description.as_str(),
        serde_json::to_value(&resource.labels)?,
        resource.deletion_protection,
        resource.created_at,
        serde_json::to_value(&resource.spec)?,
    );
    statement
        .0
        .values
        .iter_mut()
        .for_each(|values| values.0.extend(more.iter().map(|text| (*text).into())));
    Ok(statement)
}

impl TryFrom<Model> for Stored {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        let resource = Resource {
            id: row.id.parse()?,
            organization_id: row
                .organization_id
                .map_or_else(|| Ok(OrganizationId::operator()), |id| id.parse())?,
            folder_id: row
                .folder_id
                .map_or_else(|| Ok(FolderId::operator()), |id| id.parse())?,
            name: row.name.parse()?,
            description: row.description.parse()?,
            labels: serde_json::from_value(row.labels)?,
            deletion_protection: row.deletion_protection,
            created_at: row.created_at,
            spec: serde_json::from_value(row.spec)?,
        };
        Ok(Self {
            resource,
            status: row.status.parse()?,
            held_by: row.operation_id.map(|id| id.parse()).transpose()?,
        })
    }
}
