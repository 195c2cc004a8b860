//! A region to a host function, with Cranelift.

mod access;
mod auxiliary;
mod control;
mod emitter;
mod float;
mod footprints;
mod group;
mod integer;
mod repeat;
mod watch;

use crate::abi::ADDRESS_BITS;
use crate::region::{Region, Source};
use crate::translation::{Executable, Kept, Translation};
use cranelift_codegen::ir::{AbiParam, Function, Signature, UserFuncName, types::I64};
use cranelift_codegen::isa::{CallConv, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use std::error::Error;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;

static HOST: LazyLock<Result<OwnedTargetIsa, String>> =
    LazyLock::new(|| host().map_err(|error| error.to_string()));

fn host() -> Result<OwnedTargetIsa, Box<dyn Error>> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" })?;
    flags.set("unwind_info", "false")?;
    Ok(cranelift_native::builder()?.finish(settings::Flags::new(flags))?)
}

fn signature(convention: CallConv, parameters: usize, results: usize) -> Signature {
    let words = |count: usize| vec![AbiParam::new(I64); count];
    Signature { params: words(parameters), returns: words(results), call_conv: convention }
}

/// The translation refers by address to `entries` and to the groups of the source.
pub fn compile(
    region: &Region,
    source: &Source,
    entries: &[AtomicU64],
    stepwise: bool,
) -> Result<Translation, Box<dyn Error>> {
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
    let code = Executable::new(compiled.code_buffer())?;
    let entry_points = 0..region.entry_points.len() as u64;
    let entries =
        entry_points.map(|entry_point| code.address(0) | entry_point << ADDRESS_BITS).collect();
    Ok(Translation { entries, _code: code, _kept: kept })
}
