//! A client of the pages, and how long a server takes for all that one of the history's loads.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::process::{BINARY, Process, median, output};

const TIMES: usize = 5;

/// `benchfold ui`, and its address.
pub(crate) struct Ui {
    _process: Process,
    url: String,
}

impl Ui {
    pub(crate) fn start(binary: &str, arguments: &[impl AsRef<OsStr>]) -> Self {
        let mut command = Command::new(binary);
        command
            .args(["ui", "--listen", "127.0.0.1:0"])
            .args(arguments);
        let mut process = Process::start(command.stdout(Stdio::piped()).stderr(Stdio::null()));
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        Self {
            url: lines.next().unwrap().unwrap(),
            _process: process,
        }
    }

    pub(crate) fn get(&self, path: &str) -> String {
        let (root, token) = self.url.split_once("?token=").unwrap_or((&self.url, ""));
        let root = root.trim_end_matches('/');
        let header = format!("Authorization: Bearer {token}");
        output(Command::new("curl").args(["-fsS", "-H", &header, &format!("{root}/{path}")]))
    }
}

pub(crate) fn slowest_page(store: &str, alert: &str) -> f64 {
    let ui = Ui::start(BINARY, &["--store", store]);
    let get = |file: &str| ui.get(file);
    let index = get("data-1-index.js");
    let positions = index.split("\"position\":").skip(1);
    let commits = positions.map(|it| format!("data-1-commit-{}.js", it.split(',').next().unwrap()));
    let commits = Vec::from_iter(commits.take(2)).join(" ");
    let pages = [
        "index.html".to_owned(),
        format!("alert-{alert}.html"),
        "series.html data-1-trends.js".to_owned(),
        "plot.html data-1-index.js data-1-series-501.js".to_owned(),
        format!("compare.html data-1-index.js {commits}"),
    ];
    let medians =
        pages.map(|files| median(TIMES, || files.split(' ').for_each(|it| drop(get(it)))));
    medians.into_iter().fold(0.0, f64::max)
}
