//! Lists deleted folders and organizations. Only the audit trail remembers them.

use serde::de::DeserializeOwned;
use trunkline_domain::id::OrganizationId;

use super::{
    audit::Entry,
    tables::audit_entry::{Column, Entity},
};
use crate::{
    Db, Error, Result,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
};

pub enum Account {
    Folder,
    Organization,
}

/// Lists the accounts in the order of their deletion, each as the message that its audit entry
/// recorded. `organizations` narrows the list to some organizations, or to their folders.
pub async fn list<Message: DeserializeOwned + Send + 'static>(
    db: &impl Db,
    account: Account,
    organizations: Option<Vec<OrganizationId>>,
    page: PageRequest,
) -> Result<Page<Message>> {
    let action = match account {
        Account::Folder => "folder.Delete",
        Account::Organization => "organization.Delete",
    };
    let query = Entity::find()
        .filter(Column::Action.eq_literal(action))
        .apply_if(organizations, |query, ids| {
            query.filter(Column::OrganizationId.is_one_of(texts(ids)))
        });
    let deletions: Page<Entry> = page.fetch(db, query, Column::Seq, Order::Asc).await?;
    let last_state = |deletion: Entry| {
        serde_json::from_value(deletion.event.before.unwrap_or_default()).map_err(Error::from)
    };
    deletions.convert(last_state).await
}
