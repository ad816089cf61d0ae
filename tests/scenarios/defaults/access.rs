//! Checks that one customer cannot reach another's resources, and that every reading of a key by a
//! person is audited.

use serde_json::{Value, json};
use trunkline_client::{Client, Method};
use trunkline_tests::{TestCloud, path};

use super::{audit_trail, create, public_body, refusal_message};
use crate::api::with;

const BINDINGS: &str = "/admin/v1/roleBindings";

async fn admin_of(cloud: &TestCloud, subject: &str, organization: &str) -> Client {
    cloud.admin.with_token(
        &cloud
            .token_with(subject, "admin", json!({"organizationId": organization}))
            .await,
    )
}

async fn token_for(cloud: &TestCloud, subject: &str) -> Client {
    let token: Value = cloud
        .admin
        .post("/admin/v1/tokens", &json!({"subject": subject}))
        .await
        .unwrap();
    cloud.admin.with_token(token["secret"].as_str().unwrap())
}

fn editor(subject: &str, organization: &str) -> Value {
    json!({"subject": subject, "role": "editor", "organizationId": organization})
}

#[tokio::test]
async fn a_subject_belongs_to_the_organization_that_first_granted_it_a_role() {
    let cloud = TestCloud::start().await;
    let stranger = cloud.as_stranger();
    let first = admin_of(&cloud, "first-admin", &cloud.organization).await;
    let second = admin_of(&cloud, "second-admin", &stranger.organization).await;
    let connection = stranger.keyed_connection("their-key").await;
    let ops = token_for(&cloud, "ops").await;

    let binding = create(&first, BINDINGS, editor("ops", &cloud.organization)).await;
    refusal_message(
        second
            .post(BINDINGS, &editor("ops", &stranger.organization))
            .await,
        "SUBJECT_TAKEN",
    );
    let on_folder = json!({"subject": "ops", "role": "secretViewer", "folderId": stranger.folder});
    refusal_message(second.post(BINDINGS, &on_folder).await, "SUBJECT_TAKEN");
    refusal_message(
        second
            .post(BINDINGS, &editor("support", &stranger.organization))
            .await,
        "SUBJECT_TAKEN",
    );
    refusal_message(ops.get(&connection.to_string()).await, "NOT_FOUND");

    // The subject's name stays taken while the subject has no role, because someone still holds its
    // token.
    first
        .delete::<Value>(&format!("{BINDINGS}/{binding}"))
        .await
        .unwrap();
    refusal_message(
        second
            .post(BINDINGS, &editor("ops", &stranger.organization))
            .await,
        "SUBJECT_TAKEN",
    );
    create(&first, BINDINGS, editor("ops", &cloud.organization)).await;
    assert_eq!(
        cloud.database.run(&["check"]).await,
        (0, "All invariants hold.".to_owned())
    );

    let cross_binding = create(
        &cloud.admin,
        BINDINGS,
        editor("ops", &stranger.organization),
    )
    .await;
    ops.get::<Value>(&connection.to_string()).await.unwrap();
    let (code, output) = cloud.database.run(&["check"]).await;
    let finding =
        "ops belongs to organization tenant-a, and has the role editor in organization tenant-b";
    assert!(
        code == 0 && output.contains(finding) && output.contains(&cross_binding),
        "{output}"
    );
    let findings: Value = cloud.admin.get("/admin/v1/findings").await.unwrap();
    assert_eq!(findings["findings"][0]["target"], cross_binding);
}

#[tokio::test]
async fn of_two_organizations_that_race_for_a_name_one_gets_it() {
    let cloud = TestCloud::start().await;
    let organizations = [cloud.organization.clone(), cloud.as_stranger().organization];
    let first = admin_of(&cloud, "first-admin", &organizations[0]).await;
    let second = admin_of(&cloud, "second-admin", &organizations[1]).await;
    for round in 0..10 {
        let [ours, theirs] = organizations
            .each_ref()
            .map(|organization| editor(&format!("ops{round}"), organization));
        let replies = tokio::join!(
            first.post::<Value>(BINDINGS, &ours),
            second.post::<Value>(BINDINGS, &theirs)
        );
        assert_ne!(replies.0.is_ok(), replies.1.is_ok(), "{replies:?}");
    }
}

#[tokio::test]
async fn a_customer_who_has_left_has_no_way_back_in_when_the_name_is_reused() {
    let cloud = TestCloud::start().await;
    let gone = create(
        &cloud.admin,
        "/admin/v1/organizations",
        json!({"name": "gone"}),
    )
    .await;
    let folder = create(
        &cloud.admin,
        "/admin/v1/folders",
        json!({"organizationId": gone, "name": "main"}),
    )
    .await;
    create(&cloud.admin, BINDINGS, editor("ops", &gone)).await;
    create(
        &cloud.admin,
        BINDINGS,
        editor("ops", &cloud.as_stranger().organization),
    )
    .await;
    let old = token_for(&cloud, "ops").await;
    let order = async |api: &Client, folder: &str| {
        let request = api
            .request(Method::POST, path::NETWORKS)
            .idempotency_key("first");
        let operation = request
            .json(&json!({"folderId": folder}))
            .send()
            .await
            .unwrap();
        api.finish(operation)
            .await
            .unwrap()
            .resource_id()
            .to_owned()
    };
    let network = order(&old, &folder).await;
    old.finish(
        old.delete(&format!("{}/{network}", path::NETWORKS))
            .await
            .unwrap(),
    )
    .await
    .unwrap();
    cloud
        .admin
        .delete::<Value>(&format!("/admin/v1/folders/{folder}"))
        .await
        .unwrap();
    cloud
        .admin
        .delete::<Value>(&format!("/admin/v1/organizations/{gone}"))
        .await
        .unwrap();

    let next = admin_of(&cloud, "next-admin", &cloud.organization).await;
    create(&next, BINDINGS, editor("ops", &cloud.organization)).await;
    refusal_message(old.get("/admin/v1/me").await, "UNAUTHENTICATED");
    // The next holder of the name gets neither the previous holder's roles nor its operations.
    let new = token_for(&cloud, "ops").await;
    assert_eq!(
        new.get::<Value>("/admin/v1/me").await.unwrap()["roleBindings"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_ne!(order(&new, &cloud.folder).await, network);
    assert!(
        audit_trail(&cloud.admin, "subject=admin")
            .await
            .contains(&"admin token.Revoke".to_owned())
    );
}

#[tokio::test]
async fn a_name_that_has_lost_all_roles_passes_on_without_its_old_tokens() {
    let cloud = TestCloud::start().await;
    let binding = create(&cloud.admin, BINDINGS, editor("ops", &cloud.organization)).await;
    let old = token_for(&cloud, "ops").await;
    cloud
        .admin
        .delete::<Value>(&format!("{BINDINGS}/{binding}"))
        .await
        .unwrap();

    let new = token_for(&cloud, "ops").await;
    let stranger = cloud.as_stranger();
    create(
        &cloud.admin,
        BINDINGS,
        editor("ops", &stranger.organization),
    )
    .await;
    refusal_message(old.get("/admin/v1/me").await, "UNAUTHENTICATED");
    new.get::<Value>(&format!("/admin/v1/folders/{}", stranger.folder))
        .await
        .unwrap();
}

#[tokio::test]
async fn an_admin_gets_no_key_and_every_person_who_does_is_audited() {
    // A plain request for the config states no format, so the cluster must have the first one.
    let builder = TestCloud::builder().cluster(|cluster| cluster["track_gateway"] = false.into());
    let cloud = builder.start().await;
    let connection = cloud.keyed_connection("distinctive").await;
    let keyless = cloud.active_private_connection().await;
    let config = "/agent/v1/clusters/ams-1-a/config";
    let root = cloud.admin.with_token(
        &cloud
            .token_with("root", "admin", json!({"installation": true}))
            .await,
    );
    refusal_message(root.get(config).await, "PERMISSION_DENIED");
    let lease = root
        .post(
            "/agent/v1/clusters/ams-1-a:lease",
            &json!({"agentId": "root"}),
        )
        .await;
    refusal_message(lease, "PERMISSION_DENIED");

    let reads = [
        connection.to_string(),
        format!("{connection}/customerConfig?platform=FRR"),
        config.to_owned(),
    ];
    let shows_key = async |api: &Client, path: &str| {
        api.get::<Value>(path)
            .await
            .unwrap()
            .to_string()
            .contains("distinctive")
    };
    assert!(!shows_key(&root, &reads[0]).await && !shows_key(&root, &reads[1]).await);
    cloud
        .token_with("root", "secretViewer", json!({"installation": true}))
        .await;
    for path in &reads {
        assert!(shows_key(&root, path).await, "{path}");
    }
    assert!(
        !shows_key(&root, &keyless.to_string()).await && !shows_key(&root, path::PRIVATE).await
    );
    let one_key = "root private_connection.ReadKey";
    assert_eq!(
        audit_trail(&cloud.admin, "subject=root").await,
        ["root cluster.ReadKeys", one_key, one_key]
    );
    assert_eq!(
        audit_trail(
            &cloud.admin,
            &format!("subject=root&folderId={}", cloud.folder)
        )
        .await,
        [one_key, one_key]
    );
    assert!(
        !cloud
            .admin
            .get::<Value>("/admin/v1/audit")
            .await
            .unwrap()
            .to_string()
            .contains("distinctive")
    );

    assert!(shows_key(&cloud.agent, config).await);
    assert_eq!(audit_trail(&cloud.admin, "subject=agent").await, [""; 0]);
}

#[tokio::test]
async fn no_public_prefix_is_listed_that_a_tenant_cannot_own() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    for (prefix, cause) in [
        ("32.0.0.0/3", "/8"),
        ("8.0.0.0/7", "/8"),
        ("198.19.0.0/24", "reserved"),
        ("192.0.0.0/29", "reserved"),
    ] {
        let output = refusal_message(
            cloud
                .support
                .post(path::PUBLIC, &public_body(&trunk, prefix))
                .await,
            "INVALID_PREFIX",
        );
        assert!(
            output.starts_with("ipv4PeerAnnouncedPrefixes[0]") && output.contains(cause),
            "{output}"
        );
    }
    let peering = json!({"peeringSubnet": "198.18.0.0/31", "cloudIp": "198.18.0.0", "peerIp": "198.18.0.1", "peerBgpAsn": 65001});
    let body = with(
        public_body(&trunk, "192.0.2.0/24"),
        json!({"ipv4Peering": peering}),
    );
    refusal_message(
        cloud.support.post(path::PUBLIC, &body).await,
        "INVALID_PREFIX",
    );

    let connection = cloud
        .create(path::PUBLIC, public_body(&trunk, "8.0.0.0/8"))
        .await
        .succeeds()
        .await;
    let wider = json!({"ipv4PeerAnnouncedPrefixes": ["8.0.0.0/7"]});
    refusal_message(
        cloud.support.patch(&connection.to_string(), &wider).await,
        "INVALID_PREFIX",
    );
}

#[tokio::test]
async fn a_move_is_in_the_audit_trails_of_both_folders() {
    let cloud = TestCloud::start().await;
    let other = create(
        &cloud.admin,
        "/admin/v1/folders",
        json!({"organizationId": cloud.organization, "name": "other"}),
    )
    .await;
    let network = cloud.active_network().await;
    cloud
        .post_staff_verb(&network, "move", json!({"destinationFolderId": other}))
        .await
        .succeeds()
        .await;
    cloud
        .support
        .finish(
            cloud
                .support
                .patch(&network.to_string(), &json!({"name": "renamed"}))
                .await
                .unwrap(),
        )
        .await
        .unwrap();
    let trail_of = async |folder: &str| {
        audit_trail(
            &cloud.admin,
            &format!("folderId={folder}&target={}", network.id),
        )
        .await
    };
    assert_eq!(
        trail_of(&cloud.folder).await,
        ["support network.Move", "tenant-a network.Create"]
    );
    assert_eq!(
        trail_of(&other).await,
        ["support network.Update", "support network.Move"]
    );
}
