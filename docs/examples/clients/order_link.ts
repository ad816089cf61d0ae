// Orders a link through a generated client. docs/reference/clients.md says how to run it.

import createClient from "openapi-fetch";
import type { components, paths } from "./trunkline.js";

type Schemas = components["schemas"];
type Reply<Data> = { data?: Data; error?: Schemas["Status"] };

const folderId = process.env.FOLDER;
const tenant = connect(process.env.TENANT);
const support = connect(process.env.SUPPORT);

function connect(token: string | undefined) {
  return createClient<paths>({ baseUrl: process.env.URL, headers: { Authorization: `Bearer ${token}` } });
}

/** Returns the reply's data, unless it is a refusal. */
function accepted<Data>(reply: Reply<Data>): Data {
  if (!reply.data) throw new Error(reply.error?.message);
  return reply.data;
}

/** Waits for an order's operation, and returns the resource that it made. */
async function finish(operation: Schemas["Operation"]) {
  while (operation.id && !operation.done) {
    operation = accepted(await tenant.GET("/operations/{id}:wait", { params: { path: { id: operation.id } } }));
  }
  // Every response but the empty one has an id.
  if (!operation.response || !("id" in operation.response)) throw new Error(operation.error?.message);
  return operation.response;
}

// Only support may create a trunk. A tenant would file a ticket for it.
const trunkOrder: Schemas["TrunkConnection"] = {
  folderId,
  pointOfPresenceId: "ams-1",
  capacity: "CAPACITY_1_GBPS",
  singlePortDirectJoint: { transceiverType: "TRANSCEIVER_TYPE_10GBASE_LR" },
};
const trunkOperation = accepted(await support.POST("/cic/v1/trunkConnections", { body: trunkOrder }));
console.log("ordered", trunkOperation.metadata.trunkConnectionId);
const trunk = await finish(trunkOperation);
console.log("trunk", trunk.id, trunk.status);

const ipv4Peering = { peeringSubnet: "10.9.0.0/30", cloudIp: "10.9.0.1", peerIp: "10.9.0.2", peerBgpAsn: "65001" };
const connectionReply = await tenant.POST("/cic/v1/privateConnections", {
  body: { trunkConnectionId: trunk.id, vlanId: "100", ipv4Peering },
});
const connection = await finish(accepted(connectionReply));
// Comparing `@type` narrows a response to one kind of resource.
if (connection["@type"] === "type.googleapis.com/yandex.cloud.cic.v1.PrivateConnection") {
  console.log("connection", connection.id, "on VLAN", connection.vlanId);
}

const network = await finish(accepted(await tenant.POST("/vpc/v1/networks", { body: { folderId } })));
console.log("network", network.id);

const zone = { manualInfo: { azId: "zone-a", prefixes: ["10.128.0.0/24"] } };
const instanceReply = await tenant.POST("/cloudrouter/v1/routingInstances", {
  body: {
    folderId,
    cicPrivateConnectionInfo: [{ cicPrivateConnectionId: connection.id }],
    vpcInfo: [{ vpcNetworkId: network.id, azInfos: [zone] }],
  },
});
const instance = await finish(accepted(instanceReply));
console.log("routing instance", instance.id);

// A reply leaves out an empty list.
const page = accepted(await tenant.GET("/vpc/v1/networks/{id}/subnets", { params: { path: { id: network.id } } }));
console.log("subnets", (page.subnets ?? []).length);

// This order is refused, because the peer's address is outside the peering subnet.
const refusal = await tenant.POST("/cic/v1/privateConnections", {
  body: { trunkConnectionId: trunk.id, vlanId: "101", ipv4Peering: { ...ipv4Peering, peerIp: "10.9.0.9" } },
});
for (const detail of refusal.error?.details ?? []) {
  if (detail["@type"] === "type.googleapis.com/google.rpc.ErrorInfo") {
    console.log("refused", detail.reason);
  } else {
    for (const fault of detail.fieldViolations) console.log(`${fault.field}: ${fault.description}`);
  }
}
