//! Organizations, their quotas and their folders.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Permission, Scope, Target},
    label::Name,
    quota::Measure,
};
use trunkline_entities::{
    Db, Tx,
    accounts::{audit::Event, bindings, folders, organizations, subjects},
    db::page::PageRequest,
    resources::quotas::{self, Limits},
};
use trunkline_wire::{admin::*, query::Paging, resource::Empty};

use super::access::keep_an_admin;
use crate::{
    Tag,
    http::{self, Body, Call, Json, Reply, Result, found, page_request, reply_list},
};

pub struct Tenancy;

#[OpenApi(prefix_path = "/admin/v1", tag = "Tag::Admin")]
impl Tenancy {
    /// List the organizations that the caller has a role in
    #[oai(
        path = "/organizations",
        method = "get",
        operation_id = "listOrganizations"
    )]
    async fn list_organizations(&self, call: Call<Paging>) -> Reply<OrganizationList> {
        let page = organizations::list(
            call.db(),
            call.organizations().await?,
            page_request(&call.params)?,
        )
        .await?;
        Ok(reply_list(page, |organization| {
            show_organization(&organization)
        }))
    }

    /// Create an organization
    #[oai(
        path = "/organizations",
        method = "post",
        operation_id = "createOrganization"
    )]
    async fn create_organization(
        &self,
        call: Call,
        body: Body<Organization>,
    ) -> Reply<Organization> {
        call.require(Permission::Administer)?;
        let (request, faults) = body.parts()?;
        let name = read_name(&request.name, faults)?;
        let tx = call.store().begin().await?;
        let created = organizations::create(&tx, &name).await?;
        let event = Event::on_organization("organization.Create", &created.id);
        let shown = show_organization(&created);
        call.commit(tx, event, [None, Some(&shown)], shown.clone())
            .await
    }

    /// Get an organization
    #[oai(
        path = "/organizations/:id",
        method = "get",
        operation_id = "getOrganization"
    )]
    async fn get_organization(&self, call: Call, id: Path<String>) -> Reply<Organization> {
        Ok(Json(show_organization(&call.organization(&id).await?)))
    }

    /// Rename an organization
    #[oai(
        path = "/organizations/:id",
        method = "patch",
        operation_id = "updateOrganization"
    )]
    async fn update_organization(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<Organization>,
    ) -> Reply<Organization> {
        let (tx, before) = call.lock_organization(&id, Permission::Administer).await?;
        let (request, faults) = body.parts()?;
        let after = show_organization(
            &organizations::rename(&tx, &before.id, &read_name(&request.name, faults)?).await?,
        );
        let event = Event::on_organization("organization.Update", &before.id);
        call.commit(
            tx,
            event,
            [Some(&show_organization(&before)), Some(&after)],
            after.clone(),
        )
        .await
    }

    /// Delete an organization that has no folders
    ///
    /// Its subjects lose all their roles, and their tokens are revoked.
    #[oai(
        path = "/organizations/:id",
        method = "delete",
        operation_id = "deleteOrganization"
    )]
    async fn delete_organization(&self, call: Call, id: Path<String>) -> Reply<Empty> {
        let (tx, before) = call.lock_organization(&id, Permission::Administer).await?;
        call.require(Permission::Administer)?;
        if let Some(folder) = folders::list(
            &tx,
            Some(&before.id),
            None,
            PageRequest {
                size: 1,
                after: None,
            },
        )
        .await?
        .items
        .first()
        {
            return Err(Refusal::new(
                Reason::ResourceInUse,
                format!(
                    "This organization has folder {}. Delete that first.",
                    folder.id
                ),
            )
            .into());
        }
        let had_admin = bindings::an_admin_remains(&tx).await?;
        call.record_revocations(&tx, &subjects::release_all(&tx, &before.id).await?)
            .await?;
        bindings::delete_in(&tx, &Scope::Organization(before.id.clone())).await?;
        keep_an_admin(&tx, had_admin).await?;
        organizations::delete(&tx, &before.id).await?;
        call.commit(
            tx,
            Event::on_organization("organization.Delete", &before.id),
            [Some(&show_organization(&before)), None],
            Empty {},
        )
        .await
    }

    /// Get an organization's quotas and their usage
    #[oai(
        path = "/organizations/:id/quotas",
        method = "get",
        operation_id = "getQuotas"
    )]
    async fn get_quotas(&self, call: Call, id: Path<String>) -> Reply<Quotas> {
        let organization = call.organization(&id).await?;
        Ok(Json(Quotas {
            limits: show_limits(&organization.limits)?,
            usage: show_limits(&fullest(call.db(), &organization).await?)?,
        }))
    }

    /// Change an organization's quotas
    ///
    /// A limit cannot go below what is in use.
    #[oai(
        path = "/organizations/:id/quotas",
        method = "patch",
        operation_id = "updateQuotas"
    )]
    async fn update_quotas(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<QuotaLimits>,
    ) -> Reply<Quotas> {
        let (tx, organization) = call.lock_organization(&id, Permission::Provision).await?;
        let (given, usage, mut faults): (Limits, _, _) = (
            http::typed(&body.value)?,
            fullest(&tx, &organization).await?,
            body.faults.clone(),
        );
        for (measure, limit) in &given {
            if !(0..=1_000_000).contains(limit) {
                faults.add(
                    measure.as_str(),
                    Reason::OutOfRange,
                    format!("{limit} is out of range. Use 0 to 1000000."),
                );
            } else if *limit < usage[measure] {
                faults.add(
                    measure.as_str(),
                    Reason::ResourceInUse,
                    format!("{0} are in use. Use {0} or more.", usage[measure]),
                );
            }
        }
        faults.into_result()?;
        quotas::set_limits(&tx, &organization.id, &given).await?;
        let before = show_limits(&organization.limits)?;
        let after = show_limits(&organization.limits.into_iter().chain(given).collect())?;
        let reply = Quotas {
            limits: after.clone(),
            usage: show_limits(&usage)?,
        };
        call.commit(
            tx,
            Event::on_organization("quotas.Update", &organization.id),
            [Some(&before), Some(&after)],
            reply,
        )
        .await
    }

    /// List the folders that the caller may see
    #[oai(path = "/folders", method = "get", operation_id = "listFolders")]
    async fn list_folders(&self, call: Call<FolderListing>) -> Reply<FolderList> {
        let organization = match call.params.organization_id.as_str() {
            "" => None,
            id => Some(call.organization(id).await?.id),
        };
        let page = folders::list(
            call.db(),
            organization.as_ref(),
            call.folders("").await?,
            page_request(&call.params.paging)?,
        )
        .await?;
        Ok(reply_list(page, |folder| show_folder(&folder)))
    }

    /// Create a folder
    #[oai(path = "/folders", method = "post", operation_id = "createFolder")]
    async fn create_folder(&self, call: Call, body: Body<Folder>) -> Reply<Folder> {
        let (request, mut faults) = body.parts()?;
        if request.organization_id.is_empty() {
            faults.missing("organizationId", "the id of an organization");
        }
        let name = read_name(&request.name, faults)?;
        let (tx, organization) = call
            .lock_organization(&request.organization_id, Permission::Administer)
            .await?;
        let created = folders::create(&tx, &organization.id, &name).await?;
        let shown = show_folder(&created);
        call.commit(
            tx,
            Event::on_folder("folder.Create", &created),
            [None, Some(&shown)],
            shown.clone(),
        )
        .await
    }

    /// Get a folder
    #[oai(path = "/folders/:id", method = "get", operation_id = "getFolder")]
    async fn get_folder(&self, call: Call, id: Path<String>) -> Reply<Folder> {
        Ok(Json(show_folder(&call.folder(&id).await?)))
    }

    /// Rename a folder
    #[oai(path = "/folders/:id", method = "patch", operation_id = "updateFolder")]
    async fn update_folder(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<Folder>,
    ) -> Reply<Folder> {
        let (tx, before) = call.lock_folder(&id).await?;
        let (request, mut faults) = body.parts()?;
        if !["", before.organization_id.as_str()].contains(&request.organization_id.as_str()) {
            faults.add(
                "organizationId",
                Reason::FieldImmutable,
                "A folder stays in its organization. Leave this as it is.",
            );
        }
        let after = show_folder(
            &folders::rename(&tx, &before.id, &read_name(&request.name, faults)?).await?,
        );
        call.commit(
            tx,
            Event::on_folder("folder.Update", &before),
            [Some(&show_folder(&before)), Some(&after)],
            after.clone(),
        )
        .await
    }

    /// Delete an empty folder
    #[oai(
        path = "/folders/:id",
        method = "delete",
        operation_id = "deleteFolder"
    )]
    async fn delete_folder(&self, call: Call, id: Path<String>) -> Reply<Empty> {
        let (tx, before) = call.lock_folder(&id).await?;
        if let Some(resource) = folders::any_content(&tx, &before.id).await? {
            return Err(Refusal::new(
                Reason::ResourceInUse,
                format!("This folder holds {resource}. Delete or move that first."),
            )
            .into());
        }
        folders::delete(&tx, &before.id).await?;
        bindings::delete_in(&tx, &Scope::Folder(before.id.clone())).await?;
        call.commit(
            tx,
            Event::on_folder("folder.Delete", &before),
            [Some(&show_folder(&before)), None],
            Empty {},
        )
        .await
    }
}

impl<Params> Call<Params> {
    /// An organization that the caller may see, or may see a folder of.
    pub(crate) async fn organization(&self, id: &str) -> Result<organizations::Organization> {
        let organization = organizations::get(self.db(), &http::id("organization", id)?).await?;
        let visible = self.organizations().await?;
        found(
            "organization",
            id,
            organization
                .filter(|organization| visible.is_none_or(|ids| ids.contains(&organization.id))),
        )
    }

    /// `None` is all of them.
    pub(crate) async fn organizations(
        &self,
    ) -> Result<Option<Vec<trunkline_domain::id::OrganizationId>>> {
        let Some(folders) = folders::visible_to(self.db(), &self.caller).await? else {
            return Ok(None);
        };
        let granted = self
            .caller
            .grants
            .iter()
            .filter_map(|grant| match &grant.scope {
                Scope::Organization(id)
                    if self.caller.may(Permission::View, Target::Organization(id)) =>
                {
                    Some(id.clone())
                }
                _ => None,
            });
        Ok(Some(
            folders
                .into_iter()
                .map(|folder| folder.organization_id)
                .chain(granted)
                .collect(),
        ))
    }

    async fn lock_organization(
        &self,
        id: &str,
        permission: Permission,
    ) -> Result<(Tx, organizations::Organization)> {
        let organization = self.organization(id).await?.id;
        self.caller
            .require(permission, Target::Organization(&organization))?;
        let tx = self.store().begin().await?;
        let locked = found(
            "organization",
            id,
            organizations::lock(&tx, &organization).await?,
        )?;
        Ok((tx, locked))
    }

    async fn lock_folder(&self, id: &str) -> Result<(Tx, folders::Folder)> {
        let folder = self.folder(id).await?;
        self.caller
            .require(Permission::Administer, folder.target())?;
        let tx = self.store().begin().await?;
        let locked = found("folder", id, folders::lock(&tx, &folder.id).await?)?;
        Ok((tx, locked))
    }
}

/// For each quota, the highest of the organization's counters.
async fn fullest(db: &impl Db, organization: &organizations::Organization) -> Result<Limits> {
    let mut usage = quotas::of_organization(db, &organization.id).await?;
    usage.extend(quotas::counted(db, &organization.id).await?);
    let highest = |measure| {
        usage
            .iter()
            .filter(|(meter, _)| meter.measure == measure)
            .map(|(_, used)| *used)
            .max()
            .unwrap_or(0)
    };
    Ok(Measure::quotas()
        .map(|(measure, _)| (measure, highest(measure)))
        .collect())
}

fn read_name(text: &str, mut faults: Faults) -> Result<Name> {
    let name = faults.require("name", text, "a name");
    Ok(faults.finish(name)?)
}

fn show_limits(limits: &Limits) -> Result<QuotaLimits> {
    Ok(serde_json::from_value(serde_json::to_value(limits)?)?)
}

fn show_organization(organization: &organizations::Organization) -> Organization {
    Organization {
        id: organization.id.to_string(),
        name: organization.name.to_string(),
        created_at: Some(organization.created_at),
    }
}

fn show_folder(folder: &folders::Folder) -> Folder {
    let id = folder.id.to_string();
    let organization_id = folder.organization_id.to_string();
    Folder {
        id,
        organization_id,
        name: folder.name.to_string(),
        created_at: Some(folder.created_at),
    }
}
