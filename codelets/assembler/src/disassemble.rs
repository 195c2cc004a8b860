//! An object as text that assembles back to the same bytes and relocations.

use crate::cursor::is_name_char;
use crate::encode::natural_relocation;
use std::collections::{BTreeMap, BTreeSet};
use tremula_isa::{Context, Instruction, Issue, Kind, Traits};
use tremula_object::{
    Binding, Object, Place, Relocation, RelocationKind, Section, Symbol, SymbolKind,
};

/// The text of `object`'s code, data and stack records. Debug information is left out.
pub fn disassemble(object: &Object) -> String {
    let mut printer = Printer::new(object);
    printer.text += &format!("# {}\n.allow_invalid_repeat\n", object.arch);
    for (index, symbol) in object.symbols.iter().enumerate() {
        let name = &printer.names[index];
        match (symbol.place, symbol.binding) {
            (Place::Undefined, Binding::Weak) => printer.text += &format!(".weak {name}\n"),
            (Place::Absolute, Binding::Weak | Binding::Global) => {
                printer.text +=
                    &format!("{}.set {name}, {}\n", binding(symbol, name), symbol.value);
            }
            _ => {}
        }
    }
    for (index, section) in (0..).zip(&object.sections).filter(|(_, section)| is_shown(section)) {
        printer.section(index, section);
    }
    printer.text
}

fn is_shown(section: &Section) -> bool {
    let records = [".stack_sizes", ".func_ptrs_def"];
    section.is_loaded() || records.iter().any(|name| section.name.starts_with(name))
}

fn quoted(text: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.iter().map(escape).collect::<String>())
}

fn spelt(name: &str) -> String {
    let plain = name.chars().all(is_name_char)
        && name.starts_with(|c: char| c.is_alphabetic() || "_.".contains(c));
    if plain { name.into() } else { quoted(name.as_bytes()) }
}

fn binding(symbol: &Symbol, name: &str) -> String {
    match symbol.binding {
        Binding::Local => String::new(),
        Binding::Weak => format!(".weak {name}\n"),
        Binding::Global => format!(".globl {name}\n"),
    }
}

struct Printer<'a> {
    object: &'a Object,
    /// Of each symbol, made unique.
    names: Vec<String>,
    /// What to print before each section and offset, and the label itself.
    labels: BTreeMap<(u32, u32), BTreeSet<(String, String)>>,
    context: Context,
    text: String,
}

impl<'a> Printer<'a> {
    fn new(object: &'a Object) -> Self {
        let is_global = |symbol: &&Symbol| symbol.binding != Binding::Local;
        let mut taken: BTreeSet<&str> =
            object.symbols.iter().filter(is_global).map(|s| &*s.name).collect();
        let unique = |(index, symbol): (usize, &'a Symbol)| match is_global(&symbol)
            || taken.insert(&symbol.name)
        {
            true => spelt(&symbol.name),
            false => spelt(&format!("{}.{index}", symbol.name)),
        };
        let names = object.symbols.iter().enumerate().map(unique).collect();
        let mut printer = Printer {
            object,
            names,
            labels: BTreeMap::new(),
            context: Context::Worker,
            text: String::new(),
        };
        for (symbol, name) in object.symbols.iter().zip(&printer.names) {
            if let (Place::Section(section), false) = (symbol.place, symbol.name.is_empty()) {
                let mut heading = binding(symbol, name);
                if let SymbolKind::Function | SymbolKind::Data = symbol.kind {
                    let kind = if symbol.kind == SymbolKind::Data { "object" } else { "function" };
                    heading += &format!(".type {name}, @{kind}\n.size {name}, {}\n", symbol.size);
                }
                printer
                    .labels
                    .entry((section, symbol.value))
                    .or_default()
                    .insert((heading, name.clone()));
            }
        }
        for relocation in
            object.sections.iter().filter(|s| is_shown(s)).flat_map(|s| &s.relocations)
        {
            if let Some(place) = printer.anonymous_target(relocation) {
                let label = (String::new(), printer.target(relocation));
                printer.labels.entry(place).or_default().insert(label);
            }
        }
        printer
    }

    fn anonymous_target(&self, relocation: &Relocation) -> Option<(u32, u32)> {
        let symbol = &self.object.symbols[relocation.symbol as usize];
        let Place::Section(section) = symbol.place else { return None };
        symbol
            .name
            .is_empty()
            .then_some((section, symbol.value.wrapping_add_signed(relocation.addend)))
    }

    fn target(&self, relocation: &Relocation) -> String {
        let name = &self.names[relocation.symbol as usize];
        match (self.anonymous_target(relocation), relocation.addend) {
            (Some((section, offset)), _) => format!(".L{section}_{offset:x}"),
            (None, 0) => name.clone(),
            (None, addend) => format!("{name}{addend:+}"),
        }
    }

    fn section(&mut self, index: u32, section: &Section) {
        let letters = [(Section::LOADED, "a"), (Section::WRITABLE, "w"), (Section::CODE, "x")];
        let flags: String =
            letters.iter().filter(|l| section.flags & l.0 != 0).map(|l| l.1).collect();
        let kind = if section.zeros > 0 { "nobits" } else { "progbits" };
        let attributes = match &section.group {
            Some(group) => format!("\"{flags}G\", @{kind}, {}, comdat", spelt(group)),
            None => format!("\"{flags}\", @{kind}"),
        };
        let name = spelt(&section.name);
        self.text += &format!(
            "\n.section {name}, {attributes}, unique, {index}\n.align {}\n",
            section.alignment
        );

        let mut relocations: BTreeMap<_, _> =
            (0..).zip(&section.relocations).map(|(i, r)| ((r.offset, i), r)).collect();
        let mut offset = 0;
        while offset < section.size() {
            self.labels_at(index, offset, offset);
            let next_label = self
                .labels
                .range((index, offset)..=(index, u32::MAX))
                .next()
                .map(|(place, _)| place.1);
            let (text, size) = self.issue(section, offset, &mut relocations).unwrap_or_else(|| {
                self.data(
                    section,
                    offset,
                    next_label.unwrap_or(u32::MAX).min(section.size()),
                    &mut relocations,
                )
            });
            self.labels_at(index, offset, offset + size - 1);
            while let Some(left) =
                relocations.first_entry().filter(|entry| entry.key().0 < offset + size)
            {
                let left = left.remove();
                let (distance, target) = (left.offset - offset, self.target(left));
                self.text += &format!("    .reloc .+{distance}, {}, {target}\n", left.kind as u32);
            }
            self.text += &format!("    {text:<59} # {offset:04x}\n");
            offset += size;
        }
        self.labels_at(index, offset, u32::MAX);
    }

    /// Prints the labels up to `last`, standing at `offset`.
    fn labels_at(&mut self, section: u32, offset: u32, last: u32) {
        for ((_, place), labels) in
            self.labels.extract_if((section, offset)..=(section, last), |_, _| true)
        {
            for (heading, name) in labels {
                self.text += &match place - offset {
                    0 => format!("{heading}{name}:\n"),
                    distance => format!("{heading}.set {name}, .{:+}\n", distance as i32),
                };
            }
        }
    }

    fn issue(
        &mut self,
        section: &Section,
        offset: u32,
        relocations: &mut Relocations,
    ) -> Option<(String, u32)> {
        let first =
            section.word(offset).filter(|_| section.is_code() && offset.is_multiple_of(4))?;
        let issue = Issue::decode(first, section.word(offset + 4))?;
        let (text, context) = match issue {
            Issue::Solo(only) | Issue::WithPayload(only, _)
                if only.form.exists_on(self.object.arch) =>
            {
                let context = [self.context, Context::Worker, Context::Supervisor]
                    .into_iter()
                    .find(|c| only.form.runs_in(*c))?;
                (self.instruction(only, offset, relocations), context)
            }
            Issue::Bundle(main, aux)
                if [main, aux].iter().all(|half| {
                    half.form.traits.contains(Traits::WORKER)
                        && half.form.exists_on(self.object.arch)
                }) && !main.form.is_aux()
                    && aux.form.is_aux()
                    && main.writes() & aux.writes() == 0 =>
            {
                let main = self.instruction(main, offset, relocations);
                (
                    format!("{{ {main} ; {} }}", self.instruction(aux, offset + 4, relocations)),
                    Context::Worker,
                )
            }
            _ => return None,
        };
        if std::mem::replace(&mut self.context, context) != context {
            self.text += &format!(".{context}\n");
        }
        Some(match issue {
            Issue::WithPayload(_, payload) => (format!("{text} ; .long {payload:#x}"), 8),
            _ => (text, issue.size()),
        })
    }

    fn instruction(
        &self,
        instruction: Instruction,
        offset: u32,
        relocations: &mut Relocations,
    ) -> String {
        let text = instruction.text_with(|index| {
            let value = instruction.values[index];
            let natural = natural_relocation(instruction.form, index).filter(|_| value == 0);
            natural.and_then(|kind| self.take(relocations, offset, kind)).or_else(|| {
                // The assembler takes a number in words.
                matches!(instruction.form.operands[index].kind, Kind::Target(_))
                    .then(|| format!("{value:#x}/4"))
            })
        });
        match text.as_str() {
            "setzi $m14, 0" => "nop".into(),
            "setzi $a13, 0" => "fnop".into(),
            _ => text,
        }
    }

    fn take(
        &self,
        relocations: &mut Relocations,
        offset: u32,
        kind: RelocationKind,
    ) -> Option<String> {
        let taken = relocations
            .extract_if((offset, 0)..=(offset, u32::MAX), |_, r| r.kind == kind)
            .next()?;
        Some(self.target(taken.1))
    }

    fn data(
        &self,
        section: &Section,
        offset: u32,
        end: u32,
        relocations: &mut Relocations,
    ) -> (String, u32) {
        let Some(bytes) = section.data.get(offset as usize..end as usize) else {
            return (format!(".zero {}", end - offset), end - offset);
        };
        if bytes.starts_with(&[0; 4])
            && let Some(target) = self.take(relocations, offset, RelocationKind::Bits32)
        {
            return (format!(".long {target}"), 4);
        }
        let next = relocations.range((offset + 1, 0)..).next().map_or(u32::MAX, |(key, _)| key.0);
        let most = if section.is_code() { 4 - offset % 4 } else { 12 };
        let size = (end.min(next) - offset).min(most);
        let listed: Vec<_> = bytes[..size as usize].iter().map(u8::to_string).collect();
        (format!(".byte {}", listed.join(", ")), size)
    }
}

/// Those not yet printed, by offset and position in their section.
type Relocations<'a> = BTreeMap<(u32, u32), &'a Relocation>;
