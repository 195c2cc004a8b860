//! What the host hears of a compute set.

use super::Run;
use crate::compute::Remark;
use crate::{Error, Fault, memory};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tremula_image::TileWork;
use tremula_observe::Faulted;

/// A remark, in a form that no longer needs its tile.
#[derive(Serialize, Deserialize)]
pub struct Note {
    tile: u32,
    printed: ByteBuf,
    /// The type of a vertex that returned false, if that deserves a warning.
    pub failed: Option<u32>,
    /// With the position of its vertex among the tile's.
    pub fault: Option<(usize, Box<Fault>)>,
}

impl<'a> Run<'a> {
    /// Tells the host what tiles printed, which failed and which faulted.
    #[cold]
    pub(super) fn pass_on(&mut self, index: usize, remarks: Vec<Remark>) -> Result<(), Error> {
        let notes = self.notes(index, remarks);
        let stopped = Vec::from_iter(notes.iter().filter_map(|note| {
            let (launch, report) = note.fault.as_ref()?;
            Some((note.tile, *launch, report.site.as_ref().and_then(|site| site.worker)))
        }));
        let Some(fault) = self.tell(index, notes) else { return Ok(()) };
        let stopped = Vec::from_iter(stopped.into_iter().map(|(number, launch, worker)| {
            let tile = self.state.slots[number as usize].tile.as_deref().expect("it has run");
            Faulted { work: self.work_of(index, number), launch, worker, tile }
        }));
        let memory = |tile: u32| memory::of_tile(&self.state.memory, tile);
        self.observers.inspect(&fault, index, &stopped, &memory);
        Err(Error::Fault(fault))
    }

    fn work_of(&self, index: usize, tile: u32) -> &'a TileWork {
        let tiles = &self.executable.compute_sets[index].tiles;
        &tiles[tiles.partition_point(|work| work.tile < tile)]
    }

    /// Those of `remarks` that the host must hear of. Their tiles must not have run since.
    pub(super) fn notes(&self, index: usize, remarks: Vec<Remark>) -> Vec<Note> {
        let (executable, state) = (self.executable, &*self.state);
        let warns =
            executable.compute_sets[index].status.is_empty() && !state.compute_sets[index].warned;
        let note = |(tile, outcome, finding): Remark| {
            let work = self.work_of(index, tile);
            let failed = outcome.failed.map(|launch| work.launches[launch].vertex_type);
            let failed = failed.filter(|class| warns && !executable.without_status.contains(class));
            let fault = outcome.fault.map(|fault| {
                let registers = state.slots[tile as usize].tile.as_deref().expect("it has run");
                let own = (registers, memory::of_tile(&state.memory, tile));
                let explain = || Box::new(self.observers.explain(index, work, &fault, own));
                (fault.launch, finding.unwrap_or_else(explain))
            });
            let matters = !outcome.printed.is_empty() || failed.is_some() || fault.is_some();
            matters.then(|| Note { tile, printed: outcome.printed.into(), failed, fault })
        };
        remarks.into_iter().filter_map(note).collect()
    }

    /// Gives the host `notes`, which are in the order of their tiles. Returns one report for their faults.
    pub(super) fn tell(
        &mut self,
        index: usize,
        notes: impl IntoIterator<Item = Note>,
    ) -> Option<Box<Fault>> {
        let (executable, history) = (self.executable, &mut self.state.compute_sets[index]);
        let mut faults = Vec::new();
        for Note { tile, printed, failed, fault } in notes {
            if !printed.is_empty() {
                self.host.print(&printed);
            }
            if let Some(class) = failed.filter(|_| !history.warned) {
                history.warned = true;
                let vertex = &executable.vertex_types[class as usize];
                let name = &executable.compute_sets[index].name;
                self.host.warn(&format!(
                    "vertex {vertex} on tile {tile} returned false in compute set \"{name}\""
                ));
            }
            faults.extend(fault.map(|(_, report)| *report));
        }
        self.observers.conclude(faults)
    }

    /// For each status word of the compute set `index`, whether a vertex of its replica returned false.
    pub(super) fn failed_replicas(&self, index: usize, remarks: &[Remark]) -> Vec<bool> {
        let executable = self.executable;
        let replica = |tile: u32| tile / (executable.geometry.tiles() / executable.replicas);
        let failures = || remarks.iter().filter(|remark| remark.1.failed.is_some());
        let places = executable.compute_sets[index].status.iter();
        places.map(|at| failures().any(|(tile, ..)| replica(*tile) == replica(at.tile))).collect()
    }

    pub(super) fn set_status(&mut self, index: usize, failed: &[bool]) {
        let status = &self.executable.compute_sets[index].status;
        for (place, failed) in status.iter().zip(failed) {
            let value = std::iter::once(u8::from(!failed)).chain(std::iter::repeat(0));
            let place = self.state.memory[memory::range(place)].iter_mut();
            place.zip(value).for_each(|(to, byte)| *to = byte);
        }
        self.observers.written(status);
    }
}
