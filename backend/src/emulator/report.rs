//! The text of `printProfileSummary`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tremula_graph::options::{self, Values::Boolean};
use tremula_image::{Executable, TileMemory};
use tremula_machine::{PhaseTotal, Profile};

use crate::{OptionFlags, Result};

/// How many entries a table shows unless an option asks for all.
const SHORT_TABLE: usize = 10;

fn switch(flags: &OptionFlags, name: &str) -> Result<bool> {
    let known = "colours showExecutionSteps showOptimizations showPerIpuMemoryUsage showVarStorage";
    options::check(flags, &[(Boolean, known)], "the profile summary")?;
    Ok(flags.get(name).is_some_and(|value| value == "true"))
}

/// A heading, then rows with the largest amounts first.
fn table(heading: &str, mut rows: Vec<(u64, String)>, complete: bool) -> String {
    rows.sort_by_key(|(amount, _)| Reverse(*amount));
    let shown = if complete { rows.len() } else { rows.len().min(SHORT_TABLE) };
    let lines: String =
        rows[..shown].iter().map(|(amount, what)| format!("    {amount:>14}  {what}\n")).collect();
    match rows.len() - shown {
        _ if rows.is_empty() => String::new(),
        0 => format!("  {heading}:\n{lines}"),
        hidden => format!("  {heading}:\n{lines}    and {hidden} more\n"),
    }
}

/// The bytes of a tile's code, globals and stacks, and those of its data, counting shared ones once.
fn tile_bytes(executable: &Executable, tile: &TileMemory) -> (u64, u64) {
    let image = tile.image.map(|index| &executable.images[index as usize]);
    let code = image.map_or(0, |image| {
        image.code.len() as u64 + u64::from(image.end.saturating_sub(image.data_address))
    });
    let (mut data, mut reached) = (0, 0);
    for placement in &tile.placements {
        let end = u64::from(placement.address) + u64::from(placement.bytes);
        data += end.saturating_sub(reached.max(placement.address.into()));
        reached = end.max(reached);
    }
    (code, data)
}

pub fn program(executable: &Executable, flags: &OptionFlags) -> Result<String> {
    let geometry = executable.geometry;
    let mut vertices: BTreeMap<&str, u64> = BTreeMap::new();
    for launch in
        executable.compute_sets.iter().flat_map(|set| &set.tiles).flat_map(|work| &work.launches)
    {
        *vertices.entry(&executable.vertex_types[launch.vertex_type as usize]).or_default() += 1;
    }
    let mut variables: BTreeMap<&str, u64> = BTreeMap::new();
    for placement in executable.tiles.iter().flat_map(|tile| &tile.placements) {
        *variables.entry(&executable.variable_names[placement.name as usize]).or_default() +=
            u64::from(placement.bytes);
    }
    let usage: Vec<(u64, u64)> =
        executable.tiles.iter().map(|tile| tile_bytes(executable, tile)).collect();
    let (code, data) = usage.iter().fold((0, 0), |sum, tile| (sum.0 + tile.0, sum.1 + tile.1));
    let totals: Vec<u64> = usage.iter().map(|(code, data)| code + data).collect();
    let (fullest, most) =
        totals.iter().enumerate().min_by_key(|(_, bytes)| Reverse(**bytes)).unwrap_or((0, &0));
    let rows = |counts: BTreeMap<&str, u64>| {
        counts.into_iter().map(|(name, amount)| (amount, name.to_owned())).collect()
    };

    let mut text = format!(
        "Target:\n  Emulated {:?}: {} IPUs of {} tiles, {} replicas, {} MHz\n\nGraph:\n  Compute sets: {}\n  Vertices: {}\n",
        geometry.chip,
        geometry.ipus,
        geometry.tiles_per_ipu,
        executable.replicas,
        geometry.chip.clock_hz() / 1_000_000,
        executable.compute_sets.len(),
        vertices.values().sum::<u64>()
    );
    text += &table("Vertices by class", rows(vertices), true);
    text += "  Library operations run Tremula's own codelets, whose cycles and memory are not Graphcore's.\n";
    text += &format!(
        "\nMemory Usage:\n  Total: {} bytes\n  Code, globals and stacks: {code} bytes\n  \
         Variables, vertex state and buffers: {data} bytes\n  Fullest tile: {fullest}, with {most} bytes\n",
        code + data
    );
    if switch(flags, "showPerIpuMemoryUsage")? {
        let ipus = totals.chunks(geometry.tiles_per_ipu as usize).enumerate();
        text += &table(
            "Bytes by IPU",
            ipus.map(|(ipu, tiles)| (tiles.iter().sum(), format!("IPU {ipu}"))).collect(),
            true,
        );
    }
    Ok(text + &table("Bytes by variable", rows(variables), switch(flags, "showVarStorage")?))
}

pub fn execution(
    executable: &Executable,
    profile: &Profile,
    flags: &OptionFlags,
) -> Result<String> {
    let complete = switch(flags, "showExecutionSteps")?;
    let cycles = profile.cycles;
    let microseconds = cycles.total() as f64 * 1e6 / executable.geometry.chip.clock_hz() as f64;
    let mut text = format!(
        "\nExecution:\n  Total cycles: {} ({microseconds:.1} microseconds on the device)\n",
        cycles.total()
    );
    for (name, part) in [
        ("Compute", cycles.compute),
        ("Sync", cycles.sync),
        ("Exchange", cycles.exchange),
        ("Host", cycles.host),
    ] {
        let share = 100.0 * part as f64 / cycles.total().max(1) as f64;
        text += &format!("    {:<9} {part:>14} cycles {share:>5.1}%\n", format!("{name}:"));
    }
    let ran = |(_, total): &(&String, &PhaseTotal)| total.runs > 0;
    let sets =
        executable.compute_sets.iter().map(|set| &set.name).zip(&profile.compute_sets).filter(ran);
    let sets = sets.map(|(name, total)| (total.cycles, format!("{name} ({} runs)", total.runs)));
    let exchanges = executable
        .exchanges
        .iter()
        .map(|exchange| &exchange.name)
        .zip(&profile.exchanges)
        .filter(ran);
    let exchanges = exchanges.map(|(name, total)| {
        (total.cycles, format!("{name} ({} runs, {} bytes)", total.runs, total.bytes))
    });
    Ok(text
        + &table("Cycles by compute set", sets.collect(), complete)
        + &table("Cycles by exchange", exchanges.collect(), complete))
}
