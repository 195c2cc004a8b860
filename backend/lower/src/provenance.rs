//! Says which compilers made the code, since the cycles of C++ codelets depend on that.

use std::collections::BTreeSet;

use tremula_graph::Workload;

/// Ours makes the runtime and every source. Another leaves its name in an archive's `.comment`.
pub fn compilers(workload: &Workload) -> Vec<String> {
    let sections = workload.codelets().iter().flat_map(|unit| &unit.code.object.sections);
    let comments = sections.filter(|section| section.name == ".comment");
    let names = comments.flat_map(|section| section.data.split(|byte| *byte == 0));
    let foreign: BTreeSet<String> = names
        .map(String::from_utf8_lossy)
        .filter_map(|name| {
            name.split(" (").next().filter(|name| !name.is_empty()).map(str::to_owned)
        })
        .map(|name| format!("{name}, through another popc"))
        .collect();
    let ours = format!("Tremula's popc {} ({})", env!("CARGO_PKG_VERSION"), tremula_driver::BUILD);
    [ours].into_iter().chain(foreign).collect()
}
