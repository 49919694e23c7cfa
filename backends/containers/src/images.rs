//! Finds or pulls images. Each name is resolved once, so a tag that moves changes nothing.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use benchfold_events::ImageDigest;
use benchfold_local::executor::{Container, Error, Executor, Host, Image, Output, PullPolicy};
use serde::Deserialize;

use crate::engine::Engine;
use crate::lock;

/// What the engine's `image inspect` tells.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Resolved {
    pub(crate) id: String,
    repo_digests: Option<Vec<String>>,
    #[serde(default)]
    config: Config,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Config {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    user: Option<String>,
}

pub(crate) struct Images {
    engine: Engine,
    on_pull: fn(&str),
    /// Each has a lock of its own, so that one pull holds up no other image.
    known: Mutex<BTreeMap<String, Arc<Mutex<Option<Resolved>>>>>,
}

impl Images {
    pub(crate) fn new(engine: Engine, on_pull: fn(&str)) -> Self {
        Self {
            engine,
            on_pull,
            known: Mutex::default(),
        }
    }

    pub(crate) fn resolve(&self, image: &Image) -> Result<Resolved, Error> {
        let entry = Arc::clone(lock(&self.known).entry(image.name.clone()).or_default());
        let mut entry = lock(&entry);
        if let Some(known) = &*entry {
            return Ok(known.clone());
        }
        let pull = || {
            (self.on_pull)(&image.name);
            let name = qualified(&image.name);
            self.pull(&name).and_then(|()| self.inspect(&name))
        };
        let found = match image.pull {
            PullPolicy::Always => pull(),
            PullPolicy::IfNotPresent => self.inspect(&image.name).or_else(|_| pull()),
            PullPolicy::Never => self.inspect(&image.name),
        };
        let found = found.map_err(|it| Error::Image(image.name.clone(), it.to_string()))?;
        // The Run's later pods give it this name.
        if let Some(pin) = ImageDigest::of(&image.name, &found.digest(&image.name)) {
            let entry = Arc::new(Mutex::new(Some(found.clone())));
            lock(&self.known).insert(format!("{}@{}", pin.image, pin.digest), entry);
        }
        Ok(entry.insert(found).clone())
    }

    fn inspect(&self, name: &str) -> Result<Resolved, Error> {
        let json = self.engine.ask(&["image", "inspect", "--", name])?;
        let [image] = serde_json::from_str(&json).map_err(io::Error::from)?;
        Ok(image)
    }

    /// It may take minutes, so it runs under a supervisor, and ends when we do.
    fn pull(&self, name: &str) -> Result<(), Error> {
        let mut container = Container::default();
        container.command = self.engine.argv(&["pull", "--quiet", "--", name]);
        let (mut errors, stderr) = io::pipe()?;
        let (stdout, stderr) = (Box::new(io::sink()), Box::new(stderr));
        let process = Host::new()?.start(&container, Output { stdout, stderr })?;
        let mut said = Vec::new();
        errors.read_to_end(&mut said)?;
        match process.wait()?.code {
            0 => Ok(()),
            _ => Err(self.engine.failure(&said)),
        }
    }
}

/// A name without a registry is one of Docker Hub, as on a cluster. Podman would ask which.
fn qualified(name: &str) -> String {
    match name.split_once('/') {
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => name.to_owned(),
        _ => format!("docker.io/{name}"),
    }
}

impl Resolved {
    /// As a kubelet's `imageID`: the repository and digest, or the ID of an image that has none.
    pub(crate) fn digest(&self, name: &str) -> String {
        let own = || format!("sha256:{}", self.id.trim_start_matches("sha256:"));
        let digests = self.repo_digests.iter().flatten();
        // It may have been pushed to other repositories than that of `name`.
        let tag = name.split('@').next().unwrap_or_default();
        let is_named = |id: &str| ImageDigest::of(tag, id).is_some_and(|it| it.pullable);
        let nearest = digests.min_by_key(|it| (!is_named(it), *it));
        nearest.cloned().unwrap_or_else(own)
    }

    /// Kubernetes' rule: a `command` replaces both of the image's lists, and `args` only the second.
    pub(crate) fn complete(&self, container: &Container) -> Result<Container, Error> {
        let mut container = container.clone();
        if container.command.is_empty() {
            container.command = self.config.entrypoint.clone().unwrap_or_default();
            if container.args.is_empty() {
                container.args = self.config.cmd.clone().unwrap_or_default();
            }
        }
        match container.command.is_empty() && container.args.is_empty() {
            true => Err(Error::Failed(
                "its image has no entry point, so it needs a `command`".to_owned(),
            )),
            false => Ok(container),
        }
    }

    /// The flag for a container that does not run as the image says.
    pub(crate) fn user_flag(&self, container: &Container) -> Option<String> {
        let own = self.config.user.as_deref().unwrap_or_default();
        let own = own.split(':').next().filter(|it| !it.is_empty());
        let user = (container.user).map_or(own.unwrap_or("0").to_owned(), |it| it.to_string());
        match container.group {
            Some(group) => Some(format!("--user={user}:{group}")),
            None => container.user.map(|_| format!("--user={user}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_that_of_the_repository_that_was_named() {
        let image = |digests: &[&str]| {
            let json = serde_json::json!({"Id": "c", "RepoDigests": digests});
            serde_json::from_value::<Resolved>(json).unwrap()
        };
        let digests = ["a.test/copy@sha256:a", "b.test:5000/app@sha256:b"];
        assert_eq!(image(&digests).digest("b.test:5000/app:1"), digests[1]);
        assert_eq!(image(&[]).digest("app"), "sha256:c");
    }

    #[test]
    fn only_a_name_without_a_registry_is_one_of_docker_hub() {
        for name in ["redis", "redis:7.4", "grafana/k6", "redis@sha256:a"] {
            assert_eq!(qualified(name), format!("docker.io/{name}"));
        }
        for name in ["example.com/a", "localhost/a", "registry:5000/a/b:1"] {
            assert_eq!(qualified(name), name);
        }
    }
}
