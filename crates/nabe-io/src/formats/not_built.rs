//! Refusals in place of the readers whose cargo feature is off.

#[cfg(not(feature = "arrow"))]
pub mod arrow {
    pub use self::{parquet as ipc_file, parquet as ipc_stream};
    use crate::block::Source;
    use crate::formats::Input;
    use crate::{Cause, Options, Result};

    pub fn parquet(input: Input, _: &Options) -> Result<Source> {
        Err(Cause::not_built("Parquet and Arrow", "arrow").at(&input.file))
    }
}

#[cfg(not(feature = "workbooks"))]
pub mod workbook {
    use crate::block::Source;
    use crate::formats::Input;
    use crate::{Cause, Options, Place, Result};

    pub fn xls(input: Input, _: &Options) -> Result<Source> {
        Err(Cause::not_built("workbooks", "workbooks").at(&input.file))
    }

    pub fn zipped(_: std::fs::File, _: &str, _: bool, file: &Place, _: &Options) -> Result<Source> {
        Err(Cause::not_built("workbooks", "workbooks").at(file))
    }
}
