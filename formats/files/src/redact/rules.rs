//! The redaction rule for each field that can hold text. It is an allow-list: the fields come from
//! the schema, and any that is not listed here gets [`Rule::Redact`].

use std::collections::HashMap;
use std::sync::LazyLock;

use benchfold_events::json::{children, fields, items};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    Redact,
    /// A name, or text that only Benchfold makes.
    Keep,
    /// Decisions compare it, so it becomes `hidden-N`, the same for equal values.
    Pseudonym,
    /// A build's name. Like [`Self::Pseudonym`], but a report shows it.
    Label,
    /// Its name stays, and its values are like those of [`Self::Parameters`].
    Axis,
    /// Like [`Self::Label`], for a unit.
    Unit,
    /// A suite, branch, testbed or commit in a spec. It stays unless it is a template.
    Place,
    /// Such a name once it is rendered. It may be a parameter's value, so it is like
    /// [`Self::Pseudonym`] unless a spec spells it out. A report shows both kinds.
    RenderedPlace,
    /// The value must stay valid, so it is replaced by this.
    Replace(&'static str),
    /// Replaced by this prefix and a digest, by which a what-if can tell that the value changed.
    Digest(&'static str),
    /// A place in the artifact storage. So many names at its end stay, and a report shows all of it.
    Artifacts(usize),
    Metric,
    /// A series' name. Only its step stays, which tells whose series it is.
    Series,
    Parameters,
    ParameterName,
    Labels,
    Template,
    Manifest,
    Query,
    Indicator,
    Image,
    /// The digest of a redacted annotation.
    Rerun,
    FieldError,
}

/// Each word is `Type.field` or a whole `Type`, as the schema names it, without type arguments.
const FIELD_RULES: &[(Rule, &str)] = &[
    (
        Rule::Keep,
        "Duration Fingerprint Indexes Quantity Reduce AnalysisSpec.definition Attempt.job
        Baseline.run BenchmarkJobSpec.container BenchmarkJobStatus.nodes BestMetric.step Check.step
        Claim.namespace Claim.run Container.name CustomKind.apiVersion CustomKind.kind
        CustomKind.plural CustomResource.plural LatestBuild.source Indicator.provider
        IndicatorStatus.source JobSpec.completionMode LatestRun.jobs LatestRun.name ProbeRequest.doubt
        ProbeRequest.namespace Meta.name Meta.namespace MetricResult.nodes MetricResult.step New.name
        New.namespace Notes.lostJob Notes.seen Notes.surveyed KubernetesEvent.name Objective.name
        Objective.provider Objective.step ObjectiveResult.name ObjectiveResult.step
        OutputRequest.container Owner.name Placement.step Pod.firstContainer Pod.node HistoryPoint.run
        Policy.kinds WebhookRequest.namespace WebhookRequest.run WebhookRequest.scenario Probe.run Probe.tuned ProfileStatus.accepted
        Progress.jobs Publisher.source Query.namespace QueryStatus.objective RequestKey.create
        SampleTable.nodes ScenarioSpec.locks ScenarioSpec.profile Schedule.cron Schedule.timeZone
        ScheduleStatus.of Step.container Step.name ListRequest.doubt ListRequest.namespace Target.name
        Target.namespace TargetRef.name Trigger.name Tuning.axis TuningStatus.nodes
        AlertPost.namespace AlertPost.scenario AlertSummary.id RecordedResult.nodes RunRecord.run
        SeriesBaseline.openAlert SeriesKey.step StoreRequest.markSent Subscription.recipient
        Placement.nodes Pod.claims Probe.node RejectedCell.objective RunSpec.copyOf Service.name
        Bisect.alert Bisect.listedBy BisectMetric.step CandidatesStep.container CandidatesStep.name
        Investigation.run InvestigationRun.alert InvestigationRun.name StoreRequest.writeInvestigation
        CellCapacity.limitedBy Choice.objective Choice.step QueryValue.objective
        AgentTask.container AgentTask.run AttemptInfo.job AttemptInfo.namespace AttemptInfo.run
        AttemptInfo.step SavedJob.job RequestKey.saveArtifacts",
    ),
    (
        Rule::Place,
        "Build.commit History.against History.branch History.commit History.suite History.testbed",
    ),
    (
        Rule::RenderedPlace,
        "AlertSummary.firstBad AlertSummary.lastGood BaselineRequest.without RunRecord.commits
        Scope.branch Scope.suite Scope.testbed AlertSummary.surelyBad AlertSummary.surelyGood SeenBuild.commit",
    ),
    (
        Rule::Pseudonym,
        "Action.setFinalizers Claim.before ImageDigest.image JsonPath.name NodePatch.profile
        Meta.finalizers New.finalizers Pod.address WebhookRequest.secretName Service.host Service.hosts
        Job.address ProbeResult.node ProbeResult.profile TuningStatus.profile Webhook.secretName",
    ),
    (
        Rule::Label,
        "CellCapacity.build BestCell.build Build.name Check.build MetricResult.build ObjectiveResult.build
        AttemptInfo.build Placement.build SeriesKey.build AlertSummary.culprits BenchmarkJobStatus.candidates Bisect.candidates
        BisectionStatus.candidates Culprit.candidate Culprit.parent Investigation.bad Investigation.culprits
        Investigation.good Investigation.skipped Output.candidates",
    ),
    (Rule::Axis, "Axis"),
    (Rule::Unit, "Unit"),
    (
        Rule::Metric,
        "BestMetric.metric Check.metric Column.name Metric.name MetricResult.metric Objective.metric
        ObjectiveResult.metric Results.expect SeriesKey.metric BisectMetric.metric",
    ),
    (Rule::Series, "SeriesChange.name"),
    (Rule::Digest("(?<hidden>)"), "Pattern.pattern"),
    (Rule::Digest("hidden-"), "FilePattern JsonPath.path"),
    (Rule::Replace("http://hidden"), "ProviderSpec.url"),
    (Rule::Replace("hidden"), "ProviderSpec.tenantHeader"),
    (Rule::Artifacts(0), "Policy.artifacts"),
    (Rule::Artifacts(2), "RunRecord.artifacts RunStatus.artifacts"),
    (Rule::Artifacts(3), "SavedArtifacts.url"),
    (Rule::Replace(".hidden"), "StatusRule.field"),
    (Rule::Parameters, "Parameters"),
    (Rule::ParameterName, "AxisShare.name Capacity.parameter Step.forEach Trigger.parameter Bisect.parameter Investigate.parameter"),
    (
        Rule::Labels,
        "CustomResource.pods Meta.annotations Meta.labels New.labels Placement.nodeSelector
        CustomRules.pods Tuning.nodeSelector",
    ),
    (Rule::Template, "PodTemplate"),
    (
        Rule::Manifest,
        "CustomObject.manifest CustomResource.manifest",
    ),
    (Rule::Query, "Indicator.query Objective.query"),
    (
        Rule::Indicator,
        "Indicator.name IndicatorStatus.name Query.id RequestKey.queryId",
    ),
    (
        Rule::Image,
        "BenchmarkJobStatus.images Container.image ImageDigest.digest MetricResult.images
        RecordedResult.images SampleTable.images",
    ),
    (Rule::Rerun, "RunRequest.rerun"),
    (Rule::FieldError, "Spec.invalid"),
];

pub(super) static SCHEMA_TYPES: LazyLock<Value> = LazyLock::new(|| crate::schema()["$defs"].take());

/// Visits whatever may hold a user's text in `value`, which is of the schema's type `name`.
pub(super) fn walk(value: &mut Value, name: &str, visit: &mut dyn FnMut(Rule, &mut Value)) {
    static SHAPES: LazyLock<HashMap<&str, Shape>> = LazyLock::new(|| {
        let rules = FIELD_RULES.iter().flat_map(|(rule, locations)| {
            let locations = locations.split_whitespace();
            locations.map(|location| (location.split_once('.').unwrap_or((location, "")), *rule))
        });
        let rules = rules.collect();
        let roots = "Entry Action Claim History Indicator Object Parameters Results";
        let shape = |name| Shape::default().with(&SCHEMA_TYPES[name], (name, ""), &rules);
        roots.split(' ').map(|name| (name, shape(name))).collect()
    });
    SHAPES[name].walk(value, visit);
}

/// A type and its field.
type SchemaField = (&'static str, &'static str);

/// What the schema allows for one value, with all of its alternatives merged.
#[derive(Default)]
struct Shape {
    /// Numbers, times, UIDs and enums have none.
    rule: Option<Rule>,
    fields: HashMap<&'static str, Shape>,
    /// One for a list, or one for each part of a tuple.
    items: Vec<Shape>,
    /// For a map: the rule for its keys, and the shape of its values.
    values: Option<(Rule, Box<Shape>)>,
}

impl Shape {
    fn with(
        mut self,
        schema: &'static Value,
        location: SchemaField,
        rules: &HashMap<SchemaField, Rule>,
    ) -> Self {
        let list = |keyword| items(&schema[keyword]);
        let of = |schema, location| Self::default().with(schema, location, rules);
        self.rule = self.rule.or(rules.get(&location).copied());
        if let Some(name) = schema["$ref"].as_str().and_then(|it| it.rsplit('/').next()) {
            let generic = name.split('_').next().unwrap_or(name);
            self = self.with(&SCHEMA_TYPES[name], (generic, ""), rules);
        }
        for other in list("oneOf").chain(list("anyOf")).chain(list("allOf")) {
            self = self.with(other, location, rules);
        }
        for (name, schema) in fields(&schema["properties"]) {
            let field = self.fields.remove(name.as_str()).unwrap_or_default();
            (self.fields).insert(name, field.with(schema, (location.0, name), rules));
        }
        let items = list("prefixItems").chain(schema.get("items"));
        self.items.extend(items.map(|it| of(it, location)));
        let by_pattern = children(&schema["patternProperties"]).next();
        let values = schema.get("additionalProperties");
        if let Some(values) = values.filter(|it| **it != false).or(by_pattern) {
            let keys = match location {
                ("Notes", "answers") => Rule::Indicator,
                ("Notes", "departed" | "readings" | "reads") | ("HistoryNotes", "deliveries") => {
                    Rule::Keep
                }
                _ => Rule::Pseudonym,
            };
            self.values = Some((keys, Box::new(of(values, location))));
        }
        let narrowing = ["$ref", "oneOf", "anyOf", "allOf", "const", "enum"];
        let is_text = narrowing.iter().all(|it| schema.get(it).is_none())
            && !matches!(schema["format"].as_str(), Some("date-time" | "uuid"))
            && (schema.get("type")).is_none_or(|it| it.to_string().contains("string"));
        self.rule = self.rule.or(is_text.then_some(Rule::Redact));
        self
    }

    fn walk(&self, value: &mut Value, visit: &mut dyn FnMut(Rule, &mut Value)) {
        match (value, self.rule) {
            (Value::Null, _) => {}
            (Value::Array(items), _) if !self.items.is_empty() => {
                let pairs = items.iter_mut().zip(self.items.iter().cycle());
                pairs.for_each(|(item, shape)| shape.walk(item, visit));
            }
            (value, Some(Rule::Axis)) => visit(Rule::Axis, value),
            (Value::Object(fields), _) if !self.fields.is_empty() => {
                for (name, field) in fields {
                    match self.fields.get(name.as_str()) {
                        Some(shape) => shape.walk(field, visit),
                        None => visit(Rule::Redact, field),
                    }
                }
            }
            (value, Some(rule)) => visit(rule, value),
            (Value::Object(map), None) => {
                for (key, mut value) in std::mem::take(map) {
                    let Some((keys, values)) = &self.values else {
                        return;
                    };
                    let mut key = Value::from(key);
                    visit(*keys, &mut key);
                    values.walk(&mut value, visit);
                    map.insert(key.as_str().unwrap_or_default().to_owned(), value);
                }
            }
            _ => {}
        }
    }
}
