//! Shares each compute set's counted cycles among vertices, lines and instructions, in the
//! proportions that its samples show.

use crate::graph::ranked;
use crate::{Amount, Instruction, Line};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tremula_image::{Executable, Image};
use tremula_isa::Issue;
use tremula_isa::memory_map::BASE;
use tremula_machine::Record;
use tremula_machine::observe::demangled;

/// How many lines and how many instructions are kept.
const HOTTEST: usize = 200;
/// No source is longer, so a path that now names something else is not read.
const LARGEST_SOURCE: u64 = 64 << 20;

pub(crate) fn spots(
    executable: &Executable,
    record: &Record,
) -> (Vec<Amount>, Vec<Line>, Vec<Instruction>) {
    let mut vertices = vec![0.0; executable.vertex_types.len()];
    let mut places: BTreeMap<(u32, u32), f64> = BTreeMap::new();
    for set in &record.compute_sets {
        for kin in &set.kin {
            let cycles: u64 = kin.members.iter().map(|&member| set.tile_cycles[member]).sum();
            let scale = cycles as f64 / kin.weights.values().sum::<f64>();
            for (&(vertex, address), weight) in &kin.weights {
                vertices[vertex as usize] += scale * weight;
                *places.entry((kin.image, address)).or_default() += scale * weight;
            }
        }
    }
    // The same function lies at different addresses in different images.
    let mut instructions = BTreeMap::new();
    let mut lines: BTreeMap<(&str, u32), f64> = BTreeMap::new();
    for ((image, address), cycles) in places {
        let image = &executable.images[image as usize];
        let place = image
            .function_at(address)
            .map_or(("", address), |symbol| (&symbol.name, address - symbol.address));
        instructions.entry((place, image.source_at(address))).or_insert((0.0, image, address)).0 +=
            cycles;
        if let Some(line) = image.source_at(address) {
            *lines.entry(line).or_default() += cycles;
        }
    }
    let instructions = hottest(
        instructions
            .into_iter()
            .map(|(key, (cycles, image, address))| ((key, image, address), cycles)),
    );
    let instructions =
        instructions.map(|((((_, offset), source), image, address), cycles)| Instruction {
            function: image.function_at(address).map(demangled).unwrap_or_default(),
            offset,
            text: assembly(image, address),
            source: source.map(|(file, line)| (file.into(), line)),
            cycles,
        });
    let mut sources = BTreeMap::new();
    let lines = hottest(lines.into_iter()).map(|((file, line), cycles)| {
        let text =
            sources.entry(file).or_insert_with(|| source(file)).lines().nth(line as usize - 1);
        Line { file: file.into(), line, text: text.unwrap_or("").trim().into(), cycles }
    });
    let vertices =
        executable.vertex_types.iter().zip(vertices.iter().map(|cycles| cycles.round() as u64));
    (ranked(vertices), lines.collect(), instructions.collect())
}

fn hottest<T>(items: impl Iterator<Item = (T, f64)>) -> impl Iterator<Item = (T, u64)> {
    let mut items: Vec<_> = items.map(|(item, cycles)| (item, cycles.round() as u64)).collect();
    items.sort_by_key(|(_, cycles)| Reverse(*cycles));
    items.into_iter().take(HOTTEST)
}

fn assembly(image: &Image, address: u32) -> String {
    let word = |address: u32| {
        Some(u32::from_le_bytes(
            *image.code.get(address.checked_sub(BASE)? as usize..)?.first_chunk()?,
        ))
    };
    let issue = word(address).and_then(|first| Issue::decode(first, word(address + 4)));
    issue.map_or("(code that the program wrote)".into(), |issue| issue.to_string())
}

fn source(file: &str) -> String {
    let plain =
        std::fs::metadata(file).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SOURCE);
    let bytes = plain.then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()
}
