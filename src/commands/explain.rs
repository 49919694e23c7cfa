//! `benchfold explain`: one object's timeline, with the cause of each decision.

use benchfold_core::Replay;
use benchfold_explain::{Explanation, History};
use benchfold_files::Record;
use benchfold_machine::{Controller, Mention};
use benchfold_replay::Follower;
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
        let is_wanted = |object: &_| self.object.matches(object);
        let mut history = History::new(&is_wanted, &source.header);
        if source.header.is_recording() {
            history.lineage.read_ahead(source.records())?;
        }
        let resolver = ObjectResolver::new(&self.object);
        let mut search = Search { history, resolver };
        let replay = source.follow(&mut search)?;
        let machine = replay.driver().machine();
        let root = search.resolver.latest(machine)?;
        let explanation = Explanation::new(search.history, machine, root, self.all);
        self.output.print(&explanation, &explanation)?;
        Ok(explanation.gaps.exit())
    }
}

struct Search<'a> {
    history: History<'a>,
    resolver: ObjectResolver<'a>,
}

impl Follower for Search<'_> {
    fn needs(&self, has: &dyn Fn(Mention) -> bool) -> bool {
        self.resolver.needs(has) || self.history.needs(has)
    }

    fn read(&mut self, record: &Record, replay: &mut Replay<Controller>) {
        replay.fold(record);
        self.history.read(record, replay.driver().machine());
        self.resolver.observe(record);
    }
}
