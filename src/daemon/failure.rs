//! The error that ends a command.

use crate::model::text::escaped;

/// Why a command exits with 1, as it is printed.
#[derive(Debug)]
pub struct Failure(pub String);

impl Failure {
    pub fn new(cause: impl std::fmt::Display) -> Failure {
        Failure(format!("error: {}", escaped(&cause.to_string())))
    }

    /// For a log line, which has a level of its own.
    pub fn cause(&self) -> &str {
        self.0.strip_prefix("error: ").unwrap_or(&self.0)
    }
}
