//! The history's pages: how long a server takes for all that one of them loads.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::process::{BINARY, Process, output};
use crate::table::{Target, print_row};

const TIMES: usize = 5;

pub(crate) fn measure(what: &str, store: &str, alert: &str) {
    let mut command = Command::new(BINARY);
    command.args(["ui", "--listen", "127.0.0.1:0", "--store", store]);
    let mut server = Process::start(command.stdout(Stdio::piped()).stderr(Stdio::null()));
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
    let url = lines.next().unwrap().unwrap();
    let get = |file: &str| {
        output(Command::new("curl").args(["-fsS", &url.replace('?', &format!("{file}?"))]))
    };
    let index = get("data-1-index.js");
    let positions = index.split("\"position\":").skip(1);
    let commits = positions.map(|it| format!("data-1-commit-{}.js", it.split(',').next().unwrap()));
    let commits = Vec::from_iter(commits.take(2)).join(" ");
    let pages = [
        ("front page", "index.html".to_owned()),
        ("alert", format!("alert-{alert}.html")),
        ("search", "series.html data-1-trends.js".to_owned()),
        (
            "plot",
            "plot.html data-1-index.js data-1-series-501.js".to_owned(),
        ),
        (
            "comparison",
            format!("compare.html data-1-index.js {commits}"),
        ),
    ];
    let medians = pages.map(|(page, files)| {
        let mut times = [(); TIMES].map(|()| {
            let start = Instant::now();
            files.split(' ').for_each(|it| drop(get(it)));
            start.elapsed().as_secs_f64()
        });
        times.sort_by(f64::total_cmp);
        (page, times[TIMES / 2])
    });
    let slowest = medians.iter().map(|it| it.1).fold(0.0, f64::max);
    let note = medians
        .map(|(page, time)| format!("{page} {time:.2}"))
        .join(", ");
    print_row(
        &format!("{what} serving the slowest page, s"),
        slowest,
        Target::AtMost(1.0),
        note,
    );
}
