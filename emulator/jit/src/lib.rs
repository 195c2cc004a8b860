//! Translation of tile code to host code.
