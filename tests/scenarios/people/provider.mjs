// Runs the real oidc-provider on loopback, with a new signing key at each start. Any password signs
// anyone in. A login such as `one+noc` stands for the `sub` "one" in the group "noc".
import { generateKeyPairSync, randomUUID } from "node:crypto";

const [library, port, callback] = process.argv.slice(2);
const { default: Provider } = await import(library);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const program = (id) => ({
  client_id: id,
  client_secret: "secret",
  grant_types: ["client_credentials"],
  response_types: [],
});

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "trunkline", client_secret: "secret", redirect_uris: [callback] }, program("robot")],
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  pkce: { required: () => true },
  claims: { openid: ["sub"], profile: ["preferred_username"], groups: ["groups"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, preferred_username: "the-same-name", groups: sub.split("+").slice(1) }),
  }),
  extraTokenClaims: () => ({ groups: ["robots"] }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, resource) => ({
        scope: "",
        audience: resource.replace("urn:", ""),
        accessTokenFormat: "jwt",
      }),
    },
  },
});
provider.listen(port, "127.0.0.1", () => console.log("listening"));
