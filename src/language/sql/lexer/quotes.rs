//! Strings and quoted names.

use super::super::tokens::TokenKind;
use super::Lexer;
use crate::model::Result;

impl Lexer<'_, '_> {
    /// The length up to and with the closing quote, for an opening one at `offset`.
    pub(super) fn quoted_length(
        &self,
        offset: usize,
        close: u8,
        backslashes: bool,
    ) -> Option<usize> {
        let mut length = offset + 1;
        loop {
            match self.byte(length) {
                0 => return None,
                b'\\' if backslashes => length += 2,
                byte if byte == close && self.byte(length + 1) == close => length += 2,
                byte if byte == close => return Some(length + 1),
                _ => length += 1,
            }
        }
    }

    pub(super) fn string(&mut self, prefix: usize) -> Result<()> {
        let (syntax, quote) = (self.syntax, self.byte(prefix));
        if self.byte(prefix + 1) == quote
            && self.byte(prefix + 2) == quote
            && syntax.triple_quoted_strings != Some(false)
        {
            return Err(self.ambiguous("three quotes", "triple_quoted_strings"));
        }
        let last = self.tokens.len().wrapping_sub(1);
        let backslashes = match self.byte(0).to_ascii_lowercase() {
            b'e' if syntax.escape_strings => Some(true),
            b'r' | b'x' | b'b' | b'u' => None,
            // A string that continues an E'' string inherits its escapes.
            _ if syntax.escape_strings && self.tokens.kind(last) == TokenKind::Text => None,
            _ => syntax.backslash_escapes,
        };
        let length = self.quoted_length(prefix, quote, backslashes == Some(true));
        if backslashes.is_none() && length != self.quoted_length(prefix, quote, true) {
            return Err(self.ambiguous("a backslash before a quote", "backslash_escapes"));
        }
        self.push(
            TokenKind::Text,
            length.ok_or_else(|| self.unclosed("string"))?,
        )
    }

    pub(super) fn q_string(&mut self, prefix: usize) -> Result<()> {
        let close = match self.byte(prefix + 1) {
            b'[' => ']',
            b'(' => ')',
            b'{' => '}',
            b'<' => '>',
            byte if byte.is_ascii_graphic() && byte != b'\'' => char::from(byte),
            _ => return Err(self.wrong("This q'…' string has an unusual delimiter", "Use q'[…]'")),
        };
        let length = self.rest()[prefix + 2..]
            .find(&format!("{close}'"))
            .ok_or_else(|| self.unclosed("string"))?;
        self.push(TokenKind::Text, prefix + length + 4)
    }

    pub(super) fn quoted_name(&mut self, close: u8) -> Result<()> {
        let length = self
            .quoted_length(0, close, false)
            .ok_or_else(|| self.unclosed("quoted name"))?;
        let (syntax, name) = (self.syntax, &self.rest()[1..length - 1]);
        if name.contains('\\')
            && (syntax.backslash_escapes != Some(false) || syntax.backslash_in_names)
        {
            return Err(self.ambiguous("a backslash in a quoted name", "backslash_escapes"));
        }
        let holds_code = || name.contains(['\'', '"', '(', ';', '-', '/', '#', '$', '[', '{']);
        if close == b'`' && syntax.backtick_names.is_none() && holds_code() {
            return Err(self.ambiguous("`", "backtick_names"));
        }
        if close == b'"' && name.starts_with('"') && syntax.triple_quoted_strings != Some(false) {
            return Err(self.ambiguous("three quotes", "triple_quoted_strings"));
        }
        // `]]` is an escape on one engine and the name's end on another, and drivers know neither.
        if close == b']'
            && name.contains(']')
            && name.contains(['\'', '"', '`', ';', '(', '-', '/'])
        {
            return Err(self.wrong(
                "This bracketed name could end in two places",
                "Use double quotes",
            ));
        }
        self.push(TokenKind::QuotedName, length)
    }
}
