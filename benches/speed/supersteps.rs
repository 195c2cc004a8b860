//! What a superstep costs beyond its vertices.

use crate::rig::{self, Outcome, Rig, TILES, Target};
use std::hint::black_box;
use tremula::ElementType::UnsignedInt;
use tremula::Workload;

const STEPS: u64 = 200;
const CODELET: &str = "
#include <poplar/Vertex.hpp>
struct Tiny : poplar::Vertex {
  poplar::InOut<poplar::Vector<unsigned>> count;
  void compute() { count[0] = 3 * count[0] + 1; }
};";

fn tiny(count: &mut u32) {
    *count = count.wrapping_mul(3).wrapping_add(1);
}

/// `steps` of a tiny vertex on the first `tiles` of `ipus`.
pub fn workload(ipus: u32, tiles: usize, steps: u64) -> Outcome<Workload> {
    let mut workload = rig::whole(ipus)?;
    workload.add_codelet_source(CODELET, "-O2")?;
    rig::on_each_tile(workload, ("Tiny", steps), tiles, &[("count", UnsignedInt, 1)])
}

/// The seconds of one of those.
fn superstep(rig: &mut Rig, ipus: u32, tiles: usize, steps: u64) -> Outcome<f64> {
    let workload = workload(ipus, tiles, steps)?;
    let (mut session, mut expected) = (rig::load(&rig::one_thread(), &workload)?, 0);
    let mut runs = 0;
    let seconds = rig.cpu_time("supersteps", &format!("{tiles} tiles of {ipus} IPUs"), || {
        rig::run(&mut session);
        runs += 1;
    });
    (0..runs * steps).for_each(|_| tiny(&mut expected));
    assert!(session.read::<u32>("count")? == vec![expected; tiles], "the counts differ");
    Ok(seconds / steps as f64)
}

pub fn measure(rig: &mut Rig) -> Outcome {
    rig.heading("Supersteps");
    let (mut counts, function) = (vec![0; TILES], black_box(tiny as fn(&mut u32)));
    let native = rig.cpu_time("supersteps", "native", || {
        (0..STEPS).for_each(|_| counts.iter_mut().for_each(function));
    });
    let extra = superstep(rig, 1, TILES, STEPS)? - native / STEPS as f64;
    rig.row("ns a tile beyond a native call", extra * 1e9 / TILES as f64, Target::AtMost(60.0));
    let (alone, in_pod) = (superstep(rig, 1, 1, 100_000)?, superstep(rig, 64, 1, 100_000)?);
    rig.row("one busy tile: on 64 IPUs over on one", in_pod / alone, Target::AtMost(1.2));
    Ok(())
}
