//! Routing instances.

use trunkline_service::messages::routing_instances::RoutingInstances;

use super::standard::standard_routes;

standard_routes!(
    RoutingInstanceRoutes for RoutingInstances, "Tag::Routing",
    list: "/cloudrouter/v1/routingInstances" "listRoutingInstances", create: "createRoutingInstance",
    get: "/cloudrouter/v1/routingInstances/:id" "getRoutingInstance", update: "updateRoutingInstance", delete: "deleteRoutingInstance",
    move: "/cloudrouter/v1/routingInstances/:id/_verb/move" "moveRoutingInstance",
    operations: "/cloudrouter/v1/routingInstances/:id/operations" "listRoutingInstanceOperations",
);
