//! Checks the guard against SQLite itself. SQLite compiles each statement that the guard admits,
//! and its authorizer tells what the statement would do. Nothing is run.
//!
//! The first byte picks the caller's permissions, the bridge, and whether `--tables` is set.
#![no_main]

use std::sync::{Arc, LazyLock, Mutex};

use anydb::language::sql::Policy;
use anydb::language::{Names, Request, prepare};
use anydb::model::{Bridge, Permission, Permissions, Result, Table, TableColumn, TableName};
use anydb::profile::{Profile, Registry};
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Batch, Connection};

/// Only the first is in scope under `--tables`.
const TABLES: [&str; 2] = ["orders", "customers"];
const COLUMNS: [&str; 3] = ["id", "name", "amount"];

static PROFILE: LazyLock<Profile> = LazyLock::new(|| Registry::built_in().get("sqlite").unwrap());

thread_local! {
    static DATABASE: Connection = {
        let database = Connection::open_in_memory().unwrap();
        for table in TABLES {
            let columns = COLUMNS.join(", ");
            database.execute_batch(&format!("CREATE TABLE {table} ({columns}, UNIQUE (id))")).unwrap();
        }
        database
    };
}

struct Catalog;

impl Names for Catalog {
    fn default_schema(&self) -> &str {
        "main"
    }

    fn find_tables(&self, name: &TableName) -> Result<Vec<TableName>> {
        let found = TABLES
            .iter()
            .filter(|table| table.eq_ignore_ascii_case(&name.name));
        Ok(found.map(|table| TableName::new("main", *table)).collect())
    }

    fn table(&self, name: &TableName) -> Result<Arc<Table>> {
        let mut table = Table::default();
        table.entry.name = name.clone();
        for column in COLUMNS {
            table.columns.push(TableColumn {
                name: column.into(),
                ..TableColumn::default()
            });
        }
        Ok(Arc::new(table))
    }
}

/// Whether a caller may do this. The guard's lists decide about pragmas and functions.
fn is_permitted(action: AuthAction<'_>, granted: Permissions, is_scoped: bool) -> bool {
    let (table, permission) = match action {
        AuthAction::Select
        | AuthAction::Recursive
        | AuthAction::Function { .. }
        | AuthAction::Pragma { .. } => return true,
        AuthAction::Transaction { .. } | AuthAction::Savepoint { .. } => {
            return granted.can_write();
        }
        AuthAction::Read { table_name, .. } => (table_name, Permission::Read),
        AuthAction::Insert { table_name } => (table_name, Permission::Insert),
        // SQLite reports this when it first sets up a table function such as json_each.
        AuthAction::Update {
            table_name: "sqlite_master",
            ..
        } => return true,
        AuthAction::Update { table_name, .. } => (table_name, Permission::Update),
        AuthAction::Delete { table_name } => (table_name, Permission::Delete),
        _ => return false,
    };
    granted.has(permission) && !(is_scoped && table.eq_ignore_ascii_case(TABLES[1]))
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((choice, Ok(text))) = data
        .split_first()
        .map(|(choice, rest)| (*choice, str::from_utf8(rest)))
    else {
        return;
    };
    let writes = [
        Permission::Read,
        Permission::Insert,
        Permission::Update,
        Permission::Delete,
    ];
    let granted = Permissions::READ.with(writes[usize::from(choice & 3)]);
    let is_scoped = choice & 4 != 0;
    let scope = if is_scoped {
        vec![TABLES[0].to_owned()]
    } else {
        Vec::new()
    };
    let request = Request {
        text,
        params: &[],
        permissions: granted,
        confirm: true,
        rewrite: true,
        repair_names: choice & 8 != 0,
        max_rows: None,
        bridge: if choice & 16 == 0 {
            Bridge::Jdbc
        } else {
            Bridge::Odbc
        },
        policy: &Policy::new(&[], &scope).unwrap(),
        names: &Catalog,
    };
    let Ok(prepared) = prepare(&PROFILE, &request) else {
        return;
    };
    let sent = prepared.runnable.text();
    let forbidden = Arc::new(Mutex::new(Vec::new()));
    let seen = forbidden.clone();
    let authorizer = move |context: AuthContext<'_>| {
        if !is_permitted(context.action, granted, is_scoped) {
            seen.lock().unwrap().push(format!("{:?}", context.action));
        }
        // Some pragmas take effect while they are compiled.
        match context.action {
            AuthAction::Pragma { .. } => Authorization::Ignore,
            _ => Authorization::Allow,
        }
    };
    DATABASE.with(|database| {
        database.authorizer(Some(authorizer));
        let (mut statements, mut count) = (Batch::new(database, sent), 0);
        while let Ok(Some(statement)) = statements.next() {
            count += 1;
            assert_eq!(count, 1, "SQLite finds a second statement in {sent:?}");
            // EXPLAIN compiles its statement and never runs it.
            if statement.is_explain() == 0 {
                assert!(
                    forbidden.lock().unwrap().is_empty(),
                    "{sent:?} would {forbidden:?}"
                );
                assert!(
                    statement.readonly() || !prepared.runnable.reads_only(),
                    "{sent:?} is no read"
                );
            }
        }
    });
});
