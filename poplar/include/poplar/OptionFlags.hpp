// Options: names and values that are both strings.
#pragma once

#include <tremula/Call.hpp>

#include <cstdlib>

namespace poplar {

class OptionFlags {
public:
  using OptionFlag = std::pair<const std::string, std::string>;
  using initializer_list = std::initializer_list<OptionFlag>;
  using iterator = std::map<std::string, std::string>::const_iterator;

  OptionFlags() {}
  OptionFlags(initializer_list list) { set(list); }

  void set(StringRef option, StringRef value) { flags[option] = value; }
  void set(initializer_list list) {
    for (const OptionFlag &flag : list)
      set(flag.first, flag.second);
  }
  StringRef at(StringRef option) const {
    if (!flags.count(option))
      throw invalid_option("the option '" + option + "' is not set");
    return flags.at(option);
  }
  void clear() { flags.clear(); }
  iterator begin() const { return flags.begin(); }
  iterator end() const { return flags.end(); }
  bool operator==(const OptionFlags &other) const { return flags == other.flags; }

  void encode(tremula::Writer &writer) const { writer(flags); }
  void decode(tremula::Reader &reader) {
    for (const auto &flag : reader.get<std::vector<std::pair<std::string, std::string>>>())
      flags.insert(flag);
  }

private:
  std::map<std::string, std::string> flags;
};

/// Adds the members of a JSON object to `flags`.
inline void readJSON(StringRef json, OptionFlags &flags) {
  for (const auto &flag : tremula::call<OptionFlags>("host.options_from_json", json))
    flags.set(flag.first, flag.second);
}

inline void readJSON(std::istream &in, OptionFlags &flags) {
  std::ostringstream text;
  text << in.rdbuf();
  readJSON(text.str(), flags);
}

inline void readJSONFromEnv(StringRef variable, OptionFlags &flags) {
  if (const char *json = std::getenv(variable.c_str()))
    readJSON(json, flags);
}

inline std::ostream &operator<<(std::ostream &out, const OptionFlags &flags) {
  const char *separator = "";
  out << '{';
  for (const auto &flag : flags) {
    out << separator << tremula::call<std::string>("host.json_string", flag.first) << ':'
        << tremula::call<std::string>("host.json_string", flag.second);
    separator = ",";
  }
  return out << '}';
}

/// The options that may differ between runs. They are checked, and none has an effect here.
class RuntimeOptions {
public:
  RuntimeOptions() = default;
  RuntimeOptions(const OptionFlags &options) {
    tremula::call<OptionFlags>("host.engine_options", options);
  }
};

} // namespace poplar

namespace tremula {
/// Throws invalid_option unless `owner` takes all of `options`.
inline void checkOptions(const char *owner, const poplar::OptionFlags &options) {
  call("host.check_options", owner, options);
}
} // namespace tremula
