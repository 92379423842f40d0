//! Paths into a JSON document that name one place: `$.items[0].name`, or PostgreSQL's
//! `{items,0,name}`.

#[derive(Debug, Clone, PartialEq)]
pub enum PathStep {
    Key(String),
    Index(u32),
}

impl PathStep {
    /// `None` for a key that some notation would have to escape.
    pub fn key(name: &str) -> Option<Self> {
        if name.is_empty() || name.contains(['"', '\\']) {
            return None;
        }
        Some(Self::Key(name.to_owned()))
    }

    /// An element of PostgreSQL's notation, where digits are taken for an index.
    pub fn element(text: &str) -> Option<Self> {
        match text.parse::<i64>() {
            Ok(index) => u32::try_from(index).ok().map(Self::Index),
            Err(_) => Self::key(text),
        }
    }
}

/// Reads `$.a."b c"[0]`. `None` for wildcards, ranges and filters.
pub fn read(path: &str) -> Option<Vec<PathStep>> {
    let (mut rest, mut steps) = (path.trim().strip_prefix('$')?, Vec::new());
    while !rest.is_empty() {
        let (step, after) = if let Some(quoted) = rest.strip_prefix(".\"") {
            let (name, after) = quoted.split_once('"')?;
            (PathStep::key(name)?, after)
        } else if let Some(bare) = rest.strip_prefix('.') {
            let (name, after) = bare.split_at(bare.find(|c| !is_bare(c)).unwrap_or(bare.len()));
            (PathStep::key(name)?, after)
        } else {
            let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
            (PathStep::Index(index.trim().parse().ok()?), after)
        };
        steps.push(step);
        rest = after;
    }
    Some(steps)
}

/// Reads `{a,0}`.
pub fn read_array(path: &str) -> Option<Vec<PathStep>> {
    let elements = path.trim().strip_prefix('{')?.strip_suffix('}')?;
    elements
        .split(',')
        .map(|element| PathStep::element(element.trim()))
        .collect()
}

pub fn as_path(steps: &[PathStep]) -> String {
    let mut path = String::from("$");
    for step in steps {
        path += &match step {
            PathStep::Key(name)
                if name.is_ascii()
                    && name.chars().all(is_bare)
                    && !name.starts_with(char::is_numeric) =>
            {
                format!(".{name}")
            }
            PathStep::Key(name) => format!(".\"{name}\""),
            PathStep::Index(index) => format!("[{index}]"),
        };
    }
    path
}

pub fn as_array(steps: &[PathStep]) -> String {
    let element = |step: &PathStep| match step {
        PathStep::Key(name) => format!("\"{name}\""),
        PathStep::Index(index) => index.to_string(),
    };
    format!(
        "{{{}}}",
        steps.iter().map(element).collect::<Vec<_>>().join(",")
    )
}

fn is_bare(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
