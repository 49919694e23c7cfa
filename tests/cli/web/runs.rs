//! What the pages of Runs and Scenarios must not hide or mix up.

use serde_json::json;

use super::Ui;
use crate::Sandbox;
use crate::browser::Browser;
use crate::fixture::Fixture;
use crate::report::gate;
use crate::run::{measuring, step};

#[test]
fn the_cell_that_failed_is_in_its_plot_with_every_label_and_its_bound() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let sandbox = Sandbox::new();
    let long = "a_metric_with_no_place_to_break_".repeat(4);
    let script = format!(
        r#"echo '{{"{long}": {{{{ 150 if kind == 8 and size == "size-number-11" else 10 + kind }}}}}}'"#
    );
    let sizes = Vec::from_iter((1..=12).map(|it| format!("size-number-{it}")));
    let target = json!({"failure": {"greaterThan": {"fixedValue": 120}}});
    let spec = json!({
        "matrix": [{"name": "size", "values": sizes}, {"name": "kind", "range": {"from": 1, "to": 8}}],
        "steps": [measuring("load", &script)],
        "analysis": {"objectives": [{"name": "low", "metric": long, "target": target}]},
    });
    sandbox.run_scenario(spec, &["--log", "log"]).exits(1);
    let ui = Ui::start(&sandbox, "log");
    browser.open(&ui.1);
    browser.looks_right("scenarios");
    browser.follow("test-1-");
    browser.shows(&[
        "(6 of 8 shown)",
        "failure 120",
        &sizes.join(" "),
        "kind=5 kind=8 Fail",
        "low Fail 150 above 120 30 (25.0%)",
    ]);
    assert_eq!(browser.count_in_plot(&long, ".bad polygon"), 1);
    browser.looks_right("sweep");

    browser.tab_to("#view summary");
    browser.type_text("\n");
    browser.tab_to("[name=metric]");
    browser.type_text("a_*");
    browser.tab_to("[name=statistic]");
    browser.press("ArrowDown", 40);
    browser.tab_to("[name=columns]");
    browser.press("End", 35);
    browser.tab_to("#view button");
    browser.type_text("\n");
    browser.wait_until(
        "location.search.includes('columns=kind') && document.readyState == 'complete'",
    );
    browser.shows(&["size-number-11 11 12 13 14 15 16 17 150 Fail"]);
}

#[test]
fn a_scenario_keeps_its_last_verdict_beside_a_run_under_way_and_failed_jobs_say_so() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let sandbox = Sandbox::new();
    sandbox.run_scenario(gate(), &["--log", "log"]).exits(1);
    let failing = json!({"matrix": [{"name": "x", "values": [1, 2]}], "steps": [step("load", "exit {{ x }}")]});
    sandbox.run_scenario(failing, &["--log", "log"]).exits(3);
    let ui = Ui::start(&sandbox, "log");
    browser.open(&ui.1);
    browser.shows(&["Failed 2 failed"]);
    assert!(!browser.text().contains("latency"));
    browser.follow("test-1-");
    browser.follow("First event");
    browser.follow("Scenarios");
    browser.shows(&[
        "Succeeded Fail 18 succeeded 362 latency size=3, head test-1-",
        "UTC Pending",
    ]);
    browser.looks_right("under-way");
}

#[test]
fn a_profile_and_the_list_of_them_fit_any_screen() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let fixture = Fixture::unpack("0.1.0-logic-1/analysis");
    let ui = Ui::start(&Sandbox::new(), fixture.path("log").to_str().unwrap());
    browser.open(&ui.1);
    browser.follow("Profiles");
    browser.looks_right("profiles");
    browser.follow("gate");
    browser.shows(&["Profile gate", "Indicator State"]);
    browser.looks_right("profile");
}

#[test]
fn a_bad_address_has_a_way_back() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let sandbox = Sandbox::new();
    sandbox.run_scenario(json!({"steps": [step("load", "true")]}), &["--log", "log"]);
    let ui = Ui::start(&sandbox, "log");
    for (path, cause) in [
        ("events?at=soon&", "at: invalid digit"),
        ("run?id=no/such&", "knows nothing of “no/such”"),
        ("report.html?id=no/such&", "no such report"),
        ("alerts.html?", "has no --store"),
        ("a/b/c?", "nothing at this address"),
    ] {
        browser.open(&ui.1.replace('?', path));
        browser.shows(&[cause]);
        assert_eq!(
            browser.evaluate("getComputedStyle(document.body).margin"),
            "0px"
        );
        browser.follow("Back to the front page");
        browser.shows(&["Succeeded 1 succeeded"]);
    }
}
