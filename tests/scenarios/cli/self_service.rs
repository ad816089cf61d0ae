//! Tests the commands for service accounts, offers, events and offboarding.

use trunkline_tests::{Receiver, TestCloud};

use super::users;

#[tokio::test(flavor = "multi_thread")]
async fn a_customer_is_served_and_offboarded_with_commands() {
    let cloud = TestCloud::start().await;
    let [tenant, admin] = users(&cloud);
    let receiver = Receiver::start(204).await;
    let id_of = |made: serde_json::Value| made["id"].as_str().unwrap().to_owned();
    let subscribe = format!(
        "subscription create --folder default --type offer.*,link.down --webhook {}",
        receiver.url
    );
    let subscription = id_of(tenant.json(&subscribe).await);
    let offer = id_of(admin.json("offer create --partner carrier --pop ams-1 --capacity 2G --organization tenant-a --expires-in 3d").await);
    receiver.event("offer.made").await;
    let as_tenant = format!(
        "offer list => carrier tenant-a ams-1 2G PENDING
         offer accept {offer} --name office => status: ACTIVE
         network create --name prod --external-id vpc-7 => externalId: vpc-7
         event list --wait 1s => offer.made {offer}
         event list --after now => For what follows, add --after e
         subscription list => link.down,offer.*
         subscription deliveries {subscription} => offer.made"
    );
    tenant.script(&as_tenant).await;
    let as_admin = "partner joints carrier => ams-1 ams-access-1 joint1 10000 2000 0 8000
        service-account create --organization tenant-a --name robot => @service
        role grant --group noc --role viewer --organization tenant-a => group: noc
        role grant --subject sales --role partner --partner carrier => partnerId: carrier
        organization offboard tenant-a --dry-run => office";
    admin.script(as_admin).await;

    let (code, plan, complaint) = admin.run("organization offboard tenant-a", "").await;
    assert!(
        code == 1 && plan.contains("office") && complaint.contains("add --yes"),
        "{plan}{complaint}"
    );
    admin
        .succeeds("organization offboard tenant-a --yes", "")
        .await;
    assert_eq!(admin.names("organization list").await, ["tenant-b"]);
}
