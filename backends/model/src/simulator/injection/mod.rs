//! Faults that strike between two steps, and their ends.

mod users;

use benchfold_events::{Kind, Object, Span, Uid, Version};
use benchfold_log::MemoryLog;
use chrono::TimeDelta;

use super::{Checked, Fault, Happening, Source, World};
use crate::Propagation;

impl World {
    /// Makes a fault happen, if there is something for it to hit.
    pub(crate) fn strike(&mut self, fault: Fault) {
        let span = self.random.delay(120);
        let struck = match fault.source() {
            Source::Workload | Source::Cluster => self.strike_cluster(fault, span),
            Source::Api => self.strike_api(fault, span),
            Source::Controller => self.strike_controller(fault, span),
            Source::User => self.act_as_user(fault, span),
        };
        if struck.is_some() {
            self.count(fault);
            if matches!(fault.source(), Source::Api | Source::Controller) {
                self.disturb(span);
            }
        }
    }

    pub(crate) fn pick_object(&mut self, fits: impl Fn(&Object) -> bool) -> Option<Uid> {
        let ours = |it: &&Object| !self.ledger.strangers.contains(&it.meta().uid);
        let objects = self.cluster.objects().filter(ours).filter(|it| fits(it));
        self.random.pick(objects.map(|object| object.meta().uid))
    }

    pub(crate) fn pick_namespace(&mut self) -> Option<String> {
        let manifest = self.random.pick(&self.manifests)?;
        Some(manifest.namespace.clone())
    }

    pub(crate) fn last(&mut self, fault: Fault, namespace: &str, span: Span) -> Option<()> {
        self.troubles.begin(fault, namespace)?;
        self.after(span, Happening::Relief(fault, namespace.to_owned()));
        Some(())
    }

    fn strike_cluster(&mut self, fault: Fault, span: Span) -> Option<()> {
        // Most Jobs and pods have long ended, and losing one of those proves little.
        let any = self.random.percent(25);
        let live_job = |it: &Object| matches!(it, Object::Job(job) if any || job.end.is_none());
        match fault {
            Fault::Suspension => {
                let job = self.pick_object(live_job)?;
                self.suspend(job);
            }
            Fault::JobDeletion => {
                let job = self.pick_object(live_job)?;
                let ways = [
                    Propagation::Background,
                    Propagation::Foreground,
                    Propagation::Orphan,
                ];
                let propagation = self.random.pick(ways)?;
                self.delete_by_hand(job, propagation);
            }
            Fault::PodDeletion => {
                let live =
                    |it: &Object| matches!(it, Object::Pod(pod) if any || !pod.has_stopped());
                let pod = self.pick_object(live)?;
                self.delete_by_hand(pod, Propagation::Background);
            }
            _ => {
                let namespace = self.pick_namespace()?;
                self.last(fault, &namespace, span)?;
                if fault == Fault::PodQuota {
                    self.cluster.refuse_pods(&namespace, Some("requests.cpu"));
                }
            }
        }
        Some(())
    }

    fn strike_api(&mut self, fault: Fault, span: Span) -> Option<()> {
        let pid = self.random.pick(self.processes.keys().copied())?;
        // A fault in the watch of a kind that has no objects proves little.
        let used = |kind: &Kind| self.cluster.version(*kind) > Version(1);
        let always = [Kind::Run, Kind::BenchmarkJob, Kind::Job, Kind::Pod];
        let kinds = Kind::ALL
            .into_iter()
            .filter(|it| always.contains(it) || used(it));
        let kind = self.random.pick(kinds)?;
        match fault {
            Fault::DelayedEvents => self.stall(pid, kind, span),
            Fault::MissedEvents => self.break_watch(pid, kind, span),
            Fault::StaleView => self.show_the_past(pid, kind)?,
            Fault::Relist => self.list(pid, kind),
            Fault::ProviderOutage => {
                self.pick_object(|object| object.kind() == Kind::MetricsProvider)?;
                self.last(fault, "", span)?;
            }
            Fault::Outage => {
                self.last(fault, "", span)?;
                for pid in self.processes.keys().copied().collect::<Vec<_>>() {
                    for kind in Kind::ALL {
                        self.break_watch(pid, kind, span);
                    }
                }
            }
            _ => {
                let namespace = self.pick_namespace()?;
                self.last(fault, &namespace, span)?;
            }
        }
        Some(())
    }

    fn strike_controller(&mut self, fault: Fault, span: Span) -> Option<()> {
        let pid = self.leader()?;
        match fault {
            Fault::FullDisk => {
                self.last(fault, "", span)?;
                self.processes[&pid].runner.log().full.set(true);
            }
            Fault::ClockJump => {
                self.last(fault, "", span)?;
                let jump = self.random.delay(3600).as_millis().cast_signed();
                let jump = if self.random.percent(50) { jump } else { -jump };
                self.processes.get_mut(&pid)?.skew = TimeDelta::milliseconds(jump);
                self.note(|| format!("clock    of controller {} is off by {jump} ms", pid.0));
            }
            Fault::Rival => {
                let rival = self.boot(MemoryLog::default()).ok()?;
                self.processes.get_mut(&rival)?.is_rival = true;
                self.after(span, Happening::Retire(rival));
            }
            _ => {
                let log = self.kill(pid)?;
                let kept = match fault {
                    Fault::WipedLog => 0,
                    Fault::StaleLog => self.random.between(0, log.appends() as u64) as usize,
                    _ => log.appends(),
                };
                self.after(span, Happening::Boot(log.stale_copy(kept)));
            }
        }
        Some(())
    }

    pub(crate) fn relieve(&mut self, fault: Fault, namespace: String) -> Checked {
        if fault == Fault::BrokenNamespace && !self.others_are_done(&namespace)? {
            self.after(Span::seconds(60), Happening::Relief(fault, namespace));
            return Ok(());
        }
        self.note(|| format!("end of   {fault} {namespace}"));
        self.troubles.lasting.remove(&fault);
        match (fault, self.leader()) {
            (Fault::PodQuota, _) => self.cluster.refuse_pods(&namespace, None),
            (Fault::FullDisk, Some(pid)) => {
                self.processes[&pid].runner.log().full.set(false);
                self.after(Span::millis(0), Happening::Turn(pid));
            }
            (Fault::ClockJump, _) => {
                for process in self.processes.values_mut() {
                    process.skew = TimeDelta::zero();
                }
                // Timers that were set by the wrong clock can be that much late.
                self.disturb(Span::seconds(3600));
            }
            _ => {}
        }
        Ok(())
    }
}
