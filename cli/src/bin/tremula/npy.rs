//! NumPy's `.npy` files as the bytes of tensor elements.

use anyhow::{Result, bail, ensure};
use npyz::{DType, NpyHeader, Order, WriterBuilder};
use tremula_image::ElementType;

/// NumPy's name for `element`. It has no 8-bit floats, so those are bytes.
fn descriptor(element: ElementType) -> String {
    let order = if element.size() == 1 { '|' } else { '<' };
    let kind = match element {
        ElementType::Bool => 'b',
        ElementType::Half | ElementType::Float => 'f',
        _ if element.is_signed_integer() => 'i',
        _ => 'u',
    };
    format!("{order}{kind}{}", element.size())
}

/// The elements of `file`, which must be of type `element` and in row-major order.
pub fn decode(mut file: &[u8], element: ElementType) -> Result<&[u8]> {
    let (header, wanted) = (NpyHeader::from_reader(&mut file)?, descriptor(element));
    if header.dtype() != DType::Plain(wanted.parse()?) {
        bail!(
            "it holds {}, and {element} needs '{wanted}': convert it with `astype`",
            header.dtype().descr()
        );
    }
    let is_row_major =
        header.order() == Order::C || header.shape().iter().filter(|size| **size > 1).count() < 2;
    ensure!(is_row_major, "it is in Fortran order: save `numpy.ascontiguousarray` of it");
    ensure!(
        header.len().checked_mul(element.size().into()) == Some(file.len() as u64),
        "its length does not match its shape"
    );
    Ok(file)
}

/// A file of `bytes`, which are the elements of an array of `shape`.
pub fn encode(bytes: &[u8], element: ElementType, shape: &[u64]) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let options =
        npyz::WriteOptions::new_header_only().dtype(DType::Plain(descriptor(element).parse()?));
    options.shape(shape).writer(&mut file).write_header_only()?;
    file.extend(bytes);
    Ok(file)
}
