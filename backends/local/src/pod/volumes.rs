//! A pod's volumes, and its commands with the mount paths rewritten to them.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use super::mounts::Mounts;
use crate::environment::{Environment, PodInfo};
use crate::objects::{HostObject, write_files};
use crate::remove::force_remove;
use crate::spec::{ContainerSpec, Volume};
use crate::supervisor::CommandSpec;
use crate::temp_folder::TempFolder;

/// The volume for termination messages. The space keeps it apart from a manifest's volumes.
const MESSAGE_VOLUME: &str = "termination messages";

/// Holds the temporary files of all pods. Each folder is made when it is first needed.
#[derive(Default)]
pub(crate) struct TempStorage {
    disk: OnceLock<io::Result<TempFolder>>,
    memory: OnceLock<io::Result<TempFolder>>,
}

impl TempStorage {
    fn on_disk(&self) -> &io::Result<TempFolder> {
        self.disk
            .get_or_init(|| TempFolder::create_in(&std::env::temp_dir()))
    }

    /// The folder for files of our own.
    pub(crate) fn folder(&self) -> io::Result<&Path> {
        let folder = self.on_disk().as_ref();
        folder
            .map(TempFolder::path)
            .map_err(|it| io::Error::new(it.kind(), it.to_string()))
    }

    fn parent_of(&self, volume: &Volume) -> Result<&Path, String> {
        let memory = Path::new("/dev/shm");
        let folder = match volume.empty_dir.medium == "Memory" && memory.is_dir() {
            true => self.memory.get_or_init(|| TempFolder::create_in(memory)),
            false => self.on_disk(),
        };
        let folder = folder.as_ref();
        let parent = folder.map_err(|it| creation_error(volume, it))?.path();
        // The path lands in shell scripts without quotes.
        let plain = |character: char| character.is_alphanumeric() || "/._-+@".contains(character);
        match parent.to_str() {
            Some(text) if text.chars().all(plain) => Ok(parent),
            _ => Err(format!(
                "TMPDIR is `{}`; volumes need a path without spaces or shell characters",
                std::env::temp_dir().display()
            )),
        }
    }

    /// Removes the folder of a claim, if a pod has used it.
    pub(crate) fn remove_claim(&self, name: &str) {
        if let Some(Ok(folder)) = self.disk.get() {
            force_remove(&folder.path().join(name));
        }
    }

    /// The commands' TMPDIR. Tools leave files there, as a container's `/tmp` is discarded.
    fn command_tmpdir(&self) -> Option<String> {
        let folder = create_subfolder(self.on_disk().as_ref().ok()?.path(), Path::new("tmp"));
        folder.ok()?.into_os_string().into_string().ok()
    }

    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let made = self.disk.get().into_iter().chain(self.memory.get());
        // They are sent as JSON, which holds only text.
        made.flatten()
            .filter_map(|it| Some(it.path().to_str()?.into()))
    }
}

fn creation_error(volume: &Volume, error: &io::Error) -> String {
    format!("cannot make volume `{}`: {error}", volume.name)
}

/// A folder for each volume. All but those of claims are the pod's own, and are removed on drop.
pub(crate) struct Volumes {
    volumes: BTreeMap<String, PathBuf>,
    own: Vec<PathBuf>,
    /// The objects that its volumes name.
    objects: BTreeMap<String, HostObject>,
    storage: Arc<TempStorage>,
}

impl Volumes {
    pub(crate) fn new(storage: Arc<TempStorage>, objects: BTreeMap<String, HostObject>) -> Self {
        Self {
            volumes: BTreeMap::new(),
            own: Vec::new(),
            objects,
            storage,
        }
    }

    pub(crate) fn create(&mut self, volumes: &[Volume]) -> Result<(), String> {
        for volume in volumes {
            let folder = self.create_one(volume)?;
            self.volumes.insert(volume.name.clone(), folder);
        }
        Ok(())
    }

    fn create_one(&mut self, volume: &Volume) -> Result<PathBuf, String> {
        let parent = self.storage.parent_of(volume)?;
        let find = |name| (self.objects.get_key_value(name)).ok_or(format!("{name} has gone"));
        let object = volume.object().map(find).transpose()?;
        if let Some((name, HostObject::Claim)) = object {
            return create_subfolder(parent, Path::new(name));
        }
        let folder = tempfile::Builder::new()
            .prefix("")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .map_err(|error| creation_error(volume, &error))?
            .keep();
        self.own.push(folder.clone());
        if let Some(((_, HostObject::ConfigMap(files)), source)) =
            object.zip(volume.config_map.as_ref())
        {
            write_files(files, source, |below| create_subfolder(&folder, below))?;
        }
        Ok(folder)
    }

    /// The volume that a pod needs if a termination message is to be read.
    pub(crate) fn message_volume() -> Volume {
        Volume {
            name: MESSAGE_VOLUME.to_owned(),
            ..Volume::default()
        }
    }

    /// The file that stands in for the container's `terminationMessagePath`.
    pub(crate) fn message_file(&self, container: &ContainerSpec) -> Option<PathBuf> {
        Some(self.volumes.get(MESSAGE_VOLUME)?.join(&container.name))
    }

    /// The folders that stand in for the container's mount paths.
    pub(crate) fn mounts(
        &self,
        container: &ContainerSpec,
        pod: &PodInfo,
    ) -> Result<Mounts, String> {
        let environment = Environment::of(container, pod);
        let mut mounts = Mounts::default();
        for mount in &container.volume_mounts {
            let volume = self.volumes.get(&mount.name);
            let volume = volume.ok_or_else(|| format!("there is no volume `{}`", mount.name))?;
            let sub_path = mount.sub_path.clone() + &environment.expand(&mount.sub_path_expr);
            let folder = create_subfolder(volume, Path::new(&sub_path))?;
            mounts.add(&mount.mount_path, folder.display().to_string());
        }
        if let Some(file) = self.message_file(container) {
            let path = container.termination_message_path.as_deref();
            let path = path.unwrap_or("/dev/termination-log");
            mounts.add(path, file.display().to_string());
        }
        Ok(mounts)
    }

    /// How to run `argv` as if inside `container`.
    pub(crate) fn command_spec<'a>(
        &self,
        container: &ContainerSpec,
        pod: &PodInfo,
        argv: impl IntoIterator<Item = &'a String>,
    ) -> Result<CommandSpec, String> {
        let environment = Environment::of(container, pod);
        let mounts = self.mounts(container, pod)?;
        let working_dir = mounts.rewrite(&container.working_dir);
        for volume in self.volumes.values() {
            if let Ok(below) = Path::new(&working_dir).strip_prefix(volume) {
                create_subfolder(volume, below)?;
            }
        }
        // Expansion comes first, so that no text is rewritten twice.
        let argv = argv.into_iter().map(|word| environment.expand(word));
        let mut env = vec![("HOSTNAME".to_owned(), pod.meta.name.clone())];
        let tmpdir = self.storage.command_tmpdir();
        env.extend(tmpdir.map(|folder| ("TMPDIR".to_owned(), folder)));
        let own = environment.0.iter();
        env.extend(own.map(|(name, value)| (name.clone(), mounts.rewrite(value))));
        Ok(CommandSpec {
            argv: argv.map(|word| mounts.rewrite(&word)).collect(),
            env,
            working_dir: Some(working_dir).filter(|folder| !folder.is_empty()),
            scratch: self.storage.folders().collect(),
        })
    }
}

impl Drop for Volumes {
    fn drop(&mut self) {
        self.own.iter().for_each(|it| force_remove(it));
    }
}

fn create_subfolder(volume: &Path, below: &Path) -> Result<PathBuf, String> {
    let mut folder = volume.to_owned();
    for component in below.components() {
        match component {
            Component::Normal(name) => folder.push(name),
            Component::CurDir => {}
            _ => return Err(format!("`{}` leads out of its volume", below.display())),
        }
    }
    // An earlier container may have put a file there, to be mounted alone.
    if !folder.exists() {
        fs::create_dir_all(&folder)
            .map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
    }
    Ok(folder)
}
