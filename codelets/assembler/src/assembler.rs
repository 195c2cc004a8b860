//! The state of an assembly, and the object that it ends as.

use crate::cursor::Cursor;
use crate::debug_line::LineTable;
use crate::expr::{Expr, Term};
use crate::instruction::{Parsed, Repeat};
use crate::operand::Register;
use crate::source::Error;
use crate::symbols::{Definition, SymbolId, Symbols, Value};
use rustc_hash::FxHashMap;
use tremula_isa::Context;
use tremula_object::{
    Arch, Binding, Object, Place, Relocation, RelocationKind, Section, Symbol, SymbolKind,
};

/// All sections together. A tile holds 624 KiB, so this leaves room for much unused code.
const MAX_BYTES: u64 = 64 << 20;

/// What directives can switch.
pub struct Checks {
    pub context: bool,
    pub bundles: bool,
    pub repeats: bool,
    pub operands: bool,
    pub optimise: bool,
}

/// What is filled in once every symbol is known.
pub enum Pending {
    Data { expr: Expr, size: usize },
    Instruction(Parsed),
    Relocation { expr: Expr, kind: RelocationKind },
    Size { expr: Expr, symbol: SymbolId },
    Repeat(Repeat),
}

pub struct Fixup {
    pub at: Cursor,
    pub section: u32,
    pub offset: u32,
    pub pending: Pending,
}

pub struct Assembler {
    pub arch: Arch,
    pub context: Context,
    pub checks: Checks,
    pub symbols: Symbols,
    pub register_aliases: FxHashMap<String, Register>,
    pub sections: Vec<Section>,
    /// By name, group and `unique` number.
    pub section_indices: FxHashMap<(String, Option<String>, Option<i64>), u32>,
    /// The sections that take no room in the file.
    pub zeroed: Vec<bool>,
    pub current: u32,
    pub previous: u32,
    pub section_stack: Vec<u32>,
    /// The opening brace and the instructions so far.
    pub bundle: Option<(Cursor, Vec<Parsed>)>,
    pub lines: LineTable,
    fixups: Vec<Fixup>,
    total_bytes: u64,
}

impl Assembler {
    pub fn new(arch: Arch) -> Assembler {
        let mut assembler = Assembler {
            arch,
            context: Context::Worker,
            checks: Checks {
                context: true,
                bundles: true,
                repeats: true,
                operands: true,
                optimise: false,
            },
            symbols: Symbols::default(),
            register_aliases: FxHashMap::default(),
            sections: Vec::new(),
            section_indices: FxHashMap::default(),
            zeroed: Vec::new(),
            current: 0,
            previous: 0,
            section_stack: Vec::new(),
            bundle: None,
            lines: LineTable::default(),
            fixups: Vec::new(),
            total_bytes: 0,
        };
        assembler.enter_plain_section(".text");
        assembler
    }

    pub fn statement(&mut self, mut cursor: Cursor) -> Result<(), Error> {
        let at = cursor.clone();
        let word = cursor.word();
        if word.is_empty() && cursor.eat("{") {
            self.open_bundle(at)
        } else if word.is_empty() && cursor.eat("}") {
            self.close_bundle(&at)
        } else if !word.is_empty() && cursor.eat("=") {
            self.equate(&word, &mut cursor)
        } else if word.starts_with('.') {
            self.directive(&word, &at, &mut cursor)?;
            cursor.expect_end()
        } else {
            self.instruction(&word, at, &mut cursor)
        }
    }

    pub fn section(&mut self) -> &mut Section {
        &mut self.sections[self.current as usize]
    }

    pub fn offset(&self) -> u32 {
        self.sections[self.current as usize].size()
    }

    fn location(&self) -> Definition {
        Definition::Label { section: self.current, offset: self.offset() }
    }

    /// A symbol for `.`.
    pub fn here(&mut self) -> SymbolId {
        self.symbols.unnamed(".L.", self.location())
    }

    pub fn label(&mut self, name: &str, at: &Cursor) -> Result<(), Error> {
        self.symbols.define_label(name, self.location()).map_err(|message| at.error(message))
    }

    /// Appends `bytes`, `count` times.
    pub fn emit(&mut self, bytes: &[u8], count: u64, at: &Cursor) -> Result<(), Error> {
        let length = count.saturating_mul(bytes.len() as u64);
        self.total_bytes = self.total_bytes.saturating_add(length);
        if self.total_bytes > MAX_BYTES {
            return Err(at.error(format!("the sections grow past {} MiB", MAX_BYTES >> 20)));
        }
        if self.bundle.is_some() {
            return Err(at.error("a bundle holds only instructions"));
        }
        if !self.zeroed[self.current as usize] {
            self.section().data.extend(bytes.iter().cycle().take(length as usize));
        } else if bytes.iter().all(|byte| *byte == 0) {
            self.section().zeros += length as u32;
        } else {
            return Err(at.error("this section holds only zeros"));
        }
        Ok(())
    }

    /// Leaves `size` bytes to be filled in at the end.
    pub fn defer(&mut self, pending: Pending, size: u64, at: &Cursor) -> Result<(), Error> {
        self.fixups.push(Fixup {
            at: at.clone(),
            section: self.current,
            offset: self.offset(),
            pending,
        });
        // Not zeros, which a section without content would take.
        self.emit(&vec![0xff; size as usize], 1, at)
    }

    pub fn defer_at(&mut self, pending: Pending, section: u32, offset: u32, at: &Cursor) {
        self.fixups.push(Fixup { at: at.clone(), section, offset, pending });
    }

    pub fn finish(mut self) -> Result<Object, Error> {
        if let Some((at, _)) = &self.bundle {
            return Err(at.error("this bundle is not closed"));
        }
        let mut relocations = Vec::new();
        let (repeats, fixups): (Vec<_>, Vec<_>) = std::mem::take(&mut self.fixups)
            .into_iter()
            .partition(|fixup| matches!(fixup.pending, Pending::Repeat(_)));
        for fixup in fixups.iter().chain(&repeats) {
            if let Some((kind, value)) = self.fill(fixup)? {
                let undefined = |id: &SymbolId| self.symbols.place(*id).is_none();
                if value
                    .symbol
                    .filter(undefined)
                    .is_some_and(|id| self.symbols.entries[id.0].is_temporary())
                {
                    return Err(fixup.at.error(self.symbols.why_not_constant(&value)));
                }
                relocations.push((fixup.section, fixup.offset, kind, value));
            }
        }
        Ok(self.into_object(relocations))
    }

    /// Writes what is known, and returns the relocation for what is not.
    fn fill(&mut self, fixup: &Fixup) -> Result<Option<(RelocationKind, Value)>, Error> {
        let evaluate =
            |expr: &Expr| self.symbols.evaluate(expr).map_err(|message| fixup.at.error(message));
        let (bytes, relocation) = match &fixup.pending {
            Pending::Data { expr, size } => self.data_bytes(evaluate(expr)?, *size, &fixup.at)?,
            Pending::Instruction(parsed) => {
                let (word, relocation) = parsed.encode(&self.symbols)?;
                (word.to_le_bytes().to_vec(), relocation)
            }
            Pending::Relocation { expr, kind } => {
                let value = Some(evaluate(expr)?).filter(|value| value.symbol.is_some());
                return Ok(Some((
                    *kind,
                    value.ok_or_else(|| fixup.at.error("expected a symbol"))?,
                )));
            }
            // As in Graphcore's assembler, the size of what is not here is never looked at.
            Pending::Size { symbol, .. } if self.symbols.place(*symbol).is_none() => {
                return Ok(None);
            }
            Pending::Size { expr, symbol } => {
                let value = evaluate(expr)?;
                let unknown = || fixup.at.error(self.symbols.why_not_constant(&value));
                self.symbols.entries[symbol.0].size = value.constant().ok_or_else(unknown)? as u32;
                return Ok(None);
            }
            Pending::Repeat(repeat) => {
                return repeat
                    .check(&mut self.sections[fixup.section as usize], fixup)
                    .map(|()| None);
            }
        };
        let data = &mut self.sections[fixup.section as usize].data;
        data[fixup.offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        Ok(relocation)
    }

    fn into_object(mut self, relocations: Vec<(u32, u32, RelocationKind, Value)>) -> Object {
        let section_symbol = |index: u32| Symbol {
            name: String::new(),
            binding: Binding::Local,
            kind: SymbolKind::Section,
            place: Place::Section(index),
            value: 0,
            size: 0,
        };
        // The first symbols stand for the sections, in order.
        let mut symbols: Vec<_> = (0..self.sections.len() as u32).map(section_symbol).collect();
        let mut indices = FxHashMap::default();
        let mut used = vec![false; self.symbols.entries.len()];
        relocations
            .iter()
            .filter_map(|relocation| relocation.3.symbol)
            .for_each(|id| used[id.0] = true);
        for (id, used) in used.into_iter().enumerate() {
            if let Some(symbol) = self.exported(SymbolId(id), used) {
                indices.insert(SymbolId(id), symbols.len() as u32);
                symbols.push(symbol);
            }
        }
        for (section, offset, kind, value) in relocations {
            let Some(id) = value.symbol else { continue };
            let (symbol, start) = match self.symbols.place(id) {
                Some(place) if !indices.contains_key(&id) => place,
                _ => (indices[&id], 0),
            };
            let addend = (value.addend as i32).wrapping_add_unsigned(start);
            self.sections[section as usize].relocations.push(Relocation {
                offset,
                kind,
                symbol,
                addend,
            });
        }
        let lines = self.lines.section(&self.sections);
        self.sections.extend(lines);
        Object { arch: self.arch, sections: self.sections, symbols }
    }

    /// The symbol as the object lists it, if it does.
    fn exported(&self, id: SymbolId, used: bool) -> Option<Symbol> {
        let entry = Some(&self.symbols.entries[id.0]).filter(|entry| !entry.is_temporary())?;
        let value = self.symbols.evaluate(&Expr(vec![Term::Symbol(id)])).ok()?;
        let (place, start) = match value.symbol.map(|label| self.symbols.place(label)) {
            None => entry.binding.map(|_| (Place::Absolute, 0))?,
            Some(Some((section, offset))) => (Place::Section(section), offset),
            Some(None) => used.then_some((Place::Undefined, 0))?,
        };
        let implied = if place == Place::Undefined { Binding::Global } else { Binding::Local };
        Some(Symbol {
            name: entry.name.clone(),
            binding: entry.binding.unwrap_or(implied),
            kind: entry.kind,
            place,
            value: start.wrapping_add(value.addend as u32),
            size: entry.size,
        })
    }
}
