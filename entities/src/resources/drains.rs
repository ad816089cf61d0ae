//! The places that maintenances have moved traffic away from.

use trunkline_domain::resource::Site;

use super::maintenances;
use crate::{Db, Result};

/// Returns the site of each maintenance that is drained now.
pub async fn drained_sites(db: &impl Db) -> Result<Vec<Site>> {
    let maintenances = maintenances(db).await?;
    let drained = maintenances
        .iter()
        .filter_map(|stored| stored.resource.spec.maintenance())
        .filter(|maintenance| maintenance.drained);
    Ok(drained
        .map(|maintenance| maintenance.site.clone())
        .collect())
}
