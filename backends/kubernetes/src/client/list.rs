//! One look at a namespace.

use benchfold_events::{Kind, Object};

use crate::api::Address;
use crate::{Cluster, ClusterError};

impl Cluster {
    /// The objects of `kind` that have the labels of `selector`, which may be empty.
    pub fn list(
        &self,
        kind: Kind,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<Object>, ClusterError> {
        let address = Address::within(kind, namespace).with("labelSelector", selector);
        let cause = match self.unless_interrupted(self.api.list_objects(&address, kind)) {
            Some(Ok(listing)) => return Ok(listing.objects),
            Some(Err(fault)) => fault.to_string(),
            None => "interrupted".to_owned(),
        };
        let (plural, server) = (kind.plural(), self.server());
        Err(ClusterError(format!(
            "cannot list {plural} at {server}: {cause}"
        )))
    }
}
