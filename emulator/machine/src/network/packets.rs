//! Packets between tiles and the host. They are answered with no fixed timing.

use super::{Device, Network, Outcome};
use crate::fabric::at_rate;
use rustc_hash::{FxHashMap, FxHashSet};
use tremula_image::Geometry;
use tremula_isa::memory_map::{BASE, END};
use tremula_observe::{FaultKind, Hazard};
use tremula_tile::Origin;

const HEADER_BYTES: usize = 8;
/// A read names its destination in such units.
const DESTINATION_UNIT: u32 = 32;
/// The bits of a physical id that the tile which speaks for it shares.
const SPEAKER_BITS: u32 = 0x3d;
/// The first word of a request has so many of its bits.
const REQUEST_BITS: u32 = 24;

/// One IPU's link to the host.
#[derive(Default)]
pub struct HostLink {
    /// The tiles that a request has named since the last barrier.
    requested: FxHashSet<u32>,
    /// What each tile has sent that has not been served, and its last send.
    unserved: FxHashMap<u32, (Vec<u8>, Origin)>,
    /// When each tile's last packet is answered.
    answers: FxHashMap<u32, u64>,
    /// When the link is free.
    free: u64,
}

impl HostLink {
    pub fn answered(&self, tile: u32) -> u64 {
        self.answers.get(&tile).copied().unwrap_or(0)
    }

    pub fn end_phase(&mut self) {
        self.requested.clear();
    }

    /// Why `tile` hears no more from the host.
    pub fn why_silent(&self, tile: u32) -> &'static str {
        match self.unserved.contains_key(&tile) && !self.requested.contains(&tile) {
            true => "and no request has named it since the last barrier",
            false => "and has asked for none of them: words from other tiles do not count",
        }
    }
}

/// A header's meaning.
enum Packet {
    /// Lets the tiles of these bits send.
    Request(u64),
    Write {
        offset: usize,
        bytes: usize,
    },
    Read {
        offset: usize,
        bytes: usize,
        id: u32,
        address: u32,
    },
}

impl Packet {
    fn parse(header: &[u8; HEADER_BYTES]) -> Result<Packet, String> {
        let header = u64::from_le_bytes(*header);
        let (first, second) = (header as u32, (header >> 32) as u32);
        let (format, length) = (first >> 29, second as usize % 16);
        let unit = if format % 2 == 0 { 4 } else { 64 };
        let bytes = unit * if length == 0 && format % 2 == 1 { 16 } else { length };
        let offset = unit * (second << 1 >> 5) as usize;
        match format {
            0 => Ok(Packet::Request(
                (u64::from(first) % (1 << REQUEST_BITS)) | (u64::from(second) << REQUEST_BITS),
            )),
            4 | 5 => Ok(Packet::Write { offset, bytes }),
            6 | 7 => Ok(Packet::Read {
                offset,
                bytes,
                id: first >> 15 & 0x7ff,
                address: BASE + DESTINATION_UNIT * (first & 0x7fff),
            }),
            _ => Err(format!(
                "a packet of format {format} goes to another IPU, and its fields are not published"
            )),
        }
    }
}

impl Network {
    /// Serves the packets of the `paused` tiles of `ipu`.
    pub(super) fn carry_packets(
        &mut self,
        ipu: usize,
        paused: &[u32],
        device: &mut Device,
        pages: Option<&mut [u8]>,
    ) -> Outcome {
        let link = &mut self.ipus[ipu].host;
        for &tile in paused.iter().filter(|tile| self.standings[**tile as usize].sends) {
            let sender = &mut self.wires.senders[tile as usize];
            for index in
                std::mem::replace(&mut sender.unparsed, sender.uncaptured)..sender.uncaptured
            {
                let message = &sender.messages[index];
                if message.burst.to_host {
                    let (bytes, last) = link.unserved.entry(tile).or_default();
                    bytes.extend(sender.content(index, 0..message.burst.items));
                    *last = message.origin;
                }
            }
        }
        if link.unserved.is_empty() {
            return Ok(());
        }
        let mut tiles = Vec::from_iter(link.unserved.keys().copied());
        tiles.sort_unstable();
        let Some(pages) = pages else {
            let message = "packets to the host are not modelled in a vertex, since where Poplar's runtime keeps its buffers is not published";
            return Err(Hazard::new(
                FaultKind::NotModelled,
                tiles[0],
                link.unserved[&tiles[0]].1,
                message.into(),
            )
            .into());
        };
        // Requests come first in their tiles' streams, and may be for any other tile.
        let (twice, geometry) = (tiles.iter().chain(&tiles), self.geometry);
        twice.copied().try_for_each(|tile| link.serve(geometry, tile, device, pages))
    }
}

impl HostLink {
    fn serve(
        &mut self,
        geometry: Geometry,
        tile: u32,
        device: &mut Device,
        pages: &mut [u8],
    ) -> Outcome {
        let Some((stream, last)) = self.unserved.remove(&tile) else { return Ok(()) };
        let fail = |kind, message| Box::new(Hazard::new(kind, tile, last, message));
        let (chip, own, mut rest) = (geometry.chip, tile % geometry.tiles_per_ipu, &stream[..]);
        let (size, host) = (pages.len(), |offset: usize, bytes: usize| offset..offset + bytes);
        let outside = |offset| {
            fail(
                FaultKind::InvalidAddress,
                format!(
                    "a packet reaches the host's offset {offset:#x}, and its pages have {size} bytes"
                ),
            )
        };
        while let Some((header, payload)) = rest.split_first_chunk() {
            let (bytes, payload) = match Packet::parse(header)
                .map_err(|text| fail(FaultKind::NotModelled, text))?
            {
                Packet::Request(bits) => {
                    let ids = (0..u64::BITS)
                        .filter(|bit| bits >> bit & 1 != 0)
                        .map(|bit| 64 * (bit / 2) + 2 * (bit % 2));
                    let speaker = chip.physical_id(own) & SPEAKER_BITS;
                    self.requested
                        .extend(ids.map(|id| tile - own + chip.tile_with_id(id | speaker)));
                    (0, payload)
                }
                _ if !self.requested.contains(&tile) => break,
                Packet::Write { offset, bytes } => {
                    let Some((words, payload)) = payload.split_at_checked(bytes) else { break };
                    pages
                        .get_mut(host(offset, bytes))
                        .ok_or_else(|| outside(offset))?
                        .copy_from_slice(words);
                    (bytes, payload)
                }
                Packet::Read { id, .. } if id != chip.physical_id(own) => {
                    return Err(fail(
                        FaultKind::NotModelled,
                        format!("a read for another tile, of physical id {id}, is not modelled"),
                    ));
                }
                Packet::Read { address, bytes, .. } if address as usize + bytes > END as usize => {
                    return Err(fail(
                        FaultKind::ReceiveError,
                        format!("a packet reads to {address:#x}, outside tile memory"),
                    ));
                }
                Packet::Read { offset, bytes, address, .. } => {
                    device.store_from_host(
                        tile,
                        address,
                        pages.get(host(offset, bytes)).ok_or_else(|| outside(offset))?,
                    );
                    // An empty read, which closes a series of writes, counts as one word.
                    let due = &mut device.tile(tile).shared.port.words_due;
                    *due = due.saturating_sub((bytes as u32 / 4).max(1));
                    (bytes, payload)
                }
            };
            self.free =
                self.free.max(last.cycle) + at_rate(geometry, bytes as u64, chip.costs().host_mb_s);
            self.answers.insert(tile, self.free + chip.costs().host_latency);
            rest = payload;
        }
        if !rest.is_empty() {
            self.unserved.insert(tile, (rest.to_vec(), last));
        }
        Ok(())
    }
}
