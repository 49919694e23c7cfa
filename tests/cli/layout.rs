//! The layout that `docs/design/architecture.md` describes: which crates and modules may use which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A crate may depend on those in its own folder and in earlier ones.
const LAYERS: [&str; 5] = ["proto-events", "engine", "formats", "backends", "views"];

type ModulePath = Vec<String>;
/// For each module, the siblings that it or a descendant uses.
type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

#[derive(Default)]
struct Module {
    /// What `use` brings in, by its name here.
    imports: BTreeMap<String, Vec<String>>,
    paths: Vec<Vec<String>>,
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The folder of each crate but the binary, with its layer.
fn libraries() -> Vec<(usize, PathBuf)> {
    let layers = LAYERS.iter().enumerate().flat_map(|(layer, name)| {
        let children = fs::read_dir(root().join(name)).unwrap();
        let folders = children.map(|it| it.unwrap().path());
        (folders.chain([root().join(name)])).map(move |it| (layer, it))
    });
    Vec::from_iter(layers.filter(|(_, it)| it.join("Cargo.toml").exists()))
}

fn is_punct(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == mark)
}

/// Collects each path in `tokens`. `prefix` is what stands before the braces of a `use`.
fn scan(tokens: TokenStream, prefix: &[String], mut is_use: bool, module: &mut Module) {
    let (mut path, mut continues) = (prefix.to_vec(), true);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Ident(word) if word == "use" => is_use = true,
            TokenTree::Ident(word) if word == "as" && is_use => {
                let name = tokens.next().unwrap().to_string();
                module.imports.insert(name, path.clone());
            }
            TokenTree::Ident(word) => {
                if !std::mem::take(&mut continues) {
                    path = prefix.to_vec();
                }
                path.extend((word != "self").then(|| word.to_string()));
                let is_last = tokens.peek().is_none_or(|it| !is_punct(it, ':'));
                if is_use && is_last {
                    let name = path.last().unwrap().clone();
                    module.imports.insert(name, path.clone());
                }
                module.paths.push(path.clone());
            }
            colon if is_punct(&colon, ':') => {
                continues = tokens.next_if(|it| is_punct(it, ':')).is_some();
            }
            TokenTree::Group(group) if is_use && group.delimiter() == Delimiter::Brace => {
                scan(group.stream(), &path, true, module);
            }
            TokenTree::Group(group) => scan(group.stream(), &[], false, module),
            other => {
                is_use &= !is_punct(&other, ';');
                continues = false;
            }
        }
    }
}

/// Reads `file` and the modules that it declares, but for tests.
fn read(file: &Path, path: ModulePath, modules: &mut BTreeMap<ModulePath, Module>) {
    let text = fs::read_to_string(file).unwrap();
    let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let module = modules.entry(path.clone()).or_default();
    scan(text.parse().unwrap(), &[], false, module);
    let folder = match file.file_stem().unwrap().to_str().unwrap() {
        "lib" | "main" | "mod" => file.parent().unwrap().to_owned(),
        _ => file.with_extension(""),
    };
    let declaration = regex::Regex::new(r"(?m)^((?:#\[.*\]\n)*)(?:pub\S* )?mod (\w+);").unwrap();
    for (_, [attributes, name]) in declaration.captures_iter(text).map(|it| it.extract()) {
        if !attributes.contains("cfg(test)") {
            let files = [format!("{name}.rs"), format!("{name}/mod.rs")].map(|it| folder.join(it));
            let file = files.iter().find(|it| it.exists()).unwrap();
            read(file, [&path[..], &[name.to_owned()]].concat(), modules);
        }
    }
}

/// The module that defines what `path` names in `from`, through any re-exports.
fn resolve(modules: &BTreeMap<ModulePath, Module>, from: &[String], path: &[String]) -> ModulePath {
    let mut at = from.to_vec();
    for (index, name) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(name)].concat();
        match (name.as_str(), modules[&at].imports.get(name)) {
            ("crate", _) => at.clear(),
            ("super", _) => drop(at.pop()),
            _ if modules.contains_key(&child) => at = child,
            // The first name needs no following, as its own `use` is among the paths.
            (_, Some(import)) if index > 0 && import[0] != *name => {
                return resolve(modules, &at, import);
            }
            _ => break,
        }
    }
    at
}

fn graph(entry: &Path) -> Graph {
    let (mut modules, mut graph) = (BTreeMap::new(), Graph::new());
    read(entry, Vec::new(), &mut modules);
    for (from, module) in &modules {
        for to in module.paths.iter().map(|it| resolve(&modules, from, it)) {
            // A parent and its children are one unit, and may use each other.
            if let Some(depth) = from.iter().zip(&to).position(|(a, b)| a != b) {
                let used = graph.entry(from[..=depth].to_vec()).or_default();
                used.insert(to[..=depth].to_vec());
            }
        }
    }
    graph
}

/// The uses that are left once all modules that are in no circle have been taken out.
fn circles(mut graph: Graph) -> Vec<String> {
    loop {
        let before = graph.clone();
        let is_used = |module: &ModulePath| before.values().any(|it| it.contains(module));
        graph.retain(|module, used| {
            used.retain(|it| before.contains_key(it));
            !used.is_empty() && is_used(module)
        });
        if graph == before {
            return uses(&graph);
        }
    }
}

fn uses(graph: &Graph) -> Vec<String> {
    let pairs = graph
        .iter()
        .flat_map(|(from, used)| used.iter().map(move |to| (from, to)));
    Vec::from_iter(pairs.map(|(from, to)| format!("{} uses {}", from.join("::"), to.join("::"))))
}

#[test]
fn no_modules_use_each_other_in_a_circle() {
    let entries = libraries().into_iter().map(|(_, it)| it.join("src/lib.rs"));
    let entries = entries.chain([root().join("src/lib.rs")]);
    let mut found = BTreeMap::from_iter(entries.map(|it| (it.clone(), circles(graph(&it)))));
    found.retain(|_, uses| !uses.is_empty());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_circle_is_found_through_a_child_a_re_export_and_a_macro() {
    let sandbox = crate::Sandbox::new();
    fs::create_dir(sandbox.path("a")).unwrap();
    sandbox
        .write(
            "lib.rs",
            "mod a;\nmod b;\nmod c;\nmod d;\npub use b::{B as Renamed};",
        )
        .write("a.rs", "mod inner;\npub struct A(crate::d::D);")
        .write("a/inner.rs", "use crate::{Renamed, d::{self}};")
        .write(
            "b.rs",
            "pub struct B;\nfn f() { println!(\"{}\", super::c::C); }",
        )
        .write("c.rs", "use super::a::A;")
        .write(
            "d.rs",
            "// crate::a::A\n#[cfg(test)]\nmod tests {\nuse crate::a::A;\n}",
        );
    let found = circles(graph(&sandbox.path("lib.rs")));
    assert_eq!(found, ["a uses b", "b uses c", "c uses a"]);
}

#[test]
fn no_command_uses_another() {
    let mut graph = graph(&root().join("src/lib.rs"));
    assert!(graph.keys().any(|module| *module == ["commands"]));
    graph.retain(|module, _| module.len() == 2 && module[0] == "commands");
    assert_eq!(uses(&graph), [""; 0]);
}

#[test]
fn no_crate_depends_on_a_later_layer() {
    let manifests = libraries().into_iter().map(|(layer, folder)| {
        let text = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        (text.split('"').nth(1).unwrap().to_owned(), (layer, text))
    });
    let manifests = BTreeMap::from_iter(manifests);
    for (name, (layer, text)) in &manifests {
        let table = text.split("[dependencies]").nth(1).unwrap();
        let lines = table.lines().take_while(|it| !it.starts_with('['));
        let used = lines.filter_map(|it| manifests.get_key_value(it.split(['.', ' ']).next()?));
        for (other, (other_layer, _)) in used {
            assert!(other_layer <= layer, "{name} depends on {other}");
        }
    }
}

#[test]
fn the_files_that_the_architecture_names_exist() {
    let pages = ["docs/design/architecture.md", "CONTRIBUTING.md"];
    let page = String::from_iter(pages.map(|it| fs::read_to_string(root().join(it)).unwrap()));
    let is_path = |it: &&str| {
        let folder = it.split('/').next().unwrap();
        LAYERS.contains(&folder) || ["src", "tests"].contains(&folder)
    };
    let first_words = page.split('`').filter_map(|it| it.split(' ').next());
    let paths = Vec::from_iter(first_words.filter(is_path));
    let missing = Vec::from_iter(paths.iter().filter(|it| !root().join(it).exists()));
    assert!(paths.len() > 20 && missing.is_empty(), "{missing:?}");
}
