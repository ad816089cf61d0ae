//! Speed is not timed here, but its main cause is counted: the round trips to Postgres.

use trunkline_tests::{bench::statements, program};

/// Raise it only with a reason. Each costs about a tenth of a millisecond.
const MOST: usize = 95;

#[tokio::test]
async fn a_connection_is_created_and_deleted_in_few_statements() {
    let statements = statements::of_one_connection(program).await.unwrap();
    assert!(
        (MOST - 10..=MOST).contains(&statements.len()),
        "{} statements: {statements:#?}",
        statements.len()
    );
}
