//! The clients of an installation, wherever it runs, and shortcuts for common orders. The shortcuts
//! panic if the API refuses a request.

use serde_json::{Value, json};
use trunkline::dev::accounts::Accounts;
use trunkline_client::{Client, Method};
use trunkline_tls::Trust;
use trunkline_wire::{
    billing::Activation,
    health::Health,
    inventory::{ClusterStatus, Pools},
    link::Diagnosis,
    operation::Operation,
};

use crate::{
    Order, ResourceRef, path, until,
    wait::{WAIT_TIMEOUT, within},
};

#[derive(Clone)]
pub struct Cloud {
    /// An editor of `folder`.
    pub tenant: Client,
    /// An editor in another organization.
    pub stranger: Client,
    pub support: Client,
    pub netinfra: Client,
    pub agent: Client,
    pub admin: Client,
    pub organization: String,
    pub folder: String,
    pub accounts: Accounts,
}

impl Cloud {
    pub fn new(addresses: &[String], accounts: Accounts) -> Self {
        Self::trusting(&Trust::default(), addresses, accounts)
    }

    pub fn trusting(trust: &Trust, addresses: &[String], accounts: Accounts) -> Self {
        let tokens = &accounts.tokens;
        let [tenant, stranger] = &accounts.tenants;
        let admin = Client::with_trust(trust, addresses, &tokens.admin).unwrap();
        Self {
            tenant: admin.with_token(&tenant.token),
            stranger: admin.with_token(&stranger.token),
            support: admin.with_token(&tokens.support),
            netinfra: admin.with_token(&tokens.netinfra),
            agent: admin.with_token(&tokens.agent),
            admin,
            organization: tenant.organization_id.to_string(),
            folder: tenant.folder_id.to_string(),
            accounts,
        }
    }

    /// Returns the same installation with the two tenants swapped.
    pub fn as_stranger(&self) -> Self {
        let mut accounts = self.accounts.clone();
        accounts.tenants.reverse();
        let organization = accounts.tenants[0].organization_id.to_string();
        let folder = accounts.tenants[0].folder_id.to_string();
        Self {
            tenant: self.stranger.clone(),
            stranger: self.tenant.clone(),
            organization,
            folder,
            accounts,
            ..self.clone()
        }
    }

    pub async fn put_inventory(&self, inventory: &Value) -> trunkline_client::Result<Value> {
        self.netinfra
            .request(Method::PUT, "/inventory/v1/document")
            .json(inventory)
            .send()
            .await
    }

    /// Grants a role to a subject, and returns a new token for that subject. An example of `scope` is
    /// `{"folderId": …}`.
    pub async fn token_with(&self, subject: &str, role: &str, mut scope: Value) -> String {
        scope["subject"] = subject.into();
        scope["role"] = role.into();
        self.admin
            .post::<Value>("/admin/v1/roleBindings", &scope)
            .await
            .unwrap();
        let token: Value = self
            .admin
            .post("/admin/v1/tokens", &json!({"subject": subject}))
            .await
            .unwrap();
        token["secret"].as_str().unwrap().to_owned()
    }

    /// Does what `token_with` does, and returns a client with that token.
    pub async fn client_with(&self, subject: &str, role: &str, scope: Value) -> Client {
        self.admin
            .with_token(&self.token_with(subject, role, scope).await)
    }

    pub async fn set_quotas(&self, quotas: Value) {
        self.support
            .patch::<Value>(
                &format!("/admin/v1/organizations/{}/quotas", self.organization),
                &quotas,
            )
            .await
            .unwrap();
    }

    pub async fn quota_usage(&self) -> Value {
        self.tenant
            .get::<Value>(&format!(
                "/admin/v1/organizations/{}/quotas",
                self.organization
            ))
            .await
            .unwrap()["usage"]
            .take()
    }

    /// Orders a new resource in the tenant's folder. Support places the order if a tenant may not.
    pub async fn create(&self, collection: &'static str, mut body: Value) -> Order {
        if collection != path::MAINTENANCES {
            body["folderId"] = self.folder.as_str().into();
        }
        Order::new(
            self.client_for(collection),
            collection,
            &self
                .client_for(collection)
                .post(collection, &body)
                .await
                .unwrap(),
        )
    }

    pub async fn update(&self, resource: &ResourceRef, body: Value) -> Order {
        Order::new(
            self.client_for(resource.collection),
            resource.collection,
            &self
                .client_for(resource.collection)
                .patch(&resource.to_string(), &body)
                .await
                .unwrap(),
        )
    }

    pub async fn delete(&self, resource: &ResourceRef) -> Order {
        Order::new(
            self.client_for(resource.collection),
            resource.collection,
            &self
                .client_for(resource.collection)
                .delete(&resource.to_string())
                .await
                .unwrap(),
        )
    }

    /// Posts to `resource:verb` as the tenant.
    pub async fn post_verb(&self, resource: &ResourceRef, verb: &str, body: Value) -> Order {
        let operation: Operation = self
            .tenant
            .post(&format!("{resource}:{verb}"), &body)
            .await
            .unwrap();
        Order::new(&self.tenant, resource.collection, &operation)
    }

    /// Posts to `resource:verb` as support, for the verbs that only staff may use.
    pub async fn post_staff_verb(&self, resource: &ResourceRef, verb: &str, body: Value) -> Order {
        let operation: Operation = self
            .support
            .post(&format!("{resource}:{verb}"), &body)
            .await
            .unwrap();
        Order::new(&self.support, resource.collection, &operation)
    }

    /// Plans a maintenance on these devices of a cluster, far in the future.
    pub async fn planned_maintenance(&self, cluster: &str, devices: &[&str]) -> ResourceRef {
        let body = json!({
            "description": "A line card is replaced.", "clusterId": cluster, "deviceNames": devices,
            "startsAt": "2099-01-01T01:00:00Z", "endsAt": "2099-01-01T03:00:00Z",
        });
        self.create(path::MAINTENANCES, body).await.succeeds().await
    }

    pub async fn get(&self, resource: &ResourceRef) -> Value {
        self.tenant.get(&resource.to_string()).await.unwrap()
    }

    pub async fn exists(&self, resource: &ResourceRef) -> bool {
        match self.tenant.get::<Value>(&resource.to_string()).await {
            Err(error) if error.reason() == Some(trunkline_domain::Reason::NotFound) => false,
            other => other.map(|_| true).unwrap(),
        }
    }

    pub fn trunk_body(&self, pop: &str) -> Value {
        let joint = json!({"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR"});
        json!({"folderId": self.folder, "pointOfPresenceId": pop, "capacity": "CAPACITY_1_GBPS", "singlePortDirectJoint": joint})
    }

    pub async fn order_trunk(&self, pop: &str) -> Order {
        self.create(path::TRUNKS, self.trunk_body(pop)).await
    }

    pub async fn active_trunk(&self, pop: &str) -> ResourceRef {
        self.order_trunk(pop).await.succeeds().await
    }

    /// Creates a trunk of 1 Gbit/s in Amsterdam, on a LAG of `size` ports.
    pub async fn active_lag(&self, size: u8) -> ResourceRef {
        let joint = json!({"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR", "lagAllocationSettings": {"lagSize": size}});
        let body = json!({"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS", "lagDirectJoint": joint});
        self.create(path::TRUNKS, body).await.succeeds().await
    }

    pub async fn order_connection(&self, trunk: &ResourceRef, vlan: u16) -> Order {
        self.create(path::PRIVATE, connection_body(trunk, vlan))
            .await
    }

    pub async fn active_connection(&self, trunk: &ResourceRef, vlan: u16) -> ResourceRef {
        self.order_connection(trunk, vlan).await.succeeds().await
    }

    /// Creates a connection with VLAN 100 on a new trunk in Amsterdam.
    pub async fn active_private_connection(&self) -> ResourceRef {
        self.active_connection(&self.active_trunk("ams-1").await, 100)
            .await
    }

    /// Creates a connection with VLAN 100 and a BGP key on a new trunk in Amsterdam.
    pub async fn keyed_connection(&self, key: &str) -> ResourceRef {
        let mut body = connection_body(&self.active_trunk("ams-1").await, 100);
        body["ipv4Peering"]["peerBgpMd5Key"] = key.into();
        self.create(path::PRIVATE, body).await.succeeds().await
    }

    pub async fn active_network(&self) -> ResourceRef {
        self.create(path::NETWORKS, json!({}))
            .await
            .succeeds()
            .await
    }

    /// Creates a routing instance that announces 10.128.0.0/24 of a new network to the connections.
    pub async fn active_instance(&self, connections: &[&ResourceRef]) -> ResourceRef {
        self.create(
            path::INSTANCES,
            instance_body(&self.active_network().await, connections),
        )
        .await
        .succeeds()
        .await
    }

    /// Waits until the resource's health satisfies `wanted`, and returns that health.
    pub async fn health(&self, resource: &ResourceRef, wanted: impl Fn(&Health) -> bool) -> Health {
        let read = async || {
            self.tenant
                .get::<Health>(&format!("{resource}/health"))
                .await
                .unwrap()
        };
        match within(WAIT_TIMEOUT, async || Some(read().await).filter(&wanted)).await {
            Some(health) => health,
            None => panic!(
                "{resource} never had the wanted health: {:#?}",
                read().await
            ),
        }
    }

    /// Waits until the resource's diagnosis contains the text, and returns that diagnosis.
    pub async fn diagnosis(&self, resource: &ResourceRef, text: &str) -> Diagnosis {
        let read = async || {
            self.tenant
                .post::<Diagnosis>(&format!("{resource}:diagnose"), &json!({}))
                .await
                .unwrap()
        };
        match within(WAIT_TIMEOUT, async || {
            Some(read().await).filter(|diagnosis| json!(diagnosis).to_string().contains(text))
        })
        .await
        {
            Some(diagnosis) => diagnosis,
            None => panic!(
                "the diagnosis of {resource} never said {text:?}: {:#?}",
                read().await
            ),
        }
    }

    pub async fn activation(&self, trunk: &ResourceRef) -> Activation {
        self.tenant
            .get(&format!("{trunk}/activation"))
            .await
            .unwrap()
    }

    pub async fn activated(&self, trunk: &ResourceRef) -> Activation {
        until("the trunk is activated", async || {
            Some(self.activation(trunk).await)
                .filter(|activation| activation.activated_at.is_some())
        })
        .await
    }

    pub async fn cluster(&self, id: &str) -> ClusterStatus {
        self.netinfra
            .get(&format!("/inventory/v1/clusters/{id}"))
            .await
            .unwrap()
    }

    /// Posts a command to `/inventory/v1/{target}` as NetInfra. An example of a target is
    /// `clusters/ams-1-a:pause`.
    pub async fn cluster_command(&self, target: &str) -> ClusterStatus {
        self.netinfra
            .post(&format!("/inventory/v1/{target}"), &json!({}))
            .await
            .unwrap()
    }

    /// Returns how many of a pool's values are Free, Busy and in Limbo, in that order.
    pub async fn pool(&self, cluster: &str, kind: &str) -> [u32; 3] {
        let Pools { pools } = self
            .netinfra
            .get(&format!("/inventory/v1/clusters/{cluster}/pools"))
            .await
            .unwrap();
        pools
            .iter()
            .find(|pool| pool.kind == kind)
            .map(|pool| [pool.free, pool.busy, pool.limbo])
            .unwrap()
    }

    fn client_for(&self, collection: &str) -> &Client {
        if [path::TRUNKS, path::PUBLIC, path::MAINTENANCES].contains(&collection) {
            &self.support
        } else {
            &self.tenant
        }
    }
}

/// Returns the request for a private connection. Every connection has the same addresses. The
/// peer's ASN is 4200100000 plus the VLAN, so a test can find the connection in a device's config.
pub fn connection_body(trunk: &ResourceRef, vlan: u16) -> Value {
    json!({"trunkConnectionId": trunk.id, "vlanId": vlan, "ipv4Peering": peering(4_200_100_000 + u32::from(vlan))})
}

pub fn peering(asn: u32) -> Value {
    json!({"peeringSubnet": "10.9.0.0/30", "cloudIp": "10.9.0.1", "peerIp": "10.9.0.2", "peerBgpAsn": asn})
}

pub fn instance_body(network: &ResourceRef, connections: &[&ResourceRef]) -> Value {
    json!({
        "vpcInfo": [{"vpcNetworkId": network.id, "azInfos": [{"manualInfo": {"azId": "zone-a", "prefixes": ["10.128.0.0/24"]}}]}],
        "cicPrivateConnectionInfo": connections.iter().map(|member| json!({"cicPrivateConnectionId": member.id})).collect::<Value>(),
    })
}
