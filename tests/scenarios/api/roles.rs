//! Calls every route of the OpenAPI document without a token, as another tenant, and in each role.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_tests::TestCloud;

use super::{raw, sample_resources::SampleResources};

/// Each of these constants lists callers by their role. `viewer`, `editor`, `admin` and
/// `secretViewer` have it on the tenant's organization, and `root` is an admin of the installation.
/// `partner` has made the sample offer, and `rival` is another partner.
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
const ANYONE: &str = "viewer editor admin secretViewer support netinfra agent monapp partner rival gateway stranger root";

/// Returns two lists of callers for each route. The first may call it. The second must get 403,
/// unless they are in the first. All other callers must get 404.
fn expectations() -> BTreeMap<String, (&'static str, &'static str)> {
    let mut table = BTreeMap::new();
    let mut expect = |allowed, forbidden, routes: &str| {
        table.extend(
            routes
                .split_whitespace()
                .map(|route| (route.to_owned(), (allowed, forbidden))),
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
        getPartnerService getRoutingInstanceByNetwork getRoutingInstanceByConnection listOperations countOperations getOperation waitForOperation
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
    // The test cancels a trunk's creation, which a tenant could not have ordered.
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
        "listPointOfPresences getPointOfPresence listPartners getPartner getIdentity listOrganizations",
    );
    expect(
        INSPECT,
        ANYONE,
        "getInventory getInventoryPop getInventoryCluster getDevice getInventoryPartner listClusters getCluster
        getClusterPools getPublicPoolUse getConfigVersion getClusterDrift checkInvariants",
    );
    expect(OPERATE, ANYONE, "putInventory putInventoryPop deleteInventoryPop closePop openPop putCluster deleteCluster updateClusterPools
        putDevice deleteDevice upsertPorts removePorts putPartner deletePartner putPublicPools pauseCluster resumeCluster acceptMarkers
        takeDeviceOutOfService returnDeviceToService");
    expect(
        VIEW,
        VIEW,
        "getTrunkConnectionHealth getPrivateConnectionHealth getPublicConnectionHealth getTrunkActivation getRoutingInstanceResiliency",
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
            &format!(
                "get{kind}CustomerConfig get{kind}LookingGlass get{kind}FailoverTestReport diagnose{kind}Connection"
            ),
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
    expect(
        INSPECT,
        INSPECT,
        "getMaintenance getMaintenanceImpact getMaintenanceReadiness getMaintenanceComparison",
    );
    expect(
        INSPECT,
        ANYONE,
        "listMaintenances getClusterImpact listPorts search",
    );
    expect(MONITOR, ANYONE, "takeLooks answerLook");
    expect(ANYONE, ANYONE, "getOfferings listServices");
    expect(VIEW, VIEW, "getTrunkRecords");
    expect(STEER, VIEW, "updateTrunkRecords");
    expect(REPAIR, VIEW, "cutOverTrunk abandonTrunkRelocation");
    expect(INSPECT, ANYONE, "getCapacity");
    expect(REPAIR, ANYONE, "evacuateDevice");
    expect(ADMINISTER, VIEW, "listServiceAccounts createServiceAccount");
    expect(ADMINISTER, "", "getServiceAccount deleteServiceAccount");
    expect(ROOT, VIEW, "offboardOrganization");
    expect(VIEW, VIEW, "listEvents");
    expect(STEER, VIEW, "listSubscriptions createSubscription");
    expect(
        STEER,
        "",
        "getSubscription deleteSubscription listDeliveries testSubscription replayDeliveries",
    );
    let sees_offer = "viewer editor admin support netinfra monapp partner root";
    expect(
        "support netinfra monapp partner root",
        ANYONE,
        "listPartnerJoints",
    );
    expect("support partner root", ANYONE, "createTrunkOffer");
    expect(ANYONE, ANYONE, "listTrunkOffers");
    expect(sees_offer, "", "getTrunkOffer");
    expect(EDIT, sees_offer, "acceptTrunkOffer declineTrunkOffer");
    expect("support partner root", sees_offer, "withdrawTrunkOffer");
    expect(
        "support netinfra monapp gateway root",
        ANYONE,
        "listHandoffs",
    );
    expect("gateway root", ANYONE, "acknowledgeHandoff");
    expect(OPERATE, ANYONE, "deleteAcknowledgements");
    expect(VIEW, VIEW, "listTokens");
    expect(
        VIEW,
        VIEW,
        "getContract listTrunkOutages listPrivateOutages listPublicOutages listRoutingInstanceOutages getAvailability",
    );
    expect(ROOT, ANYONE, "putContract deleteContract");
    expect(
        INSPECT,
        ANYONE,
        "listStatements getAllStatementsCsv getFocusExport",
    );
    // Mirroring takes both the support and the netinfra role.
    expect(ROOT, ANYONE, "mirrorCluster");
    table
}

#[tokio::test]
async fn every_route_admits_exactly_the_roles_that_it_should() {
    let cloud = TestCloud::start().await;
    let resources = SampleResources::build(&cloud).await;
    // A connection has no report until it has been tested.
    for connection in [&resources.connection, &resources.public] {
        let test = json!({"minutes": 10, "acceptOutage": true});
        let order = cloud.post_verb(connection, "startFailoverTest", test).await;
        order.succeeds().await;
    }
    cloud.pause_agent().await;
    let mut callers = vec![
        ("nobody", String::new()),
        ("forger", "tl_forged".to_owned()),
        ("root", cloud.accounts.tokens.admin.clone()),
    ];
    for role in ["viewer", "editor", "admin", "secretViewer"] {
        callers.push((
            role,
            cloud
                .token_with(
                    &format!("our-{role}"),
                    role,
                    json!({"organizationId": cloud.organization}),
                )
                .await,
        ));
    }
    let rival = cloud
        .admin
        .request(Method::PUT, "/inventory/v1/partners/rival");
    rival
        .json(&json!({"id": "rival", "name": "Rival", "joints": []}))
        .send::<Value>()
        .await
        .unwrap();
    for (caller, id) in [("partner", "carrier"), ("rival", "rival")] {
        callers.push((
            caller,
            cloud
                .token_with(caller, "partner", json!({"partnerId": id}))
                .await,
        ));
    }
    for role in ["support", "netinfra", "agent", "monapp", "gateway"] {
        callers.push((
            role,
            cloud
                .token_with(role, role, json!({"installation": true}))
                .await,
        ));
    }
    let theirs = json!({"organizationId": cloud.as_stranger().organization});
    cloud
        .token_with("stranger", "support", theirs.clone())
        .await;
    callers.push((
        "stranger",
        cloud.token_with("stranger", "admin", theirs).await,
    ));

    let document: Value =
        serde_json::from_str(&raw(&cloud, "", "GET", "/openapi.json", "").await.1).unwrap();
    let mut expectations = expectations();
    let mut mismatches = Vec::new();
    for (template, methods) in document["paths"].as_object().unwrap() {
        for (method, route) in methods.as_object().unwrap() {
            let name = route["operationId"].as_str().unwrap();
            let (allowed, forbidden) = expectations
                .remove(name)
                .unwrap_or_else(|| panic!("{name} has no expectation"));
            for (caller, token) in &callers {
                let (target, body) = resources.request(&cloud, template, route).await;
                let (status, text) = raw(
                    &cloud,
                    token,
                    &method.to_uppercase(),
                    &target,
                    body.to_string(),
                )
                .await;
                let is_among = |roles: &str| roles.split(' ').any(|role| role == *caller);
                let is_expected = match *caller {
                    "nobody" | "forger" => status == 401,
                    _ if is_among(allowed) => [200, 400, 409, 429].contains(&status),
                    _ => status == if is_among(forbidden) { 403 } else { 404 },
                };
                mismatches
                    .extend((!is_expected).then(|| format!("{name} as {caller}: {status} {text}")));
            }
        }
    }
    assert_eq!((mismatches, expectations), (Vec::new(), BTreeMap::new()));
}
