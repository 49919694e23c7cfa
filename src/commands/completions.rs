//! `benchfold completions`: prints a completion script for a shell.

use benchfold_report::Exit;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::failure::Result;
use crate::terminal::output;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  benchfold completions bash > ~/.local/share/bash-completion/completions/benchfold
  benchfold completions zsh > ~/.zfunc/_benchfold
  benchfold completions fish > ~/.config/fish/completions/benchfold.fish")]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub(crate) fn execute(self) -> Result<Exit> {
        // Rebuild the command without its hidden subcommands, which the generator would offer too.
        let all = crate::Cli::command();
        let offered = all.get_subcommands().filter(|it| !it.is_hide_set());
        let command = clap::Command::new("benchfold").version(env!("CARGO_PKG_VERSION"));
        let mut command = command.subcommands(offered.cloned());
        // The generator panics on a closed pipe, so it writes to a buffer.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "benchfold", &mut script);
        output::to_stdout(|out| out.write_all(&script)).map(|()| Exit::Success)
    }
}
