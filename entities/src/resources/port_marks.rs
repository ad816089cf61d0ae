//! Marks that keep ports from being allocated. A port has the same name here as in its pool, such
//! as `ams-access-1/port7`.

use trunkline_domain::{Time, id::OrganizationId, inventory::Cluster, pool::PortMark};

use super::tables::port_mark::{Column, Entity, Model};
use crate::{Db, Result, Tx, db::prelude::*};

#[derive(Clone, Debug)]
pub struct MarkedPort {
    pub port: String,
    pub mark: PortMark,
    pub note: String,
    pub since: Time,
    /// For a CABLED mark, the organization whose fibre may be in the port, if that is known.
    pub organization: Option<OrganizationId>,
}

impl MarkedPort {
    pub fn is_on(&self, cluster: &Cluster) -> bool {
        let switch = self.port.split('/').next();
        cluster
            .devices
            .iter()
            .any(|device| Some(device.name.as_str()) == switch)
    }

    /// Whether the mark keeps the port from this organization. An organization's own fibre leads
    /// to nobody else, so the organization may have that port again.
    pub fn bars(&self, organization: &OrganizationId) -> bool {
        self.organization.as_ref() != Some(organization)
    }
}

pub async fn all(db: &impl Db) -> Result<Vec<MarkedPort>> {
    let to_marked_port = |row: Model| {
        Ok(MarkedPort {
            port: row.port,
            mark: row.mark.parse()?,
            note: row.note,
            since: row.marked_at,
            organization: row.organization_id.map(|id| id.parse()).transpose()?,
        })
    };
    let rows = Entity::find()
        .order_by_asc(Column::MarkedAt)
        .order_by_asc(Column::Port)
        .all(db)
        .await?;
    rows.into_iter().map(to_marked_port).collect()
}

/// Keeps the ports from everyone. Marking a port again adds the note to its earlier ones.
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
    Entity::delete_many()
        .filter(Column::Port.eq_any(texts(ports)))
        .filter(Column::Mark.eq(mark.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

async fn upsert(
    tx: &Tx,
    ports: Vec<String>,
    mark: PortMark,
    note: &str,
    organization: Option<&OrganizationId>,
) -> Result<()> {
    // Sorting the ports makes the statement lock their rows in the order of their keys.
    let upsert = "INSERT INTO port_marks (port, mark, note, organization_id)
                  SELECT DISTINCT unnest($1::text[]), $2, $3, $4 ORDER BY 1
                  ON CONFLICT (port, mark) DO UPDATE SET organization_id = $4, note = CASE
                      WHEN strpos(port_marks.note, $3) > 0 THEN port_marks.note
                      ELSE concat_ws(' | ', nullif(port_marks.note, ''), $3) END";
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
