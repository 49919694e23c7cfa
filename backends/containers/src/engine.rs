//! The command line of Podman or Docker.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use benchfold_local::executor::{Error, Limits};

/// A container engine, which is reached through its command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    /// `podman`
    Podman,
    /// `docker`
    Docker,
}

/// The limits that an engine can enforce. It would drop the others with a warning.
#[derive(Clone, Copy)]
pub(crate) struct Controllers {
    cpu: bool,
    memory: bool,
}

/// That of Kubernetes.
const CPU_PERIOD_MICROS: f64 = 100_000.0;
/// The kernel takes no less.
const MIN_CPU_QUOTA_MICROS: f64 = 1000.0;

impl Engine {
    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Podman => "podman",
            Self::Docker => "docker",
        }
    }

    /// A whole command line. Warnings are off, as they could land in a container's output.
    pub(crate) fn argv(self, arguments: &[&str]) -> Vec<String> {
        let start = [self.program(), "--log-level=error"];
        start
            .iter()
            .chain(arguments)
            .map(|it| it.to_string())
            .collect()
    }

    /// Runs a short command, and returns what it printed.
    pub(crate) fn ask(self, arguments: &[&str]) -> Result<String, Error> {
        let (program, output) = (self.program(), command(&self.argv(arguments)).output());
        let output = output.map_err(|it| Error::Failed(format!("cannot run {program}: {it}")))?;
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
            false => Err(self.failure(&output.stderr)),
        }
    }

    pub(crate) fn failure(self, stderr: &[u8]) -> Error {
        let said = String::from_utf8_lossy(stderr);
        Error::Failed(format!(
            "{}: {}",
            self.program(),
            said.trim().replace('\n', " ")
        ))
    }

    /// Fails if the engine does not answer.
    pub(crate) fn controllers(self) -> Result<Controllers, Error> {
        let format = match self {
            Self::Podman => "{{range .Host.CgroupControllers}}{{.}} {{end}}",
            // Without a server, its `info` prints defaults and succeeds.
            Self::Docker => {
                self.ask(&["version"])?;
                "{{if .CPUCfsQuota}}cpu{{end}} {{if .MemoryLimit}}memory{{end}}"
            }
        };
        let names = self.ask(&["info", "--format", format])?;
        let [cpu, memory] = ["cpu", "memory"].map(|name| names.split(' ').any(|it| it == name));
        Ok(Controllers { cpu, memory })
    }
}

impl Controllers {
    /// The flags that set `limits` as a kubelet does, with no swap.
    pub(crate) fn flags(self, limits: Limits) -> Result<Vec<String>, Error> {
        for (name, is_set, is_enforced) in [
            ("cpu", limits.cpu.is_some(), self.cpu),
            ("memory", limits.memory.is_some(), self.memory),
        ] {
            if is_set && !is_enforced {
                return Err(Error::Failed(format!(
                    "the engine cannot enforce `limits.{name}`, as it lacks that cgroup controller; \
                     without root, it needs cgroup v2 with the controller delegated"
                )));
            }
        }
        let cpu = limits.cpu.into_iter().flat_map(|cores| {
            let quota = (cores * CPU_PERIOD_MICROS).max(MIN_CPU_QUOTA_MICROS);
            [
                format!("--cpu-period={CPU_PERIOD_MICROS}"),
                format!("--cpu-quota={quota:.0}"),
            ]
        });
        let memory = (limits.memory.into_iter())
            .flat_map(|bytes| ["memory", "memory-swap"].map(|flag| format!("--{flag}={bytes}")));
        Ok(cpu.chain(memory).collect())
    }
}

/// In a process group of its own, so that Ctrl-C cancels the Run and does not break this.
pub(crate) fn command(argv: &[String]) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).stdin(Stdio::null());
    command.process_group(0);
    command
}

/// Both engines read this flag's value as a line of CSV, so a comma in a path adds no option.
pub(crate) fn mount_flag(source: &Path, target: &str, read_only: bool) -> String {
    let quoted = |field: String| format!("\"{}\"", field.replace('"', "\"\""));
    let source = quoted(format!("source={}", source.display()));
    let target = quoted(format!("target={target}"));
    let mode = if read_only { ",readonly" } else { "" };
    format!("--mount=type=bind,{source},{target}{mode}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_that_the_engine_would_drop_is_refused() {
        let (cpu, memory) = (false, true);
        let flags = |limits| Controllers { cpu, memory }.flags(limits);
        let (cpu, memory) = (Some(0.5), Some(1024));
        let refusal = flags(Limits { cpu, memory }).unwrap_err().to_string();
        assert!(refusal.contains("cannot enforce `limits.cpu`"), "{refusal}");
        let kept = flags(Limits { cpu: None, memory }).unwrap();
        assert_eq!(kept, ["--memory=1024", "--memory-swap=1024"]);
    }
}
