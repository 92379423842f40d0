//! Redis commands. The profile's `[commands]` says what each one does.

mod words;

use std::ops::Range;

use super::sql::{MaskPlan, require};
use super::{Effect, Prepared, Request, Runnable, not_sql};
use crate::model::{Error, Permission, Permissions, Result, TableName, Value};
use crate::profile::Profile;
use crate::profile::commands::Commands;
use crate::profile::guard::Words;

/// The tables under which `Redis.java` lists keys, which a mask may name in place of the keys.
const KEY_TABLES: [&str; 6] = [
    "keys_string",
    "keys_hash",
    "keys_list",
    "keys_set",
    "keys_zset",
    "keys_stream",
];

/// Commands whose arguments are a hash's key and then its fields.
const FIELD_COMMANDS: [&str; 5] = ["hget", "hmget", "hdel", "hexists", "hstrlen"];

struct Command {
    /// In lower case.
    name: String,
    arguments: Vec<Vec<u8>>,
}

impl Command {
    fn texts(&self) -> impl Iterator<Item = String> {
        self.arguments
            .iter()
            .map(|argument| String::from_utf8_lossy(argument).into_owned())
    }

    /// A list names a subcommand as `command|word`, and an option as `command+word`.
    fn is_in(&self, list: &Words) -> bool {
        let names_argument = |(position, text): (usize, String)| match position {
            0 => list.has(&format!("{}|{}", self.name, text.to_ascii_lowercase())),
            1 => false,
            _ => list.has(&format!("{}+{}", self.name, text.to_ascii_lowercase())),
        };
        list.has(&self.name) || self.texts().enumerate().any(names_argument)
    }

    /// What these arguments may name: each as it is written, and as the bytes that anydb shows so.
    fn names(&self, positions: Range<usize>) -> Vec<String> {
        let arguments = self
            .arguments
            .iter()
            .take(positions.end)
            .skip(positions.start);
        arguments
            .flat_map(|argument| [Some(argument.clone()), words::shown_bytes(argument)])
            .flatten()
            .map(|name| String::from_utf8_lossy(&name).into_owned())
            .collect()
    }

    /// The arguments as `Redis.java` takes them. A key or a field that may stand for bytes goes as
    /// text, and there the one that exists is used.
    fn into_params(self, commands: &Commands, effect: Effect) -> Vec<Value> {
        let only_names = self.is_in(&commands.all_keys)
            || FIELD_COMMANDS.contains(&self.name.as_str())
            || (effect == Effect::Read && !self.is_in(&commands.one_key));
        let names = if only_names { self.arguments.len() } else { 1 };
        let param = |(position, argument): (usize, Vec<u8>)| {
            if position < names && words::shown_bytes(&argument).is_some() {
                Value::Text(String::from_utf8_lossy(&argument).into_owned())
            } else {
                Value::Bytes(argument)
            }
        };
        self.arguments.into_iter().enumerate().map(param).collect()
    }
}

pub(super) fn prepare(profile: &Profile, request: &Request<'_>) -> Result<Prepared> {
    let mut words = words::split(request.text)?.into_iter();
    let name = String::from_utf8_lossy(&words.next().unwrap_or_default()).to_ascii_lowercase();
    let given = request.params.iter().map(|value| match value {
        Value::Bytes(bytes) => bytes.clone(),
        value => value.text().unwrap_or_default().as_bytes().to_vec(),
    });
    let command = Command {
        name,
        arguments: words.chain(given).collect(),
    };
    let is_name = command
        .name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if command.name.is_empty()
        || !is_name
        || (command.name == "select" && command.arguments.len() > 1)
    {
        return Err(not_sql(profile));
    }
    let effect = judge(&profile.commands, request, &command)?;
    let masks = check_policy(&profile.commands, request, &command)?;
    let name = command.name.to_ascii_uppercase();
    Ok(Prepared {
        runnable: Runnable::new(
            name,
            command.into_params(&profile.commands, effect),
            effect == Effect::Read,
        ),
        effect,
        rewritten: None,
        warnings: Vec::new(),
        advice: None,
        tables: Vec::new(),
        columns: Vec::new(),
        masks,
        returns_changed_rows: false,
    })
}

fn judge(commands: &Commands, request: &Request<'_>, command: &Command) -> Result<Effect> {
    let shown = command.name.to_ascii_uppercase();
    if command.is_in(&commands.never) {
        return Err(Error::refused(format!(
            "Refused: {shown} would change how the connection answers, so it is never run."
        )));
    }
    let lists = [
        (&commands.insert, Permission::Insert),
        (&commands.update, Permission::Update),
        (&commands.delete, Permission::Delete),
    ];
    let listed = lists.into_iter().filter(|(list, _)| command.is_in(list));
    let (needed, effect) = match listed.fold(Permissions::READ, |set, (_, permission)| {
        set.with(permission)
    }) {
        Permissions::READ if command.is_in(&commands.read) => (Permissions::READ, Effect::Read),
        Permissions::READ => (Permissions::FULL, Effect::Unknown),
        needed => (needed, Effect::Write),
    };
    require(&shown, needed, request.permissions)?;
    if command.is_in(&commands.confirm) && !request.confirm {
        return Err(Error::refused(format!(
            "Refused: {shown} affects every key. If that is meant, call again with confirm: true."
        )));
    }
    Ok(effect)
}

/// A key counts as a table. Its columns are a hash's fields, or for other types `value`.
fn check_policy(commands: &Commands, request: &Request<'_>, command: &Command) -> Result<MaskPlan> {
    let (policy, schema) = (request.policy, request.names.default_schema());
    let refuse = |cause: String| Err(Error::refused(format!("Refused: {cause}.")));
    let lists_keys = matches!(command.name.as_str(), "keys" | "scan" | "randomkey");
    if policy.is_open()
        || command.is_in(&commands.no_key)
        || (lists_keys && !policy.limits_tables())
    {
        return Ok(MaskPlan::default());
    }
    let keys = match command.name.as_str() {
        "keys" => 1,
        _ if command.is_in(&commands.all_keys) => command.arguments.len(),
        _ if command.is_in(&commands.one_key) => 1,
        name => {
            let name = name.to_ascii_uppercase();
            return refuse(format!(
                "anydb cannot tell which keys {name} reaches, and this source is limited by \
                 --mask or --tables"
            ));
        }
    };
    let mut tables: Vec<_> = command
        .names(0..keys)
        .into_iter()
        .map(|key| TableName::new(schema, key))
        .collect();
    // KEYS stays in scope if its pattern is a fixed start and a star that may stand for any length.
    let is_loose =
        |key: &str| lists_keys && key.trim_end_matches('*').contains(['*', '?', '[', '\\']);
    let allows = |key: &str| {
        !is_loose(key)
            && policy.allows_key(schema, key)
            && policy.allows_key(schema, &key.replace('*', "\0\0"))
    };
    if let Some(key) = tables.iter().find(|key| !allows(&key.name)) {
        return refuse(format!("the key {:?} is outside --tables", key.name));
    }
    tables.extend(KEY_TABLES.map(|table| TableName::new(schema, table)));
    let plan = MaskPlan::by_name(policy, &tables);
    let shows_masked = match command.name.as_str() {
        _ if !plan.touches_masked() || lists_keys || command.is_in(&commands.no_value) => false,
        "hgetall" => return Ok(plan),
        "xrange" | "xrevrange" if !plan.masks_name("value") => return Ok(plan.for_stream_entries()),
        "hget" | "hmget" | "hstrlen" | "hincrby" | "hincrbyfloat" => command
            .names(1..command.arguments.len())
            .iter()
            .any(|field| plan.masks_name(field)),
        "hvals" | "hscan" | "hrandfield" => true,
        _ => plan.masks_name("value"),
    };
    if shows_masked {
        return refuse(
            "this could show a masked value (--mask). HGETALL gives a hash with its masked \
             fields starred"
                .into(),
        );
    }
    Ok(MaskPlan::default())
}
