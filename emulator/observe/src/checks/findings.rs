//! Decides whether something unusual is a bug, and describes it.

use super::checker::{Checker, Store};
use super::races::History;
use super::shadow::words;
use super::taint::Doubt;
use crate::scene::frame;
use crate::{Fault, FaultKind, Related};
use tremula_image::{FieldAccess, Image};
use tremula_isa::access::STACK_POINTER;
use tremula_isa::memory_map::BASE;
use tremula_tile::{Cpu, Stop};

/// No frame is larger, so a stack pointer further below its stack is no stack pointer.
const LARGEST_FRAME: u32 = 1 << 16;

fn other_store(image: &Image, history: History) -> Related {
    let message =
        format!("worker {} writes there, with no barrier between, at", history.last_writer);
    Related { message, frame: Some(frame(image, history.pc())) }
}

impl Checker<'_> {
    /// Stops the tile with a finding, unless that is suppressed.
    fn report(
        &mut self,
        cpu: &Cpu,
        kind: FaultKind,
        describe: impl FnOnce(&Self) -> Fault,
    ) -> Result<(), Stop> {
        let place = (
            kind,
            if self.routines.hold(cpu.thread.pc) {
                cpu.thread.registers[10]
            } else {
                cpu.thread.pc
            },
        );
        if self.silenced.contains(&place) {
            return Ok(());
        }
        let fault = describe(self);
        if self.suppressions.covers(&fault) {
            self.silenced.insert(place);
            return Ok(());
        }
        self.finding = Some(fault);
        Err(Stop::Halt)
    }

    fn fault_at(&self, cpu: &Cpu, kind: FaultKind, message: String, address: u32) -> Fault {
        let mut fault = Fault::new(kind, message, Some(self.site(cpu)));
        self.scene.locate(&mut fault, cpu.launch, address);
        fault
    }

    pub(super) fn report_overflow(&mut self, cpu: &Cpu, address: u32) -> Result<(), Stop> {
        let (kind, message) =
            (FaultKind::StackOverflow, self.scene.describe_overflow(cpu.thread.id));
        self.report(cpu, kind, |checker| checker.fault_at(cpu, kind, message, address))
    }

    /// `use_is` what the instruction does with doubtful bits.
    pub(super) fn judge_use(&mut self, cpu: &Cpu, doubt: Doubt, use_is: &str) -> Result<(), Stop> {
        match doubt {
            Doubt::Undefined(origin) => self.report(cpu, FaultKind::UninitialisedUse, |checker| {
                let (all, _) =
                    checker.undefined.as_ref().expect("only that check makes such doubts");
                all.fault(
                    checker.scene.atlas,
                    origin,
                    use_is,
                    Some((checker.site(cpu), checker.scene.set)),
                )
            }),
            Doubt::Raced(index) => self.report(cpu, FaultKind::Race, |checker| {
                let (site, address, rival) = checker.reads[index].clone();
                let message = format!("read what another worker writes, and that {use_is}");
                let mut fault = Fault::new(FaultKind::Race, message, Some(site));
                checker.scene.locate(&mut fault, cpu.launch, address);
                fault.related.push(other_store(checker.scene.image(), rival));
                fault
            }),
        }
    }

    pub(super) fn judge_store(&mut self, cpu: &Cpu, store: &Store) -> Result<(), Stop> {
        let addresses = (store.address..).zip(&store.bytes);
        let shadow = self.undefined.as_ref().map(|undefined| &*undefined.1);
        let differs = |&(address, &(value, doubt)): &(u32, &(u8, Option<Doubt>))| {
            let defines =
                doubt.is_none() && shadow.is_some_and(|shadow| shadow.byte(address).is_some());
            defines || cpu.memory.bytes[(address - BASE) as usize] != value
        };
        let changed: Vec<u32> = addresses.filter(differs).map(|byte| byte.0).collect();
        self.judge_bounds(cpu, store, &changed)?;
        self.judge_writers(cpu, store, &changed)?;
        let raced = store
            .bytes
            .iter()
            .find_map(|byte| byte.1.filter(|doubt| matches!(doubt, Doubt::Raced(_))));
        match raced.filter(|_| !self.scene.image().stack(self.context).contains(&store.address)) {
            Some(doubt) => self.judge_use(cpu, doubt, "is stored"),
            None => Ok(()),
        }
    }

    /// A store may reach past a field to rewrite what is there, as a store of part of a word must.
    fn judge_bounds(&mut self, cpu: &Cpu, store: &Store, changed: &[u32]) -> Result<(), Stop> {
        let (bytes, writable) = (store.bytes.len(), &mut self.writable[self.context]);
        let outside: Vec<u32> =
            (store.address..).take(bytes).filter(|at| !writable.covers(*at, 1)).collect();
        let guilty = outside.iter().find(|at| outside.len() == bytes || changed.contains(at));
        let Some(&address) = guilty else { return Ok(()) };
        let (stack, pointer) =
            (self.scene.image().stack(self.context), cpu.thread.registers[STACK_POINTER]);
        if (pointer..stack.start).contains(&address) && stack.start - pointer <= LARGEST_FRAME {
            let is_wanted = self.checks.stack || self.checks.bounds;
            return if is_wanted { self.report_overflow(cpu, address) } else { Ok(()) };
        } else if !self.checks.bounds {
            return Ok(());
        }
        let is_near = address >= self.scene.image().end;
        let field = self.scene.nearest_field(cpu.launch, address).filter(|_| is_near);
        let is_input = field.is_some_and(|field| {
            field.access == Some(FieldAccess::Input) && field.range().contains(&address)
        });
        let kind = if is_input { FaultKind::WriteToInput } else { FaultKind::OutOfBoundsStore };
        self.report(cpu, kind, |checker| {
            let place = field.map_or("outside its fields, stack and globals".into(), |field| {
                let (name, range) = (checker.scene.atlas.field_name(field), field.range());
                match address {
                    _ if is_input => format!("to its Input `{name}`"),
                    _ if address < range.start => format!("before the start of its field `{name}`"),
                    _ if address - range.end < 8 => {
                        format!("just past the end of its field `{name}`")
                    }
                    _ => format!("past the end of its field `{name}`"),
                }
            });
            let plural = if bytes == 1 { "" } else { "s" };
            checker.fault_at(cpu, kind, format!("wrote {bytes} byte{plural} {place}"), address)
        })
    }

    /// Workers that write the same value do no harm.
    fn judge_writers(&mut self, cpu: &Cpu, store: &Store, changed: &[u32]) -> Result<(), Stop> {
        for (word, mask) in words(store.address, store.bytes.len() as u32) {
            let history = self.races.as_ref().map(|races| races.history(word));
            let Some(history) = history.filter(|history| history.has_other_writer(self.context))
            else {
                continue;
            };
            let address = store.address.max(BASE + 4 * word as u32);
            let changes = changed.iter().filter(|at| **at / 4 == address / 4).count() as u32;
            let field = self
                .scene
                .nearest_field(cpu.launch, address)
                .filter(|field| field.range().contains(&address));
            let rewrites = mask == 0xf
                && field.is_some_and(|field| (changes..4).contains(&field.element.size()));
            let (kind, message) = match history.written & mask {
                0 => (
                    FaultKind::LostStore,
                    "wrote part of a word of which another worker writes another part",
                ),
                _ if changes == 0 => continue,
                _ if rewrites => {
                    (FaultKind::LostStore, "rewrote a word of which another worker writes a part")
                }
                _ => (FaultKind::Race, "wrote what another worker writes too"),
            };
            self.report(cpu, kind, |checker| {
                let mut fault = checker.fault_at(cpu, kind, message.into(), address);
                fault.related.push(other_store(checker.scene.image(), history));
                fault
            })?;
        }
        Ok(())
    }
}
