//! Stores, locks and lists resources. All kinds of resource share one table.

pub mod baselines;
pub mod claims;
pub mod drains;
pub mod failover_reports;
pub mod offers;
pub mod pools;
pub mod port_marks;
pub mod quotas;
pub mod relations;
pub mod sites;
pub(crate) mod tables;

use std::{collections::BTreeMap, time::Duration};

use trunkline_domain::{
    id::{ClusterId, FolderId, OperationId, OrganizationId, ResourceId, ZoneId},
    label::Labels,
    pool::{PoolKind, PoolState},
    resource::{Kind, Resource, Resources, Status},
};

use self::tables::{
    pool_value,
    resource::{Column, Entity, Model},
    usage_counter,
};
use crate::{
    Db, Error, Result, Tx, Writes,
    accounts::tables::folder,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
    operations::tables::operation,
};

#[derive(Clone, Debug)]
pub struct StoredResource {
    pub resource: Resource,
    pub status: Status,
    /// The unfinished operation that holds the resource. `None` exactly when the status is ACTIVE.
    pub held_by: Option<OperationId>,
}

/// Selects the resources that match every field which is set.
#[derive(Default)]
pub struct Filter<'a> {
    pub organization: Option<&'a OrganizationId>,
    pub parent: Option<&'a ResourceId>,
    pub name: Option<&'a str>,
    pub status: Option<Status>,
    /// Matches an id, or part of a name or a description.
    pub text: Option<&'a str>,
    /// Selects only the tickets that wait for an answer.
    pub pending: bool,
    /// Lower-case text that the resource's id, name or stored spec must contain.
    pub stored_text: Option<&'a str>,
    pub folders: Option<Vec<FolderId>>,
    pub ids: Option<Vec<&'a str>>,
    /// The PoP of a trunk, of a connection's trunk, or of the trunk that a ticket asks for.
    pub pop: Option<&'a str>,
    /// The id of a connection's trunk.
    pub trunk: Option<&'a str>,
    /// The resource must have all of these, and may have others.
    pub labels: Labels,
}

/// The SQL condition that a resource is a ticket which waits for an answer.
pub(crate) const PENDING_TICKET: &str =
    "kind = 'ticket' AND spec->>'answer' IS NULL AND (spec->>'expires_at')::timestamptz > now()";

pub async fn get(db: &impl Db, id: &ResourceId) -> Result<Option<StoredResource>> {
    read_one(db, built_once!(by_id_parameter(), id.as_str())).await
}

pub async fn get_many(
    db: &impl Db,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<Vec<StoredResource>> {
    read_ids(db, Entity::find(), texts(ids)).await
}

/// Reads the resources, and keeps them from being changed or deleted until the transaction ends.
pub async fn lock_shared(
    tx: &Tx,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<Vec<StoredResource>> {
    let select = Entity::find().order_by_asc(Column::Id).lock_shared();
    read_ids(tx, select, texts(ids)).await
}

pub async fn lock(tx: &Tx, id: &ResourceId) -> Result<Option<StoredResource>> {
    let select = built_once!(by_id_parameter().lock_exclusive(), id.as_str());
    read_one(tx, select).await
}

/// Lists resources of these kinds, oldest first.
pub async fn list(
    db: &impl Db,
    kinds: &[Kind],
    filter: Filter<'_>,
    page: PageRequest,
) -> Result<Page<StoredResource>> {
    let contains_text = "strpos(lower(concat(id, name, spec)), $1) > 0";
    let matches_text = "(
        id = $1
        OR strpos(lower(concat_ws(' ', name, spec->>'trunk_name', description)), lower($1)) > 0)";
    let is_in_pop = "(
        spec->>'pop' = $1
        OR spec->>'trunk' IN (SELECT trunk.id FROM resources trunk
                              WHERE trunk.kind = 'trunk' AND trunk.spec->>'pop' = $1))";
    let labels = (!filter.labels.is_empty()).then(|| serde_json::json!(filter.labels));
    let query = Entity::find()
        .apply_if(filter.ids, |query, ids| {
            query.filter(Column::Id.is_one_of(texts(ids)))
        })
        .apply_if(filter.pop, |query, pop| {
            query.filter(Expr::cust_with_values(is_in_pop, [pop]))
        })
        .apply_if(filter.trunk, |query, trunk| {
            query.filter(Expr::cust("spec->>'trunk'").eq(trunk))
        })
        .apply_if(labels, |query, labels| {
            query.filter(Expr::cust_with_values("labels @> $1", [labels]))
        })
        .apply_if(filter.stored_text, |query, text| {
            query.filter(Expr::cust_with_values(contains_text, [text]))
        })
        .apply_if(filter.text, |query, text| {
            query.filter(Expr::cust_with_values(matches_text, [text]))
        })
        .apply_if(
            filter.pending.then_some(PENDING_TICKET),
            |query, pending| query.filter(Expr::cust(pending)),
        )
        .filter(Column::Kind.is_one_of(texts(kinds)))
        .apply_if(filter.folders, |query, folders| {
            query.filter(Column::FolderId.is_one_of(texts(folders)))
        })
        .apply_if(filter.organization, |query, id| {
            query.filter(Column::OrganizationId.eq(id.as_str()))
        })
        .apply_if(filter.parent, |query, parent| {
            query.filter(Column::Id.in_subquery(relations::child_ids(texts([parent]))))
        })
        .apply_if(filter.name, |query, name| {
            query.filter(Column::Name.eq(name))
        })
        .apply_if(filter.status, |query, status| {
            query.filter(Column::Status.eq(status.as_str()))
        });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

pub async fn all(db: &impl Db) -> Result<Vec<StoredResource>> {
    read(db, oldest_first()).await
}

/// Returns the resources that rely on something in the inventory. Subnets are many and rely only on
/// their zone, so the result has just the first 100 subnets of each zone in `subnets_in`.
pub async fn relying_on_inventory(
    db: &impl Db,
    subnets_in: Vec<&ZoneId>,
) -> Result<Vec<StoredResource>> {
    let kinds = [
        Kind::Trunk,
        Kind::PrivateConnection,
        Kind::PublicConnection,
        Kind::RoutingInstance,
        Kind::Maintenance,
    ];
    let mut relying = read(db, oldest_first().filter(Column::Kind.eq_any(texts(kinds)))).await?;
    for zone in subnets_in {
        let subnets = oldest_first()
            .filter(Column::Kind.eq_literal(Kind::Subnet.as_str()))
            .filter(Expr::cust("spec->>'zone'").eq(zone.as_str()))
            .limit(100);
        relying.extend(read(db, subnets).await?);
    }
    Ok(relying)
}

/// Returns the trunks that have a VLAN on a cluster, and the connections too if `with_connections`
/// is set. A resource whose VLAN is Free again is left out although its row still names the VLAN,
/// because another resource may have that VLAN by now.
pub async fn on_cluster(
    db: &impl Db,
    cluster: &ClusterId,
    with_connections: bool,
    in_folders: Option<&[FolderId]>,
) -> Result<Vec<StoredResource>> {
    let mut kinds = vec![PoolKind::ServiceVlan];
    if with_connections {
        kinds.push(PoolKind::HandoffVlan);
    }
    let is_busy = pool_value::Column::State.eq_literal(PoolState::Busy.as_str());
    let is_being_given_up = pool_value::Column::OperationId.is_not_null();
    let spec_vlan = "coalesce(spec->>'service_vlan', spec #>> '{handoff,vlan}')";
    let spec_cluster = "coalesce(spec #>> '{placement,cluster}', spec #>> '{handoff,cluster}')";
    let select = Entity::find()
        .reverse_join(pool_value::Entity)
        .filter(pool_value::Column::Scope.eq(cluster.as_str()))
        .filter(pool_value::Column::Kind.eq_any(texts(kinds)))
        .filter(is_busy.or(is_being_given_up))
        .filter(
            pool_value::Column::Value
                .into_expr()
                .eq(Expr::cust(spec_vlan)),
        )
        .filter(
            pool_value::Column::Scope
                .into_expr()
                .eq(Expr::cust(spec_cluster)),
        )
        .apply_if(in_folders, |query, folders| {
            query.filter(Column::FolderId.eq_any(texts(folders)))
        });
    read(db, select).await
}

/// Counts the trunks and connections that these folders have on each cluster.
pub async fn links_by_cluster(
    db: &impl Db,
    folders: &[FolderId],
) -> Result<BTreeMap<ClusterId, usize>> {
    let select = "
        SELECT cluster, count(*)
        FROM resources,
             coalesce(spec #>> '{placement,cluster}', spec #>> '{handoff,cluster}') AS cluster
        WHERE folder_id = ANY($1) AND kind IN ('trunk', 'private_connection', 'public_connection')
          AND cluster IS NOT NULL
        GROUP BY cluster";
    let counts: Vec<(String, i64)> = sql!(select, texts(folders)).all(db).await?;
    counts
        .into_iter()
        .map(|(cluster, count)| Ok((cluster.parse()?, count as usize)))
        .collect()
}

pub async fn of_organizations(
    db: &impl Db,
    kind: Kind,
    ids: impl IntoIterator<Item = &OrganizationId>,
) -> Result<Vec<StoredResource>> {
    let select = Entity::find()
        .filter(Column::OrganizationId.eq_any(texts(ids)))
        .filter(Column::Kind.eq(kind.as_str()));
    read(db, select).await
}

/// Returns the routing instances that have more than one connection.
pub async fn redundant_instances(db: &impl Db) -> Result<Vec<StoredResource>> {
    let select = Entity::find()
        .filter(Column::Kind.eq_literal(Kind::RoutingInstance.as_str()))
        .filter(Expr::cust("spec->'connections'->1 IS NOT NULL"));
    read(db, select).await
}

/// Returns every resource of these kinds that has been created.
pub async fn of_kinds(db: &impl Db, kinds: &[Kind]) -> Result<Vec<StoredResource>> {
    let is_wanted = Column::Kind.eq_any(texts(kinds));
    read(
        db,
        oldest_first().filter(is_wanted.and(Column::Status.ne(Status::Creating.as_str()))),
    )
    .await
}

/// Returns every maintenance, oldest first.
pub async fn maintenances(db: &impl Db) -> Result<Vec<StoredResource>> {
    let is_maintenance = Column::Kind.eq_literal(Kind::Maintenance.as_str());
    read(db, oldest_first().filter(is_maintenance)).await
}

/// Returns the ACTIVE connections that are under a failover test. A connection is left out for a
/// minute after an operation with `ending_verb`, which would have ended its test, has failed.
pub async fn under_failover_test(db: &impl Db, ending_verb: &str) -> Result<Vec<StoredResource>> {
    const RETRY_DELAY: Duration = Duration::from_secs(60);
    let recent_failure = operation::Entity::find()
        .filter(operation::Column::ResourceId.eq_column(Column::Id))
        .filter(operation::Column::Verb.eq(ending_verb))
        .filter(Expr::cust("error->>'reason' <> 'CANCELLED'"))
        .filter(operation::Column::ModifiedAt.is_after(expr::ago(RETRY_DELAY)));
    let select = Entity::find()
        .filter(Expr::cust("spec->>'failover_until' IS NOT NULL"))
        .filter(Column::Status.eq_literal(Status::Active.as_str()))
        .filter(Expr::not_exists(recent_failure.into_query()));
    read(db, select).await
}

/// Inserts the resource as CREATING, and keeps its folder from being deleted until the transaction
/// ends. Returns false, and inserts nothing, if the folder is gone.
pub async fn insert(tx: &Tx, resource: &Resource, operation: &OperationId) -> Result<bool> {
    let mut values = own_values(resource)?;
    values.extend([
        (Column::Id, resource.id.as_str().into()),
        (Column::Kind, resource.kind().as_str().into()),
        (Column::Status, Status::Creating.as_str().into()),
        (Column::OperationId, operation.as_str().into()),
    ]);
    let folder_exists = belongs_to_tenant(resource).then(|| {
        let folder = folder::Entity::find_by_id(resource.folder_id.as_str())
            .select_only()
            .column(folder::Column::Id)
            .lock(LockType::KeyShare);
        Expr::exists(folder.into_query())
    });
    let insert = expr::insert_if(Entity, values, folder_exists);
    Ok(Sql::from_statement(&insert).run(tx).await? == 1)
}

/// Records that the operation holds the resource, which has `status` until the operation ends.
pub async fn hold(tx: &Tx, id: &ResourceId, status: Status, operation: &OperationId) -> Result<()> {
    Entity::update_many()
        .col_expr(Column::Status, status.as_str().into())
        .col_expr(Column::OperationId, operation.as_str().into())
        .filter(Column::Id.eq(id.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Stores the resource's values, and makes it ACTIVE.
pub fn activate(resource: &Resource) -> Result<Writes> {
    let mut update = make_active().filter(Column::Id.eq(resource.id.as_str()));
    for (column, value) in own_values(resource)? {
        update = update.col_expr(column, value);
    }
    Ok(Sql::from_query(update).into_writes())
}

/// Makes every resource that an operation holds, except `own`, ACTIVE again without changing it.
pub async fn release_others(tx: &Tx, operation: &OperationId, own: &ResourceId) -> Result<()> {
    make_active()
        .filter(Column::OperationId.eq(operation.as_str()))
        .filter(Column::Id.ne(own.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Deletes a resource, with its claims, its references to parents, and its counters that are zero.
pub fn delete(id: &ResourceId) -> Writes {
    let counters = usage_counter::Entity::delete_many()
        .filter(usage_counter::Column::Scope.eq(id.as_str()))
        .filter(usage_counter::Column::Used.eq(0_i64));
    let resource = Entity::delete_many().filter(Column::Id.eq(id.as_str()));
    Sql::from_query(counters)
        .into_writes()
        .and(Sql::from_query(resource).into_writes())
}

/// Indexes stored resources by their ids.
pub fn by_id(stored: impl IntoIterator<Item = StoredResource>) -> Resources {
    stored
        .into_iter()
        .map(|stored| (stored.resource.id.clone(), stored.resource))
        .collect()
}

fn oldest_first() -> Select<Entity> {
    Entity::find().order_by_asc(Column::Seq)
}

fn make_active() -> sea_orm::UpdateMany<Entity> {
    Entity::update_many()
        .col_expr(Column::Status, Status::Active.as_str().into())
        .col_expr(Column::OperationId, Expr::null())
}

/// Narrows the query to these ids. With no id, it saves the round trip.
async fn read_ids(
    db: &impl Db,
    select: Select<Entity>,
    ids: Vec<String>,
) -> Result<Vec<StoredResource>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    read(db, select.filter(Column::Id.is_one_of(ids))).await
}

fn by_id_parameter() -> Select<Entity> {
    Entity::find().filter(Column::Id.eq_parameter(1))
}

async fn read_one(db: &impl Db, select: Sql) -> Result<Option<StoredResource>> {
    let row = select.models::<Model>(db).await?.pop();
    row.map(StoredResource::try_from).transpose()
}

async fn read(db: &impl Db, select: Select<Entity>) -> Result<Vec<StoredResource>> {
    let rows = select.all(db).await?;
    rows.into_iter().map(StoredResource::try_from).collect()
}

/// Whether a tenant owns the resource. The operator's own resources are stored with neither an
/// organization nor a folder.
fn belongs_to_tenant(resource: &Resource) -> bool {
    resource.folder_id != FolderId::operator()
}

/// Returns the values that both `insert` and `activate` write.
fn own_values(resource: &Resource) -> Result<Vec<(Column, Expr)>> {
    let organization = belongs_to_tenant(resource).then(|| resource.organization_id.to_string());
    let folder = belongs_to_tenant(resource).then(|| resource.folder_id.to_string());
    Ok(vec![
        (Column::OrganizationId, organization.into()),
        (Column::FolderId, folder.into()),
        (Column::Name, resource.name.as_str().into()),
        (Column::Description, resource.description.as_str().into()),
        (
            Column::Labels,
            serde_json::to_value(&resource.labels)?.into(),
        ),
        (
            Column::DeletionProtection,
            resource.deletion_protection.into(),
        ),
        (Column::CreatedAt, resource.created_at.into()),
        (Column::Spec, serde_json::to_value(&resource.spec)?.into()),
    ])
}

impl TryFrom<Model> for StoredResource {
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

/// Returns the trunks that a partner carries, oldest first.
pub async fn of_partner(
    db: &impl Db,
    partner: &trunkline_domain::id::PartnerId,
) -> Result<Vec<StoredResource>> {
    let select = oldest_first()
        .filter(Column::Kind.eq_literal(Kind::Trunk.as_str()))
        .filter(Expr::cust("spec #>> '{joint,partner}'").eq(partner.as_str()));
    read(db, select).await
}
