//! Calls that need no graph and no engine.

use std::ops::Range;
use std::sync::Arc;

use half::f16;
use tremula::graph::Quarter;
use tremula::ops::mapping::Split;
use tremula::ops::{Ops, Padding, Window};
use tremula::{
    Chip, Compiled, ElementType, Emulator, Geometry, Number, OptionFlags, Result, Tensor, Workload,
};

use super::graph::{GraphHandle, linear};
use crate::boundary::{Arguments, HostBuffer, Reply};
use crate::convert::{Blob, Held, Values};
use crate::library_options;

type Ranges = Vec<Range<usize>>;
type Amounts = Vec<(isize, isize)>;

pub fn serve(name: &str, arguments: &mut Arguments, reply: &mut Reply) -> Result<()> {
    calls! { name, arguments, reply;
        "host.version"() => env!("CARGO_PKG_VERSION");
        "host.default_chip"() => Emulator::chip_from_env()?;
        "host.chip"(chip: Chip) => (chip.tiles(), chip.clock_hz());
        "host.new_graph"(device: Geometry, replicas: u32) => Held(GraphHandle::new(Workload::replicated(device, replicas)?));
        "host.deserialize"(file: HostBuffer) => {
            let backend = crate::backend::from_env()?;
            Held(Arc::<dyn Compiled>::from(file.read(0, file.len.unwrap_or(0), |bytes| backend.deserialize(bytes))??))
        };
        "host.compile_common_codelets"() => tremula::ops::compile_common_codelets()?;

        "host.engine_options"(options: OptionFlags) => tremula::engine_options(&options)?;
        "host.check_options"(owner: &str, options: OptionFlags) => library_options::check(owner, &options)?;
        "host.options_from_json"(json: &str) => tremula::options_from_json(json)?;
        "host.trace"(channel: &str, label: &str, begins: bool) => crate::trace::record(channel, label, begins)?;
        "host.json_string"(text: &str) => serde_json::Value::from(text).to_string();

        "host.to_half"(values: Values) => Blob(values.iter().flat_map(|value| f16::from_f64(real(value)).to_le_bytes()).collect());
        "host.to_double"(values: Values) => Blob(values.iter().flat_map(|value| real(value).to_le_bytes()).collect());
        "host.to_quarter"(quarter: Quarter, values: Values) => Blob(values.iter().map(|value| quarter.encode(real(value))).collect());
        "host.from_quarter"(quarter: Quarter, codes: Values) => {
            Blob(codes.iter().flat_map(|code| quarter.decode(real(code) as u8).to_le_bytes()).collect())
        };

        "host.concat"(parts: Vec<Tensor>, dim: usize) => Tensor::concat(&parts, dim)?;
        "host.broadcast_together"(tensors: Vec<Tensor>) => Ops::broadcast_together(&tensors)?;
        "host.pad_with"(t: &Tensor, amounts: Amounts, value: Tensor) => Padding::Value(value).apply(t, &amounts)?;
        "host.pad"(t: &Tensor, amounts: Amounts, reflect: bool) => if reflect { Padding::Reflect } else { Padding::Edge }.apply(t, &amounts)?;
        "host.window_shape"(shape: Vec<usize>, dims: Vec<usize>, sizes: Vec<usize>, count: usize) => {
            Window { dims: &dims, sizes: &sizes, wraps: false }.shape(&shape, count)?
        };
        "host.linear_mapping"(len: usize, tiles: u32, element: ElementType, sizes: Option<(usize, usize)>, offset: u32, ascending: bool) => {
            linear(element, sizes, offset, ascending).mapping(len, tiles)?
        };
        "host.split"(intervals: Ranges, grain: usize, parts: usize, min_per_part: usize, max_per_part: usize, max_per_interval: usize) => {
            Split { grain, parts, min_per_part, max_per_part, max_per_interval }.apply(&intervals)?
        };
    }
}

fn real(number: Number) -> f64 {
    match number {
        Number::Real(value) => value,
        Number::Integer(value) => value as f64,
        Number::Bits(bits) => bits as f64,
    }
}
