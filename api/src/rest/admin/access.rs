//! The routes for service accounts, tokens and role bindings.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::accounts::{role_bindings, service_accounts, tokens};
use trunkline_wire::{admin::*, resource::Empty};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct Access;

#[OpenApi(prefix_path = "/admin/v1", tag = "Tag::Admin")]
impl Access {
    /// Say who the caller is, and its roles
    #[oai(path = "/me", method = "get", operation_id = "getIdentity")]
    async fn identity(&self, call: Call) -> Reply<Identity> {
        Ok(Json(role_bindings::identity(&call).await?))
    }

    /// List the service accounts of the organizations that the caller administers
    #[oai(
        path = "/serviceAccounts",
        method = "get",
        operation_id = "listServiceAccounts"
    )]
    async fn list_accounts(&self, call: Call<ServiceAccountListing>) -> Reply<ServiceAccountList> {
        Ok(Json(service_accounts::list(&call, &call.params).await?))
    }

    /// Create a service account
    ///
    /// It has no role and no token yet.
    #[oai(
        path = "/serviceAccounts",
        method = "post",
        operation_id = "createServiceAccount"
    )]
    async fn create_account(
        &self,
        call: Call,
        body: Body<ServiceAccount>,
    ) -> Reply<ServiceAccount> {
        Ok(Json(service_accounts::create(&call, &body).await?))
    }

    /// Get a service account
    #[oai(
        path = "/serviceAccounts/:id",
        method = "get",
        operation_id = "getServiceAccount"
    )]
    async fn get_account(&self, call: Call, id: Path<String>) -> Reply<ServiceAccount> {
        Ok(Json(service_accounts::get(&call, &id).await?))
    }

    /// Delete a service account
    ///
    /// It loses its roles, and its tokens are revoked.
    #[oai(
        path = "/serviceAccounts/:id",
        method = "delete",
        operation_id = "deleteServiceAccount"
    )]
    async fn delete_account(&self, call: Call, id: Path<String>) -> Reply<Empty> {
        Ok(Json(service_accounts::delete(&call, &id).await?))
    }

    /// List tokens
    ///
    /// An admin of the installation sees all. Anyone else sees its own, and those of the service accounts that it
    /// administers.
    #[oai(path = "/tokens", method = "get", operation_id = "listTokens")]
    async fn list_tokens(&self, call: Call<TokenListing>) -> Reply<TokenList> {
        Ok(Json(tokens::list(&call, &call.params).await?))
    }

    /// Create a token
    ///
    /// The reply has its secret, which cannot be had again. An organization's admin makes tokens for its service accounts.
    #[oai(path = "/tokens", method = "post", operation_id = "createToken")]
    async fn create_token(&self, call: Call, body: Body<Token>) -> Reply<Token> {
        Ok(Json(tokens::create(&call, &body).await?))
    }

    /// Revoke a token
    ///
    /// Anyone may revoke its own.
    #[oai(
        path = "/tokens/:id/_verb/revoke",
        method = "post",
        operation_id = "revokeToken"
    )]
    async fn revoke_token(&self, call: Call, id: Path<String>) -> Reply<Token> {
        Ok(Json(tokens::revoke(&call, &id).await?))
    }

    /// List the role bindings in a scope
    ///
    /// Without a scope, an admin of the installation sees all.
    #[oai(
        path = "/roleBindings",
        method = "get",
        operation_id = "listRoleBindings"
    )]
    async fn list_bindings(&self, call: Call<BindingListing>) -> Reply<RoleBindingList> {
        Ok(Json(role_bindings::list(&call, &call.params).await?))
    }

    /// Grant a role
    ///
    /// An admin grants viewer, editor, admin and secretViewer within its own scope. The staff and machine roles are for
    /// an admin of the installation to grant. A subject belongs to the organization that first grants it a role, and only
    /// an admin of the installation may give it a role in another.
    #[oai(
        path = "/roleBindings",
        method = "post",
        operation_id = "createRoleBinding"
    )]
    async fn create_binding(&self, call: Call, body: Body<RoleBinding>) -> Reply<RoleBinding> {
        Ok(Json(role_bindings::create(&call, &body).await?))
    }

    /// Take a role away
    #[oai(
        path = "/roleBindings/:id",
        method = "delete",
        operation_id = "deleteRoleBinding"
    )]
    async fn delete_binding(&self, call: Call, id: Path<String>) -> Reply<Empty> {
        Ok(Json(role_bindings::delete(&call, &id).await?))
    }
}
