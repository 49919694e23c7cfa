//! Writes the history's pages into a folder.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use benchfold_events::Time;
use benchfold_results::{Store, StoreError};

use super::context::{Context, HistoryOptions, Result};
use super::file::{File, Part};
use crate::assets;
use crate::frame::{GENERATOR, Sources};

/// What [`write_site`] has written.
#[derive(Default)]
pub struct Written {
    /// How many series the site has.
    pub series: usize,
    /// How many files.
    pub files: usize,
    /// Their size.
    pub bytes: u64,
}

/// Writes the pages of a store into `folder`, and removes those of an earlier call that are outdated.
/// Other files stay, and one that would be overwritten is an error.
pub fn write_site(
    store: &mut Store,
    options: &HistoryOptions,
    folder: &Path,
    now: Time,
) -> Result<Written> {
    let mut folder = Folder::open(folder)?;
    // The inner result keeps a full disk from being blamed on the store.
    store.read(|reader| {
        Ok(folder.write_history(&Context::new(reader, options, Sources::Files, None, now)?))
    })??;
    for name in assets::names() {
        folder.write(name, &assets::get(name).unwrap_or_default())?;
    }
    folder.finish()
}

struct Folder<'a> {
    path: &'a Path,
    /// The files of an earlier site that have not been written again.
    outdated: BTreeSet<String>,
    written: Written,
}

impl<'a> Folder<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let entries = fs::create_dir_all(path).and_then(|()| fs::read_dir(path));
        let entries = entries.map_err(|it| {
            StoreError::BadInput(format!("cannot use the folder {}: {it}", path.display()))
        })?;
        let names = entries.filter_map(|it| it.ok()?.file_name().into_string().ok());
        let is_marked =
            |name: &str| fs::read_to_string(path.join(name)).is_ok_and(|it| it.contains(GENERATOR));
        let is_ours = |name: &String| match File::parse(name) {
            // Such a name may well be someone else's.
            Some(File::Alert(_)) => is_marked(name),
            file => file.is_some() || assets::names().any(|it| it == name),
        };
        let outdated = BTreeSet::from_iter(names.filter(is_ours));
        if let Some(name) = outdated
            .first()
            .filter(|_| !is_marked(&File::Overview.to_string()))
        {
            return Err(StoreError::BadInput(format!(
                "{} would be overwritten, and is no part of an earlier site; name another folder",
                path.join(name).display()
            )));
        }
        Ok(Self {
            path,
            outdated,
            written: Written::default(),
        })
    }

    fn write_history(&mut self, context: &Context) -> Result<()> {
        // The front page comes first, as it marks the folder as ours.
        File::PAGES
            .iter()
            .try_for_each(|it| self.render(context, it))?;
        for summary in &context.scopes {
            let history = context.history(summary)?;
            self.written.series += history.series.len();
            let parts = itertools::chain!(
                history.series.iter().map(|it| Part::Series(it.id())),
                history
                    .commits
                    .iter()
                    .map(|it| Part::Commit(it.position.micros())),
                [Part::Trends, Part::Index],
            );
            let alerts = history.alerts.iter().map(|it| File::Alert(it.id.clone()));
            let mut files = parts.map(|it| File::Data(summary.id, it)).chain(alerts);
            files.try_for_each(|it| self.render(context, &it))?;
        }
        Ok(())
    }

    fn render(&mut self, context: &Context, file: &File) -> Result<()> {
        (context.render(file)?).map_or(Ok(()), |it| self.write(&file.to_string(), &it))
    }

    fn write(&mut self, name: &str, text: &str) -> Result<()> {
        self.outdated.remove(name);
        self.written.files += 1;
        self.written.bytes += text.len() as u64;
        fs::write(self.path.join(name), text).map_err(|it| self.failure("write", name, &it))
    }

    fn finish(self) -> Result<Written> {
        for name in &self.outdated {
            fs::remove_file(self.path.join(name))
                .map_err(|it| self.failure("remove", name, &it))?;
        }
        Ok(self.written)
    }

    fn failure(&self, verb: &str, name: &str, cause: &std::io::Error) -> StoreError {
        StoreError::Unusable(format!(
            "cannot {verb} {}: {cause}",
            self.path.join(name).display()
        ))
    }
}
