//! Programs written against release 0.1.0 (d5628c6) still compile: its fuzz target, and one that
//! names each of its public items. Nothing may be taken out of this file.

#![allow(deprecated, unused_imports)]

// A stand-in for libfuzzer-sys, whose build would change the features of `cc` and so rebuild others.
extern crate self as libfuzzer_sys;

#[macro_export]
macro_rules! fuzz_target {
    (|$data:ident: &[u8]| $body:block) => {
        pub fn run($data: &[u8]) $body
    };
}

#[rustfmt::skip]
#[allow(unused_attributes)]
#[path = "../fuzz/fuzz_targets/statement.rs"]
mod statement;

#[test]
fn the_fuzz_target_runs_on_every_profile() {
    for choice in 0..=u8::MAX {
        for text in ["SELECT TOP 1 a FROM t", "DELETE FROM t", "SELECT '"] {
            statement::run(&[&[choice], text.as_bytes()].concat());
        }
    }
}

use anydb::{
    bridge, chart, cli, config, export, language, metrics, model, platform, pool, profile, schema,
    source, tools, transport,
};

macro_rules! items {
    ($($module:ident)::+: $($name:ident)*) => { items! { @ [$($module)::+] {$($name),*} } };
    (@ [$($module:tt)*] $names:tt) => { const _: () = { use $($module)*::$names; }; };
}

macro_rules! fields {
    ($owner:ty: $($name:ident)*) => { const _: fn(&$owner) = |owner| { $(let _ = &owner.$name;)* }; };
}

macro_rules! variants {
    ($owner:ty: $($name:ident)*) => {
        const _: fn(&$owner) = |owner| {
            type Owner = $owner;
            $(let _ = matches!(owner, Owner::$name { .. });)*
        };
    };
}

macro_rules! members {
    ($owner:ty: $($name:ident)*) => { const _: fn() = || { $(let _ = <$owner>::$name;)* }; };
}

/// Generic functions can only be named in a call.
const _: fn(&config::Environment, &mut pool::Lease, &pool::Call, &schema::search::SearchIndex) =
    |environment, lease, call, index| {
        use model::{Error, ErrorKind, Permissions, TableName};
        let _ = environment.first(&[""]);
        let _ = Error::new(ErrorKind::Setup, "").advise("");
        let _ = [Error::setup, Error::input, Error::refused, Error::internal].map(|new| new(""));
        let _ = Permissions::from_names(&[""]);
        let _ = TableName::new("", "");
        let _ = lease.irrevocably(call, |_| Ok(()));
        let _ = index.search("", 1, |_| 0.0);
        let _ = source::Session::new("", Permissions::READ, false);
        let _ = tools::Param::text("", "").with("", 1);
    };

items! { bridge:
    Canceller CatalogPart Connection DataSource Fetch Installed JarSearch OdbcDriver RowSink Rows
    ServerInfo Survey choose connect given_jars remove_scratch survey
}
members! { dyn bridge::Canceller: cancel }
variants! { bridge::CatalogPart: Tables Columns Keys Indexes ForeignKeys }
members! { dyn bridge::Connection:
    server run catalog current_schema set_autocommit set_read_only commit rollback adopt canceller
}
fields! { bridge::DataSource: name driver }
fields! { bridge::Fetch: max_rows max_cell_chars timeout }
fields! { bridge::Installed: drivers sources }
members! { bridge::Installed: driver_for driver_advice source_advice }
fields! { bridge::JarSearch: jars searched }
members! { bridge::JarSearch: required }
fields! { bridge::OdbcDriver: name library }
members! { dyn bridge::RowSink: columns row }
fields! { bridge::Rows: columns rows }
fields! { bridge::ServerInfo: bridge product version driver driver_class }
fields! { bridge::Survey: java jars odbc odbc_driver bridge }

items! { chart: Kind Picture Wishes render }
variants! { chart::Kind: Bar StackedBar Line Area Pie Scatter }
members! { chart::Kind: NAMES named }
fields! { chart::Picture: svg png summary }
fields! { chart::Wishes: kind x y series title dimensions }

items! { cli: main }

items! { config:
    Allowed ApiKey Bridged DeclaredJoin Dimension Endpoint Environment ExportSettings FileFlags
    Formula Given IN_MEMORY JavaSettings Limits Metric MetricsFile Note ParamKind PoolSettings
    ProfileFlags SavedParam SavedQuery ServerFlags ServerSettings Settings SourceFlags
    SourceSettings SshSettings TableNote Term read_bridged
}
members! { config::Allowed: is_empty has_host has_file }
fields! { config::ApiKey: name secret sources permissions }
variants! { config::Bridged: Program Remote }
members! { config::Bridged: python_script }
fields! { config::DeclaredJoin: from to }
fields! { config::Dimension: description synonyms table expression via }
fields! { config::Endpoint:
    host port user password database schema file url dsn connection_string via jars odbc_driver
    odbc_encoding params create java
}
members! { config::Environment: load get iter used_by expand }
fields! { config::ExportSettings: folder bytes timeout }
fields! { config::FileFlags: config source demo }
fields! { config::Formula: text term }
fields! { config::Given: arguments variables withheld }
members! { config::Given: new }
fields! { config::JavaSettings: home options }
fields! { config::Limits: rows bytes cell_chars columns timeout }
fields! { config::Metric: description synonyms table expression filter time formula }
members! { config::Metric: time_dimension }
fields! { config::MetricsFile: metrics dimensions joins queries }
members! { config::MetricsFile: read parse metric dimension }
fields! { config::Note: description synonyms }
variants! { config::ParamKind: String Integer Number Boolean Date }
members! { config::ParamKind: example }
fields! { config::PoolSettings: size wait idle }
fields! { config::ProfileFlags: profile_dir }
members! { config::ProfileFlags: load registry }
fields! { config::SavedParam: kind description default }
fields! { config::SavedQuery: description sql params }
members! { config::SavedQuery: param }
fields! { config::ServerFlags:
    tools allow_connect allow_host allow_dir http api_keys server_names cors_origins
    cors_credentials tls_cert tls_key rate_limit_max rate_limit_window stateless max_sessions
    session_timeout log_file log_level
}
fields! { config::ServerSettings:
    tools allow_connect allowed http keys server_names cors_origins cors_credentials tls rate_limit
    rate_window stateless max_sessions session_timeout log_file log_level
}
fields! { config::Settings: sources template server }
members! { config::Settings: load take_only_source }
fields! { config::SourceFlags:
    kind host port user password password_file database schema file url dsn connection_string param
    auth_source ssh ssh_option via jar odbc_driver odbc_encoding profiles java_home jvm_option
    oracle_client_path permission_mode permissions danger_allow_write mask tables audit_log max_rows
    max_bytes max_cell_chars max_columns query_timeout export_timeout export_max_bytes pool_size
    pool_wait lease_timeout no_rewrite metrics export_dir description pin hint
}
fields! { config::SourceSettings:
    name description registry profile endpoint ssh permissions masks tables audit_log limits pool
    rewrite pinned hint notes metrics export
}
members! { config::SourceSettings: longest_timeout }
fields! { config::SshSettings: destination options }
fields! { config::TableNote: description synonyms columns }
members! { config::TableNote: column }
variants! { config::Term: Metric Number Operation Call }
members! { config::Term: metrics }

items! { export: Destination EXTENSIONS Writer csv_field writer }
members! { export::Destination: new extension draft write publish }
members! { dyn export::Writer: row finish }

items! { language: Blanks Effect Names Prepared Request Runnable prepare }
fields! { language::Blanks: schema table numbers }
variants! { language::Effect: Read Write Ddl TemporaryDdl Begin Commit Rollback Savepoint Unknown }
members! { dyn language::Names: default_schema find_tables table }
fields! { language::Prepared:
    runnable effect rewritten warnings advice tables columns returns_changed_rows masks
}
fields! { language::Request:
    text params permissions confirm rewrite repair_names bridge max_rows policy names
}
members! { language::Runnable:
    text params reads_only planned from_profile from_template from_query_template
}

items! { language::sql:
    MaskPlan Policy parameter_names probes quote_name quote_text show_name with_true_division
}
members! { language::sql::MaskPlan: by_name masks_name touches_masked resolve }
members! { language::sql::Policy: new allows_table masks_column limits_tables is_open }

items! { metrics: Compiled Filter GRAINS OPERATORS Request check compile }
fields! { metrics::Compiled: sql params dimensions warnings }
fields! { metrics::Filter: name operator values }
fields! { metrics::Request: metrics dimensions grain from to filters order_by limit }

items! { model:
    Bridge Column Error ErrorKind ForeignKey Index Permission Permissions Result Secret Table
    TableColumn TableEntry TableName Value ValueKind
}
variants! { model::Bridge: Jdbc Odbc }
fields! { model::Column: label type_name kind }
fields! { model::Error: kind message sql_state vendor_code }
members! { model::Error: ends_call }
variants! { model::ErrorKind:
    Setup Input Refused Login Connection Database Unsupported Timeout Cancelled Internal
}
fields! { model::ForeignKey: name columns referenced_table referenced_columns on_delete on_update }
fields! { model::Index: name columns unique }
variants! { model::Permission: Read Insert Update Delete Ddl }
members! { model::Permission: ALL name }
members! { model::Permissions:
    READ READ_WRITE FULL with union intersection has covers can_write iter mode from_mode
}
members! { model::Secret: expose }
fields! { model::Table: entry columns primary_key indexes foreign_keys warnings }
fields! { model::TableColumn: name type_name nullable default_value comment }
fields! { model::TableEntry: name is_view comment estimated_rows }
fields! { model::TableName: schema name }
variants! { model::Value: Null Bool Int Float Decimal Text Bytes Json Cut }
members! { model::Value: text }
variants! { model::ValueKind:
    Bool Int Float Decimal Text Bytes Date Time Timestamp ZonedTimestamp Dynamic
}

items! { platform::children: Family }
members! { platform::children::Family: spawn ask_to_end }

items! { platform::folders: config drivers home profiles state }

items! { platform::java: Java MAVEN beside_binary default_to_utf8_locale find system_jar_folders }
fields! { platform::java::Java: home library }
members! { platform::java::Java: program version prepare_loading }

items! { platform::odbc: drivers_registry load_manager sources_registry }

items! { platform::paths: fits matching newest real version }

items! { platform::process: PYTHON REUSE_ADDRESS append_private exit parent_death stop_signal }

items! { platform::stdio: Reader Writer streams take_stdout }

items! { platform::tls: for_ureq provider }

items! { pool: Call Connector Held Lease Link Mode Pool PoolStatus Secrets SessionId Settled }
fields! { pool::Call: session }
members! { pool::Call:
    new elapsed remaining check timed_out stop abandon finish_later return_connections
}
fields! { pool::Connector: secrets }
members! { pool::Connector: settled profile forget_refusal }
fields! { pool::Held: transaction settings failed changed_schema }
members! { pool::Held: is_anything lost }
fields! { pool::Link: held }
members! { pool::Link:
    settled has_written is_reused retire enter can_undo run catalog commit rollback answers is_alive
}
variants! { pool::Mode: Read Write Autocommit }
fields! { pool::Pool: connector }
members! { pool::Pool: new settled lease borrow held end_session close status }
fields! { pool::PoolStatus: size idle in_use pinned }
members! { pool::Secrets: of scrub }
members! { pool::SessionId: fresh }
fields! { pool::Settled: profile server variants answers default_schema }

items! { profile:
    Evidence EvidenceLevel Pattern Profile ProfileSql Registry line_at parse_toml read_text
}
fields! { profile::Evidence: level note }
variants! { profile::EvidenceLevel: Server StandIn Documents }
members! { profile::Pattern: regex matches }
fields! { profile::Profile:
    name extends aliases title include remove product default_port default_database evidence
    language jdbc odbc values session read_only errors syntax guard commands dialect metadata
    explain probes variants when
}
members! { profile::ProfileSql: as_str }
members! { profile::Registry:
    built_in add_folder hide problems names get generic is_generic settle all for_product for_url
}

items! { profile::commands: Commands Language }
fields! { profile::commands::Commands:
    read insert update delete confirm never no_key one_key all_keys no_value
}
variants! { profile::commands::Language: Sql Mongo Redis }

items! { profile::dialect: Booleans Dialect Family FormatStyle Paging Spelling }
variants! { profile::dialect::Booleans: Strict Numbers Absent }
fields! { profile::dialect::Dialect:
    hint family also lacks try_first own_functions paging no_limit dual booleans loose_text
    text_dates longest_name format_style formats spell
}
variants! { profile::dialect::Family: Standard Mysql Postgres Oracle Tsql Sqlite }
variants! { profile::dialect::FormatStyle: Percent DoubleQuotes SingleQuotes Backslashes }
variants! { profile::dialect::Paging: Fetch Limit LimitComma Top SkipFirst Rownum }
variants! { profile::dialect::Spelling: Always ByType }
members! { profile::dialect::Spelling: template }

items! { profile::driver: DateGetter Jdbc JdbcDates JdbcDriver JdbcFile Odbc Params Reading Values }
variants! { profile::driver::DateGetter: Text Bytes SqlTimestamp JavaTime }
fields! { profile::driver::Jdbc:
    class url fallbacks drivers params system_properties file dates no_timer cancel_unread
}
fields! { profile::driver::JdbcDates: date time timestamp zoned_timestamp }
fields! { profile::driver::JdbcDriver: url jars extra_jars maven folders params fetch_size dates }
fields! { profile::driver::JdbcFile: url suffixes url_pattern params read_only_params }
fields! { profile::driver::Odbc:
    drivers install params direct_params file_params encoding max_rows_attribute no_timer
    session_zone infinite_dates whole_cells rollback_closes_cursors
}
variants! { profile::driver::Reading:
    Bool Int Bits Float Single Decimal Text LongText Uuid Bytes LongBytes Date Time Timestamp
    ZonedTimestamp Dynamic
}
members! { profile::driver::Reading: is_dated }
fields! { profile::driver::Values: types special_dates }

items! { profile::explain: Explain }
fields! { profile::explain::Explain: prefix before read columns full_scan rows }

items! { profile::guard: Guard Words }
fields! { profile::guard::Guard:
    denied_functions denied_names allowed sequence_functions dotted_calls read_statements
    statement_words explain_only_plans read_pragmas setting_pragmas row_functions catalogs
    value_catalogs
}
members! { profile::guard::Words: iter has }

items! { profile::metadata: Metadata Step StepKind }
fields! { profile::metadata::Metadata:
    hidden_schemas schemas_are_databases respell tables columns keys indexes foreign_keys
}
fields! { profile::metadata::Step: kind sql labels lacks }
variants! { profile::metadata::StepKind: Query Driver NamesOnly EmptySelect CreateTable Describe }

items! { profile::session: ErrorRule Errors ReadOnly Rollback Session Strength }
fields! { profile::session::ErrorRule: state codes message advice }
members! { profile::session::ErrorRule: matches }
fields! { profile::session::Errors: lost login unknown_name known }
fields! { profile::session::ReadOnly:
    strength summary driver_switch enter leave begin jdbc_params odbc_params
}
variants! { profile::session::Rollback: Nothing Data DataAndDdl }
fields! { profile::session::Session:
    startup tuning set_schema current_schema default_schema ping rollback rollback_exceptions
    error_aborts_transaction row_limit max_connections
}
variants! { profile::session::Strength: Enforced Rollback GuardOnly }

items! { profile::syntax: IdentifierCase Quote Syntax Workarounds }
variants! { profile::syntax::IdentifierCase: Upper Lower Preserve }
variants! { profile::syntax::Quote: Double Backtick Bracket None }
fields! { profile::syntax::Syntax:
    identifier_case quote reserved double_quoted_strings backtick_names bracket_names
    backslash_escapes backslash_in_names escape_strings dollar_strings tagged_strings q_strings
    triple_quoted_strings national_strings nested_comments hash_comments slash_comments
    dash_comments_need_space executable_comments hash_in_names digits_start_names symbols_in_names
    strings_as_names sigil_parameters question_operators optional_semicolons semicolon_after jdbc
    odbc
}
members! { profile::syntax::Syntax: workarounds }
fields! { profile::syntax::Workarounds:
    drop_comments cursor_by_first_word lower_limit double_question_marks operator_functions
}

items! { schema: CacheStatus Catalog Listing Outline OutlineColumn StepReport parse_name }
fields! { schema::CacheStatus: cached_at expires_at hits misses }
members! { schema::CacheStatus: hit_rate }
members! { schema::Catalog:
    new clear forget_steps generation status listing find exact table tables outlines try_steps
}
fields! { schema::Listing: entries warnings }
members! { schema::Listing: find }
fields! { schema::Outline: entry columns primary_key foreign_keys }
fields! { schema::OutlineColumn: name type_name comment }
fields! { schema::StepReport: part kind rows }

items! { schema::joins: Join JoinGraph }
fields! { schema::joins::Join: from from_columns to to_columns constraint confidence one_to_one }
members! { schema::joins::Join: other_end }
fields! { schema::joins::JoinGraph: joins }
members! { schema::joins::JoinGraph: new touching bridge }

items! { schema::search: Found SearchIndex Synonyms fit_of_each }
fields! { schema::search::Found: table columns is_bridge family }
fields! { schema::search::SearchIndex: tables graph }
members! { schema::search::SearchIndex: new joins_among }
fields! { schema::search::Synonyms: table columns }

items! { schema::usage: Counts Usage }
members! { schema::usage::Counts: of_table of_column }
members! { schema::usage::Usage: new record counts save_if_due save }

items! { source: Indexed Outcome Query Session Source Tables Work nearest }
fields! { source::Indexed: index warnings }
fields! { source::Outcome:
    affected_rows rewritten warnings masked_columns tables in_transaction elapsed
}
fields! { source::Query: text params fetch may_write confirm dry_run generated plan }
fields! { source::Session: id who permissions stateless }
members! { source::Session: holds_anything }
fields! { source::Source: settings pool catalog usage policy }
members! { source::Source: audit query search_index tables new warm_up clear_cache close }
fields! { source::Tables: source settled }
members! { source::Tables:
    listing structures allows is_default visible is_near show_name show join_condition is_named note
    comment column_comment resolve describe column empty_default_notice
}
fields! { source::Work: call session progress }
members! { source::Work: new await_turn end_turn }

items! { source::demo: settings }

items! { source::personal: Personal }
variants! { source::personal::Personal: Secret Phone Email IdNumber Card Words }
members! { source::personal::Personal: of_column of_value names_key mask }

items! { tools:
    Answer Arguments Caller Context Impact Offer Oversight Param Sessions Tool ToolDescription
    Toolbox supervise
}
fields! { tools::Answer: text png }
members! { tools::Arguments:
    get refuse_misspelling has besides text required_text number flag array names values
}
fields! { tools::Caller: session }
members! { tools::Caller: local remote dialled }
fields! { tools::Context: toolbox caller arguments work }
members! { tools::Context: source tables }
variants! { tools::Impact: Reads Adds Changes }
fields! { tools::Offer: sources may_connect may_write may_export }
members! { tools::Offer: has_metrics has_sql }
fields! { tools::Oversight: cancel progress }
fields! { tools::Param: name }
members! { tools::Param: new text number flag list required object_schema }
members! { tools::Sessions: add find has count remove expire }
members! { dyn tools::Tool: name description params is_offered impact timeout own_source run }
fields! { tools::ToolDescription: name description input_schema impact }
fields! { tools::Toolbox: server sources sessions }
members! { tools::Toolbox:
    new offer describe tool call source_for database_types counters warm_up finish_calls close
}

items! { tools::resources: TEMPLATE TableResource list read }
fields! { tools::resources::TableResource: uri name comment }

items! { tools::rest_views: for_tool }

items! { transport: LARGEST_MESSAGE }

items! { transport::http: serve }

items! { transport::pipe: Served run }
variants! { transport::pipe::Served: Own Others }

items! { transport::stdio: serve }
