//! Tests organizations, folders, tokens, role bindings and the audit trail.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, refused};
use trunkline_wire::admin::{AuditEntryList, RoleBindingList, TokenList};

use super::{new_folder, with};

const BINDINGS: &str = "/admin/v1/roleBindings";

#[tokio::test]
async fn a_new_tenant_is_set_up_and_removed_by_api() {
    let cloud = TestCloud::start().await;
    let organization: Value = cloud
        .admin
        .post("/admin/v1/organizations", &json!({"name": "new-corp"}))
        .await
        .unwrap();
    refused(
        cloud
            .admin
            .post("/admin/v1/organizations", &json!({"name": "new-corp"}))
            .await,
        Reason::NameTaken,
    );
    let owner = cloud.admin.with_token(
        &cloud
            .token_with(
                "owner",
                "admin",
                json!({"organizationId": organization["id"]}),
            )
            .await,
    );
    let folder: Value = owner
        .post(
            "/admin/v1/folders",
            &json!({"organizationId": organization["id"], "name": "main"}),
        )
        .await
        .unwrap();
    let network = owner
        .finish(
            owner
                .post(path::NETWORKS, &json!({"folderId": folder["id"]}))
                .await
                .unwrap(),
        )
        .await
        .unwrap();
    assert_eq!(
        owner.get::<Value>("/admin/v1/organizations").await.unwrap(),
        json!({"organizations": [organization]})
    );
    assert_eq!(
        owner.get::<Value>("/admin/v1/folders").await.unwrap(),
        json!({"folders": [folder]})
    );

    let [organization, folder] = [("organizations", organization), ("folders", folder)]
        .map(|(kind, created)| format!("/admin/v1/{kind}/{}", created["id"].as_str().unwrap()));
    assert_eq!(
        owner
            .patch::<Value>(&folder, &json!({"name": "renamed"}))
            .await
            .unwrap()["name"],
        "renamed"
    );
    assert!(
        refused(owner.delete(&folder).await, Reason::ResourceInUse)
            .message
            .contains(network.resource_id())
    );
    refused(
        cloud.admin.delete(&organization).await,
        Reason::ResourceInUse,
    );
    owner
        .finish(
            owner
                .delete(&format!("{}/{}", path::NETWORKS, network.resource_id()))
                .await
                .unwrap(),
        )
        .await
        .unwrap();
    owner.delete::<Value>(&folder).await.unwrap();
    cloud.admin.delete::<Value>(&organization).await.unwrap();
    refused(owner.get("/admin/v1/me").await, Reason::Unauthenticated);
}

#[tokio::test]
async fn a_token_ends_when_it_expires_or_is_revoked() {
    let cloud = TestCloud::start().await;
    let create = async |body| {
        cloud
            .admin
            .post::<Value>(
                "/admin/v1/tokens",
                &with(json!({"subject": "tenant-a"}), body),
            )
            .await
    };
    refused(
        create(json!({"expiresAt": "2001-01-01T00:00:00Z"})).await,
        Reason::InvalidValue,
    );
    let expiring = create(json!({"expiresAt": "2099-01-01T01:00:00+01:00"}))
        .await
        .unwrap();
    let revoked = create(json!({})).await.unwrap();
    assert_eq!(expiring["expiresAt"], "2099-01-01T00:00:00Z");
    let bearers = [&expiring, &revoked]
        .map(|token| cloud.admin.with_token(token["secret"].as_str().unwrap()));
    for bearer in &bearers {
        assert_eq!(
            bearer
                .list::<TokenList>("/admin/v1/tokens")
                .await
                .unwrap()
                .len(),
            3
        );
    }

    cloud
        .database
        .execute("UPDATE tokens SET expires_at = now() WHERE expires_at IS NOT NULL")
        .await;
    cloud
        .tenant
        .post::<Value>(
            &format!(
                "/admin/v1/tokens/{}:revoke",
                revoked["id"].as_str().unwrap()
            ),
            &json!({}),
        )
        .await
        .unwrap();
    for bearer in &bearers {
        refused(bearer.get(path::NETWORKS).await, Reason::Unauthenticated);
    }
}

#[tokio::test]
async fn an_admin_cannot_raise_itself_or_lock_everyone_out() {
    let cloud = TestCloud::start().await;
    let own_organization = json!({"organizationId": cloud.organization});
    let owner = cloud.admin.with_token(
        &cloud
            .token_with("owner", "admin", own_organization.clone())
            .await,
    );
    let grant = async |role: &str, scope: &Value| {
        owner
            .post(
                BINDINGS,
                &with(scope.clone(), json!({"subject": "owner", "role": role})),
            )
            .await
    };
    grant("secretViewer", &own_organization).await.unwrap();
    refused(
        grant("support", &own_organization).await,
        Reason::PermissionDenied,
    );
    refused(
        grant("admin", &json!({"installation": true})).await,
        Reason::PermissionDenied,
    );
    refused(
        grant("viewer", &json!({"folderId": cloud.as_stranger().folder})).await,
        Reason::NotFound,
    );
    refused(
        grant("netinfra", &own_organization).await,
        Reason::InvalidValue,
    );
    refused(grant("viewer", &json!({})).await, Reason::FieldRequired);

    let token = &cloud
        .admin
        .list::<TokenList>("/admin/v1/tokens?subject=admin")
        .await
        .unwrap()[0];
    refused(
        cloud
            .admin
            .post(&format!("/admin/v1/tokens/{}:revoke", token.id), &json!({}))
            .await,
        Reason::LastAdmin,
    );
    let binding = &cloud
        .admin
        .list::<RoleBindingList>(&format!("{BINDINGS}?subject=admin"))
        .await
        .unwrap()[0];
    refused(
        cloud
            .admin
            .delete(&format!("{BINDINGS}/{}", binding.id))
            .await,
        Reason::LastAdmin,
    );
}

#[tokio::test]
async fn a_role_reaches_no_further_than_its_scope() {
    let cloud = TestCloud::start().await;
    let agent = cloud.admin.with_token(
        &cloud
            .token_with("fra-agent", "agent", json!({"clusterId": "fra-1-a"}))
            .await,
    );
    assert_eq!(
        agent.agent_clusters().await.unwrap(),
        ["fra-1-a".parse().unwrap()]
    );
    refused(
        agent
            .get("/agent/v1/clusters/ams-1-a/pointers?timeout=0s")
            .await,
        Reason::PermissionDenied,
    );

    // An editor of one folder may not order a connection on another folder's trunk, even if it can
    // see that trunk.
    let trunk = cloud.active_trunk("ams-1").await;
    let folder = new_folder(&cloud, "team").await;
    let member = cloud.admin.with_token(
        &cloud
            .token_with("member", "editor", json!({"folderId": folder}))
            .await,
    );
    let body = with(
        trunkline_tests::connection_body(&trunk, 100),
        json!({"folderId": folder}),
    );
    refused(member.post(path::PRIVATE, &body).await, Reason::NotFound);
    cloud
        .token_with(
            "member",
            "viewer",
            json!({"organizationId": cloud.organization}),
        )
        .await;
    refused(
        member.post(path::PRIVATE, &body).await,
        Reason::PermissionDenied,
    );
    cloud
        .token_with("member", "editor", json!({"folderId": cloud.folder}))
        .await;
    member
        .finish(member.post(path::PRIVATE, &body).await.unwrap())
        .await
        .unwrap();
}

#[tokio::test]
async fn the_audit_trail_tells_who_changed_what_and_cannot_be_rewritten() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud
        .update(&trunk, json!({"capacity": "CAPACITY_2_GBPS"}))
        .await
        .succeeds()
        .await;
    cloud.set_quotas(json!({"trunks": 5})).await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let deletion = cloud.delete(&trunk).await;
    deletion.cancel().await;
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    deletion.fails_with(Reason::Cancelled).await;
    cloud
        .netinfra
        .post::<Value>("/inventory/v1/pointOfPresences/fra-1:close", &json!({}))
        .await
        .unwrap();

    let entries = cloud
        .admin
        .list::<AuditEntryList>("/admin/v1/audit")
        .await
        .unwrap();
    let newest = |action: &str| {
        entries
            .iter()
            .find(|entry| entry.action == action)
            .unwrap_or_else(|| panic!("no {action}"))
    };
    for (action, subject, field, before, after) in [
        (
            "trunk.Create",
            "support",
            "capacity",
            Value::Null,
            json!("CAPACITY_1_GBPS"),
        ),
        (
            "trunk.Update",
            "support",
            "capacity",
            json!("CAPACITY_1_GBPS"),
            json!("CAPACITY_2_GBPS"),
        ),
        (
            "quotas.Update",
            "support",
            "trunks",
            json!("10"),
            json!("5"),
        ),
        (
            "cluster.Pause",
            "netinfra",
            "paused",
            json!(false),
            json!(true),
        ),
        (
            "inventory.Update",
            "netinfra",
            "points_of_presence[fra-1].closed",
            Value::Null,
            json!(true),
        ),
    ] {
        let entry = newest(action);
        let states = [&entry.before, &entry.after]
            .map(|state| state.clone().unwrap_or_default()[field].clone());
        assert_eq!(
            (&*entry.subject, states, entry.time.is_some()),
            (subject, [before, after], true),
            "{action}"
        );
    }
    assert_eq!(
        (
            &*newest("operation.Cancel").subject,
            &*newest("trunk.Delete").error
        ),
        ("support", "support cancelled this operation.")
    );

    let owner = cloud.admin.with_token(
        &cloud
            .token_with(
                "owner",
                "admin",
                json!({"organizationId": cloud.organization}),
            )
            .await,
    );
    let own_entries = owner
        .list::<AuditEntryList>(&format!(
            "/admin/v1/audit?organizationId={}",
            cloud.organization
        ))
        .await
        .unwrap();
    assert!(
        own_entries[0].action == "roleBinding.Create"
            && own_entries
                .iter()
                .all(|entry| entry.organization_id == cloud.organization)
    );
    for statement in [
        "UPDATE audit_trail SET subject = 'x'",
        "DELETE FROM audit_trail",
        "TRUNCATE audit_trail",
    ] {
        assert!(
            cloud
                .database
                .try_execute(statement)
                .await
                .unwrap_err()
                .to_string()
                .contains("append-only")
        );
    }
}
