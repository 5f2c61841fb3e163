//! What a call costs, and which account pays for it.
