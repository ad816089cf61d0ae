"""Extends schemathesis, which loads this file.

It points half of the fuzzer's requests at things that exist, and checks each reply's HTTP status.
"""

import json
import os
import zlib

import schemathesis

# The id of one existing resource for each collection's path.
REAL_IDS = json.loads(os.environ["REAL_IDS"])
# The gRPC code and the HTTP status that the manual promises for each error reason.
PROMISED_ERRORS = json.loads(os.environ["PROMISED_ERRORS"])
BODY_IDS = {
    "folderId": REAL_IDS["/admin/v1/folders"],
    "destinationFolderId": REAL_IDS["/admin/v1/folders"],
    "organizationId": REAL_IDS["/admin/v1/organizations"],
    "trunkConnectionId": REAL_IDS["/cic/v1/trunkConnections"],
    "networkId": REAL_IDS["/vpc/v1/networks"],
    "vpcNetworkId": REAL_IDS["/vpc/v1/networks"],
    "routingInstanceId": REAL_IDS["/cloudrouter/v1/routingInstances"],
    "pointOfPresenceId": "ams-1",
}
INVENTORY_IDS = {"pointOfPresences": "ams-1", "clusters": "ams-1-a", "devices": "ams-access-1", "partners": "carrier"}


@schemathesis.hook
def before_call(ctx, case, kwargs):
    # A checksum picks the half, so that a replayed request is treated as it was the first time.
    if zlib.crc32(ascii((case.path_parameters, case.body)).encode()) % 2:
        return
    collection = case.path.split("/{id}")[0].rsplit("/", 1)[-1]
    matching_ids = (id for path, id in REAL_IDS.items() if path.endswith(f"/{collection}"))
    real_id = INVENTORY_IDS.get(collection) or next(matching_ids, None)
    if real_id and case.path_parameters and case.method.upper() != "DELETE":
        case.path_parameters["id"] = real_id
    if case.path_parameters and "month" in case.path_parameters:
        case.path_parameters["month"] = "2026-03"
    if isinstance(case.body, dict):
        case.body.update({field: value for field, value in BODY_IDS.items() if field in case.body})


@schemathesis.check
def status_is_as_promised(ctx, response, case):
    """A reply is either a 200, or an error with the code and status of its documented reason.

    The built-in `status_code_conformance` would accept any status, because every route declares a
    `default` reply.
    """
    status = response.status_code
    if status == 200:
        return
    try:
        error = response.json()
        reason = error["details"][0]["reason"]
    except (ValueError, LookupError, TypeError):
        raise AssertionError(f"The reply has the status {status}, but no error reason.") from None
    actual = {"code": error.get("code"), "status": status}
    promised = PROMISED_ERRORS.get(reason)
    if actual != promised:
        raise AssertionError(f"{reason} came with {actual}, but the manual promises {promised}.")
