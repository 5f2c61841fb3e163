//! Checks run the code of their own checkout.
