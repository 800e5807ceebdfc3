//! The one line of a failure that a person wants to read first.

pub(crate) trait Gist {
    fn gist(&self) -> &str;
}

impl Gist for str {
    /// A failure opens with the user's own error, unless that came from a Streaming command. Then
    /// the exit code is followed by the command's standard error, which ends in the cause.
    fn gist(&self) -> &str {
        let mut lines = self.lines().map(str::trim).filter(|line| !line.is_empty());
        let first = lines.next().unwrap_or_default();
        if !first.contains(": subprocess failed with code") {
            return first;
        }
        let mut printed = lines.rev().filter(|it| !it.starts_with("while reading "));
        let names_error = |line: &&str| line.contains("Error") || line.contains("Exception");
        let named = printed.clone().find(names_error);
        named.or_else(|| printed.next()).unwrap_or(first)
    }
}

#[test]
fn a_script_is_judged_by_its_last_words() {
    let exit = "the mapper `m`: subprocess failed with code 1";
    for (printed, expected) in [
        ("Traceback:\n  line 4\nKeyError: 'x'\nbye", "KeyError: 'x'"),
        ("starting\nsort: no such file\n", "sort: no such file"),
        ("", exit),
    ] {
        let message = format!("{exit}\n{printed}\nwhile reading /in:0+9");
        assert_eq!(message.gist(), expected);
    }
    assert_eq!("bad row\nSomeError below".gist(), "bad row");
    assert_eq!("".gist(), "");
}
