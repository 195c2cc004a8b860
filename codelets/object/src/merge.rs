//! Partial linking: several objects become one, and undefined symbols stay.

use crate::{Arch, Binding, LinkError, Object, Place, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

impl Object {
    /// Joins `objects`, keeping the first of each COMDAT group and the strongest of each symbol.
    pub fn merge(
        arch: Arch,
        objects: impl IntoIterator<Item = Object>,
    ) -> Result<Object, LinkError> {
        let mut merged = Object { arch, ..Object::default() };
        let mut groups = FxHashSet::default();
        let mut globals: FxHashMap<String, u32> = FxHashMap::default();
        for object in objects {
            if object.arch != arch {
                return Err(LinkError::MixedArchitectures { expected: arch, found: object.arch });
            }
            let first = merged.sections.len();
            let mut new_index = Vec::new();
            for section in object.sections {
                let repeated = section.group.as_ref().is_some_and(|group| groups.contains(group));
                new_index.push((!repeated).then_some(merged.sections.len() as u32));
                merged.sections.extend((!repeated).then_some(section));
            }
            groups.extend(
                merged.sections[first..].iter().filter_map(|section| section.group.clone()),
            );

            let mut symbols = Vec::new();
            for mut symbol in object.symbols {
                if let Place::Section(index) = symbol.place {
                    symbol.place =
                        new_index[index as usize].map_or(Place::Undefined, Place::Section);
                }
                let next = merged.symbols.len() as u32;
                let index = match symbol.binding {
                    Binding::Local => next,
                    _ => *globals.entry(symbol.name.clone()).or_insert(next),
                };
                match merged.symbols.get_mut(index as usize) {
                    Some(known) if outranks(&symbol, known)? => *known = symbol,
                    Some(_) => {}
                    None => merged.symbols.push(symbol),
                }
                symbols.push(index);
            }
            for relocation in merged.sections[first..].iter_mut().flat_map(|s| &mut s.relocations) {
                relocation.symbol = symbols[relocation.symbol as usize];
            }
        }
        Ok(merged)
    }
}

/// Whether `new` replaces `known`, a symbol of the same name.
pub(crate) fn outranks(new: &Symbol, known: &Symbol) -> Result<bool, LinkError> {
    let rank = |symbol: &Symbol| (symbol.place != Place::Undefined, symbol.binding);
    if rank(new) == (true, Binding::Global) && rank(known) == rank(new) {
        return Err(LinkError::Duplicate(new.name.clone()));
    }
    Ok(rank(new) > rank(known))
}
