//! The manual: its links, its size, its commands, and the examples in the binary.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::Sandbox;

const MAX_WORDS: usize = 25_000;
/// `tests/cluster/manual.rs` plays it.
const CLUSTER_GUIDE: &str = "run-it-for-a-team.md";

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_in(folder: &str) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(root().join(folder)).unwrap();
    let paths = entries.map(|it| it.unwrap().path());
    paths.filter(|it| it.is_file()).collect()
}

fn pages_in(folders: &[&str]) -> Vec<(PathBuf, String)> {
    let files = folders.iter().flat_map(|it| files_in(it));
    let pages = files.filter(|it| it.extension().is_some_and(|it| it == "md"));
    pages
        .map(|it| (it.clone(), fs::read_to_string(it).unwrap()))
        .collect()
}

fn manual() -> Vec<(PathBuf, String)> {
    pages_in(&["docs", "docs/guides", "docs/reference", "docs/design"])
}

fn links(text: &str) -> Vec<String> {
    let link = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.to_string())
        }
        _ => None,
    };
    let all = Parser::new_ext(text, Options::ENABLE_TABLES).filter_map(link);
    all.filter(|it| !it.starts_with("https://")).collect()
}

/// As GitHub makes them of the headings.
fn anchors(text: &str) -> Vec<String> {
    let (mut all, mut heading) = (Vec::new(), String::new());
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(it) | Event::Code(it) => heading += &it,
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                all.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    all
}

#[test]
fn no_link_is_broken() {
    let mut broken = Vec::new();
    for (page, text) in manual().into_iter().chain(pages_in(&[""])) {
        for link in links(&text) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.into());
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let index = root().join("docs/README.md");
    let listed = links(&fs::read_to_string(&index).unwrap());
    for (page, _) in manual() {
        let is_listed = listed.iter().any(|it| index.with_file_name(it) == page);
        assert!(is_listed || page == index, "{}", page.display());
    }
}

#[test]
fn what_is_not_generated_stays_short() {
    let written = manual()
        .into_iter()
        .filter(|it| !it.1.starts_with("<!-- Generated"));
    let words: usize = written.map(|it| it.1.split_whitespace().count()).sum();
    assert!(words < MAX_WORDS, "{words} words");
}

#[test]
fn the_binary_holds_every_example() {
    let sandbox = Sandbox::new();
    for file in files_in("examples") {
        let name = file.file_stem().unwrap().to_str().unwrap();
        sandbox.run(&["example"]).exits(0).prints(name);
        let printed = sandbox.run(&["example", name]).exits(0).stdout;
        assert_eq!(printed, fs::read_to_string(&file).unwrap());
    }
    sandbox
        .run(&["example", "quick"])
        .exits(2)
        .says("quickstart");
}

mod alone {
    use super::*;
    use crate::page::play;

    #[test]
    #[ignore = "it takes real times; run `tests/run manual`"]
    fn the_readme_plays() {
        play("README.md", &[]);
    }

    #[test]
    #[ignore = "it takes real times; run `tests/run manual`"]
    fn the_tutorial_plays() {
        play("docs/tutorial.md", &[]);
    }

    #[test]
    #[ignore = "it takes real times; run `tests/run manual`"]
    fn the_guides_play() {
        for guide in files_in("docs/guides") {
            if !guide.ends_with(CLUSTER_GUIDE) {
                play(guide.to_str().unwrap(), &[]);
            }
        }
    }
}
