//! The rules for git: a check may read the repository, and may not discard work or move shared refs.

use super::args::Args;
use super::expand::is_unknown;
use super::launch::UNKNOWN_PROGRAM;
use super::place::{self, Place};
use super::{RuleResult, listed, refuse_if};

const DISCARDS: &str = "it discards uncommitted work";
const REWRITES: &str = "it rewrites or removes history";
const MOVES_REF: &str = "it deletes or moves a ref";
const SETTINGS: &str = "it changes settings that other checkouts share";

/// Checks a run of git in `folder`. In a folder from `mktemp`, all is allowed but a push and global settings.
pub fn judge(arguments: &[String], folder: &str) -> RuleResult {
    let (global, rest) = Args::leading(arguments, "-C -c --git-dir --work-tree --namespace --config-env");
    let Some((subcommand, arguments)) = rest.split_first() else { return Ok(()) };
    let defines_alias =
        global.values("-c --config-env").any(|setting| setting.to_lowercase().starts_with("alias."));
    refuse_if(defines_alias || subcommand.contains(is_unknown), UNKNOWN_PROGRAM)?;
    let options_with_value =
        if listed("commit tag clean", subcommand) { "-m --message -F -e --exclude" } else { "" };
    let args = Args::new(arguments, options_with_value);
    let folder = global.values("-C").fold(folder.to_owned(), |folder, path| place::resolve(&folder, path));
    let is_scratch = place::of(&folder, ".") == Place::Scratch && !global.has("--git-dir --work-tree");
    match subcommand.as_str() {
        _ if args.has("--help") => Ok(()),
        "push" | "send-pack" => refuse_if(!args.has("-n --dry-run"), "it changes a remote repository"),
        _ if is_scratch && !args.has("--global --system") => Ok(()),
        _ => judge_subcommand(subcommand, &args, arguments),
    }
}

/// Checks a subcommand that works on the repository which the run shares with the user.
fn judge_subcommand(subcommand: &str, args: &Args, arguments: &[String]) -> RuleResult {
    let has = |names| args.has_abbreviated(names);
    let action = args.operands.first().copied().unwrap_or_default();
    let (harmful, reason) = match subcommand {
        "reset" if has("--hard --merge --keep") => (true, DISCARDS),
        "reset" => {
            (!matches!(action, "" | "HEAD" | ".") && !arguments.iter().any(|word| word == "--"), REWRITES)
        }
        "clean" => (!args.has("-n --dry-run"), "it deletes untracked files"),
        // `git checkout NAME` may discard the changes to a file, and the name does not tell a file from a
        // branch.
        "checkout" => (!args.has("-b") || has("-f --force"), "it can discard uncommitted work"),
        "switch" => (has("-f --force --discard-changes -C --force-create"), DISCARDS),
        "restore" => (!args.has("-S --staged") || has("-W --worktree"), DISCARDS),
        "rm" => (has("-f --force") && !args.has("--cached -n --dry-run"), DISCARDS),
        "checkout-index" | "read-tree" => (has("-f --force -u"), DISCARDS),
        "stash" => (!listed("list show create", action), "it changes the stash, which all checkouts share"),
        "branch" => (has("-d -D --delete -f --force -m -M --move -C"), MOVES_REF),
        "tag" | "replace" => (has("-d --delete -f --force"), MOVES_REF),
        "update-ref" => (true, MOVES_REF),
        "symbolic-ref" => (args.operands.len() > 1 || has("-d --delete"), MOVES_REF),
        "fetch" | "pull" => {
            let forces = |spec: &&str| spec.contains(':') && (spec.starts_with('+') || has("-f --force"));
            (args.operands.iter().any(forces) || (subcommand == "pull" && args.has("-r --rebase")), REWRITES)
        }
        "rebase" | "filter-branch" | "filter-repo" | "prune" => (true, REWRITES),
        "commit" => (has("--amend"), REWRITES),
        "reflog" => (listed("expire delete drop", action), REWRITES),
        "gc" => (has("--prune"), REWRITES),
        "worktree" => (listed("remove prune move", action), "it removes a checkout"),
        "submodule" => (action == "deinit" || (action == "update" && has("-f --force")), DISCARDS),
        "remote" => (listed("remove rm rename set-url", action), SETTINGS),
        "config" => {
            let reads =
                listed("get list", action) || args.has("--get --get-all --get-regexp -l --list -f --file");
            let writes = args.operands.len() > 1 || args.has("--unset --unset-all --remove-section");
            (writes && !reads, SETTINGS)
        }
        _ => return Ok(()),
    };
    refuse_if(harmful, reason)
}
