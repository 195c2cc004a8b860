//! Where a context may store.

use crate::scene::Scene;
use std::ops::Range;
use tremula_image::{FieldAccess, LaunchKind};
use tremula_isa::WORKERS;

#[derive(Default)]
pub struct Writable {
    /// The launch that the ranges are for.
    launch: Option<usize>,
    /// Ascending, and apart from each other.
    ranges: Vec<Range<u32>>,
    last_hit: Range<u32>,
}

impl Writable {
    pub fn prepare(&mut self, scene: &Scene, launch: usize, context: usize) {
        if self.launch.replace(launch) == Some(launch) {
            return;
        }
        let (image, connections) = (scene.image(), scene.connections(launch).iter());
        let fields = connections.filter(|one| one.access != Some(FieldAccess::Input));
        let mut all: Vec<Range<u32>> = fields.map(|field| field.range()).collect();
        all.extend([image.data_address..image.stack(WORKERS).start, image.stack(context)]);
        // A supervisor vertex keeps its workers' state on its stack, and may prepare their stacks.
        if scene.work.launches[launch].kind == LaunchKind::Supervisor {
            all.push(image.stack(WORKERS));
            all.extend(
                (0..WORKERS).filter(|_| context == WORKERS).map(|worker| image.stack(worker)),
            );
        }
        all.sort_by_key(|range| range.start);
        (self.ranges, self.last_hit) = (Vec::new(), 0..0);
        for range in all {
            match self.ranges.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => self.ranges.push(range),
            }
        }
    }

    #[inline(always)]
    pub fn covers(&mut self, address: u32, bytes: u32) -> bool {
        let holds = |range: &Range<u32>| range.start <= address && address + bytes <= range.end;
        if holds(&self.last_hit) {
            return true;
        }
        let below = &self.ranges[..self.ranges.partition_point(|range| range.start <= address)];
        below
            .last()
            .filter(|range| holds(range))
            .map(|range| self.last_hit = range.clone())
            .is_some()
    }
}
