//! What a controller would do if it were started where a recording ends.

use std::collections::BTreeSet;

use benchfold_core::{Batch, Driver, Input, Time};
use benchfold_events::{Action, Event, Kind, Listing, Object, Outcome, Status, Version, keys};
use benchfold_machine::Controller;
use benchfold_report::Table;
use serde::Serialize;
use serde_json::{Value, json};

use crate::items::Item;

/// A status needs only a few rounds to propagate from a BenchmarkJob to its Scenario.
const MAX_ROUNDS: usize = 20;

/// The actions that a controller would take next. None of them is carried out.
#[derive(Serialize)]
pub struct DryRun {
    actions: Vec<PlannedAction>,
    /// The kinds that the recording lacks. The machine assumes that no such objects exist.
    #[serde(skip)]
    pub missing_kinds: Vec<String>,
}

#[derive(Serialize)]
struct PlannedAction {
    /// The object that asks for it.
    kind: Kind,
    namespace: String,
    name: String,
    action: Action,
}

impl DryRun {
    /// Runs the machine for as long as the recording determines the actions' outcomes, and puts the
    /// statuses that it would write into `items`.
    pub fn new(
        mut driver: Driver<Controller>,
        now: Time,
        recorded: &BTreeSet<Kind>,
        items: &mut [Item],
    ) -> Self {
        let version = Version::default();
        let listed = Kind::ALL.map(|kind| Input::Event(Event::Listed { kind, version }));
        let (mut inputs, mut actions) = (Vec::from(listed), Vec::new());
        for _ in 0..MAX_ROUNDS {
            let batch = Batch {
                now,
                inputs: std::mem::take(&mut inputs),
            };
            for task in driver.step(batch).tasks {
                let machine = driver.machine();
                let outcome = outcome(&task.action, machine, recorded);
                let is_read = matches!(
                    task.action,
                    Action::Get(_) | Action::Survey(_) | Action::ReadOutput(_)
                );
                let owner =
                    (driver.unanswered(task.id)).and_then(|(key, _)| machine.object(key.uid));
                if let Some(owner) = owner.filter(|_| !is_read || outcome.is_none()) {
                    actions.push(PlannedAction {
                        kind: owner.kind(),
                        namespace: owner.meta().namespace.clone(),
                        name: owner.meta().name.clone(),
                        action: task.action,
                    });
                }
                inputs.extend(outcome.map(|outcome| Input::Reply(task.id, outcome)));
            }
        }
        for item in items {
            let object = driver.machine().object(item.object.meta().uid);
            item.planned = object.and_then(|it| it.status());
        }
        let chain = [
            Kind::Scenario,
            Kind::Run,
            Kind::BenchmarkJob,
            Kind::Job,
            Kind::Pod,
        ];
        let below = chain.into_iter().skip_while(|it| !recorded.contains(it));
        let missing_kinds = below.filter(|it| !recorded.contains(it));
        Self {
            actions,
            missing_kinds: missing_kinds.map(|kind| kind.to_string()).collect(),
        }
    }

    /// The actions as a table, unless there are none.
    pub fn actions(&self) -> Option<Table> {
        if self.actions.is_empty() {
            return None;
        }
        let mut table = Table::new(["NAMESPACE", "FOR", "ACTION", "OF"]);
        for planned in &self.actions {
            let action = json!(planned.action);
            let tagged = action.as_object().and_then(|it| it.iter().next());
            let (verb, body) = tagged.map_or(("", &Value::Null), |(verb, body)| (verb, body));
            let pointers = ["/name", "/0/name", "/pod/name"];
            let target = pointers.iter().find_map(|it| body.pointer(it)?.as_str());
            let target = target.filter(|target| *target != planned.name);
            let owner = format!("{}/{}", planned.kind, planned.name);
            table.row([&planned.namespace, &owner, verb, target.unwrap_or("")]);
        }
        Some(table)
    }
}

/// The outcome of `action`, if the recording determines it.
fn outcome(action: &Action, machine: &Controller, recorded: &BTreeSet<Kind>) -> Option<Outcome> {
    Some(match action {
        Action::WriteStatus(target, status) => {
            Outcome::Done(with_status(machine.object(target.uid)?, status)?)
        }
        // Without a parser, missing output only costs a failure its output tail.
        Action::ReadOutput(request)
            if request.results.parser.is_none() && request.agent.is_none() =>
        {
            Outcome::Absent
        }
        Action::Survey(survey)
            if recorded.contains(&Kind::Job) && recorded.contains(&Kind::Pod) =>
        {
            let owner = survey.owner.to_string();
            let [jobs, pods] = [Kind::Job, Kind::Pod].map(|kind| {
                let is_listed = |it: &&Object| {
                    it.kind() == kind && it.meta().label(keys::OWNER_UID) == Some(&owner)
                };
                Listing {
                    version: Version::default(),
                    objects: machine.objects().filter(is_listed).cloned().collect(),
                }
            });
            Outcome::Surveyed { jobs, pods }
        }
        _ => return None,
    })
}

fn with_status(object: &Object, status: &Status) -> Option<Object> {
    let mut object = object.clone();
    object.set_status(status.clone());
    let version = &mut object.meta_mut().version;
    version.0 = version.0.checked_add(1)?;
    Some(object)
}
