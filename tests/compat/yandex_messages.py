"""Calls every REST route in Yandex Cloud's Interconnect, Cloud Router, Operation, Network and Subnet descriptors on a
Trunkline server, and parses each reply strictly with their message classes. It uses the classes only, and calls no
outside service.

Usage: TOKEN=… yandex_messages.py URL FOLDER_ID STYLE

Each STYLE is one of the ways in which proto-JSON may write a request.
"""

import importlib
import json
import os
import pkgutil
import re
import sys
import urllib.error
import urllib.request

from google.api import annotations_pb2
from google.protobuf import descriptor_pool, empty_pb2, json_format, message_factory  # noqa: F401
from google.rpc import error_details_pb2, status_pb2  # noqa: F401
from yandex.cloud.api import operation_pb2 as operation_options
from yandex.cloud.operation.operation_pb2 import Operation

URL, FOLDER, STYLE = sys.argv[1:]
OPTIONS = {
    "plain": {},
    "numbers": {
        "use_integers_for_enums": True,
        "preserving_proto_field_name": True,
        "always_print_fields_with_no_presence": True,
    },
}[STYLE]
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def load_methods(*packages):
    """Returns each method that has a REST route, as {"Service.Method": (descriptor, verb, path)}."""
    methods = {}
    for name in packages:
        package = importlib.import_module(name)
        for module in pkgutil.iter_modules(package.__path__):
            if not module.name.endswith("_service_pb2"):
                continue
            for service in importlib.import_module(f"{name}.{module.name}").DESCRIPTOR.services_by_name.values():
                for method in service.methods:
                    rule = method.GetOptions().Extensions[annotations_pb2.http]
                    if verb := rule.WhichOneof("pattern"):
                        key = f"{service.name.removesuffix('Service')}.{method.name}"
                        methods[key] = (method, verb.upper(), getattr(rule, verb))
    return methods


REQUIRED = load_methods("yandex.cloud.cic.v1", "yandex.cloud.cloudrouter.v1", "yandex.cloud.operation")
REQUIRED |= {
    key: method
    for key, method in load_methods("yandex.cloud.vpc.v1").items()
    if key.startswith(("Network.", "Subnet."))
}
called = set()


def http(verb, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(URL + path, data, {"Authorization": f"Bearer {os.environ['TOKEN']}"}, method=verb)
    try:
        with OPENER.open(request) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        refusal = json.load(error)
        json_format.ParseDict(refusal, status_pb2.Status())
        raise RuntimeError(refusal) from None


def finish(operation):
    done = http("GET", f"/operations/{operation['id']}:wait?timeout=60s")
    for reply in (operation, done):
        json_format.ParseDict(reply, Operation())
    return done


def enum(type_name, name):
    """Returns a value of one of Yandex Cloud's enums, written as STYLE asks."""
    number = (
        descriptor_pool.Default().FindEnumTypeByName(f"yandex.cloud.cic.v1.{type_name}").values_by_name[name].number
    )
    return number if STYLE == "numbers" else name


def call(key, id=None, query="", wait=True, **body):
    """Sends `body` as Yandex Cloud's request class writes it.

    Returns the reply. If the reply is an operation and `wait` is set, returns its response instead.
    """
    method, verb, path = REQUIRED[key]
    called.add(key)
    # Yandex Cloud's request classes also have the path's id as a field.
    body |= {field: id for field in re.findall(r"\{(\w+)\}", path)}
    request = json_format.ParseDict(body, message_factory.GetMessageClass(method.input_type)())
    sent = json_format.MessageToDict(request, **OPTIONS) if verb in ("POST", "PATCH") else None
    reply = http(verb, re.sub(r"\{\w+\}", id or "", path) + query, sent)
    parse = lambda value: json_format.ParseDict(value, message_factory.GetMessageClass(method.output_type)())  # noqa: E731
    parse(reply)
    types = method.GetOptions().Extensions[operation_options.operation]
    if not types.metadata or not wait:
        return reply
    done = finish(reply)
    parse(done)
    assert done["done"] and "error" not in done, done
    package = method.containing_service.file.package
    assert done["metadata"]["@type"] == f"type.googleapis.com/{package}.{types.metadata}", done
    assert done["response"]["@type"].endswith(types.response), done
    return done.get("response")


def create(path, **body):
    """Creates a resource by a route that Yandex Cloud's API lacks, and returns its id.

    The operation must still parse with Yandex Cloud's classes.
    """
    return finish(http("POST", path, {"folderId": FOLDER, **body}))["response"]["id"]


def refusal(verb, path, body):
    try:
        http(verb, path, body)
    except RuntimeError as refused:
        return refused.args[0]["message"]
    raise AssertionError(f"{body} was accepted")


def check_numbers(type_name, schema):
    """Checks that the list by which the server reads an enum's numbers matches the descriptor."""
    values = descriptor_pool.Default().FindEnumTypeByName(f"yandex.cloud.cic.v1.{type_name}").values
    assert dict(enumerate(schema["x-names-by-number"])) == {value.number: value.name for value in values}, type_name


in_folder = f"?folderId={FOLDER}"
header = {"name": "named", "description": "described", "labels": {"team": "net"}}
site = {"pointOfPresenceId": "ams-1", "capacity": enum("TrunkConnection.Capacity", "CAPACITY_1_GBPS")}
optic = {"transceiverType": enum("common.TransceiverType", "TRANSCEIVER_TYPE_10GBASE_LR")}
trunk = create("/cic/v1/trunkConnections", **site, **header, singlePortDirectJoint=optic)
create("/cic/v1/trunkConnections", **site, lagDirectJoint={**optic, "lagAllocationSettings": {"lagSize": 2}})
spare = create("/cic/v1/trunkConnections", **site, partnerJointInfo={"partnerId": "carrier"})
public = create(
    "/cic/v1/publicConnections",
    trunkConnectionId=trunk,
    ipv4Peering={"peerBgpAsn": 65001, "peerBgpMd5Key": "key"},
    ipv4AllowedServiceTypes=[enum("PublicConnection.CloudServiceType", "CLOUD_SERVICE_S3")],
    ipv4PeerAnnouncedPrefixes=["192.0.2.0/24"],
)

peering = {"peeringSubnet": "10.9.0.0/30", "cloudIp": "10.9.0.1", "peerIp": "10.9.0.2", "peerBgpAsn": 4294967294}
link = {"trunkConnectionId": trunk, "ipv4Peering": {**peering, "peerBgpMd5Key": "key"}}
connection = call("PrivateConnection.Create", **header, **link, vlanId=100)["id"]
routes = {"ipv4StaticRoutes": [{"prefix": "192.168.0.0/24"}]}
call("PrivateConnection.UpsertStaticRoute", connection, **routes)
call("PrivateConnection.Update", connection, updateMask="vlanId,ipv4Peering.peerBgpAsn", vlanId=200, **link)
network = call("Network.Create", folderId=FOLDER, **header)["id"]
subnet = call("Subnet.Create", folderId=FOLDER, networkId=network, zoneId="zone-a", v4CidrBlocks=["10.1.0.0/24"])["id"]
more = {"v4CidrBlocks": ["10.3.0.0/24"]}
assert call("Subnet.AddCidrBlocks", subnet, **more)["v4CidrBlocks"] == ["10.1.0.0/24", "10.3.0.0/24"]
assert call("Subnet.RemoveCidrBlocks", subnet, **more)["v4CidrBlocks"] == ["10.1.0.0/24"]
assert call("Subnet.Relocate", subnet, destinationZoneId="zone-b")["zoneId"] == "zone-b"
assert call("Subnet.Update", subnet, updateMask="name", name="renamed")["name"] == "renamed"
assert call("Network.Update", network, updateMask="name", name="renamed")["description"] == "described"
assert [item["id"] for item in call("Network.ListSubnets", network)["subnets"]] == [subnet]
assert call("Network.ListSubnets", call("Network.Create", folderId=FOLDER)["id"]) == {}
assert call("Network.ListSecurityGroups", network) == call("Network.ListRouteTables", network) == {}
assert call("Subnet.ListUsedAddresses", subnet) == {}
assert refusal("POST", f"/vpc/v1/subnets/{subnet}:relocate", {"destinationZoneId": "moon"}).startswith(
    "destinationZoneId"
)
assert refusal("POST", f"/vpc/v1/subnets/{subnet}:remove-cidr-blocks", more).startswith("v4CidrBlocks[0]")
assert refusal("PATCH", f"/vpc/v1/subnets/{subnet}", {"subnet_id": network}).startswith("subnetId: This differs")
vpc = [{"vpcNetworkId": network, "azInfos": [{"manualInfo": {"azId": "zone-a", "prefixes": ["10.1.0.0/24"]}}]}]
instance = call("RoutingInstance.Create", folderId=FOLDER, **header, vpcInfo=vpc)["id"]
prefixes = {"vpcNetworkId": network, "vpcAzInfoPrefixes": [{"azId": "zone-b", "prefixes": ["10.2.0.0/24"]}]}
call("RoutingInstance.UpsertPrefixes", instance, **prefixes)
call("RoutingInstance.RemovePrefixes", instance, **prefixes)
call("RoutingInstance.UpdateNetworks", instance, updatedVpcNetworks=[prefixes])
call("RoutingInstance.AddPrivateConnection", instance, cicPrivateConnectionId=connection)
call("RoutingInstance.Update", routingInstanceId=instance, updateMask="name", name="renamed")
call("RoutingInstance.GetByVpcNetworkId", network)
call("RoutingInstance.GetByCicPrivateConnectionId", connection)
call("TrunkConnection.Update", trunk, updateMask="deletionProtection", deletionProtection=True)
call("TrunkConnection.BatchGet", query=f"?trunkConnectionIds={trunk}&trunkConnectionIds={spare}")
call("TrunkConnection.ListPrivateConnections", trunk)
call("TrunkConnection.ListPublicConnections", trunk)
ticket = call("TrunkConnectionTicket.Create", folderId=FOLDER, spec={**site, **header, "userMessage": "Please."})["id"]
assert call("TrunkConnectionTicket.Get", ticket)["spec"]["capacity"] == "CAPACITY_1_GBPS"
call("TrunkConnectionTicket.Revoke", ticket)
assert call("TrunkConnectionTicket.List", query=in_folder)
ticket = call("TrunkConnectionTicket.Create", folderId=FOLDER, spec=site)["id"]
approval = {"singlePortDirectJoint": optic}
assert "error" not in finish(http("POST", f"/cic/v1/trunkConnectionTickets/{ticket}:approve", approval))

# Yandex Cloud's ticket has no field for support's reason. That is the only field which Trunkline
# adds to one of Yandex Cloud's messages.
ticket = call("TrunkConnectionTicket.Create", folderId=FOLDER, spec=site)["id"]
rejecting = http("POST", f"/cic/v1/trunkConnectionTickets/{ticket}:reject", {"reason": "Full."})
rejected = http("GET", f"/operations/{rejecting['id']}:wait?timeout=60s")
assert rejected["response"].pop("rejectionReason") == "Full."
json_format.ParseDict(rejected, Operation())

assert "error" not in finish(http("PATCH", f"/cic/v1/publicConnections/{public}", {"name": "storage"}))

assert "No value has the number 99" in refusal("PATCH", f"/cic/v1/trunkConnections/{trunk}", {"capacity": 99})
document = http("GET", "/openapi.json")
schemas = {name: schema.get("properties") for name, schema in document["components"]["schemas"].items()}
check_numbers("TrunkConnection.Capacity", schemas["TrunkConnection"]["capacity"])
check_numbers("common.TransceiverType", schemas["SinglePortDirectJoint"]["transceiverType"])
check_numbers("PublicConnection.CloudServiceType", schemas["PublicConnection"]["ipv4AllowedServiceTypes"]["items"])

resources = {
    "TrunkConnection": trunk,
    "PrivateConnection": connection,
    "PublicConnection": public,
    "RoutingInstance": instance,
    "Network": network,
    "Subnet": subnet,
}
for kind, id in resources.items():
    call(f"{kind}.Move", id, destinationFolderId=FOLDER)
    call(f"{kind}.Get", id)
    assert call(f"{kind}.List", query=in_folder)
    assert len(call(f"{kind}.ListOperations", id)["operations"]) > 1
for kind, id in {"PointOfPresence": "ams-1", "Partner": "carrier"}.items():
    call(f"{kind}.Get", id)
    assert call(f"{kind}.List")

http("POST", "/inventory/v1/clusters/ams-1-a:pause", {})
waiting = call("TrunkConnection.Delete", spare, wait=False)
call("Operation.Cancel", waiting["id"])
http("POST", "/inventory/v1/clusters/ams-1-a:resume", {})
finish(waiting)
assert call("Operation.Get", waiting["id"])["error"]["code"] == 1
call("PrivateConnection.Create", **link)
assert "Quota privateConnectionsPerTrunk" in refusal("POST", "/cic/v1/privateConnections", link)
try:
    call("PrivateConnection.Create", name="7", vlanId=1)
except RuntimeError as refused:
    assert len(refused.args[0]["details"][1]["fieldViolations"]) == 4, refused
else:
    raise AssertionError("a faulty request was accepted")

call("RoutingInstance.RemovePrivateConnection", instance, cicPrivateConnectionId=connection)
call("PrivateConnection.RemoveStaticRoute", connection, **routes)
for kind in ["RoutingInstance", "PrivateConnection", "Subnet", "Network"]:
    call(f"{kind}.Delete", resources[kind])
call("TrunkConnection.Delete", spare)
assert "error" not in finish(http("DELETE", f"/cic/v1/publicConnections/{public}"))

assert not REQUIRED.keys() - called, f"never called: {sorted(REQUIRED.keys() - called)}"
print(f"{len(REQUIRED)} routes are served")
