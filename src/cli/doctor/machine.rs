//! What this machine has for reaching a source: profiles, Java, jars and ODBC drivers.

use super::{Finding, Status};
use crate::bridge;
use crate::config::SourceSettings;
use crate::model::Result;

/// With `needed`, having no driver for the source is a failure.
pub fn check(source: &SourceSettings, needed: bool) -> Vec<Finding> {
    let problems = source.registry.problems().iter();
    let mut findings: Vec<_> = problems
        .map(|problem| Finding::of_error("profiles", Status::Warn, problem))
        .collect();
    let profile = match source
        .profile
        .as_deref()
        .cloned()
        .map_or_else(|| source.registry.generic(), Ok)
    {
        Ok(profile) => profile,
        Err(error) => return vec![Finding::of_error("profiles", Status::Fail, &error)],
    };
    let survey = bridge::survey(&profile, &source.endpoint);
    // One bridge is enough, so what the other lacks is only noted.
    let mut note = |check: &str, found: Result<String>| {
        findings.push(match found {
            Ok(detail) => Finding::new(check, Status::Ok, detail),
            Err(error) => Finding::new(check, Status::Note, error.message),
        });
    };
    let list = |items: Vec<String>| {
        if items.is_empty() {
            "none".to_owned()
        } else {
            items.join(", ")
        }
    };
    note(
        "java",
        survey.java.map(|java| java.home.display().to_string()),
    );
    let jars = survey.jars.map(|search| {
        let found = list(
            search
                .jars
                .iter()
                .map(|jar| jar.display().to_string())
                .collect(),
        );
        if search.searched.is_empty() {
            found
        } else {
            format!("{found}\nLooked in: {}", list(search.searched))
        }
    });
    note("jars", jars);
    let odbc = survey.odbc.map(|odbc| {
        let drivers = odbc
            .drivers
            .iter()
            .map(|driver| format!("{} ({})", driver.name, driver.library));
        let sources = odbc
            .sources
            .iter()
            .map(|source| format!("{} ({})", source.name, source.driver));
        format!(
            "Drivers: {}\nDSNs: {}",
            list(drivers.collect()),
            list(sources.collect())
        )
    });
    note("odbc", odbc);
    if needed {
        findings.push(match survey.bridge {
            Ok(bridge) => Finding::new("driver", Status::Ok, format!("{bridge:?}").to_uppercase()),
            Err(error) => Finding::of_error("driver", Status::Fail, &error),
        });
    }
    findings
}
