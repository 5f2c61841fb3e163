//! The user's checkout is left as it was.
