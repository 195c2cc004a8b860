//! The interface, on the `mpi` crate.

use crate::waiting::{complete, until};
use crate::{Handle, Interface, Swap, World};
use mpi::collective::UnsafeUserOperation;
use mpi::datatype::{MutView, UserDatatype, View};
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use mpi::{Count, Rank, Threading};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::slice;
use std::sync::Mutex;

/// MPI counts in `int`, so longer messages go in pieces. A shorter piece, if need be empty, is the last.
const PIECE: usize = 1 << 30;

#[unsafe(no_mangle)]
static TREMULA_MPI_1: Interface = Interface { start, duplicate, swap, reduce, finish };

thread_local! {
    static UNIVERSE: Cell<Option<Universe>> = const { Cell::new(None) };
}

/// All that have been given out. MPICH complains of any that outlives it.
static HANDLES: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

/// What a [`Handle`] points to.
struct Channel {
    ranks: SimpleCommunicator,
    pair: UserDatatype,
    combine: UnsafeUserOperation,
}

impl Channel {
    fn register(ranks: SimpleCommunicator) -> Handle {
        let pair = UserDatatype::contiguous(2, &u64::equivalent_datatype());
        // SAFETY: `combine` is commutative and associative, and is only used on pairs.
        let combine = unsafe { UnsafeUserOperation::commutative(combine) };
        let handle = Handle(Box::into_raw(Box::new(Channel { ranks, pair, combine })).cast());
        HANDLES.lock().expect("a panic ends the process").push(handle);
        handle
    }

    /// # Safety
    /// `handle` must have come from [`Channel::register`].
    unsafe fn of(handle: Handle) -> &'static Channel {
        // SAFETY: it then never changes, and lasts until `finish`.
        unsafe { &*handle.0.cast() }
    }
}

unsafe extern "C" fn combine(
    from: *mut c_void,
    into: *mut c_void,
    count: *mut c_int,
    _: *mut mpi::ffi::MPI_Datatype,
) {
    let (from, into) = (from.cast::<[u64; 2]>(), into.cast::<[u64; 2]>());
    // SAFETY: MPI passes two arrays of `count` pairs, and promises nothing of their alignment.
    unsafe {
        for index in 0..*count as usize {
            let [a, b] = [from, into].map(|pairs| pairs.add(index).read_unaligned());
            into.add(index).write_unaligned([a[0].max(b[0]), a[1].wrapping_add(b[1])]);
        }
    }
}

extern "C" fn start() -> World {
    let (universe, threading) =
        mpi::initialize_with_threading(Threading::Multiple).expect("MPI is started only once");
    let world = universe.world();
    let [rank, ranks, ranks_here] =
        [world.rank(), world.size(), world.split_shared(0).size()].map(|number| number as u32);
    UNIVERSE.set(Some(universe));
    let all = match threading {
        Threading::Multiple => Channel::register(world),
        _ => Handle(std::ptr::null()),
    };
    World { all, rank, ranks, ranks_here }
}

unsafe extern "C" fn duplicate(handle: Handle) -> Handle {
    // SAFETY: the caller has its handles from us.
    Channel::register(unsafe { Channel::of(handle) }.ranks.duplicate())
}

unsafe extern "C" fn swap(handle: Handle, swap: &Swap) {
    // SAFETY: the caller has its handles from us, and `swap` describes two slices.
    let (ranks, parcels, senders) = unsafe {
        (
            &Channel::of(handle).ranks,
            slice::from_raw_parts(swap.parcels, swap.parcel_count),
            slice::from_raw_parts(swap.senders, swap.sender_count),
        )
    };
    mpi::request::scope(|scope| {
        // With all sends under way before any receive, no two ranks can wait for each other.
        let mut sends = Vec::new();
        for parcel in parcels {
            // SAFETY: a parcel describes a slice, which outlives this call.
            let bytes = unsafe { slice::from_raw_parts(parcel.bytes, parcel.len) };
            for start in (0..=bytes.len()).step_by(PIECE) {
                let piece = &bytes[start..bytes.len().min(start + PIECE)];
                let send = ranks.process_at_rank(parcel.to as Rank).immediate_send(scope, piece);
                sends.push((send, piece.len()));
            }
        }
        for sender in senders.iter().map(|rank| ranks.process_at_rank(*rank as Rank)) {
            while receive(&sender, swap) == PIECE {}
        }
        sends.into_iter().for_each(|(send, bytes)| complete(send, bytes));
    });
}

/// Adds the next piece from `sender` to the inbox, and returns its length.
fn receive(sender: &impl Source, swap: &Swap) -> usize {
    let (message, status) = until(0, || sender.immediate_matched_probe());
    let len = status.count(u8::equivalent_datatype()) as usize;
    // SAFETY: `extend` gives so many initialised bytes, which stay in place until its next call.
    let room = unsafe { slice::from_raw_parts_mut((swap.extend)(swap.inbox, len), len) };
    mpi::request::scope(|scope| complete(message.immediate_matched_receive_into(scope, room), len));
    len
}

unsafe extern "C" fn reduce(handle: Handle, pairs: *mut [u64; 2], count: usize) {
    // SAFETY: the caller has its handles from us, and lends us so many pairs.
    let (Channel { ranks, pair, combine }, all) = unsafe {
        (Channel::of(handle), slice::from_raw_parts_mut(pairs, count).as_flattened_mut())
    };
    let own = all.to_vec();
    // SAFETY: both hold `count` pairs.
    let (own, mut all) = unsafe {
        (
            View::with_count_and_datatype(&own[..], count as Count, pair),
            MutView::with_count_and_datatype(all, count as Count, pair),
        )
    };
    mpi::request::scope(|scope| {
        complete(ranks.immediate_all_reduce_into(scope, &own, &mut all, combine), 0)
    });
}

unsafe extern "C" fn finish() {
    for Handle(channel) in HANDLES.lock().expect("a panic ends the process").drain(..) {
        // SAFETY: it came from a box, and this is the last call, so nothing uses it again.
        drop(unsafe { Box::from_raw(channel.cast::<Channel>().cast_mut()) });
    }
    UNIVERSE.take();
}
