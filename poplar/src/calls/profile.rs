//! Profiles, in the form from which C++ builds a `ProfileValue`.

use serde_json::Value;
use tremula::profile::Profile;

/// A value's key in its parent and its `ProfileValue::Type`, then its number or how many members
/// follow it, and its text.
type Node = ((String, u32), (u64, String));

/// The JSON of `profile` without the member `except`, each value before its members.
pub fn nodes(profile: &Profile, except: &str) -> Vec<Node> {
    let mut json = serde_json::to_value(profile).expect("plain data always serialises");
    json[except] = Value::Null;
    let mut nodes = Vec::new();
    add(String::new(), json, &mut nodes);
    nodes
}

fn add(key: String, value: Value, nodes: &mut Vec<Node>) {
    let (kind, number, text, members): (_, _, _, Vec<_>) = match value {
        Value::Null => return,
        Value::Bool(truth) => (0, truth.into(), String::new(), Vec::new()),
        Value::String(text) => (1, 0, text, Vec::new()),
        Value::Number(number) => (2, number.as_u64().unwrap_or(0), String::new(), Vec::new()),
        Value::Array(items) => {
            (3, 0, String::new(), items.into_iter().map(|item| (String::new(), item)).collect())
        }
        Value::Object(members) => (4, 0, String::new(), members.into_iter().collect()),
    };
    let present = members.iter().filter(|member| !member.1.is_null()).count() as u64;
    nodes.push(((key, kind), (number + present, text)));
    members.into_iter().for_each(|(key, member)| add(key, member, nodes));
}
