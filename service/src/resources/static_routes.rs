//! Adds and removes a private connection's static routes.

use trunkline_domain::{
    Faults, Reason,
    net::Prefix,
    resource::{Access, Connection, Spec},
};
use trunkline_wire::{cic::*, operation::Operation};

use crate::{
    OrderContext, Result,
    messages::connections::{PrivateConnections, check_prefix_count, read_routes, route_field},
    request::Parsed,
    resources::changing,
};

/// Add static routes.
///
/// Those that are there already stay as they are.
pub async fn upsert_routes(
    context: &OrderContext,
    id: &str,
    body: &Parsed<StaticRoutesRequest>,
) -> Result<Operation> {
    edit_routes(
        context,
        "UpsertStaticRoute",
        id,
        body,
        |routes, given, _| {
            let new: Vec<_> = given
                .iter()
                .filter(|route| !routes.contains(route))
                .collect();
            routes.extend(new);
        },
    )
    .await
}

/// Remove static routes.
pub async fn remove_routes(
    context: &OrderContext,
    id: &str,
    body: &Parsed<StaticRoutesRequest>,
) -> Result<Operation> {
    edit_routes(
        context,
        "RemoveStaticRoute",
        id,
        body,
        |routes, given, faults| {
            for (i, route) in given
                .iter()
                .enumerate()
                .filter(|(_, route)| !routes.contains(route))
            {
                let description = format!(
                    "There is no static route {route}. The routes are: {}.",
                    trunkline_domain::listed(&*routes)
                );
                faults.add(route_field(i), Reason::UnknownReference, description);
            }
            routes.retain(|route| !given.contains(route));
        },
    )
    .await
}

async fn edit_routes(
    context: &OrderContext,
    verb: &str,
    id: &str,
    body: &Parsed<StaticRoutesRequest>,
    edit: fn(&mut Vec<Prefix>, &[Prefix], &mut Faults),
) -> Result<Operation> {
    changing::edit::<PrivateConnections>(context, verb, id, &body.sent, |resource| {
        let (request, mut faults) = body.parts()?;
        if request.ipv4_static_routes.is_empty() {
            faults.missing("ipv4StaticRoutes", "at least one route");
        }
        let given = read_routes(&request.ipv4_static_routes, &mut faults);
        if let Spec::Connection(Connection {
            access: Access::Private { static_routes },
            ..
        }) = &mut resource.spec
        {
            edit(static_routes, &given, &mut faults);
            check_prefix_count("ipv4StaticRoutes", static_routes.len(), &mut faults);
        }
        faults.into_result()?;
        Ok(Faults::default())
    })
    .await
}
