//! The `tremula` command, on files that the tests make and on one kept from each format version.

use std::path::Path;
use std::process::Command;
use tempfile::TempDir;
use tremula::{
    Backend, Chip, Direction, ElementType, Emulator, Geometry, OptionFlags, Program, Workload,
};

const CODELET: &str = "#include <poplar/Vertex.hpp>
    struct Scale : poplar::Vertex {
      poplar::Input<poplar::Vector<float>> in;
      poplar::Output<poplar::Vector<float>> out;
      float gain;
      void compute() { for (unsigned i = 0; i < in.size(); ++i) out[i] = gain * in[i]; }
    };";

/// Runs the command in `folder`, where no compiler can be found. Returns its output or its error.
fn tremula(folder: &Path, arguments: &str) -> Result<String, String> {
    let output = crate::support::bare_tremula()
        .args(arguments.split(' '))
        .current_dir(folder)
        .output()
        .unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// Twice over: four floats come in on tile 0, are tripled on tile 1, and go out reversed from tile 2.
fn saved() -> tremula::Result<TempDir> {
    let folder = TempDir::with_prefix("with space").unwrap();
    let mut workload = Workload::new(Geometry { chip: Chip::Gc200, ipus: 1, tiles_per_ipu: 4 })?;
    let mut graph = workload.graph();
    graph.add_codelet_source(CODELET, "-O2")?;
    let [x, y] = ["x", "y"].map(|name| graph.add_variable(ElementType::Float, &[4], name).unwrap());
    graph.set_tile(&x, 0)?;
    graph.set_tile(&y, 2)?;
    let step = graph.add_compute_set("scale");
    let vertex = graph.add_vertex(step, "Scale")?;
    graph.set_vertex_tile(vertex, 1)?;
    graph.connect(vertex.field("in"), &x)?;
    graph.connect(vertex.field("out"), &y.reverse(0)?)?;
    graph.set_field(vertex.field("gain"), [3.0])?;
    let from = graph.add_stream("in", Direction::ToDevice, ElementType::Float, 4)?;
    let to = graph.add_stream("out", Direction::ToHost, ElementType::Float, 4)?;
    graph.add_host_tensor("last", Direction::ToHost, &x)?;
    let body = Program::new().transfer(&from, &x)?.execute(step).transfer(&to, &y)?.clone();
    workload.set_programs([Program::new().repeat(2, &body).clone()]);

    let archive = folder.path().join("tiles.a").display().to_string();
    let options: OptionFlags = [("target.saveArchive".into(), archive)].into_iter().collect();
    std::fs::write(
        folder.path().join("saved.exe"),
        Emulator::from_env()?.compile(&workload, &options)?.serialize(),
    )
    .unwrap();
    Ok(folder)
}

fn floats(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// A file laid out as NumPy's description of its format says.
fn npy(description: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{:117}\n",
        format!("{{'descr': '{description}', 'fortran_order': False, 'shape': {shape}, }}")
    );
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

const INPUT: [f32; 8] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
const OUTPUT: [f32; 8] = [12.0, 9.0, 6.0, 3.0, 24.0, 21.0, 18.0, 15.0];

#[test]
fn both_formats_run_with_raw_and_npy_files_now_and_as_first_released() {
    let folder = saved().unwrap();
    let (folder, kept) = (folder.path(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data"));
    let versions = ["version-1.exe", "version-1.a", "version-2.exe", "version-2.a"];
    for name in versions {
        std::fs::copy(kept.join(name), folder.join(name)).unwrap();
    }
    std::fs::write(folder.join("in.raw"), floats(&INPUT)).unwrap();
    std::fs::write(folder.join("in.npy"), npy("<f4", "(2, 4)", &floats(&INPUT))).unwrap();
    for file in ["saved.exe", "tiles.a"].into_iter().chain(versions) {
        tremula(folder, &format!("run {file} -i in=in.npy -o out={file}.raw -o last=last.raw"))
            .unwrap();
        assert_eq!(std::fs::read(folder.join(format!("{file}.raw"))).unwrap(), floats(&OUTPUT));
        assert_eq!(std::fs::read(folder.join("last.raw")).unwrap(), floats(&INPUT[4..]));
    }
    tremula(folder, "run saved.exe -i in=in.raw -o out=out.npy -p 0 -p 0 --repeat-inputs").unwrap();
    let written = std::fs::read(folder.join("out.npy")).unwrap();
    let array = npyz::NpyFile::new(&written[..]).unwrap();
    assert_eq!(
        (array.shape().to_vec(), array.into_vec::<f32>().unwrap()),
        (vec![4, 4], OUTPUT.repeat(2))
    );
}

#[test]
fn mistakes_are_named_and_leave_no_output() {
    let folder = saved().unwrap();
    let folder = folder.path();
    let whole = std::fs::read(folder.join("saved.exe")).unwrap();
    let changed = |index: usize| {
        whole.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at == index)).collect()
    };
    for (name, bytes) in [
        ("short.raw", floats(&INPUT[..4])),
        ("odd.raw", floats(&INPUT[..5])),
        ("doubles.npy", npy("<f8", "(4,)", &[0; 32])),
        ("nested.npy", npy("<f4", &"[".repeat(50), &[])),
        ("vast.npy", npy("<f4", "(4294967296, 4294967296)", &[])),
        ("long.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec()),
        ("cut.exe", whole[..whole.len() / 2].to_vec()),
        ("flipped.exe", changed(whole.len() - 9)),
        ("newer.exe", changed(8)),
        ("plain.a", b"!<arch>\n".to_vec()),
    ] {
        std::fs::write(folder.join(name), bytes).unwrap();
    }
    for (arguments, message) in [
        ("saved.exe -i in=short.raw", "short.raw has run out"),
        ("saved.exe -i in=odd.raw", "odd.raw has 20 bytes"),
        ("saved.exe -i in=doubles.npy", "needs '<f4'"),
        ("saved.exe -i in=nested.npy", "header is damaged"),
        ("saved.exe -i in=vast.npy", "shape is too large"),
        ("saved.exe -i in=long.npy", "wrong length"),
        ("saved.exe -i x=short.raw", r#"no input "x"; it has ["in"]"#),
        ("saved.exe", "'in' is not connected"),
        ("saved.exe -o out=.", "cannot write .: is a directory"),
        ("saved.exe -i in=short.raw -p 1", "no program 1"),
        ("cut.exe", "cut.exe: the executable is truncated or damaged"),
        ("flipped.exe", "checksum"),
        ("newer.exe", "format version 3"),
        ("plain.a", "plain.a: the archive has no member `control.tremula`"),
        ("odd.raw", "odd.raw: not a Tremula executable"),
    ] {
        let error = tremula(folder, &format!("run {arguments} -o out=never")).unwrap_err();
        assert!(error.contains(message) && !folder.join("never").exists(), "{arguments}: {error}");
    }
}

fn binutils(folder: &Path, program: &str, arguments: &str) -> String {
    let output = Command::new(program)
        .args(arguments.split(' '))
        .current_dir(folder)
        .env("LC_ALL", "C")
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn an_executable_can_be_listed_and_inspected() {
    let folder = saved().unwrap();
    let folder = folder.path();
    assert_eq!(
        binutils(folder, "ar", "t tiles.a"),
        "t_0.elf\nt_1.elf\nt_2.elf\nt_3.elf\ncontrol.tremula\nchecksum.blake3\n"
    );
    binutils(folder, "ar", "x tiles.a t_1.elf");
    assert!(binutils(folder, "readelf", "-lsW t_1.elf").contains("__runCodelet_Scale"));
    let summary = tremula(folder, "inspect tiles.a").unwrap();
    assert!(
        summary.contains("1  Scale") && summary.contains(r#"stream "in": 4 x float"#),
        "{summary}"
    );
    assert!(tremula(folder, "inspect saved.exe --tile 2").unwrap().contains("16  variable   y"));
    assert!(tremula(folder, "inspect saved.exe --target ipu2").unwrap_err().contains("--target"));
    assert!(
        tremula(folder, "disasm saved.exe --tile 1")
            .unwrap()
            .contains("__runCodelet_Scale:\n  0x4c000")
    );
}

#[test]
fn an_archive_can_be_inspected_extracted_and_disassembled() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("scale.cpp"), CODELET).unwrap();
    binutils(folder, env!("CARGO_BIN_EXE_popc"), "--target ipu2 -O2 scale.cpp -o scale.gp");
    std::fs::copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/version-1.gp"),
        folder.join("kept.gp"),
    )
    .unwrap();
    for archive in ["scale.gp", "kept.gp"] {
        assert!(
            tremula(folder, &format!("inspect {archive}"))
                .unwrap()
                .contains("8  out: Output<Vector<float, SPAN, 4>>")
        );
        assert!(
            tremula(folder, &format!("disasm {archive} --tile 0")).unwrap_err().contains("--tile")
        );
        tremula(folder, &format!("extract {archive} --target ipu2 -o scale.o")).unwrap();
        let header = binutils(folder, "readelf", "-ahW scale.o");
        // Older binutils know the machine only by its number.
        assert!(header.contains("Graphcore") || header.contains("0xf8"), "{header}");
        assert!(tremula(folder, "disasm scale.o").unwrap().contains("mul $a"));
    }
    assert_eq!(
        tremula(folder, "disasm scale.gp --target ipu21").unwrap_err(),
        "tremula: scale.gp has no code for ipu21\n"
    );
}
