//! Inputs, flags, the cache and errors.

use crate::support::{Bench, STACKS, compile, run_main, source, try_compile};
use std::fs;
use tremula_driver::{Arch, Error, Input, Options, Stage};
use tremula_image::LaunchKind::Worker;

const PRINT: &str =
    "#include <stdio.h>\nint value(void);\nint main(void) { printf(\"%d\", value()); return 0; }";

#[test]
fn the_cache_notices_headers_and_flags() {
    let folder = tempfile::Builder::new().prefix("a \"folder\" é").tempdir().unwrap();
    let (path, header) = (folder.path().join("value.c"), folder.path().join("value.h"));
    fs::write(&path, "\u{feff}#include \"value.h\"\r\nint value(void) { return A + B; }\r\n")
        .unwrap();
    let inputs = [Input::File(path), source("main.c", PRINT)];
    for (a, flags, expected) in
        [(1, "-DB=10", "11"), (1, "-DB=10", "11"), (2, "-DB=10", "12"), (2, "-D B=20", "22")]
    {
        fs::write(&header, format!("#define A {a}\n")).unwrap();
        assert_eq!(run_main(&inputs, flags).unwrap().printed, expected);
    }
    fs::remove_file(&header).unwrap();
    assert!(run_main(&inputs, "-DB=10").unwrap_err().contains("'value.h' file not found"));
}

#[test]
fn the_cache_notices_a_new_header_that_shadows_an_old_one() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), text).unwrap();
    };
    let text = "#include \"sub/a.h\"\n#include <stdint.h>\n#if __has_include(<b.h>)\n#include <b.h>\n#endif
        #ifndef B\n#define B 0\n#endif\nint value(void) { return A + B + (UINT8_MAX - 255); }";
    write("source/value.c", text);
    let inputs = [Input::File(folder.path().join("source/value.c")), source("main.c", PRINT)];
    let flags = format!("-I {0}/first -I{0}/second", folder.path().display());
    for (name, text, expected) in [
        ("second/sub/a.h", "#define A 1", "1"),
        ("first/sub/a.h", "#define A 2", "2"),
        ("source/sub/a.h", "#define A 3", "3"),
        ("second/b.h", "#define B 10", "13"),
        (
            "second/stdint.h",
            "#include_next <stdint.h>\n#undef UINT8_MAX\n#define UINT8_MAX 355",
            "113",
        ),
    ] {
        write(name, text);
        assert_eq!(run_main(&inputs, &flags).unwrap().printed, expected);
    }
}

#[test]
fn archives_and_ir_are_inputs() {
    let folder = tempfile::tempdir().unwrap();
    let (archive, text) =
        (folder.path().join("main.gp"), source("value.c", "int value(void) { return 42; }"));
    fs::write(&archive, compile(&[source("main.c", PRINT)], "").write()).unwrap();
    let ir =
        tremula_driver::translate(&text, &Options::default(), Stage::Optimiser).unwrap().product;
    assert_eq!(
        run_main(&[Input::File(archive), source("value.ll", &ir)], "").unwrap().printed,
        "42"
    );
}

#[test]
fn each_target_has_its_own_macros() {
    let input = source("version.c", "const int version = __IPU_ARCH_VERSION__;");
    let archive = tremula_driver::compile(&[input], &Options::default()).unwrap();
    let version = |arch| {
        archive
            .target(arch)
            .unwrap()
            .object
            .sections
            .iter()
            .find(|s| s.name == ".rodata.version")
            .unwrap()
            .data[0]
    };
    assert_eq!(Arch::ALL.map(version), [2, 21]);
}

#[test]
fn types_have_the_sizes_of_the_real_target() {
    let text = "#include <ipudef.h>\n#include <stddef.h>\n#include <stdint.h>
        static_assert(sizeof(long) == 4 && sizeof(void *) == 4 && char(-1) < 0 && alignof(long long) == 8);
        static_assert(__is_same(size_t, unsigned) && __is_same(ptrdiff_t, int) && __is_same(int32_t, int));
        static_assert(sizeof(half) == 2 && sizeof(long double) == 8 && alignof(float4) == 8 && alignof(half2) == 4);
        #if !defined(__IPU__) || !defined(__POPC__) || defined(__sparc__)
        #error macros
        #endif";
    try_compile(&[source("sizes.cpp", text)], "").unwrap();
}

#[test]
fn flags_have_their_usual_spellings() {
    for (line, targets) in [
        ("--target ipu21", &[Arch::Ipu21][..]),
        ("-target=ipu2 -X -ffunction-sections -Wall -I 'a b'", &[Arch::Ipu2]),
        ("--target=cpu,ipu1,ipu21,ipu2", &Arch::ALL),
    ] {
        assert_eq!(Options::parse_line(line).unwrap().targets, targets);
    }
    for (line, message) in [
        ("--target=gpu", "`gpu`"),
        ("-I", "needs a value"),
        ("--frobnicate", "unknown flag"),
        ("a.cpp", "not a flag"),
        ("'", "quote"),
    ] {
        assert!(
            matches!(Options::parse_line(line), Err(Error::Usage(text)) if text.contains(message)),
            "{line}"
        );
    }
}

#[test]
fn line_tables_lead_back_to_the_source() {
    let text =
        "__attribute__((colossus_vertex)) void entry(void) {\n\n  *(volatile int *)0x80000 = 1;\n}";
    let image =
        Bench::new(&compile(&[source("lines.c", text)], "-g"), &[("entry", Worker)], STACKS)
            .unwrap()
            .image;
    assert_eq!(image.source_at(image.address_of("entry").unwrap()), Some(("lines.c", 3)));
}

#[test]
fn what_cannot_be_compiled_is_reported_with_its_line() {
    for (text, message) in [
        ("int f(void) { return undeclared; }", "undeclared"),
        ("void f(void) { asm(\"frobnicate $m0\"); }", "frobnicate"),
        ("unsigned f(unsigned n) { return __builtin_ipu_get(n); }", "must be a constant"),
        ("_BitInt(128) g, h; void f(void) { g /= h; }", "128-bit"),
        ("void f(int n) { volatile char a[70000]; a[n] = 1; }", "64 KiB"),
        (
            "__attribute__((target(\"supervisor\"))) float f(float x) { return __builtin_sinf(x); }",
            "workers only",
        ),
        (
            "void f(__ipu_f2 *p) { asm(\"\" :: \"r\"(p[0]), \"r\"(p[1]), \"r\"(p[2]), \"r\"(p[3]), \"r\"(p[4])); }",
            "more registers",
        ),
        ("int f(int *p) { return __atomic_fetch_add(p, 1, 0); }", "atomic"),
    ] {
        let error = try_compile(&[source("bad.c", &format!("\n\n{text}"))], "").unwrap_err();
        assert!(error.contains("bad.c:3") && error.contains(message), "{error}");
    }
}

#[test]
fn failures_at_run_time_say_why() {
    let run = |body: &str| {
        run_main(
            &[source(
                "stop.c",
                &format!("#include <assert.h>\nint main(int n, char **v) {{ {body} }}"),
            )],
            "",
        )
    };
    assert_eq!(run("assert(n == 2);").unwrap_err(), "stop.c:2: assertion `n == 2` failed");
    assert_eq!(run("volatile int x = 0; x = 7 / x;").unwrap_err(), "integer division by zero");
}

#[test]
fn constructors_of_globals_draw_a_warning() {
    let report = tremula_driver::compile_with_report(
        &[source("early.cpp", "int f(); int x = f();")],
        &Options::default(),
    );
    assert!(report.unwrap().warnings.contains("will not run"));
}
