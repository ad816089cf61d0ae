//! The server's side of a cluster whose devices are fed from a config file.
//!
//! The file's resources arrive one by one, and a connection needs an ACTIVE trunk, so the versions on the way are half
//! configs that no device ever has. Orders from the file therefore wait for no deploy. That is safe for Limbo and for
//! pruning because no version is given to an agent until the mirror ends, and it ends only with the devices equal to
//! `config(last_new)`. Anyone else's order waits meanwhile, and the takeover moves it behind that version.

use std::collections::BTreeMap;

use serde_json::json;
use trunkline_domain::{
    Reason, Refusal,
    difference::Difference,
    id::{ClusterId, DeviceName, InstallationId, Subject},
    inventory::Cluster,
    marker::{Epoch, Marker, Version},
};
use trunkline_entities::{
    Result, Tx,
    accounts::audit::{self, Event},
    clusters::{
        self, ClusterState, Mirror,
        comparisons::{self, Findings},
        inventory, versions,
    },
};

use super::{
    absence,
    cluster::{layout, lock_as_holder, lock_cluster},
    markers::require_ready,
};
use crate::engine::{Engine, signals::Topic};

/// What an agent read on a mirrored cluster's devices.
pub struct Survey {
    pub version: Version,
    pub markers: BTreeMap<DeviceName, Marker>,
    /// For each device that differs from the version, what a deploy would run.
    pub commands: BTreeMap<DeviceName, String>,
    /// Whether the version was compared without the orders that wait for the takeover.
    pub without_waiting_orders: bool,
}

/// Starts and ends the mirroring of a cluster.
#[derive(Clone)]
pub struct Mirrors {
    pub(super) engine: Engine,
}

impl Mirrors {
    /// Stops the cluster's deploys, and lets `mirror.subject` record what the devices have. Returns whether it is new.
    pub async fn start(
        &self,
        cluster: &ClusterId,
        installation: &InstallationId,
        mirror: Mirror,
    ) -> Result<bool> {
        self.carry_over(installation, &mirror.subject).await?;
        let (tx, mut head) = lock_cluster(&self.engine.store, cluster).await?;
        mirror.epoch.map_or_else(
            || require_not_deploying(&head),
            |epoch| require_newest(&head, epoch),
        )?;
        let before = head.notes.mirror.take();
        let mirror = Mirror {
            epoch: mirror
                .epoch
                .or(before.as_ref().and_then(|before| before.epoch)),
            ..mirror
        };
        let new = before.is_none_or(|before| before.subject != mirror.subject);
        if new {
            let event = Event::new("cluster.Mirror", cluster)
                .changing(None, Some(json!({"subject": mirror.subject})))?;
            audit::record(&tx, &mirror.subject, event).await?;
        }
        // The markers that paused it are the file's.
        head.paused &= std::mem::take(&mut head.notes.strange_markers).is_empty();
        head.notes.mirror = Some(mirror);
        head.notes.trouble = None;
        head.queue.attempt = None;
        head.start_afresh();
        self.commit_and_wake(tx, &head).await?;
        Ok(new)
    }

    /// Stores how the version compares with what the file's agent put on the devices. An equal one is deployed.
    pub async fn record_comparison(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        findings: Findings,
    ) -> Result<()> {
        let (tx, mut head) = lock_cluster(&self.engine.store, cluster).await?;
        require_mirrored(&head)?;
        require_newest(&head, epoch)?;
        if findings.version > head.queue.last_new {
            let description = format!(
                "The newest version is {}. Compare that.",
                head.queue.last_new
            );
            return Err(Refusal::field("version", Reason::OutOfRange, description).into());
        }
        comparisons::record(&tx, cluster, &findings).await?;
        if findings.total == 0 {
            let inventory = self.engine.store.inventory_of(&tx, &head).await?;
            mark_deployed(
                &tx,
                &mut head,
                layout(&inventory, cluster)?,
                findings.version,
            )
            .await?;
        }
        head.last_contact_at = Some(head.now);
        self.commit_and_wake(tx, &head).await
    }

    /// Ends the mirror if no device needs a command, and returns whether it did. The lease ends with it, and the next
    /// one is above every marker, which fences the file's agent.
    pub async fn take_over(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
        survey: Survey,
        by: &Subject,
    ) -> Result<bool> {
        let (tx, mut head, inventory) = lock_as_holder(&self.engine.store, cluster, epoch).await?;
        require_mirrored(&head)?;
        require_ready(
            &head,
            layout(&inventory, cluster)?,
            head.out_of_service(),
            &survey.markers,
        )?;
        let Survey {
            version,
            markers,
            commands,
            without_waiting_orders,
        } = survey;
        if version != head.queue.last_new {
            return Ok(false);
        }
        let equal = commands.is_empty();
        if equal {
            if without_waiting_orders {
                // The file's later versions must not count as deployed with these among them, nor be left out of a deploy.
                for waiting in versions::of_waiting_orders(&tx, cluster).await? {
                    versions::move_to_end(&tx, cluster, waiting).await?;
                }
            }
            mark_deployed(&tx, &mut head, layout(&inventory, cluster)?, version).await?;
            let fed_at = head.notes.mirror.take().and_then(|mirror| mirror.epoch);
            head.epoch = markers
                .values()
                .map(|marker| marker.epoch)
                .chain(fed_at)
                .fold(head.epoch, Ord::max);
            // A deploy from the file after the survey leaves a higher version than these, which pauses the cluster.
            head.notes.accepted_markers = markers;
            head.lease = None;
            comparisons::forget(&tx, cluster).await?;
            audit::record(&tx, by, Event::new("cluster.TakeOver", cluster)).await?;
        } else {
            let difference = |(device, commands)| Difference {
                resource: format!("device {device}"),
                field: "config".to_owned(),
                file: "as it is".to_owned(),
                api: format!("would run: {commands}"),
            };
            let differences: Vec<_> = commands.into_iter().map(difference).collect();
            let findings = Findings {
                version,
                total: differences.len() as i64,
                differences,
                push_error: String::new(),
            };
            comparisons::record(&tx, cluster, &findings).await?;
        }
        self.commit_and_wake(tx, &head).await?;
        Ok(equal)
    }

    /// Makes the file's installation id this database's, unless it has marked devices with its own.
    async fn carry_over(&self, wanted: &InstallationId, by: &Subject) -> Result<()> {
        if inventory::marked_as(self.engine.store.db()).await? == *wanted {
            return Ok(());
        }
        let tx = self.engine.store.begin().await?;
        self.engine.store.lock_inventory(&tx).await?;
        let present = inventory::marked_as(&tx).await?;
        let heads = clusters::lock_all(&tx).await?;
        if let Some(head) = heads
            .iter()
            .find(|head| head.queue.dirty > 0 && head.notes.mirror.is_none())
        {
            let description = format!(
                "This server has deployed {} as {present}. Write `installation: {present}` in the file.",
                head.id
            );
            return Err(
                Refusal::field("installationId", Reason::ResourceInUse, description).into(),
            );
        }
        inventory::mark_as(&tx, wanted).await?;
        let event =
            Event::new("installation.CarryOver", wanted).changing(Some(&present), Some(wanted))?;
        audit::record(&tx, by, event).await?;
        Ok(tx.commit().await?)
    }

    /// The sweeper wakes only operations whose versions are deployed, so the others get a hint at each call.
    async fn commit_and_wake(&self, tx: Tx, head: &ClusterState) -> Result<()> {
        clusters::save(&tx, head).await?;
        let parked = versions::parked_on(&tx, &head.id).await?;
        tx.commit().await?;
        parked.into_iter().for_each(|hint| self.engine.hint(hint));
        self.engine.signal(Topic::cluster(&head.id));
        Ok(())
    }
}

async fn mark_deployed(
    tx: &Tx,
    head: &mut ClusterState,
    layout: &Cluster,
    version: Version,
) -> Result<()> {
    head.queue.dirty = head.queue.dirty.max(version);
    head.queue.deployed = head.queue.deployed.max(version);
    // A comparison leaves out only the devices that are out of service.
    for device in head.behind() {
        absence::end(tx, head, &device).await?;
    }
    // Nobody knows which revision of the file those have.
    for device in head.out_of_service() {
        absence::note_may_have(tx, head, layout, &device, version).await?;
    }
    absence::confirm(tx, head).await
}

fn require_mirrored(head: &ClusterState) -> Result<(), Refusal> {
    match head.notes.mirror {
        Some(_) => Ok(()),
        None => Err(Refusal::new(
            Reason::LeaseLost,
            format!("No file feeds {}: this server deploys it.", head.id),
        )),
    }
}

/// A caller that has not fenced the devices may be mistaken about who feeds them.
fn require_not_deploying(head: &ClusterState) -> Result<(), Refusal> {
    if head.notes.mirror.is_some()
        || head.queue.dirty == 0
        || head
            .notes
            .strange_markers
            .values()
            .any(Marker::is_from_file)
    {
        return Ok(());
    }
    let message = format!(
        "This server deploys {}. To hand it back to a file, run the agent with --source reconcile.",
        head.id
    );
    Err(Refusal::new(Reason::ResourceInUse, message))
}

/// An agent learns that it is fenced only at its next visit to the devices. Until then it must not speak for them.
fn require_newest(head: &ClusterState, epoch: Epoch) -> Result<(), Refusal> {
    let newest = head.notes.mirror.as_ref().and_then(|mirror| mirror.epoch);
    if newest.map_or(epoch > head.epoch, |newest| epoch >= newest) {
        return Ok(());
    }
    Err(Refusal::new(
        Reason::LeaseLost,
        format!(
            "Another agent has taken over {} since epoch {epoch}.",
            head.id
        ),
    ))
}
