//! Sources of the headers and libraries that run on tiles.
