//! Each kind of work beside its peer, in one run. `docs/speed.md` has the method.
//!
//! Arguments choose kinds by name. It builds against the SDK in the environment, which `./x bench`
//! provides.

mod checks;
mod exchange;
mod graphs;
mod images;
mod libraries;
mod networks;
mod popc;
mod ranks;
mod rig;
mod scalar;
mod scale;
mod start_up;
mod streams;
mod supersteps;
mod vector;
mod workers;

use rig::{Outcome, Rig};

type Kind = fn(&mut Rig) -> Outcome;

const KINDS: &[(&str, Kind)] = &[
    // This comes first, since a child inherits the peak memory of its parent.
    ("start", start_up::measure),
    ("popc", popc::measure),
    ("scalar", scalar::measure),
    ("vector", vector::measure),
    ("networks", networks::measure),
    ("products", libraries::measure_products),
    ("training", libraries::measure_training),
    ("images", images::measure),
    ("workers", workers::measure),
    ("exchange", exchange::measure),
    ("supersteps", supersteps::measure),
    ("threads", scalar::measure_threads),
    ("checks", checks::measure),
    ("scale", scale::measure),
    ("ranks", ranks::measure),
    ("graphs", graphs::measure),
];

fn main() -> Outcome {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|name| name != "--bench").collect();
    match &wanted[..] {
        [flag, ipus, steps, threads] if flag == scale::CHILD => {
            return scale::run_alone(ipus.parse()?, steps.parse()?, threads.parse()?);
        }
        [flag] if flag == ranks::CHILD => return ranks::swap_words(),
        _ => {}
    }
    let names: Vec<&str> = KINDS.iter().map(|kind| kind.0).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(format!("there is no benchmark {unknown}: choose from {names:?}").into());
    }
    let mut rig = Rig::new()?;
    for (name, measure) in KINDS {
        if wanted.is_empty() || wanted.iter().any(|one| one == name) {
            measure(&mut rig)?;
        }
    }
    rig.print();
    Ok(())
}
