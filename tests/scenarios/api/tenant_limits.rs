//! Checks the limits of a tenant's reach that depend on what a request names, and not on its route.

use serde_json::json;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, connection_body, instance_body, path, refused};

use super::{public_body, raw, sample_resources::SampleResources, subnet_body, with};

#[tokio::test]
async fn another_tenants_id_in_a_body_reads_like_one_that_does_not_exist() {
    let cloud = TestCloud::start().await;
    let theirs = SampleResources::build(&cloud).await;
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
        let (status, real_reply) = raw(&cloud, token, method, &target, body.to_string()).await;
        let (_, invented_reply) =
            raw(&cloud, token, method, &target, invented(&body.to_string())).await;
        assert_eq!(
            (status, invented(&real_reply)),
            (404, invented_reply),
            "{method} {target}"
        );
    }
    // Staff can see both organizations, but still cannot join their resources.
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
