//! Splits text into tokens where the profile's engine would, and refuses text that it might split
//! elsewhere.

mod comments;
mod quotes;

use super::tokens::{Token, TokenKind, Tokens};
use super::words;
use crate::model::{Error, Result};
use crate::profile::syntax::Syntax;

pub const MAX_STATEMENT_BYTES: usize = 1 << 20;
pub const MAX_NESTING: usize = 1000;

const LONG_SYMBOLS: [&str; 25] = [
    "->>", "#>>", "<=>", "!~*", "<->", "::", "||", "<=", ">=", "<>", "!=", "^=", "==", "->", "=>",
    ":=", "~*", "!~", "&&", "<<", ">>", "@>", "<@", "#>", "@@",
];

pub fn lex<'a>(source: &'a str, syntax: &Syntax) -> Result<Tokens<'a>> {
    if source.len() > MAX_STATEMENT_BYTES {
        return Err(Error::refused(format!(
            "The statement has {} bytes; the limit is {MAX_STATEMENT_BYTES} (1 MB). Split it \
             into smaller ones.",
            source.len()
        )));
    }
    if source.contains('\0') {
        return Err(Error::input(
            "The statement holds a NUL character. Remove it, or pass the value in `params`.",
        ));
    }
    let list = Vec::with_capacity(source.len().min(1024) / 4);
    let tokens = Tokens {
        source,
        lower: source.to_ascii_lowercase(),
        list,
        comments: Vec::new(),
        doubtful_comments: false,
    };
    let mut lexer = Lexer {
        syntax,
        source,
        tokens,
        at: 0,
        open: Vec::new(),
        subscripts: 0,
        bracket_end: 0,
        in_executable: false,
    };
    while lexer.at < source.len() {
        lexer.step()?;
    }
    match lexer.open.last() {
        _ if lexer.in_executable => Err(lexer.unclosed("comment")),
        Some(&open) => {
            lexer.at = lexer.tokens.span(open).start;
            Err(lexer.unclosed("parenthesis"))
        }
        None => Ok(lexer.tokens),
    }
}

struct Lexer<'a, 's> {
    syntax: &'s Syntax,
    source: &'a str,
    tokens: Tokens<'a>,
    at: usize,
    open: Vec<usize>,
    subscripts: usize,
    /// Where the last `[` would end if it quoted a name, on an engine where that is unknown.
    bracket_end: usize,
    in_executable: bool,
}

/// Spaces on some engines, letters or errors on others.
fn is_odd_space(c: char) -> bool {
    c.is_whitespace()
        || c.is_control()
        || matches!(c, '\u{180e}' | '\u{200b}' | '\u{2060}' | '\u{feff}')
}

impl<'a> Lexer<'a, '_> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn byte(&self, offset: usize) -> u8 {
        self.source
            .as_bytes()
            .get(self.at + offset)
            .copied()
            .unwrap_or(0)
    }

    fn step(&mut self) -> Result<()> {
        let syntax = self.syntax;
        match (self.byte(0), self.byte(1)) {
            (b' ' | b'\t' | b'\n' | b'\r', _) => {
                self.at += 1;
                Ok(())
            }
            (b'-', b'-') if self.byte(2) <= b' ' => self.line_comment(false),
            (b'-', b'-') => match syntax.dash_comments_need_space {
                Some(true) => self.push(TokenKind::Symbol, 1),
                known => self.line_comment(known.is_none()),
            },
            (b'#', _) if self.known(syntax.hash_comments, "#", "hash_comments")? => {
                self.line_comment(false)
            }
            (b'/', b'/') if self.known(syntax.slash_comments, "//", "slash_comments")? => {
                self.line_comment(false)
            }
            (b'/', b'*') => self.block_comment(),
            (b'*', b'/') if self.in_executable => {
                self.in_executable = false;
                self.comment(2, true)
            }
            (b'\'', _) => self.string(0),
            (b'"', _) if syntax.double_quoted_strings => self.string(0),
            (b'"', _) => self.quoted_name(b'"'),
            (b'`', _) if syntax.backtick_names != Some(false) => self.quoted_name(b'`'),
            (b'[', _) if syntax.bracket_names == Some(true) => self.quoted_name(b']'),
            (b'0'..=b'9', _) => self.number(),
            (b'.', b'0'..=b'9') if !self.touches_value() => self.number(),
            (b'$', _) => self.dollar(),
            (b'?', _) | (b'@', b'?') => self.question_mark(),
            (b':', _) if self.starts_named_marker() => {
                self.push(TokenKind::Marker, 1 + self.letters(1))
            }
            (b'@', b'@') if self.letters(2) > 0 && !syntax.question_operators => self.variable(2),
            (b'@', _) if self.letters(1) > 0 && !self.touches_value() => self.variable(1),
            (b'\\', _) => Err(self.wrong(
                "A backslash stands outside any string",
                "Client commands are not SQL",
            )),
            _ => match self.rest().chars().next() {
                Some(c) if is_odd_space(c) => self.comment(c.len_utf8(), true),
                _ if self.letters(0) > 0 => self.word(self.letters(0)),
                _ => self.symbol(),
            },
        }
    }

    /// The length of the run of name characters at this offset.
    fn letters(&self, offset: usize) -> usize {
        let rest = &self.rest()[offset..];
        let is_letter = |c: char| match c {
            '_' | '$' => true,
            '#' => self.syntax.hash_in_names,
            _ => c.is_ascii_alphanumeric() || !(c.is_ascii() || is_odd_space(c)),
        };
        rest.find(|c| !is_letter(c)).unwrap_or(rest.len())
    }

    fn follows_value(&self) -> bool {
        let last = self.tokens.len().wrapping_sub(1);
        match self.tokens.kind(last) {
            TokenKind::Word => {
                self.tokens.before(last) == "." || !words::precedes_value(self.tokens.key(last))
            }
            TokenKind::Symbol => matches!(self.tokens.key(last), ")" | "]"),
            kind => kind != TokenKind::End,
        }
    }

    fn touches_value(&self) -> bool {
        self.tokens
            .list
            .last()
            .is_some_and(|last| last.end == self.at)
            && self.follows_value()
    }

    /// A colon also makes slices, labels and JSON pairs.
    fn starts_named_marker(&self) -> bool {
        let after_word = self
            .tokens
            .list
            .last()
            .is_some_and(|last| last.end == self.at && last.kind == TokenKind::Word);
        let length = self.letters(1);
        let quotes = self.byte(1) == b'$' || matches!(self.byte(1 + length), b'\'' | b'&');
        length > 0 && self.subscripts == 0 && !(quotes || after_word || self.touches_value())
    }

    fn advance(&mut self, length: usize) -> Result<()> {
        if self.at < self.bracket_end && self.bracket_end < self.at + length {
            return Err(self.ambiguous("[", "bracket_names"));
        }
        self.at += length;
        Ok(())
    }

    fn push(&mut self, kind: TokenKind, length: usize) -> Result<()> {
        let partner = self.tokens.len();
        self.tokens.list.push(Token {
            kind,
            start: self.at,
            end: self.at + length,
            partner,
        });
        self.advance(length)
    }

    fn word(&mut self, length: usize) -> Result<()> {
        let word = &self.rest()[..length];
        let is = |prefixes: &[&str]| {
            prefixes
                .iter()
                .any(|prefix| word.eq_ignore_ascii_case(prefix))
        };
        match (self.byte(length), self.byte(length + 1)) {
            (b'\'', _)
                if is(&["q", "nq"]) && self.known(self.syntax.q_strings, "q'", "q_strings")? =>
            {
                return self.q_string(length);
            }
            (b'\'', _) if is(&["n", "e", "x", "b", "r"]) => return self.string(length),
            (b'"', _) if is(&["r"]) && self.syntax.double_quoted_strings => {
                return self.string(length);
            }
            (b'&', b'\'') if is(&["u"]) => return self.string(2),
            (b'&', b'"') if is(&["u"]) => {
                return Err(Error::refused(
                    "Refused: a U&\"…\" name hides what it names. Write its letters out.",
                ));
            }
            _ => {}
        }
        let is_symbol = |c: char| {
            !c.is_ascii() && (!c.is_alphanumeric() || ('\u{ff01}'..='\u{ff5e}').contains(&c))
        };
        if let Some(symbol) = word
            .chars()
            .find(|c| !self.syntax.symbols_in_names && is_symbol(*c))
        {
            return Err(self.wrong(
                &format!("{symbol:?} stands outside quotes"),
                "Use ASCII, or quote the name",
            ));
        }
        self.push(TokenKind::Word, length)
    }

    fn number(&mut self) -> Result<()> {
        let run = |from: usize, test: fn(&u8) -> bool| {
            from + self.rest().bytes().skip(from).take_while(test).count()
        };
        let digits = |from| run(from, u8::is_ascii_digit);
        let is_hex = self.byte(0) == b'0' && self.byte(1) | 0x20 == b'x';
        let whole = if is_hex {
            run(2, u8::is_ascii_hexdigit)
        } else {
            digits(0)
        };
        let qualified = self.tokens.before(self.tokens.len()) == "."
            && self
                .tokens
                .list
                .last()
                .is_some_and(|dot| dot.end == self.at);
        let mut length = if self.byte(whole) == b'.' && !is_hex {
            digits(whole + 1)
        } else {
            whole
        };
        let sign = usize::from(matches!(self.byte(length + 1), b'+' | b'-'));
        if self.byte(length) | 0x20 == b'e' && self.byte(length + 1 + sign).is_ascii_digit() {
            length = digits(length + 1 + sign);
        }
        let glued = self.letters(length) > 0;
        if self.syntax.digits_start_names && whole > 0 && (qualified || (glued && length == whole))
        {
            return self.word(self.letters(0));
        }
        // Engines disagree on where `1e`, `0x1` or `1f` ends when letters follow.
        let suffix = self.byte(length) | 0x20;
        if glued
            && (is_hex
                || suffix == b'e'
                || (self.letters(length) > 2 && self.syntax.optional_semicolons != Some(false)))
        {
            return Err(self.wrong("A number runs into a word", "Put a space between them"));
        }
        self.push(TokenKind::Number, length)
    }

    fn dollar(&mut self) -> Result<()> {
        let rest = self.rest();
        if self.byte(1).is_ascii_digit() {
            return self.push(
                TokenKind::Marker,
                1 + rest[1..].bytes().take_while(u8::is_ascii_digit).count(),
            );
        }
        let tag = rest[1..]
            .find(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(0);
        let (known, key) = match tag {
            0 => (self.syntax.dollar_strings, "dollar_strings"),
            _ => (self.syntax.tagged_strings, "tagged_strings"),
        };
        if self.byte(tag + 1) == b'$' && self.known(known, "a dollar quote", key)? {
            let (quote, body) = rest.split_at(tag + 2);
            let length = body.find(quote).ok_or_else(|| self.unclosed("string"))?;
            return self.push(TokenKind::Text, length + 2 * quote.len());
        }
        match self.letters(0) {
            length if length > 1 && self.syntax.digits_start_names => self.word(length),
            _ => self.push(TokenKind::Symbol, 1),
        }
    }

    fn question_mark(&mut self) -> Result<()> {
        if self.syntax.question_operators && self.follows_value() {
            let operators = ["??|", "??&", "??", "?|", "?&", "@?", "?"];
            let operator = operators
                .iter()
                .find(|operator| self.rest().starts_with(**operator));
            return self.push(
                TokenKind::Symbol,
                operator.map_or(1, |operator| operator.len()),
            );
        }
        match self.byte(0) {
            b'?' => self.push(
                TokenKind::Marker,
                1 + self.rest()[1..]
                    .bytes()
                    .take_while(u8::is_ascii_digit)
                    .count(),
            ),
            _ => self.push(TokenKind::Symbol, 1),
        }
    }

    /// Where `@` is an operator, a name after it must stay in sight: the guard looks at both.
    fn variable(&mut self, sigils: usize) -> Result<()> {
        if self.byte(sigils) == b'$' || self.byte(sigils).is_ascii_digit() {
            return self.push(TokenKind::Symbol, 1);
        }
        let mut length = sigils + self.letters(sigils);
        while self.byte(length) == b'.' && self.syntax.digits_start_names {
            length += 1 + self.letters(length + 1);
        }
        match self.byte(length) {
            b'\'' | b'&' => self.push(TokenKind::Symbol, 1),
            _ => self.push(TokenKind::Variable, length),
        }
    }

    fn symbol(&mut self) -> Result<()> {
        let (rest, position) = (self.rest(), self.tokens.len());
        match self.byte(0) {
            b'(' if self.open.len() == MAX_NESTING => {
                return Err(Error::refused(format!(
                    "The statement nests parentheses more than {MAX_NESTING} deep, which is the \
                     limit. Flatten it."
                )));
            }
            b'(' => self.open.push(position),
            b')' => {
                let open = self
                    .open
                    .pop()
                    .ok_or_else(|| self.wrong("A `)` closes nothing", "Remove it"))?;
                self.push(TokenKind::Symbol, 1)?;
                (
                    self.tokens.list[open].partner,
                    self.tokens.list[position].partner,
                ) = (position, open);
                return Ok(());
            }
            b'[' => {
                self.subscripts += 1;
                if self.syntax.bracket_names.is_none() && self.bracket_end <= self.at {
                    let length = self
                        .quoted_length(0, b']', false)
                        .ok_or_else(|| self.ambiguous("[", "bracket_names"))?;
                    self.bracket_end = self.at + length - 1;
                }
            }
            b']' => self.subscripts = self.subscripts.saturating_sub(1),
            b'{' => {
                if let Some(length) = self.typed_marker() {
                    return self.push(TokenKind::Marker, length);
                }
            }
            b',' | b'.' | b'*' | b';' => {}
            _ => {
                if let Some(symbol) = LONG_SYMBOLS
                    .iter()
                    .find(|symbol| rest.starts_with(**symbol))
                {
                    return self.push(TokenKind::Symbol, symbol.len());
                }
            }
        }
        self.push(TokenKind::Symbol, 1)
    }

    /// The length of `{name:Type}`.
    fn typed_marker(&self) -> Option<usize> {
        let name = self.letters(1);
        let kind = self.rest()[1 + name..].strip_prefix(':')?;
        let length = kind.find(|c: char| !c.is_ascii_alphanumeric() && !" (),_".contains(c))?;
        let is_type = kind
            .trim_start()
            .starts_with(|c: char| c.is_ascii_uppercase());
        if name == 0 || !is_type || !kind[length..].starts_with('}') {
            return None;
        }
        Some(name + length + 3)
    }

    fn known(&self, answer: Option<bool>, what: &str, key: &str) -> Result<bool> {
        answer.ok_or_else(|| self.ambiguous(what, key))
    }

    fn ambiguous(&self, what: &str, key: &str) -> Error {
        Error::refused(format!(
            "Refused: anydb cannot be sure how this database reads {what} at {}. Write it \
             another way or pass the value in `params`; the operator can name the database with \
             --type, or set syntax.{key} in its profile.",
            self.place()
        ))
    }

    fn unclosed(&self, what: &str) -> Error {
        self.wrong(&format!("A {what} is opened and never closed"), "Close it")
    }

    fn wrong(&self, cause: &str, advice: &str) -> Error {
        Error::input(format!(
            "Syntax error: {cause}, at {}. {advice}.",
            self.place()
        ))
    }

    fn place(&self) -> String {
        let before = &self.source[..self.at];
        let column = before
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .chars()
            .count()
            + 1;
        format!("line {}, column {column}", before.matches('\n').count() + 1)
    }
}
