//! What keeps work from being merged unread.
