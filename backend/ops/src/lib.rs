//! Library operations, expanded into ordinary vertices.
