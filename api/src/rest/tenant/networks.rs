//! The routes for networks and subnets: the standard ones, and those that only Yandex Cloud's VPC
//! API has.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::resource::Kind;
use trunkline_service::{
    messages::networks::{Networks, Subnets},
    resources::{reading, subnets},
};
use trunkline_wire::{
    operation::Operation,
    query::{CatalogListing, Listing, MutationQuery, Paging},
    resource::Empty,
    vpc::*,
};

use super::standard::standard_routes;
use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

standard_routes!(
    NetworkRoutes for Networks, "Tag::Networks",
    list: "/vpc/v1/networks" "listNetworks", create: "createNetwork",
    get: "/vpc/v1/networks/:id" "getNetwork", update: "updateNetwork", delete: "deleteNetwork",
    move: "/vpc/v1/networks/:id/_verb/move" "moveNetwork",
    operations: "/vpc/v1/networks/:id/operations" "listNetworkOperations",
);

standard_routes!(
    SubnetRoutes for Subnets, "Tag::Networks",
    list: "/vpc/v1/subnets" "listSubnets", create: "createSubnet",
    get: "/vpc/v1/subnets/:id" "getSubnet", update: "updateSubnet", delete: "deleteSubnet",
    move: "/vpc/v1/subnets/:id/_verb/move" "moveSubnet",
    operations: "/vpc/v1/subnets/:id/operations" "listSubnetOperations",
);

pub struct NetworkVerbs;

#[OpenApi(prefix_path = "/vpc/v1", tag = "Tag::Networks")]
impl NetworkVerbs {
    /// List a network's subnets
    #[oai(
        path = "/networks/:id/subnets",
        method = "get",
        operation_id = "listNetworkSubnets"
    )]
    async fn subnets(&self, call: Call<Listing>, id: Path<String>) -> Reply<SubnetList> {
        Ok(Json(
            subnets::list_in_network(&call, &call.params, &id).await?,
        ))
    }

    /// List a network's security groups
    ///
    /// Trunkline's registry holds none, so the list is empty.
    #[oai(
        path = "/networks/:id/security_groups",
        method = "get",
        operation_id = "listNetworkSecurityGroups"
    )]
    async fn security_groups(&self, call: Call<Paging>, id: Path<String>) -> Reply<Empty> {
        reading::require_visible(&call, Kind::Network, &id).await?;
        Ok(Json(Empty {}))
    }

    /// List a network's route tables
    ///
    /// Trunkline's registry holds none, so the list is empty.
    #[oai(
        path = "/networks/:id/route_tables",
        method = "get",
        operation_id = "listNetworkRouteTables"
    )]
    async fn route_tables(&self, call: Call<Paging>, id: Path<String>) -> Reply<Empty> {
        reading::require_visible(&call, Kind::Network, &id).await?;
        Ok(Json(Empty {}))
    }

    /// List the addresses that were handed out from a subnet
    ///
    /// Trunkline hands out none, so the list is empty.
    #[oai(
        path = "/subnets/:id/addresses",
        method = "get",
        operation_id = "listSubnetAddresses"
    )]
    async fn addresses(&self, call: Call<CatalogListing>, id: Path<String>) -> Reply<Empty> {
        reading::require_visible(&call, Kind::Subnet, &id).await?;
        Ok(Json(Empty {}))
    }

    /// Add blocks to a subnet
    ///
    /// Those that are there already stay as they are.
    #[oai(
        path = "/subnets/:id/_verb/add-cidr-blocks",
        method = "post",
        operation_id = "addSubnetCidrBlocks"
    )]
    async fn add_blocks(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<CidrBlocks>,
    ) -> Reply<Operation> {
        Ok(Json(
            subnets::add_blocks(&call.into_order(), &id, &body).await?,
        ))
    }

    /// Remove blocks from a subnet
    ///
    /// At least one must stay.
    #[oai(
        path = "/subnets/:id/_verb/remove-cidr-blocks",
        method = "post",
        operation_id = "removeSubnetCidrBlocks"
    )]
    async fn remove_blocks(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<CidrBlocks>,
    ) -> Reply<Operation> {
        Ok(Json(
            subnets::remove_blocks(&call.into_order(), &id, &body).await?,
        ))
    }

    /// Move a subnet to another zone
    #[oai(
        path = "/subnets/:id/_verb/relocate",
        method = "post",
        operation_id = "relocateSubnet"
    )]
    async fn relocate(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<RelocateSubnetRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            subnets::relocate(&call.into_order(), &id, &body).await?,
        ))
    }
}
