//! A pod's volumes, each of them a folder of the node.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::storage::TempStorage;
use crate::environment::Environment;
use crate::executor::{Error, Files, Isolation, Medium, Mount};
use crate::objects::{HostObject, write_files};
use crate::spec::{ContainerSpec, Volume};

/// All but those of claims and host paths are the pod's own, and are removed on drop.
pub(crate) struct Volumes {
    volumes: BTreeMap<String, Folder>,
    own: Vec<PathBuf>,
    /// The objects that its volumes name.
    objects: BTreeMap<String, HostObject>,
    /// A folder that every container sees at the node's own path.
    checkouts: Option<PathBuf>,
    pub(super) storage: Arc<TempStorage>,
}

struct Folder {
    path: PathBuf,
    is_read_only: bool,
    /// That of the folders that are made within it.
    mode: u32,
}

const HOST_PATH_MODE: u32 = 0o755;

impl Volumes {
    pub(crate) fn new(
        storage: Arc<TempStorage>,
        objects: BTreeMap<String, HostObject>,
        checkouts: Option<PathBuf>,
    ) -> Self {
        Self {
            volumes: BTreeMap::new(),
            own: Vec::new(),
            objects,
            checkouts,
            storage,
        }
    }

    pub(super) fn isolation(&self) -> Isolation {
        self.storage.executor.node().isolation
    }

    /// A container may run as any user. The folder above keeps the node's other users out.
    pub(super) fn mode(&self) -> u32 {
        match self.isolation() {
            Isolation::Processes => 0o700,
            Isolation::Containers => 0o777,
        }
    }

    pub(super) fn create(&mut self, volume: &Volume) -> Result<(), Error> {
        let folder = Folder {
            path: self.create_folder(volume)?,
            is_read_only: volume.config_map.is_some(),
            mode: (volume.host_path.as_ref()).map_or(self.mode(), |_| HOST_PATH_MODE),
        };
        self.volumes.insert(volume.name.clone(), folder);
        Ok(())
    }

    fn create_folder(&mut self, volume: &Volume) -> Result<PathBuf, Error> {
        let (storage, mode) = (Arc::clone(&self.storage), self.mode());
        if let Some(host_path) = &volume.host_path {
            let path = std::path::absolute(&host_path.path)?;
            if host_path.r#type.as_deref() == Some("DirectoryOrCreate") {
                storage.node().create_folder(&path, HOST_PATH_MODE)?;
            }
            return Ok(path);
        }
        let medium = match &*volume.empty_dir.medium {
            "Memory" => Medium::Memory,
            _ => Medium::Disk,
        };
        let gone = |name| Error::Failed(format!("{name} has gone"));
        let find = |name| self.objects.get(name).cloned().ok_or_else(|| gone(name));
        let object = volume.object().map(find).transpose()?;
        let folder = match object.as_ref().zip(volume.object()) {
            Some((HostObject::Claim, name)) => self.parent(medium)?.join(name),
            _ => self.new_own_path(self.parent(medium)?),
        };
        match object.zip(volume.config_map.as_ref()) {
            Some((HostObject::ConfigMap(files), source)) => {
                storage.put(&folder, |host, draft| {
                    host.create_folder(draft, mode)?;
                    write_files(&files, source, |below| subfolder(host, draft, below, mode))
                })?
            }
            _ => storage.node().create_folder(&folder, mode)?,
        }
        Ok(folder)
    }

    /// The folder that holds what is mounted.
    pub(super) fn parent(&self, medium: Medium) -> Result<PathBuf, Error> {
        let parent = self.storage.node().temp_folder(medium)?;
        // Without mounts, the path lands in shell scripts without quotes.
        let plain = |character: char| {
            self.isolation() == Isolation::Containers
                || character.is_alphanumeric()
                || "/._-+@".contains(character)
        };
        match parent.to_str() {
            Some(text) if text.chars().all(plain) => Ok(parent),
            _ => Err(Error::Failed(format!(
                "TMPDIR is `{}`; volumes need a path without spaces or shell characters",
                parent.parent().unwrap_or(&parent).display()
            ))),
        }
    }

    /// The path for a folder that goes with the pod. It is short, as that of a socket must be.
    pub(super) fn new_own_path(&mut self, parent: PathBuf) -> PathBuf {
        let name = format!("{:012x}", uuid::Uuid::new_v4().as_u128() >> 80);
        let path = parent.join(name);
        self.own.push(path.clone());
        path
    }

    pub(super) fn mounts(
        &self,
        container: &ContainerSpec,
        environment: &Environment,
    ) -> Result<Vec<Mount>, Error> {
        let shared = self.checkouts.iter().map(|folder| Mount {
            source: folder.clone(),
            target: folder.display().to_string(),
            read_only: false,
        });
        let shared = shared.filter(|_| self.isolation() == Isolation::Containers);
        let mut mounts = Vec::from_iter(shared);
        for mount in &container.volume_mounts {
            let missing = || Error::Failed(format!("there is no volume `{}`", mount.name));
            let folder = self.volumes.get(&mount.name).ok_or_else(missing)?;
            let sub_path = mount.sub_path.clone() + &environment.expand(&mount.sub_path_expr);
            mounts.push(Mount {
                source: self.subfolder(folder, Path::new(&sub_path))?,
                target: format!("/{}", mount.mount_path.trim_matches('/')),
                read_only: mount.read_only || folder.is_read_only,
            });
        }
        Ok(mounts)
    }

    /// Makes the node's folder `path`, if that is within a volume.
    pub(super) fn create_within(&self, path: &Path) -> Result<(), Error> {
        for folder in self.volumes.values() {
            if let Ok(below) = path.strip_prefix(&folder.path) {
                self.subfolder(folder, below)?;
            }
        }
        Ok(())
    }

    fn subfolder(&self, volume: &Folder, below: &Path) -> Result<PathBuf, Error> {
        subfolder(self.storage.node(), &volume.path, below, volume.mode)
    }
}

impl Drop for Volumes {
    fn drop(&mut self) {
        let files = self.storage.node();
        self.own.iter().for_each(|it| files.remove(it));
    }
}

/// An earlier container may have put a file there, which is then mounted alone.
fn subfolder(files: &dyn Files, volume: &Path, below: &Path, mode: u32) -> Result<PathBuf, Error> {
    let mut folder = volume.to_owned();
    for component in below.components() {
        match component {
            Component::Normal(name) => folder.push(name),
            Component::CurDir => continue,
            _ => {
                let cause = format!("`{}` leads out of its volume", below.display());
                return Err(Error::Failed(cause));
            }
        }
        files.create_folder(&folder, mode)?;
    }
    Ok(folder)
}
