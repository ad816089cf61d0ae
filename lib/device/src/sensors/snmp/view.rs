//! Reads tables and cells in one SNMP context of a device. An object that the device lacks is left
//! out of the result, and is not an error.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_snmp::{Auth, Client, EngineCache, Oid, Result, Retry, Target, Value};
use futures::{StreamExt, TryStreamExt, future::try_join_all};

use super::settings::{ContextCommunity, Snmp};

/// The most rows to request at once. For most columns, this many fit in one Ethernet frame.
const ROWS_PER_REQUEST: usize = 25;

/// The numbers of a column's OID, or of a row's index, which follows the column in a cell's OID.
pub type Arcs = [u32];
/// A column's cells, keyed by the index of their row.
pub type Column = BTreeMap<Vec<u32>, Value>;

/// A client for one SNMP context of one device.
pub struct View<'a> {
    client: Client,
    snmp: &'a Snmp,
    request_timeout: Duration,
    /// Spares each context the discovery exchange of SNMPv3. The cache lasts for only one read, so
    /// a device that has been replaced is discovered again.
    engines: Arc<EngineCache>,
}

impl<'a> View<'a> {
    /// Opens the default context. `timeout` is for the whole read. A request to a silent device
    /// gives up, retries included, in less than half of that time.
    pub async fn open(snmp: &'a Snmp, host: &str, timeout: Duration) -> Result<Self> {
        let request_timeout = (timeout / 8).min(Duration::from_secs(3));
        let engines = Arc::default();
        let client = connect(
            (host, snmp.port).into(),
            snmp.auth(None),
            request_timeout,
            &engines,
        )
        .await?;
        Ok(Self {
            client,
            snmp,
            request_timeout,
            engines,
        })
    }

    /// Opens a named context on the same device.
    pub async fn context(&self, name: &str, context_community: ContextCommunity) -> Result<Self> {
        let target = self.client.peer_addr().into();
        let auth = self.snmp.auth(Some((name, context_community)));
        let client = connect(target, auth, self.request_timeout, &self.engines).await?;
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
            .bulk_walk(Oid::from_slice(column), rows.min(ROWS_PER_REQUEST) as u32)?;
        let cell = |varbind: async_snmp::VarBind| {
            Some((
                varbind.oid.arcs().strip_prefix(column)?.to_vec(),
                varbind.value,
            ))
        };
        walk.take(rows)
            .try_filter_map(|varbind| std::future::ready(Ok(cell(varbind))))
            .try_collect()
            .await
    }

    /// Reads the cells at these pairs of column and row, in one request.
    pub async fn cells<const N: usize>(
        &self,
        cells: [(&Arcs, &Arcs); N],
    ) -> Result<[Option<Value>; N]> {
        let oids = cells.map(|(column, row)| Oid::from_slice(&[column, row].concat()));
        let answer = self.client.get_many(&oids).await?.varbinds;
        let value = |oid| {
            answer
                .iter()
                .find(|varbind| varbind.oid == oid)
                .map(|varbind| varbind.value.clone())
        };
        Ok(oids.map(|oid| value(oid).filter(|value| !value.is_exception())))
    }
}

async fn connect(
    target: Target,
    auth: Auth,
    request_timeout: Duration,
    engines: &Arc<EngineCache>,
) -> Result<Client> {
    let retry = Retry::fixed(2, Duration::ZERO).expect("two retries are within the limit");
    Client::builder(target, auth)
        .request_timeout(request_timeout)
        .retry(retry)
        .engine_cache(engines.clone())
        .connect()
        .await
}
