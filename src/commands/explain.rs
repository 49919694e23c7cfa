//! `benchfold explain`: one object's timeline, with the cause of each decision.

use benchfold_core::Replay;
use benchfold_explain::{Explanation, History};
use benchfold_report::Exit;

use crate::failure::Result;
use crate::flags::object::{ObjectArgs, ObjectResolver};
use crate::source::SourceArgs;
use crate::terminal::output::OutputFlag;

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
    pub(crate) fn execute(self) -> Result<Exit> {
        let source = self.source.open()?;
        let mut replay = Replay::default();
        let is_wanted = |object: &_| self.object.matches(object);
        let mut history = History::new(&is_wanted, &source.header);
        if source.header.is_recording() {
            history.lineage.read_ahead(source.records())?;
        }
        let mut resolver = ObjectResolver::new(&self.object);
        for record in source.records() {
            let record = record?;
            replay.fold(&record);
            history.read(&record, replay.driver().machine());
            resolver.observe(&record);
        }
        let machine = replay.driver().machine();
        let explanation = Explanation::new(history, machine, resolver.latest()?, self.all);
        self.output.print(&explanation, &explanation)?;
        Ok(explanation.gaps.exit())
    }
}
