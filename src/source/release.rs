//! Tells a task that asks to push or publish the project from work that only uses those words.
//!
//! A clause counts only if every word of it is about a release. "Push the tag to GitHub" does, and
//! "Push the tags to the search index" does not.

use crate::model::text::{CODE_SPAN, pattern};

const COMMAND: &str = "git push|(?:npm|pnpm|yarn(?: npm)?|bun|cargo|poetry|uv|hatch|flit|vsce|lerna|changeset) publish\
    |twine upload|(?:gem|docker|podman|helm|nuget) push|gh (?:release create|pr (?:create|merge))|mvn deploy";
const VERB: &str = "push|force-push|publish|release|deploy|ship|upload";
const FILLER: &str = "the|a|an|all|our|new|final|first|initial|next|updated|git|github|gitlab|npm|docker|feature\
    |annotated|draft|and|manually";
const VERSION: &str = r"v?\d[\w.-]*|v?x\.y\.z|_name_";
/// Words for the project, or for a version of it.
const THING: &str = "tags?|branch|commits?|changes|code|work|it|everything|release|version|packages?|crates?|gem\
    |library|wheels?|images?|binaries|artifacts|build|extension|plugin|app|site|docs|documentation|main|master";
/// The things that are a release whatever is said of where they go.
const PLAIN_THING: &str =
    r"\b(?:tags?|branch|commits?|release|version|packages?|crates?|gem|main|master|v?\d+\.\d[\w.-]*)\b";
const PLACE: &str = r"origin|upstream|remote|repo|repository|main|master|branch|github|gitlab|pages|releases|npm|npmjs(?:\.com)?
    |pypi|testpypi|crates\.io|rubygems|nuget|maven\ central|docker\ ?hub|ghcr(?:\.io)?|homebrew|registry|container
    |marketplace|vs\ ?code|app\ store|play\ store|production|prod|staging";

/// How much of a task is a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    No,
    /// It also asks for work: "Bump the version and publish to npm".
    Partly,
    Wholly,
}

/// `has_details` says that text follows the title. A bare "Release" is then only a name for that text.
pub fn asked_by(title: &str, has_details: bool) -> Release {
    // Most titles have none of these words, and a short command is then spared building the patterns.
    let lower = title.to_lowercase();
    let is_suspect =
        VERB.split('|').chain(["tag", "merge", "request", " pr"]).any(|word| lower.contains(word));
    if !is_suspect {
        return Release::No;
    }
    let words = words(&lower);
    if has_details && !words.contains(' ') {
        return Release::No;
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
    let is_automation = pattern!(
        r"\b(?:workflows?|ci|pipelines?|scripts?|jobs?|actions?|automat\w+|hooks?|buttons?|support|implement|document)\b"
    );
    if releases == 0 || (others > 0 && is_automation.is_match(&words)) {
        Release::No
    } else if others == 0 {
        Release::Wholly
    } else {
        Release::Partly
    }
}

/// A title in lower case without its tags and remarks, and with a placeholder for each piece of code.
fn words(title: &str) -> String {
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
    let plain = pattern!(
        r"^(?:{VERB})(?P<what>(?: (?:{FILLER}|{THING}|{VERSION}))*)(?P<where> (?:to|on)(?: (?:{FILLER}|{VERSION}))*(?: (?x:{PLACE}))+(?: (?:{VERSION}))?)?(?: (?:as|with the tag) (?:{VERSION})| (?:with|using) (?:twine|npm|cargo|gh|poetry|uv|docker)| manually| when ready| for review)?$"
    );
    let Some(found) = plain.captures(&clause) else { return false };
    let what = &found["what"];
    // "Upload images" and "Publish changes" are as likely to be features.
    found.name("where").is_some()
        || (!clause.starts_with("upload") && (what.is_empty() || pattern!("{PLAIN_THING}").is_match(what)))
        || pattern!("^push (?:the |all )?(?:changes|code|work|it|everything)$").is_match(&clause)
}

/// What goes with a release and changes no file.
fn is_chore(clause: &str) -> bool {
    pattern!(r"^(?:finally|(?:git )?(?:commit|tag|build|create)(?: (?:{FILLER}|{THING}|{VERSION}))*|_name_)$")
        .is_match(clause)
        || pattern!(r"^(?:attach|mark as|announce) ").is_match(clause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(expected: Release, titles: &[&str]) {
        let wrong: Vec<_> = titles.iter().filter(|title| asked_by(title, false) != expected).collect();
        assert!(wrong.is_empty(), "not read as {expected:?}: {wrong:#?}");
    }

    #[test]
    fn a_release_is_known_by_all_its_words() {
        check(
            Release::Wholly,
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
        check(Release::Partly, &["Bump the version and publish to npm", "Fix the typo, then run `git push`"]);
    }

    #[test]
    fn work_with_those_words_is_work() {
        check(
            Release::No,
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
        assert_eq!(asked_by("Release", true), Release::No);
    }
}
