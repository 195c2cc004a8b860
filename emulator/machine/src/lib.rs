//! Runs an executable: supersteps, exchange and host streams.
