//! Pushes the links' series to a receiver of Prometheus's remote write 1.0. Each folder is a
//! separate tenant of the receiver.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use futures::{StreamExt, stream};
use prost::Message;
use reqwest::{Client, StatusCode, Url, header::HeaderName};
use trunkline_domain::{
    id::{FolderId, ResourceId},
    now,
};
use trunkline_tls::{Trust, parse_http_url};

use crate::{Shared, cache::Link, series};

/// That makes about 2,000 samples, which every receiver takes in one request.
const LINKS_PER_WRITE: usize = 100;
const MAX_CONCURRENT_WRITES: usize = 8;
/// The special NaN that tells Prometheus that a series has ended.
const STALE_MARKER: f64 = f64::from_bits(0x7ff0_0000_0000_0002);
const USER_AGENT: &str = concat!("trunkline-monapp/", env!("CARGO_PKG_VERSION"));

/// The client for one receiver. It may hold secrets, so it does not implement `Debug`.
pub struct RemoteWrite {
    url: Url,
    tenant_header: HeaderName,
    token: Option<String>,
    http: Client,
}

/// Identifies a link in one folder. The folder comes first, so sorted keys are grouped by folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct LinkKey {
    folder: FolderId,
    resource: ResourceId,
}

/// A change to one link's series in one folder.
struct Update {
    /// The reading that was sent last, if any.
    old: Option<Arc<Link>>,
    /// The reading to send, or `None` if the link's series must end.
    new: Option<Arc<Link>>,
}

/// Marks a write that the receiver will never take. The protocol forbids sending it again.
#[derive(Debug)]
struct Refused;

/// Keeps sending new readings, if a receiver is set up. After a write fails, the next one sends the
/// newest readings. Nothing is buffered, so an outage leaves a gap.
pub(crate) async fn run(shared: &Shared) {
    let settings = &shared.monapp.settings;
    let Some(receiver) = &settings.remote_write else {
        return;
    };
    let mut last_sent = HashMap::new();
    loop {
        // Polls end at any time. Running twice in each interval sends a reading before the next
        // poll replaces it.
        tokio::time::sleep(settings.interval / 2).await;
        let updates = Vec::from_iter(pending_updates(shared, &mut last_sent));
        let batches = updates
            .chunk_by(|(a, _), (b, _)| a.folder == b.folder)
            .flat_map(|folder_updates| folder_updates.chunks(LINKS_PER_WRITE));
        let writes: Vec<_> = batches
            .map(|batch| async move { (batch, receiver.write(batch).await) })
            .collect();
        let mut writes = stream::iter(writes).buffer_unordered(MAX_CONCURRENT_WRITES);
        let mut last_error = None;
        while let Some((batch, result)) = writes.next().await {
            let outcome = if result.is_ok() { "accepted" } else { "failed" };
            metrics::counter!("trunkline_monapp_remote_writes_total", "outcome" => outcome)
                .increment(1);
            let is_retryable = result.as_ref().is_err_and(|error| !error.is::<Refused>());
            if !is_retryable {
                for (key, update) in batch {
                    match &update.new {
                        Some(link) => last_sent.insert(key.clone(), link.clone()),
                        None => last_sent.remove(key),
                    };
                }
            }
            last_error = result.err().or(last_error);
        }
        if let Some(error) = last_error {
            tracing::warn!("a remote write failed: {error:#}");
        }
    }
}

/// Returns an update for each link that has a new reading or has gone. It also removes from
/// `last_sent` the links whose lease has passed to another monapp.
fn pending_updates(
    shared: &Shared,
    last_sent: &mut HashMap<LinkKey, Arc<Link>>,
) -> BTreeMap<LinkKey, Update> {
    let mut updates = BTreeMap::new();
    let mut present = HashSet::new();
    for (link, holds_lease) in shared.cache.links() {
        let key = LinkKey {
            folder: link.watched.folder_id.clone(),
            resource: link.watched.id.clone(),
        };
        let old = last_sent.get(&key);
        if !holds_lease {
            // Another monapp continues this link's series, so they must not be ended.
            last_sent.remove(&key);
        } else if !old.is_some_and(|old| Arc::ptr_eq(old, &link)) {
            let update = Update {
                old: old.cloned(),
                new: Some(link),
            };
            updates.insert(key.clone(), update);
        }
        present.insert(key);
    }
    for (key, old) in last_sent.iter() {
        if !present.contains(key) {
            let update = Update {
                old: Some(old.clone()),
                new: None,
            };
            updates.insert(key.clone(), update);
        }
    }
    updates
}

impl RemoteWrite {
    pub fn new(
        url: &str,
        tenant_header: &str,
        token: Option<String>,
        trust: &Trust,
    ) -> anyhow::Result<Self> {
        let url = parse_http_url(url).context(
            "--remote-write-url: write one like https://prometheus.example/api/v1/write",
        )?;
        trust
            .require_safe_transport(&url, token.is_some())
            .context("--remote-write-url")?;
        let tenant_header = tenant_header
            .parse()
            .ok()
            .context("--tenant-header: write one like X-Scope-OrgID")?;
        let http = trust
            .http_client_builder([&url])
            .timeout(Duration::from_secs(10))
            .build()
            .context("--remote-write-url: this system trusts no authority; set --ca-file")?;
        Ok(Self {
            url,
            tenant_header,
            token,
            http,
        })
    }

    /// Sends a batch, which must not be empty and must lie in one folder.
    async fn write(&self, batch: &[(LinkKey, Update)]) -> anyhow::Result<()> {
        let (LinkKey { folder, .. }, _) = &batch[0];
        let message = WriteRequest {
            timeseries: batch
                .iter()
                .flat_map(|(_, update)| update.series())
                .collect(),
        };
        let body = snap::raw::Encoder::new().compress_vec(&message.encode_to_vec())?;
        let mut request = self
            .http
            .post(self.url.clone())
            .header(&self.tenant_header, folder.as_str())
            .header("Content-Type", "application/x-protobuf")
            .header("Content-Encoding", "snappy")
            .header("User-Agent", USER_AGENT)
            .header("X-Prometheus-Remote-Write-Version", "0.1.0")
            .body(body);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        let status = response.status();
        if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS {
            return Err(anyhow::anyhow!("the receiver answered {status}").context(Refused));
        }
        ensure!(status.is_success(), "the receiver answered {status}");
        Ok(())
    }
}

impl Update {
    /// Returns the new series, and a stale marker for each old series that is not among them.
    fn series(&self) -> Vec<TimeSeries> {
        let timestamp = self
            .new
            .as_ref()
            .map_or_else(now, |link| link.read_at)
            .timestamp_millis();
        let mut values = HashMap::new();
        if let Some(old) = &self.old {
            series::for_each(old, |name, labels, _| {
                values.insert(wire_labels(name, labels), STALE_MARKER);
            });
        }
        if let Some(new) = &self.new {
            series::for_each(new, |name, labels, value| {
                values.insert(wire_labels(name, labels), value);
            });
        }
        values
            .into_iter()
            .map(|(labels, value)| TimeSeries {
                labels,
                samples: vec![Sample { value, timestamp }],
            })
            .collect()
    }
}

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("its samples are dropped")
    }
}

/// The protocol sends a series' name as its first label.
fn wire_labels(series_name: &str, labels: &series::Labels) -> Vec<Label> {
    [("__name__", series_name)]
        .into_iter()
        .chain(labels.iter().copied())
        .map(|(name, value)| Label {
            name: name.to_owned(),
            value: value.to_owned(),
        })
        .collect()
}

// The protocol's Protobuf messages follow.

#[derive(Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    timeseries: Vec<TimeSeries>,
}

#[derive(Message)]
struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    timestamp: i64,
}
