//! The part of a profile that says what ran.

use crate::{Balance, Cycles, Detail, Execution, Phase, Timeline, Traffic, blocks, hot, programs};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tremula_image::{ComputeSet, Executable};
use tremula_machine::{self as machine, Activity, PhaseTotal, Record, SetRecord};

/// The most groups of tiles that the exchange map has on a side.
const MAP_SIDE: u32 = 128;

pub(crate) fn build(
    executable: &Executable,
    totals: &machine::Profile,
    record: Option<&Record>,
) -> Execution {
    let machine::ComputeParts { waiting, rearranging, control, .. } = totals.parts;
    let exchange_names = || executable.exchanges.iter().map(|exchange| &exchange.name);
    let prints =
        Vec::from_iter(executable.prints.iter().map(|one| format!("print '{}'", one.title)));
    let sets = |rearranges: bool| {
        executable
            .compute_sets
            .iter()
            .map(move |set| (set.rearranges == rearranges).then_some(&set.name))
    };
    let set_balance =
        |index: usize| balance(&executable.compute_sets[index], &record?.compute_sets[index]);
    let own_names = Vec::from_iter(executable.compute_sets.iter().map(own_exchange_name));
    Execution {
        cycles: Cycles { waiting, rearrange: rearranging, control, ..cycles(totals.cycles) },
        runs: blocks::runs(totals),
        programs: blocks::programs(executable, totals),
        compute_sets: phases(sets(false), &totals.compute_sets, set_balance),
        rearrangements: phases(
            sets(true).chain(exchange_names().map(Some)),
            &[&totals.compute_sets[..], &totals.local_copies].concat(),
            |_| None,
        ),
        exchanges: phases(
            exchange_names().chain(&own_names).map(Some),
            &[&totals.exchanges[..], &totals.own_exchanges].concat(),
            |_| None,
        ),
        streams: phases(
            executable.streams.iter().map(|stream| &stream.name).chain(&prints).map(Some),
            &[&totals.streams[..], &totals.prints].concat(),
            |_| None,
        ),
        detail: record.map(|record| detail(executable, totals, record)),
    }
}

pub(crate) fn cycles(spent: machine::Cycles) -> Cycles {
    let machine::Cycles { compute, sync, exchange, host } = spent;
    Cycles { total: spent.total(), compute, sync, exchange, host, ..Cycles::default() }
}

fn own_exchange_name(set: &ComputeSet) -> String {
    format!("within '{}'", set.name)
}

/// Those that have no name are left out.
fn phases<'a>(
    names: impl Iterator<Item = Option<&'a String>>,
    totals: &[PhaseTotal],
    balance: impl Fn(usize) -> Option<Balance>,
) -> Vec<Phase> {
    let named = names
        .zip(totals)
        .enumerate()
        .filter_map(|(index, (name, total))| Some((index, (name?, total))));
    let mut ran: Vec<_> = named.filter(|(_, (_, total))| total.runs > 0).collect();
    // The costliest of a name comes first, and gives the busiest tile.
    ran.sort_by_key(|(_, (name, total))| (*name, Reverse(total.cycles)));
    let mut phases: Vec<Phase> = Vec::new();
    for (index, (name, total)) in ran {
        if phases.last().is_none_or(|last| last.name != *name) {
            phases.push(Phase { name: name.clone(), ..Phase::default() });
        }
        let phase = phases.last_mut().expect("just pushed");
        phase.runs += total.runs;
        phase.cycles += total.cycles;
        phase.added += total.added;
        phase.bytes += total.bytes;
        if let Some(new) = balance(index) {
            let sum = phase.balance.get_or_insert(Balance { mean_cycles: 0, ..new });
            (sum.tiles, sum.mean_cycles) =
                (sum.tiles.max(new.tiles), sum.mean_cycles + new.mean_cycles);
        }
    }
    phases.sort_by_key(|phase| Reverse(phase.cycles));
    phases
}

fn balance(set: &ComputeSet, record: &SetRecord) -> Option<Balance> {
    let (busiest, _) =
        set.tiles.iter().zip(&record.tile_cycles).min_by_key(|(_, cycles)| Reverse(**cycles))?;
    let mean_cycles = record.tile_cycles.iter().sum::<u64>() / set.tiles.len() as u64;
    Some(Balance { tiles: set.tiles.len() as u32, mean_cycles, busiest_tile: busiest.tile })
}

fn detail(executable: &Executable, totals: &machine::Profile, record: &Record) -> Detail {
    let mut tile_cycles = vec![0; executable.tiles.len()];
    for (set, record) in executable.compute_sets.iter().zip(&record.compute_sets) {
        for (work, cycles) in set.tiles.iter().zip(&record.tile_cycles) {
            tile_cycles[work.tile as usize] += cycles;
        }
    }
    let (vertices, lines, instructions) = hot::spots(executable, record);
    let (traffic, timeline) =
        (traffic(executable, &totals.exchanges, record), timeline(executable, record));
    Detail { tile_cycles, vertices, lines, instructions, traffic, timeline }
}

fn traffic(executable: &Executable, totals: &[PhaseTotal], record: &Record) -> Traffic {
    let tiles_per_group = executable.geometry.tiles().div_ceil(MAP_SIDE);
    let mut bytes = vec![0u64; (MAP_SIDE * MAP_SIDE) as usize];
    for (exchange, total) in
        executable.exchanges.iter().zip(totals).filter(|(_, total)| total.runs > 0)
    {
        exchange.for_each_copy(|source, destinations| {
            for to in destinations.filter(|to| to.tile != source.tile) {
                let cell = source.tile / tiles_per_group * MAP_SIDE + to.tile / tiles_per_group;
                bytes[cell as usize] += total.runs * u64::from(source.bytes);
            }
        });
    }
    for (&(from, to), moved) in &record.own_traffic {
        bytes[(from / tiles_per_group * MAP_SIDE + to / tiles_per_group) as usize] += moved;
    }
    let flows = (0..).zip(bytes).filter(|(_, bytes)| *bytes > 0);
    Traffic {
        tiles_per_group,
        flows: flows.map(|(cell, bytes)| (cell / MAP_SIDE, cell % MAP_SIDE, bytes)).collect(),
    }
}

fn timeline(executable: &Executable, record: &Record) -> Timeline {
    let own_names = Vec::from_iter(executable.compute_sets.iter().map(own_exchange_name));
    let describe = |activity| match activity {
        Activity::Compute(index) => {
            let set = &executable.compute_sets[index as usize];
            (if set.rearranges { "rearrange" } else { "compute" }, &*set.name)
        }
        Activity::Exchange(index) => ("exchange", &*executable.exchanges[index as usize].name),
        Activity::OwnExchange(index) => ("exchange", &*own_names[index as usize]),
        Activity::Transfer(index) => ("host", &*executable.streams[index as usize].name),
        Activity::Print(index) => ("host", &*executable.prints[index as usize].title),
        _ => ("sync", "barrier"),
    };
    let mut known: FxHashMap<(&str, &str), u32> = FxHashMap::default();
    let events = record.events.iter().map(|event| {
        let next = known.len() as u32;
        (
            *known.entry(describe(event.activity)).or_insert(next),
            event.start,
            event.cycles,
            event.shape,
        )
    });
    let events = events.collect();
    let activities: BTreeMap<_, _> = known
        .into_iter()
        .map(|((kind, name), index)| (index, (kind.into(), name.into())))
        .collect();
    let shapes = record.shapes.iter().map(|spans| {
        spans.iter().map(|span| (span.tile, span.tiles, span.start, span.cycles)).collect()
    });
    Timeline {
        activities: activities.into_values().collect(),
        events,
        programs: record
            .events
            .iter()
            .map(|e| programs::position(executable, e.activity))
            .collect(),
        syncs: record.events.iter().map(|event| event.sync).collect(),
        shapes: shapes.collect(),
        omitted_events: record.omitted_events,
        banded_events: record.banded_events,
    }
}
