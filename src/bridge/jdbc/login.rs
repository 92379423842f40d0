//! Finds a JDBC driver in the jars, works out its properties, and logs in.

use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use super::candidates::{self, Candidate};
use super::jvm::Channel;
use super::wire::{JavaRequest, Operation};
use crate::bridge::address::{Address, Place};
use crate::bridge::tls::TlsPlan;
use crate::bridge::{CONNECT_TIMEOUT, ServerInfo, ignored_params};
use crate::config::Endpoint;
use crate::model::{Bridge, Error, Result};
use crate::profile::driver::Params;
use crate::profile::{Profile, read_text};

pub struct Login<'a> {
    pub channel: Channel,
    pub server: ServerInfo,
    /// The class under which the profile knows the driver.
    pub class: Option<&'a str>,
    pub tls: TlsPlan<'a>,
}

pub fn log_in<'a>(profile: &'a Profile, endpoint: &Endpoint, read_only: bool) -> Result<Login<'a>> {
    let jdbc = &profile.jdbc;
    let classes = candidates::classes(jdbc, endpoint);
    let socket = Address::new(profile, endpoint).socket()?;
    let mut endpoint = endpoint.clone();
    if socket.is_some() {
        endpoint.host = Some("127.0.0.1".into());
    }
    // A wrong address is reported before the JVM starts.
    let mut listed = candidates::list(profile, &endpoint, &classes)?;
    let jars = super::jars::search(profile, &endpoint, &classes)?.required(profile)?;
    let jars: Vec<_> = jars
        .iter()
        .map(|jar| jar.to_string_lossy().into_owned())
        .collect();
    let channel = Channel::new(&endpoint.java)?;
    if let Some(socket) = &socket {
        let request = JavaRequest::new(Operation::RegisterSocket).text(socket.file.to_str());
        endpoint.port = u16::try_from(channel.call(&request)?.number()?).ok();
        listed = candidates::list(profile, &endpoint, &classes)?;
    }
    let (candidate, driver) = find_driver(&channel, profile, &jars, &listed)?;

    let tls = TlsPlan::new(&endpoint, jdbc.tls_of(candidate.class), &driver)?;
    let mut properties = profile_properties(profile, &endpoint, candidate, read_only)?;
    if socket.is_some() {
        let params = jdbc.socket_params(candidate.class).ok_or_else(|| {
            Error::setup(format!(
                "The driver {driver} cannot use a Unix socket. Give --via odbc, or a host and port."
            ))
        })?;
        properties.extend(params.clone());
    }
    let mut given: Vec<_> = tls
        .others
        .iter()
        .map(|(key, value)| (key.as_str(), value.expose()))
        .collect();
    for (key, value) in &given {
        set(&mut properties, key, value);
    }
    given.extend(url_settings(&candidate.url));
    for (key, value) in &given {
        tls.refuse_contradiction(key, value)?;
    }
    report_ignored(&channel, profile, candidate, &driver, &given)?;
    for (key, value) in with_key_stores(&channel, &tls)? {
        set(&mut properties, &key, &value);
    }

    let request = JavaRequest::new(Operation::Connect)
        .number(CONNECT_TIMEOUT.as_secs())
        .pairs(&properties);
    let mut reply = channel.call(&request)?;
    let server = ServerInfo {
        bridge: Bridge::Jdbc,
        product: reply.text()?,
        version: reply.text()?,
        driver: reply.text()?,
        driver_class: reply.text()?,
    };
    Ok(Login {
        channel,
        server,
        class: candidate.class,
        tls,
    })
}

/// The first candidate for which the jars hold a driver, and that driver's class.
fn find_driver<'c, 'a>(
    channel: &Channel,
    profile: &Profile,
    jars: &[String],
    candidates: &'c [Candidate<'a>],
) -> Result<(&'c Candidate<'a>, String)> {
    let request = JavaRequest::new(Operation::FindDriver)
        .list(jars.iter(), |request, jar| request.text(jar.as_str()))
        .pairs(&profile.jdbc.system_properties)
        .list(candidates.iter(), |request, candidate| {
            request.text(candidate.class).text(candidate.url.as_str())
        });
    let mut reply = channel.call(&request)?;
    let (position, names) = (reply.number()?, reply.text()?);
    if let Some(found) = usize::try_from(position)
        .ok()
        .and_then(|position| candidates.get(position))
    {
        return Ok((found, names));
    }
    let classes: indexmap::IndexSet<_> = candidates
        .iter()
        .filter_map(|candidate| candidate.class)
        .collect();
    let wanted = if classes.is_empty() {
        String::new()
    } else {
        format!(" of the class {}", Vec::from_iter(classes).join(" or "))
    };
    Err(Error::setup(format!(
        "No driver{wanted} in {} takes the URL, which starts with {}. Drivers declared there: {}.",
        jars.join(", "),
        candidates
            .first()
            .map_or("", |first| candidates::scheme(&first.url)),
        if names.is_empty() { "none" } else { &names },
    ))
    .advise("Check --jar, --type and --url."))
}

/// The profile's properties, except those for which the URL has its own value.
fn profile_properties(
    profile: &Profile,
    endpoint: &Endpoint,
    candidate: &Candidate<'_>,
    read_only: bool,
) -> Result<Params> {
    let jdbc = &profile.jdbc;
    let mut layers = vec![&jdbc.params];
    if let Some(driver) = jdbc.driver(candidate.class) {
        layers.push(&driver.params);
    }
    if candidate.is_file && !endpoint.create {
        layers.push(&jdbc.file.params);
    }
    if candidate.is_file && read_only {
        layers.push(&jdbc.file.read_only_params);
    }
    if read_only {
        layers.push(&profile.read_only.jdbc_params);
    }
    let address = Address::new(profile, endpoint);
    let mut properties = Params::new();
    for (key, template) in layers.into_iter().flatten() {
        if !sets(&candidate.url, key)
            && let Some(value) = address.fill(template, Place::Property)?
        {
            properties.insert(key.clone(), value);
        }
    }
    Ok(properties)
}

fn set(properties: &mut Params, key: &str, value: &str) {
    properties.retain(|own, _| !own.eq_ignore_ascii_case(key));
    properties.insert(key.to_owned(), value.to_owned());
}

/// Whether a URL has its own value for a property, in any driver's notation.
fn sets(url: &str, key: &str) -> bool {
    url.split(['?', '&', ';', ':'])
        .filter_map(|setting| setting.split_once('='))
        .any(|(own, _)| own.eq_ignore_ascii_case(key))
}

/// The settings after a URL's `?`, or after its semicolons. A braced value could hold anything, a password too.
fn url_settings(url: &str) -> Vec<(&str, &str)> {
    let url = url.split("={").next().unwrap_or(url);
    let (settings, separator) = match (url.split_once('?'), url.split_once(';')) {
        (_, Some((before, settings))) if !before.contains('?') => (settings, ';'),
        (Some((_, settings)), _) => (settings, '&'),
        _ => return Vec::new(),
    };
    settings
        .split(separator)
        .filter_map(|setting| setting.split_once('='))
        .collect()
}

fn report_ignored(
    channel: &Channel,
    profile: &Profile,
    candidate: &Candidate<'_>,
    driver: &str,
    given: &[(&str, &str)],
) -> Result<()> {
    let Some(list) = profile.jdbc.param_list_of(candidate.class) else {
        return Ok(());
    };
    if given.is_empty() {
        return Ok(());
    }
    let known = channel
        .call(&JavaRequest::new(Operation::ListParams))?
        .texts()?;
    if known.is_empty() {
        return Ok(());
    }
    for (key, value) in given {
        let is_it =
            |name: &String| name == key || (!list.exact_case && name.eq_ignore_ascii_case(key));
        if !known.iter().any(is_it) && !list.also.has(&key.to_lowercase()) {
            ignored_params::report(driver, key, value, known.iter().map(String::as_str))?;
        }
    }
    Ok(())
}

/// Most JDBC drivers read certificates only from Java's key stores, so the bridge makes those from the PEM files.
fn with_key_stores(channel: &Channel, tls: &TlsPlan<'_>) -> Result<Params> {
    let mut params = tls.params.clone();
    let mut fill = |blank: &str, request: &dyn Fn() -> Result<JavaRequest>| -> Result<()> {
        if params.values().any(|value| value.contains(blank)) {
            let mut reply = channel.call(&request()?)?;
            let (path, password) = (reply.text()?, reply.text()?);
            for value in params.values_mut() {
                *value = value
                    .replace(blank, &path)
                    .replace("{store_password}", &password);
            }
        }
        Ok(())
    };
    if let Some(ca) = &tls.settings.ca {
        fill("{trust_store}", &|| {
            Ok(JavaRequest::new(Operation::TrustStore).text(read_text(ca)?.as_str()))
        })?;
    }
    if let Some((cert, key)) = &tls.settings.identity {
        fill("{key_store}", &|| {
            let Ok(PrivateKeyDer::Pkcs8(der)) =
                PrivateKeyDer::from_pem_slice(read_text(key)?.as_bytes())
            else {
                return Err(Error::setup(
                    "Java reads --ssl-key only as an unencrypted PKCS #8 key.",
                )
                .advise("Convert it: openssl pkcs8 -topk8 -nocrypt -in OLD.pem -out NEW.pem"));
            };
            Ok(JavaRequest::new(Operation::KeyStore)
                .text(read_text(cert)?.as_str())
                .blob(der.secret_pkcs8_der()))
        })?;
    }
    Ok(params)
}
