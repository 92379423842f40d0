//! A statement as a row of tokens, and edits to its text.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword or a bare name.
    Word,
    QuotedName,
    Text,
    Number,
    /// `?`, `?1`, `$1`, `:1`, `:name` or `{name:Type}`.
    Marker,
    /// `@name` or `@@name`.
    Variable,
    Symbol,
    /// What lies before the first token and after the last.
    End,
}

#[derive(Debug, Clone, Copy)]
pub struct Token {
    pub kind: TokenKind,
    pub start: usize,
    pub end: usize,
    /// For a parenthesis, the position of its partner; otherwise the token's own.
    pub partner: usize,
}

/// Positions out of range are allowed everywhere, and hold nothing.
#[derive(Debug)]
pub struct Tokens<'a> {
    pub source: &'a str,
    pub(super) lower: String,
    pub(super) list: Vec<Token>,
    /// Comments, and spaces that not every engine takes for spaces.
    pub comments: Vec<Range<usize>>,
    /// Whether an engine or a driver might read one of `comments` as something else.
    pub doubtful_comments: bool,
}

impl<'a> Tokens<'a> {
    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn kind(&self, at: usize) -> TokenKind {
        self.list.get(at).map_or(TokenKind::End, |token| token.kind)
    }

    pub fn span(&self, at: usize) -> Range<usize> {
        self.list
            .get(at)
            .map_or(self.source.len()..self.source.len(), |token| {
                token.start..token.end
            })
    }

    pub fn text(&self, at: usize) -> &'a str {
        &self.source[self.span(at)]
    }

    /// The text of these tokens, with what lies between them.
    pub fn slice(&self, tokens: Range<usize>) -> &'a str {
        if tokens.is_empty() {
            ""
        } else {
            &self.source[self.span(tokens.start).start..self.span(tokens.end - 1).end]
        }
    }

    /// The text in lower case, to compare with keywords and symbols. Quotes stay, so that a string
    /// or a quoted name never equals one.
    pub fn key(&self, at: usize) -> &str {
        &self.lower[self.span(at)]
    }

    pub fn before(&self, at: usize) -> &str {
        self.key(at.wrapping_sub(1))
    }

    pub fn are(&self, at: usize, keys: &[&str]) -> bool {
        keys.iter()
            .enumerate()
            .all(|(offset, key)| self.key(at + offset) == *key)
    }

    pub fn partner(&self, at: usize) -> usize {
        self.list.get(at).map_or(at, |token| token.partner)
    }

    /// The next position at the same depth.
    pub fn skip(&self, at: usize) -> usize {
        self.partner(at).max(at) + 1
    }

    /// The positions from `start` to the end, passing over what stands in parentheses.
    pub fn same_depth(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |at| Some(self.skip(*at)))
            .take_while(|at| *at < self.len())
    }

    /// Whether nothing stands between this token and the one before.
    pub fn touches_previous(&self, at: usize) -> bool {
        at > 0 && at < self.len() && self.list[at - 1].end == self.list[at].start
    }

    pub fn is_name(&self, at: usize) -> bool {
        matches!(self.kind(at), TokenKind::Word | TokenKind::QuotedName)
    }

    /// A name or a string without its quotes. Backslashes stay.
    pub fn unquoted(&self, at: usize) -> Cow<'a, str> {
        let text = self.text(at);
        if !matches!(self.kind(at), TokenKind::QuotedName | TokenKind::Text) {
            return text.into();
        }
        let (open, close, doubled) = match text.as_bytes()[text.len() - 1] {
            b']' => ('[', "]", "]]"),
            b'`' => ('`', "`", "``"),
            b'"' => ('"', "\"", "\"\""),
            b'\'' => ('\'', "'", "''"),
            _ => {
                let tag = text[1..].find('$').map_or(0, |length| length + 2);
                return text[tag..text.len() - tag].into();
            }
        };
        let start = text.find(open).unwrap_or(0) + 1;
        let inner = &text[start..text.len() - 1];
        if text[..start - 1].ends_with(['q', 'Q']) {
            return inner
                .get(1..inner.len().saturating_sub(1))
                .unwrap_or(inner)
                .into();
        }
        if inner.contains(doubled) {
            inner.replace(doubled, close).into()
        } else {
            inner.into()
        }
    }

    /// A name as any engine could match it: without quotes or letter case.
    pub fn folded(&self, at: usize) -> Cow<'_, str> {
        if self.kind(at) == TokenKind::Word && self.text(at).is_ascii() {
            self.key(at).into()
        } else {
            fold(&self.unquoted(at)).into()
        }
    }
}

/// Going through upper case catches `ſ`, `ı` and `ﬁ`, which some engines take for `s`, `i` and
/// `fi`.
pub fn fold(name: &str) -> String {
    let name = name.trim_end();
    if name.is_ascii() {
        name.to_ascii_lowercase()
    } else {
        name.to_uppercase().to_lowercase()
    }
}

/// Replacements for spans of a text. One that starts inside an earlier one is left out.
#[derive(Debug, Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, span: Range<usize>, text: impl Into<String>) {
        self.0.push((span, text.into()));
    }

    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// `None` if there is nothing to change.
    pub fn apply(mut self, source: &str) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        self.0
            .sort_by_key(|(span, _)| (span.start, !span.is_empty()));
        let (mut result, mut copied) = (String::with_capacity(source.len() + 32), 0);
        for (span, text) in self.0 {
            if span.start >= copied {
                result.push_str(&source[copied..span.start]);
                result.push_str(&text);
                copied = span.end;
            }
        }
        result.push_str(&source[copied..]);
        Some(result)
    }
}
