//! `popc` on a source that it has not seen, beside one run of its clang on the same.

use crate::rig::{self, Outcome, Rig, Target};
use std::cell::Cell;
use std::path::Path;
use std::process::Command;

fn succeed(command: &mut Command) {
    let output = command.output().expect("the SDK has it");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

pub fn measure(rig: &mut Rig) -> Outcome {
    let folder = tempfile::tempdir()?;
    let (source, output) = (folder.path().join("generated.cpp"), folder.path().join("output"));
    let (text, edits) = (std::fs::read_to_string(rig::source("generated.cpp"))?, Cell::new(0));
    rig.heading("popc for three targets and then with -S, over one run of clang");
    for (headers, flag) in
        [("Vertex.hpp alone", "-UMORE_HEADERS"), ("more headers", "-DMORE_HEADERS")]
    {
        let common = |command: &mut Command, source: &Path| {
            succeed(command.args(["-O2", flag]).arg(source).arg("-o").arg(&output))
        };
        let popc = rig::wall_time(|| {
            edits.set(edits.get() + 1);
            std::fs::write(&source, format!("#define ROUNDS {}\n{text}", 100 + edits.get()))
                .unwrap();
            common(Command::new("popc").arg("--target=ipu2,ipu21,cpu"), &source);
            common(Command::new("popc").arg("-S"), &source);
        });
        let clang = rig::wall_time(|| {
            let mut command = tremula_driver::plain_clang().expect("popc has just used it");
            common(command.args(["-S", "-emit-llvm"]), &source);
        });
        let [popc, clang] = rig.times(headers, [popc, clang]);
        rig.row(headers, popc / clang, Target::AtMost(1.5));
    }
    Ok(())
}
