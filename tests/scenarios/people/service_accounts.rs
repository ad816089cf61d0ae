//! Tests that an organization's admin manages its own programs' access, and nobody else's.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_entities::accounts::people;
use trunkline_tests::{TestCloud, path, refused};

use crate::api::with;

const ACCOUNTS: &str = "/admin/v1/serviceAccounts";
const BINDINGS: &str = "/admin/v1/roleBindings";
const TOKENS: &str = "/admin/v1/tokens";

#[tokio::test]
async fn an_admin_gives_a_program_access_sees_its_use_and_ends_it() {
    let cloud = TestCloud::start().await;
    let admin = cloud
        .client_with(
            "our-admin",
            "admin",
            json!({"organizationId": cloud.organization}),
        )
        .await;
    let body = json!({"organizationId": cloud.organization, "name": "terraform"});
    let account: Value = admin.post(ACCOUNTS, &body).await.unwrap();
    refused(admin.post(ACCOUNTS, &body).await, Reason::NameTaken);
    let subject = &account["subject"];
    let binding = json!({"subject": subject, "role": "editor", "folderId": cloud.folder});
    admin.post::<Value>(BINDINGS, &binding).await.unwrap();
    let token: Value = admin
        .post(TOKENS, &json!({"subject": subject}))
        .await
        .unwrap();
    let last_use = async || {
        let listed: Value = admin
            .get(&format!("{TOKENS}?organizationId={}", cloud.organization))
            .await
            .unwrap();
        assert_eq!(listed["tokens"][0]["id"], token["id"]);
        listed["tokens"][0].get("lastUsedAt").cloned()
    };
    assert_eq!(last_use().await, None);
    let program = admin.with_token(token["secret"].as_str().unwrap());
    program
        .post::<Value>(path::NETWORKS, &json!({"folderId": cloud.folder}))
        .await
        .unwrap();
    assert!(last_use().await.is_some());

    admin
        .delete::<Value>(&format!("{ACCOUNTS}/{}", account["id"].as_str().unwrap()))
        .await
        .unwrap();
    refused(program.get(path::NETWORKS).await, Reason::Unauthenticated);
    let namesake: Value = admin.post(ACCOUNTS, &body).await.unwrap();
    assert_ne!(&namesake["subject"], subject);
    let trail: Value = admin
        .get(&format!(
            "/admin/v1/audit?organizationId={}",
            cloud.organization
        ))
        .await
        .unwrap();
    for action in [
        "serviceAccount.Create",
        "token.Create",
        "serviceAccount.Delete",
    ] {
        assert!(
            trail.to_string().contains(action),
            "{action} is not in {trail}"
        );
    }
}

#[tokio::test]
async fn a_service_account_is_no_way_to_other_roles() {
    let cloud = TestCloud::start().await;
    let theirs = json!({"organizationId": cloud.as_stranger().organization});
    let stranger = cloud
        .client_with("their-admin", "admin", theirs.clone())
        .await;
    let admin = cloud
        .client_with(
            "our-admin",
            "admin",
            json!({"organizationId": cloud.organization}),
        )
        .await;
    let account: Value = admin
        .post(
            ACCOUNTS,
            &json!({"organizationId": cloud.organization, "name": "robot"}),
        )
        .await
        .unwrap();
    let subject = account["subject"].as_str().unwrap();

    for other in ["admin", "support", "tenant-a", "their-admin"] {
        refused(
            admin.post(TOKENS, &json!({"subject": other})).await,
            Reason::PermissionDenied,
        );
    }
    refused(
        stranger.post(TOKENS, &json!({"subject": subject})).await,
        Reason::PermissionDenied,
    );
    // Not even the installation's admin may grant what the organization's admin could then take.
    let beyond = [
        ("viewer", theirs),
        ("support", json!({"organizationId": cloud.organization})),
        ("viewer", json!({"installation": true})),
    ];
    for (role, scope) in beyond {
        let binding = with(scope, json!({"subject": subject, "role": role}));
        refused(
            cloud.admin.post(BINDINGS, &binding).await,
            Reason::SubjectTaken,
        );
    }
    assert_eq!(stranger.get::<Value>(ACCOUNTS).await.unwrap(), json!({}));
}

#[tokio::test]
async fn a_tenant_takes_neither_another_tenants_group_nor_a_person() {
    let cloud = TestCloud::start().await;
    let [ours, theirs] = [&cloud.organization, &cloud.as_stranger().organization]
        .map(|id| json!({"organizationId": id}));
    let admin = cloud.client_with("our-admin", "admin", ours.clone()).await;
    let stranger = cloud
        .client_with("their-admin", "admin", theirs.clone())
        .await;
    let group = json!({"group": "noc", "role": "viewer"});
    admin
        .post::<Value>(BINDINGS, &with(ours.clone(), group.clone()))
        .await
        .unwrap();
    refused(
        stranger.post(BINDINGS, &with(theirs.clone(), group)).await,
        Reason::SubjectTaken,
    );

    let db = cloud.engine().store.db();
    let id = people::find_or_create(db, "https://login.example", "one", "consultant")
        .await
        .unwrap();
    let subject = people::bearer(db, &id, Vec::new())
        .await
        .unwrap()
        .caller
        .subject;
    let person = json!({"subject": subject, "role": "viewer"});
    stranger
        .post::<Value>(BINDINGS, &with(theirs, person.clone()))
        .await
        .unwrap();
    admin
        .post::<Value>(BINDINGS, &with(ours, person))
        .await
        .unwrap();
}
