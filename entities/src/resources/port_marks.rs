//! Marks that keep ports from being handed out. A port is named as its pool names it.

use trunkline_domain::{Time, id::OrganizationId, inventory::Cluster, pool::PortMark};

use crate::{
    Db, Result, Tx,
    db::sql::{sql, texts},
};

#[derive(Clone, Debug)]
pub struct Marked {
    pub port: String,
    pub mark: PortMark,
    pub note: String,
    pub since: Time,
    /// For CABLED, the organization whose fibre it is, if that is known.
    pub organization: Option<OrganizationId>,
}

impl Marked {
    pub fn is_on(&self, cluster: &Cluster) -> bool {
        let switch = self.port.split('/').next();
        cluster
            .devices
            .iter()
            .any(|device| Some(device.name.as_str()) == switch)
    }

    /// An organization's own fibre leads to nobody else, so it may have that port again.
    pub fn bars(&self, organization: &OrganizationId) -> bool {
        self.organization.as_ref() != Some(organization)
    }
}

pub async fn all(db: &impl Db) -> Result<Vec<Marked>> {
    let select = "SELECT port, mark, note, marked_at, organization_id FROM port_marks ORDER BY marked_at, port";
    let marked = |(port, mark, note, since, organization): (_, String, _, _, Option<String>)| {
        let organization = organization.map(|id| id.parse()).transpose()?;
        Ok(Marked {
            port,
            mark: mark.parse()?,
            note,
            since,
            organization,
        })
    };
    sql!(select)
        .all(db)
        .await?
        .into_iter()
        .map(marked)
        .collect()
}

/// Keeps the ports from everyone. Marking a port again replaces the note.
pub async fn set(
    tx: &Tx,
    ports: impl IntoIterator<Item = impl ToString>,
    mark: PortMark,
    note: &str,
) -> Result<()> {
    upsert(tx, texts(ports), mark, note, None).await
}

/// Keeps the ports from everyone but the organization whose fibre may still be in them.
pub async fn set_cabled(
    tx: &Tx,
    ports: Vec<String>,
    organization: &OrganizationId,
    note: &str,
) -> Result<()> {
    upsert(tx, ports, PortMark::Cabled, note, Some(organization)).await
}

pub async fn clear(
    tx: &Tx,
    ports: impl IntoIterator<Item = impl ToString>,
    mark: PortMark,
) -> Result<()> {
    sql!(
        "DELETE FROM port_marks WHERE port = ANY($1) AND mark = $2",
        texts(ports),
        mark.as_str()
    )
    .run(tx)
    .await
    .map(drop)
}

async fn upsert(
    tx: &Tx,
    ports: Vec<String>,
    mark: PortMark,
    note: &str,
    organization: Option<&OrganizationId>,
) -> Result<()> {
    let upsert = "INSERT INTO port_marks (port, mark, note, organization_id)
                  SELECT DISTINCT unnest($1::text[]), $2, $3, $4 ORDER BY 1
                  ON CONFLICT (port, mark) DO UPDATE SET note = $3, organization_id = $4";
    sql!(
        upsert,
        ports,
        mark.as_str(),
        note,
        organization.map(ToString::to_string)
    )
    .run(tx)
    .await
    .map(drop)
}
