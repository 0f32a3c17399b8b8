//! An address on loopback that an agent fetches, and that holds it up until the runner answers.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

pub(super) struct Stile {
    listener: TcpListener,
    waiting: Option<TcpStream>,
    pub url: String,
}

impl Stile {
    pub fn new() -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        Ok(Self { url: format!("http://{}/", listener.local_addr()?), listener, waiting: None })
    }

    /// Whether a request has come since this was last asked.
    pub fn is_reached(&mut self) -> bool {
        self.listener.accept().map(|(stream, _)| self.waiting = Some(stream)).is_ok()
    }

    pub fn open(&mut self) {
        if let Some(mut stream) = self.waiting.take() {
            // Closing with the request unread would reset the connection, which makes it try again.
            let _ =
                stream.set_read_timeout(Some(Duration::from_millis(100))).and_then(|()| stream.read(&mut [0; 8 << 10]));
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
        }
    }
}
