//! Loaded code, decoded once for all the tiles that share it.

use crate::cpu::Operands;
use crate::semantics::{self, Semantics};
use crate::{Exception, Thread, Unmodelled, timing};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tremula_image::Image;
use tremula_isa::lanes::Shape;
use tremula_isa::memory_map::{self, BASE};
use tremula_isa::{Arch, Context, Instruction, Issue, Op, Traits, csr};

/// The runtime's routine through which tiles print and abort.
const HOST_CALL: &str = "__host_call";

/// An instruction, ready to execute.
#[derive(Clone, Copy)]
pub struct Action {
    pub(crate) run: Semantics,
    pub(crate) operands: Operands,
}

impl From<&Instruction> for Action {
    fn from(instruction: &Instruction) -> Action {
        Action { run: semantics::of(instruction.op()), operands: instruction.into() }
    }
}

/// An instruction or a bundle that a context may issue.
#[derive(Clone, Copy)]
pub struct Group {
    pub(crate) first: Action,
    pub(crate) aux: Option<Action>,
    /// The `$a` registers that the main half of a bundle writes.
    pub(crate) loaded: u8,
    pub(crate) repeatable: bool,
    /// Whether it is a call or a jump to a register.
    pub(crate) always_yields: bool,
    /// Whether its main instruction reaches a CSR or another context.
    pub is_system: bool,
    /// Whether it is a step of the matrix unit.
    pub is_matrix: bool,
    /// Whether the fabric must have caught up with the tile before it issues.
    pub(crate) awaits_fabric: bool,
    /// Its length in bytes.
    pub size: u8,
    /// What it costs, unless it was jumped to. A timed instruction adds its count.
    pub cycles: u8,
    /// What it costs beyond that if it was.
    pub landing: i8,
}

impl Group {
    /// The group at `pc` in the memory that `fetch` reads.
    pub(crate) fn decode(
        fetch: impl Fn(u32) -> Option<u32>,
        pc: u32,
        code: &Code,
        context: Context,
    ) -> Result<Group, Exception> {
        let issue = legal_issue(&fetch, pc, code, context)?;
        let (first, aux) = match &issue {
            Issue::Solo(only) | Issue::WithPayload(only, _) => (only, None),
            Issue::Bundle(main, aux) => (main, Some(aux)),
        };
        let (cycles, landing) = match context {
            Context::Worker => timing::of_worker(first, aux, pc),
            Context::Supervisor => timing::of_supervisor(|at| Instruction::decode(fetch(at)?), pc),
        };
        Ok(Group {
            first: first.into(),
            aux: aux.map(Action::from),
            loaded: (first.writes() >> Thread::AUX) as u8,
            repeatable: aux
                .is_some_and(|aux| aux.form.is_repeatable() && first.form.is_repeatable()),
            always_yields: matches!(first.op(), Op::Br | Op::Call),
            is_system: first.form.traits.intersects(Traits::SYSTEM | Traits::EXCHANGE),
            is_matrix: Shape::of(aux.unwrap_or(first).op()).is_some(),
            awaits_fabric: context == Context::Supervisor && awaits_fabric(first),
            size: issue.size() as u8,
            cycles,
            landing,
        })
    }
}

/// Branches wait too, so that code is never fetched before it has arrived.
fn awaits_fabric(instruction: &Instruction) -> bool {
    match instruction.op() {
        Op::Sync | Op::Sans | Op::Run | Op::Runall | Op::Trap => true,
        Op::Get => {
            matches!(
                instruction.values[1],
                csr::INCOMING_DELTA | csr::INCOMING_DCOUNT | csr::ANS_DCOUNT
            )
        }
        _ => instruction.form.traits.intersects(Traits::LOAD | Traits::STORE | Traits::CONTROL),
    }
}

/// Whether the meaning of its immediate is one of the choices in `docs/fidelity.md`.
fn is_guessed(instruction: &Instruction, context: Context) -> bool {
    let (op, values) = (instruction.op(), instruction.values);
    match op {
        Op::F16v2gina | Op::F32v2gina => values[2] > 1,
        Op::Get => context == Context::Supervisor && matches!(values[1], csr::SSR | csr::CTXT_STS),
        _ => Shape::of(op).is_some(),
    }
}

fn legal_issue(
    fetch: impl Fn(u32) -> Option<u32>,
    pc: u32,
    code: &Code,
    context: Context,
) -> Result<Issue, Exception> {
    let word =
        fetch(pc).filter(|_| memory_map::is_executable(pc)).ok_or(Exception::InvalidTarget(pc))?;
    let issue = Issue::decode(word, fetch(pc + 4)).ok_or(Exception::Undecodable(word))?;
    let check = |instruction: &Instruction| {
        let overlaps =
            |seen: u32, set: u32| (seen & set & Thread::WRITABLE == 0).then_some(seen | set);
        if !instruction.form.exists_on(code.arch) {
            Err(Exception::Undecodable(instruction.encode().unwrap_or(word)))
        } else if !instruction.form.runs_in(context) {
            Err(Exception::WrongContext)
        } else if code.is_foreign(pc) && is_guessed(instruction, context) {
            Err(Exception::NotModelled(Unmodelled::Immediate(instruction.op())))
        } else {
            instruction.written_sets().try_fold(0, overlaps).ok_or(Exception::SameDestination)
        }
    };
    match &issue {
        Issue::Solo(only) | Issue::WithPayload(only, _) => _ = check(only)?,
        Issue::Bundle(main, aux) => {
            let both_write = check(main)? & check(aux)? & Thread::WRITABLE;
            if main.form.is_aux() || !aux.form.is_aux() || both_write != 0 {
                return Err(Exception::InvalidBundle);
            }
        }
    }
    Ok(issue)
}

type Decoded = Box<[OnceLock<Result<Group, Exception>>]>;

/// The code of an image.
pub struct Code {
    /// No other has the same.
    pub(crate) id: u64,
    /// The instruction set.
    pub arch: Arch,
    words: Vec<u32>,
    /// For workers and for the supervisor, each filled as it is first needed.
    groups: [OnceLock<Decoded>; 2],
    pub(crate) host_call: Option<u32>,
    data_floor: u32,
    starts_workers: OnceLock<bool>,
    /// Ascending.
    foreign: Vec<Range<u32>>,
}

impl Code {
    /// The code of `image`, for tiles of `arch`.
    pub fn new(image: &Image, arch: Arch) -> Code {
        let words = image.words();
        let data_floor = memory_map::first_data_address(BASE + 4 * words.len() as u32);
        let host_call = image.address_of(HOST_CALL);
        let (groups, starts_workers) = Default::default();
        static MADE: AtomicU64 = AtomicU64::new(0);
        Code {
            id: MADE.fetch_add(1, Relaxed),
            arch,
            words,
            groups,
            host_call,
            data_floor,
            starts_workers,
            foreign: image.foreign_code.clone(),
        }
    }

    pub(crate) fn is_foreign(&self, pc: u32) -> bool {
        let next = self.foreign.partition_point(|range| range.end <= pc);
        self.foreign.get(next).is_some_and(|range| range.contains(&pc))
    }

    /// Whether it has a `run` or a `runall`.
    pub(crate) fn starts_workers(&self) -> bool {
        *self.starts_workers.get_or_init(|| {
            let mut instructions = self.words.iter().filter_map(|word| Instruction::decode(*word));
            instructions.any(|one| matches!(one.op(), Op::Run | Op::Runall))
        })
    }

    /// The address after the last instruction.
    #[inline(always)]
    pub fn end(&self) -> u32 {
        BASE + 4 * self.words.len() as u32
    }

    /// From here on, an access cannot conflict with a fetch of this code.
    #[inline(always)]
    pub fn data_floor(&self) -> u32 {
        self.data_floor
    }

    /// The position of the word at `pc` among those of this code, if it is one of them.
    #[inline(always)]
    pub fn index(&self, pc: u32) -> Option<usize> {
        Some(pc.wrapping_sub(BASE).rotate_right(2) as usize)
            .filter(|index| *index < self.words.len())
    }

    /// The word at `pc`, if it is of this code.
    pub fn word(&self, pc: u32) -> Option<u32> {
        self.index(pc).map(|index| self.words[index])
    }

    /// The group at `pc`, or what issuing it raises. `None` if `pc` is outside this code.
    #[inline(always)]
    pub fn group(&self, pc: u32, context: Context) -> Option<&Result<Group, Exception>> {
        let groups = self.groups[context as usize]
            .get_or_init(|| self.words.iter().map(|_| OnceLock::new()).collect());
        let decode = || Group::decode(|at| self.word(at), pc, self, context);
        Some(groups[self.index(pc)?].get_or_init(decode))
    }

    /// The instructions at `pc`, if `context` may issue them.
    pub fn issue(&self, pc: u32, context: Context) -> Option<Issue> {
        legal_issue(|at| self.word(at), pc, self, context).ok()
    }
}
