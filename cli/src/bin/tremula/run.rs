//! `tremula run`

use crate::files;
use crate::port::Port;
use anyhow::{Context, Result};
use std::path::PathBuf;
use tremula::{Emulator, Streams};
use tremula_image::{Direction, Executable, PendingFile};

#[derive(clap::Args)]
pub struct Arguments {
    /// What `Executable::serialize` or the option `target.saveArchive` wrote
    file: PathBuf,
    /// A program to run. Repeat it to run several in turn
    #[arg(short, long, value_name = "INDEX", default_value = "0")]
    program: Vec<usize>,
    /// Feed a stream, or set a tensor before the first program, from a raw or .npy file
    #[arg(short, long, value_name = "NAME=FILE", value_parser = binding)]
    input: Vec<(String, PathBuf)>,
    /// Save all of a stream, or a tensor after the last program, to a raw or .npy file
    #[arg(short, long, value_name = "NAME=FILE", value_parser = binding)]
    output: Vec<(String, PathBuf)>,
    /// Start an input file again when it runs out, instead of stopping
    #[arg(long)]
    repeat_inputs: bool,
}

fn binding(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, path)| (name.into(), path.into())).ok_or("expected NAME=FILE")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let executable = Executable::from_bytes(&files::read(&arguments.file)?)
        .with_context(|| arguments.file.display().to_string())?;
    let inputs = arguments
        .input
        .iter()
        .map(|binding| Port::find(&executable, binding, Direction::ToDevice)?.load());
    let outputs =
        arguments.output.iter().map(|binding| Port::find(&executable, binding, Direction::ToHost));
    let (inputs, outputs) =
        (inputs.collect::<Result<Vec<_>>>()?, outputs.collect::<Result<Vec<_>>>()?);
    let files =
        outputs.iter().map(|port| PendingFile::create(port.path)).collect::<Result<Vec<_>, _>>()?;

    let mut session = Emulator::from_env()?.adopt(executable)?.load()?;
    let mut streams = Streams::new();
    for port in &inputs {
        if port.stream.is_none() {
            session.write_bytes(port.name, &port.content().0)?;
        }
        for &replica in port.replicas() {
            streams.input_with(port.name, replica, |buffer| {
                port.feed(buffer, arguments.repeat_inputs)
            });
        }
    }
    for port in &outputs {
        for &replica in port.replicas() {
            streams.output_with(port.name, replica, |buffer| {
                port.content().0.extend_from_slice(buffer);
                Ok(())
            });
        }
    }
    for &program in &arguments.program {
        let cycles = session.run(program, &mut streams)?;
        let tremula::Cycles { compute, sync, exchange, host, .. } = cycles;
        eprintln!(
            "program {program}: {} cycles (compute {compute}, sync {sync}, exchange {exchange}, host {host})",
            cycles.total()
        );
    }
    for (port, file) in outputs.iter().zip(files) {
        if port.stream.is_none() {
            port.content().0 = session.read(port.name)?;
        }
        port.save(file)?;
    }
    Ok(())
}
