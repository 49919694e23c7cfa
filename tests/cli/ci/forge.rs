//! A stand-in for the comments of pull request 7, on GitHub and on GitLab.
//!
//! Its routes, statuses, fields and limits are those of GitHub's OpenAPI description
//! (`issues/list-comments`, `create-comment`, `update-comment`, `users/get-authenticated`) and of
//! GitLab's Notes API.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// A workflow's own token. It is an app's, and so has no user.
pub(super) const WORKFLOW_TOKEN: &str = "workflow";
/// The same for a fork's pull request, which may only read.
pub(super) const FORK_TOKEN: &str = "fork";
pub(super) const PERSONAL_TOKEN: &str = "personal";
const BOT: u64 = 1;
const PERSON: u64 = 2;
pub(super) const STRANGER: u64 = 3;

/// Each comment's author and text. Its id is its index.
type Comments = Vec<(u64, String)>;

pub(super) struct Forge {
    pub(super) url: String,
    pub(super) comments: Arc<Mutex<Comments>>,
}

impl Forge {
    pub(super) fn start() -> Self {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.local_addr().unwrap());
        let comments = Arc::<Mutex<Comments>>::default();
        let shared = Arc::clone(&comments);
        std::thread::spawn(move || {
            for stream in server.incoming() {
                serve(stream.unwrap(), &mut shared.lock().unwrap());
            }
        });
        Self { url, comments }
    }

    /// The texts of all that are not a stranger's.
    pub(super) fn ours(&self) -> Vec<String> {
        let all = self.comments.lock().unwrap();
        let ours = all.iter().filter(|it| it.0 != STRANGER);
        ours.map(|it| it.1.clone()).collect()
    }
}

fn serve(mut stream: TcpStream, comments: &mut Comments) {
    let mut reader = BufReader::new(&stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
    let headers = HashMap::from_iter(head.iter().filter_map(|it| it.split_once(": ")));
    let mut body = vec![
        0;
        headers
            .get("content-length")
            .map_or(0, |it| it.parse().unwrap())
    ];
    reader.read_exact(&mut body).unwrap();
    let request = head[0].trim_end_matches(" HTTP/1.1");
    let (status, answer) = answer(request, &headers, &body, comments);
    let answer = answer.to_string();
    let head = format!("Content-Length: {}\r\nConnection: close", answer.len());
    write!(stream, "HTTP/1.1 {status} \r\n{head}\r\n\r\n{answer}").unwrap();
}

fn answer(
    request: &str,
    headers: &HashMap<&str, &str>,
    body: &[u8],
    comments: &mut Comments,
) -> (u16, Value) {
    let refuse = |status, message| (status, json!({"message": message}));
    let is_gitlab = request.contains(" /api/v4/");
    let (route, query) = request.split_once('?').unwrap_or((request, ""));
    let token = headers
        .get("authorization")
        .and_then(|it| it.strip_prefix("Bearer "));
    let me = match token {
        _ if !headers.contains_key("user-agent") => return refuse(403, "Request forbidden"),
        Some(PERSONAL_TOKEN) => PERSON,
        Some(WORKFLOW_TOKEN | FORK_TOKEN) if !is_gitlab => BOT,
        _ => return refuse(401, "Bad credentials"),
    };
    let user = |id| match is_gitlab {
        true => json!({"id": id}),
        false => json!({"id": id, "type": if id == BOT { "Bot" } else { "User" }}),
    };
    let author = if is_gitlab { "author" } else { "user" };
    let show = |id: usize, it: &(u64, String)| json!({"id": id, "body": it.1, author: user(it.0)});
    let (own_user, all, update) = match is_gitlab {
        true => {
            let notes = "/api/v4/projects/42/merge_requests/7/notes";
            ("GET /api/v4/user", notes, format!("PUT {notes}/"))
        }
        false => (
            "GET /user",
            "/repos/team/cache/issues/7/comments",
            "PATCH /repos/team/cache/issues/comments/".to_owned(),
        ),
    };
    let is_write = !route.starts_with("GET");
    if (route == own_user && me == BOT) || (is_write && token == Some(FORK_TOKEN)) {
        return refuse(403, "Resource not accessible by integration");
    } else if route == own_user {
        return (200, user(me));
    } else if route == format!("GET {all}") {
        let number = |name: &str, default: usize| {
            let value = query.split('&').find_map(|it| it.strip_prefix(name));
            value.map_or(default, |it| it.parse().unwrap())
        };
        let size = number("per_page=", 30).min(100);
        let page = comments
            .iter()
            .enumerate()
            .skip((number("page=", 1) - 1) * size);
        return (200, page.take(size).map(|(id, it)| show(id, it)).collect());
    }
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let Some(text) = body["body"]
        .as_str()
        .filter(|it| it.chars().count() <= 65_536)
    else {
        return refuse(422, "Validation Failed");
    };
    let edited = route
        .strip_prefix(&update)
        .and_then(|it| it.parse::<usize>().ok());
    match edited.filter(|it| *it < comments.len()) {
        Some(id) => {
            comments[id].1 = text.to_owned();
            (200, show(id, &comments[id]))
        }
        None if route == format!("POST {all}") => {
            comments.push((me, text.to_owned()));
            (201, show(comments.len() - 1, &comments[comments.len() - 1]))
        }
        None => refuse(404, "Not Found"),
    }
}
