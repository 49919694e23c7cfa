//! Notifies a webhook that a Run has finished, or of an alert.

use std::time::Duration;

use benchfold_events::{AlertPost, Metric, Outcome, Phase, WebhookRequest};
use benchfold_files::{redact_urls, safe_prefix};
use regex::{Captures, regex};
use serde_json::{Value, json};

use crate::Credentials;
use crate::client::Endpoint;
use crate::error::{Result, with_timeout};

const TIMEOUT: Duration = Duration::from_secs(20);

/// Posts once, to the `url` in the `credentials`. Returns `Accepted`, `Refused` or `Unknown`.
pub async fn post_webhook(post: &WebhookRequest, credentials: &Credentials) -> Outcome {
    let (ca_bundle, key) = (post.ca_bundle.as_deref(), post.uid.to_string());
    outcome_of(send(&body(post), &key, ca_bundle, credentials), credentials).await
}

/// [`post_webhook`], for an alert.
pub async fn post_alert(post: &AlertPost, credentials: &Credentials) -> Outcome {
    let (ca_bundle, body) = (post.webhook.ca_bundle.as_deref(), alert_body(post));
    outcome_of(
        send(&body, &post.alert.message_id(), ca_bundle, credentials),
        credentials,
    )
    .await
}

async fn outcome_of(send: impl Future<Output = Result<()>>, credentials: &Credentials) -> Outcome {
    match with_timeout(TIMEOUT, send).await {
        Ok(()) => Outcome::Accepted,
        Err(error) => error.into_outcome(|text| credentials.redact(text)),
    }
}

async fn send(
    body: &Value,
    idempotency_key: &str,
    ca_bundle: Option<&str>,
    credentials: &Credentials,
) -> Result<()> {
    let url = (credentials.get("url")).ok_or_else(|| credentials.missing_keys("the key url"))?;
    if url.split('/').nth(2).is_some_and(|host| host.contains('@')) {
        return Err(credentials
            .missing_keys("the keys username and password, and not have them in its url"));
    }
    let authorization = credentials.authorization("").unwrap_or_default();
    let endpoint = Endpoint::new(url, ca_bundle)
        .header("authorization", authorization.as_deref())?
        .header("idempotency-key", Some(idempotency_key))?;
    endpoint.deliver(body).await
}

fn body(post: &WebhookRequest) -> Value {
    let result = match post.regressed {
        true => "regressed".to_owned(),
        false => post.phase.to_string().to_lowercase(),
    };
    let message = match post.include_output {
        true => post.message.clone(),
        false => redacted_message(post),
    };
    let text = format!("Run {}/{} {result}: {message}", post.namespace, post.run);
    json!({
        "text": neutralise_markup(&text),
        "id": post.uid,
        "namespace": post.namespace,
        "scenario": post.scenario,
        "run": post.run,
        "phase": post.phase,
        "reason": post.reason,
        "verdict": post.verdict,
        "regressed": post.regressed,
        "message": neutralise_markup(&message),
    })
}

fn alert_body(post: &AlertPost) -> Value {
    let mut alert = post.alert.clone();
    // Some tools name their metrics after commands or URLs, which may hold secrets.
    let names = alert.series_names_mut();
    let quoting = names.filter(|it| !it.is_empty() && !Metric::is_plain_name(it));
    for name in quoting.filter(|_| !post.webhook.include_output) {
        "a series".clone_into(name);
    }
    let message = alert.to_string();
    let text = format!("Scenario {}/{}, {message}", post.namespace, post.scenario);
    json!({
        "text": neutralise_markup(&text),
        "id": alert.message_id(),
        "namespace": post.namespace,
        "scenario": post.scenario,
        "message": neutralise_markup(&message),
        "alert": {
            "id": alert.id,
            "state": alert.state,
            "suite": post.scope.suite,
            "branch": post.scope.branch,
            "testbed": post.scope.testbed,
            "lastGood": alert.last_good,
            "firstBad": alert.first_bad,
            "gradual": alert.gradual,
            "shared": alert.shared,
            "series": alert.series,
            "moreSeries": alert.more_series,
            "environment": alert.environment,
            "culprits": alert.culprits,
            "investigation": alert.investigation,
        },
    })
}

/// The Run's message without anything that it quotes from a spec or from a tool's output.
fn redacted_message(post: &WebhookRequest) -> String {
    let reason = post.reason.map(|it| it.to_string()).unwrap_or_default();
    match safe_prefix(&post.message) {
        // The machine has already removed quoted text from a verdict.
        _ if post.phase == Phase::Succeeded => redact_urls(&post.message),
        "" => reason,
        own => format!("{own} ({reason})"),
    }
}

/// Makes one line in which a chat service finds no mention, link or markup. The services share no
/// way to escape these, and some drop zero-width characters, so look-alike characters are used.
fn neutralise_markup(text: &str) -> String {
    let marks = regex!(
        r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}@#*~`|\[\]\\]|\b_+|[.。．｡]\p{L}|:[^\s\d]|\B:\d|\p{L}:\d"
    );
    let lookalike = |found: &Captures| -> String {
        let lookalike = |c: char| match c {
            '.' | '。' | '．' | '｡' => '\u{2024}',
            // The full-width form.
            _ if c.is_ascii_punctuation() => char::from_u32(c as u32 + 0xfee0).unwrap_or(' '),
            _ if c.is_alphanumeric() => c,
            _ => ' ',
        };
        found[0].chars().map(lookalike).collect()
    };
    let text = marks.replace_all(text, lookalike);
    // Slack's own escapes, which Markdown reads too.
    (text.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;")
}
