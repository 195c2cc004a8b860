//! Takes one source through clang, the back end and the assembler.

use crate::clang::{self, Clang, Language};
use crate::{Arch, Archive, Error, Input, Options, Report, rewrite, shadows, vertices};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tremula_object::{Codelets, VertexType};

const UNOPTIMISED_IR: [&str; 4] = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"];
const ALL_TYPES: [&str; 4] =
    ["-g", "-gdwarf-4", "-fstandalone-debug", "-fno-eliminate-unused-debug-types"];

/// A step whose output is text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Gives preprocessed source.
    Preprocessor,
    /// Gives optimised LLVM IR.
    Optimiser,
    /// Gives assembly.
    BackEnd,
}

pub struct Source {
    pub name: String,
    pub bytes: Vec<u8>,
    path: Option<PathBuf>,
    language: Language,
}

/// One source on its way to one architecture.
struct Job<'a> {
    source: &'a Source,
    options: Options,
    arch: Arch,
    clang: Clang,
    warnings: String,
    vertices: Vec<VertexType>,
}

/// The bytes that a line marker's quoted name stands for.
fn marked_file(line: &[u8]) -> Option<PathBuf> {
    let line = line.strip_prefix(b"# 1 \"")?.trim_ascii_end();
    let (mut rest, mut name) = (&line[..line.iter().rposition(|&byte| byte == b'"')?], Vec::new());
    while !rest.is_empty() {
        let byte;
        (byte, rest) = match rest {
            [b'\\', a @ b'0'..=b'3', b, c, after @ ..] => {
                ((a & 3) << 6 | (b & 7) << 3 | c & 7, after)
            }
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => break,
        };
        name.push(byte);
    }
    Some(OsStr::from_bytes(&name).into())
}

impl Source {
    pub fn new(input: &Input) -> Result<Source, Error> {
        let (name, bytes, path) = match input {
            Input::File(path) => {
                (path.to_string_lossy().into_owned(), crate::read(path)?, Some(path.clone()))
            }
            Input::Source { name, text } => {
                (name.clone(), text.trim_start_matches('\u{feff}').into(), None)
            }
        };
        let language = match Path::new(&name).extension().and_then(OsStr::to_str) {
            Some("c") => Language::C,
            Some("cpp" | "cc" | "cxx" | "C" | "c++" | "hpp") => Language::Cxx,
            Some("S" | "s") => Language::Assembly,
            Some("ll") => Language::Ir,
            _ => {
                return Err(Error::Usage(format!("{name} is not a .c, .cpp, .S, .ll or .gp file")));
            }
        };
        Ok(Source { name, bytes, path, language })
    }

    fn job(&self, options: &Options, arch: Arch) -> Result<Job<'_>, Error> {
        let (warnings, vertices) = Default::default();
        Ok(Job {
            source: self,
            options: options.clone(),
            arch,
            clang: Clang::get()?,
            warnings,
            vertices,
        })
    }

    pub fn text_after(
        &self,
        stage: Stage,
        options: &Options,
        arch: Arch,
    ) -> Result<Report<String>, Error> {
        let mut job = self.job(options, arch)?;
        let preprocessed = job.preprocess()?;
        let product = match stage {
            Stage::Preprocessor => String::from_utf8_lossy(&preprocessed).into_owned(),
            Stage::Optimiser if self.language == Language::Assembly => {
                return Err(Error::Usage(format!("{} is assembly, and has no LLVM IR", self.name)));
            }
            Stage::Optimiser => job.optimised_ir(&preprocessed)?,
            Stage::BackEnd => job.assembly(&preprocessed)?,
        };
        Ok(Report {
            product,
            dependencies: job.dependencies(&preprocessed),
            warnings: job.warnings,
        })
    }

    /// Also gives the places where a new file could change the result.
    pub fn compile(
        &self,
        options: &Options,
    ) -> Result<(Report<Archive>, BTreeSet<PathBuf>), Error> {
        let mut own = BTreeSet::new();
        let mut report = Report::<Archive>::default();
        // Most sources are the same text for every architecture, and so is their assembly.
        let mut last: Option<(Vec<u8>, String, Vec<VertexType>)> = None;
        for &arch in options.architectures() {
            let mut job = self.job(options, arch)?;
            let preprocessed = job.preprocess()?;
            let (preprocessed, assembly, vertices) = match last
                .take()
                .filter(|last| last.0 == preprocessed)
            {
                Some(same) => same,
                None => {
                    let assembly = job.assembly(&preprocessed)?;
                    report.dependencies.extend(job.dependencies(&preprocessed));
                    let entered = preprocessed.split(|&byte| byte == b'\n').filter_map(marked_file);
                    own.extend(
                        entered.filter_map(|file| job.clang.own_header(&file).map(PathBuf::from)),
                    );
                    report.warnings = job.warnings.clone();
                    (preprocessed, assembly, job.vertices.clone())
                }
            };
            let object = job
                .assemble(&assembly)
                .map_err(|error| job.with_source_line(error, &preprocessed))?;
            report.product.targets.push(Codelets { vertices: vertices.clone(), object });
            last = Some((preprocessed, assembly, vertices));
        }
        report.dependencies.sort();
        report.dependencies.dedup();
        let text = self.path.is_none().then_some(&self.bytes[..]);
        let places = shadows::of(text, &report.dependencies, &own, options);
        Ok((report, places))
    }
}

impl Job<'_> {
    fn with_flags(&self, mut command: Command) -> Command {
        // One command line serves sources of both languages.
        let cxx = self.source.language == Language::Cxx;
        let applies = |flag: &&String| {
            !flag.trim_start_matches('-').starts_with("std=") || flag.contains("++") == cxx
        };
        command.arg(&self.options.optimisation).args(self.options.clang.iter().filter(applies));
        command
    }

    fn run_on_source(&self, flags: &[&str]) -> Result<clang::Output, Error> {
        let source = self.source;
        let mut command =
            self.with_flags(self.clang.command_with_headers(source.language, self.arch));
        command.args(flags).arg("-x").arg(match source.language {
            Language::Cxx => "c++",
            Language::Assembly => "assembler-with-cpp",
            _ => "c",
        });
        match &source.path {
            Some(path) => clang::run(command.arg(path), b""),
            None => clang::run(
                command.arg("-"),
                &[format!("#line 1 {:?}\n", source.name).as_bytes(), &source.bytes].concat(),
            ),
        }
    }

    fn run_on_preprocessed(&self, flags: &[&str], text: &[u8]) -> Result<clang::Output, Error> {
        let language =
            if self.source.language == Language::Cxx { "c++-cpp-output" } else { "cpp-output" };
        let mut command = self.with_flags(self.clang.command(self.source.language));
        clang::run(command.args(flags).args(["-x", language, "-"]), text)
    }

    fn preprocess(&mut self) -> Result<Vec<u8>, Error> {
        match self.source.language {
            Language::Ir => Ok(self.source.bytes.clone()),
            Language::Assembly => {
                let output = self.run_on_source(&["-E"])?;
                self.warnings = output.diagnostics;
                Ok(output.bytes)
            }
            // Warnings come when the source is read again.
            _ => Ok(self.run_on_source(&["-E", "-w"])?.bytes),
        }
    }

    fn dependencies(&self, preprocessed: &[u8]) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> = self.source.path.iter().cloned().collect();
        for file in preprocessed.split(|&byte| byte == b'\n').filter_map(marked_file) {
            let in_memory = self.source.path.is_none() && file == Path::new(&self.source.name);
            if !in_memory
                && self.clang.own_header(&file).is_none()
                && !files.contains(&file)
                && file.is_file()
            {
                files.push(file);
            }
        }
        files
    }

    /// Checks the source, finds its vertices, and gives its IR with their entry points.
    fn front_end(&mut self, preprocessed: &[u8]) -> Result<String, Error> {
        let rewritten = rewrite::rewrite(preprocessed);
        let cxx = self.source.language == Language::Cxx;
        let flags = [&UNOPTIMISED_IR[..], if cxx { &ALL_TYPES } else { &[] }].concat();
        // Expanded macros draw warnings that the source does not deserve.
        let checked = match rewritten.changed {
            true => {
                self.run_on_preprocessed(&[&flags[..], &["-Wno-error"]].concat(), &rewritten.text)?
            }
            false => self.run_on_source(&flags)?,
        };
        self.warnings = checked.diagnostics.clone();
        if !cxx {
            return Ok(checked.text());
        }
        let module =
            tremula_compiler::ir::parse(&checked.text()).map_err(|error| self.failure(&error))?;
        let found = vertices::discover(&module.metadata, &rewritten.constraints)?;
        let entries: String = found.iter().map(vertices::Found::entry_point).collect();
        self.vertices = found.into_iter().map(|found| found.vertex).collect();
        let flags = [&UNOPTIMISED_IR[..], &["-fno-access-control", "-w"]].concat();
        Ok(self
            .run_on_preprocessed(&flags, &[&rewritten.text, entries.as_bytes()].concat())?
            .text())
    }

    fn optimised_ir(&mut self, preprocessed: &[u8]) -> Result<String, Error> {
        let ir = match self.source.language {
            Language::Ir => {
                String::from_utf8_lossy(preprocessed).trim_start_matches('\u{feff}').to_owned()
            }
            _ => self.front_end(preprocessed)?,
        };
        // LLVM would not inline across features that it does not know.
        let ir = ir.replace(
            "\"target-features\"=",
            &format!("\"{}\"=", tremula_compiler::CONTEXT_ATTRIBUTE),
        );
        let mut command = self.clang.command(Language::Ir);
        command.arg(&self.options.optimisation).args([
            "-fno-vectorize",
            "-fno-slp-vectorize",
            "-w",
        ]);
        match clang::run(command.args(["-S", "-emit-llvm", "-x", "ir", "-"]), ir.as_bytes()) {
            Err(Error::Compile(message)) => {
                Err(Error::Compile(message.replace("<stdin>", &self.source.name)))
            }
            output => Ok(output?.text()),
        }
    }

    fn failure(&self, error: &tremula_compiler::Error) -> Error {
        match error {
            tremula_compiler::Error::Unsupported { at: Some(_), .. } => {
                Error::Compile(error.to_string())
            }
            _ => Error::Compile(format!("{}: {error}", self.source.name)),
        }
    }

    fn assembly(&mut self, preprocessed: &[u8]) -> Result<String, Error> {
        if self.source.language == Language::Assembly {
            return Ok(String::from_utf8_lossy(preprocessed).into_owned());
        }
        let ir = self.optimised_ir(preprocessed)?;
        let output = tremula_compiler::compile(&ir)
            .map_err(|error| self.with_source_line(self.failure(&error), preprocessed))?;
        self.warnings.extend(
            output
                .warnings
                .iter()
                .map(|warning| format!("{}: warning: {warning}\n", self.source.name)),
        );
        Ok(output.assembly)
    }

    fn assemble(&self, assembly: &str) -> Result<tremula_object::Object, Error> {
        let generated =
            if self.source.language == Language::Assembly { "" } else { " (as assembly)" };
        let name = format!("{}{generated}", self.source.name);
        tremula_assembler::assemble(assembly, &name, self.arch)
            .map_err(|error| Error::Compile(error.to_string()))
    }

    /// Meets the same failure again with line tables, so that it names its place in the source.
    fn with_source_line(&self, error: Error, preprocessed: &[u8]) -> Error {
        const LINE_TABLES: &str = "-gline-tables-only";
        let mut options = self.options.clone();
        if options.clang.iter().any(|flag| flag == LINE_TABLES)
            || matches!(self.source.language, Language::Assembly | Language::Ir)
        {
            return error;
        }
        options.clang.push(LINE_TABLES.to_owned());
        let again = self.source.job(&options, self.arch).and_then(|mut job| {
            let assembly = job.assembly(preprocessed)?;
            job.assemble(&assembly)
        });
        again.err().unwrap_or(error)
    }
}
