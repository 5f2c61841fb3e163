//! Recognises the usual servers, watchers and interactive programs, which would run until their time limit.

use crate::gate::screen::listed;
use crate::gate::screen::wrappers::{program, unwrap};
use crate::model::text::pattern;

/// Programs that never end by themselves.
const ENDLESS_PROGRAMS: &str = "watch watchexec entr nodemon air uvicorn gunicorn hypercorn daphne puma serve http-server \
    live-server webpack-dev-server redis-server mongod ngrok top htop vi vim nano emacs code xdg-open ptw";
/// Programs whose subcommand or script name says whether they end.
const PROGRAMS_WITH_SUBCOMMANDS: &str = "npm pnpm yarn bun deno make just task cargo vite next nuxt astro ng webpack wrangler netlify \
    vercel expo tauri turbo nx gatsby hugo jekyll mkdocs mdbook trunk zola rails mix dotnet fastapi storybook \
    vitest artisan gradle gradlew mvn mvnw";

/// Whether `call`, which is one simple command of `snippet`, would not end by itself.
pub fn is_endless(call: &[String], snippet: &str) -> bool {
    // A snippet may start a server in the background and then go on to use it. Such a snippet ends.
    let uses_background_job = pattern!(r"[^&>|]&\s+\S").is_match(snippet);
    let mut argv = call;
    while let Some(wrapped) = unwrap(argv) {
        if listed("timeout gtimeout", &program(&argv[0])) {
            return false;
        }
        argv = wrapped.argv;
    }
    !uses_background_job
        && argv.split_first().is_some_and(|(first, arguments)| never_ends(&program(first), arguments))
}

fn never_ends(name: &str, arguments: &[String]) -> bool {
    let has = |words: &str| arguments.iter().any(|word| listed(words, word));
    let is_serving = |word: &String| {
        let serves = pattern!(
            r"^(?:(?:dev|start|serve|watch)(?::.*)?|(?:.*[:.-])?(?:watch|serve)|server|preview|storybook|phx.server|bootRun|spring-boot:run)$"
        );
        serves.is_match(word)
    };
    let operands: Vec<&String> =
        arguments.iter().take_while(|word| *word != "--").filter(|word| !word.starts_with('-')).collect();
    match name {
        _ if has("--help --version") || listed("grep rg git echo test [", name) => false,
        _ if has("--watch --watchAll --watch=true --watchAll=true --looponfail") => true,
        "tail" | "journalctl" => has("-f -F --follow"),
        "tsc" | "rollup" | "mocha" => has("-w"),
        "docker" | "docker-compose" | "podman" | "kubectl" => {
            (has("up") && !has("-d --detach --wait --abort-on-container-exit --exit-code-from"))
                || (has("logs") && has("-f --follow"))
                || has("port-forward")
        }
        "flask" | "streamlit" => has("run"),
        "cypress" | "playwright" => has("open --ui show-report codegen"),
        "php" => has("-S serve"),
        "vite" if operands.is_empty() => true,
        _ if name.starts_with("python") || listed("manage.py django-admin", name) => {
            has("runserver http.server uvicorn gunicorn") || (has("flask streamlit") && has("run"))
        }
        // After a subcommand such as `test`, a word like `serve` is the name of a test, a package or a
        // profile.
        _ if listed(PROGRAMS_WITH_SUBCOMMANDS, name) => {
            let mut leading =
                operands.into_iter().take_while(|word| !listed("test build check install add nextest", word));
            leading.any(is_serving)
        }
        _ => {
            listed(ENDLESS_PROGRAMS, name)
                || operands.first().is_some_and(|word| listed("serve runserver", word))
        }
    }
}
