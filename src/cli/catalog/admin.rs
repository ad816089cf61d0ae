//! The commands for accounts, quotas, search and the audit trail.

use crate::cli::verb::{Flag, Input, Noun, Reply, Verb, flag, verb};

pub fn nouns() -> Vec<Noun> {
    let organization =
        |target| flag("organization", target, "An id or a name").refers_to("organization");
    let scope = |[in_organization, cluster, partner, installation]: [&'static str; 4]| {
        let installation =
            flag("installation", installation, "On the whole installation").read_as(Input::Switch);
        [
            organization(in_organization),
            flag("cluster", cluster, "For an agent, one cluster"),
            flag("partner", partner, "For the role partner, one partner"),
            installation,
        ]
    };
    let subject = |target| flag("subject", target, "A person or a program");
    let group = |target| {
        flag(
            "group",
            target,
            "In place of --subject: a group at the identity provider",
        )
    };
    let token = [
        subject("subject"),
        flag("description", "description", "What it is for"),
        flag("expires-in", "expiresAt", "Such as 30d").read_as(Input::Parsed(expiry)),
    ];
    let binding_columns = "ID=id SUBJECT=subject ROLE=role ON=folderId|organizationId|clusterId|partnerId INSTALLATION=installation GROUP=group";
    let display_name = || {
        flag(
            "display-name",
            "displayName",
            "The company's real name, for letters and statements",
        )
    };
    let deleted =
        || flag("deleted", "?deleted", "Lists the deleted ones instead").read_as(Input::Switch);
    vec![
        account_noun("organization", "Customers", "ID=id NAME=name COMPANY=displayName CREATED=createdAt", |verb| verb)
            .with_flags_on("create", [display_name()])
            .with_flags_on("rename", [display_name()])
            .with_flags_on("list", [deleted()])
            .with_verbs([verb("offboard", "POST /admin/v1/organizations/{organization}:offboard", "Deletes one with all that it has, after showing what that is")
                .with([flag("include-protected", "includeProtected", "Also deletes what is protected from deletion").read_as(Input::Switch)])
                .with_dry_run()
                .returns(Reply::Offboarding)]),
        account_noun(
            "folder",
            "What holds an organization's resources",
            "ID=id NAME=name ORGANIZATION=organizationId",
            |verb| match verb.name {
                "list" => verb.with([organization("?organizationId"), deleted()]).reading_history(),
                "create" => verb.with([organization("organizationId")]),
                _ => verb,
            },
        ),
        Noun {
            name: "quota",
            about: "An organization's limits",
            verbs: vec![
                verb("get", "GET /admin/v1/organizations/{organization}/quotas", "Shows them with their use"),
                verb("set", "PATCH /admin/v1/organizations/{organization}/quotas", "Changes some").with(quota_flags()),
            ],
        },
        Noun {
            name: "role",
            about: "Who may do what",
            verbs: vec![
                verb("mine", "GET /admin/v1/me", "Shows whose token this is, and its roles"),
                verb("list", "GET /admin/v1/roleBindings", "Lists the grants")
                    .accepts_folder("?folderId")
                    .with(scope(["?organizationId", "?clusterId", "?partnerId", "?installation"]))
                    .with([subject("?subject"), group("?group")])
                    .lists(binding_columns),
                verb("grant", "POST /admin/v1/roleBindings", "Grants one, on --folder or another scope")
                    .accepts_folder("folderId")
                    .with([subject("subject"), group("group"), flag("role", "role", "Such as viewer, editor or support")])
                    .with(scope(["organizationId", "clusterId", "partnerId", "installation"])),
                verb("revoke", "DELETE /admin/v1/roleBindings/{grant}", "Takes a grant back"),
            ],
        },
        Noun {
            name: "service-account",
            about: "An organization's programs",
            verbs: vec![
                verb("list", "GET /admin/v1/serviceAccounts", "Lists them")
                    .with([organization("?organizationId")])
                    .lists("ID=id NAME=name ORGANIZATION=organizationId SUBJECT=subject DESCRIPTION=description"),
                verb("get", "GET /admin/v1/serviceAccounts/{id}", "Shows one"),
                verb("create", "POST /admin/v1/serviceAccounts", "Makes one, whose subject then needs a role and a token").with([
                    organization("organizationId"),
                    flag("name", "name", "Unique in the organization"),
                    flag("description", "description", "What it is for"),
                ]),
                verb("delete", "DELETE /admin/v1/serviceAccounts/{id}", "Deletes one, and revokes its tokens"),
            ],
        },
        Noun {
            name: "token",
            about: "Bearer tokens",
            verbs: vec![
                verb("list", "GET /admin/v1/tokens", "Lists them, without their secrets")
                    .with([subject("?subject"), organization("?organizationId")])
                    .lists("ID=id SUBJECT=subject ORGANIZATION=organizationId LAST-USED=lastUsedAt EXPIRES=expiresAt REVOKED=revokedAt DESCRIPTION=description"),
                verb("create", "POST /admin/v1/tokens", "Makes one, and shows its secret this once").with(token),
                verb("revoke", "POST /admin/v1/tokens/{id}:revoke", "Ends one"),
            ],
        },
        Noun {
            name: "search",
            about: "Which tenant and resource something belongs to",
            verbs: vec![
                verb(
                    "for",
                    "GET /admin/v1/search",
                    "Finds a port, switch, VLAN, address, ASN, service key, circuit id, name or id",
                )
                .with([flag("text", "?q", "Such as ams-access-1/port7, 10.9.0.2 or AS65001").read_as(Input::Argument)])
                .lists("KIND=kind ID=id NAME=name FOLDER=folderName MATCHED=matched"),
            ],
        },
        Noun {
            name: "audit",
            about: "What was done, and whether all is sound",
            verbs: vec![
                verb("list", "GET /admin/v1/audit", "Lists the changes, newest first")
                    .accepts_folder("?folderId")
                    .reading_history()
                    .with([
                        organization("?organizationId"),
                        subject("?subject"),
                        flag("target", "?target", "What was changed: an id, or a resource's name").refers_to("target"),
                        flag("name", "?name", "Only changes to something with this in its name"),
                        flag("since", "?since", "Only from this time on, such as 2026-03-01T00:00Z"),
                        flag("until", "?until", "Only up to this time"),
                    ])
                    .lists("TIME=time WHO=subject WHAT=action TARGET=target NAME=after.name|before.name FOLDER=folderId ERROR=error"),
                verb("findings", "GET /admin/v1/findings", "Lists the roles, tokens and prefixes that need a review")
                    .lists("TARGET=target MESSAGE=message"),
                verb("violations", "GET /admin/v1/invariants", "Lists the broken invariants")
                    .lists("INVARIANT=invariant MESSAGE=message"),
            ],
        },
    ]
}

/// Turns a lifetime such as `30d` into the time of its end.
pub fn expiry(text: &str) -> anyhow::Result<serde_json::Value> {
    let lifetime = trunkline_runtime::duration(text).map_err(anyhow::Error::msg)?;
    Ok(serde_json::to_value(trunkline_domain::now() + lifetime)?)
}

/// Builds the noun for organizations or for folders, which have the same five verbs. `adjust` may
/// add flags to each verb.
fn account_noun(
    name: &'static str,
    about: &'static str,
    columns: &'static str,
    adjust: impl Fn(Verb) -> Verb,
) -> Noun {
    let collection = format!("/admin/v1/{name}s");
    let name_flag = || {
        [flag(
            "name",
            "name",
            "A letter, then letters, digits, - and _",
        )]
    };
    let verbs = [
        verb("list", format!("GET {collection}"), "Lists them").lists(columns),
        verb("get", format!("GET {collection}/{{{name}}}"), "Shows one"),
        verb("create", format!("POST {collection}"), "Makes one").with(name_flag()),
        verb(
            "rename",
            format!("PATCH {collection}/{{{name}}}"),
            "Renames one",
        )
        .with(name_flag()),
        verb(
            "delete",
            format!("DELETE {collection}/{{{name}}}"),
            "Deletes an empty one",
        ),
    ];
    Noun {
        name,
        about,
        verbs: verbs.map(adjust).into(),
    }
}

fn quota_flags() -> [Flag; 12] {
    [
        flag("trunks", "trunks", "For the organization"),
        flag(
            "routing-instances",
            "routingInstances",
            "For the organization",
        ),
        flag(
            "private-connections",
            "privateConnectionsPerTrunk",
            "For each trunk",
        ),
        flag(
            "public-connections",
            "publicConnectionsPerTrunk",
            "For each trunk",
        ),
        flag(
            "networks",
            "networksPerRoutingInstance",
            "For each routing instance",
        ),
        flag(
            "connections",
            "connectionsPerRoutingInstance",
            "For each routing instance",
        ),
        flag(
            "prefixes",
            "prefixesPerRoutingInstance",
            "For each routing instance",
        ),
        flag(
            "received-prefixes",
            "receivedPrefixesPerConnection",
            "The highest prefix limit of a connection",
        ),
        flag("all-networks", "networks", "For the organization"),
        flag("subnets", "subnetsPerNetwork", "For each network"),
        flag("open-tickets", "openTickets", "For the organization"),
        flag(
            "unfinished-operations",
            "unfinishedOperations",
            "For the organization",
        ),
    ]
}
