//! `tremula doctor`: what this machine lacks, and how to get it.

use crate::mpi::adapter::FAMILIES;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use tremula::{
    Backend, Direction, ElementType, Emulator, Geometry, OptionFlags, Program, Streams, Workload,
};
use tremula_driver::Places;

const CODELET: &str = "#include <poplar/Vertex.hpp>
struct Answer : poplar::Vertex { poplar::Output<unsigned> out; void compute() { *out = 42; } };";

#[derive(Default)]
struct Report {
    text: String,
    problems: u32,
}

/// What was found, or what is wrong and what to do.
type Finding = Result<String, String>;

impl Report {
    fn add(&mut self, subject: &str, needed: bool, finding: Finding) {
        let verdict = match (&finding, needed) {
            (Ok(_), _) => "ok",
            (Err(_), true) => "PROBLEM",
            (Err(_), false) => "note",
        };
        self.problems += u32::from(needed && finding.is_err());
        let (Ok(detail) | Err(detail)) = finding;
        self.text += &format!(
            "{verdict:<8} {subject:<13} {}\n",
            detail.trim_end().replace('\n', &format!("\n{:23}", ""))
        );
    }
}

pub fn run() -> Result<()> {
    let (places, mut report) = (Places::find(), Report::default());
    let install = |package: &str, purpose: &str| {
        format!("not found: install the package {package}, {purpose}")
    };
    let compiler = version("g++", &[]).or_else(|| version("clang++", &[]));
    report.add(
        "C++ compiler",
        true,
        compiler.ok_or_else(|| install("g++", "to build Poplar programs")),
    );
    for tool in ["cmake", "pkg-config"] {
        report.add(
            tool,
            false,
            version(tool, &[]).ok_or_else(|| install(tool, "if your project uses it")),
        );
    }
    report.add("MPI", false, mpi());
    let sdk = places
        .sdk
        .as_deref()
        .ok_or("none: `./x install PREFIX` makes one, which C++ programs need");
    report.add("SDK", false, sdk.map(|sdk| sdk.display().to_string()).map_err(String::from));
    sdk.into_iter().for_each(|sdk| report.add("search paths", false, search_paths(sdk)));
    report.add("cache", places.clang.is_none(), cache(&places));
    let clang = match &places.clang {
        Some(folder) => Ok(folder.display().to_string()),
        None => version("python3", &["-m", "pip"])
            .map(|_| "pip will download it for the first codelet".into())
            .ok_or_else(|| install("python3-pip", "with which the first codelet gets it")),
    };
    report.add("pinned clang", true, clang);
    let settings = Emulator::from_env()
        .and(Emulator::chip_from_env())
        .and(tremula::engine_options(&OptionFlags::new()));
    report.add(
        "variables",
        true,
        settings.as_ref().map(|_| "all valid".into()).map_err(|error| error.to_string()),
    );
    if places.clang.is_some() && settings.is_ok() {
        report.add("trial run", true, trial().map_err(|error| error.to_string()));
    }
    crate::print(&report.text)?;
    ensure!(report.problems == 0, "{} problem(s) found", report.problems);
    Ok(())
}

/// The first line of what a program says of itself.
fn version(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).arg("--version").output().ok()?;
    let first = String::from_utf8_lossy(&output.stdout).lines().next().map(String::from);
    first.filter(|_| output.status.success())
}

/// Whether `tremula mpi` has a launcher, and the adapter for that.
fn mpi() -> Finding {
    let [open_mpi, mpich] = &FAMILIES;
    let Ok(output) = Command::new("mpirun").arg("--version").output() else {
        let rebuild = if open_mpi.load().is_ok() { "" } else { ", and build Tremula again" };
        return Err(format!(
            "no mpirun: for `tremula mpi`, install {}{rebuild}",
            open_mpi.packages
        ));
    };
    let is_open_mpi = String::from_utf8_lossy(&output.stdout).contains("open-mpi");
    let family = if is_open_mpi { open_mpi } else { mpich };
    let ready = format!("`tremula mpi` can use mpirun, which is {}", family.name);
    family.load().map(|_| ready).map_err(|error| format!("for `tremula mpi`: {error}"))
}

/// Whether this SDK's files are the first of their names that the usual tools will find.
fn search_paths(sdk: &Path) -> Finding {
    let needs = [
        ("PATH", "bin", "popc"),
        ("CPATH", "include", "poplar/Graph.hpp"),
        ("LIBRARY_PATH", "lib", "libpoplar.so"),
        ("LD_LIBRARY_PATH", "lib", "libpoplar.so"),
    ];
    for (variable, folder, file) in needs {
        let list = std::env::var_os(variable).unwrap_or_default();
        let first: Option<PathBuf> =
            std::env::split_paths(&list).find_map(|folder| folder.join(file).canonicalize().ok());
        if first != sdk.join(folder).join(file).canonicalize().ok() {
            let found = first.map_or(format!("no {file}"), |other| other.display().to_string());
            let script = sdk.join("enable.sh").display().to_string().replace('\'', r"'\''");
            return Err(format!("{variable} leads to {found}. For plain g++, run: . '{script}'"));
        }
    }
    Ok("all lead to this SDK".into())
}

fn cache(places: &Places) -> Finding {
    let folder = places.cache.as_ref().ok_or("there is no home folder: set TREMULA_CACHE")?;
    let probe = folder.join(format!("doctor-{}", std::process::id()));
    let written =
        std::fs::create_dir_all(folder).and_then(|()| tremula::save(&probe, &[0; 1 << 20]));
    match written.and_then(|()| std::fs::remove_file(&probe)) {
        Ok(()) => Ok(folder.display().to_string()),
        Err(error) => Err(format!(
            "{} cannot be written ({}), so nothing that is compiled is kept: set TREMULA_CACHE to another folder",
            folder.display(),
            error.kind()
        )),
    }
}

fn trial() -> Result<String> {
    let mut workload = Workload::new(Geometry::whole(Emulator::chip_from_env()?, 1))?;
    let mut graph = workload.graph();
    let last = graph.tiles() - 1;
    graph.add_codelet_source(CODELET, "")?;
    let (out, set) =
        (graph.add_variable(ElementType::UnsignedInt, &[], "out")?, graph.add_compute_set("trial"));
    let vertex = graph.add_vertex(set, "Answer")?;
    graph.connect(vertex.field("out"), &out)?;
    graph.set_vertex_tile(vertex, last)?;
    graph.set_tile(&out, 0)?;
    graph.add_host_tensor("out", Direction::ToHost, &out)?;
    workload.set_programs([Program::new().execute(set).clone()]);
    let mut session = Emulator::from_env()?.compile(&workload, &OptionFlags::new())?.load()?;
    session.run(0, &mut Streams::new())?;
    ensure!(
        session.read::<u32>("out")? == [42],
        "a vertex gave a wrong result, which is a bug in Tremula"
    );
    Ok(format!("a codelet compiled, and ran on tile {last}"))
}
