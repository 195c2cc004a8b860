//! Speed ratios against peers.
