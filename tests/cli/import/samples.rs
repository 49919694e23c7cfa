//! The four projects' own files, from the folder in BENCHFOLD_CONFORMANCE_DATA.

use std::fs;
use std::path::{Path, PathBuf};

use super::*;

fn folder(project: &str) -> Option<PathBuf> {
    Some(
        crate::skip::conformance_data()?
            .join("manifests")
            .join(project),
    )
}

fn import(folder: &Path, files: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    let output = sandbox
        .command(&["import"])
        .args(files)
        .current_dir(folder)
        .output();
    Ran::from(output.unwrap()).exits(0)
}

#[test]
fn cpes_samples_plan_the_jobs_that_cpe_renders() {
    let Some(folder) = folder("cpe") else { return };
    let pods = |file| {
        let jobs = import(
            &folder,
            &[file, "benchmark_operator.yaml", "cpe_v1_none_operator.yaml"],
        )
        .planned();
        jobs.iter()
            .map(|job| job["template"]["spec"].clone())
            .collect::<Vec<_>>()
    };
    let expected = |file| {
        // A field without a value is an absent one.
        let text = fs::read_to_string(folder.join(file))
            .unwrap()
            .replace("          image: \n", "");
        let mut pod = documents(&text)[0]["spec"]["template"]["spec"].clone();
        // Benchfold's default, which every Job gets.
        pod["terminationGracePeriodSeconds"] = 2.into();
        pod
    };
    assert_eq!(
        pods("combined_benchmark.yaml")[0],
        expected("expected_combined_job.yaml")
    );

    let cells = [json!("500m"), json!(1), json!(2)]
        .into_iter()
        .flat_map(|cpu| {
            ["1thread", "4threads", "8threads"].map(|program| {
                let mut pod = expected("expected_job.yaml");
                pod["resources"]["limits"]["cpu"] = cpu.clone();
                pod["containers"][0]["command"][2] = format!("./coremark-{program}.exe").into();
                pod
            })
        });
    let coremark = pods("benchmark.yaml");
    assert_eq!(coremark[0], expected("expected_job.yaml"));
    assert_eq!(coremark, cells.collect::<Vec<_>>());

    let counts = [1, 2, 4, 8, 16, 32];
    let memory =
        ["500M", "1G", "2G"].map(|size| counts.map(|n| format!("--vm {n} --vm-bytes {size}")));
    let others = ["cpu", "io"].map(|kind| counts.map(|n| format!("--{kind} {n}")));
    let round = [memory.concat(), others.concat()].concat();
    let commands = round.iter().cycle().take(90).map(|flags| {
        format!("/stress-ng {flags} --timeout $(TIMEOUT) --metrics-brief")
            .split(' ')
            .collect::<Value>()
    });
    let stress = pods("cpe_stress.yaml");
    assert_eq!(
        stress
            .iter()
            .map(|pod| pod["containers"][0]["command"].clone())
            .collect::<Value>(),
        commands.collect::<Value>()
    );
}

#[test]
fn valds_scenario_gives_its_eight_jobs_in_order() {
    let Some(folder) = folder("vald") else { return };
    let jobs = import(&folder, &["scenario-values.yaml"]).planned();
    let told = jobs.iter().map(vald::config).map(|file| {
        let (job, range) = (&file["job"], &file["job"]["dataset"]["range"]);
        format!(
            "{} {}-{} {}",
            job["job_type"].as_str().unwrap(),
            range["start"],
            range["end"],
            job["rps"]
        )
    });
    let expected = "insert 1-10000 2000, upsert 1-20000 2000, search 1-100000 2000, upsert 10001-40000 2000, \
        search 1-20000 4000, exists 1-20000 1000, getobject 1-20000 1000, remove 1-40000 1000";
    assert_eq!(told.collect::<Vec<_>>().join(", "), expected);
}

#[test]
fn keptns_definition_scores_its_recorded_values_as_keptn_did() {
    let Some(folder) = folder("keptn") else {
        return;
    };
    let files = [
        "analysis-definition.yaml",
        "error-rate.yaml",
        "memory-usage.yaml",
        "metric-providers.yaml",
    ];
    let theirs =
        &documents(&fs::read_to_string(folder.join("analysis-breakdown.json")).unwrap())[0];
    let values = theirs["objectiveResults"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| {
            (
                result["objective"]["analysisValueTemplateRef"]["name"]
                    .as_str()
                    .unwrap(),
                result["value"].clone(),
            )
        });
    let sandbox = Sandbox::new();
    sandbox
        .write("new.yaml", import(&folder, &files).stdout)
        .write("values.json", values.collect::<Value>().to_string());
    let ours = sandbox
        .run(&[
            "analyze",
            "new.yaml",
            "--values",
            "values.json",
            "-o",
            "json",
        ])
        .exits(0)
        .json();
    assert_eq!(
        (ours["score"].as_f64(), ours["verdict"] == "Pass"),
        (theirs["totalScore"].as_f64(), theirs["pass"] == true)
    );
}
