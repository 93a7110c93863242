//! An API server on loopback that knows the names of some pods, and never has news of them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::{Value, json};

/// Returns its kubeconfig.
pub fn start(uids: &[String]) -> String {
    let pods: Vec<Value> = uids.iter().enumerate().map(|(number, uid)| pod(number, uid)).collect();
    let list = json!({"metadata": {"resourceVersion": "1"}, "items": pods}).to_string();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        let mut watches = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            if head.contains("watch=") {
                write!(stream, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n").unwrap();
                watches.push(stream);
            } else {
                let length = list.len();
                write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n{list}")
                    .unwrap();
            }
        }
    });
    format!(
        "current-context: c\ncontexts: [{{name: c, context: {{cluster: k}}}}]\n\
         clusters: [{{name: k, cluster: {{server: 'http://{address}'}}}}]"
    )
}

fn pod(number: usize, uid: &str) -> Value {
    let name = format!("checkout-7d9f8c6b5-{number:05}");
    json!({"metadata": {"uid": uid, "namespace": "shop", "name": name}})
}
