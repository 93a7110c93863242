//! The status page as Chromium lays it out.

use std::process::Command;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use serde_json::{Value, json};

use super::nodes::{LARGE, Small, router, serve};
use crate::support::needs;

/// Runs Chromium without a window. It can look up no name, and so stays on loopback.
pub fn chromium(arguments: &[&str]) -> Option<String> {
    let (program, profile) = (needs::program("chromium")?, tempfile::tempdir().unwrap());
    let mut command = Command::new("timeout");
    command.arg("120").arg(program).arg(format!("--user-data-dir={}", profile.path().display()));
    // Its sandbox does not run as root.
    command.args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]);
    command.args(["--disable-background-networking", "--disable-component-update"]);
    command.args(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]);
    let output = command.args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(String::from_utf8(output.stdout).unwrap())
}

/// The page has no script, so one around it takes the measurements.
const PROBE: &str = r#"<!doctype html><meta charset="utf-8">
<iframe width="1280" height="900" src="/?refresh=off"></iframe>
<iframe width="390" height="900" src="/?refresh=off&sort=ipc&workloads=all"></iframe>
<iframe width="1280" height="900" src="/vm/?refresh=off"></iframe>
<script>
onload = () => {
  const seen = [...document.querySelectorAll("iframe")].map(({ contentDocument: page }) => {
    const all = selector => [...page.querySelectorAll(selector)];
    const rows = all(".workloads tr").slice(1), root = page.documentElement;
    const colours = {};
    for (const cell of all(".cells [title]").filter(cell => cell.offsetWidth > 0)) {
      const colour = getComputedStyle(cell).backgroundColor;
      colours[colour] = (colours[colour] ?? 0) + 1;
    }
    return {
      title: page.title,
      overflows: root.scrollWidth > root.clientWidth,
      colours,
      rows: rows.length,
      first: rows[0].cells[1].textContent,
      last: rows.at(-1).cells[1].textContent,
      sorts_by_name: all(".workloads th a")[0].search,
      notice_is_first: all(".notice")[0]?.offsetTop < all("dl")[0].offsetTop,
      fetched: page.defaultView.performance.getEntriesByType("resource").length + page.scripts.length,
    };
  });
  document.body.textContent = `RESULT${encodeURIComponent(JSON.stringify(seen))}RESULT`;
};
</script>"#;

#[test]
fn the_page_fits_a_desk_and_a_phone_and_a_hot_cpu_stands_out() {
    let mut small = Small::new();
    small.finish_round();
    let probe = Router::new().route("/probe", get(Html(PROBE))).nest("/vm/", router(&small.store));
    let url = serve(router(&LARGE).merge(probe));
    let Some(dom) = chromium(&["--dump-dom", &format!("{url}/probe")]) else { return };
    let result = percent_encoding::percent_decode_str(dom.split("RESULT").nth(1).unwrap());
    let [desk, phone, vm]: [Value; 3] =
        serde_json::from_str(&result.decode_utf8().unwrap()).expect(&dom);

    for page in [&desk, &phone, &vm] {
        let found = json!([page["title"], page["overflows"], page["fetched"]]);
        assert_eq!(found, json!(["node1 – hwperf-exporter", false, 0]));
    }
    let colours = desk["colours"].as_object().unwrap();
    assert_eq!(colours.values().map(|count| count.as_u64().unwrap()).sum::<u64>(), 512);
    // Only the hwthreads of the eight trainers have the two darkest shades.
    let count = |colour: &str| colours.get(colour).map_or(0, |count| count.as_u64().unwrap());
    assert_eq!(count("rgb(159, 37, 48)") + count("rgb(101, 18, 50)"), 16, "{colours:?}");

    assert_eq!(json!([desk["rows"], desk["first"]]), json!([20, "batch/etl-40"]));
    assert_eq!(json!([phone["rows"], phone["last"]]), json!([250, "batch/etl-40"]));
    assert_eq!(phone["sorts_by_name"], "?sort=name&workloads=all&refresh=off");
    assert_eq!(json!([desk["notice_is_first"], vm["notice_is_first"]]), json!([false, true]));
    assert_eq!(vm["last"], r"99 account=物理\u001b[2J\u001b]0;title\u0007<b>");
}
