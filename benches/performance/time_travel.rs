//! Measures how long the commands and the pages take to show a moment of a long log.

use std::path::Path;
use std::process::Command;

use benchfold_core::Log;
use benchfold_log::SledLog;
use serde_json::Value;

use crate::pages::Ui;
use crate::process::{BINARY, median, median_seconds, output};
use crate::release::binaries;
use crate::table::{print_pair, print_row};

/// The seconds for the slowest moment in a log.
struct Times {
    replay: f64,
    explain: f64,
    page: f64,
}

/// A record that ends its segment, and so has the most to fold, with its time and one of its Runs.
struct Moment {
    position: String,
    time: String,
    run: String,
}

fn moments(folder: &Path) -> [Moment; 3] {
    let checkpoints = SledLog::read(folder).unwrap().checkpoints().unwrap();
    [1, 2, 3].map(|third| {
        let position = (checkpoints[checkpoints.len() * third / 3 - 1].0 - 1).to_string();
        let mut replay = Command::new(BINARY);
        replay
            .arg("replay")
            .arg(folder)
            .args(["--until", &position, "-o", "json"]);
        let state: Value = serde_json::from_str(&output(&mut replay)).unwrap();
        let run = state["items"]
            .as_array()
            .unwrap()
            .iter()
            .rfind(|it| it["kind"] == "Run");
        Moment {
            position,
            time: state["time"].as_str().unwrap().to_owned(),
            run: run.unwrap()["metadata"]["name"]
                .as_str()
                .unwrap()
                .to_owned(),
        }
    })
}

fn slowest(binary: &str, folder: &Path, moments: &[Moment], tries: usize) -> Times {
    let command =
        |words: &[&str]| median_seconds(tries, Command::new(binary).args(words).arg(folder));
    let page = |path: String| median(tries, || drop(Ui::start(binary, &[folder]).get(&path)));
    let max = |time: &dyn Fn(&Moment) -> f64| moments.iter().map(time).fold(0.0, f64::max);
    Times {
        replay: max(&|it| {
            command(&["replay", "--until", &it.position])
                .max(command(&["replay", "--until", &it.time]))
        }),
        explain: max(&|it| command(&["explain", &format!("run/{}", it.run)])),
        page: max(&|it| {
            let (at, run) = (&it.position, &it.run);
            page(format!("?at={at}")).max(page(format!("run?id=bench/{run}&at={at}")))
        }),
    }
}

/// `released` has the records of `short` in format 1.
pub(crate) fn measure(short: &Path, released: &Path, long: &Path) {
    let [early, late] = [short, long].map(moments);
    let [one, ten] = [(short, &early), (long, &late)].map(|(log, at)| slowest(BINARY, log, at, 3));
    let before = slowest(binaries()[1], released, &early[2..], 1);
    let row = |what: &str, time: fn(&Times) -> f64| {
        print_pair(
            &format!("{what}, a million records, s"),
            [time(&one), time(&before)],
            "",
        );
        let note = format!("{:.1} times as long", time(&ten) / time(&one));
        print_row("The same at ten million, s", time(&ten), note);
    };
    row("`replay --until` a past moment", |it| it.replay);
    row("`explain` of one Run", |it| it.explain);
    row("From the start of `ui` to a page of a past moment", |it| {
        it.page
    });
}
