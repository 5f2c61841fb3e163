//! Whether a change can alter what a person sees in a browser.
//!
//! A wrong yes costs a call and a wrong no skips a check. So a kind of file that exists to be seen counts
//! nearly anywhere, and code counts only with evidence: its place, or what it says.

#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::change::{Change, is_manifest, is_test_path};
use super::screen::listed;

const SEEN: &str = "html htm xhtml css scss sass less styl pcss jsx tsx vue svelte astro mdx marko riot elm \
    gjs gts ejs pug jade haml slim njk twig cshtml razor aspx ascx jsp jspx gsp heex leex templ gohtml phtml \
    webmanifest woff woff2 ttf otf eot";
/// These also make configuration, mail and code.
const TEMPLATES: &str =
    "erb eex j2 jinja jinja2 hbs handlebars mustache liquid tmpl tpl gotmpl tera ftl ftlh vm";
const MEDIA: &str = "png jpg jpeg gif svg webp avif ico mp4 webm";
const SCRIPTS: &str = "js mjs cjs ts mts coffee cljs";
const CODE: &str = "py rb php go rs java kt scala cs fs ex exs clj dart swift lua pl r c cpp sh";

/// Folders that are no part of the app, unless they lie inside it as `src/pages/docs` does.
const ASIDE: &str = "doc docs documentation coverage htmlcov lcov-report report reports test-results \
    playwright-report allure-report screenshots fixtures cypress benches benchmarks target ci";
const APP: &str = "src app lib pages routes views templates components public static assets";
const FRONT: &str = "frontend front-end client web webapp www wwwroot ui public static assets javascript \
    components composables hooks pages layouts styles theme themes";
const BACK: &str = "server backend back-end api functions migrations db bin cli scripts tools";
const STRINGS: &str = "locale locales i18n l10n lang langs translations";

static DOM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"\bdocument\.(?:get[A-Z]\w*By|querySelector|create[ET]|addEventListener|body\.|title\s*=[^=]|documentElement)",
        r"\bwindow\.(?:location|addEventListener|history|scroll|matchMedia|onload)",
        r"\.(?:innerHTML|innerText|classList)\b|\b(?:localStorage|customElements)\.|\bjQuery\(|\$\(['\x22][#.]",
        r"(?:from|require\(|import)\s*['\x22](?:react|react-dom|preact|vue|svelte|solid-js|lit|pinia|zustand|jquery|d3|alpinejs|styled-components|@(?:angular|emotion|hotwired|reduxjs|ember))['\x22/]",
    ])
});
/// A whole page in a string, or a library that draws one from another language.
static DRAWS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"(?i:<!doctype html|</html>|</body>)|~H\x22|\b(?:html|view|rsx)!\s*[{(]",
        r"(?m:^\s*(?:import|from) (?:streamlit|gradio|dash|nicegui|reflex)\b)|library\(shiny\)|package:flutter/",
    ])
});
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let tags =
        "div|span|p|a|h[1-6]|ul|ol|li|table|tr|td|th|form|label|button|select|nav|main|section|header|footer";
    pattern(&[&format!(r"</(?:{tags})>|<(?:{tags}|input|img)\s+[\w:@-]+=")])
});

fn pattern(choices: &[&str]) -> Regex {
    Regex::new(&choices.join("|")).expect("the pattern is valid")
}

/// A renamed file counts if it does under either name.
pub fn is_user_facing(change: &Change) -> bool {
    change.paths().into_iter().any(|path| !is_test_path(path) && !is_manifest(path) && faces(path, change))
}

fn faces(path: &str, change: &Change) -> bool {
    let path = path.to_lowercase();
    let mut folders: Vec<&str> = path.split('/').collect();
    let name = folders.pop().unwrap_or_default();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    // As in `button.stories.tsx` and `nginx.conf.j2`.
    let kind = stem.rsplit_once('.').map_or("", |(_, kind)| kind);
    let is_under = |list: &str| folders.iter().any(|folder| listed(list, folder));
    let says = |what: &Regex| what.is_match(change.old_text()) || what.is_match(change.new_text());
    if is_aside(&folders) || listed("stories story cy d", kind) {
        return false;
    }
    match extension {
        "html" if !is_under(APP) && (stem.ends_with("report") || stem == "coverage") => false,
        _ if listed(SEEN, extension) => true,
        "po" | "arb" | "xlf" | "xliff" => true,
        _ if is_under(STRINGS) && listed("json yml yaml toml properties ftl resx php js ts", extension) => {
            true
        }
        "properties" => stem.starts_with("messages"),
        _ if listed(TEMPLATES, extension) => {
            listed("html turbo_stream", kind)
                || says(&MARKUP)
                || (kind.is_empty() && is_under("views layouts components partials snippets"))
        }
        _ if listed(MEDIA, extension) => {
            is_under(APP)
                || !["screenshot", "diagram", "badge", "demo"].iter().any(|word| stem.contains(word))
        }
        "md" | "markdown" => stem != "readme" && is_under("content _posts pages routes"),
        "json" | "yml" | "yaml" => is_under("public static wwwroot content _data messages"),
        _ if listed(SCRIPTS, extension) => match kind {
            "config" | "conf" if !is_under("src") => {
                ["tailwind.", "postcss.", "uno.", "theme."].iter().any(|tool| name.starts_with(tool))
            }
            "component" | "styles" | "css" | "client" => true,
            _ => (kind != "server" && is_front(&folders)) || says(&DOM) || draws(change),
        },
        "php" if kind == "blade" || is_under("views templates") => true,
        _ => listed(CODE, extension) && draws(change),
    }
}

fn is_aside(folders: &[&str]) -> bool {
    let is_tooling = |folder: &&str| *folder == "node_modules" || folder.starts_with('.');
    let mut outside_the_app = folders.iter().take_while(|folder| !listed(APP, folder));
    folders.iter().any(is_tooling) || outside_the_app.any(|folder| listed(ASIDE, folder))
}

/// The first folder that tells decides, so `client/api` is in front and `server/hooks` is not.
fn is_front(folders: &[&str]) -> bool {
    let is_route = folders.windows(2).any(|pair| listed("app pages routes", pair[0]) && pair[1] == "api");
    let is_served = folders.iter().any(|folder| listed("public static wwwroot", folder));
    let telling = folders.iter().find(|folder| listed(FRONT, folder) || listed(BACK, folder));
    is_served || (!is_route && telling.is_some_and(|folder| listed(FRONT, folder)))
}

/// Whether code holds a page, or the change touches markup in it. Comments often hold tags, and do not count.
fn draws(change: &Change) -> bool {
    fn code(text: &str) -> HashSet<&str> {
        let is_comment = |line: &&str| ["//", "/*", "*", "#"].iter().any(|start| line.starts_with(start));
        text.lines().map(str::trim).filter(|line| !is_comment(line)).collect()
    }
    let (old, new) = (code(change.old_text()), code(change.new_text()));
    old.union(&new).any(|line| DRAWS.is_match(line))
        || old.symmetric_difference(&new).any(|line| MARKUP.is_match(line))
}
