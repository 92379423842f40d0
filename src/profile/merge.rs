//! How a profile's keys are laid over those that it inherits.

use toml::{Table, Value};

/// Keys that describe one file, so that a child does not take them from its parent.
pub const NOT_INHERITED: [&str; 6] = ["name", "extends", "aliases", "title", "product", "evidence"];

/// Tables merge key by key. A list replaces the inherited one, except as `list_rule` says.
pub fn lay_over(base: &mut Table, layer: Table, path: &str) {
    for (key, value) in layer {
        let path = if path.is_empty() {
            key.clone()
        } else {
            format!("{path}.{key}")
        };
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inherited)), Value::Table(own)) => lay_over(inherited, own, &path),
            (Some(Value::Array(inherited)), Value::Array(own)) => match list_rule(&path) {
                ListRule::OwnFirst => {
                    inherited.retain(|item| !own.contains(item));
                    inherited.splice(0..0, own);
                }
                ListRule::OwnLast => inherited.extend(own),
                ListRule::Replace => *inherited = own,
            },
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}

enum ListRule {
    OwnFirst,
    OwnLast,
    Replace,
}

fn list_rule(path: &str) -> ListRule {
    match path.split('.').next() {
        Some("metadata" | "errors" | "guard" | "commands" | "dialect") => ListRule::OwnFirst,
        Some("inspect") if path.ends_with(".steps") => ListRule::OwnFirst,
        Some("variants") => ListRule::OwnLast,
        _ => ListRule::Replace,
    }
}

/// Drops the key at a dotted path, or the item of a list of strings that the path's end names.
pub fn remove(base: &mut Table, path: &str) {
    if base.remove(path).is_some() {
        return;
    }
    let Some((head, rest)) = path.split_once('.') else {
        return;
    };
    match base.get_mut(head) {
        Some(Value::Table(inner)) => remove(inner, rest),
        Some(Value::Array(items)) => items.retain(|item| item.as_str() != Some(rest)),
        _ => {}
    }
}
