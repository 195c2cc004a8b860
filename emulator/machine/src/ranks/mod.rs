//! One device over several processes, which are called ranks.
//!
//! Each rank holds some of the IPUs in a [`Machine`](crate::Machine) of its own, and all walk the
//! same control program. They reach each other through a [`Link`]. The user's program is no rank: it
//! is a child of rank 0, and drives the whole device through a [`Remote`]. So it may fork, crash or
//! start other programs without a rank being any the worse.

mod alarm;
mod crossing;
mod job;
mod link;
mod member;
mod partition;
mod peers;
mod pieces;
mod protocol;
mod relay;
mod remote;
mod share;

pub(crate) use crossing::Border;
pub(crate) use peers::Peers;

pub use job::{Job, Usage};
pub use link::{Link, Tally, make_room};
pub use protocol::JOB_VARIABLE;
pub use remote::Remote;
