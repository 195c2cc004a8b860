//! Runs a package of ipu-stack, which brings all its own code: for the exchange and the host too.

mod executable;
mod host;

use super::device::Device;
use super::report::{self, Reported};
use super::{Emulator, translate};
use crate::{Chip, Cycles, ElementType, OptionFlags, Result, engine_options};
use host::Host;
use std::ops::Range;
use std::sync::Arc;
use tremula_graph::{ensure, error};
use tremula_isa::memory_map::BASE;
use tremula_machine::Machine;
use tremula_object::package::{Binding, Call, Package, Slice};

/// Data that a package takes or gives under one name: a tensor, or all the data of a call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PackagePort {
    /// Its name.
    pub name: String,
    /// Bytes, unless it is a tensor of a known type.
    pub element: ElementType,
    /// Where it lies in the data of all calls.
    range: Range<usize>,
}

/// What came of a package.
#[derive(Clone, Debug)]
pub struct PackageRun {
    /// From the load until the last tile had ended.
    pub cycles: Cycles,
    /// What the calls gave, and then the outputs that stayed on the tiles.
    outputs: Vec<u8>,
}

impl PackageRun {
    /// The bytes of one of [`PackagePort::outputs`], in the package's own layout.
    pub fn output(&self, port: &PackagePort) -> &[u8] {
        &self.outputs[port.range.clone()]
    }
}

fn size(batches: &[Vec<Slice>]) -> usize {
    batches.iter().flatten().map(|slice| slice.data.end).max().unwrap_or(0)
}

/// Lays out parts of these sizes one after another.
fn ranges(sizes: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end))
}

impl PackagePort {
    /// All that `package` takes. Its tensors, and its calls, each cover all of that.
    pub fn inputs(package: &Package) -> Vec<PackagePort> {
        PackagePort::all(&package.inputs, &package.calls, |call| &call.inputs)
    }

    /// All that it gives.
    pub fn outputs(package: &Package) -> Vec<PackagePort> {
        PackagePort::all(&package.outputs, &package.calls, |call| &call.outputs)
    }

    fn all(
        bindings: &[Binding],
        calls: &[Call],
        batches: fn(&Call) -> &[Vec<Slice>],
    ) -> Vec<PackagePort> {
        let element = |binding: &Binding| match &*binding.element {
            "f16" => ElementType::Half,
            "f32" => ElementType::Float,
            "u32" => ElementType::UnsignedInt,
            _ => ElementType::UnsignedChar,
        };
        let tensors = bindings
            .iter()
            .map(|one| (&one.name, element(one)))
            .zip(ranges(bindings.iter().map(|one| one.bytes)));
        let sizes = calls.iter().map(|call| size(batches(call)));
        let wholes =
            calls.iter().map(|call| (&call.name, ElementType::UnsignedChar)).zip(ranges(sizes));
        let all = tensors.chain(wholes).filter(|(_, range)| !range.is_empty());
        all.map(|((name, element), range)| PackagePort { name: name.clone(), element, range })
            .collect()
    }
}

/// The data of all calls, from what has been `given` for some ports.
fn input_data(package: &Package, given: &[(&PackagePort, &[u8])]) -> Result<Vec<u8>> {
    let total: usize = package.calls.iter().map(|call| size(&call.inputs)).sum();
    let mut given = given.to_vec();
    given.sort_by_key(|(port, _)| port.range.start);
    let mut data = Vec::new();
    for (PackagePort { name, range, .. }, bytes) in given {
        ensure!(
            bytes.len() == range.len(),
            Stream,
            "the input {name:?} takes {} bytes, and was given {}",
            range.len(),
            bytes.len()
        );
        ensure!(
            range.start >= data.len(),
            Stream,
            "the input {name:?} was given twice, or as part of a call too"
        );
        ensure!(range.end <= total, Stream, "no call of the package carries the input {name:?}");
        if range.start == data.len() {
            data.extend(bytes);
        }
    }
    match PackagePort::inputs(package)
        .iter()
        .find(|port| port.range.contains(&data.len()) && data.len() < total)
    {
        Some(missing) => Err(error!(
            Stream,
            "the package needs the input {:?}, of {} bytes",
            missing.name,
            missing.range.len()
        )),
        None => Ok(data),
    }
}

impl Emulator {
    /// Loads `package` onto a C600, and plays its host until every tile has ended. `inputs` has
    /// bytes for some of [`PackagePort::inputs`], which together cover all.
    pub fn run_package(
        &self,
        package: &Package,
        inputs: &[(&PackagePort, &[u8])],
    ) -> Result<PackageRun> {
        let mut host = Host::new(package, input_data(package, inputs)?);
        let executable = Arc::new(executable::of(package)?);
        let reports = report::begin(&executable, &engine_options(&OptionFlags::new())?)?;
        let machine = Machine::load(executable, &self.options).map_err(translate)?;
        let device = Reported::new(Device::Here(Box::new(machine)), reports);
        let mut watched = device.lock();
        watched.stale = true;
        let cycles = watched.device.run(0, &mut host).map_err(translate)?;
        let Device::Here(machine) = &watched.device else { unreachable!("it was loaded here") };
        let mut outputs = host.finish()?;
        let carried = outputs.len();
        for (binding, range) in
            package.outputs.iter().zip(ranges(package.outputs.iter().map(|one| one.bytes)))
        {
            outputs.resize(outputs.len().max(range.end), 0);
            for (id, address, bytes) in
                binding.pieces.iter().filter(|piece| range.start + piece.2.start >= carried)
            {
                let memory = machine.memory_of(Chip::C600.tile_with_id(*id));
                outputs[range.clone()][bytes.clone()]
                    .copy_from_slice(&memory[(address - BASE) as usize..][..bytes.len()]);
            }
        }
        Ok(PackageRun { cycles, outputs })
    }
}
