//! Poplar's engine and runtime options.
//!
//! Only the stack sizes, `autoReport`, `debug.runtimeVerify` and `target.saveArchive` change what the
//! emulator does. The others steer Graphcore's compiler, driver or profiler, and are checked and accepted.

use tremula_graph::error;
use tremula_graph::options::Values::{self, Boolean, Integer, OneOf, Real, Text};

use crate::{OptionFlags, Result};

const KNOWN: &[(Values, &str)] = &[
    (
        Boolean,
        "autoReport.all autoReport.outputArchive autoReport.outputDebugInfo autoReport.outputExecutionProfile \
         autoReport.outputGraphProfile autoReport.outputLoweredVars autoReport.outputSerializedGraph \
         autoReport.streamAtEachRun debug.allowOutOfMemory debug.executionProfile \
         debug.floatPointOpException debug.instrument debug.instrumentCompute \
         debug.instrumentControlFlow debug.instrumentExternalExchange debug.logStackSizeAnalysis \
         debug.nanOverflowMode debug.outputAllSymbols debug.retainDebugInformation debug.runtimeVerify debug.trace \
         debug.verify exchange.enablePrefetch opt.enableInlining opt.enableMultiAccessCopies opt.enableSkipSyncs \
         opt.enableSwSyncs opt.limitVertexStateToLower256K prng.enableStochasticRounding \
         profiler.includeCycleEstimates profiler.includeFlopEstimates profiler.perExecutionStreamCopyCycles profiler.useUnstableFormat \
         streamCallbacks.numaAware target.extendedMemory target.gatewayWriteCombining \
         target.syncReplicasIndependently target.useBufferedCompletions",
    ),
    (
        Integer,
        "autoReport.executionProfileProgramRunCount debug.branchRecordTile debug.supervisorStackSizeInBytes debug.workerStackSizeInBytes \
         opt.maxCompilationThreads opt.maxComputeSetsPerLoweredCopy opt.maxLinkerThreads prng.seed target.maxStreamCallbackThreadsPerNumaNode \
         target.supervisorStackSizeInBytes target.syncPollPeriodUs target.workerStackSizeInBytes",
    ),
    (Real, "target.hostSyncTimeout"),
    (
        Text,
        "autoReport.directory debug.dumpDirectory debug.loweredProgsFile debug.loweredVarDumpFile debug.profilingTile \
         debug.traceFile opt.useAutoloader exchange.multicastPolicy profiler.format profiler.programs.filter profiler.replicaToProfile \
         streamCallbacks.maxLookahead streamCallbacks.numWorkerThreads target.saveArchive \
         target.saveOutputVertexGraph target.syncMethod",
    ),
    (OneOf(&["vertex", "tile", "ipu", "device"]), "debug.computeInstrumentationLevel"),
    (OneOf(&["any", "hostRearrangeOnly", "none"]), "exchange.streamBufferOverlap"),
    (OneOf(&["cycles", "memory", "balanced"]), "opt.internalExchangeOptimisationTarget"),
    (OneOf(&["singleThread", "collaborative", "dedicated"]), "streamCallbacks.multiThreadMode"),
    (OneOf(&["true", "false", "portable"]), "target.deterministicWorkers"),
];

/// `given`, overridden by `POPLAR_ENGINE_OPTIONS` and `POPLAR_RUNTIME_OPTIONS`, and checked.
pub fn engine_options(given: &OptionFlags) -> Result<OptionFlags> {
    let mut options = given.clone();
    for variable in ["POPLAR_ENGINE_OPTIONS", "POPLAR_RUNTIME_OPTIONS"] {
        if let Some(json) = std::env::var_os(variable).filter(|json| !json.is_empty()) {
            options.extend(
                options_from_json(&json.to_string_lossy()).map_err(|e| e.within(variable))?,
            );
        }
    }
    tremula_graph::options::check(&options, KNOWN, "the engine")?;
    Ok(options)
}

/// The members of a JSON object, as options.
pub fn options_from_json(json: &str) -> Result<OptionFlags> {
    let members: serde_json::Map<_, _> = serde_json::from_str(json)
        .map_err(|e| error!(Parse, "options are not a JSON object: {e}"))?;
    let text =
        |value: serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    Ok(members.into_iter().map(|(name, value)| (name, text(value))).collect())
}
