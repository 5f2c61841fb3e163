//! Which settings files are run, and names with a slip.
