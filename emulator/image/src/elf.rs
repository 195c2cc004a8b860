//! What marks an ELF file as Graphcore's.

use object::{elf, write::elf::FileHeader};
use tremula_isa::Arch;

/// `e_machine`.
pub const MACHINE: u16 = 248;
const OS_ABI_STANDALONE: u8 = 255;

/// The architecture that `e_flags` names. Objects for ipu2 from 2021 have no flags.
pub fn arch_of_flags(flags: u32) -> Option<Arch> {
    Arch::ALL
        .into_iter()
        .find(|arch| flags_of(*arch) == flags)
        .or((flags == 0).then_some(Arch::Ipu2))
}

fn flags_of(arch: Arch) -> u32 {
    match arch {
        Arch::Ipu2 => 0x02,
        Arch::Ipu21 => 0x21,
    }
}

/// The header of a file with code for `arch`.
pub fn file_header(arch: Arch, e_type: elf::FileType, entry: u32) -> FileHeader {
    FileHeader {
        os_abi: elf::OsAbi(OS_ABI_STANDALONE),
        abi_version: 0,
        e_type,
        e_machine: elf::Machine(MACHINE),
        e_entry: entry.into(),
        e_flags: elf::FileFlags(flags_of(arch)),
    }
}
