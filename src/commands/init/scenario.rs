//! The Scenario that `init` writes. It is put together as text, to have comments.

use benchfold_events::escape_template;
use itertools::Itertools;
use serde_json::json;

use super::project::{Project, RESULT_FILE};

const MAX_NAME_LENGTH: usize = 40;

/// `folder` is the project's, from the top of the repository.
pub(super) fn write(project: &Project, name: &str, folder: &str, branch: &str) -> String {
    let folder = match folder {
        "" => json!("{{ checkout }}"),
        folder => json!("{{ checkout }}/".to_owned() + &escape_template(folder)),
    };
    let template = |command: &[String]| {
        // Kubernetes expands `$(NAME)` and `$$`.
        let escape = |word: &str| word.replace("$$", "$$$$").replace("$(", "$$(");
        let words = command.iter().map(|it| json!(escape_template(&escape(it))));
        let variable = (project.variable).map(|(name, value)| {
            format!("\n              env: [{{name: {name}, value: \"{value}\"}}]")
        });
        format!(
            "      template:
        spec:
          containers:
            - name: main
              image: {}
              workingDir: {folder}
              command: [{}]{}",
            project.image,
            words.format(", "),
            variable.unwrap_or_default(),
        )
    };
    let setup = match &project.build[..] {
        [] => String::new(),
        build => format!(
            "  setup:\n    - name: build\n      forEach: [build]       # once for each commit\n{}\n",
            template(build)
        ),
    };
    let results = match project.parser {
        None => String::new(),
        Some(parser) if project.writes_a_file() => format!(
            "
              volumeMounts: [{{name: out, mountPath: /out}}]
          volumes: [{{name: out, emptyDir: {{}}}}]
      results: {{parser: {parser}, file: {RESULT_FILE}}}"
        ),
        Some(parser) => format!("\n      results: {{parser: {parser}}}"),
    };
    // A short command is cheap to repeat, and its time is noisier than a tool's own figures.
    let (repetitions, most) = project.parser.map_or((10, 80), |_| (5, 20));
    format!(
        "# Run it with `benchfold ci`.
apiVersion: benchfold.dev/v1alpha1
kind: Scenario
metadata:
  name: {}
spec:
  parameters:
    checkout: .              # `ci` and `bisect` put the folders of other commits here
  history:
    against: {}
  repetitions: {repetitions}
{setup}  steps:
    - name: bench
{}{results}
  analysis:
    objectives:
      - name: speed
        metric: {}
        regression: {{threshold: 10%}}
    maxRepetitions: {most}       # a gate adds some while the noise could hide a change
",
        json!(object_name(name)),
        json!(escape_template(branch)),
        template(&project.command),
        json!(project.metric()),
    )
}

/// What is left of `text` in a name that Kubernetes takes.
fn object_name(text: &str) -> String {
    let text = text.to_ascii_lowercase();
    let words = text.split(|it: char| !it.is_ascii_alphanumeric());
    let mut name = words.filter(|it| !it.is_empty()).join("-");
    name.truncate(MAX_NAME_LENGTH);
    match name.trim_end_matches('-') {
        "" => "benchmarks".to_owned(),
        name => name.to_owned(),
    }
}
