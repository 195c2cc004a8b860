//! Another compiler of codelets in place of ours.

use crate::Error;
use crate::bundle::{Bundle, resolve};
use crate::sealed::cached;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A `popc` that is a program of its own, such as that of Graphcore's SDK.
#[derive(Clone, Debug)]
pub struct Popc {
    program: PathBuf,
    version: String,
}

impl Popc {
    /// The program at this path, or of this name on `PATH`.
    pub fn new(program: impl AsRef<OsStr>) -> Result<Popc, Error> {
        let mut program = PathBuf::from(program.as_ref());
        if program.components().count() > 1 {
            program = resolve(&program)?;
        }
        let text = run(Command::new(&program).arg("--version"))?;
        Ok(Popc { program, version: text.lines().collect::<Vec<_>>().join("; ") })
    }

    /// The one that `TREMULA_POPC` names, if it is set.
    pub fn from_env() -> Result<Option<Popc>, Error> {
        let program = std::env::var_os("TREMULA_POPC").filter(|name| !name.is_empty());
        program
            .map(Popc::new)
            .transpose()
            .map_err(|e| Error::Toolchain(format!("TREMULA_POPC: {e}")))
    }

    /// What it says to `--version`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The archive that it makes of `bundle` for `targets`, which are separated by commas.
    pub fn compile(&self, bundle: &Bundle, targets: &str) -> Result<Vec<u8>, Error> {
        if let Some(bytes) = bundle.archive() {
            return Ok(bytes.to_vec());
        }
        cached("archives", &(&self.program, &self.version, targets, bundle), || {
            let scratch = tempfile::tempdir().map_err(Error::writing(&std::env::temp_dir()))?;
            let output = scratch.path().join("codelets.gp");
            let mut command = Command::new(&self.program);
            command.current_dir(bundle.unpack()?).arg(format!("--target={targets}"));
            let inputs = bundle.inputs.iter().map(|name| Path::new(".").join(name));
            run(command.args(&bundle.flags).args(inputs).arg("-o").arg(&output))?;
            crate::read(&output)
        })
    }
}

fn run(command: &mut Command) -> Result<String, Error> {
    let name = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|e| Error::Toolchain(format!("cannot run {name}: {e}")))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    match output.status.success() {
        true => Ok(text),
        false => Err(Error::Compile(format!("{name} failed ({}):\n{text}", output.status))),
    }
}
