//! The tremula and popc commands.
