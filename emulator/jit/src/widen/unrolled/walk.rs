//! Follows a stretch, with symbols for its data and addresses.

use crate::region::{READABLE, Source};
use crate::widen::addresses::{Linear, Term};
use crate::widen::graph::{Graph, Mode, Word};
use std::collections::BTreeMap;
use tremula_isa::access::plain;
use tremula_isa::{Instruction, Op, Traits, members, packed};
use tremula_tile::Thread;

/// A longer loop is left to be widened.
const MOST_GROUPS: usize = 4096;
pub const MOST_AREAS: usize = 8;

/// The address of each area.
pub type Bases = [u32; MOST_AREAS];

/// A group, with its addresses counted from the start of its stretch.
pub struct Line {
    offset: i32,
    pub size: u32,
    cycles: u8,
    main: Option<Instruction>,
    aux: Option<Instruction>,
    /// Where it branches, and what it costs to land there.
    target: Option<(i32, i64)>,
}

impl Line {
    /// The group at `pc`, unless it must be left to other means.
    pub fn at(source: &Source, head: u32, pc: u32) -> Option<Line> {
        let unit = source.unit(pc)?;
        let mut target = unit.main.and_then(|main| main.target());
        if let Some(rpt) = unit.main.filter(|main| main.op() == Op::Rpt) {
            target = Some(unit.next() + 8 * source.body(&unit, &rpt)?.len() as u32);
        }
        let line = Line {
            offset: (pc - head) as i32,
            size: unit.group.size.into(),
            cycles: unit.group.cycles,
            main: unit.main,
            aux: unit.aux,
            target: target.map(|target| (target.wrapping_sub(head) as i32, source.landing(target))),
        };
        unit.main.is_none_or(|main| !matches!(main.op(), Op::Br | Op::Call)).then_some(line)
    }

    fn next(&self) -> i32 {
        self.offset + self.size as i32
    }

    pub fn successors(&self) -> impl Iterator<Item = i32> {
        let goes_on = self.main.is_none_or(|main| main.op() != Op::Bri);
        goes_on.then_some(self.next()).into_iter().chain(self.target.map(|target| target.0))
    }

    /// Words that are equal only for lines that do the same.
    pub fn identity(&self) -> [u32; 7] {
        let [main, aux] = [self.main, self.aux].map(|half| match half {
            Some(branch) if branch.target().is_some() => {
                let tested = if branch.op() == Op::Bri { 0 } else { branch.values[0] };
                (branch.op() as u32) << 8 | tested
            }
            _ => half.and_then(|half| half.encode()).unwrap_or(0),
        });
        let (target, landing) = self.target.unwrap_or((i32::MIN, 0));
        [
            self.offset as u32,
            self.size,
            self.cycles.into(),
            main,
            aux,
            target as u32,
            landing as u32,
        ]
    }
}

/// Some bytes from the start of one of the [`Walk::areas`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub area: usize,
    pub offset: i32,
}

/// The accesses whose addresses differ by constants.
#[derive(Clone)]
pub struct Area {
    pub base: Linear,
    /// From the first byte that they reach to the one after the last.
    pub extent: [i32; 2],
    /// The low bits of the base on which their alignment depends, and what those must be.
    pub alignment: (u32, u32),
    pub is_stored_to: bool,
    pub is_interleaved: bool,
}

impl Area {
    /// The addresses of its extent.
    #[inline]
    pub fn bounds(&self, base: u32) -> [i64; 2] {
        self.extent.map(|offset| i64::from(base) + i64::from(offset))
    }
}

/// An access whose data is kept.
#[derive(Clone)]
pub struct Access {
    pub place: Place,
    pub bytes: u32,
    pub is_store: bool,
    /// From the start of the stretch.
    pub cycle: u64,
}

/// What a walk has relied on.
pub struct Guards {
    is_stochastic: bool,
    values: Vec<(usize, u32)>,
    areas: Vec<Area>,
    /// Areas of which one is stored to, and their [`Guards::overlap`].
    overlaps: Vec<([usize; 2], Option<u32>)>,
}

impl Guards {
    pub fn registers(&self) -> u32 {
        self.values.iter().fold(0, |all, (register, _)| all | 1 << register)
    }

    #[inline(always)]
    fn bases(&self, registers: &[u32; 32]) -> Bases {
        let mut bases = [0; _];
        for (base, area) in bases.iter_mut().zip(&self.areas) {
            *base = area.base.value(registers);
        }
        bases
    }

    /// How far apart two areas are if they overlap.
    #[inline(always)]
    fn overlap(&self, [one, other]: [usize; 2], bases: &Bases) -> Option<u32> {
        let (first, second) =
            (self.areas[one].bounds(bases[one]), self.areas[other].bounds(bases[other]));
        (first[0] < second[1] && second[0] < first[1])
            .then(|| bases[one].wrapping_sub(bases[other]))
    }

    /// Where the areas are, if all holds.
    #[inline]
    pub fn check(&self, registers: &[u32; 32], is_stochastic: bool) -> Option<Bases> {
        let is_same = |&(register, value): &(usize, u32)| registers[register % 32] == value;
        (self.is_stochastic == is_stochastic && self.values.iter().all(is_same)).then_some(())?;
        let bases = self.bases(registers);
        self.overlaps
            .iter()
            .all(|(both, known)| self.overlap(*both, &bases) == *known)
            .then_some(bases)
    }
}

pub struct Walk {
    pub graph: Graph,
    /// As they were at the start.
    registers: [u32; 32],
    /// Those whose values it has used.
    pinned: u32,
    /// What the `$m` registers that it has written hold, but for the packed pairs.
    pub written: BTreeMap<usize, Linear>,
    pub packed: BTreeMap<usize, [Linear; 3]>,
    pub areas: Vec<Area>,
    /// Each word that is loaded. [`Word::Loaded`] has an index into these.
    pub loads: Vec<Place>,
    /// By its address in this run, each word that is stored, with its last value.
    pub stores: BTreeMap<u32, (Place, Word)>,
    pub accesses: Vec<Access>,
    /// Accesses of one instruction, which must not meet in a memory element.
    pub together: Vec<[Place; 2]>,
    pub is_aligned: bool,
    pub cycles: u64,
    /// Whether it passes a place at which a context may yield.
    pub may_yield: bool,
    /// The body of the last `rpt` that ran.
    pub repeated: Option<[i32; 2]>,
    /// Where it ends.
    pub offset: i32,
    groups: usize,
}

/// Follows `lines` from `registers` on, for as far as it can.
pub fn follow(lines: &[Line], registers: &[u32; 32], mode: Mode) -> Walk {
    let attempt = |limit: usize| {
        let mut walk = Walk {
            graph: Graph::new(mode),
            registers: *registers,
            pinned: 0,
            written: BTreeMap::new(),
            packed: BTreeMap::new(),
            areas: Vec::new(),
            loads: Vec::new(),
            stores: BTreeMap::new(),
            accesses: Vec::new(),
            together: Vec::new(),
            is_aligned: true,
            cycles: 0,
            may_yield: false,
            repeated: None,
            offset: 0,
            groups: 0,
        };
        let failed = (0..limit).find(|_| walk.advance(lines).is_none());
        (walk, failed)
    };
    // A line that cannot be followed may have had some of its effects, so the walk is made again.
    let (first, failed) = attempt(usize::MAX);
    Walk { pinned: first.pinned, ..attempt(failed.expect("there is a limit on groups")).0 }
}

impl Walk {
    pub fn guards(&self) -> Guards {
        let mut guards = Guards {
            is_stochastic: self.graph.mode.is_stochastic,
            values: members(self.pinned).map(|index| (index, self.registers[index])).collect(),
            areas: self.areas.clone(),
            overlaps: Vec::new(),
        };
        let bases = guards.bases(&self.registers);
        let pairs = (0..self.areas.len()).flat_map(|high| (0..high).map(move |low| [low, high]));
        let overlaps = pairs
            .filter(|both| both.iter().any(|area| self.areas[*area].is_stored_to))
            .map(|both| (both, guards.overlap(both, &bases)));
        guards.overlaps = overlaps.collect();
        guards
    }

    /// Follows the next line, and all of its loop if it is a `rpt`.
    fn advance(&mut self, lines: &[Line]) -> Option<()> {
        let index = lines.binary_search_by_key(&self.offset, |line| line.offset).ok()?;
        let line = &lines[index];
        let Some(((target, landing), main)) = line.target.zip(line.main) else {
            self.offset = line.next();
            return self.issue(line, line.main);
        };
        let tested = if main.op() == Op::Bri { 0 } else { self.value(&main, 0)? as i32 };
        self.issue(line, None)?;
        let is_taken = match main.op() {
            Op::Rpt if tested & 0xffff != 0 => {
                let body = lines[index + 1..].get(..(target - line.next()) as usize / 8)?;
                (self.repeated, self.offset) = (Some([line.next(), target]), target);
                let mut all = (0..tested & 0xffff).flat_map(|_| body);
                return all.try_for_each(|line| self.issue(line, line.main));
            }
            Op::Rpt | Op::Bri => true,
            Op::Brz => tested == 0,
            Op::Brnz => tested != 0,
            Op::Brneg => tested < 0,
            Op::Brpos => tested >= 0,
            Op::Brnzdec => {
                self.set(main.register(0), Linear::of(Term::One, tested.wrapping_sub(1) as u32))?;
                tested != 0
            }
            _ => return None,
        };
        self.offset = if is_taken { target } else { line.next() };
        self.may_yield |= self.offset <= line.offset;
        self.cycles = self.cycles.wrapping_add_signed(if is_taken { landing } else { 0 });
        Some(())
    }

    fn issue(&mut self, line: &Line, main: Option<Instruction>) -> Option<()> {
        self.groups += 1;
        (self.groups <= MOST_GROUPS).then_some(())?;
        main.map_or(Some(()), |main| self.main(&main))?;
        line.aux.map_or(Some(()), |aux| self.graph.arithmetic(&aux))?;
        self.graph.end_bundle();
        self.cycles += u64::from(line.cycles);
        Some(())
    }

    fn is_packed(&self, register: usize) -> bool {
        self.packed.contains_key(&(register & !1))
    }

    fn operand(&self, main: &Instruction, index: usize) -> Option<Linear> {
        let (kind, register) = (main.form.operands[index].kind, main.values[index] as usize);
        match kind.registers() {
            0 => Some(Linear::of(Term::One, main.values[index])),
            _ if kind.is_aux() || self.is_packed(register) => None,
            _ if READABLE >> register & 1 == 0 => Some(Linear::default()),
            _ => self
                .written
                .get(&register)
                .cloned()
                .or(Some(Linear::of(Term::Register(register as u8), 1))),
        }
    }

    /// The value of an operand in this run, which all later runs must then have.
    fn value(&mut self, main: &Instruction, index: usize) -> Option<u32> {
        let operand = self.operand(main, index)?;
        for (term, _) in &operand.terms {
            let Term::Register(register) = term else { return None };
            self.pinned |= 1 << register;
        }
        Some(operand.value(&self.registers))
    }

    fn set(&mut self, register: usize, value: Linear) -> Option<()> {
        (register < Thread::AUX && !self.is_packed(register)).then_some(())?;
        if Thread::keeps(register) {
            self.written.insert(register, value);
        }
        Some(())
    }

    fn main(&mut self, main: &Instruction) -> Option<()> {
        if let Some(accesses) = packed::accesses(main.op()) {
            return self.packed_accesses(main, accesses);
        } else if let Some(plain) = plain(main) {
            let add =
                |sum: Linear, (index, factor)| Some(sum.plus(&self.operand(main, index)?, factor));
            let address = plain.terms().try_fold(Linear::default(), add)?;
            let is_store = main.form.traits.contains(Traits::STORE);
            self.access((main, 0, 0), &address, (plain.bytes, is_store, plain.bytes == 16))?;
            if plain.steps {
                let step = Linear::of(Term::One, self.value(main, plain.moving + 1)?);
                let moved = self.operand(main, plain.moving)?.plus(&step, plain.bytes);
                self.set(main.register(plain.moving), moved)?;
            }
            return Some(());
        }
        let result = match main.op() {
            Op::Setzi => self.operand(main, 1)?,
            Op::Add => self.operand(main, 1)?.plus(&self.operand(main, 2)?, 1),
            Op::Or if self.operand(main, 2)? == Linear::default() => self.operand(main, 1)?,
            Op::Tapack if Thread::keeps(main.register(0)) => {
                let addresses =
                    [self.operand(main, 1)?, self.operand(main, 2)?, self.operand(main, 3)?];
                self.written.retain(|register, _| register & !1 != main.register(0));
                self.packed.insert(main.register(0), addresses);
                return Some(());
            }
            _ => return None,
        };
        self.set(main.register(0), result)
    }

    fn packed_accesses(&mut self, main: &Instruction, accesses: &[packed::Access]) -> Option<()> {
        let index = main.form.operands.len() - 3;
        let (pair, choices) = (main.register(index), main.values[index + 2]);
        let is_whole = !self.written.contains_key(&pair) && !self.written.contains_key(&(pair + 1));
        (is_whole && Thread::keeps(pair)).then_some(())?;
        let at_first = |which: u8| Linear::of(Term::Packed(pair as u8, which), 1);
        let mut addresses =
            self.packed.entry(pair).or_insert_with(|| [0, 1, 2].map(at_first)).clone();
        let mut places = Vec::new();
        for (position, access) in accesses.iter().enumerate() {
            let (address, is_store) =
                (&mut addresses[access.address], access.address == packed::STORE);
            let kind = (access.bytes, is_store, access.interleaved);
            let place = self.access((main, access.operand, access.word), address, kind)?;
            self.together.extend(places.iter().map(|earlier| [*earlier, place]));
            places.push(place);
            let choice = choices >> (2 * position) & 3;
            let strides = if choice == 0 { 0 } else { self.value(main, index + 1)? };
            let moved = (packed::stride(strides, choice) as u32).wrapping_mul(access.bytes);
            address.constant = address.constant.wrapping_add(moved);
        }
        self.packed.insert(pair, addresses);
        Some(())
    }

    /// Loads into or stores an operand of `main`, from one of its words on.
    fn access(
        &mut self,
        (main, operand, word): (&Instruction, usize, usize),
        address: &Linear,
        (bytes, is_store, is_interleaved): (u32, bool, bool),
    ) -> Option<Place> {
        (bytes >= 4 && main.form.operands[operand].kind.is_aux()).then_some(())?;
        let index = self.areas.iter().position(|area| area.base.terms == address.terms);
        (index.is_some() || self.areas.len() < MOST_AREAS).then_some(())?;
        let index = index.unwrap_or_else(|| {
            let (base, extent) = (address.clone(), [0; 2]);
            self.areas.push(Area {
                base,
                extent,
                alignment: (0, 0),
                is_stored_to: false,
                is_interleaved,
            });
            self.areas.len() - 1
        });
        let area = &mut self.areas[index];
        let offset = address.constant.wrapping_sub(area.base.constant) as i32;
        area.extent =
            [area.extent[0].min(offset), area.extent[1].max(offset.checked_add(bytes as i32)?)];
        let (start, low_bits) = (address.value(&self.registers), area.alignment.0 | (bytes - 1));
        area.alignment = (low_bits, area.base.value(&self.registers) & low_bits);
        area.is_stored_to |= is_store;
        area.is_interleaved |= is_interleaved;
        self.is_aligned &= start.is_multiple_of(bytes);

        let place = Place { area: index, offset };
        if is_store || Thread::keeps(main.register(operand)) {
            self.accesses.push(Access { place, bytes, is_store, cycle: self.cycles });
        }
        let words = (0..bytes).step_by(4).map(|part| {
            (start.wrapping_add(part), Place { area: index, offset: offset + part as i32 })
        });
        if is_store {
            let values = self.graph.read(main, operand, bytes as usize / 4);
            self.stores.extend(words.zip(values).map(|((at, place), value)| (at, (place, value))));
        } else if Thread::keeps(main.register(operand)) {
            let loaded = Vec::from_iter(words.map(|(at, place)| {
                self.loads.push(place);
                let fresh = Word::Loaded(self.loads.len() - 1, 0);
                self.stores.get(&at).map_or(fresh, |stored| stored.1)
            }));
            self.graph.write(main.register(operand) + word, loaded);
        }
        Some(place)
    }
}
