//! The backend that lowers a workload and runs it on emulated tiles.

mod connections;
mod device;
mod host;
mod package;
mod report;
mod startup;
mod summary;

pub use package::{PackagePort, PackageRun};
pub use summary::verbosity as summary_verbosity;

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tremula_driver::Popc;
use tremula_graph::{CodeletUnit, ensure, error, options};
use tremula_image::{Executable, StreamRole};
use tremula_lower::StackSizes;
use tremula_machine::{self as machine, Checks, Progress};
use tremula_profile::Profile;

use crate::{
    Backend, Chip, Compiled, Cycles, Description, Direction, Engine, Error, ErrorKind, Geometry,
    OptionFlags, Platform, Result, Session, StreamInfo, Streams, Workload, engine_options,
};
use device::Device;
use host::{Host, RemoteMemory};
use report::Reported;

/// Runs workloads as Colossus machine code, on this computer.
///
/// In a program that `tremula mpi` has started, it puts devices of several IPUs on the job's ranks.
#[derive(Clone, Debug, Default)]
pub struct Emulator {
    options: machine::Options,
    keeps_detail: bool,
}

impl Emulator {
    /// An emulator set up by the `TREMULA_*` variables of the environment.
    pub fn from_env() -> Result<Self> {
        let options = machine::Options::from_env().map_err(|e| error!(Option, "{e}"))?;
        Ok(Self { options, keeps_detail: false })
    }

    /// The same, but running tile code on `engine`.
    pub fn with_engine(mut self, engine: Engine) -> Self {
        self.options.engine = engine;
        self
    }

    /// The same, but on so many host threads.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { options: self.options.with_threads(threads), ..self }
    }

    /// The same, but looking for what silicon lets pass.
    pub fn with_checks(mut self, checks: Checks) -> Self {
        self.options.observe.checks = checks;
        self
    }

    /// The same, but silent about the findings that the rules in `file` match.
    pub fn with_suppressions(mut self, file: impl Into<std::path::PathBuf>) -> Self {
        self.options.observe.suppressions = Some(file.into());
        self
    }

    /// The same, but ending any run that takes more cycles.
    pub fn with_max_cycles(mut self, cycles: u64) -> Self {
        self.options.max_cycles = Some(cycles);
        self
    }

    /// The same, but keeping the detail of [`Session::profile`], as `autoReport` does.
    pub fn with_detailed_profile(self) -> Self {
        Self { keeps_detail: true, ..self }
    }

    /// The chip that `TREMULA_TARGET` asks for: a GC200 unless it says `ipu21`.
    pub fn chip_from_env() -> Result<Chip> {
        let chip =
            machine::observe::variable("TREMULA_TARGET", "ipu2 or ipu21", |name| match name {
                "ipu2" => Some(Chip::Gc200),
                "ipu21" => Some(Chip::C600),
                _ => None,
            });
        Ok(chip.map_err(|e| error!(Option, "{e}"))?.unwrap_or(Chip::Gc200))
    }

    /// For the `tremula` command: [`Backend::deserialize`], for an executable that is read already.
    #[doc(hidden)]
    pub fn adopt(&self, executable: Executable) -> Result<Box<dyn Compiled>> {
        self.compiled(executable, Vec::new(), &engine_options(&OptionFlags::new())?)
    }

    fn compiled(
        &self,
        mut executable: Executable,
        codelets: Vec<CodeletUnit>,
        options: &OptionFlags,
    ) -> Result<Box<dyn Compiled>> {
        executable.startup = startup::with_options(&executable, options);
        let reports = report::begin(&executable, options)?;
        Ok(Box::new(Lowered {
            executable: Arc::new(executable),
            emulator: self.clone(),
            codelets,
            reports,
        }))
    }
}

impl Backend for Emulator {
    fn describe(&self) -> Description {
        let backend = match self.options.engine {
            Engine::Interpreter => "interpreter",
            Engine::Lockstep => "lockstep",
            _ => "jit",
        };
        let (chip, version) =
            (Self::chip_from_env().unwrap_or_default(), env!("CARGO_PKG_VERSION"));
        let compiler = match Popc::from_env() {
            Ok(Some(popc)) => popc.version().into(),
            _ => format!("Tremula {version}, build {}", tremula_driver::BUILD),
        };
        Description {
            backend: backend.into(),
            platform: Platform::Emulator,
            chip,
            device: format!("emulated {chip:?}"),
            sdk: format!("Tremula {version}"),
            compiler,
        }
    }

    fn compile_with_progress(
        &self,
        workload: &Workload,
        options: &OptionFlags,
        progress: &mut dyn FnMut(u32) -> Result<()>,
    ) -> Result<Box<dyn Compiled>> {
        let options = engine_options(options)?;
        progress(0)?;
        let stack = |context: &str| {
            let given = ["debug", "target"]
                .iter()
                .find_map(|group| options.get(&format!("{group}.{context}StackSizeInBytes")));
            given
                .and_then(|value| options::integer(value))
                .map(|bytes| bytes.try_into().unwrap_or(u32::MAX))
        };
        let stacks = StackSizes { worker: stack("worker"), supervisor: stack("supervisor") };
        let poison = options.get("debug.runtimeVerify").is_some_and(|value| value == "true");
        let line =
            Progress::on_terminal(|[done, _]| format!("tremula: compiling the graph, {done}%"));
        line.iter().for_each(|line| line.resume());
        let most_threads =
            options.get("opt.maxCompilationThreads").and_then(|value| options::integer(value));
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = most_threads
            .filter(|most| *most > 0)
            .map(|most| self.options.threads.unwrap_or_else(cores).min(most as usize));
        let path_of = |name: &str| options.get(name).filter(|path| !path.is_empty());
        let mut listing = path_of("debug.loweredProgsFile").map(|_| String::new());
        let executable = tremula_lower::lower(
            workload,
            tremula_lower::Options { stacks, poison, threads: threads.or(self.options.threads) },
            listing.as_mut(),
            &mut |done| {
                line.iter().for_each(|line| line.set(0, done.into()));
                progress(done)
            },
        );
        line.iter().for_each(|line| line.pause());
        if let (Some(path), Some(listing)) = (path_of("debug.loweredProgsFile"), listing) {
            tremula_image::save(path, listing.as_bytes()).map_err(|e| error!(File, "{e}"))?;
        }
        let mut executable = executable?;
        if let Some(overflow) = &executable.overflow
            && options::switch(&options, "debug.allowOutOfMemory") != Some(true)
        {
            let folder = report::of_graph(&executable, &options)?;
            let see = folder.map_or(String::new(), |folder| {
                format!("\nIts profile is in {}", folder.display())
            });
            return Err(error!(Memory, "{overflow}{see}"));
        }
        executable.startup = startup::with_options(&executable, &options);
        if let Some(path) = path_of("target.saveArchive").filter(|_| executable.overflow.is_none())
        {
            tremula_image::save(path, &executable.to_tile_archive())
                .map_err(|e| error!(File, "{e}"))?;
        }
        progress(100)?;
        self.compiled(executable, workload.codelets().to_vec(), &options)
    }

    fn deserialize(&self, bytes: &[u8]) -> Result<Box<dyn Compiled>> {
        let executable = Executable::from_bytes(bytes)
            .map_err(|e| error!(ObjectLoad, "cannot load the executable: {e}"))?;
        self.adopt(executable)
    }
}

struct Lowered {
    codelets: Vec<CodeletUnit>,
    executable: Arc<Executable>,
    emulator: Emulator,
    /// Where the profile of its runs goes, if anywhere.
    reports: Option<PathBuf>,
}

impl Compiled for Lowered {
    fn load(&self) -> Result<Box<dyn Session>> {
        self.load_with(&OptionFlags::new())
    }

    fn load_with(&self, options: &OptionFlags) -> Result<Box<dyn Session>> {
        let mut executable = self.executable.clone();
        if let Some(overflow) = &executable.overflow {
            return Err(error!(Memory, "{overflow}"));
        }
        let startup = startup::with_options(&executable, &engine_options(options)?);
        if startup != executable.startup {
            Arc::make_mut(&mut executable).startup = startup;
        }
        let records = self.emulator.keeps_detail || self.reports.is_some();
        let device = Device::load(executable.clone(), &self.emulator.options, records);
        let device = Reported::new(device.map_err(translate)?, self.reports.clone());
        let remote = RemoteMemory::new(&executable);
        let tensors = executable.host_tensors.iter().enumerate();
        let host_tensors =
            tensors.map(|(index, one)| ((one.name.clone(), one.direction), index)).collect();
        let needs = connections::Needs::new(&executable);
        Ok(Box::new(Loaded { executable, device, remote, host_tensors, needs }))
    }

    fn serialize(&self) -> Vec<u8> {
        self.executable.to_bytes()
    }

    fn archives(&self) -> Vec<Vec<u8>> {
        self.codelets.iter().map(CodeletUnit::archive).collect()
    }

    fn device(&self) -> Geometry {
        self.executable.geometry
    }

    fn streams(&self) -> Vec<StreamInfo> {
        let firsts = self.executable.streams.iter().filter(|stream| stream.replica == 0);
        let fifos = firsts.filter_map(|stream| {
            let replicas = match stream.role {
                StreamRole::Fifo => self.executable.replicas,
                StreamRole::Broadcast => 1,
                _ => return None,
            };
            Some(StreamInfo {
                name: stream.name.clone(),
                direction: stream.direction,
                bytes: stream.bytes() as usize,
                replicas,
            })
        });
        fifos.collect()
    }

    fn host_functions(&self) -> Vec<String> {
        let calls = self
            .executable
            .streams
            .iter()
            .filter(|stream| stream.role == StreamRole::Call && stream.replica == 0);
        calls.map(|stream| stream.name.clone()).collect()
    }

    fn profile(&self) -> Result<Profile> {
        Ok(Profile::of_executable(&self.executable))
    }

    fn summary(&self, options: &OptionFlags) -> Result<String> {
        Ok(self.profile()?.graph_summary(summary::verbosity(options)?))
    }
}

struct Loaded {
    executable: Arc<Executable>,
    device: Reported,
    remote: RemoteMemory,
    /// Where each is in the executable.
    host_tensors: FxHashMap<(String, Direction), usize>,
    needs: connections::Needs,
}

impl Loaded {
    /// Its index and its bytes.
    fn host_tensor(&self, name: &str, direction: Direction) -> Result<(usize, usize)> {
        let verb = if direction == Direction::ToHost { "read" } else { "write" };
        let index = self.host_tensors.get(&(name.into(), direction));
        let index = index.ok_or_else(|| {
            error!(Stream, "there is no tensor that the host can {verb} as '{name}'")
        })?;
        let tensor = &self.executable.host_tensors[*index];
        Ok((*index, tensor.regions.iter().map(|region| region.bytes as usize).sum()))
    }

    fn sized_host_tensor(&self, name: &str, direction: Direction, given: usize) -> Result<usize> {
        let (tensor, bytes) = self.host_tensor(name, direction)?;
        ensure!(
            bytes == given,
            Stream,
            "tensor '{name}' has {bytes} bytes, and the host's buffer has {given}"
        );
        Ok(tensor)
    }
}

impl Session for Loaded {
    fn run(&mut self, program: usize, streams: &mut Streams) -> Result<Cycles> {
        let count = self.executable.programs.len();
        ensure!(
            program < count,
            ControlProgram,
            "there is no program {program}: the executable has {count}"
        );
        self.needs.check(&self.executable, program, streams)?;
        let mut watched = self.device.lock();
        watched.stale = true;
        let host = &mut Host::new(&self.executable, streams, &mut self.remote);
        // An exception that nothing catches ends the process without a word to us.
        watched.device.run(program, host).inspect_err(|_| watched.save()).map_err(translate)
    }

    fn tensor_bytes(&self, name: &str, direction: Direction) -> Result<usize> {
        Ok(self.host_tensor(name, direction)?.1)
    }

    fn read_bytes(&mut self, name: &str, bytes: &mut [u8]) -> Result<()> {
        let tensor = self.sized_host_tensor(name, Direction::ToHost, bytes.len())?;
        self.device.lock().device.read(tensor, bytes).map_err(translate)
    }

    fn write_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let tensor = self.sized_host_tensor(name, Direction::ToDevice, bytes.len())?;
        self.device.lock().device.write(tensor, bytes).map_err(translate)
    }

    fn row_bytes(&self, name: &str) -> Result<usize> {
        self.remote.row_bytes(name)
    }

    fn read_row(&mut self, name: &str, row: u64, replica: u32, bytes: &mut [u8]) -> Result<()> {
        self.remote.sized_row(name, row, replica, bytes.len()).map(|row| bytes.copy_from_slice(row))
    }

    fn write_row(&mut self, name: &str, row: u64, replica: u32, bytes: &[u8]) -> Result<()> {
        self.remote.sized_row(name, row, replica, bytes.len()).map(|row| row.copy_from_slice(bytes))
    }

    fn set_profiling(&mut self, enabled: bool) {
        self.device.lock().device.set_profiling(enabled);
    }

    fn reset_profile(&mut self) {
        self.device.lock().device.reset_profile();
    }

    fn profile(&self) -> Result<Profile> {
        self.device.lock().device.profile().map_err(translate)
    }

    fn summary(&self, options: &OptionFlags) -> Result<String> {
        Ok(self.profile()?.execution_summary(summary::verbosity(options)?))
    }
}

fn translate(error: machine::Error) -> Error {
    match error {
        machine::Error::Host(cause) => {
            cause.downcast().map_or_else(|other| error!(Callback, "{other}"), |ours| *ours)
        }
        machine::Error::Fault(fault) => Error::with_detail(ErrorKind::Application, *fault),
        machine::Error::Invalid { .. } => error!(ObjectLoad, "{error}"),
        machine::Error::BadOption { .. } => error!(Option, "{error}"),
        machine::Error::NotAcrossRanks(_) => error!(Unsupported, "{error}"),
        machine::Error::Job(_) => error!(Runtime, "{error}"),
        _ => error!(Application, "{error}"),
    }
}
