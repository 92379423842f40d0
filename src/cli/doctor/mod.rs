//! `anydb doctor`: checks each thing that a source needs, and changes no data.

mod database;
mod machine;
mod masks;
mod metrics;
mod probe_target;

use clap::Args;
use serde::Serialize;
use serde_json::json;

pub(super) use self::database::smoke;
pub(super) use self::probe_target::ProbeTarget;
use super::{AllFlags, Invocation};
use crate::config::SourceSettings;
use crate::model::{Error, Result};
use crate::pool::Secrets;

/// What is checked once there is a connection, in order.
const CHECKS: [fn(&ProbeTarget) -> Vec<Finding>; 7] = [
    database::connection_state,
    database::metadata,
    smoke,
    database::dialect,
    database::read_only,
    masks::check,
    metrics::check,
];

#[derive(Args)]
pub struct DoctorCommand {
    /// Print JSON, which holds no secrets and no rows, for a bug report
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: AllFlags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Ok,
    /// Not needed by this source, or only worth knowing.
    Note,
    /// The source works, with less than it could.
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub(super) struct Finding {
    pub check: String,
    pub status: Status,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Finding {
    pub fn new(check: impl Into<String>, status: Status, detail: impl Into<String>) -> Self {
        Self {
            check: check.into(),
            status,
            detail: detail.into(),
            fix: None,
        }
    }

    pub fn of_error(check: impl Into<String>, status: Status, error: &Error) -> Self {
        let finding = Self::new(check, status, error.cause());
        error
            .advice
            .iter()
            .fold(finding, |finding, advice| finding.fix(advice))
    }

    #[must_use]
    pub fn fix(self, fix: &str) -> Self {
        Self {
            fix: Some(
                self.fix
                    .map_or_else(|| fix.to_owned(), |earlier| format!("{earlier}\n{fix}")),
            ),
            ..self
        }
    }
}

impl DoctorCommand {
    pub(super) fn run(self, invocation: &mut Invocation) -> Result<()> {
        let settings = invocation.quiet_settings()?;
        let mut reports: Vec<_> = settings
            .sources
            .iter()
            .map(|source| (source.name.clone(), examine(source)))
            .collect();
        if reports.is_empty() {
            let mut findings = machine::check(&settings.template, false);
            let fix = "Name one with --type and its address, --url, --dsn or --config; --demo needs no server.";
            findings
                .push(Finding::new("connection", Status::Warn, "No database is given.").fix(fix));
            reports.push((String::new(), findings));
        }
        let failures = reports
            .iter()
            .flat_map(|(_, findings)| findings)
            .filter(|found| found.status == Status::Fail)
            .count();
        if self.json {
            let sources: Vec<_> = reports
                .iter()
                .map(|(name, checks)| json!({ "name": name, "checks": checks }))
                .collect();
            let platform = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
            let report = json!({ "version": env!("CARGO_PKG_VERSION"), "platform": platform, "usable": failures == 0, "sources": sources });
            invocation.print(&format!("{report:#}"));
        } else {
            for (name, findings) in &reports {
                let heading = if reports.len() > 1 {
                    format!("[{name}]\n")
                } else {
                    String::new()
                };
                invocation.print(&format!("{heading}{}", listing(findings)));
            }
        }
        if failures == 0 {
            Ok(())
        } else {
            Err(Error::setup(format!("{failures} check(s) failed.")))
        }
    }
}

fn examine(source: &SourceSettings) -> Vec<Finding> {
    let mut findings = machine::check(source, true);
    if findings.iter().all(|found| found.status != Status::Fail) {
        match ProbeTarget::connect(source) {
            Ok(target) => {
                findings.push(database::connection(&target));
                findings.extend(CHECKS.iter().flat_map(|check| check(&target)));
            }
            Err(error) => findings.push(Finding::of_error("connection", Status::Fail, &error)),
        }
    }
    let secrets = Secrets::of(&source.endpoint);
    for text in findings
        .iter_mut()
        .flat_map(|found| [Some(&mut found.detail), found.fix.as_mut()])
        .flatten()
    {
        *text = secrets.scrub(text);
    }
    findings
}

pub(super) fn listing(findings: &[Finding]) -> String {
    let width = findings
        .iter()
        .map(|found| found.check.len())
        .max()
        .unwrap_or(0);
    let line = |found: &Finding| {
        let fix = found
            .fix
            .iter()
            .map(|fix| format!("\nFix: {fix}"))
            .collect::<String>();
        let status = if found.status == Status::Fail {
            "FAIL".into()
        } else {
            format!("{:?}", found.status).to_lowercase()
        };
        let text =
            format!("{}{fix}", found.detail).replace('\n', &format!("\n{:1$}", "", width + 8));
        format!("{status:<4}  {:<width$}  {text}\n", found.check)
    };
    findings.iter().map(line).collect()
}
