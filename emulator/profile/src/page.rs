//! The page: one file that needs nothing else.

/// The page for a profile's `json`. Without a `<`, no name in it can end its element.
pub(crate) fn html(json: &str) -> String {
    let (head, tail) =
        include_str!("../page/page.html").split_once("/*profile*/").expect("the page has the mark");
    let scripts = [
        include_str!("../page/common.js"),
        include_str!("../page/timeline.js"),
        include_str!("../page/sections.js"),
    ];
    let head = head.replace("/*style*/", include_str!("../page/page.css"));
    [head, json.replace('<', "\\u003c"), tail.replace("/*scripts*/", &scripts.concat())].concat()
}
