//! The history's pages. Each test of them runs on a server, and then on a folder at phone width.

use std::fmt::Write;

use serde_json::json;

use super::Ui;
use crate::Sandbox;
use crate::browser::Browser;
use crate::history::nights;
use crate::report::MARKUP;
use crate::run::{manifest, measuring};

const COMMIT_URL: &str = "--commit-url=https://example.com/commit";

impl Sandbox {
    /// The suite `test` has 60 nights of `load/qps` that end in January 2025, with an accepted drop at
    /// c20 and one at c40 that is blamed on c40. Runs follow: two at c60, a gap, one with another spec,
    /// and a last gap. There is also a branch. The suite `old` has fallen silent.
    fn with_history() -> Self {
        let sandbox = Self::new();
        sandbox.write(
            "nights.csv",
            nights(&[(1000.0, 20), (900.0, 20), (700.0, 20)]),
        );
        sandbox
            .line("history add nights.csv --suite test --better higher")
            .exits(0);
        let alerts = sandbox.line("alerts -o json").json()["alerts"].take();
        let [newer, older] = [0, 1].map(|at| alerts[at]["id"].as_str().unwrap());
        sandbox
            .run(&["alerts", "accept", older, "--note", MARKUP])
            .exits(0);
        let script = r#"v={{ commit }}; [ {{ qps }} != 0 ] && echo "{\"qps\": $((${v#c} < 40 ? 900 : {{ qps }} + {{ benchfold.repetition }}))}""#;
        let spec = json!({"parameters": {"commit": "c60", "qps": 700}, "repetitions": 3, "steps": [measuring("load", script)]});
        sandbox.write("test.json", manifest("Scenario", spec));
        sandbox.write("versions", "c39\nc40\n");
        let bisect = "bisect test.json --candidates versions --store benchfold.db --alert";
        sandbox.line(&format!("{bisect} {newer}")).exits(1);
        for (flags, code) in [
            ("--commit c60", 0),
            ("--commit c60", 0),
            ("--commit c61 --set qps=0", 3),
            ("--commit c62 --set qps=710", 0),
            ("--commit p1 --set qps=800 --branch pr-7", 0),
            ("--commit c63 --set qps=0", 3),
        ] {
            sandbox
                .line(&format!(
                    "run test.json --store benchfold.db --log log {flags}"
                ))
                .exits(code);
        }
        sandbox.write("old.csv", nights(&[(5.0, 10)]).replace("load/qps", "size"));
        sandbox
            .line("history add old.csv --suite old --better lower")
            .exits(0);
        sandbox
    }

    /// Gives `test` the address of each site, up to a file's name.
    fn on_both_sites(&self, test: impl Fn(&mut Browser, &str)) {
        let Some(mut browser) = Browser::start() else {
            return;
        };
        let ui = Ui::start_with(self, &["--store=benchfold.db", COMMIT_URL]);
        browser.open(&ui.1);
        test(&mut browser, ui.1.split_once('?').unwrap().0);
        drop(ui);
        browser.set_width(360);
        self.run(&["site", "public", "--keep-secrets", COMMIT_URL])
            .exits(0);
        test(
            &mut browser,
            &format!("file://{}/", self.path("public").display()),
        );
        assert_eq!(browser.complaints, [""; 0]);
    }
}

#[test]
fn the_front_page_leads_to_an_alert_with_its_culprit_and_on_to_the_commits() {
    let sandbox = Sandbox::with_history();
    let alert = sandbox.line("alerts -o json").json()["alerts"][0].take();
    let change = format!(
        "{:.1}%",
        alert["series"][0]["change"].as_f64().unwrap() * 100.0
    );
    sandbox.on_both_sites(|browser, site| {
        browser.open(&format!("{site}index.html"));
        browser.shows(&[
            "Needs attention: 1 open alert, 1 failing suite, 1 silent suite",
            "Failing test · main default/test-1-",
            "Silent old · main: no result after 2025-01-10 in 1 of 1 series",
            &format!("Confirmed load/qps {change}, culprit c40"),
        ]);
        browser.looks_right("front");
        browser.follow("load/qps -");
        browser.shows(&[
            "Measured again: culprit c40",
            "The culprit against its parent c39 c40 -2",
            "it came between c39 (source) and c40 (source)",
            &format!(
                "benchfold alerts accept {} --note",
                alert["id"].as_str().unwrap()
            ),
        ]);
        let source = "[...document.links].find(it => it.text == 'source').href";
        assert_eq!(browser.evaluate(source), "https://example.com/commit/c39");
        browser.looks_right("alert");
        browser.follow("Compare the two");
        browser.settle();
        browser.shows(&[
            "Alerts between them Confirmed",
            "load/qps 892.8 1 sample 693 1 sample -22.4% worse",
        ]);

        browser.follow("Alerts");
        browser.shows(&[
            "Settled ones, and improvements",
            "Accepted load/qps -",
            MARKUP,
        ]);
        assert_eq!(browser.evaluate("document.images.length"), 0);
        browser.looks_right("alerts");
    });
}

#[test]
fn a_plot_zooms_and_overlays_by_keyboard_and_mouse_and_its_address_holds_the_view() {
    Sandbox::with_history().on_both_sites(|browser, site| {
        browser.open(&format!("{site}plot.html?suite=test&series=load/qps"));
        browser.settle();
        browser.shows(&["Commit c63", "no result", "Gap default/test-1-", "Environment spec changed from", "culprit c40", MARKUP]);
        let marks = "['shift', 'gap', 'environment'].map(it => document.querySelectorAll(`.${it}[display=inline]`).length)";
        assert_eq!(browser.evaluate(marks), json!([2, 2, 1]));
        let parts = "['dots', 'spread', 'level', 'line'].map(it => document.querySelector(`.layer .${it}`).getAttribute('d').split('M').length - 1)";
        assert_eq!(browser.evaluate(parts), json!([62, 2, 3, 2]));

        browser.tab_to("#chart");
        (0..3).for_each(|_| browser.press("ArrowLeft", 37));
        browser.has_in_address("at=c60&");
        browser.shows(&["test · main 702 701 to 703, 6 samples default/test-1-"]);
        browser.type_text("+");
        browser.has_in_address("from=c32&");
        assert_eq!(browser.evaluate(marks), json!([1, 2, 1]));
        assert!(!browser.text().contains(MARKUP));

        browser.tab_to("#overlay button");
        browser.type_text("\n");
        browser.has_in_address("branch=pr-7&");
        browser.drag(0.1, 0.95);
        browser.has_in_address("from=c35&to=p1&");
        browser.drag(0.99, 0.99);
        browser.has_in_address("at=p1&");
        browser.shows(&["test · main no result", "test · pr-7 802 801 to 803, 3 samples"]);
        // Its one dot lies under the cursor, at its value on the axis.
        let distances = "(() => { const dots = document.querySelector('.series-1 .dots'),
            dot = dots.getPointAtLength(0).matrixTransform(dots.getScreenCTM()),
            tick = [...document.querySelectorAll('.y-axis text')].findIndex(it => it.textContent == 800),
            box = (name, at) => document.querySelectorAll(name)[at].getBoundingClientRect();
            return Math.abs(dot.x - box('.cursor', 0).x) < 2 && Math.abs(box('.grid line', tick).y - dot.y - 2) < 2 })()";
        assert_eq!(browser.evaluate(distances), true);
        browser.looks_right("plot");

        let (address, text) = (browser.evaluate("location.href"), browser.text());
        browser.evaluate("history.back()");
        browser.has_in_address("from=c32&");
        browser.open(address.as_str().unwrap());
        browser.settle();
        assert_eq!(browser.text(), text);
        browser.follow("default/test-1-");
        browser.has_in_address("branch=pr-7&testbed=default&run=");
        browser.shows(&["load/qps 712 711 to 713, 3 samples 802 801 to 803, 3 samples +12.6% better", "differs"]);

        browser.open(address.as_str().unwrap());
        browser.tab_to("[aria-label='Remove test · pr-7']");
        browser.type_text("\n");
        browser.has_in_address("testbed=default&series=load/qps&from=c35&");
        browser.wait_until("problem.hidden && !location.search.includes('p1')");

        browser.open(&format!("{site}plot.html?series=nothing"));
        browser.settle();
        browser.shows(&["The store has no series “nothing”. All series"]);
    });
}

#[test]
fn any_two_commits_or_runs_stand_side_by_side() {
    let sandbox = Sandbox::with_history();
    let shown = sandbox
        .line("history show load/qps --branch main --last 2 -o json")
        .json();
    let run = shown["series"][0]["points"][0]["runs"][1].as_str().unwrap();
    sandbox.on_both_sites(|browser, site| {
        // The base is the last commit before it that is no gap.
        browser.open(&format!("{site}compare.html?suite=test&commit=c62"));
        browser.settle();
        browser.shows(&[
            "load/qps 702 701 to 703, 6 samples 712 711 to 713, 3 samples +1.4% load/duration",
        ]);
        browser.tab_to("#base-name");
        browser.type_text("c0");
        browser.tab_to("#head-name");
        browser.type_text(&format!("{run}\n"));
        browser.has_in_address("base-commit=c0&");
        browser.shows(&[
            "load/qps 985 1 sample 702 701 to 703, 3 samples -28.7% worse",
            "load/duration none",
        ]);
        browser.looks_right("compare");
        browser.type_text("c99\n");
        browser.has_in_address("commit=c99&");
        browser.shows(&["no results of “c99”"]);
    });
}

#[test]
fn every_series_is_found_by_its_name_scope_or_state() {
    let sandbox = Sandbox::new();
    let long = "a_name_with_no_place_to_break_".repeat(5);
    let mut table = format!("commit,testbed,{long},\"{MARKUP}\"");
    (0..150).for_each(|it| write!(table, ",get{it}/p99").unwrap());
    for (at, testbed) in (0..30).flat_map(|at| [(at, "arm"), (at, "x86")]) {
        let moved = if at < 20 || testbed == "arm" {
            100
        } else {
            150
        };
        let rest = ",7".repeat(149);
        write!(
            table,
            "\nc{at},{testbed},0,-{at}e-3{rest},{}",
            moved + at % 3
        )
        .unwrap();
    }
    sandbox.write("wide.csv", table);
    sandbox.line("history add wide.csv --better lower").exits(0);
    sandbox.on_both_sites(|browser, site| {
        browser.open(&format!("{site}series.html"));
        browser.looks_right("series");
        browser.shows(&[
            "304 series, of which 100 are shown",
            "get149/p99 default · main · x86 Open 152",
            MARKUP,
        ]);
        browser.evaluate("more.focus()");
        browser.type_text("\n");
        browser.shows(&["of which 200 are shown"]);
        browser.evaluate("filter.q.focus()");
        browser.type_text("P99 t14");
        browser.has_in_address("?q=P99+t14&");
        browser.shows(&["22 series"]);
        browser.tab_to("[name=state]");
        browser.press("ArrowDown", 40);
        browser.has_in_address("state=alert&");
        browser.shows(&["1 series"]);
        browser.follow("get149/p99");
        browser.settle();
        browser.shows(&["In default · main · x86; lower is better", "152 1 sample"]);
        browser.tab_to("#overlay button");
        browser.type_text("\n");
        browser.has_in_address("testbed=x86&branch=main&testbed=arm&");
        browser.shows(&["x86 152 1 sample", "arm 102 1 sample"]);

        // Commits that have no dates, a value that is always zero, and names that are long or markup.
        for name in [&*long, "=<img"] {
            browser.open(&format!("{site}series.html?testbed=arm"));
            browser.follow(name);
            browser.looks_right("odd");
            assert_eq!(browser.evaluate("document.images.length"), 0);
        }
    });
}

#[test]
fn with_a_log_the_front_page_has_both_and_a_point_leads_to_its_runs_report() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let sandbox = Sandbox::with_history();
    // A bisection comes last in the log, and takes no trend away.
    let bisect = "bisect test.json --candidates versions --metric qps --better higher --log log";
    sandbox.line(bisect).exits(1);
    let ui = Ui::start_with(&sandbox, &["log", "--store=benchfold.db"]);
    browser.open(&ui.1);
    browser.shows(&["Needs attention", "Scenario Run Phase"]);
    browser.open(&ui.1.replace("/?", "/scenario?id=default/test&"));
    browser.shows(&["load qps over 5 Runs"]);
    browser.open(
        &ui.1
            .replace("/?", "/plot.html?suite=test&series=load/qps&at=c62&"),
    );
    browser.follow("default/test-1-");
    browser.shows(&["Its work succeeded", "qps 3 712"]);
    browser.follow("Against another Run");
    browser.settle();
    browser.shows(&["712 711 to 713, 3 samples +1.4%"]);

    std::fs::write(sandbox.path("benchfold.db"), "no database").unwrap();
    browser.open(&ui.1);
    browser.shows(&["The history cannot be read", "Scenario Run Phase"]);
    let page = ui.request("GET /alerts.html", "localhost");
    assert!(page.starts_with("HTTP/1.1 503") && page.contains("Back to the front page"));
    assert!(page.contains("cross-origin-resource-policy: same-origin"));
}

#[test]
fn a_spike_creep_a_change_from_zero_and_an_improvement_are_shown_as_they_are() {
    let sandbox = Sandbox::new();
    let mut table = "commit,spike_ms,creep,errors,fast,a,b,c,d,e\n".to_owned();
    for at in 0..100 {
        let noise = f64::from(at * 7 % 5) / 1000.0;
        let spike = if at == 5 { 30_000.0 } else { 1.0 + noise };
        let creep = 10.0 + f64::from(at.max(30) - 30) * 0.04 + noise;
        let (errors, fast) = if at < 80 { (0, 10) } else { (5, 5) };
        writeln!(table, "c{at},{spike},{creep},{errors},{fast},1,1,1,1,1").unwrap();
    }
    sandbox.write("a.csv", table);
    sandbox.line("history add a.csv --better lower").exits(0);
    sandbox.line("alerts").prints("from zero");
    sandbox.on_both_sites(|browser, site| {
        let mut open = |query: &str| {
            browser.open(&format!("{site}{query}"));
            browser.settle();
            browser.text()
        };
        assert!(open("plot.html?series=fast").contains("Improvement Shift: -50.0%"));
        assert!(open("plot.html?series=fast&to=c100").contains("has no commit “c100”"));
        let text = open("compare.html?commit=c80");
        assert!(text.contains("errors 0 1 sample 5 1 sample from zero worse fast"), "{text}");

        open("plot.html?series=spike_ms&from=c20&at=c22");
        browser.shows(&["1.004 ms 1 sample"]);
        let distance = "(() => { const dots = document.querySelector('.layer .dots'),
            grid = document.querySelectorAll('.grid line'), ticks = [...document.querySelectorAll('.y-axis text')],
            y = Number(dots.getAttribute('d').match(/M22 (\\S+?)h/)[1]),
            dot = new DOMPoint(22, y).matrixTransform(dots.getScreenCTM());
            return Math.abs(grid[ticks.findIndex(it => it.textContent == '1.004 ms')].getBoundingClientRect().y - dot.y) < 2 })()";
        assert_eq!(browser.evaluate(distance), true);
        browser.looks_right("spike");

        browser.follow("Alerts");
        browser.shows(&["errors from zero"]);
        browser.follow("creep +");
        browser.shows(&["and crept on from there"]);
        browser.looks_right("creep");
        browser.follow("Compare with the latest commit");
        browser.settle();
        browser.shows(&["Commit c99"]);
    });
}

#[test]
fn an_alert_names_what_changed_in_the_environment_and_a_plot_passes_over_what_always_does() {
    let sandbox = Sandbox::new();
    let spec = json!({"parameters": {"qps": 0}, "steps": [measuring("load", r#"echo '{"qps": {{ qps }}}'"#)]});
    sandbox.write("test.json", manifest("Scenario", spec));
    for at in 0..20 {
        let qps = if at < 12 { 1000 } else { 700 } + at;
        let run = format!("run test.json --store benchfold.db --commit c{at} --set qps={qps}");
        sandbox.line(&run).exits(0);
    }
    let alert = sandbox.line("alerts -o json").json()["alerts"][0].take();
    let change = &alert["environment"][0];
    let [id, before, after] =
        [&alert["id"], &change["before"], &change["after"]].map(|it| it.as_str().unwrap());
    sandbox.on_both_sites(|browser, site| {
        browser.open(&format!("{site}alert-{id}.html"));
        browser.shows(&[&format!("spec {before} {after}")]);
        browser.follow("load/qps");
        browser.settle();
        browser.shows(&["are not marked: spec."]);
        assert!(!browser.text().contains("spec changed"));
    });
}
