//! A difference between the API's config and the config file that feeds a cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// It never holds a key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FileDifference")]
pub struct Difference {
    /// Such as `connection example-corp/default/office`.
    pub resource: String,
    /// As config.yaml calls it. `exists` when only one side has the resource.
    pub field: String,
    pub file: String,
    pub api: String,
}

/// How many differences are kept for one cluster. The rest are only counted.
pub const MAX_DIFFERENCES_KEPT: usize = 100;
