//! Runs many generated exchanges against the naive model: `exchanges [COUNT [SEED]]`.
//! The smallest pattern that fails is saved as a case for `tremula conform`.

use std::cell::Cell;
use std::error::Error;

use proptest::prelude::*;
use proptest::test_runner::TestError;
use tremula::Emulator;
use tremula::case::to_journal;
use tremula_conformance::exchange::{Arrangement, Limits, check, patterns, search};

const FAILURE: &str = "exchange-failure.json";

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let count = arguments.next().map_or(Ok(1000), |text| text.parse())?;
    let seed = arguments.next().map_or(Ok(1), |text| text.parse())?;
    let (short, emulator, phases) = (Limits::default(), Emulator::from_env()?, Cell::new(0));
    let mixed = prop_oneof![179 => patterns(short), 20 => patterns(short.with_vertices()), 1 => patterns(short.with_runs(1500))];
    let found = search(mixed, count, seed, |pattern| {
        phases.set(phases.get() + pattern.phases.len());
        check(pattern, &mut emulator.clone())
    });
    if let Err(TestError::Fail(_, pattern)) = &found {
        tremula::save(FAILURE, to_journal(&[pattern.case(&Arrangement::default())?]).as_bytes())?;
        eprintln!("saved {FAILURE}");
    }
    found.map_err(|failure| failure.to_string())?;
    println!("{count} patterns of {} phases agree with the model", phases.get());
    Ok(())
}
