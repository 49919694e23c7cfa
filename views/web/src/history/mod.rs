//! The pages of a results store. A server makes each [`File`] when it is asked for, and `site` writes
//! them all, so both show the same.
//!
//! A folder cannot answer a query. So the pages that take one are empty forms, which a script fills
//! from the files of `data`. Plots come drawn, and a script only moves them.

mod alert;
mod context;
mod data;
mod export;
mod file;
mod forms;
mod overview;
mod parts;
mod series;

use benchfold_results::StoreError;

use crate::frame::{Page, Section, Surroundings};
pub(crate) use context::Context;
pub use context::{CommitUrl, HistoryOptions};
pub use export::{Written, write_site};
pub(crate) use file::File;
pub(crate) use overview::overview;

impl Context<'_> {
    /// `None` if the store has no such thing.
    pub(crate) fn render(&self, file: &File) -> Result<Option<String>, StoreError> {
        let (section, page) = match file {
            File::Overview => (
                Section::Overview,
                Some(Page::new("Overview", overview(self)?)),
            ),
            File::Alerts => (Section::Alerts, Some(alert::all(self)?)),
            File::Alert(id) => (Section::Alerts, alert::one(self, id)?),
            File::Search => (Section::Series, Some(forms::search(self))),
            File::Plot => (Section::Series, Some(forms::plot(self))),
            File::Compare => (Section::Compare, Some(forms::compare(self))),
            File::Data(scope, part) => return data::script(self, *scope, *part),
        };
        let section = Some(section);
        Ok(page.map(|it| Page { section, ..it }.render(self.sources, &Surroundings::default())))
    }
}
