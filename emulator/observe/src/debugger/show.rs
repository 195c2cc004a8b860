//! What the debugger prints.

use super::value::MOST_ELEMENTS;
use super::view::{Stopped, View};
use crate::Arrival;
use crate::fault::{Excerpt, source_lines, write_backtrace};
use crate::symboliser::demangled;
use tremula_image::Image;
use tremula_isa::Issue;
use tremula_tile::{Bytes, Port, Thread, word_at};

/// `list` shows so many lines on each side.
const LISTED: u32 = 5;
/// `disassemble` shows so many instructions on each side, unless it is given a function.
const DISASSEMBLED: usize = 8;

pub fn arrival(arrival: &Arrival) -> String {
    format!("cycle {}: {arrival}, to {:#x}", arrival.stored, arrival.destination.address)
}

impl Stopped<'_> {
    /// Which it is, and where the frame at `depth` is.
    pub fn position(&self, depth: usize) -> String {
        let site = self.site();
        let frames = &site.backtrace[depth.min(site.backtrace.len() - 1)..];
        let source = frames.iter().find_map(|frame| frame.source.as_ref());
        let excerpt = source.and_then(|(file, line)| Excerpt::read((file, *line)));
        let excerpt = excerpt.map_or(String::new(), |excerpt| format!("\n{excerpt}"));
        match depth {
            0 => format!(
                "vertex {} on {site}\n{}: {}{excerpt}",
                site.vertex, frames[0], site.instruction
            ),
            _ => format!("#{depth} {}{excerpt}", frames[0]),
        }
    }

    pub fn backtrace(&self) -> String {
        let (site, mut text) = (self.site(), String::new());
        write_backtrace(&mut text, &site.backtrace, "").expect("a string takes all");
        text
    }

    pub fn registers(&self) -> String {
        let Thread { registers, pc, unit, .. } = self.thread;
        let main =
            (0..=Thread::VERTEX_BASE).map(|index| (index, (registers[index] as i32).to_string()));
        let aux = (Thread::AUX..Thread::AUX + 8).filter(|_| self.thread.id != Thread::SUPERVISOR);
        let aux = aux.map(|index| (index, format!("{:?}", f32::from_bits(registers[index]))));
        let line = |(index, value): (usize, String)| {
            format!("{:<8}{:#010x}  {value}\n", Thread::register_name(index), registers[index])
        };
        let all: String = main.chain(aux).map(line).collect();
        format!(
            "{all}$PC     {pc:#010x}\n$FP_STS {:#010x}\n$FP_CTL {:#010x}",
            unit.status, unit.control
        )
    }

    pub fn exchange<'a>(
        &self,
        release: Option<u64>,
        arrivals: impl Iterator<Item = &'a Arrival>,
    ) -> String {
        let (port, geometry) = (self.port, self.task_info.symboliser.executable.geometry);
        let own = self.task_info.work.tile % geometry.tiles_per_ipu;
        let first = self.task_info.work.tile - own;
        let source = |mux: u32| match mux {
            Port::NOBODY => "nobody".into(),
            _ if Port::HOST.contains(&mux) => "the host".into(),
            id => format!("tile {}", first + geometry.chip.tile_with_id(id)),
        };
        let registers = [
            ("TILE_ID", geometry.chip.physical_id(own), String::new()),
            ("INCOMING_MUX", port.registers.mux, source(port.registers.mux)),
            ("INCOMING_MUXPAIR", port.registers.pair_mux, source(port.registers.pair_mux)),
            ("INCOMING_FORMAT", port.registers.format, String::new()),
            ("INCOMING_BASE", port.registers.incoming_base, String::new()),
            ("INCOMING_DELTA", port.registers.incoming_pointer, String::new()),
            ("INCOMING_DCOUNT", port.words_due, String::new()),
            ("OUTGOING_BASE", port.registers.outgoing_base, String::new()),
            ("OUTGOING_DELTA", port.registers.outgoing_pointer, String::new()),
            ("ANS_DCOUNT", port.promises, String::new()),
        ];
        let line = |(name, value, meaning)| {
            format!("${name:<17}{value:#010x}  {meaning}").trim_end().into()
        };
        let since = |release| {
            format!(
                "{} cycles since the barrier of cycle {release}",
                self.thread.clock.saturating_sub(release)
            )
        };
        let lines =
            registers.map(line).into_iter().chain(release.map(since)).chain(arrivals.map(arrival));
        lines.collect::<Vec<String>>().join("\n")
    }

    /// The line of [`Stopped::registers`] for one.
    pub fn register(&self, name: &str) -> Option<String> {
        let is_named =
            |line: &&str| line.split(' ').next().is_some_and(|own| own.eq_ignore_ascii_case(name));
        self.registers().lines().find(is_named).map(String::from)
    }
}

/// The address and the text of each instruction or bundle from `start` to `end`.
pub fn instructions(memory: &Bytes, start: u32, end: u32) -> Vec<(u32, String)> {
    let (mut all, mut at) = (Vec::new(), start);
    while let Some(word) = word_at(memory, at).filter(|_| at < end) {
        let issue = Issue::decode(word, word_at(memory, at + 4));
        all.push((at, issue.as_ref().map_or(format!(".long {word:#010x}"), Issue::to_string)));
        at += issue.map_or(4, |issue| issue.size());
    }
    all
}

/// The code of the function that holds `pc`, or else a little from there on.
pub fn function_around(image: &Image, pc: u32) -> (u32, u32) {
    image
        .function_at(pc)
        .map_or((pc, pc.saturating_add(64)), |own| (own.address, image.end_of(own)))
}

impl View<'_, '_> {
    /// Words of the stopped tile, or else of the `chosen` one.
    pub fn memory(&self, argument: &str, chosen: Option<u32>) -> Result<String, String> {
        let tile = self.stopped().map(Stopped::tile).or(chosen).ok_or("choose a tile first")?;
        let counted =
            argument.rsplit_once(char::is_whitespace).filter(|_| self.parse(argument).is_err());
        let (address, count) = counted.unwrap_or((argument, "8"));
        let address = self.integer(&self.compute(address)?)? as u32;
        let count = self.integer(&self.compute(count)?)?;
        if !(0..=MOST_ELEMENTS.into()).contains(&count) {
            return Err(format!("expected at most {MOST_ELEMENTS} words"));
        }
        let line = |index: u32| {
            let at = address.saturating_add(4 * index);
            let word = word_at(self.memory_of(tile), at)
                .ok_or(format!("{at:#x} is outside tile memory"))?;
            let name =
                self.symboliser.describe(tile, at, self.stopped().map(|own| own.task_info.set));
            Ok(format!("{at:#x}  {word:#010x}  {}", name.unwrap_or_default())
                .trim_end()
                .to_string()
                + "\n")
        };
        (0..count as u32).map(line).collect()
    }

    pub fn print(&self, text: &str) -> Result<String, String> {
        match self.stopped().and_then(|stopped| stopped.register(text)) {
            Some(line) => Ok(line),
            None => self.listing(text, &self.compute(text)?),
        }
    }

    /// The file and the line of the chosen frame, or of the nearest caller that has them.
    pub fn source(&self) -> Result<(String, u32), String> {
        let frames = self.require_stopped()?.frames().into_iter().skip(self.depth);
        frames
            .into_iter()
            .find_map(|one| one.frame.source)
            .ok_or("this code has no source lines".into())
    }

    /// The lines of `file` around `middle`, with a mark on the one where the chosen frame is.
    pub fn list(&self, file: &str, middle: u32) -> Result<String, String> {
        let lines = source_lines(file).ok_or(format!("cannot read {file}"))?;
        let present = self.source().ok().filter(|own| own.0 == file).map(|own| own.1);
        let shown = (1..).zip(&lines).filter(|(number, _)| middle.abs_diff(*number) <= LISTED);
        let line = |(number, text)| {
            let mark = if Some(number) == present { "=>" } else { "" };
            format!("{mark:2}{number:>4} | {text}").trim_end().to_string() + "\n"
        };
        let text: String = shown.map(line).collect();
        if text.is_empty() { Err(format!("{file} has {} lines", lines.len())) } else { Ok(text) }
    }

    /// The code near the chosen frame's, or all of a `function`, under the lines that it comes from.
    pub fn disassemble(&self, function: &str) -> Result<String, String> {
        let stopped = self.require_stopped()?;
        let (image, pc) =
            (stopped.task_info.image(), self.activation().map_or(0, |own| own.call.pc));
        let mut symbols = image.symbols.iter().filter(|one| one.address < image.code_end());
        let within = match function {
            "" | "all" => pc,
            name => {
                let found = symbols.find(|one| super::breakpoint::is_named(&demangled(one), name));
                found
                    .ok_or(format!("this tile has no function `{name}`, unless it was inlined"))?
                    .address
            }
        };
        let (start, end) = function_around(image, within);
        let all = instructions(stopped.memory, start, end);
        let middle = all.partition_point(|one| one.0 < pc);
        let (mut text, mut last) = (String::new(), None);
        for (index, (address, instruction)) in all.iter().enumerate() {
            if !function.is_empty() || index.abs_diff(middle) <= DISASSEMBLED {
                let source = image.source_at(*address);
                if let Some((file, line)) =
                    source.filter(|_| std::mem::replace(&mut last, source) != source)
                {
                    let own = source_lines(file)
                        .and_then(|lines| lines.into_iter().nth(line as usize - 1));
                    text += &format!("{file}:{line}  {}\n", own.unwrap_or_default().trim());
                }
                text += &format!(
                    "{:2} {address:#x}  {instruction}\n",
                    if *address == pc { "=>" } else { "" }
                );
            }
        }
        Ok(text)
    }
}
