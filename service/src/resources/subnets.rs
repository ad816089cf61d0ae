//! Lists a network's subnets, and changes a subnet's blocks or zone. A change needs `Edit` on the
//! subnet.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use trunkline_domain::{
    Faults, Reason, listed,
    resource::{Kind, Status},
};
use trunkline_wire::{operation::Operation, query::Listing, vpc::*};

use crate::{
    Context, OrderContext, Result,
    messages::{
        collection::{Collection, View},
        networks::Subnets,
    },
    request::Parsed,
    resources::{changing, reading},
};

const BLOCKS: &str = "v4CidrBlocks";

/// Lists the subnets of a network that the caller may see.
pub async fn list_in_network(context: &Context, params: &Listing, id: &str) -> Result<SubnetList> {
    reading::list_children::<Subnets>(context, params, Kind::Network, id).await
}

/// Orders more blocks for a subnet. A block that the subnet already has stays as it is.
pub async fn add_blocks(
    context: &OrderContext,
    id: &str,
    body: &Parsed<CidrBlocks>,
) -> Result<Operation> {
    edit(
        context,
        "AddCidrBlocks",
        id,
        body,
        |subnet, request, faults| {
            let mut new = given_blocks(request, faults);
            new.retain(|block| !subnet.v4_cidr_blocks.contains(block));
            subnet.v4_cidr_blocks.extend(new);
        },
    )
    .await
}

/// Orders blocks removed from a subnet. At least one block must stay.
pub async fn remove_blocks(
    context: &OrderContext,
    id: &str,
    body: &Parsed<CidrBlocks>,
) -> Result<Operation> {
    edit(
        context,
        "RemoveCidrBlocks",
        id,
        body,
        |subnet, request, faults| {
            let blocks = &mut subnet.v4_cidr_blocks;
            let removed = given_blocks(request, faults);
            for (i, _) in removed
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
            blocks.retain(|block| !removed.contains(block));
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

/// Orders a subnet's move to another zone.
pub async fn relocate(
    context: &OrderContext,
    id: &str,
    body: &Parsed<RelocateSubnetRequest>,
) -> Result<Operation> {
    let relocated = edit(context, "Relocate", id, body, |subnet, request, _| {
        subnet.zone_id = request.destination_zone_id;
    });
    relocated
        .await
        .map_err(|error| error.renaming_field("zoneId", "destinationZoneId"))
}

/// Orders the change that `edit` makes to the subnet's message, under the same rules as an update.
async fn edit<Request: DeserializeOwned + JsonSchema + 'static>(
    context: &OrderContext,
    verb: &str,
    id: &str,
    body: &Parsed<Request>,
    edit: fn(&mut Subnet, Request, &mut Faults),
) -> Result<Operation> {
    changing::edit::<Subnets>(context, verb, id, &body.sent, |resource| {
        let (request, mut faults) = body.parts()?;
        let mut subnet = View::default().show::<Subnets>(resource, Status::Active);
        edit(&mut subnet, request, &mut faults);
        resource.spec = Subnets::read(&subnet, None, context.store().cipher(), &mut faults);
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
