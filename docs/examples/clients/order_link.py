"""Orders a link through a generated client. docs/reference/clients.md says how to run it."""

import os
from typing import TypeVar

from trunkline_client import AuthenticatedClient, models
from trunkline_client.api.connections import create_private_connection
from trunkline_client.api.networks import create_network, list_network_subnets
from trunkline_client.api.operations import wait_for_operation
from trunkline_client.api.routing import create_routing_instance
from trunkline_client.api.trunks import create_trunk_connection

Reply = TypeVar("Reply")
Resource = TypeVar("Resource")

folder_id = os.environ["FOLDER"]
tenant = AuthenticatedClient(os.environ["URL"], token=os.environ["TENANT"])
support = AuthenticatedClient(os.environ["URL"], token=os.environ["SUPPORT"])


def accepted(reply: Reply | models.Status | None) -> Reply:
    """Returns the reply, unless it is a refusal."""
    if reply is None or isinstance(reply, models.Status):
        raise RuntimeError(reply)
    return reply


def finish(reply: models.Operation | models.Status | None, expected: type[Resource]) -> Resource:
    """Waits for an order's operation, and returns the resource that it made."""
    operation = accepted(reply)
    while operation.id and not operation.done:
        operation = accepted(wait_for_operation.sync(operation.id, client=tenant))
    if not isinstance(operation.response, expected):
        raise RuntimeError(operation.error)
    return operation.response


# Only support may create a trunk. A tenant would file a ticket for it.
trunk_order = models.TrunkConnection(
    folder_id=folder_id,
    point_of_presence_id="ams-1",
    capacity="CAPACITY_1_GBPS",
    single_port_direct_joint=models.SinglePortDirectJoint(transceiver_type="TRANSCEIVER_TYPE_10GBASE_LR"),
)
trunk_operation = accepted(create_trunk_connection.sync(client=support, body=trunk_order))
print("ordered", trunk_operation.metadata.trunk_connection_id)
trunk = finish(trunk_operation, models.TrunkConnectionResponse)
print("trunk", trunk.id, trunk.status)

peering = models.Peering(peering_subnet="10.9.0.0/30", cloud_ip="10.9.0.1", peer_ip="10.9.0.2", peer_bgp_asn="65001")
connection_order = models.PrivateConnection(trunk_connection_id=trunk.id, vlan_id="100", ipv_4_peering=peering)
connection_reply = create_private_connection.sync(client=tenant, body=connection_order)
connection = finish(connection_reply, models.PrivateConnectionResponse)
print("connection", connection.id, "on VLAN", connection.vlan_id)

network_reply = create_network.sync(client=tenant, body=models.Network(folder_id=folder_id))
network = finish(network_reply, models.NetworkResponse)
print("network", network.id)

zone = models.AzInfo(manual_info=models.ZonePrefixes(az_id="zone-a", prefixes=["10.128.0.0/24"]))
instance_order = models.RoutingInstance(
    folder_id=folder_id,
    cic_private_connection_info=[models.ConnectionInfo(cic_private_connection_id=connection.id)],
    vpc_info=[models.VpcInfo(vpc_network_id=network.id, az_infos=[zone])],
)
instance = finish(create_routing_instance.sync(client=tenant, body=instance_order), models.RoutingInstanceResponse)
print("routing instance", instance.id)

# A reply leaves out an empty list. The client then has UNSET, which is false.
page = accepted(list_network_subnets.sync(network.id, client=tenant))
print("subnets", len(page.subnets or []))

# This order is refused, because the peer's address is outside the peering subnet.
peering.peer_ip = "10.9.0.9"
connection_order.vlan_id = "101"
refusal = create_private_connection.sync(client=tenant, body=connection_order)
if isinstance(refusal, models.Status):
    for detail in refusal.details:
        if isinstance(detail, models.ErrorInfo):
            print("refused", detail.reason)
        else:
            for fault in detail.field_violations:
                print(f"{fault.field}: {fault.description}")
