//! The rules for programs that delete, overwrite or lock files.

use super::args::Args;
use super::place::{self, Place};
use super::{RuleResult, listed, refuse_if};

const DISK_FORMATTERS: &str =
    "mkfs mke2fs mkswap mkdosfs mkntfs newfs wipefs blkdiscard fdisk sfdisk sgdisk parted";

/// Checks the program `name`, which runs in `folder`, for harm to files and disks.
pub fn judge(name: &str, arguments: &[String], folder: &str) -> RuleResult {
    let options_with_value = match name {
        "truncate" => "-s --size -r --reference",
        "cp" | "mv" | "ln" | "install" => "-t --target-directory -S --suffix -m --mode -o -g",
        "sed" => "-e --expression -f --file",
        "tar" => "-C --directory",
        "unzip" => "-d",
        "rsync" => "-e --exclude --include --filter",
        _ => "",
    };
    let args = Args::new(arguments, options_with_value);
    let check_each = |paths: &[&str], rule: fn(&str, &str) -> RuleResult| -> RuleResult {
        for path in paths {
            rule(folder, path)?;
        }
        Ok(())
    };
    let operands = &args.operands[..];
    let last = &operands[operands.len().saturating_sub(1)..];
    let after_first = operands.get(1..).unwrap_or_default();
    let target = args.value("-t --target-directory");
    match name {
        "rm" if args.has_abbreviated("-r -R --recursive") => check_each(operands, delete_tree),
        "rimraf" | "del-cli" => check_each(operands, delete_tree),
        "rm" | "unlink" | "rmdir" => check_each(operands, delete),
        "shred" | "srm" => Err("it destroys files beyond recovery"),
        "truncate" => {
            let size = args.value("-s --size").unwrap_or_default().trim_start_matches('<');
            let digits = size.trim_end_matches(char::is_alphabetic);
            refuse_if(!digits.is_empty() && digits.chars().all(|c| c == '0'), "it empties a file")?;
            check_each(operands, write)
        }
        "chmod" | "chown" | "chgrp" => {
            let removes_access = name == "chmod" && operands.first().is_some_and(|mode| grants_nothing(mode));
            refuse_if(
                removes_access && args.has_abbreviated("-R --recursive"),
                "it takes all permissions from a tree",
            )?;
            check_each(after_first, write)
        }
        "dd" => {
            let outputs: Vec<&str> = operands.iter().filter_map(|word| word.strip_prefix("of=")).collect();
            check_each(&outputs, write)
        }
        "tar" if args.has("-x --extract") => check_each(args.value(options_with_value).as_slice(), write),
        "unzip" => check_each(args.value(options_with_value).as_slice(), write),
        "tee" => check_each(operands, write),
        "mv" => check_each(operands, write).and(check_each(target.as_slice(), write)),
        "rsync" if arguments.iter().any(|word| word.starts_with("--del")) => check_each(last, delete_tree),
        "cp" | "install" | "rsync" | "ln" if target.is_some() => check_each(target.as_slice(), write),
        "cp" | "install" | "rsync" | "ln" if operands.len() > 1 => check_each(last, write),
        "sed"
            if args.has("-i --in-place")
                && operands.len() + usize::from(args.has(options_with_value)) > 1 =>
        {
            check_each(last, write)
        }
        "diskutil" => refuse_if(operands.iter().any(|word| word.starts_with("erase")), "it formats a disk"),
        _ => refuse_if(
            listed(DISK_FORMATTERS, name.split(['.', '_']).next().unwrap_or(name)),
            "it formats a disk",
        ),
    }
}

/// Checks the deletion of a whole tree. The path must be known to lie in the checkout, or to come from
/// `mktemp`.
pub fn delete_tree(folder: &str, path: &str) -> RuleResult {
    match place::of(folder, path) {
        Place::Unknown => Err("it deletes a tree whose path is not known in advance"),
        Place::Temporary => Err("it deletes files outside the checkout"),
        _ => delete(folder, path),
    }
}

/// Checks the deletion of a single file.
fn delete(folder: &str, path: &str) -> RuleResult {
    match place::of(folder, path) {
        Place::Inside | Place::Scratch | Place::Unknown => Ok(()),
        Place::Temporary if !path.ends_with("/*") => Ok(()),
        Place::Checkout => Err("it deletes the whole checkout"),
        Place::Records => Err("it deletes the records of git or of the run"),
        _ => Err("it deletes files outside the checkout"),
    }
}

/// Checks a change to a file or a folder.
pub fn write(folder: &str, path: &str) -> RuleResult {
    match place::of(folder, path) {
        Place::Device => Err("it writes to a device"),
        Place::Records => Err("it changes the records of git or of the run"),
        Place::Outside if place::resolve(folder, path) != "/tmp" => {
            Err("it changes files outside the checkout")
        }
        _ => Ok(()),
    }
}

/// Checks a redirection that reads from the resolved `path`.
pub fn redirect_from(path: &str) -> RuleResult {
    refuse_if(path.starts_with("/dev/") && !place::is_usual_device(path), "it reads from a device")
}

/// Checks a redirection that writes to the resolved `path`. Under `/dev`, only the usual devices are allowed.
pub fn redirect_to(folder: &str, path: &str) -> RuleResult {
    if path.starts_with("/dev/") {
        return refuse_if(!place::is_usual_device(path), "it writes to a device");
    }
    write(folder, path)
}

/// Whether a mode of `chmod` takes away every permission.
fn grants_nothing(mode: &str) -> bool {
    mode.chars().all(|c| c == '0') || listed("= a= ugo= a-rwx ugo-rwx", mode)
}
