//! The private home.

use std::path::Path;

#[derive(Debug)]
pub struct Leftovers;

impl Leftovers {
    pub fn read(&self, _path: &Path) -> Option<Vec<u8>> {
        None
    }
}
