//! Tensors as `PrintTensor` shows them.

use tremula_image::ElementType;

/// The text for a tensor whose elements are in `bytes`, with its final newline.
pub fn text(title: &str, element: ElementType, shape: &[u64], bytes: &[u8]) -> String {
    let mut text = if title.is_empty() { String::new() } else { format!("{title}: ") };
    write_block(&mut text, element, shape, bytes, 0);
    text + "\n"
}

fn write_block(text: &mut String, element: ElementType, shape: &[u64], bytes: &[u8], depth: usize) {
    let numbers = || element.bits(bytes).map(|bits| number(element, bits));
    match shape {
        [] => text.extend(numbers()),
        [outer, inner @ ..] if !inner.is_empty() && !bytes.is_empty() => {
            *text += "[\n";
            for part in bytes.chunks(bytes.len() / *outer as usize) {
                *text += &" ".repeat(depth + 1);
                write_block(text, element, inner, part, depth + 1);
                *text += "\n";
            }
            *text += &format!("{:depth$}]", "");
        }
        _ => *text += &format!("[{}]", Vec::from_iter(numbers()).join(" ")),
    }
}

fn number(element: ElementType, bits: u64) -> String {
    let unused = 64 - 8 * element.size();
    match element {
        ElementType::Float => format!("{:.7}", f32::from_bits(bits as u32)).to_lowercase(),
        ElementType::Half => {
            format!("{:.7}", half::f16::from_bits(bits as u16).to_f32()).to_lowercase()
        }
        // Its value depends on metadata that a print does not carry.
        ElementType::Quarter => format!("{bits:#04x}"),
        _ if element.is_signed_integer() => ((bits << unused) as i64 >> unused).to_string(),
        _ => bits.to_string(),
    }
}
