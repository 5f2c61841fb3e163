//! Writes commit messages and the pull request's title. `content` decides what they say, and `style` their form.

mod content;
mod style;

pub use content::Content;
pub use style::Style;
