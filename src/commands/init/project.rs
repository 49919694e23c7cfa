//! The kinds of project that `init` knows, and how each is built and measured.

use std::fs;
use std::path::Path;

use benchfold_events::{Metric, Parser};

/// Where a tool writes its results, in a volume of the step.
pub(super) const RESULT_FILE: &str = "/out/result.json";
/// One short fork in one mode, since Benchfold repeats it. A benchmark that throws fails it.
const JMH_FLAGS: &str = "-bm avgt -f 1 -wi 3 -w 1s -i 3 -r 1s -foe true -rf json -rff";
const VENV: &str = ".benchfold-venv";
const PYTHON_FILES: [&str; 6] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "conftest.py",
    "requirements.txt",
];

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Tool {
    /// `cargo bench`, with Criterion.rs or Rust's own harness
    Cargo,
    /// `go test -bench`
    Go,
    /// pytest-benchmark
    Pytest,
    /// JMH, built by Maven or Gradle
    Jmh,
}

#[derive(Default)]
pub(super) struct Project {
    pub(super) description: &'static str,
    /// It has the tools, and git.
    pub(super) image: &'static str,
    /// Runs once for each commit.
    pub(super) build: Vec<String>,
    pub(super) command: Vec<String>,
    /// A variable that makes the commands use their own checkout, and not another.
    pub(super) variable: Option<(&'static str, &'static str)>,
    pub(super) parser: Option<Parser>,
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

fn exists(file: &str) -> bool {
    Path::new(file).exists()
}

fn mentions(file: &str, text: &str) -> bool {
    fs::read(file).is_ok_and(|it| String::from_utf8_lossy(&it).contains(text))
}

impl Tool {
    /// By the files in the working folder.
    pub(super) fn detect() -> Option<Self> {
        let jvm = ["pom.xml", "build.gradle", "build.gradle.kts"];
        let found = [
            (Self::Cargo, exists("Cargo.toml")),
            (Self::Go, exists("go.mod")),
            (Self::Jmh, jvm.iter().any(|it| mentions(it, "jmh"))),
            (Self::Pytest, PYTHON_FILES.into_iter().any(exists)),
        ];
        found.into_iter().find(|it| it.1).map(|it| it.0)
    }

    pub(super) fn project(self) -> Project {
        match self {
            Self::Cargo => Project {
                description: "a Cargo project",
                image: "rust:1",
                build: words("cargo bench --workspace --no-run"),
                command: words("cargo bench --workspace"),
                variable: Some(("CARGO_TARGET_DIR", "target")),
                parser: Some(Parser::Criterion),
            },
            Self::Go => Project {
                description: "a Go module",
                image: "golang:1",
                build: words("go test -run=NONE ./..."),
                command: words("go test -run=NONE -bench=. ./..."),
                parser: Some(Parser::GoBench),
                ..Project::default()
            },
            Self::Pytest => {
                let is_package = exists("setup.py")
                    || ["[project]", "[build-system]"]
                        .iter()
                        .any(|it| mentions("pyproject.toml", it));
                let wanted = [
                    (exists("requirements.txt"), " -r requirements.txt"),
                    (is_package, " -e ."),
                ];
                let wanted = String::from_iter(wanted.iter().filter(|it| it.0).map(|it| it.1));
                // Each commit gets its own dependencies. What it does not name comes from the system.
                let python = format!("{VENV}/bin/python");
                Project {
                    description: "a Python project, for pytest-benchmark",
                    image: "python:3",
                    build: in_shell(format!(
                        "python3 -m venv --system-site-packages {VENV} && \
                         {python} -m pip install --quiet pytest-benchmark{wanted}"
                    )),
                    command: words(&format!(
                        "{python} -m pytest --benchmark-only --benchmark-json={RESULT_FILE}"
                    )),
                    variable: Some(("PYTHONPATH", "src:.")),
                    parser: Some(Parser::PytestBenchmark),
                }
            }
            Self::Jmh => {
                let gradle = if exists("gradlew") {
                    "./gradlew"
                } else {
                    "gradle"
                };
                let (image, build, jar) = match exists("pom.xml") {
                    true => (
                        "maven:3-eclipse-temurin-21",
                        "mvn --batch-mode --quiet -DskipTests package".to_owned(),
                        "target/benchmarks.jar",
                    ),
                    false => (
                        "gradle:jdk21",
                        format!("{gradle} --no-daemon jmhJar"),
                        "build/libs/*-jmh.jar",
                    ),
                };
                let script = format!("java -jar {jar} {JMH_FLAGS} {RESULT_FILE}");
                Project {
                    description: "JMH benchmarks",
                    image,
                    build: words(&build),
                    command: in_shell(script),
                    parser: Some(Parser::Jmh),
                    ..Project::default()
                }
            }
        }
    }
}

fn in_shell(script: String) -> Vec<String> {
    vec!["sh".to_owned(), "-c".to_owned(), script]
}

impl Project {
    /// A lone word that names no file and has a space, such as `make | wc`, is a script.
    pub(super) fn of_command(command: Vec<String>) -> Self {
        Self {
            description: "a command to time",
            image: "buildpack-deps:bookworm",
            command: match &command[..] {
                [script] if script.contains(' ') && !exists(script) => in_shell(script.clone()),
                _ => command,
            },
            ..Self::default()
        }
    }

    pub(super) fn metric(&self) -> &'static str {
        self.parser.map_or(Metric::DURATION, |_| "*/time")
    }

    pub(super) fn writes_a_file(&self) -> bool {
        matches!(self.parser, Some(Parser::PytestBenchmark | Parser::Jmh))
    }
}
