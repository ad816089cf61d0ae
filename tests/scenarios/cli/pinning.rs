//! Tests the flags with which support chooses ports, VLANs, addresses and dates.

use trunkline_tests::TestCloud;

use super::{PEERING, TRUNK, users};

const SWITCH: &str = "--pin-cluster ams-1-a --pin-switch ams-access-1";

#[tokio::test]
async fn every_value_that_can_be_pinned_has_a_flag() {
    let cloud = TestCloud::start().await;
    let [tenant, admin] = users(&cloud);
    let public = "--peer-asn 65001 --service s3 --prefix 192.0.2.0/24 --nat-addresses 1";
    admin.script(&format!("
        {TRUNK} --name main {SWITCH} --pin-port port7 --pin-service-vlan 177 --pin-activated-at 2021-04-15 => portName: port7
        search for vlan 177 => main tenant-a/default service VLAN
        trunk activation main => activatedAt: 2021-04-15
        trunk update main {SWITCH} --pin-port port9 --pin-lag => portNames: port9
        private-connection create --name link --trunk main {PEERING} --pin-cluster ams-1-a --pin-handoff-vlan 1777 => name: link
        inventory handoffs => link ams-edge-1 up0 1777
        public-connection create --trunk main {public} --pin-nat-address 198.51.100.150 => ipv4NatAddresses: 198.51.100.150
        network create --folder tenant-a/default --pin-created-at 2021-03-01 => createdAt: 2021-03-01
    ")).await;

    let taken = admin
        .fails(&format!("{TRUNK} {SWITCH} --pin-port port9"))
        .await;
    assert!(taken.contains("--pin-port: The port"), "{taken}");
    let incomplete = admin.fails(&format!("{TRUNK} --pin-port port3")).await;
    assert!(
        incomplete.contains("--pin-cluster: ") && incomplete.contains("--pin-switch: "),
        "{incomplete}"
    );
    let denied = tenant
        .fails("network create --pin-created-at 2021-03-01")
        .await;
    assert!(denied.contains("PERMISSION_DENIED"), "{denied}");
}
