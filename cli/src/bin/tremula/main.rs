//! `tremula`: runs saved executables, and looks inside them and inside codelet archives.

mod conform;
mod dap;
mod debug;
mod doctor;
mod files;
mod inspect;
mod launch;
mod listing;
mod mpi;
mod npy;
mod package;
mod port;
mod profile;
mod run;

use anyhow::{Context, Result, bail};
use clap::Parser;
use files::Content;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use tremula_object::Arch;

/// An emulator for Graphcore's IPU.
#[derive(Parser)]
#[command(name = "tremula", version)]
enum Command {
    /// Run a saved executable, a tile archive or an ipu-stack package, with its data in files
    Run(run::Arguments),
    /// Profile a program, or compare two profiles
    Profile(profile::Arguments),
    /// Share the IPUs of a program among MPI ranks: mpirun -n 4 tremula mpi -- ./a.out
    Mpi(mpi::Arguments),
    /// Run the conformance suite, or other cases, on a backend, and compare with another
    Conform(conform::Arguments),
    #[command(hide = true)]
    ConformWorker { backend: conform::Choice },
    /// Show the vertices, fields and symbols of an archive, or the memory of an executable
    Inspect {
        /// A codelet archive, an object, an executable or a tile archive
        file: PathBuf,
        /// Show only this architecture of an archive
        #[arg(long)]
        target: Option<Arch>,
        /// Show the symbols and variables of this tile of an executable
        #[arg(long)]
        tile: Option<u32>,
    },
    /// Print code as assembly. That of an archive or object assembles back to the same bytes
    Disasm {
        /// A codelet archive, an object, an executable or a tile archive
        file: PathBuf,
        /// The architecture to take from an archive [default: its first]
        #[arg(long)]
        target: Option<Arch>,
        /// Print only the code of this tile of an executable
        #[arg(long)]
        tile: Option<u32>,
    },
    /// Run a program under the debugger
    Debug(debug::Arguments),
    /// Serve an editor with the Debug Adapter Protocol, on the standard input and output
    Dap,
    /// Print the shell command that enables the C++ headers and libraries: eval "$(tremula sdk)"
    Sdk,
    /// Say what this machine lacks, and how to get it
    Doctor,
    /// Write the ELF object of a codelet archive
    Extract {
        /// A codelet archive
        file: PathBuf,
        /// The architecture to take [default: the archive's first]
        #[arg(long)]
        target: Option<Arch>,
        /// Where to write the object
        #[arg(short, long)]
        output: PathBuf,
    },
}

fn execute(command: Command) -> Result<()> {
    let text = match command {
        Command::Run(arguments) => return run::run(&arguments),
        Command::Profile(arguments) => return profile::run(&arguments),
        Command::Mpi(arguments) => return mpi::run(&arguments),
        Command::Debug(arguments) => return debug::run(&arguments),
        Command::Dap => return dap::run(),
        Command::Sdk => {
            let tree = tremula_driver::Places::find()
                .sdk
                .context("this `tremula` is not part of an SDK: `./x install PREFIX` makes one")?;
            format!(". {}\n", shell_words::quote(&tree.join("enable.sh").to_string_lossy()))
        }
        Command::Doctor => return doctor::run(),
        Command::Conform(arguments) => return conform::run(&arguments),
        Command::ConformWorker { backend } => conform::work(backend),
        Command::Inspect { file, target, tile } => match files::open_part(&file, target, tile)? {
            Content::Codelets(archive) if target.is_none() && !archive.targets.is_empty() => {
                archive.targets.iter().map(inspect::codelets).collect::<Vec<_>>().join("\n")
            }
            Content::Codelets(archive) => {
                inspect::codelets(files::choose(&archive, target, &file)?)
            }
            Content::Executable(executable) => match tile {
                Some(tile) => inspect::tile(&executable, tile)?,
                None => inspect::executable(&executable),
            },
        },
        Command::Disasm { file, target, tile } => match files::open_part(&file, target, tile)? {
            Content::Codelets(archive) => {
                tremula_assembler::disassemble(&files::choose(&archive, target, &file)?.object)
            }
            Content::Executable(executable) => match tile {
                Some(tile) => {
                    inspect::image_of(&executable, tile)?.map_or(String::new(), listing::image)
                }
                None => executable.images.iter().map(listing::image).collect::<Vec<_>>().join("\n"),
            },
        },
        Command::Extract { file, target, output } => {
            let Content::Codelets(archive) = files::open(&file)? else {
                bail!("{}: not a codelet archive, but an executable", file.display());
            };
            let object = files::choose(&archive, target, &file)?.object.write();
            return Ok(tremula_image::save(&output, &object)?);
        }
    };
    print(&text)
}

fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn main() -> ExitCode {
    match execute(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("tremula: {error:#}");
            ExitCode::FAILURE
        }
    }
}
