//! Tests that every list in the OpenAPI document can be read in pages.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, refused};

use super::{public_body, sample_resources::SampleResources, subnet_body};
use crate::billing::{activate, happened_at, manual_metering, meter_and_list};

/// These lists exist only because Yandex Cloud's API has them, and never have an item.
const ALWAYS_EMPTY: [&str; 3] = ["/security_groups", "/route_tables", "/addresses"];

/// The fields that a reply may have beside its list, and still be nothing but a list.
const BESIDE_A_LIST: [&str; 3] = ["nextPageToken", "truncated", "cursor"];

struct ListRoute {
    /// The path, with its parameters in braces.
    template: String,
    /// The reply's field that holds the items, if it has one.
    field: Option<String>,
    parameters: Vec<String>,
}

/// Returns each route that is called a list, or whose reply is nothing but one.
fn list_routes() -> Vec<ListRoute> {
    let document = trunkline_api::rest::document();
    let mut routes = Vec::new();
    for (template, methods) in document["paths"].as_object().unwrap() {
        let route = &methods["get"];
        let schema = &route["responses"]["200"]["content"]["application/json"]["schema"];
        let Some(reference) = schema["$ref"].as_str() else {
            continue;
        };
        let reply = document.pointer(&reference[1..]).unwrap();
        let mut fields = reply["properties"].as_object().cloned().unwrap_or_default();
        fields.retain(|name, _| !BESIDE_A_LIST.contains(&name.as_str()));
        let is_only_a_list =
            fields.len() == 1 && fields.values().all(|field| field["type"] == "array");
        let is_called_a_list = route["operationId"].as_str().unwrap().starts_with("list")
            || route["summary"].as_str().unwrap().starts_with("List");
        // Events are paged by their cursor, which `events::feed` tests.
        if !is_only_a_list && !is_called_a_list || route["operationId"] == "listEvents" {
            continue;
        }
        // Where a reply has several lists, the path ends with the name of the one that is paged.
        let field = fields
            .keys()
            .find(|name| is_only_a_list || template.ends_with(*name));
        let parameters = route["parameters"].as_array().unwrap().iter();
        routes.push(ListRoute {
            template: template.clone(),
            field: field.cloned(),
            parameters: parameters
                .map(|parameter| parameter["name"].as_str().unwrap().to_owned())
                .collect(),
        });
    }
    routes
}

/// Gives every list at least two items. Returns the text to put after each segment of a path, and
/// the query for the routes that need one.
async fn fill_every_list(
    cloud: &TestCloud,
) -> (BTreeMap<String, String>, BTreeMap<&'static str, String>) {
    cloud
        .set_quotas(json!({"publicConnectionsPerTrunk": 2}))
        .await;
    let mut samples = SampleResources::build(cloud).await;
    let trunk = &samples.trunk;
    let connection = cloud.active_connection(trunk, 101).await;
    let public = public_body(trunk, "192.0.2.0/24");
    cloud.create(path::PUBLIC, public).await.succeeds().await;
    let subnet = subnet_body(&samples.network, "10.1.0.0/24");
    cloud.create(path::SUBNETS, subnet).await.succeeds().await;
    cloud.active_instance(&[&connection]).await;
    cloud.planned_maintenance("ams-1-a", &[]).await;
    super::tickets::file_ticket(cloud).await;
    let second_trunk = cloud.active_trunk("ams-1").await;
    cloud.active_trunk("fra-1").await;
    for collection in [
        path::TRUNKS,
        path::PRIVATE,
        path::PUBLIC,
        path::INSTANCES,
        path::NETWORKS,
        path::SUBNETS,
    ] {
        let id = &samples.ids[collection.rsplit('/').next().unwrap()];
        let edit = json!({"description": "This is its second operation."});
        let operation = cloud
            .admin
            .patch(&format!("{collection}/{id}"), &edit)
            .await;
        cloud.admin.finish(operation.unwrap()).await.unwrap();
    }
    let partner = cloud
        .admin
        .request(Method::PUT, "/inventory/v1/partners/other");
    let partner = partner.json(&json!({"id": "other", "name": "Other", "joints": []}));
    partner.send::<Value>().await.unwrap();

    crate::people::offers::offer(cloud, &cloud.support, 1).await;
    crate::events::subscribe(
        cloud,
        json!({"url": "http://127.0.0.1:1", "types": ["link.down"]}),
    )
    .await;
    for name in ["one", "two"] {
        let account = json!({"organizationId": cloud.organization, "name": name});
        cloud
            .admin
            .post::<Value>("/admin/v1/serviceAccounts", &account)
            .await
            .unwrap();
        let test = format!(
            "/events/v1/subscriptions/{}:test",
            samples.ids["subscriptions"]
        );
        cloud.admin.post::<Value>(&test, &json!({})).await.unwrap();
    }

    // A role outside its subject's organization is a finding.
    let elsewhere = json!({"organizationId": cloud.as_stranger().organization});
    for role in ["viewer", "editor"] {
        cloud.token_with("tenant-a", role, elsewhere.clone()).await;
    }
    activate(cloud, trunk).await;
    happened_at(cloud, "03-31 20:00").await;
    let stop_billing = "UPDATE spans SET ended_at = '2020-03-31 23:00Z'";
    cloud.pause_agent().await;
    cloud.database.execute(stop_billing).await;
    meter_and_list(cloud, &cloud.folder, "2020-03").await;
    for segment in ["usage", "statements"] {
        samples.ids.insert(segment.to_owned(), "2020-03".to_owned());
    }
    let second_statement = format!(
        "INSERT INTO egress_days VALUES ('{}', '2020-03-01Z', 'folder', 'connection', 'trunk', 'egress.private', 1)",
        cloud.as_stranger().organization
    );
    cloud.database.execute(&second_statement).await;
    // The last statement breaks an invariant for each counter.
    let rare_rows = "
        INSERT INTO drift (cluster_id, device, commands)
        VALUES ('ams-1-a', 'ams-edge-1', 'undo'), ('ams-1-a', 'ams-access-1', 'undo');
        INSERT INTO comparisons (cluster_id, version, total, differences, push_error)
        SELECT id, 1, 0, '[]', '' FROM clusters;
        INSERT INTO link_periods (resource_id, organization_id, folder_id, cause, links, started_at, ended_at)
        SELECT id, 'none', 'none', 'UNKNOWN', '{}', now() - hours * interval '1 hour', now() - hours * interval '59 minutes'
        FROM resources, generate_series(1, 2) hours;
        UPDATE usage SET used = used + 1;";
    cloud.database.execute(rare_rows).await;

    let trunks = format!(
        "trunkConnectionIds={}&trunkConnectionIds={}",
        trunk.id, second_trunk.id
    );
    let connections = format!(
        "privateConnectionIds={}&privateConnectionIds={}",
        samples.connection.id, connection.id
    );
    let queries = [
        ("/admin/v1/search", "q=ams-access-1".to_owned()),
        ("/cic/v1/trunkConnections:batchGet", trunks),
        ("/cic/v1/privateConnections:batchGet", connections),
    ];
    (samples.ids, queries.into())
}

/// Replaces each parameter of a path with the text for the segment before it.
fn fill_in(template: &str, ids: &BTreeMap<String, String>) -> String {
    let mut segments: Vec<&str> = template.split('/').collect();
    for index in 1..segments.len() {
        if segments[index].starts_with('{') {
            segments[index] = &ids[segments[index - 1]];
        }
    }
    segments.join("/")
}

#[tokio::test]
async fn every_list_takes_a_page_size_and_keeps_to_it() {
    let mut builder = manual_metering();
    let second_service = json!({"type": "CLOUD_SERVICE_ML", "prefixes": ["198.51.100.192/26"]});
    builder.inventory["services"]
        .as_array_mut()
        .unwrap()
        .push(second_service);
    let second_joint = json!({"device": "fra-access-1", "port": "port24"});
    builder.inventory["partners"][0]["joints"]
        .as_array_mut()
        .unwrap()
        .push(second_joint);
    let mut cloud = builder.start().await;
    cloud.expect_violations = true;
    let (ids, queries) = fill_every_list(&cloud).await;
    let routes = list_routes();
    assert!(routes.len() > 40, "only {} lists were found", routes.len());

    for ListRoute {
        template,
        field,
        parameters,
    } in routes
    {
        for name in ["pageSize", "pageToken"] {
            assert!(
                parameters.iter().any(|taken| taken == name),
                "{template} takes no {name}"
            );
        }
        let query = queries.get(&*template).map_or("", String::as_str);
        let target = format!("{}?{query}", fill_in(&template, &ids));
        let read = async |size: usize, token: &str| {
            let request = cloud.admin.request(Method::GET, &target);
            request
                .query("pageSize", size)
                .query("pageToken", token)
                .send::<Value>()
                .await
        };
        read(10, "")
            .await
            .unwrap_or_else(|error| panic!("{template}: {error}"));
        if ALWAYS_EMPTY.iter().any(|end| template.ends_with(end)) {
            continue;
        }
        refused(read(1001, "").await, Reason::OutOfRange);

        let field = field.unwrap_or_else(|| panic!("which list of {template} is paged?"));
        let items_of = |page: &Value| page[&field].as_array().cloned().unwrap_or_default();
        let whole = items_of(&read(1000, "").await.unwrap());
        assert!(
            whole.len() > 1,
            "Give {template} two items in `fill_every_list`."
        );
        let size = whole.len().div_ceil(3);
        let mut paged = Vec::new();
        let mut token = String::new();
        while paged.len() <= whole.len() {
            let page = read(size, &token).await.unwrap();
            assert!(items_of(&page).len() <= size, "{template} ignores pageSize");
            paged.extend(items_of(&page));
            let Some(next) = page["nextPageToken"].as_str() else {
                break;
            };
            token = next.to_owned();
        }
        assert_eq!(paged, whole, "{template}");
    }
}

#[tokio::test]
async fn a_list_that_came_whole_still_does_without_a_page_size() {
    let cloud = TestCloud::builder().ports(1024).start().await;
    let reply: Value = cloud
        .netinfra
        .get("/inventory/v1/devices/ams-access-1/ports")
        .await
        .unwrap();
    assert_eq!(reply["ports"].as_array().unwrap().len(), 1025);
    assert_eq!(reply.get("nextPageToken"), None);
}
