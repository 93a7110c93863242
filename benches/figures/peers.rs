//! The exporter, node_exporter and `perf stat`, each set to count the same tracepoints.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use hwperf_exporter::testing::internals::host::Topology;
use hwperf_exporter::testing::tree::Tree;

use crate::support::binary::{self, Server, exporter};

/// Where Debian has it.
pub const NODE_EXPORTER: &str = "/usr/bin/prometheus-node-exporter";
pub const TRACEPOINTS: usize = 500;
/// Where node_exporter looks.
pub const TRACEFS: &str = "/sys/kernel/debug/tracing";
const MOUNTED: &str = "--tracefs-is-mounted";

/// Starts this program over in a mount namespace of its own, so that the machine is left as it is.
pub fn mount_tracefs() {
    if env::args().all(|argument| argument != MOUNTED) {
        let script = format!(
            "mount -t tmpfs tmpfs /sys/kernel/debug && mkdir {TRACEFS} && mount -t tracefs tracefs {TRACEFS} \
             && exec \"$0\" \"$@\" {MOUNTED}"
        );
        let mut unshare = Command::new("unshare");
        unshare.args(["--mount", "sh", "-c", &script]).arg(env::current_exe().unwrap());
        panic!("cannot run unshare: {}", unshare.args(env::args().skip(1)).exec());
    }
}

/// Those of system calls, since others take 50 ms each to close.
fn tracepoints() -> Vec<String> {
    let entries = fs::read_dir(format!("{TRACEFS}/events/syscalls")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> = names.filter(|name| name.starts_with("sys_")).collect();
    names.sort();
    names[..TRACEPOINTS].to_vec()
}

/// The config is written to `folder`.
pub fn ours(folder: &Tree, interval: Duration) -> Server {
    let mut config = format!(
        "interval = '{}ms'\npresets = []\nscopes = ['hwthread']\n[[eventset]]\nname = 'calls'\n",
        interval.as_millis()
    );
    let names = tracepoints();
    config.extend(names.iter().map(|name| format!("events.{name} = 'syscalls:{name}'\n")));
    config.extend(names.iter().map(|name| {
        format!("[[eventset.metric]]\nname = '{name}'\nformula = '{name}'\nkind = 'counter'\n")
    }));
    serve(folder, &config)
}

pub fn serve(folder: &Tree, config: &str) -> Server {
    Server::ready(exporter(["--config.file"]).arg(folder.write("config.toml", config)))
}

pub fn node_exporter() -> Server {
    let mut command = Command::new(NODE_EXPORTER);
    command.args(["--collector.disable-defaults", "--collector.perf"]);
    // Else it counts on as many CPUs as it may run on.
    let last = Topology::read_online("/sys".as_ref()).unwrap().iter().last().unwrap();
    command.arg(format!("--collector.perf.cpus=0-{last}"));
    let flag = |name| format!("--collector.perf.tracepoint=syscalls:{name}");
    Server::spawn(command.args(tracepoints().iter().map(flag)))
}

/// It prints a line for each event and CPU to its piped standard output.
pub fn perf_stat(interval: Duration, intervals: u32) -> Child {
    let events: Vec<String> = tracepoints().iter().map(|name| format!("syscalls:{name}")).collect();
    let mut command = Command::new("perf");
    command.args(["stat", "-a", "-A", "-x,", "-e", &events.join(","), "--log-fd", "1"]);
    command.args([
        "-I",
        &interval.as_millis().to_string(),
        "--interval-count",
        &intervals.to_string(),
    ]);
    command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("perf is installed")
}

/// As Prometheus does it: with gzip, on a connection that stays open.
pub fn scraper(server: &Server) -> impl Fn() + use<> {
    let (client, url) = (binary::client(), server.url("/metrics"));
    move || {
        let reply = binary::get(&client, &url, &[("Accept-Encoding", "gzip")]).unwrap();
        assert_eq!((reply.status, reply.header("content-encoding")), (200, Some("gzip")));
    }
}
