//! Code that is fetched from memory, because it lies in a tensor or has been patched.
//!
//! Decoded groups are cached under the words that they depend on, so no store need be watched.

use crate::{Bytes, Code, Exception, Group, timing, word_at};
use rustc_hash::FxBuildHasher;
use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::OnceLock;
use tremula_isa::{Arch, Context, Instruction, Op, memory_map};

const ENTRIES: usize = 2048;

/// All that a group depends on: its architecture, its context, its alignment and the words around it.
type Key = (Arch, Context, bool, [u32; timing::WINDOW_WORDS]);

thread_local! {
    static CACHE: RefCell<Vec<Option<(Key, Group)>>> = const { RefCell::new(Vec::new()) };
}

/// The group at `pc` in `memory`, which belongs to a tile that loaded `code`.
#[inline]
pub fn group(memory: &Bytes, pc: u32, code: &Code, context: Context) -> Result<Group, Exception> {
    match is_plain(pc, code, context) {
        true => cached(memory, pc, code, context),
        false => decode(memory, pc, code, context),
    }
}

/// Whether the words around `pc` are all that its group depends on.
#[inline(always)]
fn is_plain(pc: u32, code: &Code, context: Context) -> bool {
    memory_map::is_executable(pc)
        && timing::window(pc, context).start >= memory_map::BASE
        && (pc >= code.end() || !code.is_foreign(pc))
}

#[inline(never)]
fn decode(memory: &Bytes, pc: u32, code: &Code, context: Context) -> Result<Group, Exception> {
    Group::decode(|address| word_at(memory, address), pc, code, context)
}

type Template = OnceLock<Result<Group, Exception>>;

/// The same for a supervisor, if it is of a kind that needs no cache.
///
/// Exchange code differs on every tile, and would crowd the cache. But its instructions depend on no
/// neighbour and read their operands from their word, so one group serves for each operation. So
/// does one for the jump that follows a wait in which the pipeline drains.
#[inline]
pub fn common_group(memory: &Bytes, pc: u32, code: &Code) -> Option<&'static Group> {
    use Op::*;
    const EXCHANGE: [Op; 9] =
        [Delayxpic, Delaypic, Delay, Sync, Send, Sendoff, Sendpic, Sendpicp, Sans];
    static OF_OP: [Template; EXCHANGE.len()] = [const { Template::new() }; _];
    static OF_REGISTER: [Template; 16] = [const { Template::new() }; _];
    let word = word_at(memory, pc).filter(|_| is_plain(pc, code, Context::Supervisor))?;
    let is = |op: Op, word: u32| word & op.forms()[0].mask == op.forms()[0].bits;
    let first_operand =
        |op: Op, word: u32| Some(Instruction::decode_as(&op.forms()[0], word)?.values[0]);
    let template = match EXCHANGE.iter().position(|op| is(*op, word)) {
        Some(index) => &OF_OP[index],
        None => {
            let register = first_operand(Br, word)?;
            let count = first_operand(Delay, word_at(memory, pc - 4)?)?;
            let is_solo = word & tremula_isa::BUNDLE_BIT == 0;
            let has_drained = count + 1 >= timing::SUPERVISOR_LATENCY.into();
            (is_solo && has_drained).then(|| &OF_REGISTER[register as usize])?
        }
    };
    template.get_or_init(|| decode(memory, pc, code, Context::Supervisor)).as_ref().ok()
}

#[inline(never)]
fn cached(memory: &Bytes, pc: u32, code: &Code, context: Context) -> Result<Group, Exception> {
    let (window, mut words) = (timing::window(pc, context), [0; timing::WINDOW_WORDS]);
    let bytes = &memory[(window.start - memory_map::BASE) as usize..][..window.len()];
    words
        .iter_mut()
        .zip(bytes.as_chunks().0)
        .for_each(|(place, word)| *place = u32::from_le_bytes(*word));
    let key = (code.arch, context, pc.is_multiple_of(8), words);
    CACHE.with_borrow_mut(|cache| {
        cache.resize(ENTRIES, None);
        match &mut cache[FxBuildHasher.hash_one((key.2, &words)) as usize % ENTRIES] {
            Some((known, group)) if *known == key => Ok(*group),
            place => {
                decode(memory, pc, code, context).inspect(|group| *place = Some((key, *group)))
            }
        }
    })
}
