//! Names the files that people pass for a config by mistake, by the keys at their top.

use std::collections::HashSet;

use super::json;
use crate::config::ConfigReader;
use crate::model::{Diagnostic, Located, Span};

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    Yaml,
    /// Or INI. The keys are the first words of the section headers.
    Toml,
    /// The keys are what lines start with.
    Text,
}

struct Signature {
    syntaxes: &'static [Syntax],
    /// Any one of them will do.
    keys: &'static [&'static str],
    what: &'static str,
    help: &'static str,
}

const AS_A_CATALOG: &str = "list it in a TOML config, as in `event_catalogs = [\"FILE\"]`, \
    and name its events under `[eventset.events]`";
const AS_VENDOR_METRICS: &str = "list it in a TOML config, as in `event_catalogs = [\"FILE\"]`, \
    beside its file of events, and name its metrics in an event set's `vendor_metrics`";

const WEB_KEYS: [&str; 4] =
    ["tls_server_config", "http_server_config", "basic_auth_users", "rate_limit"];

/// The first that fits stands.
const SIGNATURES: [Signature; 16] = [
    Signature {
        syntaxes: &[Syntax::Json],
        keys: &["core", "uncore"],
        what: "cAdvisor's perf events config",
        help: "it is not imported; in a TOML config, list its events under `[eventset.events]`, as in \
            `misses = \"branch-misses\"`, and give each an `[[eventset.metric]]` with `kind = \"counter\"`",
    },
    Signature {
        syntaxes: &[Syntax::Json],
        keys: &["collectors", "collectors-file"],
        what: "cc-metric-collector's main config",
        help: "pass the `collectors.json` that it names",
    },
    Signature {
        syntaxes: &[Syntax::Json],
        keys: &["Events"],
        what: "an event file of Intel's perfmon repository",
        help: AS_A_CATALOG,
    },
    Signature {
        syntaxes: &[Syntax::Json],
        keys: &["EventName"],
        what: "a list of events, as `perf list -j` prints it",
        help: AS_A_CATALOG,
    },
    Signature {
        syntaxes: &[Syntax::Json],
        keys: &["Metrics", "MetricName"],
        what: "a metric file of Intel's perfmon repository or of perf",
        help: AS_VENDOR_METRICS,
    },
    Signature {
        syntaxes: &[Syntax::Json],
        keys: &["panels"],
        what: "a Grafana dashboard",
        help: "import it in Grafana; the exporter needs no config for it",
    },
    Signature {
        syntaxes: &[Syntax::Yaml, Syntax::Json],
        keys: &WEB_KEYS,
        what: "a web config",
        help: "pass it with --web.config.file",
    },
    Signature {
        syntaxes: &[Syntax::Yaml],
        keys: &["scrape_configs", "remote_write", "rule_files", "alerting", "groups"],
        what: "a config or rule file of Prometheus",
        help: "give it to Prometheus; the exporter's own config is TOML, and it runs without one",
    },
    Signature {
        syntaxes: &[Syntax::Yaml, Syntax::Json],
        keys: &["clusters", "current-context"],
        what: "a kubeconfig",
        help: "name it in a TOML config, as `kubeconfig = \"FILE\"` under `[workloads]`",
    },
    Signature {
        syntaxes: &[Syntax::Yaml, Syntax::Json],
        keys: &["apiVersion"],
        what: "a Kubernetes manifest",
        help: "give it to kubectl; if it is a ConfigMap, pass only the TOML under its `data`",
    },
    Signature {
        syntaxes: &[Syntax::Yaml],
        keys: &["config", "image", "extraArgs", "prometheus", "resources", "tolerations"],
        what: "a file of values for a Helm chart",
        help: "pass it to `helm --values`; the exporter's config is only the TOML under its `config`",
    },
    Signature {
        syntaxes: &[Syntax::Toml],
        keys: &["agent", "inputs", "outputs", "global_tags"],
        what: "a Telegraf config",
        help: "it is not imported; in a config of the exporter's own, list its events under \
            `[eventset.events]`, and let Telegraf's `inputs.prometheus` scrape /metrics",
    },
    Signature {
        syntaxes: &[Syntax::Toml],
        keys: &["Unit", "Service"],
        what: "a systemd unit",
        help: "install it under /etc/systemd/system, and pass the TOML file that it names",
    },
    Signature {
        syntaxes: &[Syntax::Text],
        keys: &["Family-model"],
        what: "the `mapfile.csv` of Intel's perfmon repository",
        help: AS_A_CATALOG,
    },
    Signature {
        syntaxes: &[Syntax::Text],
        keys: &["Event tags (tag"],
        what: "a list of events, as `likwid-perfctr -e` prints it",
        help: AS_A_CATALOG,
    },
    Signature {
        syntaxes: &[Syntax::Text],
        keys: &["-----BEGIN "],
        what: "a certificate or a key",
        help: "name it in a web config, and pass that with --web.config.file",
    },
];

const OTHER_YAML: Signature = Signature {
    syntaxes: &[Syntax::Yaml],
    keys: &[],
    what: "YAML",
    help: "write `key = value` and `[section]`, with text in quotes, as in `interval = \"5s\"`",
};

/// With one of these, it is a config with mistakes, whatever else it has.
const OWN_SECTIONS: [&str; 7] =
    ["eventset", "metric", "lock", "workloads", "rdma", "shm", "resctrl"];
const OWN_JSON_KEYS: [&str; 2] = ["likwid", "eventsets"];

pub(super) struct ForeignFile {
    signature: &'static Signature,
    /// Of the key that gave it away.
    span: Span,
}

impl ForeignFile {
    pub fn what(&self) -> &'static str {
        self.signature.what
    }

    pub fn as_a_config(&self) -> Diagnostic {
        let message =
            format!("this looks like {}, and not like a config of this exporter", self.what());
        Diagnostic::error(&self.span, message, self.signature.help)
    }
}

pub(super) fn recognise(text: &str) -> Option<ForeignFile> {
    let (syntax, keys) = match json_keys(text) {
        Some(keys) => (Syntax::Json, keys),
        None => line_keys(text),
    };
    let own: &[&str] = match syntax {
        Syntax::Json => &OWN_JSON_KEYS,
        Syntax::Toml => &OWN_SECTIONS,
        Syntax::Yaml | Syntax::Text => &[],
    };
    if keys.iter().any(|key| own.iter().any(|own| own.eq_ignore_ascii_case(&key.value))) {
        return None;
    }
    for signature in SIGNATURES.iter().filter(|signature| signature.syntaxes.contains(&syntax)) {
        if let Some(key) = keys.iter().find(|key| signature.keys.contains(&key.value.as_str())) {
            return Some(ForeignFile { signature, span: key.span.clone() });
        }
    }
    let first = keys.first().filter(|_| syntax == Syntax::Yaml)?;
    Some(ForeignFile { signature: &OTHER_YAML, span: first.span.clone() })
}

/// What a file is that was refused as a web config, unless it is just one with mistakes.
pub fn instead_of_a_web_config(text: &str) -> Option<&'static str> {
    if WEB_KEYS.iter().any(|key| text.contains(key)) {
        return None;
    }
    if let Some(foreign) = recognise(text) {
        return (foreign.what() != OTHER_YAML.what).then_some(foreign.what());
    }
    let is_own = match json_keys(text) {
        Some(keys) => keys.iter().any(|key| OWN_JSON_KEYS.contains(&key.value.as_str())),
        None => line_keys(text).0 == Syntax::Toml,
    };
    is_own.then_some("a config for --config.file")
}

/// Those of the object, or of the first object in the list.
fn json_keys(text: &str) -> Option<Vec<Located<String>>> {
    let reader = ConfigReader::new(text);
    let root = json::parse(&reader)?;
    let object = if root.is_list() { root.items().first()?.object()? } else { root.object()? };
    Some(object.entries.into_iter().map(|(key, _)| key).collect())
}

/// The syntax that the lines have, and each of its keys once.
fn line_keys(text: &str) -> (Syntax, Vec<Located<String>>) {
    const MOST: usize = 1000;
    let (mut toml, mut yaml, mut plain) = (Vec::new(), Vec::new(), Vec::new());
    let (mut seen, mut has_assignment, mut start) = (HashSet::new(), false, 0);
    for line in text.split_inclusive('\n') {
        let (word, rest) = split_word(line);
        let header = line.strip_prefix('[').map(|rest| split_word(rest.trim_start_matches('[')).0);
        let mut openings = SIGNATURES.iter().filter(|known| known.syntaxes == [Syntax::Text]);
        let found = if let Some(header) = header {
            Some((&mut toml, header))
        } else if !word.is_empty() && (rest.trim_end() == ":" || rest.starts_with(": ")) {
            Some((&mut yaml, word))
        } else if let Some(known) = openings.find(|known| line.starts_with(known.keys[0])) {
            Some((&mut plain, known.keys[0]))
        } else {
            has_assignment |= !word.is_empty() && rest.trim_start().starts_with('=');
            None
        };
        if let Some((keys, key)) = found
            && keys.len() < MOST
            && seen.insert((header.is_some(), key))
        {
            let at = start + line.find(key).unwrap_or(0);
            keys.push(Located { value: key.to_owned(), span: at..at + key.len() });
        }
        start += line.len();
    }
    if !plain.is_empty() && toml.is_empty() {
        (Syntax::Text, plain)
    } else if has_assignment || !toml.is_empty() {
        (Syntax::Toml, toml)
    } else {
        (Syntax::Yaml, yaml)
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use crate::compat;
    use crate::model::{ConfigText, Diagnostic};

    fn mistakes(text: &str) -> Vec<Diagnostic> {
        compat::parse(&ConfigText::new("file", text)).unwrap_err()
    }

    #[test]
    fn another_tools_file_gets_one_message_with_what_to_do() {
        for (text, what, help) in [
            (r#"{"core": {"events": [["cycles"]]}}"#, "cAdvisor", "`[eventset.events]`"),
            (r#"{"main": {}, "collectors-file": "c.json"}"#, "main config", "collectors.json"),
            (r#"{"Header": {}, "Events": [{"EventName": "A"}]}"#, "perfmon", "event_catalogs"),
            (r#"{"Header": {}, "Metrics": []}"#, "metric file", "vendor_metrics"),
            (
                "[\n{\n\t\"Unit\": \"cpu\",\n\t\"EventName\": \"a\"\n}\n]",
                "perf list",
                "event_catalogs",
            ),
            (r#"{"title": "Node", "panels": []}"#, "Grafana", "import it"),
            (
                "# TLS\n---\ntls_server_config:\n  cert_file: a.pem",
                "web config",
                "--web.config.file",
            ),
            ("basic_auth_users:\n  me: $2y$10$x", "web config", "--web.config.file"),
            ("global:\n  scrape_interval: 5s\nscrape_configs: []", "Prometheus", "to Prometheus"),
            ("apiVersion: v1\nkind: Config\nclusters: []", "kubeconfig", "[workloads]"),
            ("apiVersion: v1\ndata:\n  c.toml: |\n    [lock]", "Kubernetes manifest", "`data`"),
            ("rdma:\n  enabled: true\nconfig: |\n  presets = []\n  [lock]", "Helm", "--values"),
            (
                "[agent]\n  interval = \"10s\"\n[[inputs.intel_pmu]]",
                "Telegraf",
                "inputs.prometheus",
            ),
            ("[Unit]\nDescription=Exporter", "systemd", "/etc/systemd"),
            ("Family-model,Version,Filename\nGenuineIntel-6-2E,V4,/a", "mapfile", "event_catalogs"),
            (
                "This architecture has 1 events.\nEvent tags (tag, id):",
                "likwid-perfctr",
                "catalogs",
            ),
            ("-----BEGIN PRIVATE KEY-----\nMIGH=", "a key", "--web.config.file"),
            ("interval: 5s\npresets:\n  - ipc", "YAML", "`key = value`"),
        ] {
            let [mistake] = &mistakes(text)[..] else { panic!("{text}: {:?}", mistakes(text)) };
            assert!(mistake.message.contains(what), "{text}: {}", mistake.message);
            assert!(mistake.help.as_ref().unwrap().contains(help), "{text}: {mistake:?}");
        }
    }

    #[test]
    fn a_config_with_mistakes_keeps_its_own_messages() {
        for (text, message) in [
            ("interval: \"5s\"\npresets = []", "key with no value"),
            ("[[inputs.cpu]]\n[[Metric]]\nname = 'm'\nformula = '1'", "unknown key `inputs`"),
            (r#"{"core": {}, "LIKWID": {}}"#, "this collector has no `eventsets`"),
            (r#"{"cpustat": {}}"#, "this file has no `likwid`"),
            ("SHORT x\nLONG\nFormulas:\nIPC is a ratio", "this group has no events"),
        ] {
            let all = mistakes(text);
            assert!(all.iter().any(|mistake| mistake.message.contains(message)), "{text}: {all:?}");
        }
    }
}
