//! Names a benchmark alike in every form: its method, with `/name=value` for each parameter.

use std::collections::BTreeMap;

use crate::tool_support::*;

/// The columns that describe a job. Any other before the statistics is a parameter.
pub(super) const JOB_COLUMNS: &str = "Job Categories AnalyzeLaunchVariance EvaluateOverhead \
    MaxAbsoluteError MaxRelativeError MinInvokeCount MinIterationTime OutlierMode Affinity \
    EnvironmentVariables Jit LargeAddressAware Platform PowerPlanMode Runtime \
    AllowVeryLargeObjects Concurrent CpuGroups Force HeapAffinitizeMask HeapCount NoAffinitize \
    RetainVm Server Arguments BuildConfiguration Clock EngineFactory NuGetReferences Toolchain \
    IsMutator InvocationCount IterationCount IterationTime LaunchCount MaxIterationCount \
    MaxWarmupIterationCount MemoryRandomization MinIterationCount MinWarmupIterationCount \
    RunStrategy UnrollFactor WarmupCount";

pub(super) struct Label<'a> {
    pub(super) namespace: &'a str,
    pub(super) class: &'a str,
    pub(super) method: &'a str,
    pub(super) job: BTreeMap<&'a str, &'a str>,
    pub(super) parameters: BTreeMap<&'a str, &'a str>,
}

impl<'a> Label<'a> {
    pub(super) fn of_json(result: &'a Value) -> Self {
        let text = |key| trimmed_str(&result[key]);
        let method = text("MethodTitle");
        // As in `Sorts.Quick: Short(Runtime=.NET 8.0, LaunchCount=1) [N=10]`.
        let rest = text("DisplayInfo").split_once(&format!(".{method}: "));
        let rest = rest.unwrap_or_default().1;
        let [id, settings] =
            captures!(rest, r"^(.*?)(?:\((\w+=.*?)\))?(?: \[.*)?$").unwrap_or_default();
        let pairs = |list: &'a str, separator| {
            let pairs = list.split::<&str>(separator);
            pairs.map(|it| it.split_once('=').unwrap_or((it, "")))
        };
        Self {
            namespace: text("Namespace"),
            class: text("Type"),
            method,
            job: pairs(settings, ", ").chain([("Job", id)]).collect(),
            parameters: pairs(text("Parameters"), "&").collect(),
        }
    }

    pub(super) fn case(&self) -> Case {
        // A description with a space is in quotes.
        let mut name = self.method.trim_matches('\'').to_owned();
        // `?` is null, or a parameter of another method.
        for (key, value) in self.parameters.iter().filter(|it| !it.0.is_empty()) {
            if *value != "?" {
                name += &format!("/{key}={value}");
            }
        }
        let case = Case::from(&*name)
            .with(Qualifier::Package, self.class)
            .with(Qualifier::Setting("Namespace"), self.namespace);
        JOB_COLUMNS.split(' ').fold(case, |case, key| {
            case.with(Qualifier::Setting(key), self.setting(key))
        })
    }

    /// A setting of the job, or nothing if it is not needed to tell the job from others.
    fn setting(&self, key: &str) -> &str {
        let get = |key| self.job.get(key).copied().unwrap_or_default();
        // The id that a job without one gets may differ in each run.
        let is_named = !regex!(r"^(Job-[A-Z]{6})?$").is_match(get("Job"));
        let is_needed = match key {
            "Job" => is_named && get(key) != get("Runtime"),
            "Runtime" => true,
            "Categories" => false,
            "Toolchain" if regex!(r"^net(coreapp)?[\d.]+$").is_match(get(key)) => false,
            _ => !is_named && get(key) != "Default",
        };
        if is_needed { get(key) } else { "" }
    }
}
