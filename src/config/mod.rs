//! Settings, and what is detected where none is given.
