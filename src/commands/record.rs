//! `benchfold record`: a read-only watch of a cluster, into an event file.

use std::io;
use std::time::{Duration, Instant};

use benchfold_events::Span;
use benchfold_files::{EventWriter, ExportBuilder, ExportOptions, Header, Recorder};
use benchfold_kubernetes::ReadOnlyWatcher;
use benchfold_report::Exit;
use chrono::Utc;

use crate::failure::{Failure, Result};
use crate::flags::cluster::{ClusterFlags, describe_scope};
use crate::terminal::output;

#[derive(clap::Args)]
#[command(mut_arg("namespace", |flag| flag.help("The namespace to watch [default: the context's]")))]
#[command(after_help = "Example:
  benchfold record -n perf --duration 10m > perf.jsonl")]
pub(crate) struct Args {
    #[command(flatten)]
    cluster: ClusterFlags,
    /// Watch every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Record only the Jobs and pods that have these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Stop after this long, such as 10m [default: at Ctrl-C]
    #[arg(long, value_name = "SPAN")]
    duration: Option<Span>,
    /// Hide nothing: keep commands, env values, parameters, queries, messages and output
    #[arg(long)]
    keep_secrets: bool,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        let cluster = self.cluster.connect()?;
        let namespace = (!self.all_namespaces).then(|| self.cluster.namespace_in(&cluster));
        let mut watcher = ReadOnlyWatcher::start(&cluster, namespace, self.selector.as_deref())?;
        for omission in watcher.omissions() {
            output::note(format_args!("warning: {omission}"));
        }
        let scope = describe_scope(namespace);
        output::note(format_args!("Recording {scope}; Ctrl-C ends it."));
        let span = (self.duration).map(|it| Duration::from_millis(it.as_millis()));
        let deadline = span.and_then(|span| Instant::now().checked_add(span));
        let (redact, run) = (!self.keep_secrets, None);
        let builder = ExportBuilder::new(&Header::for_recording(), ExportOptions { redact, run });
        let mut export = builder.finish().map_err(Failure::failed)?;
        output::to_stdout(|out| {
            let mut writer = EventWriter::new(out, export.header())?;
            let mut recorder = Recorder::default();
            writer.get_mut().flush()?;
            while let Some(event) = watcher.next(deadline) {
                for record in recorder.observe(Utc::now(), event) {
                    export.prepare(&record);
                    let record = export.convert(record).map_err(io::Error::other)?;
                    record.iter().try_for_each(|record| writer.write(record))?;
                }
                writer.get_mut().flush()?;
            }
            Ok(())
        })?;
        Ok(Exit::Success)
    }
}
