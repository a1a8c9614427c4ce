//! Numbers as NumPy's `.npy` file.

use std::io::Write;

use nabe::table::Matrix;

use super::Output;
use crate::Result;
use crate::error::At;

impl Output {
    /// Whether the output's name ends in `.npy`.
    pub fn is_array(&self) -> bool {
        self.extension == "npy"
    }

    /// Writes the matrices side by side, in single precision.
    pub fn save_array(mut self, matrices: &[&Matrix]) -> Result<()> {
        let rows = matrices.first().map_or(0, |matrix| matrix.rows());
        let width: usize = matrices.iter().map(|matrix| matrix.width()).sum();
        let header =
            format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {width}), }}");
        // Version 1.0, with a header that ends 128 bytes in.
        let mut bytes =
            [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat();
        for row in 0..rows {
            for matrix in matrices {
                bytes.extend(
                    (0..matrix.width()).flat_map(|at| (matrix.get(row, at) as f32).to_le_bytes()),
                );
            }
            self.write_all(&bytes).at(&self.place)?;
            bytes.clear();
        }
        self.save(&bytes)
    }
}
