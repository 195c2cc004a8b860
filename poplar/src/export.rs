//! A graph as a file for other programs to read.

use std::collections::BTreeSet;

use serde::Serialize;
use tremula::graph::{FieldValue, error};
use tremula::{Result, Workload};

#[derive(Serialize)]
struct Versioned<'w> {
    format: &'static str,
    version: u32,
    workload: &'w Workload,
}

/// The workload as CBOR if `binary`, or else as JSON.
pub fn serialize(workload: &Workload, binary: bool) -> Result<Vec<u8>> {
    let document = Versioned { format: "tremula-workload", version: 1, workload };
    let mut bytes = Vec::new();
    if binary {
        ciborium::into_writer(&document, &mut bytes)
            .map_err(|e| error!(File, "cannot serialise the graph: {e}"))?;
    } else {
        serde_json::to_writer(&mut bytes, &document)
            .map_err(|e| error!(File, "cannot serialise the graph: {e}"))?;
    }
    Ok(bytes)
}

/// Graphviz text that joins variables to the compute sets, or the vertices, that use them.
pub fn dot(workload: &Workload, by_vertex: bool) -> String {
    let mut lines = BTreeSet::new();
    for (index, vertex) in workload.vertices().iter().enumerate() {
        let class = &workload.classes()[vertex.class as usize];
        let (node, label) = match by_vertex {
            true => (format!("vertex{index}"), &class.metadata.name),
            false => (
                format!("set{}", vertex.compute_set.0),
                &workload.compute_sets()[vertex.compute_set.index()].name,
            ),
        };
        lines.insert(format!("  {node} [shape=box, label={label:?}];\n"));
        for (spec, value) in class.fields.iter().zip(&vertex.fields) {
            for row in value.rows() {
                let FieldValue::Tensor(tensor) = row else { continue };
                workload.for_each_variable(tensor, |id| {
                    let variable = format!("variable{}", id.0);
                    lines.insert(format!(
                        "  {variable} [label={:?}];\n",
                        workload.variables()[id.index()].tensor.name()
                    ));
                    lines.insert(if spec.is_written() {
                        format!("  {node} -> {variable};\n")
                    } else {
                        format!("  {variable} -> {node};\n")
                    });
                });
            }
        }
    }
    format!("digraph {{\n{}}}\n", String::from_iter(lines))
}
