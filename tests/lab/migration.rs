//! Checks that a customer stays connected while the network moves from its config file to the API
//! and back.

use std::cell::Cell;

use trunkline_tests::{
    TestCloud, eventually,
    lab::{CustomerPlan, Joint, Lab},
    migration::{Checkout, Wiring, five_stages},
};

const HOST: &str = "10.128.0.10";

#[tokio::test(flavor = "multi_thread")]
async fn a_network_goes_through_all_five_stages_with_no_bgp_reset() {
    let lab = Lab::start().await;
    let cloud = TestCloud::start_empty().await;
    let checkout =
        Checkout::new(&cloud, &lab.inventory()).over_ssh(lab.ssh_key(), lab.known_hosts());
    lab.cloud_host(1500, HOST).await;
    let plan = CustomerPlan {
        key: Some("distinctive-key".to_owned()),
        ..CustomerPlan::new(Joint::Port("port1".to_owned()), 42)
    };
    let customer = lab.customer(plan).await;
    let times_established = Cell::new(None);

    let read_routers = async || lab.access.dump().await + &lab.edge.dump().await;
    let assert_undisturbed = async || {
        let now = customer.established().await.times_established;
        assert_eq!(
            times_established.replace(Some(now)).unwrap_or(now),
            now,
            "the session was reset"
        );
        customer.reaches(HOST).await;
    };
    five_stages(
        &cloud,
        &checkout,
        Wiring {
            cluster: "lab-a",
            switch: "lab-access",
        },
        read_routers,
        assert_undisturbed,
    )
    .await;
    eventually("the edits have reached the customer", async || {
        customer.learned().await.len() == 3
    })
    .await;
}
