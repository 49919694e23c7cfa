//! One try of a `tcpSocket` or an `httpGet` probe.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const MAX_READ_BYTES: u64 = 10 * 1024;

/// A port that must accept a connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TcpSocket {
    /// A name or an address, as the pod sees it.
    pub host: String,
    /// The port.
    pub port: u16,
}

/// A request whose status must be from 200 to 399.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HttpGet {
    /// The server.
    pub socket: TcpSocket,
    /// The path.
    pub path: String,
    /// The name and value of each header.
    pub headers: Vec<(String, String)>,
}

impl TcpSocket {
    /// Tries it from this machine.
    pub fn passes(&self, timeout: Duration) -> bool {
        self.connect(timeout).is_some()
    }

    fn connect(&self, timeout: Duration) -> Option<TcpStream> {
        let mut addresses = (&*self.host, self.port).to_socket_addrs().ok()?;
        addresses.find_map(|address| TcpStream::connect_timeout(&address, timeout).ok())
    }
}

impl HttpGet {
    /// Tries it from this machine.
    pub fn passes(&self, timeout: Duration) -> bool {
        self.get(timeout).unwrap_or(false)
    }

    fn get(&self, timeout: Duration) -> io::Result<bool> {
        let mut to = (self.socket.connect(timeout)).ok_or(io::ErrorKind::NotConnected)?;
        let path = self.path.trim_start_matches('/');
        let mut request = format!("GET /{path} HTTP/1.1\r\nConnection: close\r\n");
        if !(self.headers.iter()).any(|(name, _)| name.eq_ignore_ascii_case("host")) {
            request += &format!("Host: {}:{}\r\n", self.socket.host, self.socket.port);
        }
        for (name, value) in &self.headers {
            request += &format!("{name}: {value}\r\n");
        }
        to.set_read_timeout(Some(timeout))?;
        to.set_write_timeout(Some(timeout))?;
        to.write_all((request + "\r\n").as_bytes())?;
        let mut status = [0; "HTTP/1.1 200".len()];
        to.read_exact(&mut status)?;
        // Closing the connection in mid-response would put errors in the server's output.
        io::copy(&mut to.take(MAX_READ_BYTES), &mut io::sink()).ok();
        Ok(status.starts_with(b"HTTP/") && matches!(status[9], b'2' | b'3'))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn an_http_probe_passes_only_with_a_good_status() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let get = HttpGet {
            socket: TcpSocket {
                host: "127.0.0.1".into(),
                port: server.local_addr().unwrap().port(),
            },
            path: "/ready".into(),
            headers: vec![("A".into(), "b".into())],
        };
        for answer in ["", "HTTP/1.1 503 No\r\n\r\n", "HTTP/1.0 204 Yes\r\n\r\n"] {
            let get = get.clone();
            let probe = std::thread::spawn(move || get.passes(Duration::from_secs(60)));
            let (mut client, _) = server.accept().unwrap();
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            assert_eq!([&request[0], &request[3]], ["GET /ready HTTP/1.1", "A: b"]);
            client.write_all(answer.as_bytes()).unwrap();
            drop(client);
            let passed = probe.join().unwrap();
            assert_eq!(passed, answer.contains("Yes"));
        }
    }
}
