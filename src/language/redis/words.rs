//! Splits a command into its words as redis-cli does.

use crate::model::{Error, Result};

pub fn split(text: &str) -> Result<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut rest = text.trim_start_matches('\u{feff}').trim().as_bytes();
    while let Some(first) = rest.first() {
        let word;
        (word, rest) = match first {
            b'"' | b'\'' => quoted(&rest[1..], *first)?,
            _ => {
                let (word, rest) = rest.split_at(
                    rest.iter()
                        .position(u8::is_ascii_whitespace)
                        .unwrap_or(rest.len()),
                );
                (word.to_vec(), rest)
            }
        };
        words.push(word);
        let (space, after) = rest.split_at(rest.len() - rest.trim_ascii_start().len());
        if space.contains(&b'\n') {
            return Err(Error::refused(
                "Refused: a call takes one command, on one line. Send several one by one.",
            ));
        } else if space.is_empty() && !after.is_empty() {
            return Err(Error::input("A closing quote must be followed by a space."));
        }
        rest = after;
    }
    Ok(words)
}

/// The bytes that anydb shows as this word: `0x…` stands for those that are not UTF-8.
pub fn shown_bytes(word: &[u8]) -> Option<Vec<u8>> {
    let pairs = word.strip_prefix(b"0x")?.chunks(2);
    let bytes: Vec<_> = pairs
        .map(|pair| hex(pair[0], *pair.get(1)?))
        .collect::<Option<_>>()?;
    if str::from_utf8(&bytes).is_ok() {
        return None;
    }
    Some(bytes)
}

fn hex(high: u8, low: u8) -> Option<u8> {
    u8::try_from(char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?).ok()
}

/// A word up to its closing quote, and what follows that.
fn quoted(mut rest: &[u8], quote: u8) -> Result<(Vec<u8>, &[u8])> {
    let mut word = Vec::new();
    loop {
        let (byte, length) = match *rest {
            [] => return Err(Error::input("The command has a quote that is not closed.")),
            [closing, ..] if closing == quote => return Ok((word, &rest[1..])),
            [b'\\', escaped, ..] if escaped == quote => (escaped, 2),
            [plain, ..] if quote == b'\'' => (plain, 1),
            [b'\\', b'x', high, low, ..] => hex(high, low).map_or((b'x', 2), |byte| (byte, 4)),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', escaped, ..] => (escaped, 2),
            [plain, ..] => (plain, 1),
        };
        word.push(byte);
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_hold_spaces_and_escapes() {
        let words = split(r#" SET  "a b\n\xff\"" 'it\'s \n' "" O'Neil "#).unwrap();
        assert_eq!(
            words,
            [&b"SET"[..], b"a b\n\xff\"", b"it's \\n", b"", b"O'Neil"]
        );
        for wrong in ["GET \"a", "GET \"a\"b", "GET a\nDEL a"] {
            assert!(split(wrong).is_err(), "{wrong}");
        }
    }
}
