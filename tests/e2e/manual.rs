//! Keeps the manual and the examples true: their command lines, settings and links.

use std::fs;
use std::path::Path;

use autopilot::cli::Cli;
use autopilot::config::{DECLARED, PREFIX, Settings};
use clap::CommandFactory;
use clap::error::ErrorKind;
use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn every_command_line_parses() {
    assert_no_faults(|_, text| command_faults(text));
}

#[test]
fn every_setting_is_known() {
    assert_no_faults(|_, text| setting_faults(text));
}

#[test]
fn every_link_resolves() {
    assert_no_faults(link_faults);
}

#[test]
fn faults_are_found() {
    let commands = "`autopilot set` and `autopilot stop --later`\n```sh\n\
        autopilot audit [COMMIT] --rerun | cat  # autopilot --what\n\
        X=1 autopilot --parallel N \\\n  --fast <plan.md>\n\
        cd app && autopilot statsu\n\
        autopilot runtime-start web --port \"$(autopilot runtime-port 80)\" -- 'a | b'\n\
        autopilot set\n```\n";
    let faults = command_faults(commands);
    let culprits = ["--fast", "statsu", "'80'", "required", "--later"];
    assert_eq!(faults.len(), culprits.len(), "{faults:#?}");
    for (fault, culprit) in faults.iter().zip(culprits) {
        crate::harness::has(fault, culprit);
    }

    let settings =
        "AUTOPILOT_MODEL_<ROLE> AUTOPILOT_MAX_* AUTOPILOT_ROLE AUTOPILOT_MODEL_CHEF AUTOPILOT_NO_*";
    assert_eq!(setting_faults(settings), ["AUTOPILOT_MODEL_CHEF", "AUTOPILOT_NO_"]);

    let links = "# A `--b=c`, d\n[a](#a---bc-d) [b](#b) [c](commands.md#exit-codes) [d](commands.md#exit) \
        <img src=\"gone.svg\"> [e](../src) [f](https://example.com) `[g](g)`";
    let faults = link_faults(&Path::new(ROOT).join("docs/new.md"), links);
    assert_eq!(faults, ["#b", "commands.md#exit", "gone.svg"]);
}

/// Fails if `faults_of` finds a fault in any page or example.
#[track_caller]
fn assert_no_faults(faults_of: impl Fn(&Path, &str) -> Vec<String>) {
    let mut faults = Vec::new();
    for pattern in ["*.md", "docs/*.md", "benches/*.md", "examples/**/*.*", "tests/formats/*/README.md"] {
        let files = glob::glob(&format!("{}/{pattern}", glob::Pattern::escape(ROOT))).unwrap();
        let files: Vec<_> = files.map(Result::unwrap).collect();
        assert!(!files.is_empty(), "nothing matches {pattern}");
        for file in files {
            let mut text = fs::read_to_string(&file).unwrap();
            if file.extension().is_some_and(|extension| extension != "md") {
                text = format!("```sh\n{text}```\n");
            }
            let name = file.strip_prefix(ROOT).unwrap().display();
            faults.extend(faults_of(&file, &text).iter().map(|fault| format!("{name}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

/// Returns a page's prose, and the text of its fenced blocks.
fn split(page: &str) -> (String, String) {
    let mut prose = String::new();
    let mut code = String::new();
    // The length of the open fence, or 0 outside a fenced block.
    let mut fence = 0;
    for line in page.split_inclusive('\n') {
        let ticks = line.trim_start().chars().take_while(|c| *c == '`').count();
        match fence {
            0 if ticks >= 3 => fence = ticks,
            0 => prose += line,
            _ if ticks >= fence => fence = 0,
            _ => code += line,
        }
    }
    (prose, code)
}

fn command_faults(page: &str) -> Vec<String> {
    let (prose, code) = split(page);
    let code = regex(r"(?m)(^|\s)#(\s.*)?$").replace_all(&code.replace("\\\n", " "), "").into_owned();
    // Match `autopilot` only where a shell, a workflow or autopilot's own output would begin a command.
    let start = regex(r"(?m)(?:^|[$&|;(`]|run:|  ) *(?:\w+=\S* +)*autopilot ");
    let words = regex(r#"^(?:'[^'\n]*'|"[^"\n]*"|<[^<>\n]+>|\[[^\]\n]*\]|[^\n'"|&;<>()`])*"#);
    let lines = start.find_iter(&code).map(|found| words.find(&code[found.end()..]).unwrap().as_str());
    let mut faults: Vec<String> =
        lines.filter_map(|line| parse_error(line).map(|(_, fault)| fault)).collect();
    // A sentence may name a command without its arguments.
    let left_out = [
        ErrorKind::MissingRequiredArgument,
        ErrorKind::MissingSubcommand,
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand,
    ];
    let mention = regex(r"`autopilot\s([^`]*)`");
    for mention in mention.captures_iter(&prose) {
        let line = mention[1].replace('\n', " ");
        // Skip the usage lines of the generated reference, since clap wrote them.
        if !line.contains("[OPTIONS]") && !line.starts_with("help ") {
            let parse_error = parse_error(words.find(&line).unwrap().as_str());
            faults.extend(parse_error.filter(|(kind, _)| !left_out.contains(kind)).map(|(_, fault)| fault));
        }
    }
    faults
}

/// Returns the error that the real parser gives for these arguments, if there is one.
fn parse_error(line: &str) -> Option<(ErrorKind, String)> {
    // Optional parts are left out. A placeholder or a variable becomes a value that fits most flags.
    let filled = regex(r"\[[^\]]*\]|…").replace_all(line, "");
    let filled = regex("<[^>]*>").replace_all(&filled, "1");
    let words = shell_words::split(&filled).unwrap();
    let words = words.iter().map(|word| if word.starts_with('$') || word == "N" { "1" } else { word });
    let (kind, why) = match Cli::command().try_get_matches_from(["autopilot"].into_iter().chain(words)) {
        Err(error) if matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) => {
            return None;
        }
        Err(error) => (error.kind(), error.to_string().lines().next()?.to_owned()),
        // A misspelt command would pass for the name of a plan.
        Ok(parsed) => {
            let word = parsed.get_one::<String>("input").filter(|it| regex("^[a-z-]+$").is_match(it))?;
            (ErrorKind::InvalidSubcommand, format!("{word} is no command"))
        }
    };
    Some((kind, format!("`autopilot {}`: {why}", line.trim())))
}

fn setting_faults(page: &str) -> Vec<String> {
    let is_name = |name: &str| {
        let given = [(name.to_owned(), String::new())];
        Settings::parse(given.into()).unwrap().warnings().is_empty()
    };
    // A name that ends in `_` stands for a family of settings, as in `AUTOPILOT_MODEL_<ROLE>`.
    let is_family = |start: &str| {
        is_name(&format!("{start}WORKER")) || DECLARED.iter().any(|it| it.name().starts_with(start))
    };
    let is_known = |name: &str| if name.ends_with('_') { is_family(name) } else { is_name(name) };
    let names = regex(r"\bAUTOPILOT_[A-Z][A-Z0-9_]*");
    let names = names.find_iter(page).map(|name| name.as_str());
    names.filter(|name| !is_known(&name[PREFIX.len()..])).map(String::from).collect()
}

fn link_faults(file: &Path, page: &str) -> Vec<String> {
    let prose = regex("`[^`]*`").replace_all(&split(page).0, "code").into_owned();
    let resolves = |link: &str| {
        let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = file.with_file_name(path);
        match (path, anchor) {
            ("", _) => anchors(page).iter().any(|own| own == anchor),
            (_, "") => target.exists(),
            _ => fs::read_to_string(target).is_ok_and(|page| anchors(&page).iter().any(|own| own == anchor)),
        }
    };
    let links = regex(r#"(?m)(?:\]\(|^\[[^\]]+\]: |\b(?:src|href)=")([^\s)"]+)"#);
    let links = links.captures_iter(&prose).map(|found| found[1].to_owned());
    links.filter(|link| !link.contains(':') && !resolves(link)).collect()
}

/// Returns the anchors that GitHub makes from a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let mut anchors: Vec<String> = Vec::new();
    for heading in regex(r"(?m)^#+ +(.*)$").captures_iter(&split(page).0) {
        let slug = regex(r"[^\w -]").replace_all(&heading[1].to_lowercase(), "").replace(' ', "-");
        let mut names = std::iter::once(slug.clone()).chain((1..).map(|n| format!("{slug}-{n}")));
        let free = names.find(|name| !anchors.contains(name));
        anchors.extend(free);
    }
    anchors
}
