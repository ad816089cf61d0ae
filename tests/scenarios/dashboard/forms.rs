//! Posts every form of the dashboard, as a browser would.

use serde_json::{Value, json};
use trunkline_tests::{ResourceRef, TestCloud, path};

use super::Visitor;

type Fields<'a> = &'a [(&'a str, &'a str)];

const PEERING: Fields = &[
    ("ipv4Peering.peeringSubnet", " 10.9.0.0/30 "),
    ("ipv4Peering.cloudIp", "10.9.0.1"),
    ("ipv4Peering.peerIp", "10.9.0.2"),
    ("ipv4Peering.peerBgpAsn", "65001"),
    ("ipv4Peering.peerBgpMd5Key", "first-key"),
];

/// Someone who is signed in and fills in forms.
struct FormUser<'a> {
    cloud: &'a TestCloud,
    visitor: Visitor,
}

impl<'a> FormUser<'a> {
    async fn new(cloud: &'a TestCloud, token: &str) -> Self {
        let visitor = Visitor::new(cloud, token).await;
        Self { cloud, visitor }
    }

    /// Posts a form, waits for the operation that it starts, and returns the id of that operation's
    /// resource.
    async fn submit(&self, form: &str, fields: Fields<'_>) -> String {
        let reply = self
            .visitor
            .post(&format!("/ui/forms/{form}"), fields)
            .await;
        let id = reply
            .location
            .strip_prefix("/ui/operations/")
            .unwrap_or_else(|| panic!("{form}: {}", reply.text()));
        let done = self
            .cloud
            .admin
            .finish(
                self.cloud
                    .admin
                    .get(&format!("/operations/{id}"))
                    .await
                    .unwrap(),
            )
            .await
            .unwrap();
        done.metadata
            .iter()
            .rfind(|(field, _)| *field != "@type")
            .unwrap()
            .1
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Gets a resource from the API as the admin, who also sees its key.
    async fn get_resource(&self, collection: &'static str, id: &str) -> Value {
        self.cloud
            .admin
            .get(
                &ResourceRef {
                    collection,
                    id: id.to_owned(),
                }
                .to_string(),
            )
            .await
            .unwrap()
    }
}

#[tokio::test]
async fn a_link_is_built_changed_and_taken_down_by_forms() {
    let cloud = TestCloud::start().await;
    let tenant = FormUser::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let support = FormUser::new(&cloud, &cloud.accounts.tokens.support).await;
    let folder = ("folderId", &*cloud.folder);
    let asked = [
        folder,
        ("spec.pointOfPresenceId", "ams-1"),
        ("spec.capacity", "CAPACITY_1_GBPS"),
        ("spec.name", "office"),
    ];
    let mut tickets = Vec::new();
    for _ in 0..3 {
        tickets.push(tenant.submit("ticket", &asked).await);
    }
    support
        .visitor
        .get("/ui")
        .await
        .says(&["3 tickets wait for an answer"]);
    tenant
        .submit(&format!("revoke?id={}", tickets[0]), &[])
        .await;
    support
        .submit(
            &format!("reject?id={}", tickets[1]),
            &[("reason", "No room.\r\nSorry.")],
        )
        .await;
    assert_eq!(
        support.get_resource(path::TICKETS, &tickets[1]).await["rejectionReason"],
        "No room.\nSorry."
    );
    let pending = support
        .visitor
        .get("/ui/resources?kind=ticket&status=pending")
        .await
        .html;
    assert_eq!(
        tickets
            .iter()
            .map(|id| pending.contains(id))
            .collect::<Vec<_>>(),
        [false, false, true]
    );
    // The LAG size belongs to a kind of joint that is not chosen, so the form does not send it.
    let joint = [
        ("joint", "partner"),
        ("partnerJointInfo.partnerId", "carrier"),
        ("lagDirectJoint.lagAllocationSettings.lagSize", "2"),
    ];
    let trunk = support
        .submit(&format!("approve?id={}", tickets[2]), &joint)
        .await;
    support
        .submit(
            &format!("capacity?id={trunk}"),
            &[("capacity", "CAPACITY_2_GBPS")],
        )
        .await;
    assert_eq!(
        support.get_resource(path::TRUNKS, &trunk).await["capacity"],
        "CAPACITY_2_GBPS"
    );

    let on_trunk = ("trunkConnectionId", &*trunk);
    let routes = (
        "ipv4StaticRoutes",
        "10.1.0.0/24\r\n\r\n10.2.0.0/24, 10.3.0.0/24",
    );
    let private = tenant
        .submit(
            "private-connection",
            &[PEERING, &[on_trunk, routes]].concat(),
        )
        .await;
    assert_eq!(
        support.get_resource(path::PRIVATE, &private).await["ipv4StaticRoutes"][2],
        json!({"prefix": "10.3.0.0/24"})
    );
    let services = ["CLOUD_SERVICE_S3"].map(|service| ("ipv4AllowedServiceTypes", service));
    let public = support
        .submit("public-connection", &[on_trunk, PEERING[3], services[0]])
        .await;
    support
        .submit(
            &format!("edit-public?id={public}"),
            &[("ipv4NatAddressCount", "1")],
        )
        .await;
    assert_eq!(
        support.get_resource(path::PUBLIC, &public).await["ipv4NatAddresses"],
        json!(["198.51.100.128"])
    );

    let network = tenant.submit("network", &[folder]).await;
    tenant
        .submit(&format!("edit-network?id={network}"), &[("name", "prod")])
        .await;
    let zone = [
        ("vpcInfo[0].azInfos[0].manualInfo.azId", "zone-a"),
        ("vpcInfo[0].azInfos[0].manualInfo.prefixes", "10.128.0.0/24"),
    ];
    let instance = tenant
        .submit(
            "routing-instance",
            &[
                folder,
                ("vpcInfo[0].vpcNetworkId", &network),
                zone[0],
                zone[1],
            ],
        )
        .await;
    let more = [
        ("vpcNetworkId", &*network),
        ("vpcAzInfoPrefixes[0].azId", "zone-b"),
        ("vpcAzInfoPrefixes[0].prefixes", "10.129.0.0/24"),
    ];
    tenant
        .submit(&format!("announce?id={instance}"), &more)
        .await;
    tenant
        .submit(
            &format!("attach?id={instance}"),
            &[("cicPrivateConnectionId", &private)],
        )
        .await;
    assert!(
        ["10.128.0.0/24", "10.129.0.0/24"]
            .iter()
            .all(|prefix| cloud.device("ams-edge-1").config.contains(prefix))
    );

    tenant
        .visitor
        .post(&format!("/ui/forms/delete?id={private}"), &[])
        .await
        .says(&["Delete or detach those first"]);
    tenant
        .submit(
            &format!("detach?id={instance}"),
            &[("cicPrivateConnectionId", &private)],
        )
        .await;
    tenant
        .submit(
            &format!("edit?id={trunk}"),
            &[("deletionProtection", "true")],
        )
        .await;
    tenant
        .visitor
        .post(&format!("/ui/forms/delete?id={trunk}"), &[])
        .await
        .says(&["is protected"]);
    tenant
        .submit(
            &format!("edit?id={trunk}"),
            &[("was:deletionProtection", "true")],
        )
        .await;
    support
        .submit(&format!("delete-public?id={public}"), &[])
        .await;
    for id in [instance, network, private, trunk] {
        tenant.submit(&format!("delete?id={id}"), &[]).await;
    }
    assert_eq!(cloud.device("ams-edge-1").config, "");
}

#[tokio::test]
async fn a_form_keeps_what_was_typed_orders_once_and_sends_only_what_was_edited() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let tenant = FormUser::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let fields = [
        PEERING,
        &[("trunkConnectionId", &trunk.id), ("key", "once")],
    ]
    .concat();
    let faulty = [
        &fields[..],
        &[
            ("vlanId", "ten"),
            ("ipv4StaticRoutes", "10.1.0.0/24\n10.2.0.9/24"),
        ],
    ]
    .concat();
    let refused = tenant
        .visitor
        .post("/ui/forms/private-connection", &faulty)
        .await;
    assert_eq!(
        (refused.status, refused.html.matches("aria-invalid").count()),
        (400, 2),
        "{}",
        refused.text()
    );
    assert_eq!(
        ["vlanId", "ipv4Peering.peerBgpMd5Key"].map(|name| refused.input(name)),
        ["ten", "first-key"]
    );

    let id = tenant.submit("private-connection", &fields).await;
    assert_eq!(tenant.submit("private-connection", &fields).await, id);

    let form = format!("edit-private?id={id}");
    let opened = tenant.visitor.get(&format!("/ui/forms/{form}")).await;
    let names = [
        "name",
        "vlanId",
        "ipv4Peering.peerBgpAsn",
        "ipv4Peering.peerBgpMd5Key",
    ];
    let input_names = names
        .into_iter()
        .flat_map(|name| [name.to_owned(), format!("was:{name}")]);
    let initial: Vec<_> = input_names
        .map(|name| (opened.input(&name), name))
        .collect();
    let edited = |name: &str, text: &'static str| {
        initial
            .iter()
            .map(|(initial, input_name)| {
                (
                    input_name.as_str(),
                    if input_name == name {
                        text
                    } else {
                        initial.as_str()
                    },
                )
            })
            .collect::<Vec<_>>()
    };
    tenant
        .visitor
        .post(&format!("/ui/forms/{form}"), &edited("", ""))
        .await
        .says(&["Nothing is changed yet"]);
    tenant.submit(&form, &edited("name", "renamed")).await;
    // This edit comes from the same form, which is stale by now. It must not undo the new name.
    tenant
        .submit(&form, &edited("ipv4Peering.peerBgpAsn", "65002"))
        .await;
    let stored = tenant.get_resource(path::PRIVATE, &id).await;
    let seen = json!([
        stored["name"],
        stored["ipv4Peering"]["peerBgpAsn"],
        stored["ipv4Peering"]["peerBgpMd5Key"]
    ]);
    assert_eq!(seen, json!(["renamed", "65002", "first-key"]));
    tenant
        .submit(&form, &edited("ipv4Peering.peerBgpMd5Key", ""))
        .await;
    assert!(!cloud.device("ams-edge-1").config.contains("password"));
}

#[tokio::test]
async fn a_live_link_is_tested_repaired_and_drained_by_forms() {
    let cloud = TestCloud::start().await;
    let tenant = FormUser::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let support = FormUser::new(&cloud, &cloud.accounts.tokens.support).await;
    let lag = cloud.active_lag(2).await;
    let ipv6 = [
        ("trunkConnectionId", &*lag.id),
        ("ipv6Peering.peeringSubnet", "2001:db8::/126"),
        ("ipv6Peering.cloudIp", "2001:db8::1"),
        ("ipv6Peering.peerIp", "2001:db8::2"),
    ];
    let link = tenant
        .submit("private-connection", &[PEERING, &ipv6].concat())
        .await;
    let edge_has = |text| cloud.device("ams-edge-1").config.contains(text);
    assert!(edge_has("neighbor 2001:db8::2"));

    let test = format!("failover-test?id={link}");
    tenant
        .visitor
        .post(&format!("/ui/forms/{test}"), &[("minutes", "5")])
        .await
        .says(&["There is no other path"]);
    tenant
        .submit(&test, &[("minutes", "5"), ("acceptOutage", "true")])
        .await;
    assert!(edge_has("10.9.0.2 shutdown"));
    tenant.submit(&format!("stop-test?id={link}"), &[]).await;

    let on_lag = async |form: &str, fields| {
        support
            .submit(&format!("{form}?id={}", lag.id), fields)
            .await
    };
    on_lag("add-members", &[("count", "1")]).await;
    on_lag(
        "remove-members",
        &[("portNames", "port1"), ("markBroken", "true")],
    )
    .await;
    on_lag(
        "relocate",
        &[("portNames", "port7\r\nport8"), ("oldPortsWork", "true")],
    )
    .await;
    on_lag("suspend", &[("reason", "Unpaid.")]).await;
    tenant
        .visitor
        .get(&format!("/ui/resources/{}", lag.id))
        .await
        .says(&["port7, port8", "Unpaid."]);
    on_lag("resume", &[]).await;
    assert!(!edge_has("shutdown"));

    let plan = [
        ("clusterId", "ams-1-a"),
        ("startsAt", "2099-01-01T01:00"),
        ("endsAt", "2099-01-01T03:00"),
        ("description", "New optics."),
    ];
    let maintenance = support.submit("maintenance", &plan).await;
    support
        .submit(
            &format!("edit-maintenance?id={maintenance}"),
            &[("endsAt", "2099-01-01T04:00")],
        )
        .await;
    assert_eq!(
        support.get_resource(path::MAINTENANCES, &maintenance).await["endsAt"],
        "2099-01-01T04:00:00Z"
    );
    support
        .visitor
        .get(&format!("/ui/resources/{maintenance}"))
        .await
        .says(&["tenant-a/default", &link]);
    tenant.visitor.get("/ui").await.says(&["New optics."]);
    for (form, drained) in [
        ("drain", true),
        ("restore", false),
        ("drain", true),
        ("delete-maintenance", false),
    ] {
        support
            .submit(&format!("{form}?id={maintenance}"), &[])
            .await;
        assert_eq!(edge_has("graceful-shutdown"), drained, "{form}");
    }
}

#[tokio::test]
async fn a_routing_instance_starts_without_the_only_connection_and_gives_up_a_network() {
    let cloud = TestCloud::start().await;
    cloud.active_private_connection().await;
    let tenant = FormUser::new(&cloud, &cloud.accounts.tenants[0].token).await;
    tenant
        .visitor
        .get("/ui/forms/routing-instance")
        .await
        .says(&["Connection None tenant-a/default"]);
    tenant
        .submit("routing-instance", &[("folderId", &cloud.folder)])
        .await;

    let instance = cloud.active_instance(&[]).await;
    let network = cloud.get(&instance).await["vpcInfo"][0]["vpcNetworkId"].take();
    let network = network.as_str().unwrap();
    tenant
        .submit(&format!("edit-network?id={network}"), &[("name", "prod")])
        .await;
    let page = tenant
        .visitor
        .get(&format!("/ui/resources/{}", instance.id))
        .await;
    page.says(&["Network prod 10.128.0.0/24 in zone-a", "Detach a network"]);
    let form = format!("detach-network?id={}", instance.id);
    tenant
        .visitor
        .post(&format!("/ui/forms/{form}"), &[])
        .await
        .says(&["Tick at least one."]);
    tenant
        .submit(&form, &[("deletedVpcNetworkIds", network)])
        .await;
    assert_eq!(cloud.get(&instance).await["vpcInfo"], Value::Null);
}

#[tokio::test]
async fn a_form_offers_only_what_exists_and_says_when_it_offers_only_some() {
    let cloud = TestCloud::start().await;
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    let form = support.get("/ui/forms/public-connection").await;
    assert_eq!(
        form.html
            .matches("name=\"ipv4AllowedServiceTypes\"")
            .count(),
        1
    );

    let network = cloud.active_network().await;
    let copies = "INSERT INTO resources (id, kind, organization_id, folder_id, name, description, labels,
                                         deletion_protection, created_at, spec, status)
                  SELECT 'netcopy' || n, kind, organization_id, folder_id, '', '', labels, false, created_at,
                         spec, status FROM resources, generate_series(1, 1100) n";
    cloud.database.execute(copies).await;
    let form = support.get("/ui/forms/routing-instance").await;
    form.says(&["For any other, type its id", &network.id]);
    cloud
        .database
        .execute("DELETE FROM resources WHERE id LIKE 'netcopy%'")
        .await;
}
