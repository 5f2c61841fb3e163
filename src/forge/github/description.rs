//! Reads a pull request's description, and knows where GitHub looks for its template.

use anyhow::{Context, Result};

use super::GitHub;
use crate::forge::PullRequest;
use crate::model::text::pattern;

/// The most characters of a description.
pub const LIMIT: usize = 65_536;

/// The folders that may hold a template, in the order in which they count.
const PLACES: [&str; 3] = [".github/", "", "docs/"];

impl GitHub {
    pub async fn description(&self, pr: &PullRequest) -> Result<String> {
        let view = self.view(pr.number, "body").await?;
        Ok(view["body"].as_str().context("gh's answer has no description")?.into())
    }
}

/// Returns the template among a commit's files. A single file comes before a folder of templates. In such a
/// folder, only a lone or a default template is chosen, since the others are for kinds of change.
pub fn choose_template(paths: &[String]) -> Option<&str> {
    let is_template =
        |name: &str| pattern!(r"(?i)^pull[_-]request[_-]template(?:\.(?:md|markdown|txt))?$").is_match(name);
    for place in PLACES {
        if let Some(path) = paths.iter().find(|path| below(path, place).is_some_and(is_template)) {
            return Some(path);
        }
    }
    for place in PLACES {
        let mut in_folder = Vec::new();
        for path in paths {
            if let Some((folder, name)) = below(path, place).and_then(|rest| rest.split_once('/'))
                && is_template(folder)
                && pattern!(r"(?i)^[^./][^/]*\.(?:md|markdown|txt)$").is_match(name)
                && !name.eq_ignore_ascii_case("readme.md")
            {
                in_folder.push((path.as_str(), name));
            }
        }
        let default =
            in_folder.iter().find(|(_, name)| is_template(name) || name.eq_ignore_ascii_case("default.md"));
        if let (Some((path, _)), _) | (None, [(path, _)]) = (default, in_folder.as_slice()) {
            return Some(path);
        }
    }
    None
}

/// Returns the rest of `path` after the folder `place`, whose case does not count.
fn below<'a>(path: &'a str, place: &str) -> Option<&'a str> {
    let (start, rest) = path.split_at_checked(place.len())?;
    if start.eq_ignore_ascii_case(place) { Some(rest) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_template_is_found_in_each_place_and_spelling() {
        for (paths, expected) in [
            ("PULL_REQUEST_TEMPLATE .github/Pull_Request_Template.MD", Some(1)),
            ("docs/pull_request_template.md pull-request-template.txt", Some(1)),
            (".github/PULL_REQUEST_TEMPLATE/a.md Docs/PULL_REQUEST_TEMPLATE", Some(1)),
            ("docs/PULL_REQUEST_TEMPLATE/.gitkeep docs/PULL_REQUEST_TEMPLATE/change.md", Some(1)),
            ("pull_request_template/bug.md pull_request_template/default.md", Some(1)),
            (".github/PULL_REQUEST_TEMPLATE/bug.md .github/PULL_REQUEST_TEMPLATE/release.md", None),
            ("src/pull_request_template.md pull_request_template.rs .github/ISSUE_TEMPLATE.md", None),
        ] {
            let paths: Vec<String> = paths.split(' ').map(String::from).collect();
            assert_eq!(
                choose_template(&paths),
                expected.map(|index: usize| paths[index].as_str()),
                "{paths:?}"
            );
        }
    }
}
