//! Networks and subnets.

use trunkline_service::messages::networks::{Networks, Subnets};

use super::standard::standard_routes;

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
