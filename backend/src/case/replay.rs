//! Makes the calls of a case, and says what they gave.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use tremula_graph::{ensure, error};

use super::build::Builder;
use super::{Access, Bytes, Call, Case, MAX_BYTES, Run, Step, View, or_words};
use crate::lock::lock;
use crate::{Chip, Direction, ElementType, Error, ErrorKind, Result, Session, Streams};

/// What one call gave.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Observation {
    /// The values that reached the host.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub readings: Vec<Reading>,
    /// What a run printed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub printed: Option<String>,
    /// How it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// How long a run took, if the backend counts that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles: Option<u64>,
}

/// The values of a tensor or a row, or all those of one stream in one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// The handle.
    pub name: String,
    /// Whose stream or row. A tensor covers all replicas.
    pub replica: u32,
    /// The type of the values.
    #[serde(rename = "type")]
    pub element: ElementType,
    /// Their bits.
    pub bytes: Bytes,
}

/// An [`Error`] that can be saved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Its kind.
    pub kind: ErrorKind,
    /// Its message.
    pub message: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure { kind: error.kind(), message: error.to_string() }
    }
}

/// One replica's end of a stream or of a host function.
pub(crate) struct End<'c> {
    pub name: &'c str,
    pub replica: u32,
    pub is_function: bool,
    /// The type of what the host gives, if it gives anything.
    pub gives: Option<ElementType>,
    /// The type of what it takes.
    pub takes: Option<ElementType>,
}

/// The type of all the arguments, or bytes if they differ.
fn common(arguments: &[(ElementType, usize)]) -> ElementType {
    let first = arguments.first().map(|argument| argument.0);
    first
        .filter(|&first| arguments.iter().all(|other| other.0 == first))
        .unwrap_or(ElementType::UnsignedChar)
}

impl Case {
    /// Makes its calls on a session of its workload, up to the first that fails.
    pub fn replay(&self, session: &mut dyn Session) -> Result<Vec<Observation>> {
        let (types, mut observations) = (Types::of(self)?, Vec::new());
        for call in self.all_calls() {
            let mut observation = Observation::default();
            let done = match &call {
                Call::Run(run) => self.run(run, session, &mut observation)?,
                Call::Read(access) => {
                    let element = types.of_access(access, true)?;
                    read(session, access)
                        .map(|bytes| observation.readings.push(reading(access, element, bytes)))
                }
                Call::Write(access) => {
                    let bytes = access
                        .data
                        .clone()
                        .unwrap_or_default()
                        .encode(types.of_access(access, false)?)?;
                    match access.row {
                        Some(row) => session.write_row(&access.name, row, access.replica, &bytes),
                        None => session.write_bytes(&access.name, &bytes),
                    }
                }
            };
            observation.failure = done.err().map(Failure::from);
            observations.push(observation);
            if observations.last().is_some_and(|last| last.failure.is_some()) {
                break;
            }
        }
        Ok(observations)
    }

    /// As much of what [`Case::replay`] should give as the case states, apart from cycles.
    pub fn expected(&self) -> Result<Vec<Observation>> {
        let (types, mut observations) = (Types::of(self)?, Vec::new());
        for call in self.all_calls() {
            let mut observation = Observation::default();
            match call {
                Call::Run(run) => {
                    for traffic in run.outputs {
                        let (name, replica) = (traffic.name, traffic.replica);
                        let end =
                            self.ends().find(|end| (end.name, end.replica) == (&name, replica));
                        let element = end.and_then(|end| end.takes);
                        let element = element.ok_or_else(|| {
                            error!(Stream, "replica {replica} sends no '{name}' to the host")
                        })?;
                        let bytes = Bytes(traffic.data.encode(element)?);
                        observation.readings.push(Reading { name, replica, element, bytes });
                    }
                    observation.printed = run.printed;
                    observation.failure =
                        run.error.map(|kind| Failure { kind, message: String::new() });
                }
                Call::Read(access) => {
                    let element = types.of_access(&access, true)?;
                    let bytes =
                        access.data.as_ref().map(|data| data.encode(element)).transpose()?;
                    observation
                        .readings
                        .extend(bytes.map(|bytes| reading(&access, element, bytes)));
                }
                Call::Write(_) => {}
            }
            observations.push(observation);
        }
        Ok(observations)
    }

    /// The tile of the device that holds an element of a reading of `call`, or that sends it in
    /// the first transfer of its stream. A remote buffer is on none.
    pub fn tile_of(&self, call: &Call, reading: &Reading, index: usize) -> Option<u32> {
        let mut builder = Builder::with_variables(self, Chip::default()).ok()?;
        let views = match call {
            Call::Run(_) => self.find_step(&|step| match step {
                Step::Transfer(name, view) if *name == reading.name => Some(vec![view.clone()]),
                Step::CallHost { function, inputs, .. } if *function == reading.name => {
                    Some(inputs.clone())
                }
                _ => None,
            })?,
            Call::Read(access) if access.row.is_none() => vec![self.handle(&access.name, true)?],
            _ => return None,
        };
        let tensors =
            views.iter().map(|view| builder.view(view)).collect::<Result<Vec<_>>>().ok()?;
        let (round, offset) =
            (tensors.iter().map(|t| t.byte_len()).sum(), index * reading.element.size() as usize);
        let replica = if matches!(call, Call::Run(_)) {
            reading.replica
        } else {
            offset.checked_div(round)? as u32
        };
        let (mut offset, graph) = (offset.checked_rem(round)?, builder.workload.graph());
        for tensor in tensors {
            if let Ok(element) = tensor.flatten().at(offset / tensor.element_type().size() as usize)
            {
                return graph
                    .first_tile(&element)
                    .ok()?
                    .checked_add(replica.checked_mul(graph.tiles())?);
            }
            offset -= tensor.byte_len();
        }
        None
    }

    fn handle(&self, name: &str, to_host: bool) -> Option<View> {
        let mut handles = self.all_handles().into_iter();
        handles
            .find(|handle| handle.name == name && handle.to_host == to_host)
            .map(|handle| handle.tensor)
    }

    pub(crate) fn ends(&self) -> impl Iterator<Item = End<'_>> {
        let replicas = self.replicas.unwrap_or(1);
        let fifos = self.streams.iter().flat_map(move |stream| {
            let element = or_words(stream.element);
            let (gives, takes) =
                ((!stream.to_host).then_some(element), stream.to_host.then_some(element));
            let replicas = 0..if stream.broadcast { 1 } else { replicas };
            replicas.map(move |replica| End {
                name: &stream.name,
                replica,
                is_function: false,
                gives,
                takes,
            })
        });
        let functions = self.host_functions.iter().flat_map(move |function| {
            let (gives, takes) = (Some(common(&function.outputs)), Some(common(&function.inputs)));
            (0..replicas).map(move |replica| End {
                name: &function.name,
                replica,
                is_function: true,
                gives,
                takes,
            })
        });
        fifos.chain(functions)
    }

    /// The outer error is the case's, and the inner one the run's.
    fn run(
        &self,
        run: &Run,
        session: &mut dyn Session,
        observation: &mut Observation,
    ) -> Result<Result<()>> {
        let ends: Vec<End> = self.ends().collect();
        let mut given = vec![Vec::new(); ends.len()];
        for traffic in &run.inputs {
            let (name, replica) = (&*traffic.name, traffic.replica);
            let index = ends.iter().position(|end| (end.name, end.replica) == (name, replica));
            let found = index.and_then(|index| Some((index, ends[index].gives?)));
            let (index, element) = found.ok_or_else(|| {
                error!(Stream, "replica {replica} takes no '{name}' from the host")
            })?;
            given[index].extend(traffic.data.encode(element)?);
        }
        let (mut taken, printed) = (vec![Vec::new(); ends.len()], Mutex::new(Vec::new()));
        let mut streams = Streams::new();
        streams.print_with(|text| drop(keep(&mut lock(&printed), text)));
        for ((end, given), taken) in ends.iter().zip(&given).zip(&mut taken) {
            let mut rest = &given[..];
            if end.is_function {
                streams.function(end.name, end.replica, move |inputs, outputs| {
                    inputs.iter().try_for_each(|bytes| keep(taken, bytes))?;
                    outputs.iter_mut().try_for_each(|bytes| feed(&mut rest, bytes))
                });
            } else if end.gives.is_some() {
                streams.input_with(end.name, end.replica, move |bytes| feed(&mut rest, bytes));
            } else {
                streams.output_with(end.name, end.replica, move |bytes| keep(taken, bytes));
            }
        }
        let cycles = session.run(run.program, &mut streams);
        drop(streams);
        for (end, bytes) in ends.iter().zip(taken) {
            let reading = |element| Reading {
                name: end.name.into(),
                replica: end.replica,
                element,
                bytes: Bytes(bytes),
            };
            observation.readings.extend(end.takes.map(reading));
        }
        let printed = printed.into_inner().unwrap_or_else(PoisonError::into_inner);
        observation.printed = Some(String::from_utf8_lossy(&printed).into());
        Ok(cycles
            .map(|cycles| observation.cycles = Some(cycles.total()).filter(|&total| total > 0)))
    }
}

/// Finds the element types of handles and remote buffers.
struct Types<'c>(&'c Case, Builder<'c>);

impl<'c> Types<'c> {
    fn of(case: &'c Case) -> Result<Self> {
        Ok(Self(case, Builder::with_variables(case, Chip::default())?))
    }

    fn of_access(&self, access: &Access, to_host: bool) -> Result<ElementType> {
        let unknown = || error!(Stream, "the case declares no '{}' for this access", access.name);
        if access.row.is_some() {
            let buffer = self.0.remote_buffers.iter().find(|buffer| buffer.name == access.name);
            return Ok(or_words(buffer.ok_or_else(unknown)?.element));
        }
        Ok(self.1.view(&self.0.handle(&access.name, to_host).ok_or_else(unknown)?)?.element_type())
    }
}

fn reading(access: &Access, element: ElementType, bytes: Vec<u8>) -> Reading {
    Reading { name: access.name.clone(), replica: access.replica, element, bytes: Bytes(bytes) }
}

fn read(session: &mut dyn Session, access: &Access) -> Result<Vec<u8>> {
    let name = &access.name;
    let size = match access.row {
        Some(_) => session.row_bytes(name)?,
        None => session.tensor_bytes(name, Direction::ToHost)?,
    };
    ensure!(
        size <= MAX_BYTES,
        Overflow,
        "'{name}' has more than the {MAX_BYTES} bytes that a case can read"
    );
    let mut bytes = vec![0; size];
    match access.row {
        Some(row) => session.read_row(name, row, access.replica, &mut bytes)?,
        None => session.read_bytes(name, &mut bytes)?,
    }
    Ok(bytes)
}

fn feed(rest: &mut &[u8], buffer: &mut [u8]) -> Result<()> {
    let next = rest.split_off(..buffer.len());
    buffer
        .copy_from_slice(next.ok_or_else(|| error!(Stream, "the case has no more input for it"))?);
    Ok(())
}

/// Appends to what a stream has carried in this run.
pub(crate) fn keep(kept: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
    ensure!(
        kept.len() + bytes.len() <= MAX_BYTES,
        Overflow,
        "a case holds at most {MAX_BYTES} bytes of it for one run"
    );
    kept.extend_from_slice(bytes);
    Ok(())
}
