//! Reads the file's baseline from the API to merge against it, and records the new baseline.

use std::collections::BTreeMap;

use trunkline_client::Error;
use trunkline_wire::migration::{CompareKeysRequest, RecordBaselineRequest};

use super::Push;
use crate::{
    LiveState, WantedState,
    estate::is_placeholder_id,
    merge::{self, Authority, Base, Merged},
};

const KEYS_PER_CALL: usize = 2_000;
const DROPPED_PER_CALL: usize = 5_000;
/// A call takes no further entry once it has this many bytes. The API accepts a body of 1 MiB, and
/// one entry with all its routes is far smaller than the remainder.
const ENTRY_BYTES_PER_CALL: usize = 512 * 1024;

impl Push<'_> {
    pub(super) async fn merge(&self, live: &LiveState) -> Result<Merged, Error> {
        let origin = &self.file.origin;
        let baseline = self.api.baseline(origin).await?;
        let mut base = Base::new(baseline, live, origin.exported_at.is_some());
        let mut forgotten = Vec::new();
        loop {
            let mut merged = self.merge_against(live, &base).await?;
            if merged.revived.is_empty() || !merged.conflicts.is_empty() {
                merged.dropped.extend(forgotten);
                return Ok(merged);
            }
            // A resource that is created again gets a new id. So its entry is merged again, as if
            // the file had never had it.
            base.listed
                .resources
                .retain(|id, _| !merged.revived.contains(id));
            forgotten.extend(merged.revived);
        }
    }

    /// Tells the API which entries are applied, so that the next run compares the file with those.
    pub(super) async fn record_baseline(&self, merged: Merged) -> Result<(), Error> {
        let origin = &self.file.origin;
        let empty_request = RecordBaselineRequest {
            file_name: origin.file_name.clone(),
            exported_at: origin.exported_at,
            ..Default::default()
        };
        if merged.new_folder_paths.is_some() {
            let request = RecordBaselineRequest {
                folder_paths: merged.new_folder_paths,
                ..empty_request.clone()
            };
            self.api.record_baseline(&request).await?;
        }
        for chunk in merged.dropped.chunks(DROPPED_PER_CALL) {
            let request = RecordBaselineRequest {
                dropped: chunk.to_vec(),
                ..empty_request.clone()
            };
            self.api.record_baseline(&request).await?;
        }
        let mut entries = merged.applied.into_iter().peekable();
        while entries.peek().is_some() {
            let mut request = empty_request.clone();
            let mut bytes = 0;
            while let Some(entry) = entries.next_if(|_| bytes < ENTRY_BYTES_PER_CALL) {
                bytes += serde_json::json!(entry).to_string().len();
                request.listed.push(entry);
            }
            self.api.record_baseline(&request).await?;
        }
        Ok(())
    }

    async fn merge_against(&self, live: &LiveState, base: &Base) -> Result<Merged, Error> {
        let renamed = merge::follow_renames(self.file, base);
        let base_entries = (self.authority != Authority::Mirror).then_some(&base.listed);
        let file = merge::with_api_ids(&renamed.file, live, base_entries);
        let key_digests = self.key_digests(&file).await?;
        let mut merged = merge::merge(&file, live, base, &key_digests, self.authority);
        merged.left_alone.extend(renamed.messages);
        merged.new_folder_paths =
            Some(renamed.folder_paths).filter(|paths| *paths != base.folder_paths);
        Ok(merged)
    }

    /// Returns the digests of the file's BGP keys, by the id of each connection that the API has or
    /// had. Only the API can compute a digest, since that takes its secret key.
    async fn key_digests(&self, file: &WantedState) -> Result<BTreeMap<String, String>, Error> {
        let keys: Vec<_> = file
            .keys
            .iter()
            .filter(|(id, _)| !is_placeholder_id(id.as_str()))
            .collect();
        let mut digests = BTreeMap::new();
        for chunk in keys.chunks(KEYS_PER_CALL) {
            let keys = chunk
                .iter()
                .map(|(id, key)| (id.to_string(), key.expose().to_owned()))
                .collect();
            let reply = self.api.compare_keys(&CompareKeysRequest { keys }).await?;
            digests.extend(reply.key_digests);
        }
        Ok(digests)
    }
}
