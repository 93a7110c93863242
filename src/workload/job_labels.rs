//! The file of `KEY=value` lines that a prolog writes for a job. None of it is trusted.

use std::io;
use std::path::Path;

use crate::host::{ReadError, files, text_file};
use crate::model::{CpuList, Labels, label_name, limits};

const FILE_BYTES: u64 = 16 << 10;
const LABELS: usize = 32;
const GPUS: usize = 256;
/// Those of our own series, of Prometheus and of the line protocol.
const TAKEN: [&str; 10] = [
    "slurm_job_id",
    "method",
    "whole_sockets",
    "gpu",
    "l3",
    "job",
    "instance",
    "le",
    "quantile",
    "hostname",
];

#[derive(Debug, Default, PartialEq)]
pub struct LabelsFile {
    pub uid: Option<u32>,
    pub gpus: Vec<u32>,
    pub labels: Labels,
    /// The first thing that is wrong with it.
    pub problem: Option<String>,
    /// The process was short of something, which says nothing about the file.
    pub is_to_be_retried: bool,
}

impl LabelsFile {
    /// A file that is missing changes nothing.
    pub fn read(&mut self, path: &Path) {
        self.is_to_be_retried = false;
        match files::read_untrusted(path, FILE_BYTES) {
            Ok(bytes) => {
                *self = LabelsFile::parse(&bytes);
                if let Some(problem) = &mut self.problem {
                    *problem = format!("leaving out a job's label: {}:{problem}", path.display());
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                let error = ReadError::not_read(path, &error);
                self.is_to_be_retried = error.is_a_shortage();
                self.problem = Some(format!("leaving out a job's labels: {error}"));
            }
        }
    }

    /// A bad line costs only itself.
    pub fn parse(bytes: &[u8]) -> LabelsFile {
        let (text, mut file, mut keys) =
            (text_file::decode_lossy(bytes), LabelsFile::default(), Vec::new());
        for (index, line) in text.lines().map(str::trim).enumerate() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let outcome = match line.split_once('=').map(|(key, value)| (key.trim(), value.trim()))
            {
                None => Err("the line is not `KEY=value`".to_owned()),
                Some((_, "")) => Ok(()),
                Some((key, _)) if keys.contains(&key) => Err("its key is given twice".to_owned()),
                Some((key, value)) => file.add(key, value).map(|()| keys.push(key)),
            };
            if let Err(cause) = outcome {
                file.problem.get_or_insert(format!("{}: {cause}", index + 1));
            }
        }
        file
    }

    fn add(&mut self, key: &str, value: &str) -> Result<(), String> {
        if key.len().max(value.len()) > limits::NAME_BYTES {
            return Err(format!("a key or a value may have {} bytes", limits::NAME_BYTES));
        }
        match key {
            "uid" => self.uid = Some(value.parse().map_err(|_| "`uid` is not a number")?),
            "gpus" => {
                let list = value.parse().ok().filter(|list: &CpuList| list.len() <= GPUS);
                let list = list.ok_or("`gpus` is not a list of indices, such as `0,2-3`")?;
                self.gpus = list.iter().map(|index| index.0).collect();
            }
            _ if !is_label_name(key) => return Err(format!("{key:?} cannot be a label's name")),
            // The line protocol writes `KEY_exact` beside a value that it cannot hold.
            _ if TAKEN.contains(&key) || key.ends_with("_exact") => {
                return Err(format!("the label `{key}` is reserved"));
            }
            _ if self.labels.len() == LABELS => {
                return Err(format!("a job may have {LABELS} labels"));
            }
            _ => {
                let name = label_name(key)
                    .ok_or(format!("all labels together may have {} names", limits::LABEL_NAMES))?;
                self.labels.push((name, value.into()));
            }
        }
        Ok(())
    }
}

fn is_label_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && !name.starts_with("__")
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tree::Tree;

    #[test]
    fn values_stay_text_however_the_file_was_saved() {
        let text =
            "\u{feff}# job 7\r\nuid=1001\r\n\r\n account = a=\"b\" \\n\r\nqos=\r\ngpus=3,0-1";
        let labels = vec![("account", "a=\"b\" \\n".into())];
        assert_eq!(
            LabelsFile::parse(text.as_bytes()),
            LabelsFile { uid: Some(1001), gpus: vec![0, 1, 3], labels, ..LabelsFile::default() }
        );
    }

    #[test]
    fn a_bad_line_is_named_and_costs_only_itself() {
        let long = format!("x={}", "y".repeat(257));
        for (line, cause) in [
            ("words", "not `KEY=value`"),
            ("a=other", "twice"),
            ("uid=-1", "not a number"),
            ("gpus=GPU-4f2a", "not a list"),
            ("gpus=0-60000", "not a list"),
            ("=x", "cannot be"),
            ("1st=x", "cannot be"),
            ("__name__=x", "cannot be"),
            ("a\"}=x", "cannot be"),
            ("slurm_job_id=8", "reserved"),
            ("a_exact=x", "reserved"),
            (&long, "256 bytes"),
        ] {
            let file = LabelsFile::parse(format!("a=1\n{line}\nb=2").as_bytes());
            assert_eq!(file.labels, [("a", "1".into()), ("b", "2".into())], "{line}");
            assert_eq!((file.uid, file.gpus.len()), (None, 0));
            let problem = file.problem.unwrap();
            assert!(problem.starts_with("2: ") && problem.contains(cause), "{line}: {problem}");
        }
        let many: String = (0..40).map(|index| format!("key{index}=x\n")).collect();
        assert_eq!(LabelsFile::parse(many.as_bytes()).labels.len(), 32);
    }

    #[test]
    fn only_a_small_regular_file_is_read() {
        let tree = Tree::empty();
        std::os::unix::fs::symlink(tree.write("secret", "a=1"), tree.path("link")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, tree.path("pipe"), 0o600.into()).unwrap();
        tree.write("large", &"a=1\n".repeat(5000));
        for (name, cause) in [("link", "link"), ("pipe", "regular"), ("large", "16 KiB")] {
            let mut file = LabelsFile::default();
            file.read(&tree.path(name));
            assert!(file.labels.is_empty());
            assert!(file.problem.unwrap().rsplit(':').next().unwrap().contains(cause), "{name}");
        }
    }
}
