//! Finds and loads the adapter for the MPI that has started this process.

use anyhow::{Context, Result, anyhow, ensure};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use std::ffi::c_void;
use std::path::PathBuf;
use tremula_machine::ranks::{Link, Tally};
use tremula_mpi::{Handle, Interface, Parcel, SYMBOL, Swap, World};

/// A family of MPI libraries that share a binary interface.
pub struct Family {
    /// As in the adapter's file, and in `TREMULA_MPI`.
    pub name: &'static str,
    /// Debian's, to build with it and to run.
    pub packages: &'static str,
    /// Where its launcher says how many ranks it has started.
    size_variable: &'static str,
}

pub const FAMILIES: [Family; 2] = [
    Family {
        name: "openmpi",
        packages: "openmpi-bin and libopenmpi-dev",
        size_variable: "OMPI_COMM_WORLD_SIZE",
    },
    Family { name: "mpich", packages: "mpich and libmpich-dev", size_variable: "PMI_SIZE" },
];

impl Family {
    /// In an SDK it is among the libraries, and in a build folder beside this program.
    fn path(&self) -> Option<PathBuf> {
        let (program, file) = (std::env::current_exe().ok()?, format!("tremula-{}.so", self.name));
        let places = [PathBuf::from("../lib").join(&file), file.into()];
        places
            .map(|place| program.with_file_name("").join(place))
            .into_iter()
            .find(|one| one.exists())
    }

    /// Says what to install if it fails.
    pub fn load(&self) -> Result<&'static Interface> {
        let Family { name, packages, .. } = self;
        let path = self.path().with_context(|| {
            format!("Tremula was built without {name}: install {packages}, and build it again")
        })?;
        // SAFETY: the file is a part of Tremula, and the symbol's name fixes its type. The library is
        // never unloaded. MPI's own plug-ins look for its symbols among the global ones.
        unsafe {
            let library = Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL).map_err(|error| {
                anyhow!("{name} cannot be loaded ({error}): install {packages}")
            })?;
            let interface = *library.get::<*const Interface>(SYMBOL.as_bytes())?;
            std::mem::forget(library);
            Ok(&*interface)
        }
    }

    fn launched(&self) -> Option<u32> {
        std::env::var(self.size_variable).ok()?.parse().ok()
    }
}

fn choose() -> Result<&'static Interface> {
    let named = |name: &str| FAMILIES.iter().find(|family| family.name == name);
    let given = tremula_machine::observe::variable("TREMULA_MPI", "openmpi or mpich", named)?;
    match given.or_else(|| FAMILIES.iter().find(|family| family.launched().is_some())) {
        Some(family) => family.load(),
        None => FAMILIES[0].load().or_else(|error| FAMILIES[1].load().map_err(|_| error)),
    }
}

/// MPI, between its start and its end.
pub struct Mpi {
    interface: &'static Interface,
    pub world: World,
}

impl Mpi {
    /// Only once in a process.
    pub fn start() -> Result<Mpi> {
        let interface = choose()?;
        // SAFETY: this is the first call, and the only one of `start`.
        let world = unsafe { (interface.start)() };
        let mpi = Mpi { interface, world };
        match mpi.check() {
            Ok(()) => Ok(mpi),
            Err(error) => {
                mpi.finish();
                Err(error)
            }
        }
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.world.all.0.is_null(), "this MPI does not offer MPI_THREAD_MULTIPLE");
        // With the wrong library every process would take itself for rank 0, and run the program.
        let by_slurm = || std::env::var("SLURM_STEP_NUM_TASKS").ok()?.parse().ok();
        let launched = FAMILIES.iter().find_map(Family::launched).or_else(by_slurm).unwrap_or(1);
        ensure!(
            launched == 1 || self.world.ranks > 1,
            "{launched} ranks were started, but MPI does not join them: set TREMULA_MPI to openmpi \
             or mpich, whichever suits the launcher"
        );
        Ok(())
    }

    /// It must not be used after [`Mpi::finish`].
    pub fn link(&self) -> Box<dyn Link> {
        Box::new(Communicator {
            interface: self.interface,
            world: self.world,
            handle: self.world.all,
        })
    }

    pub fn finish(self) {
        // SAFETY: the job has closed, so its links are idle for good, and this thread started MPI.
        unsafe { (self.interface.finish)() }
    }
}

#[derive(Clone, Copy)]
struct Communicator {
    interface: &'static Interface,
    world: World,
    handle: Handle,
}

unsafe extern "C" fn extend(inbox: *mut c_void, bytes: usize) -> *mut u8 {
    // SAFETY: `swap` lends us its inbox.
    tremula_machine::ranks::make_room(unsafe { &mut *inbox.cast() }, bytes).as_mut_ptr()
}

impl Link for Communicator {
    fn rank(&self) -> u32 {
        self.world.rank
    }

    fn ranks(&self) -> u32 {
        self.world.ranks
    }

    fn swap(&self, outgoing: &[(u32, &[u8])], senders: &[u32], inbox: &mut Vec<u8>) {
        let parcel =
            |&(to, bytes): &(u32, &[u8])| Parcel { to, bytes: bytes.as_ptr(), len: bytes.len() };
        let parcels = Vec::from_iter(outgoing.iter().map(parcel));
        let swap = Swap {
            parcels: parcels.as_ptr(),
            parcel_count: parcels.len(),
            senders: senders.as_ptr(),
            sender_count: senders.len(),
            inbox: std::ptr::from_mut(inbox).cast(),
            extend,
        };
        // SAFETY: the handle is the adapter's, and all that `swap` points to outlives the call.
        unsafe { (self.interface.swap)(self.handle, &swap) }
    }

    fn reduce(&self, tallies: &mut [Tally]) {
        // SAFETY: the handle is the adapter's, and the rest describes a slice.
        unsafe { (self.interface.reduce)(self.handle, tallies.as_mut_ptr(), tallies.len()) }
    }

    fn duplicate(&self) -> Box<dyn Link> {
        // SAFETY: the handle is the adapter's.
        let handle = unsafe { (self.interface.duplicate)(self.handle) };
        Box::new(Communicator { handle, ..*self })
    }
}
