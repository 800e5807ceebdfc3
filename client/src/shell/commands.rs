//! The table of commands, and the help that is made from it.

use std::io::Write;

use protocol::{Error, ErrorKind};

use super::{
    Outcome, Shell, Stop, attributes, copy, delete, display, find, inspect, ls, namespace, usage,
};

pub(super) struct Command {
    pub name: &'static str,
    arguments: &'static str,
    help: &'static str,
    pub run: fn(&mut Shell, &[String]) -> Outcome,
}

/// The command that a word such as `-ls` names, or why there is none.
pub(super) fn find(word: &str) -> Result<&'static Command, String> {
    let command = match word {
        "-h" | "--help" => named("help"),
        _ => word.strip_prefix('-').and_then(named),
    };
    command.ok_or_else(|| match named(word) {
        Some(_) => {
            format!("Unknown command\nDid you mean -{word}?  This command begins with a dash.")
        }
        None => "Unknown command".to_owned(),
    })
}

/// Every command's arguments, and the generic options.
pub(super) fn synopsis() -> String {
    let lines = COMMANDS
        .iter()
        .map(|command| format!("\t[-{} {}]\n", command.name, command.arguments));
    format!(
        "{}\n{}\n{GENERIC_OPTIONS}",
        usage_prefix(),
        lines.collect::<String>()
    )
}

/// The synopsis, and then what each command does.
pub fn manual() -> String {
    let commands: String = COMMANDS.iter().map(Command::help).collect();
    format!("{}\n\n{commands}", synopsis())
}

/// Refuses a feature of HDFS that Howdah lacks. `subject` ends in "is" or "are".
pub(super) fn unsupported(subject: &str) -> Outcome {
    Err(Error::new(ErrorKind::Unsupported, format!("{subject} not supported")).into())
}

impl Command {
    pub fn usage(&self) -> String {
        format!("{} -{} {}", usage_prefix(), self.name, self.arguments)
    }

    fn help(&self) -> String {
        let help = self.help.replace('\n', "\n  ");
        format!("-{} {} :\n  {help}\n\n", self.name, self.arguments)
    }
}

fn help(shell: &mut Shell, names: &[String]) -> Outcome {
    if names.is_empty() {
        write!(shell.out, "{}", manual())?;
    }
    for command in all_named(names)? {
        write!(shell.out, "{}", command.help())?;
    }
    Ok(())
}

fn usage(shell: &mut Shell, names: &[String]) -> Outcome {
    if names.is_empty() {
        writeln!(shell.out, "{}", synopsis())?;
    }
    for command in all_named(names)? {
        writeln!(shell.out, "{}", command.usage())?;
    }
    Ok(())
}

fn respell(shell: &mut Shell, name: &str, flag: &str, args: &[String]) -> Outcome {
    let dash = if name == "rm" { "-" } else { "" };
    shell.warn(format_args!(
        "DEPRECATED: Please use '{dash}{name} {flag}' instead."
    ));
    let command = find(&format!("-{name}")).map_err(Stop::Misused)?;
    (command.run)(shell, &[&[flag.to_owned()], args].concat())
}

fn all_named(names: &[String]) -> Outcome<Vec<&'static Command>> {
    let known = |name: &String| {
        named(name.trim_start_matches('-'))
            .ok_or_else(|| Stop::misused(format!("`{name}': Unknown command")))
    };
    names.iter().map(known).collect()
}

fn named(name: &str) -> Option<&'static Command> {
    COMMANDS
        .iter()
        .chain(OLD_SPELLINGS)
        .find(|command| command.name == name)
}

fn usage_prefix() -> &'static str {
    if protocol::invoked_as_howdah() {
        "Usage: howdah dfs [generic options]"
    } else {
        "Usage: hadoop fs [generic options]"
    }
}

const GENERIC_OPTIONS: &str = "Generic options:
  -D key=value          set one setting
  -conf FILE            read settings from an XML file
  -fs hdfs://host:port  use another default file system";
const PUT_ARGUMENTS: &str =
    "[-f] [-p] [-l] [-d] [-t <thread count>] [-q <thread pool queue size>] <localsrc> ... <dst>";
const GET_ARGUMENTS: &str = "[-f] [-p] [-crc] [-ignoreCrc] [-t <thread count>] [-q <thread pool queue size>] <src> ... <localdst>";

const COMMANDS: &[Command] = &[
    Command {
        name: "appendToFile",
        arguments: "[-n] <localsrc> ... <dst>",
        help: "Adds local files, or standard input for -, to the end of <dst>, which is created if need be.",
        run: copy::append_to_file,
    },
    Command {
        name: "cat",
        arguments: "[-ignoreCrc] <src> ...",
        help: "Prints files. Checksums are always verified.",
        run: display::cat,
    },
    Command {
        name: "checksum",
        arguments: "[-v] <src> ...",
        help: "Prints each file's checksum. It depends on the block size, unless\n\
               dfs.checksum.combine.mode is COMPOSITE_CRC.\n\
               -v  add the block size",
        run: inspect::checksum,
    },
    Command {
        name: "chgrp",
        arguments: "[-R] GROUP PATH...",
        help: "Sets the group; with -R, of whole trees.",
        run: attributes::chgrp,
    },
    Command {
        name: "chmod",
        arguments: "[-R] <MODE[,MODE]... | OCTALMODE> PATH...",
        help: "Sets the mode, as in 640, 1777 or u+w,go=rX; with -R, of whole trees.",
        run: attributes::chmod,
    },
    Command {
        name: "chown",
        arguments: "[-R] [OWNER][:[GROUP]] PATH...",
        help: "Sets the owner, the group or both; with -R, of whole trees.",
        run: attributes::chown,
    },
    Command {
        name: "concat",
        arguments: "<target path> <src path> <src path> ...",
        help: "Moves the sources' blocks to the end of the target. All must share one directory.",
        run: namespace::concat,
    },
    Command {
        name: "copyFromLocal",
        arguments: PUT_ARGUMENTS,
        help: "Another name for -put.",
        run: copy::put,
    },
    Command {
        name: "copyToLocal",
        arguments: GET_ARGUMENTS,
        help: "Another name for -get.",
        run: copy::get,
    },
    Command {
        name: "count",
        arguments: "[-q] [-h] [-v] [-t [<storage type>]] [-u] [-x] [-e] [-s] <path> ...",
        help: "Prints how many directories, files and bytes each tree holds.\n\
               -q  put the quota columns first\n\
               -u  print only those\n\
               -h  round numbers, as in 49.7 K\n\
               -v  print a header",
        run: usage::count,
    },
    Command {
        name: "cp",
        arguments: "[-f] [-p | -p[topax]] [-d] [-t <thread count>] [-q <thread pool queue size>] <src> ... <dst>",
        help: "Copies files and trees, also between file systems.\n\
               -f  replace files that exist\n\
               -p  keep times, owner, group and mode; or only (t)imes, (o)wnership, (p)ermission\n\
               -d  write straight to the final name, not to NAME._COPYING_\n\
               -t  copy this many files at once (-q has no effect)",
        run: copy::cp,
    },
    Command {
        name: "createSnapshot",
        arguments: "<snapshotDir> [<snapshotName>]",
        help: "Not supported.",
        run: |_, _| unsupported("snapshots are"),
    },
    Command {
        name: "deleteSnapshot",
        arguments: "<snapshotDir> <snapshotName>",
        help: "Not supported.",
        run: |_, _| unsupported("snapshots are"),
    },
    Command {
        name: "df",
        arguments: "[-h] [<path> ...]",
        help: "Prints a file system's size, used and free bytes; with -h, rounded.",
        run: usage::df,
    },
    Command {
        name: "du",
        arguments: "[-s] [-h] [-v] [-x] <path> ...",
        help: "Prints the size of each entry, then its size with all replicas.\n\
               -s  one total for each operand\n\
               -h  round sizes, as in 49.7 K\n\
               -v  print a header",
        run: usage::du,
    },
    Command {
        name: "expunge",
        arguments: "[-immediate] [-fs <path>]",
        help: "Deletes trash older than fs.trash.interval minutes, and starts the clock on the rest.\n\
               -immediate  delete it all now",
        run: delete::expunge,
    },
    Command {
        name: "find",
        arguments: "<path> ... <expression> ...",
        help: "Walks trees, and prints the paths that pass every test.\n\
               -name GLOB   the last component matches\n\
               -iname GLOB  the same, in any case\n\
               -print0      end each path with a NUL",
        run: find::find,
    },
    Command {
        name: "get",
        arguments: GET_ARGUMENTS,
        help: "Copies files and trees to the local disk.\n\
               -f  replace files that exist\n\
               -p  keep times, owner, group and mode\n\
               -crc  also write Hadoop's .NAME.crc files\n\
               -t  copy this many files at once (-q has no effect)",
        run: copy::get,
    },
    Command {
        name: "getfacl",
        arguments: "[-R] <path>",
        help: "Not supported.",
        run: |_, _| unsupported("ACLs are"),
    },
    Command {
        name: "getfattr",
        arguments: "[-R] {-n name | -d} [-e en] <path>",
        help: "Not supported.",
        run: |_, _| unsupported("extended attributes are"),
    },
    Command {
        name: "getmerge",
        arguments: "[-nl] [-skip-empty-file] <src> <localdst>",
        help: "Joins files, or a directory's files in name order, into one local file.\n\
               -nl  add a newline after each\n\
               -skip-empty-file  but not after an empty one",
        run: copy::getmerge,
    },
    Command {
        name: "head",
        arguments: "<file>",
        help: "Prints a file's first 1,024 bytes.",
        run: display::head,
    },
    Command {
        name: "help",
        arguments: "[cmd ...]",
        help: "Explains the commands named, or all of them.",
        run: help,
    },
    Command {
        name: "ls",
        arguments: "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [-e] [<path> ...]",
        help: "Lists paths, or the home directory: mode, replicas, owner, group, size, time, path.\n\
               -C  print only paths\n\
               -d  list a directory itself\n\
               -h  round sizes, as in 49.7 K\n\
               -q  print ? for unprintable characters\n\
               -R  list whole trees\n\
               -t  newest first\n\
               -S  largest first\n\
               -r  reverse the order\n\
               -u  use the time of last access",
        run: ls::ls,
    },
    Command {
        name: "mkdir",
        arguments: "[-p] <path> ...",
        help: "Makes directories. With -p it makes parents too, and accepts those that exist.",
        run: namespace::mkdir,
    },
    Command {
        name: "moveFromLocal",
        arguments: "[-f] [-p] [-l] [-d] <localsrc> ... <dst>",
        help: "Like -put, and deletes each source once its copy is safe.",
        run: copy::move_from_local,
    },
    Command {
        name: "moveToLocal",
        arguments: "<src> <localdst>",
        help: "Fails, as in Hadoop. Use -get, then -rm.",
        run: copy::move_to_local,
    },
    Command {
        name: "mv",
        arguments: "<src> ... <dst>",
        help: "Renames within one file system. It never replaces anything.",
        run: copy::mv,
    },
    Command {
        name: "put",
        arguments: PUT_ARGUMENTS,
        help: "Copies local files and trees, or standard input for -, into the file system.\n\
               -f  replace files that exist\n\
               -p  keep times, owner, group and mode\n\
               -l  keep one replica\n\
               -d  write straight to the final name, not to NAME._COPYING_\n\
               -t  copy this many files at once (-q has no effect)",
        run: copy::put,
    },
    Command {
        name: "renameSnapshot",
        arguments: "<snapshotDir> <oldName> <newName>",
        help: "Not supported.",
        run: |_, _| unsupported("snapshots are"),
    },
    Command {
        name: "rm",
        arguments: "[-f] [-r|-R] [-skipTrash] [-safely] <src> ...",
        help: "Deletes files, or moves them to the trash if fs.trash.interval is set.\n\
               -f  ignore what is missing\n\
               -r  delete whole trees\n\
               -skipTrash  delete at once\n\
               -safely  ask before deleting more than 100 files",
        run: delete::rm,
    },
    Command {
        name: "rmdir",
        arguments: "[--ignore-fail-on-non-empty] <dir> ...",
        help: "Deletes empty directories.",
        run: delete::rmdir,
    },
    Command {
        name: "setfacl",
        arguments: "[-R] [{-b|-k} {-m|-x <acl_spec>} <path>]|[--set <acl_spec> <path>]",
        help: "Not supported.",
        run: |_, _| unsupported("ACLs are"),
    },
    Command {
        name: "setfattr",
        arguments: "{-n name [-v value] | -x name} <path>",
        help: "Not supported.",
        run: |_, _| unsupported("extended attributes are"),
    },
    Command {
        name: "setrep",
        arguments: "[-R] [-w] <rep> <path> ...",
        help: "Sets how many replicas files ask for, through whole trees.\n\
               -w  wait until they have them",
        run: attributes::setrep,
    },
    Command {
        name: "stat",
        arguments: "[format] <path> ...",
        help: "Prints fields of each path, by default %y.\n\
               %n name, %F type, %b size, %o block size, %r replicas\n\
               %u owner, %g group, %a octal mode, %A symbolic mode\n\
               %y modified and %x accessed, in local time; %Y and %X in milliseconds",
        run: inspect::stat,
    },
    Command {
        name: "tail",
        arguments: "[-f] [-s <sleep interval>] <file>",
        help: "Prints a file's last 1,024 bytes.\n\
               -f  go on printing what is added\n\
               -s  milliseconds between looks",
        run: display::tail,
    },
    Command {
        name: "test",
        arguments: "-[defswrz] <path>",
        help: "Exits with 0 if the path (e)xists, is a (d)irectory or a (f)ile, has (s)ome or (z)ero\n\
               bytes, or may be (r)ead or (w)ritten.",
        run: inspect::test,
    },
    Command {
        name: "text",
        arguments: "[-ignoreCrc] <src> ...",
        help: "Like -cat, and decodes SequenceFiles, gzip, deflate, bzip2, zstd, lz4 and snappy.",
        run: display::text,
    },
    Command {
        name: "touch",
        arguments: "[-a] [-m] [-t TIMESTAMP (yyyyMMdd:HHmmss) ] [-c] <path> ...",
        help: "Sets a path's times to now, and creates an empty file if nothing is there.\n\
               -a  only the access time\n\
               -m  only the modification time\n\
               -t  use this local time\n\
               -c  create nothing",
        run: namespace::touch,
    },
    Command {
        name: "touchz",
        arguments: "<path> ...",
        help: "Creates empty files. It fails on a file that has content.",
        run: namespace::touchz,
    },
    Command {
        name: "truncate",
        arguments: "[-w] <length> <path> ...",
        help: "Cuts files to a length.\n\
               -w  wait until they can be written again",
        run: namespace::truncate,
    },
    Command {
        name: "usage",
        arguments: "[cmd ...]",
        help: "Prints the arguments of the commands named, or of all of them.",
        run: usage,
    },
];

const OLD_SPELLINGS: &[Command] = &[
    Command {
        name: "dus",
        arguments: "<path> ...",
        help: "An old spelling of -du -s.",
        run: |shell, args| respell(shell, "du", "-s", args),
    },
    Command {
        name: "lsr",
        arguments: "<path> ...",
        help: "An old spelling of -ls -R.",
        run: |shell, args| respell(shell, "ls", "-R", args),
    },
    Command {
        name: "rmr",
        arguments: "<path> ...",
        help: "An old spelling of -rm -r.",
        run: |shell, args| respell(shell, "rm", "-r", args),
    },
];
