//! Counts the round trips to Postgres. They are the main cost of an operation and, unlike time, can
//! be measured on a busy machine.

use trunkline_tests::{bench::statements, program};

/// Raise this limit only with a reason. Each statement costs about a tenth of a millisecond.
const MAX_STATEMENTS: usize = 95;

#[tokio::test]
async fn a_connection_is_created_and_deleted_in_few_statements() {
    let statements = statements::of_one_connection(program).await.unwrap();
    assert!(
        statements.len() <= MAX_STATEMENTS,
        "{} statements: {statements:#?}",
        statements.len()
    );
}
