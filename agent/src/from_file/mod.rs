//! The sources `file`, `reconcile` and `import`.
//!
//! `watch` publishes each valid revision of the file, a `feed` puts it on one cluster, and `mirror` takes it to the API.
//! They meet only in channels that hold the latest value, so nothing that the API does can hold up a deploy.

mod feed;
mod keeper;
mod mirror;
mod protection;
mod watch;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::Duration};

pub use keeper::{Claim, Keeper, Setback};
pub use protection::Protected;
use tokio::sync::watch::Sender;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use trunkline_client::Client;
use trunkline_config_file::Loaded;
use trunkline_device::Devices;
use trunkline_domain::id::DeviceName;

use crate::{Agent, metrics};

pub struct FileAgent {
    pub file: PathBuf,
    pub devices: Devices,
    /// Dead devices, which deploys leave out.
    pub skipped: Vec<DeviceName>,
    pub drift_interval: Duration,
}

pub enum Source {
    File,
    Reconcile(Client),
    /// The file feeds a cluster only until this agent has taken it over.
    Import(Box<Agent>),
}

/// One valid reading of the file.
type Revision = Arc<Loaded>;

impl FileAgent {
    /// When `stop` is cancelled it finishes the deploys in hand.
    pub async fn run(self, source: Source, stop: CancellationToken) {
        metrics::install();
        let agent = Arc::new(self);
        let tasks = TaskTracker::new();
        let revisions = Sender::new(None);
        let standings = Sender::default();
        let (api, heir) = match source {
            Source::File => (None, None),
            Source::Reconcile(api) => (Some(api), None),
            Source::Import(heir) => (Some(heir.api.clone()), Some(heir)),
        };
        let claim = if heir.is_some() {
            Claim::OnlyFromFile
        } else {
            Claim::IfUnchanged
        };
        // Until the API knows which clusters the file feeds, it would take their markers for a stranger's.
        let briefed = CancellationToken::new();

        let mut fed = BTreeSet::new();
        let watch = watch::run(&agent.file, |revision| {
            let Some(revision) = revision else {
                return briefed.cancel();
            };
            revisions.send_replace(Some(revision.clone()));
            for cluster in revision
                .configs
                .keys()
                .filter(|cluster| fed.insert((*cluster).clone()))
            {
                let keeper = Keeper::new(cluster.clone(), claim);
                tasks.spawn(feed::run(
                    agent.clone(),
                    keeper,
                    revisions.subscribe(),
                    standings.clone(),
                    stop.clone(),
                ));
            }
        });
        let mirror = async {
            let Some(api) = api else { return };
            let importing = claim == Claim::OnlyFromFile;
            mirror::run(
                &agent,
                api,
                importing,
                revisions.subscribe(),
                standings.subscribe(),
                &briefed,
            )
            .await
        };
        let take_over = async {
            if let (Some(heir), Some(())) =
                (heir, stop.run_until_cancelled(briefed.cancelled()).await)
            {
                heir.run(stop.clone()).await;
            }
        };
        tokio::join!(
            stop.run_until_cancelled(watch),
            stop.run_until_cancelled(mirror),
            take_over
        );
        tasks.close();
        tasks.wait().await;
    }
}
