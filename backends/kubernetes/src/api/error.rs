//! Classifies failed requests. The HTTP status alone is not enough: an admission webhook picks its
//! own, a 409 can be about a quota, and a 404 about a namespace, a node or a CRD.

use std::error::Error;

use benchfold_events::{Cause, Outcome, RefusalReason, Span, keys};
use serde_json::Value;

use super::url::Resource;

const MAX_RETRY_AFTER_SECONDS: u64 = 300;

pub(crate) type ApiResult<T> = Result<T, ApiError>;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ApiError {
    pub(crate) kind: ErrorKind,
    pub(crate) message: String,
    pub(crate) retry_after: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    NotFound,
    AlreadyExists,
    /// A precondition on the object failed.
    Conflict,
    /// The resource version of a watch or a list is too old or too new to resume from.
    Expired,
    Refused(RefusalReason),
    Unknown,
}

impl ApiError {
    pub(crate) fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        Self {
            kind,
            message: Cause::bounded("", message.as_ref().trim()).message,
            retry_after: None,
        }
    }

    pub(crate) fn unknown(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::Unknown, message)
    }

    pub(crate) fn not_found(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn forbidden(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::Refused(RefusalReason::Forbidden), message)
    }

    pub(crate) fn from_response(
        head: &http::response::Parts,
        body: &[u8],
        resource: Resource,
    ) -> Self {
        // The body may not be a Status, if it comes from a proxy.
        let mut status: Value = serde_json::from_slice(body).unwrap_or_default();
        if !status["message"].is_string() {
            let message = format!("{}: {}", head.status, String::from_utf8_lossy(body));
            status = serde_json::json!({"message": message});
        }
        status["code"] = head.status.as_u16().into();
        let header = head.headers.get(http::header::RETRY_AFTER);
        let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
        let seconds = seconds.or(status["details"]["retryAfterSeconds"].as_u64());
        Self {
            retry_after: seconds.map(|it| Span::seconds(it.min(MAX_RETRY_AFTER_SECONDS))),
            ..Self::from_status(&status, resource)
        }
    }

    pub(crate) fn from_status(status: &Value, resource: Resource) -> Self {
        use ErrorKind::{AlreadyExists, Conflict, Expired, NotFound, Refused, Unknown};

        let message = status["message"].as_str().unwrap_or_default();
        let mentions = |words: &str| message.contains(words);
        let details = &status["details"];
        let has_cause = |reason: &str| {
            let mut causes = details["causes"].as_array().into_iter().flatten();
            causes.any(|cause| cause["reason"] == reason)
        };
        let is_custom = resource == Resource::CUSTOM && details["kind"] != "namespaces";
        let is_about_object =
            (is_custom || details["kind"] == resource.plural) && details["name"].is_string();
        let is_denial = message.starts_with("admission webhook") && mentions("denied the request")
            || mentions("AdmissionPolicy '") && mentions("denied request");
        let quota_words = [
            "exceeded quota",
            "failed quota",
            "unknown for quota",
            "insufficient quota",
        ];
        let is_precondition = mentions("Precondition failed") || mentions("the precondition");
        let is_too_large = mentions("request is too large") || mentions("larger than max");
        let kind = match status["code"].as_u64().unwrap_or(0) {
            _ if is_denial => Refused(RefusalReason::Forbidden),
            _ if has_cause("NamespaceTerminating") => Refused(RefusalReason::NamespaceTerminating),
            _ if has_cause("ResourceVersionTooLarge") => Expired,
            403 if quota_words.into_iter().any(mentions) => Refused(RefusalReason::Quota),
            401 | 403 | 405 => Refused(RefusalReason::Forbidden),
            404 if is_about_object && mentions("not found") => NotFound,
            404 if details["kind"] == "namespaces" => Refused(RefusalReason::NamespaceTerminating),
            404 if is_custom => Refused(RefusalReason::UnknownKind),
            404 if resource.is_ours() => return Self::missing_crd(resource),
            // The object was in the server's cache, but is gone from etcd.
            409 if message.trim_end().ends_with("UID in object meta:") => NotFound,
            409 if is_about_object && status["reason"] == "AlreadyExists" => AlreadyExists,
            409 if is_about_object || is_precondition => Conflict,
            410 => Expired,
            400 | 413 | 422 => Refused(RefusalReason::Invalid),
            500 if is_too_large => Refused(RefusalReason::Invalid),
            _ => Unknown,
        };
        Self::new(kind, message)
    }

    pub(crate) fn missing_crd(resource: Resource) -> Self {
        let crd = format!("{}.{}", resource.plural, keys::GROUP);
        let advice = "run `benchfold manifests --crds | kubectl apply -f -`";
        Self::forbidden(format!("the CRD {crd} is not installed; {advice}"))
    }
}

/// Turns an error of one of these `kinds` into `None`.
pub(crate) fn tolerate<T>(kinds: &[ErrorKind], result: ApiResult<T>) -> ApiResult<Option<T>> {
    match result {
        Err(error) if kinds.contains(&error.kind) => Ok(None),
        result => result.map(Some),
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        // Only the root cause is informative; the outer errors name kube's layers.
        let mut root: &dyn Error = &error;
        while let Some(source) = root.source() {
            root = source;
        }
        Self::unknown(format!("the connection to the API server failed: {root}"))
    }
}

impl From<ApiError> for Outcome {
    fn from(error: ApiError) -> Self {
        match error.kind {
            ErrorKind::NotFound => Self::Absent,
            ErrorKind::Conflict => Self::Conflict,
            ErrorKind::Refused(refusal) => Self::Refused(refusal, error.message),
            ErrorKind::AlreadyExists | ErrorKind::Expired | ErrorKind::Unknown => Self::Unknown {
                cause: error.message,
                retry_after: error.retry_after,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use benchfold_events::Kind;
    use serde_json::json;

    use super::ErrorKind::{AlreadyExists, Conflict, Expired, NotFound, Refused, Unknown};
    use super::*;

    fn response(code: u16, retry_after: &str, body: &str, kind: Kind) -> ApiError {
        let response = http::Response::builder()
            .status(code)
            .header("retry-after", retry_after);
        let (head, ()) = response.body(()).unwrap().into_parts();
        ApiError::from_response(&head, body.as_bytes(), Resource::of(kind))
    }

    #[test]
    fn a_status_is_judged_by_what_it_is_about() {
        let (forbidden, invalid) = (
            Refused(RefusalReason::Forbidden),
            Refused(RefusalReason::Invalid),
        );
        let webhook = r#"admission webhook "a.b" denied the request: exceeded quota"#;
        let policy =
            "is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no";
        for (code, reason, about, message, kind) in [
            (
                404,
                "NotFound",
                "jobs",
                r#"jobs.batch "a" not found"#,
                NotFound,
            ),
            (
                404,
                "NotFound",
                "jobs",
                "the server could not find the requested resource",
                Unknown,
            ),
            (404, "NotFound", "nodes", r#"nodes "a" not found"#, Unknown),
            (
                404,
                "NotFound",
                "namespaces",
                "not found",
                Refused(RefusalReason::NamespaceTerminating),
            ),
            (
                409,
                "AlreadyExists",
                "jobs",
                "already exists",
                AlreadyExists,
            ),
            (409, "Conflict", "jobs", "UID in object meta: ", NotFound),
            (409, "Conflict", "jobs", "UID in object meta: b", Conflict),
            (
                409,
                "Conflict",
                "jobs",
                "the object has been modified",
                Conflict,
            ),
            (
                409,
                "Conflict",
                "Job",
                "the UID in the precondition (a) does not match",
                Conflict,
            ),
            (
                409,
                "Conflict",
                "jobs",
                "UID in precondition: a, UID in object meta: b",
                Conflict,
            ),
            (
                409,
                "Conflict",
                "resourcequotas",
                "the object has been modified",
                Unknown,
            ),
            (
                403,
                "Forbidden",
                "jobs",
                "is forbidden: exceeded quota: q",
                Refused(RefusalReason::Quota),
            ),
            (
                403,
                "Forbidden",
                "jobs",
                r#"User "u" cannot create resource "jobs""#,
                forbidden,
            ),
            (400, "", "", webhook, forbidden),
            (404, "", "jobs", webhook, forbidden),
            (500, "", "", webhook, forbidden),
            (422, "Invalid", "jobs", policy, forbidden),
            (
                422,
                "Invalid",
                "Job",
                "spec.template: Required value",
                invalid,
            ),
            (400, "BadRequest", "", "strict decoding error", invalid),
            (500, "", "", "etcdserver: request is too large", invalid),
            (500, "InternalError", "", "failed calling webhook", Unknown),
            (410, "Expired", "", "too old resource version", Expired),
        ] {
            let details = json!({"kind": about, "name": "a"});
            let status = json!({"reason": reason, "message": message, "details": details});
            let error = response(code, "", &status.to_string(), Kind::Job);
            assert_eq!(error.kind, kind, "{code} {message}");
        }
    }

    #[test]
    fn an_answer_that_is_no_status_still_says_what_to_do() {
        let busy = response(429, "7", "Too many requests", Kind::Run);
        assert_eq!(
            (busy.kind, busy.retry_after),
            (Unknown, Some(Span::seconds(7)))
        );
        let missing = response(404, "", "404 page not found", Kind::Run);
        assert!(
            missing
                .message
                .starts_with("the CRD runs.benchfold.dev is not installed")
        );
        assert_eq!(
            response(502, "", "[1]", Kind::Run).message,
            "502 Bad Gateway: [1]"
        );
    }
}
