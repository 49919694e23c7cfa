//! Lists objects once, for commands that need no watch.

use benchfold_events::{Kind, Object};

use crate::api::ResourceUrl;
use crate::{Cluster, ClusterError};

impl Cluster {
    /// The objects of `kind` that have the labels of `selector`, which may be empty.
    pub fn list(
        &self,
        kind: Kind,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<Object>, ClusterError> {
        let url = ResourceUrl::namespaced(kind, namespace).with_labels(selector);
        let cause = match self.run_until_interrupted(self.api.list_objects(&url, kind)) {
            Some(Ok(listing)) => return Ok(listing.objects),
            Some(Err(error)) => error.to_string(),
            None => "interrupted".to_owned(),
        };
        let (plural, server) = (kind.plural(), self.server());
        Err(ClusterError(format!(
            "cannot list {plural} at {server}: {cause}"
        )))
    }
}
