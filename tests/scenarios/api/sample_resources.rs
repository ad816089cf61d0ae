//! Creates one resource of every kind, and requests that name them, for the tests of who may do
//! what.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::id::random_text;
use trunkline_tests::{ResourceRef, TestCloud, connection_body, instance_body, path};

use super::{public_body, subnet_body, with};
use crate::{
    events::subscribe,
    people::offers::{offer, offer_body},
};

/// Nothing listens at this loopback address.
const NO_RECEIVER: &str = "http://127.0.0.1:1";

/// One resource of every kind, in the tenant's folder.
pub struct SampleResources {
    pub trunk: ResourceRef,
    pub connection: ResourceRef,
    pub public: ResourceRef,
    pub network: ResourceRef,
    pub instance: ResourceRef,
    /// For each segment of a path, the id to put after it.
    pub ids: BTreeMap<String, String>,
}

impl SampleResources {
    pub async fn build(cloud: &TestCloud) -> Self {
        let shared = with(
            cloud.trunk_body("ams-1"),
            json!({"singlePortDirectJoint": null, "partnerJointInfo": {"partnerId": "carrier"}}),
        );
        let order = cloud.create(path::TRUNKS, shared).await;
        let trunk = order.succeeds().await;
        let connection = cloud.active_connection(&trunk, 100).await;
        let network = cloud.active_network().await;
        let public = cloud
            .create(path::PUBLIC, public_body(&trunk, "192.0.2.0/24"))
            .await
            .succeeds()
            .await;
        let subnet = cloud
            .create(path::SUBNETS, subnet_body(&network, "10.0.0.0/24"))
            .await
            .succeeds()
            .await;
        let instance = cloud
            .create(path::INSTANCES, instance_body(&network, &[&connection]))
            .await
            .succeeds()
            .await;
        let ticket = super::tickets::file_ticket(cloud).await;
        let maintenance = cloud.planned_maintenance("ams-1-a", &[]).await;
        let resources = [
            &maintenance,
            &ticket,
            &trunk,
            &connection,
            &public,
            &network,
            &subnet,
            &instance,
        ]
        .map(|resource| {
            (
                resource.collection.rsplit('/').next().unwrap(),
                &*resource.id,
            )
        });
        let offer = offer(cloud, &cloud.support, 1).await;
        let (subscription, _) =
            subscribe(cloud, json!({"url": NO_RECEIVER, "types": ["offer.made"]})).await;
        let last_segment = |path: &str| path.rsplit('/').next().unwrap().to_owned();
        let others = [
            ("trunkOffers", &*last_segment(&offer)),
            ("subscriptions", &*last_segment(&subscription)),
            ("handoffs", &*connection.id),
            ("getByVpcNetworkId", &*network.id),
            ("getByCicPrivateConnectionId", &connection.id),
            ("operations", &order.id),
            ("organizations", &cloud.organization),
            ("folders", &cloud.folder),
            ("pointOfPresences", "ams-1"),
            ("clusters", "ams-1-a"),
            ("devices", "ams-access-1"),
            ("partners", "carrier"),
            ("versions", "1"),
            ("usage", "2026-03"),
            ("availability", "2026-03"),
            ("statements", "2026-03"),
            // A valid month without a price list would give even an admin 404, so this month is
            // malformed.
            ("prices", "never"),
        ];
        let ids = resources
            .into_iter()
            .chain(others)
            .map(|(segment, id)| (segment.to_owned(), id.to_owned()))
            .collect();
        Self {
            trunk,
            connection,
            public,
            network,
            instance,
            ids,
        }
    }

    /// Returns the path and the body of a request to this route that names the tenant's resources.
    /// The request need not be valid in other ways.
    pub async fn request(
        &self,
        cloud: &TestCloud,
        template: &str,
        route: &Value,
    ) -> (String, Value) {
        let mut ids = self.ids.clone();
        let victims = [
            ("/admin/v1/tokens", json!({"subject": "victim"})),
            (
                "/admin/v1/serviceAccounts",
                json!({"organizationId": cloud.organization, "name": format!("a{}", random_text(8))}),
            ),
            (
                "/admin/v1/roleBindings",
                json!({"subject": "victim", "role": "viewer", "folderId": cloud.folder}),
            ),
        ];
        for (collection, body) in victims {
            if template.starts_with(&format!("{collection}/")) {
                let created: Value = cloud.admin.post(collection, &body).await.unwrap();
                let segment = collection.rsplit('/').next().unwrap();
                ids.insert(
                    segment.to_owned(),
                    created["id"].as_str().unwrap().to_owned(),
                );
            }
        }
        if route["operationId"] == "deleteSubscription" {
            let (path, _) =
                subscribe(cloud, json!({"url": NO_RECEIVER, "types": ["offer.made"]})).await;
            return (path, json!({}));
        }
        let segments: Vec<_> = template.split('/').collect();
        let fill = |(i, segment): (usize, &&str)| {
            segment
                .split_once('}')
                .map_or(segment.to_string(), |(_, verb)| {
                    format!("{}{verb}", ids[segments[i - 1]])
                })
        };
        let mut target = segments
            .iter()
            .enumerate()
            .map(fill)
            .collect::<Vec<_>>()
            .join("/")
            + "?";
        let takes = |name: &str| {
            route["parameters"]
                .as_array()
                .unwrap()
                .iter()
                .any(|parameter| parameter["name"] == name)
        };
        let scope = if takes("folderId") {
            ("folderId", &*cloud.folder)
        } else {
            ("organizationId", &*cloud.organization)
        };
        let query = [
            scope,
            ("validateOnly", "true"),
            ("timeout", "0s"),
            ("trunkConnectionIds", &self.trunk.id),
            ("privateConnectionIds", &self.connection.id),
        ];
        target.extend(
            query
                .iter()
                .filter(|(name, _)| takes(name))
                .map(|(name, value)| format!("{name}={value}&")),
        );
        let body = match route["operationId"].as_str().unwrap() {
            "createTrunkConnection" => cloud.trunk_body("ams-1"),
            "createPrivateConnection" => connection_body(&self.trunk, 200),
            "createPublicConnection" => public_body(&self.trunk, "192.0.2.0/24"),
            "createSubnet" => with(
                subnet_body(&self.network, "10.1.0.0/24"),
                json!({"folderId": cloud.folder}),
            ),
            "createNetwork" | "createRoutingInstance" => json!({"folderId": cloud.folder}),
            "createTicket" => {
                json!({"folderId": cloud.folder, "spec": {"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS"}})
            }
            "createFolder" => json!({"organizationId": cloud.organization, "name": "default"}),
            "createRoleBinding" => {
                json!({"subject": "victim", "role": "viewer", "folderId": cloud.folder})
            }
            "createServiceAccount" => {
                json!({"organizationId": cloud.organization, "name": "robot"})
            }
            "createToken" => json!({"subject": "victim"}),
            "createSubscription" => json!({"folderId": cloud.folder}),
            "createTrunkOffer" => with(offer_body(cloud, 1), json!({"expiresAt": "never"})),
            "acceptTrunkOffer" => json!({"folderId": cloud.folder}),
            "updateRoutingInstanceById" => json!({"routingInstanceId": self.instance.id}),
            _ => json!({}),
        };
        (target, body)
    }
}
