CREATE EXTENSION IF NOT EXISTS btree_gist;

CREATE TABLE installation (
    id                 text PRIMARY KEY,
    -- What the devices' markers say in place of the id, when it was carried over from a config file.
    marked_as          text,
    -- Tells a wrong secret key from the right one at start.
    key_check          text,
    inventory          jsonb,
    -- Random, so that a cache keyed by it stays right when a backup is restored.
    inventory_revision text NOT NULL DEFAULT ''
);
CREATE UNIQUE INDEX one_installation ON installation ((true));

-- Accounts

CREATE TABLE organizations (
    id         text PRIMARY KEY,
    seq        bigserial UNIQUE,
    name       text NOT NULL UNIQUE,
    -- Only the limits that differ from the defaults.
    quotas     jsonb NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE folders (
    id              text PRIMARY KEY,
    seq             bigserial,
    organization_id text NOT NULL REFERENCES organizations,
    name            text NOT NULL,
    created_at      timestamptz NOT NULL DEFAULT now(),
    UNIQUE (organization_id, name)
);

CREATE TABLE tokens (
    id          text PRIMARY KEY,
    seq         bigserial UNIQUE,
    hash        bytea NOT NULL UNIQUE,
    subject     text NOT NULL,
    description text NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    expires_at  timestamptz,
    revoked_at  timestamptz
);

CREATE TABLE sessions (
    hash       bytea PRIMARY KEY,
    token_id   text NOT NULL REFERENCES tokens,
    expires_at timestamptz NOT NULL
);

CREATE TABLE role_bindings (
    id         text PRIMARY KEY,
    seq        bigserial UNIQUE,
    subject    text NOT NULL,
    role       text NOT NULL,
    scope      jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (subject, role, scope)
);

-- Operations

CREATE TABLE operations (
    id               text PRIMARY KEY,
    seq              bigserial UNIQUE,
    workflow         text NOT NULL,
    workflow_version integer NOT NULL,
    -- What the caller asked for, such as Create or Move.
    verb             text NOT NULL,
    organization_id  text NOT NULL,
    folder_id        text NOT NULL,
    resource_id      text NOT NULL,
    created_by       text NOT NULL,
    created_at       timestamptz NOT NULL DEFAULT now(),
    modified_at      timestamptz NOT NULL DEFAULT now(),
    state            jsonb NOT NULL,
    -- NULL once the operation is done. With an error, it names a step of the rollback.
    next_step        text,
    error            jsonb,
    -- Of the next step, in a row.
    failures         integer NOT NULL DEFAULT 0,
    -- NULL while the operation is parked on its versions.
    due_at           timestamptz,
    hinted_at        timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX unfinished_operations ON operations (hinted_at) WHERE next_step IS NOT NULL;
CREATE INDEX ON operations (resource_id, seq);
CREATE INDEX ON operations (folder_id, seq);
CREATE INDEX ON operations (created_at);

CREATE TABLE steps (
    operation_id text NOT NULL REFERENCES operations ON DELETE CASCADE,
    name         text NOT NULL,
    seq          bigserial,
    state        text NOT NULL,
    output       jsonb,
    finished_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- A second fence behind the operation's lock: no step commits twice.
    PRIMARY KEY (operation_id, name)
);

CREATE TABLE step_failures (
    operation_id text NOT NULL REFERENCES operations ON DELETE CASCADE,
    step         text NOT NULL,
    message      text NOT NULL,
    count        integer NOT NULL DEFAULT 1,
    first_at     timestamptz NOT NULL DEFAULT now(),
    last_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (operation_id, step, message)
);

CREATE TABLE idempotency_keys (
    subject      text NOT NULL,
    key          text NOT NULL,
    request      text NOT NULL,
    operation_id text NOT NULL UNIQUE REFERENCES operations ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
    created_at   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (subject, key)
);
CREATE INDEX ON idempotency_keys (created_at);

-- Resources

CREATE TABLE resources (
    id                  text PRIMARY KEY,
    seq                 bigserial,
    kind                text NOT NULL,
    -- NULL for what the operator itself owns.
    organization_id     text REFERENCES organizations,
    folder_id           text REFERENCES folders,
    name                text NOT NULL,
    description         text NOT NULL,
    labels              jsonb NOT NULL,
    deletion_protection boolean NOT NULL,
    created_at          timestamptz NOT NULL,
    spec                jsonb NOT NULL,
    status              text NOT NULL,
    -- The unfinished operation that holds it.
    operation_id        text REFERENCES operations DEFERRABLE INITIALLY DEFERRED,
    CHECK ((status = 'ACTIVE') = (operation_id IS NULL))
);
CREATE INDEX ON resources (folder_id, kind, seq);
CREATE INDEX ON resources (kind, seq);
CREATE INDEX ON resources (organization_id, kind);
CREATE INDEX ON resources (operation_id) WHERE operation_id IS NOT NULL;
CREATE INDEX failover_tests ON resources (id) WHERE spec->>'failover_until' IS NOT NULL;

-- While an operation is under way, the next three tables cover both the old and the new resource.

CREATE TABLE parents (
    resource_id text NOT NULL REFERENCES resources ON DELETE CASCADE,
    parent_id   text NOT NULL REFERENCES resources,
    PRIMARY KEY (resource_id, parent_id)
);
CREATE INDEX ON parents (parent_id);

CREATE TABLE claims (
    key         text PRIMARY KEY,
    resource_id text NOT NULL REFERENCES resources ON DELETE CASCADE
);
CREATE INDEX ON claims (resource_id);

CREATE TABLE prefix_claims (
    resource_id text NOT NULL REFERENCES resources ON DELETE CASCADE,
    scope       text NOT NULL,
    party       text NOT NULL,
    prefix      cidr NOT NULL,
    PRIMARY KEY (resource_id, scope, prefix),
    EXCLUDE USING gist (scope WITH =, party WITH <>, prefix inet_ops WITH &&)
);

CREATE TABLE usage (
    scope   text NOT NULL,
    measure text NOT NULL,
    used    bigint NOT NULL CHECK (used >= 0),
    PRIMARY KEY (scope, measure)
);

-- A value without a row is Free.
CREATE TABLE pool_values (
    kind         text NOT NULL,
    scope        text NOT NULL,
    value        text NOT NULL,
    state        text NOT NULL CHECK (state IN ('BUSY', 'LIMBO')),
    resource_id  text NOT NULL,
    -- A value in Limbo waits for the operation that gave it up, and after that for any devices that missed it.
    -- A Busy one has devices when they missed its move to another cluster.
    operation_id text,
    devices      text[] NOT NULL DEFAULT '{}',
    changed_at   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (kind, scope, value),
    CHECK (CASE state WHEN 'LIMBO' THEN operation_id IS NOT NULL OR devices <> '{}' ELSE operation_id IS NULL END)
);
CREATE INDEX limbo_values ON pool_values (operation_id) WHERE state = 'LIMBO';
CREATE INDEX carried_values ON pool_values (kind, scope, value) WHERE devices <> '{}';

CREATE TABLE port_marks (
    -- Such as ams-access-1/port7.
    port      text NOT NULL,
    mark      text NOT NULL,
    note      text NOT NULL,
    marked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (port, mark)
);

-- The config queue

CREATE TABLE clusters (
    id                 text PRIMARY KEY,
    inventory_revision text NOT NULL,
    last_new           bigint NOT NULL DEFAULT 0,
    dirty              bigint NOT NULL DEFAULT 0,
    deployed           bigint NOT NULL DEFAULT 0,
    -- A blamed version whose operation is to roll itself back.
    to_roll_back       bigint,
    paused             boolean NOT NULL DEFAULT false,
    epoch              bigint NOT NULL DEFAULT 0,
    lease_holder       text,
    lease_expires_at   timestamptz,
    last_contact_at    timestamptz,
    -- What no query filters by: the bisection, the attempt, the last trouble, the devices out of service.
    notes              jsonb NOT NULL DEFAULT '{}',
    created_at         timestamptz NOT NULL DEFAULT now(),
    CHECK (deployed <= dirty AND dirty <= last_new)
);

CREATE TABLE drift (
    cluster_id text NOT NULL REFERENCES clusters ON DELETE CASCADE,
    device     text NOT NULL,
    commands   text NOT NULL,
    found_at   timestamptz NOT NULL DEFAULT now(),
    ended_at   timestamptz,
    PRIMARY KEY (cluster_id, device)
);

-- The last comparison of a cluster's config with the file that feeds its devices.
CREATE TABLE comparisons (
    cluster_id      text PRIMARY KEY REFERENCES clusters ON DELETE CASCADE,
    version         bigint NOT NULL,
    compared_at     timestamptz NOT NULL DEFAULT now(),
    differing_since timestamptz,
    total           bigint NOT NULL,
    differences     jsonb NOT NULL,
    push_error      text NOT NULL
);

CREATE TABLE versions (
    cluster_id   text NOT NULL REFERENCES clusters ON DELETE CASCADE,
    version      bigint NOT NULL,
    -- NULL for an inventory edit.
    operation_id text REFERENCES operations ON DELETE CASCADE,
    -- For staff only: what a device said when this version was blamed, and the commands of the deploy that ended on it.
    rejection    text,
    commands     jsonb,
    created_at   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (cluster_id, version)
);
CREATE INDEX ON versions (operation_id);

CREATE TABLE changes (
    cluster_id   text NOT NULL REFERENCES clusters ON DELETE CASCADE,
    piece        text NOT NULL,
    version      bigint NOT NULL,
    operation_id text NOT NULL,
    -- NULL removes the piece. Every deploy reads it as text, so it is stored as text.
    content      json,
    withdrawn    boolean NOT NULL DEFAULT false,
    PRIMARY KEY (cluster_id, piece, version)
);
CREATE INDEX ON changes (operation_id);

-- The audit trail. It refers to nothing, since it outlives what it tells of.

CREATE TABLE audit_trail (
    seq             bigserial PRIMARY KEY,
    time            timestamptz NOT NULL DEFAULT now(),
    subject         text NOT NULL,
    action          text NOT NULL,
    target          text NOT NULL,
    organization_id text,
    folder_id       text,
    operation_id    text,
    error           text,
    before          jsonb,
    after           jsonb
);
CREATE INDEX ON audit_trail (organization_id, seq);
CREATE INDEX ON audit_trail (target, seq);

CREATE FUNCTION refuse_rewrite() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN RAISE EXCEPTION 'the audit trail is append-only'; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_trail EXECUTE FUNCTION refuse_rewrite();

-- Monitoring. The next poll replaces all of it, so it is not worth the log. A crash empties it.

CREATE UNLOGGED TABLE reader_leases (
    device     text PRIMARY KEY,
    holder     text NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE UNLOGGED TABLE readings (
    resource_id text PRIMARY KEY,
    read_at     timestamptz NOT NULL,
    valid_until timestamptz NOT NULL,
    state       jsonb NOT NULL,
    -- Triples of the time in milliseconds, and the bits a second to and from the cloud.
    traffic     float8[] NOT NULL
);

-- The last request for each connection's routes.
CREATE UNLOGGED TABLE looks (
    resource_id text PRIMARY KEY,
    device      text NOT NULL,
    watched     jsonb NOT NULL,
    asked_at    timestamptz NOT NULL DEFAULT now(),
    taken       boolean NOT NULL DEFAULT false,
    answered_at timestamptz,
    -- NULL if the device could not be read.
    answer      jsonb
);
CREATE INDEX untaken_looks ON looks (device) WHERE NOT taken;

-- Billing. It refers to nothing, since it outlives resources and folders.

CREATE TABLE activations (
    trunk_id      text PRIMARY KEY,
    activated_at  timestamptz NOT NULL DEFAULT date_trunc('second', now()),
    reason        text NOT NULL,
    connection_id text
);

CREATE TABLE spans (
    seq             bigserial PRIMARY KEY,
    resource_id     text NOT NULL,
    organization_id text NOT NULL,
    folder_id       text NOT NULL,
    trunk_id        text NOT NULL,
    sku             text NOT NULL,
    quantity        integer NOT NULL,
    -- It begins at the span's start. A span that is metered to its end is deleted.
    metered_until   timestamptz NOT NULL,
    ended_at        timestamptz CHECK (ended_at >= metered_until)
);
CREATE UNIQUE INDEX open_spans ON spans (resource_id, sku) WHERE ended_at IS NULL;
CREATE INDEX ON spans (metered_until);

CREATE TABLE usage_records (
    -- Made of the resource, the SKU and the start, so that no time is billed twice.
    id              text PRIMARY KEY,
    seq             bigserial,
    organization_id text NOT NULL,
    folder_id       text NOT NULL,
    resource_id     text NOT NULL,
    trunk_id        text NOT NULL,
    sku             text NOT NULL,
    quantity        integer NOT NULL,
    started_at      timestamptz NOT NULL,
    ended_at        timestamptz NOT NULL,
    -- NULL once the billing system has it.
    send_at         timestamptz DEFAULT now()
);
CREATE INDEX ON usage_records (folder_id, started_at);
CREATE INDEX unsent_records ON usage_records (send_at, seq) WHERE send_at IS NOT NULL;

CREATE TABLE price_lists (
    -- Such as 2026-03.
    month text COLLATE "C" PRIMARY KEY,
    list  jsonb NOT NULL
);
