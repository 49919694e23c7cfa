//! An executor that runs each container's command on another machine, over the system's `ssh`.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use benchfold::executor::{
    Cleanup, Container, Error, Executor, Files, Isolation, Medium, Node, Output, Probe, Process,
    Supervisor,
};

/// With these, ssh asks nothing, passes bytes as they are, and notices a dead connection.
const OPTIONS: [&str; 6] = [
    "BatchMode=yes",
    "RequestTTY=no",
    "ControlPath=none",
    "ConnectTimeout=15",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
];
/// The exit code of ssh's own failures.
const SSH_FAILED: i32 = 255;

/// Prints a new folder on disk, and one in memory if the machine has a place for that.
const CREATE_FOLDERS: &str = r#"disk=$(mktemp -d "${TMPDIR:-/tmp}/benchfold-XXXXXXXX") || exit
echo "$disk"; mktemp -d /dev/shm/benchfold-XXXXXXXX 2>/dev/null || echo "$disk""#;
const REMOVE: &str = r#"rm -rf -- "$@" 2>/dev/null || { chmod -R u+rwX -- "$@"; rm -rf -- "$@"; }"#;

#[derive(clap::Args)]
pub struct Flags {
    /// The machine to run on, as ssh takes it
    #[arg(long, value_name = "[USER@]HOST")]
    host: String,
    /// Use this file in place of ~/.ssh/config
    #[arg(long, value_name = "FILE")]
    ssh_config: Option<String>,
    /// A benchfold-agent that is built for that machine [default: this program, which has one]
    #[arg(long, value_name = "FILE")]
    agent: Option<PathBuf>,
}

/// The command line that reaches the machine.
struct Connection(Vec<String>);

pub struct Ssh {
    connection: Connection,
    node: Node,
    disk: PathBuf,
    memory: PathBuf,
    /// Removes those two folders, even after `kill -9`.
    _cleanup: Cleanup,
}

impl Connection {
    fn new(flags: &Flags) -> Self {
        let mut argv = vec!["ssh".to_owned()];
        argv.extend(OPTIONS.map(|option| format!("-o{option}")));
        argv.extend(flags.ssh_config.iter().map(|file| format!("-F{file}")));
        argv.extend(["--".to_owned(), flags.host.clone()]);
        Self(argv)
    }

    /// ssh hands its command to a shell, so each word is quoted. A script is always a constant, and
    /// gets all other text as `arguments`.
    fn argv(&self, script: &'static str, arguments: &[&str]) -> Result<Vec<String>, Error> {
        let words = ["exec", "sh", "-c", script, "sh"].into_iter();
        let line = shlex::try_join(words.chain(arguments.iter().copied()));
        Ok([&self.0[..], &[line.map_err(io::Error::other)?]].concat())
    }

    fn command(&self, script: &'static str, arguments: &[&str]) -> Result<Command, Error> {
        let argv = self.argv(script, arguments)?;
        let mut command = Command::new(&argv[0]);
        // In a group of its own, it does not get the Ctrl-C that is to cancel the Run.
        command.args(&argv[1..]).process_group(0);
        Ok(command)
    }

    /// Runs the agent's supervisor, which gets the user's command as JSON and not through a shell.
    fn supervisor(&self, agent: &[String]) -> Result<Supervisor, Error> {
        let agent = Vec::from_iter(agent.iter().map(String::as_str));
        let command = self.command(r#"exec "$@" supervise"#, &agent)?;
        Ok(Supervisor::remote(command))
    }
}

/// Runs a command to its end, and gives what it printed.
fn run(command: &mut Command) -> Result<String, Error> {
    let output = command.output();
    let output = output.map_err(|error| Error::Failed(format!("cannot run ssh: {error}")))?;
    let said = String::from_utf8_lossy(&output.stderr);
    let cause = format!("ssh ended with {}: {}", output.status, said.trim());
    match output.status.code() {
        Some(0) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        Some(SSH_FAILED) | None => Err(Error::Disrupted(cause)),
        Some(_) => Err(Error::Failed(cause)),
    }
}

fn text(path: &Path) -> Result<&str, Error> {
    let not_text = || Error::Failed(format!("{} is not UTF-8", path.display()));
    path.to_str().ok_or_else(not_text)
}

impl Ssh {
    /// Makes the temporary folders, and copies the agent there.
    pub fn connect(flags: &Flags) -> Result<Self, Error> {
        let program = flags.agent.clone().map_or_else(env::current_exe, Ok)?;
        let program = File::open(&program)
            .map_err(|error| Error::Failed(format!("{}: {error}", program.display())))?;
        let (connection, mut cleanup) = (Connection::new(flags), Cleanup::new()?);
        let greeting = run(&mut connection.command("true", &[])?)?;
        if !greeting.is_empty() {
            let cause = format!("the login shell prints {greeting:?}, which would spoil files");
            return Err(Error::Failed(cause));
        }
        let printed = run(&mut connection.command(CREATE_FOLDERS, &[])?)?;
        let [disk, memory] = Vec::from_iter(printed.lines())[..] else {
            return Err(Error::Failed(format!(
                "expected two folders, and got {printed:?}"
            )));
        };
        cleanup.set(&connection.argv(REMOVE, &[disk, memory])?)?;

        let mut agent = vec![format!("{disk}/agent")];
        let script = r#"cat >"$1" && chmod 700 "$1""#;
        run(connection.command(script, &[&agent[0]])?.stdin(program))?;
        agent.extend(flags.agent.is_none().then(|| "agent".to_owned()));
        let node = Node {
            name: format!("ssh://{}", flags.host),
            isolation: Isolation::Processes,
            facts: connection.supervisor(&agent)?.describe()?,
            agent,
        };
        Ok(Self {
            connection,
            node,
            disk: disk.into(),
            memory: memory.into(),
            _cleanup: cleanup,
        })
    }
}

impl Executor for Ssh {
    fn node(&self) -> &Node {
        &self.node
    }

    fn files(&self) -> &dyn Files {
        self
    }

    fn start(&self, container: &Container, output: Output) -> Result<Box<dyn Process>, Error> {
        let supervisor = self.connection.supervisor(&self.node.agent)?;
        supervisor.start(container, output)
    }

    fn probe(&self, container: &Container, probe: &Probe) -> bool {
        let supervisor = self.connection.supervisor(&self.node.agent);
        supervisor.is_ok_and(|it| it.probe(container, probe))
    }
}

impl Files for Ssh {
    fn temp_folder(&self, medium: Medium) -> Result<PathBuf, Error> {
        Ok(match medium {
            Medium::Disk => self.disk.clone(),
            Medium::Memory => self.memory.clone(),
        })
    }

    fn create_folder(&self, path: &Path, mode: u32) -> Result<(), Error> {
        let script = r#"test -e "$1" || mkdir -p -m "$2" -- "$1""#;
        let arguments = [text(path)?, &format!("{mode:o}")];
        run(&mut self.connection.command(script, &arguments)?).map(drop)
    }

    fn upload(&self, path: &Path, folder: &Path) -> Result<(), Error> {
        let name = Path::new(".").join(path.file_name().unwrap_or_default());
        let mut tar = Command::new("tar");
        tar.current_dir(path.parent().unwrap_or(path))
            .args(["-cf", "-"])
            .arg(name);
        let mut tar = tar.stdout(Stdio::piped()).process_group(0).spawn()?;
        let archive = tar.stdout.take().map_or(Stdio::null(), Stdio::from);
        let script = r#"cd "$1" && tar -xpof -"#;
        let sent = run(self
            .connection
            .command(script, &[text(folder)?])?
            .stdin(archive));
        let is_packed = tar.wait()?.success();
        let unpacked = Error::Failed(format!("tar cannot pack {}", path.display()));
        sent.and(is_packed.then_some(()).ok_or(unpacked))
    }

    fn download(&self, path: &Path, to: &Path) -> Result<(), Error> {
        let script = r#"test ! -f "$1" || cat -- "$1""#;
        let mut command = self.connection.command(script, &[text(path)?])?;
        run(command.stdout(File::create(to)?)).map(drop)
    }

    fn remove(&self, path: &Path) {
        // What stays now goes with the temporary folders.
        let command = text(path).and_then(|path| self.connection.command(REMOVE, &[path]));
        command.and_then(|mut command| run(&mut command)).ok();
    }
}
