//! The routes for organizations, their quotas and their folders.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::{
    accounts::{folders, organizations, quotas},
    offboarding,
};
use trunkline_wire::{admin::*, resource::Empty};

use crate::{
    http::{Body, Call, Json, Reply, TaggedJson, TaggedReply},
    rest::Tag,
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
    async fn list_organizations(&self, call: Call<OrganizationListing>) -> Reply<OrganizationList> {
        Ok(Json(organizations::list(&call, &call.params).await?))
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
        Ok(Json(organizations::create(&call, &body).await?))
    }

    /// Get an organization
    #[oai(
        path = "/organizations/:id",
        method = "get",
        operation_id = "getOrganization"
    )]
    async fn get_organization(&self, call: Call, id: Path<String>) -> TaggedReply<Organization> {
        Ok(TaggedJson(organizations::get(&call, &id).await?))
    }

    /// Change an organization's name or its display name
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
        Ok(Json(organizations::rename(&call, &id, &body).await?))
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
        Ok(Json(organizations::delete(&call, &id).await?))
    }

    /// Delete an organization with all that it has
    ///
    /// Its people and programs lose their access at once, and its resources are then deleted in order. Its statements
    /// and its audit trail stay. The work survives a restart, and a second call tries again what has failed.
    #[oai(
        path = "/organizations/:id/_verb/offboard",
        method = "post",
        operation_id = "offboardOrganization"
    )]
    async fn offboard(
        &self,
        call: Call<OffboardQuery>,
        id: Path<String>,
        body: Body<OffboardRequest>,
    ) -> Reply<Offboarding> {
        Ok(Json(
            offboarding::offboard(&call, &id, &call.params, &body).await?,
        ))
    }

    /// Get an organization's quotas and their usage
    #[oai(
        path = "/organizations/:id/quotas",
        method = "get",
        operation_id = "getQuotas"
    )]
    async fn get_quotas(&self, call: Call, id: Path<String>) -> TaggedReply<Quotas> {
        Ok(TaggedJson(quotas::get(&call, &id).await?))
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
        Ok(Json(quotas::update(&call, &id, &body).await?))
    }

    /// List the folders that the caller may see
    #[oai(path = "/folders", method = "get", operation_id = "listFolders")]
    async fn list_folders(&self, call: Call<FolderListing>) -> Reply<FolderList> {
        Ok(Json(folders::list(&call, &call.params).await?))
    }

    /// Create a folder
    #[oai(path = "/folders", method = "post", operation_id = "createFolder")]
    async fn create_folder(&self, call: Call, body: Body<Folder>) -> Reply<Folder> {
        Ok(Json(folders::create(&call, &body).await?))
    }

    /// Get a folder
    #[oai(path = "/folders/:id", method = "get", operation_id = "getFolder")]
    async fn get_folder(&self, call: Call, id: Path<String>) -> TaggedReply<Folder> {
        Ok(TaggedJson(folders::get(&call, &id).await?))
    }

    /// Rename a folder
    #[oai(path = "/folders/:id", method = "patch", operation_id = "updateFolder")]
    async fn update_folder(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<Folder>,
    ) -> Reply<Folder> {
        Ok(Json(folders::rename(&call, &id, &body).await?))
    }

    /// Delete an empty folder
    #[oai(
        path = "/folders/:id",
        method = "delete",
        operation_id = "deleteFolder"
    )]
    async fn delete_folder(&self, call: Call, id: Path<String>) -> Reply<Empty> {
        Ok(Json(folders::delete(&call, &id).await?))
    }
}
