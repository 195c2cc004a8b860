//! Workloads: tensors, vertices, programs and their validation.
