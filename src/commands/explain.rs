//! `benchfold explain`: one object's timeline, with the cause of each decision.

use benchfold_core::Replay;
use benchfold_explain::{Clock, Explanation, History, Lineage};
use benchfold_replay::Gaps;
use benchfold_report::Exit;

use crate::failure::Failure;
use crate::flags::object::{ObjectArgs, ObjectResolver};
use crate::source::SourceArgs;
use crate::terminal::output::{self, OutputFlag};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold explain scenario/nightly ./log
  benchfold explain run/nightly-7-3f9a2 http://127.0.0.1:7465 --all")]
pub(crate) struct Args {
    #[command(flatten)]
    object: ObjectArgs,
    #[command(flatten)]
    source: SourceArgs,
    /// Leave nothing out: every Run, every job, every status, every direct read and every output
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    output: OutputFlag,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit, Failure> {
        let source = self.source.open()?;
        let mut replay = Replay::default();
        let is_wanted = |object: &_| self.object.matches(object);
        let mut lineage = Lineage::new(&is_wanted);
        if source.header().is_recording() {
            lineage.read_ahead(source.records())?;
        }
        let mut history = History::new(lineage, Clock::from_header(source.header()));
        let mut gaps = Gaps::default();
        let mut resolver = ObjectResolver::new(&self.object);
        let mut end = None;
        for record in source.records() {
            let record = record?;
            replay.fold(&record);
            history.read(&record, replay.driver().machine());
            resolver.observe(&record);
            gaps.read(&record);
            end = Some(record.at);
        }
        history.sort();
        let explanation = Explanation::new(
            &history,
            replay.driver().machine(),
            resolver.latest()?,
            end.unwrap_or_default(),
            self.all,
            gaps,
        );
        match self.output.is_json() {
            true => output::print_json(&explanation)?,
            false => output::print(&explanation)?,
        }
        Ok(explanation.gaps.exit())
    }
}
