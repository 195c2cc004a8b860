//! Source lines, from the DWARF line tables of objects.

use super::{Definition, Linker, SectionId, defined};
use crate::{LinkError, RelocationKind};
use gimli::{DebugLine, DebugLineOffset, DebugLineStr, DebugStr, EndianSlice, LittleEndian};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tremula_image::{SourceLine, SourceLines};

/// Rows by section, with addresses that count from its start.
#[derive(Default)]
pub struct Tables {
    files: Vec<String>,
    rows: FxHashMap<SectionId, Vec<SourceLine>>,
}

/// An address in a table is relocated to the number of its relocation above an offset, so that
/// the table is read once, before any section has its place.
const OFFSET_BITS: u32 = 18;

impl Tables {
    pub fn collect(linker: &Linker) -> Result<Tables, LinkError> {
        let mut tables = Tables::default();
        for (id, section) in linker.sections().filter(|(_, section)| section.name == ".debug_line")
        {
            let malformed =
                |reason: String| LinkError::Malformed { section: section.name.clone(), reason };
            let mut data = section.data.clone();
            let (mut owners, mut strings) = (Vec::new(), &[][..]);
            for relocation in &section.relocations {
                let symbol = linker.symbol(id, relocation.symbol);
                let value = match defined(id.object, symbol) {
                    Some(Definition::In(owner, offset)) if linker.section(owner).is_code() => {
                        owners.push(owner);
                        ((owners.len() as u32) << OFFSET_BITS).wrapping_add(offset)
                    }
                    Some(Definition::In(owner, offset)) => {
                        strings = &linker.section(owner).data;
                        offset
                    }
                    _ => 0,
                };
                let value = value.wrapping_add_signed(relocation.addend);
                let applied = RelocationKind::Bits32.apply(&mut data, relocation.offset, value);
                applied.map_err(|error| malformed(error.to_string()))?;
            }
            tables.read(&data, strings, &owners).map_err(|error| malformed(error.to_string()))?;
        }
        Ok(tables)
    }

    fn read(&mut self, data: &[u8], strings: &[u8], owners: &[SectionId]) -> gimli::Result<()> {
        let dwarf = gimli::Dwarf {
            debug_line: DebugLine::new(data, LittleEndian),
            debug_line_str: DebugLineStr::new(strings, LittleEndian),
            debug_str: DebugStr::new(strings, LittleEndian),
            ..gimli::Dwarf::<EndianSlice<LittleEndian>>::default()
        };
        let mut offset = 0;
        while offset < data.len() {
            let program = dwarf.debug_line.program(DebugLineOffset(offset), 4, None, None)?;
            let header = program.header();
            offset += header.unit_length() + usize::from(header.format().initial_length_size());
            let mut files = FxHashMap::default();
            let mut rows = program.rows();
            while let Some((header, row)) = rows.next_row()? {
                let owner = ((row.address() >> OFFSET_BITS) as usize).checked_sub(1);
                let (Some(owner), Some(entry)) =
                    (owner.and_then(|i| owners.get(i)), row.file(header))
                else {
                    continue;
                };
                let file = *files.entry(row.file_index()).or_insert(self.files.len());
                if file == self.files.len() {
                    let mut path = std::path::PathBuf::new();
                    for part in entry.directory(header).into_iter().chain([entry.path_name()]) {
                        path.push(&*dwarf.attr_line_string(part)?.to_string_lossy());
                    }
                    self.files.push(path.to_string_lossy().into_owned());
                }
                let line =
                    row.line().filter(|_| !row.end_sequence()).map_or(0, |line| line.get() as u32);
                let address = (row.address() % (1 << OFFSET_BITS)) as u32;
                self.rows.entry(*owner).or_default().push(SourceLine {
                    address,
                    file: file as u32,
                    line,
                });
            }
        }
        Ok(())
    }

    /// The table of an image whose sections are at `addresses`.
    pub fn placed(&self, addresses: &BTreeMap<SectionId, u32>) -> SourceLines {
        let mut lines = SourceLines::default();
        let mut used = FxHashMap::default();
        for (id, start) in addresses {
            for row in self.rows.get(id).into_iter().flatten() {
                let file = *used.entry(row.file).or_insert_with(|| {
                    lines.files.push(self.files[row.file as usize].clone());
                    lines.files.len() as u32 - 1
                });
                lines.rows.push(SourceLine { address: start + row.address, file, line: row.line });
            }
        }
        // The end of one function shares its address with the start of the next, which must win.
        lines.rows.sort_by_key(|row| (row.address, row.line != 0));
        lines
    }
}
