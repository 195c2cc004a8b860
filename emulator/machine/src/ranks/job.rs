//! The ranks of a job, for as long as the user's program runs.

use super::alarm::{Alarm, RunId};
use super::link::{Link, Wire};
use super::member::Channel;
use super::protocol::{GREETING, Hello, Line, Ticket};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::JoinHandle;
use tremula_observe::lock;

/// Control programs are read by recursion.
const STACK_BYTES: usize = 16 << 20;

/// What a rank has taken and done, over all the devices of a job.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// The most bytes of memory that it had resident.
    pub peak_memory: u64,
    /// The size of its shares of executables.
    pub bytes_loaded: u64,
    /// Those that it sent during runs.
    pub messages: u64,
    /// Their size.
    pub bytes_sent: u64,
    /// Those that it took part in during runs.
    pub reductions: u64,
}

impl Usage {
    pub(super) fn add_run(&mut self, [messages, bytes, reductions]: [u64; 3]) {
        self.messages += messages;
        self.bytes_sent += bytes;
        self.reductions += reductions;
    }
}

/// What rank 0 tells the others, apart from all devices.
#[derive(Serialize, Deserialize)]
enum Notice {
    OpenChannel,
    Stop { channel: usize, run: RunId },
    End,
}

/// What every rank keeps.
struct Rank {
    all: Wire,
    cores: usize,
    channels: Vec<Arc<Channel>>,
    usage: Arc<Mutex<Usage>>,
    /// How many rank 0 has been asked for.
    devices: u64,
}

impl Rank {
    fn new(all: Box<dyn Link>, cores: usize) -> Rank {
        let (channels, usage, devices) = Default::default();
        Rank { all: Wire::new(all), cores, channels, usage, devices }
    }

    /// Returns its index.
    fn open_channel(&mut self) -> usize {
        let (wire, usage) = (Arc::new(self.all.duplicate()), self.usage.clone());
        let channel = Channel { wire, alarm: Alarm::default(), cores: self.cores, usage };
        self.channels.push(Arc::new(channel));
        self.channels.len() - 1
    }

    fn gather_usage(&self) -> Vec<Usage> {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        let peak_memory = 1024 * peak.and_then(|text| text.trim().parse().ok()).unwrap_or(0);
        self.all.gather(Usage { peak_memory, ..*lock(&self.usage) })
    }
}

fn spawn(work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    thread.expect("the host has room for a thread")
}

/// A job, as rank 0 holds it. Programs that have [`Job::address`] in their
/// [`JOB_VARIABLE`](super::JOB_VARIABLE) load their devices onto its ranks.
pub struct Job {
    address: String,
    desk: Arc<Desk>,
}

/// What the threads of rank 0 share.
struct Desk {
    rank: Mutex<Rank>,
    /// The channels that no device has.
    idle: Mutex<Vec<usize>>,
    callers: Mutex<Callers>,
    hung_up: Condvar,
}

#[derive(Default)]
struct Callers {
    lines: BTreeMap<u64, UnixStream>,
    are_refused: bool,
}

impl Job {
    /// On rank 0: starts to take devices. A machine on this rank has so many `cores`.
    pub fn open(all: Box<dyn Link>, cores: usize) -> io::Result<Job> {
        // An abstract address leaves no file behind, however the job ends.
        let address = format!("tremula-{:016x}", RandomState::new().hash_one(std::process::id()));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&address)?)?;
        let (idle, callers, hung_up) = Default::default();
        let desk =
            Arc::new(Desk { rank: Mutex::new(Rank::new(all, cores)), idle, callers, hung_up });
        let job = Job { address, desk: desk.clone() };
        spawn(move || {
            for (number, socket) in (1..).zip(listener.incoming().flatten()) {
                let desk = desk.clone();
                spawn(move || desk.attend(number, socket));
            }
        });
        Ok(job)
    }

    /// Where programs find it.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Stops any device that is left, and lets the other ranks go. Returns the usage of each rank.
    pub fn close(self) -> Vec<Usage> {
        let mut callers = lock(&self.desk.callers);
        callers.are_refused = true;
        callers.lines.values().for_each(|line| drop(line.shutdown(Shutdown::Both)));
        drop(self.desk.hung_up.wait_while(callers, |callers| !callers.lines.is_empty()));
        let rank = lock(&self.desk.rank);
        rank.channels.iter().for_each(|channel| channel.close());
        rank.all.announce(&Notice::End);
        rank.gather_usage()
    }

    /// On the other ranks: does as rank 0 says, until that closes the job.
    pub fn follow(all: Box<dyn Link>, cores: usize) {
        let (mut rank, mut threads) = (Rank::new(all, cores), Vec::new());
        loop {
            match rank.all.receive(0) {
                Notice::OpenChannel => {
                    let index = rank.open_channel();
                    let channel = rank.channels[index].clone();
                    threads.push(spawn(move || channel.follow()));
                }
                Notice::Stop { channel, run } => rank.channels[channel].alarm.raise(run),
                Notice::End => break,
            }
        }
        threads.into_iter().for_each(|thread| thread.join().expect("a panic ends the process"));
        rank.gather_usage();
    }
}

impl Desk {
    /// Serves the caller of that `number` until it hangs up.
    fn attend(&self, number: u64, socket: UnixStream) {
        let Ok(handle) = socket.try_clone() else { return };
        let mut line = Line::new(socket);
        match &mut *lock(&self.callers) {
            Callers { lines, are_refused: false } if line.is_trusted() => {
                lines.insert(number, handle)
            }
            _ => return,
        };
        match line.send(&GREETING).and_then(|()| line.receive()) {
            Ok(Hello::Device) => self.serve_device(&mut line),
            Ok(Hello::Alarm(ticket)) => self.serve_alarm(ticket, &mut line),
            Err(_) => {}
        }
        lock(&self.callers).lines.remove(&number);
        self.hung_up.notify_all();
    }

    fn serve_device(&self, line: &mut Line) {
        let idle = lock(&self.idle).pop();
        let (index, channel, device) = {
            let mut rank = lock(&self.rank);
            let index = idle.unwrap_or_else(|| {
                rank.all.announce(&Notice::OpenChannel);
                rank.open_channel()
            });
            rank.devices += 1;
            (index, rank.channels[index].clone(), rank.devices)
        };
        if line.send(&Ticket { ranks: channel.wire.ranks, channel: index, device }).is_ok() {
            channel.lead(device, line);
        }
        lock(&self.idle).push(index);
    }

    fn serve_alarm(&self, Ticket { channel, device, .. }: Ticket, line: &mut Line) {
        let stop = |number: u64| {
            let (rank, run) = (lock(&self.rank), (device, number));
            if let Some(own) = rank.channels.get(channel) {
                own.alarm.raise(run);
                rank.all.announce(&Notice::Stop { channel, run });
            }
        };
        std::iter::from_fn(|| line.receive().ok()).for_each(stop);
        // The program may have died in the middle of a run.
        stop(u64::MAX);
    }
}
