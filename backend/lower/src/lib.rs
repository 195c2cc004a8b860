//! Lowers a workload to an executable.
