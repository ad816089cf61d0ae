//! Does a short chaos run. The `chaos` example does the long one.

use trunkline_tests::{
    chaos::{self, Fault, Outage, Plan},
    program,
};

#[tokio::test(flavor = "multi_thread")]
async fn no_kind_of_fault_loses_doubles_or_wedges_an_operation() {
    let plan = Plan {
        seed: 1,
        customers: 12,
        operations: 300,
        faults: Fault::ALL.len(),
        outages: Outage::ALL.len(),
        program,
    };
    let report = chaos::run(&plan).await.unwrap();
    assert_eq!(report.faults.into_keys().collect::<Vec<_>>(), Fault::ALL);
    assert_eq!(report.outages.into_keys().collect::<Vec<_>>(), Outage::ALL);
    assert_eq!(report.deadlocks, 0);
    assert!(
        report.outcomes["SUCCEEDED"] > 200 && report.checks > 0,
        "{:?}",
        report.outcomes
    );
}
