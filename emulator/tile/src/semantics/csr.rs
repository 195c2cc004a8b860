//! Reads and writes of control and status registers.

use super::{Cpu, Operands, Outcome, exchange, random};
use crate::footprints::Resource;
use crate::{Exception, FloatUnit, Shared, Thread, Unmodelled};
use tremula_isa::Context::{Supervisor, Worker};
use tremula_isa::csr::*;
use tremula_isa::{Arch, WORKERS};

pub fn get(cpu: &mut Cpu, o: &Operands) -> Outcome {
    if o.immediate == DBG_DATA {
        cpu.reach(Resource::DebugData, false);
    }
    let value = match is_of_exchange(cpu, o.immediate) {
        true => exchange::read(cpu, o.immediate)?,
        false => read(cpu, o.immediate)?,
    };
    cpu.set_word(o, 0, value);
    Ok(())
}

fn is_of_exchange(cpu: &Cpu, index: u32) -> bool {
    EXCHANGE.contains(&index) && cpu.thread.context() == Supervisor
}

pub fn uget(cpu: &mut Cpu, o: &Operands) -> Outcome {
    cpu.set_word(o, 0, read(cpu, AUX + o.immediate)?);
    Ok(())
}

pub fn put(cpu: &mut Cpu, o: &Operands) -> Outcome {
    match is_of_exchange(cpu, o.immediate) {
        true => exchange::write(cpu, o.immediate, cpu.word(o, 1)),
        false => Ok(write(cpu, o.immediate, cpu.word(o, 1))?),
    }
}

pub fn uput(cpu: &mut Cpu, o: &Operands) -> Outcome {
    Ok(write(cpu, AUX + o.immediate, cpu.word(o, 1))?)
}

fn read(cpu: &Cpu, index: u32) -> Result<u32, Exception> {
    let Cpu { thread, shared, .. } = cpu;
    let has_quarter = shared.arch == Arch::Ipu21;
    Ok(match (thread.context(), index) {
        (_, PC) => thread.pc,
        (_, COUNT_L) => thread.clock as u32,
        (_, COUNT_U) => (thread.clock >> 32) as u32,
        (_, DBG_DATA) => shared.debug_data,
        (_, DBG_BRK_ID) | (Worker, FP_CLR | PRNG_SEED) | (Supervisor, CR) => 0,
        (Worker, WSR) => thread.id,
        (Worker, VERTEX_BASE) => thread.registers[Thread::VERTEX_BASE],
        (Worker, WORKER_BASE) => thread.registers[Thread::WORKER_BASE],
        (Worker, REPEAT_COUNT) => thread.repeat.count,
        (Worker, REPEAT_FIRST) => thread.repeat.first,
        (Worker, REPEAT_END) => thread.repeat.end,
        (Worker, FP_STS) => thread.unit.status,
        (Worker, FP_CTL) => thread.unit.control,
        (Worker, PRNG_0_0..=PRNG_1_1) => {
            let word = index - PRNG_0_0;
            (thread.unit.random[word as usize / 2] >> (32 * (word % 2))) as u32
        }
        (Worker, TAS) => thread.unit.tas,
        (Worker, FP_NFMT) if has_quarter => thread.unit.formats,
        (Worker, FP_SCL) if has_quarter => thread.unit.scale,
        (Supervisor, SSR) => shared.consensus.into(),
        (Supervisor, TILE_ID) => shared.tile_id,
        (Supervisor, FP_ICTL) => shared.initial_control,
        (Supervisor, WORKER0_BASE..=WORKER5_BASE) => {
            shared.worker_bases[(index - WORKER0_BASE) as usize]
        }
        (Supervisor, FP_INFMT) if has_quarter => shared.initial_formats,
        (Supervisor, FP_ISCL) if has_quarter => shared.initial_scale,
        (Supervisor, CCCSLOAD) => shared.weight_address,
        (Supervisor, CTXT_STS) => {
            (0..WORKERS).fold(1, |all, w| all | (shared.active >> w & 1) << (2 * w + 2))
        }
        (Supervisor, 0x73..=0x92) => {
            return Err(Exception::NotModelled(Unmodelled::Csr(index as u16)));
        }
        _ => return Err(Exception::UnknownCsr(index)),
    })
}

/// Writes to what is read-only are dropped.
fn write(cpu: &mut Cpu, index: u32, value: u32) -> Result<(), Exception> {
    let old = read(cpu, index)?;
    let context = cpu.thread.context();
    match (context, index) {
        (_, DBG_DATA) => cpu.reach(Resource::DebugData, true),
        (Supervisor, CR) if value & 4 != 0 => cpu.reach(Resource::Weights, true),
        _ => {}
    }
    let (unit, shared) = (&mut cpu.thread.unit, &mut *cpu.shared);
    match (context, index) {
        (_, DBG_DATA) => shared.debug_data = value,
        (Worker, FP_CLR) => {
            unit.status &= !value;
            if value & FloatUnit::CLEAR_ACCUMULATORS != 0 {
                unit.accumulators = [0; _];
            }
        }
        (Worker, FP_CTL) => unit.control = value & FloatUnit::CONTROL_BITS,
        (Worker, PRNG_0_0..=PRNG_1_1) => {
            let word = index - PRNG_0_0;
            unit.random[word as usize / 2] ^= u64::from(old ^ value) << (32 * (word % 2));
        }
        (Worker, PRNG_SEED) => unit.random = random::seeded(value),
        (Worker, TAS) => unit.tas = value,
        (Worker, FP_NFMT) => unit.formats = old & 1 | value & 2,
        (Worker, FP_SCL) => unit.scale = value & 0x3f,
        (Supervisor, CR) => {
            shared.consensus = (shared.consensus && value & 1 == 0) || value & 2 != 0;
            if value & 4 != 0 {
                shared.weights = [0; _];
            }
        }
        (Supervisor, FP_ICTL) => shared.initial_control = value & FloatUnit::CONTROL_BITS,
        (Supervisor, WORKER0_BASE..=WORKER5_BASE) => {
            let worker = index - WORKER0_BASE;
            if shared.active >> worker & 1 != 0 {
                return Err(Exception::WorkerActive);
            }
            shared.worker_bases[worker as usize] = value & 0xf_ffff;
        }
        (Supervisor, FP_INFMT) => shared.initial_formats = value & 3,
        (Supervisor, FP_ISCL) => shared.initial_scale = value & 0x3f,
        (Supervisor, CCCSLOAD) => shared.weight_address = value & Shared::WEIGHT_ADDRESS_BITS,
        _ => {}
    }
    Ok(())
}
