//! Colossus assembly text to objects.
