//! Asks a device for what one SNMP context shows. An object that it lacks is left out, and is no error.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_snmp::{Auth, Client, EngineCache, Oid, Result, Retry, Target, Value};
use futures::{StreamExt, TryStreamExt, future::try_join_all};

use super::settings::{ContextCommunity, Snmp};

/// Rows in one answer. These many fit one Ethernet frame in most columns.
const BULK: usize = 25;

/// A column's OID, or the rest of an OID, which names a row.
pub type Arcs = [u32];
pub type Column = BTreeMap<Vec<u32>, Value>;

pub struct View<'a> {
    client: Client,
    snmp: &'a Snmp,
    patience: Duration,
    /// Saves each context v3's first exchange. It lasts for one read, so a device that was replaced is no stranger.
    engines: Arc<EngineCache>,
}

impl<'a> View<'a> {
    /// The default context. `timeout` is for the whole read, of which a silent device takes less than half.
    pub async fn open(snmp: &'a Snmp, host: &str, timeout: Duration) -> Result<Self> {
        let patience = (timeout / 8).min(Duration::from_secs(3));
        let engines = Arc::default();
        let client = connect(
            (host, snmp.port).into(),
            snmp.auth(None),
            patience,
            &engines,
        )
        .await?;
        Ok(Self {
            client,
            snmp,
            patience,
            engines,
        })
    }

    pub async fn context(&self, name: &str, spell: ContextCommunity) -> Result<Self> {
        let target = self.client.peer_addr().into();
        let auth = self.snmp.auth(Some((name, spell)));
        let client = connect(target, auth, self.patience, &self.engines).await?;
        Ok(Self {
            client,
            engines: self.engines.clone(),
            ..*self
        })
    }

    pub async fn column(&self, column: &Arcs) -> Result<Column> {
        self.first_rows(column, usize::MAX).await
    }

    pub async fn columns<const N: usize>(&self, columns: [&Arcs; N]) -> Result<[Column; N]> {
        let mut walked = try_join_all(columns.map(|column| self.column(column)))
            .await?
            .into_iter();
        Ok(columns.map(|_| walked.next().unwrap_or_default()))
    }

    pub async fn first_rows(&self, column: &Arcs, rows: usize) -> Result<Column> {
        let walk = self
            .client
            .bulk_walk(Oid::from_slice(column), rows.min(BULK) as u32)?;
        let cell = |found: async_snmp::VarBind| {
            Some((found.oid.arcs().strip_prefix(column)?.to_vec(), found.value))
        };
        walk.take(rows)
            .try_filter_map(|found| std::future::ready(Ok(cell(found))))
            .try_collect()
            .await
    }

    /// The cells at these columns and rows, in one request.
    pub async fn cells<const N: usize>(
        &self,
        cells: [(&Arcs, &Arcs); N],
    ) -> Result<[Option<Value>; N]> {
        let oids = cells.map(|(column, row)| Oid::from_slice(&[column, row].concat()));
        let answer = self.client.get_many(&oids).await?.varbinds;
        let value = |oid| {
            answer
                .iter()
                .find(|found| found.oid == oid)
                .map(|found| found.value.clone())
        };
        Ok(oids.map(|oid| value(oid).filter(|value| !value.is_exception())))
    }
}

async fn connect(
    target: Target,
    auth: Auth,
    patience: Duration,
    engines: &Arc<EngineCache>,
) -> Result<Client> {
    let retry = Retry::fixed(2, Duration::ZERO).expect("two retries are within the limit");
    Client::builder(target, auth)
        .request_timeout(patience)
        .retry(retry)
        .engine_cache(engines.clone())
        .connect()
        .await
}
