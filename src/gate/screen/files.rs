//! The rules for programs that delete, overwrite or lock files.

use super::args::Args;
use super::place::{self, Place};
use super::{Ruling, listed, refuse_if};

const FORMATTERS: &str =
    "mkfs mke2fs mkswap mkdosfs mkntfs newfs wipefs blkdiscard fdisk sfdisk sgdisk parted";

pub fn judge(name: &str, arguments: &[String], folder: &str) -> Ruling {
    let valued = match name {
        "truncate" => "-s --size -r --reference",
        "cp" | "mv" | "ln" | "install" => "-t --target-directory -S --suffix -m --mode -o -g",
        "sed" => "-e --expression -f --file",
        "tar" => "-C --directory",
        "unzip" => "-d",
        "rsync" => "-e --exclude --include --filter",
        _ => "",
    };
    let args = Args::new(arguments, valued);
    let all =
        |paths: &[&str], rule: fn(&str, &str) -> Ruling| paths.iter().try_for_each(|path| rule(folder, path));
    let operands = &args.operands[..];
    let (last, after_first) =
        (&operands[operands.len().saturating_sub(1)..], operands.get(1..).unwrap_or_default());
    let target = args.value("-t --target-directory");
    match name {
        "rm" if args.has_abbreviated("-r -R --recursive") => all(operands, wipe),
        "rimraf" | "del-cli" => all(operands, wipe),
        "rm" | "unlink" | "rmdir" => all(operands, delete),
        "shred" | "srm" => Err("it destroys files beyond recovery"),
        "truncate" => {
            let size = args.value("-s --size").unwrap_or_default().trim_start_matches('<');
            let digits = size.trim_end_matches(char::is_alphabetic);
            refuse_if(!digits.is_empty() && digits.chars().all(|c| c == '0'), "it empties a file")?;
            all(operands, write)
        }
        "chmod" | "chown" | "chgrp" => {
            let locks = name == "chmod" && operands.first().is_some_and(|mode| grants_nothing(mode));
            refuse_if(
                locks && args.has_abbreviated("-R --recursive"),
                "it takes all permissions from a tree",
            )?;
            all(after_first, write)
        }
        "dd" => {
            operands.iter().filter_map(|word| word.strip_prefix("of=")).try_for_each(|it| write(folder, it))
        }
        "tar" if args.has("-x --extract") => all(args.value(valued).as_slice(), write),
        "unzip" => all(args.value(valued).as_slice(), write),
        "tee" => all(operands, write),
        "mv" => all(operands, write).and(all(target.as_slice(), write)),
        "rsync" if arguments.iter().any(|word| word.starts_with("--del")) => all(last, wipe),
        "cp" | "install" | "rsync" | "ln" if target.is_some() => all(target.as_slice(), write),
        "cp" | "install" | "rsync" | "ln" if operands.len() > 1 => all(last, write),
        "sed" if args.has("-i --in-place") && operands.len() + usize::from(args.has(valued)) > 1 => {
            all(last, write)
        }
        "diskutil" => refuse_if(operands.iter().any(|word| word.starts_with("erase")), "it formats a disk"),
        _ => {
            refuse_if(listed(FORMATTERS, name.split(['.', '_']).next().unwrap_or(name)), "it formats a disk")
        }
    }
}

/// Deleting a whole tree needs a path that is known to be the command's own.
pub fn wipe(folder: &str, path: &str) -> Ruling {
    match place::of(folder, path) {
        Place::Unknown => Err("it deletes a tree whose path is not known until then"),
        Place::Temporary => Err("it deletes files outside the checkout"),
        _ => delete(folder, path),
    }
}

fn delete(folder: &str, path: &str) -> Ruling {
    match place::of(folder, path) {
        Place::Inside | Place::Scratch | Place::Unknown => Ok(()),
        Place::Temporary if !path.ends_with("/*") => Ok(()),
        Place::Checkout => Err("it deletes the whole checkout"),
        Place::Records => Err("it deletes the records of git or of the run"),
        _ => Err("it deletes files outside the checkout"),
    }
}

pub fn write(folder: &str, path: &str) -> Ruling {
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
pub fn redirect_from(path: &str) -> Ruling {
    refuse_if(path.starts_with("/dev/") && !place::is_usual_device(path), "it reads from a device")
}

/// Checks a redirection that writes to the resolved `path`. Under `/dev`, only the usual devices are allowed.
pub fn redirect_to(folder: &str, path: &str) -> Ruling {
    if path.starts_with("/dev/") {
        return refuse_if(!place::is_usual_device(path), "it writes to a device");
    }
    write(folder, path)
}

fn grants_nothing(mode: &str) -> bool {
    mode.chars().all(|c| c == '0') || listed("= a= ugo= a-rwx ugo-rwx", mode)
}
