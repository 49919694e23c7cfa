//! The body that a webhook receives.

use benchfold_events::{Outcome, Phase, ProviderApi, Reason, Uid, WebhookRequest};
use serde_json::Value;

use super::{MockServer, reply, secret};

pub(super) fn post(reason: Option<Reason>, message: &str) -> WebhookRequest {
    WebhookRequest {
        namespace: "perf".into(),
        secret_name: "keys".into(),
        ca_bundle: None,
        uid: Uid::MIN,
        run: "nightly-7".into(),
        scenario: None,
        phase: reason.map_or(Phase::Succeeded, |_| Phase::Failed),
        reason,
        verdict: None,
        regressed: false,
        message: message.into(),
        include_output: false,
    }
}

/// The body that arrives.
fn posted(reason: Option<Reason>, message: &str, include_output: bool) -> Value {
    let mock = MockServer::new(ProviderApi::Prometheus, &[reply("200 OK", "ok")]);
    let post = WebhookRequest {
        include_output,
        ..post(reason, message)
    };
    let keys = secret(&[("url", &mock.query.provider.url)]);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build().unwrap();
    let outcome = runtime.block_on(crate::post_webhook(&post, &keys));
    assert_eq!(outcome, Outcome::Accepted);
    let request = mock.requests.recv().unwrap();
    serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn a_post_quotes_nothing_unless_asked() {
    let verdict = "all 6 jobs succeeded; verdict Fail: speed: qps (head) regressed by -50.0%";
    for (reason, message, expected) in [
        (
            Some(Reason::NoResult),
            "step load of trial 2: the output ends with `OUTPUT`",
            "step load of trial 2: the output ends with (NoResult)",
        ),
        (
            Some(Reason::Error),
            "2 jobs failed; the first: setup step fill: container db exited with code 128: OUTPUT",
            "2 jobs failed; the first: setup step fill: container db exited with code 128 (Error)",
        ),
        (Some(Reason::InvalidSpec), "OUTPUT", "InvalidSpec"),
        (None, verdict, verdict),
    ] {
        let body = posted(reason, message, false);
        assert_eq!(body["message"], expected);
        assert!(body["text"].as_str().unwrap().ends_with(expected));
        assert!(!body.to_string().contains("OUTPUT"), "{body}");
        let asked = posted(reason, message, true).to_string();
        assert_eq!(asked.contains("OUTPUT"), message.contains("OUTPUT"));
    }
}

#[test]
fn no_field_holds_a_mention_a_link_or_markup() {
    for (text, marks) in [
        ("@channel @here @all @\u{200b}everyone :@ann", "@"),
        ("<!channel> <@U1> <at>Ann</at> <http://a|b>", "< > |"),
        ("https://example.com/a ftp://10.0.0.1 a::/b", "// :/ .com"),
        (
            "www.example.org example。org mailto:ann",
            "www. .org 。 o:a",
        ),
        ("a :100: tel:123", ":1"),
        ("[a](b) ![a](b) #general ~town :tada:", "[ ] # ~ :t"),
        (
            "```a``` *a* __a__ \\a\n# b\r\u{202e}",
            "` * _a \\ \n \r \u{202e}",
        ),
    ] {
        for include_output in [false, true] {
            // A cell's label is posted whether or not output is.
            let cell = format!("(t=before {text} after)");
            let message = format!("its job succeeded; verdict Fail: a: a {cell} was not measured");
            let body = posted(None, &message, include_output);
            let fields = body.as_object().unwrap().values();
            for field in fields.filter_map(Value::as_str) {
                let found = marks.split(' ').find(|mark| field.contains(mark));
                assert_eq!(found, None, "{field}");
            }
            assert!(body["text"].as_str().unwrap().contains("before"));
        }
    }
}
