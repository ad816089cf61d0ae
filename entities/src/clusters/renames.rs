//! Gives a renamed device its new name in everything that is stored under the old one. The audit
//! trail keeps the old name, and has an entry for the rename.

use trunkline_domain::id::{ClusterId, DeviceName};

use crate::{Result, Tx, db::prelude::*};

/// In each statement, `$1` is the old name and `$2` the new one.
const STATEMENTS: [&str; 15] = [
    "UPDATE trunk_offers SET device = $2 WHERE device = $1",
    "UPDATE handoffs SET edge = $2,
         message = CASE WHEN is_removed THEN jsonb_set(message, '{edgeDeviceName}', to_jsonb($2::text)) ELSE message END
     WHERE edge = $1",
    "UPDATE applied_entries SET resource = jsonb_set(resource, '{spec,placement,device}', to_jsonb($2::text))
     WHERE resource #>> '{spec,placement,device}' = $1",
    "UPDATE resources SET spec = jsonb_set(spec, '{placement,device}', to_jsonb($2::text))
     WHERE kind = 'trunk' AND spec #>> '{placement,device}' = $1",
    "UPDATE resources SET spec = jsonb_set(spec, '{relocation,placement,device}', to_jsonb($2::text))
     WHERE kind = 'trunk' AND spec #>> '{relocation,placement,device}' = $1",
    "UPDATE resources SET spec = jsonb_set(spec, '{site,devices}', (spec #> '{site,devices}') - $1::text || to_jsonb($2::text))
     WHERE kind = 'maintenance' AND jsonb_exists(spec #> '{site,devices}', $1)",
    "UPDATE changes SET content = jsonb_set(content::jsonb, '{trunk,1,accessDevice}', to_jsonb($2::text))::json
     WHERE starts_with(piece, 'trunk/') AND content #>> '{trunk,1,accessDevice}' = $1",
    "UPDATE changes SET content = jsonb_set(content::jsonb, '{drain,1,devices}',
                                            (content::jsonb #> '{drain,1,devices}') - $1::text || to_jsonb($2::text))::json
     WHERE starts_with(piece, 'drain/') AND jsonb_exists(content::jsonb #> '{drain,1,devices}', $1)",
    "UPDATE pool_values SET value = $2 || substr(value, length($1) + 1)
     WHERE kind = 'PORT' AND starts_with(value, $1 || '/')",
    "UPDATE pool_values SET devices = array_replace(devices, $1, $2) WHERE $1 = ANY(devices)",
    "UPDATE port_marks SET port = $2 || substr(port, length($1) + 1) WHERE starts_with(port, $1 || '/')",
    "UPDATE usage SET scope = $2 || substr(scope, length($1) + 1)
     WHERE measure = 'jointMbps' AND starts_with(scope, $1 || '/')",
    "UPDATE drift SET device = $2 WHERE device = $1",
    "UPDATE missed_changes SET device = $2 WHERE device = $1",
    "UPDATE reader_leases SET device = $2 WHERE device = $1",
];

/// A device that once had the new name may have left rows behind. `$1` is that name.
const LEFTOVERS: [&str; 5] = [
    "DELETE FROM handoffs WHERE edge = $1 AND is_removed AND NOT is_awaited",
    "DELETE FROM port_marks WHERE starts_with(port, $1 || '/')",
    "DELETE FROM usage WHERE measure = 'jointMbps' AND starts_with(scope, $1 || '/')",
    "DELETE FROM drift WHERE device = $1",
    "DELETE FROM reader_leases WHERE device = $1",
];

/// The history of one cluster, which is `$3`.
const HISTORY: [&str; 3] = [
    "UPDATE versions SET commands = commands - $1::text || jsonb_build_object($2::text, commands -> $1::text)
     WHERE cluster_id = $3 AND jsonb_exists(commands, $1)",
    "UPDATE operations SET state = jsonb_set(state, '{before,spec,placement,device}', to_jsonb($2::text))
     WHERE id IN (SELECT operation_id FROM versions WHERE cluster_id = $3)
       AND state #>> '{before,spec,placement,device}' = $1",
    "UPDATE operations SET state = jsonb_set(state, '{after,spec,placement,device}', to_jsonb($2::text))
     WHERE id IN (SELECT operation_id FROM versions WHERE cluster_id = $3)
       AND state #>> '{after,spec,placement,device}' = $1",
];

/// The caller must hold the inventory's lock and the cluster's, and no unfinished operation may name
/// the device.
pub async fn apply(tx: &Tx, cluster: &ClusterId, old: &DeviceName, new: &DeviceName) -> Result<()> {
    for statement in LEFTOVERS {
        sql!(statement, new.as_str()).run(tx).await?;
    }
    for statement in STATEMENTS {
        sql!(statement, old.as_str(), new.as_str()).run(tx).await?;
    }
    for statement in HISTORY {
        sql!(statement, old.as_str(), new.as_str(), cluster.as_str())
            .run(tx)
            .await?;
    }
    Ok(())
}
