//! Runs many generated exchanges against the naive model: `exchanges [COUNT [SEED]]`.
//! The smallest pattern that fails is saved as a case for `tremula conform`.

use std::cell::Cell;
use std::error::Error;

use proptest::prelude::*;
use proptest::test_runner::TestError;
use tremula::case::{Case, to_journal};
use tremula::{Description, Emulator};
use tremula_conformance::exchange::{Arrangement, Limits, check, patterns, search};
use tremula_conformance::{Ending, Outcome, Runner};

const FAILURE: &str = "exchange-failure.json";

/// Adds up the cycles of all that it runs, which nothing about the host may change.
struct Timed<'a>(Emulator, &'a Cell<u64>);

impl Runner for Timed<'_> {
    fn description(&self) -> Description {
        self.0.description()
    }

    fn run(&mut self, case: &Case) -> tremula::Result<Outcome> {
        let outcome = self.0.run(case)?;
        if let Ending::Observed(calls) = &outcome.ending {
            self.1.update(|all| all + calls.iter().filter_map(|call| call.cycles).sum::<u64>());
        }
        Ok(outcome)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let count = arguments.next().map_or(Ok(1000), |text| text.parse())?;
    let seed = arguments.next().map_or(Ok(1), |text| text.parse())?;
    let (short, emulator, phases) = (Limits::default(), Emulator::from_env()?, Cell::new(0));
    let mixed = prop_oneof![179 => patterns(short), 20 => patterns(short.with_vertices()), 1 => patterns(short.with_runs(1500))];
    let cycles = Cell::new(0);
    let found = search(mixed, count, seed, |pattern| {
        phases.set(phases.get() + pattern.phases.len());
        check(pattern, &mut Timed(emulator.clone(), &cycles))
    });
    if let Err(TestError::Fail(_, pattern)) = &found {
        tremula::save(FAILURE, to_journal(&[pattern.case(&Arrangement::default())?]).as_bytes())?;
        eprintln!("saved {FAILURE}");
    }
    found.map_err(|failure| failure.to_string())?;
    println!(
        "{count} patterns of {} phases agree with the model, in {} cycles",
        phases.get(),
        cycles.get()
    );
    Ok(())
}
