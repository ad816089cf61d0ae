//! Every route of the OpenAPI document, called as nobody, as another tenant and as each role.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{Res, TestCloud, connection_body, instance_body, path, refused};

use super::{public_body, raw, subnet_body, token_with, with};

/// The first three are granted on the tenant's organization, and `root` is an admin of the installation.
const VIEW: &str = "viewer editor admin support netinfra monapp root";
const EDIT: &str = "editor admin support root";
const STEER: &str = "editor admin support netinfra root";
const PROVISION: &str = "support root";
const ADMINISTER: &str = "admin root";
const INSPECT: &str = "support netinfra monapp root";
const OPERATE: &str = "netinfra root";
const REPAIR: &str = "support netinfra root";
const DEPLOY: &str = "agent root";
const MONITOR: &str = "monapp root";
const ROOT: &str = "root";
const ANYONE: &str = "viewer editor admin secretViewer support netinfra agent monapp stranger root";

/// Who may call a route, and to whom it must answer 403 if they may not. The rest must get 404.
fn expectations() -> BTreeMap<String, (&'static str, &'static str)> {
    let mut table = BTreeMap::new();
    let mut expect = |allowed, told, routes: &str| {
        table.extend(
            routes
                .split_whitespace()
                .map(|route| (route.to_owned(), (allowed, told))),
        )
    };
    for kind in [
        "TrunkConnection",
        "PrivateConnection",
        "PublicConnection",
        "RoutingInstance",
        "Network",
        "Subnet",
    ] {
        expect(
            VIEW,
            VIEW,
            &format!("get{kind} list{kind}s list{kind}Operations"),
        );
        expect(
            EDIT,
            VIEW,
            &format!("create{kind} update{kind} delete{kind} move{kind}"),
        );
    }
    expect(
        PROVISION,
        VIEW,
        "createTrunkConnection createPublicConnection updatePublicConnection deletePublicConnection movePublicConnection updateQuotas",
    );
    expect(VIEW, VIEW, "batchGetTrunkConnections batchGetPrivateConnections listTrunkPrivateConnections listTrunkPublicConnections
        getPartnerService getRoutingInstanceByNetwork getRoutingInstanceByConnection listOperations getOperation waitForOperation
        listOperationSteps getOrganization getQuotas getFolder listFolders");
    expect(
        EDIT,
        VIEW,
        "upsertStaticRoutes removeStaticRoutes updateRoutingInstanceById upsertPrefixes removePrefixes
        addPrivateConnection removePrivateConnection updateNetworks",
    );
    expect(VIEW, VIEW, "getTicket listTickets");
    expect(EDIT, VIEW, "createTicket revokeTicket");
    expect(PROVISION, VIEW, "approveTicket rejectTicket");
    expect(STEER, VIEW, "retryOperation");
    // The operation is a trunk's creation.
    expect(REPAIR, VIEW, "cancelOperation cancelOperationByGet");
    expect(
        VIEW,
        VIEW,
        "listNetworkSubnets listNetworkSecurityGroups listNetworkRouteTables listSubnetAddresses",
    );
    expect(
        EDIT,
        VIEW,
        "addSubnetCidrBlocks removeSubnetCidrBlocks relocateSubnet",
    );
    expect(
        ADMINISTER,
        VIEW,
        "updateOrganization createFolder updateFolder deleteFolder listRoleBindings createRoleBinding listAuditEntries",
    );
    expect(ADMINISTER, "", "deleteRoleBinding");
    expect(ROOT, VIEW, "deleteOrganization");
    expect(ROOT, "", "revokeToken");
    expect(
        ROOT,
        ANYONE,
        "createOrganization createToken listFindings getSimDevice putSimConfig putSimFaults",
    );
    expect(
        ANYONE,
        ANYONE,
        "listPointOfPresences getPointOfPresence listPartners getPartner getIdentity listTokens listOrganizations",
    );
    expect(
        INSPECT,
        ANYONE,
        "getInventory getInventoryPop getInventoryCluster getDevice getInventoryPartner listClusters getCluster
        getClusterPools getPublicPoolUse getConfigVersion getClusterDrift listHandoffs checkInvariants",
    );
    expect(OPERATE, ANYONE, "putInventory putInventoryPop deleteInventoryPop closePop openPop putCluster deleteCluster updateClusterPools
        putDevice deleteDevice upsertPorts removePorts putPartner deletePartner putPublicPools pauseCluster resumeCluster acceptMarkers
        takeDeviceOutOfService returnDeviceToService");
    expect(
        VIEW,
        VIEW,
        "getTrunkConnectionHealth getPrivateConnectionHealth getPublicConnectionHealth getTrunkActivation",
    );
    expect(
        VIEW,
        VIEW,
        "listUsageRecords getStatement getStatementCsv getOrganizationStatement getOrganizationStatementCsv",
    );
    expect(ANYONE, ANYONE, "getPrices");
    expect(ROOT, ANYONE, "putPrices deletePrices");
    expect(INSPECT, ANYONE, "listMonitoredDevices");
    expect(
        MONITOR,
        ANYONE,
        "getWatchlist leaseDevice reportReadings listInactiveTrunks activateTrunk",
    );
    expect(
        DEPLOY,
        ANYONE,
        "listAgentClusters getNewestConfig leaseCluster releaseCluster pollCluster takeVersion reportAttempt",
    );
    expect(DEPLOY, ANYONE, "reportComparison takeOverCluster");
    expect(INSPECT, ANYONE, "getSnapshot getBaseline listDifferences");
    expect(PROVISION, ANYONE, "compareKeys recordBaseline");
    expect(OPERATE, ANYONE, "pushInventory");
    for kind in ["Private", "Public"] {
        expect(
            VIEW,
            VIEW,
            &format!("get{kind}CustomerConfig get{kind}LookingGlass diagnose{kind}Connection"),
        );
        expect(
            EDIT,
            VIEW,
            &format!("start{kind}FailoverTest stop{kind}FailoverTest"),
        );
    }
    expect(
        VIEW,
        VIEW,
        "getLetterOfAuthorization diagnoseTrunkConnection listMaintenanceNotices",
    );
    expect(
        REPAIR,
        VIEW,
        "relocateTrunk addLagMembers removeLagMembers suspendTrunk resumeTrunk",
    );
    expect(REPAIR, ANYONE, "markPorts unmarkPorts createMaintenance");
    expect(
        REPAIR,
        INSPECT,
        "updateMaintenance deleteMaintenance drainMaintenance restoreMaintenance",
    );
    expect(INSPECT, INSPECT, "getMaintenance getMaintenanceImpact");
    expect(
        INSPECT,
        ANYONE,
        "listMaintenances getClusterImpact listPorts search",
    );
    expect(MONITOR, ANYONE, "takeLooks answerLook");
    // It takes both support and netinfra.
    expect(ROOT, ANYONE, "mirrorCluster");
    table
}

/// One of everything, in the tenant's folder.
struct Estate {
    trunk: Res,
    connection: Res,
    network: Res,
    instance: Res,
    /// The id that follows each segment of a path.
    ids: BTreeMap<String, String>,
}

impl Estate {
    async fn build(cloud: &TestCloud) -> Self {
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
        let ticket = super::tickets::file(cloud).await;
        let work = cloud.planned_maintenance("ams-1-a", &[]).await;
        let resources = [
            &work,
            &ticket,
            &trunk,
            &connection,
            &public,
            &network,
            &subnet,
            &instance,
        ]
        .map(|res| (res.collection.rsplit('/').next().unwrap(), &*res.id));
        let others = [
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
            ("statements", "2026-03"),
            // An admin would get 404 for a month that has no list to delete.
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
            network,
            instance,
            ids,
        }
    }

    /// A request that names the tenant's things. It need not be valid beyond that.
    async fn request(&self, cloud: &TestCloud, template: &str, route: &Value) -> (String, Value) {
        let mut ids = self.ids.clone();
        let victims = [
            ("tokens", json!({"subject": "victim"})),
            (
                "roleBindings",
                json!({"subject": "victim", "role": "viewer", "folderId": cloud.folder}),
            ),
        ];
        for (segment, body) in victims
            .into_iter()
            .filter(|(segment, _)| template.contains(&format!("{segment}/")))
        {
            let made: Value = cloud
                .admin
                .post(&format!("/admin/v1/{segment}"), &body)
                .await
                .unwrap();
            ids.insert(segment.to_owned(), made["id"].as_str().unwrap().to_owned());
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
            "updateRoutingInstanceById" => json!({"routingInstanceId": self.instance.id}),
            _ => json!({}),
        };
        (target, body)
    }
}

#[tokio::test]
async fn every_route_admits_exactly_the_roles_that_it_should() {
    let cloud = TestCloud::start().await;
    let estate = Estate::build(&cloud).await;
    cloud.pause_agent().await;
    let mut callers = vec![
        ("nobody", String::new()),
        ("forger", "tl_forged".to_owned()),
        ("root", cloud.accounts.tokens.admin.clone()),
    ];
    for role in ["viewer", "editor", "admin", "secretViewer"] {
        callers.push((
            role,
            token_with(
                &cloud,
                &format!("our-{role}"),
                role,
                json!({"organizationId": cloud.organization}),
            )
            .await,
        ));
    }
    for role in ["support", "netinfra", "agent", "monapp"] {
        callers.push((
            role,
            token_with(&cloud, role, role, json!({"installation": true})).await,
        ));
    }
    let theirs = json!({"organizationId": cloud.as_stranger().organization});
    token_with(&cloud, "stranger", "support", theirs.clone()).await;
    callers.push((
        "stranger",
        token_with(&cloud, "stranger", "admin", theirs).await,
    ));

    let document: Value =
        serde_json::from_str(&raw(&cloud, "", "GET", "/openapi.json", "").await.1).unwrap();
    let mut expectations = expectations();
    let mut wrong = Vec::new();
    for (template, methods) in document["paths"].as_object().unwrap() {
        for (method, route) in methods.as_object().unwrap() {
            let name = route["operationId"].as_str().unwrap();
            let (allowed, told) = expectations
                .remove(name)
                .unwrap_or_else(|| panic!("{name} has no expectation"));
            for (caller, token) in &callers {
                let (target, body) = estate.request(&cloud, template, route).await;
                let (status, text) = raw(
                    &cloud,
                    token,
                    &method.to_uppercase(),
                    &target,
                    body.to_string(),
                )
                .await;
                let among = |roles: &str| roles.split(' ').any(|role| role == *caller);
                let right = match *caller {
                    "nobody" | "forger" => status == 401,
                    _ if among(allowed) => [200, 400, 409, 429].contains(&status),
                    _ => status == if among(told) { 403 } else { 404 },
                };
                wrong.extend((!right).then(|| format!("{name} as {caller}: {status} {text}")));
            }
        }
    }
    assert_eq!((wrong, expectations), (Vec::new(), BTreeMap::new()));
}

#[tokio::test]
async fn another_tenants_id_in_a_body_reads_like_one_that_does_not_exist() {
    let cloud = TestCloud::start().await;
    let theirs = Estate::build(&cloud).await;
    let stranger = cloud.as_stranger();
    let own_connection = stranger.active_private_connection().await;
    let own_instance = stranger.active_instance(&[]).await;
    let in_folder = |body| with(body, json!({"folderId": stranger.folder}));
    let networks = json!({"vpcNetworkId": theirs.network.id});
    for (method, target, body) in [
        (
            "POST",
            path::NETWORKS.to_owned(),
            json!({"folderId": cloud.folder}),
        ),
        (
            "POST",
            path::PRIVATE.to_owned(),
            connection_body(&theirs.trunk, 100),
        ),
        (
            "POST",
            path::PRIVATE.to_owned(),
            in_folder(connection_body(&theirs.trunk, 100)),
        ),
        (
            "POST",
            path::SUBNETS.to_owned(),
            in_folder(subnet_body(&theirs.network, "10.0.0.0/24")),
        ),
        (
            "POST",
            path::INSTANCES.to_owned(),
            in_folder(instance_body(&theirs.network, &[&theirs.connection])),
        ),
        (
            "PATCH",
            path::INSTANCES.to_owned(),
            json!({"routingInstanceId": theirs.instance.id}),
        ),
        (
            "PATCH",
            own_connection.to_string(),
            json!({"trunkConnectionId": theirs.trunk.id}),
        ),
        (
            "POST",
            format!("{own_connection}:move"),
            json!({"destinationFolderId": cloud.folder}),
        ),
        (
            "POST",
            format!("{own_instance}:addPrivateConnection"),
            json!({"cicPrivateConnectionId": theirs.connection.id}),
        ),
        (
            "POST",
            format!("{own_instance}:upsertPrefixes"),
            networks.clone(),
        ),
        (
            "POST",
            format!("{own_instance}:updateNetworks"),
            json!({"addedVpcNetworks": [networks]}),
        ),
    ] {
        let invented = |text: &str| {
            theirs
                .ids
                .values()
                .filter(|id| id.len() == 20)
                .fold(text.to_owned(), |text, id| {
                    text.replace(id, &id.to_uppercase())
                })
        };
        let token = &stranger.accounts.tenants[0].token;
        let (status, real) = raw(&cloud, token, method, &target, body.to_string()).await;
        let (_, unreal) = raw(&cloud, token, method, &target, invented(&body.to_string())).await;
        assert_eq!(
            (status, invented(&real)),
            (404, unreal),
            "{method} {target}"
        );
    }
    // Staff can see both, and still cannot join them.
    refused(
        cloud
            .support
            .post(
                path::PRIVATE,
                &in_folder(connection_body(&theirs.trunk, 200)),
            )
            .await,
        Reason::OtherOrganization,
    );
}

#[tokio::test]
async fn a_tenant_cancels_only_what_it_could_have_ordered() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let other = cloud.active_trunk("ams-1").await;
    let public = cloud
        .create(path::PUBLIC, public_body(&trunk, "192.0.2.0/24"))
        .await
        .succeeds()
        .await;
    cloud.pause_agent().await;
    for order in [
        cloud.delete(&public).await,
        cloud
            .update(&trunk, json!({"capacity": "CAPACITY_50_MBPS"}))
            .await,
    ] {
        refused(
            cloud
                .tenant
                .post(&format!("/operations/{}:cancel", order.id), &json!({}))
                .await,
            Reason::PermissionDenied,
        );
        cloud.netinfra.cancel(&order.id).await.unwrap();
    }
    cloud
        .tenant
        .cancel(&cloud.delete(&other).await.id)
        .await
        .unwrap();
}
