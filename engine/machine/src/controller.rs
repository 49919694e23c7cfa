//! Implements the engine's `Machine` trait, and hands each object to the planning code of its kind.

use benchfold_core::{Codec, Dirty, Indexer, Machine, Plan, Recap};
use benchfold_events::{
    Action, Event, Kind, Object, Outcome, Profile, ProviderSpec, Run, SeriesBaseline, SeriesKey,
    Time, Uid,
};
use serde::{Deserialize, Serialize};

use crate::inspect::analysis_name;
use crate::log::codec::DeltaCodec;
use crate::log::index::SegmentIndex;
use crate::look_context::LookContext;
use crate::planner::Planner;
use crate::state::{Key, State};
use crate::validation::check_definition;
use crate::{analysis, benchmark_job, config_kinds, node, profile, run, scenario};

/// Benchfold's state machine: it folds events into a view of the cluster, and plans actions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Controller {
    pub(crate) state: State,
}

impl Controller {
    /// Whether every kind has been listed since the last start. Nothing is planned before.
    pub fn is_synced(&self) -> bool {
        self.state.is_synced()
    }

    /// An object, as last seen.
    pub fn object(&self, uid: Uid) -> Option<&Object> {
        self.state.object(uid)
    }

    /// Every object, in the order of their UIDs.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.state.objects()
    }

    /// The fingerprint that a look at a Scenario's triggers carries, after they have changed
    /// `stirs` times. It covers the names of the Scenario's builds, so code that rewrites those
    /// names in a log must rewrite it too.
    pub fn triggers_fingerprint(&self, scenario: Uid, stirs: u32) -> Option<String> {
        let Object::Scenario(scenario) = self.object(scenario)? else {
            return None;
        };
        let known = scenario.status.as_ref().map_or(&[][..], |it| &it.builds);
        Some(LookContext::of_triggers(&scenario.meta, known).fingerprint(stirs))
    }

    /// The points of the results store that a Run's Analysis has read.
    pub fn baselines_of(&self, run: &Run) -> Option<&[(SeriesKey, SeriesBaseline)]> {
        let analysis =
            (self.state).named(Kind::Analysis, &run.meta.namespace, &analysis_name(run))?;
        self.state
            .notes(analysis.meta().uid)
            .history
            .baselines
            .as_deref()
    }

    /// The Profile that a Run publishes into, and takes its baseline from.
    pub fn profile_of(&self, run: &Run) -> Option<&Profile> {
        self.state.profile_of(run)
    }
}

impl Machine for Controller {
    const LOGIC: u32 = 2;

    type Key = Key;
    type Event = Event;
    type Action = Action;
    type Outcome = Outcome;

    fn restart(&mut self, _: &mut Dirty<Key>) {
        self.state.restart();
    }

    fn is_news(&self, event: &Event) -> bool {
        self.state.is_news(event)
    }

    fn apply(&mut self, _: Time, event: &Event, dirty: &mut Dirty<Key>) {
        self.state.apply(event, dirty);
    }

    /// An output can take half an hour to read, and a cancel or a timeout must not wait for that.
    /// Nor may a store that is down delay anything else.
    fn is_background(action: &Action) -> bool {
        matches!(action, Action::ReadOutput(_) | Action::SaveArtifacts(_)) || action.is_of_history()
    }

    fn expect(&mut self, now: Time, key: &Key, action: &Action) {
        self.state.expect(now, key.uid, action);
    }

    fn settle(
        &mut self,
        now: Time,
        key: &Key,
        action: &Action,
        outcome: &Outcome,
        dirty: &mut Dirty<Key>,
    ) {
        self.state.settle(now, key.uid, action, outcome, dirty);
    }

    fn plan(&self, now: Time, key: &Key) -> Plan<Action> {
        let mut planner = Planner {
            state: &self.state,
            now,
            subject: key.uid,
            plan: Plan::default(),
        };
        match self.state.object(key.uid).filter(|_| self.is_synced()) {
            Some(Object::Scenario(scenario)) => scenario::plan(&mut planner, scenario),
            Some(Object::Run(run)) => run::plan(&mut planner, run),
            Some(Object::BenchmarkJob(job)) => benchmark_job::plan(&mut planner, job),
            Some(Object::Analysis(analysis)) => analysis::plan(&mut planner, analysis),
            Some(Object::AnalysisDefinition(it)) => {
                config_kinds::plan(&mut planner, key.kind, it, check_definition)
            }
            Some(Object::MetricsProvider(it)) => {
                config_kinds::plan(&mut planner, key.kind, it, ProviderSpec::check)
            }
            Some(Object::Profile(profile)) => profile::plan(&mut planner, profile),
            Some(Object::Application(it)) => profile::declared::plan_application(&mut planner, it),
            Some(Object::Node(it)) => node::plan(&mut planner, it),
            Some(Object::Job(_) | Object::Pod(_) | Object::Lock(_)) | None => {}
        }
        planner.plan
    }

    fn recap(&self) -> Option<Recap<'_, Self>> {
        Some(Recap {
            events: Box::new(self.state.recap()?),
            partial: Vec::new(),
        })
    }

    fn take_keepsakes(&mut self) -> Vec<Vec<Event>> {
        self.state.take_keepsakes()
    }

    fn codec() -> Box<dyn Codec<Self>> {
        Box::<DeltaCodec>::default()
    }

    fn indexer() -> Option<Box<dyn Indexer<Self>>> {
        Some(Box::<SegmentIndex>::default())
    }
}
