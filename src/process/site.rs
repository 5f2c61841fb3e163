//! The environment of all that runs in a checkout: calls, checks, set-up, services and hooks.
//!
//! The user's shell is set up for their own checkout. A child that inherited it unchanged would test their
//! code in place of this checkout's, and install into their environments.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Where a checkout keeps the Python environment that is used in place of the user's.
pub const OWN_PYTHON: &str = ".autopilot/venv";

/// The variables that say where code is found or installed. A path into the user's checkout is always
/// redirected in them, even if this checkout has nothing in that place yet.
const CODE_LOCATIONS: &str = "PATH PYTHONPATH PYTHONHOME PYTHONUSERBASE MYPYPATH VIRTUAL_ENV CONDA_PREFIX \
    UV_PROJECT_ENVIRONMENT UV_PYTHON NODE_PATH RUBYLIB GEM_HOME GEM_PATH BUNDLE_PATH BUNDLE_GEMFILE PERL5LIB \
    CLASSPATH GOPATH GOBIN GOWORK LD_LIBRARY_PATH DYLD_LIBRARY_PATH PKG_CONFIG_PATH LUA_PATH MIX_BUILD_PATH \
    MIX_DEPS_PATH COMPOSER_VENDOR_DIR";

/// The prefixes of variables that are about the user or about autopilot. Their paths are never redirected.
const NEVER_REDIRECTED: [&str; 6] = ["HOME", "TMPDIR", "OLDPWD", "AUTOPILOT_", "GIT_", "XDG_"];

/// The only variables that someone else's code inherits. They locate tools and certificates, and set the
/// language and the terminal.
const ALLOWED_FOR_STRANGERS: &str = "PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_CTYPE TERM TZ TMPDIR CI \
    NO_COLOR XDG_CACHE_HOME XDG_DATA_HOME CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN GOPATH GOROOT GOCACHE GOMODCACHE \
    JAVA_HOME ANDROID_HOME DOTNET_ROOT PYENV_ROOT PYENV_VERSION VIRTUAL_ENV CONDA_PREFIX NVM_DIR VOLTA_HOME \
    PNPM_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR GEM_HOME GEM_PATH SDKROOT LD_LIBRARY_PATH PKG_CONFIG_PATH \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE PIP_CERT NO_PROXY no_proxy";

/// Someone else's code also inherits these variables, unless the address in them holds a login.
const PROXIES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

/// A child's pushes are redirected to this path, where they fail. git prints the path, so its name gives the
/// reason.
const BLOCKED_PUSH_URL: &str = "/only-autopilot-itself-pushes/";

pub(super) type Variables = BTreeMap<String, OsString>;

/// A checkout, as the programs that run in it need to know it.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub top: PathBuf,
    /// The checkouts that the user works in.
    pub users: Vec<PathBuf>,
    /// A child cannot push to an address that starts with one of these addresses.
    pub closed_remotes: Vec<RemoteAddress>,
    /// The file in which git logs each git command that runs here.
    pub git_trace: Option<PathBuf>,
    /// The checkout holds someone else's code, which gets none of the user's secrets.
    pub is_strangers: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteAddress {
    pub url: String,
    /// The address is a remote's `pushurl`.
    pub is_push_only: bool,
}

impl Site {
    /// Returns the same place in this checkout, if `path` lies in one of the user's checkouts.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let relative = self.in_users_checkout(path)?;
        Some(self.top.join(relative).components().collect())
    }

    /// Returns `path` relative to the top of the user's checkout that holds it. Paths in this checkout and in
    /// `.git` give `None`.
    pub fn in_users_checkout(&self, path: &Path) -> Option<PathBuf> {
        if path.is_relative() {
            return None;
        }
        // The path is tried as written first, because its last part may be a link out of the checkout, as a
        // virtual environment's `python` is.
        for path in [path.to_owned(), real_path(path)] {
            if path.starts_with(&self.top) {
                return None;
            }
            let inside = self.users.iter().filter_map(|user| path.strip_prefix(user).ok());
            if let Some(relative) = inside.min_by_key(|relative| relative.as_os_str().len()) {
                if relative.starts_with(".git") {
                    return None;
                }
                return Some(relative.to_owned());
            }
        }
        None
    }

    /// Returns the variables of a program that runs here, given the variables that the driver passes on.
    pub(super) fn environment(&self, inherited: &Variables) -> Variables {
        let mut variables = Variables::new();
        for (name, value) in inherited {
            if !self.is_strangers || is_allowed_for_strangers(name, value) {
                variables.insert(name.clone(), self.redirect(name, value));
            }
        }
        variables.insert("PWD".into(), self.top.clone().into());
        if !self.users.contains(&self.top) {
            self.use_own_tools(&mut variables);
        }
        if let Some(trace) = &self.git_trace {
            variables.insert("GIT_TRACE2".into(), trace.into());
            variables.insert("GIT_TRACE2_BRIEF".into(), "1".into());
        }
        self.block_pushes(&mut variables);
        variables
    }

    /// Adds git settings that make every push to a closed remote fail.
    fn block_pushes(&self, variables: &mut Variables) {
        // Codex removes variables with KEY in their names, so GIT_CONFIG_KEY_0 cannot be used here.
        for address in &self.closed_remotes {
            let parameters = variables.entry("GIT_CONFIG_PARAMETERS".into()).or_default();
            if !parameters.is_empty() {
                parameters.push(" ");
            }
            // git does not apply pushInsteadOf to an address that is for pushes only.
            let key = if address.is_push_only { "insteadOf" } else { "pushInsteadOf" };
            let url = address.url.replace('\'', r"'\''");
            parameters.push(format!("'url.{BLOCKED_PUSH_URL}.{key}'='{url}'"));
            // A test's own repository may have a path that begins with the remote's path. git uses the
            // longest match, so these longer rules, which change nothing, let pushes to it through.
            if url.starts_with('/') {
                for next in ['-', '_'] {
                    parameters.push(format!(" 'url.{url}{next}.{key}'='{url}{next}'"));
                }
            }
        }
    }

    /// Returns the variable's value with its paths into the user's checkout changed to this checkout's.
    fn redirect(&self, name: &str, value: &OsStr) -> OsString {
        if NEVER_REDIRECTED.iter().any(|start| name.starts_with(start)) {
            return value.into();
        }
        let locates_code = CODE_LOCATIONS.split(' ').any(|known| known == name);
        // Any other variable may name a file that only the user's checkout has, such as a key. Its path is
        // changed only if this checkout has the file too.
        let redirect = |path: PathBuf| match self.counterpart(&path) {
            Some(own) if locates_code || own.exists() => own,
            _ => path,
        };
        std::env::join_paths(std::env::split_paths(value).map(redirect)).unwrap_or_else(|_| value.into())
    }

    /// Puts this checkout's Python and Node tools first on `PATH`, and keeps installs and builds inside it.
    fn use_own_tools(&self, variables: &mut Variables) {
        let mut environments = vec![self.top.join(".venv")];
        let active = variables.get("VIRTUAL_ENV").map(PathBuf::from);
        environments.extend(active.clone().filter(|active| active.starts_with(&self.top)));
        environments.push(self.top.join(OWN_PYTHON));
        let existing = environments.iter().find(|folder| folder.join("pyvenv.cfg").is_file());
        if let Some(active) = &active {
            if let Some(own) = existing {
                variables.insert("VIRTUAL_ENV".into(), own.into());
            } else if active.starts_with(&self.top) {
                variables.remove("VIRTUAL_ENV");
            }
        }
        let mut path: Vec<PathBuf> = environments.iter().map(|folder| folder.join("bin")).collect();
        path.insert(1, self.top.join("node_modules/.bin"));
        path.extend(variables.get("PATH").into_iter().flat_map(std::env::split_paths));
        if let Ok(path) = std::env::join_paths(path) {
            variables.insert("PATH".into(), path);
        }
        // uv would install this checkout into the shared environment that the variable names, so it is
        // removed.
        if variables.get("UV_PROJECT_ENVIRONMENT").is_some_and(|folder| self.is_outside(folder)) {
            variables.remove("UV_PROJECT_ENVIRONMENT");
        }
        // In a shared target folder, Cargo would mistake another checkout's newer build for this checkout's.
        // Each checkout therefore gets its own folder.
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"] {
            if variables.get(name).is_some_and(|folder| self.is_outside(folder)) {
                variables.insert(name.into(), self.top.join(".autopilot/target").into());
            }
        }
        // golangci-lint repeats a cached diagnostic with the path of the checkout in which it was first found.
        variables.insert("GOLANGCI_LINT_CACHE".into(), self.top.join(".autopilot/golangci-lint").into());
    }

    fn is_outside(&self, folder: &OsStr) -> bool {
        Path::new(folder).is_absolute() && !Path::new(folder).starts_with(&self.top)
    }

    /// Returns `command` with each path into the user's checkout replaced by this checkout's, if it exists.
    /// A settings file is evaluated in the user's checkout, so `$PWD` there leaves such paths.
    pub fn redirect_command(&self, command: &str) -> String {
        let mut command = command.to_owned();
        for user in &self.users {
            let user = regex::escape(&user.to_string_lossy());
            let Ok(paths) = regex::Regex::new(&format!(r#"(^|[\s"'=:(]){user}([^\s"';:&|)]*)"#)) else {
                continue;
            };
            let redirect = |found: &regex::Captures<'_>| {
                let written = &found[0][found[1].len()..];
                match self.counterpart(Path::new(written)).filter(|own| own.exists()) {
                    Some(own) => format!("{}{}", &found[1], own.display()),
                    None => found[0].to_owned(),
                }
            };
            command = paths.replace_all(&command, redirect).into_owned();
        }
        command
    }
}

/// Returns `path` with the links resolved in as much of it as exists.
pub fn real_path(path: &Path) -> PathBuf {
    for above in path.ancestors() {
        if let (Ok(real), Ok(rest)) = (above.canonicalize(), path.strip_prefix(above)) {
            return real.join(rest).components().collect();
        }
    }
    path.into()
}

fn is_allowed_for_strangers(name: &str, value: &OsStr) -> bool {
    ALLOWED_FOR_STRANGERS.split(' ').any(|allowed| allowed == name)
        || (PROXIES.contains(&name) && !value.as_encoded_bytes().contains(&b'@'))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The user's checkout is `main`, and the run's is `own`. Both have `src`, and only `main` has `key.json`.
    struct Folders(tempfile::TempDir);

    impl Folders {
        fn new() -> Self {
            let folders = Self(tempfile::tempdir().unwrap());
            for folder in ["main/src", "own/src", "main-two"] {
                std::fs::create_dir_all(folders.path(folder)).unwrap();
            }
            std::fs::write(folders.path("main/key.json"), "").unwrap();
            std::os::unix::fs::symlink(folders.path("main"), folders.path("alias")).unwrap();
            folders
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().canonicalize().unwrap().join(name)
        }

        fn site(&self) -> Site {
            Site { top: self.path("own"), users: vec![self.path("main")], ..Site::default() }
        }

        /// Replaces `@` by the temporary folder that holds the checkouts.
        fn expand(&self, text: &str) -> String {
            text.replace("@/", &self.path("").to_string_lossy())
        }

        fn seen(&self, site: &Site, name: &str, value: &str) -> Option<String> {
            let variables = site.environment(&[(name.into(), self.expand(value).into())].into());
            Some(variables.get(name)?.to_string_lossy().replace(&self.expand("@/"), "@/"))
        }
    }

    #[test]
    fn variables_lead_to_this_checkout() {
        let folders = Folders::new();
        let own_tools = "@/own/.venv/bin:@/own/node_modules/.bin:@/own/.autopilot/venv/bin";
        for (name, value, expected) in [
            ("PYTHONPATH", "@/main/src:/opt/lib:lib", Some("@/own/src:/opt/lib:lib")),
            ("PYTHONPATH", "@/alias/src", Some("@/own/src")),
            ("PYTHONPATH", "@/main-two", Some("@/main-two")),
            ("NODE_PATH", "@/main/node_modules", Some("@/own/node_modules")),
            ("PROJECT_ROOT", "@/main", Some("@/own")),
            ("SERVICE_ACCOUNT", "@/main/key.json", Some("@/main/key.json")),
            ("AUTOPILOT_QUEUE_DIR", "@/main/src", Some("@/main/src")),
            ("API", "http://localhost:80/a", Some("http://localhost:80/a")),
            ("VIRTUAL_ENV", "@/main/.venv", None),
            ("VIRTUAL_ENV", "/opt/venv", Some("/opt/venv")),
            ("UV_PROJECT_ENVIRONMENT", "/opt/venv", None),
            ("CARGO_TARGET_DIR", "/var/target", Some("@/own/.autopilot/target")),
            ("CARGO_TARGET_DIR", "out", Some("out")),
            ("GOLANGCI_LINT_CACHE", "/var/cache", Some("@/own/.autopilot/golangci-lint")),
            ("PATH", "@/main/build:/bin", Some(&format!("{own_tools}:@/own/build:/bin"))),
        ] {
            assert_eq!(folders.seen(&folders.site(), name, value).as_deref(), expected, "{name}={value}");
        }
    }

    #[test]
    fn the_active_environment_becomes_the_checkouts_own() {
        let folders = Folders::new();
        for own in [OWN_PYTHON, ".venv"] {
            std::fs::create_dir_all(folders.path("own").join(own)).unwrap();
            std::fs::write(folders.path("own").join(own).join("pyvenv.cfg"), "").unwrap();
            assert_eq!(
                folders.seen(&folders.site(), "VIRTUAL_ENV", "/opt/venv"),
                Some(format!("@/own/{own}"))
            );
        }
    }

    #[test]
    fn a_stranger_inherits_only_what_is_allowed() {
        let folders = Folders::new();
        let site = Site { is_strangers: true, ..folders.site() };
        for (name, value, is_passed) in [
            ("LANG", "C", true),
            ("DATABASE_URL", "postgres://db", false),
            ("SSH_AUTH_SOCK", "/tmp/agent", false),
            ("HTTPS_PROXY", "http://proxy", true),
            ("HTTPS_PROXY", "http://me:word@proxy", false),
        ] {
            assert_eq!(folders.seen(&site, name, value).is_some(), is_passed, "{name}={value}");
        }
    }

    #[test]
    fn a_command_names_this_checkouts_files() {
        let folders = Folders::new();
        for (command, expected) in [
            ("cd @/main && make test", "cd @/own && make test"),
            ("PYTHONPATH='@/main/src' pytest", "PYTHONPATH='@/own/src' pytest"),
            ("check --key @/main/key.json @/main-two", "check --key @/main/key.json @/main-two"),
        ] {
            assert_eq!(folders.site().redirect_command(&folders.expand(command)), folders.expand(expected));
        }
    }
}
