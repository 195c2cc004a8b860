//! `.file` and `.loc`, and the DWARF line table that they make.

use crate::assembler::Assembler;
use crate::cursor::Cursor;
use crate::error::Error;
use gimli::write::{self, Address, EndianVec, LineProgram, LineString, RelocationTarget};
use std::collections::BTreeMap;
use tremula_object::{Relocation, RelocationKind, Section};

struct Row {
    offset: u32,
    file: u64,
    line: u64,
    column: u64,
}

#[derive(Default)]
pub struct LineTable {
    files: BTreeMap<u64, Vec<u8>>,
    rows_by_section: BTreeMap<u32, Vec<Row>>,
}

impl Assembler {
    /// `.file ["name" | number ["folder"] "name"]`
    pub fn source_file(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        if cursor.rest().starts_with('"') {
            return cursor.string().map(drop);
        }
        let number = self.count(cursor)?;
        let mut path = std::path::PathBuf::from(cursor.text()?);
        path.extend(cursor.text().ok());
        let path = path.into_os_string().into_encoded_bytes();
        if path.is_empty() {
            return Err(cursor.error("this is not the name of a file"));
        }
        self.lines.files.insert(number, path);
        cursor.take_while(|_| true);
        Ok(())
    }

    /// `.loc file line [column] [flags]`, for the code from so many bytes `ahead`.
    pub fn source_line(&mut self, cursor: &mut Cursor, ahead: u32) -> Result<(), Error> {
        let at = cursor.clone();
        let mut number = || cursor.word().parse::<u32>().ok().map(u64::from);
        let (file, line, column) = (number(), number(), number().unwrap_or(0));
        let file = file.filter(|file| self.lines.files.contains_key(file));
        let (file, line) =
            file.zip(line).ok_or_else(|| at.error("expected a `.file` number and a line"))?;
        let row = Row { offset: self.offset() + ahead, file, line, column };
        let rows = self.lines.rows_by_section.entry(self.current).or_default();
        rows.pop_if(|last| last.offset > row.offset);
        rows.push(row);
        cursor.take_while(|_| true);
        Ok(())
    }
}

struct Output {
    bytes: EndianVec<gimli::LittleEndian>,
    relocations: Vec<Relocation>,
}

impl write::RelocateWriter for Output {
    type Writer = EndianVec<gimli::LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: write::Relocation) {
        if let RelocationTarget::Symbol(symbol) = relocation.target {
            let (offset, symbol) = (relocation.offset as u32, symbol as u32);
            self.relocations.push(Relocation {
                offset,
                kind: RelocationKind::Bits32,
                symbol,
                addend: 0,
            });
        }
    }
}

impl LineTable {
    /// `.debug_line`, for an object whose first symbols stand for `sections`.
    pub fn section(&self, sections: &[Section]) -> Option<Section> {
        self.rows_by_section.first_key_value()?;
        let encoding =
            gimli::Encoding { format: gimli::Format::Dwarf32, version: 4, address_size: 4 };
        let dot = || LineString::String(b".".to_vec());
        let mut program =
            LineProgram::new(encoding, gimli::LineEncoding::default(), dot(), None, dot(), None);
        let folder = program.default_directory();
        let mut add =
            |path: &[u8]| program.add_file(LineString::String(path.to_vec()), folder, None);
        let files: BTreeMap<_, _> =
            self.files.iter().map(|(number, path)| (*number, add(path))).collect();
        for (&section, rows) in &self.rows_by_section {
            program.begin_sequence(Some(Address::Symbol { symbol: section as usize, addend: 0 }));
            for Row { offset, file, line, column } in rows {
                let row = program.row();
                (row.address_offset, row.file, row.line, row.column) =
                    ((*offset).into(), files[file], *line, *column);
                program.generate_row();
            }
            program.end_sequence(sections[section as usize].size().into());
        }
        let mut output = write::DebugLine(Output {
            bytes: EndianVec::new(gimli::LittleEndian),
            relocations: Vec::new(),
        });
        program
            .write(&mut output, encoding, &mut Default::default(), &mut Default::default())
            .expect("version 4 needs no string table");
        let Output { bytes, relocations } = output.0;
        Some(Section {
            name: ".debug_line".into(),
            alignment: 1,
            data: bytes.into_vec(),
            relocations,
            ..Section::default()
        })
    }
}
