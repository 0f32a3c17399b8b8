//! Enough of an HTTP server for a stand-in on loopback: one request for each connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::Value;

pub struct Request {
    /// Its first line, and then its headers.
    pub head: Vec<String>,
    pub body: Value,
}

/// The status, the headers with a line ending after each, and the body.
pub type Response<Body = String> = (u16, String, Body);

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head
            .iter()
            .filter_map(|line| line.split_once(": "))
            .find(|it| it.0.eq_ignore_ascii_case(name))
            .map(|it| it.1)
    }
}

/// Gives its URL. Where `answer` gives nothing, the client is left waiting.
pub fn serve<Body: AsRef<[u8]>>(answer: impl Fn(Request) -> Option<Response<Body>> + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || exchange(&stream, &*answer));
        }
    });
    url
}

fn exchange<Body: AsRef<[u8]>>(
    mut stream: &TcpStream,
    answer: &dyn Fn(Request) -> Option<Response<Body>>,
) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let request = Some(Request { head, body: Value::Null }).filter(|it| !it.head.is_empty())?;
    let mut body = vec![0; request.header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let Some((status, headers, body)) =
        answer(Request { body: serde_json::from_slice(&body).unwrap_or_default(), ..request })
    else {
        return reader.read(&mut [0]).ok().map(drop);
    };
    let head =
        format!("HTTP/1.1 {status} -\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n", body.as_ref().len());
    stream.write_all(&[head.as_bytes(), body.as_ref()].concat()).ok()
}
