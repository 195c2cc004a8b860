//! Sends, the settings of the receiver, and barriers. They only log to the [`Port`].

use super::{Cpu, Operands, Outcome};
use crate::{Burst, Event, Exception, Origin, Port, Setting, Stop, Unmodelled, Wait};
use tremula_isa::csr::*;
use tremula_isa::memory_map::{self, BASE, END, INTERLEAVED_BASE, element};
use tremula_isa::{Instruction, MAX_OPERANDS, Op};

const ADDRESS_BITS: u32 = Port::ADDRESS_BITS;
const MUX_BITS: u32 = 0x1fff;
const MOST_PROMISES: u32 = 1 << 19;

#[inline(always)]
fn present_word(cpu: &Cpu) -> u32 {
    // The loaded code is one copy for all tiles, and so nearer than this tile's memory.
    let loaded = cpu.code.word(cpu.thread.pc).filter(|_| cpu.shared.patches.is_empty());
    loaded.or_else(|| cpu.memory.word(cpu.thread.pc)).unwrap_or_default()
}

/// The operands of the present instruction, which is an `op`.
#[inline(always)]
fn operands(cpu: &Cpu, op: Op) -> [u32; MAX_OPERANDS] {
    Instruction::decode_as(&op.forms()[0], present_word(cpu)).map_or([0; _], |one| one.values)
}

/// The same for a timed instruction, which may not issue while a worker runs.
#[inline(always)]
fn fields(cpu: &Cpu, op: Op) -> Result<[u32; MAX_OPERANDS], Exception> {
    match cpu.shared.active {
        0 => Ok(operands(cpu, op)),
        _ => Err(Exception::WorkerActive),
    }
}

/// The present instruction, as it has an effect so many cycles after its first.
#[inline(always)]
fn origin(cpu: &Cpu, later: u32) -> Origin {
    let (pc, cycle) = (cpu.thread.pc, cpu.thread.clock + u64::from(later));
    Origin { cycle, pc, word: present_word(cpu), launch: cpu.launch as u32 }
}

/// `selector` chooses the multiplexer, the pair's, the pointer or the format.
fn setting(port: &Port, selector: u32, value: u32) -> Result<Setting, Exception> {
    let (setting, listens) = match selector {
        0 | 1 if value & MUX_BITS > Port::NOBODY => return Err(Exception::InvalidMux(value)),
        0 => (Setting::Mux(value & MUX_BITS), value & MUX_BITS < Port::HOST.start),
        1 => (Setting::PairMux(value & MUX_BITS), value & MUX_BITS < Port::HOST.start),
        2 => (Setting::Pointer(value << 2), false),
        _ if value > 2 => return Err(Exception::InvalidFormat(value)),
        _ => (Setting::Format(value), value != 0),
    };
    match listens && port.promises > 0 {
        true => Err(Exception::NotModelled(Unmodelled::ListeningInSans)),
        false => Ok(setting),
    }
}

pub fn delay(cpu: &mut Cpu, _: &Operands) -> Outcome {
    cpu.thread.clock += u64::from(fields(cpu, Op::Delay)?[0]);
    Ok(())
}

#[inline(always)]
pub fn delay_and_set(cpu: &mut Cpu, _: &Operands, op: Op) -> Outcome {
    let ([count, selector, value, ..], first) =
        (fields(cpu, op)?, if op == Op::Delayxpic { 0 } else { 2 });
    let (setting, origin) =
        (setting(&cpu.shared.port, first + selector, value)?, origin(cpu, count));
    cpu.shared.port.set(origin, setting);
    cpu.thread.clock = origin.cycle;
    Ok(())
}

pub fn send(cpu: &mut Cpu, _: &Operands) -> Outcome {
    let [count, item, control, ..] = fields(cpu, Op::Send)?;
    transmit(cpu, count, Some(item * Burst::item_bytes(control)), control, &[])
}

pub fn send_on(cpu: &mut Cpu, _: &Operands) -> Outcome {
    let [count, delta, control, ..] = fields(cpu, Op::Sendoff)?;
    let skipped = delta.wrapping_mul(Burst::item_bytes(control));
    let pointer =
        (delta != 0).then(|| cpu.shared.port.registers.outgoing_pointer.wrapping_add(skipped));
    transmit(cpu, count, pointer, control, &[])
}

pub fn send_and_set(cpu: &mut Cpu, _: &Operands) -> Outcome {
    let [count, selector, value, ..] = fields(cpu, Op::Sendpic)?;
    let port = &cpu.shared.port;
    transmit(cpu, count, None, port.registers.control, &[setting(port, selector, value)?])
}

pub fn send_and_set_both(cpu: &mut Cpu, _: &Operands) -> Outcome {
    let ([count, item, control, is_format, ..], pc) = (fields(cpu, Op::Sendpicp)?, cpu.thread.pc);
    let payload = cpu.memory.word(pc + 4).unwrap_or_default();
    if !pc.is_multiple_of(8) {
        return Err(Exception::MisalignedPayload.into());
    } else if is_format != payload >> 31 {
        return Err(Exception::MixedSettings.into());
    }
    let port = &cpu.shared.port;
    let mux = setting(port, payload >> 31, payload >> 18)?;
    let other = setting(port, 2 + is_format, payload & 0x3_ffff)?;
    transmit(cpu, count, Some(item * Burst::item_bytes(control)), control, &[mux, other])
}

/// Sends `count + 1` items from `pointer`, or on from the last, and makes `settings` in the first cycle.
fn transmit(
    cpu: &mut Cpu,
    count: u32,
    pointer: Option<u32>,
    control: u32,
    settings: &[Setting],
) -> Outcome {
    let (origin, port, size) = (origin(cpu, 0), &mut cpu.shared.port, Burst::item_bytes(control));
    let (start, bytes) = (pointer.unwrap_or(port.registers.outgoing_pointer), (count + 1) * size);
    let address = port.registers.outgoing_base.wrapping_add(start) & ADDRESS_BITS;
    let is_sent = control & !Burst::WIDE != 0;
    if is_sent {
        check_source(address, bytes, size, origin.pc)?;
    }
    settings.iter().for_each(|setting| port.set(origin, *setting));
    if is_sent {
        let (continues, to_host) = (pointer.is_none(), Port::HOST.contains(&port.registers.mux));
        let burst = Burst { address, items: count + 1, control, continues, to_host };
        port.engage(origin, origin.cycle);
        port.events.push((origin, Event::Send(burst)));
    }
    (port.registers.outgoing_pointer, port.registers.control) =
        (start.wrapping_add(bytes) & ADDRESS_BITS, control);
    cpu.thread.clock += u64::from(count);
    Ok(())
}

fn check_source(address: u32, bytes: u32, size: u32, pc: u32) -> Result<(), Exception> {
    if !(BASE..END).contains(&address) {
        return Err(Exception::Unmapped(address));
    } else if bytes > END - address {
        return Err(Exception::Unmapped(END));
    } else if !address.is_multiple_of(size) {
        return Err(Exception::Misaligned(address, size as u8));
    }
    let fetched = element(pc)..=element(pc + memory_map::SUPERVISOR_FETCH_AHEAD);
    let first_fetched = BASE + fetched.start() * memory_map::ELEMENT_SIZE;
    let first = address.max(first_fetched);
    match first < (address + bytes).min(INTERLEAVED_BASE) && fetched.contains(&element(first)) {
        true => Err(Exception::FetchConflict(first)),
        false => Ok(()),
    }
}

pub fn promise(cpu: &mut Cpu, _: &Operands) -> Outcome {
    let (origin, port) = (origin(cpu, 0), &mut cpu.shared.port);
    let barriers = Instruction::decode_as(&Op::Sans.forms()[0], origin.word)
        .map_or(0, |sans| sans.values[0])
        + 1;
    if port.listens() {
        return Err(Exception::NotModelled(Unmodelled::ListeningInSans).into());
    } else if port.promises + barriers > MOST_PROMISES {
        return Err(port.ask_for_promises().unwrap_or(Exception::TooManyPromises.into()));
    }
    (port.promises, port.knows_promises, port.is_used) = (port.promises + barriers, false, true);
    port.events.push((origin, Event::Promise(barriers)));
    Ok(())
}

pub fn sync(cpu: &mut Cpu, _: &Operands) -> Outcome {
    let (zone, port) = (present_word(cpu) % 16, &cpu.shared.port);
    Err(match zone {
        0 if port.words_due > 0 || port.is_used => Stop::Sync(Wait::Host),
        1 if port.promises > 0 => Stop::Sync(Wait::Promises),
        0..=2 => Stop::SyncLocal,
        8..=11 => Exception::InvalidZone(zone).into(),
        4.. if port.registers.mux < Port::HOST.start => {
            Exception::ExternalSyncWhileListening.into()
        }
        // The master of a zone meets the others in the same barrier.
        _ => Stop::Sync(Wait::Barrier(zone % 8)),
    })
}

impl Port {
    /// The pause in which the machine counts the open promises, unless it just has.
    fn ask_for_promises(&mut self) -> Option<Stop> {
        let is_known = std::mem::take(&mut self.knows_promises) || self.promises == 0;
        (!is_known).then_some(Stop::Pause(Wait::Count))
    }
}

/// Reads an exchange CSR.
pub fn read(cpu: &mut Cpu, index: u32) -> Result<u32, Stop> {
    let port = &mut cpu.shared.port;
    Ok(match index {
        INCOMING_MUX => port.registers.mux,
        INCOMING_MUXPAIR => port.registers.pair_mux,
        INCOMING_DELTA => port.registers.incoming_pointer,
        INCOMING_FORMAT => port.registers.format,
        INCOMING_BASE => port.registers.incoming_base,
        INCOMING_DCOUNT => port.words_due,
        OUTGOING_BASE => port.registers.outgoing_base,
        OUTGOING_DELTA => port.registers.outgoing_pointer,
        EXCHANGE_CTL => port.registers.control << 1,
        ANS_DCOUNT if cpu.shared.active == 0 => {
            port.ask_for_promises().map_or(Ok(port.promises), Err)?
        }
        _ => return Err(Exception::NotModelled(Unmodelled::Csr(index as u16)).into()),
    })
}

/// Writes one, with effect from the instruction's last cycle.
pub fn write(cpu: &mut Cpu, index: u32, value: u32) -> Outcome {
    let origin = origin(cpu, u32::from(crate::timing::EXCHANGE_PUT) - 1);
    let port = &mut cpu.shared.port;
    match index {
        INCOMING_MUX => port.set(origin, setting(port, 0, value)?),
        INCOMING_MUXPAIR => port.set(origin, setting(port, 1, value)?),
        INCOMING_DELTA => port.set(origin, Setting::Pointer(value & ADDRESS_BITS)),
        INCOMING_FORMAT => port.set(origin, setting(port, 3, value & 3)?),
        INCOMING_BASE => port.set(origin, Setting::Base(value & ADDRESS_BITS)),
        INCOMING_DCOUNT => port.words_due = value,
        OUTGOING_BASE => port.registers.outgoing_base = value & ADDRESS_BITS,
        OUTGOING_DELTA => port.registers.outgoing_pointer = value & ADDRESS_BITS,
        EXCHANGE_CTL => port.registers.control = value >> 1 & 7,
        _ => return Err(Exception::NotModelled(Unmodelled::Csr(index as u16)).into()),
    }
    Ok(())
}
