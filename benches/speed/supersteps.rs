//! What a superstep costs beyond its vertices.

use crate::rig::{self, Outcome, Rig, TILES, Target};
use std::hint::black_box;
use tremula::ElementType::UnsignedInt;
use tremula::{Session, Workload};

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

/// The same, loaded and checked against the host's function.
fn load(ipus: u32, tiles: usize, steps: u64) -> Outcome<Box<dyn Session>> {
    let (mut session, mut expected) =
        (rig::load(&rig::one_thread(), &workload(ipus, tiles, steps)?)?, 0);
    rig::run(&mut session);
    (0..steps).for_each(|_| tiny(&mut expected));
    assert!(session.read::<u32>("count")? == vec![expected; tiles], "the counts differ");
    Ok(session)
}

pub fn measure(rig: &mut Rig) -> Outcome {
    rig.heading("Supersteps");
    let (mut counts, function) = (vec![0; TILES], black_box(tiny as fn(&mut u32)));
    let peer = rig::cpu_time(|| (0..STEPS).for_each(|_| counts.iter_mut().for_each(function)));
    let [ours, native] = rig.times("every tile", [rig::running(&mut load(1, TILES, STEPS)?), peer]);
    let extra = (ours - native) * 1e9 / (TILES as u64 * STEPS) as f64;
    rig.row("ns a tile beyond a native call", extra, Target::AtMost(60.0));
    let mut sessions = [load(64, 1, 100_000)?, load(1, 1, 100_000)?];
    let [in_pod, alone] = rig.times("one busy tile", sessions.each_mut().map(rig::running));
    rig.row("one busy tile: on 64 IPUs over on one", in_pod / alone, Target::AtMost(1.2));
    Ok(())
}
