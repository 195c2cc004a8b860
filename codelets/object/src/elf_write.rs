//! [`Object`] to ELF.

use crate::{Binding, Object, Place, Section, Symbol, SymbolKind};
use object::write::elf::{Rel, SectionHeader, Sym, Writer};
use object::{Endianness, elf};
use std::collections::BTreeMap;
use tremula_image::elf::file_header;

impl Object {
    /// A relocatable ELF file, as Graphcore's tools lay it out.
    pub fn write(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_into(&mut bytes).expect("a vector takes any ELF file that fits in memory");
        bytes
    }

    fn write_into(&self, bytes: &mut Vec<u8>) -> object::write::Result<()> {
        let mut groups: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (index, section) in self.sections.iter().enumerate() {
            if let Some(signature) = &section.group {
                groups.entry(signature).or_default().push(index);
            }
        }
        // ELF names a group by a symbol, so each gets a local one.
        let signatures = groups.iter().map(|(name, members)| Symbol {
            name: name.to_string(),
            binding: Binding::Local,
            kind: SymbolKind::Label,
            place: Place::Section(members[0] as u32),
            value: 0,
            size: 0,
        });
        let mut symbols = self.symbols.clone();
        let mut by_name: BTreeMap<String, usize> =
            symbols.iter().enumerate().map(|(index, s)| (s.name.clone(), index)).collect();
        for signature in signatures {
            by_name.entry(signature.name.clone()).or_insert_with(|| {
                symbols.push(signature);
                symbols.len() - 1
            });
        }
        let rela_names: Vec<_> = self.sections.iter().map(|s| format!(".rela{}", s.name)).collect();

        let mut writer = Writer::new(Endianness::Little, false, bytes);
        writer.reserve_file_header();
        writer.reserve_null_section_index();
        let group_name = writer.add_section_name(b".group");
        for _ in &groups {
            writer.reserve_section_index();
        }
        let mut places = Vec::new();
        for (section, rela_name) in self.sections.iter().zip(&rela_names) {
            let name = writer.add_section_name(section.name.as_bytes());
            let index = writer.reserve_section_index();
            let rela = (!section.relocations.is_empty()).then(|| {
                (writer.add_section_name(rela_name.as_bytes()), writer.reserve_section_index())
            });
            places.push((name, index, rela));
        }
        let members = |group: &[usize]| -> Vec<_> {
            let both = |&i: &usize| [Some(places[i].1), places[i].2.map(|rela| rela.1)];
            group.iter().flat_map(both).flatten().collect()
        };
        let section_of = |symbol: &Symbol| match symbol.place {
            Place::Section(index) => Some(places[index as usize].1),
            _ => None,
        };

        let mut order: Vec<usize> = (0..symbols.len()).collect();
        order.sort_by_key(|&index| symbols[index].binding != Binding::Local);
        let locals = symbols.iter().filter(|symbol| symbol.binding == Binding::Local).count();
        writer.reserve_null_symbol_index();
        let mut written = vec![None; symbols.len()];
        for &index in &order {
            let symbol = &symbols[index];
            let name = (!symbol.name.is_empty()).then(|| writer.add_string(symbol.name.as_bytes()));
            written[index] = Some((name, writer.reserve_symbol_index(section_of(symbol))));
        }
        let written: Vec<_> = written.into_iter().flatten().collect();
        let symtab = writer.reserve_symtab_section_index();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();

        let group_offsets: Vec<_> =
            groups.values().map(|group| writer.reserve_comdat(members(group).len())).collect();
        let mut offsets = Vec::new();
        for section in &self.sections {
            let data = writer.reserve(section.data.len() as u64, 4);
            offsets.push((data, writer.reserve_relocations(section.relocations.len(), true)));
        }
        writer.reserve_symtab();
        writer.reserve_symtab_shndx();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&file_header(self.arch, elf::ET_REL, 0))?;
        for group in groups.values() {
            writer.write_comdat_header();
            members(group).into_iter().for_each(|member| writer.write_comdat_entry(member));
        }
        for section in &self.sections {
            writer.write_align(4);
            writer.write(&section.data);
            writer.write_align_relocation();
            for relocation in &section.relocations {
                let rela = Rel {
                    r_offset: relocation.offset.into(),
                    r_sym: written[relocation.symbol as usize].1.0,
                    r_type: elf::RelocationType(relocation.kind as u32),
                    r_addend: relocation.addend.into(),
                };
                writer.write_relocation(true, &rela);
            }
        }
        writer.write_null_symbol();
        for &index in &order {
            let symbol = &symbols[index];
            let name = writer.string_offset(written[index].0);
            writer.write_symbol(&elf_symbol(symbol, name, section_of(symbol).map(|index| index.0)));
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for ((signature, group), offset) in groups.iter().zip(group_offsets) {
            let (symbol, count) = (written[by_name[*signature]].1, members(group).len());
            writer.write_comdat_section_header(group_name, symtab, symbol, offset, count);
        }
        for ((section, (name, index, rela)), offsets) in
            self.sections.iter().zip(&places).zip(offsets)
        {
            let name = writer.section_name_offset(Some(*name));
            writer.write_section_header(&elf_section(section, name, offsets.0));
            if let Some((name, _)) = *rela {
                let count = section.relocations.len();
                writer
                    .write_relocation_section_header(name, *index, symtab, offsets.1, count, true);
            }
        }
        writer.write_symtab_section_header(locals as u32 + 1);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(())
    }
}

fn elf_symbol(symbol: &Symbol, st_name: u32, section: Option<u32>) -> Sym {
    let binding = match symbol.binding {
        Binding::Local => elf::STB_LOCAL,
        Binding::Weak => elf::STB_WEAK,
        Binding::Global => elf::STB_GLOBAL,
    };
    let kind = match symbol.kind {
        SymbolKind::Label => elf::STT_NOTYPE,
        SymbolKind::Function => elf::STT_FUNC,
        SymbolKind::Data => elf::STT_OBJECT,
        SymbolKind::Section => elf::STT_SECTION,
    };
    Sym {
        section,
        st_name,
        st_info: elf::SymbolInfo::new(binding, kind),
        st_other: Default::default(),
        st_shndx: if symbol.place == Place::Absolute { elf::SHN_ABS } else { elf::SHN_UNDEF },
        st_value: symbol.value.into(),
        st_size: symbol.size.into(),
    }
}

fn elf_section(section: &Section, sh_name: u32, sh_offset: u64) -> SectionHeader {
    let grouped = if section.group.is_some() { elf::SHF_GROUP.0 } else { 0 };
    SectionHeader {
        sh_name,
        sh_type: if section.zeros > 0 { elf::SHT_NOBITS } else { elf::SHT_PROGBITS },
        sh_flags: elf::SectionFlags(u64::from(section.flags) | grouped),
        sh_addr: 0,
        sh_offset,
        sh_size: section.size().into(),
        sh_link: 0,
        sh_info: 0,
        sh_addralign: section.alignment.into(),
        sh_entsize: 0,
    }
}
