//! The messages for accounts, quotas, search, the audit trail and the check of the invariants.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trunkline_domain::{Time, access::Role};

use crate::{
    Int64,
    message::messages,
    query::{Paging, lists},
};

messages! {
    #[schemars(example = json!({"name": "example-corp"}))]
    Organization {
        #[schemars(extend("readOnly" = true))]
        id: String,
        /// Unique in the installation.
        name: String,
        /// The company's real name, in any script, for letters and statements. Up to 256 characters.
        display_name: String,
        /// Present while it is being offboarded.
        #[schemars(extend("readOnly" = true))]
        offboarding_since: Option<Time>,
        #[schemars(extend("readOnly" = true))]
        created_at: Option<Time>,
    }

    #[schemars(example = json!({"organizationId": "org0123456789abcdefg", "name": "production"}))]
    Folder {
        #[schemars(extend("readOnly" = true))]
        id: String,
        organization_id: String,
        /// Unique in the organization.
        name: String,
        #[schemars(extend("readOnly" = true))]
        created_at: Option<Time>,
    }

    /// A bearer token. It has the roles of its subject.
    #[schemars(example = json!({"subject": "deploy-bot", "expiresAt": "2099-01-01T00:00:00Z"}))]
    Token {
        #[schemars(extend("readOnly" = true))]
        id: String,
        subject: String,
        /// The organization that the subject belongs to. Absent for staff, programs, and a subject with no role yet.
        #[schemars(extend("readOnly" = true))]
        organization_id: String,
        description: String,
        /// An RFC 3339 time. Without it the token lasts until it is revoked.
        expires_at: String,
        #[schemars(extend("readOnly" = true))]
        created_at: Option<Time>,
        #[schemars(extend("readOnly" = true))]
        revoked_at: Option<Time>,
        /// It is right to the minute, and absent if no use is on record.
        #[schemars(extend("readOnly" = true))]
        last_used_at: Option<Time>,
        /// Shown once, when the token is made.
        #[schemars(extend("readOnly" = true))]
        secret: String,
    }

    /// A subject for a program. Its organization's admins make its tokens.
    #[schemars(example = json!({"organizationId": "org0123456789abcdefg", "name": "terraform"}))]
    ServiceAccount {
        #[schemars(extend("readOnly" = true))]
        id: String,
        organization_id: String,
        /// Unique in the organization.
        name: String,
        description: String,
        /// Grant roles to this, and make tokens for it.
        #[schemars(extend("readOnly" = true))]
        subject: String,
        #[schemars(extend("readOnly" = true))]
        created_at: Option<Time>,
    }

    ServiceAccountListing {
        /// Only this organization's.
        organization_id: String,
        #[serde(flatten)]
        paging: Paging,
    }

    OffboardRequest {
        /// Also deletes the resources that have `deletionProtection`.
        include_protected: bool,
    }

    OffboardQuery {
        /// Lists what would be deleted, and changes nothing.
        validate_only: bool,
        /// How long to wait for the end: 30s by default, and 5 minutes at most. The offboarding goes on afterwards.
        timeout: String,
    }

    Offboarding {
        /// The organization is gone.
        done: bool,
        /// What is still to be deleted, in that order.
        remaining: Vec<OffboardingItem>,
    }

    OffboardingItem {
        /// A kind of resource, `service_account`, `folder` or `organization`. A `role_elsewhere` is a role that one of its
        /// subjects has outside it.
        kind: String,
        id: String,
        name: String,
        deletion_protection: bool,
        /// The unfinished operation that holds it.
        operation_id: String,
        /// Why its deletion has failed. Offboarding again tries again.
        error: String,
    }

    /// The role of a subject or a group. It has exactly one scope.
    #[schemars(example = json!({"subject": "deploy-bot", "role": "editor", "folderId": "fld0123456789abcdefg"}))]
    RoleBinding {
        #[schemars(extend("readOnly" = true))]
        id: String,
        subject: String,
        /// In place of `subject`: a group that the identity provider names.
        group: String,
        #[schemars(extend("enum" = Role::ALL))]
        role: String,
        #[serde(flatten)]
        scope: Scope,
        #[schemars(extend("readOnly" = true))]
        created_at: Option<Time>,
    }

    Scope {
        /// Everywhere.
        installation: bool,
        /// In this organization and its folders.
        organization_id: String,
        /// In this folder.
        folder_id: String,
        /// On this cluster, for an agent.
        cluster_id: String,
        /// For this partner, with the role `partner`.
        partner_id: String,
    }

    /// The bearer of the token that was sent.
    Identity {
        subject: String,
        /// The groups that the identity provider has named.
        groups: Vec<String>,
        role_bindings: Vec<RoleBinding>,
    }

    /// The limits to change. The others stay as they are.
    #[schemars(example = json!({"privateConnectionsPerTrunk": "100"}))]
    QuotaLimits {
        trunks: Option<Int64>,
        routing_instances: Option<Int64>,
        private_connections_per_trunk: Option<Int64>,
        public_connections_per_trunk: Option<Int64>,
        networks_per_routing_instance: Option<Int64>,
        connections_per_routing_instance: Option<Int64>,
        prefixes_per_routing_instance: Option<Int64>,
        networks: Option<Int64>,
        subnets_per_network: Option<Int64>,
        open_tickets: Option<Int64>,
        /// One more order is refused with HTTP 429 and `Retry-After`.
        unfinished_operations: Option<Int64>,
        /// The highest `bgpOptions.prefixLimit`. A connection that names none has 500.
        received_prefixes_per_connection: Option<Int64>,
    }

    Quotas {
        #[serde(flatten)]
        limits: QuotaLimits,
        /// Reservations of unfinished operations included. For a quota per trunk or routing instance, the fullest one's.
        usage: QuotaLimits,
    }

    AuditEntry {
        time: Option<Time>,
        subject: String,
        /// Such as `trunk.Create` or `cluster.Pause`.
        action: String,
        /// The id of what was changed.
        target: String,
        organization_id: String,
        folder_id: String,
        operation_id: String,
        /// Why the change did not take effect.
        error: String,
        before: Option<Value>,
        after: Option<Value>,
    }

    Finding {
        /// The id of a role binding, a token or a resource.
        target: String,
        /// What was found, and how to end it.
        message: String,
    }

    SearchQuery {
        /// A port, device, cluster, PoP, partner, VLAN, address, prefix, ASN, service key, name or id, or a part of a trunk's
        /// records.
        q: String,
    }

    SearchResults {
        results: Vec<SearchResult>,
        /// There are more than these 100.
        truncated: bool,
    }

    SearchResult {
        /// A kind of resource, `folder`, `operation`, `pop`, `partner`, `cluster`, `device` or `port`.
        kind: String,
        id: String,
        name: String,
        /// Such as `hand-off VLAN 1000 on ams-1-a`.
        matched: String,
        organization_id: String,
        folder_id: String,
        /// As `organization/folder`.
        folder_name: String,
        /// For a cluster, a device or a port.
        cluster_id: String,
    }

    OrganizationListing {
        /// Lists the deleted organizations instead, with their last names. Only staff see any.
        deleted: bool,
        #[serde(flatten)]
        paging: Paging,
    }

    FolderListing {
        /// Only this organization's.
        organization_id: String,
        /// Lists the deleted folders instead, with their last names. It takes a role on their whole organization.
        deleted: bool,
        #[serde(flatten)]
        paging: Paging,
    }

    TokenListing {
        /// Only those of this organization's service accounts.
        organization_id: String,
        /// Only this subject's.
        subject: String,
        #[serde(flatten)]
        paging: Paging,
    }

    BindingListing {
        /// Only this group's.
        group: String,
        /// Only this subject's.
        subject: String,
        #[serde(flatten)]
        scope: Scope,
        #[serde(flatten)]
        paging: Paging,
    }

    AuditListing {
        /// Only what happened in this organization.
        organization_id: String,
        /// Only what happened in this folder.
        folder_id: String,
        /// Only the changes to the thing with this id.
        target: String,
        /// Only this subject's changes.
        subject: String,
        /// Only the changes to things whose name has or had this text in it, in any case.
        name: String,
        /// Only what happened at this RFC 3339 time or later.
        since: String,
        /// Only what happened before this RFC 3339 time.
        until: String,
        #[serde(flatten)]
        paging: Paging,
    }
}

lists! {
    OrganizationList { organizations: Organization }
    FolderList { folders: Folder }
    TokenList { tokens: Token }
    ServiceAccountList { service_accounts: ServiceAccount }
    RoleBindingList { role_bindings: RoleBinding }
    AuditEntryList { entries: AuditEntry }
    FindingList { findings: Finding }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Invariants {
    pub violations: Vec<Violation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub invariant: u8,
    pub message: String,
}
