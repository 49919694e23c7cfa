//! Shows progress on standard error: a live bar on a terminal, and plain lines elsewhere.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use benchfold_events::{BenchmarkJob, Metric, Object, Phase, Reason, Uid, Unit};
use benchfold_machine::describe_last_pair;
use benchfold_report::jobs::{self, common_status, reason_and_message};
use benchfold_report::quantity::Quantity;
use benchfold_text::safe_line;
use indicatif::{ProgressBar, ProgressStyle};

use super::tracker::Tracker;
use crate::terminal::output;
use crate::terminal::signals::Interrupt;

/// It ends in the first column, or the echo of Ctrl-C would wrap the line and shift the bar.
const BAR: &str =
    "{spinner:.cyan} {bar:20.cyan/dim} {pos}/{len}  {elapsed}  {prefix}\n  {wide_msg:.dim}\x1b[G";
/// The bar is redrawn seldom, since that takes processor time from the benchmark.
const TICK: Duration = Duration::from_millis(200);
/// A routine state gets a plain line only if it lasts this long.
const MIN_ROUTINE_DURATION: Duration = Duration::from_secs(1);

/// Pass it every observed object. Dropping it clears the bar.
pub(super) struct Progress {
    pub(super) tracker: Tracker,
    running: BTreeSet<u32>,
    ended: BTreeSet<u32>,
    pairs: usize,
    state: Option<State>,
    renderer: Renderer,
}

#[derive(PartialEq)]
struct State {
    label: String,
    detail: String,
    is_routine: bool,
}

enum Renderer {
    Live(ProgressBar),
    /// Sends routine states to a thread that prints those that last. `None` withdraws the last one.
    Plain(Sender<Option<String>>),
}

impl Progress {
    pub(super) fn new(root: Uid) -> Self {
        let bar = ProgressBar::new(1);
        let renderer = if bar.is_hidden() {
            let (sender, states) = mpsc::channel();
            std::thread::spawn(move || print_if_lasting(&states));
            Renderer::Plain(sender)
        } else {
            let style = ProgressStyle::with_template(BAR).unwrap_or_else(|_| bar.style());
            bar.set_style(style.progress_chars("━╸─").tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ "));
            bar.enable_steady_tick(TICK);
            Renderer::Live(bar)
        };
        Self {
            tracker: Tracker::new(root),
            running: BTreeSet::new(),
            ended: BTreeSet::new(),
            pairs: 0,
            state: None,
            renderer,
        }
    }

    pub(super) fn observe(&mut self, object: Object) {
        if let Some(index) = self.tracker.observe(object)
            && let Some(job) = self.tracker.job(index)
        {
            if common_status(job).is_none_or(|common| !common.phase.is_final()) {
                self.running.insert(index);
            } else if self.ended.insert(index) {
                self.running.remove(&index);
                self.print_job_end(job);
            }
        }
        self.print_new_pair();
        self.show_state();
    }

    /// A bisection's pairs tell more than its jobs, and stay on the screen.
    fn print_new_pair(&mut self) {
        let bisection = self.tracker.progress().and_then(|it| it.bisection.as_ref());
        let pairs = bisection.map_or(0, |it| it.pairs.len());
        if std::mem::replace(&mut self.pairs, pairs) < pairs
            && let Some(line) = self.tracker.run().and_then(describe_last_pair)
        {
            self.print_line(&safe_line(line));
        }
    }

    pub(super) fn print_interrupt(&self, interrupt: Interrupt) {
        self.print_line(match interrupt {
            Interrupt::Cancel => "Cancelling. Press Ctrl-C again to end at once, without teardown.",
            Interrupt::Abort => "Ending at once.",
        });
    }

    /// The number of jobs that have ended or were skipped, and the total.
    fn count(&self) -> (u64, u64) {
        let (settled, total) = self.tracker.progress().map_or((0, 1), |progress| {
            let wanted = jobs::expected_count(progress);
            (progress.settled.count().min(wanted), wanted)
        });
        let done = u64::from(settled).max(self.ended.len() as u64);
        (done, u64::from(total).max(done))
    }

    fn numbered(&self, text: &str) -> String {
        let (done, total) = self.count();
        let width = total.to_string().len();
        let first = self.tracker.progress().and_then(|it| it.choices.first());
        match total {
            // A Run that waits for a lock has not counted its jobs yet. A bisection and a capacity
            // test cannot.
            0 => safe_line(text),
            _ if self.pairs > 0 || first.is_some_and(|it| it.load.is_some()) => safe_line(text),
            _ => safe_line(format_args!("[{done:>width$}/{total}] {text}")),
        }
    }

    pub(super) fn print_line(&self, line: &str) {
        match &self.renderer {
            Renderer::Live(bar) => bar.suspend(|| output::note(line)),
            Renderer::Plain(_) => output::note(line),
        }
    }

    fn print_job_end(&self, job: &BenchmarkJob) {
        let Some(status) = &job.status else { return };
        let duration = status.metrics.get(Metric::DURATION);
        let detail = match (status.common.phase, &self.renderer, duration) {
            (Phase::Succeeded | Phase::Cancelled, Renderer::Live(_), _) => return,
            (Phase::Succeeded, ..) if self.pairs > 0 => return,
            (Phase::Succeeded, _, Some(took)) => {
                format!("succeeded in {}", Quantity::new(took, &Unit::seconds()))
            }
            (Phase::Succeeded, _, None) => status.common.message.clone(),
            _ => reason_and_message(&status.common),
        };
        self.print_line(&self.numbered(&format!("{}: {detail}", self.tracker.describe(job))));
    }

    /// A running job's, preferring an unusual one, or else what the Run or Analysis waits for.
    fn current_state(&self) -> Option<State> {
        let jobs = self.running.iter().filter_map(|at| self.tracker.job(*at));
        let jobs = jobs.filter_map(|job| {
            let status = job.status.as_ref()?;
            let has_ended = status.attempts.last().is_some_and(|it| it.end.is_some());
            let is_routine = has_ended || status.common.reason.is_none_or(Reason::is_routine);
            Some((job, &status.common, is_routine))
        });
        let state = jobs
            .max_by_key(|it| !it.2)
            .map(|(job, common, is_routine)| State {
                label: self.tracker.describe(job),
                detail: common
                    .reason
                    .map_or("running".into(), |_| reason_and_message(common)),
                is_routine,
            });
        state.or_else(|| {
            let run = self.tracker.common().filter(|it| !it.phase.is_final())?;
            // The Run's other reasons are about a job, whose own status is more recent.
            let is_own = matches!(
                run.reason,
                Some(Reason::Pausing | Reason::Stopping | Reason::Refused)
            );
            // After the last job, the Run waits for its Analysis.
            let progress = self.tracker.progress();
            let is_measured = progress.is_some_and(|it| it.settled.count() >= it.total);
            let analysis = self.tracker.analysis.as_ref();
            (is_own || self.ended.is_empty() || is_measured).then(|| State {
                label: analysis.map_or("Run".to_owned(), |it| format!("Analysis {}", it.meta.name)),
                detail: reason_and_message(run),
                is_routine: true,
            })
        })
    }

    fn show_state(&mut self) {
        let state = self.current_state();
        let changed = state.as_ref().filter(|_| state != self.state);
        match &self.renderer {
            Renderer::Live(bar) => {
                let (done, total) = self.count();
                bar.set_length(total);
                bar.set_position(done);
                if let Some(changed) = changed {
                    bar.set_prefix(safe_line(&changed.label));
                    bar.set_message(safe_line(&changed.detail));
                }
            }
            Renderer::Plain(_) if state == self.state => {}
            Renderer::Plain(later) => {
                let line = |it: &State| self.numbered(&format!("{}: {}", it.label, it.detail));
                let _ = later.send(changed.filter(|it| it.is_routine).map(line));
                if let Some(changed) = changed.filter(|it| !it.is_routine) {
                    self.print_line(&line(changed));
                }
            }
        }
        self.state = state;
    }
}

impl Drop for Renderer {
    fn drop(&mut self) {
        if let Self::Live(bar) = self {
            bar.finish_and_clear();
        }
    }
}

fn print_if_lasting(states: &Receiver<Option<String>>) {
    while let Ok(mut state) = states.recv() {
        while let Some(line) = state.take() {
            match states.recv_timeout(MIN_ROUTINE_DURATION) {
                Ok(next) => state = next,
                Err(RecvTimeoutError::Timeout) => output::note(line),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }
}
