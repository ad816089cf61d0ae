//! Adds and removes a private connection's static routes, which needs `Edit` on the connection.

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

/// Orders more static routes. A route that the connection already has stays as it is.
pub async fn upsert(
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

/// Orders static routes removed, and refuses a route that the connection does not have.
pub async fn remove(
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

/// Orders the change that `edit` makes to the connection's routes, given those in the request.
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
