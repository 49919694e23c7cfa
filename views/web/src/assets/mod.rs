//! The files that are the same for every log and store.

use benchfold_report::html::STYLE;

const SCRIPTS: [(&str, &str); 6] = [
    ("travel.js", include_str!("travel.js")),
    ("store.js", include_str!("store.js")),
    ("search.js", include_str!("search.js")),
    ("chart.js", include_str!("chart.js")),
    ("plot.js", include_str!("plot.js")),
    ("compare.js", include_str!("compare.js")),
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    SCRIPTS
        .iter()
        .map(|it| it.0)
        .chain(["style.css", "icon.svg"])
}

pub(crate) fn get(name: &str) -> Option<String> {
    match name {
        "style.css" => Some([STYLE, include_str!("pages.css")].concat()),
        "icon.svg" => Some(include_str!("icon.svg").to_owned()),
        _ => SCRIPTS
            .iter()
            .find(|it| it.0 == name)
            .map(|it| it.1.to_owned()),
    }
}
