//! Tasks that are called off, left to a person or edited.
