//! `popc`'s flags. They follow a C compiler's habits, such as `-Wall` and `-target=ipu2`, which no
//! general argument parser takes.

use crate::{Arch, Error, Stage};
use std::path::PathBuf;

/// The flags that go to clang with the next argument.
const WITH_VALUE: [&str; 9] =
    ["-I", "-D", "-U", "-isystem", "-iquote", "-idirafter", "-include", "-Xclang", "-mllvm"];
/// How the other flags that go to clang start.
const FORWARDED: [&str; 11] =
    ["-I", "-D", "-U", "-W", "-w", "-f", "-g", "-std=", "--std=", "-isystem", "-pedantic"];

/// How to compile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// What to compile for. If empty, every architecture.
    pub targets: Vec<Arch>,
    pub(crate) optimisation: String,
    pub(crate) clang: Vec<String>,
}

/// What `popc` is asked to do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Action {
    /// Write an archive.
    #[default]
    Compile,
    /// Write text.
    Translate(Stage),
    /// Write only the rule for `make`.
    ListDependencies,
    /// Put the toolchain into an SDK tree.
    Install(PathBuf),
    /// Print the version.
    Version,
    /// Print the usage.
    Help,
}

/// The rule for `make` that lists what was read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DependencyFile {
    /// Whether to write it besides compiling.
    pub wanted: bool,
    /// Where it goes, if not beside the output.
    pub path: Option<PathBuf>,
    /// What it makes, if not the output.
    pub target: Option<String>,
    /// Whether each header gets an empty rule.
    pub phony: bool,
}

/// A whole command line.
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// What to do.
    pub action: Action,
    /// How to compile.
    pub options: Options,
    /// Sources and archives.
    pub inputs: Vec<PathBuf>,
    /// The argument of `-o`.
    pub output: Option<PathBuf>,
    /// What the `-M` flags ask for.
    pub dependency_file: DependencyFile,
}

impl Default for Options {
    fn default() -> Self {
        Options { targets: Vec::new(), optimisation: "-O2".to_owned(), clang: Vec::new() }
    }
}

impl Options {
    /// Reads flags as `addCodelets` takes them: without inputs.
    pub fn parse(flags: &[impl AsRef<str>]) -> Result<Options, Error> {
        let command = Command::parse(flags)?;
        match command.inputs.first() {
            Some(stray) => Err(Error::Usage(format!("`{}` is not a flag", stray.display()))),
            None => Ok(command.options),
        }
    }

    /// Reads flags from one string, split as a shell would.
    pub fn parse_line(line: &str) -> Result<Options, Error> {
        Options::parse(
            &shell_words::split(line)
                .map_err(|error| Error::Usage(format!("in `{line}`: {error}")))?,
        )
    }

    pub(crate) fn architectures(&self) -> &[Arch] {
        if self.targets.is_empty() { &Arch::ALL } else { &self.targets }
    }

    fn add_targets(&mut self, list: &str) -> Result<(), Error> {
        for name in list.split(',') {
            self.targets.push(match name {
                // Programs for these run on emulated IPUs too.
                "cpu" | "ipu1" => Arch::Ipu2,
                _ => name.parse().map_err(|_| {
                    Error::Usage(format!(
                        "unknown target `{name}`: expected ipu2, ipu21, ipu1 or cpu"
                    ))
                })?,
            });
        }
        self.targets.sort();
        self.targets.dedup();
        Ok(())
    }
}

impl Command {
    /// Reads the arguments that follow the program's name.
    pub fn parse(arguments: &[impl AsRef<str>]) -> Result<Command, Error> {
        let mut command = Command::default();
        let mut arguments = arguments.iter().map(AsRef::as_ref);
        while let Some(argument) = arguments.next() {
            let long = argument.starts_with("--") || argument.starts_with("-target");
            let (flag, joined) = match argument.split_once('=').filter(|_| long) {
                Some((flag, value)) => (flag, Some(value)),
                None if argument.len() > 2
                    && argument != "-Xclang"
                    && ["-o", "-X"].iter().any(|f| argument.starts_with(f)) =>
                {
                    (&argument[..2], Some(argument[2..].trim_start_matches('=')))
                }
                None => (argument, None),
            };
            let mut value = || {
                joined
                    .or_else(|| arguments.next())
                    .ok_or_else(|| Error::Usage(format!("`{flag}` needs a value")))
            };
            let (options, dependencies) = (&mut command.options, &mut command.dependency_file);
            match flag {
                "-o" | "--output" => command.output = Some(value()?.into()),
                "-target" | "--target" => options.add_targets(value()?)?,
                "-O0" | "-O1" | "-O2" | "-O3" | "-Os" | "-Oz" | "-Og" | "-O" => {
                    options.optimisation = flag.to_owned()
                }
                "-X" => options.clang.push(value()?.to_owned()),
                "-c" => {}
                "-E" => command.action = Action::Translate(Stage::Preprocessor),
                "-emit-llvm" | "--emit-llvm" => {
                    command.action = Action::Translate(Stage::Optimiser)
                }
                "-S" if command.action == Action::Translate(Stage::Optimiser) => {}
                "-S" => command.action = Action::Translate(Stage::BackEnd),
                "-M" | "-MM" => command.action = Action::ListDependencies,
                "-MD" | "-MMD" => dependencies.wanted = true,
                "-MF" => dependencies.path = Some(value()?.into()),
                "-MT" | "-MQ" => dependencies.target = Some(value()?.to_owned()),
                "-MP" => dependencies.phony = true,
                "--install" => command.action = Action::Install(value()?.into()),
                "--version" => command.action = Action::Version,
                "-h" | "--help" => command.action = Action::Help,
                _ if WITH_VALUE.contains(&flag) => {
                    options.clang.extend([flag, value()?].map(str::to_owned))
                }
                _ if FORWARDED.iter().any(|start| argument.starts_with(start)) => {
                    options.clang.push(argument.to_owned())
                }
                _ if argument.starts_with('-') => {
                    return Err(Error::Usage(format!(
                        "unknown flag `{argument}`; `-X {argument}` would pass it to clang"
                    )));
                }
                _ => command.inputs.push(argument.into()),
            }
        }
        Ok(command)
    }
}
