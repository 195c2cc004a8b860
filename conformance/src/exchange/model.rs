//! What a pattern must do, element by element.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Arrangement, Pattern, Phase, View, window};

/// A variable, and a position in it.
type Element = (usize, usize);

/// The value of each element of each variable of each replica.
pub type Memory = Vec<Vec<Vec<u64>>>;

/// A tile receives 8 bytes a cycle at most, and that only by borrowing its neighbour's bus.
const PEAK_BYTES_PER_CYCLE: u64 = 8;
/// Far above a barrier across IPUs, the longest route, and the start of some vertices.
const MOST_PER_PHASE: u64 = 20_000;
/// Far above a message of its own for an element, or a vertex's work on it.
const MOST_PER_ELEMENT: u64 = 400;

/// What the model found, and how far it cut the views of each phase.
pub struct Prediction {
    pub before: Memory,
    pub after: Memory,
    /// For each phase, the lengths of what each copy or vertex reads and writes.
    pub lengths: Vec<Vec<(usize, usize)>>,
    pub cycles: (u64, u64),
}

fn elements(view: &View, lengths: &[usize]) -> Vec<Element> {
    match view {
        View::Variable(number) => {
            let variable = number % lengths.len();
            (0..lengths[variable]).map(|index| (variable, index)).collect()
        }
        &View::Slice(ref inner, start, most) => {
            let all = elements(inner, lengths);
            all[window(all.len(), start, most)].to_vec()
        }
        View::Reverse(inner) => elements(inner, lengths).into_iter().rev().collect(),
        View::SubSample(inner, stride) => {
            elements(inner, lengths).into_iter().step_by(*stride.max(&1)).collect()
        }
        View::Transpose(inner, columns) => {
            let all = elements(inner, lengths);
            let columns = all.len().min(*columns).max(1);
            let down = |column| (0..all.len() / columns).map(move |row| row * columns + column);
            (0..columns).flat_map(down).map(|index| all[index]).collect()
        }
        View::Concat(parts) => parts.iter().flat_map(|part| elements(part, lengths)).collect(),
    }
}

/// The start of `all`, up to the first element that is `taken`. They are taken from then on.
fn claim(all: Vec<Element>, taken: &mut HashSet<Element>) -> Vec<Element> {
    all.into_iter().take_while(|element| taken.insert(*element)).collect()
}

/// The tile of each element of each variable.
pub fn tiles(pattern: &Pattern, arrangement: &Arrangement) -> Vec<Vec<u32>> {
    let each = |runs: &[(u32, usize)], len: usize| {
        let one_by_one = runs
            .iter()
            .flat_map(|&(tile, len)| std::iter::repeat_n(tile % pattern.tiles_per_replica(), len));
        one_by_one.cycle().chain(std::iter::repeat(0)).take(len).collect()
    };
    let chosen = |own: &'_ Vec<_>| {
        if arrangement.mapping.is_empty() { own.clone() } else { arrangement.mapping.clone() }
    };
    pattern
        .variables
        .iter()
        .zip(pattern.lengths())
        .map(|(own, len)| each(&chosen(own), len))
        .collect()
}

pub fn predict(pattern: &Pattern, arrangement: &Arrangement) -> Prediction {
    let (sizes, tiles, replicas) =
        (pattern.lengths(), tiles(pattern, arrangement), pattern.replicas as usize);
    let mask = u64::MAX >> (64 - 8 * pattern.element_size);
    let mut state = 0u64;
    let mut next = || {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        state.rotate_left(32) & mask
    };
    let before: Memory = (0..replicas)
        .map(|_| sizes.iter().map(|&len| (0..len).map(|_| next()).collect()).collect())
        .collect();
    let (mut memory, mut lengths) = (before.clone(), Vec::new());
    let (mut busiest, mut most) = (0, 0);
    for phase in &pattern.phases {
        let old = memory.clone();
        let view = |view: &View| elements(view, &sizes);
        let (from, to, senders) = match phase {
            Phase::Copy(from, to) => (view(from), claim(view(to), &mut HashSet::new()), None),
            Phase::CrossReplica(from, to, senders) => {
                (view(from), claim(view(to), &mut HashSet::new()), Some(senders))
            }
            Phase::Swap(both) => {
                let to = claim(view(both), &mut HashSet::new());
                ([&to[to.len() / 2..], &to[..to.len() / 2]].concat(), to, None)
            }
            Phase::Compute(vertices) => {
                let mut taken = HashSet::new();
                let outputs: Vec<_> =
                    vertices.iter().map(|vertex| claim(view(&vertex.output), &mut taken)).collect();
                let tile = |number: usize| vertices[number].tile % pattern.tiles_per_replica();
                let owners = outputs
                    .iter()
                    .enumerate()
                    .flat_map(|(n, all)| all.iter().map(move |&element| (element, tile(n))));
                let writer: HashMap<Element, u32> = owners.collect();
                let mut cut = Vec::new();
                for (number, (vertex, output)) in vertices.iter().zip(&outputs).enumerate() {
                    let mut input = view(&vertex.input);
                    input.truncate(
                        input
                            .iter()
                            .position(|element| writer.get(element) == Some(&tile(number)))
                            .unwrap_or(usize::MAX),
                    );
                    for (old, new) in old.iter().zip(&mut memory) {
                        let mut values =
                            input.iter().map(|&(variable, index)| old[variable][index]).cycle();
                        for (position, &(variable, index)) in output.iter().enumerate() {
                            let added = position as u64 + u64::from(vertex.salt);
                            new[variable][index] =
                                values.next().unwrap_or(0).wrapping_add(added) & mask;
                        }
                    }
                    most += MOST_PER_ELEMENT * (input.len() + output.len()) as u64;
                    cut.push((input.len(), output.len()));
                }
                most += MOST_PER_PHASE;
                lengths.push(cut);
                continue;
            }
        };
        // The distinct elements that must reach each tile from elsewhere.
        let mut arriving = BTreeMap::<_, BTreeSet<_>>::new();
        for (replica, new) in memory.iter_mut().enumerate() {
            let sender =
                senders.map_or(replica, |senders| pattern.sender(senders, replica as u32) as usize);
            for (&source, &(variable, index)) in from.iter().cycle().zip(&to) {
                new[variable][index] = old[sender][source.0][source.1];
                if (sender, tiles[source.0][source.1]) != (replica, tiles[variable][index]) {
                    arriving.entry((replica, tiles[variable][index])).or_default().insert(source);
                }
            }
        }
        // Neighbouring copies may share an exchange, so only the largest bounds the whole.
        busiest = arriving.values().map(BTreeSet::len).fold(busiest, usize::max);
        most += MOST_PER_PHASE + MOST_PER_ELEMENT * (to.len() * replicas) as u64;
        lengths.push(vec![(from.len(), if from.is_empty() { 0 } else { to.len() })]);
    }
    let least = (busiest * pattern.element_size) as u64 / PEAK_BYTES_PER_CYCLE;
    Prediction { before, after: memory, lengths, cycles: (least, most) }
}
