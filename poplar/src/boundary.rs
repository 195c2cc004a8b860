//! The C interface, and all the `unsafe` code behind it. `tremula/Call.hpp` is its other half.

use std::any::Any;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use tremula::Result;
use tremula::graph::{ensure, error};

/// What a slot holds in its two words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u64)]
pub enum Kind {
    /// An absent value.
    Nothing,
    /// A 64-bit integer.
    Integer,
    /// The bits of a double.
    Real,
    /// An address and a length.
    Bytes,
    /// The number of values that follow.
    List,
    /// The address of an [`Object`].
    Object,
    /// A function and its context.
    Callback,
}

/// One word of a call's arguments or results.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slot {
    kind: Kind,
    first: u64,
    second: u64,
}

impl Slot {
    fn list(len: usize) -> Self {
        Self { kind: Kind::List, first: len as u64, second: 0 }
    }

    fn bytes(address: *const u8, len: usize) -> Self {
        Self { kind: Kind::Bytes, first: address.expose_provenance() as u64, second: len as u64 }
    }
}

/// A Rust value that C++ holds by pointer.
type Object = Box<dyn Any>;

/// The arguments of a call. Only [`tremula_call`] makes one, so its contract holds for the slots.
pub struct Arguments<'a>(std::slice::Iter<'a, Slot>);

impl<'a> Arguments<'a> {
    fn next(&mut self, kind: Kind) -> Result<Slot> {
        match self.0.next() {
            Some(slot) if slot.kind == kind => Ok(*slot),
            Some(slot) if slot.kind == Kind::Nothing => Err(error!(
                ObjectCreation,
                "a tensor or other object was used before it was assigned, or after it was moved"
            )),
            _ => Err(error!(
                Unsupported,
                "the headers do not match this libpoplar: an argument is not {kind:?}"
            )),
        }
    }

    /// Skips the next argument if it is absent.
    pub fn skip_nothing(&mut self) -> bool {
        self.0.as_slice().first().is_some_and(|slot| slot.kind == Kind::Nothing)
            && self.0.next().is_some()
    }

    /// The first word of the next argument.
    pub fn word(&mut self, kind: Kind) -> Result<u64> {
        Ok(self.next(kind)?.first)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let buffer = self.buffer()?;
        let address = buffer.address(0, buffer.len.unwrap_or(0))?;
        // SAFETY: a `Bytes` slot names that much readable memory for the whole call.
        Ok(unsafe { std::slice::from_raw_parts(address, buffer.len.unwrap_or(0)) })
    }

    pub fn buffer(&mut self) -> Result<HostBuffer> {
        let Slot { first, second, .. } = self.next(Kind::Bytes)?;
        Ok(HostBuffer {
            start: first as usize,
            len: (second != u64::MAX).then_some(second as usize),
        })
    }

    pub fn object<T: Any>(&mut self) -> Result<&'a T> {
        let address =
            std::ptr::with_exposed_provenance::<Object>(self.word(Kind::Object)? as usize);
        // SAFETY: an `Object` slot holds a pointer from `Reply::object` that is not yet released.
        let object = unsafe { &*address };
        object.downcast_ref().ok_or_else(|| {
            error!(Unsupported, "the headers do not match this libpoplar: wrong object")
        })
    }

    pub fn callback(&mut self) -> Result<Callback> {
        let Slot { first, second, .. } = self.next(Kind::Callback)?;
        Ok(Callback { function: first as usize, context: second as usize })
    }

    pub fn finish(&self) -> Result<()> {
        ensure!(
            self.0.len() == 0,
            Unsupported,
            "the headers do not match this libpoplar: too many arguments"
        );
        Ok(())
    }
}

/// Memory of the user's, of a length that older calls do not state.
#[derive(Clone, Copy)]
pub struct HostBuffer {
    start: usize,
    pub len: Option<usize>,
}

impl HostBuffer {
    fn address(&self, offset: usize, len: usize) -> Result<*mut u8> {
        if len == 0 {
            return Ok(std::ptr::dangling_mut());
        }
        ensure!(self.start != 0, Stream, "the host's buffer is a null pointer");
        let size = self.len.unwrap_or(usize::MAX);
        ensure!(
            offset + len <= size,
            Stream,
            "the host's buffer has {size} bytes, and {} are needed",
            offset + len
        );
        Ok(std::ptr::with_exposed_provenance_mut(self.start + offset))
    }

    pub fn read<T>(&self, offset: usize, len: usize, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let address = self.address(offset, len)?;
        // SAFETY: Poplar's API requires a buffer to stay valid, and as large as its transfers,
        // while it is connected. The slice ends with `read`, during which no user code runs.
        Ok(read(unsafe { std::slice::from_raw_parts(address, len) }))
    }

    pub fn write<T>(
        &self,
        offset: usize,
        len: usize,
        write: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T> {
        let address = self.address(offset, len)?;
        // SAFETY: as in `read`; and transfers run one at a time, so no other slice of it exists.
        Ok(write(unsafe { std::slice::from_raw_parts_mut(address, len) }))
    }
}

/// A C++ function that never throws, and says whether the user's code behind it did.
#[derive(Clone, Copy)]
pub struct Callback {
    function: usize,
    context: usize,
}

impl Callback {
    /// Passes a list of buffers to read and a list to write.
    pub fn call(&self, inputs: &[&[u8]], outputs: &mut [&mut [u8]]) -> Result<()> {
        let mut slots = vec![Slot::list(inputs.len())];
        slots.extend(inputs.iter().map(|bytes| Slot::bytes(bytes.as_ptr(), bytes.len())));
        slots.push(Slot::list(outputs.len()));
        slots.extend(outputs.iter_mut().map(|bytes| Slot::bytes(bytes.as_mut_ptr(), bytes.len())));
        // SAFETY: a `Callback` slot holds a function of this type, and a context that the C++
        // engine keeps until it has connected another in its place.
        let succeeded = unsafe {
            let function: extern "C" fn(usize, *const Slot) -> bool =
                std::mem::transmute(self.function);
            function(self.context, slots.as_ptr())
        };
        ensure!(succeeded, Callback, "a callback threw an exception");
        Ok(())
    }
}

/// The results of a call.
#[derive(Default)]
pub struct Reply {
    slots: Vec<Slot>,
    buffers: Vec<Vec<u8>>,
}

impl Reply {
    pub fn word(&mut self, kind: Kind, first: u64) {
        self.slots.push(Slot { kind, first, second: 0 });
    }

    pub fn bytes(&mut self, bytes: Vec<u8>) {
        self.slots.push(Slot::bytes(bytes.as_ptr(), bytes.len()));
        self.buffers.push(bytes);
    }

    /// Hands `value` over to C++, which releases it.
    pub fn object(&mut self, value: impl Any) {
        self.word(Kind::Object, into_raw(Box::new(value)));
    }
}

fn into_raw(object: Object) -> u64 {
    Box::into_raw(Box::new(object)).expose_provenance() as u64
}

/// Makes the call `name`. The first slot of the answer is an object that owns it. Then comes
/// `Nothing` and the results, or the kind of an error and its message.
///
/// # Safety
///
/// `name` must be a C string, and `arguments` must point to `count` slots, each holding what its
/// [`Kind`] says, with all that they point to valid throughout the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tremula_call(
    name: *const c_char,
    arguments: *const Slot,
    count: usize,
) -> *const Slot {
    // SAFETY: the caller's contract; an empty list may have a null address, which is not used.
    let (name, slots) = unsafe {
        (
            CStr::from_ptr(name),
            if count == 0 { &[] } else { std::slice::from_raw_parts(arguments, count) },
        )
    };
    let name = name.to_str().unwrap_or_default();
    let mut reply = Reply::default();
    reply.word(Kind::Object, 0);
    reply.word(Kind::Nothing, 0);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        crate::calls::dispatch(name, &mut Arguments(slots.iter()), &mut reply)
    }));
    if let Err(error) = outcome.unwrap_or_else(|_| {
        Err(error!(Runtime, "Tremula failed in '{name}', which is a bug in Tremula"))
    }) {
        reply.slots.truncate(1);
        reply.bytes(<&str>::from(error.kind()).into());
        reply.bytes(error.to_string().into());
    }
    let first = reply.slots.as_mut_ptr();
    let owner = into_raw(Box::new(reply));
    // SAFETY: moving the reply did not move its slots, of which there are at least two.
    unsafe { (*first).first = owner };
    first
}

/// Drops an object.
///
/// # Safety
///
/// `object` must come from an `Object` slot of an answer, and must not be used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tremula_release(object: *mut c_void) {
    // SAFETY: the caller's contract; such pointers come from `into_raw`.
    drop(unsafe { Box::from_raw(object.cast::<Object>()) });
}
