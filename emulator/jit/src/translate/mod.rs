//! A region to host code.

mod access;
mod auxiliary;
mod control;
mod emitter;
mod float;
mod hoist;
mod integer;
mod watch;

pub use auxiliary::calls;

use crate::abi::Entry;
use crate::region::{Region, Source};
use cranelift_codegen::ir::{AbiParam, Function, Signature, UserFuncName, types::I64};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use memmap2::{Mmap, MmapMut};
use std::error::Error;
use std::sync::LazyLock;
use tremula_isa::{Instruction, Op, csr};

static HOST: LazyLock<Result<OwnedTargetIsa, String>> =
    LazyLock::new(|| host().map_err(|error| error.to_string()));

fn host() -> Result<OwnedTargetIsa, Box<dyn Error>> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" })?;
    flags.set("unwind_info", "false")?;
    Ok(cranelift_native::builder()?.finish(settings::Flags::new(flags))?)
}

/// Whether translated code has this main instruction. It has every aux instruction.
pub fn handles(main: &Instruction) -> bool {
    use Op::*;
    let op = main.op();
    if op == Get {
        return main.values[1] == csr::WSR;
    } else if matches!(op, Ld64putcs | Ld128putcs) {
        return true;
    }
    let rare_load = matches!(op, Ld64a32 | Ldb16b16 | Ldd16a32 | Ldd16a64 | Ldd16b16 | Ldd16v2a32);
    let exits = matches!(op, Exitz | Exitnz | Exitneg | Exitpos);
    let special = tremula_isa::Traits::SYSTEM | tremula_isa::Traits::EXCHANGE;
    !(rare_load || exits || op.forms()[0].traits.intersects(special))
}

fn signature(convention: CallConv, parameters: usize, results: usize) -> Signature {
    let words = |count: usize| vec![AbiParam::new(I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv: convention }
}

/// A copy of `code` that the host can run.
pub fn executable(code: &[u8]) -> std::io::Result<Mmap> {
    let mut mapping = MmapMut::map_anon(code.len())?;
    mapping.copy_from_slice(code);
    mapping.make_exec()
}

/// What translated code refers to by address.
type Kept = Vec<Box<dyn Send>>;

/// A function with the signature that [`Entry`] calls.
pub struct Translation {
    pub code: Mmap,
    _kept: Kept,
}

/// The translation also refers by address to `entries` and to the groups of the source.
pub fn compile(
    region: &Region,
    source: &Source,
    entries: &[Entry],
    stepwise: bool,
) -> Result<Translation, String> {
    let attempt = || -> Result<Translation, Box<dyn Error>> {
        let isa = HOST.as_ref().map_err(String::as_str)?;
        let mut function = Function::with_name_signature(
            UserFuncName::default(),
            signature(isa.default_call_conv(), 6, 2),
        );
        let mut scratch = FunctionBuilderContext::new();
        let builder = FunctionBuilder::new(&mut function, &mut scratch);
        let kept = control::Walker::new(builder, region, source, entries, stepwise)
            .emit(isa.frontend_config());

        let mut context = cranelift_codegen::Context::for_function(function);
        let compiled = context
            .compile(&**isa, &mut Default::default())
            .map_err(|error| format!("{:?}", error.inner))?;
        if !compiled.buffer.relocs().is_empty() {
            return Err("this host lacks instructions that translated code needs".into());
        }
        Ok(Translation { code: executable(compiled.code_buffer())?, _kept: kept })
    };
    attempt().map_err(|error| {
        format!("cannot translate: {error}; TREMULA_ENGINE=interpreter needs no translation")
    })
}
