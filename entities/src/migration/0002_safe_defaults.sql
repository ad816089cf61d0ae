-- Subjects

CREATE TABLE subjects (
    name            text PRIMARY KEY,
    -- The organization that first granted it a role. NULL for the installation's own staff and programs.
    organization_id text REFERENCES organizations,
    -- When a role was last taken from it. If it has no role left, any older token is its previous holder's.
    role_lost_at    timestamptz
);
CREATE INDEX ON subjects (organization_id);

-- The organization that each role is granted in. It is NULL for a role on the installation or on a cluster.
CREATE VIEW role_bindings_by_organization AS
SELECT b.*, CASE scope->>'type' WHEN 'organization' THEN scope->>'id' ELSE f.organization_id END AS organization_id
FROM role_bindings b LEFT JOIN folders f ON f.id = b.scope->>'id' AND b.scope->>'type' = 'folder';

-- The tokens that an organization's subjects held when that organization was deleted, and that are not revoked.
CREATE VIEW tokens_of_deleted_organizations AS
SELECT DISTINCT t.id, t.subject, deleted.before->>'name' AS organization_name
FROM tokens t
JOIN audit_trail granted ON granted.target = t.subject AND granted.action = 'roleBinding.Create'
JOIN audit_trail deleted ON deleted.target = granted.organization_id AND deleted.action = 'organization.Delete'
WHERE t.revoked_at IS NULL AND t.created_at < deleted.time
  AND NOT EXISTS (SELECT FROM role_bindings b WHERE b.subject = t.subject AND b.created_at < deleted.time);

-- A subject with a staff or machine role is the installation's, so that deleting an organization cannot lock it out.
INSERT INTO subjects (name, organization_id)
SELECT DISTINCT ON (b.subject) b.subject, o.id
FROM role_bindings_by_organization b LEFT JOIN organizations o ON o.id = b.organization_id
ORDER BY b.subject, b.scope->>'type' IN ('installation', 'cluster') DESC, o.id IS NULL, b.seq;

-- These tokens open nothing today, and would work again for the next customer who chose the same name.
UPDATE tokens SET revoked_at = now()
WHERE id IN (SELECT id FROM tokens_of_deleted_organizations) AND subject NOT IN (SELECT name FROM subjects);

-- A subject that has lost all its roles stays with whoever granted the last one.
INSERT INTO subjects (name, organization_id, role_lost_at)
SELECT target, organization_id, now()
FROM (SELECT DISTINCT ON (target) target, organization_id FROM audit_trail
      WHERE action = 'roleBinding.Create' ORDER BY target, seq DESC) last_grant
WHERE organization_id IS NULL OR organization_id IN (SELECT id FROM organizations)
ON CONFLICT DO NOTHING;

-- Restores

-- pg_restore computes a materialized view afresh, and copies a table. So the two times differ only in a restored dump.
CREATE MATERIALIZED VIEW database_origin AS SELECT now() AS created_at;
ALTER TABLE installation ADD COLUMN known_origin timestamptz;
UPDATE installation SET known_origin = (SELECT created_at FROM database_origin);

-- Ports

-- For CABLED: the organization whose fibre it is, which may have the port again.
ALTER TABLE port_marks ADD COLUMN organization_id text;

-- The audit trail

-- A move is filed under the folder that the resource goes to. This finds it from the folder that it leaves.
CREATE INDEX ON audit_trail (folder_id, seq);
CREATE INDEX moves_out_of_folders ON audit_trail ((before->>'folder_id'), seq) WHERE before->>'folder_id' <> folder_id;

-- Billing

CREATE INDEX ON usage_records (organization_id, started_at);

-- Config files

-- What a config file said of each resource when it was last applied. It outlives the resource, so that the next apply
-- can tell an entry that someone has deleted from a new one.
CREATE TABLE applied_entries (
    -- The time of the export that the file began as, or the empty text for a file that was written by hand.
    file        text NOT NULL,
    resource_id text NOT NULL,
    -- NULL once the file no longer lists the resource. A digest stands in for a BGP key.
    resource    jsonb,
    PRIMARY KEY (file, resource_id)
);

-- The inventory file that an agent last pushed.
ALTER TABLE installation ADD COLUMN applied_inventory jsonb;
