//! Builds the dashboard's home page: what needs attention, and the last hour's operations.

use trunkline_domain::access::Permission;
use trunkline_entities::{
    db::page::PageRequest,
    operations::Filter,
    reports::overview::{self, OperationStats},
};
use trunkline_wire::maintenance::{MaintenanceNotices, NoticeQuery};

use super::{
    Rows,
    attention::{self, Notice},
    network_notices,
    operations::{self, OperationSummary},
};
use crate::{Context, Result, resources::maintenances, visible};

const FIRST_FEW: PageRequest = PageRequest {
    size: 8,
    after: None,
};

pub struct Home {
    pub notices: Vec<Notice>,
    /// The maintenances that affect a tenant's links. Staff get none, since they may see every
    /// link.
    pub maintenances: MaintenanceNotices,
    /// The first few unfinished operations that need attention.
    pub stuck: Rows<OperationSummary>,
    pub recent: Vec<OperationSummary>,
    /// The operations that ended in the last hour.
    pub hour: OperationStats,
    /// The same figures for each minute in which any operation ended.
    pub minutes: Vec<OperationStats>,
}

pub async fn get(context: &Context) -> Result<Home> {
    let folders = visible::folders(context, "").await?;
    let in_visible_folders = || Filter {
        folders: folders.clone(),
        ..Filter::default()
    };
    let need_attention = operations::in_state(context, in_visible_folders(), "attention").await?;
    let stuck = operations::rows(context, need_attention, FIRST_FEW).await?;
    let recent = operations::rows(context, in_visible_folders(), FIRST_FEW)
        .await?
        .rows;

    let mut notices = attention::of_tenants(context, folders.as_deref()).await?;
    if context.may(Permission::Inspect) {
        notices.splice(..0, network_notices::of_network(context).await?);
    }
    let (hour, minutes) = overview::last_hour(context.db(), folders.as_deref()).await?;
    let maintenances = if folders.is_some() {
        maintenances::list_notices(context, &NoticeQuery::default()).await?
    } else {
        MaintenanceNotices::default()
    };
    Ok(Home {
        notices,
        maintenances,
        stuck,
        recent,
        hour,
        minutes,
    })
}
