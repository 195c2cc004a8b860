//! popc as a library: the toolchain, vertex discovery and the cache.
