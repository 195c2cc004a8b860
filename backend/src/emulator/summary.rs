//! The options of `printProfileSummary`.

use crate::{OptionFlags, Result};
use tremula_graph::options::{self, Values::Boolean};
use tremula_profile::Verbosity;

pub fn verbosity(flags: &OptionFlags) -> Result<Verbosity> {
    let known = "colours showExecutionSteps showOptimizations showPerIpuMemoryUsage showVarStorage";
    options::check(flags, &[(Boolean, known)], "the profile summary")?;
    let on = |name: &str| flags.get(name).is_some_and(|value| value == "true");
    let mut verbosity = Verbosity::default();
    (verbosity.variables, verbosity.ipus) = (on("showVarStorage"), on("showPerIpuMemoryUsage"));
    verbosity.steps = on("showExecutionSteps");
    Ok(verbosity)
}
