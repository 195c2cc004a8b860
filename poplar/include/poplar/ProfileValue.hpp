// A JSON value, as older programs read profiles.
#pragma once

#include <tremula/Call.hpp>

namespace poplar {

class ProfileValue {
public:
  enum class Type { BOOL, STRING, NUMBER, VECTOR, MAP };
  using Vector = std::vector<ProfileValue>;
  using Map = std::map<std::string, ProfileValue>;

  ProfileValue() : ProfileValue(0) {}
  ProfileValue(bool value) : kind(Type::BOOL), number(value) {}
  template <class T, class = tremula::IfNumber<T>>
  ProfileValue(T value) : kind(Type::NUMBER), number(static_cast<double>(value)) {}
  ProfileValue(const char *value) : kind(Type::STRING), text(value) {}
  ProfileValue(const std::string &value) : kind(Type::STRING), text(value) {}
  ProfileValue(const Vector &value) : kind(Type::VECTOR), items(std::make_shared<Vector>(value)) {}
  ProfileValue(const Map &value) : kind(Type::MAP), members(std::make_shared<Map>(value)) {}

  Type type() const { return kind; }
  bool asBool() const { return as(Type::BOOL).number > 0; }
  double asDouble() const { return as(Type::NUMBER).number; }
  std::int64_t asInt() const { return static_cast<std::int64_t>(asDouble()); }
  std::uint64_t asUint() const { return static_cast<std::uint64_t>(asDouble()); }
  const std::string &asString() const { return as(Type::STRING).text; }
  const Vector &asVector() const { return *as(Type::VECTOR).items; }
  const Map &asMap() const { return *as(Type::MAP).members; }
  std::size_t size() const { return kind == Type::MAP ? asMap().size() : asVector().size(); }
  const ProfileValue *getOrNull(StringRef name) const {
    return asMap().count(name) ? &asMap().at(name) : nullptr;
  }
  const ProfileValue &operator[](std::size_t index) const { return asVector().at(index); }
  const ProfileValue &operator[](StringRef name) const {
    if (const ProfileValue *member = getOrNull(name))
      return *member;
    throw index_error("the profile has no member '" + name + "'");
  }

private:
  Type kind;
  double number = 0;
  std::string text;
  std::shared_ptr<const Vector> items;
  std::shared_ptr<const Map> members;

  const ProfileValue &as(Type wanted) const {
    if (kind != wanted)
      throw type_error("a profile value is of another type");
    return *this;
  }
};

/// Writes `value` on one line.
inline void serializeToJSON(std::ostream &out, const ProfileValue &value,
                            bool /*prettyPrint*/ = false) {
  const char *separator = "";
  switch (value.type()) {
  case ProfileValue::Type::BOOL:
    out << (value.asBool() ? "true" : "false");
    break;
  case ProfileValue::Type::STRING:
    out << tremula::call<std::string>("host.json_string", value.asString());
    break;
  case ProfileValue::Type::NUMBER: {
    const std::streamsize precision = out.precision(17);
    (out << value.asDouble()).precision(precision);
    break;
  }
  case ProfileValue::Type::VECTOR:
    out << '[';
    for (const ProfileValue &item : value.asVector()) {
      serializeToJSON(out << separator, item);
      separator = ",";
    }
    out << ']';
    break;
  case ProfileValue::Type::MAP:
    out << '{';
    for (const auto &member : value.asMap()) {
      serializeToJSON(out << separator, member.first);
      serializeToJSON(out << ':', member.second);
      separator = ",";
    }
    out << '}';
    break;
  }
}

} // namespace poplar

namespace tremula {

/// A value's key and type, then its number or how many members follow it, and its text.
using ProfileNode =
    std::pair<std::pair<std::string, unsigned>, std::pair<std::uint64_t, std::string>>;

inline poplar::ProfileValue readProfile(const ProfileNode *&next) {
  using Value = poplar::ProfileValue;
  const auto type = static_cast<Value::Type>(next->first.second);
  const auto &content = (next++)->second;
  Value::Vector items;
  Value::Map members;
  switch (type) {
  case Value::Type::BOOL:
    return content.first != 0;
  case Value::Type::STRING:
    return content.second;
  case Value::Type::NUMBER:
    return content.first;
  case Value::Type::VECTOR:
    while (items.size() < content.first)
      items.push_back(readProfile(next));
    return items;
  case Value::Type::MAP:
    break;
  }
  while (members.size() < content.first) {
    const std::string &key = next->first.first;
    members[key] = readProfile(next);
  }
  return members;
}

} // namespace tremula
