//! The user's program, as the host of the machine on rank 0.

use super::pieces::in_pieces;
use super::protocol::{Answer, Event, Line};
use crate::{Host, HostError};
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use tremula_image::Stream;

/// Unlike other hosts, it gives and takes each buffer in pieces.
pub struct Relay<'a> {
    /// Absent on the other ranks, whose machines ask nothing of a host.
    pub line: Option<&'a mut Line>,
    pub streams: &'a [Stream],
    pub name: String,
    pub interrupt: Arc<AtomicBool>,
}

/// Passes so many `bytes` from `line` to `consume`.
pub fn receive(line: &mut Line, bytes: usize, consume: &mut dyn FnMut(&[u8])) -> io::Result<()> {
    let mut outcome = Ok(());
    in_pieces(bytes, |piece| {
        if outcome.is_ok() {
            outcome = line.0.read_exact(piece).map(|()| consume(piece));
        }
    });
    outcome
}

/// Passes so many `bytes` from `fill` to `line`. It asks for all of them even if the program has
/// gone, since the other ranks send them regardless. That shows when the line is next read.
pub fn send(line: &mut Line, bytes: usize, fill: &mut dyn FnMut(&mut [u8])) {
    in_pieces(bytes, |piece| {
        fill(piece);
        _ = line.send_bytes(piece);
    });
}

impl Relay<'_> {
    fn tell(&mut self, event: Event) -> &mut Line {
        let line = self.line.as_mut().expect("only rank 0 speaks to the host");
        // If the program has gone, its alarm stops the run.
        _ = line.send(&event);
        line
    }
}

fn served(answer: Answer) -> Result<(), HostError> {
    match answer {
        Answer::Served(true) => Ok(()),
        _ => Err("the program has ended the run".into()),
    }
}

impl Host for Relay<'_> {
    fn input(&mut self, stream: u32, consume: &mut dyn FnMut(&[u8])) -> Result<(), HostError> {
        let bytes = self.streams[stream as usize].bytes() as usize;
        let line = self.tell(Event::Input(stream));
        match line.receive()? {
            Answer::Bytes => receive(line, bytes, consume)?,
            answer => return served(answer),
        }
        served(line.receive()?)
    }

    fn output(&mut self, stream: u32, fill: &mut dyn FnMut(&mut [u8])) -> Result<(), HostError> {
        let bytes = self.streams[stream as usize].bytes() as usize;
        let line = self.tell(Event::Output(stream));
        send(line, bytes, fill);
        served(line.receive()?)
    }

    fn print(&mut self, text: &[u8]) {
        self.tell(Event::Print(text.to_vec().into()));
    }

    fn warn(&mut self, message: &str) {
        self.tell(Event::Warning(message.into()));
    }

    fn run_name(&self) -> String {
        self.name.clone()
    }

    fn interrupt(&self) -> Option<Arc<AtomicBool>> {
        Some(self.interrupt.clone())
    }
}
