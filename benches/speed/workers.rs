//! What it costs to keep six workers in the order of the round robin, beside a lone worker.

use crate::checks::{VERTICES, WORDS, spread};
use crate::rig::{self, Outcome, Rig, Target};
use crate::{scalar, vector};
use tremula::ElementType::{self, UnsignedInt};

fn compare(
    rig: &mut Rig,
    (file, class): (&str, &str),
    (fields, element): ([&str; 2], ElementType),
    input: &[u32],
) -> Outcome {
    let load = |workers: usize| -> Outcome<_> {
        let workload = spread(file, class, workers, fields, element)?;
        let mut session = rig::load(&rig::one_thread(), &workload)?;
        session.write(fields[0], input)?;
        Ok(session)
    };
    let [six, one] = rig.times(class, [load(6)?, load(1)?].each_mut().map(rig::running));
    rig.row(class.trim_end_matches("Vertex"), six / one, Target::None);
    Ok(())
}

pub fn measure(rig: &mut Rig) -> Outcome {
    rig.heading("Six vertices to a tile over one to a tile");
    for kernel in scalar::KERNELS {
        let (class, input) = (format!("{kernel}Vertex"), rig::random_words(VERTICES * WORDS));
        compare(rig, ("kernels.cpp", &class), (["in", "out"], UnsignedInt), &input)?;
    }
    for (kernel, element) in vector::KERNELS {
        let input = vector::numbers(element, VERTICES * WORDS);
        compare(rig, ("vectors.cpp", kernel), (["x", "y"], element), &input)?;
    }
    Ok(())
}
