//! Tests the dashboard's sessions, its protection against forged requests, and who sees what.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_tests::{TestCloud, connection_body, path};

use super::{MARKUP, Page, Visitor};

const KEY: &str = "distinctive-key";

#[tokio::test]
async fn a_session_is_a_guarded_cookie_that_ends_with_its_token() {
    let cloud = TestCloud::start().await;
    let token = cloud
        .token_with("reader", "viewer", json!({"folderId": cloud.folder}))
        .await;
    let anonymous = Visitor::anonymous(&cloud);
    assert_eq!(
        anonymous.get("/ui/operations?q=a").await.location,
        "/ui/sign-in?next=%2Fui%2Foperations%3Fq%3Da"
    );
    for (next, wanted) in [
        ("/ui/audit?a=b", "/ui/audit?a=b"),
        ("//other.example/ui", "/ui"),
        ("/uix", "/ui"),
        ("/ui/\n", "/ui"),
    ] {
        let reply = anonymous
            .posting("/ui/sign-in", &[("token", &token), ("next", next)])
            .send()
            .await
            .unwrap();
        let header = |name| reply.headers()[name].to_str().unwrap();
        assert_eq!(header("Location"), wanted);
        assert!(header("Set-Cookie").ends_with("HttpOnly; SameSite=Lax; Path=/ui; Max-Age=43200"));
        assert!(
            header("Content-Security-Policy")
                .starts_with("default-src 'none'; script-src 'self'; style-src 'self';")
        );
    }

    let signed_out = Visitor::new(&cloud, &token).await;
    assert_eq!(signed_out.get(path::TRUNKS).await.status, 401);
    assert!(
        !cloud
            .database
            .dump(&[])
            .await
            .contains(signed_out.cookie.split('=').nth(1).unwrap())
    );
    assert_eq!(signed_out.post("/ui/sign-out", &[]).await.status, 303);
    assert_eq!(signed_out.get("/ui").await.status, 303);

    let expired = Visitor::new(&cloud, &token).await;
    cloud
        .database
        .execute("UPDATE sessions SET expires_at = now()")
        .await;
    assert_eq!(expired.get("/ui").await.status, 303);

    let revoked = Visitor::new(&cloud, &token).await;
    let mut stream = revoked
        .request("GET", "/ui")
        .header("Accept", "text/event-stream")
        .send()
        .await
        .unwrap();
    assert!(
        stream
            .chunk()
            .await
            .unwrap()
            .unwrap()
            .starts_with(b"event: content")
    );
    let tokens: Value = cloud
        .admin
        .get("/admin/v1/tokens?subject=reader")
        .await
        .unwrap();
    let id = tokens["tokens"][0]["id"].as_str().unwrap();
    cloud
        .admin
        .post::<Value>(&format!("/admin/v1/tokens/{id}:revoke"), &json!({}))
        .await
        .unwrap();
    assert!(
        stream
            .text()
            .await
            .unwrap()
            .ends_with("event: signed-out\ndata: \"\"\n\n")
    );
    assert_eq!(revoked.get("/ui").await.status, 303);
}

#[tokio::test]
async fn a_form_from_elsewhere_changes_nothing() {
    let cloud = TestCloud::start().await;
    let token = &cloud.accounts.tokens.netinfra;
    let visitor = Visitor::new(&cloud, token).await;
    let other = Visitor::new(&cloud, token).await;
    let pause =
        |csrf: &str| visitor.posting("/ui/clusters/ams-1-a", &[("verb", "pause"), ("csrf", csrf)]);
    for forged in [
        pause(""),
        pause(&other.csrf),
        pause(&visitor.csrf).header("Sec-Fetch-Site", "same-site"),
        pause(&visitor.csrf).header("Origin", "http://other.example"),
        visitor
            .posting("/ui/sign-in", &[("token", token)])
            .header("Sec-Fetch-Site", "cross-site"),
    ] {
        assert_eq!(forged.send().await.unwrap().status(), 403);
    }
    assert_eq!(
        visitor
            .get(&format!(
                "/ui/clusters/ams-1-a?verb=pause&csrf={}",
                visitor.csrf
            ))
            .await
            .status,
        200
    );
    assert!(!cloud.cluster("ams-1-a").await.paused);
    assert_eq!(
        pause(&visitor.csrf)
            .header("Origin", &cloud.server.url)
            .send()
            .await
            .unwrap()
            .status(),
        303
    );
    assert!(cloud.cluster("ams-1-a").await.paused);
}

#[tokio::test]
async fn every_link_leads_somewhere_and_a_tenant_sees_only_its_own() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let mut body = connection_body(&trunk, 100);
    body["name"] = "unshared".into();
    body["description"] = MARKUP.into();
    body["ipv4Peering"]["peerBgpMd5Key"] = KEY.into();
    let order = cloud.create(path::PRIVATE, body).await;
    let connection = order.succeeds().await;
    let instance = cloud.active_instance(&[&connection]).await;
    let theirs = cloud.as_stranger().active_private_connection().await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let unfinished = cloud.order_connection(&trunk, 101).await;
    unfinished.reaches("await_deploy").await;

    let admin = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    let admins_pages = crawl(&admin).await;
    let stranger = Visitor::new(&cloud, &cloud.accounts.tenants[1].token).await;
    let strangers_pages = crawl(&stranger).await;
    assert!(strangers_pages.contains_key(&format!("/ui/resources/{}", theirs.id)));
    let staff_form = "/ui/forms/maintenance";
    assert!(admin.get(staff_form).await.html.contains("fra-1-a"));
    let refusal = stranger.get(staff_form).await;
    assert!(refusal.status == 403 && !refusal.html.contains("fra-1-a"));
    let secrets = [
        &trunk.id,
        &connection.id,
        &instance.id,
        &order.id,
        &unfinished.id,
        &cloud.folder,
        "unshared",
        "tenant-a",
    ];
    for secret in secrets {
        assert!(
            admins_pages.values().any(|page| page.html.contains(secret)),
            "{secret} is on no page"
        );
        assert!(
            strangers_pages
                .values()
                .all(|page| !page.html.contains(secret)),
            "{secret} shows"
        );
    }
    for (address, page) in &admins_pages {
        // This admin may see secrets, but only the page with the config for the tenant's router has
        // a use for the key.
        let for_pasting = *address == format!("/ui/resources/{}/config", connection.id);
        assert!(
            page.html.contains(KEY) == for_pasting && !page.html.contains("<img src=x"),
            "{address}"
        );
        // The other tenant learns nothing from the page, even when given its address.
        let page = stranger.get(address).await;
        let hidden = secrets
            .iter()
            .filter(|secret| !address.contains(*secret))
            .all(|secret| !page.html.contains(secret));
        assert!(
            hidden && [200, 403, 404].contains(&page.status),
            "{address}: {page:?}"
        );
        let is_for_staff = ["/ui/clusters", "/ui/workers", "/ui/audit"]
            .iter()
            .any(|section| address.starts_with(section));
        assert!(!is_for_staff || page.status != 200, "{address}");
    }

    let cancel = [("verb", "cancel"), ("id", &unfinished.id)];
    stranger
        .post("/ui/operations", &cancel)
        .await
        .says(&["Began to cancel 0 of 1", "There is no operation"]);
    assert_eq!(
        stranger
            .post(&format!("/ui/forms/delete?id={}", instance.id), &[])
            .await
            .status,
        404
    );
    assert_eq!(
        stranger
            .post("/ui/clusters/ams-1-a", &[("verb", "resume")])
            .await
            .status,
        403
    );

    let viewer = Visitor::new(
        &cloud,
        &cloud
            .token_with("reader", "viewer", json!({"folderId": cloud.folder}))
            .await,
    )
    .await;
    let pages = crawl(&viewer).await;
    assert!(pages.iter().all(
        |(address, page)| !address.contains("/forms/") && !page.html.contains("name=\"verb\"")
    ));
    assert!(pages.values().all(|page| !page.html.contains(KEY)));
    assert!(
        !pages[&format!("/ui/operations/{}", order.id)]
            .html
            .contains("Device commands")
    );
    viewer
        .post("/ui/operations", &cancel)
        .await
        .says(&["Began to cancel 0 of 1", "It takes the editor role"]);
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    unfinished.succeeds().await;
}

/// Follows all links from the home page, and returns every page by its address. Each page must
/// answer with 200.
pub async fn crawl(visitor: &Visitor) -> BTreeMap<String, Page> {
    let mut pages = BTreeMap::new();
    let mut queue = vec!["/ui".to_owned()];
    while let Some(address) = queue.pop() {
        if pages.contains_key(&address) {
            continue;
        }
        let page = visitor.get(&address).await;
        assert_eq!(page.status, 200, "{address}: {}", page.html);
        // Filters can be combined without end, so the filter links on a filtered page are not
        // followed.
        let resolve = |link: String| {
            if link.starts_with('?') && !address.contains('?') {
                format!("{address}{link}")
            } else {
                link
            }
        };
        queue.extend(
            page.links()
                .map(resolve)
                .filter(|link| link.starts_with("/ui")),
        );
        pages.insert(address, page);
    }
    pages
}
