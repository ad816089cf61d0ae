//! Tests the flags that narrow a list, and the terms of the API's `filter` behind them.

use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, refused};

use super::{PEERING, TRUNK, users};

#[tokio::test]
async fn lists_are_narrowed_by_pop_trunk_and_label() {
    let cloud = TestCloud::start().await;
    let [tenant, admin] = users(&cloud);
    let in_frankfurt = TRUNK.replace("ams-1", "fra-1");
    let connection = format!("private-connection create {PEERING}");
    let public = "public-connection create --peer-asn 65001 --service s3 --prefix 192.0.2.0/24";
    let ticket = "ticket create --folder tenant-a/default --capacity 1G";
    for line in [
        format!("{TRUNK} --name ams --label cost_center=7,team=net"),
        format!("{TRUNK} --name spare --label team=net"),
        format!("{in_frankfurt} --name fra --label team=web"),
        format!("{connection} --name office --trunk ams --label team=net"),
        format!("{connection} --name lab --trunk spare"),
        format!("{connection} --name backup --trunk fra --label team=net"),
        format!("{public} --name storage --trunk fra"),
        format!("{ticket} --name north --pop ams-1 --label team=net"),
        format!("{ticket} --name south --pop fra-1"),
    ] {
        admin.succeeds(&line, "").await;
    }
    let theirs = cloud.as_stranger().active_private_connection().await;
    let theirs = cloud.as_stranger().get(&theirs).await;
    let on_their_trunk = format!(
        "private-connection list --trunk {}",
        theirs["trunkConnectionId"].as_str().unwrap()
    );

    for (line, expected) in [
        ("trunk list --pop ams-1", "ams spare"),
        ("trunk list --label team=net", "ams spare"),
        ("trunk list --label team=net --label cost_center=7", "ams"),
        ("trunk list --pop fra-1 --label team=net", ""),
        ("private-connection list --pop ams-1", "office lab"),
        ("private-connection list --trunk spare", "lab"),
        (
            "private-connection list --pop fra-1 --label team=net",
            "backup",
        ),
        ("public-connection list --pop fra-1 --trunk fra", "storage"),
        ("public-connection list --pop ams-1", ""),
        ("trunk private-connections ams --label team=web", ""),
        ("ticket list --pop fra-1", "south"),
        ("ticket list --label team=net", "north"),
        (&on_their_trunk, ""),
    ] {
        assert_eq!(tenant.names(line).await.join(" "), expected, "{line}");
    }
    for (line, advice) in [
        (
            "trunk list --pop ams",
            "--pop: \"ams\" is not a point of presence. Use one of: ams-1, fra-1.",
        ),
        (
            "trunk list --status WELL",
            "--status: \"WELL\" is not a status",
        ),
        (
            "trunk list --label team",
            "--label: write it like team=network",
        ),
        (
            "trunk list --label team=a\"b",
            "--label: nothing has a quotation mark",
        ),
    ] {
        let output = tenant.fails(line).await;
        assert!(output.contains(advice), "{line}\n{output}");
    }

    // A term that could never match is refused, and not answered with an empty list.
    let networks = cloud.tenant.request(Method::GET, path::NETWORKS);
    let by_pop = networks.query("filter", "pointOfPresenceId=\"ams-1\"");
    refused(by_pop.send().await, Reason::InvalidValue);
}
