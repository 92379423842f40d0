//! Comments, including those whose content MySQL runs.

use super::{Lexer, is_odd_space};
use crate::model::{Error, Result};

/// MySQL and MariaDB both run an executable comment up to this version, and differ beyond it.
const VERSION_THAT_ALWAYS_RUNS: u32 = 50699;

impl Lexer<'_, '_> {
    pub(super) fn comment(&mut self, length: usize, doubtful: bool) -> Result<()> {
        // Drivers look for their escapes, `{…}` and `--(*…*)--`, without always minding comments.
        let text = &self.rest()[..length];
        self.tokens.doubtful_comments |=
            doubtful || text.contains('{') || text.contains("(*") || text.contains("*(");
        self.tokens.comments.push(self.at..self.at + length);
        self.advance(length)
    }

    pub(super) fn line_comment(&mut self, doubtful: bool) -> Result<()> {
        let rest = self.rest();
        let length = rest.find(['\n', '\r']).unwrap_or(rest.len());
        // Engines disagree on what else ends a line, and on whether a backslash continues one.
        let lone_return = self.byte(length) == b'\r' && self.byte(length + 1) != b'\n';
        let odd =
            rest[..length].contains(|c| c == '\\' || (c != ' ' && c != '\t' && is_odd_space(c)));
        self.comment(length, doubtful || lone_return || odd)
    }

    pub(super) fn block_comment(&mut self) -> Result<()> {
        let marked =
            self.byte(2) == b'!' || (self.byte(2).is_ascii_alphabetic() && self.byte(3) == b'!');
        if marked
            && self.known(
                self.syntax.executable_comments,
                "/*!",
                "executable_comments",
            )?
        {
            return self.executable_comment();
        }
        let (mut length, mut depth, mut inner) = (2, 1, false);
        while depth > 0 {
            match (self.byte(length), self.byte(length + 1)) {
                (0, _) => return Err(self.unclosed("comment")),
                (b'*', b'/') => (depth, length) = (depth - 1, length + 2),
                (b'/', b'*')
                    if self.known(
                        self.syntax.nested_comments,
                        "/* in a comment",
                        "nested_comments",
                    )? =>
                {
                    (depth, length, inner) = (depth + 1, length + 2, true);
                }
                (b'/', b'*') => (length, inner) = (length + 1, true),
                _ => length += 1,
            }
        }
        let quoting_hint = self.byte(2) == b'+' && self.rest()[..length].contains(['\'', '"', '`']);
        self.comment(length, inner || quoting_hint || self.byte(2) == b'/')
    }

    /// Its marks count as comments that must go, and what lies between them as code.
    fn executable_comment(&mut self) -> Result<()> {
        let digits = self.rest()[3..]
            .bytes()
            .take_while(u8::is_ascii_digit)
            .count();
        let version = self.rest()[3..3 + digits].parse::<u32>();
        let runs = digits == 0
            || (digits == 5 && version.is_ok_and(|version| version <= VERSION_THAT_ALWAYS_RUNS));
        if self.byte(2) != b'!' || !runs || self.in_executable {
            return Err(Error::refused(format!(
                "Refused: whether the executable comment at {} runs depends on the server. Write \
                 its content as plain SQL.",
                self.place()
            )));
        }
        self.in_executable = true;
        self.comment(3 + digits, true)
    }
}
