//! What a count is good for, by the share of the time in which its counter ran.

/// Above this share, a count is as good as exact.
pub const EXACT: f64 = 0.99;
/// Below this share, there is too little to scale up from.
pub const LEAST: f64 = 0.01;
