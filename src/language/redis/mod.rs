//! Redis commands. The profile's `[commands]` says what each one does.

mod words;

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

    /// A list names a subcommand or a first argument as `command|word`.
    fn is_in(&self, list: &Words) -> bool {
        let first = self.texts().next().unwrap_or_default().to_ascii_lowercase();
        list.has(&self.name) || list.has(&format!("{}|{first}", self.name))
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
    let arguments = command.arguments.into_iter().map(Value::Bytes).collect();
    Ok(Prepared {
        runnable: Runnable::new(
            command.name.to_ascii_uppercase(),
            arguments,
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
                "anydb cannot tell which keys {name} reaches, and this source is limited by --mask or --tables"
            ));
        }
    };
    let mut tables: Vec<_> = command
        .texts()
        .take(keys)
        .map(|key| TableName::new(schema, key))
        .collect();
    // KEYS stays in scope if its pattern is a fixed start and a star that may stand for any length.
    let is_loose =
        |key: &str| lists_keys && key.trim_end_matches('*').contains(['*', '?', '[', '\\']);
    let is_outside = |key: &&TableName| {
        let longer = TableName::new(schema, key.name.replace('*', "\0\0"));
        is_loose(&key.name) || !policy.allows_table(key) || !policy.allows_table(&longer)
    };
    if let Some(key) = tables.iter().find(is_outside) {
        return refuse(format!("the key {:?} is outside --tables", key.name));
    }
    tables.extend(KEY_TABLES.map(|table| TableName::new(schema, table)));
    let plan = MaskPlan::by_name(policy, &tables);
    let shows_masked = match command.name.as_str() {
        _ if !plan.touches_masked() || lists_keys || command.is_in(&commands.no_value) => false,
        "hgetall" => return Ok(plan),
        "hget" | "hmget" | "hstrlen" | "hincrby" | "hincrbyfloat" => {
            command.texts().skip(1).any(|field| plan.masks_name(&field))
        }
        "hvals" | "hscan" | "hrandfield" => true,
        _ => plan.masks_name("value"),
    };
    if shows_masked {
        return refuse(
            "this could show a masked value (--mask). HGETALL gives a hash with its masked fields starred".into(),
        );
    }
    Ok(MaskPlan::default())
}
