//! Pushes each folder's series to a receiver of Prometheus's remote write 1.0, as a tenant of its own.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use futures::{StreamExt, stream};
use prost::Message;
use reqwest::{Client, Url, header::HeaderName};
use trunkline_domain::{
    id::{FolderId, ResourceId},
    now,
};
use trunkline_tls::{Trust, web_url};

use crate::{Running, board::Link, series};

/// About 2,000 samples, which every receiver takes in one request.
const LINKS_PER_WRITE: usize = 100;
const WRITES_AT_ONCE: usize = 8;
/// The NaN by which Prometheus knows that a series has ended.
const STALE: f64 = f64::from_bits(0x7ff0_0000_0000_0002);

/// It may hold secrets, and so has no `Debug`.
pub struct RemoteWrite {
    url: Url,
    tenant_header: HeaderName,
    token: Option<String>,
    http: Client,
}

/// What the receiver has of a link, and what it is to have. Both are in one folder.
struct Update {
    old: Option<Arc<Link>>,
    new: Option<Arc<Link>>,
}

type Key = (FolderId, ResourceId);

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

/// A write that fails is tried again with the newest readings. Nothing is buffered, so an outage leaves a gap.
pub(crate) async fn run(running: &Running) {
    let settings = &running.monapp.settings;
    let mut sent = HashMap::new();
    let Some(receiver) = &settings.remote_write else {
        return;
    };
    loop {
        // Polls end at any time, and none should be replaced before it is sent.
        tokio::time::sleep(settings.interval / 2).await;
        let updates = Vec::from_iter(updates(running, &mut sent));
        let by_folder = updates
            .chunk_by(|(a, _), (b, _)| a.0 == b.0)
            .flat_map(|folder| folder.chunks(LINKS_PER_WRITE));
        let writes: Vec<_> = by_folder
            .map(|batch| async move { (batch, receiver.write(batch).await) })
            .collect();
        let mut writes = stream::iter(writes).buffer_unordered(WRITES_AT_ONCE);
        let mut failure = None;
        while let Some((batch, written)) = writes.next().await {
            let outcome = if written.is_ok() {
                "accepted"
            } else {
                "failed"
            };
            metrics::counter!("trunkline_monapp_remote_writes_total", "outcome" => outcome)
                .increment(1);
            let final_answer = written
                .as_ref()
                .err()
                .is_none_or(|error| error.is::<Refused>());
            for (key, update) in batch.iter().filter(|_| final_answer) {
                match &update.new {
                    Some(link) => sent.insert(key.clone(), link.clone()),
                    None => sent.remove(key),
                };
            }
            failure = written.err().or(failure);
        }
        failure.inspect(|error| tracing::warn!("a remote write failed: {error:#}"));
    }
}

fn updates(running: &Running, sent: &mut HashMap<Key, Arc<Link>>) -> BTreeMap<Key, Update> {
    let mut updates = BTreeMap::new();
    let mut present = HashSet::new();
    for (link, leased) in running.board.links() {
        let key = (link.watched.folder_id.clone(), link.watched.id.clone());
        if !leased {
            // Another monapp carries its series on.
            sent.remove(&key);
        } else if !sent.get(&key).is_some_and(|old| Arc::ptr_eq(old, &link)) {
            updates.insert(
                key.clone(),
                Update {
                    old: sent.get(&key).cloned(),
                    new: Some(link),
                },
            );
        }
        present.insert(key);
    }
    let ended = sent.iter().filter(|(key, _)| !present.contains(key));
    updates.extend(ended.map(|(key, old)| {
        (
            key.clone(),
            Update {
                old: Some(old.clone()),
                new: None,
            },
        )
    }));
    updates
}

/// The receiver will never take this write, and the protocol forbids sending it again.
#[derive(Debug)]
struct Refused;

impl RemoteWrite {
    pub fn new(
        url: &str,
        tenant_header: &str,
        token: Option<String>,
        trust: &Trust,
    ) -> anyhow::Result<Self> {
        let url = web_url(url).context(
            "--remote-write-url: write one like https://prometheus.example/api/v1/write",
        )?;
        trust
            .require_safe_way(&url, token.is_some())
            .context("--remote-write-url")?;
        let http = trust.http([&url]).timeout(Duration::from_secs(10)).build();
        Ok(Self {
            url,
            tenant_header: tenant_header
                .parse()
                .ok()
                .context("--tenant-header: write one like X-Scope-OrgID")?,
            token,
            http: http
                .context("--remote-write-url: this system trusts no authority; set --ca-file")?,
        })
    }

    async fn write(&self, batch: &[(Key, Update)]) -> anyhow::Result<()> {
        let ((folder, _), _) = &batch[0];
        let message = WriteRequest {
            timeseries: batch
                .iter()
                .flat_map(|(_, update)| update.series())
                .collect(),
        };
        let mut request = (self.http.post(self.url.clone()))
            .header(&self.tenant_header, folder.as_str())
            .header("Content-Type", "application/x-protobuf")
            .header("Content-Encoding", "snappy")
            .header(
                "User-Agent",
                concat!("trunkline-monapp/", env!("CARGO_PKG_VERSION")),
            )
            .header("X-Prometheus-Remote-Write-Version", "0.1.0")
            .body(snap::raw::Encoder::new().compress_vec(&message.encode_to_vec())?);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.trim());
        }
        let status = request
            .send()
            .await
            .map_err(reqwest::Error::without_url)?
            .status();
        if status.is_client_error() && status != reqwest::StatusCode::TOO_MANY_REQUESTS {
            return Err(anyhow::anyhow!("the receiver answered {status}").context(Refused));
        }
        ensure!(status.is_success(), "the receiver answered {status}");
        Ok(())
    }
}

impl Update {
    /// The new series, and an end for each old one that is no longer among them.
    fn series(&self) -> Vec<TimeSeries> {
        let timestamp = self
            .new
            .as_ref()
            .map_or_else(now, |link| link.read_at)
            .timestamp_millis();
        let mut values = HashMap::new();
        for (link, ended) in [(&self.old, true), (&self.new, false)] {
            let Some(link) = link else { continue };
            series::each(link, |name, labels, value| {
                let labels = [("__name__", name)]
                    .into_iter()
                    .chain(labels.iter().copied());
                let labels = labels.map(|(name, value)| Label {
                    name: name.to_owned(),
                    value: value.to_owned(),
                });
                values.insert(labels.collect(), if ended { STALE } else { value });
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
