//! `tremula inspect`

use anyhow::{Result, anyhow};
use std::collections::BTreeMap;
use tremula_image::{Direction, Executable, Image, LaunchKind, TileMemory};
use tremula_isa::memory_map::{BASE, SIZE};
use tremula_object::{Binding, Codelets, FieldData, Place, Section, VertexType};

pub fn codelets(Codelets { vertices, object }: &Codelets) -> String {
    let bytes = |wanted: fn(&Section) -> bool| -> u64 {
        object
            .sections
            .iter()
            .filter(|section| section.is_loaded() && wanted(section))
            .map(|s| u64::from(s.size()))
            .sum()
    };
    let mut text = format!(
        "target {}: {} bytes of code, {} of data\n",
        object.arch,
        bytes(Section::is_code),
        bytes(|s| !s.is_code())
    );
    text += &format!("\nvertices: {}\n", vertices.len());
    text.extend(vertices.iter().map(vertex));
    text += "\nsymbols:\n";
    let mut symbols: Vec<_> =
        object.symbols.iter().filter(|symbol| symbol.binding != Binding::Local).collect();
    symbols.sort_by_key(|symbol| (symbol.place == Place::Undefined, &symbol.name));
    for symbol in symbols {
        let kind = match symbol.place {
            Place::Undefined => "undefined",
            Place::Absolute => "number",
            Place::Section(index) if object.sections[index as usize].is_code() => "code",
            Place::Section(_) => "data",
        };
        text += &format!("  {kind:<9} {:>7}  {}\n", symbol.size, symbol.name);
    }
    text
}

fn vertex(vertex: &VertexType) -> String {
    let VertexType { name, entry, size, alignment, .. } = vertex;
    let base = match vertex.kind {
        LaunchKind::Worker => "Vertex",
        LaunchKind::AllWorkers => "MultiVertex",
        LaunchKind::Supervisor => "SupervisorVertex",
    };
    let language = if vertex.external { ", in assembly" } else { "" };
    let mut text = format!(
        "  {name}: {base}{language}, {size} bytes aligned to {alignment}, entered at {entry}\n"
    );
    text.extend(
        vertex
            .fields
            .iter()
            .map(|field| format!("    {:>4}  {}: {}\n", field.offset, field.name, field.ty)),
    );
    for constraint in &vertex.constraints {
        let unit = if constraint.by_region { "region" } else { "elem" };
        let side =
            |data: &FieldData| format!("{}{}", "*".repeat(data.depth.min(8) as usize), data.field);
        let right = constraint.right.as_ref().map_or("stack".into(), side);
        text += &format!("          {unit}({}) != {unit}({right})\n", side(&constraint.left));
    }
    text
}

pub fn image_of(executable: &Executable, tile: u32) -> Result<Option<&Image>> {
    let missing =
        || anyhow!("there is no tile {tile}: the executable has {}", executable.tiles.len());
    let memory = executable.tiles.get(tile as usize).ok_or_else(missing)?;
    Ok(memory.image.map(|index| &executable.images[index as usize]))
}

/// The bytes of code, of globals and stacks, and of variables. Variables may share memory.
fn usage(executable: &Executable, memory: &TileMemory) -> [u32; 3] {
    let image = memory.image.map(|index| &executable.images[index as usize]);
    let mut ranges: Vec<_> = memory
        .placements
        .iter()
        .map(|place| (place.address, place.address + place.bytes))
        .collect();
    ranges.sort_unstable();
    let cover = |(total, reached): (u32, u32), (start, end): (u32, u32)| {
        (total + end.saturating_sub(start.max(reached)), reached.max(end))
    };
    let (code, globals) =
        image.map_or((0, 0), |image| (image.code.len() as u32, image.end - image.data_address));
    [code, globals, ranges.into_iter().fold((0, 0), cover).0]
}

pub fn executable(executable: &Executable) -> String {
    let Executable { geometry, programs, compute_sets, exchanges, .. } = executable;
    let mut text = format!(
        "{} x {:?} ({}), {} tiles each\n",
        geometry.ipus,
        geometry.chip,
        geometry.chip.arch(),
        geometry.tiles_per_ipu
    );
    text += &format!(
        "{} programs, {} compute sets, {} exchanges\n",
        programs.len(),
        compute_sets.len(),
        exchanges.len()
    );

    text += "\ninputs and outputs:\n";
    let way =
        |direction: Direction| if direction == Direction::ToDevice { "input" } else { "output" };
    for stream in executable.streams.iter().filter(|stream| stream.replica == 0) {
        text += &format!(
            "  {:<6} stream {:?}: {} x {}\n",
            way(stream.direction),
            stream.name,
            stream.elements,
            stream.element
        );
    }
    for tensor in &executable.host_tensors {
        let elements = tensor.regions.iter().map(|region| u64::from(region.bytes)).sum::<u64>()
            / u64::from(tensor.element.size());
        text += &format!(
            "  {:<6} tensor {:?}: {elements} x {}\n",
            way(tensor.direction),
            tensor.name,
            tensor.element
        );
    }

    text += "\nvertices:\n";
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for launch in compute_sets.iter().flat_map(|set| &set.tiles).flat_map(|work| &work.launches) {
        *counts.entry(&executable.vertex_types[launch.vertex_type as usize]).or_default() += 1;
    }
    text.extend(counts.iter().map(|(name, count)| format!("  {count:>8}  {name}\n")));

    text += &format!(
        "\nbytes on each tile, of {SIZE}:\n{:>15}{:>10}{:>20}{:>11}\n",
        "tiles", "code", "globals and stacks", "variables"
    );
    let usages: Vec<_> =
        executable.tiles.iter().map(|memory| usage(executable, memory)).enumerate().collect();
    for alike in usages.chunk_by(|a, b| a.1 == b.1) {
        let ((first, [code, globals, variables]), last) = (alike[0], alike[alike.len() - 1].0);
        let tiles = if first == last { first.to_string() } else { format!("{first}-{last}") };
        text += &format!("{tiles:>15}{code:>10}{globals:>20}{variables:>11}\n");
    }
    text
}

pub fn tile(executable: &Executable, tile: u32) -> Result<String> {
    let mut rows = Vec::new();
    if let Some(image) = image_of(executable, tile)? {
        let kind = |address: u32| {
            if (BASE..image.code_end()).contains(&address) { "code" } else { "global" }
        };
        rows.extend(image.symbols.iter().map(|symbol| {
            (symbol.address, symbol.size, kind(symbol.address), symbol.name.clone())
        }));
        rows.push((image.supervisor_base, 0, "stack top", "supervisor".into()));
        rows.extend(
            (0..)
                .zip(image.worker_bases)
                .map(|(worker, base): (u32, _)| (base, 0, "stack top", format!("worker {worker}"))),
        );
    }
    for place in &executable.tiles[tile as usize].placements {
        rows.push((
            place.address,
            place.bytes,
            "variable",
            executable.variable_names[place.name as usize].clone(),
        ));
    }
    rows.sort();
    let rows = rows.iter().map(|(address, bytes, kind, name)| {
        format!("{address:#09x} {bytes:>8}  {kind:<9}  {name}\n")
    });
    Ok(format!("tile {tile}\n{:<9} {:>8}\n{}", "address", "bytes", rows.collect::<String>()))
}
