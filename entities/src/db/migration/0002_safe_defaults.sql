-- When this migration ran. Anything older was made without the rules and the records below.
ALTER TABLE installation ADD COLUMN safe_defaults_since timestamptz NOT NULL DEFAULT now();

-- Subjects

CREATE TABLE subjects (
    name            text PRIMARY KEY,
    -- The organization that first granted the subject a role. It is NULL for the installation's own
    -- staff and programs.
    organization_id text REFERENCES organizations,
    -- When a role was last taken from the subject. If the subject has no role left, any older token
    -- belongs to the name's previous holder.
    role_lost_at    timestamptz
);
CREATE INDEX ON subjects (organization_id);

-- Adds to each role binding the organization in which the role is granted. That is NULL for a role
-- on the installation or on a cluster.
CREATE VIEW role_bindings_by_organization AS
SELECT b.*, CASE scope->>'type' WHEN 'organization' THEN scope->>'id' ELSE f.organization_id END AS organization_id
FROM role_bindings b LEFT JOIN folders f ON f.id = b.scope->>'id' AND b.scope->>'type' = 'folder';

-- A subject with a staff or machine role belongs to the installation, so that deleting an
-- organization cannot lock the subject out.
INSERT INTO subjects (name, organization_id)
SELECT DISTINCT ON (b.subject) b.subject, o.id
FROM role_bindings_by_organization b LEFT JOIN organizations o ON o.id = b.organization_id
ORDER BY b.subject, b.scope->>'type' IN ('installation', 'cluster') DESC, o.id IS NULL, b.seq;

-- Revokes the tokens that deleted organizations left behind. Their subjects have no role, but the
-- tokens would work again once the next customer chose the same name.
UPDATE tokens t SET revoked_at = now()
FROM audit_trail granted
JOIN audit_trail deleted ON deleted.target = granted.organization_id AND deleted.action = 'organization.Delete'
WHERE granted.target = t.subject AND granted.action = 'roleBinding.Create'
  AND t.revoked_at IS NULL AND t.created_at < deleted.time AND t.subject NOT IN (SELECT name FROM subjects);

-- A subject that has lost all its roles stays with the organization, or the installation, that
-- granted the last one.
INSERT INTO subjects (name, organization_id, role_lost_at)
SELECT target, organization_id, now()
FROM (SELECT DISTINCT ON (target) target, organization_id FROM audit_trail
      WHERE action = 'roleBinding.Create' ORDER BY target, seq DESC) last_grant
WHERE organization_id IS NULL OR organization_id IN (SELECT id FROM organizations)
ON CONFLICT DO NOTHING;

-- Restores

-- pg_restore computes a materialized view afresh, but copies a table. So the view's time differs
-- from known_origin only in a database that was restored from a dump.
CREATE MATERIALIZED VIEW database_origin AS SELECT now() AS created_at;
ALTER TABLE installation ADD COLUMN known_origin timestamptz;
UPDATE installation SET known_origin = (SELECT created_at FROM database_origin);

-- Ports

-- For a CABLED mark, the organization whose fibre may be in the port. That organization may have
-- the port again.
ALTER TABLE port_marks ADD COLUMN organization_id text;

-- Marks the ports that trunks have given up as CABLED, because nobody has confirmed that they are
-- unplugged. Clusters that already required that confirmation are left out.
WITH unconfirmed AS (
    SELECT (device->>'name') || '/' || (port->>'name') AS port
    FROM installation,
         jsonb_path_query(inventory, '$.points_of_presence[*].clusters[*] ? (!exists(@.confirm_unplug ? (@ == true))).devices[*]') device,
         jsonb_path_query(device, '$.ports[*]') port
    EXCEPT SELECT value FROM pool_values WHERE kind = 'PORT'
    EXCEPT SELECT (joint->>'device') || '/' || (joint->>'port')
           FROM installation, jsonb_path_query(inventory, '$.partners[*].joints[*]') joint),
last_use AS (
    SELECT DISTINCT ON (1) (before #>> '{spec,placement,device}') || '/' || name AS port, target, organization_id
    FROM audit_trail, jsonb_array_elements_text(before #> '{spec,placement,ports}') name
    WHERE before #>> '{spec,type}' = 'trunk' AND before #>> '{spec,joint,type}' <> 'partner' AND error IS NULL
    ORDER BY 1, seq DESC)
INSERT INTO port_marks (port, mark, note, organization_id)
SELECT port, 'CABLED', 'Given up by trunk ' || target || '.', organization_id FROM unconfirmed JOIN last_use USING (port)
ON CONFLICT DO NOTHING;

-- The audit trail

-- A move is filed under the folder that the resource goes to. The second index finds the move from
-- the folder that the resource leaves.
CREATE INDEX ON audit_trail (folder_id, seq);
CREATE INDEX moves_out_of_folders ON audit_trail ((before->>'folder_id'), seq) WHERE before->>'folder_id' <> folder_id;

-- Entries are only ever appended, so their order on disk follows their time.
CREATE INDEX ON audit_trail USING brin (time);

-- What devices said

-- The commands that a device was being sent when this version was blamed.
ALTER TABLE versions ADD COLUMN refused_commands text;

-- What the device had, as the commands that make the hand edits.
ALTER TABLE drift ADD COLUMN found text NOT NULL DEFAULT '';

-- The dashboard

-- What was typed into the form that placed an order, so that the form can come back if the order
-- fails. It holds no BGP key.
CREATE TABLE submitted_forms (
    operation_id text PRIMARY KEY REFERENCES operations ON DELETE CASCADE,
    address      text NOT NULL,
    fields       text NOT NULL
);

-- Billing

-- The age at which the lease's holder activates an unused trunk.
ALTER TABLE reader_leases ADD COLUMN activate_after_seconds bigint;

-- The statement of a deleted folder or organization is asked for by its last name.
CREATE INDEX deleted_accounts ON audit_trail (seq) WHERE action IN ('folder.Delete', 'organization.Delete');

CREATE INDEX ON usage_records (organization_id, started_at);

-- Config files

-- What a config file said about each resource when the file was last applied. An entry outlives its
-- resource, so that the next apply can tell a resource that someone has deleted from a new one.
CREATE TABLE applied_entries (
    -- The time of the export that the file began as. It is empty for every file that was written by
    -- hand.
    export      text NOT NULL,
    resource_id text NOT NULL,
    -- The file written by hand that last applied this entry. It is empty for an export.
    file_name   text NOT NULL,
    -- NULL if the file has dropped the resource. A digest takes the place of a BGP key.
    resource    jsonb,
    PRIMARY KEY (export, resource_id)
);

-- The paths by which a config file named its folders when the file was last applied. With these, an
-- apply still finds a folder that has been renamed.
CREATE TABLE applied_folders (
    export    text NOT NULL,
    file_name text NOT NULL,
    -- Maps folder ids to paths, such as {"fld…": "example-corp/default"}.
    paths     jsonb NOT NULL,
    PRIMARY KEY (export, file_name)
);

-- The inventory file that an agent last pushed.
ALTER TABLE installation ADD COLUMN applied_inventory jsonb;

-- Devices that deploys skip

-- The changes that a skipped device lacks. A device's rows are deleted when it has caught up.
CREATE TABLE missed_changes (
    device       text NOT NULL,
    operation_id text NOT NULL,
    -- The trunk, connection or maintenance whose config on the device is stale. It is empty if
    -- there is none.
    resource_id  text NOT NULL,
    -- Whether the operation waits for the device.
    awaited      boolean NOT NULL,
    PRIMARY KEY (operation_id, device, resource_id)
);
CREATE INDEX ON missed_changes (resource_id);

-- A pool value lists each absent device that may carry it, from the moment that the device leaves.
-- A device that is already absent is therefore added to every value of a kind that it carries.
UPDATE pool_values v SET devices = ARRAY(SELECT DISTINCT unnest(v.devices || carriers.names))
FROM (SELECT v.kind, v.scope, v.value, array_agg(name) AS names
      FROM installation i, clusters c, jsonb_object_keys(c.notes->'behind') name, pool_values v,
           jsonb_path_exists(i.inventory, '$.points_of_presence[*].clusters[*].devices[*] ? (@.name == $name && @.role == "edge")',
                             jsonb_build_object('name', name)) is_edge
      WHERE CASE v.kind WHEN 'PORT' THEN starts_with(v.value, name || '/')
                        WHEN 'SERVICE_VLAN' THEN v.scope = c.id
                        WHEN 'HANDOFF_VLAN' THEN v.scope = c.id AND is_edge
                        ELSE is_edge END
        AND (v.state = 'BUSY' OR v.operation_id IS NOT NULL)
      GROUP BY 1, 2, 3) carriers
WHERE (v.kind, v.scope, v.value) = (carriers.kind, carriers.scope, carriers.value);

-- Converts each cluster's notes on such devices from the key `behind` to the key `absent`.
UPDATE clusters SET notes = notes - 'behind' || jsonb_build_object('absent', coalesce(
    (SELECT jsonb_object_agg(key, jsonb_build_object('confirmed', 0, 'may_have', dirty, 'back_at', value))
     FROM jsonb_each(notes->'behind')), '{}'));

-- Organizations

-- The company's real name, which letters and statements show.
ALTER TABLE organizations ADD COLUMN display_name text NOT NULL DEFAULT '';

-- Who last asked for the organization's offboarding, and when.
ALTER TABLE organizations ADD COLUMN offboarded_by text, ADD COLUMN offboarding_since timestamptz;

-- People and service accounts

CREATE TABLE people (
    id      text PRIMARY KEY,
    issuer  text NOT NULL,
    sub     text NOT NULL,
    subject text NOT NULL UNIQUE,
    UNIQUE (issuer, sub)
);

-- A session comes from a token, or from a person's sign-in at the identity provider.
ALTER TABLE sessions
    ALTER COLUMN token_id DROP NOT NULL,
    ADD COLUMN person_id text,
    ADD COLUMN groups text[] NOT NULL DEFAULT '{}';

CREATE TABLE service_accounts (
    id              text PRIMARY KEY,
    seq             bigserial UNIQUE,
    organization_id text NOT NULL,
    name            text NOT NULL,
    subject         text NOT NULL UNIQUE REFERENCES subjects ON DELETE CASCADE,
    description     text NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    UNIQUE (organization_id, name)
);

ALTER TABLE tokens ADD COLUMN last_used_at timestamptz;

-- Partners' offers

CREATE TABLE trunk_offers (
    id              text PRIMARY KEY,
    seq             bigserial UNIQUE,
    partner_id      text NOT NULL,
    -- A partner keeps its record of a sale after the organization is gone.
    organization_id text NOT NULL,
    pop_id          text NOT NULL,
    -- The joint on which the offer holds its capacity.
    device          text NOT NULL,
    port            text NOT NULL,
    capacity_mbps   bigint NOT NULL,
    description     text NOT NULL,
    created_at      timestamptz NOT NULL,
    expires_at      timestamptz NOT NULL,
    answer          text,
    trunk_id        text,
    is_placed       boolean NOT NULL DEFAULT false
);
CREATE INDEX ON trunk_offers (organization_id, seq);
CREATE INDEX unanswered_offers ON trunk_offers (expires_at) WHERE answer IS NULL;

-- Events

CREATE TABLE feeds (
    name            text PRIMARY KEY,
    last_position   bigint NOT NULL DEFAULT 0,
    expired_until   bigint NOT NULL DEFAULT 0,
    source          text NOT NULL DEFAULT '',
    is_acknowledged boolean NOT NULL DEFAULT false
);
INSERT INTO feeds (name) VALUES ('events'), ('handoffs');

-- An event refers to nothing, since it outlives what it tells of.
CREATE TABLE events (
    seq             bigserial PRIMARY KEY,
    -- NULL until the event is published.
    position        bigint UNIQUE,
    stored_at       timestamptz NOT NULL DEFAULT now(),
    organization_id text,
    folder_id       text,
    partner_id      text,
    body            jsonb NOT NULL
);
CREATE INDEX ON events (organization_id, position) WHERE position IS NOT NULL;

CREATE TABLE conditions (
    resource_id text PRIMARY KEY REFERENCES resources ON DELETE CASCADE,
    told        jsonb NOT NULL
);

-- A subscription with no organization and no partner gets the whole installation's events.
CREATE TABLE subscriptions (
    id              text PRIMARY KEY,
    seq             bigserial UNIQUE,
    organization_id text REFERENCES organizations ON DELETE CASCADE,
    folder_id       text REFERENCES folders ON DELETE CASCADE,
    partner_id      text,
    types           text[] NOT NULL,
    receiver        jsonb NOT NULL,
    description     text NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    leased_until    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE deliveries (
    seq             bigserial PRIMARY KEY,
    subscription_id text NOT NULL REFERENCES subscriptions ON DELETE CASCADE,
    event           jsonb NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    due_at          timestamptz DEFAULT now(),
    is_delivered    boolean NOT NULL DEFAULT false,
    failures        integer NOT NULL DEFAULT 0,
    attempts        jsonb NOT NULL DEFAULT '[]'
);
CREATE INDEX ON deliveries (subscription_id, seq);
CREATE INDEX ON deliveries (created_at);
CREATE INDEX pending_deliveries ON deliveries (subscription_id, due_at) WHERE due_at IS NOT NULL;

-- The gateway's feed

-- A removed hand-off keeps its row, so that no cursor is too old to learn of the removal.
CREATE TABLE handoffs (
    connection_id   text NOT NULL,
    cluster_id      text NOT NULL,
    vlan            text NOT NULL,
    edge            text NOT NULL,
    uplink          text NOT NULL,
    seq             bigserial UNIQUE,
    revision        bigint NOT NULL UNIQUE,
    message         jsonb NOT NULL,
    is_removed      boolean NOT NULL,
    is_acknowledged boolean NOT NULL,
    is_awaited      boolean NOT NULL,
    PRIMARY KEY (connection_id, cluster_id, vlan, edge, uplink)
);

-- A hand-off VLAN in Limbo may also wait for the gateway.
ALTER TABLE pool_values
    ADD COLUMN is_held_by_gateway boolean NOT NULL DEFAULT false,
    DROP CONSTRAINT pool_values_check,
    ADD CHECK (CASE state WHEN 'LIMBO' THEN operation_id IS NOT NULL OR devices <> '{}' OR is_held_by_gateway
                          ELSE operation_id IS NULL END);

-- Contracts, egress and availability. Their rows outlive what they tell of, as usage records do.

CREATE INDEX ON usage_records (resource_id, started_at);

CREATE TABLE contracts (
    organization_id text NOT NULL,
    month           text COLLATE "C" NOT NULL,
    contract        jsonb NOT NULL,
    PRIMARY KEY (organization_id, month)
);

CREATE TABLE egress_counters (
    connection_id text PRIMARY KEY,
    meter         jsonb NOT NULL
);

CREATE TABLE egress_days (
    organization_id text NOT NULL,
    day             timestamptz NOT NULL,
    folder_id       text NOT NULL,
    resource_id     text NOT NULL,
    trunk_id        text NOT NULL,
    sku             text NOT NULL,
    bytes           bigint NOT NULL,
    PRIMARY KEY (organization_id, day, folder_id, resource_id, trunk_id)
);

-- Time that no period covers is unknown.
CREATE TABLE link_periods (
    seq             bigserial PRIMARY KEY,
    resource_id     text NOT NULL,
    organization_id text NOT NULL,
    folder_id       text NOT NULL,
    cause           text,
    level           text,
    links           text[] NOT NULL,
    started_at      timestamptz NOT NULL,
    ended_at        timestamptz
);
CREATE UNIQUE INDEX open_periods ON link_periods (resource_id) WHERE ended_at IS NULL;
CREATE INDEX ON link_periods (resource_id, started_at);
CREATE INDEX ON link_periods (organization_id, started_at) WHERE level IS NOT NULL;

CREATE TABLE link_sampler (
    id          boolean PRIMARY KEY DEFAULT true CHECK (id),
    sampled_at  timestamptz NOT NULL DEFAULT 'epoch',
    valid_until timestamptz NOT NULL DEFAULT 'epoch'
);
INSERT INTO link_sampler DEFAULT VALUES;

-- Maintenances and failover tests

-- What monapp had read of a maintenance's links when their drain was ordered.
CREATE TABLE drain_baselines (
    maintenance_id text PRIMARY KEY REFERENCES resources ON DELETE CASCADE,
    taken_at       timestamptz NOT NULL,
    -- Maps the id of each trunk and connection to its reading, or to null if it had none.
    readings       jsonb NOT NULL,
    -- False until a drain has succeeded. The next drain replaces such a row.
    is_confirmed   boolean NOT NULL
);

-- Each connection's latest failover test, and any that is ordered but has not begun.
CREATE TABLE failover_reports (
    -- The operation that starts the test.
    operation_id  text PRIMARY KEY,
    connection_id text NOT NULL REFERENCES resources ON DELETE CASCADE,
    -- NULL until the edge has shut the connection's BGP.
    started_at    timestamptz,
    ended_at      timestamptz,
    findings      jsonb NOT NULL
);
CREATE INDEX ON failover_reports (connection_id);

-- Quotas

CREATE INDEX unfinished_operations_by_organization ON operations (organization_id) WHERE next_step IS NOT NULL;

-- An organization that has more networks than the default quota of 50 gets a quota that covers
-- them.
UPDATE organizations SET quotas = quotas || jsonb_build_object('networks', networks)
FROM (SELECT organization_id, count(*) AS networks FROM resources WHERE kind = 'network' GROUP BY 1) counted
WHERE id = organization_id AND networks > 50;

-- Paged lists measure their rows with pg_column_compression, which needs Postgres 14. Failing here
-- undoes the migration, so that the older release still runs.
DO $$ BEGIN
    IF current_setting('server_version_num')::int < 140000 THEN
        RAISE 'Trunkline needs Postgres 14 or later. Upgrade Postgres first.';
    END IF;
END $$;
