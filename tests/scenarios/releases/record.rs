//! Writes this version's fixtures: an installation in the middle of its work, and what the release
//! promises.

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{Cloud, Order, TestCloud, connection_body, copy_files, in_repository, path};
use trunkline_workflows::{catalog, engine::Plan, jobs::billing};

use super::{current, names};
use crate::{
    events::{SUBSCRIPTIONS, subscribe},
    faults::{
        example::Example,
        trap::{Trap, forward},
    },
    people::offers::offer,
};

const SERVICE_ACCOUNTS: &str = "/admin/v1/serviceAccounts";

#[tokio::test]
#[ignore = "it writes into the repository; `make release-fixtures` runs it"]
async fn record_this_release() {
    let folder = current();
    assert!(
        !folder.exists(),
        "A release's fixtures are never changed. Raise the version in Cargo.toml first."
    );
    let builder = TestCloud::builder()
        .with(|builder| builder.settings.jobs.billing_interval = Duration::from_secs(3600));
    let (cloud, trap) = Trap::start(builder).await;
    add_other_data(&cloud).await;
    add_business_data(&cloud).await;

    let registry = catalog::registry();
    let mut plans: Vec<_> = registry.plans().collect();
    // The example for `trunk.rewire` comes last, because it widens the inventory and the other
    // examples expect one cluster in Amsterdam.
    plans.sort_by_key(|plan| plan.name == "trunk.rewire");
    let mut examples = Vec::new();
    for plan in plans {
        let tenant = new_tenant(&cloud, &plan.name.replace(['.', '_'], "-")).await;
        let mut example = Example::prepare(&tenant, plan.name).await;
        let done = order(plan, &example, &tenant).await;
        done.succeeds().await;
        example.reverse(&tenant, &done).await;
        examples.push((plan, tenant, example));
    }
    bill(&cloud).await;

    cloud.pause_agent().await;
    let mut outcomes = BTreeMap::new();
    let mut turns: Vec<_> = examples.iter().enumerate().collect();
    // The operations that stay unstarted come last, because a blocked step stops every workflow
    // that has that step.
    turns.sort_by_key(|(turn, (plan, ..))| stays_unstarted(plan, *turn));
    for (turn, (plan, tenant, example)) in turns {
        let (order, outcome) = leave_unfinished(&trap, plan, turn, async || {
            order(plan, example, tenant).await
        })
        .await;
        outcomes.insert(order.id, outcome);
    }
    write(&cloud, &folder, outcomes).await;
}

async fn order(plan: &Plan, example: &Example, tenant: &Cloud) -> Order {
    if plan.name != "maintenance.change" {
        return example.order(tenant).await;
    }
    // The other examples have both paths of a routing instance on the cluster that is drained.
    let maintenance = example.subject.as_ref().unwrap();
    let body = json!({"acceptOutage": true});
    tenant.post_staff_verb(maintenance, "drain", body).await
}

/// Places an order and leaves it unfinished. Depending on `turn`, it stops before its first step,
/// while it waits for a deploy, or while it rolls back. Also returns how the operation must end.
async fn leave_unfinished(
    trap: &Trap,
    plan: &Plan,
    turn: usize,
    order: impl AsyncFnOnce() -> Order,
) -> (Order, &'static str) {
    if stays_unstarted(plan, turn) {
        trap.block(forward(&plan.forward[0].name));
        let order = order().await;
        order.reaches(&plan.forward[0].name).await;
        return (order, "SUCCEEDED");
    }
    let order = order().await;
    order.reaches("await_deploy").await;
    if turn % 3 == 1 || plan.rollback_from("await_deploy").is_none() {
        return (order, "SUCCEEDED");
    }
    order.cancel().await;
    order.reaches("await_rollback").await;
    (order, "CANCELLED")
}

fn stays_unstarted(plan: &Plan, turn: usize) -> bool {
    turn.is_multiple_of(3) || plan.forward.iter().all(|step| step.name != "await_deploy")
}

/// Stores the kinds of data that the workflows' examples leave out.
async fn add_other_data(cloud: &TestCloud) {
    let keyed = cloud.keyed_connection("released-key").await;
    let ipv6 = json!({"peeringSubnet": "2001:db8::/126", "cloudIp": "2001:db8::1", "peerIp": "2001:db8::2"});
    let about =
        json!({"description": "Zürich, \"B\"", "labels": {"team": "net"}, "ipv6Peering": ipv6});
    cloud.update(&keyed, about).await.succeeds().await;
    let options = json!({"mtu": 1500, "bandwidthLimitMbps": 100, "bgpOptions": {"standby": true, "prefixLimit": 321}});
    cloud.update(&keyed, options).await.succeeds().await;

    let trunk = cloud.active_trunk("fra-1").await;
    let records = json!({"records": {"crossConnectId": "XC-7", "contacts": ["noc@example.com"]}});
    cloud.update(&trunk, records).await.succeeds().await;
    let request = cloud
        .tenant
        .request(Method::POST, path::PRIVATE)
        .idempotency_key("released");
    let operation = request
        .json(&connection_body(&trunk, 100))
        .send()
        .await
        .unwrap();
    Order::new(&cloud.tenant, path::PRIVATE, &operation)
        .succeeds()
        .await;
    cloud
        .set_faults("fra-edge-1", json!({"rejectContaining": "4200100666"}))
        .await;
    cloud
        .order_connection(&trunk, 666)
        .await
        .fails_with(Reason::DeviceRejected)
        .await;
    cloud.set_faults("fra-edge-1", json!({})).await;
    cloud
        .post_staff_verb(&trunk, "relocate", json!({}))
        .await
        .succeeds()
        .await;

    let spec =
        json!({"name": "asked", "pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS"});
    let ticket = cloud
        .create(path::TICKETS, json!({"spec": spec}))
        .await
        .succeeds()
        .await;
    // A ticket's status is worked out when it is read, so this ticket's expiry is moved far into
    // the future.
    for [table, column, id] in [
        ["resources", "spec", "id"],
        ["operations", "state", "resource_id"],
    ] {
        let later = format!(
            r#"regexp_replace({column}::text, '"expires_at": "\d+', '"expires_at": "2400')::jsonb"#
        );
        cloud
            .database
            .execute(&format!(
                "UPDATE {table} SET {column} = {later} WHERE {id} = '{}'",
                ticket.id
            ))
            .await;
    }
    let activate = format!("/monapp/v1/trunkConnections/{}:activate", trunk.id);
    cloud
        .admin
        .post::<Value>(&activate, &json!({"reason": "AGE"}))
        .await
        .unwrap();
}

/// Stores a service account, an offer and a subscription.
async fn add_business_data(cloud: &TestCloud) {
    let account = json!({"organizationId": cloud.organization, "name": "pipeline"});
    let created = cloud.admin.post::<Value>(SERVICE_ACCOUNTS, &account);
    created.await.unwrap();
    // A pending offer would expire, and its reply would change.
    let decline = format!("{}:decline", offer(cloud, &cloud.support, 1).await);
    cloud
        .admin
        .post::<Value>(&decline, &json!({}))
        .await
        .unwrap();
    subscribe(
        cloud,
        json!({"url": "http://127.0.0.1:1", "types": ["offer.made"]}),
    )
    .await;
}

/// Meters two hours of usage, and stores a price list and a contract.
async fn bill(cloud: &TestCloud) {
    let earlier = "UPDATE activations SET activated_at = activated_at - interval '2h';
        UPDATE spans SET metered_until = metered_until - interval '2h'";
    cloud.database.execute(earlier).await;
    billing::meter(&cloud.engine().store).await.unwrap();
    let prices = fs::read(in_repository("docs/example-prices.yaml")).unwrap();
    cloud
        .admin
        .request(Method::PUT, "/billing/v1/prices/2026-01")
        .bytes(prices)
        .send::<Value>()
        .await
        .unwrap();
    let contract = cloud.admin.request(Method::PUT, contract_path(cloud));
    let terms = "{per_month: {port.10GBASE-LR: 200}, minimum_term_months: 12, billed_to: carrier}";
    contract.bytes(terms).send::<Value>().await.unwrap();
}

fn contract_path(cloud: &TestCloud) -> String {
    format!(
        "/billing/v1/organizations/{}/prices/2400-01",
        cloud.organization
    )
}

/// Creates a new organization with one folder, for which the admin places the orders.
async fn new_tenant(cloud: &Cloud, name: &str) -> Cloud {
    let create = async |path, body: Value| {
        cloud.admin.post::<Value>(path, &body).await.unwrap()["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let organization = create("/admin/v1/organizations", json!({"name": name})).await;
    let folder = create(
        "/admin/v1/folders",
        json!({"organizationId": organization, "name": "default"}),
    )
    .await;
    Cloud {
        tenant: cloud.admin.clone(),
        organization,
        folder,
        ..cloud.clone()
    }
}

async fn write(cloud: &TestCloud, folder: &Path, outcomes: BTreeMap<String, &str>) {
    let mut replies = BTreeMap::new();
    let finished = cloud
        .database
        .select("SELECT '/operations/' || id FROM operations WHERE next_step IS NULL")
        .await;
    let lists = [
        path::TRUNKS,
        path::TICKETS,
        path::PRIVATE,
        path::PUBLIC,
        path::INSTANCES,
        path::NETWORKS,
    ];
    let others = [
        path::SUBNETS,
        path::MAINTENANCES,
        "/inventory/v1/document",
        "/billing/v1/prices/2026-01",
        &contract_path(cloud),
        &format!("{SERVICE_ACCOUNTS}?organizationId={}", cloud.organization),
        "/cic/v1/trunkOffers",
        &format!("{SUBSCRIPTIONS}?folderId={}", cloud.folder),
    ];
    for path in lists
        .into_iter()
        .chain(others)
        .map(str::to_owned)
        .chain(finished)
    {
        let reply: Value = cloud.admin.get(&path).await.unwrap();
        replies.insert(path, reply);
    }
    // Only the newest psql knows the `\restrict` commands, so they are left out, as are comments.
    let dump = cloud
        .database
        .dump(&["--no-owner", "--no-privileges", "--no-comments"])
        .await;
    let is_portable = |line: &&str| {
        !["\\restrict", "\\unrestrict", "--"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let lines = |lines: Vec<&str>| lines.join("\n") + "\n";

    copy_files(&cloud.sim_dir(), &folder.join("devices"));
    fs::create_dir(folder.join("files")).unwrap();
    for name in [
        "example-config.yaml",
        "example-inventory.yaml",
        "example-prices.yaml",
    ] {
        fs::copy(
            in_repository("docs").join(name),
            folder.join("files").join(name),
        )
        .unwrap();
    }
    for (name, text) in [
        (
            "database.sql",
            lines(
                dump.lines()
                    .filter(is_portable)
                    .filter(|line| !line.is_empty())
                    .collect(),
            ),
        ),
        ("secret-key", cloud.database.secret_key.clone()),
        ("accounts.json", json!(cloud.accounts).to_string()),
        ("replies.json", json!(replies).to_string()),
        ("outcomes.json", format!("{:#}\n", json!(outcomes))),
        ("openapi.json", trunkline_api::rest::document().to_string()),
        (
            "names.txt",
            lines(names::promised().iter().map(String::as_str).collect()),
        ),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
}
