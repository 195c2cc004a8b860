//! Linked code, with its addresses.

use tremula_image::Image;
use tremula_isa::Issue;
use tremula_isa::memory_map::BASE;

pub fn image(image: &Image) -> String {
    let words: Vec<u32> = image.words();
    let (mut text, mut index, mut symbols) = (String::new(), 0, image.symbols.iter().peekable());
    while let Some(&word) = words.get(index) {
        let address = BASE + 4 * index as u32;
        while let Some(symbol) = symbols.next_if(|symbol| symbol.address <= address) {
            text += &format!("{}:\n", symbol.name);
        }
        let issue = Issue::decode(word, words.get(index + 1).copied());
        let source = image
            .source_at(address)
            .map_or(String::new(), |(file, line)| format!("  # {file}:{line}"));
        text += &format!(
            "  {address:#x}  {}{source}\n",
            issue.map_or(format!(".long {word:#x}"), |issue| issue.to_string())
        );
        index += issue.map_or(1, |issue| issue.size() as usize / 4);
    }
    text
}
