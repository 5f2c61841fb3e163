//! The linters, type checkers and formatters that are recognised. All lists here are words with spaces between.

/// How a tool is installed, and so how it is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ecosystem {
    Python,
    Node,
    Cargo,
    Go,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Tool {
    /// The program, with its subcommand.
    pub name: &'static str,
    /// Tools with the same job stand in for each other, so only one of them runs in a folder.
    pub job: &'static str,
    pub ecosystem: Ecosystem,
    /// The arguments to use where the project gives none that can be read.
    pub usual_arguments: &'static str,
    /// The options that make the tool check and write nothing. The first is the one that autopilot uses.
    pub check_options: &'static str,
    /// Options to drop, because they write, install, or only choose the form of the output. One that ends in `=`
    /// takes a value.
    pub dropped: &'static str,
    /// A call in one folder covers the projects in the folders below.
    pub reaches_subfolders: bool,
    pub formats: Option<Formats>,
}

/// How a tool rewrites files.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Formats {
    /// The option that makes the tool write, if it needs one.
    pub write_option: &'static str,
    pub extensions: &'static str,
    /// Options with which the tool skips a file that the project excludes, even when that file is named.
    pub options_for_files: &'static str,
    /// False for a tool that takes no file names, and formats the whole project.
    pub takes_files: bool,
}

/// The job of the TypeScript compilers.
pub(super) const TYPESCRIPT: &str = "TypeScript types";

const PYTHON_FILES: &str = "py pyi";
const SCRIPT_FILES: &str = "js jsx mjs cjs ts tsx mts cts";
const PRETTIER_FILES: &str = "js jsx mjs cjs ts tsx mts cts json jsonc json5 css scss less html vue svelte astro md mdx yaml yml graphql gql hbs";
const BIOME_FILES: &str = "js jsx mjs cjs ts tsx mts cts json jsonc css graphql gql vue svelte astro";

const BIOME_DROPPED: &str = "--write --fix --unsafe --apply --apply-unsafe --suppress --reason= --reporter= --reporter-file= --colors=";
const TSC_DROPPED: &str =
    "--emitDeclarationOnly --pretty --outDir= --outFile= --declarationDir= --generateTrace=";

const fn linter(
    name: &'static str,
    ecosystem: Ecosystem,
    usual: &'static str,
    dropped: &'static str,
) -> Tool {
    Tool {
        name,
        job: name,
        ecosystem,
        usual_arguments: usual,
        check_options: "",
        dropped,
        reaches_subfolders: true,
        formats: None,
    }
}

const fn typescript(name: &'static str) -> Tool {
    Tool {
        job: TYPESCRIPT,
        check_options: "--noEmit",
        reaches_subfolders: false,
        ..linter(name, Ecosystem::Node, "", TSC_DROPPED)
    }
}

const fn go_formatter(name: &'static str, job: &'static str) -> Tool {
    Tool {
        job,
        check_options: "-l -d",
        formats: formats("-w", "go", ""),
        ..linter(name, Ecosystem::Go, ".", "-w -e")
    }
}

const fn biome(name: &'static str) -> Tool {
    Tool { job: "biome lint", ..linter(name, Ecosystem::Node, ".", BIOME_DROPPED) }
}

const fn formats(
    write_option: &'static str,
    extensions: &'static str,
    options: &'static str,
) -> Option<Formats> {
    Some(Formats { write_option, extensions, options_for_files: options, takes_files: true })
}

static TOOLS: &[Tool] = {
    use Ecosystem::{Cargo, Go, Node, Python};
    &[
        linter(
            "ruff check",
            Python,
            ".",
            "--fix --unsafe-fixes --show-fixes --exit-non-zero-on-fix --diff --statistics --silent -s \
             --output-format= --output-file= -o=",
        ),
        Tool {
            job: "Python format",
            check_options: "--check --diff",
            formats: formats("", "py pyi ipynb", "--force-exclude"),
            ..linter(
                "ruff format",
                Python,
                ".",
                "--exit-non-zero-on-format --quiet -q --silent -s --output-format=",
            )
        },
        Tool {
            job: "Python format",
            check_options: "--check --diff",
            formats: formats("", PYTHON_FILES, ""),
            ..linter("black", Python, ".", "--quiet -q --color --verbose -v")
        },
        Tool {
            check_options: "--check-only --check -c --diff --df",
            formats: formats("", PYTHON_FILES, "--filter-files"),
            ..linter("isort", Python, ".", "--quiet -q --color --atomic")
        },
        linter("flake8", Python, ".", "--count --statistics --show-source --tee --format= --output-file="),
        linter("pylint", Python, ".", "--output-format= -f= --output= --msg-template="),
        Tool {
            reaches_subfolders: false,
            ..linter(
                "mypy",
                Python,
                ".",
                "--install-types --non-interactive --pretty --junit-xml= --html-report= --txt-report= --xml-report= \
                 --cobertura-xml-report= --linecount-report= --any-exprs-report= --output= -O=",
            )
        },
        Tool { reaches_subfolders: false, ..linter("pyright", Python, "", "--outputjson") },
        Tool {
            job: "pyright",
            reaches_subfolders: false,
            ..linter("basedpyright", Python, "", "--outputjson")
        },
        linter(
            "eslint",
            Node,
            ".",
            "--fix --fix-dry-run --fix-type= --cache --cache-location= --cache-strategy= --color --format= -f= \
             --output-file= -o= --suppress-all --suppress-rule= --prune-suppressions",
        ),
        linter("oxlint", Node, "", "--fix --fix-suggestions --fix-dangerously --format= -f="),
        Tool {
            job: "eslint",
            ..linter("next lint", Node, "", "--fix --fix-type= --format= -f= --output-file= -o=")
        },
        Tool { job: "eslint", ..linter("xo", Node, "", "--fix --open --reporter=") },
        Tool { job: "eslint", ..linter("standard", Node, "", "--fix") },
        biome("biome lint"),
        biome("biome check"),
        biome("biome ci"),
        Tool {
            job: "JavaScript format",
            formats: formats("--write", BIOME_FILES, "--no-errors-on-unmatched"),
            ..biome("biome format")
        },
        Tool {
            job: "JavaScript format",
            check_options: "--check -c --list-different -l",
            formats: formats("--write", PRETTIER_FILES, "--ignore-unknown"),
            ..linter(
                "prettier",
                Node,
                ".",
                "--write -w --cache --cache-location= --cache-strategy= --log-level= --loglevel=",
            )
        },
        typescript("tsc"),
        typescript("vue-tsc"),
        typescript("tsgo"),
        Tool {
            reaches_subfolders: false,
            ..linter(
                "cargo clippy",
                Cargo,
                "",
                "--fix --allow-dirty --allow-staged --message-format= --color=",
            )
        },
        // Unlike rustfmt alone, Cargo knows each crate's edition and which files belong to it.
        Tool {
            check_options: "--check",
            reaches_subfolders: false,
            formats: Some(Formats {
                write_option: "",
                extensions: "rs",
                options_for_files: "",
                takes_files: false,
            }),
            ..linter("cargo fmt", Cargo, "", "--verbose -v --quiet -q --message-format= --color= --emit=")
        },
        Tool { reaches_subfolders: false, ..linter("go vet", Go, "./...", "-json -fix") },
        Tool {
            reaches_subfolders: false,
            ..linter("golangci-lint run", Go, "", "--fix -v --verbose --out-format= --color=")
        },
        Tool { reaches_subfolders: false, ..linter("staticcheck", Go, "./...", "-f=") },
        go_formatter("gofmt", "Go format"),
        go_formatter("gofumpt", "Go format"),
        go_formatter("goimports", "goimports"),
    ]
};

pub(super) fn named(name: &str) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == name)
}

pub(super) fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

pub(super) fn has_extension(extensions: &str, path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| is_listed(extensions, extension))
}

impl Tool {
    /// Returns the extensions of the files that the tool reads. `None` means that it works on packages or projects.
    pub fn extensions(&self) -> Option<&'static str> {
        match (&self.formats, self.ecosystem) {
            (Some(formats), _) => Some(formats.extensions),
            (None, Ecosystem::Python) => Some(PYTHON_FILES),
            (None, Ecosystem::Node) if self.job != TYPESCRIPT => Some(SCRIPT_FILES),
            _ => None,
        }
    }
}
