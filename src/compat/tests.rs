use serde_json::json;

use super::{load, parse};
use crate::config::Config;
use crate::model::{ConfigText, Diagnostic, limits};

const HEAD: &str = "EVENTSET\nFIXC0 INSTR_RETIRED_ANY\nMETRICS\n";

fn repeat(times: usize, line: impl Fn(usize) -> String) -> String {
    (0..times).map(|index| line(index) + "\n").collect()
}

/// The outcome for so many sets that name one group, and how often its file was asked for.
fn with_group(sets: usize, group: &str) -> (Result<Config, Vec<String>>, usize) {
    let text = repeat(sets, |index| format!("[[eventset]]\nname = 's{index}'\nlikwid_group = 'g'"));
    let (mut source, mut reads) = (ConfigText::new("c.toml", &text), 0);
    let outcome = load(&mut source, &mut |_, _| {
        reads += 1;
        Ok(ConfigText::new("g.txt", group))
    });
    let summaries = |all: Vec<Diagnostic>| all.iter().map(|one| one.summary(&source)).collect();
    (outcome.map_err(summaries), reads)
}

#[test]
fn no_group_is_read_after_the_one_that_passes_a_limit() {
    let metrics = repeat(7000, |index| format!("m{index} FIXC0"));
    let events = repeat(4000, |index| format!("PMC{index} A"));
    for (group, reads, message) in [
        (format!("{HEAD}{metrics}"), 3, "c.toml:9: a config may have at most 20000 metrics"),
        (format!("EVENTSET\n{events}"), 6, "c.toml:18: a config may have at most 20000 events"),
        (format!("{HEAD}LONG\n{}", " ".repeat(3 << 20)), 6, "16777216 bytes of LIKWID groups"),
        (format!("{HEAD}m {}", "1".repeat(60_000)), 70, "4194304 bytes of formulas"),
    ] {
        let (outcome, actual_reads) = with_group(300, &group);
        let mistakes = outcome.unwrap_err();
        assert!(mistakes.len() == 1 && mistakes[0].contains(message), "{mistakes:?}");
        assert_eq!(actual_reads, reads, "{message}");
    }
    let (outcome, _) = with_group(2, &format!("{HEAD}{metrics}"));
    assert_eq!(outcome.unwrap().declared.all_metrics().count(), 14_000);
}

#[test]
fn any_number_of_formulas_may_name_the_metrics_of_a_missing_group() {
    let metrics =
        repeat(500, |index| format!("[[metric]]\nname = 'm{index}'\nformula = 'mem_{index}'"));
    let text = format!("[[eventset]]\nlikwid_group = 'MEM'\n{metrics}");
    assert!(parse(&ConfigText::new("c.toml", &text)).is_ok());
    let mistakes =
        parse(&ConfigText::new("c.toml", &text.replace("mem_499", "l2_499"))).unwrap_err();
    assert!(mistakes.len() == 1 && mistakes[0].message.contains("`l2_499`"), "{mistakes:?}");
}

#[test]
fn the_other_formats_have_the_limits_of_toml() {
    let collector =
        |events, metrics| json!({"eventsets": [{"events": events, "metrics": metrics}]});
    let one = json!({"PMC0": "A"});
    let wide: serde_json::Map<_, _> = (0..4097).map(|n| (format!("PMC{n}"), json!("A"))).collect();
    let long = "a".repeat(limits::NAME_BYTES + 1);
    for (text, message) in [
        (json!({"eventsets": vec![0; 1001]}).to_string(), "1000 event sets"),
        (collector(json!(wide), json!([])).to_string(), "4096 events in a set"),
        (collector(one.clone(), json!(vec![0; 20_001])).to_string(), "20000 metrics"),
        (collector(one, json!([{"name": long, "calc": "1"}])).to_string(), "256 bytes in a name"),
        (collector(json!({"PMC0": "A".repeat(5000)}), json!([])).to_string(), "bytes in an event"),
        (json!({"eventsets": [], "event_catalogs": vec!["a"; 4097]}).to_string(), "in a list"),
        (format!("EVENTSET\n{}", "x\n".repeat(9000)), "4096 events in a set"),
        (format!("{HEAD}{}", "x\n".repeat(30_000)), "20000 metrics"),
        (format!("{HEAD}{long} FIXC0"), "256 bytes in a name"),
    ] {
        let mistakes = parse(&ConfigText::new("file", &text)).unwrap_err();
        assert!(mistakes.len() == 1 && mistakes[0].message.contains(message), "{mistakes:?}");
    }
}

#[test]
fn a_file_that_is_no_group_gets_one_message() {
    for (text, why) in [
        (r#"{"core": {}}"#, "it looks like cAdvisor's"),
        (r#"{"likwid": {}}"#, "it looks like JSON"),
        ("presets = []\ninterval = '1s'", "it has no line `EVENTSET`"),
    ] {
        let mistakes = with_group(1, text).0.unwrap_err();
        let expected = format!("c.toml:3: g.txt is not a LIKWID group: {why}");
        assert!(mistakes.len() == 1 && mistakes[0].starts_with(&expected), "{mistakes:?}");
    }
}

#[test]
fn a_fence_that_was_copied_from_markdown_is_named() {
    for text in ["```toml\npresets = []\n```", "```json\n{\"eventsets\": []}\n```"] {
        let mistakes = parse(&ConfigText::new("file", text)).unwrap_err();
        assert!(mistakes[0].help.as_ref().unwrap().contains("Markdown"), "{mistakes:?}");
    }
}

#[test]
fn a_title_gives_one_name_in_either_unicode_form() {
    for (title, name) in [
        ("Se\u{eb} V\u{e9}b\u{e4}", "se_v_b"),
        ("See\u{308} Ve\u{301}ba\u{308}", "se_v_b"),
        ("Vi\u{1ec7}t", "vi_t"),
        ("Vie\u{323}\u{302}t", "vi_t"),
    ] {
        let metric = json!({"name": title, "calc": "1", "type": "node", "publish": true});
        let collector = json!({"eventsets": [{"events": {"PMC0": "A"}, "metrics": [metric]}]});
        let files = [(collector.to_string(), ""), (format!("{HEAD}{title} FIXC0"), "g_")];
        for (text, prefix) in files {
            let config = parse(&ConfigText::new("g.txt", &text)).unwrap();
            assert_eq!(config.declared.eventsets[0].metrics[0].name.value, [prefix, name].concat());
        }
    }
}

#[test]
fn a_ratio_in_hundredths_is_shown_as_such() {
    let group = format!("{HEAD}Vector ratio 100*FIXC0/FIXC0\nMiss ratio FIXC0/FIXC0");
    let config = with_group(1, &group).0.unwrap();
    let shown = config.declared.all_metrics().map(|metric| metric.unit.as_deref());
    assert_eq!(shown.collect::<Vec<_>>(), [Some("%"), None]);
}
