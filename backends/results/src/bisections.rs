//! Keeps what a bisection has measured so far, and gives an alert what one has found.

use benchfold_events::{EarlierPairs, Fingerprint, Investigation, Scope, Span, Time};
use serde_json::json;

use crate::error::Result;
use crate::reader::Reader;
use crate::rows::{AlertRow, parse_json};
use crate::writer::Writer;

/// Older samples may be of another compiler or script, though the spec is the same.
const LIFETIME: Span = Span::seconds(7 * 24 * 3600);

fn oldest_kept(now: Time) -> i64 {
    now.timestamp_micros() - LIFETIME.as_millis() as i64 * 1000
}

impl Reader<'_> {
    /// The pairs that were saved under this digest within the last week.
    pub fn saved_pairs(&self, digest: &Fingerprint, now: Time) -> Result<Option<EarlierPairs>> {
        let sql = "SELECT pairs FROM benchfold_bisections WHERE digest = $1 AND saved_at >= $2";
        let saved = self
            .database
            .value(sql, &[&digest.to_string(), &oldest_kept(now)])?;
        saved.map(parse_json).transpose()
    }
}

impl Writer<'_> {
    /// Replaces the pairs under this digest, or deletes them.
    pub fn save_pairs(&mut self, digest: &Fingerprint, pairs: Option<&EarlierPairs>) -> Result {
        let (digest, now) = (digest.to_string(), self.now.timestamp_micros());
        let sql = "DELETE FROM benchfold_bisections WHERE digest = $1 OR saved_at < $2";
        self.database
            .execute(sql, &[&digest, &oldest_kept(self.now)])?;
        let sql = "INSERT INTO benchfold_bisections VALUES ($1, $2, $3)";
        pairs.map_or(Ok(()), |it| {
            self.database
                .execute(sql, &[&digest, &now, &json!(it).to_string()])
        })
    }

    /// Gives the alert what its investigation has found, if the scope still has it. A person's
    /// decision stays, and a finding gives way only to one that tells as much.
    pub fn record_investigation(
        &mut self,
        scope: &Scope,
        id: &str,
        found: &Investigation,
    ) -> Result {
        let Some(scope_id) = self.reader().scope_id(scope)? else {
            return Ok(());
        };
        let Some(mut alert) = AlertRow::find(self.database, scope_id, id)? else {
            return Ok(());
        };
        let tells = |it: &Investigation| it.state().is_some();
        if tells(found) || !alert.investigation.as_ref().is_some_and(tells) {
            alert.set_investigation(found.clone());
            alert.save(self.database)?;
        }
        Ok(())
    }
}
