//! Marks that keep ports from being handed out. A port is named as its pool names it.

use trunkline_domain::{Time, pool::PortMark};

use crate::{
    Db, Result, Tx,
    sql::{sql, texts},
};

#[derive(Clone, Debug)]
pub struct Marked {
    pub port: String,
    pub mark: PortMark,
    pub note: String,
    pub since: Time,
}

pub async fn all(db: &impl Db) -> Result<Vec<Marked>> {
    let rows = sql!("SELECT port, mark, note, marked_at FROM port_marks ORDER BY marked_at, port").all(db).await?;
    let marked = |(port, mark, note, since): (_, String, _, _)| Ok(Marked { port, mark: mark.parse()?, note, since });
    rows.into_iter().map(marked).collect()
}

/// Marking a port again only replaces the note.
pub async fn set(tx: &Tx, ports: impl IntoIterator<Item = impl ToString>, mark: PortMark, note: &str) -> Result<()> {
    let upsert = "INSERT INTO port_marks SELECT DISTINCT unnest($1::text[]), $2, $3 ORDER BY 1
                  ON CONFLICT (port, mark) DO UPDATE SET note = $3";
    sql!(upsert, texts(ports), mark.as_str(), note).run(tx).await.map(drop)
}

pub async fn clear(tx: &Tx, ports: impl IntoIterator<Item = impl ToString>, mark: PortMark) -> Result<()> {
    sql!("DELETE FROM port_marks WHERE port = ANY($1) AND mark = $2", texts(ports), mark.as_str())
        .run(tx)
        .await
        .map(drop)
}
