//! The mode bits that new files and directories lack.

use protocol::{Error, Result, Settings};

const UMASK: &str = "fs.permissions.umask-mode";

/// Takes both of Hadoop's forms: `027`, or the bits to keep, as in `u=rwx,g=rx,o=`.
pub fn read(settings: &Settings) -> Result<u16> {
    let text = settings.get(UMASK).unwrap_or("022").trim();
    let octal = u16::from_str_radix(text, 8).ok();
    let mask = octal
        .filter(|mask| *mask <= 0o777)
        .or_else(|| symbolic(text));
    mask.ok_or_else(|| Error::invalid(format!("{UMASK}={text}: expected 022 or u=rwx,g=rx,o=rx")))
}

fn symbolic(text: &str) -> Option<u16> {
    let bits = |letters: &str, known: &[(char, u16)]| {
        letters.chars().try_fold(0, |bits, letter| {
            Some(bits | known.iter().find(|(known, _)| *known == letter)?.1)
        })
    };
    text.split(',').try_fold(0o777, |mask, clause| {
        let (who, what) = clause.trim().split_once('=')?;
        let who = bits(
            who,
            &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)],
        )?;
        let kept = bits(what, &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?;
        Some(mask & !who | who & !kept)
    })
}

#[test]
fn a_symbolic_umask_names_the_bits_to_keep() {
    assert_eq!(symbolic("u=rwx,g=rx,o="), Some(0o027));
    assert_eq!(symbolic("a=rx,u=rwx"), Some(0o022));
    assert_eq!(symbolic("u=banana"), None);
}
