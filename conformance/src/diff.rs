//! Compares what a case gave with what it expects, and with what another backend gave.

use std::fmt;

use half::f16;
use serde::Serialize;
use tremula::ElementType;
use tremula::case::{Call, Case, Failure, Observation, Reading};

use crate::{Ending, Outcome};

/// How far two counts of cycles may be apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Band {
    /// Not at all, as between two engines of the emulator.
    Exact,
    /// This many hundredths of the reference's count. A whole run may also be off by
    /// [`Band::RUN_SLACK`], and is not compared if it waits for the host.
    Percent(u32),
}

impl Band {
    /// What reading the counter before and after a run may add to it.
    pub const RUN_SLACK: u64 = 2000;

    fn around(self, cycles: u64, slack: u64) -> (u64, u64) {
        let width = match self {
            Band::Exact => 0,
            Band::Percent(percent) => cycles.saturating_mul(percent.into()) / 100 + slack,
        };
        (cycles.saturating_sub(width), cycles.saturating_add(width))
    }
}

/// What another backend made of the same case.
#[derive(Clone, Copy, Debug)]
pub struct Reference<'a> {
    /// What reports call that backend.
    pub name: &'a str,
    /// How the case ended there.
    pub ending: &'a Ending,
    /// How far cycles may be from its.
    pub band: Band,
}

/// Something that is not as it should be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The position of the call.
    pub call: usize,
    /// The tensor, stream or buffer, or else `cycles`, `printed text` or `ending`.
    pub subject: String,
    /// The first element that differs.
    pub index: Option<usize>,
    /// The tile of that element.
    pub tile: Option<u32>,
    /// What the backend gave.
    pub found: String,
    /// What it should have.
    pub wanted: String,
    /// Who says so: `the case`, or the name of the reference.
    pub source: String,
    /// How many later elements differ too.
    pub more: usize,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "call {}: {}", self.call, self.subject)?;
        self.index.iter().try_for_each(|index| write!(f, "[{index}]"))?;
        self.tile.iter().try_for_each(|tile| write!(f, " on tile {tile}"))?;
        write!(f, " is {}, and {} has {}", self.found, self.source, self.wanted)?;
        if self.more == 0 { Ok(()) } else { write!(f, "; {} more differ", self.more) }
    }
}

/// What became of a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing differed.
    Passed,
    /// Something did, or it could not be run to its end.
    Failed,
    /// A backend lacks what it needs.
    Skipped,
    /// It is a probe, and there was nothing to compare its results with.
    Probed,
}

/// A verdict with its grounds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Judgement {
    /// The name of the case.
    pub case: String,
    /// The open point that it probes.
    pub probe: Option<String>,
    /// The verdict.
    pub verdict: Verdict,
    /// Why it was skipped, or did not run to its end.
    pub reason: Option<String>,
    /// What differed.
    pub differences: Vec<Difference>,
}

/// Holds `outcome` to what `case` expects and, if there is one, to `reference`.
pub fn judge(case: &Case, outcome: &Outcome, reference: Option<Reference>) -> Judgement {
    let mut differences = Vec::new();
    let (verdict, reason) = match compare(case, &outcome.ending, reference, &mut differences) {
        Err((Verdict::Skipped, _)) if !differences.is_empty() => (Verdict::Failed, None),
        Err((verdict, reason)) => (verdict, Some(reason)),
        Ok(()) if !differences.is_empty() => (Verdict::Failed, None),
        Ok(()) if case.probe.is_some() && reference.is_none() => (Verdict::Probed, None),
        Ok(()) => (Verdict::Passed, None),
    };
    Judgement { case: case.name.clone(), probe: case.probe.clone(), verdict, reason, differences }
}

type Stopped = (Verdict, String);

fn observations<'e>(ending: &'e Ending, place: &str) -> Result<&'e [Observation], Stopped> {
    match ending {
        Ending::Observed(observations) => Ok(observations),
        Ending::Skipped(reason) => Err((Verdict::Skipped, format!("{place}{reason}"))),
        Ending::Broken(reason) => Err((Verdict::Failed, format!("{place}{reason}"))),
    }
}

fn compare(
    case: &Case,
    ending: &Ending,
    reference: Option<Reference>,
    differences: &mut Vec<Difference>,
) -> Result<(), Stopped> {
    let found = observations(ending, "")?;
    if case.probe.is_none() {
        let expected = case.expected().map_err(|error| (Verdict::Failed, error.to_string()))?;
        Comparison { case, source: "the case", band: None, differences }.calls(found, &expected);
    }
    if let Some(Reference { name, ending, band }) = reference {
        let wanted = observations(ending, &format!("on {name}: "))?;
        Comparison { case, source: name, band: Some(band), differences }.calls(found, wanted);
    }
    Ok(())
}

struct Comparison<'a> {
    case: &'a Case,
    source: &'a str,
    /// For cycles against a reference's. Without it they are held to the bounds of the case.
    band: Option<Band>,
    differences: &'a mut Vec<Difference>,
}

impl Comparison<'_> {
    fn note(
        &mut self,
        call: usize,
        subject: &str,
        found: String,
        wanted: String,
    ) -> &mut Difference {
        let (subject, source) = (subject.into(), self.source.into());
        self.differences.push(Difference {
            call,
            subject,
            found,
            wanted,
            source,
            ..Difference::default()
        });
        self.differences.last_mut().expect("one was just pushed")
    }

    fn calls(&mut self, found: &[Observation], wanted: &[Observation]) {
        for (position, call) in self.case.all_calls().iter().enumerate() {
            let (Some(found), Some(wanted)) = (found.get(position), wanted.get(position)) else {
                let [found, wanted] =
                    [found, wanted].map(|all| format!("after {} calls", all.len()));
                self.note(position, "ending", found, wanted);
                return;
            };
            let [kind, wanted_kind] =
                [found, wanted].map(|one| one.failure.as_ref().map(|failure| failure.kind));
            if kind != wanted_kind {
                self.note(
                    position,
                    "ending",
                    show_ending(&found.failure),
                    show_ending(&wanted.failure),
                );
            }
            // How much gets out before a fault is the device's own affair.
            if kind.or(wanted_kind).is_some() {
                return;
            }
            self.call(position, call, found, wanted);
        }
    }

    fn call(&mut self, position: usize, call: &Call, found: &Observation, wanted: &Observation) {
        if wanted.printed.is_some() && found.printed != wanted.printed {
            let [found, wanted] =
                [found, wanted].map(|one| format!("{:?}", one.printed.as_deref().unwrap_or("")));
            self.note(position, "printed text", found, wanted);
        }
        let bounds = match (self.band, call) {
            (None, Call::Run(run)) => run.cycles,
            (Some(Band::Percent(_)), _) if self.case.waits_for_host() => None,
            (band, _) => {
                band.zip(wanted.cycles).map(|(band, cycles)| band.around(cycles, Band::RUN_SLACK))
            }
        };
        if let Some((cycles, (least, most))) = found.cycles.zip(bounds)
            && !(least..=most).contains(&cycles)
        {
            self.note(position, "cycles", cycles.to_string(), format!("{least} to {most}"));
        }

        let counts = if let Call::Read(access) = call { access.cycles } else { None };
        if let (None, Some((least, most))) = (self.band, counts) {
            for reading in &found.readings {
                let outside = |_, value| {
                    (!(least..=most).contains(&value)).then(|| format!("{least} to {most}"))
                };
                self.elements(position, call, reading, outside);
            }
        }
        for wanted in &wanted.readings {
            let same = |one: &&Reading| (&one.name, one.replica) == (&wanted.name, wanted.replica);
            self.reading(
                position,
                call,
                found.readings.iter().find(same),
                wanted,
                counts.and(self.band),
            );
        }
    }

    fn reading(
        &mut self,
        position: usize,
        call: &Call,
        found: Option<&Reading>,
        wanted: &Reading,
        band: Option<Band>,
    ) {
        let values = bits(wanted);
        let length = found.map(|found| bits(found).len());
        if length != Some(values.len()) {
            let found = length.map_or("missing".into(), |length| format!("{length} elements long"));
            self.note(position, &subject(wanted), found, format!("{} elements", values.len()));
        }
        let (element, ulps) =
            (wanted.element, self.case.tolerance.as_ref().map_or(0, |bound| bound.ulps));
        let differs = |index: usize, value: u64| {
            let wanted = *values.get(index)?;
            let close = match band.map(|band| band.around(wanted, 0)) {
                Some((least, most)) => (least..=most).contains(&value),
                None => {
                    value == wanted
                        || steps_apart(element, value, wanted)
                            .is_some_and(|steps| steps <= ulps.into())
                }
            };
            (!close).then(|| show(element, wanted))
        };
        found.into_iter().for_each(|found| self.elements(position, call, found, differs));
    }

    /// Notes the first element for which `wrong` says what it should be.
    fn elements(
        &mut self,
        position: usize,
        call: &Call,
        found: &Reading,
        wrong: impl Fn(usize, u64) -> Option<String>,
    ) {
        let values = bits(found).into_iter().enumerate();
        let mut all =
            values.filter_map(|(index, value)| Some((index, value, wrong(index, value)?)));
        if let Some((index, value, wanted)) = all.next() {
            let tile = self.case.tile_of(call, found, index);
            let difference =
                self.note(position, &subject(found), show(found.element, value), wanted);
            (difference.index, difference.tile, difference.more) = (Some(index), tile, all.count());
        }
    }
}

fn subject(reading: &Reading) -> String {
    match reading.replica {
        0 => reading.name.clone(),
        replica => format!("replica {replica}'s {}", reading.name),
    }
}

fn bits(reading: &Reading) -> Vec<u64> {
    reading.element.bits(&reading.bytes.0).collect()
}

/// The steps from one finite float or half to another. The two zeros are one apart.
fn steps_apart(element: ElementType, a: u64, b: u64) -> Option<u64> {
    let (sign, infinity) = match element {
        ElementType::Float => (0x8000_0000, 0x7f80_0000),
        ElementType::Half => (0x8000, 0x7c00),
        _ => return None,
    };
    let place = |bits: u64| {
        let magnitude = (bits % sign) as i64;
        (magnitude < infinity).then_some(if bits < sign { magnitude } else { !magnitude })
    };
    Some(place(a)?.abs_diff(place(b)?))
}

fn show(element: ElementType, bits: u64) -> String {
    let unused = 64 - 8 * element.size();
    let value = match element {
        ElementType::Float => format!("{:?}", f32::from_bits(bits as u32)),
        ElementType::Half => format!("{:?}", f16::from_bits(bits as u16)),
        _ if element.is_signed_integer() => ((bits << unused) as i64 >> unused).to_string(),
        _ => bits.to_string(),
    };
    format!("{value} ({bits:#x})")
}

fn show_ending(failure: &Option<Failure>) -> String {
    match failure {
        None => "success".into(),
        Some(Failure { kind, message }) if message.is_empty() => {
            format!("an error of kind {kind:?}")
        }
        Some(Failure { kind, message }) => format!("an error of kind {kind:?} ({message})"),
    }
}
