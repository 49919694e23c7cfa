//! The paths and queries of requests to the API server.

use benchfold_events::{CustomKind, Kind, Target, keys};

/// A resource type, as it appears in paths and in RBAC rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Resource {
    api_version: &'static str,
    pub(crate) plural: &'static str,
}

impl Resource {
    pub(crate) const CONFIG_MAPS: Self = Self::new("v1", "configmaps");
    pub(crate) const EVENTS: Self = Self::new("v1", "events");
    pub(crate) const NAMESPACES: Self = Self::new("v1", "namespaces");
    pub(crate) const SECRETS: Self = Self::new("v1", "secrets");
    pub(crate) const SELF_SUBJECT_REVIEWS: Self =
        Self::new("authentication.k8s.io/v1", "selfsubjectreviews");
    /// A placeholder for another operator's kind. Its [`ResourceUrl`] says which.
    pub(crate) const CUSTOM: Self = Self::new("v1", "objects of another kind");

    const fn new(api_version: &'static str, plural: &'static str) -> Self {
        Self {
            api_version,
            plural,
        }
    }

    pub(crate) fn of(kind: Kind) -> Self {
        Self::new(kind.api_version(), kind.plural())
    }

    pub(crate) fn is_ours(self) -> bool {
        self.api_version == keys::API_VERSION
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ResourceUrl {
    pub(crate) resource: Resource,
    pub(super) custom: Option<CustomKind>,
    path: String,
    query: Vec<(&'static str, String)>,
}

impl ResourceUrl {
    /// All objects of a type, in one namespace or in all.
    pub(crate) fn all(resource: Resource, namespace: Option<&str>) -> Self {
        Self {
            resource,
            custom: None,
            path: collection_path(resource.api_version, resource.plural, namespace),
            query: Vec::new(),
        }
    }

    pub(crate) fn of_kind(kind: Kind, namespace: Option<&str>) -> Self {
        Self::all(Resource::of(kind), namespace.filter(|_| kind != Kind::Node))
    }

    pub(crate) fn namespaced(kind: Kind, namespace: &str) -> Self {
        Self::of_kind(kind, Some(namespace))
    }

    pub(crate) fn custom(kind: &CustomKind, namespace: Option<&str>) -> Self {
        Self {
            custom: Some(kind.clone()),
            path: collection_path(&kind.api_version, &kind.plural, namespace),
            ..Self::all(Resource::CUSTOM, namespace)
        }
    }

    pub(crate) fn of(target: &Target) -> Self {
        Self::namespaced(target.kind, &target.namespace).named(&target.name)
    }

    /// An object of this collection, or a subresource of this object.
    pub(crate) fn named(mut self, name: &str) -> Self {
        self.path = format!("{}/{}", self.path, escape(name));
        self
    }

    pub(crate) fn with(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.push((key, value.to_string()));
        self
    }

    /// Selects by name. Unlike the object's own URL, this can be listed and watched.
    pub(crate) fn with_name_selector(self, name: &str) -> Self {
        self.with("fieldSelector", format!("metadata.name={name}"))
    }

    /// Adds a requirement to its label selector.
    pub(crate) fn with_labels(mut self, requirement: &str) -> Self {
        match self.query.iter_mut().find(|it| it.0 == "labelSelector") {
            Some((_, selector)) => *selector = format!("{selector},{requirement}"),
            None => return self.with("labelSelector", requirement),
        }
        self
    }

    pub(super) fn path_and_query(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!("{}?{}", self.path, query.extend_pairs(&self.query).finish())
    }
}

fn collection_path(api_version: &str, plural: &str, namespace: Option<&str>) -> String {
    let api = match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
        None => format!("/api/{}", escape(api_version)),
    };
    let scope = namespace.map(|it| format!("/namespaces/{}", escape(it)));
    format!("{api}{}/{}", scope.unwrap_or_default(), escape(plural))
}

fn escape(segment: &str) -> String {
    form_urlencoded::byte_serialize(segment.as_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_selectors_cannot_change_the_path() {
        let url = ResourceUrl::namespaced(Kind::Job, "a/b")
            .named("c?d")
            .with_labels("e=f&g");
        assert_eq!(
            url.path_and_query(),
            "/apis/batch/v1/namespaces/a%2Fb/jobs/c%3Fd?labelSelector=e%3Df%26g"
        );
    }
}
