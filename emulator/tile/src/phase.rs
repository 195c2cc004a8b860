//! What a tile is given to compute, and what comes of it.

use crate::{Code, Engine, Exception};
use std::sync::atomic::AtomicBool;
use tremula_image::Launch;

/// One tile's part in a compute phase.
pub struct Phase<'a> {
    /// The vertices to run.
    pub launches: &'a [Launch],
    /// The code of the tile's image.
    pub code: &'a Code,
    /// What runs that code.
    pub engine: &'a dyn Engine,
    /// The cycle at which the tile starts, or goes on.
    pub start: u64,
    /// A context that passes this cycle is stopped.
    pub limit: u64,
    /// Once this is set, every context is stopped at the end of its quantum.
    pub interrupt: &'a AtomicBool,
    /// How the contexts take turns.
    pub order: Order,
}

/// How a tile's contexts take turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// With the results and cycles of [`Order::Cycle`], but faster. The engine may see groups
    /// that are then taken back.
    #[default]
    Speculative,
    /// After every group, as on silicon.
    Cycle,
    /// After every quantum, which is right only if they do not meet.
    Quantum,
}

/// What came of a [`Phase`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// The cycle at which the tile is done, or has paused.
    pub end: u64,
    /// Whether it has paused, or has anything else for the fabric.
    pub uses_port: bool,
    /// What its vertices printed.
    pub printed: Vec<u8>,
    /// The index of the first launch whose `compute` returned false.
    pub failed: Option<usize>,
    /// What ended it early.
    pub fault: Option<Box<Fault>>,
}

impl Outcome {
    /// Whether the host or the engine ended it, and not its code, so that another run would end elsewhere.
    pub fn is_cut_short(&self) -> bool {
        self.fault
            .as_deref()
            .is_some_and(|fault| matches!(fault.cause, Cause::Interrupted | Cause::Engine(_)))
    }
}

/// A context that cannot go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Why not.
    pub cause: Cause,
    /// The index of the launch that it belongs to.
    pub launch: usize,
    /// The worker, or `None` for the supervisor.
    pub worker: Option<u32>,
    /// The address of the instruction.
    pub pc: u32,
    /// When it happened.
    pub cycle: u64,
}

/// The kinds of [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// An instruction raised an exception.
    Exception(Exception),
    /// The code gave up with this message, as `assert` does.
    Abort(String),
    /// A function's frame did not fit on its stack.
    StackOverflow,
    /// The limit on cycles was passed.
    CycleLimit,
    /// [`Phase::interrupt`] was set.
    Interrupted,
    /// An observer stopped it, and knows why.
    Halted,
    /// The engine found this fault in itself.
    Engine(String),
}
