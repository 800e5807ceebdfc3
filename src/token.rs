//! `howdah token`: lets users on other hosts in, and shuts them out again.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand};
use client::admin::Admin;
use jiff::{Span, SpanRelativeTo, Timestamp};
use protocol::trust::calls::{Entry, Issue, List, Revoke};
use protocol::trust::{Grant, Secret, Signer, TOKEN_FILE_ENV, TokenFile, token_text};
use protocol::{Error, Result, Settings, disk, now_ms, tls};

#[derive(Args)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true)]
pub struct TokenOptions {
    /// Print what `howdah start --join` needs on another host. It holds the cluster's secret
    #[arg(long)]
    join: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Make a token for a user
    Issue {
        /// As whom its holder will act
        user: String,
        /// Let it run jobs too, which gives its holder all the rights of the cluster's owner
        #[arg(long)]
        jobs: bool,
        /// How long it lasts, as in 30m, 12h or 90d
        #[arg(long, default_value = "30d", value_parser = lifetime)]
        lifetime: Duration,
        /// Write the file for HADOOP_TOKEN_FILE_LOCATION, in place of printing the token
        #[arg(long)]
        file: Option<PathBuf>,
    },
    /// List the tokens that were issued
    List,
    /// End tokens at once, on open connections too
    Revoke {
        /// Their numbers
        #[arg(value_name = "ID", required_unless_present = "user")]
        ids: Vec<u32>,
        /// All of this user's
        #[arg(long, conflicts_with = "ids")]
        user: Option<String>,
    },
    /// Print a file's token, for WebHDFS or the sign-in page
    Print {
        /// The token file
        #[arg(env = TOKEN_FILE_ENV)]
        file: PathBuf,
        /// Print the certificate that verifies the cluster instead
        #[arg(long)]
        certificate: bool,
    },
}

pub fn run(options: TokenOptions) -> Result<()> {
    let Some(action) = options.action else {
        return crate::cluster::print_invitation();
    };
    let admin = || Admin::new(&Settings::load()?);
    match action {
        Action::Issue {
            user,
            jobs,
            lifetime,
            file,
        } => issue(
            &Issue {
                user,
                jobs,
                lifetime,
            },
            file.as_deref(),
        ),
        Action::List => show(&admin()?.call(&List)?),
        Action::Revoke { ids, user } => {
            show(&admin()?.call(&user.map_or(Revoke::Ids(ids), Revoke::User))?)
        }
        Action::Print { file, certificate } => print(&file, certificate),
    }
}

fn issue(call: &Issue, path: Option<&Path>) -> Result<()> {
    if let Some(path) = path.filter(|path| {
        path.metadata()
            .is_ok_and(|it| it.len() > 0 || !it.is_file())
    }) && !matches!(TokenFile::read(path), Ok(Some(_)))
    {
        let path = path.display();
        return Err(Error::invalid(format!(
            "{path} exists, and is not a token file"
        )));
    }
    let settings = Settings::load()?;
    let claims = Admin::new(&settings)?.call(call)?;
    let secret = Secret::load(&settings)?;
    let token = Signer::new(&secret).sign(&claims);
    match path {
        Some(path) => {
            disk::write_durably(path, &TokenFile::new(token, &settings, &secret).to_bytes()?)?
        }
        None => writeln!(stdout(), "{}", token_text(&token))?,
    }
    if let Grant::Issued { id, .. } = claims.grant {
        let (user, until) = (&claims.user, time(claims.expires_ms));
        eprintln!(
            "Token {id} lets {user} use {} until {until}.",
            scope(call.jobs)
        );
    }
    Ok(())
}

fn show(entries: &[Entry]) -> Result<()> {
    let width = entries.iter().map(|it| it.claims.user.chars().count());
    let width = width.max().unwrap_or(0).max("USER".len());
    let row = |[id, user, scope, state, issued, expires]: [&str; 6]| {
        writeln!(
            stdout(),
            "{id:>5}  {user:width$}  {scope:10}  {state:7}  {issued:20}  {expires}"
        )
    };
    row(["ID", "USER", "FOR", "STATE", "ISSUED", "EXPIRES"])?;
    for Entry {
        id,
        claims,
        is_revoked,
    } in entries
    {
        let state = match is_revoked {
            true => "revoked",
            false if now_ms() > claims.expires_ms => "expired",
            false => "valid",
        };
        let scope = scope(claims.require_jobs().is_ok());
        let (issued, expires) = (time(claims.issued_ms), time(claims.expires_ms));
        row([
            &id.to_string(),
            &claims.user,
            scope,
            state,
            &issued,
            &expires,
        ])?;
    }
    Ok(())
}

fn print(path: &Path, certificate: bool) -> Result<()> {
    let foreign = || Error::invalid(format!("{} holds no token of Howdah's", path.display()));
    let file = TokenFile::read(path)?.ok_or_else(foreign)?;
    if !certificate {
        return Ok(writeln!(stdout(), "{}", token_text(&file.token))?);
    }
    match tls::pinned_pem(&file.directions) {
        pem if pem.is_empty() => Err(Error::invalid(
            "the cluster listened on loopback when this was issued, and had no certificate",
        )),
        pem => Ok(write!(stdout(), "{pem}")?),
    }
}

fn lifetime(text: &str) -> Result<Duration> {
    let parse = || {
        let span = text.parse::<Span>()?;
        Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours())?)
    };
    parse().map_err(|_| Error::invalid("expected a time such as 30m, 12h or 90d"))
}

fn scope(jobs: bool) -> &'static str {
    if jobs { "files+jobs" } else { "files" }
}

fn time(unix_ms: u64) -> String {
    let time = Timestamp::from_millisecond(unix_ms.cast_signed());
    format!("{:.0}", time.unwrap_or(Timestamp::MAX))
}
