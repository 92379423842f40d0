//! MongoDB queries, as JSON or as the shell writes them. The guard judges the command that is sent.

mod call;
mod command;
mod filter;
mod shell;

use serde_json::Value as Json;

use self::command::Command;
use super::sql::{MaskPlan, require};
use super::{Effect, Prepared, Request, Runnable, not_sql};
use crate::model::{Error, Permission, Permissions, Result, TableName, Value};
use crate::profile::Profile;

/// Keys whose value names another collection that a pipeline reads or writes.
const COLLECTION_STAGES: [&str; 5] = ["$lookup", "$graphLookup", "$unionWith", "$out", "$merge"];

pub(super) fn prepare(profile: &Profile, request: &Request<'_>) -> Result<Prepared> {
    let call = call::read(request.text)?.ok_or_else(|| not_sql(profile))?;
    let mut command = command::build(&call)?;
    let mut warnings = filter::accept_shown_values(&mut command.body);
    let mut survey = Survey::default();
    survey.walk(&command.body);
    let effect = judge(profile, request, &call.operation, &command, &survey)?;

    // `db.createCollection("name")` has its collection as its argument.
    let own = match call.arguments.first() {
        Some(Json::String(name)) if call.collection.is_empty() => name,
        _ => &call.collection,
    };
    let named = std::iter::once(Some(own.as_str())).chain(survey.collections.iter().copied());
    let tables: Vec<_> = named
        .map(|name| TableName::new(request.names.default_schema(), name.unwrap_or_default()))
        .collect();
    let masks = check_policy(profile, request, effect, &tables, &command, &survey)?;
    if !request.params.is_empty() {
        warnings.push("`params` are not used: a MongoDB query holds its own values.".into());
    }
    Ok(Prepared {
        runnable: Runnable::new(
            command.body.to_string(),
            vec![Value::Text(command.shape.into())],
            effect == Effect::Read,
        ),
        effect,
        rewritten: None,
        warnings,
        advice: None,
        tables: tables
            .into_iter()
            .filter(|table| !table.name.is_empty())
            .collect(),
        columns: Vec::new(),
        masks,
        returns_changed_rows: false,
    })
}

/// What stands anywhere in a command.
#[derive(Default)]
struct Survey<'a> {
    keys: Vec<&'a str>,
    texts: Vec<&'a str>,
    /// `None` for one that is not named by a plain string, such as one in another database.
    collections: Vec<Option<&'a str>>,
}

impl<'a> Survey<'a> {
    fn walk(&mut self, value: &'a Json) {
        match value {
            Json::String(text) => self.texts.push(text),
            Json::Array(items) => items.iter().for_each(|item| self.walk(item)),
            Json::Object(fields) => {
                for (key, value) in fields {
                    self.keys.push(key);
                    if COLLECTION_STAGES.contains(&key.as_str()) {
                        let name = ["from", "coll", "into"]
                            .iter()
                            .find_map(|key| value.get(key))
                            .unwrap_or(value);
                        let is_local = value.get("db").is_none();
                        self.collections
                            .push(if is_local { name.as_str() } else { None });
                    }
                    self.walk(value);
                }
            }
            _ => {}
        }
    }

    fn operators(&self) -> impl Iterator<Item = &'a str> {
        self.keys.iter().copied().filter(|key| key.starts_with('$'))
    }
}

fn judge(
    profile: &Profile,
    request: &Request<'_>,
    operation: &str,
    command: &Command,
    survey: &Survey<'_>,
) -> Result<Effect> {
    let needed = command
        .needs
        .iter()
        .fold(Permissions::READ, |set, permission| set.with(*permission));
    require(operation, needed, request.permissions)?;
    let mut effect = match needed {
        Permissions::READ => Effect::Read,
        _ if needed.has(Permission::Ddl) => Effect::Ddl,
        _ => Effect::Write,
    };
    if let Some(operator) = survey
        .operators()
        .find(|key| profile.guard.denied_names.has(&key.to_lowercase()))
    {
        require(operator, Permissions::FULL, request.permissions)?;
        if !request.policy.is_open() {
            return Err(cannot_follow(operator));
        }
        if effect == Effect::Read {
            effect = Effect::Unknown;
        }
    }
    if command.unbounded && !request.confirm {
        return Err(Error::refused(format!(
            "Refused: this {operation} has no filter that tells documents apart, so it matches \
             every document. Add one, or if that is meant, call again with confirm: true."
        )));
    }
    Ok(effect)
}

/// Masks go by a field's name, at any depth. So a query may give a masked field only under that
/// name.
fn check_policy(
    profile: &Profile,
    request: &Request<'_>,
    effect: Effect,
    tables: &[TableName],
    command: &Command,
    survey: &Survey<'_>,
) -> Result<MaskPlan> {
    let policy = request.policy;
    if policy.is_open() {
        return Ok(MaskPlan::default());
    }
    for table in tables {
        if table.name.is_empty() || table.name.starts_with("system.") {
            return Err(cannot_follow("what this query reads")
                .advise("list_tables shows the collections to name."));
        } else if !policy.allows_table(table) {
            return Err(Error::refused(format!(
                "Refused: the collection {} is outside --tables.",
                table.name
            )));
        }
    }
    let plan = MaskPlan::by_name(policy, tables);
    if !plan.touches_masked() || command.shape.starts_with("insert") {
        return Ok(plan);
    }
    let mut rest = command.body.clone();
    let drop_plain_fields = |projection: Option<&mut Json>| {
        if let Some(Json::Object(fields)) = projection {
            fields.retain(|_, wanted| !wanted.is_number() && !wanted.is_boolean());
        }
    };
    drop_plain_fields(rest.get_mut("projection"));
    for stage in rest
        .get_mut("pipeline")
        .and_then(Json::as_array_mut)
        .into_iter()
        .flatten()
    {
        drop_plain_fields(stage.get_mut("$project"));
    }
    let mut used = Survey::default();
    // A command's own keys, such as `filter`, are no fields, but the field of `distinct` is a
    // value.
    rest.as_object()
        .into_iter()
        .flat_map(|fields| fields.values())
        .for_each(|value| used.walk(value));
    let names_fields = survey.operators().any(|key| {
        matches!(
            key,
            "$lookup" | "$graphLookup" | "$rename" | "$densify" | "$fill" | "$geoNear"
        )
    });
    let paths = used
        .texts
        .iter()
        .filter(|text| text.starts_with('$') || names_fields)
        .chain(&used.keys)
        .copied();
    let paths = paths.chain(
        ["key", "hint"]
            .iter()
            .filter_map(|key| command.body.get(key)?.as_str()),
    );
    let mut fields = paths
        .flat_map(|path| path.split('.'))
        .map(|field| field.trim_start_matches('$'));
    if let Some(field) = fields.find(|field| plan.masks_name(field)) {
        return Err(Error::refused(format!(
            "Refused: {field} is masked (--mask), so a query may return it but not filter, sort, \
             group or compute with it."
        )));
    }
    match survey
        .operators()
        .find(|key| profile.guard.value_catalogs.has(&key.to_lowercase()))
    {
        Some(operator) => Err(cannot_follow(operator)),
        None if effect == Effect::Ddl => Ok(MaskPlan::default()),
        None => Ok(plan),
    }
}

fn cannot_follow(what: &str) -> Error {
    Error::refused(format!(
        "Refused: anydb cannot follow {what}, and this source is limited by --mask or --tables."
    ))
}
