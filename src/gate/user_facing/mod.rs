//! Decides whether a change can alter what a person sees in a browser.
//!
//! A wrong yes costs one agent call, and a wrong no skips a check. So a file that exists to be seen, such as
//! a style sheet, counts nearly anywhere. Code counts only if its folder or its content points to a browser.

#[cfg(test)]
mod tests;

use std::collections::HashSet;

use super::change::{Change, is_manifest, is_test_path};
use super::screen::listed;
use crate::model::text::pattern;

/// Extensions of pages, styles, components and fonts.
const VISIBLE_EXTENSIONS: &str = "html htm xhtml css scss sass less styl pcss jsx tsx vue svelte astro mdx marko riot elm \
    gjs gts ejs pug jade haml slim njk twig cshtml razor aspx ascx jsp jspx gsp heex leex templ gohtml phtml \
    webmanifest woff woff2 ttf otf eot";
/// Extensions of templates. A template may also produce configuration, mail or code.
const TEMPLATE_EXTENSIONS: &str =
    "erb eex j2 jinja jinja2 hbs handlebars mustache liquid tmpl tpl gotmpl tera ftl ftlh vm";
const MEDIA_EXTENSIONS: &str = "png jpg jpeg gif svg webp avif ico mp4 webm";
const SCRIPT_EXTENSIONS: &str = "js mjs cjs ts mts coffee cljs";
const CODE_EXTENSIONS: &str = "py rb php go rs java kt scala cs fs ex exs clj dart swift lua pl r c cpp sh";

/// Folders that are no part of the app, unless they lie inside it, as `src/pages/docs` does.
const NON_APP_FOLDERS: &str = "doc docs documentation coverage htmlcov lcov-report report reports test-results \
    playwright-report allure-report screenshots fixtures cypress benches benchmarks target ci";
const APP_FOLDERS: &str = "src app lib pages routes views templates components public static assets";
const FRONT_END_FOLDERS: &str = "frontend front-end client web webapp www wwwroot ui public static assets javascript \
    components composables hooks pages layouts styles theme themes";
const BACK_END_FOLDERS: &str = "server backend back-end api functions migrations db bin cli scripts tools";
const TRANSLATION_FOLDERS: &str = "locale locales i18n l10n lang langs translations";

/// Whether a script uses the browser's API, or imports a library for user interfaces.
fn uses_browser(code: &str) -> bool {
    const BROWSER: &str = concat!(
        r"\bdocument\.(?:get[A-Z]\w*By|querySelector|create[ET]|addEventListener|body\.|title\s*=[^=]|documentElement)|",
        r"\bwindow\.(?:location|addEventListener|history|scroll|matchMedia|onload)|",
        r"\.(?:innerHTML|innerText|classList)\b|\b(?:localStorage|customElements)\.|\bjQuery\(|\$\(['\x22][#.]|",
        r"(?:from|require\(|import)\s*['\x22](?:react|react-dom|preact|vue|svelte|solid-js|lit|pinia|zustand|jquery|d3|alpinejs|styled-components|@(?:angular|emotion|hotwired|reduxjs|ember))['\x22/]",
    );
    pattern!("{BROWSER}").is_match(code)
}

/// Whether code holds a whole page in a string, or uses a library that renders pages from another language.
fn renders_page(code: &str) -> bool {
    const PAGE: &str = concat!(
        r"(?i:<!doctype html|</html>|</body>)|~H\x22|\b(?:html|view|rsx)!\s*[{(]|",
        r"(?m:^\s*(?:import|from) (?:streamlit|gradio|dash|nicegui|reflex)\b)|library\(shiny\)|package:flutter/",
    );
    pattern!("{PAGE}").is_match(code)
}

fn has_html_tags(text: &str) -> bool {
    const TAGS: &str =
        "div|span|p|a|h[1-6]|ul|ol|li|table|tr|td|th|form|label|button|select|nav|main|section|header|footer";
    pattern!(r"</(?:{TAGS})>|<(?:{TAGS}|input|img)\s+[\w:@-]+=").is_match(text)
}

/// Whether the change can alter what a person sees. A renamed file counts if it does under either name.
pub fn is_user_facing(change: &Change) -> bool {
    change
        .paths()
        .into_iter()
        .any(|path| !is_test_path(path) && !is_manifest(path) && is_user_facing_path(path, change))
}

fn is_user_facing_path(path: &str, change: &Change) -> bool {
    let path = path.to_lowercase();
    let mut folders: Vec<&str> = path.split('/').collect();
    let name = folders.pop().unwrap_or_default();
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    // This is `stories` in `button.stories.tsx`, and `conf` in `nginx.conf.j2`.
    let inner_extension = stem.rsplit_once('.').map_or("", |(_, inner_extension)| inner_extension);
    let is_under = |list: &str| folders.iter().any(|folder| listed(list, folder));
    let either_version = |test: fn(&str) -> bool| test(change.old_text()) || test(change.new_text());
    if is_outside_app(&folders) || listed("stories story cy d", inner_extension) {
        return false;
    }
    match extension {
        "html" if !is_under(APP_FOLDERS) && (stem.ends_with("report") || stem == "coverage") => false,
        _ if listed(VISIBLE_EXTENSIONS, extension) => true,
        "po" | "arb" | "xlf" | "xliff" => true,
        _ if is_under(TRANSLATION_FOLDERS)
            && listed("json yml yaml toml properties ftl resx php js ts", extension) =>
        {
            true
        }
        "properties" => stem.starts_with("messages"),
        _ if listed(TEMPLATE_EXTENSIONS, extension) => {
            listed("html turbo_stream", inner_extension)
                || either_version(has_html_tags)
                || (inner_extension.is_empty() && is_under("views layouts components partials snippets"))
        }
        _ if listed(MEDIA_EXTENSIONS, extension) => {
            is_under(APP_FOLDERS)
                || !["screenshot", "diagram", "badge", "demo"].iter().any(|word| stem.contains(word))
        }
        "md" | "markdown" => stem != "readme" && is_under("content _posts pages routes"),
        "json" | "yml" | "yaml" => is_under("public static wwwroot content _data messages"),
        _ if listed(SCRIPT_EXTENSIONS, extension) => match inner_extension {
            "config" | "conf" if !is_under("src") => {
                ["tailwind.", "postcss.", "uno.", "theme."].iter().any(|tool| name.starts_with(tool))
            }
            "component" | "styles" | "css" | "client" => true,
            _ => {
                (inner_extension != "server" && is_front_end(&folders))
                    || either_version(uses_browser)
                    || changes_markup(change)
            }
        },
        "php" if inner_extension == "blade" || is_under("views templates") => true,
        _ => listed(CODE_EXTENSIONS, extension) && changes_markup(change),
    }
}

fn is_outside_app(folders: &[&str]) -> bool {
    let is_tooling = |folder: &&str| *folder == "node_modules" || folder.starts_with('.');
    let mut outside_the_app = folders.iter().take_while(|folder| !listed(APP_FOLDERS, folder));
    folders.iter().any(is_tooling) || outside_the_app.any(|folder| listed(NON_APP_FOLDERS, folder))
}

/// Whether folders belong to the front end. The outermost folder with a known name decides, so `client/api`
/// is front end and `server/hooks` is not.
fn is_front_end(folders: &[&str]) -> bool {
    let is_api_route = folders.windows(2).any(|pair| listed("app pages routes", pair[0]) && pair[1] == "api");
    let is_served = folders.iter().any(|folder| listed("public static wwwroot", folder));
    let first_known =
        folders.iter().find(|folder| listed(FRONT_END_FOLDERS, folder) || listed(BACK_END_FOLDERS, folder));
    is_served || (!is_api_route && first_known.is_some_and(|folder| listed(FRONT_END_FOLDERS, folder)))
}

/// Whether the code renders a page, or the change touches a line with HTML tags. Comments often hold tags, so
/// they do not count.
fn changes_markup(change: &Change) -> bool {
    fn code_lines(text: &str) -> HashSet<&str> {
        let is_comment = |line: &&str| ["//", "/*", "*", "#"].iter().any(|start| line.starts_with(start));
        text.lines().map(str::trim).filter(|line| !is_comment(line)).collect()
    }
    let old = code_lines(change.old_text());
    let new = code_lines(change.new_text());
    old.union(&new).any(|line| renders_page(line))
        || old.symmetric_difference(&new).any(|line| has_html_tags(line))
}
