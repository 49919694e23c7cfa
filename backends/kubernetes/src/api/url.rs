//! The paths and queries of requests to the API server.

use benchfold_events::{CustomKind, Kind, Target, keys};

/// A resource type, as it appears in paths and in RBAC rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Resource {
    api_version: &'static str,
    pub(crate) plural: &'static str,
}

impl Resource {
    pub(crate) const CONFIG_MAPS: Self = Self::core("configmaps");
    pub(crate) const EVENTS: Self = Self::core("events");
    pub(crate) const NAMESPACES: Self = Self::core("namespaces");
    pub(crate) const SECRETS: Self = Self::core("secrets");

    pub(crate) const SELF_SUBJECT_REVIEWS: Self = Self {
        api_version: "authentication.k8s.io/v1",
        plural: "selfsubjectreviews",
    };

    /// A placeholder for another operator's kind. Its [`ResourceUrl`] says which.
    pub(crate) const CUSTOM: Self = Self::core("objects of another kind");

    const fn core(plural: &'static str) -> Self {
        Self {
            api_version: "v1",
            plural,
        }
    }

    pub(crate) fn of(kind: Kind) -> Self {
        let plural = kind.plural();
        Self {
            api_version: kind.api_version(),
            plural,
        }
    }

    pub(crate) fn is_ours(self) -> bool {
        self.api_version == keys::API_VERSION
    }
}

/// The path and query of a request: a collection or one object, with selectors and options.
#[derive(Clone, Debug)]
pub(crate) struct ResourceUrl {
    pub(crate) resource: Resource,
    pub(super) custom: Option<CustomKind>,
    namespace: Option<String>,
    name: Option<String>,
    subresource: Option<&'static str>,
    query: Vec<(&'static str, String)>,
}

impl ResourceUrl {
    /// All objects of a type, in one namespace or in all.
    pub(crate) fn all(resource: Resource, namespace: Option<&str>) -> Self {
        Self {
            resource,
            custom: None,
            namespace: namespace.map(str::to_owned),
            name: None,
            subresource: None,
            query: Vec::new(),
        }
    }

    pub(crate) fn namespaced(kind: Kind, namespace: &str) -> Self {
        let namespace = Some(namespace).filter(|_| kind != Kind::Node);
        Self::all(Resource::of(kind), namespace)
    }

    pub(crate) fn custom(kind: &CustomKind, namespace: Option<&str>) -> Self {
        Self {
            custom: Some(kind.clone()),
            ..Self::all(Resource::CUSTOM, namespace)
        }
    }

    pub(crate) fn of(target: &Target) -> Self {
        Self::namespaced(target.kind, &target.namespace).named(&target.name)
    }

    pub(crate) fn named(mut self, name: &str) -> Self {
        self.name = Some(name.to_owned());
        self
    }

    pub(crate) fn subresource(mut self, subresource: &'static str) -> Self {
        self.subresource = Some(subresource);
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
        let escape =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let (api_version, plural) = match &self.custom {
            Some(kind) => (&*kind.api_version, &*kind.plural),
            None => (self.resource.api_version, self.resource.plural),
        };
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        let segments = [
            Some(format!("/{root}")),
            Some(Vec::from_iter(api_version.splitn(2, '/').map(escape)).join("/")),
            self.namespace
                .as_ref()
                .map(|it| format!("namespaces/{}", escape(it))),
            Some(escape(plural)),
            self.name.as_deref().map(escape),
            self.subresource.map(str::to_owned),
        ];
        let path = segments.into_iter().flatten().collect::<Vec<_>>().join("/");
        let mut query = form_urlencoded::Serializer::new(String::new());
        format!("{path}?{}", query.extend_pairs(&self.query).finish())
    }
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
