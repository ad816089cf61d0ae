//! The routes of Yandex Cloud's networks and subnets that the other resources do not have.

use poem_openapi::{OpenApi, param::Path};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use trunkline_domain::{
    Faults, Reason, listed,
    resource::{Kind, Status},
};
use trunkline_wire::{
    operation::Operation,
    query::{CatalogListing, Listing, Mutating, Paging},
    resource::Empty,
    vpc::*,
};

use super::{
    collection::{Collection, View},
    networks::Subnets,
};
use crate::{
    Tag,
    http::{Body, Call, Json, Reply},
};

const BLOCKS: &str = "v4CidrBlocks";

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
        call.list::<Subnets>(Some(&call.load(Kind::Network, &id).await?.resource.id))
            .await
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
        call.load(Kind::Network, &id).await.map(|_| Json(Empty {}))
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
        call.load(Kind::Network, &id).await.map(|_| Json(Empty {}))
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
        call.load(Kind::Subnet, &id).await.map(|_| Json(Empty {}))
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
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<CidrBlocks>,
    ) -> Reply<Operation> {
        edit(
            &call,
            "AddCidrBlocks",
            &id,
            &body,
            |subnet, request, faults| {
                let mut new = given_blocks(request, faults);
                new.retain(|block| !subnet.v4_cidr_blocks.contains(block));
                subnet.v4_cidr_blocks.extend(new);
            },
        )
        .await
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
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<CidrBlocks>,
    ) -> Reply<Operation> {
        edit(
            &call,
            "RemoveCidrBlocks",
            &id,
            &body,
            |subnet, request, faults| {
                let blocks = &mut subnet.v4_cidr_blocks;
                let going = given_blocks(request, faults);
                for (i, _) in going
                    .iter()
                    .enumerate()
                    .filter(|(_, block)| !blocks.contains(block))
                {
                    let description = format!(
                        "The subnet has no such block. It has: {}.",
                        listed(&*blocks)
                    );
                    faults.add(
                        format!("{BLOCKS}[{i}]"),
                        Reason::UnknownReference,
                        description,
                    );
                }
                blocks.retain(|block| !going.contains(block));
                if blocks.is_empty() {
                    faults.add(
                        BLOCKS,
                        Reason::InvalidValue,
                        "This would leave no block. Keep one, or delete the subnet.",
                    );
                }
            },
        )
        .await
    }

    /// Move a subnet to another zone
    #[oai(
        path = "/subnets/:id/_verb/relocate",
        method = "post",
        operation_id = "relocateSubnet"
    )]
    async fn relocate(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<RelocateSubnetRequest>,
    ) -> Reply<Operation> {
        let relocated = edit(&call, "Relocate", &id, &body, |subnet, request, _| {
            subnet.zone_id = request.destination_zone_id;
        });
        relocated
            .await
            .map_err(|error| error.renaming_field("zoneId", "destinationZoneId"))
    }
}

/// Orders whatever `edit` makes of the subnet's message, under the same rules as an update.
async fn edit<Request: DeserializeOwned + JsonSchema + 'static>(
    call: &Call<Mutating>,
    verb: &str,
    id: &str,
    body: &Body<Request>,
    edit: fn(&mut Subnet, Request, &mut Faults),
) -> Reply<Operation> {
    call.edit::<Subnets>(verb, id, &body.sent, |resource| {
        let (request, mut faults) = body.parts()?;
        let mut subnet = View::default().show::<Subnets>(resource, Status::Active);
        edit(&mut subnet, request, &mut faults);
        resource.spec = Subnets::read(&subnet, None, call.store().cipher(), &mut faults);
        Ok(faults)
    })
    .await
}

fn given_blocks(request: CidrBlocks, faults: &mut Faults) -> Vec<String> {
    if request.v4_cidr_blocks.is_empty() {
        faults.missing(BLOCKS, "at least one prefix, such as 10.128.0.0/24");
    }
    request.v4_cidr_blocks
}
