//! An HTTP client, for the demonstration and the tests.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use axum::body::{Body, to_bytes};
use hyper::client::conn::http1;
use hyper::header::HOST;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;

pub(crate) type Reply = Response<String>;

/// Each call has a connection of its own, which closes if the future is dropped.
pub(crate) async fn get(service: SocketAddr, path: &str) -> Result<Reply> {
    let stream = TokioIo::new(TcpStream::connect(service).await?);
    let (mut sender, connection) = http1::handshake(stream).await?;
    tokio::spawn(connection);
    let request = Request::get(path).header(HOST, service.to_string()).body(Body::empty())?;
    let (head, body) = sender.send_request(request).await?.into_parts();
    let body = to_bytes(Body::new(body), usize::MAX).await?;
    Ok(Response::from_parts(head, String::from_utf8(body.into())?))
}

/// Any reply but a success is an error.
pub(crate) async fn ask<T: DeserializeOwned>(service: SocketAddr, path: String) -> Result<T> {
    let reply = get(service, &path).await?;
    ensure!(reply.status().is_success(), "asked {path}, got {}: {}", reply.status(), reply.body());
    Ok(serde_json::from_str(reply.body())?)
}
