//! Random programs must print what a 32-bit host build of them prints.
//!
//! `TREMULA_SEEDS=FIRST..END` chooses the seeds, for a longer campaign.

use crate::support::{differences, on_host};
use crate::vector_programs;
use rayon::prelude::*;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

/// Some of Csmith's programs never end, and a tile is much slower than the host.
const HOST_SECONDS: f32 = 0.3;
/// Others reach members of packed structs through plain pointers, which is undefined and faults on a tile.
const ALIGNED_ONLY: &str = "-fsanitize=alignment -fsanitize-undefined-trap-on-error";

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("TREMULA_SEEDS") else { return default };
    let (first, end) = range.split_once("..").expect("TREMULA_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn campaign(seeds: Range<u64>, flags: &str, generate: impl Fn(u64, &Path) + Sync) {
    let outcome = |seed: u64| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(format!("seed{seed}.c"));
        generate(seed, &path);
        let problems = differences(
            &path,
            flags,
            &on_host(&path, &format!("{flags} {ALIGNED_ONLY}"), HOST_SECONDS)?,
        );
        problems.iter().for_each(|problem| eprintln!("{problem}"));
        Some(problems.len())
    };
    let total = seeds.clone().count();
    let compared: Vec<usize> = seeds.into_par_iter().filter_map(outcome).collect();
    let failed = compared.iter().filter(|&&problems| problems > 0).count();
    println!(
        "{} of {total} programs ran to their end on the host and were compared; {failed} differed",
        compared.len()
    );
    assert!(failed == 0 && 2 * compared.len() > total);
}

#[test]
fn csmith_programs_match_the_host() {
    campaign(seeds(1..17), "-w -I/usr/include/csmith", |seed, path| {
        let mut csmith = Command::new("csmith");
        csmith.args(["--max-funcs", "4", "--max-array-len-per-dim", "5"]);
        csmith
            .args(["--seed", &seed.to_string(), "--output"])
            .arg(path)
            .current_dir(path.parent().unwrap());
        assert!(csmith.status().expect("the tests need csmith and libcsmith-dev").success());
    });
}

#[test]
fn vector_and_half_programs_match_the_host() {
    campaign(seeds(1..17), "-w", |seed, path| {
        std::fs::write(path, vector_programs::generate(seed)).unwrap()
    });
}
