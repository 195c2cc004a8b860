//! The copies within a tile that an exchange holds: of what never leaves it, and of what the fabric
//! cannot deliver in place because it is not whole aligned words. The graph compiler leaves only a
//! few words to these, and executables of version 1 have all their copies here.

use super::{WORD, ports};
use rustc_hash::{FxHashMap, FxHashSet};
use tremula_image::{Costs, Message};

/// What one tile's copies would take by each means.
struct Means {
    supervisor: u64,
    workers: u64,
    /// Sending them to itself, if they are whole words.
    fabric: Option<u64>,
}

/// Adds to `busy` what each tile's copies take by the soonest means. Only a tile that sends to others
/// can send to itself.
pub fn add(messages: &[Message], costs: &Costs, busy: &mut FxHashMap<u32, u64>) {
    let (mut tiles, mut senders) = (FxHashMap::<u32, Means>::default(), FxHashSet::default());
    for message in messages.iter().filter(|message| message.source.bytes > 0) {
        let (source, stays) = (message.source, ports::listeners(message).is_empty());
        senders.extend((!stays).then_some(source.tile));
        for to in &message.destinations {
            let alignment = 1 << (source.address | to.address | source.bytes | 8).trailing_zeros();
            if stays || alignment < WORD {
                let none = Means { supervisor: 0, workers: costs.copy_start, fabric: Some(0) };
                let means = tiles.entry(to.tile).or_insert(none);
                let per_cycle = if alignment < WORD { 1 } else { alignment };
                let words = message.runs() * u64::from(source.bytes / alignment.min(WORD));
                means.supervisor += costs.copy_word * words;
                means.workers +=
                    message.runs() * (costs.copy_piece + u64::from(source.bytes / per_cycle));
                means.fabric = means.fabric.filter(|_| alignment >= WORD).map(|sum| sum + words);
            }
        }
    }
    for (tile, Means { supervisor, workers, fabric }) in tiles {
        let fabric = fabric.filter(|_| senders.contains(&tile)).unwrap_or(u64::MAX);
        *busy.entry(tile).or_default() += supervisor.min(workers).min(fabric);
    }
}
