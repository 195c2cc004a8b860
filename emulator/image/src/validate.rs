//! Checks that every index and address of an executable is in range, so that users need not.

use crate::{Connection, Direction, Executable, Geometry, Image, Location, Region, Step};
use tremula_isa::WORKERS;
use tremula_isa::memory_map::{self, BASE, END, INTERLEAVED_BASE};

/// How deep steps may nest, through calls too.
pub(crate) const MAX_NESTING: usize = 500;

/// An executable that contradicts itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the executable is invalid: {0}")]
pub struct InvalidExecutable(pub String);

type Checked<T = ()> = Result<T, InvalidExecutable>;

macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if $condition { Ok(()) } else { Err(InvalidExecutable(format!($($message)+))) }?
    };
}

fn item<'a, T>(items: &'a [T], index: u32, what: &str) -> Checked<&'a T> {
    items
        .get(index as usize)
        .ok_or_else(|| InvalidExecutable(format!("there is no {what} {index}")))
}

impl Executable {
    /// Whether the machine can run it.
    pub fn validate(&self) -> Checked {
        let tiles = self.geometry.tiles();
        require!((1..=Geometry::MAX_TILES).contains(&tiles), "a device cannot have {tiles} tiles");
        require!(
            self.tiles.len() == tiles as usize,
            "it describes {} of {tiles} tiles",
            self.tiles.len()
        );
        require!((1..=tiles).contains(&self.replicas), "it has {} replicas", self.replicas);
        self.images.iter().try_for_each(check_image)?;
        for (tile, memory) in (0..).zip(&self.tiles) {
            memory.image.map(|index| item(&self.images, index, "image")).transpose()?;
            for segment in &memory.data {
                let bytes = segment.bytes.len().try_into().unwrap_or(u32::MAX);
                self.check_region(&Region { tile, address: segment.address, bytes })?;
            }
            for placement in &memory.placements {
                item(&self.variable_names, placement.name, "variable")?;
                self.check_region(&Region {
                    tile,
                    address: placement.address,
                    bytes: placement.bytes,
                })?;
            }
        }
        for temporary in &self.liveness.temporaries {
            item(&self.variable_names, temporary.name, "variable")?;
        }
        self.check_compute_sets()?;
        self.check_names()?;
        for message in self.exchanges.iter().flat_map(|exchange| &exchange.messages) {
            self.check_region(&message.source)?;
            for &Location { tile, address } in &message.destinations {
                self.check_region(&Region { tile, address, bytes: message.source.bytes })?;
            }
        }
        for stream in &self.streams {
            require!(stream.replica < self.replicas, "stream `{}` serves no replica", stream.name);
        }
        for tensor in &self.host_tensors {
            self.check_regions(&tensor.regions)?;
        }
        for print in &self.prints {
            let bytes = print
                .shape
                .iter()
                .try_fold(print.element.size().into(), |all: u64, dim| all.checked_mul(*dim));
            require!(
                Some(self.check_regions(&print.regions)?) == bytes,
                "`{}` is not of its shape",
                print.title
            );
            require!(print.shape.len() <= MAX_NESTING, "`{}` has too many dimensions", print.title);
        }
        let mut depths = Vec::new();
        for function in &self.functions {
            depths.push(self.check_step(function, 0, &depths)?);
        }
        self.programs.iter().try_for_each(|program| self.check_step(program, 0, &depths).map(drop))
    }

    /// Whether all of `regions` are data on this device. Returns their bytes together.
    pub fn check_regions(&self, regions: &[Region]) -> Checked<u64> {
        regions.iter().try_fold(0, |total, region| {
            self.check_region(region).map(|()| total + u64::from(region.bytes))
        })
    }

    fn check_region(&self, &Region { tile, address, bytes }: &Region) -> Checked {
        let image = item(&self.tiles, tile, "tile")?
            .image
            .and_then(|index| self.images.get(index as usize));
        let fits =
            address >= image.map_or(BASE, Image::code_end) && address.saturating_add(bytes) <= END;
        require!(fits, "{bytes} bytes at {address:#x} are outside the data memory of tile {tile}");
        Ok(())
    }

    fn check_names(&self) -> Checked {
        let tiles = self.geometry.tiles();
        require!(tiles.is_multiple_of(self.replicas), "its replicas are not of one size");
        let in_replica = |region: &Region| {
            let fits = region.address >= BASE && region.address.saturating_add(region.bytes) <= END;
            require!(fits && region.tile < tiles / self.replicas, "a name is given to no memory");
            Ok(())
        };
        for variable in &self.names.variables {
            variable.regions.iter().try_for_each(in_replica)?;
            let size = u64::from(variable.element.size());
            let bytes =
                variable.shape.iter().try_fold(size, |all, dim| all.checked_mul(*dim.max(&1)));
            require!(
                bytes.is_some() && variable.shape.len() <= MAX_NESTING,
                "`{}` is too large",
                variable.name
            );
        }
        let is_ordered = |all: &Vec<Connection>| all.is_sorted_by_key(|one| (one.tile, one.launch));
        require!(self.names.connections.iter().all(is_ordered), "its fields are out of order");
        for &Connection { tile, address, bytes, field, .. } in
            self.names.connections.iter().flatten()
        {
            in_replica(&Region { tile, address, bytes })?;
            item(&self.names.fields, field, "field")?;
        }
        Ok(())
    }

    fn check_compute_sets(&self) -> Checked {
        for set in &self.compute_sets {
            self.check_regions(&set.status)?;
            require!(
                set.tiles.is_sorted_by(|a, b| a.tile < b.tile),
                "the tiles of `{}` are out of order",
                set.name
            );
            for work in &set.tiles {
                require!(
                    item(&self.tiles, work.tile, "tile")?.image.is_some(),
                    "tile {} has no code",
                    work.tile
                );
                for launch in &work.launches {
                    let name = item(&self.vertex_types, launch.vertex_type, "vertex type")?;
                    let usable =
                        memory_map::is_executable(launch.entry) && launch.state.is_multiple_of(4);
                    require!(
                        usable,
                        "a vertex {name} on tile {} has a bad entry or state",
                        work.tile
                    );
                }
            }
        }
        Ok(())
    }

    /// Returns the greatest depth in `step`, which is at `depth`.
    fn check_step(&self, step: &Step, depth: usize, function_depths: &[usize]) -> Checked<usize> {
        require!(depth < MAX_NESTING, "programs nest more than {MAX_NESTING} deep");
        let scalar = |region: &Region| {
            require!(
                matches!(region.bytes, 1 | 2 | 4 | 8),
                "a predicate has {} bytes",
                region.bytes
            );
            self.check_region(region)
        };
        let children: Vec<&Step> = match step {
            Step::Sequence(steps) | Step::Concurrent(steps) => steps.iter().collect(),
            Step::Compute(index) => {
                item(&self.compute_sets, *index, "compute set").map(|_| vec![])?
            }
            Step::Exchange(index) => item(&self.exchanges, *index, "exchange").map(|_| vec![])?,
            Step::Print(index) => item(&self.prints, *index, "print").map(|_| vec![])?,
            Step::Transfer { stream, regions } => {
                let (stream, bytes) =
                    (item(&self.streams, *stream, "stream")?, self.check_regions(regions)?);
                let way = if stream.direction == Direction::ToHost { "to" } else { "from" };
                require!(
                    bytes == stream.bytes(),
                    "a copy {way} stream `{}` is not of its size",
                    stream.name
                );
                vec![]
            }
            Step::Repeat { body, .. } => vec![body],
            Step::While { condition, predicate, body, .. } => {
                scalar(predicate).map(|()| vec![&**condition, body])?
            }
            Step::If { predicate, then, otherwise } => {
                scalar(predicate).map(|()| vec![&**then, otherwise])?
            }
            Step::Switch { selector, cases, default } => {
                scalar(selector)?;
                cases.iter().map(|case| &case.1).chain([&**default]).collect()
            }
            Step::Call(index) => {
                let deepest = depth + 1 + item(function_depths, *index, "earlier function")?;
                require!(deepest < MAX_NESTING, "programs nest more than {MAX_NESTING} deep");
                return Ok(deepest);
            }
            Step::Sync { .. } | Step::Abort(_) => vec![],
        };
        children.into_iter().try_fold(depth, |most, child| {
            Ok(self.check_step(child, depth + 1, function_depths)?.max(most))
        })
    }
}

fn check_image(image: &Image) -> Checked {
    let code_fits = image.code.len() <= (INTERLEAVED_BASE - BASE) as usize
        && image.code.len().is_multiple_of(4);
    require!(code_fits, "an image has {} bytes of code", image.code.len());
    let data_end = u64::from(image.data_address) + image.data.len() as u64;
    let ordered =
        image.code_end() <= image.data_address && data_end <= image.end.into() && image.end <= END;
    let stack = image.stack(WORKERS);
    let fits = |worker: usize| (stack.end..=END).contains(&image.stack(worker).end);
    let has_stacks = stack.start >= image.data_address && (0..WORKERS).all(fits);
    require!(has_stacks, "the stacks of an image are outside its memory");
    require!(ordered, "the globals of an image are outside its memory");
    require!(
        image.symbols.is_sorted_by_key(|symbol| symbol.address),
        "the symbols of an image are out of order"
    );
    Ok(())
}
