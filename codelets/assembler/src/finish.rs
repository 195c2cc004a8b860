//! Fills in what waited for later symbols, and makes the object.

use crate::assembler::{Assembler, Fixup, Pending};
use crate::error::Error;
use crate::expr::{Expr, Term};
use crate::symbols::{SymbolId, Value};
use rustc_hash::FxHashMap;
use tremula_object::{Binding, Object, Place, Relocation, RelocationKind, Symbol, SymbolKind};

impl Assembler {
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
