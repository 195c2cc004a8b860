//! Copies, against arrays on the host.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tremula::ElementType::{Half, Int, LongLong, UnsignedChar};

use crate::rig::{Rig, scrambled};

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Neighbouring copies share an exchange where they can, which must never show.
    #[test]
    fn a_sequence_of_copies_acts_as_one_after_another(
        element in prop::sample::select(vec![UnsignedChar, Half, Int, LongLong]),
        copies in prop::collection::vec((0..40usize, 0..40usize, 0..20usize, any::<bool>()), 1..8),
    ) {
        let mut rig = Rig::new();
        let mut model = scrambled(60, 0, 255);
        let tensor = rig.tensor(element, &[60], &model);
        for (from, to, len, reversed) in copies {
            let (mut source, mut values) = (tensor.slice(from..from + len, 0)?, model[from..from + len].to_vec());
            if reversed {
                source = source.reverse(0)?;
                values.reverse();
            }
            rig.program.copy(&source, &tensor.slice(to..to + len, 0)?)?;
            model[to..to + len].copy_from_slice(&values);
        }
        rig.expect(&tensor, model);
        rig.check();
    }
}

#[test]
fn one_element_fills_a_large_tensor_and_no_more() {
    let mut rig = Rig::new();
    let (value, tensor) = (rig.tensor(Half, &[], &[5.0]), rig.tensor(Half, &[50_001], &[1.0]));
    rig.program
        .copy(&value.broadcast_to(&[49_998]).unwrap(), &tensor.slice(1..49_999, 0).unwrap())
        .unwrap();
    rig.expect(&tensor, (0..50_001).map(|i| if (1..49_999).contains(&i) { 5.0 } else { 1.0 }));
    rig.check();
}
