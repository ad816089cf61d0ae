//! The messages that move a network between a config file and the API.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trunkline_domain::{
    Time,
    difference::Difference,
    id::{FolderId, InstallationId, OperationId, OrganizationId, ResourceId},
    marker::{Epoch, Marker, Version},
    quota::Measure,
    resource::{Resource, Status},
};

use crate::{Int64, message::messages};

/// All that a config file can describe, at one moment.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// As the devices' markers name it.
    pub installation_id: InstallationId,
    pub taken_at: Time,
    pub organizations: Vec<SnapshotOrganization>,
    pub resources: Vec<SnapshotResource>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotOrganization {
    pub id: OrganizationId,
    pub name: String,
    #[schemars(with = "BTreeMap<String, i64>")]
    pub quotas: BTreeMap<Measure, i64>,
    /// By name.
    pub folders: BTreeMap<String, FolderId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotResource {
    /// With its ports and VLANs, and with its key hidden. The form may change between releases.
    #[schemars(with = "BTreeMap<String, Value>")]
    pub resource: Resource,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation_id: Option<OperationId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activated_at: Option<Time>,
    /// Equal for equal keys of one connection. It is made with the secret key, so the BGP key cannot be guessed from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_digest: Option<String>,
}

/// What a config file is known by: the export that it began as, or else its name.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FileOrigin {
    /// Without its directory, so that every checkout has the same.
    pub file_name: String,
    /// The snapshot's `takenAt`.
    pub exported_at: Option<Time>,
    /// The operations that were unfinished in that snapshot.
    pub exported_during: Vec<OperationId>,
}

/// What a config file said when it was last applied or exported. In its resources, `key` holds a digest.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    /// The file's entries. An export also has each resource of today that is in none of these lists, as it is.
    #[schemars(with = "Vec<BTreeMap<String, Value>>")]
    pub listed: Vec<Resource>,
    /// Resources that the file has never had, as they were created.
    #[schemars(with = "Vec<BTreeMap<String, Value>>")]
    pub unlisted: Vec<Resource>,
    /// Those of `unlisted` that the file may have had in any earlier state, since it is older than these records.
    pub uncertain: Vec<ResourceId>,
    /// Those of `listed` that a file with another name has applied last.
    pub of_other_files: Vec<ResourceId>,
    /// Deleted resources that the file no longer has.
    pub dropped: Vec<ResourceId>,
    pub deleted_folders: Vec<DeletedFolder>,
    /// How the file wrote each folder, by its id. For an export that was never applied, only those that have a new name.
    pub folder_paths: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeletedFolder {
    pub id: FolderId,
    pub organization_id: OrganizationId,
    pub organization: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RecordBaselineRequest {
    pub file_name: String,
    pub exported_at: Option<Time>,
    /// Entries that have been applied, in the snapshot's form, with a digest for a key.
    #[schemars(with = "Vec<Value>")]
    pub listed: Vec<Resource>,
    /// Deleted resources that the file no longer has.
    pub dropped: Vec<ResourceId>,
    /// How the file writes each of its folders, by its id. Absent, they stay as they were recorded.
    pub folder_paths: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CompareKeysRequest {
    /// By the id of a connection.
    pub keys: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MirrorRequest {
    /// The file's. A server that has deployed nothing yet takes it for its own.
    pub installation_id: InstallationId,
    /// With which the caller has fenced the devices, if it is their agent.
    pub epoch: Option<Epoch>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ComparisonRequest {
    pub epoch: Epoch,
    pub version: Version,
    /// With none, the version is deployed.
    pub differences: Vec<Difference>,
    /// How many more there are.
    #[serde(default)]
    pub unlisted: i64,
    /// Why the file is not wholly in the API.
    #[serde(default)]
    pub push_error: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TakeOverRequest {
    pub epoch: Epoch,
    /// The newest, which the devices were compared with.
    pub version: Version,
    /// Of every device in service, read before the comparison.
    pub markers: BTreeMap<String, Marker>,
    /// For each device that differs, what a deploy would run, with keys redacted.
    pub commands: BTreeMap<String, String>,
    /// Set if the devices were compared with the config that leaves out the waiting orders.
    #[serde(default, rename = "withoutWaitingOrders")]
    pub without_waiting_orders: bool,
}

messages! {
    DifferingKeys {
        /// The connections that have another key, or none.
        connection_ids: Vec<String>,
        /// By connection, the digest of each key that was sent, to compare with a snapshot's or a baseline's.
        key_digests: BTreeMap<String, String>,
    }

    NewestConfigQuery {
        /// Leaves out the orders that wait for the cluster's takeover from a config file.
        without_waiting_orders: bool,
    }

    Switched {
        /// False if the cluster stays as it was.
        changed: bool,
    }

    Comparisons {
        /// One for each cluster that a file feeds, once it has been compared.
        clusters: Vec<Comparison>,
    }

    Comparison {
        cluster_id: String,
        version: Int64,
        compared_at: Option<Time>,
        /// Absent while the API and the file agree.
        differing_since: Option<Time>,
        /// Only the first 100 are listed.
        difference_count: Int64,
        differences: Vec<Difference>,
        /// Why the file is not wholly in the API.
        push_error: String,
    }
}
