//! The staff and the two tenants that a development installation starts with.

use std::path::Path;

use serde::{Deserialize, Serialize};
use trunkline_domain::{
    access::{Grant, Role, Scope},
    id::{FolderId, OrganizationId},
};
use trunkline_entities::{
    Store, Tx,
    accounts::{enrol, folders, organizations, tokens},
};

use crate::local::write_private;

#[derive(Clone, Serialize, Deserialize)]
pub struct Accounts {
    pub tokens: Tokens,
    pub tenants: [Tenant; 2],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub admin: String,
    pub support: String,
    pub netinfra: String,
    pub agent: String,
    pub monapp: String,
}

/// Its token is an editor of its folder.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tenant {
    pub organization_id: OrganizationId,
    pub folder_id: FolderId,
    pub token: String,
}

/// The database has only the tokens' hashes, so the tokens themselves are kept in `file`.
pub async fn load_or_create(store: &Store, file: &Path) -> anyhow::Result<Accounts> {
    let saved = std::fs::read(file)
        .ok()
        .and_then(|text| serde_json::from_slice(&text).ok());
    let any_token = trunkline_entities::db::page::PageRequest {
        size: 1,
        after: None,
    };
    if !tokens::list(store.db(), tokens::Filter::default(), any_token)
        .await?
        .items
        .is_empty()
    {
        return saved.ok_or_else(|| {
            anyhow::anyhow!(
                "{} is missing or damaged; restore it, or use a new --data-dir",
                file.display()
            )
        });
    }
    let tx = store.begin().await?;
    let staff = async |role: Role, also: &[Role]| {
        let grants: Vec<_> = [role]
            .iter()
            .chain(also)
            .map(|role| Grant {
                role: *role,
                scope: Scope::Installation,
            })
            .collect();
        anyhow::Ok(enrol(&tx, &role.as_str().parse()?, &grants, None).await?)
    };
    let tokens = Tokens {
        admin: staff(Role::Admin, &[Role::SecretViewer]).await?,
        support: staff(Role::Support, &[]).await?,
        netinfra: staff(Role::NetInfra, &[]).await?,
        agent: staff(Role::Agent, &[]).await?,
        monapp: staff(Role::Monapp, &[]).await?,
    };
    let accounts = Accounts {
        tokens,
        tenants: [
            tenant(&tx, "tenant-a").await?,
            tenant(&tx, "tenant-b").await?,
        ],
    };
    // The file first: with a crash in between, the next start simply begins again.
    write_private(file, &serde_json::to_string(&accounts)?)?;
    tx.commit().await?;
    Ok(accounts)
}

async fn tenant(tx: &Tx, name: &str) -> anyhow::Result<Tenant> {
    let organization_id = organizations::create(tx, &name.parse()?, &Default::default())
        .await?
        .id;
    let folder_id = folders::create(tx, &organization_id, &"default".parse()?)
        .await?
        .id;
    let token = enrol(
        tx,
        &name.parse()?,
        &[Grant {
            role: Role::Editor,
            scope: Scope::Folder(folder_id.clone()),
        }],
        None,
    )
    .await?;
    Ok(Tenant {
        organization_id,
        folder_id,
        token,
    })
}
