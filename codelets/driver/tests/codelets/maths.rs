//! The maths library against the host's `long double` one. `TREMULA_DRAWS` sets how many
//! arguments each function gets, and `--nocapture` prints the worst errors.

use crate::support::{data, on_host, run_main};
use std::collections::BTreeMap;
use tremula_driver::Input;

#[test]
fn maths_is_within_two_ulp() {
    let (path, draws) =
        (data("maths.c"), std::env::var("TREMULA_DRAWS").unwrap_or("120".to_owned()));
    let flags = format!("-DDRAWS={draws}");
    let expected = on_host(&path, &flags, 60.0).unwrap();
    let printed = run_main(&[Input::File(path)], &flags).unwrap().printed;
    assert_eq!(printed.lines().count(), expected.lines().count());
    let mut worst = BTreeMap::new();
    for (ours, theirs) in printed.lines().zip(expected.lines()) {
        let [(name, ours), (_, theirs)] = [ours, theirs].map(|line| line.split_once(' ').unwrap());
        let [ours, theirs] = [ours, theirs].map(|bits| u64::from_str_radix(bits, 16).unwrap());
        let error = worst.entry(name).or_insert(0);
        *error = ours.abs_diff(theirs).max(*error);
    }
    println!("{worst:?}");
    worst.retain(|_, error| *error > 2);
    assert!(worst.is_empty(), "units in the last place: {worst:?}");
}
