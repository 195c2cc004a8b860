//! Links one image for each distinct set of vertex classes.

use rustc_hash::FxHashMap;
use tremula_graph::{Result, VertexId, Workload, error};
use tremula_image::Image;
use tremula_object::{LinkError, Linker, Object, StackSizes};

/// The images, and which tile holds which.
pub struct Images {
    images: Vec<Image>,
    /// For each image, the entry address of each of its classes.
    entries: Vec<FxHashMap<u32, u32>>,
    of_tile: Vec<Option<u32>>,
}

impl Images {
    pub fn link(workload: &Workload, vertices: &[VertexId], stacks: StackSizes) -> Result<Self> {
        let mut classes = vec![Vec::new(); workload.replica_geometry().tiles() as usize];
        for &id in vertices {
            let (on_tile, class) = (
                &mut classes[crate::tile_of(workload, id) as usize],
                workload.vertices()[id.index()].class,
            );
            if let Err(place) = on_tile.binary_search(&class) {
                on_tile.insert(place, class);
            }
        }
        let mut linked =
            Self { images: Vec::new(), entries: Vec::new(), of_tile: vec![None; classes.len()] };
        if vertices.is_empty() {
            return Ok(linked);
        }
        let runtime = tremula_driver::runtime(workload.device().chip.arch())
            .map_err(|e| error!(Compilation, "{e}"))?;
        let objects: Vec<&Object> =
            workload.codelets().iter().map(|unit| &unit.code.object).collect();
        let linker = Linker::new(&objects, &runtime).map_err(|e| error!(Link, "{e}"))?;
        let mut known: FxHashMap<&[u32], u32> = FxHashMap::default();
        for (tile, set) in classes.iter().enumerate().filter(|(_, set)| !set.is_empty()) {
            let index = *known.entry(set).or_insert(linked.images.len() as u32);
            if index as usize == linked.images.len() {
                linked
                    .add(workload, &linker, set, stacks)
                    .map_err(|e| e.within(format_args!("tile {tile}")))?;
            }
            linked.of_tile[tile] = Some(index);
        }
        Ok(linked)
    }

    fn add(
        &mut self,
        workload: &Workload,
        linker: &Linker,
        classes: &[u32],
        stacks: StackSizes,
    ) -> Result<()> {
        let metadata = |class: u32| &workload.classes()[class as usize].metadata;
        let entries: Vec<_> = classes
            .iter()
            .map(|&class| (metadata(class).entry.as_str(), metadata(class).kind))
            .collect();
        let image = linker.link(&entries, stacks).map_err(|e| match e {
            LinkError::TooLarge { .. } => error!(Memory, "{e}"),
            _ => error!(Link, "{e}"),
        })?;
        let addresses = classes.iter().zip(&entries).map(|(&class, (entry, _))| {
            Ok((
                class,
                image.address_of(entry).ok_or_else(|| error!(Link, "nothing defines '{entry}'"))?,
            ))
        });
        self.entries.push(addresses.collect::<Result<_>>()?);
        self.images.push(image);
        Ok(())
    }

    /// The image of `tile` and its index, if the tile runs any code.
    pub fn on_tile(&self, tile: u32) -> Option<(u32, &Image)> {
        self.of_tile[tile as usize].map(|index| (index, &self.images[index as usize]))
    }

    /// Where a class that runs on `tile` is entered.
    pub fn entry(&self, tile: u32, class: u32) -> u32 {
        let (index, _) = self.on_tile(tile).expect("a tile with a vertex has an image");
        self.entries[index as usize][&class]
    }

    pub fn into_images(self) -> Vec<Image> {
        self.images
    }
}
