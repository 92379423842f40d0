//! The one tool layer behind every transport: which tools and sources a caller has, and calling them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::supervise::{cancelled, crashed};
use super::{
    Answer, Arguments, Caller, Context, Impact, Offer, Oversight, Param, Sessions, Tool, built_in,
    supervise,
};
use crate::config::{ServerSettings, Settings, SourceSettings};
use crate::model::{Error, Result};
use crate::source::{Source, Work, nearest};

const PRESETS: [(&str, &[&str]); 2] = [
    (
        "minimal",
        &["search_schema", "get_table_info", "execute_query"],
    ),
    (
        "voice",
        &[
            "search_schema",
            "get_table_info",
            "execute_query",
            "query_metric",
        ],
    ),
];
const EVERY_TOOL: [&str; 2] = ["all", "default"];
const CLOSE_PATIENCE: Duration = Duration::from_millis(700);

pub struct Toolbox {
    pub server: ServerSettings,
    pub sources: Vec<Arc<Source>>,
    pub(super) template: SourceSettings,
    tools: Vec<Arc<dyn Tool>>,
    pub sessions: Sessions,
    /// Calls and their total time, by tool and whether they succeeded.
    counters: Mutex<BTreeMap<(String, bool), (u64, Duration)>>,
    stopping: CancellationToken,
    calls: TaskTracker,
}

pub struct ToolDescription {
    pub name: String,
    pub description: String,
    pub input_schema: Map<String, Value>,
    pub impact: Impact,
}

impl Toolbox {
    pub fn new(settings: Settings) -> Result<Arc<Self>> {
        let sources: Vec<_> = settings
            .sources
            .into_iter()
            .map(Source::new)
            .collect::<Result<_>>()?;
        let mut tools = built_in();
        tools.extend(super::saved_query::tools(&sources, &tools)?);
        Ok(Arc::new(Self {
            tools: select(tools, &settings.server.tools)?,
            sessions: Sessions::new(
                settings.server.max_sessions,
                settings.server.session_timeout,
            ),
            server: settings.server,
            sources,
            template: settings.template,
            counters: Mutex::default(),
            stopping: CancellationToken::new(),
            calls: TaskTracker::new(),
        }))
    }

    pub fn offer(&self, caller: &Caller) -> Offer {
        let mut sources: Vec<_> = self
            .sources
            .iter()
            .filter(|source| caller.may_use(source))
            .cloned()
            .collect();
        sources.extend(caller.connection());
        let may_connect = self.server.allow_connect.unwrap_or(self.sources.is_empty())
            && caller.allowed_sources.is_none();
        let reachable = sources
            .iter()
            .map(|source| &source.settings)
            .chain(may_connect.then_some(&self.template));
        let may_write = reachable.clone().any(|settings| {
            settings
                .permissions
                .intersection(caller.session.permissions)
                .can_write()
        });
        let may_export = reachable
            .clone()
            .any(|settings| settings.export.folder.is_some());
        Offer {
            sources,
            may_connect,
            may_write,
            may_export,
        }
    }

    pub fn describe(&self, caller: &Caller) -> Vec<ToolDescription> {
        let offer = self.offer(caller);
        let names: Vec<_> = offer
            .sources
            .iter()
            .map(|source| source.settings.name.as_str())
            .collect();
        let describe = |tool: &Arc<dyn Tool>| {
            let mut params = tool.params(&offer);
            if tool.own_source().is_some() {
                // It needs no `source`.
            } else if offer.may_connect && (caller.remote || !self.sources.is_empty()) {
                params.push(Param::text("source", ""));
            } else if self.sources.len() > 1 {
                params.push(Param::text("source", "").with("enum", names.clone()));
            }
            let (name, description) = (tool.name().to_owned(), tool.description(&offer));
            ToolDescription {
                name,
                description,
                input_schema: Param::object_schema(params),
                impact: tool.impact(&offer),
            }
        };
        self.tools
            .iter()
            .filter(|tool| tool.is_offered(&offer))
            .map(describe)
            .collect()
    }

    /// The tool of this name, if the caller is offered it.
    pub fn tool(&self, caller: &Caller, name: &str) -> Option<Arc<dyn Tool>> {
        self.tools
            .iter()
            .find(|tool| tool.name() == name)
            .filter(|tool| tool.is_offered(&self.offer(caller)))
            .cloned()
    }

    /// Runs a tool to its end and audits it. Dropping the future cancels the call.
    pub async fn call(
        self: &Arc<Self>,
        caller: &Arc<Caller>,
        tool: Arc<dyn Tool>,
        arguments: Arguments,
        oversight: Oversight,
    ) -> Result<Answer> {
        let own = Oversight {
            cancel: self.stopping.child_token(),
            progress: oversight.progress,
        };
        let guard = own.cancel.clone().drop_guard();
        let mut task = self
            .calls
            .spawn(self.clone().run(caller.clone(), tool, arguments, own));
        let ended = match oversight.cancel.run_until_cancelled(&mut task).await {
            Some(ended) => ended,
            None => {
                drop(guard);
                task.await
            }
        };
        ended.unwrap_or_else(|_| Err(crashed()))
    }

    async fn run(
        self: Arc<Self>,
        caller: Arc<Caller>,
        tool: Arc<dyn Tool>,
        arguments: Arguments,
        oversight: Oversight,
    ) -> Result<Answer> {
        let name = tool
            .own_source()
            .map_or_else(|| arguments.text("source"), |own| Ok(Some(own.to_owned())))?;
        let (caller, source) = match name
            .as_deref()
            .and_then(|name| self.sessions.find(&caller.session.who, name))
        {
            Some(named) => (named.clone(), self.source_for(&named, None)),
            None => (caller.clone(), self.source_for(&caller, name.as_deref())),
        };
        let timeout = source
            .as_ref()
            .map_or(self.template.limits.timeout, |source| tool.timeout(source));
        let work = Arc::new(Work::new(caller.session.clone(), timeout));
        let in_order = tool.impact(&self.offer(&caller)) != Impact::Reads;
        let used = source.clone().ok();
        let context = Context {
            toolbox: self.clone(),
            caller,
            arguments,
            work: work.clone(),
            source,
        };
        let (job_tool, job_source) = (tool.clone(), used.clone());
        let mut result = async {
            if in_order {
                let turn = tokio::time::timeout(
                    timeout,
                    oversight.cancel.run_until_cancelled(work.await_turn()),
                )
                .await;
                turn.map_err(|_| work.call.timed_out())?
                    .ok_or_else(cancelled)?;
            }
            let afterwards = move || {
                job_source
                    .iter()
                    .for_each(|source| source.usage.save_if_due())
            };
            supervise(
                &work,
                &oversight,
                move || job_tool.run(&context),
                afterwards,
            )
            .await
        }
        .await;
        work.end_turn();
        if let Some(Err(error)) =
            used.map(|source| source.audit(&work, tool.name(), result.as_ref().err()))
        {
            tracing::error!("cannot write the audit log: {error}");
            result = result.and_then(|_| Err(Error::setup(format!("The call was carried out, but its answer is withheld because the audit log cannot be written: {error}"))));
        }
        let mut counters = self.counters.lock();
        let (calls, time) = counters
            .entry((tool.name().to_owned(), result.is_ok()))
            .or_default();
        (*calls, *time) = (*calls + 1, *time + work.call.elapsed());
        result
    }

    /// The source of this name; with none, the caller's own connection, or else the only source.
    pub fn source_for(&self, caller: &Caller, name: Option<&str>) -> Result<Arc<Source>> {
        let Offer {
            sources,
            may_connect,
            ..
        } = self.offer(caller);
        let found = match name {
            Some(name) => sources
                .iter()
                .find(|source| source.settings.name.eq_ignore_ascii_case(name.trim()))
                .cloned(),
            None => caller
                .connection()
                .or_else(|| sources.first().filter(|_| sources.len() == 1).cloned()),
        };
        found.ok_or_else(|| {
            let names = sources.iter().map(|source| source.settings.name.as_str()).collect::<Vec<_>>().join(", ");
            Error::input(match (name, sources.is_empty()) {
                (None, true) if may_connect => "No database is connected. Call connect_database first.".to_owned(),
                (Some(_), true) if may_connect => {
                    "That source does not exist, or its session has ended. Call connect_database again.".to_owned()
                }
                (_, true) => "No source is available to this caller.".to_owned(),
                (Some(name), false) => format!("There is no source {name:?}. Set `source` to one of: {names}."),
                (None, false) => format!("There are several sources. Set `source` to one of: {names}."),
            })
        })
    }

    /// The names that `connect_database` takes as `type`.
    pub fn database_types(&self) -> Vec<&str> {
        self.template.registry.names().collect()
    }

    /// For each tool and outcome: the calls so far, and their total time.
    pub fn counters(&self) -> BTreeMap<(String, bool), (u64, Duration)> {
        self.counters.lock().clone()
    }

    /// Connects in the background, where it is clear which source will be wanted.
    pub fn warm_up(&self) {
        if let [source] = self.sources.as_slice() {
            let source = source.clone();
            tokio::task::spawn_blocking(move || source.warm_up());
        }
    }

    /// Lets running calls finish for `grace`, then stops them on their databases.
    pub async fn finish_calls(&self, grace: Duration) {
        self.calls.close();
        let _ = tokio::time::timeout(grace, self.calls.wait()).await;
        self.stopping.cancel();
        self.calls.wait().await;
    }

    /// Closes every connection, with those that `caller` opened.
    pub fn close(&self, caller: Option<&Caller>) {
        let named = self.sessions.take_all();
        let opened = named
            .iter()
            .map(Arc::as_ref)
            .chain(caller)
            .filter_map(Caller::connection);
        std::thread::scope(|scope| {
            for source in opened.chain(self.sources.iter().cloned()) {
                scope.spawn(move || source.close(CLOSE_PATIENCE));
            }
        });
    }
}

/// The tools that `--tools` names, singly or by preset.
fn select(mut tools: Vec<Arc<dyn Tool>>, wanted: &[String]) -> Result<Vec<Arc<dyn Tool>>> {
    let mut names: Vec<String> = Vec::new();
    for word in wanted.iter().map(|word| word.to_lowercase()) {
        match PRESETS.iter().find(|(preset, _)| *preset == word) {
            Some((_, members)) => names.extend(members.iter().map(|name| (*name).to_owned())),
            None if EVERY_TOOL.contains(&word.as_str()) => {
                names.extend(tools.iter().map(|tool| tool.name().to_lowercase()))
            }
            None if tools
                .iter()
                .any(|tool| tool.name().eq_ignore_ascii_case(&word)) =>
            {
                names.push(word)
            }
            None => {
                let near = nearest(&word, tools.iter().map(|tool| (tool.name(), tool.name())));
                let known = if near.is_empty() {
                    tools.iter().map(|tool| tool.name()).collect()
                } else {
                    near
                };
                return Err(Error::setup(format!(
                    "--tools: there is no tool or preset {word:?}. Try {}, or a preset: minimal, voice, all.",
                    known.join(", ")
                )));
            }
        }
    }
    tools.retain(|tool| wanted.is_empty() || names.contains(&tool.name().to_lowercase()));
    Ok(tools)
}
