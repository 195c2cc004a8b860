//! Makes do with fewer slots for spilled registers.

use super::moves::retain_backwards;
use crate::mir::{Arg, Flow, Function, Inst, Set, SlotKind};

/// Removes spills that nothing reloads, and lets slots that are never live together be one.
pub fn share_spill_slots(function: &mut Function, flow: &Flow) {
    let slots = function.slots.clone();
    let spill_slot =
        |inst: &Inst| inst.slot().map(|s| s as usize).filter(|&s| slots[s].kind == SlotKind::Spill);
    let step = |inst: &Inst, live: &mut Set| match spill_slot(inst) {
        Some(slot) if inst.results.is_empty() => live.remove(slot),
        Some(slot) => live.insert(slot),
        None => {}
    };
    let (_, ends) = Set::liveness(function, &flow.order, slots.len(), step);
    let mut conflicts = vec![Set::new(slots.len()); slots.len()];
    retain_backwards(function, ends, |inst, live| {
        let stored = spill_slot(inst).filter(|_| inst.results.is_empty());
        let needed = stored.is_none_or(|slot| live.contains(slot));
        if let Some(slot) = stored.filter(|_| needed) {
            conflicts[slot].add_all(live);
        }
        step(inst, live);
        needed
    });
    // After `longjmp`, slots are read again that looked dead.
    if function.calls_setjmp() {
        return;
    }
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut shared: Vec<u32> = (0..slots.len() as u32).collect();
    for slot in (0..slots.len()).filter(|&slot| slots[slot].kind == SlotKind::Spill) {
        let agrees = |&other: &usize| {
            slots[other].size == slots[slot].size
                && !conflicts[slot].contains(other)
                && !conflicts[other].contains(slot)
        };
        match groups.iter_mut().find(|group| group.iter().all(agrees)) {
            Some(group) => {
                shared[slot] = group[0] as u32;
                group.push(slot);
            }
            None => groups.push(vec![slot]),
        }
    }
    for arg in function.insts_mut().flat_map(|inst| &mut inst.args) {
        if let Arg::Slot(slot, _) = arg {
            *slot = shared[*slot as usize];
        }
    }
}
