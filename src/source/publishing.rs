//! Tells a task that asks to push or publish the project from work that only uses those words.
//!
//! A clause counts only if every word of it is about a release. "Push the tag to GitHub" does, and
//! "Push the tags to the search index" does not.

use crate::model::text::{CODE_SPAN, pattern};

const COMMAND: &str = "git push|(?:npm|pnpm|yarn(?: npm)?|bun|cargo|poetry|uv|hatch|flit|vsce|lerna|changeset) publish\
    |twine upload|(?:gem|docker|podman|helm|nuget) push|gh (?:release create|pr (?:create|merge))|mvn deploy";
const VERB: &str = "push|force-push|publish|release|deploy|ship|upload";
/// Words that may stand between a verb and its object without changing the meaning.
const FILLER: &str = "the|a|an|all|our|new|final|first|initial|next|updated|git|github|gitlab|npm|docker|feature\
    |annotated|draft|and|manually";
const VERSION: &str = r"v?\d[\w.-]*|v?x\.y\.z|_name_";
/// Words for the project, or for a version of it.
const THING: &str = "tags?|branch|commits?|changes|code|work|it|everything|release|version|packages?|crates?|gem\
    |library|wheels?|images?|binaries|artifacts|build|extension|plugin|app|site|docs|documentation|main|master";
/// The things whose publishing is a release even if the title names no destination.
const RELEASED_THING: &str =
    r"\b(?:tags?|branch|commits?|release|version|packages?|crates?|gem|main|master|v?\d+\.\d[\w.-]*)\b";
/// Where a release goes.
const DESTINATION: &str = r"origin|upstream|remote|repo|repository|main|master|branch|github|gitlab|pages|releases|npm|npmjs(?:\.com)?
    |pypi|testpypi|crates\.io|rubygems|nuget|maven\ central|docker\ ?hub|ghcr(?:\.io)?|homebrew|registry|container
    |marketplace|vs\ ?code|app\ store|play\ store|production|prod|staging";

/// How much of a task is pushing or publishing, which no worker may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Publishes {
    No,
    /// The task also asks for other work: "Bump the version and publish to npm".
    Partly,
    Only,
}

/// Decides by a task's title. `has_details` says that text follows the title. A bare "Release" is then only a
/// name for that text.
pub fn of_title(title: &str, has_details: bool) -> Publishes {
    // Most titles have none of these words. Testing for them first saves compiling the patterns.
    let lower = title.to_lowercase();
    let has_keyword =
        VERB.split('|').chain(["tag", "merge", "request", " pr"]).any(|word| lower.contains(word));
    if !has_keyword {
        return Publishes::No;
    }
    let words = simplified(&lower);
    if has_details && !words.contains(' ') {
        return Publishes::No;
    }
    let mut releases = 0;
    let mut others = 0;
    let mut bare_verbs = 0;
    let clauses = pattern!(r"\s*(?:[,;:&+]|\.\s|\s[-—–]\s|\b(?:and|then)\b)\s*").split(&words);
    for clause in clauses.map(str::trim).filter(|clause| !clause.is_empty()) {
        if pattern!("^(?:{VERB})$").is_match(clause) {
            bare_verbs += 1;
        } else if is_release(clause) {
            releases += 1;
        } else if !is_chore(clause) {
            others += 1;
        }
    }
    // Beside other work, a bare verb may be an item of a list: "Support email and push".
    if others == 0 {
        releases += bare_verbs;
    }
    let automation = pattern!(
        r"\b(?:workflows?|ci|pipelines?|scripts?|jobs?|actions?|automat\w+|hooks?|buttons?|support|implement|document)\b"
    );
    if releases == 0 || (others > 0 && automation.is_match(&words)) {
        Publishes::No
    } else if others == 0 {
        Publishes::Only
    } else {
        Publishes::Partly
    }
}

/// Removes the tags and remarks from a lower-case title. Each code span becomes `_command_` if it publishes,
/// and `_name_` if not.
fn simplified(title: &str) -> String {
    let command = pattern!(r"(?:^`+|&& )(?:npx )?(?:{COMMAND})\b");
    let placeholder = |found: &regex::Captures| {
        let found = &found[0];
        if !found.starts_with('`') {
            " "
        } else if command.is_match(found) && !found.contains("--dry-run") {
            "_command_"
        } else {
            "_name_"
        }
    };
    let words =
        pattern!(r#"{CODE_SPAN}|\[[^\[\]]*\]|\([^()]*\)|message "[^"]*""#).replace_all(title, placeholder);
    words.split_whitespace().collect::<Vec<_>>().join(" ").trim_end_matches(['.', '!']).to_owned()
}

/// Whether every word of a clause is about pushing or publishing the project.
fn is_release(clause: &str) -> bool {
    let clause = pattern!("^(?:finally|manually|also) ").replace(clause, "");
    let clause = pattern!("^(?:docker|podman|git) (push .* to )").replace(&clause, "$1");
    let by_command = pattern!(
        r"^(?:(?:run|execute) )?(?:_command_|(?:{COMMAND})(?: (?:origin|upstream|--tags|main|master|{VERSION}))*$)|^(?:{VERB})\b.*_command_"
    );
    let by_forge = pattern!(
        r"(?x) ^(?:
            (?:create|cut|make|draft|tag)\ (?:(?:{FILLER}|{VERSION})\ )*
              (?:release|git\ tag) (?:\ (?:{VERSION}))? (?:\ (?:on|from|for|with)\ (?:the\ )?(?:tag|github|gitlab|annotated|{VERSION})\b.*)?
          | (?:open|create|submit|raise|merge)\ (?:(?:{FILLER})\ )* (?:pr|pull\ request|merge\ request) (?:\ (?:to|into|against|for)\ (?:main|master|review))?
          | merge\ (?:(?:{FILLER}|branch)\ )* (?:to|into)\ (?:main|master)
        )$"
    );
    if by_command.is_match(&clause) || by_forge.is_match(&clause) {
        return true;
    }
    let by_words = pattern!(
        r"^(?:{VERB})(?P<what>(?: (?:{FILLER}|{THING}|{VERSION}))*)(?P<where> (?:to|on)(?: (?:{FILLER}|{VERSION}))*(?: (?x:{DESTINATION}))+(?: (?:{VERSION}))?)?(?: (?:as|with the tag) (?:{VERSION})| (?:with|using) (?:twine|npm|cargo|gh|poetry|uv|docker)| manually| when ready| for review)?$"
    );
    let Some(found) = by_words.captures(&clause) else { return false };
    let what = &found["what"];
    // "Upload images" and "Publish changes" are as likely to be features.
    found.name("where").is_some()
        || (!clause.starts_with("upload") && (what.is_empty() || pattern!("{RELEASED_THING}").is_match(what)))
        || pattern!("^push (?:the |all )?(?:changes|code|work|it|everything)$").is_match(&clause)
}

/// Whether a clause asks for something that goes with a release and changes no file, such as "tag v1.0".
fn is_chore(clause: &str) -> bool {
    pattern!(r"^(?:finally|(?:git )?(?:commit|tag|build|create)(?: (?:{FILLER}|{THING}|{VERSION}))*|_name_)$")
        .is_match(clause)
        || pattern!(r"^(?:attach|mark as|announce) ").is_match(clause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(expected: Publishes, titles: &[&str]) {
        let wrong: Vec<_> = titles.iter().filter(|title| of_title(title, false) != expected).collect();
        assert!(wrong.is_empty(), "not read as {expected:?}: {wrong:#?}");
    }

    #[test]
    fn a_release_is_known_by_all_its_words() {
        check(
            Publishes::Only,
            &[
                "[US5] Push the tag to GitHub: `git push origin v0.5.0`",
                "Publish to npm with `npm publish`",
                "Publish the crate to crates.io.",
                "Publish v1.2.0 on PyPI (FR-027)",
                "Publish the package",
                "Upload the wheel to PyPI with twine",
                "docker push the image to ghcr.io",
                "Run `cargo publish`",
                "git push origin main",
                "Push",
                "Push the branch and open a PR",
                "Commit and push",
                "Tag v2.0.0 and push the tag",
                "Build and push the Docker image to Docker Hub",
                "Create GitHub release from tag - attach release notes, mark as pre-release if appropriate",
                "Create git tag `v0.5.0` with annotated message \"Foundation: M1 + M2\"",
                "Release v1.0",
                "Deploy to production",
                "Merge into main",
            ],
        );
    }

    #[test]
    fn work_may_come_with_a_release() {
        check(
            Publishes::Partly,
            &["Bump the version and publish to npm", "Fix the typo, then run `git push`"],
        );
    }

    #[test]
    fn work_with_those_words_is_work() {
        check(
            Publishes::No,
            &[
                "Publish events to the queue",
                "Add push notifications",
                "Push notifications",
                "Push changes to connected clients",
                "Push the tags to the search index",
                "Publish metrics to the registry",
                "Publish a post",
                "Publish changes",
                "Publish on release",
                "Publish and subscribe",
                "Upload images",
                "Release the lock",
                "Release notes",
                "Write the release notes",
                "Create the release workflow",
                "Create a tag",
                "Support email and push",
                "Setup npm publish workflow",
                "Add a workflow to build and publish to npm",
                "Document `npm publish` in the README",
                "Refuse `git push` in a call",
                "Run `npm publish --dry-run`",
                "Create PR template",
            ],
        );
        assert_eq!(of_title("Release", true), Publishes::No);
    }
}
