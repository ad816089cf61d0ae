//! The invariant checker, which serves the tests, `trunkline check` and the API.
//!
//! The checker works everything out afresh from the resources and the unfinished operations, and
//! compares the result with what is stored. It leaves out invariant 8, which concerns the devices
//! that only the agent can read.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use trunkline_domain::{
    compile::{self, Pieces},
    config::Piece,
    id::{ClusterId, OperationId, ResourceId},
    paths,
    peering::Sealed,
    pool::{PoolState, PoolValue},
    quota::{Measure, Usage},
    resource::{Change, Footprint, Resources, Status},
};

use crate::{
    Result, Store, Tx,
    accounts::tables::organization,
    clusters::{self, ClusterState, contents},
    db::prelude::*,
    operations::{self, Operation},
    resources::{
        self, StoredResource,
        pools::{self, TakenValue},
        quotas,
    },
};

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// The invariant's number in docs/concepts/guarantees.md.
    pub invariant: u8,
    pub message: String,
}

/// Returns every violation. The check reads one consistent snapshot, so it is safe to run on a
/// busy installation.
pub async fn check(store: &Store) -> Result<Vec<Violation>> {
    let tx = store.snapshot().await?;
    let unfinished = operations::unfinished(&tx)
        .await?
        .into_iter()
        .map(|operation| (operation.id.clone(), operation));
    let mut check = Check {
        stored: resources::all(&tx).await?,
        unfinished: unfinished.collect(),
        clusters: clusters::all(&tx).await?,
        taken: pools::all(&tx)
            .await?
            .into_iter()
            .map(|taken| (taken.value.clone(), taken))
            .collect(),
        changes: BTreeMap::new(),
        violations: Vec::new(),
    };
    for operation in check.unfinished.values() {
        if let Ok(change) = serde_json::from_value(operation.state.clone()) {
            check.changes.insert(operation.id.clone(), change);
        }
    }
    check.owners();
    check.free_values(&tx).await?;
    check.usage(store, &tx).await?;
    check.diversity(store, &tx).await?;
    check.pointers();
    check.holds(&tx).await?;
    check.waits(&tx).await?;
    check.configs(&tx).await?;
    Ok(check.violations)
}

/// The snapshot's contents, and the violations found so far.
struct Check {
    stored: Vec<StoredResource>,
    unfinished: BTreeMap<OperationId, Operation>,
    changes: BTreeMap<OperationId, Change>,
    clusters: Vec<ClusterState>,
    taken: BTreeMap<PoolValue, TakenValue>,
    violations: Vec<Violation>,
}

impl Check {
    fn report(&mut self, invariant: u8, messages: Vec<String>) {
        self.violations.extend(
            messages
                .into_iter()
                .map(|message| Violation { invariant, message }),
        );
    }

    /// A group's diversity is a claim on devices, so it counts under the invariant on owners. A trunk
    /// that is being created may not have passed the check yet.
    async fn diversity(&mut self, store: &Store, tx: &Tx) -> Result<()> {
        let Some(inventory) = store.inventory(tx).await? else {
            return Ok(());
        };
        let created = self
            .stored
            .iter()
            .filter(|stored| stored.status != Status::Creating)
            .map(|stored| &stored.resource);
        let messages = paths::diversity_breaches(&inventory, created)
            .into_iter()
            .map(|(trunk, _)| {
                format!("{trunk} shares a device with another trunk of its diversity group")
            })
            .collect();
        self.report(1, messages);
        Ok(())
    }

    /// Returns the change that is under way on a resource. A resource that an operation holds only
    /// for another resource's sake has none.
    fn change_of(&self, stored: &StoredResource) -> Option<&Change> {
        self.changes
            .get(stored.held_by.as_ref()?)?
            .all()
            .find(|change| change.resource().id == stored.resource.id)
    }

    /// Returns a resource's footprint as the resource is now, and as its change will leave it.
    fn footprints(&self, stored: &StoredResource) -> [Footprint; 2] {
        [
            Footprint::of(Some(&stored.resource)),
            Footprint::of(self.change_of(stored).and_then(Change::after)),
        ]
    }

    /// Invariant 1: each resource owns the pool values that it uses, and no other value is taken
    /// without a reason.
    fn owners(&mut self) {
        let mut messages = Vec::new();
        let mut wanted = BTreeSet::new();
        for stored in &self.stored {
            let id = &stored.resource.id;
            for value in self
                .footprints(stored)
                .into_iter()
                .flat_map(|footprint| footprint.values)
            {
                let owned = self
                    .taken
                    .get(&value)
                    .is_some_and(|taken| taken.resource == *id && taken.state == PoolState::Busy);
                if !owned && self.change_of(stored).is_none() {
                    messages.push(format!(
                        "{} uses {value}, which is not Busy in its name",
                        stored.resource
                    ));
                }
                wanted.insert((id, value));
            }
        }
        let absent: BTreeSet<_> = self
            .clusters
            .iter()
            .flat_map(|cluster| cluster.notes.absent.keys())
            .collect();
        for taken in self.taken.values() {
            let accounted = match (taken.state, &taken.operation) {
                (PoolState::Limbo, Some(operation)) => self.unfinished.contains_key(operation),
                (PoolState::Limbo, None) => true,
                _ => wanted.contains(&(&taken.resource, taken.value.clone())),
            };
            if !accounted || !taken.devices.iter().all(|device| absent.contains(device)) {
                messages.push(format!(
                    "{} is {} for {}, but nothing needs it",
                    taken.value, taken.state, taken.resource
                ));
            }
        }
        self.report(1, messages);
    }

    /// Invariant 2: no config that a device has or can still be given uses a Free value, or a value
    /// of another resource.
    async fn free_values(&mut self, tx: &Tx) -> Result<()> {
        // A change stops mattering once its replacement, or its own rollback, is deployed.
        // A mirrored cluster's changes never matter, because no device is given them.
        let live_changes = "
            SELECT x.cluster_id, x.version, x.content::jsonb
            FROM changes x JOIN clusters c ON c.id = x.cluster_id
            WHERE x.content IS NOT NULL AND c.notes->'mirror' IS NULL AND NOT CASE WHEN x.withdrawn
                THEN EXISTS (SELECT FROM versions v
                             WHERE v.operation_id = x.operation_id AND v.cluster_id = x.cluster_id
                               AND v.version > x.version AND v.version <= c.deployed)
                ELSE EXISTS (SELECT FROM changes later
                             WHERE later.cluster_id = x.cluster_id AND later.piece = x.piece
                               AND later.version > x.version AND later.version <= c.deployed
                               AND NOT later.withdrawn) END";
        let live_changes: Vec<(String, i64, Value)> = sql!(live_changes).all(tx).await?;
        let mut messages = Vec::new();
        for (cluster, version, content) in live_changes {
            let cluster: ClusterId = cluster.parse()?;
            let piece: Piece<Sealed> = serde_json::from_value(content)?;
            for value in piece.values(&cluster) {
                let at = format!("{} in version {version} of {cluster}", piece.name());
                match self.taken.get(&value) {
                    None => messages.push(format!("{value} is Free, but {at} has it")),
                    Some(taken) if !piece.name().ends_with(taken.resource.as_str()) => {
                        messages.push(format!(
                            "{value} belongs to {}, but {at} has it",
                            taken.resource
                        ));
                    }
                    Some(_) => {}
                }
            }
        }
        self.report(2, messages);
        Ok(())
    }

    /// Invariant 3: each counter equals what the resources and reservations add up to, and is
    /// within its limit.
    async fn usage(&mut self, store: &Store, tx: &Tx) -> Result<()> {
        // A reservation counts from the step that makes it until that step is undone.
        let select = "
            SELECT s.operation_id, s.name FROM steps s JOIN operations o ON o.id = s.operation_id
            WHERE o.next_step IS NOT NULL AND s.state = 'DONE'
              AND NOT EXISTS (SELECT FROM steps u
                              WHERE u.operation_id = s.operation_id
                                AND u.name = 'undo_' || s.name)";
        let steps_in_effect: BTreeSet<(String, String)> =
            sql!(select).all(tx).await?.into_iter().collect();
        let mut expected = Usage::new();
        let mut organizations = BTreeMap::new();
        for stored in &self.stored {
            let change = self.change_of(stored);
            let settled =
                Footprint::of(change.map_or(Some(&stored.resource), Change::before)).usage;
            let mut reserved = change
                .map(|change| change.gained().usage)
                .unwrap_or_default();
            reserved.retain(|meter, _| {
                let step = if meter.measure == Measure::JointMbps {
                    "schedule_port"
                } else {
                    "quota"
                };
                stored
                    .held_by
                    .iter()
                    .any(|id| steps_in_effect.contains(&(id.to_string(), step.to_owned())))
            });
            for (meter, amount) in settled.into_iter().chain(reserved) {
                organizations.insert(meter.clone(), &stored.resource.organization_id);
                *expected.entry(meter).or_default() += amount;
            }
        }
        let counted = quotas::all(tx).await?;
        let inventory = store.inventory(tx).await?;
        let mut limits = BTreeMap::new();
        for row in organization::Entity::find().all(tx).await? {
            limits.insert(row.id, quotas::with_defaults(row.quotas)?);
        }
        let mut messages = Vec::new();
        for meter in expected
            .keys()
            .chain(counted.keys())
            .collect::<BTreeSet<_>>()
        {
            let expected = expected.get(meter).copied().unwrap_or(0);
            let counted = counted.get(meter).copied().unwrap_or(0);
            let limit = match meter.measure {
                Measure::JointMbps => inventory
                    .as_ref()
                    .and_then(|inventory| inventory.joint_limit(&meter.scope)),
                measure => organizations
                    .get(meter)
                    .and_then(|id| limits.get(id.as_str())?.get(&measure).copied()),
            };
            if expected != counted {
                messages.push(format!(
                    "{} of {} is counted as {counted}, but adds up to {expected}",
                    meter.measure, meter.scope
                ));
            } else if counted > limit.unwrap_or(0) {
                messages.push(format!(
                    "{} of {} is {counted}, which passes its limit",
                    meter.measure, meter.scope
                ));
            }
        }
        self.report(3, messages);
        Ok(())
    }

    /// Invariant 4: `deployed <= dirty <= last_new`.
    fn pointers(&mut self) {
        let disordered = |cluster: &&ClusterState| {
            cluster.queue.deployed > cluster.queue.dirty
                || cluster.queue.dirty > cluster.queue.last_new
        };
        let messages = self
            .clusters
            .iter()
            .filter(disordered)
            .map(|cluster| format!("the pointers of {} are out of order", cluster.id));
        self.report(4, messages.collect());
    }

    /// Invariant 5: exactly the unfinished operations hold resources. This also checks that each
    /// resource has exactly the parents, claims and prefixes of its footprints.
    async fn holds(&mut self, tx: &Tx) -> Result<()> {
        let mut messages = Vec::new();
        let holders: BTreeMap<&ResourceId, _> = self
            .stored
            .iter()
            .map(|stored| (&stored.resource.id, &stored.held_by))
            .collect();
        for (id, change) in self
            .changes
            .iter()
            .flat_map(|(id, change)| change.all().map(move |part| (id, part)))
        {
            if holders.get(&change.resource().id) != Some(&&Some(id.clone())) {
                messages.push(format!(
                    "{id} is unfinished, but does not hold {}",
                    change.resource()
                ));
            }
        }
        let mut expected = BTreeSet::new();
        for stored in &self.stored {
            if stored
                .held_by
                .as_ref()
                .is_some_and(|id| !self.unfinished.contains_key(id))
            {
                messages.push(format!(
                    "{} is {}, but its operation is done",
                    stored.resource, stored.status
                ));
            }
            for Footprint {
                parents,
                claims,
                prefixes,
                ..
            } in self.footprints(stored)
            {
                let keys = parents
                    .keys()
                    .map(|parent| parent.id.to_string())
                    .chain(claims.keys().map(|claim| claim.key()));
                let keys = keys.chain(prefixes.keys().map(|claim| claim.prefix.to_string()));
                expected.extend(keys.map(|key| (stored.resource.id.to_string(), key)));
            }
        }
        let held = "SELECT resource_id, parent_id FROM parents
                    UNION ALL SELECT resource_id, key FROM claims
                    UNION ALL SELECT resource_id, prefix::text FROM prefix_claims";
        let held: BTreeSet<(String, String)> = sql!(held).all(tx).await?.into_iter().collect();
        messages.extend(
            held.difference(&expected)
                .map(|(id, key)| format!("{id} holds {key}, but does not need it")),
        );
        messages.extend(
            expected
                .difference(&held)
                .map(|(id, key)| format!("{id} needs {key}, but does not hold it")),
        );
        self.report(5, messages);
        Ok(())
    }

    /// Invariant 6: a parked operation waits for versions that exist, and only absent devices have
    /// missed changes.
    async fn waits(&mut self, tx: &Tx) -> Result<()> {
        let parked_on_nothing = "
            SELECT id || ' is parked, but not on a version that exists' FROM operations o
            WHERE next_step IS NOT NULL AND due_at IS NULL AND NOT coalesce((
                SELECT bool_and(v.version <= c.last_new)
                FROM versions v JOIN clusters c ON c.id = v.cluster_id
                WHERE v.operation_id = o.id), false)";
        let mut messages: Vec<String> = sql!(parked_on_nothing).all(tx).await?;
        let stale = "
            SELECT DISTINCT operation_id || ' is said to be missing on ' || device
                            || ', which has missed nothing'
            FROM missed_changes
            WHERE NOT EXISTS (SELECT FROM clusters WHERE notes->'absent' ? device)";
        messages.extend(sql!(stale).all::<String>(tx).await?);
        self.report(6, messages);
        Ok(())
    }

    /// Invariant 7: the newest config equals the config compiled afresh from the resources. Only
    /// pieces that an unfinished operation has written are skipped, so a busy installation is
    /// checked too.
    async fn configs(&mut self, tx: &Tx) -> Result<()> {
        let mut queued = Pieces::new();
        for cluster in &self.clusters {
            let pieces = contents::config(tx, &cluster.id, cluster.queue.last_new).await?;
            queued.extend(
                pieces
                    .into_iter()
                    .map(|piece| ((cluster.id.clone(), piece.name()), piece)),
            );
        }
        let in_flux = "SELECT piece FROM changes x JOIN operations o ON o.id = x.operation_id
                       WHERE o.next_step IS NOT NULL";
        let in_flux: BTreeSet<String> = sql!(in_flux).all(tx).await?.into_iter().collect();
        let settled = self.stored.iter().filter(|stored| {
            self.change_of(stored)
                .is_none_or(|change| change.before().is_some())
        });
        let settled: Resources = resources::by_id(settled.cloned());
        let mut messages: Vec<_> = compile::differences(&queued, &compile::compile(&settled))
            .into_iter()
            .filter(|change| !in_flux.contains(&change.name))
            .map(|change| {
                format!(
                    "{} on {} is not what its resource compiles to",
                    change.name, change.cluster
                )
            })
            .collect();
        let unpruned = "SELECT piece, cluster_id FROM changes GROUP BY 1, 2
                        HAVING count(*) > 1 OR bool_or(withdrawn OR content IS NULL)";
        let unpruned = sql!(unpruned)
            .all::<(String, String)>(tx)
            .await?
            .into_iter()
            .filter(|(piece, _)| !in_flux.contains(piece));
        messages.extend(unpruned.map(|(piece, cluster)| {
            format!("{piece} on {cluster} has changes that were not pruned")
        }));
        self.report(7, messages);
        Ok(())
    }
}
